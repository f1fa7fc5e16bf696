"""Pure equilibria. With one role only the number who choose each strategy matters, so those counts are listed."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from games.expectations import reachable_sums, regrets
from games.game import Game
from games.situations import ascending_tuples

Counts = NDArray[np.intp]


def stable_profiles(game: Game) -> NDArray[np.intp]:
    """[equilibrium, position]: the cells of a payoff table in which everyone plays a best reply."""
    shape = [len(game.strategies[role]) for role in game.positions]
    stable = np.ones(shape, bool)
    for axis, role in enumerate(game.positions):
        np.moveaxis(stable, axis, 0)[...] &= (regrets(game, role) == 0).reshape(np.moveaxis(stable, axis, 0).shape)
    return np.argwhere(stable)


def stable_counts(game: Game) -> Iterator[Counts]:
    """How many choose each strategy in each pure equilibrium of a one-role game, those with one choice first."""
    best = regrets(game, game.roles[0]) == 0
    if game.statistic is None or game.group_size == 2:
        profiles = stable_profiles(game)
        profiles = profiles[(np.diff(profiles) >= 0).all(axis=1)]
        for profile in profiles[np.argsort(profiles[:, 0] != profiles[:, -1], kind="stable")]:
            yield np.bincount(profile, minlength=len(best))
        return
    weights, _, lookup, _, ranks = game.encoding
    repeats = sum(len(best) ** place for place in range(ranks)) if ranks else game.group_size - 1
    for own in np.flatnonzero(best[np.arange(len(best)), lookup[weights[0] * repeats]]):
        yield np.bincount([own], minlength=len(best)) * game.group_size
    every = _by_order_statistics(game, best) if ranks else _by_sum(game, best)
    yield from (counts for counts in every if counts.max() < game.group_size)


def _by_sum(game: Game, best: NDArray[np.bool_]) -> Iterator[Counts]:
    """For each total, the ways to reach it with the strategies that are best replies to the rest of it."""
    units, size = game.encoding.weights[0], game.group_size
    own, situation = np.nonzero(best)
    totals = units[own] + reachable_sums(game.encoding)[situation]
    order = np.lexsort((units[own], totals))
    distinct, starts = np.unique(totals[order], return_index=True)
    for total, content in zip(distinct.tolist(), np.split(own[order], starts[1:]), strict=True):
        for taken in _partitions(units[content].tolist(), size, total):
            counts = np.zeros(len(units), np.intp)
            counts[content[: len(taken)]] = taken
            yield counts


def _partitions(parts: list[int], size: int, total: int) -> Iterator[tuple[int, ...]]:
    """How often to take each of the ascending `parts`, so that `size` of them add up to `total`."""
    if not size * parts[0] <= total <= size * parts[-1]:
        return
    steps = [0] * len(parts)  # the parts from each one on differ by multiples of this
    for j in reversed(range(len(parts) - 1)):
        steps[j] = math.gcd(steps[j + 1], parts[j + 1] - parts[j])
    pending: list[tuple[tuple[int, ...], int, int]] = [((), size, total)]
    while pending:
        taken, left, rest = pending.pop()
        part = parts[j := len(taken)]
        if (excess := rest - left * part) == 0:
            yield (*taken, left)
        elif excess % steps[j] == 0:
            fewest, most = -(-excess // (parts[-1] - part)), min(left, excess // (parts[j + 1] - part))
            pending += [((*taken, left - on), on, rest - (left - on) * part) for on in range(fewest, most + 1)]


def _by_order_statistics(game: Game, best: NDArray[np.bool_]) -> Iterator[Counts]:
    """The equilibria of a min, max or median game.

    A few of the group's order statistics, its core, settle everyone's situation. The rest choose below or above them.
    """
    weights, _, lookup, first_rank, ranks = game.encoding
    by_rank, count = weights[0].argsort(), len(best)
    best, cores = best[by_rank], ascending_tuples(count, ranks + 1)

    def situation(core: NDArray[np.intp], without: int) -> NDArray[np.int64]:
        return lookup[np.ravel_multi_index(tuple(np.delete(core, without, axis=0)), (count,) * ranks)]

    for place in range(ranks + 1):
        cores = cores[:, best[cores[place], situation(cores, place)]]
    for core in cores.T:
        low = np.flatnonzero(best[: core[0] + 1, situation(core, 0)])
        high = core[-1] + np.flatnonzero(best[core[-1] :, situation(core, ranks)])
        for below in combinations_with_replacement(low.tolist(), first_rank):
            for above in combinations_with_replacement(high.tolist(), game.group_size - first_rank - len(core)):
                yield np.bincount([*below, *core, *above], minlength=count)[weights[0]]
