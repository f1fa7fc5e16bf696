"""A column as small integer codes and the few labels that they stand for.

All that is slow, such as ignoring case or parsing a number, is then done once per label and not once per row.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ewa_agents.runtime.writing import FORMULA
from games.names import canonical

Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

# How R, pandas, Stata, z-Tree and Excel write a missing value. A strategy of the same name takes precedence.
MISSING = frozenset({"", "na", "nan", "none", "null", "n/a", "#n/a", "<na>", ".", "-"})
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?")
_ZERO_DECIMALS = re.compile(r"^(-?\d+)[.,]0+$")
_GUARD = re.compile(f"^'(?={FORMULA})")
_RANGE = re.compile(r"(-?\d+) *\.\. *(-?\d+)")


def spelling(value: object) -> str:
    """The form in which labels are told apart: `1`, `1.0`, `1,0` and `TRUE` are one, but `01` is another."""
    text = unicodedata.normalize("NFC", str(value)).replace("−", "-").strip().casefold()
    return {"true": "1", "false": "0"}.get(text, _ZERO_DECIMALS.sub(r"\1", text))


def key(value: object) -> str:
    """The form in which values are compared: `01` and `1` are one number, and so are `7.000000000000001` and `7`."""
    text = spelling(value)
    amount = number(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    if math.isnan(amount):
        return text
    # A double holds 15 or 16 digits, of which a spreadsheet's arithmetic spoils the last.
    return canonical(text if text.lstrip("+-").isdecimal() else f"{amount:.14g}")


def number(text: str) -> float:
    """The finite number that a key spells, or NaN."""
    try:
        return float(text) if "_" not in text and math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan


def renumber(*parts: Integers) -> Integers:
    """Number the distinct combinations of codes from 0, in sorted order. A code may be −1."""
    combined, size = combine(*parts)
    used = np.zeros(size, bool)
    used[combined] = True
    return (used.cumsum() - 1).take(combined)


def combine(*parts: Integers) -> tuple[Integers, int]:
    """Number the combinations of codes, and give a bound on the numbers. It may skip some, and so beats `renumber`."""
    combined, size = parts[0] + 1, int(parts[0].max(initial=0)) + 2
    for part in parts[1:]:
        width = int(part.max(initial=0)) + 2
        combined *= width
        combined += part
        combined += 1
        if (size := size * width) > 8 * len(combined) + 1000:
            distinct, combined = np.unique(combined, return_inverse=True)
            size = len(distinct)
    return combined, size


def unless_all(mask: Mask) -> Mask | slice:
    """An index that copies nothing in the usual case, where every row is wanted."""
    return slice(None) if mask.all() else mask


def spread(owners: Integers, values: NDArray[Any], count: int, default: int = -1) -> NDArray[Any]:
    """For each of `count` owners, such as subjects, the value in her last row. `owners` has each row's owner."""
    owned = np.full(count, default, values.dtype)
    owned[owners] = values
    return owned


@dataclass(frozen=True)
class Column:
    """`labels[codes]` is the column. Labels are distinct and sorted, and a blank cell has code −1.

    Labels are text, so that identifiers such as `1.1` and `1.10` stay apart. `keys` gives them as values.
    """

    name: str
    codes: Integers
    labels: NDArray[Any]
    parts: tuple["Column", ...] = ()  # the columns that were joined to make it

    @classmethod
    def of(cls, name: str, pieces: Sequence[pd.Series]) -> Self:
        """The column that these pieces, one from each file, make end to end."""
        codes, values = zip(*map(_factorize, pieces), strict=True)
        merged, labels = _merge_spellings(pd.concat(pd.Series(own).astype(str) for own in values).str.strip())
        by_piece = np.split(merged, np.cumsum([len(own) for own in values])[:-1])
        parts = [np.append(table, -1).take(own) for table, own in zip(by_piece, codes, strict=True)]
        return cls(name, parts[0] if len(parts) == 1 else np.concatenate(parts), labels)

    @classmethod
    def joined(cls, columns: Sequence["Column"]) -> "Column":
        """One column whose labels are the combinations of several, such as `1/high`."""
        if len(columns) == 1:
            return columns[0]
        codes = renumber(*(column.codes for column in columns))
        rows = spread(codes, np.arange(len(codes)), codes.max(initial=-1) + 1)
        parts = ([column.text(row) for column in columns] for row in rows)
        labels = ["/".join(part) if all(part) else "" for part in parts]
        name = "+".join(column.name for column in columns)
        return replace(cls.of(name, [pd.Series(labels, dtype=str)]).take(codes), parts=tuple(columns))

    @cached_property
    def keys(self) -> list[str]:
        return list(map(key if self.labels.dtype == object else str, self.labels.tolist()))

    @cached_property
    def spellings(self) -> list[str]:
        return list(map(spelling, self.labels.tolist())) if self.labels.dtype == object else self.keys

    def by_value(self) -> "Column":
        """The column with the spellings of each number merged."""
        if len(set(self.keys)) == len(self.keys):
            return self
        return Column.of(self.name, [pd.Series([*self.keys, ""], dtype=str)]).take(self.codes)

    def take(self, rows: Mask | Integers) -> "Column":
        return Column(self.name, self.codes[rows], self.labels, tuple(part.take(rows) for part in self.parts))

    def find(self, value: object) -> list[int]:
        """The label that is spelled like `value`, or else those that are the same number."""
        for texts, sought in ((self.spellings, spelling(value)), (self.keys, key(value))):
            if sought in texts:
                return [place for place, text in enumerate(texts) if text == sought]
        return []

    def translate(self, values: ArrayLike, blank: Any) -> NDArray[Any]:
        """Each row's value, given one for each label."""
        return np.append(np.asarray(values, type(blank)), blank).take(self.codes)

    def absent(self) -> Mask:
        """The rows that are blank, or spell a missing value such as NA."""
        missing = [text in MISSING for text in self.keys] if self.labels.dtype == object else []
        return self.translate(missing, True) if any(missing) else self.codes < 0

    def matches(self, values: Iterable[object]) -> Mask:
        """The rows that hold any of `values`, which may include ranges such as `5..14`."""
        wanted = {"" if value is None else spelling(value) for value in values}
        found = np.zeros(len(self.labels), bool)
        found[[place for value in wanted for place in self.find(value)]] = True
        for bounds in filter(None, map(_RANGE.fullmatch, wanted)):
            numbers = np.array([number(text) for text in self.keys])
            found |= (numbers >= int(bounds[1])) & (numbers <= int(bounds[2]))
        return self.translate(found, "" in wanted)

    def text(self, row: int) -> str:
        return "" if self.codes[row] < 0 else str(self.labels[self.codes[row]])

    def shown(self, row: int) -> str:
        """A cell as a message quotes it."""
        text = self.text(row)
        return (text if not math.isnan(number(text)) else repr(text[:60])) if text else "blank"


def _factorize(piece: pd.Series) -> tuple[NDArray[Any], Any]:
    if isinstance(piece.dtype, pd.ArrowDtype) and pa.types.is_dictionary(piece.dtype.pyarrow_dtype):
        cells = pa.table([piece], ["cells"])["cells"].combine_chunks()
        return cells.indices.fill_null(-1).to_numpy(), cells.dictionary.to_pandas()
    if isinstance(piece.dtype, pd.CategoricalDtype):
        return piece.cat.codes.to_numpy(), piece.cat.categories
    try:
        return pd.factorize(piece)
    except (TypeError, NotImplementedError) as error:
        raise ValueError("A column holds lists or tables. Each cell must be one number or label.") from error


def _merge_spellings(texts: pd.Series) -> tuple[Integers, NDArray[Any]]:
    """The label that each text spells, and the labels: whole numbers by value, then the rest alphabetically."""
    merged, filled = np.full(len(texts), -1), (texts != "").to_numpy()
    texts = texts[filled].str.replace(_ZERO_DECIMALS.pattern, r"\1", regex=True)
    if texts.str.fullmatch(r"-?[0-9]{1,18}").all():
        labels, merged[filled] = np.unique(texts.astype("int64[pyarrow]").to_numpy(np.int64), return_inverse=True)
        if len(labels) == texts.nunique():
            return merged, labels
    spellings = [_GUARD.sub("", text).strip() for text in texts.tolist()]
    keys = [spelling(text) for text in spellings]
    chosen = dict(sorted(zip(keys, spellings, strict=True)))
    order = {text: place for place, text in enumerate(sorted(chosen, key=_natural_order))}
    merged[filled] = [order[text] for text in keys]
    return merged, np.array([chosen[text] for text in order], object)


def _natural_order(text: str) -> tuple[float, str, str]:
    """Puts s2 before s10."""
    value = number(text)
    return math.inf if math.isnan(value) else value, re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text
