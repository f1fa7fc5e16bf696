"""What expected play does in the end: the largest Lyapunov exponent, by the method of two nearby paths."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_agents.expected.dynamics import Dynamics
from games.arrays import Floats

REGIMES = ("fixed point", "cycle", "chaos", "overflow")
CHAOS = 0.01  # a smaller exponent cannot be told from that of a cycle, which is at most 0
NUDGE, DISTANCE = 1e-4, 1e-8  # in units of the states' size


class LongRun(NamedTuple):
    """For each case. An exponent is per period, and a regime is a number in `REGIMES`."""

    lyapunov: Floats
    regimes: NDArray[np.intp]


def long_run(dynamics: Dynamics, states: Floats, transient: int, periods: int) -> LongRun:
    """The exponent and the regime of each case, over `periods` that follow `transient` ones.

    `dynamics` must take each case twice, side by side: the path, and its neighbour. The path is first nudged, since
    equal initial attractions often lie exactly on an unstable fixed point.
    """
    cases, directions = states.shape[1], np.random.default_rng(0).normal(size=(2, len(states), 1))
    states = dynamics.step(np.tile(states, 2))[1][:, :cases]
    sizes = dynamics.sizes(states)
    path, apart = states + NUDGE * sizes * directions[0], directions[1] * np.ones(cases)
    growth, played = np.zeros(cases), sum(map(len, dynamics.game.strategies.values()))
    lowest, highest = np.ones((2, played, cases)), np.zeros((2, played, cases))  # in each half of the periods
    with np.errstate(all="ignore"):
        for period in range(-transient, periods):
            # One distance for all states leaves the exponent as it is, and keeps clear of rounding as they grow.
            distance = DISTANCE * np.maximum(np.abs(path / sizes).max(axis=0, initial=0), 1)
            length = np.linalg.norm(apart, axis=0)
            apart = np.where(length > 0, apart / length, directions[1])
            mixtures, both = dynamics.step(np.hstack([path, path + distance * sizes * apart]))
            path, apart = both[:, :cases], (both[:, cases:] - both[:, :cases]) / (distance * sizes)
            if period >= 0:
                growth += np.log(np.linalg.norm(apart, axis=0))
                half, play = 2 * period // periods, np.concatenate(list(mixtures.values()))[:, :cases]
                lowest[half], highest[half] = np.minimum(lowest[half], play), np.maximum(highest[half], play)
    early, late = (highest - lowest).max(axis=1)
    exponents, settling = growth / periods, (late < 1e-6) | (late < 0.8 * early)
    regimes = np.select([~np.isfinite(path).all(axis=0), late < 1e-6, exponents > CHAOS, settling], [3, 0, 2, 0], 1)
    return LongRun(exponents, regimes)
