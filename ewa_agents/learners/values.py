"""Where a Mesa agent keeps her parameters and states: by herself, or in the arrays of a compiled cohort."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ewa_agents.compiler.graph import Shape


class Values(dict[str, Any]):
    """One agent's parameters and states by name.

    In a cohort, the true values are in the cohort's arrays. One is copied here when it is first read, and written back
    before the cohort's next step, so that a user's changes to it count.
    """

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.shapes = shapes
        self.cohort: Any = None
        self.place = 0
        self._borrowers: list[Values] = []
        self._before: dict[str, Any] = {}

    def __setitem__(self, name: str, value: Any) -> None:
        try:
            numbers = np.empty(self.shapes[name])
            numbers[...] = "no number" if value is None else value  # NumPy would make None a NaN
        except (TypeError, ValueError):
            wanted = f"numbers in the shape {self.shapes[name]}" if self.shapes[name] else "one number"
            raise ValueError(f"{name} must be {wanted}, not {value!r}.") from None
        self._keep(name, numbers[()])

    def __missing__(self, name: str) -> Any:
        return self._keep(name, self.cohort.value(name, self.place))

    def join(self, cohort: Any, place: int, borrowers: list["Values"]) -> None:
        """Keep the values in `cohort`, at `place`. `borrowers` is its list of the agents who now hold copies."""
        self.cohort, self.place, self._borrowers = cohort, place, borrowers
        self.hand_back()

    def hand_back(self) -> None:
        """Write the copies back to the cohort, and drop them."""
        for name, value in self.items():
            self.cohort.set_value(name, self.place, value)
        self.clear()

    def renew(self) -> None:
        """Replace each array by a copy before she learns, because `explain` and a DataCollector keep the old ones."""
        self._before = dict(self)
        self.update({name: value.copy() for name, value in self.items()})

    def before(self, name: str) -> Any:
        """A value as it was before her last update."""
        return self._before[name] if self.cohort is None else self.cohort.value(name, self.place, before=True)

    def _keep(self, name: str, value: Any) -> Any:
        if not self and self.cohort is not None:
            self._borrowers.append(self)
        super().__setitem__(name, value)
        return value
