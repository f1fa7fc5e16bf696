"""What equilibrium predicts, worked out once for a game so that a step only has to look it up."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from games import Branch, Equilibrium, Game, nash_equilibria, principal_branch
from games.arrays import Floats
from games.equilibria import finds_mixed
from games.expectations import Mixtures

MAX_NASH = 7
Qre = tuple[float, Mixtures] | None  # with its λ


class Predictions:
    """`notes` says what is missing: a game can be too large for either concept."""

    def __init__(self, game: Game) -> None:
        self.nash: list[Equilibrium] = []
        self.branch: Branch | None = None
        with suppress(ValueError):
            self.nash = nash_equilibria(game, 8 * MAX_NASH)
        with suppress(ValueError):
            self.branch = principal_branch(game)
        self.notes = [] if self.nash else ["no Nash equilibrium found"]
        if self.nash and not finds_mixed(game):
            self.notes.append("mixed equilibria may be missing")
        if any(len(self._distinct(role)) > MAX_NASH for role in game.roles):
            self.notes.append(f"the first {MAX_NASH} shown")
        if self.branch is None:
            self.notes.append("no QRE found")

    def nash_shares(self, role: str) -> list[Floats]:
        return self._distinct(role)[:MAX_NASH]

    def nearest_qre(self, counts: dict[str, NDArray[np.intp]]) -> Qre:
        """The maximum-likelihood QRE among the principal branch's computed points, with its λ (∞ at the limit)."""
        observed = np.concatenate(list(counts.values()))
        if self.branch is None or not observed.any():
            return None
        best = (self.branch.equations.log_probabilities(self.branch.points) @ observed).argmax()
        at_limit = self.branch.settled and best == len(self.branch.points) - 1
        return np.inf if at_limit else self.branch.lams[best], self.branch.equations.mixtures(self.branch.points[best])

    def _distinct(self, role: str) -> list[Floats]:
        return list({tuple(found[role].round(6)): found[role] for found in self.nash}.values())


predictions_for = lru_cache(maxsize=16)(Predictions)
