"""The profile likelihood: the highest log likelihood with one parameter held at each of several values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from estimation.search.climbing import AGREEMENT, climb, highest, placed, settle
from estimation.search.exploring import prepare
from estimation.search.maximum import Maximum, maximise
from estimation.search.starts import further_start
from estimation.search.valleys import across_valleys
from estimation.specification.specification import Specification
from ewa_agents.runtime.progress import progress
from ewa_agents.runtime.threads import one_blas_thread


class ProfilePoint(NamedTuple):
    log_likelihood: float
    params: dict[str, float]


def searched_profile(maximum: Maximum, name: str, values: Sequence[float]) -> dict[float, ProfilePoint]:
    """A fit at each value, which starts from the one before."""
    points, near = {}, maximum.params
    for value in progress(values, f"Profiling {name}"):
        held = maximise(maximum.panel, _holding(maximum, name, value), 2, [near])
        points[value], near = ProfilePoint(held.log_likelihood, held.params), held.params
    return points


@one_blas_thread()
def sketched_profile(maximum: Maximum, name: str, values: Sequence[float]) -> dict[float, ProfilePoint]:
    """Follow the ridge outwards from the estimate. Climbs use the coarsest rule, and are measured on the next."""
    estimate, top = maximum.params[name], maximum.peak
    rule_error = placed(top.likelihood.at_level(1), maximum.coordinates, top.x).height - maximum.log_likelihood
    points = {estimate: ProfilePoint(maximum.log_likelihood, maximum.params)}
    for value in progress(sorted({*values} - {estimate}, key=lambda v: abs(v - estimate)), f"Profiling {name}"):
        likelihood, coordinates = prepare(maximum.panel, _holding(maximum, name, value))
        nearest, tolerance = points[min(points, key=lambda other: abs(other - value))], likelihood.tolerance
        start = coordinates.point_of({**nearest.params, name: value})
        peak = settle(likelihood, coordinates, start, tolerance / 10, 10 * tolerance)
        hops = [further_start(coordinates, peak.x, k) for k in range(2)]  # another basin may now be the higher
        rivals = [climb(peak.likelihood, coordinates, hop, tolerance / 10, peak) for hop in hops]
        if (best := highest(rivals + across_valleys(coordinates, peak))).height > peak.height + AGREEMENT:
            finer = best.likelihood.at_level(1)  # the coarsest rule can flatter a place far from its nodes
            peaks = [peak, settle(finer, coordinates, best.x, tolerance / 10, tolerance)]
        else:
            peaks = [peak]
        peak = highest(placed(found.likelihood.at_level(1), coordinates, found.x) for found in peaks)
        points[value] = ProfilePoint(peak.height - rule_error, coordinates.report(peak.x))
    return {value: points[value] for value in values}


def _holding(maximum: Maximum, name: str, value: float) -> Specification:
    spec = maximum.coordinates.layout.spec
    bounds = {other: pair for other, pair in spec.bounds.items() if other != name}
    return replace(spec, fix={**spec.fix, name: value}, bounds=bounds)
