"""Situations: one integer that stands for all that the others in a group did.

In a payoff table it is the others' profile, and so with two players the opponent's choice. In a group game it is
the others' sum, or the few order statistics of their choices that the group's statistic can depend on.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import chain, combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from games.arrays import Floats

STATISTICS = ("min", "max", "median", "sum", "mean")
MAX_CELLS = 10_000_000
MAX_GROUP_SIZE = 10_000
MAX_PLAYERS = 32  # in a payoff table


class Encoding(NamedTuple):
    """How a group's choices become each member's situation, as arrays that a kernel can read.

    A member's code is the sum of the others' `weights[position, choice]`. Where `ranks` is positive, the weights
    rank the strategies instead, and the code's digits are the others' order statistics from `first_rank` on.
    The situation is `lookup[offsets[position] + code]`. In a group of two it is always the opponent's choice.
    """

    weights: NDArray[np.int64]
    offsets: NDArray[np.int64]
    lookup: NDArray[np.int64]
    first_rank: int = 0
    ranks: int = 0


def check_cells(cells: int) -> None:
    """Refuse a game that is too large, before anything is allocated for it."""
    if cells > MAX_CELLS:
        raise ValueError(
            f"The game needs {cells:,} payoff cells and the limit is {MAX_CELLS:,}. "
            "Use fewer strategies or players, or state it as a group game."
        )


def encode_profiles(shape: Sequence[int]) -> Encoding:
    """Number the others' profiles for each position of a payoff table, the last player varying fastest."""
    cells = math.prod(shape)
    weights = np.zeros((len(shape), max(shape)), np.int64)
    lookup = np.zeros((len(shape), cells), np.int64)
    for position, count in enumerate(shape):
        weights[position, :count] = np.arange(count) * math.prod(shape[position + 1 :])
        codes = np.arange(cells).reshape(shape).take(0, axis=position).ravel()
        lookup[position, codes] = np.arange(len(codes))
    return Encoding(weights, np.arange(len(shape)) * cells, lookup.ravel())


def encode_roles(shape: Sequence[int], positions: Sequence[str]) -> Encoding:
    """`encode_profiles`, but profiles that only swap the choices of players in one role are the same situation."""
    encoding = encode_profiles(shape)
    lookup = encoding.lookup.reshape(len(shape), -1)
    for role in dict.fromkeys(positions):
        others, sizes = (np.delete(own, positions.index(role)) for own in (positions, shape))
        if len(set(others)) < len(others):
            profiles, own = np.indices(tuple(sizes)).reshape(len(others), -1), np.array(positions) == role
            for other in set(others):
                profiles[others == other] = np.sort(profiles[others == other], axis=0)
            lookup[own] = np.take(np.ravel_multi_index(tuple(profiles), tuple(sizes)), lookup[own])
    return encoding


def encode_statistic(values: Floats, size: int, statistic: str) -> tuple[Encoding, Floats]:
    """The encoding of a group game, and the group's statistic for each [own, situation]."""
    if size == 2:
        check_cells(len(values) ** 2)
        pairs = np.stack(np.meshgrid(values, values))
        return encode_profiles([len(values)] * 2), getattr(np, statistic)(pairs, axis=0).round(12)
    if statistic not in ("sum", "mean"):
        return _encode_order(values, size, statistic)
    encoding, totals = _encode_sum(values, size)
    return encoding, totals if statistic == "sum" else (totals / size).round(12)


def ascending_tuples(count: int, length: int) -> NDArray[np.intp]:
    """[place, tuple]: all the values that `length` order statistics can take, in the order of their situations."""
    tuples = combinations_with_replacement(range(count), length)
    return np.fromiter(chain.from_iterable(tuples), np.intp).reshape(-1, length).T


def _encode_sum(values: Floats, size: int) -> tuple[Encoding, Floats]:
    # Whole multiples of a common step make the sums exact, so that 0.1 + 0.2 and 0.3 are one situation.
    exact = [Fraction(value).limit_denominator(10**9) for value in values]
    lowest, denominator = min(exact), math.lcm(*(value.denominator for value in exact))
    scaled = [int((value - lowest) * denominator) for value in exact]
    step = math.gcd(*scaled) or 1
    check_cells(len(values) * (max(scaled) // step * (size - 1) + 1))
    units = np.array([value // step for value in scaled])

    reachable = np.ones(1, bool)
    for _ in range(size - 1):
        before, reachable = reachable, np.zeros(len(reachable) + units.max(), bool)
        for unit in units:
            reachable[unit : unit + len(before)] |= before
    totals = (units[:, None] + np.flatnonzero(reachable)) * float(step) / denominator + float(size * lowest)
    return Encoding(np.tile(units, (size, 1)), np.zeros(size, np.int64), reachable.cumsum() - 1), totals.round(12)


def _encode_order(values: Floats, size: int, statistic: str) -> tuple[Encoding, Floats]:
    # The group's k-th lowest choice is one's own, clipped to the others' (k − 1)-th and k-th lowest.
    wanted = {"min": [0], "max": [size - 1], "median": [(size - 1) // 2, size // 2]}[statistic]
    first, last = max(wanted[0] - 1, 0), min(wanted[-1], size - 2)
    ranks, count = last - first + 1, len(values)
    check_cells(count * math.comb(count + ranks - 1, ranks))

    digits = np.indices((count,) * ranks).reshape(ranks, -1)
    ascending = (np.diff(digits, axis=0) >= 0).all(axis=0)
    others = dict(enumerate(np.sort(values)[digits[:, ascending]], start=first))
    own = values[:, None]
    middle = np.mean([np.clip(own, others.get(k - 1, -np.inf), others.get(k, np.inf)) for k in wanted], axis=0)
    weights = np.tile(values.argsort().argsort(), (size, 1))
    return Encoding(weights, np.zeros(size, np.int64), ascending.cumsum() - 1, first, ranks), middle.round(12)
