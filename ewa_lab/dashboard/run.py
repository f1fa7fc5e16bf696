"""A session of the real `GameModel`, in which a student may take a seat."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_agents import GameModel, History, Learner, Population
from ewa_agents.play.matchings import SAME, Matching
from ewa_agents.play.networks import Network, Shape
from ewa_lab.dashboard.replay import Player
from ewa_lab.dashboard.session import Session
from ewa_lab.dashboard.setup import Setup
from ewa_lab.dashboard.theories import Theory, is_held, parameters_in, title_of
from games.names import pick

MAX_PERIODS = 2_000
Probabilities = dict[str, NDArray[np.float32]]  # for each role, [player, strategy]


class Run(Session):
    """Going back shows an earlier part of the history: the model stays at the last period played.

    student: the number of the role in which a student sits, if one does.
    picks: the numbers of the strategies that she chose.
    truth: each agent's parameters. Of one that has a value for each strategy, the first.
    """

    noun = "agent"

    def __init__(self, setup: Setup, student: int | None = None, picks: tuple[int, ...] = (), period: int = 0) -> None:
        self.setup, self.student, self.picks = setup, student, picks
        self.model = self._new_model()
        super().__init__(self.model.history)
        drawn = [self._parameters_of(agent) for agent in self.model.players]
        self.truth = pd.DataFrame([{name: np.ravel(value)[0] for name, value in own.items()} for own in drawn])
        self._players = [
            Player(type(agent), {name: own[name] for name in own if not is_held(type(agent), name)}, agent.foregone)
            for agent, own in zip(self.model.players, drawn, strict=True)
        ]
        if len({player.theory for player in self._players}) > 1:
            self.theory_titles = [title_of(player.theory) for player in self._players]
        if len(setup.parts) > 1:
            starts = accumulate((part.periods for part in setup.parts[:-1]), initial=0)
            self.parts = {start: str(number) for number, start in enumerate(starts, start=1)}
        self._probabilities: list[Probabilities] = []
        self._replay = self._probabilities_by_period()
        self.go_to(period)

    @property
    def last_period(self) -> int:
        return self._length if self.seat is None else len(self.picks)

    @property
    def end(self) -> int:
        return min(self.last_period, max(self.model.period, self.setup.periods, len(self.picks)))

    @property
    def matching(self) -> Matching:
        """The matching of the part on show."""
        begun = [part for part, start in zip(self.setup.parts, self.parts or [0], strict=False) if start < self.period]
        return next((part.matching for part in reversed(begun) if part.matching != SAME), self.setup.matching)

    @property
    def network(self) -> Network | None:
        if isinstance(matching := self.matching, Shape):
            return matching.for_sizes({role: len(own) for role, own in self.seats.items()})
        return matching if isinstance(matching, Network) else None

    @property
    def is_over(self) -> bool:
        return self.period >= self._length

    @property
    def _length(self) -> int:
        return min(MAX_PERIODS, self.setup.periods) if self.setup.parts else MAX_PERIODS

    def player(self, seat: int) -> Player:
        return self._players[seat]

    def probabilities(self, role: str, periods: NDArray[np.intp]) -> NDArray[np.float32]:
        self._probabilities += islice(self._replay, max(0, periods.max() + 1 - len(self._probabilities)))
        return np.array([self._probabilities[period][role] for period in periods])

    def played_to(self, period: int) -> History:
        if period > MAX_PERIODS:
            raise ValueError(f"The dashboard plays at most {MAX_PERIODS:,} periods. For more, use `ewa simulate`.")
        if period > self._length:
            raise ValueError(f"The last part ends with period {self._length}.")
        if period > self.last_period:
            raise ValueError("The agents are waiting for you. Choose a strategy under Take a seat, or leave the seat.")
        while self.model.period < period:
            self.model.step()
        return self.model.history

    def after_choosing(self, strategy: object) -> "Run":
        """The run in which the student plays this next. After going back, a new choice drops her later ones."""
        if self.seat is None:
            raise ValueError("Take a seat before you choose.")
        strategies, period = self.model.players[self.seat].strategies, self.period
        picks = (*self.picks[:period], strategies.index(pick(strategy, strategies, "strategy")))
        if period < len(self.picks) and picks[-1] != self.picks[period]:
            return Run(self.setup, self.student, picks, period + 1)
        if self.is_over:
            raise ValueError("The last period has been played.")
        self.picks = max(self.picks, picks, key=len)
        self.go_to(period + 1)
        return self

    def average_players(self) -> dict[str, list[Population]]:
        """For each role, and each theory and foregone-payoff rule in it, players with the mean parameters."""
        types: dict[tuple[str, Theory, str], list[Player]] = {}
        for role, player in zip(self.roles, self._players, strict=True):
            types.setdefault((role, player.theory, player.foregone), []).append(player)
        populations: dict[str, list[Population]] = {role: [] for role in self.seats}
        for (role, theory, foregone), own in types.items():
            means = {
                name: np.mean([one.parameters[name] for one in own], axis=0).tolist() for name in own[0].parameters
            }
            populations[role].append(Population(len(own), agent_class=theory, foregone=foregone, **means))
        return populations

    def _parameters_of(self, agent: Learner) -> dict[str, Any]:
        return {name: np.copy(getattr(agent, name)) for name in parameters_in(type(agent), agent.game, agent.role)}

    def _new_model(self) -> GameModel:
        model = self.setup.scenario.model(self.setup.session)
        if self.student is not None:
            player: Any = next(one for one in model.players if one.role == self.setup.game.roles[self.student])
            self.seat = player.seat
            # Only her choosing is replaced, so the others keep the parameters that they drew.
            player.choose = lambda: player.strategies[self.picks[model.period]]
        return model

    def _probabilities_by_period(self) -> Iterator[Probabilities]:
        """From a second model on the same seed, played on demand: they are slow to read, and few charts need them."""
        model = self._new_model()
        while True:
            yield {
                role: np.array([model.players[seat].probabilities for seat in own], np.float32)
                for role, own in self.seats.items()
            }
            model.step()
