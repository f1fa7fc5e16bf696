"""The units in which the optimiser steps: those in which the log likelihood is about equally curved every way."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from estimation.likelihood.integrated import Likelihood
from estimation.search.coordinates import Coordinates
from games.arrays import Floats

WORTH_TURNING = 200_000  # work in one evaluation, above which fewer steps outweigh the optimiser's dearer ones
_STRICTNESS = 1e6  # SciPy lets a constraint be broken by as much as its tolerance for the objective


def subject_scores(likelihood: Likelihood, coordinates: Coordinates, x: Floats) -> Floats:
    values, chain = coordinates.values_and_chain(x)
    return likelihood.by_subject(values)[1] @ chain


def scores_give_curvature(likelihood: Likelihood, coordinates: Coordinates) -> bool:
    """Whether there are enough subjects for that, and an evaluation is costly enough to make use of it."""
    return likelihood.work() >= WORTH_TURNING and len(likelihood.panel.subjects) >= 3 * len(coordinates.free)


class Metric:
    """A point is x = origin + axes @ y, where the optimiser moves y.

    The curvature is judged from the subjects' scores, as by Berndt, Hall, Hall and Hausman. A cheap likelihood only
    has its coordinates rescaled. A costly one has them turned along its ridges, so that bounds become constraints.
    """

    def __init__(
        self, likelihood: Likelihood, coordinates: Coordinates, x: Floats, learned: Floats | None = None
    ) -> None:
        """`learned` is the curvature that an earlier climb found, which stands in where there are few subjects."""
        scores, low, high = subject_scores(likelihood, coordinates, x), coordinates.low, coordinates.high
        # A few subjects' scores say little about curvature, so the number of choices stands in for them.
        typical = 3 + likelihood.panel.choices / len(scores) ** 2
        scores = scores - scores.sum(axis=0) / len(scores) if math.isfinite(scores.sum()) else np.zeros_like(scores)
        self.steps = ((scores**2).sum(axis=0) + typical) ** -0.5  # each coordinate's error, with the others held
        self.coordinates, self.constraints = coordinates, list[dict[str, Any]]()
        self._x, self._information, free = x, scores.T @ scores + typical * np.eye(len(x)), low < high
        costly = likelihood.work() >= WORTH_TURNING and free.any()
        few = not scores_give_curvature(likelihood, coordinates)
        self.learns = costly and few
        self._assumed = learned if self.learns and learned is not None else np.diag(self.steps**-2)
        if not costly or (few and learned is None):
            self.origin, self.axes, self.start = np.zeros(len(x)), np.diag(self.steps), x / self.steps
            self.bounds: Any = list(zip((low / self.steps).tolist(), (high / self.steps).tolist(), strict=True))
        else:
            sizes, turn = np.linalg.eigh((self._assumed if few else self._information)[np.ix_(free, free)])
            self.origin, self.axes = x, np.eye(len(x))[:, free] @ turn / np.sqrt(sizes.clip(1 if few else typical))
            self.start, self.bounds = np.zeros(free.sum()), None
            sides = _STRICTNESS * np.vstack([self.axes[free], -self.axes[free]])
            room = _STRICTNESS * np.concatenate([(x - low)[free], (high - x)[free]])
            self.constraints.append({"type": "ineq", "fun": lambda y: room + sides @ y, "jac": lambda y: sides})
        if coordinates.constrained:
            self.constraints.append({"type": "ineq", "fun": self._room, "jac": self._room_slopes})

    def point(self, y: Floats) -> Floats:
        return self.coordinates.inside(self.origin + self.axes.dot(y))

    def distance(self, x: Floats) -> float:
        """From the point at which it was made, in standard errors."""
        return math.sqrt((x - self._x) @ self._information @ (x - self._x))

    def curvature_along(self, path: Sequence[tuple[Floats, Floats]]) -> Floats:
        """From a climb's points and their gradients, by the BFGS update with Powell's damping."""
        curvature = self._assumed
        for (before, slope_before), (after, slope_after) in pairwise(path):
            step, fall = after - before, slope_before - slope_after
            expected = curvature @ step
            if (size := step @ expected) > 0:
                if step @ fall < 0.2 * size:
                    fall = expected + 0.8 * size / (size - step @ fall) * (fall - expected)
                curvature = curvature + np.outer(fall, fall) / (step @ fall) - np.outer(expected, expected) / size
        return curvature

    def _room(self, y: Floats) -> Floats:
        return _STRICTNESS * self.coordinates.room(self.origin + self.axes.dot(y))[0]

    def _room_slopes(self, y: Floats) -> Floats:
        return _STRICTNESS * self.coordinates.room(self.origin + self.axes.dot(y))[1] @ self.axes
