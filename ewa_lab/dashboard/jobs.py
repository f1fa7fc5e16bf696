"""Work that is done piece by piece in the background, so that the page can show what there is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator


class Job(ABC):
    """A subclass's `work` yields what it is about to do. `doing` is empty once it ends, and `problem` any error."""

    def __init__(self) -> None:
        self.doing, self.problem = "Fitting", ""
        self._steps, self._lock = self.work(), threading.Lock()

    @abstractmethod
    def work(self) -> Iterator[str]: ...

    def advance(self) -> None:
        with self._lock:
            try:
                self.doing = next(self._steps, "")
            except ValueError as error:
                self.doing, self.problem = "", str(error)
