"""The narrower models that a specification contains."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from estimation.specification.covariates import owner_of
from estimation.specification.specification import Specification
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.library import restrictions_of


def contained_specifications(spec: Specification) -> list[Specification]:
    """The model's special cases, and the same model with less that differs between subjects or treatments."""
    narrower = without_additions(spec)
    if len(spec.models) == 1:
        narrower += [_holding(spec, held) for held in restrictions_of(spec.learner) if _allows(spec, held)]
    if spec.vary or spec.classes > 1:
        narrower += map(pooled_specification, [spec] * len(spec.models), range(len(spec.models)))
    if len(spec.vary) == 2:  # with more, there are too many subsets to fit
        narrower += [_without(spec, f"{name}_sd".__eq__) for name in spec.vary]
    if spec.by and not any("[" in name for name in (*spec.fix, *spec.bounds)):
        narrower.append(replace(spec, by=()))
    return narrower


def without_additions(spec: Specification) -> list[Specification]:
    """The model with each parameter that has a neutral value held there, as without one of its add-ons.

    The model without its covariates is among them.
    """
    plain = [without_covariates(spec)] if spec.covariates else []
    if len(spec.models) > 1:
        return plain
    keywords = spec.environment.keywords(spec.learner).values()
    restrictions = [{one.label: one.neutral} for one in keywords if one.neutral is not None]
    return plain + [_holding(spec, held) for held in restrictions if _allows(spec, held)]


def without_covariates(spec: Specification) -> Specification:
    return replace(_without(spec, lambda name: ":" in base_name(name)), covariates={})


def pooled_specification(spec: Specification, number: int = 0) -> Specification:
    """The same model, or one theory of a mixture, with nothing varying between subjects."""
    common = _without(spec.of_class(number), lambda name: base_name(name).endswith("_sd") or spec.names_a_class(name))
    return replace(common, estimator="pooled", foregone=spec.foregone[number : number + 1], nodes=None)


def _allows(spec: Specification, held: Mapping[str, float]) -> bool:
    ranges = {name: (value, value) for name, value in spec.held.items()} | dict(spec.bounds)
    within = all(low <= held.get(base_name(name), low) <= high for name, (low, high) in ranges.items())
    return within and not held.keys() <= spec.held.keys()


def _holding(spec: Specification, held: Mapping[str, float]) -> Specification:
    names = {twin for name in held for twin in spec.learner.declared.twins(name)}
    narrower = _without(spec, lambda name: owner_of(name) in names)
    return replace(narrower, fix=dict(sorted({**narrower.fix, **held}.items())))  # equal however it was reached


def _without(spec: Specification, dropped: Callable[[str], bool]) -> Specification:
    """With no option on the names that are `dropped`. A parameter stops varying when its spread is."""
    vary = tuple(name for name in spec.vary if not dropped(f"{name}_sd"))
    return replace(
        spec,
        fix={name: value for name, value in spec.fix.items() if not dropped(name)},
        bounds={name: pair for name, pair in spec.bounds.items() if not dropped(name)},
        by=tuple(name for name in spec.by if not dropped(name)),
        vary=vary,
        covariates={name: own for name, own in spec.covariates.items() if not dropped(name)},
        correlated=spec.correlated and bool(vary),
    )
