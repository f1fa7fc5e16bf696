"""Sending replications to any executor in batches, with a bounded number of them waiting there at a time."""

import time
import traceback
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from pathlib import Path
from pickle import PicklingError

import numpy as np

from estimation.study.cells import Cell
from estimation.study.folder import Record
from estimation.study.measuring import MeasureSet
from ewa_agents.runtime.processes import process_pool
from ewa_agents.runtime.threads import one_blas_thread, thread_count

BATCH_SECONDS = 0.5  # long beside the cost of sending a task, and short beside what a kill may lose
LARGEST_BATCH = 500
TASKS_PER_WORKER = 2
USUAL_CLUSTER = 128  # the workers that a caller's executor is taken to have, unless `workers` says


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs to run the replications of one cell."""

    number: int
    cell: Cell
    measuring: MeasureSet
    seed: int

    def replicate(self, replication: int) -> Record:
        seed = self.cell.seed(self.seed, replication)
        try:
            return Record(self.number, replication, seed, self.measuring(self.cell, seed), "")
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"{type(error).__name__}: {error} ({Path(place.filename).name}, in {place.name})"
            return Record(self.number, replication, seed, {}, reason)


Work = Mapping[Job, Sequence[int]]


def run_jobs(work: Work, executor: Executor | None, workers: int | None) -> Generator[Record, None, None]:
    """Records as they finish. Closing this stops the work, and ends the workers that it started."""
    if executor is not None:
        with one_blas_thread():  # the executor may be threads of this process
            yield from _run_on_executor(executor, work, TASKS_PER_WORKER * (workers or USUAL_CLUSTER))
        return
    with process_pool(workers) as pool:
        if pool is None:
            yield from (job.replicate(number) for job, replications in work.items() for number in replications)
        else:
            yield from _run_on_executor(pool, work, TASKS_PER_WORKER * thread_count(workers))


def _run_on_executor(executor: Executor, work: Work, window: int) -> Iterator[Record]:
    from loky import wrap_non_picklable_objects

    # As arrays, what is left of a cell can be sliced off without a copy.
    waiting, size = deque((job, np.array(numbers)) for job, numbers in work.items()), 1
    running: dict[Future[tuple[list[Record], float]], tuple[Job, np.ndarray]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < window:
                job, replications = waiting.popleft()
                # The wrapper lets a lambda, or a function from a notebook, reach any executor's processes.
                sent = wrap_non_picklable_objects(job, keep_wrapper=False)
                running[executor.submit(_run_batch, sent, replications[:size].tolist())] = job, replications[:size]
                if len(replications) > size:
                    waiting.appendleft((job, replications[size:]))
            # Windows delivers Ctrl-C only between waits.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                (job, replications), (records, seconds) = running.pop(future), future.result()
                if len(records) < len(replications):
                    waiting.appendleft((job, replications[len(records) :]))
                size = max(1, min(int(len(records) * BATCH_SECONDS / (seconds + 1e-6)), 4 * size, LARGEST_BATCH))
                yield from records
    except PicklingError as error:
        raise ValueError(
            "The study cannot be sent to other processes: its measure refers to something like an open file or a "
            "lock. Open that inside the measure, or run with workers=1."
        ) from error
    except Exception as error:  # a measure's own errors come back as records, so this is the executor's
        raise ValueError(
            f"A worker process died or could not run its task ({type(error).__name__}: {error!s:.200}). Check that the "
            "workers have enough memory and this version of ewa-agents. What had been saved is kept: run the study "
            "again to resume, with fewer workers if need be."
        ) from error
    finally:
        for future in running:
            future.cancel()


def _run_batch(job: Job, replications: Iterable[int]) -> tuple[list[Record], float]:
    """A batch that turns out slow comes back unfinished, so that results are saved often and the work is shared."""
    records, start = [], time.perf_counter()
    for replication in replications:
        records.append(job.replicate(replication))
        if time.perf_counter() - start > 2 * BATCH_SECONDS:
            break
    return records, time.perf_counter() - start
