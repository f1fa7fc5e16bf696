"""The fixed points of expected play, by Powell's hybrid method from many mixtures, and their stability."""

from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import root

from ewa_agents.expected.dynamics import Dynamics, jacobian
from games import Game
from games.arrays import Floats
from games.expectations import Mixtures

CORNERS, RANDOM_STARTS = 16, 24
LARGE = 40  # states, beyond which fewer starts are tried


@dataclass(frozen=True)
class FixedPoint:
    """`eigenvalues` are those of the map from one period's states to the next one's, largest modulus first."""

    mixtures: Mixtures
    eigenvalues: NDArray[np.complex128]

    @property
    def modulus(self) -> float:
        """The factor by which a small disturbance can grow in a period."""
        return float(np.abs(self.eigenvalues).max(initial=0))

    @property
    def stable(self) -> bool:
        return self.modulus < 1 + 1e-7  # a state that nothing moves has the eigenvalue 1, but for rounding

    def __repr__(self) -> str:
        play = "; ".join(f"{role} {np.round(own, 4).tolist()}" for role, own in self.mixtures.items())
        return f"{'Stable' if self.stable else 'Unstable'} fixed point (modulus {self.modulus:.4g}): {play}"


def find_fixed_points(dynamics: Dynamics, reached: Floats) -> list[FixedPoint]:
    """The distinct fixed points. The search also starts from `reached` [state, 1], the end of the user's path."""
    if not len(reached):
        return [FixedPoint(_one_case(dynamics.mixtures(reached)), np.empty(0, complex))]
    settled = dynamics.settled(spread := _spread(dynamics.game, few=len(reached) > LARGE))
    starts = np.hstack([reached, settled, dynamics.moved_to_play(settled, spread)])
    starts = starts[:, np.isfinite(starts).all(axis=0)]
    sizes = dynamics.sizes(np.abs(starts).max(axis=1, keepdims=True, initial=0))

    def change(states: Floats) -> Floats:
        return (dynamics.step(states)[1] - states) / sizes

    def residual(scaled: Floats) -> Floats:
        return change(scaled[:, None] * sizes)[:, 0]

    def slopes(scaled: Floats) -> Floats:
        return jacobian(change, scaled[:, None] * sizes, sizes)[0]

    found: dict[tuple[float, ...], FixedPoint] = {}
    for start in (starts / sizes).T:
        with np.errstate(all="ignore"):
            solved = root(residual, start, jac=slopes, options={"xtol": 1e-13, "maxfev": 200})
        # Far enough out, a state that grows for ever stands still by rounding.
        if not (np.abs(solved.fun).max() < 1e-11 and np.abs(solved.x).max() < 1e4):
            continue
        mixtures = _one_case(dynamics.mixtures(solved.x[:, None] * sizes))
        play = np.concatenate(list(mixtures.values()))
        if play.min() >= 0 and not any(np.abs(play - other).max() < 1e-5 for other in found):
            eigenvalues = np.linalg.eigvals(slopes(solved.x)).astype(complex) + 1
            found[tuple(play)] = FixedPoint(mixtures, eigenvalues[np.argsort(-np.abs(eigenvalues))])
    if not found:
        raise ValueError(
            "No fixed point was found. A learner who forgets nothing has none, since her counts or sums grow for "
            "ever. Let her forget a little, or read where play tends from a long path."
        )
    return [found[play] for play in sorted(found, reverse=True)]


def _one_case(mixtures: Mixtures) -> Mixtures:
    return {role: mixture[:, 0] for role, mixture in mixtures.items()}


def _spread(game: Game, few: bool) -> Mixtures:
    """Mixtures [strategy, start]: uniform play, play near pure profiles, and random ones."""
    rng, counts = np.random.default_rng(0), [len(own) for own in game.strategies.values()]
    corners = np.array(list(islice(product(*map(range, counts)), 10_000)))
    corners = corners[np.unique(np.linspace(0, len(corners) - 1, 3 if few else CORNERS).round().astype(int))]
    return {
        role: np.vstack(
            [
                np.full(count, 1 / count),
                0.98 * np.eye(count)[pure] + 0.02 / count,
                0.998 * rng.dirichlet(np.full(count, min(1, 2 / count)), 2 if few else RANDOM_STARTS) + 0.002 / count,
            ]
        ).T
        for role, count, pure in zip(game.roles, counts, corners.T, strict=True)
    }
