"""Whether a wider model would fit better, judged from its slope at the narrower one's maximum, with no refit.

This is Rao's score test, with the slope made orthogonal to the estimated parameters (Neyman's C(α)) and its variance
taken over independent units. A parameter that is unidentified under the null, such as the decay of a habit of 0, is
tried at several values. The largest of the t statistics is judged with Bonferroni's correction.
"""

from itertools import product

import numpy as np
from scipy.special import ndtr, stdtr

from estimation.inference.standard_errors import Units, cluster_covariance
from estimation.likelihood.accuracy import of_the_kind
from estimation.likelihood.integrated import Likelihood
from estimation.search.maximum import Maximum, rough
from estimation.specification.layout import Layout
from estimation.specification.specification import Specification
from ewa_agents.learners.declarations import Parameter, fitted_range
from ewa_agents.runtime.threads import one_blas_thread
from games.arrays import Floats

TRIED = (0, 0.8, 0.97)  # shares of an unidentified parameter's range
_STEP = 1e-5
_MARGIN = 1e-3  # from a bound, on which an addition may have no effect: a reference point has none at δ = 1
_LEAST_CURVATURE = 1.0  # as for a coordinate that the data leave free over its whole range


def added_parameters(narrow: Specification, wide: Specification) -> dict[str, Parameter]:
    return {name: one for name, one in wide.keywords.items() if name not in narrow.keywords}


def null_points(narrow: Specification, wide: Specification) -> list[dict[str, float]]:
    """Values of the parameters that `wide` adds, at each of which it is the `narrow` model."""
    added = added_parameters(narrow, wide)
    values = [
        np.interp(TRIED, (0, 1), fitted_range(one)).tolist() if one.neutral is None else [one.neutral]
        for one in added.values()
    ]
    return [dict(zip(added, point, strict=True)) for point in product(*values)]


@one_blas_thread()
def score_test(maximum: Maximum, wide: Specification, units: Units) -> float:
    """The p-value of the fitted model against `wide`, which adds parameters that have neutral values."""
    narrow, layout = maximum.coordinates.layout.spec, Layout(wide, maximum.panel.initial)
    nulls = [layout.values_of(maximum.params | point) for point in null_points(narrow, wide)]
    fitted = rough(maximum.peak.likelihood)
    likelihood = of_the_kind(fitted, maximum.panel, layout).at_level(fitted.level).adapted(nulls[0])
    neutral = {name for name, one in added_parameters(narrow, wide).items() if one.neutral is not None}
    tested = [k for k, unknown in enumerate(layout.unknowns) if unknown.kind in neutral]
    statistics = np.concatenate([_t_statistics(maximum, likelihood, null, tested, units) for null in nulls])
    largest = np.abs(np.nan_to_num(statistics)).max()
    tail = ndtr(-largest) if units.codes is None else stdtr(units.codes.max(), -largest)
    return min(1.0, float(2 * tail * len(statistics)))


def _t_statistics(maximum: Maximum, wide: Likelihood, null: Floats, tested: list[int], units: Units) -> Floats:
    """One for each of the `tested` unknowns of the `wide` likelihood, whose values at the maximum are `null`."""
    coordinates, names = maximum.coordinates, [unknown.name for unknown in wide.layout.unknowns]
    shared = [names.index(unknown.name) for unknown in coordinates.layout.unknowns]
    estimates, inner = coordinates.values(maximum.peak.x), ~coordinates.at_bound(maximum.peak.x)
    start = maximum.peak.x + ~inner * _MARGIN * np.sign(coordinates.interior(maximum.peak.x) - maximum.peak.x)

    def scores(x: Floats, added: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Each subject's, by the estimated coordinates that are off their bounds, and by the tested unknowns."""
        (own, chain), values = coordinates.values_and_chain(x), null.copy()
        values[shared] += own - estimates
        values[tested] += added
        found = wide.by_subject(values)[1]
        return found[:, shared] @ chain[:, inner], found[:, tested]

    def slopes(nuisance: Floats, own: Floats) -> Floats:
        # At a constant size of the scores, or else a factor common to them all, such as 1 − δ, would swamp the rest.
        sizes = np.linalg.norm(own, axis=0).clip(1e-100)
        return np.append(nuisance.sum(axis=0), own.sum(axis=0) / sizes * np.linalg.norm(by_tested, axis=0))

    by_nuisance, by_tested = scores(start)
    here, count = slopes(by_nuisance, by_tested), int(inner.sum())
    steps = _STEP * np.eye(len(start))[inner]
    rows = np.reshape([here - slopes(*scores(start + step)) for step in steps], (count, len(here))) / _STEP
    curvatures, axes = np.linalg.eigh((rows[:, :count] + rows[:, :count].T) / 2)
    explained = (axes / np.abs(curvatures).clip(_LEAST_CURVATURE)) @ axes.T @ rows[:, count:]
    efficient = by_tested - by_nuisance @ explained

    own = [(by_tested - scores(start, step)[1]).sum(axis=0) @ step for step in _STEP * np.eye(len(tested))]
    variances = np.array(own) / _STEP**2 - (rows[:, count:] * explained).sum(axis=0)
    if units.codes is not None:  # the model's own variance is a floor, for strategies that hardly anyone chose
        variances = np.maximum(variances, cluster_covariance(efficient, units.codes).diagonal())
    return efficient.sum(axis=0) / np.sqrt(np.where(variances > 0, variances, np.inf))
