"""One type of player, as the controls describe it, and its table in a scenario."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, Self

from ewa_agents import EWAAgent, Learner, Parameter, learner_class
from ewa_agents.learners.declarations import Strategy
from ewa_agents.published import CENTIPEDE_SHARES, HETEROGENEITY
from ewa_lab.dashboard.figures import figure
from ewa_lab.dashboard.theories import (
    Theory,
    generalisations,
    headline_of,
    is_held,
    parameters_in,
    split_add_ons,
    title_of,
)
from games import Game
from games.expectations import regrets

PopulationTable = dict[str, Any]  # as a scenario file holds it
WILCOX = dict(zip(HETEROGENEITY, ("all alike", "a little different", "very different"), strict=True))
PUBLISHED = {level: f"Wilcox {level}: {meaning}" for level, meaning in WILCOX.items()}
PUBLISHED["centipede-clusters"] = "Centipede: the two clusters"


def published_for(game: Game) -> dict[str, str]:
    """The published populations that can play this game, with their titles."""
    shape = {role: len(own) for role, own in game.strategies.items()}
    if (shape == {"row": 2, "column": 2} or list(shape.values()) == [2]) and game.group_size == 2:
        return {level: PUBLISHED[level] for level in WILCOX}
    if shape == {role: len(shares) for role, shares in CENTIPEDE_SHARES.items()}:
        return {name: title for name, title in PUBLISHED.items() if name not in WILCOX}
    return {}


@dataclass(frozen=True)
class PlayerType:
    """A theory with its add-ons, the user's own values, and how much the players differ.

    `values` are keyed by `Parameter`, so a value carries over to each theory that shares the parameter. While a
    `published` population plays, these settings are kept but unused, and `edits` are the user's changes to it.
    """

    base: Theory
    values: Mapping[Parameter, float]
    add_ons: tuple[str, ...] = ()
    spread: float = 0.0
    foregone: str = "average"
    published: str = ""
    edits: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def usual(cls, theory: Theory, game: Game, role: str) -> Self:
        """The defaults, with λ scaled to the game: a typical mistake is a twentieth as likely as the best reply."""
        losses, (base, add_ons) = regrets(game, role), split_add_ons(theory)
        lam = float(f"{3 / losses[losses > 0].mean():.1g}") if losses.any() else 1.0
        return cls(base, {Learner.lam: lam}, add_ons)

    @property
    def theory(self) -> Theory:
        return EWAAgent if self.published else learner_class(self.base, *self.add_ons)

    @property
    def preset(self) -> str:
        """Its key in the menu, or "" if it has none."""
        return "" if self.edits else self.published or self.base.model_name

    @property
    def title(self) -> str:
        if not self.published:
            return title_of(self.theory)
        return f"Edited from {PUBLISHED[self.published].partition(':')[0]}" if self.edits else PUBLISHED[self.published]

    def numbers(self, game: Game, role: str) -> dict[str, Parameter]:
        """The parameters that get a slider."""
        return {name: one for name, one in parameters_in(self.theory, game, role).items() if not one.per}

    def arrays(self, game: Game, role: str) -> dict[str, Parameter]:
        """The parameters with a value for each strategy, except initial attractions and lasting effects."""
        read = {name: one for name, one in parameters_in(self.theory, game, role).items() if one.per}
        return {
            name: one
            for name, one in read.items()
            if not (name in Learner.declared.parameters or isinstance(one, Strategy))
        }

    def set_by_hand(self, game: Game, role: str) -> dict[str, float]:
        """The values that the user controls: those that neither the theory, a paper nor the game decides."""
        if self.published:
            return {name: value for name, value in self.edits.items() if name != "foregone"}
        free = {name: one for name, one in self.numbers(game, role).items() if not is_held(self.theory, name)}
        values = {name: self.values.get(one, one.default) for name, one in (free | self.arrays(game, role)).items()}
        return {name: value for name, value in values.items() if not callable(value)}

    def freeing(self, name: str) -> Theory | None:
        """The narrowest theory that includes this one and does not hold the parameter."""
        return next((wider for wider in generalisations(self.base) if not is_held(wider, name)), None)

    def with_value(self, name: str, value: float, game: Game, role: str) -> Self:
        """Setting a parameter that the theory holds fixed switches to a more general theory, with the same values."""
        if self.published:
            return replace(self, edits={**self.edits, name: value})
        declared, base, values = self.theory.declared, self.base, dict(self.values)
        if name not in self.numbers(game, role) | self.arrays(game, role):
            return self  # it is another role's or theory's
        if is_held(self.theory, name):
            if (wider := self.freeing(name)) is None:
                raise ValueError(f"{self.title} holds {declared.parameters[name].symbol} fixed. Choose another theory.")
            in_force = declared.solved({**self.set_by_hand(game, role), **declared.held})
            freed = [one for one in in_force if is_held(base, one) and not is_held(wider, one)]
            base, values = wider, values | {declared.parameters[one]: float(f"{in_force[one]:.12g}") for one in freed}
        return replace(self, base=base, values=values | {declared.parameters[name]: value})

    def with_foregone(self, rule: str) -> Self:
        return replace(self, edits={**self.edits, "foregone": rule}) if self.published else replace(self, foregone=rule)

    def varying(self, game: Game, role: str) -> dict[str, Parameter]:
        """The parameters that the spread varies. The headline one stays common, so that a fit has one true value."""
        free = self.set_by_hand(game, role).keys() - {headline_of(self.theory)}
        return {
            name: one
            for name, one in self.numbers(game, role).items()
            if name in free and ((one.bounds or one.range) == (0, 1) or one is Learner.lam)
        }

    def table(self, game: Game, role: str) -> PopulationTable:
        if self.published in WILCOX:
            source = "wilcox-pennies" if len(game.roles) == 2 else "wilcox-stag-hunt"
            return {"preset": source, "heterogeneity": self.published, **self.edits}
        if self.published:
            return {"preset": self.published, **self.edits}
        values: PopulationTable = dict(self.set_by_hand(game, role))
        self._check_held_alternatives(values)
        strategies = len(game.strategies[role])
        for name in self.arrays(game, role).keys() & values.keys():
            values[name] = [values[name]] + [0.0] * (strategies - 1)
        for name, parameter in self.varying(game, role).items() if self.spread else ():
            centre, weight = values[name], 8 / self.spread**2
            if parameter is Learner.lam and centre > 0:
                values[name] = {"distribution": "lognorm", "s": self.spread, "scale": centre}
                if "attractions" in parameters_in(self.theory, game, role):
                    leaning = {"distribution": "norm", "scale": float(f"{self.spread / centre:.4g}")}
                    values["attractions"] = [leaning] * strategies
            elif 0 < centre < 1:
                a, b = round(centre * weight, 6), round((1 - centre) * weight, 6)
                values[name] = {"distribution": "beta", "a": a, "b": b}
        return {"preset": self.theory, **values, "foregone": self.foregone}

    def _check_held_alternatives(self, values: PopulationTable) -> None:
        """Refuse values at which a held reparametrisation, such as η, is undefined, in terms of the page's sliders."""
        declared = self.theory.declared
        for name, alternative in declared.alternatives.items():
            if name in declared.held and not alternative.valid(SimpleNamespace(**{**values, **declared.held})):
                derived = declared.parameters[alternative.replaces].symbol
                given = ", ".join(f"{declared.parameters[one].symbol} = {figure(v)}" for one, v in values.items())
                raise ValueError(
                    f"{self.title} works {derived} out from the other parameters, and cannot at {given}. "
                    f"Choose another value, or move {derived} first to set it yourself."
                )
