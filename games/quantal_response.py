"""The logit quantal response equilibrium of McKelvey & Palfrey (1995), traced by arc length as in Turocy (2005).

A point of the branch is every strategy's logit, followed by λ in units of the game's largest regret. So nothing
here depends on the payoffs' unit.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from games.arrays import Floats
from games.expectations import Mixtures, largest_regret, regrets, situation_probabilities
from games.game import Game

MAX_STRATEGIES, MAX_WORK, MAX_STEPS = 400, 40_000_000, 5_000
MAX_MOVE = 0.02  # of any probability in one step, so that the points draw a smooth curve
SETTLED = 1e-6  # the branch ends where multiplying λ by e would move no probability by this much
FARTHEST = 1e10  # or here, where rounding errors in the payoffs begin to show in the probabilities


def logit_qre(game: Game, lam: float) -> Mixtures:
    """The logit quantal response equilibrium at precision `lam`, as {role: probabilities}.

    It is the point where the principal branch first reaches `lam`. With one role it is symmetric.
    """
    return principal_branch(game, up_to=lam).at(lam)


def is_traceable(game: Game) -> bool:
    """Whether the game is small enough for its QRE to be traced."""
    strategies = sum(map(len, game.strategies.values()))
    return strategies <= MAX_STRATEGIES and strategies * sum(table.size for table in game.payoffs.values()) <= MAX_WORK


class LogitEquations:
    """The equations that a logit equilibrium solves.

    Each logit is λ times what its strategy earns above its role's mixture. Measured so, the logits of the strategies in
    use stay small, and lose no precision as λ grows.
    """

    def __init__(self, game: Game) -> None:
        sizes = [len(own) for own in game.strategies.values()]
        if not is_traceable(game):
            raise ValueError(
                f"The game is too large for a QRE. The limits are {MAX_STRATEGIES} strategies in all, and "
                f"{MAX_WORK:,} for strategies times payoff cells. Use fewer strategies."
            )
        self.game, self.unit = game, largest_regret(game)
        self.payoffs = {role: -regrets(game, role).T / self.unit for role in game.roles}
        ends = np.cumsum(sizes)
        self.spans = {role: slice(end - size, end) for role, size, end in zip(game.roles, sizes, ends, strict=True)}
        self.size = sum(sizes)

    def log_probabilities(self, points: Floats) -> Floats:
        logits = [points[..., span] - points[..., span].max(-1, keepdims=True) for span in self.spans.values()]
        return np.concatenate([own - np.log(np.exp(own).sum(-1, keepdims=True)) for own in logits], axis=-1)

    def mixtures(self, points: Floats) -> Mixtures:
        probabilities = np.exp(self.log_probabilities(points))
        return {role: probabilities[..., span] for role, span in self.spans.items()}

    def distance(self, point: Floats, other: Floats) -> float:
        return np.abs(np.exp(self.log_probabilities(point)) - np.exp(self.log_probabilities(other))).max()

    def gains(self, role: str, mixtures: Mixtures) -> Floats:
        expected = situation_probabilities(self.game, role, mixtures) @ self.payoffs[role]
        return expected - (expected * mixtures[role]).sum(-1, keepdims=True)

    def linearised(self, point: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """The equations' errors, and their Jacobian with `direction` as one more row."""
        nudge, identity = 2.0**-17, np.eye(self.size)
        mixtures = self.mixtures(point[:-1] + nudge * np.vstack([np.zeros(self.size), identity, -identity]))
        gains = np.hstack([self.gains(role, mixtures) for role in self.game.roles])
        slopes = (gains[1 : self.size + 1] - gains[self.size + 1 :]).T / (2 * nudge)
        jacobian = np.vstack([np.column_stack([identity - point[-1] * slopes, -gains[0]]), direction])
        return point[:-1] - point[-1] * gains[0], jacobian

    def corrected(self, guess: Floats, direction: Floats) -> tuple[Floats, Floats] | None:
        """Newton's method from `guess`, at right angles to `direction`: the solution and its Jacobian, or None."""
        point, allowed = guess, 0.3 * (1 + 0.1 * np.abs(guess).max())
        for _ in range(12):
            errors, jacobian = self.linearised(point, direction)
            if np.abs(errors).max() <= 1e-12 + 2e-15 * self.game.group_size * abs(point[-1]):
                return point, jacobian
            change = _solve(jacobian, np.append(errors, 0))
            if not (length := np.abs(change).max()) <= allowed:
                return None
            point, allowed = point - change, 0.7 * length
        return None


@dataclass(frozen=True, eq=False)
class Branch:
    """The principal branch of logit equilibria, as points from uniform play at λ = 0 onwards."""

    equations: LogitEquations
    points: Floats
    settled: bool  # whether the last point stands for every larger λ

    @cached_property
    def lams(self) -> Floats:
        """λ at each point. It falls for a while where the branch bends back."""
        return self.points[:, -1] / self.equations.unit

    @property
    def mixtures(self) -> Mixtures:
        """The equilibrium at each point, as {role: probabilities [point, strategy]}."""
        return self.equations.mixtures(self.points)

    def at(self, lam: float) -> Mixtures:
        """The equilibrium where the branch first reaches `lam`, solved afresh and not interpolated."""
        return self.equations.mixtures(self.solve(lam, self.crossings(lam)[0]))

    def crossings(self, lam: float) -> list[int]:
        """Each k such that the branch passes `lam` between points k and k + 1, or after the last point k."""
        before, after = self.lams[:-1], self.lams[1:]
        passing = (np.minimum(before, after) <= _checked(lam)) & (lam <= np.maximum(before, after))
        found = np.flatnonzero(passing).tolist() + [len(before)] * bool(self.settled and lam > self.lams[-1])
        if not found:
            raise ValueError(f"This branch was traced up to lam = {self.lams.max():g}. Trace it with a larger up_to.")
        return found

    def solve(self, lam: float, crossing: int) -> Floats:
        """The point at `lam` within one of its `crossings`: every strategy's logit, and then the scaled λ."""
        from scipy.optimize import brentq

        if crossing == len(self.points) - 1:
            return self.points[-1]
        start, end = self.points[crossing : crossing + 2]
        direction = (end - start) / np.linalg.norm(end - start)

        def along(share: float) -> Floats:
            if share in (0, 1):
                return end if share else start
            if (solved := self.equations.corrected(start + share * (end - start), direction)) is None:
                raise _lost(self.equations.game, lam)
            return solved[0]

        return along(brentq(lambda share: along(share)[-1] / self.equations.unit - lam, 0, 1, xtol=1e-12))


def principal_branch(game: Game, up_to: float = np.inf) -> Branch:
    """The game's logit equilibria from λ = 0 until λ passes `up_to` or play stops changing.

    Where branches cross, it goes straight on.
    """
    branch = trace_branch(game, _checked(up_to))
    if not branch.settled and branch.lams[-1] < up_to:
        raise _lost(game, branch.lams[-1])
    return branch


def trace_branch(game: Game, up_to: float = np.inf) -> Branch:
    """As much of the principal branch as can be followed. With tied payoffs, rounding errors may end it early."""
    equations = LogitEquations(game)
    points, onward = [np.zeros(equations.size + 1)], np.eye(equations.size + 1)[-1]
    tangent, orientation = _tangent(equations.linearised(points[0], onward)[1])
    step = np.pi / 100  # irrational, so as not to land on a bifurcation at a round λ
    for _ in range(MAX_STEPS):
        here = points[-1]
        guess, scale = here + step * tangent, 1 + here[-1]
        if step < 1e-12 * scale:
            break
        solved = equations.corrected(guess, tangent) if equations.distance(here, guess) <= MAX_MOVE else None
        if solved is None:
            step /= 2
            continue
        point, (turned, sign) = solved[0], _tangent(solved[1])
        # A change of sign is a jump to a neighbouring branch, unless it outlasts tiny steps: then two branches cross.
        jumped = sign != orientation and step > 1e-5 * scale
        if jumped or turned @ tangent < 0.98 or equations.distance(guess, point) > MAX_MOVE / 10:
            step /= 2
            continue
        points.append(point)
        settled = here[-1] > 1e6 and equations.distance(here, point) < SETTLED * np.log(point[-1] / here[-1])
        settled |= point[-1] > FARTHEST
        if settled or point[-1] / equations.unit >= up_to:
            return Branch(equations, np.array(points), bool(settled))
        tangent, orientation = turned, sign
        step = min(1.5 * step, 0.25 * (1 + np.linalg.norm(point)))
    return Branch(equations, np.array(points), False)


def _tangent(jacobian: Floats) -> tuple[Floats, float]:
    tangent = _solve(jacobian, np.eye(len(jacobian))[-1])
    return tangent / np.linalg.norm(tangent), np.linalg.slogdet(jacobian)[0]


def _solve(matrix: Floats, target: Floats) -> np.ndarray:
    try:
        return np.linalg.solve(matrix, target)
    except np.linalg.LinAlgError:  # exactly on a bifurcation
        return np.linalg.lstsq(matrix, target)[0]


def _checked(lam: float) -> float:
    if not isinstance(lam, Real) or not float(lam) >= 0:
        raise ValueError(f"lam must be a number of at least 0, not {lam!r}.")
    return float(lam)


def _lost(game: Game, lam: float) -> ValueError:
    return ValueError(f"The QRE of {game.name!r} could not be followed past lam = {lam:g}. Ask for a smaller lam.")
