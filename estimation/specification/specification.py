"""The `Specification`: which model is fitted to whose choices, and what may differ between subjects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from estimation.specification.covariates import (
    Covariate,
    labels_in,
    owner_of,
)
from estimation.specification.environment import Environment
from estimation.specification.initial import in_logits
from estimation.specification.stretches import CARRY, Mask, Stretches, find_stretches, first_meetings
from ewa_agents.history.gaps import scored_and_stale
from ewa_agents.history.history import History
from ewa_agents.learners.declarations import Parameter
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.learner import Learner

# Each estimator is a statement of what varies between subjects. A learner's hints say it for random coefficients.
ESTIMATORS: dict[str, tuple[str, ...]] = {
    "pooled": (),
    "individual": (),
    "lognormal": ("lam",),
    "random-effects": ("effect",),
    "mixed": ("lam", "effect"),
    "auto": ("lam", "effect"),  # to start with
    "random-coefficients": (),
    "latent-class": (),
}
MIXTURE_SEPARATOR = " or "  # in a name such as "belief or reinforcement"


@dataclass(frozen=True)
class Specification:
    """The arguments of `fit`, checked and in one standard form.

    role, model: names, such as "row and column" and "ewa+habit".
    foregone: the foregone-payoff rule of each latent class. A fit without latent classes has one.
    periods: the first and the last that are scored.
    known: the `Learner` of each theory in `model`. It is empty where a saved fit was loaded without the user's class.
    coding: how each covariate was centred or turned into dummies.
    """

    role: str
    model: str
    estimator: str
    foregone: tuple[str, ...]
    initial: str | tuple[float, ...]
    periods: tuple[int, int]
    fix: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]
    by: tuple[str, ...]
    vary: tuple[str, ...]
    correlated: bool
    nodes: int | None
    known: tuple[type[Learner], ...] = field(compare=False, repr=False)
    environment: Environment = field(compare=False, repr=False)
    carry: float | str | None = None
    covariates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coding: tuple[Covariate, ...] = ()
    smooth: bool = False  # whether each parameter per strategy is a curve

    @property
    def roles(self) -> tuple[str, ...]:
        return self.environment.roles

    @property
    def models(self) -> list[str]:
        return theories_in(self.model)

    @property
    def classes(self) -> int:
        return len(self.foregone)

    @property
    def class_names(self) -> list[str]:
        return self.models if len(self.models) > 1 else [f"type {k + 1}" for k in range(self.classes)]

    @property
    def learners(self) -> tuple[type[Learner], ...]:
        """The `Learner` of each latent class."""
        if not self.known:
            raise ValueError(f"This needs the class {self.model}, which no file holds. Use load_result(..., model=).")
        return self.known * (self.classes // len(self.known))

    @property
    def learner(self) -> type[Learner]:
        return self.learners[0]

    @property
    def held(self) -> dict[str, float]:
        """What the model or the user holds fixed."""
        return {**(self.known[0].declared.held if len(self.known) == 1 else {}), **self.fix}

    @cached_property
    def keywords(self) -> dict[str, Parameter]:
        """Every parameter of its learners, and every alternative, by the name that a fit gives it."""
        found = [one for learner in self.learners for one in self.keywords_of(learner).values()]
        first = {one.label: one for one in reversed(found)}  # of theories that share a name
        return {one.label: first[one.label] for one in found}

    def keywords_of(self, learner: type[Learner]) -> dict[str, Parameter]:
        """One learner's parameters under the names that it declares, and `carry` where that is estimated."""
        return self.environment.keywords(learner) | ({"carry": CARRY} if self.carry == "free" else {})

    def scored_and_stale(self, history: History, stretches: Stretches | None = None) -> tuple[Mask, Mask]:
        """[period, subject]: the choices that are scored, and those that follow gaps too closely."""
        scored, stale = scored_and_stale(history, self.roles[0], self.periods)
        for more, also_stale in (scored_and_stale(history, role, self.periods) for role in self.roles[1:]):
            scored, stale = scored | more, stale | also_stale
        if in_logits(self.initial) and history.has_parts:  # a later game's first period is used up as well
            first = first_meetings(stretches or find_stretches(history, self.environment, self.carry))
            scored[first.starts, first.subjects] = stale[first.starts, first.subjects] = False
        return scored, stale

    def names_a_class(self, name: str) -> bool:
        """Whether a name such as `delta[type 1]` refers to one latent class."""
        return self.classes > 1 and not set(labels_in(name)).isdisjoint(self.class_names)

    def of_class(self, number: int) -> Self:
        """The specification of one theory of a mixture, with only the options that apply to it."""
        if len(self.models) == 1:
            return self
        learner, others = self.learners[number], set(self.models) - {self.models[number]}

        def applies(name: str) -> bool:
            return is_free_in(learner, self.environment, name) and others.isdisjoint(labels_in(name))

        return replace(
            self,
            model=self.models[number],
            known=(learner,),
            fix={name: value for name, value in self.fix.items() if applies(name)},
            bounds={name: pair for name, pair in self.bounds.items() if applies(name)},
            by=tuple(filter(applies, self.by)),
            vary=tuple(filter(applies, self.vary)),
            covariates={name: own for name, own in self.covariates.items() if applies(name)},
        )


def theories_in(model: str) -> list[str]:
    return model.split(MIXTURE_SEPARATOR)


def is_free_in(learner: type[Learner], environment: Environment, name: str) -> bool:
    """Whether the class has the parameter that an option names, and does not hold it."""
    if (name := owner_of(name)) == "carry":
        return True
    own = [one.name for one in environment.keywords(learner).values() if name in (one.label, one.name)]
    return not all(map(learner.declared.holds, own))


def default_vary(spec: Specification, estimator: str) -> tuple[str, ...]:
    """What the estimator lets vary, less what is held. λ and the attractions vary even about a fixed median."""
    hints, declared, wanted = spec.learner.search_hints, spec.learner.declared, set(ESTIMATORS[estimator])
    if estimator == "random-coefficients":
        numbers = [name for name, one in declared.parameters.items() if not one.per]
        wanted = set(hints.random_coefficients or [*numbers, "attraction"]) - hints.cannot_vary(spec)
    fixed = {twin for name in spec.held for twin in declared.twins(base_name(name))} - {"lam", "attraction"}
    return tuple(name for name in spec.keywords if name in wanted - fixed)
