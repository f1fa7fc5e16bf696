"""Confidence intervals from the profile likelihood, and estimates from the cluster bootstrap."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from estimation.inference.standard_errors import Units, report_derivatives
from estimation.likelihood.kernel import LOGIT
from estimation.search.climbing import AGREEMENT, PRECISION, climb, highest, placed, slope
from estimation.search.exploring import COSTLY
from estimation.search.maximum import Maximum
from estimation.search.metric import Metric
from estimation.specification.scales import Scale
from ewa_agents.learners.declarations import fitted_range
from ewa_agents.runtime.progress import progress
from ewa_agents.runtime.threads import one_blas_thread
from games.arrays import Floats

_TIGHT = 1e-4  # a tolerance in log likelihood
_NEAR_END = 0.002  # of a range


class _AtEnd(Exception):
    """The data allow the end of the parameter's range, so there is nothing further to look for."""


class ProfileInterval(NamedTuple):
    ends: tuple[float, float]
    higher: list[dict[str, float]]  # parameters that were met on the way, and fit better than the supposed maximum


@one_blas_thread()
def profile_interval(maximum: Maximum, name: str, drop: float) -> ProfileInterval:
    """The least and the most that `name` can be while the log likelihood stays within `drop` of its maximum."""
    top, coordinates = maximum.peak, maximum.coordinates
    starts = [top.x, *maximum.plausible_points(drop), *maximum.profile_points(name, drop)]
    ordered = sorted(starts, key=lambda x: coordinates.report(x)[name])
    met = [*maximum.plausible_points(-AGREEMENT), *maximum.profile_points(name, -AGREEMENT)]
    ends, is_cheap = [], top.likelihood.work() < COSTLY
    for sign, far in ((-1, ordered[0]), (1, ordered[-1])):
        ends.append(_reach(maximum, name, sign, drop, top.x, met))
        if far is not top.x and (is_cheap or sign * (coordinates.report(far)[name] - ends[-1]) > 0):
            ends[-1] = sign * max(sign * ends[-1], sign * _reach(maximum, name, sign, drop, far, met))
    best = highest([top, *(placed(top.likelihood, coordinates, x) for x in met if coordinates.allows(x))])
    return ProfileInterval(
        (_closed(maximum, name, ends[0]), _closed(maximum, name, ends[1])),
        [coordinates.report(best.x)] * (best.height > top.height + maximum.resolution),
    )


def _closed(maximum: Maximum, name: str, end: float) -> float:
    """The median of a parameter that varies in the logit only nears the ends of its range, and so is put there."""
    scale = _bounded_scale(maximum, name)
    if scale is None or scale.link != LOGIT or _NEAR_END < (share := (end - scale.low) / scale.span) < 1 - _NEAR_END:
        return end
    return scale.low + scale.span * round(share)


def _bounded_scale(maximum: Maximum, name: str) -> Scale | None:
    """The scale of a parameter that keeps to its default range, if that has two ends."""
    layout = maximum.coordinates.layout
    for one in layout.unknowns:
        parameter = maximum.coordinates.parameter(one) if one.name == name else None
        if parameter and np.isfinite(fitted_range(parameter)).all() and layout.setting(layout.spec.bounds, one) is None:
            return one.scale
    return None


def _is_at_end(scale: Scale | None, value: float, sign: int) -> bool:
    if scale is None:
        return False
    gap = abs((value - scale.low) / scale.span - (sign > 0))
    return gap <= (_NEAR_END if scale.link == LOGIT else 0)


def _reach(maximum: Maximum, name: str, sign: int, drop: float, x: Floats, met: list[Floats]) -> float:
    """Push one parameter as far as the likelihood allows, with all the others free. Points above the top join `met`."""
    floor = maximum.peak.height - drop
    coordinates, likelihood = maximum.coordinates.with_positive_spreads(), maximum.peak.likelihood
    x = np.where(coordinates.spreads, np.abs(x), x)
    row, metric = list(maximum.params).index(name), Metric(likelihood, coordinates, x)
    # λ and N(0) range over orders of magnitude, so progress is measured on a scale that turns logarithmic.
    unit = np.linalg.norm(report_derivatives(coordinates, coordinates.interior(x))[row] @ metric.axes) * 5 + 1e-300
    # A costly search stops at a loose tolerance, which needs a loss that is measured in standard errors.
    is_costly = likelihood.work() > COSTLY
    scale = 5 * sign * (np.hypot(1, coordinates.report(x)[name] / unit) if is_costly else 1)
    ends = _bounded_scale(maximum, name)
    seen: dict[bytes, tuple[float, Floats]] = {}

    def value(y: Floats) -> float:
        return coordinates.report(coordinates.snapped(metric.point(y)))[name]

    def loss(y: Floats) -> float:
        return -scale * np.arcsinh(value(y) / unit)

    def loss_slope(y: Floats) -> Floats:
        by_x = report_derivatives(coordinates, metric.point(y))[row]
        return -scale * by_x @ metric.axes / np.hypot(unit, value(y))

    def room(y: Floats) -> tuple[float, Floats]:
        if y.tobytes() not in seen:
            height, gradient = slope(likelihood, coordinates, metric.point(y))
            seen[y.tobytes()] = height - floor, gradient @ metric.axes
            allowed = floor <= height <= maximum.peak.height + AGREEMENT and coordinates.allows(metric.point(y))
            if allowed and _is_at_end(ends, value(y), sign):
                raise _AtEnd(value(y))
        return seen[y.tobytes()]

    limits = [{"type": "ineq", "fun": lambda y: room(y)[0], "jac": lambda y: room(y)[1]}, *metric.constraints]
    best, precision = metric.start, 0.01 if is_costly else _TIGHT
    for turn in range(8):
        if turn or not np.array_equal(x, maximum.peak.x):
            likelihood = likelihood.adapted(coordinates.values(metric.point(best)))
        seen.clear()
        start, options = best, {"ftol": precision, "maxiter": 150}
        try:
            minimize(
                loss, start, jac=loss_slope, method="SLSQP", bounds=metric.bounds, constraints=limits, options=options
            )
        except _AtEnd as reached:
            return reached.args[0]
        if seen[likeliest := max(seen, key=lambda y: seen[y][0])][0] > drop + AGREEMENT:
            met.append(metric.point(np.frombuffer(likeliest)))
        allowed = [np.frombuffer(y) for y, (spare, _) in seen.items() if spare > -max(5e-3, precision)]
        best = min(allowed, key=loss, default=start)
        if precision > _TIGHT and room(best)[0] > AGREEMENT:
            precision = _TIGHT  # it stopped short of the floor, either at a bound or too soon
        elif abs(loss(best) - loss(start)) < max(0.05, 10 * precision):
            break
    return value(best)


@one_blas_thread()
def bootstrap_estimates(maximum: Maximum, units: Units, draws: int, rng: np.random.Generator) -> pd.DataFrame:
    """Refit to units drawn with replacement, within each treatment, from the maximum and from its best rival."""
    if units.codes is None:
        raise ValueError("There are too few subjects to resample. Use the profile interval.")
    coordinates, top, panel = maximum.coordinates, maximum.peak, maximum.panel
    treatments = panel.treatments[np.unique(units.codes, return_index=True)[1]]
    starts, estimates = [top.x, *(rival.x for rival in maximum.rivals[:1])], []
    for _ in progress(range(draws), "Bootstrapping"):
        times = np.zeros(len(treatments))
        for members in (np.flatnonzero(treatments == treatment) for treatment in np.unique(treatments)):
            np.add.at(times, rng.choice(members, len(members)), 1)
        weighted = top.likelihood.weighted(times[units.codes])
        peaks = [climb(weighted, coordinates, x, 10 * PRECISION) for x in starts]
        estimates.append(coordinates.report(highest(peaks).x))
    return pd.DataFrame(estimates)
