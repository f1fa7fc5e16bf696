"""Progress bars for long work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Task = TypeVar("Task")
_SHOWING = ContextVar("showing_progress", default=False)
_COUNTER: ContextVar[Any] = ContextVar("counter", default=None)
_LOOK = {"leave": False, "delay": 1, "mininterval": 0.3}
_ESTIMATE = "{l_bar}{bar}| {elapsed}, about {remaining} left"


@contextmanager
def show_progress(showing: bool = True) -> Iterator[None]:
    """Within this block, work that takes over a second draws a progress bar on standard error."""
    token = _SHOWING.set(showing)
    try:
        yield
    finally:
        _SHOWING.reset(token)


def progress(items: Iterable[Task], what: str, total: int | None = None) -> Iterator[Task]:
    """Yield `items`, and count them on a progress bar within `show_progress`. Nested work draws no bar of its own."""
    if not _SHOWING.get():
        yield from items
        return
    from tqdm import tqdm

    with show_progress(False):
        yield from tqdm(items, what, total, **_LOOK)


@contextmanager
def counting_steps(what: str) -> Iterator[None]:
    """A progress bar for work of unknown length, which `expect_steps` lengthens and `count_step` advances."""
    if not _SHOWING.get():
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=what, total=1, bar_format=_ESTIMATE, smoothing=0, **_LOOK) as bar, show_progress(False):
        token = _COUNTER.set(bar)
        try:
            yield
        finally:
            _COUNTER.reset(token)


def expect_steps(count: float) -> None:
    """Tell the bar of `counting_steps` that at least this many steps are still to come."""
    if (bar := _COUNTER.get()) is not None:
        bar.total = max(bar.total, bar.n + count)


def count_step(size: float = 1) -> None:
    """Advance the bar of `counting_steps`."""
    if (bar := _COUNTER.get()) is not None:
        bar.total = max(bar.total, 1.1 * (bar.n + size))  # work that outruns its estimate is still not done
        bar.update(size)
