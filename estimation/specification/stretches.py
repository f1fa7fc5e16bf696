"""A subject's rounds, cut into stretches: runs of periods in which her part, game and role stay the same.

Where a stretch begins, every state becomes carry × itself + (1 − carry) × its initial value.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimation.specification.environment import Environment
from ewa_agents.history.codes import Codes, unrepeated
from ewa_agents.history.history import History
from ewa_agents.learners.declarations import Parameter
from games.arrays import Floats

ESTIMATED = -1.0  # in place of a carry that is a parameter
CARRY = Parameter(0.5, low=0, high=1, help="The share of what she learned that she takes into the next part")
CARRY.__set_name__(object, "carry")
Mask = NDArray[np.bool_]


class Stretches(NamedTuple):
    """Each array has an entry per stretch, in order of subject and then of time."""

    subjects: Codes  # their numbers in the history
    starts: Codes
    stops: Codes
    settings: Codes
    parts: Codes
    carries: Floats  # into it: 0 into a subject's first, and 1 where only the treatment changes
    covariates: Floats  # [stretch, term]
    keys: Codes  # for looking up each one's player: at first the same as `subjects`

    def take(self, which: Any) -> "Stretches":
        return Stretches(*(values[which] for values in self))

    def numbered(self) -> tuple[Codes, Codes]:
        """For each stretch, its subject's position among these subjects, and how many of hers come before it."""
        first = np.ones(len(self.subjects), bool)
        first[1:] = (self.subjects[1:] != self.subjects[:-1]) | (self.starts[1:] <= self.starts[:-1])
        owners = first.cumsum() - 1
        return owners, np.arange(len(owners)) - np.flatnonzero(first)[owners]

    def last_of(self, rounds: Mask) -> Codes:
        """How far into each stretch its last round among `rounds` [period, subject] lies, or 0 if it has none."""
        latest = np.maximum.accumulate(rounds * np.arange(1, len(rounds) + 1, dtype=np.int32)[:, None], axis=0)
        return np.maximum(latest[self.stops - 1, self.subjects] - self.starts, 0)

    def bearing_on(self, scored: Mask) -> "Stretches":
        """The stretches that have a `scored` round, or whose learning is carried into one that has."""
        if self.carries.any():
            runs, numbers = (self.carries == 0).cumsum(), np.arange(len(self.carries))
            last = np.full(runs[-1] + 1, -1)
            np.maximum.at(last, runs, np.where(self.last_of(scored), numbers, -1))
            return self.take(numbers <= last[runs])
        return self.take(self.last_of(scored) > 0)


def checked_carry(history: History, carry: Any) -> float | str | None:
    """`carry` as a share or "free". It stays None without parts, or where a simulation's own shares differ."""
    if carry is None:
        recorded = {history.carries.get(part, 0.0) for part in range(1, len(history.part_labels))}
        return recorded.pop() if len(recorded) == 1 else None
    if not (0 <= carry <= 1 if isinstance(carry, Real) else isinstance(carry, str) and carry == "free"):  # type: ignore[operator]
        raise ValueError(f"carry must be a number from 0 to 1, or 'free', not {carry!r}.")
    if not history.has_parts:
        raise ValueError(
            "carry acts where a new part begins, and this history has one part. Leave it out, or name the column "
            "of supergames or blocks when reading the data, as in columns={'part': 'match'}."
        )
    return carry if isinstance(carry, str) else float(carry)


def find_stretches(history: History, environment: Environment, carry: float | str | None) -> Stretches:
    """The stretches played in the environment's roles, with `settings` numbered as it does, and no covariates yet."""
    count, (periods, everyone) = len(environment.settings) + 1, history.choices.shape
    keys = unrepeated(history.parts).astype(np.int64) * count + environment.settings_in(history) + 1
    if len(keys) == 1:
        subjects, keys = np.arange(everyone), np.broadcast_to(keys[0], everyone)
        starts, stops = np.zeros(everyone, np.int64), np.full(everyone, periods)
    else:  # a round that she sat out belongs with the one before
        played = history.choices >= 0
        latest = np.maximum.accumulate(np.where(played, np.arange(periods)[:, None], played.argmax(axis=0)), axis=0)
        keys = np.take_along_axis(np.broadcast_to(keys, played.shape), latest, axis=0)
        subjects, starts = np.nonzero(np.diff(keys, axis=0, prepend=-1).T)
        keys, stops = keys[starts, subjects], np.roll(starts, -1)
        stops[stops == 0] = periods
    parts, settings = keys // count, keys % count - 1

    carries = np.zeros(len(subjects))
    if len(later := np.flatnonzero(starts)):
        sets = np.array([*environment.strategy_sets.values(), -1])[settings]
        recorded = np.array([history.carries.get(part, 0.0) for part in range(len(history.part_labels))])
        share = recorded[parts[later]] if carry is None else ESTIMATED if isinstance(carry, str) else carry
        share = np.where(parts[later] == parts[later - 1], 1, share)
        carries[later] = np.where(sets[later] == sets[later - 1], share, 0)
    return Stretches(subjects, starts, stops, settings, parts, carries, np.zeros((len(parts), 0)), subjects).take(
        settings >= 0
    )


def first_meetings(stretches: Stretches) -> Stretches:
    """The stretches in which a subject starts learning in a setting for the first time."""
    opening = stretches.take(stretches.carries != 1)
    if not opening.starts.any():
        return opening
    keys = opening.subjects * (opening.settings.max() + 1) + opening.settings
    return opening.take(np.unique(keys, return_index=True)[1])
