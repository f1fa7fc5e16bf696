"""Text and TOML files as people save them, and the values in them as people type them."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from games.inputs import note_input
from games.names import pick, whole_number

FilePath = str | os.PathLike[str]
MAX_TEXT_BYTES = 20_000_000
# Latin-1 decodes any bytes, so text in another code page does no harm in a comment or a column that is not read.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: FilePath, max_bytes: int = MAX_TEXT_BYTES, encoding: str | None = None) -> str:
    """The text of a UTF-8, UTF-16 or Windows file, without its byte-order mark. Line ends are left as they are."""
    note_input(path := Path(path).expanduser())
    try:
        with path.open("rb") as file:
            # A pipe has no size, so its read is bounded instead.
            size = os.fstat(file.fileno()).st_size
            too_large = size > max_bytes or len(raw := file.read(-1 if size else max_bytes + 1)) > max_bytes
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    if too_large:
        raise ValueError(f"{path} is larger than the limit of {max_bytes / 1e6:,g} MB. Use a smaller file.")
    if encoding is None:
        # A sample of one byte leaves the choice to the byte-order mark and to what decodes. Judged by their looks,
        # tables of symbols are rejected, and some valid UTF-8 is taken for Windows text.
        sample = {"steps": 1, "chunk_size": 1, "threshold": float("inf"), "preemptive_behaviour": False}
        text = str(from_bytes(raw, cp_isolation=ENCODINGS, **sample).best())  # type: ignore[arg-type]
    else:
        text = raw.decode(encoding, "backslashreplace").removeprefix("\ufeff")
    if "\0" in text:
        raise ValueError(
            f"{path} is not a text file in a known encoding. Save it as UTF-8 text. "
            "A table can also be exported as CSV, or have its encoding named, as in --encoding utf-16-le."
        )
    return text


def read_toml(path: FilePath) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def parse_toml(text: str, name: str = "The text") -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(text.split("\r")) if "\n" not in text else text)
    except RecursionError:
        raise ValueError(f"{name} nests its lists too deeply. Check its brackets.") from None
    except ValueError as error:
        raise ValueError(
            f'{name} is not valid TOML: {error}. Put text and fractions in straight quotes, as in "1/3", '
            "write decimals with a point, use ordinary spaces, and start comments with #."
        ) from None


def match_keys(table: object, allowed: Iterable[str], where: str, required: Iterable[str] = ()) -> dict[str, Any]:
    """The table under the allowed spelling of each key. Case and padding do not count; an unknown key is refused."""
    if not isinstance(table, Mapping):
        raise ValueError(f"{where} must be a table of name = value lines, not {table!r:.60}.")
    allowed, matched = list(allowed), {}
    for key, value in table.items():
        if (name := pick(key, allowed, f"key in {where}:")) in matched:
            raise ValueError(f"{where} sets {name!r} twice, in two spellings. Keep one.")
        matched[name] = value
    if missing := [name for name in required if name not in matched]:
        raise ValueError(f"{where} has no {missing[0]!r}. Add it.")
    return matched


def number(value: object, what: str) -> float:
    """A number, or one in quotes, which may be a fraction such as "1/3"."""
    try:
        if isinstance(value, str):
            above, slash, below = value.replace("−", "-").partition("/")
            return float(above) / float(below) if slash else float(above)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f'{what} must be a number such as 2 or 0.5, or a fraction such as "1/3", not {value!r:.60}.')


def count(value: object, what: str, least: int = 1) -> int:
    """A whole number, which may be in quotes."""
    return whole_number(int(value) if isinstance(value, str) and value.strip().isdecimal() else value, what, least)


@contextmanager
def located(where: object) -> Iterator[None]:
    """Say where a mistake was found, before its message."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error
