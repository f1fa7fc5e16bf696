"""States and probabilities, worked out again from a record of play."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ewa_agents.history.codes import Codes
from ewa_agents.history.parts import game_form
from ewa_agents.history.record import Record
from ewa_agents.history.replayed_players import Assignment
from ewa_agents.play.cohort import Cohort, Players, no_probabilities
from ewa_agents.runtime.memory import check_memory
from games.arrays import Floats


class Replay(NamedTuple):
    """Arrays [subject, period, ...]. States and probabilities are those from which the period's choice was made."""

    probabilities: Floats
    estimates: Floats  # of the payoffs; NaN in a round that taught nothing
    states: dict[str, Floats]


def replay_subjects(history: Record, subjects: Codes, players: Players, states: Sequence[str] = ()) -> Replay:
    """Take `subjects` who keep one role, and are these `players`, through their recorded rounds."""
    return _replay(history, Assignment(subjects, players), _taking_part(history, subjects), states)


def replay_columns(history: Record, assignments: Sequence[Assignment]) -> tuple[Codes, dict[str, Floats]]:
    """The subjects in order, and for them [subject, period, strategy] arrays by the name of their column."""
    subjects = np.unique(np.concatenate([assignment.subjects for assignment in assignments]))
    widest = max(len(labels) for game in history.games.values() for labels in game.strategies.values())
    shape = (len(subjects), len(history.choices), widest)
    check_memory(150.0 * shape[0] * shape[1] * widest, "This table", "Use `select` first.")
    columns = {name: np.full(shape, np.nan) for name in ("attraction", "probability", "payoff_estimate")}
    for assignment, rounds in (one for whole in assignments for one in _by_role(history, whole)):
        replay = _replay(history, assignment, rounds)
        states = {"attraction" if name == "attractions" else name: values for name, values in replay.states.items()}
        own, period = np.nonzero(rounds.T)
        for name, values in (
            states | {"probability": replay.probabilities, "payoff_estimate": replay.estimates}
        ).items():
            column = columns[name] if name in columns else columns.setdefault(name, np.full(shape, np.nan))
            column[subjects.searchsorted(assignment.subjects)[own], period, : values.shape[2]] = values[own, period]
    return subjects, columns


def describe_round(history: Record, subject: int, t: int) -> tuple[str, int]:
    """Who and when, by the data's own labels."""
    who = (
        f"subject {history.roster['subject'].ravel()[subject]} of session {history.roster['session'].ravel()[subject]}"
    )
    part = f" in part {history.part_labels[history.parts[t, subject]]}" * (len(history.part_labels) > 1)
    return who + part, int(history.period_numbers()[t, subject])


def _replay(history: Record, assignment: Assignment, rounds: np.ndarray, states: Sequence[str] | None = None) -> Replay:
    """Replay the `rounds` [period, subject] of one role, in games that have the same strategies.

    `states` names those to keep. By default they are all that have an entry per strategy.
    """
    subjects, games, roles = (
        assignment.subjects,
        list(history.games.values()),
        _role_numbers(history, assignment.subjects),
    )
    if np.ptp(own := roles[rounds] if rounds.any() else roles[0]):
        raise ValueError("These subjects change their role or strategies. Take one part: history.select(part=...).")
    role, like = divmod(int(own[0]), len(games))
    alike = np.array([game_form(game) == game_form(games[like]) for game in games])
    played = np.maximum(alike.cumsum() - 1, 0)[history.treatments[:, subjects]]  # numbered among those alike
    first = played[rounds.argmax(axis=0), np.arange(len(subjects))]
    cohort = Cohort(assignment.players, [games[k] for k in np.flatnonzero(alike)], games[like].roles[role], first)
    choices, situations = (np.where(rounds, one[:, subjects], -1) for one in (history.choices, history.situations))

    names, shape = _states_per_strategy(cohort) if states is None else states, rounds.T.shape
    width = 2 * cohort.strategies + sum(cohort.values(name)[0].size for name in names)
    check_memory(8.0 * rounds.size * width, "Replaying this history", "Use `select` to take fewer subjects.")
    kept = {name: np.empty(shape + cohort.values(name).shape[1:]) for name in names}
    replay = Replay(np.empty((*shape, cohort.strategies)), np.empty((*shape, cohort.strategies)), kept)
    for t, carries in enumerate(_carries(history, subjects, rounds)):
        if carries.min() < 1:
            cohort.restart(carries, games=played[t])
        replay.probabilities[:, t] = cohort.probabilities(played[t])
        if (wrong := np.isnan(replay.probabilities[:, t, 0]) & (choices[t] >= 0)).any():
            raise no_probabilities(cohort.learner, *describe_round(history, subjects[wrong.argmax()], t))
        for name, values in kept.items():
            values[:, t] = cohort.values(name)
        cohort.learn(played[t], choices[t], situations[t])
        replay.estimates[:, t] = cohort.payoffs
    return replay


def _states_per_strategy(cohort: Cohort) -> list[str]:
    needed = (update.state.value for update in cohort.rules[0].needed.updates)
    return [name for name in needed if cohort.learner.declared.states[name].per == ("strategy",)]


def _taking_part(history: Record, subjects: Codes) -> np.ndarray:
    return (history.choices[:, subjects] >= 0) | (history.groups[:, subjects] >= 0)


def _role_numbers(history: Record, subjects: Codes) -> Codes:
    """[period, subject]: a code that is the same wherever her role and strategies are.

    It is her role × the number of games + the first game that has the same strategies as hers.
    """
    forms = list(map(game_form, history.games.values()))
    alike = np.array([forms.index(form) for form in forms], np.int32)
    return history.round_roles[:, subjects] * np.int32(len(forms)) + alike[history.treatments[:, subjects]]


def _by_role(history: Record, assignment: Assignment) -> Iterator[tuple[Assignment, np.ndarray]]:
    """An assignment and its rounds for each role. Values per strategy hold wherever there are as many strategies."""
    rounds, roles = _taking_part(history, assignment.subjects), _role_numbers(history, assignment.subjects)
    games, players = list(history.games.values()), assignment.players
    for number in np.unique(roles[rounds]).tolist():
        role, game = divmod(number, len(games))
        count, own = len(games[game].strategies[games[game].roles[role]]), rounds & (roles == number)
        fitting = {name: one for name, one in players.parameters.items() if np.ndim(one) < 2 or len(one) == count}
        which = np.flatnonzero(own.any(axis=0))
        yield Assignment(assignment.subjects[which], players._replace(parameters=fitting).take(which)), own[:, which]


def _carries(history: Record, subjects: Codes, rounds: np.ndarray) -> Floats:
    """[period, subject]: the share of her states that she keeps as each of `rounds` begins.

    It is the recorded carry where she comes from another part, and 0 where she comes from a round outside `rounds`.
    """
    made, parts = _taking_part(history, subjects), history.parts[:, subjects]
    latest = np.maximum.accumulate(np.where(made, np.arange(len(made))[:, None], made.argmax(axis=0)), axis=0)
    before = np.vstack([latest[:1], latest[:-1]])
    recorded = np.array([history.carries.get(part, 0.0) for part in range(len(history.part_labels))])
    shares = np.where(parts == np.take_along_axis(parts, before, axis=0), 1.0, recorded[parts])
    return np.where(rounds, shares * np.take_along_axis(rounds, before, axis=0), 1.0)
