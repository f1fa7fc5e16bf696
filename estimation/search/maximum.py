"""The search for the highest maximum: several starts on a coarse rule, then a rule whose accuracy is checked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from estimation.likelihood.faults import find_the_fault
from estimation.likelihood.integrated import Likelihood
from estimation.likelihood.panel import Panel
from estimation.likelihood.quadrature import uses_sobol
from estimation.search.climbing import AGREEMENT, PRECISION, Peak, climb, highest, placed, same, settle
from estimation.search.coordinates import Coordinates
from estimation.search.metric import Metric
from estimation.search.starts import (
    SENSITIVITY,
    central_start,
    further_start,
    may_have_valleys,
    sensitive_start,
    unhinted_hops,
    usual_hops,
)
from estimation.search.valleys import across_valleys, along_profile
from estimation.specification.layout import Layout
from estimation.specification.nesting import contained_specifications, pooled_specification, without_additions
from estimation.specification.specification import Specification
from ewa_agents.compiler.routines import IMPOSSIBLE
from ewa_agents.runtime.progress import counting_steps, expect_steps
from ewa_agents.runtime.threads import one_blas_thread
from games.arrays import Floats

LITTLE_GAIN = 3.0
COSTLY = 500_000  # work in one evaluation
FINEST_CLIMB = 4  # the rule after it is kept for checking
FEW_CHOICES = 1000  # below this the likelihood is rougher, and cheap enough to search harder
VERY_FEW_CHOICES = 300  # below this, most starts can agree on a peak that is not the highest
VERY_FEW_OF_ONE_SUBJECT = 50  # the same for individual fits, which are many
RESTARTS = 9
QUORUM = 4  # costly starts that settle the matter if they agree, and at most one other does not
SAME_HILL = 2.0  # in standard errors


@dataclass(frozen=True, eq=False)
class Maximum:
    coordinates: Coordinates
    peak: Peak
    rivals: tuple[Peak, ...]  # lower maxima, which an interval may have to take in
    log_likelihood: float
    integration_error: float
    nodes: int
    starts: int
    agreed: int
    _profiles: dict[int, list[Peak]] = field(default_factory=dict, init=False)

    @property
    def panel(self) -> Panel:
        return self.peak.likelihood.panel

    @property
    def params(self) -> dict[str, float]:
        """Without the last digits, in which the change of coordinates would turn a fixed 1 into 0.999…"""
        return {name: float(f"{value:.14g}") for name, value in self.coordinates.report(self.peak.x).items()}

    def profile_points(self, name: str, drop: float) -> list[Floats]:
        """Places within `drop` of the top on the profiles of `name`, if it is bounded, and of what may have valleys."""
        coordinates = self.coordinates
        own = [i for i in coordinates.bounded() if coordinates.names[i] == name]
        for i in (wanted := sorted({*own, *may_have_valleys(coordinates)})):
            if i not in self._profiles:
                self._profiles[i] = along_profile(coordinates, self._top, i)
        return [point.x for i in wanted for point in self._profiles[i] if point.height > self._top.height - drop]

    def plausible_points(self, drop: float) -> list[Floats]:
        """Places within `drop` of the top that a look at its curvature would miss."""
        return [x for x, fall in self._distant_points if fall < drop]

    def _fall(self, point: Peak) -> float:
        """How much lower `point` is than the top, on one rule that is cheap and has its nodes placed for each."""
        return (
            self._top.height
            - placed(point.likelihood.at_level(self._top.likelihood.level), self.coordinates, point.x).height
        )

    @cached_property
    def _top(self) -> Peak:
        likelihood = rough(self.peak.likelihood)
        return Peak(self.peak.x, likelihood.total(self.coordinates.values(self.peak.x))[0], likelihood)

    @cached_property
    @one_blas_thread()
    def _distant_points(self) -> list[tuple[Floats, float]]:
        """The rival maxima and the best point at each end of a known ridge, each with how much lower it is."""
        top, height, likelihood, coordinates = self._top.x, self._top.height, self._top.likelihood, self.coordinates
        ridge = [kind for component in coordinates.layout.components for kind in component.hints.ridge]
        points = [(rival.x, self._fall(rival)) for rival in self.rivals]
        for i in np.flatnonzero(np.isin(coordinates.kinds, ridge)).tolist():
            for end in sorted({coordinates.low[i], coordinates.high[i]} - {top[i]}):
                pinned = coordinates.pinned(i, end)
                found = climb(likelihood, pinned, pinned.inside(top), 0.01)
                points.append((found.x, height - found.height))
        return points


def rough(likelihood: Likelihood) -> Likelihood:
    """With its nodes' places, on a rule that is good enough for looking around."""
    likelihood = likelihood.at_level(min(likelihood.level, 1))
    return likelihood.at_level(0) if likelihood.work() > 10 * COSTLY else likelihood


def prepare(panel: Panel, spec: Specification) -> tuple[Likelihood, Coordinates]:
    layout = Layout(spec, panel.initial)
    return Likelihood(panel, layout), Coordinates(layout, panel.periods)


@counting_steps("Fitting")
@one_blas_thread()
def maximise(
    panel: Panel, spec: Specification, starts: int | None = None, guesses: Sequence[Mapping[str, float]] = ()
) -> Maximum:
    """`guesses` are parameters by name, such as a nested model's estimates. They are tried before all else."""
    return _search(panel, spec, starts, guesses, {})


def _search(
    panel: Panel,
    spec: Specification,
    starts: int | None,
    guesses: Sequence[Mapping[str, float]],
    fitted: dict[str, Maximum],
) -> Maximum:
    """`fitted` collects the contained models' maxima, so that none is searched for twice."""
    likelihood, coordinates = prepare(panel, spec)
    like, simple_height = (None, -np.inf) if guesses else _first_look(likelihood, coordinates)
    centre = central_start(coordinates, like)
    peaks = _explore(likelihood, coordinates, centre, [coordinates.point_of(g, centre) for g in guesses], starts)
    if flat := _like_chance(highest(peaks)):
        count = min(RESTARTS, 3 * len(centre)) if likelihood.work() < COSTLY else 3
        peaks += [_settled(likelihood, coordinates, sensitive_start(coordinates, k)) for k in range(count)]

    if likelihood.work() < COSTLY and (flat or _is_bumpy(peaks, coordinates)):
        narrower = contained_specifications(spec)
    else:
        narrower = [pooled_specification(spec)] * (highest(peaks).height < simple_height + LITTLE_GAIN)
        narrower += without_additions(spec) if not guesses else []
    for other in narrower:
        if repr(other) not in fitted:
            with suppress(ValueError):  # the options can rule a special case out
                fitted[repr(other)] = _search(panel, other, None, (), fitted)
    contained = [fitted[key] for key in map(repr, narrower) if key in fitted]
    contained.sort(key=lambda found: -found.log_likelihood)
    close = [found for found in contained[:2] if found.log_likelihood > highest(peaks).height - LITTLE_GAIN]
    peaks += [_settled(likelihood, coordinates, _point_of(found, coordinates)) for found in close]

    beyond = across_valleys(coordinates, highest(peaks), spec.estimator == "pooled" and likelihood.work() < COSTLY)
    maximum = _judged(peaks + beyond, coordinates)
    for found in contained:
        if found.log_likelihood > maximum.log_likelihood + PRECISION:  # the coarse rule led its climb astray
            there = placed(likelihood.at_level(found.peak.likelihood.level), coordinates, _point_of(found, coordinates))
            there = _tidied(there, coordinates)
            height, error, nodes = there.likelihood.confirmed(coordinates.values(there.x), there.height)
            if height > maximum.log_likelihood and coordinates.allows(there.x):
                maximum = replace(maximum, peak=there, log_likelihood=height, integration_error=error, nodes=nodes)
    return maximum


def _point_of(contained: Maximum, coordinates: Coordinates) -> Floats:
    """A contained model's estimates. One theory of a mixture takes the whole share."""
    spec, own = coordinates.layout.spec, contained.coordinates.layout.spec
    shares = {
        f"share[{model}]": float(model == own.model) for model in spec.models if len(spec.models) > len(own.models)
    }
    return coordinates.point_of(contained.params | shares)


def _like_chance(peak: Peak) -> bool:
    """Whether a likelihood-ratio test would keep random play, to which a climb is drawn from any poor start."""
    panel = peak.likelihood.panel
    gain = peak.height - panel.random_play
    return bool(len(peak.x) and 2 * gain < chdtri(len(peak.x), 0.05))


def _is_bumpy(peaks: list[Peak], coordinates: Coordinates) -> bool:
    """Whether the sample is so small, or the starts so divided, that a higher peak may well have been missed."""
    choices = peaks[0].likelihood.panel.choices
    few = VERY_FEW_OF_ONE_SUBJECT if coordinates.layout.spec.estimator == "individual" else VERY_FEW_CHOICES
    return choices < few or (choices < FEW_CHOICES and 2 * _agreeing(peaks) < len(peaks))


def _judged(peaks: list[Peak], coordinates: Coordinates) -> Maximum:
    """The highest of the peaks that were found on the coarsest rule, on a rule that is accurate."""
    adapts = peaks[0].likelihood.adapts
    noisy = adapts and uses_sobol(coordinates.layout.dimensions)
    if noisy:  # the coarsest rule can steer a climb, but cannot rank the peaks
        peaks = _on_finer_rule(peaks, coordinates)
    peaks = sorted(peaks, key=lambda peak: -peak.height)
    if not coordinates.allows(peaks[0].x):
        raise ValueError("No parameters meet all of these bounds at once. Widen the bounds.")
    if not peaks[0].height > IMPOSSIBLE / 2:
        find_the_fault(peaks[0].likelihood.panel, coordinates.layout, coordinates.report(peaks[0].x))
    distinct = [peak for k, peak in enumerate(peaks) if not any(same(peak, other) for other in peaks[:k])]
    best = _best_refined(distinct, coordinates, noisy) if adapts else distinct[0]
    best, integral = _checked(_tidied(best, coordinates), coordinates)
    return Maximum(coordinates, best, tuple(distinct[1:4]), *integral, len(peaks), _agreeing(peaks))


def _on_finer_rule(peaks: list[Peak], coordinates: Coordinates) -> list[Peak]:
    """Where evaluations are costly, peaks that only the coarse rule's noise keeps apart are measured once."""
    best = highest(peaks)
    finer = placed(best.likelihood.at_level(1), coordinates, best.x)
    return [
        finer if near else placed(peak.likelihood.at_level(1), coordinates, peak.x)
        for peak, near in zip(peaks, _near_the_best(peaks, coordinates), strict=True)
    ]


def _near_the_best(peaks: list[Peak], coordinates: Coordinates) -> list[bool]:
    best = highest(peaks)
    if best.likelihood.work() < COSTLY:
        return [peak is best for peak in peaks]
    metric = Metric(best.likelihood, coordinates, best.x)
    return [metric.distance(np.where(coordinates.spreads, np.copysign(p.x, best.x), p.x)) < SAME_HILL for p in peaks]


def _precision(likelihood: Likelihood) -> float:
    if likelihood.work() > COSTLY and likelihood.adapts:
        return likelihood.tolerance / 50
    return 50 * PRECISION if likelihood.adapts else PRECISION


def _settled(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> Peak:
    return settle(likelihood, coordinates, x, _precision(likelihood), 200 * likelihood.tolerance)


def _explore(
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
    peaks = [_settled(likelihood, coordinates, x) for x in first]
    least += len(peaks) - 1
    costly = starts is None and one_class and likelihood.work() > COSTLY
    quorum = QUORUM + unhinted_hops(coordinates) // 2 if costly else np.inf
    for number in range(most - 1 if len(centre) else 0):
        best = highest(peaks)
        start = further_start(coordinates, best.x if one_class else centre, number + (not one_class))
        narrower = (np.abs(best.x) - np.abs(start))[coordinates.spreads].max(initial=0) > 0.1
        if not one_class or narrower or uses_sobol(coordinates.layout.dimensions):
            peaks.append(_settled(likelihood, coordinates, start))
        else:  # in so few dimensions, nodes that were placed for one peak can see another
            peak = climb(best.likelihood, coordinates, start, precision, best)
            rival = likelihood.adapts and peak.height > best.height - 1 and not same(peak, best)
            peaks.append(_settled(peak.likelihood, coordinates, peak.x) if rival else peak)
        agreeing = _agreeing(peaks)
        if agreeing < len(peaks) >= quorum and uses_sobol(coordinates.layout.dimensions):
            agreeing = max(agreeing, sum(_near_the_best(peaks, coordinates)))  # their heights are noisy
        if (len(peaks) >= least and agreeing > 1) or agreeing >= max(quorum, len(peaks) - 1):
            break
    return peaks


def _best_refined(peaks: list[Peak], coordinates: Coordinates, noisy: bool) -> Peak:
    """The best once all that come near the first have climbed on a finer rule. If `noisy`, a still finer one judges."""
    candidates, margin = (peaks, 1.0) if noisy else (peaks[:3], 0.4)
    tolerance = peaks[0].likelihood.tolerance  # Sobol's errors cancel across subjects, and Gauss's add up
    lowest = peaks[0].height - max(margin, tolerance / 2 if noisy else 3 * tolerance)
    close = [_refined(peak, coordinates, 1) for peak in candidates if peak.height > lowest]
    if noisy and len(close) > 1:
        return max(close, key=lambda peak: peak.likelihood.at_level(2).total(coordinates.values(peak.x))[0])
    return highest(close)


def _agreeing(peaks: list[Peak]) -> int:
    heights, likelihood = np.array([peak.height for peak in peaks]), peaks[0].likelihood
    noise = 5 * likelihood.tolerance if likelihood.adapts else 0  # of the coarse rule on which they are compared
    return int((heights > heights.max() - max(AGREEMENT, noise)).sum())


def height_at(panel: Panel, spec: Specification, params: Mapping[str, float]) -> float:
    """The log likelihood where what `spec` leaves free is as in `params`."""
    likelihood, coordinates = prepare(panel, spec)
    layout = coordinates.layout
    free = [one for one in map(layout.unknowns.__getitem__, coordinates.free) if one.kind != "cholesky"]
    if missing := [one for one in free if layout.setting(params, one) is None]:
        twins = [layout.components[one.cell[0]].learner.declared.twins(one.name) for one in missing]
        named = ", ".join(
            " or ".join(sorted(names, key=lambda n: (n not in spec.learner.declared.parameters, n))) for names in twins
        )
        raise ValueError(f"The likelihood needs a value for {named}. Give each as a keyword.")
    values = layout.values_of(params)
    if np.isnan(height := likelihood.accurate_total(values)):
        find_the_fault(panel, layout, layout.report(values))
    return height if height > IMPOSSIBLE / 2 else -np.inf


def _start_counts(likelihood: Likelihood, coordinates: Coordinates) -> tuple[int, int]:
    """How many starts are always made, and how many until two agree on the best."""
    if (classes := likelihood.layout.spec.classes) > 1:
        return 6 * classes, 8 * classes
    if uses_sobol(likelihood.layout.dimensions) and likelihood.work() < 10 * COSTLY:
        return 10, 12  # much that varies makes many peaks, and the coarse rule's noise lets two agree by chance
    if likelihood.work() > COSTLY:
        return 3 + unhinted_hops(coordinates) // 2, 5 + unhinted_hops(coordinates)
    if likelihood.panel.choices < FEW_CHOICES:
        return 8, 10
    least = 5 + unhinted_hops(coordinates) // 2 if likelihood.adapts else 1 + usual_hops(coordinates)
    return least, 7 + unhinted_hops(coordinates)


def _first_look(likelihood: Likelihood, coordinates: Coordinates) -> tuple[Floats, float]:
    """The scale of λ and the length of memory, found cheaply before any costly search, and a rough pooled height."""
    spec = coordinates.layout.spec
    if spec.vary or spec.classes > 1:
        point, heights = np.zeros(len(coordinates.free)), []
        for number in range(len(spec.models)):
            pooled, simple = prepare(likelihood.panel, pooled_specification(spec, number))
            found = climb(pooled, simple, _first_look(pooled, simple)[0], 0.05)
            point = coordinates.like(found.x, simple, number if len(spec.models) > 1 else None, point)
            heights.append(found.height)
        return point, max(heights)
    centre = central_start(coordinates)
    tries = [coordinates.inside(centre - lower * (coordinates.kinds == SENSITIVITY)) for lower in (0, 2, 4.5)]
    return max(tries, key=lambda x: likelihood.total(coordinates.values(x))[0]), -np.inf


def _refined(peak: Peak, coordinates: Coordinates, level: int) -> Peak:
    likelihood = peak.likelihood.at_level(level)
    tolerance = likelihood.tolerance
    return settle(likelihood, coordinates, peak.x, min(tolerance / 50, 0.03), np.clip(1, tolerance, 5 * tolerance))


def _checked(peak: Peak, coordinates: Coordinates) -> tuple[Peak, tuple[float, float, int]]:
    """Climb again if a finer rule disagrees. Once a climb settles, refining changes the height but hardly the place."""
    if not peak.likelihood.can_refine():
        return peak, (peak.height, 0.0, peak.likelihood.node_count)
    finer = peak.likelihood.at_level(peak.likelihood.level + 1)
    height = finer.total(coordinates.values(peak.x))[0]
    error = abs(height - peak.height)
    if (error <= finer.tolerance and peak.settled) or finer.is_hopeless(error):
        return peak, (height, error, finer.node_count)
    peak = _refined(peak, coordinates, finer.level)
    while not peak.settled and peak.likelihood.can_refine() and peak.likelihood.level < FINEST_CLIMB:
        peak = _refined(peak, coordinates, peak.likelihood.level + 1)
    peak = _tidied(peak, coordinates)
    return peak, peak.likelihood.confirmed(coordinates.values(peak.x), peak.height)


def _tidied(peak: Peak, coordinates: Coordinates) -> Peak:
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
        afresh = Likelihood(likelihood.panel, layout).at_level(min(likelihood.level, 1))
        likelihood = afresh.adapted(coordinates.values(tidy)).at_level(likelihood.level)
    if np.array_equal(tidy, peak.x):
        return peak
    return Peak(tidy, likelihood.total(coordinates.values(tidy))[0], likelihood, peak.settled)
