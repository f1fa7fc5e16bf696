"""One session of play, by agents or by people, and the period of it that is on show."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_agents import Explanation, History, Learner
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_lab.dashboard.replay import LastPayoffs, Player, Replayer
from ewa_lab.dashboard.series import counts_of
from games import Game
from games.arrays import Floats
from games.names import whole_number


class Session(ABC):
    """What the views need of a session. `period` counts the periods on show, and `seat` is a student's, from 0."""

    noun: str  # what a player is called
    seat: int | None = None

    def __init__(self, history: History) -> None:
        self.period = 0
        self.roles = [history.game.roles[number] for number in history.roles]
        self.seats = {role: np.flatnonzero(history.roles == number) for number, role in enumerate(history.game.roles)}
        self.names = [str(subject) for subject in history.roster["subject"].ravel()]
        self.theory_titles = [""] * len(self.names)  # where the players follow more than one theory
        self.parts: dict[int, str] = {}  # the label of each, by the number of periods before it. Empty if there is one
        # period + offset is the data's own period number. Parts may restart theirs, so they are counted through.
        self.offset = int(history.period_numbers()[0].min()) - 1 if history.periods and not history.has_parts else 0
        self._history: History | None = None
        self._replayers: dict[tuple[int, str | None], Replayer] = {}

    @property
    @abstractmethod
    def last_period(self) -> int:
        """The latest period that `go_to` accepts."""

    @property
    @abstractmethod
    def end(self) -> int:
        """The timeline's last period."""

    @abstractmethod
    def player(self, seat: int) -> Player | None:
        """The theory and parameters of the player in this seat, if they are known."""

    @abstractmethod
    def probabilities(self, role: str, periods: NDArray[np.intp]) -> NDArray[Any]:
        """[period, player, strategy] after each of `periods`, of which 0 is the start. NaN where it is not known."""

    @abstractmethod
    def played_to(self, period: int) -> History:
        """A history of at least this many periods. A ValueError says why there is none."""

    def go_to(self, period: int) -> None:
        history = self.played_to(period := whole_number(period, "The period", least=0))
        self.period, self._history = period, history.select(periods=period)

    @property
    def history(self) -> History:
        """Play up to the period on show."""
        assert self._history is not None
        return self._history

    @property
    def game(self) -> Game:
        """The game that most players played in the period on show."""
        games = list(self.history.games.values())
        if len(games) == 1 or not self.period:
            return games[0]
        return games[np.bincount(self.history.treatments[-1], self.history.choices[-1] >= 0).argmax()]

    @property
    def when(self) -> str:
        """The period on show, as the data name it."""
        if not self.parts:
            return f"period {self.period + self.offset}"
        part = self.parts[max(start for start in self.parts if start < self.period)]
        return f"part {part}, period {self.history.period_numbers()[-1].max()}"

    def counts(self, role: str) -> NDArray[np.intp]:
        """How many chose each strategy, [period, strategy]."""
        return counts_of(self.history.choices[:, self.seats[role]], len(self.game.strategies[role]))

    def shown(self, seat: int, period: int) -> str:
        """What a player was told after a period, which counts from 1."""
        history, role, t = self.history, self.roles[seat], period - 1
        game = list(history.games.values())[history.treatments[t, seat]]
        choices, groups = history.choices[t], history.groups[t]
        told = game.shown(role, choices[seat], history.situations[t, seat])
        others = choices[(groups == groups[seat]) & (choices >= 0) & (np.arange(len(groups)) != seat)]
        if game.statistic is None or game.feedback != "full" or groups[seat] < 0 or not len(others):
            return told
        counted = zip(*(one.tolist() for one in np.unique(others, return_counts=True)), strict=True)
        return f"{told}: " + ", ".join(f"{game.strategies[role][j]}" + f" (×{n})" * (n > 1) for j, n in counted)

    def agent(self, seat: int) -> Learner | None:
        """An agent who has learned what this player has, up to the period on show."""
        player = self.player(seat)
        return player and self._replayed(player, seat, None)

    def explain(self, seat: int) -> Explanation | None:
        """Her update in the period on show, if she learned from it."""
        learned = self.period and min(self.history.choices[-1, seat], self.history.situations[-1, seat]) >= 0
        return agent.explain() if learned and (agent := self.agent(seat)) else None

    def guesses(self, seat: int) -> dict[str, Floats]:
        """Each foregone-payoff rule's estimate of her payoffs in the period on show, given all that she saw."""
        return {rule: self._replayed(Player(LastPayoffs, {}, rule), seat, rule).attractions for rule in FOREGONE_RULES}

    def _replayed(self, player: Player, seat: int, rule: str | None) -> Learner:
        return self._replayers.setdefault((seat, rule), Replayer(player, seat)).after(self.history)
