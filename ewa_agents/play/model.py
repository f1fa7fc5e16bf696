"""One session as a Mesa model, a period per step."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse, repeat
from typing import Any

import mesa
import numpy as np

from ewa_agents.compiler.rule import is_stock, trace_games
from ewa_agents.history.history import History
from ewa_agents.kernels.matching import NETWORK, situations_of
from ewa_agents.kernels.randomness import (
    PERIODS_PER_DRAW,
    Purpose,
    Seed,
    philox_key,
    resolve_seed,
    session_words,
    uniforms,
)
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.values import Values
from ewa_agents.play.cohort import Cohort, Players, no_probabilities
from ewa_agents.play.parts import Games, as_parts, is_in_parts
from ewa_agents.play.scheduler import RematchingScheduler
from ewa_agents.play.timetable import Stage, Timetable, treatment_of
from ewa_agents.populations.seating import Kind, Populations, Seating
from games import Game
from games.arrays import Floats
from games.names import Label, pick, whole_number

ENDLESS = 2**62  # the periods of a model that is given one game


class GameModel(mesa.Model):
    """Each step, every agent chooses (`step`), groups are formed, and every agent learns (`advance`).

    Without scripts, `history` equals session number `session` of `simulate` with the same `rng`. Assign to `game`
    between steps to change the payoffs or the feedback.

    Given a list of `Part`s, it begins each as its first period is played, and is `running` until the last has ended.
    `period` counts through them all, and `part` from 1.

    `datacollector` has the mean payoff and each strategy's share, before the first period and after each.

    compiled: False runs each learner's methods as written, and never traces them, so that `print`, `if` and
        breakpoints work in them.
    """

    def __init__(
        self,
        game: Games,
        populations: Populations,
        matching: Any = "random",
        rng: Seed = None,
        session: int = 1,
        *,
        compiled: bool = True,
    ) -> None:
        self.seed = resolve_seed(rng)
        super().__init__(rng=self.seed)
        parts = as_parts(game, None if is_in_parts(game) else ENDLESS, matching)
        self._timetable, self._compiled = Timetable(parts, populations, compiled), compiled
        self.session, self.period, self.part = whole_number(session, "session"), 0, 1
        self.draws = np.empty(0)  # each seat's uniform number for this period
        self._uniforms = np.empty((0, 0))
        self.results: list[
            tuple[Game, int, int, int, float]
        ] = []  # each seat's game, choice, situation, group and payoff
        self._key = philox_key(self.seed)
        self._games: dict[str, Game] = {}
        self._rounds: list[tuple[Any, ...]] = []
        self._cohorts: list[tuple[Kind, Cohort]] = []
        self._borrowers: list[Values] = []
        self._traits = {source: self._draw_traits(source) for source in self._timetable.sources}
        self._enter(self._timetable.stages[0])
        self.players = [
            kind.rule.learner(self, role=kind.role, seat=seat, foregone=FOREGONE_RULES[rule], **given)
            for kind in self._stage.seating.kinds
            for seat, rule, given in self._seats(kind, _given_names(kind))
        ]
        self._form_cohorts()

        self.mean_payoff = math.nan
        self._chosen: list[int] = []
        self.datacollector = self._collector = mesa.DataCollector(
            {name: name for name in ("period", "mean_payoff")} | self._share_reporters()
        )
        self._collector.collect(self)

    @property
    def game(self) -> Game:
        """The game in play. Another may be assigned between steps, if it has the same roles and strategies."""
        return self._game

    @game.setter
    def game(self, game: Game) -> None:
        seating = self._stage.seating
        seating.game.check_interchangeable(game)
        for kind in seating.kinds:
            if kind.rule.traced:
                trace_games(kind.rule.learner, [seating.game, game], kind.role)
        self._use(game)

    def _use(self, game: Game) -> None:
        if not self._rounds:
            self._games.clear()
        self._game, self._treatment = game, treatment_of(game, self._games)
        for _, cohort in self._cohorts:
            cohort.use([game])

    def step(self) -> None:
        """Play one period."""
        self._check_seats()
        if self.period == self._stage.closing:
            self._begin_next_part()
        number, word = divmod(self.period, PERIODS_PER_DRAW)
        if word == 0 or not len(self._uniforms):
            self._uniforms = uniforms(
                session_words(self._key, Purpose.CHOICE, self.session - 1, number, len(self.players))
            )
        self.draws = self._uniforms[word]
        self._choices, self._scored = np.full(len(self.players), -1, np.int32), self._scored_seats.copy()
        self._hand_back()
        for kind, cohort in self._cohorts:
            if cohort.learner in self._users_classes:  # a user's class may read a global that she changes between steps
                cohort.use([self.game])
            self._choices[kind.seats] = cohort.choose(self.draws[kind.seats])
        self.agents.do("step")
        if (choices := self._choices).min() < 0:
            raise no_probabilities(
                type(self.players[choices.argmin()]), f"subject {choices.argmin() + 1}", self.period + 1
            )

        seats = self.scheduler.groups(self.period + 1)
        situations, groups, payoffs = np.empty_like(choices), np.empty_like(choices), np.empty(len(choices))
        if absent := len(choices) - seats.size:
            situations[:] = groups[:] = -1
        situations[seats], groups[seats] = situations_of(self.game.encoding, choices[seats]), np.arange(seats.shape[1])
        for kind in self._stage.seating.kinds:
            payoffs[kind.seats] = self.game.payoffs[kind.role][choices[kind.seats], situations[kind.seats]]
        if absent:
            choices[groups < 0], payoffs[groups < 0] = -1, 0
        self.period += 1
        self._rounds.append((choices, situations, groups, self._scored, self._treatment))
        outcomes = choices.tolist(), situations.tolist(), (groups + 1).tolist(), payoffs.tolist()
        self.results = list(zip(repeat(self.game), *outcomes))
        self._hand_back()
        for kind, cohort in self._cohorts:
            cohort.learn(0, choices[kind.seats], situations[kind.seats])
        self.agents.do("advance")
        self._chosen, self.mean_payoff = outcomes[0], sum(outcomes[3]) / seats.size
        if self.period == self._timetable.periods:
            self.running = False
        self._collector.collect(self)

    def submit(self, player: Learner, choice: Any, scripted: bool) -> None:
        """Take a player's choice for this period."""
        numbers = self._numbers[player.role]
        try:
            self._choices[player.seat] = numbers[choice]
        except (KeyError, TypeError):
            self._choices[player.seat] = numbers[
                pick(choice, numbers, f"strategy, returned by {type(player).__name__}.choose():")
            ]
        self._scored[player.seat] = player.scored and not scripted

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Mesa calls this when an agent is removed, which is refused for a seated player."""
        if isinstance(agent, Learner) and agent.seat >= 0:
            raise ValueError("A player cannot be removed, since her group would be short. Script her `choose` instead.")
        super().deregister_agent(agent)

    @property
    def history(self) -> History:
        """All that has been played so far. The true parameters are those with which the players were seated."""
        shape = (len(self._rounds), len(self.players))
        choices, situations, groups, scored, treatments = (np.array([row[k] for row in self._rounds]) for k in range(5))
        types = self._timetable.record_types(list(self._games.values()))
        choices, situations, groups = map(np.ndarray.astype, (choices, situations, groups), types)
        traits = self._traits[self._timetable.seating]
        return History(
            dict(self._games),
            choices=choices.reshape(shape),
            situations=situations.reshape(shape),
            groups=groups.reshape(shape),
            treatments=treatments[:, None],
            scored=scored.reshape(shape).astype(bool),
            **self._timetable.describe(traits, self.session - 1, 1, self.period, self.seed),
            trusted=True,
        )

    def _draw_traits(self, seating: Seating) -> Floats:
        block = next(seating.blocks(self.session - 1, self.session)) if seating.is_random else range(1)
        return seating.draw(self.seed, block)[[min(self.session - 1 - block.start, len(block) - 1)]]

    def _enter(self, stage: Stage) -> None:
        self._stage, self.matching, self._scored_seats = stage, str(stage.matching), stage.seating.scored
        self.scheduler = RematchingScheduler(stage.room, self.seed, self.session, stage.origin)
        game = stage.seating.game
        self._numbers = {role: {label: j for j, label in enumerate(own)} for role, own in game.strategies.items()}
        self._use(game)

    def _begin_next_part(self) -> None:
        if self.part == len(self._timetable.stages):
            raise ValueError(f"All {self.period} periods of the parts have been played. Step while model.running.")
        before, stage, self.part = self._stage, self._timetable.stages[self.part], self.part + 1
        self._hand_back()
        if not stage.carry:
            self._cohorts = []
        self._enter(stage)
        for kind in stage.seating.kinds:
            states = kind.rule.learner.declared.states
            names = [name for name in kind.columns if name in states or stage.source is not before.source]
            for seat, _, given in self._seats(kind, names):
                self.players[seat].restart(stage.carry, given)
        if not stage.carry:
            self._form_cohorts()

    def _seats(self, kind: Kind, names: Iterable[str]) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each of its seats, with the number of her foregone-payoff rule and these parameters."""
        traits, parameters = self._traits[self._stage.source][0], kind.rule.learner.declared.parameters
        given = {
            name: traits[kind.columns[name]].T if parameters[name].per else traits[kind.columns[name][0]].tolist()
            for name in names
        }
        for seat in range(kind.seats.start, kind.seats.stop):
            yield seat, int(traits[0, seat]), {name: values[seat] for name, values in given.items()}

    def _form_cohorts(self) -> None:
        self._users_classes = {*filterfalse(is_stock, (kind.rule.learner for kind in self._stage.seating.kinds))}
        for kind in self._stage.seating.kinds if self._compiled else ():
            rules = self._traits[self._stage.source][0, 0, kind.seats].astype(int)
            self._cohorts.append(
                (kind, cohort := Cohort(Players(kind.rule.learner, {}, rules), [self.game], kind.role))
            )
            for place, player in enumerate(self.players[kind.seats]):
                player.stored.join(cohort, place, self._borrowers)

    def _share_reporters(self) -> dict[str, Any]:
        """The share of each role's players who chose each strategy in the last period, of those who played."""
        reporters, start = {}, 0
        for role, size in self._stage.seating.sizes.items():
            for label in (label for source in self._timetable.sources for label in source.game.strategies[role]):
                name = f"{role}: {label}" if len(self.game.roles) > 1 else f"share: {label}"
                reporters[name] = partial(GameModel._share, seats=slice(start, start + size), role=role, label=label)
            start += size
        return reporters

    def _share(self, seats: slice, role: str, label: Label) -> float:
        chosen, strategy = self._chosen[seats], self._numbers[role].get(label)
        played = len(chosen) - (self._stage.room.matching == NETWORK and chosen.count(-1))
        return chosen.count(strategy) / played if played and strategy is not None else math.nan

    def _hand_back(self) -> None:
        """What users have read of their agents, they may have changed."""
        while self._borrowers:
            self._borrowers.pop().hand_back()

    def _check_seats(self) -> None:
        if len(self.agents) != len(self.players):
            seated = sum(isinstance(agent, Learner) for agent in self.agents)
            if seated != len(self.players):
                raise ValueError(
                    f"The model has {seated} learners for {len(self.players)} seats. Players cannot join or leave a "
                    "session: put them in its populations, and script those who should not learn."
                )


def _given_names(kind: Kind) -> list[str]:
    """The parameters that her class is called with. It works out the others itself."""
    declared, population = kind.rule.learner.declared, kind.population
    free = [name for name in kind.columns if declared.twins(name).isdisjoint(declared.held)]
    return [name for name in free if population.joint or not declared.twins(name).isdisjoint(population.set_parameters)]
