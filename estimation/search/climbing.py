"""One run of SciPy's optimiser, from one start to the nearest maximum."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from estimation.likelihood.integrated import Likelihood
from estimation.search.coordinates import Coordinates
from estimation.search.metric import Metric, scores_give_curvature
from ewa_agents.compiler.routines import IMPOSSIBLE
from ewa_agents.runtime.progress import count_step
from games.arrays import Floats

PRECISION = 2e-5  # in log likelihood
AGREEMENT = 0.05
MAX_ITERATIONS, BRIEF, BRIEF_IF_FOLLOWED = 500, 8, 20
MAX_ROUNDS = 40
PATIENCE = 3  # rounds in a row that end no higher than an earlier one
NEAR = 0.3  # in log likelihood, and in steps


class _Arrived(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Peak:
    x: Floats
    height: float
    likelihood: Likelihood  # with its nodes placed for `x`
    settled: bool = True  # false where the rule was too coarse to place it
    curvature: Floats | None = None  # as the climb found it, where the next one would otherwise have to guess


def slope(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> tuple[float, Floats]:
    """The log likelihood at `x`, and its gradient."""
    count_step(likelihood.work())
    values, chain = coordinates.values_and_chain(x)
    height, gradient = likelihood.total(values)
    return height, gradient.dot(chain)


def same(peak: Peak, other: Peak) -> bool:
    return abs(other.height - peak.height) < 0.005 or np.abs(np.abs(peak.x) - np.abs(other.x)).max() < 0.1


def highest(peaks: Iterable[Peak]) -> Peak:
    return max(peaks, key=lambda peak: -math.inf if math.isnan(peak.height) else peak.height)


def climb(
    likelihood: Likelihood,
    coordinates: Coordinates,
    x: Floats,
    tolerance: float,
    known: Peak | None = None,
    *,
    curvature: Floats | None = None,
    iterations: int = MAX_ITERATIONS,
) -> Peak:
    """Maximise with the nodes where they are. A climb that is about to end on the `known` peak stops there."""
    if not len(x):
        return Peak(x, slope(likelihood, coordinates, x)[0], likelihood)
    if known and np.array_equal(x, known.x):  # as where a start moves only what the model holds
        return known
    metric, best = Metric(likelihood, coordinates, x, curvature), Peak(x, -np.inf, likelihood)
    path: list[tuple[Floats, Floats]] = []
    steps, latest, against = metric.steps, np.zeros(len(metric.start)), -metric.axes

    def loss(y: Floats) -> float:
        nonlocal best, latest
        point = metric.point(y)
        height, gradient = slope(likelihood, coordinates, point)
        descent = gradient.dot(against)
        if not (height > IMPOSSIBLE / 2 and math.isfinite(sum(descent.tolist()))):
            return 1e30
        if height > best.height and coordinates.allows(point):
            best = Peak(point, height, likelihood)
            path.append((point, gradient))
            if known and 0 < known.height - height < NEAR and (np.abs(point - known.x) < NEAR * steps).all():
                best = known
                raise _Arrived
        latest = descent
        return -height

    # SLSQP asks for the gradient only at the point that it has just evaluated, and `jac=True` would check that
    # at a cost above the likelihood's own.
    limits = {"bounds": metric.bounds, "constraints": metric.constraints}
    with suppress(_Arrived):
        options = {"ftol": tolerance, "maxiter": iterations}
        minimize(loss, metric.start, jac=lambda y: latest, method="SLSQP", options=options, **limits)
    return replace(best, curvature=metric.curvature_along(path)) if metric.learns and best is not known else best


def placed(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> Peak:
    """The height at `x`, with the nodes moved there."""
    values = coordinates.values(x)
    likelihood = likelihood.adapted(values)
    return Peak(x, likelihood.total(values)[0], likelihood)


def settle(
    likelihood: Likelihood,
    coordinates: Coordinates,
    x: Floats,
    tolerance: float,
    gain: float,
    curvature: Floats | None = None,
) -> Peak:
    """Place the nodes and climb, again and again until a climb adds less than `gain`.

    Where the rule is too coarse, climbs only chase its error, and what they add is gone once the nodes have moved.
    The result is then the place that was highest with its own nodes.
    """
    places: list[Peak] = []
    # A climb that knows the curvature soon outruns a few nodes, and does better to move them than to go on.
    brief = likelihood.noisy
    brief &= curvature is not None or scores_give_curvature(likelihood, coordinates)
    iterations, gain = (BRIEF, min(gain, 40 * likelihood.tolerance)) if brief else (MAX_ITERATIONS, gain)
    if likelihood.follows:
        iterations = BRIEF_IF_FOLLOWED
    for _ in range(MAX_ROUNDS):
        places.append(placed(likelihood, coordinates, x))
        likelihood, best = places[-1].likelihood, highest(places)
        if best not in places[-PATIENCE:]:
            break
        peak = climb(likelihood, coordinates, x, tolerance, curvature=curvature, iterations=iterations)
        x, curvature = peak.x, peak.curvature
        if not likelihood.adapts or peak.height - places[-1].height < gain:
            return peak
    return replace(best, settled=False, curvature=curvature)
