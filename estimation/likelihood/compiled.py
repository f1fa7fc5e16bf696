"""One class of a model, bound to its data and its machine code: all that calling the likelihood's kernels takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from estimation.likelihood.kernel import PATH, PERIODS, SETTING, Blocks, Code, Nodes, Scratch, integrate, probe
from estimation.specification.component import Component
from ewa_agents.compiler.routines import likelihood_routines
from ewa_agents.kernels.lanes import WIDTH, zeros
from ewa_agents.runtime.threads import in_threads, thread_count
from games.arrays import Floats

WORK_PER_THREAD = 500_000  # rounds times nodes times strategies, below which a thread costs more than it saves


class CompiledComponent:
    """`work` is that of one node. An output row has 1 column, or `with_gradient` of them, or `with_moments`."""

    def __init__(self, component: Component, blocks: Blocks, gaps: bool, dimensions: int, work: int) -> None:
        self._arguments = component, blocks, gaps, dimensions, work
        self.component, self._links, self._blocks, self._work = component, component.links, blocks, work
        self._dimensions, self.loading_columns = dimensions, component.count + np.arange(len(self._links.loadings))
        routines = [likelihood_routines(one, gaps, component.spec.carry == "free") for one in component.programs]
        constants = np.zeros((len(routines), max(len(rule.constants) for rule in component.rules)))
        for row, rule in zip(constants, component.rules, strict=True):
            row[: len(rule.constants)] = rule.constants
        places = np.array([component.routine_places(number) for number in range(len(routines))], np.int64)
        self._code = Code(np.array(routines, np.int64), constants, places)

        depth, count = int(np.diff(blocks.firsts).max()), component.count
        self.with_gradient = 1 + (component.given.size if blocks.stride else component.given.shape[1])
        self.with_moments = self.with_gradient + depth * count + dimensions * (dimensions + 1)
        periods = int((blocks.stretches[:, PATH] + blocks.stretches[:, PERIODS]).max()) + 1
        states, residuals = max(one.states for one in routines), max(one.residuals for one in routines)
        self._scratch_shapes = {
            "parameters": (depth, count),
            "by_parameters": (depth, count),
            "locations": (depth, 3, count),
            "path": (periods, states),
            "by_path": (periods, states),
            "residuals": (periods, residuals),
            "totals": (1, 3),
            "z": (dimensions,),
            "sums": (self.with_moments,),
        }
        self._spare: list[Scratch] = []  # each is taken out while in use, so that threads never share one
        self._checked: tuple[Nodes | None, Any] = None, None

    def integrate(self, rows: Floats, nodes: Nodes, columns: int) -> Floats:
        """[lane, column], as `kernel.integrate` fills it."""
        out = np.empty((len(nodes.frames) * WIDTH, columns))
        # numba takes as long to check the arguments' types as a small fit takes to use them, so it does so once a rule.
        checked, entry_point = self._checked
        function = entry_point if checked is nodes else integrate

        def fill(first: int, last: int, scratch: Scratch) -> None:
            function(first, last, rows, self._links, self._code, self._blocks, nodes, scratch, out)

        self._share_out(fill, nodes.size)
        if checked is not nodes and len(overloads := [*integrate.overloads.values()]) == 1:  # type: ignore[attr-defined]
            self._checked = nodes, overloads[0].entry_point
        return out

    def log_posterior(self, rows: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Its value but for a constant at `z` [lane, point, dimension], and its slopes there."""
        points = np.empty((len(z) // WIDTH, z.shape[1], z.shape[2] + 1, WIDTH))
        points[:, :, :-1] = z.reshape(-1, WIDTH, *z.shape[1:]).transpose(0, 2, 3, 1)

        def fill(first: int, last: int, scratch: Scratch) -> None:
            probe(first, last, rows, self._links, self._code, self._blocks, scratch, points)

        self._share_out(fill, z.shape[1])
        found = points.transpose(0, 3, 1, 2).reshape(*z.shape[:2], -1)
        return found[:, :, -1] - (z * z).sum(axis=2) / 2, found[:, :, :-1] - z

    def moments_of_z(self, out: Floats) -> Floats:
        """From an output `with_moments`: [lane, (mean of z, then each row of the mean of z zᵀ), dimension]."""
        return out[:, -self._dimensions * (self._dimensions + 1) :].reshape(-1, self._dimensions + 1, self._dimensions)

    def by_lane(self, rows: Floats) -> Floats:
        """[lane, column]: the numbers by which each lane has derivatives."""
        settings = self._blocks.stretches[self._blocks.firsts[:-1], SETTING].repeat(WIDTH)
        return np.tile(rows.ravel(), (len(settings), 1)) if self._blocks.stride else rows[settings]

    def loadings(self, own: Floats, in_place: bool = False) -> Floats:
        """[lane, column, dimension], from rows `by_lane`. Each is in its location's column, or left in its own."""
        rows, (places, dimensions) = own.reshape(len(own), -1, self.component.given.shape[1]), self._links.loadings.T
        found = np.zeros((*rows.shape, self._dimensions))
        found[:, :, self.loading_columns if in_place else places, dimensions] = rows[:, :, self.loading_columns]
        return found.reshape(*own.shape, -1)

    def _share_out(self, fill: Callable[[int, int, Scratch], None], nodes: int) -> None:
        """Call `fill` on ranges of blocks that together cover them all, on threads if there is enough work."""
        blocks = len(self._blocks.firsts) - 1
        tasks = 1 if self._work * nodes < WORK_PER_THREAD else min(thread_count(), blocks)

        def run(task: int) -> None:
            try:
                scratch = self._spare.pop()
            except IndexError:
                scratch = Scratch(**{name: zeros(*shape) for name, shape in self._scratch_shapes.items()})
            fill(blocks * task // tasks, blocks * (task + 1) // tasks, scratch)
            self._spare.append(scratch)

        if tasks == 1:
            run(0)
        else:
            in_threads(run, range(tasks), tasks)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process, so a pickle compiles it again."""
        return CompiledComponent, self._arguments
