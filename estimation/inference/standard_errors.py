"""Standard errors that allow for matching groups, and marks for the parameters that cannot have one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from estimation.inference.combinations import IN_LOGITS, combinations_of
from estimation.search.climbing import slope
from estimation.search.coordinates import Coordinates
from estimation.search.exploring import COSTLY
from estimation.search.maximum import Maximum
from estimation.search.metric import Metric, subject_scores
from ewa_agents.history.history import Codes
from ewa_agents.learners.declarations import fitted_range
from ewa_agents.learners.hints import base_name
from games.arrays import Floats

FIXED, ON_BOUND, NOT_IDENTIFIED = "fixed", "on bound", "not identified"
MIN_CLUSTERS, MIN_CLUSTERS_PER_TREATMENT = 10, 5
_STEP = 1e-6
_UNIFORM = 12.0  # the curvature that gives the variance of a uniform number between 0 and 1
_FLAT = 1.0  # curvature below this leaves a coordinate free over about its whole range

Report = Callable[[Floats], dict[str, float]]  # what is reported at a point, by name


class Marked(float):
    """Stands where a standard error would mislead. It prints as its reason, and is infinite, or 0 if fixed."""

    reason: str

    def __new__(cls, reason: str) -> Self:
        marked = super().__new__(cls, 0 if reason == FIXED else np.inf)
        marked.reason = reason
        return marked

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.reason,)

    def __repr__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Units:
    """What inference treats as independent."""

    codes: Codes | None  # for each subject; None where there are too few subjects to tell
    description: str


class Determined(NamedTuple):
    """A combination of parameters that has a standard error."""

    estimate: float
    std_error: float
    stands_for: str  # the parameter whose place it takes where that has none


@dataclass(frozen=True)
class Errors:
    std_errors: Mapping[str, float]
    independent: str
    clusters: int | None
    design_effects: Mapping[str, float]  # how much wider clustering makes each variance
    covariance: Floats | None = None  # in the order of the parameters; it is not saved
    combinations: Mapping[str, Determined] = field(default_factory=dict)


def is_runaway_coefficient(name: str, flags: Mapping[str, str]) -> bool:
    """Whether it is a covariate's coefficient that is estimated, but has no standard error, as near a bound.

    The logit can then become a step, whose place and side are both free and unidentified under the null. So tests and
    intervals give it two degrees of freedom: one would reject too often.
    """
    return ":" in base_name(name) and flags.get(name, FIXED) != FIXED


def independent_units(clusters: Codes, treatments: Codes | None) -> Units:
    """Matching groups where there are enough. `treatments` is given where each has parameters of its own."""

    def enough(codes: Codes) -> bool:
        arms = [codes] if treatments is None else [codes[treatments == arm] for arm in np.unique(treatments)]
        return len(set(codes)) >= MIN_CLUSTERS and min(len(set(arm)) for arm in arms) >= MIN_CLUSTERS_PER_TREATMENT

    groups, subjects = np.unique(clusters, return_inverse=True)[1], np.arange(len(clusters))
    if enough(groups):
        return Units(groups, f"the {groups.max() + 1} matching groups")
    if enough(subjects):
        return Units(
            subjects, f"the {len(subjects)} subjects, as there are too few matching groups ({groups.max() + 1})"
        )
    return Units(None, f"choices given the model, as there are too few subjects ({len(subjects)}) to cluster")


def cluster_covariance(scores: Floats, codes: Codes) -> Floats:
    sums = np.zeros((codes.max() + 1, scores.shape[1]))
    np.add.at(sums, codes, scores - scores.mean(axis=0))
    return sums.T @ sums * len(sums) / (len(sums) - 1)


def sandwich_errors(maximum: Maximum, units: Units) -> Errors:
    coordinates, x, params = maximum.coordinates, maximum.peak.x, maximum.params
    count = None if units.codes is None else int(units.codes.max()) + 1
    if not len(x):
        return Errors(dict.fromkeys(params, Marked(FIXED)), units.description, count, {}, np.zeros((len(params),) * 2))
    scores, at_bound = subject_scores(maximum.peak.likelihood, coordinates, x), coordinates.at_bound(x)
    # A slope g against a bound confines a coordinate about as a curvature g² would. Holding it fixed instead
    # would make the errors of whatever moves with it falsely small.
    confinement = np.diag(at_bound * (scores.sum(axis=0) ** 2 + _UNIFORM))
    curvatures, axes = np.linalg.eigh(_curvature(maximum, at_bound) + confinement)
    flat, curvatures = curvatures < _FLAT, curvatures.clip(_FLAT / 10)
    flat[flat] = [not _is_quadratic(maximum, 2 * step) for step in (axes / np.sqrt(curvatures)).T[flat]]
    robust = inverse = (axes / curvatures) @ axes.T
    if units.codes is not None:
        robust = inverse @ (cluster_covariance(scores, units.codes) + confinement) @ inverse

    formulas = combinations_of(coordinates.layout, params)

    def report(point: Floats) -> dict[str, float]:
        own = coordinates.report(point)
        return own | {name: formula(own) for name, formula in formulas.items()}

    chain, estimates = report_derivatives(coordinates, x, report), report(x) | params
    parts = (chain @ axes) ** 2 / curvatures
    variances, modelled = np.einsum("pi,ij,pj->p", chain, robust, chain).clip(0), parts.sum(axis=1)
    unidentified = parts[:, flat].sum(axis=1) > modelled / 2
    effects = np.divide(variances, modelled, out=np.ones(len(chain)), where=~unidentified & (modelled > 0))
    # By the likelihood's own errors, since what is identified cannot depend on the choice of clusters.
    unidentified |= _on_ridge(maximum, report, np.sqrt(modelled)) | _like_noise(maximum)
    place = {name: p for p, name in enumerate(estimates)}
    for measured, lam in (one.inputs for name, one in formulas.items() if IN_LOGITS in name):
        unidentified[place[measured]] |= unidentified[place[lam]] and estimates[measured] != 0

    errors: dict[str, float] = {}
    for p, (name, inputs) in enumerate(zip(estimates, _inputs(coordinates, x, report), strict=True)):
        if not inputs.any():
            errors[name] = Marked(FIXED)
        elif unidentified[p]:
            errors[name] = Marked(NOT_IDENTIFIED)
        elif at_bound[inputs].all() or estimates[name] == 0 or coordinates.runs_away(x)[inputs].any():
            errors[name] = Marked(ON_BOUND)
        else:
            errors[name] = float(np.sqrt(variances[p]))
    fixed = {name for name, error in errors.items() if isinstance(error, Marked) and error.reason == FIXED}
    combinations = {
        name: Determined(estimates[name], errors[name], formula.inputs[0])
        for name, formula in formulas.items()
        if not isinstance(errors[name], Marked) and fixed.isdisjoint(formula.inputs)
    }
    own, design_effects = {name: errors[name] for name in params}, dict(zip(params, effects.tolist(), strict=False))
    covariance = chain[: len(params)] @ robust @ chain[: len(params)].T
    return Errors(own, units.description, count, design_effects, covariance, combinations)


def _is_quadratic(maximum: Maximum, step: Floats) -> bool:
    """Whether the log likelihood falls by about the 2 that it should, a `step` of two standard errors either way.

    Then a small curvature shows only that an estimate is large, as lasting effects of ten logits are.
    """
    peak, coordinates = maximum.peak, maximum.coordinates
    ends = [coordinates.inside(peak.x + sign * step) for sign in (-1, 1)]
    if np.abs(ends[1] - ends[0] - 2 * step).max() > 0.25 or not all(map(coordinates.allows, ends)):
        return False
    return all(0.8 < peak.height - peak.likelihood.heights(coordinates.values(x)).sum() < 5 for x in ends)


def _like_noise(maximum: Maximum) -> bool:
    """Whether random play fits about as well. At λ = 0 no other parameter has any effect."""
    return bool(2 * (maximum.log_likelihood - maximum.panel.random_play) < chdtri(len(maximum.peak.x), 0.05))


def _on_ridge(maximum: Maximum, report: Report, std_errors: Floats) -> NDArray[np.bool_]:
    """The parameters that lie over three standard errors away at another point that the data do not reject."""
    estimates, params = report(maximum.peak.x), maximum.params
    here = np.array(list(estimates.values()))
    kinds = np.array([base_name(name) if name in params else "" for name in estimates])
    widths = {name: np.ptp(fitted_range(one)) for name, one in maximum.coordinates.layout.spec.keywords.items()}
    far = 2 * std_errors > [widths.get(kind, np.inf) for kind in kinds]  # wider than the whole range
    lam = (kinds == "lam") & (here > 0)  # a scale, so a fifth of it is as far off as five times it
    far |= lam & (2 * std_errors > here)
    for x in maximum.plausible_points(chdtri(1, 0.05) / 2):
        there = np.array(list(report(x).values()))
        gaps = np.abs(there - here)
        gaps[lam] = here[lam] * np.abs(np.log(there[lam] / here[lam]))
        far |= gaps > 3 * std_errors + 1e-9 * np.abs(here)
    return far


def _inputs(coordinates: Coordinates, x: Floats, report: Report) -> NDArray[np.bool_]:
    """[reported parameter, coordinate]: which coordinates each parameter is made of."""
    inner = coordinates.interior(x)
    params = report(inner)
    inputs = np.abs(report_derivatives(coordinates, inner, report)) > 1e-7 * np.abs(list(params.values()))[:, None]
    for p, name in enumerate(params):
        if name in coordinates.names and base_name(name) not in ("lam", "attraction"):
            inputs[p] = np.array(coordinates.names) == name
    return inputs


def report_derivatives(coordinates: Coordinates, x: Floats, report: Report | None = None) -> Floats:
    """[reported parameter, coordinate]."""
    report = report or coordinates.report
    here = np.array(list(report(x).values()))
    return np.array([(list(report(x + step).values()) - here) / step.sum() for step in _steps(coordinates, x)]).T


def _steps(coordinates: Coordinates, x: Floats) -> Floats:
    return np.diag(np.where(x + _STEP > coordinates.high, -_STEP, _STEP))


def _curvature(maximum: Maximum, at_bound: NDArray[np.bool_]) -> Floats:
    """Minus the Hessian, from differences of the analytic gradient."""
    likelihood, coordinates, x = maximum.peak.likelihood, maximum.coordinates, maximum.peak.x
    while likelihood.level > 1 and likelihood.work() > 60 * COSTLY:
        likelihood = likelihood.at_level(likelihood.level - 1)
    # Taken first, while the likelihood still recalls its evaluation at the peak.
    scores = subject_scores(likelihood, coordinates, x)
    if likelihood.follows:  # over a tiny step, the few nodes at a posterior's edge would decide
        steps = np.diag(Metric(likelihood, coordinates, x).steps / 2)
        spans = [(coordinates.inside(x - step), coordinates.inside(x + step)) for step in steps]
        changes = [slope(likelihood, coordinates, a)[1] - slope(likelihood, coordinates, b)[1] for a, b in spans]
    else:
        spans, here = [(x, x + step) for step in _steps(coordinates, x)], slope(likelihood, coordinates, x)[1]
        changes = [here - slope(likelihood, coordinates, b)[1] for _, b in spans]
    rows = np.array(changes) / np.array([(b - a).sum() for a, b in spans])[:, None]
    curvature, inside = (rows + rows.T) / 2, ~at_bound
    if likelihood.noisy and not likelihood.follows and inside.any():
        block = np.ix_(inside, inside)
        curvature[block] = _without_outliers(curvature[block], scores[:, inside])
    # Along a coordinate that is on its bound the likelihood may curve up, which says nothing against the maximum.
    edge, across = np.ix_(at_bound, at_bound), curvature[np.ix_(at_bound, inside)]
    sizes, axes = np.linalg.eigh(curvature[np.ix_(inside, inside)])
    explained = across @ (axes / sizes.clip(_FLAT / 10)) @ axes.T @ across.T
    sizes, axes = np.linalg.eigh(curvature[edge] - explained)
    curvature[edge] = explained + (axes * sizes.clip(0)) @ axes.T
    return curvature


def _without_outliers(curvature: Floats, scores: Floats) -> Floats:
    """One heavy node in a posterior's tail can turn a stochastic rule's curvature over, but hardly moves its scores.

    By the information equality the curvature is near the scores' outer product. Where it is under a tenth of that, it
    is raised to a third, which still errs towards large standard errors. A true ridge has no scores, and stays flat.
    """
    scores = scores - scores.mean(axis=0)
    sizes, axes = np.linalg.eigh(scores.T @ scores)
    root = axes * np.sqrt(sizes.clip(_FLAT / 1000))
    ratios, turns = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, curvature).T))
    return root @ (turns * np.where(ratios < 0.1, 1 / 3, ratios)) @ turns.T @ root.T
