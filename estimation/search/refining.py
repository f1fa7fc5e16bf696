"""The last stage of a search: the peaks are ranked on a finer rule, and the best one's integral is checked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from estimation.likelihood.accuracy import LAST_PLAIN_LEVEL, Integral, confirmed, is_hopeless, sliced
from estimation.likelihood.faults import find_the_fault
from estimation.likelihood.integrated import Likelihood
from estimation.likelihood.sliced import can_be_sliced
from estimation.search.climbing import Peak, highest, placed, same, settle
from estimation.search.coordinates import Coordinates
from estimation.search.exploring import COSTLY, agreeing_count, near_the_best
from ewa_agents.compiler.routines import IMPOSSIBLE
from games.arrays import Floats

FINEST_CLIMB = 4  # the rule after it is kept for checking


class Judgement(NamedTuple):
    peak: Peak
    rivals: tuple[Peak, ...]
    log_likelihood: float
    integration_error: float
    nodes: int
    starts: int
    agreed: int


def judged(peaks: list[Peak], coordinates: Coordinates) -> Judgement:
    """The highest of the peaks that were found on the coarsest rule, on a rule that is accurate."""
    peaks = sorted(comparable(peaks, coordinates), key=lambda peak: -peak.height)
    if not coordinates.allows(peaks[0].x):
        raise ValueError("No parameters meet all of these bounds at once. Widen the bounds.")
    if not peaks[0].height > IMPOSSIBLE / 2:
        find_the_fault(peaks[0].likelihood.panel, coordinates.layout, coordinates.report(peaks[0].x))
    distinct = [peak for k, peak in enumerate(peaks) if not any(same(peak, other) for other in peaks[:k])]
    best = _best_refined(distinct, coordinates) if distinct[0].likelihood.adapts else distinct[0]
    best, (height, error, rule) = _checked(tidied(best, coordinates), distinct, coordinates)
    return Judgement(best, tuple(distinct[1:4]), height, error, rule.node_count, len(peaks), agreeing_count(peaks))


def comparable(peaks: list[Peak], coordinates: Coordinates) -> list[Peak]:
    """With heights that can be compared. The coarsest stochastic rule can steer a climb, but cannot rank the peaks.

    Where evaluations are costly, peaks that only that rule's noise keeps apart are measured once.
    """
    if not peaks[0].likelihood.noisy:
        return peaks
    best = highest(peaks)

    def measured(peak: Peak) -> Peak:
        return replace(placed(peak.likelihood.at_level(1), coordinates, peak.x), curvature=peak.curvature)

    finer = measured(best)
    return [
        finer if near else measured(peak) for peak, near in zip(peaks, near_the_best(peaks, coordinates), strict=True)
    ]


def _best_refined(peaks: list[Peak], coordinates: Coordinates) -> Peak:
    """The best once all that come near the first have climbed on a finer rule. If noisy, a still finer one judges."""
    noisy = peaks[0].likelihood.noisy
    tolerance = peaks[0].likelihood.tolerance  # stochastic errors cancel across subjects, and Gauss's add up
    margin = max(1.0, tolerance / 2) if noisy else max(0.4, 3 * tolerance)
    close = [_refined(peaks[0], coordinates, 1)]
    for rank, peak in enumerate(peaks[1:], 2):
        top = min(peaks[0].height, highest(close).height)  # the coarse rule may have flattered the first
        if peak.height > (top - margin if noisy or rank <= 3 else top):
            close.append(_refined(peak, coordinates, 1))
    if noisy and len(close) > 1:
        return max(close, key=lambda peak: peak.likelihood.at_level(2).heights(coordinates.values(peak.x)).sum())
    return highest(close)


def _refined(peak: Peak, coordinates: Coordinates, level: int) -> Peak:
    likelihood = peak.likelihood.at_level(level)
    tolerance = likelihood.tolerance
    gain = np.clip(1, tolerance, 5 * tolerance)
    return settle(likelihood, coordinates, peak.x, min(tolerance / 50, 0.03), gain, peak.curvature)


def _checked(peak: Peak, rivals: list[Peak], coordinates: Coordinates) -> tuple[Peak, Integral]:
    """Climb again if a finer rule disagrees. Once a climb settles, refining changes the height but hardly the place."""
    if not peak.likelihood.can_refine():
        return peak, Integral(peak.height, 0.0, peak.likelihood)
    _, error, finer = integral = _on_next_rule(peak.likelihood, coordinates, peak.x)
    if (error <= finer.tolerance and peak.settled) or is_hopeless(integral):
        return peak, integral
    if _needs_slices(integral, coordinates, peak.x):
        return _on_slices([peak, *rivals], coordinates)
    peak = _refined(peak, coordinates, finer.level)
    while peak.likelihood.can_refine() and peak.likelihood.level < FINEST_CLIMB and _needs_finer(peak, coordinates):
        peak = _refined(peak, coordinates, peak.likelihood.level + 1)
    peak = tidied(peak, coordinates)
    integral = confirmed(peak.likelihood, coordinates.values(peak.x))
    return _on_slices([peak, *rivals], coordinates) if integral.likelihood.follows else (peak, integral)


def _on_slices(peaks: list[Peak], coordinates: Coordinates) -> tuple[Peak, Integral]:
    """The peaks are ranked again, since the rule that ranked them has failed.

    The first sliced rule is enough for the climb, as nodes that follow the parameters give accurate slopes.
    """
    rule = sliced(peaks[0].likelihood).adapted(coordinates.values(peaks[0].x))
    measured, climbed = (len(peaks), 3) if rule.work() < 10 * COSTLY else (5, 1)
    starts = [replace(placed(rule, coordinates, one.x), curvature=one.curvature) for one in peaks[:measured]]
    starts.sort(key=lambda one: -one.height)
    peak = highest(
        settle(one.likelihood, coordinates, one.x, rule.tolerance / 20, 2 * rule.tolerance, one.curvature)
        for one in starts[:climbed]
        if one.height > starts[0].height - 2
    )
    peak = tidied(peak, coordinates)
    return peak, confirmed(peak.likelihood, coordinates.values(peak.x))


def _on_next_rule(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> Integral:
    finer, values = likelihood.at_level(likelihood.level + 1), coordinates.values(x)
    heights = finer.heights(values)
    return Integral(float(heights.sum()), finer.error(heights - likelihood.heights(values)), finer)


def _needs_slices(integral: Integral, coordinates: Coordinates, x: Floats) -> bool:
    """Whether the last plain rule would miss the tolerance, so that climbs on those before it would be wasted."""
    _, error, rule = integral
    while error > 2 * rule.tolerance and rule.level < LAST_PLAIN_LEVEL and rule.can_refine() and can_be_sliced(rule):
        _, error, rule = _on_next_rule(rule, coordinates, x)
    return rule.level >= LAST_PLAIN_LEVEL and error > rule.tolerance


def _needs_finer(peak: Peak, coordinates: Coordinates) -> bool:
    """Whether to climb on the next rule. A stochastic one can settle on a peak of its own error, so that is checked."""
    likelihood = peak.likelihood
    if not likelihood.noisy:
        return not peak.settled
    if likelihood.work() > 25 * COSTLY:
        return False  # each further climb would take many seconds
    return not peak.settled or _on_next_rule(likelihood, coordinates, peak.x).error > 10 * likelihood.tolerance


def tidied(peak: Peak, coordinates: Coordinates) -> Peak:
    """The same maximum, with spreads positive, the largest class first, and what is all but on a bound put there."""
    x, likelihood, layout = peak.x.copy(), peak.likelihood, coordinates.layout
    spreads = coordinates.spreads & (coordinates.low <= 0)
    for i in np.flatnonzero(spreads & (np.abs(x) < 0.25) & (x != 0)):
        without = np.where(np.arange(len(x)) == i, 0.0, x)
        if likelihood.total(coordinates.values(without))[0] > peak.height - 0.003:
            x = without
    x = coordinates.snapped(x)
    tidy = np.where(spreads, np.abs(x), x)
    if layout.spec.classes > 1:
        tidy = coordinates.point(layout.largest_class_first(coordinates.values(tidy)))
    if not np.allclose(tidy, x):
        afresh = type(likelihood)(likelihood.panel, layout).at_level(min(likelihood.level, 1))
        likelihood = afresh.adapted(coordinates.values(tidy)).at_level(likelihood.level)
    if np.array_equal(tidy, peak.x):
        return peak
    return Peak(tidy, likelihood.total(coordinates.values(tidy))[0], likelihood, peak.settled, peak.curvature)
