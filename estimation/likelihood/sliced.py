"""The likelihood on nodes that are placed slice by slice along λ, for posteriors that are far from normal."""

from copy import copy
from functools import partial
from typing import Self

import numpy as np

from estimation.likelihood.following import Following
from estimation.likelihood.integrated import MAX_WORK, Likelihood
from estimation.likelihood.kernel import Nodes
from estimation.likelihood.panel import Panel
from estimation.likelihood.quadrature import frames_of, rotated, spherical_radial, trapezoidal
from estimation.likelihood.slices import Slices, at_quantiles, trace_slices
from estimation.specification.component import Component
from estimation.specification.layout import Layout
from games.arrays import Floats

MAX_DIMENSIONS = 8  # above this, matching a slice's moments takes too many nodes
LEAST_NODES = 2048  # of a sliced rule that checks another
PROBED = np.array([0.5, 0.95])  # the quantiles of λ at which a subject's responses to the parameters are measured
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval most evenly


def can_be_sliced(likelihood: Likelihood) -> bool:
    """Whether it is not yet, can afford to be, and in every class has λ varying along one of several dimensions."""
    layout, work = likelihood.layout, likelihood.work() / likelihood.node_count * LEAST_NODES
    if likelihood.follows or not (likelihood.adapts and work < MAX_WORK and 1 < layout.dimensions <= MAX_DIMENSIONS):
        return False
    return all(len(_axes(one)) == 1 for one in layout.components)


class SlicedLikelihood(Likelihood):
    """Placing the nodes costs as much as thousands of them do, so they follow the parameters until `adapted` again."""

    follows = True

    def __init__(self, panel: Panel, layout: Layout) -> None:
        super().__init__(panel, layout)
        self.noisy, self._axes, self._placed_at = True, [_axes(one)[0] for one in layout.components], b""
        self._slices: list[Slices] = []

    def at_level(self, level: int) -> Self:
        other = copy(self)
        other.level = level
        other._nodes = [*map(other._nodes_on, self._slices, self._axes)] or self._nodes
        return other

    def adapted(self, values: Floats) -> Self:
        if values.tobytes() == self._placed_at:
            return self
        other, quantiles = copy(self), np.tile(PROBED, (self.panel.lane_count, 1))
        other._slices, other._integrators, other._placed_at = [], [], values.tobytes()
        for k, (one, axis) in enumerate(zip(self._compiled, self._axes, strict=True)):
            rows = self.layout.rows(values, k)
            signs = np.copysign(1, one.loadings(one.by_lane(rows))[:, :, axis].sum(axis=1))  # a search frees them
            posterior = partial(one.log_posterior, rows)
            slices = trace_slices(posterior, axis, self.layout.dimensions, signs, self.panel.marks)
            other._slices.append(slices)
            other._integrators.append(Following(one, rows, axis, *_embedded(at_quantiles(slices, quantiles), axis)))
        return other.at_level(self.level)

    def _nodes_on(self, slices: Slices, axis: int) -> Nodes:
        """Slices at evenly spaced quantiles, shifted and rotated differently for each subject and level."""
        others, side, turns = self.layout.dimensions - 1, 4 * 2**self.level, self.panel.marks[:, None] + 89 * self.level
        points, own = spherical_radial(others, side) if others > 1 else trapezoidal(side)
        count = 2 * side**2 // len(points)
        chosen = at_quantiles(slices, (np.arange(count) + (turns * _GOLDEN + 0.5) % 1) / count)
        turns = turns + 37 * np.arange(count)
        if others > 1:
            chosen = chosen._replace(roots=rotated(chosen.roots, turns))
        else:  # a line cannot be rotated, but its points can be moved by part of their spacing
            offsets = (turns * 2**0.5 % 1 - 0.5)[:, :, None] * (points[1] - points[0])
            chosen = chosen._replace(centres=chosen.centres + chosen.roots[:, :, 0] * offsets)
        log_weights = np.linalg.slogdet(chosen.roots)[1] - chosen.log_densities - np.log(count * np.sqrt(2 * np.pi))
        return Nodes(np.insert(points, axis, 0, axis=1), own, frames_of(*_embedded(chosen, axis), log_weights))


def _axes(component: Component) -> list[int]:
    """The dimensions that move λ."""
    loadings = component.links.loadings
    return loadings[loadings[:, 0] == component.places["lam"].start, 1].tolist() if "lam" in component.varying else []


def _embedded(slices: Slices, axis: int) -> tuple[Floats, Floats]:
    """The centres and roots in all the dimensions. A slice has no width along `axis`."""
    centres = np.insert(slices.centres, [axis], slices.places[..., None], axis=2)
    return centres, np.insert(np.insert(slices.roots, axis, 0, axis=2), axis, 0, axis=3)
