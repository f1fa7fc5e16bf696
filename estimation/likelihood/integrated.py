"""A panel's log likelihood as a function of the unknowns' values, integrated over what varies between subjects."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from estimation.likelihood.centring import (
    MAX_STEPS,
    Posteriors,
    better_of,
    can_match_moments,
    match_moments,
    newton_step,
    priors,
)
from estimation.likelihood.compiled import CompiledComponent
from estimation.likelihood.kernel import Nodes
from estimation.likelihood.panel import Panel
from estimation.likelihood.quadrature import LEVELS, adaptive_rule, frames_of, gauss_hermite, is_stochastic, rotated
from estimation.specification.layout import Layout
from games.arrays import Floats

MAX_WORK = 2e9  # rounds times nodes times strategies in one evaluation: no finer rule is tried past this
_QUIETLY = np.errstate(invalid="ignore")  # where a choice is impossible slopes are infinite, which callers look for


class Integrator(Protocol):
    def integrate(self, rows: Floats, nodes: Nodes, columns: int) -> Floats: ...


class Likelihood:
    """Each subject's nodes are fixed, so the value is smooth and its gradient exact. `adapted` moves them."""

    follows = False  # whether the nodes move with the parameters

    def __init__(self, panel: Panel, layout: Layout) -> None:
        self.panel, self.layout, self.level = panel, layout, 0
        dimensions, lanes = layout.dimensions, panel.lane_count
        self.adapts = dimensions > 0 and layout.spec.nodes is None
        self.noisy = self.adapts and is_stochastic(dimensions)  # whether its rule's errors are as if random
        blocks = [panel.blocks[rule] for rule in layout.spec.foregone]
        # Where subjects meet several settings, each has derivatives by all the rows, and so all are summed together.
        self._groups = panel.treatments * (not blocks[0].stride)
        self._membership = np.zeros((1 if blocks[0].stride else len(layout.treatments), lanes))
        self._membership[self._groups, panel.lanes] = 1
        self._posteriors = [priors(lanes, dimensions)] * len(blocks)
        self._nodes = [self._place(self._posteriors[0])] * len(blocks)
        self._centred = False  # whether the nodes have left the prior
        self._work_per_node = lanes * (panel.periods * len(panel.strategies) + dimensions**2)
        self._compiled = [
            CompiledComponent(component, own, panel.gaps, dimensions, self._work_per_node)
            for component, own in zip(layout.components, blocks, strict=True)
        ]
        self._integrators: list[Integrator] = [*self._compiled]
        self._latest: tuple[Any, bytes, list[Floats]] = None, b"", []  # a climb begins where the last step ended

    @property
    def node_count(self) -> int:
        return self._nodes[0].size

    @property
    def tolerance(self) -> float:
        """The error of integration that a fit accepts. Like the log likelihood, it grows with the sample."""
        return (0.05 if is_stochastic(self.layout.dimensions) else 0.01) * max(1, len(self.panel.subjects) / 40)

    @_QUIETLY
    def total(self, values: Floats) -> tuple[float, Floats]:
        """The log likelihood, and its gradient by the unknowns."""
        layout, outputs = self.layout, self._outputs(values)
        if len(outputs) == 1:
            sums = self._membership.dot(outputs[0])
            return sum(sums[:, 0].tolist()), sums[:, 1:].ravel().dot(layout.placements[0])
        log_likelihoods, classes = self._mix(values, outputs)
        weights, gradient = self._membership.sum(axis=0), np.zeros(len(values))
        for own, output, placement in zip(classes, outputs, layout.placements, strict=True):
            gradient += ((self._membership * own) @ output[:, 1:]).ravel() @ placement
        gradient[layout.shares] = (classes @ weights - np.exp(layout.log_shares(values)) * weights.sum())[1:]
        return float(log_likelihoods @ weights), gradient

    @_QUIETLY
    def by_subject(self, values: Floats) -> tuple[Floats, Floats]:
        """Each subject's log likelihood, and its gradient [subject, unknown]."""
        layout, panel, outputs = self.layout, self.panel, self._outputs(values)
        log_likelihoods, classes = (part[..., panel.lanes] for part in self._mix(values, outputs))
        scores = np.zeros((len(panel.lanes), len(values)))
        for k, group in np.ndindex(len(outputs), len(self._membership)):
            own, width = self._groups == group, outputs[k].shape[1] - 1
            placement = layout.placements[k][group * width : (group + 1) * width]
            scores[own] += classes[k, own, None] * outputs[k][panel.lanes[own], 1:] @ placement
        scores[:, layout.shares] = (classes.T - np.exp(layout.log_shares(values)))[:, 1:]
        return log_likelihoods, scores

    @_QUIETLY
    def heights(self, values: Floats) -> Floats:
        """Each subject's log likelihood alone, which takes less work than with its gradient."""
        outputs = self._recalled(values) or self._evaluate(values, [1] * len(self._compiled))
        return self._mix(values, outputs)[0][self.panel.lanes]

    def posterior(self, values: Floats) -> tuple[Floats, list[Floats]]:
        """Each subject's class probabilities [class, subject], and each class's posterior means [place, stretch]."""
        outputs, lanes = self._outputs(values, moments=True), self.panel.lanes
        (owners, order), means = self.panel.stretches.numbered(), []
        for output, one, compiled in zip(outputs, self.layout.components, self._compiled, strict=True):
            places = compiled.with_gradient + order * one.count + np.arange(one.count)[:, None]
            means.append(output[lanes[owners], places])
        return self._mix(values, outputs)[1][:, lanes], means

    def weighted(self, weights: Floats) -> Self:
        """With each subject counted `weights` times, as in a bootstrap."""
        other = copy(self)
        other._membership = np.zeros_like(self._membership)
        other._membership[self._groups, self.panel.lanes] = weights
        return other

    def at_level(self, level: int) -> Self:
        other = copy(self)
        other.level = level
        points, log_weights = other._rule()
        other._nodes = [Nodes(points, log_weights, nodes.frames) for nodes in self._nodes]
        return other

    def restated(self, panel: Panel, layout: Layout) -> Self:
        """For another panel and layout, which give the same function."""
        other = copy(self)
        other.panel, other.layout = panel, layout
        return other

    def can_refine(self) -> bool:
        return self.adapts and self.level + 1 < LEVELS and (self.level < 2 or 4 * self.work() < MAX_WORK)

    def adapted(self, values: Floats) -> Self:
        """With each subject's nodes moved to her posterior at `values`."""
        if not self.adapts:
            return self
        other, dimensions = copy(self), self.layout.dimensions
        if not is_stochastic(dimensions):
            other._centre(other._by_moments, values, MAX_STEPS)
            return other
        matching, searching = can_match_moments(dimensions, self.node_count), self._centred and self.level == 0
        if not (matching and self._centred):
            other._centre(other._by_newton, values, MAX_STEPS // 3 if searching else MAX_STEPS)
        if matching:
            other._centre(other._by_moments, values, 3)
        elif self.level == 0 and dimensions < 8 and not other._settled:  # Newton's steps can cycle
            other._centre(other._by_moments, values, 1)
        if self._centred and not (searching or other._settled):
            # Rotated afresh, since a climb has tuned the parameters to the luck of the old nodes.
            before, after = (one._rotated(-1)._evaluate(values, [1] * len(self._compiled)) for one in (self, other))
            other._move_nodes([*map(better_of, self._posteriors, other._posteriors, np.subtract(after, before))])
        return other

    def error(self, changes: Floats) -> float:
        """How far this rule may be off, given each subject's change from the rule before it.

        Stochastic rules err independently, each about half as much as the last. So the changes' root sum of squares is
        two standard errors, and unlike their sum is never small by chance. The sum shows what bias there is.
        """
        if self.noisy:
            return float(max(np.linalg.norm(changes), abs(changes.sum()) / 2))
        return float(abs(changes.sum()))

    @property
    def _settled(self) -> bool:
        return all(posteriors.settled for posteriors in self._posteriors)

    def _centre(self, method: Callable[[Floats, int], list[Posteriors]], values: Floats, steps: int) -> None:
        """Improve the approximations of the posteriors until they settle, and move the nodes there."""
        for step in range(steps):
            self._posteriors = method(values, step)
            if self._settled:
                break
        self._move_nodes(self._posteriors)

    def _move_nodes(self, posteriors: list[Posteriors]) -> None:
        self._posteriors, self._nodes, self._centred = posteriors, [*map(self._place, posteriors)], True

    def _rotated(self, turn: int) -> Self:
        other = copy(self)
        other._nodes = [self._place(posteriors, turn) for posteriors in self._posteriors]
        return other

    def _by_moments(self, values: Floats, step: int) -> list[Posteriors]:
        # The coarsest stochastic rule can steer a search, but is too noisy for a covariance. Importance sampling
        # is biased if the points that chose the proposal are used again, so each step rotates them afresh.
        probing = self.at_level(max(self.level, int(self.noisy)))._rotated(step + 1)
        return [
            match_moments(old, one.moments_of_z(output))
            for old, one, output in zip(self._posteriors, self._compiled, probing._outputs(values, True), strict=True)
        ]

    def _by_newton(self, values: Floats, step: int) -> list[Posteriors]:
        return [
            newton_step(old, partial(one.log_posterior, self.layout.rows(values, k)), step)
            for k, (old, one) in enumerate(zip(self._posteriors, self._compiled, strict=True))
        ]

    def _rule(self) -> tuple[Floats, Floats]:
        dimensions = self.layout.dimensions
        return (
            adaptive_rule(dimensions, self.level)
            if self.adapts
            else gauss_hermite(dimensions, self.layout.spec.nodes or 1)
        )

    def _place(self, posteriors: Posteriors, turn: int = 0) -> Nodes:
        roots = posteriors.roots
        if self.noisy:
            roots = rotated(roots, self.panel.marks + turn)
        roots = roots[:, None]
        return Nodes(*self._rule(), frames_of(posteriors.centres[:, None], roots, np.linalg.slogdet(roots)[1]))

    def work(self) -> int:
        return self._work_per_node * self.node_count

    def _outputs(self, values: Floats, moments: bool = False) -> list[Floats]:
        """For each class, what `integrate` gives each lane."""
        if moments:
            return self._evaluate(values, [one.with_moments for one in self._compiled])
        if not (outputs := self._recalled(values)):
            outputs = self._evaluate(values, [one.with_gradient for one in self._compiled])
            self._latest = self._nodes, values.tobytes(), outputs
        return outputs

    def _recalled(self, values: Floats) -> list[Floats]:
        nodes, where, outputs = self._latest
        return outputs if nodes is self._nodes and where == values.tobytes() else []

    def _evaluate(self, values: Floats, columns: list[int]) -> list[Floats]:
        return [
            one.integrate(self.layout.rows(values, k), self._nodes[k], columns[k])
            for k, one in enumerate(self._integrators)
        ]

    def _mix(self, values: Floats, outputs: list[Floats]) -> tuple[Floats, Floats]:
        """Each lane's log likelihood over the classes, and its class probabilities [class, lane]."""
        joint = np.array([output[:, 0] for output in outputs]) + self.layout.log_shares(values)[:, None]
        log_likelihoods = np.logaddexp.reduce(joint, axis=0)
        return log_likelihoods, np.exp(joint - log_likelihoods)
