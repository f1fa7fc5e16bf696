"""Where expected play settles, cycles or is chaotic, over a grid of two parameters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ewa_agents.expected.dynamics import Dynamics, free_parameters
from ewa_agents.expected.long_run import REGIMES, long_run
from ewa_agents.populations.seating import Populations, all_types
from games import Game
from games.names import pick, whole_number


def regime_map(
    game: Game, populations: Populations, grid: Mapping[str, ArrayLike], periods: int = 2_000
) -> pd.DataFrame:
    """Where expected play settles, cycles or is chaotic, over a `grid` {parameter: values} of two parameters.

    The table has a row for each pair of values, with its `lyapunov` exponent and `regime`. The values replace those of
    every population that has the parameter. The first half of `periods` is left out.
    """
    if (
        not isinstance(grid, Mapping)
        or len(grid) != 2
        or any(np.ndim(own) != 1 or not np.size(own) for own in grid.values())
    ):
        raise ValueError('A map needs a list of values for each of two parameters, as in {"lam": [0.1, 1], ...}.')
    types = [one for own in all_types(game, populations).values() for one in own]
    known = dict.fromkeys(name for one in types for name in free_parameters(one))
    cells = pd.MultiIndex.from_product(grid.values(), names=[pick(name, known, "free parameter") for name in grid])
    frame, half = cells.to_frame(index=False), whole_number(periods, "periods", least=20) // 2
    dynamics = Dynamics(game, populations, {name: np.tile(frame[name], 2) for name in frame})
    found = long_run(dynamics, dynamics.start(2 * len(frame))[:, : len(frame)], half, half)
    return frame.assign(lyapunov=found.lyapunov, regime=pd.Categorical.from_codes(found.regimes, list(REGIMES)))
