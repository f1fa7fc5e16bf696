"""Covariates' effects on the parameters' own scale, and a check that an effect is not really one on λ."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, stdtr

from estimation.inference.likelihood_ratio import likelihood_ratio_test
from estimation.inference.profiles import searched_profile
from estimation.inference.standard_errors import is_runaway_coefficient
from estimation.likelihood.kernel import IDENTITY
from estimation.results.tables import Table, format_p
from estimation.specification.covariates import owner_of
from estimation.specification.layout import Layout
from estimation.specification.regressions import check_regressions
from estimation.specification.scales import NAMES, Scale
from estimation.specification.specification import Specification
from ewa_agents.history.history import History
from ewa_agents.learners.hints import base_name

FitResult = Any  # results import this module, and so it cannot name their class
LEVEL = 0.05


def covariate_effects(result: FitResult, layout: Layout) -> pd.DataFrame:
    """A row for each coefficient and each copy of the parameter that it moves."""
    errors, places, rows = result.errors, {name: k for k, name in enumerate(result.params)}, {}
    tests: dict[str, tuple[float, str]] = {}
    for (kind, detail, cell), number in layout.number_of.items():
        if ":" not in kind:
            continue
        component, name = layout.components[cell[0]], layout.unknowns[number].name
        parameter = component.declarations[owner_of(kind)]
        moved = layout.name(parameter.label, cell, detail[: bool(parameter.per)])
        scale = component.scales[parameter.name]
        point = np.array([result.params.get(moved, np.nan), result.params[name]])
        error = np.nan if name in result.flags else errors.std_errors[name]
        change_error = error
        if scale.link != IDENTITY and moved in places and name not in result.flags:
            steps, pair = np.diag([1e-7 * abs(point[0] - scale.low), 1e-7]), [places[moved], places[name]]
            slopes = np.array(
                [(_change(scale, *(point + h)) - _change(scale, *(point - h))) / (2 * h.sum()) for h in steps]
            )
            change_error = np.sqrt(slopes @ errors.covariance[np.ix_(pair, pair)] @ slopes)
        tests[name] = tests.get(name) or _test(result, name)
        rows[name, moved] = {
            "parameter": moved,
            "scale": NAMES[scale.link],
            "estimate": point[1],
            "std_error": error,
            "p_value": tests[name][0],
            "test": tests[name][1],
            "at_reference": point[0],
            "change": _change(scale, *point),
            "change_std_error": change_error,
        }
    ordered = sorted(rows, key=lambda key: places[key[0]])
    return pd.DataFrame([rows[key] for key in ordered], pd.Index([name for name, _ in ordered], name="coefficient"))


def with_lam_moved(spec: Specification, history: History) -> Specification | None:
    """`spec`, with λ depending on every covariate that moves another parameter. None if that adds nothing."""
    if "lam" not in spec.keywords or "lam" in spec.held or spec.estimator == "individual":
        return None
    wider = spec
    for name in (name for owner, own in spec.covariates.items() if not spec.keywords[owner].per for name in own):
        if name not in (moving := wider.covariates.get("lam", ())):
            tried = replace(wider, covariates={**wider.covariates, "lam": (*moving, name)})
            try:
                check_regressions(tried, history)
            except ValueError:  # λ differs by it already, through `by` or another covariate
                continue
            wider = tried
    return None if wider is spec else wider


def effect_tables(result: FitResult) -> list[Table]:
    """What a summary says of the covariates."""
    if not (spec := result.specification).covariates:
        return []
    frame = result.effects().drop(columns=["estimate", "std_error"])
    frame["p_value"] = frame["p_value"].map(format_p, na_action="ignore")
    shown = {"p_value": "p", "at_reference": "at reference", "change_std_error": "its std. error"}
    reference = [f"{one.name} {one.levels[0] if one.levels else format(one.centre, '.4g')}" for one in spec.coding]
    notes = [
        f"The reference has {', '.join(reference)}. The change is that from one unit more, or from the named level.",
        "p tests that the coefficient is 0: by its standard error (Wald), or without one by a refit (LR, on 2 df).",
    ]
    if spec.estimator == "individual":
        notes.append("The coefficients come from regressions of the subjects' own estimates.")
    tables = [Table("Effects of the covariates", frame.rename(columns=shown), notes)]
    return tables if result.with_lam_free is None else [*tables, _lam_table(result, result.with_lam_free)]


def _lam_table(result: FitResult, wider: FitResult) -> Table:
    test, columns = likelihood_ratio_test(result, wider), {}
    names = [name for name in wider.params if ":" in base_name(name)]
    for title, fit in (("this fit", result), ("with lam free", wider)):
        columns[title] = pd.Series(fit.params).reindex(names)
        columns[f"std. error{' ' * len(columns)}"] = pd.Series(fit.std_errors, dtype=object).reindex(names)
    added = [
        one
        for one in wider.specification.covariates["lam"]
        if one not in result.specification.covariates.get("lam", ())
    ]
    frame, notes = pd.DataFrame(columns), [repr(test)]
    if test.p_value >= LEVEL:
        return Table(f"With lam free to depend on {' and '.join(added)} too", frame, notes)
    notes.append(
        "Differences in lam that a model leaves out pose as differences in learning (Wilcox 2006). Report the fit "
        f"with lam free: add {' and '.join(added)} to the covariates of lam."
    )
    return Table(f"Caution: lam depends on {' or '.join(added)} too", frame, notes)


def _test(result: FitResult, name: str) -> tuple[float, str]:
    """The p-value of a coefficient of 0, and the test's name. Near a bound only the likelihood can tell."""
    errors = result.errors
    if name not in result.flags:
        t = -abs(result.params[name] / errors.std_errors[name])
        return float(2 * (ndtr(t) if errors.clusters is None else stdtr(errors.clusters - 1, t))), "Wald"
    if not is_runaway_coefficient(name, result.flags) or result.specification.estimator == "individual":
        return np.nan, ""
    loss = result.log_likelihood - searched_profile(result.with_data()[1], name, [0.0])[0.0].log_likelihood
    return float(chdtrc(2, max(2 * loss, 0) / max(errors.design_effects.get(name, 1), 1))), "LR"


def _change(scale: Scale, reference: float, coefficient: float) -> float:
    if scale.link == IDENTITY:
        return coefficient
    return scale.from_kernel(min(scale.to_kernel(reference) + coefficient, 300)) - reference
