"""The players of one role: their class, and their parameters as numbers, per-agent values or distributions."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ewa_agents.compiler.rule import Rule, is_stock, trace, untraced
from ewa_agents.learners.declarations import Parameter, Strategy
from ewa_agents.learners.foregone import rule_numbers
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.library import Model, is_scripted, learner_class
from ewa_agents.play.cohort import Players
from ewa_agents.populations.covariates import Covariate, Term, shifted
from ewa_agents.populations.distributions import draw_from, is_distribution
from games import Game
from games.arrays import Floats
from games.names import Label, pick, whole_number

Streams = Callable[[int], np.random.Generator]
_POSITIONAL = ("delta", "phi", "kappa", "lam", "n0", "attractions", "foregone")


@dataclass(frozen=True, eq=False, init=False)
class Population:
    """`size` players of one role in one session.

    The keywords are the parameters of `agent_class`, a `Learner` subclass or a model's name. By default that is EWA:
    `Population(size, delta, phi, kappa, lam, n0, attractions, foregone)`. A parameter is a number, a SciPy distribution
    (drawn for each agent in each session) or one value per agent. `attractions`, and any other parameter per
    strategy, is a list of such.

    foregone: "last", "clairvoyant" or "average", or one of them per agent.
    joint: `joint(count, rng)` returns {parameter: `count` values}, which replace the keywords, for parameters that
        are drawn together. A parameter per strategy is [strategy, agent].
    covariates: {name: a distribution, one number or text, one for each agent, or {level: its chance}}.
    coefficients: their effects, named as a fit names them: {"lam:age": 0.1, "lam:gender[F]": -0.5}. Each is added on
        the parameter's logit or log scale. A number counts from its mean in this population.
    """

    size: int
    agent_class: type[Learner]
    parameters: Mapping[str, Any]  # those that were given
    foregone: str | Sequence[str]
    joint: Callable[[int, np.random.Generator], Mapping[str, Any]] | None
    covariates: Mapping[str, Any]
    coefficients: Mapping[str, float]

    def __init__(
        self,
        size: int,
        *values: Any,
        agent_class: Model | None = None,
        joint: Callable[[int, np.random.Generator], Mapping[str, Any]] | None = None,
        covariates: Mapping[str, Any] | None = None,
        coefficients: Mapping[str, float] | None = None,
        parameters: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        learner, positional = learner_class(agent_class or "ewa"), dict(zip(_POSITIONAL, values, strict=False))
        if len(values) > len(_POSITIONAL) or positional.keys() & keywords.keys():
            raise ValueError(f"After its size a population takes {', '.join(_POSITIONAL)}, each at most once.")
        keywords |= positional
        foregone, declared = keywords.pop("foregone", "average"), learner.declared
        # `dataclasses.replace` passes the old parameters, which give way to the new ones and to their twins.
        kept = {name: value for name, value in (parameters or {}).items() if declared.twins(name).isdisjoint(keywords)}
        given = declared.checked(kept | keywords, learner.model_name)
        given = {name: value for name, value in given.items() if name not in declared.held}
        size = whole_number(size, "A population's size")
        vars(self).update(size=size, agent_class=learner, parameters=given, foregone=foregone, joint=joint)
        self._set_covariates(covariates, coefficients)

        rule_numbers(foregone, size)
        for name, value in given.items():
            if isinstance(declared.keywords[name], Strategy) and isinstance(value, Label):
                continue  # only a game can tell whether it names a strategy
            if declared.keywords[name].per and not isinstance(value, Sequence | np.ndarray):
                raise ValueError(f"{name} must be a list with one entry for each strategy, such as [15, 0].")
            for entry in value if declared.keywords[name].per else [value]:
                if not is_distribution(entry):
                    self._numbers(declared.keywords[name], entry)
        if not self.is_random:
            self._completed({name: value for name, value in given.items() if not declared.keywords[name].per}, {})

    @classmethod
    def preset(cls, model: Model, size: int, **parameters: Any) -> Self:
        """Players of a model such as "belief", "self-tuning" or "ewa+habit", with its other parameters as given."""
        learner = learner_class(model)
        if parameters.get("agent_class") is None:
            parameters["agent_class"] = learner
            return cls(size, **parameters)
        if clash := [name for name in parameters if name in learner.declared.held]:
            raise ValueError(f"{learner.model_name} holds {clash[0]}. Leave it out, or use a wider model.")
        parameters |= learner.declared.held
        return cls(size, **parameters)

    def replace(self, **changes: Any) -> Self:
        """A copy with these keywords changed."""
        return replace(self, **changes)

    def __getattr__(self, name: str) -> Any:
        """A parameter as it was given, held or left to its default. None where that depends on something else."""
        declared = vars(self)["agent_class"].declared if "agent_class" in vars(self) else None
        if declared is None or name not in declared.keywords:
            raise AttributeError(f"This population has no parameter {name!r}.")
        given, parameter = {**declared.held, **self.parameters}, declared.keywords[name]
        if name in given or parameter.per or callable(parameter.default) or len(declared.twins(name)) > 1:
            return given.get(name)
        return parameter.default

    @property
    def is_random(self) -> bool:
        """Whether any parameter or covariate is drawn from a distribution, so that sessions have different players."""
        keywords = self.agent_class.declared.keywords
        entries = (
            entry
            for name, value in self.parameters.items()
            for entry in (value if keywords[name].per and not isinstance(value, Label) else [value])
        )
        drawn = any(covariate.is_random for covariate in self.checked_covariates.values())
        return self.joint is not None or drawn or any(map(is_distribution, entries))

    @property
    def set_parameters(self) -> set[str]:
        """The names of the parameters that were given, or that a covariate moves."""
        return {*self.parameters, *(term.parameter for term in self._terms)}

    def among(self, strategies: Sequence[Label]) -> Self:
        """A copy in which a parameter that names one of these strategies is given as numbers."""
        keywords = self.agent_class.declared.keywords
        named = {
            n: keywords[n].among(strategies, v) for n, v in self.parameters.items() if isinstance(keywords[n], Strategy)
        }
        return self.replace(**named) if named else self

    def rule_in(self, game: Game, role: str, compiled: bool = True) -> Rule:
        """The class as the compiler traced it for this role. Raises if these players cannot take the role."""
        rule = (trace if compiled or is_stock(self.agent_class) else untraced)(self.agent_class, game, role)
        strategies, declared = game.strategies[role], self.agent_class.declared
        for name in sorted(self.set_parameters):
            if declared.twins(name).isdisjoint(used := parameters_used(rule)):
                raise ValueError(
                    f"{self.agent_class.model_name} never reads {name}. It has: {', '.join(used) or 'none'}."
                )
        for name, value in self.among(strategies).parameters.items():
            if declared.keywords[name].per and len(value) != len(strategies):
                raise ValueError(
                    f"{name} has {len(value)} entries, but {role!r} has {len(strategies)} strategies. "
                    f"Give one for each of {list(strategies)}."
                )
        return rule

    def draw(self, rule: Rule, sessions: int, streams: Streams) -> tuple[dict[str, Any], Any]:
        """Draw the players of `sessions` sessions: {parameter: values}, and their foregone-payoff rules' numbers.

        Each array broadcasts to [session, agent], and a parameter per strategy is a list of such arrays. `streams(k)`
        gives the k-th stream of random numbers.
        """
        shape, keywords, values = (sessions, self.size), self.agent_class.declared.keywords, dict[str, Any]()
        for name, value in self.parameters.items():
            first, entries = self._first_stream(name), value if keywords[name].per else [value]
            drawn = [
                draw_from(one, shape, streams(first + j)) if is_distribution(one) else one
                for j, one in enumerate(entries)
            ]
            values[name] = drawn if keywords[name].per else drawn[0]
        rules = rule_numbers(self.foregone, self.size)
        for name, together in (self.joint(sessions * self.size, streams(0)) if self.joint else {}).items():
            if (name := pick(name, [*keywords, "foregone"], "parameter")) == "foregone":
                rules = rule_numbers(together, sessions * self.size).reshape(shape)
            else:
                values = {k: v for k, v in values.items() if k not in self.agent_class.declared.twins(name)}
                values[name] = np.reshape(together, (-1, *shape) if keywords[name].per else shape)
        covariates, strategies = self.draw_covariates(sessions, streams), rule.program.probabilities.size
        for name in dict.fromkeys(term.parameter for term in self._terms):
            shift = sum(
                t.effect(self.checked_covariates[t.covariate], covariates[t.covariate][0])
                for t in self._terms
                if t.parameter == name
            )
            moved = shifted(keywords[name], values[name] if name in values else rule.defaults[name], np.asarray(shift))
            values[name] = np.broadcast_to(moved, shape)
        values = self._completed(values, rule.defaults, shape)
        for name, value in values.items():
            if keywords[name].per and not isinstance(value, list):
                values[name] = list(np.broadcast_to(value, strategies))
        return values, rules

    def draw_covariates(self, sessions: int, streams: Streams) -> dict[str, tuple[Any, tuple[str, ...]]]:
        """Draw {covariate: (values [session, agent], levels)}. For text, the values are positions among the levels."""
        return {
            name: (one.draw((sessions, self.size), streams(_stream_of(f":{name}"))), one.levels)
            for name, one in self.checked_covariates.items()
        }

    def players(self, game: Game, role: str, rng: np.random.Generator) -> Players:
        """One session's players, with a number drawn for each parameter of each."""
        values, rules = self.among(game.strategies[role]).draw(self.rule_in(game, role), 1, lambda k: rng)
        keywords = self.agent_class.declared.keywords

        def each(value: Any) -> Any:
            return np.broadcast_to(value, (1, self.size))[0]

        drawn = {name: np.array([*map(each, v)]) if keywords[name].per else each(v) for name, v in values.items()}
        return Players(self.agent_class, drawn, each(rules))

    def _set_covariates(self, covariates: Any, coefficients: Any) -> None:
        if not isinstance(covariates, Mapping | None) or not isinstance(coefficients, Mapping | None):
            raise ValueError('Give them by name, as in covariates={"age": [20, 30]}, coefficients={"lam:age": 0.1}.')
        covariates, coefficients, declared = dict(covariates or {}), dict(coefficients or {}), self.agent_class.declared
        checked = {name: Covariate.of(name, given, self.size) for name, given in covariates.items()}
        terms = [Term.of(name, value, checked, declared) for name, value in coefficients.items()]
        vars(self).update(covariates=covariates, coefficients=coefficients, checked_covariates=checked, _terms=terms)
        if taken := sorted(checked.keys() & {*declared.keywords, "type", "model", "foregone"}):
            raise ValueError(f"A covariate cannot be called {taken[0]!r}, which the players have already. Rename it.")
        for name in {term.parameter for term in terms} - self.parameters.keys():
            if name in declared.alternatives or not declared.twins(name).isdisjoint(self.parameters):
                twins = " or ".join(sorted(declared.twins(name) - {name}))
                raise ValueError(f"A covariate moves {name}, so give {name} a value, and leave out {twins}.")

    def _completed(self, given: Mapping[str, Any], defaults: Mapping[str, Any], drawn: Any = None) -> dict[str, Any]:
        declared = self.agent_class.declared
        values: dict[str, Any] = {name: np.float64(value) for name, value in declared.held.items()}
        for name, value in given.items():
            parameter = declared.keywords[name]
            values[name] = (
                [self._numbers(parameter, v, drawn) for v in value]
                if parameter.per
                else self._numbers(parameter, value, drawn)
            )
        missing = {name: one for name, one in declared.parameters.items() if declared.twins(name).isdisjoint(values)}
        return declared.solved(
            values | {name: defaults.get(name, one.default) for name, one in missing.items()}, check=True
        )

    def _numbers(self, parameter: Parameter, value: Any, drawn: tuple[int, int] | None = None) -> Floats:
        values = parameter.checked(value, drawn is not None and np.ndim(value) == 2)
        if values.shape not in ((), (self.size,), drawn):
            raise ValueError(
                f"{parameter.name} has {values.size} values for {self.size} agents. Give one number, or one for each."
            )
        return values

    def _first_stream(self, name: str) -> int:
        """The number of the random stream from which a parameter is drawn.

        EWA's parameters are numbered in order, as in the first release, so that a seed keeps giving the same players.
        Any other has a hash of its name.
        """
        declared, number = self.agent_class.declared, 1
        given = {**declared.held, **self.parameters}
        for listed in (*_POSITIONAL[:-1], "effects"):
            twins = declared.twins(listed)
            if name in twins:
                return number
            if listed in ("attractions", "effects"):
                number += len(self.parameters.get(listed, ()))
            else:
                number += len(twins) == 1 or not twins.isdisjoint(given)
        return _stream_of(name)


def parameters_used(rule: Rule) -> dict[str, Parameter]:
    """The parameters that the class reads. One that overrides `choose` may read any that it declares."""
    return dict(rule.learner.declared.parameters) if is_scripted(rule.learner) else rule.parameters


def _stream_of(name: str) -> int:
    return (1 + zlib.crc32(name.encode())) * 2**24
