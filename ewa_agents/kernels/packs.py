"""The arrays in which bulk sessions are played. Small sessions are packed side by side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_agents.kernels.matching import (
    Flags,
    Integers,
    Order,
    Room,
)
from ewa_agents.kernels.randomness import Words
from ewa_agents.kernels.rounds import Observers
from games.arrays import Floats


class Play(NamedTuple):
    """What one game needs. Seats whose learners compile to the same code and constants form a cohort."""

    room: Room
    key: tuple[int, int]
    two_by_two: bool  # with nothing to guess, and nobody who reads `faced`
    roles: Integers  # [seat]
    cohorts: Integers  # [seat]
    routines: NDArray[np.int64]  # [cohort, routine]
    strategies: Integers  # [cohort]
    constants: Floats  # [cohort, 1, constant]
    columns: Integers  # [cohort, parameter]: which trait it is. Trait 0 is the foregone-payoff rule
    examples: Integers  # [cohort]: one of its seats


class Timing(NamedTuple):
    """Consecutive parts with one game and one kind of matching. Periods count from 0, through all parts."""

    openings: NDArray[np.int64]  # [part, and the one after them]
    carries: Floats  # [part, and the one after them]
    origins: NDArray[np.int64]  # [part]: the period from which its matching counts its cycles
    carried: Floats  # [pack, block, state and then remembered payoff, lane]


class Pack(NamedTuple):
    """Working space for the sessions that are played side by side. A lane is one seat of one of them.

    Every cohort has every lane, but decides only its own members' choices. A tile is a run of blocks.
    """

    parameters: Floats  # [cohort, block of lanes, parameter, lane]
    states: Floats  # [cohort, block, state, lane]
    cohorts: Integers  # [lane]
    observers: Observers
    rounds: Floats  # [block within the tile, field, lane]
    faced: Floats  # [block within the tile, situation, lane], with no situations if nobody reads them
    weights: Floats  # [block within the tile, strategy and then total, lane]
    unlearned: Floats  # [block within the tile, state, lane], with no states unless someone may sit out
    outcome: Integers  # [(choice, situation, group), lane], and on a network the first two as recorded
    order: Order  # [(this period's, as shuffled), lane]
    orders_ahead: Order  # [period within the draw, lane], with no periods unless `draw_ahead` fills it and `words`
    places: Words  # [(session, seat), lane]
    words: Words  # [period within the draw, lane]
    matching_places: Words
    matching_words: Words
    tally: Integers
    unpaired: Flags  # [seat], on a network
    pairing: Order  # [(one session's pairs, scratch), place]


class Column(NamedTuple):
    """A [period, subject] record in whichever width its values need, so that one compiled kernel serves all."""

    narrow: NDArray[np.int8]
    middling: NDArray[np.int16]
    wide: NDArray[np.int32]
