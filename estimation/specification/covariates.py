"""Covariates as the columns of a regression on a parameter's logit or log."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimation.specification.environment import Environment
from estimation.specification.stretches import Stretches
from ewa_agents.history.history import History
from ewa_agents.learners.hints import base_name
from games.arrays import Floats
from games.names import pick

OF_THE_DESIGN = ("role", "treatment", "part")
MAX_LEVELS = 30


class Covariate(NamedTuple):
    """How a covariate enters the design matrix.

    A number is centred, and divided by `spread` during the search. Text has a dummy for each level but the first.
    """

    name: str
    levels: tuple[str, ...] = ()
    centre: float = 0.0
    spread: float = 1.0

    @property
    def terms(self) -> list[tuple[str, ...]]:
        """A label for each of its coefficients: the level, or nothing for a number."""
        return [(level,) for level in self.levels[1:]] if self.levels else [()]

    def columns(self, values: Any) -> Floats:
        """Its columns of the design matrix for these values, [value, term]."""
        values = np.atleast_1d(values)
        if not self.levels:
            if values.dtype.kind not in "biuf":
                raise ValueError(f"{self.name} was a number in the fit, and here it is text. Give numbers.")
            return (values[:, None] - self.centre) / self.spread
        if len(unseen := np.setdiff1d(values := values.astype(str), self.levels)):
            raise ValueError(
                f"The fit saw no {self.name} {str(unseen[0])!r}, so it has no coefficient for it. "
                f"It saw {', '.join(self.levels)}."
            )
        return (values[:, None] == np.array(self.levels[1:])).astype(float)


def owner_of(name: str) -> str:
    """`delta` for `delta[low]`, `delta_sd` and `delta:age`."""
    return base_name(name).partition(":")[0].removesuffix("_sd")


def labels_in(name: str) -> list[str]:
    """`["stag", "low"]` for `attraction[stag, low]`."""
    return name.partition("[")[2].removesuffix("]").split(", ")


def covariate_name(history: History, name: str) -> str:
    """The history's spelling of a covariate's name, or an error that says how to get the column."""
    known = [*history.covariates, *OF_THE_DESIGN]
    try:
        name = pick(name, known, "covariate")
    except ValueError as error:
        advice = "Keep a column with read_history(covariates=) or --keep, or join a questionnaire."
        raise ValueError(f"{error} {advice}") from None
    if name.endswith("_sd") or "[" in name:
        raise ValueError(f"The covariate {name!r} would read as a spread or a label in the estimates. Rename it.")
    return name


def covariate_values(history: History, environment: Environment, stretches: Stretches, name: str) -> NDArray[Any]:
    """The covariate's value in each stretch."""
    if name == "part":
        return np.array(list(map(str, history.part_labels)))[stretches.parts]
    if name in OF_THE_DESIGN:
        return np.array([getattr(one, name) for one in environment.settings.values()])[stretches.settings]
    values = history.covariates[covariate_name(history, name)][stretches.subjects]
    if len(lacking := np.unique(stretches.subjects[pd.isna(values) | (values == np.inf) | (values == -np.inf)])):
        who = history.subjects.iloc[lacking[0]]
        raise ValueError(
            f"{name} is missing for {len(lacking):,} of the {len(np.unique(stretches.subjects)):,} subjects, such as "
            f"subject {who['subject']} of session {who['session']}. Fill it in, or leave them out with "
            f"history.select(history.subjects[{name!r}].notna())."
        )
    return values


def code_covariates(
    history: History, environment: Environment, stretches: Stretches, names: Iterable[str]
) -> tuple[Covariate, ...]:
    """The coding of each covariate. The reference is the first role, treatment or part, and a text's last level."""
    coded, once = [], stretches.numbered()[1] == 0
    for name in dict.fromkeys(names):
        values = covariate_values(history, environment, stretches, name)
        if len(distinct := pd.unique(values)) < 2:
            advice = "Fit several roles together, or leave it out" if name == "role" else "Leave it out"
            raise ValueError(
                f"{name} is {distinct[0]} for every fitted subject, so its effect cannot be estimated. {advice}."
            )
        if name in OF_THE_DESIGN:
            order = np.argsort(stretches.parts if name == "part" else stretches.settings, kind="stable")
            coded.append(Covariate(name, tuple(map(str, pd.unique(values[order])))))
        elif values.dtype.kind in "biuf":
            coded.append(Covariate(name, (), float(values[once].mean()), float(values[once].std())))
        else:
            *others, last = _levels(name, distinct, int(once.sum()))
            coded.append(Covariate(name, (last, *others)))
    return tuple(coded)


def design_matrix(
    history: History, environment: Environment, stretches: Stretches, coding: Sequence[Covariate]
) -> Floats:
    """The coded covariates, [stretch, term]."""
    columns = [one.columns(covariate_values(history, environment, stretches, one.name)) for one in coding]
    return np.hstack([np.zeros((len(stretches.subjects), 0)), *columns])


def term_numbers(coding: Sequence[Covariate]) -> dict[str, range]:
    """Each covariate's columns in the design matrix."""
    ends = np.cumsum([len(one.terms) for one in coding], dtype=int).tolist()
    return {one.name: range(end - len(one.terms), end) for one, end in zip(coding, ends, strict=True)}


def check_not_collinear(parameter: str, columns: Mapping[str, Floats]) -> None:
    """Refuse regressors, each [stretch, term], that are collinear with each other and a constant."""

    def redundant(names: list[str]) -> bool:
        matrix = np.hstack([columns[name] - columns[name].mean(axis=0) for name in names])
        sizes = np.linalg.svd(matrix / np.linalg.norm(matrix, axis=0), compute_uv=False)
        return len(matrix) <= matrix.shape[1] or bool(sizes[-1] < 1e-4)

    if redundant(culprits := list(columns)):
        for name in columns:
            if len(rest := [other for other in culprits if other != name]) > 1 and redundant(rest):
                culprits = rest
        raise ValueError(
            f"{' and '.join(culprits)} are collinear among the fitted subjects: one follows from the rest, so their "
            f"effects on {parameter} cannot be told apart. Leave one out."
        )


def _levels(name: str, distinct: NDArray[Any], subjects: int) -> list[str]:
    levels = sorted(map(str, distinct))
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").notna()
    if numbers.sum() > 2 and numbers.mean() > 0.5:
        word = f", because of {levels[int(numbers.argmin())]!r}" * (not numbers.all())
        raise ValueError(f"{name} holds numbers, but as text{word}. Make every value a number.")
    if len(levels) > MAX_LEVELS or len(levels) == subjects > 2:
        raise ValueError(f"{name} is text with {len(levels)} different values. Group them, or give numbers.")
    return levels
