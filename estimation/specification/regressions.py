"""Add covariates to a specification, and check that the data can show their effects."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from estimation.specification.covariates import (
    check_not_collinear,
    code_covariates,
    covariate_name,
    covariate_values,
)
from estimation.specification.specification import Specification
from estimation.specification.stretches import Stretches, find_stretches
from ewa_agents.history.history import History
from games.names import as_list, pick


def with_covariates(spec: Specification, history: History, given: Mapping[str, str | Iterable[str]]) -> Specification:
    """`given` is the `covariates` argument of `fit`."""
    if not isinstance(given, Mapping):
        raise ValueError(f"covariates must say which parameter each moves, as in {{'lam': ['age']}}, not {given!r}.")
    known, named = [name for name in spec.keywords if name != "effect"], dict[str, list[str]]()
    for name, own in given.items():
        name = pick("lam" if str(name).lower() == "lambda" else name, known, "parameter in covariates")
        named.setdefault(name, []).extend(covariate_name(history, one) for one in as_list(own))
    covariates = {name: tuple(dict.fromkeys(named[name])) for name in known if named.get(name)}
    names = [one for own in named.values() for one in own]
    coding = code_covariates(history, spec.environment, _scored_stretches(spec, history), names)
    return replace(spec, covariates=covariates, coding=coding)


def _scored_stretches(spec: Specification, history: History) -> Stretches:
    """The stretches that have a scored choice, or whose learning is carried into one that has."""
    stretches = find_stretches(history, spec.environment, spec.carry)
    stretches = stretches.bearing_on(spec.scored_and_stale(history, stretches)[0])
    if not len(stretches.subjects):
        raise ValueError(f"{spec.role!r} has no choices to score. Check role and periods.")
    return stretches


def check_regressions(spec: Specification, history: History) -> None:
    """Refuse covariates whose effects the data cannot show."""
    stretches, keywords = _scored_stretches(spec, history), spec.keywords
    values = {
        one.name: one.columns(covariate_values(history, spec.environment, stretches, one.name)) for one in spec.coding
    }
    for name, own in spec.covariates.items():
        if spec.held.get(name, math.nan) in (*keywords[name].range, *(keywords[name].bounds or ())):
            raise ValueError(f"{name} is held at {spec.held[name]:g}, where no covariate can move it. Leave one out.")
        columns, apart = {one: values[one] for one in own}, None
        if name == "attraction" and spec.initial == "free":
            apart, what = stretches.settings, "each game's and role's own initial attractions"
        elif name in spec.by:
            apart, what = covariate_values(history, spec.environment, stretches, "treatment"), "the treatments in by"
        if apart is not None and len(levels := np.unique(apart)) > 1:
            columns[what] = (apart[:, None] == levels[1:]).astype(float)
        check_not_collinear(name, columns)
