"""The rows of all the files as one long table, which can say where each row came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_agents.reading import otree
from ewa_agents.reading.cells import Column, Integers, Mask, number, renumber
from ewa_agents.reading.covariates import tidied
from ewa_agents.reading.options import COLUMNS, REQUIRED, Options
from ewa_agents.reading.table import Table, check_size, header_key
from ewa_agents.reading.value_labels import labelled
from ewa_agents.runtime.threads import in_threads, thread_count

FILE = "file"  # a column that every table has, unless it has its own of that name


@dataclass(frozen=True)
class Rows:
    """All the files' rows, as coded columns.

    columns: those of a history, under its names, such as `choice`.
    conditions: those that `where`, `exclude` and `timeout` name, under the user's names.
    sources, source, line: the files' names, and each row's file and line, for messages.
    program: "oTree", "z-Tree" or "".
    """

    columns: dict[str, Column]
    conditions: dict[str, Column]
    sources: Sequence[str]
    source: NDArray[np.int32]
    line: pd.Index
    program: str
    covariates: dict[str, Column] = field(default_factory=dict)
    header: Sequence[str] = ()  # of the first file
    notes: Sequence[str] = ()  # for the report

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def take(self, mask: Mask | slice) -> Self:
        if isinstance(mask, slice):
            return self
        return replace(
            self,
            columns={name: column.take(mask) for name, column in self.columns.items()},
            conditions={name: column.take(mask) for name, column in self.conditions.items()},
            covariates={name: column.take(mask) for name, column in self.covariates.items()},
            source=self.source[mask],
            line=self.line[mask],
        )

    @cached_property
    def subjects(self) -> Integers:
        """The number of each row's subject, counted through all sessions."""
        return renumber(self["session"].codes, self["subject"].codes)

    @cached_property
    def subject_parts(self) -> Integers:
        """A number for each subject in each part."""
        return self._within_parts(self.subjects)

    @cached_property
    def session_parts(self) -> Integers:
        """A number for each session in each part."""
        return self._within_parts(self["session"].codes)

    @cached_property
    def part_periods(self) -> Integers:
        """A number for each period in each part."""
        return self._within_parts(self["period"].codes)

    def _within_parts(self, codes: Integers) -> Integers:
        return renumber(codes, self["part"].codes) if "part" in self else codes

    @cached_property
    def periods(self) -> Integers:
        """Each row's period label, or `NO_PERIOD` if it is not a whole number."""
        values = np.array([number(text) for text in self["period"].keys])
        whole = (values == values.round()) & (np.abs(values) < 1e15)
        return self["period"].translate(np.where(whole, values, NO_PERIOD), NO_PERIOD)

    def place(self, row: int) -> str:
        return f"{self.sources[self.source[row]]}, row {self.line[row]}"

    def refuse(self, wrong: Mask, why: Callable[[int], str]) -> None:
        """If any row is wrong, name the first, with what `why` has to say about it."""
        if wrong.any():
            row, count = int(wrong.argmax()), int(wrong.sum())
            names = [name for name in ("subject", "part", "period") if name in self and self[name].text(row)]
            known = (f"{name} {self[name].text(row)[:60]}" for name in names)
            about = f" ({about})" if (about := ", ".join(known)) else ""
            others = f" This is the first of {count:,} such rows." if count > 1 else ""
            raise ValueError(f"{self.place(row)}{about}: {why(row)}{others}")


NO_PERIOD = -(2**60)
OURS, CONDITION, COVARIATE = "ours", "condition", "covariate"
Entry = tuple[str, str]  # one of those kinds of column, and its name


def load_rows(tables: Sequence[Table], options: Options) -> Rows:
    """Load the columns that are needed, and no others."""
    plans = [_plan(table, options) for table in tables]
    if "part" not in options.columns and not all((OURS, "part") in plan for plan in plans):
        plans = [{entry: places for entry, places in plan.items() if entry != (OURS, "part")} for plan in plans]
    for table, plan in zip(tables[1:], plans[1:], strict=True):
        if differing := plan.keys() ^ plans[0].keys():
            kind, name = min(differing)
            # Without its sessions, a file's subjects would be taken for one another.
            ignore = f", or ignore it: --column {name}=none" if kind == OURS and name != "session" else ""
            raise ValueError(
                f"Only one of {tables[0].name} and {table.name} has the column {name!r}. Add it to the other{ignore}."
            )
    frames = [
        table.load(sorted({place for places in plan.values() for place in places if place is not None}))
        for table, plan in zip(tables, plans, strict=True)
    ]
    check_size(tables[-1].name, sum(map(len, frames)), "rows")
    names = file_labels([table.name for table in tables])
    source = np.repeat(np.arange(len(tables), dtype=np.int32), [len(frame) for frame in frames])

    def piece(file: int, place: int | None, entry: Entry) -> pd.Series:
        if place is None:
            return pd.Series(pd.Categorical.from_codes(np.zeros(len(frames[file]), np.int8), [names[file]]))
        cells, labels = frames[file][place], tables[file].value_labels.get(place)
        if entry[0] == COVARIATE:
            cells = tidied(cells, entry[1], tables[file])
        return labelled(cells, labels, entry[1], entry[0] == OURS, options) if labels else cells

    def column(places: Sequence[int | None], entry: Entry) -> Column:
        pieces = [piece(file, place, entry) for file, place in enumerate(places)]
        return Column.of(FILE if places[0] is None else tables[0].header[places[0]].strip(), pieces)

    def joined(entry: Entry) -> Column:
        return Column.joined([column(places, entry) for places in zip(*(plan[entry] for plan in plans), strict=True)])

    loaded = dict(zip(plans[0], in_threads(joined, list(plans[0]), thread_count()), strict=True))
    columns, conditions, covariates = (
        {name: values for (kind, name), values in loaded.items() if kind == wanted}
        for wanted in (OURS, CONDITION, COVARIATE)
    )
    for name in [name for name in columns if name not in (*REQUIRED, *options.columns)]:
        # Laboratory programs write some columns whether or not the experiment used them.
        unused = {"0"} if name == "payoff" and tables[0].program else set()
        if set(columns[name].keys) <= unused:
            del columns[name]
    if "session" not in columns:
        files = column([None] * len(tables), (OURS, "session")) if len(tables) > 1 else None
        columns["session"] = files or Column("", np.zeros(len(source), np.intp), np.array([1]))
    columns |= {name: columns[name].by_value() for name in ("period", "part") if name in columns}
    columns["subject"] = _subjects(columns["subject"], columns["session"], columns["period"])
    line = frames[0].index.append([frame.index for frame in frames[1:]])
    return Rows(
        columns,
        conditions,
        [table.name for table in tables],
        source,
        line,
        tables[0].program,
        covariates,
        tables[0].header,
    )


def file_labels(sources: Sequence[str]) -> Sequence[str]:
    """What the column `FILE` holds for each source."""
    stems = [Path(source).stem for source in sources]
    return stems if len(set(map(header_key, stems))) == len(stems) else sources


def _subjects(subject: Column, session: Column, period: Column) -> Column:
    """`02` and `2` are one subject unless such spellings meet in a period, as only two people can."""
    if (merged := subject.by_value()) is subject:
        return subject
    apart, together = (renumber(session.codes, period.codes, own.codes).max() for own in (subject, merged))
    return merged if apart == together else subject


def _plan(table: Table, options: Options) -> dict[Entry, list[int | None]]:
    """The positions in `table` of each column that is needed. None is `FILE`."""
    plan: dict[Entry, list[int | None]] = {}

    def positions(name: str, remedy: str, also: Mapping[str, list[int | None]]) -> list[int | None]:
        if (found := table.find(name)) is not None or header_key(name) == FILE:
            return [found]
        if header_key(name) in also:
            return also[header_key(name)]
        if "+" not in name:
            raise table.lacks(name, remedy)
        return [place for part in name.split("+") for place in positions(part.strip(), remedy, also)]

    for ours in COLUMNS:
        names = options.names(ours) if ours in options.columns else [table.defaults.get(ours, ours)]
        if not names and ours in REQUIRED:
            raise ValueError(f"The column {ours!r} cannot be ignored. Name it: --column {ours}=NAME.")
        if names and (ours in REQUIRED or ours in options.columns or table.find(names[0]) is not None):
            remedy = f"Name the column that holds each row's {ours}: --column {ours}=NAME."
            plan[OURS, ours] = [place for name in names for place in positions(name, remedy, {})]
    ours_found = {name: places for (_, name), places in plan.items()}
    ours_found.setdefault("session", [None])  # each file is a session
    for name in (*options.where, *options.exclude, *options.timeout):
        plan[CONDITION, name] = positions(str(name), "Check the name.", ours_found)
    for name in options.covariates:
        if (found := table.find_answer(name)) is not None:
            plan[COVARIATE, table.short_name(name)] = [found]
        elif options.questionnaire is None:
            raise table.lacks(name, "Check the covariate's name, or name the file that has it: --questionnaire FILE.")
    if table.program == otree.PROGRAM:
        for name in (otree.DEMO, otree.VISITED):
            found = table.find(name)
            # A filter of the user's own on one of these takes the place of ours.
            if found is not None and [found] not in [places for (kind, _), places in plan.items() if kind == CONDITION]:
                plan[CONDITION, name] = [found]
    return plan
