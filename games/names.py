"""Names and counts as people type them, with errors that say how to correct them."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import TypeVar

Label = str | int | float
Name = TypeVar("Name")


def canonical(label: object) -> str:
    """The form in which labels are compared: case, padding and a number's spelling do not count."""
    text = str(label).strip().casefold()
    try:
        return str(int(text))  # exact, where a float would merge long identifiers
    except ValueError:
        pass
    try:
        number = float(text)
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else repr(number)


def pick(name: object, options: Iterable[Name], what: str) -> Name:
    """The option that `name` stands for, or an error that suggests the nearest."""
    options = list(options)
    if isinstance(name, str) and name in options:
        return options[options.index(name)]  # type: ignore[arg-type]
    known = {canonical(option): option for option in options}
    if canonical(name) in known:
        return known[canonical(name)]
    nearest = get_close_matches(canonical(name), known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(map(str, options[:30])) + (", …" if len(options) > 30 else "")
    raise ValueError(f"Unknown {what} {name!r}.{hint} Choose from: {choices}.")


def whole_number(value: object, what: str, least: int = 1) -> int:
    """`value` as an int, or an error that names `what`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """One name, several or none, as a list."""
    return [names] if isinstance(names, str) else list(names or ())
