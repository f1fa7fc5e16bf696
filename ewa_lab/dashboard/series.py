"""Choices over time, thinned so that a chart does not grow with the period."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ewa_agents.history.codes import Codes
from ewa_agents.plots.choices import block_means
from games.arrays import Floats
from games.names import Label

MAX_POINTS = 100
MEAN = -1  # in place of a strategy's number


def is_scale(strategies: Sequence[Label]) -> bool:
    """Whether the strategies are three or more numbers, so that a mean choice makes sense."""
    return len(strategies) > 2 and not any(isinstance(label, str) for label in strategies)


def counts_of(choices: Codes, strategies: int) -> NDArray[np.intp]:
    """How many chose each strategy, [period, strategy], from [period, player]."""
    cells = (choices + strategies * np.arange(len(choices))[:, None])[choices >= 0]
    return np.bincount(cells, minlength=len(choices) * strategies).reshape(-1, strategies)


def evenly_spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` of the indices below `count`, including the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def block_length(periods: int) -> int:
    return max(1, ceil(periods / MAX_POINTS))


def by_block(counts: NDArray[np.intp], length: int) -> tuple[Floats, Floats]:
    """The middle period and the choice shares of each block of periods in which anyone chose."""
    return block_means(counts.astype(float), counts.sum(axis=1), length)
