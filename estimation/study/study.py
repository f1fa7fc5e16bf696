"""A study: arms, a grid, replications of each cell, and what to measure."""

import sys
import warnings
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from itertools import product
from typing import Any

from estimation.study.cells import SETTINGS, Cell, build_cells, labelled_grid
from estimation.study.dispatch import Job, run_jobs
from estimation.study.fingerprint import fingerprint
from estimation.study.folder import Record, Records, StudyFolder
from estimation.study.measures import Estimates, Outcomes
from estimation.study.measuring import Measures, MeasureSet
from estimation.study.rechecking import first_discrepancy
from estimation.study.results import StudyResults
from ewa_agents.history.history import History
from ewa_agents.runtime.progress import progress as counted
from ewa_agents.runtime.progress import show_progress
from games.names import pick, whole_number
from games.toml_files import FilePath, match_keys

MAX_REPLICATIONS = 10_000_000  # over all cells


class Study:
    """A Monte Carlo study: simulate each cell of a grid `replications` times, and measure each sample.

    arms: the treatments, as {name: (game, populations)}, or one such pair. A list of `Part`s may stand for the game. An
        arm may be a `Scenario`, which keeps its own periods, sessions and matching. Or give a function that returns the
        arms, and whose arguments are named after axes of the grid.
    grid: {axis: values} or {axis: {label: value}}; every combination is a cell. The axes periods, sessions, matching,
        game, feedback, parts, carry, populations, size, each parameter of `Population` and each coefficient, such as
        "lam:age", change every arm and part, and "high.delta" changes the arm "high". Any other axis is for the
        functions that name it.
    periods: by default 50, or those of the parts.
    measure: `measure(history)` returns a number, a dict or list of numbers, a fit or a test. It may also name axes of
        the grid, and `rng`, as arguments. Give several as a list or by name. By default `Outcomes()`.
    seed: with the cell's labels and the replication's number, it decides every draw.
    """

    results_class = StudyResults

    def __init__(
        self,
        arms: Any,
        grid: Mapping[str, Any] | None = None,
        periods: int | None = None,
        replications: int = 100,
        measure: Measures | None = None,
        *,
        sessions: int = 1,
        matching: Any = "random",
        seed: int = 0,
    ) -> None:
        self.grid = labelled_grid({} if grid is None else grid)
        self.replications = whole_number(replications, "replications")
        self.seed = whole_number(seed, "seed", least=0)
        self._measuring = MeasureSet.of(Outcomes() if measure is None else measure, list(self.grid))
        measured = {axis for keywords in self._measuring.keywords for axis in keywords}
        settings = {"periods": periods, "sessions": sessions, "matching": matching}
        self.cells = self.make_cells(arms, settings, measured)
        if (total := len(self.cells) * self.replications) > MAX_REPLICATIONS:
            raise ValueError(f"The study has {total:,} replications and the limit is {MAX_REPLICATIONS:,}. Split it.")

    def run(
        self,
        folder: FilePath | None = None,
        *,
        executor: Executor | None = None,
        workers: int | None = None,
        retry_failed: bool = False,
        progress: bool = True,
    ) -> StudyResults:
        """Run the study and return its results, which are the same wherever the replications are run.

        folder: where each replication is saved as it finishes. Those that it already holds are not run again.
        executor: any `concurrent.futures.Executor`, such as a Dask client's. By default a process on each core.
        workers: how many processes to start, where 1 runs in this one; or how many the executor has.
        retry_failed: also run again the replications that were saved as failures.
        """
        workers = None if workers is None else whole_number(workers, "workers")
        self._check_fits()
        manifest, store = self._manifest(), None if folder is None else StudyFolder(folder)

        def recheck(saved: Records, thoroughly: bool) -> str:
            # One replication is done before local workers would have started.
            replicate = partial(self._replicate, executor=executor, workers=workers if thoroughly else 1)
            return first_discrepancy(saved, replicate, thoroughly)

        records: Records = store.claim(manifest, recheck) if store else {}
        done = {key for key, record in records.items() if not (retry_failed and record.error)}
        work = (key for key in product(range(len(self.cells)), range(1, self.replications + 1)) if key not in done)
        if total := len(self.cells) * self.replications - sum(number <= self.replications for _, number in done):
            with ExitStack() as stack:
                save = stack.enter_context(store.appending()) if store else lambda record: None
                stack.enter_context(show_progress(progress))
                finished = stack.enter_context(closing(self._replicate(work, executor, workers)))
                what = store.path.name if store else "Replications"
                for record in stack.enter_context(closing(counted(finished, what, total))):  # type: ignore[type-var]
                    save(record)
                    records[record[:2]] = record
        results = self.results_class(manifest["cells"], self.replications, records)
        if store:
            results.save(store.path)
        if failures := results.describe_failures():
            warnings.warn(failures, RuntimeWarning, stacklevel=2)
        return results

    def history(self, replication: int = 1, /, **cell: Any) -> History:
        """The simulated history of one replication, in the cell that keywords such as `delta=0.5` name."""
        return self._cell(cell).simulate(self._cell(cell).seed(self.seed, whole_number(replication, "replication")))

    def rerun(self, replication: int = 1, /, **cell: Any) -> dict[str, float]:
        """Run one replication in this process and return its numbers, so that a failure raises with its traceback."""
        chosen = self._cell(cell)
        return self._measuring(chosen, chosen.seed(self.seed, whole_number(replication, "replication")))

    def make_cells(self, arms: Any, settings: Mapping[str, Any], measured: set[str]) -> list[Cell]:
        """The cells of the grid. A subclass overrides it to draw its samples in another way than by simulating arms."""
        return build_cells(arms, self.grid, settings, measured)

    def __repr__(self) -> str:
        return f"<Study of {len(self.cells):,} cell(s) × {self.replications:,} replications, seed {self.seed}>"

    def _replicate(
        self, keys: Iterable[tuple[int, int]], executor: Executor | None, workers: int | None
    ) -> Generator[Record, None, None]:
        """Run each (cell's number, replication)."""
        by_cell: dict[int, list[int]] = {}
        for number, replication in keys:
            by_cell.setdefault(number, []).append(replication)
        jobs = {Job(number, self.cells[number], self._measuring, self.seed): own for number, own in by_cell.items()}
        return run_jobs(jobs, executor, workers)

    def _cell(self, given: Mapping[str, Any]) -> Cell:
        varying = [axis for axis, values in self.grid.items() if len(values) > 1]
        named = match_keys(given, self.grid, "the cell", required=varying)
        wanted = {axis: pick(label, self.grid[axis], axis) for axis, label in named.items()}
        return next(cell for cell in self.cells if wanted.items() <= cell.labels.items())

    def _check_fits(self) -> None:
        if fits := [measure for _, measure in self._measuring.measures if isinstance(measure, Estimates)]:
            with show_progress(False):
                history = self.cells[0].simulate(0)
            for measure in fits:
                measure.check(history)

    def _manifest(self) -> dict[str, Any]:
        """Everything that decides the numbers, and so not how many replications there are."""
        arms = [(name, arm) for cell in self.cells for name, arm in cell.arms.items()]
        measured = sorted({axis for keywords in self._measuring.keywords for axis in keywords} & set(self.grid))
        about = {"seed": self.seed, "cells": [cell.labels for cell in self.cells], "ewa-agents": version("ewa-agents")}
        about["digested_by"] = f"ewa-agents {about['ewa-agents']}, Python {sys.version_info[0]}.{sys.version_info[1]}"
        parts = {
            "grid": (about["cells"], [self.grid[axis] for axis in measured]),
            "games": [(name, arm.game) for name, arm in arms],
            "populations": [arm.populations for _, arm in arms],
            **{setting: [getattr(arm, setting) for _, arm in arms] for setting in SETTINGS},
            "measure": self._measuring.measures,
            "seed": self.seed,
        }
        digests = {name: fingerprint([part])[:16] for name, part in parts.items()}
        return {"fingerprint": fingerprint(digests)[:16], "parts": digests, "replications": self.replications, **about}
