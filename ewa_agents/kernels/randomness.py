"""Random numbers that are addressed, not consumed: each is a function of (seed, purpose, session, period, seat).

The generator is Philox4x32-10 (Salmon, Moraes, Dror & Shaw 2011). The seed gives its key, its counter is
(seat, period // 4, session, purpose), and its four words serve four periods in a row.
"""

from enum import IntEnum
from functools import lru_cache
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from ewa_agents.kernels.jit import inline, kernel, subroutine
from ewa_agents.kernels.lanes import Lanes, fma
from games.arrays import Floats

Seed = int | np.random.Generator | np.random.SeedSequence | None
Words = NDArray[np.int32]
PERIODS_PER_DRAW = 4

_LOW, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)


class Purpose(IntEnum):
    CHOICE, MATCHING, PARAMETERS = range(3)


def resolve_seed(rng: Seed) -> int:
    """The whole number that a run records as its seed."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**53))
    if not isinstance(rng, Integral) or rng < 0:
        raise ValueError(f"rng must be a whole number of at least 0, a NumPy Generator or None, not {rng!r}.")
    return int(rng)


def philox_key(seed: int) -> tuple[int, int]:
    first, second = np.random.SeedSequence(seed).generate_state(2).tolist()
    return first, second


@subroutine
def fill_words(
    words: Words, key: tuple[int, int], purpose: int, draw: int, first: int, sessions: Words, seats: Words, count: int
) -> None:
    """Fill `words[:, i]` for seat `seats[i]` of session `first + sessions[i]`, for each i below `count`."""
    for i in range(count):
        a, b, c, d = np.uint64(seats[i]), np.uint64(draw), np.uint64(first + sessions[i]), np.uint64(purpose)
        key_a, key_c = np.uint64(key[0]), np.uint64(key[1])
        for _ in range(10):
            of_a, of_c = _MULTIPLIERS[0] * (a & _LOW), _MULTIPLIERS[1] * (c & _LOW)
            a, b, c, d = (of_c >> _HALF) ^ b ^ key_a, of_c, (of_a >> _HALF) ^ d ^ key_c, of_a
            key_a, key_c = key_a + _KEY_STEPS[0], key_c + _KEY_STEPS[1]
        words[0, i], words[1, i], words[2, i], words[3, i] = np.int32(a), np.int32(b), np.int32(c), np.int32(d)


@inline
def uniform(word: Lanes) -> Lanes:
    """A signed 32-bit word as a number strictly between 0 and 1."""
    return fma(word, 2.0**-32, 0.5 + 2.0**-33)


def uniforms(words: Words) -> Floats:
    return uniform(words.astype(np.float64))


@inline
def draw(weights: Floats, threshold: float) -> int:
    """The first strategy at which the running sum of the weights reaches `threshold`."""
    choice = 0
    for j in range(len(weights) - 1):
        threshold -= weights[j]
        choice += threshold > 0.0
    return choice


@inline
def below(word: int, bound: int) -> np.uint64:
    """A word as a whole number under `bound`. Each one's chance is within 2⁻³² of equal."""
    return (np.uint64(np.uint32(word)) * np.uint64(bound)) >> _HALF


@kernel
def _fill_words(words: Words, key: tuple[int, int], purpose: int, draw: int, first: int, places: Words) -> None:
    fill_words(words, key, purpose, draw, first, places[0], places[1], places.shape[1])


def session_words(key: tuple[int, int], purpose: int, session: int, draw: int, seats: int) -> Words:
    """One session's words, [period within the draw, seat]. Sessions and draws count from 0."""
    words = np.empty((PERIODS_PER_DRAW, seats), np.int32)
    _fill_words(words, key, int(purpose), draw, session, _one_session(seats))
    return words


@lru_cache(maxsize=4)
def _one_session(seats: int) -> Words:
    return lane_places(1, seats)


def lane_places(sessions: int, seats: int) -> Words:
    """The session and the seat of each lane, where sessions sit side by side."""
    return np.indices((sessions, seats), np.int32).reshape(2, -1)
