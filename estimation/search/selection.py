"""The `auto` estimator: start from `mixed`, and let further parameters vary where the data show that they do.

Score tests, which need no refit, propose them. A rough climb confirms each proposal, and only the last model is
searched in full.
"""

from dataclasses import replace

import numpy as np

from estimation.likelihood.kernel import LOGIT
from estimation.likelihood.panel import Panel
from estimation.search.climbing import Peak, placed, settle
from estimation.search.coordinates import Coordinates
from estimation.search.exploring import COSTLY, prepare
from estimation.search.maximum import Maximum, maximise, rough
from estimation.search.metric import subject_scores
from estimation.search.starts import central_start
from estimation.search.variance_scores import variance_scores
from estimation.specification.specification import Specification
from ewa_agents.learners.hints import base_name
from ewa_agents.runtime.progress import counting_steps, expect_steps
from ewa_agents.runtime.threads import one_blas_thread
from games.arrays import Floats

LEAST_GAIN = 1.0  # in log likelihood, for each further variance: Akaike's criterion
SMALL_SAMPLE = 64  # subjects, at which the score test's critical value is 1 above Akaike's
MAX_DIMENSIONS = 12  # of the integral


@counting_steps("Fitting")
@one_blas_thread()
def select_and_maximise(panel: Panel, spec: Specification, starts: int | None = None) -> Maximum:
    """The maximum of the model that the data choose. Its specification's `vary` says which that is."""
    first, tried = maximise(panel, spec, starts), set(spec.vary)
    coordinates, peak = first.coordinates, replace(first.peak, height=first.log_likelihood)
    while spec.nodes is None and (proposed := _proposals(coordinates, peak, tried)):
        tried |= proposed
        wider, found = _widened(coordinates, peak, proposed)
        if found.height > peak.height + LEAST_GAIN * len(proposed):
            coordinates, peak = wider, found
    if coordinates is first.coordinates:
        return first
    if starts is None and peak.likelihood.work() > 10 * COSTLY:
        starts = 2  # the first fit has searched widely, and a large sample's likelihood has few peaks
    last = maximise(panel, coordinates.layout.spec, starts, [coordinates.report(peak.x)])
    return last if last.log_likelihood > first.log_likelihood + LEAST_GAIN else first


def _widened(coordinates: Coordinates, peak: Peak, names: set[str]) -> tuple[Coordinates, Peak]:
    """With `names` varying too: climbed on the coarsest rule, and measured on the next."""
    likelihood, wider = prepare(peak.likelihood.panel, _also_varying(coordinates.layout.spec, names))
    start = wider.point_of(coordinates.report(peak.x), central_start(wider))
    for i, unknown in enumerate(map(wider.unknown, range(len(start)))):
        if unknown.kind in names and unknown.scale.link == LOGIT:
            start[i] = np.clip(start[i], -3, 3)  # at an end of its range, its spread would have no effect
    expect_steps(15 * len(start) * likelihood.work())  # this climb, and the full search that is likely to follow
    found = settle(likelihood, wider, wider.inside(start), likelihood.tolerance / 50, 200 * likelihood.tolerance)
    return wider, placed(found.likelihood.at_level(1), wider, found.x)


def _proposals(coordinates: Coordinates, peak: Peak, tried: set[str]) -> set[str]:
    """Forward selection on the scores: each variance is tested given the estimates and the variances before it."""
    likelihood, spec, proposed = rough(peak.likelihood), coordinates.layout.spec, set[str]()
    scores = variance_scores(likelihood, coordinates.values(peak.x), _candidates(coordinates, tried))
    given = subject_scores(likelihood, coordinates, peak.x)
    while scores:
        statistics = {name: _statistic(own, given) for name, own in scores.items()}
        name = max(statistics, key=statistics.__getitem__)
        # The test is cautious in small samples, and a pooled fit is too biased to be kept on its word alone.
        if statistics[name] <= (_critical_value(len(given)) if spec.vary or proposed else 0):
            break
        own = scores.pop(name)
        if _is_allowed(likelihood.panel, _also_varying(spec, {*proposed, name})):
            given, proposed = np.column_stack([given, own]), {*proposed, name}
    return proposed


def _critical_value(subjects: int) -> float:
    """Among many subjects bias outweighs noise, so mild evidence is enough. Among few it is the other way round."""
    caution = SMALL_SAMPLE / subjects
    return (2 * LEAST_GAIN) ** 0.5 + max(caution, caution**2)


def _statistic(own: Floats, given: Floats) -> float:
    """Neyman's C(α): the sum of the subjects' scores, less what the `given` ones explain, over its standard error."""
    if not (np.isfinite(own).all() and np.isfinite(given).all()) or len(own) <= given.shape[1] + 1:
        return -np.inf
    rest = own - given @ np.linalg.lstsq(given, own, rcond=1e-6)[0]
    return float(rest.sum() / (np.linalg.norm(rest) + 1e-6 * np.linalg.norm(own) + 1e-300))


def _candidates(coordinates: Coordinates, tried: set[str]) -> list[str]:
    """What is estimated, but for what the user has bounded: a bound would then hold only for the median."""
    spec = coordinates.layout.spec
    estimated = dict.fromkeys(coordinates.unknown(i).kind for i in range(len(coordinates.free)))
    named = {twin for name in spec.bounds for twin in spec.learner.declared.twins(base_name(name))}
    ruled_out = {*tried, *named, *map(base_name, spec.fix), *spec.learner.search_hints.cannot_vary(spec)}
    return [name for name in estimated if name in spec.keywords and name not in ruled_out]


def _also_varying(spec: Specification, names: set[str]) -> Specification:
    return replace(spec, vary=tuple(name for name in spec.keywords if name in names or name in spec.vary))


def _is_allowed(panel: Panel, spec: Specification) -> bool:
    try:
        return prepare(panel, spec)[1].layout.dimensions <= MAX_DIMENSIONS
    except ValueError:  # the other options rule it out
        return False
