"""Who sits where in a session, and each seat's parameters in any session of a run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ewa_agents.compiler.rule import Rule
from ewa_agents.kernels.randomness import Purpose
from ewa_agents.learners.declarations import column_names
from ewa_agents.populations.population import Population, parameters_used
from games import Game
from games.arrays import Floats
from games.names import pick

Types = Population | Sequence[Population]
Populations = Types | Mapping[str, Types]
AGENTS_PER_BLOCK = 2**15


class Kind(NamedTuple):
    """One population in one role, and the seats that its players take."""

    population: Population
    role: str
    rule: Rule
    seats: slice
    columns: Mapping[str, list[int]]  # which traits hold each of its parameters


class Seating:
    """The players of a session, in seats that are numbered role by role, and within a role type by type.

    A seat's traits are the numbers that describe its player. First is her foregone-payoff rule. Then come the
    parameters of all the types, NaN for those that hers lacks. Last are the covariates, named like ":age", with text as
    the position of its level.
    """

    def __init__(self, game: Game, populations: Populations, compiled: bool = True) -> None:
        self.game, self.types = game, all_types(game, populations)
        self.sizes = {role: sum(kind.size for kind in kinds) for role, kinds in self.types.items()}
        self.seats = sum(self.sizes.values())
        self.traits, self.kinds = {"foregone": 0}, list[Kind]()
        for role, populations in self.types.items():
            for population in populations:
                rule, start = population.rule_in(game, role, compiled), self.kinds[-1].seats.stop if self.kinds else 0
                columns = {
                    name: [self.traits.setdefault(c, len(self.traits)) for c in column_names(one, game.payoffs[role])]
                    for name, one in parameters_used(rule).items()
                }
                seats = slice(start, start + population.size)
                self.kinds.append(Kind(population.among(game.strategies[role]), role, rule, seats, columns))
        self._levels = _levels_of_covariates([kind.population for kind in self.kinds])
        self.traits |= {f":{name}": len(self.traits) + k for k, name in enumerate(self._levels)}
        self.is_random = any(kind.population.is_random for kind in self.kinds)

    def blocks(self, first: int, last: int) -> Iterator[range]:
        """The ranges of sessions whose parameters are drawn together, and that cover sessions `first` to `last` − 1.

        They do not depend on the run's length, so neither do a session's players. The first are small, for short runs.
        """
        start, most = 0, max(1, AGENTS_PER_BLOCK // self.seats)
        while start < last:
            length = min(max(1, 15 * start), most)
            if length == most and start + length <= first:
                start += (first - start) // most * most
            if start + length > first:
                yield range(start, start + length)
            start += length

    def draw(self, seed: int, block: range, out: Floats | None = None) -> Floats:
        """The traits [session, trait, seat] of a whole block of sessions."""
        traits = np.empty((len(block), len(self.traits), self.seats)) if out is None else out
        for number, kind in enumerate(self.kinds):
            own = traits[:, :, kind.seats]
            if 1 + sum(map(len, kind.columns.values())) < len(self.traits):
                own.fill(np.nan)
            streams = partial(_stream, seed, block.start, number)
            for name, (drawn, levels) in kind.population.draw_covariates(len(block), streams).items():
                codes = np.searchsorted(self._levels[name], levels)
                own[:, self.traits[f":{name}"]] = codes[drawn] if levels else drawn
            values, own[:, 0] = kind.population.draw(kind.rule, len(block), streams)
            for name, columns in kind.columns.items():
                for column, value in zip(
                    columns, values[name] if isinstance(values[name], list) else [values[name]], strict=True
                ):
                    own[:, column] = value
        return traits

    @property
    def scored(self) -> Any:
        """[seat]: whether her choices are her own, and not a script's."""
        return np.repeat([kind.rule.learner.scored for kind in self.kinds], [k.population.size for k in self.kinds])

    @property
    def learners(self) -> dict[str, Any]:
        """Each class, by a name that no other here has."""
        named: dict[str, Any] = {}
        for learner in dict.fromkeys(kind.rule.learner for kind in self.kinds):
            named[learner.model_name + f" ({len(named) + 1})" * (learner.model_name in named)] = learner
        return named

    def describe(self, traits: Floats, first: int, sessions: int) -> dict[str, Any]:
        """A history's subject columns for these sessions, as views that cost nothing until they are read."""
        roles = np.repeat(np.arange(len(self.sizes), dtype=np.int8), list(self.sizes.values()))
        columns: dict[str, Any] = {
            "session": np.arange(first + 1, first + sessions + 1)[:, None],
            "subject": np.arange(1, self.seats + 1),
            "role": roles,
        }
        if len(self.kinds) > len(self.types):
            kinds = [np.repeat(np.arange(len(of)) + 1, [kind.size for kind in of]) for of in self.types.values()]
            columns["type"] = np.concatenate(kinds)
        names = {learner: name for name, learner in self.learners.items()}
        models = np.array([names[kind.rule.learner] for kind in self.kinds], object)
        columns["model"] = (
            models[:1] if len(names) == 1 else models.repeat([kind.population.size for kind in self.kinds])
        )
        columns |= {name: traits[:, k] for name, k in self.traits.items() if not name.startswith(":")}
        return {name: np.broadcast_to(values, (sessions, self.seats)) for name, values in columns.items()}

    def covariates(self, traits: Floats, sessions: int) -> dict[str, Any]:
        """A history's covariates for these sessions. They are missing for the types that lack them."""
        columns = {}
        for name, levels in self._levels.items():
            values = np.broadcast_to(traits[:, self.traits[f":{name}"]], (sessions, self.seats))
            columns[name] = np.array([*levels, None])[np.nan_to_num(values, nan=-1).astype(int)] if levels else values
        return columns


def all_types(game: Game, populations: Populations) -> dict[str, list[Population]]:
    """The types of every role."""
    if not isinstance(game, Game):
        raise ValueError(f"game must be a Game, not {game!r}. Use load_game(name).")
    types = types_by_role(game, populations)
    if missing := [role for role in game.roles if role not in types]:
        raise ValueError(f"Nobody plays the role {missing[0]!r}. Give a population for each of {game.roles}.")
    return types


def types_by_role(game: Game, populations: Populations) -> dict[str, list[Population]]:
    """The types of each role that is named, in the game's order."""
    named = populations if isinstance(populations, Mapping) else dict.fromkeys(game.roles, populations)
    named = {pick(role, game.roles, "role"): kinds for role, kinds in named.items()}
    types = {role: named[role] for role in game.roles if role in named}
    listed = {role: list(kinds) if isinstance(kinds, Sequence) else [kinds] for role, kinds in types.items()}
    for role, kinds in listed.items():
        if not kinds or not all(isinstance(kind, Population) for kind in kinds):
            raise ValueError(f"The players of {role!r} must be a Population or a list of them, not {types[role]!r}.")
    return listed


def _levels_of_covariates(populations: Sequence[Population]) -> dict[str, list[str]]:
    """Each one's levels in all types together, sorted. A number has none."""
    found: dict[str, list[str]] = {}
    for name, one in (item for population in populations for item in population.checked_covariates.items()):
        if bool(found.setdefault(name, list(one.levels))) != bool(one.levels):
            raise ValueError(f"{name} is text in one population and a number in another. Make it one or the other.")
        found[name] = sorted({*found[name], *one.levels})
    return found


def _stream(seed: int, block: int, population: int, parameter: int) -> np.random.Generator:
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(Purpose.PARAMETERS.value, block, population, parameter))
    )
