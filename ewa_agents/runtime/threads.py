"""Sharing work among threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, pairwise
from threading import Event
from typing import Any, TypeVar, cast

import numba

from ewa_agents.runtime.progress import progress
from games.names import whole_number

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_ONE_CORE = ContextVar("one_core", default=False)


@contextmanager
def one_core() -> Iterator[None]:
    """Within this block, work starts no threads or processes of its own accord: it is itself one of many tasks."""
    token = _ONE_CORE.set(True)
    try:
        with one_blas_thread():
            yield
    finally:
        _ONE_CORE.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """With more threads BLAS rounds differently, which moves estimates on a flat likelihood.

    OpenBLAS has one limit for the whole process, so a thread that starts others must hold this while they work.
    """
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count(threads: int | None = None) -> int:
    """By default every core that this process may use, or NUMBA_NUM_THREADS."""
    if threads is None and _ONE_CORE.get():
        return 1
    return whole_number(vars(numba.config)["NUMBA_NUM_THREADS"] if threads is None else threads, "threads")


def prefetched(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Each task's outcome in turn. Another thread works on the next one while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        for current, _ in pairwise(chain((pool.submit(work, task) for task in tasks), [None])):
            yield cast(Future[Outcome], current).result()


def in_threads(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], threads: int, what: str = "", stopped: Event | None = None
) -> list[Outcome]:
    """Run the tasks in a pool that ends with the call, which keeps forking and concurrent callers safe.

    The caller is one of the threads, which spares starting another. It takes each task that the pool has not begun.
    `stopped` is set when the call ends, so that long tasks can give up after an error or Ctrl-C.
    """
    pool = ThreadPoolExecutor(threads - 1) if threads > 1 and len(tasks) > 1 else None
    try:
        offered = {k: pool.submit(work, tasks[k]) for k in range(1, len(tasks))} if pool else {}
        numbers = progress(range(len(tasks)), what, len(tasks)) if what else range(len(tasks))
        own = {k: work(tasks[k]) for k in numbers if k not in offered or offered[k].cancel()}
        return [own[k] if k in own else offered[k].result() for k in range(len(tasks))]
    finally:
        if stopped:
            stopped.set()
        if pool:
            pool.shutdown(cancel_futures=True)
