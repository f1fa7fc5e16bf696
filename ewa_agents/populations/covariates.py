"""What else is true of simulated players, such as their age, and how it moves their parameters."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ewa_agents.history.covariates import RESERVED
from ewa_agents.learners.declarations import Declarations, Parameter, fitted_range
from ewa_agents.populations.distributions import draw_from, is_distribution
from games.arrays import Floats
from games.names import pick
from games.toml_files import number


class Covariate(NamedTuple):
    """One covariate of a population. Text is held as a position among its `levels`."""

    values: Any  # a distribution, or [agent], or None where levels are drawn
    levels: tuple[str, ...] = ()
    chances: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, given: Any, size: int) -> "Covariate":
        if not isinstance(name, str) or name in RESERVED or re.search(r"[:\[]", name):
            raise ValueError(
                f"A covariate cannot be called {name!r}. Give it a plain name that no history's column has."
            )
        if is_distribution(given):
            if not math.isfinite(given.mean()):
                raise ValueError(f"The distribution of {name} has no mean to centre it on. Use another.")
            return cls(given)
        if isinstance(given, Mapping):
            chances = [number(chance, f"The chance that {name} is {level}") for level, chance in given.items()]
            if not (abs(sum(chances) - 1) < 1e-6 and min(chances) >= 0):
                raise ValueError(f'The chances of {name} must add up to 1, as in {{"F": 0.5, "M": 0.5}}.')
            return cls(None, tuple(map(str, given)), tuple(chance / sum(chances) for chance in chances))
        values = np.asarray(given)
        if values.shape not in ((), (size,)):
            raise ValueError(f"{name} has {values.size} values for {size} agents. Give one value, or one for each.")
        if all(isinstance(value, str) for value in np.array(given, object).flat):
            levels, codes = np.unique(values, return_inverse=True)
            return cls(codes, tuple(levels.tolist()))
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise ValueError(f"The values of {name} must all be numbers, or all be text.")
        return cls(values.astype(float))

    @property
    def is_random(self) -> bool:
        return self.values is None or is_distribution(self.values)

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> Any:
        if self.values is None:
            return rng.choice(len(self.levels), shape, p=self.chances)
        return draw_from(self.values, shape, rng) if self.is_random else self.values


class Term(NamedTuple):
    """A coefficient, and what it multiplies: a number less its mean, or 1 at a level."""

    parameter: str
    covariate: str
    level: int | None
    coefficient: float

    @classmethod
    def of(cls, name: str, value: Any, covariates: Mapping[str, Covariate], declared: Declarations) -> "Term":
        if not (parts := re.fullmatch(r"([^:]+):([^\[]+)(?:\[(.*)\])?", str(name))):
            raise ValueError(f"A coefficient is named like 'lam:age' or 'lam:gender[F]', not {name!r}.")
        if not covariates:
            raise ValueError(f"{name} needs a covariate. Give covariates={{{parts[2]!r}: ...}}.")
        free = [key for key, one in declared.keywords.items() if not (one.per or declared.holds(key))]
        parameter = pick(parts[1], free, "parameter")
        levels = covariates[covariate := pick(parts[2], covariates, "covariate")].levels
        if bool(levels) != (parts[3] is not None):
            kind, level = ("text", f"[{levels[0]}]") if levels else ("a number", "")
            raise ValueError(
                f"{covariate} is {kind}, so its coefficient is named like '{parameter}:{covariate}{level}'."
            )
        level_number = levels.index(pick(parts[3], levels, f"level of {covariate}")) if levels else None
        return cls(parameter, covariate, level_number, number(value.item() if hasattr(value, "item") else value, name))

    def effect(self, covariate: Covariate, drawn: Any) -> Floats:
        return self.coefficient * (drawn - covariate.values.mean() if self.level is None else drawn == self.level)


def shifted(parameter: Parameter, values: Any, shift: Floats) -> Floats:
    """`values`, moved on the scale on which a fit lets the parameter vary: its logit, its log, or itself."""
    (low, high), values = fitted_range(parameter), np.asarray(values, float)
    if (values < low).any() or (values > high).any() or np.isin(values, (low, high)).all():
        raise ValueError(
            f"A covariate moves {parameter.name} on its logit or log scale, so it must lie strictly between {low:g} "
            f"and {high:g}. Give {parameter.name} such a value."
        )
    if math.isfinite(high - low):
        return low + (high - low) * expit(logit((values - low) / (high - low)) + shift)
    end = low if math.isfinite(low) else high
    return end + (values - end) * np.exp(shift) if math.isfinite(end) else values + shift
