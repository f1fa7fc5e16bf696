"""A table whose header is known and whose columns are loaded only when asked for."""

import re
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches

import pandas as pd

from ewa_agents.reading.options import COLUMNS, Options
from ewa_agents.runtime.memory import check_memory

MAX_TITLE_ROWS = 100
LIMITS = {"bytes": 1_000_000_000, "rows": 20_000_000}
_GAPS = re.compile(r"[\s_-]+")


def check_size(name: object, size: int, unit: str) -> None:
    remedy = "Split it, or drop the columns that are not needed."
    if size > LIMITS[unit]:
        raise ValueError(f"{name} holds {size:,} {unit} and the limit is {LIMITS[unit]:,}. {remedy}")
    check_memory(size * (5 if unit == "bytes" else 200), str(name), remedy)


@contextmanager
def reading(path: object, *also: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a damaged file into ours."""
    damaged: tuple[type[Exception], ...] = (OSError, ValueError, LookupError, struct.error, zipfile.BadZipFile, *also)
    try:
        yield
    except damaged as error:
        raise ValueError(f"Cannot read {path}: {str(error).strip()}. Check the file, or export it again.") from error


def header_key(name: object) -> str:
    """`Other Choice` is `other_choice`."""
    return _GAPS.sub("_", str(name).strip().casefold())


@dataclass(frozen=True)
class Table:
    """`load(positions)` gives those columns, named by position and indexed by the row numbers that a user sees.

    A laboratory program adds `defaults`, its names for our columns, and `prefixes` that a user may leave off.
    Stata adds `value_labels`, by position.
    """

    name: str
    header: Sequence[str]
    load: Callable[[list[int]], pd.DataFrame]
    program: str = ""
    defaults: Mapping[str, str] = field(default_factory=dict)
    prefixes: Sequence[str] = ()
    value_labels: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    separator: str = ""  # of a table in text

    def find(self, name: str) -> int | None:
        """The position of the column with this name, in any case and with or without a prefix, or None."""
        for full in (name, *(prefix + name for prefix in self.prefixes)):
            alike = [place for place, title in enumerate(self.header) if header_key(title) == header_key(full)]
            found = [place for place in alike if self.header[place].strip() == full] or alike
            if len(found) > 1:
                raise ValueError(f"{self.name} has {len(found)} columns named {full!r}. Rename or remove all but one.")
            if found:
                return found[0]
        return None

    def find_answer(self, name: str) -> int | None:
        """A covariate's column. In oTree's wide export it may be a field of any app that has only one round."""
        if (found := self.find(name)) is not None or not self.prefixes:
            return found
        fields = [
            place
            for place, title in enumerate(self.header)
            if header_key(title).endswith(f".player.{header_key(name)}")
        ]
        if len(fields) > 1:
            titles = listed((self.header[place] for place in fields), 4)
            raise ValueError(f"In {self.name}, {name!r} could be any of {titles}. Name one in full.")
        return fields[0] if fields else None

    def short_name(self, name: str) -> str:
        """What a covariate is called: oTree's `survey.1.player.age` is `age`."""
        return name.rpartition(".")[2] if self.prefixes else name

    def lacks(self, name: str, remedy: str) -> ValueError:
        """The error for a column that is not there, with the nearest name and `remedy`."""
        titles = {title.casefold(): title for title in map(str.strip, self.header) if title}
        nearest = get_close_matches(name.casefold(), titles, n=1)
        hint = f" Did you mean {titles[nearest[0]]!r}?" if nearest else ""
        return ValueError(f"{self.name} has no column {name!r}.{hint} {remedy} It has: {listed(titles.values(), 80)}.")


def alternatives(name: str) -> list[str]:
    """`A|B` names a field that is called A in one oTree app or z-Tree treatment and B in another."""
    return [one.strip() for one in name.split("|")]


def listed(values: Iterable[object], most: int = 12) -> str:
    """The first `most` values, joined by commas for a message."""
    values = list(values)
    return ", ".join(str(value)[:200] for value in values[:most]) + (", …" if len(values) > most else "")


def header_scores(rows: Iterable[Iterable[object]], options: Options) -> list[int]:
    """How many of the columns sought each row names. The header, unlike a title above it, names the most."""
    sought = {header_key(name) for column in COLUMNS for name in options.names(column)}
    sought |= {"participant.code", "session.code"}
    return [len(sought & {header_key(cell) for cell in row}) for row in rows]
