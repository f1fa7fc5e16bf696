"""`expected_play`, and what can be asked of its result."""

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ewa_agents.expected.dynamics import Dynamics
from ewa_agents.expected.fixed_points import FixedPoint, find_fixed_points
from ewa_agents.expected.long_run import REGIMES, LongRun, long_run
from ewa_agents.populations.seating import Populations
from games import Game
from games.arrays import Floats
from games.display import format_shares
from games.expectations import Mixtures
from games.names import whole_number

TRANSIENT, AVERAGED = 1_000, 5_000  # periods, for the Lyapunov exponent
PORTRAYED = ((2, 2), (2,), (3,))  # each role's number of strategies


class Flow(NamedTuple):
    """Where play moves in one period: each is {role: [point, strategy]}."""

    before: Mixtures
    after: Mixtures


class ExpectedPlay:
    """What `expected_play` returns. `mixtures[role]` has the choice probabilities [period, strategy].

    The long run and the fixed points are worked out when they are first asked for.
    """

    def __init__(self, dynamics: Dynamics, mixtures: Mixtures, reached: Floats) -> None:
        self.game, self.mixtures, self._dynamics, self._reached = dynamics.game, mixtures, dynamics, reached

    def to_frame(self) -> pd.DataFrame:
        """A row for each period, role and strategy, with its `probability`."""
        rows = [(role, label) for role, labels in self.game.strategies.items() for label in labels]
        play = np.hstack(list(self.mixtures.values()))
        frame = pd.DataFrame(rows * len(play), columns=["role", "strategy"]).assign(probability=play.ravel())
        frame.insert(0, "period", np.arange(1, len(play) + 1).repeat(len(rows)))
        return frame

    @property
    def lyapunov(self) -> float:
        """The largest Lyapunov exponent, per period, of the attractor to which this path leads."""
        return float(self._long_run.lyapunov[0])

    @property
    def regime(self) -> str:
        """Where this path leads: "fixed point", "cycle" or "chaos", or "overflow" if a state grows without limit."""
        return REGIMES[self._long_run.regimes[0]]

    @cached_property
    def fixed_points(self) -> list[FixedPoint]:
        """The fixed points that a search from many mixtures finds, with their stability, wherever this path leads."""
        return find_fixed_points(self._dynamics, self._reached)

    def flow(self, points: int = 15) -> Flow:
        """The arrows of a phase portrait: play `before` and `after` one period, on a grid with `points` on a side.

        A mixture does not fix all that a player remembers. The rest is as if that mixture had long been played.
        """
        dynamics, grid = self._dynamics, _grid(self.game, whole_number(points, "points", least=2))
        before, following = dynamics.step(dynamics.moved_to_play(dynamics.settled(grid), grid))
        after = dynamics.mixtures(following)
        valid = (np.concatenate([*before.values(), *after.values()]) >= 0).all(axis=0)
        return Flow(*({role: own.T[valid] for role, own in play.items()} for play in (before, after)))

    def __repr__(self) -> str:
        periods = len(self.mixtures[self.game.roles[0]])
        shown = np.unique(np.geomspace(1, periods, 5).round().astype(int))
        rows = {f"period {t}": {role: own[t - 1] for role, own in self.mixtures.items()} for t in shown}
        return "\n".join([f"Expected play in {self.game.name}", *format_shares(self.game.strategies, rows)])

    @cached_property
    def _long_run(self) -> LongRun:
        return long_run(self._dynamics, self._reached, TRANSIENT, AVERAGED)


def expected_play(game: Game, populations: Populations, periods: int) -> ExpectedPlay:
    """The deterministic dynamics of one representative player for each role, or for each type within it.

    Each period her states become their mean over all the rounds that she may have, when everyone plays her mixture.
    That is how a large population under random matching moves, if its members learn slowly.
    """
    dynamics, periods = Dynamics(game, populations), whole_number(periods, "periods")
    states, path = dynamics.start(), {role: np.empty((periods, len(own))) for role, own in game.strategies.items()}
    for period in range(periods):
        mixtures, states = dynamics.step(states)
        for role, mixture in mixtures.items():
            if not (mixture.min() >= 0 and abs(mixture.sum() - 1) < 1e-6):
                raise ValueError(
                    f"The players of {role!r} have no probabilities in period {period + 1}. They must be at least 0 "
                    "and sum to 1, and no state may overflow or be NaN."
                )
            path[role][period] = mixture[:, 0]
    return ExpectedPlay(dynamics, path, states)


def has_portrait(game: Game) -> bool:
    """Whether play fits in a plane: two roles with two strategies each, or one role with two or three."""
    return tuple(map(len, game.strategies.values())) in PORTRAYED


def _grid(game: Game, points: int) -> Mixtures:
    if not has_portrait(game):
        raise ValueError(
            f"{game.name!r} has too many strategies for a phase portrait, which needs two roles with two each, or one "
            "role with two or three. Plot its `to_frame()` over time instead."
        )
    if len(game.strategies[game.roles[0]]) == 3:
        corners = np.array([(i, j, points - 1 - i - j) for i in range(points) for j in range(points - i)])
        return {game.roles[0]: (corners.T + 1 / 3) / points}
    firsts = np.array(list(product((np.arange(points) + 0.5) / points, repeat=len(game.roles)))).T
    return {role: np.array([first, 1 - first]) for role, first in zip(game.roles, firsts, strict=True)}
