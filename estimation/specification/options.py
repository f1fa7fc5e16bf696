"""Check the options that a user gave to `fit`, and turn them into a `Specification`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from estimation.specification.curves import wants_curves
from estimation.specification.environment import Environment
from estimation.specification.initial import in_logits, initial_name
from estimation.specification.regressions import check_regressions, with_covariates
from estimation.specification.specification import ESTIMATORS, MIXTURE_SEPARATOR, Specification, default_vary
from estimation.specification.stretches import checked_carry
from ewa_agents.history.history import History
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.learners.hints import base_name, mentioned
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.library import Model, is_scripted, learner_class
from games.names import as_list, pick, whole_number

MAX_CLASSES = 12


def parse_options(history: History, given: SimpleNamespace) -> Specification:
    """`given` has every argument of `fit`, whose signature is the one place that lists them and their defaults."""
    spec = _unrestricted(history, given)
    if given.covariates:
        spec = with_covariates(spec, history, given.covariates)
    spec = _with_restrictions(spec, given.fix or {}, given.bounds or {}, given.by)
    if (smooth := given.smooth) is None:
        smooth = wants_curves(spec.environment, spec.keywords, [*spec.fix, *spec.bounds], spec.estimator == "auto")
    spec = replace(spec, smooth=bool(smooth))
    if spec.covariates:
        check_regressions(spec, history)
    spec = replace(spec, vary=default_vary(spec, spec.estimator) if given.vary is None else _varying(spec, given.vary))
    _check_each_theory(spec, vary_was_named=given.vary is not None)
    return spec


def _unrestricted(history: History, given: SimpleNamespace) -> Specification:
    """The model and the data, before any option that names a parameter."""
    roles, estimator = resolve_roles(history, given.role), pick(given.estimator, ESTIMATORS, "estimator")
    learners, environment = _learners(given.model, estimator), Environment.of(history, roles)
    if passive := [one.role for one in environment.settings.values() if len(one.strategies) < 2]:
        raise ValueError(f"{passive[0]!r} has one strategy, so its choices say nothing. Fit another role.")
    if given.correlated and estimator != "random-coefficients":
        raise ValueError("correlated is for estimator='random-coefficients'. Name that estimator, or leave it out.")
    initial = _initial(given.initial, environment)
    return Specification(
        role=" and ".join(roles),
        model=MIXTURE_SEPARATOR.join(learner.model_name for learner in learners),
        estimator=estimator,
        foregone=_rules(given.foregone, given.classes, estimator, len(learners)),
        initial=initial,
        periods=scored_periods(history, given.periods, initial),
        fix={},
        bounds={},
        by=(),
        vary=(),
        correlated=bool(given.correlated),
        nodes=None if given.nodes is None else whole_number(given.nodes, "nodes"),
        known=learners,
        environment=environment,
        carry=checked_carry(history, given.carry),
    )


def _with_restrictions(
    spec: Specification, fix: Mapping[str, Any], bounds: Mapping[str, Sequence[float]], by: str | Iterable[str] | None
) -> Specification:
    keywords, model_held = spec.keywords, spec.held
    names = [*(name for name in keywords if name != "effect"), *(f"{name}_sd" for name in keywords), "share"]
    names += [f"{name}:{covariate}" for name, own in spec.covariates.items() for covariate in own]

    def parameter(name: str) -> str:
        base, bracket, rest = str(name).strip().partition("[")
        return pick("lam" if base.lower() == "lambda" else base, names, f"parameter of {spec.model}") + bracket + rest

    held = {
        entry: _number(value, f"The fixed value of {entry}")
        for name, given in fix.items()
        for entry, value in _entries(spec, parameter(name), given).items()
    }
    limits = {parameter(name): _range(pair, name) for name, pair in bounds.items()}
    by = tuple(dict.fromkeys(pick(name, names, "parameter in by") for name in as_list(by)))
    for name in (*held, *limits, *by, *spec.covariates):
        if (value := model_held.get(base_name(name))) is not None and (
            held.get(name) != value or name in spec.covariates
        ):
            raise ValueError(
                f"The model {spec.model!r} holds {base_name(name)} at {value}. Fit a wider one to change it."
            )
    if both := [name for name in held if name in limits or name in by]:
        raise ValueError(f"{both[0]} is fixed, so it cannot be in bounds or by as well. Keep one of them.")
    return replace(spec, fix=held, bounds=limits, by=by)


def _check_each_theory(spec: Specification, vary_was_named: bool) -> None:
    """Refuse an option that applies to no theory of a mixture, or that sets one parameter in two notations."""
    theories = [spec.of_class(number) for number in range(len(spec.models))]
    for name in (*spec.fix, *spec.bounds, *spec.by, *spec.covariates, *(spec.vary if vary_was_named else ())):
        if not any(name in (*own.fix, *own.bounds, *own.by, *own.covariates, *own.vary) for own in theories):
            raise ValueError(f"No theory of the mixture {spec.model!r} estimates {name}. Leave it out.")
    for own in theories:
        for name, alternative in own.learner.declared.alternatives.items():
            if {name, alternative.replaces} <= mentioned(own):
                raise ValueError(
                    f"{alternative.replaces} and {name} determine each other, and the model {own.model!r} with these "
                    "options sets both. Name only one of them."
                )


def resolve_roles(history: History, role: str | Sequence[str] | None) -> tuple[str, ...]:
    """The roles that `role` names, in the games' own order."""
    if not isinstance(history, History):
        raise ValueError(f"Expected a History, not a {type(history).__name__}. Use read_history(data, game) first.")
    if isinstance(role, str) or not isinstance(role, Iterable):
        return (history.pick_role(role),)
    named = {history.pick_role(one) for one in role} or {history.pick_role(None)}
    if absent := [one for one in sorted(named) if len(named) > 1 and not history.free_choices(one).any()]:
        raise ValueError(f"{absent[0]!r} has no choices to score. Leave it out of role.")
    return tuple(one for one in history.role_names if one in named)


def scored_periods(
    history: History, periods: Sequence[int] | None, initial: str | tuple[float, ...]
) -> tuple[int, int]:
    earliest = 2 if in_logits(initial) else 1  # the first period has then been used already
    if periods is None:
        return earliest, history.periods
    if isinstance(periods, str) or not isinstance(periods, Sequence) or len(periods) != 2:
        raise ValueError(f"periods must be (first, last), counting from 1, not {periods!r}.")
    first, last = (whole_number(period, "Each of periods") for period in periods)
    if not first <= last <= history.periods:
        raise ValueError(f"periods={first, last} must run forwards within the history's 1 to {history.periods}.")
    return max(first, earliest), last


def _number(value: Any, what: str, finite: bool = True) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number) or (finite and math.isinf(number)):
        raise ValueError(f"{what} must be a finite number, not {value!r}.")
    return number


def _range(pair: Any, name: str) -> tuple[float, float]:
    if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair := list(pair)) != 2:
        raise ValueError(f"The bounds of {name} must be (low, high), not {pair!r}.")
    ends = zip(pair, (-math.inf, math.inf), strict=True)
    low, high = (open_end if end is None else _number(end, f"A bound of {name}", False) for end, open_end in ends)
    if not low < high:
        raise ValueError(f"The bounds of {name} must have low below high, not {low, high}. To hold it, use fix.")
    return low, high


def _initial(initial: str | Sequence[float], environment: Environment) -> str | tuple[float, ...]:
    if isinstance(initial, str) or not isinstance(initial, Iterable):
        return initial_name(str(initial))
    values = tuple(_number(value, "An initial attraction") for value in initial)
    if len(values) != (strategies := len(environment.strategies)):
        raise ValueError(f"initial has {len(values)} numbers for {strategies} strategies. Give one for each.")
    return values


def _learners(model: Model | Sequence[Model], estimator: str) -> tuple[type[Learner], ...]:
    learners = tuple(map(learner_class, model if isinstance(model, list | tuple) else [model]))  # type: ignore[arg-type]
    if len(learners) != 1 and (estimator != "latent-class" or not learners):
        raise ValueError("Name one model, or a list of them with estimator='latent-class'.")
    if len({learner.model_name for learner in learners}) < len(learners):
        raise ValueError("Each theory of a mixture needs its own name. For several types of one, use classes=.")
    if script := next((learner for learner in learners if not learner.scored), None):
        raise ValueError(
            f"{script.model_name} is a script for simulated players, and no theory to fit. Name a learner."
        )
    if scripted := next(filter(is_scripted, learners), None):
        raise ValueError(
            f"{scripted.__name__} overrides choose, so its choices have no likelihood. To change how it chooses, "
            "override logits or probabilities instead."
        )
    return learners


def _entries(spec: Specification, name: str, value: Any) -> dict[str, Any]:
    """A list for a parameter per strategy, as its entries. Where only differences matter they count from the last."""
    if (
        isinstance(value, str)
        or not isinstance(value, Iterable)
        or not (name in spec.keywords and spec.keywords[name].per)
    ):
        return {name: value}
    parameter, labels = spec.keywords[name], spec.environment.strategies
    if len(values := [_number(one, f"Each value of {name}") for one in value]) != len(labels):
        raise ValueError(f"{name} has {len(values)} numbers for {len(labels)} strategies. Give one for each.")
    learner = next(one for one in spec.learners if parameter.name in spec.environment.keywords(one))
    if not spec.environment.level_matters(learner, parameter.name):
        values = [one - values[-1] for one in values[:-1]]
    return {f"{name}[{label}]": one for label, one in zip(labels, values, strict=False)}


def _rules(foregone: str | Sequence[str], classes: int | None, estimator: str, theories: int) -> tuple[str, ...]:
    rules = tuple(pick(rule, FOREGONE_RULES, "foregone-payoff rule") for rule in as_list(foregone) or [""])
    if estimator != "latent-class":
        if classes is not None or len(rules) > 1:
            raise ValueError("Classes, and a foregone-payoff rule for each, need estimator='latent-class'.")
        return rules
    count = (
        whole_number(classes, "classes") if classes is not None else theories if theories > 1 else max(2, len(rules))
    )
    if theories not in (1, count):
        raise ValueError(f"A mixture of {theories} theories has {theories} classes. Leave classes out.")
    if count > MAX_CLASSES or len(rules) not in (1, count):
        raise ValueError(f"Ask for at most {MAX_CLASSES} classes, with one foregone-payoff rule or one for each.")
    return rules * (count // len(rules))


def _varying(spec: Specification, vary: str | Iterable[str]) -> tuple[str, ...]:
    if spec.estimator not in ("random-coefficients", "latent-class"):
        raise ValueError(f"vary is for 'random-coefficients' and 'latent-class'. {spec.estimator!r} sets its own.")
    keywords = spec.keywords
    plurals = {one.name: label for label, one in keywords.items()} | {"initial": "attraction"}
    named = {pick(plurals.get(name, name), keywords, "parameter in vary") for name in as_list(vary)}
    # Fixing a parameter that is named in `vary` fixes its median, which cannot be at the end of its range.
    for name in named & spec.held.keys():
        if spec.held[name] in (*keywords[name].range, *(keywords[name].bounds or ())):
            raise ValueError(f"{name} is held at {spec.held[name]:g}, so it cannot vary. Take it out of vary.")
    return tuple(name for name in keywords if name in named)
