"""Periods as the data number them. Arrays and `periods=` count from each session's first period instead."""

import numpy as np

from ewa_agents.history.history import History


def first_period(history: History) -> int | None:
    """The number that the data give their first period, or None where sessions differ in it."""
    numbers = history.roster.get("first_period", np.ones(1))
    return int(numbers.min()) if numbers.min() == numbers.max() else None


def period_offset(history: History) -> int:
    """What turns a count from 1 into the data's own number. Sessions that differ in it are counted from 1."""
    start = first_period(history)
    return 0 if start is None else start - 1


def period_axis(history: History) -> str:
    """The label for a picture's axis of periods."""
    return "Period, counted through all parts" if history.has_parts else "Period"


def describe_periods(first: int, last: int, start: int | None) -> str:
    """A range of periods in words. `first` and `last` count from 1, and `start` is the data's `first_period`."""
    if start is None:
        return f"periods {first} to {last}, counting from each session's first"
    return f"periods {first + start - 1} to {last + start - 1}"
