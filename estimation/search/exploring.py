"""The first stage of a search: climbs from several starts, on the coarsest quadrature rule."""

import numpy as np

from estimation.likelihood.integrated import Likelihood
from estimation.likelihood.panel import Panel
from estimation.likelihood.quadrature import is_stochastic
from estimation.search.climbing import AGREEMENT, PRECISION, Peak, climb, highest, same, settle
from estimation.search.coordinates import Coordinates
from estimation.search.metric import Metric
from estimation.search.starts import (
    SENSITIVITY,
    central_start,
    further_start,
    unhinted_hops,
    usual_hops,
)
from estimation.specification.layout import Layout
from estimation.specification.nesting import pooled_specification
from estimation.specification.specification import Specification
from ewa_agents.runtime.progress import expect_steps
from games.arrays import Floats

COSTLY = 500_000  # work in one evaluation
FEW_CHOICES = 1000  # below this the likelihood is rougher, and cheap enough to search harder
QUORUM = 4  # costly starts that settle the matter if they agree, and at most one other does not
SAME_HILL = 2.0  # in standard errors


def prepare(panel: Panel, spec: Specification) -> tuple[Likelihood, Coordinates]:
    """The likelihood, with its nodes at the prior, and the coordinates in which it is searched."""
    layout = Layout(spec, panel.initial)
    return Likelihood(panel, layout), Coordinates(layout, panel.periods)


def first_look(likelihood: Likelihood, coordinates: Coordinates) -> tuple[Floats, float]:
    """The scale of λ and the length of memory, found cheaply before any costly search, and a rough pooled height."""
    spec = coordinates.layout.spec
    if spec.vary or spec.classes > 1:
        point, heights = np.zeros(len(coordinates.free)), []
        for number in range(len(spec.models)):
            pooled, simple = prepare(likelihood.panel, pooled_specification(spec, number))
            found = climb(pooled, simple, first_look(pooled, simple)[0], 0.05)
            point = coordinates.like(found.x, simple, number if len(spec.models) > 1 else None, point)
            heights.append(found.height)
        return point, max(heights)
    centre = central_start(coordinates)
    tries = [coordinates.inside(centre - lower * (coordinates.kinds == SENSITIVITY)) for lower in (0, 2, 4.5)]
    return max(tries, key=lambda x: likelihood.total(coordinates.values(x))[0]), -np.inf


def explore(
    likelihood: Likelihood, coordinates: Coordinates, centre: Floats, points: list[Floats], starts: int | None
) -> list[Peak]:
    """Where each start ends up, on the coarsest rule."""
    one_class, precision = coordinates.layout.spec.classes == 1, _precision(likelihood)
    least, most = _start_counts(likelihood, coordinates) if starts is None else (starts, starts)

    # A climb takes about three evaluations a parameter, and the finer rules about as long as three more climbs.
    expect_steps(3 * len(centre) * (least + 3 * likelihood.adapts) * likelihood.work())
    first = points or [
        centre if one_class or len(coordinates.layout.spec.models) > 1 else further_start(coordinates, centre, 0)
    ]
    peaks = [settled(likelihood, coordinates, x) for x in first]
    least += len(peaks) - 1
    costly = starts is None and one_class and likelihood.work() > COSTLY
    quorum = QUORUM + unhinted_hops(coordinates) // 2 if costly else np.inf
    for number in range(most - 1 if len(centre) else 0):
        best = highest(peaks)
        start = further_start(coordinates, best.x if one_class else centre, number + (not one_class))
        narrower = (np.abs(best.x) - np.abs(start))[coordinates.spreads].max(initial=0) > 0.1
        if not one_class or narrower or is_stochastic(coordinates.layout.dimensions):
            peaks.append(settled(likelihood, coordinates, start))
        else:  # in so few dimensions, nodes that were placed for one peak can see another
            peak = climb(best.likelihood, coordinates, start, precision, best)
            rival = likelihood.adapts and peak.height > best.height - 1 and not same(peak, best)
            peaks.append(settled(peak.likelihood, coordinates, peak.x) if rival else peak)
        agreeing = agreeing_count(peaks)
        if agreeing < len(peaks) >= quorum and is_stochastic(coordinates.layout.dimensions):
            agreeing = max(agreeing, sum(near_the_best(peaks, coordinates)))  # their heights are noisy
        if (len(peaks) >= least and agreeing > 1) or agreeing >= max(quorum, len(peaks) - 1):
            break
    return peaks


def settled(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> Peak:
    """The peak that a start at `x` leads to, on the coarsest rule."""
    return settle(likelihood, coordinates, x, _precision(likelihood), 200 * likelihood.tolerance)


def agreeing_count(peaks: list[Peak]) -> int:
    """How many of the peaks are as high as the highest, but for the rule's noise."""
    heights, likelihood = np.array([peak.height for peak in peaks]), peaks[0].likelihood
    noise = 5 * likelihood.tolerance if likelihood.adapts else 0  # of the coarse rule on which they are compared
    return int((heights > heights.max() - max(AGREEMENT, noise)).sum())


def near_the_best(peaks: list[Peak], coordinates: Coordinates) -> list[bool]:
    """Which peaks lie within two standard errors of the highest. Where looking is cheap, that one alone counts."""
    best = highest(peaks)
    if best.likelihood.work() < COSTLY:
        return [peak is best for peak in peaks]
    metric = Metric(best.likelihood, coordinates, best.x)
    return [metric.distance(np.where(coordinates.spreads, np.copysign(p.x, best.x), p.x)) < SAME_HILL for p in peaks]


def _start_counts(likelihood: Likelihood, coordinates: Coordinates) -> tuple[int, int]:
    """How many starts are always made, and how many until two agree on the best."""
    if (classes := likelihood.layout.spec.classes) > 1:
        return 6 * classes, 8 * classes
    if is_stochastic(likelihood.layout.dimensions) and likelihood.work() < 10 * COSTLY:
        return 10, 12  # much that varies makes many peaks, and the coarse rule's noise lets two agree by chance
    if likelihood.work() > COSTLY:
        return 3 + unhinted_hops(coordinates) // 2, 5 + unhinted_hops(coordinates)
    if likelihood.panel.choices < FEW_CHOICES:
        return 8, 10
    least = 5 + unhinted_hops(coordinates) // 2 if likelihood.adapts else 1 + usual_hops(coordinates)
    return least, 7 + unhinted_hops(coordinates)


def _precision(likelihood: Likelihood) -> float:
    """The gain in log likelihood at which a climb on the coarsest rule stops."""
    if likelihood.work() > COSTLY and likelihood.adapts:
        return likelihood.tolerance / 50
    return 50 * PRECISION if likelihood.adapts else PRECISION
