"""Noticing that a user's own `games.py` or `estimation.py` hides the package of that name."""

import sys
from importlib.util import find_spec
from pathlib import Path


def shadowing(package: str) -> str:
    """A message on the user's file that hides this package, or "" if none does."""
    if package in sys.modules:
        found = getattr(sys.modules[package], "__file__", None)
    else:
        found = getattr(find_spec(package), "origin", None)
    if found is None or Path(found).parent.resolve() == (Path(__file__).parents[2] / package).resolve():
        return ""
    own = Path(found).parent if Path(found).name == "__init__.py" else Path(found)
    return f"{own} hides the package {package!r} of ewa-agents. Rename it, for instance to my_{own.name}."
