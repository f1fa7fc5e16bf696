"""Fit a learning model to a history, or evaluate its likelihood."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from types import SimpleNamespace
from typing import Any

from estimation.likelihood.panel import build_panel
from estimation.results.fit_result import FitResult
from estimation.results.individual import check_between_subjects, fit_individuals
from estimation.search.maximum import height_at, maximise
from estimation.search.selection import select_and_maximise
from estimation.specification.options import parse_options
from estimation.specification.specification import Specification
from estimation.specification.stretches import ESTIMATED, find_stretches
from ewa_agents.history.history import History
from ewa_agents.learners.declarations import Declarations
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.library import Model, learner_class
from games.names import whole_number


def fit(
    history: History,
    role: str | Sequence[str] | None = None,
    model: Model | Sequence[Model] = "ewa",
    estimator: str = "auto",
    foregone: str | Sequence[str] = "average",
    initial: str | Sequence[float] = "free",
    periods: Sequence[int] | None = None,
    fix: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Sequence[float]] | None = None,
    by: str | Iterable[str] | None = None,
    *,
    vary: str | Iterable[str] | None = None,
    correlated: bool = False,
    classes: int | None = None,
    nodes: int | None = None,
    starts: int | None = None,
    carry: float | str | None = None,
    covariates: Mapping[str, str | Iterable[str]] | None = None,
    smooth: bool | None = None,
) -> FitResult:
    """Estimate a learning model from a history by maximum likelihood. The same call always gives the same result.

    role: may be left out when only one role has data. Several, in a list, share all but their initial attractions.
    model: a `Learner` subclass, or a name such as "ewa", "belief", "q-learning" or "ewa+habit". With latent
        classes, a list of them is a mixture of theories.
    estimator: what varies between subjects. "auto" starts from "mixed" (λ and lasting effects) and adds what the
        data call for. Or "lognormal", "random-effects", "random-coefficients", "latent-class", "individual", or
        "pooled", which is biased when players differ.
    foregone: "last", "clairvoyant" or "average". Latent classes may each have their own.
    initial: "free", "equal", "first-period", "beliefs", one number per strategy, or "cognitive-hierarchy", whose τ
        is 1.5 unless it follows a colon, as in "cognitive-hierarchy:2".
    periods: (first, last) to score, counting from 1. Learning always starts in the first period.
    fix, bounds: {name: value} and {name: (low, high)}.
    by: the parameters that differ between treatments. Initial attractions always do.
    vary, correlated: the random coefficients, from the model's parameters, "attraction" and "effect".
    classes: the number of latent classes, 2 by default. Add vary="lam" for lognormal λ within each.
    nodes: a fixed Gauss–Hermite rule, such as Wilcox's 14, in place of adaptive integration.
    starts: how many starts to make. By default a few, and more until two agree.
    carry: at a new part, each state becomes carry × itself + (1 − carry) × its initial value. From 0 to 1, or "free".
        By default it is as a simulation recorded it, and else 0.
    covariates: such as {"lam": ["age", "gender"]}, from the history's covariates, "role", "treatment" and "part".
    smooth: whether initial attractions and lasting effects are curves over strategies that are numbers. By default
        they are under "auto", where there are eight or more on a scale.
    """
    spec = specify(**locals())
    starts = None if starts is None else whole_number(starts, "starts")
    if (
        spec.carry == "free"
        and "carry" not in spec.fix
        and not (find_stretches(history, spec.environment, "free").carries == ESTIMATED).any()
    ):
        raise ValueError(
            "No subject plays two parts in a row in one role with the same strategies, so nothing is carried over. "
            "Leave carry out."
        )
    if spec.estimator != "individual":
        search = select_and_maximise if spec.estimator == "auto" else maximise
        return FitResult.at(search(build_panel(history, spec), spec, starts), history)
    if spec.by:
        raise ValueError("Individual fits already differ by subject. Leave by out and group `result.subjects`.")
    pooled = replace(spec, estimator="pooled")
    check_between_subjects(panel := build_panel(history, pooled), pooled)
    return fit_individuals(FitResult.at(maximise(panel, pooled), history), starts)


FIT_SIGNATURE = inspect.signature(fit)


def specify(history: History, *arguments: Any, **options: Any) -> Specification:
    """What `fit` would estimate if it were given these arguments. A wrong option raises as it would there."""
    given = FIT_SIGNATURE.bind(history, *arguments, **options)
    given.apply_defaults()
    return parse_options(history, SimpleNamespace(**given.arguments))


def log_likelihood(
    history: History,
    role: str | Sequence[str] | None = None,
    foregone: str = "average",
    initial: str | Sequence[float] = "equal",
    periods: Sequence[int] | None = None,
    *,
    model: Model = "ewa",
    nodes: int | None = None,
    carry: float | None = None,
    covariates: Mapping[str, str | Iterable[str]] | None = None,
    **parameters: Any,
) -> float:
    """The log likelihood of a history's choices at these values of the model's parameters.

    With `lam_sd`, `effect_sd` or another spread, it is integrated over the subjects' differences. A fit's `params` can
    be passed as they are, with the fit's `initial` and `covariates`. A coefficient is named like `lam:age`. The other
    arguments are those of `fit`.
    """
    parameters = _without_repeats(learner_class(model).declared, parameters)
    vary = [base_name(name).removesuffix("_sd") for name in parameters if base_name(name).endswith("_sd")]
    estimator = "random-coefficients" if vary else "pooled"
    if carry == "free":
        raise ValueError("The likelihood needs a value for carry. Give a number from 0 to 1.")
    options: dict[str, Any] = {"vary": vary or None, "nodes": nodes, "carry": carry, "covariates": covariates}
    if carry is not None and ("carry" in vary or "carry" in (covariates or ())):
        parameters["carry"], options["carry"] = carry, "free"
    spec = specify(history, role, model, estimator, foregone, initial, periods, parameters, **options)
    return height_at(build_panel(history, spec), spec, {})


def _without_repeats(declared: Declarations, parameters: dict[str, Any]) -> dict[str, Any]:
    """A fit's `params` give some parameters in two notations, which must then agree."""
    held = {twin for name in declared.held for twin in declared.twins(name) - {name}}
    repeats = {name for name, one in declared.alternatives.items() if one.replaces in parameters} - declared.held.keys()
    repeats = (repeats | held) & parameters.keys()
    kept = {name: value for name, value in parameters.items() if name not in repeats}
    numbers = {name: value for name, value in kept.items() if name in declared.keywords and isinstance(value, Real)}
    with suppress(AttributeError):  # a missing parameter is reported later
        implied = declared.in_every_notation({**declared.held, **numbers}) if repeats else {}
        for name in repeats & implied.keys():
            if abs(parameters[name] - implied[name]) > 1e-6 * max(1, abs(implied[name])):
                raise ValueError(
                    f"{name} contradicts the other parameters, which make it {implied[name]:g}. Leave it out."
                )
    return kept
