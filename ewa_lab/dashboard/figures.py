"""Numbers as the page writes them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

MAX_LISTED = 4


def figure(value: float, digits: int = 4) -> str:
    """To `digits` significant digits, but never fewer than the whole part has. Only extremes get an exponent."""
    if value and not 1e-6 <= abs(value) < 1e12:
        text = f"{value:.{digits}g}"
    elif abs(value) >= 10**digits:
        text = f"{value:.0f}"
    else:
        text = np.format_float_positional(value + 0.0, digits, unique=False, fractional=False, trim="-")
    return text.replace("-", "−").replace("inf", "∞")


def figures(values: ArrayLike) -> str:
    """The one number that they all are, or else the first few."""
    listed = np.ravel(values).tolist()
    listed = listed[:1] if len(set(listed)) == 1 else listed
    return ", ".join(map(figure, listed[:MAX_LISTED])) + ", …" * (len(listed) > MAX_LISTED)


def estimate(value: float) -> str:
    """Two decimals, or two digits of a small number. Below 0.0001 it is the optimiser's noise, and reads 0.00."""
    if 1e-4 <= abs(value) < 0.1 or abs(value) >= 100:
        return figure(value, 2)
    return f"{round(value, 2) + 0.0:.2f}".replace("-", "−")


def by_role(texts: Mapping[str, str], roles: Sequence[str] = ()) -> str:
    """The one text that all `roles` share, or else each after its role's name."""
    if len(set(texts.values())) == 1 and len(texts) >= len(roles):
        return next(iter(texts.values()))
    return ", ".join(f"{role} {text}" for role, text in texts.items())
