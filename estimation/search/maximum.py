"""The search for the highest maximum: explore, look further where that may have missed it, and refine."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from estimation.likelihood.accuracy import accurate_total, confirmed
from estimation.likelihood.faults import find_the_fault
from estimation.likelihood.integrated import Likelihood
from estimation.likelihood.panel import Panel
from estimation.search.climbing import AGREEMENT, PRECISION, Peak, climb, highest, placed
from estimation.search.coordinates import Coordinates
from estimation.search.exploring import (
    COSTLY,
    FEW_CHOICES,
    agreeing_count,
    explore,
    first_look,
    prepare,
    settled,
)
from estimation.search.refining import comparable, judged, tidied
from estimation.search.starts import (
    central_start,
    may_have_valleys,
    sensitive_start,
)
from estimation.search.valleys import across_valleys, along_profile
from estimation.specification.nesting import contained_specifications, pooled_specification, without_additions
from estimation.specification.specification import Specification
from ewa_agents.compiler.routines import IMPOSSIBLE
from ewa_agents.runtime.progress import counting_steps
from ewa_agents.runtime.threads import one_blas_thread
from games.arrays import Floats

LITTLE_GAIN = 3.0
VERY_FEW_CHOICES = 300  # below this, most starts can agree on a peak that is not the highest
VERY_FEW_OF_ONE_SUBJECT = 50  # the same for individual fits, which are many
RESTARTS, FEW_RESTARTS = 9, 3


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

    @property
    def resolution(self) -> float:
        """The least gain in log likelihood that shows another point to be higher, and is not the integral's error."""
        likelihood = self.peak.likelihood
        return max(AGREEMENT, likelihood.tolerance * likelihood.adapts)

    def restated(self, panel: Panel, spec: Specification) -> "Maximum":
        """The same maximum under another specification, whose likelihood must be the same function."""
        coordinates = prepare(panel, spec)[1]
        peak = replace(self.peak, likelihood=self.peak.likelihood.restated(panel, coordinates.layout))
        return replace(self, coordinates=coordinates, peak=peak)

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
    restarts: int = RESTARTS,
) -> Maximum:
    """`fitted` collects the contained models' maxima, so that none is searched for twice."""
    likelihood, coordinates = prepare(panel, spec)
    like, simple_height = (None, -np.inf) if guesses else first_look(likelihood, coordinates)
    centre = central_start(coordinates, like)
    peaks = explore(likelihood, coordinates, centre, [coordinates.point_of(g, centre) for g in guesses], starts)
    if flat := _like_chance(highest(peaks)):
        count = min(restarts, 3 * len(centre)) if likelihood.work() < COSTLY else FEW_RESTARTS
        peaks += [settled(likelihood, coordinates, sensitive_start(coordinates, k)) for k in range(count)]

    if likelihood.work() < COSTLY and (flat or _is_bumpy(peaks, coordinates)):
        narrower = contained_specifications(spec)
    else:
        narrower = [pooled_specification(spec)] * (highest(peaks).height < simple_height + LITTLE_GAIN)
        narrower += without_additions(spec) if not guesses else []
    contained = _contained_maxima(panel, spec, narrower, fitted)
    close = [found for found in contained[:2] if found.log_likelihood > highest(peaks).height - LITTLE_GAIN]
    peaks += [settled(likelihood, coordinates, _point_of(found, coordinates)) for found in close]

    beyond = across_valleys(coordinates, highest(peaks), spec.estimator == "pooled" and likelihood.work() < COSTLY)
    maximum = Maximum(coordinates, *judged(peaks + beyond, coordinates))
    if maximum.log_likelihood < simple_height + LITTLE_GAIN:  # the coarse rule may have flattered it
        contained = _contained_maxima(panel, spec, [*narrower, pooled_specification(spec)], fitted)
    for found in contained:
        if found.log_likelihood > maximum.log_likelihood + PRECISION:  # the coarse rule led its climb astray
            there = placed(likelihood.at_level(found.peak.likelihood.level), coordinates, _point_of(found, coordinates))
            there = tidied(there, coordinates)
            height, error, rule = confirmed(there.likelihood, coordinates.values(there.x))
            if height > maximum.log_likelihood and coordinates.allows(there.x):
                nodes = rule.node_count
                maximum = replace(maximum, peak=there, log_likelihood=height, integration_error=error, nodes=nodes)
    return maximum


def _contained_maxima(
    panel: Panel, spec: Specification, narrower: list[Specification], fitted: dict[str, Maximum]
) -> list[Maximum]:
    """The highest first. Individual fits are many, and their contained models serve only as further starts."""
    starts, restarts = (1, FEW_RESTARTS) if spec.estimator == "individual" else (None, RESTARTS)
    for other in narrower:
        if repr(other) not in fitted:
            with suppress(ValueError):  # the options can rule a special case out
                fitted[repr(other)] = _search(panel, other, starts, (), fitted, restarts)
    found = [fitted[key] for key in dict.fromkeys(map(repr, narrower)) if key in fitted]
    return sorted(found, key=lambda one: -one.log_likelihood)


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
    if not few <= choices < FEW_CHOICES:
        return choices < few
    return 2 * agreeing_count(comparable(peaks, coordinates)) < len(peaks)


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
    if np.isnan(height := accurate_total(likelihood, values)):
        find_the_fault(panel, layout, layout.report(values))
    return height if height > IMPOSSIBLE / 2 else -np.inf
