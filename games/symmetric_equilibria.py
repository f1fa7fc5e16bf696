"""Symmetric mixed equilibria of a one-role game, by support enumeration (Porter, Nudelman & Shoham 2008).

On each support, the conditions that its strategies earn the same are polynomials, whose isolated roots are sought.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from games.arrays import Floats
from games.expectations import largest_regret, regrets, situation_probabilities
from games.game import Game

MAX_WORK = 10_000_000  # mixtures evaluated, times situations and strategies
STARTS, NEWTON_STEPS = 4, 30
TOLERANCE = 1e-10  # of payoffs, in units of the largest regret

Supports = NDArray[np.intp]  # [candidate, place]: the strategies in use


def symmetric_mixtures(game: Game) -> Iterator[Floats]:
    """The symmetric equilibria that mix two strategies, then three, and so on until `MAX_WORK` is spent."""
    payoffs = _Payoffs(game)
    # On the arcsine scale, a binomial probability changes over about 1/√n wherever it lies.
    grid = np.sin(np.linspace(0, np.pi / 2, 2 * (20 + 4 * math.isqrt(game.group_size)))) ** 2
    work = 0
    for size in range(2, payoffs.strategies + 1):
        evaluations = len(grid) if size == 2 else STARTS * NEWTON_STEPS * size
        work += math.comb(payoffs.strategies, size) * evaluations * sum(payoffs.table.shape)
        if work > MAX_WORK:
            return
        supports = np.array(list(combinations(range(payoffs.strategies), size)))
        supports, shares = _bracketed_roots(payoffs, supports, grid) if size == 2 else _newton_roots(payoffs, supports)
        if not len(supports):
            continue
        mixtures, earned = payoffs.mixtures(supports, shares), payoffs.expected(supports, shares)
        stable = earned.max(axis=1) - (earned * mixtures).sum(axis=1) <= TOLERANCE
        found: list[Floats] = []
        for mixture in mixtures[stable]:
            if not found or np.abs(np.array(found) - mixture).max(axis=1).min() > 1e-6:
                found.append(mixture)
                yield mixture


class _Payoffs:
    """Expected payoffs, when all the others play `shares` [candidate, place] of each support."""

    def __init__(self, game: Game) -> None:
        self.game, self.role = game, game.roles[0]
        self.table = -regrets(game, self.role) / largest_regret(game)
        self.strategies = len(self.table)

    def mixtures(self, supports: Supports, shares: Floats) -> Floats:
        mixtures = np.zeros((len(supports), self.strategies))
        np.put_along_axis(mixtures, supports, shares, axis=1)
        return mixtures

    def expected(self, supports: Supports, shares: Floats) -> Floats:
        faced = situation_probabilities(self.game, self.role, {self.role: self.mixtures(supports, shares)})
        return faced @ self.table.T

    def advantages(self, supports: Supports, shares: Floats) -> Floats:
        """How much more each strategy of the support earns than its last."""
        earned = np.take_along_axis(self.expected(supports, shares), supports, axis=1)
        return earned[:, :-1] - earned[:, -1:]


def _bracketed_roots(payoffs: _Payoffs, pairs: Supports, grid: Floats) -> tuple[Supports, Floats]:
    """Every change of sign along the grid of the first strategy's probability."""
    from scipy.optimize.elementwise import find_root

    def advantage(share: Floats, pair: NDArray[np.intp]) -> Floats:
        return payoffs.advantages(pairs[pair], np.column_stack([share, 1 - share]))[:, 0]

    brackets = []
    on_grid = advantage(np.tile(grid, len(pairs)), np.arange(len(pairs)).repeat(len(grid))).reshape(len(pairs), -1)
    for pair, values in enumerate(on_grid):
        clear = np.flatnonzero(np.abs(values) > TOLERANCE)
        brackets += [(pair, clear[k], clear[k + 1]) for k in np.flatnonzero(np.diff(values[clear] > 0))]
    if not brackets:
        return pairs[:0], np.empty((0, 2))
    which, low, high = np.transpose(brackets)
    share = find_root(advantage, (grid[low], grid[high]), args=(which,), tolerances={"xatol": 1e-15}).x
    return pairs[which], np.column_stack([share, 1 - share])


def _newton_roots(payoffs: _Payoffs, supports: Supports) -> tuple[Supports, Floats]:
    """Damped Newton's method on log odds, from equal shares and a few other starts on every support at once."""
    from scipy.special import softmax

    free, nudge = supports.shape[1] - 1, 1e-7
    starts = np.random.default_rng(0).normal(0, 2, (STARTS, free)) * (np.arange(STARTS) > 0)[:, None]
    odds, supports = np.tile(starts, (len(supports), 1)), supports.repeat(STARTS, axis=0)

    def shares(odds: Floats) -> Floats:
        return softmax(np.column_stack([odds, np.zeros(len(odds))]), axis=1)

    active, solved = np.arange(len(odds)), np.zeros(len(odds), bool)
    for _ in range(NEWTON_STEPS):
        nudged = (odds[active, None] + nudge * np.eye(free + 1, free, -1)).reshape(-1, free)
        values = payoffs.advantages(supports[active].repeat(free + 1, axis=0), shares(nudged))
        values = values.reshape(len(active), free + 1, free)
        jacobians = (values[:, 1:] - values[:, :1]).mT / nudge
        # A singular Jacobian means a continuum of roots, or a drift towards a smaller support.
        regular = np.linalg.svdvals(jacobians)[:, -1] > 1e-7
        active, steps = active[regular], np.linalg.solve(jacobians[regular], values[regular, 0, :, None])[..., 0]
        lengths = np.abs(steps).max(axis=1)
        odds[active] -= steps / np.maximum(1, lengths[:, None] / 2)
        solved[active] = lengths < 1e-8
        if not len(active := active[~solved[active]]):
            break
    return supports[solved], shares(odds[solved])
