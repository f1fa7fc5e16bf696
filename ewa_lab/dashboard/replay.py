"""Replay one player's recorded rounds through a new agent, so that any period's update can be explained."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import mesa

from ewa_agents import History, Learner, Outcome
from ewa_lab.dashboard.theories import Theory
from games import Game


class Player(NamedTuple):
    """How one player learns."""

    theory: Theory
    parameters: Mapping[str, Any]
    foregone: str


class LastPayoffs(Learner):
    """Her attractions are the last round's payoffs, as her foregone-payoff rule has them."""

    def learn(self, outcome: Outcome) -> None:
        self.attractions = outcome.payoffs


class Replayer:
    def __init__(self, player: Player, seat: int) -> None:
        self._player, self._seat = player, seat
        self._agent: Learner | None = None
        self._period = 0
        self._part: int | None = None

    def after(self, history: History) -> Learner:
        """The agent at the end of `history`. It learns only the new rounds, or starts again if `history` is shorter."""
        games, seat = list(history.games.values()), self._seat
        if self._agent is None or self._period > history.periods:
            first = games[history.first_treatments[seat] if history.periods else 0]
            self._agent, self._period, self._part = self._fresh(first, first.roles[history.roles[seat]]), 0, None
        arrays = history.parts, history.treatments, history.choices, history.situations
        for part, game, choice, situation in zip(*(own[self._period :, seat].tolist() for own in arrays), strict=True):
            if max(choice, situation) < 0:
                continue
            if self._part not in (None, part):
                self._agent = self._carried(self._agent, games[game], history.carries.get(part, 0.0))
            self._agent.model.game, self._part = games[game], part
            if min(choice, situation) >= 0:
                self._agent.observe(choice, situation)
        self._period = history.periods
        return self._agent

    def _fresh(self, game: Game, role: str) -> Learner:
        model: Any = mesa.Model(rng=0)
        model.game = game
        return self._player.theory(model, role=role, foregone=self._player.foregone, **self._player.parameters)

    def _carried(self, agent: Learner, game: Game, carry: float) -> Learner:
        """The agent at the start of a new part. Each state is carry × its last value + (1 − carry) × its first."""
        fresh = self._fresh(game, agent.role)
        for name in agent.declared.states if carry else ():
            setattr(agent, name, carry * getattr(agent, name) + (1 - carry) * getattr(fresh, name))
        return agent if carry else fresh
