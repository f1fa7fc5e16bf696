"""A fit as tables, with the findings first and the diagnostics after them."""

from typing import Any

import pandas as pd

from estimation.inference.standard_errors import NOT_IDENTIFIED, ON_BOUND
from estimation.results.design import describe_design
from estimation.results.effects import effect_tables
from estimation.results.robustness import describe_checks, headline_names, is_affordable, rejected_add_ons
from estimation.results.tables import Table, format_cell, join_with_and
from estimation.specification.specification import ESTIMATORS
from ewa_agents.history.gaps import describe_stale
from ewa_agents.history.period_numbers import describe_periods
from ewa_agents.learners.hints import SearchHints

FitResult = Any  # results import this module, and so it cannot name their class
Intervals = dict[str, tuple[float, float]]

_CURVES = (
    "Strategies are fitted as points on a smooth curve: slope is the highest one's lead over the lowest, and hump the "
    "middle's over both ends. smooth=False frees each."
)
_PLAIN_NAMES = {"effect": "lasting effects", "attraction": "initial attractions"}


def fit_tables(result: FitResult) -> list[Table]:
    spec = result.specification
    hints = spec.learner.search_hints if spec.known else SearchHints()
    # Intervals come first, because a profile may move the result to a higher maximum.
    if headline := [name for name in headline_names(result) if _is_worth_profiling(result, name)]:
        result.conf_int(names=headline)
    intervals = {name: ends for (name, level), ends in result.intervals.items() if level == 0.95}
    open_ended = _open_ended(result, intervals)
    findings = [
        *_interval_note(result, intervals),
        *_ridge_note(result, open_ended),
        *_heterogeneity_notes(result, hints),
        *[_CURVES] * any("[slope" in name for name in result.params),
    ]
    diagnostics = [*_common_notes(result), *describe_checks(result), *_integration_note(result)]
    table = Table(_title(result), _determined(result, intervals, open_ended), findings + diagnostics)
    tables = [*rejected_add_ons(result), table, *effect_tables(result)]
    if spec.estimator == "random-coefficients" and spec.known:
        moved = {name for own in spec.covariates.values() for name in own} | ({"treatment"} if spec.by else set())
        groups = [
            [getattr(one, what) if what in moved else None for what in ("treatment", "role")] for one in result.settings
        ]
        for group in dict.fromkeys(map(tuple, groups)):
            title = "Across the population" + (f" of {', '.join(filter(None, group))}" if any(group) else "")
            tables.append(Table(title, result.moments(*group).drop(list(hints.heavy_tailed), errors="ignore")))
    return tables


def individual_tables(result: FitResult) -> list[Table]:
    subjects, frame = result.subjects[result.own_parameters], _estimates(result).rename(columns={"estimate": "mean"})
    frame = frame.assign(median=subjects.median(), sd=subjects.std(), pooled=pd.Series(result.pooled.params))
    notes = _common_notes(result)
    notes.append(
        "One subject's estimates are noisy and often on a bound. Where there is no bound, a few can sway the mean."
    )
    tables = [Table(_title(result), frame, notes), *effect_tables(result)]
    if result.n_subjects >= 4 and (names := result.clustered_on):
        tables.append(Table(f"Two clusters on {join_with_and(names)}", result.clusters()))
    return tables


def _title(result: FitResult) -> str:
    spec, games = result.specification, dict.fromkeys(game.name for game in result.games.values())
    roles = f"role{'s' * (len(spec.roles) > 1)} {spec.role}"
    return f"{spec.estimator.capitalize()} fit of {spec.model} to {roles} in {' and '.join(games)}"


def _estimates(result: FitResult) -> pd.DataFrame:
    return pd.DataFrame({"estimate": result.params, "std. error": pd.Series(result.std_errors, dtype=object)})


def _open_ended(result: FitResult, intervals: Intervals) -> list[str]:
    """The unidentified parameters, which are listed in a note in place of rows unless no row would be left."""
    names = [name for name, flag in result.flags.items() if flag == NOT_IDENTIFIED and name not in intervals]
    return names if len(result.flags) < len(result.params) or result.errors.combinations else []


def _determined(result: FitResult, intervals: Intervals, open_ended: list[str]) -> pd.DataFrame:
    """The table of estimates, without the `open_ended` ones. An identified product comes before its first factor."""
    rows, spec, combinations = dict[str, Any](), result.specification, result.errors.combinations
    for name, estimate in result.params.items():
        rows |= {label: one[:2] for label, one in combinations.items() if one.stands_for == name}
        if name not in open_ended:
            rows[name] = estimate, result.std_errors[name]
    frame = pd.DataFrame(list(rows.values()), list(rows), ["estimate", "std. error"], dtype=object)
    if intervals:
        frame["95% interval"] = pd.Series(
            {name: " to ".join(map(format_cell, ends)) for name, ends in intervals.items()}
        )
    if (spec.vary or spec.classes > 1) and len(spec.models) == 1:
        pooled = {name: one.estimate for name, one in result.pooled.errors.combinations.items()}
        frame["pooled"] = pd.Series({**result.pooled.params, **pooled})
    return frame


def _interval_note(result: FitResult, intervals: Intervals) -> list[str]:
    ends = {name: intervals[name] for name in headline_names(result) if name in intervals}
    listed = "; ".join(f"{name} {low:.3f} to {high:.3f}" for name, (low, high) in ends.items())
    return [f"95% profile-likelihood interval: {listed}."] * bool(listed)


def _ridge_note(result: FitResult, names: list[str]) -> list[str]:
    listed = ", ".join(f"{name} {format_cell(result.params[name])}" for name in names)
    return [f"Not identified one by one, as quite other values fit about as well: {listed}."] * bool(names)


def _heterogeneity_notes(result: FitResult, hints: SearchHints) -> list[str]:
    spec = result.specification
    if spec.estimator == "pooled":
        return [f"{hints.pooling} (Wilcox 2006). The default estimator allows for their differences."]
    if not spec.vary and spec.classes == 1:
        cause = f"{spec.model} has nothing that {spec.estimator!r} lets vary"
        cause = "No parameter was found to differ between subjects" if spec.estimator == "auto" else cause
        return [f"{cause}, so this is a pooled fit. To name what varies, use estimator='random-coefficients'."]
    notes = [_choice_note(result)] if spec.estimator == "auto" else []
    if scales := [f"{name} is a median and {name}_sd is of its {scale}" for name, scale in result.scales.items()]:
        notes.append("; ".join(scales) + ".")
    return notes + [repr(test) for test in [result.heterogeneity] if test]


def _choice_note(result: FitResult) -> str:
    """What the `auto` estimator let vary between subjects, in words."""
    vary = result.specification.vary
    first = [_PLAIN_NAMES.get(name, name) for name in vary if name in ESTIMATORS["auto"]]
    added = [_PLAIN_NAMES.get(name, name) for name in vary if name not in ESTIMATORS["auto"]]
    if not first:
        return f"Subjects may differ in {join_with_and(added)}, which improves the AIC."
    further = f"They may also differ in {join_with_and(added)}, which improves the AIC" if added else ""
    return f"Subjects may differ in {join_with_and(first)}, as in 'mixed'. {further or 'The data call for no more'}."


def _common_notes(result: FitResult) -> list[str]:
    spec, search, flags = result.specification, result.search, set(result.flags.values())
    guessing = any(game.feedback != "full" for game in result.games.values())
    periods = describe_periods(spec.periods[0], spec.periods[1], result.first_period)
    rules = f" Foregone payoffs: {', '.join(spec.foregone)}." if guessing else ""
    notes = [
        f"{result.n_choices:,} choices by {result.n_subjects:,} subjects in "
        f"{periods}. Initial attractions: {spec.initial}.{rules}",
        *describe_design(spec, result.settings, result.history is not None and result.history.has_parts),
        *([describe_stale(result.n_stale)] if result.n_stale else []),
        f"Log likelihood {result.log_likelihood:.3f} with {result.n_parameters} parameters: "
        f"AIC {result.aic:.1f}, BIC {result.bic:.1f}.",
        *_pooled_note(result),
        f"Standard errors take as independent {result.errors.independent}.",
    ]
    if flags & {ON_BOUND, NOT_IDENTIFIED}:
        notes.append("For a parameter without a standard error, conf_int() gives the range that the data allow.")
    return [*notes, f"{search['agreed']} of {search['starts']} starts agreed on the maximum."]


def _pooled_note(result: FitResult) -> list[str]:
    spec = result.specification
    if not (spec.vary or spec.classes > 1 or spec.estimator == "individual"):
        return []
    pooled = result.pooled
    name = f"The best theory alone, {pooled.specification.model}" if len(spec.models) > 1 else "Pooled"
    return [f"{name}: log likelihood {pooled.log_likelihood:.3f}, BIC {pooled.bic:.1f}."]


def _integration_note(result: FitResult) -> list[str]:
    search, spec = result.search, result.specification
    if not spec.vary:
        return []
    if spec.nodes is not None:
        return [f"Integrated on {search['nodes']} fixed nodes a subject, whose accuracy is not checked."]
    error, tolerance = search["integration_error"], search["tolerance"]
    note = f"The log likelihood is accurate to about {max(error, 0.001):.3f} ({search['nodes']} nodes a subject)."
    if error > tolerance:
        note += f" That misses the target of {tolerance:.2g}, so do not choose between models by a smaller gap."
    return [note]


def _is_worth_profiling(result: FitResult, name: str) -> bool:
    """Whether the summary can afford an interval: about a second, or a few where there is no standard error."""
    return is_affordable(result, 3e7 if name in result.flags else 1e7)
