"""The roles and games of a fit, and the learners as they are traced there."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ewa_agents.compiler.rule import CannotPlay, Program, Rule, trace
from ewa_agents.history.codes import Codes, unrepeated
from ewa_agents.history.history import History
from ewa_agents.learners.declarations import Parameter
from ewa_agents.learners.probing import level_matters
from games import Game
from games.arrays import Floats
from games.names import Label

_LEVELS: dict[tuple[Program, Any, str], bool] = {}


class Setting(NamedTuple):
    """One role in one treatment's game."""

    treatment: str
    role: str
    game: Game

    @property
    def strategies(self) -> tuple[Label, ...]:
        return self.game.strategies[self.role]

    @property
    def payoffs(self) -> Floats:
        return self.game.payoffs[self.role]

    def plays_like(self, other: "Setting") -> bool:
        same = (self.role, self.strategies) == (other.role, other.strategies)
        return same and np.array_equal(self.payoffs, other.payoffs)


class Environment:
    """The roles and games of a fit, with a cache of each learner as the compiler traced it in them.

    Every call of `fit` makes its own, and so sees any change that a user has made to a class since the last.

    settings: each role in each treatment, by label. With one role the label is the treatment's name.
    strategy_sets: for each setting, a number that is equal where the role and the strategies are. Learning and lasting
        effects pass only between such settings.
    tiers: for each strategy set, which block of the integral's dimensions its random effects use. Two sets share a
        block unless some subject meets both.
    stand_ins: when an earlier fit is applied to new data, {a new setting: a `fitted` one that has the same payoffs}.
    centre, unit: the mean and the standard deviation of the payoffs, by which the search scales its parameters.
    """

    def __init__(
        self, games: Mapping[str, Game], roles: str | Sequence[str], fitted: Mapping[str, Setting] | None = None
    ) -> None:
        self.roles, fitted = (roles,) if isinstance(roles, str) else tuple(roles), fitted or {}
        self.settings, self.stand_ins = dict(fitted), dict[str, str]()
        labels = {(one.treatment, one.role): label for label, one in fitted.items()}
        plain = len({*self.roles, *(one.role for one in fitted.values())}) == 1
        for new in (
            Setting(name, role, game) for name, game in games.items() for role in self.roles if role in game.roles
        ):
            label = labels.get(new[:2], new.treatment if plain else f"{new.treatment}, {new.role}")
            if label in fitted and fitted[label].strategies != new.strategies:
                raise ValueError(
                    f"{new.role!r} has the strategies {new.strategies} in {new.treatment!r}, but the fit's had "
                    f"{fitted[label].strategies}. Give another game a treatment name of its own."
                )
            if label not in fitted and (same := [own for own, one in fitted.items() if one.plays_like(new)]):
                self.stand_ins[label] = same[0]
            self.settings[label] = new
        self.games = {one.treatment: one.game for one in self.settings.values()}
        sets = {label: (one.role, one.strategies) for label, one in self.settings.items()}
        distinct = list(dict.fromkeys(sets.values()))
        self.strategy_sets = {label: distinct.index(own) for label, own in sets.items()}
        self.tiers = [0] * len(distinct)
        payoffs = np.concatenate([one.payoffs.ravel() for one in self.settings.values()])
        self.centre, self.unit = float(payoffs.mean()), float(payoffs.std() or np.abs(payoffs).max() or 1)
        self._rules: dict[Any, list[Rule]] = {}
        self._keywords: dict[Any, dict[str, Parameter]] = {}

    @classmethod
    def of(cls, history: History, roles: Sequence[str], fitted: Mapping[str, Setting] | None = None) -> Self:
        """The environment of these roles in a history, with its `tiers` worked out."""
        environment = cls(history.games, roles, fitted)
        if len(environment.tiers) > 1:
            sets = np.array([*environment.strategy_sets.values(), -1])[environment.settings_in(history)]
            met = np.array([((sets == k) & (history.choices >= 0)).any(axis=0) for k in range(len(environment.tiers))])
            for k, together in enumerate(met @ met.T):  # a greedy colouring, since each tier adds to the integral
                taken = {environment.tiers[other] for other in np.flatnonzero(together[:k])}
                environment.tiers[k] = min(set(range(k + 1)) - taken)
        return environment

    @property
    def strategies(self) -> tuple[Label, ...]:
        """The strategies, for an option with a number for each. Raises if the settings differ in how many they have."""
        first, *others = self.settings.values()
        if other := next((one for one in others if len(one.strategies) != len(first.strategies)), None):
            raise ValueError(
                f"One list cannot serve the {len(first.strategies)} strategies of {first.role!r} in "
                f"{first.treatment!r} and the {len(other.strategies)} of {other.role!r} in {other.treatment!r}. "
                "Name a rule, or fix each number by its own name."
            )
        return first.strategies

    def settings_in(self, history: History) -> Codes:
        """The number of each round's setting, or −1 in another role. It broadcasts to [period, subject]."""
        numbers = {
            (one.treatment, one.role): k for k, one in enumerate(self.settings.values()) if one.role in self.roles
        }
        table = np.full((len(history.games), max(len(game.roles) for game in history.games.values())), -1)
        for k, (treatment, game) in enumerate(history.games.items()):
            table[k, : len(game.roles)] = [numbers.get((treatment, role), -1) for role in game.roles]
        return table[unrepeated(history.treatments), unrepeated(history.round_roles)]

    def rules(self, learner: Any, given: Collection[str] = (), logit_initials: bool = False) -> list[Rule]:
        """The traced learner in each setting. The options are those of `trace`."""
        if (key := (learner, frozenset(given), logit_initials)) not in self._rules:
            settings = list(self.settings.values())
            rules = [trace(learner, one.game, one.role, given, logit_initials) for one in settings]
            for one, rule in zip(settings[1:], rules[1:], strict=True):
                if list(rule.parameters) != list(rules[0].parameters):
                    raise CannotPlay(
                        f"{learner.__name__} reads other parameters in {one.game.name!r} than in "
                        f"{settings[0].game.name!r}. Keep these games apart."
                    )
            self._rules[key] = rules
        return self._rules[key]

    def keywords(self, learner: Any) -> dict[str, Parameter]:
        """The parameters that the class reads here, and their alternatives."""
        if learner not in self._keywords:
            self._keywords[learner] = learner.declared.available(self.rules(learner)[0].parameters)
        return self._keywords[learner]

    def level_matters(self, learner: Any, name: str) -> bool:
        """Whether a parameter per strategy acts through more than the differences between its entries."""
        rule = self.rules(learner)[0]
        if (key := (rule.needed, (rule.constants.tobytes(), *learner.declared.held.items()), name)) not in _LEVELS:
            first = next(iter(self.settings.values()))
            _LEVELS[key] = level_matters(learner, first.game, first.role, name)
        return _LEVELS[key]
