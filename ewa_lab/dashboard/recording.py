"""A laboratory's session, and a theory fitted to its subjects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from estimation import FitResult, fit
from ewa_agents import EWAAgent, History, learner_class
from ewa_agents.compiler.rule import trace
from ewa_agents.history.gaps import scored_choices
from ewa_agents.history.replay import Replay, replay_subjects
from ewa_agents.learners.foregone import rule_numbers
from ewa_agents.play.cohort import Players
from ewa_lab.dashboard.jobs import Job
from ewa_lab.dashboard.replay import Player
from ewa_lab.dashboard.run import MAX_PERIODS
from ewa_lab.dashboard.session import Session
from ewa_lab.dashboard.setup import MAX_PLAYERS, check_can_be_shown
from ewa_lab.dashboard.theories import Theory, is_held, parameters_in
from games.names import Label

SURPRISES, MAX_LISTED_SESSIONS = 5, 200


@dataclass(frozen=True, eq=False)
class Laboratory:
    """A data set, the session of it on show and the theory to fit. `session` counts from 1, in the data's order.

    A session is shown whole, unless its parts differ in strategies or roles. Then `part`, from 1, says which is shown.
    """

    history: History
    name: str
    session: int = 1
    base: Theory = EWAAgent
    add_ons: tuple[str, ...] = ()
    foregone: str = "average"
    part: int = 1

    @property
    def theory(self) -> Theory:
        return learner_class(self.base, *self.add_ons)

    @cached_property
    def session_labels(self) -> list[str]:
        return [str(label) for label in pd.unique(self.history.roster["session"].ravel())]

    @property
    def nearby_sessions(self) -> dict[int, str]:
        """By number. A bulk run has more than a menu can hold."""
        first = max(0, self.session - 1 - MAX_LISTED_SESSIONS // 2)
        return dict(enumerate(self.session_labels[first : first + MAX_LISTED_SESSIONS], start=first + 1))

    @cached_property
    def separate_parts(self) -> list[Label]:
        """The labels of the parts that must be shown one at a time."""
        whole, played = self._whole, self._whole.choices >= 0
        if whole.games_alike and (whole.round_roles == whole.roles)[played].all():
            return []
        return [whole.part_labels[number] for number in np.unique(whole.parts[played])]

    @cached_property
    def _whole(self) -> History:
        if not 1 <= self.session <= len(self.session_labels):
            raise ValueError(f"{self.name} has sessions 1 to {len(self.session_labels):,}, not {self.session:,}.")
        own = self.history.select(self.history.sessions == self.session - 1)
        return own.select(part=list(own.part_labels))  # which leaves out the games and parts of other sessions

    @cached_property
    def played(self) -> History:
        """The subjects and periods that are shown."""
        own, parts = self._whole, self.separate_parts
        own = own.select(part=parts[min(self.part, len(parts)) - 1]) if parts else own
        if not own.games_alike or (own.round_roles != own.roles)[own.choices >= 0].any():
            raise ValueError("These subjects change roles or strategies within a part. Keep some rows with --where.")
        check_can_be_shown(own.game)
        periods = int(np.flatnonzero((own.choices >= 0).any(axis=1)).max(initial=-1)) + 1
        if len(own.roles) > MAX_PLAYERS or not 0 < periods <= MAX_PERIODS:
            raise ValueError(
                f"The dashboard shows sessions of up to {MAX_PLAYERS} subjects and 1 to {MAX_PERIODS:,} periods, "
                f"not {len(own.roles):,} and {periods:,}. Name the session's column, or keep some rows with --where."
            )
        return own.select(periods=periods)

    @cached_property
    def fitted(self) -> "SubjectFits":
        return SubjectFits(self.played, self.theory, self.foregone)


class SubjectFits(Job):
    """Each role's fit, with every subject at her posterior mean of λ.

    Only λ varies between subjects, since a one-dimensional integral is quick in any game.
    """

    def __init__(self, history: History, theory: Theory, foregone: str) -> None:
        self.history, self.theory, self.foregone = history, theory, foregone
        self.results: dict[str, FitResult] = {}
        self.players: dict[int, Player] = {}
        self.paths: dict[int, Replay] = {}  # each subject's own row of the arrays
        super().__init__()

    def work(self) -> Iterator[str]:
        history = self.history
        for role in history.roles_with_data:
            yield f"Fitting {role}"
            read = parameters_in(self.theory, history.game, role)
            estimator = "lognormal" if "lam" in read else "pooled"
            result = fit(history, role, self.theory, estimator, self.foregone, "equal")
            seats = np.flatnonzero(scored_choices(history, role).any(axis=0))
            players = [self._fitted_player(result, row) for _, row in result.subjects.iterrows()]
            together = {name: np.array([one.parameters[name] for one in players]).T for name in players[0].parameters}
            held = self.theory.declared.solved({**together, **self.theory.declared.held})
            needed = (update.state.value for update in trace(self.theory, history.game, role).needed.updates)
            states = [name for name in needed if self.theory.declared.states[name].per == ("strategy",)]
            replay = replay_subjects(
                history,
                seats,
                Players(self.theory, held, rule_numbers([self.foregone] * len(seats), len(seats))),
                states,
            )
            for k, seat in enumerate(seats.tolist()):
                self.paths[seat] = Replay(
                    replay.probabilities[k], replay.estimates[k], {n: v[k] for n, v in replay.states.items()}
                )
            self.players |= zip(seats.tolist(), players, strict=True)
            self.results[role] = result

    def _fitted_player(self, result: FitResult, subject: pd.Series) -> Player:
        game, values = self.history.game, dict[str, Any]({**result.params, **subject})
        parameters = {
            name: [values.get(f"{one.label}[{label}]", 0.0) for label in game.strategies[result.role]]
            if one.per
            else values[name]
            for name, one in parameters_in(self.theory, game, result.role).items()
            if not is_held(self.theory, name) and name != "attractions"
        }
        return Player(self.theory, parameters, self.foregone)


class Recording(Session):
    noun = "subject"

    def __init__(self, laboratory: Laboratory, period: int = 0) -> None:
        super().__init__(laboratory.played)
        self.laboratory, self.fitted = laboratory, laboratory.fitted
        if (played := laboratory.played).has_parts:
            numbers, starts = np.unique(played.parts.max(axis=1), return_index=True)
            self.parts = {int(start): str(played.part_labels[k]) for k, start in zip(numbers, starts, strict=True)}
        self.go_to(min(period, self.last_period))

    @property
    def last_period(self) -> int:
        return self.laboratory.played.periods

    @property
    def end(self) -> int:
        return self.last_period

    def player(self, seat: int) -> Player | None:
        return self.fitted.players.get(seat)

    def played_to(self, period: int) -> History:
        if period > self.last_period:
            raise ValueError(f"This session ends with period {self.last_period + self.offset}.")
        return self.laboratory.played

    def probabilities(self, role: str, periods: NDArray[np.intp]) -> NDArray[Any]:
        chances = np.full((self.last_period + 1, len(self.seats[role]), len(self.game.strategies[role])), np.nan)
        for place, seat in enumerate(self.seats[role].tolist()):
            if seat in self.fitted.players:
                chances[:-1, place] = self.fitted.paths[seat].probabilities
        return chances[periods]

    def surprises(self, seat: int) -> list[tuple[int, float]]:
        """The periods, from 1, of her least expected choices in the session, and the chance that each was given."""
        if seat not in self.fitted.players:
            return []
        played = self.laboratory.played
        periods = np.flatnonzero(scored_choices(played, self.roles[seat])[:, seat])
        chances = self.fitted.paths[seat].probabilities[periods, played.choices[periods, seat]]
        return [(int(periods[k]) + 1, float(chances[k])) for k in chances.argsort(kind="stable")[:SURPRISES]]
