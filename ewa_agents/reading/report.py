"""Saying what was read, so that a user can hold it against her lab notes."""

import numpy as np
import pandas as pd

from ewa_agents.history.gaps import RECOVERY_ROUNDS
from ewa_agents.history.history import History
from ewa_agents.reading.cells import Column
from ewa_agents.reading.covariates import describe_covariates
from ewa_agents.reading.rows import Rows
from ewa_agents.reading.selection import Selection
from ewa_agents.reading.table import listed

_RUNS_SHOWN = 8


def describe(
    history: History, selection: Selection, rows: Rows, clusters: Column | None, payoffs_checked: int, recovered: int
) -> str:
    """The report that becomes `History.report`. `rows` are those that were kept."""
    lengths = _session_lengths(history)
    periods = _count(lengths.max(), "period")
    periods = periods if lengths.min() == lengths.max() else f"{lengths.min():,} to {periods}"
    renamed = [f"{ours} = {column.name}" for ours, column in rows.columns.items() if column.name not in ("", ours)]
    lines = [
        f"Read {listed(rows.sources)}{f' ({rows.program})' if rows.program else ''}: "
        f"{_count(len(lengths), 'session')}, {_count(len(history.roles), 'subject')}, {periods}, "
        f"{_count(int(np.count_nonzero(history.choices >= 0)), 'choice')}.",
        *[f"Columns: {', '.join(renamed)}."] * bool(renamed),
        *_parts(history, lengths),
        *_design(history),
        *describe_covariates(dict(history.covariates)),
        *_independence(history, rows, clusters),
        *_lookalikes(rows),
        *(
            f"Left out {_count(len(left), 'row')} {reason}: {_places(selection.rows, left)}."
            for reason, left in selection.left_out.items()
        ),
        *selection.notes,
        *[f"Choices whose opponents' play was recovered from the row's payoff or statistic: {recovered:,}."]
        * bool(recovered),
        *_gaps(history, lengths),
        *_payoffs(history, payoffs_checked),
    ]
    return "\n".join(lines)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _session_lengths(history: History) -> np.ndarray:
    lengths = np.zeros(history.sessions.max() + 1, int)
    np.maximum.at(lengths, history.sessions, _panel_lengths(history))
    return lengths


def _panel_lengths(history: History) -> np.ndarray:
    return history.periods - (history.choices[::-1] >= 0).argmax(axis=0)


def _parts(history: History, lengths: np.ndarray) -> list[str]:
    if not history.has_parts:
        return []
    first = np.unique(history.sessions, return_index=True)[1]
    parts, reached = history.parts[:, first], np.arange(history.periods)[:, None] < lengths
    described = []
    for number, label in enumerate(history.part_labels):
        counts = ((parts == number) & reached).sum(axis=0)
        shortest, longest = counts[counts > 0].min(initial=counts.max()), counts.max()
        described.append(f"{label} ({longest if shortest == longest else f'{shortest} to {longest}'})")
    return [f"Parts, in the order of play (periods in each): {listed(described, 25)}."]


def _design(history: History) -> list[str]:
    lines = []
    if list(history.games) != [next(iter(history.games.values())).name]:
        sizes = np.bincount(history.first_treatments, minlength=len(history.games))
        arms = (f"{name} ({size:,})" for name, size in zip(history.games, sizes, strict=True))
        lines.append(f"Treatments (subjects who began in each): {listed(arms)}.")
    for treatment in [None] if history.games_alike else history.games:
        own, where = history.select(treatment=treatment), "" if treatment is None else f" in {treatment}"
        for role, labels in own.game.strategies.items():
            if (made := own.choices[own.in_role(role) & (own.choices >= 0)]).size:
                counts = np.bincount(made, minlength=len(labels))
                chosen = (f"{label} ({count:,})" for label, count in zip(labels, counts, strict=True))
                lines.append(f"Choices of {role}{where}: {listed(chosen, 25)}.")
    return lines


def _independence(history: History, rows: Rows, clusters: Column | None) -> list[str]:
    """Who counts as a separate person, where the files leave room for doubt."""
    lines, session = [], rows["session"]
    if clusters is not None:
        within = "" if clusters.name == rows["cluster"].name else f", one for each {clusters.name}"
        lines.append(f"Clusters: {history.clusters.max() + 1:,}{within}.")
    if session.parts and (clusters is None or clusters.name.startswith(f"{session.name}+")):
        lines.append(
            f"Each {session.name} counts as different people. If the same people play in several, name those as "
            "parts (--column part=NAME), or name what they share, as in --column cluster=SESSION+GROUP."
        )
    if "role" not in rows and history.games_alike and len(history.game.roles) > 1 and np.ptp(history.round_roles) == 0:
        lines.append(f"No column gives roles: everyone is read as {history.game.roles[history.roles[0]]}.")
    if len(rows.sources) > 1:
        seen: dict[bytes, object] = {}
        for number, label in enumerate(pd.unique(history.roster["session"])):
            if (twin := seen.setdefault(history.choices[:, history.sessions == number].tobytes(), label)) != label:
                lines.append(f"Sessions {twin} and {label} have the very same choices. If one is a copy, leave it out.")
    return lines


def _lookalikes(rows: Rows) -> list[str]:
    """Identifiers that a spreadsheet would show as one number."""
    identifiers = [rows[name] for name in ("session", "subject", "group", "cluster", "treatment") if name in rows]
    lines = {}
    for column in (*identifiers, *rows.conditions.values()):
        if column.labels.dtype == object and (alike := pd.Series(column.keys).duplicated(keep=False)).any():
            lines[column.name] = f"In {column.name}, {listed(column.labels[alike])} are read as different labels."
    return list(lines.values())


def _places(rows: Rows, left: np.ndarray) -> str:
    """Row numbers, with runs shortened to 3–7."""
    source, line = rows.source[left], rows.line[left].to_numpy()
    starts = np.flatnonzero((np.diff(line, prepend=-2) > 1) | (np.diff(source, prepend=-1) != 0))
    runs, named = [], -1 if len(rows.sources) > 1 else 0
    for start, end in zip(starts[:_RUNS_SHOWN], np.append(starts[1:], len(line)) - 1, strict=False):
        file = "" if source[start] == named else f"{rows.sources[source[start]]} "
        runs.append(f"{file}{line[start]}" + (f"–{line[end]}" if line[end] > line[start] else ""))
        named = source[start]
    return f"at {', '.join(runs)}{', …' if len(starts) > _RUNS_SHOWN else ''}"


def _gaps(history: History, lengths: np.ndarray) -> list[str]:
    chose, due = history.choices >= 0, lengths[history.sessions]
    stopped, missing = _panel_lengths(history) < due, ~chose & (np.arange(history.periods)[:, None] < due)
    if history.has_parts:
        stopped, missing = _absences_in_parts(history, missing)
    sat_out = _sitting_out(history, missing)
    counts = {
        "Dropouts (subjects who stopped before their session did)": stopped & ~sat_out[due - 1, np.arange(len(due))],
        "Missing choices (not scored, nothing learned)": missing & ~sat_out,
        "Rounds sat out (in no group, nothing learned)": sat_out,
        "Choices with an unknown opponent (nothing learned)": chose & (history.situations < 0),
        "Timeouts and other unscored choices (learned from, not scored)": chose & ~history.scored,
    }
    lines = [f"{what}: {np.count_nonzero(mask):,}." for what, mask in counts.items() if mask.any()]
    if (chose & (history.situations < 0)).any():
        lines.append(
            f"After each round with an unknown opponent, a fit does not score her next {RECOVERY_ROUNDS} choices."
        )
    return lines


def _sitting_out(history: History, missing: np.ndarray) -> np.ndarray:
    """The `missing` rounds in which she had no group and nobody lacked a partner, as happens on a network.

    After her last choice that looks like dropping out. It is taken for that if it lasts over twice as long as any
    such absence from which a subject came back.
    """
    if not missing.any() or history.groups.max() < 0:
        return np.zeros_like(missing)
    chose, rounds = history.choices >= 0, np.arange(history.periods)[:, None]

    def anyone_in_session(mask: np.ndarray) -> np.ndarray:
        found, (period, subject) = np.zeros((len(mask), history.sessions.max() + 1), bool), np.nonzero(mask)
        found[period, history.sessions[subject]] = True
        return found[:, history.sessions]

    idle = missing & (history.groups < 0) & anyone_in_session(chose)
    idle &= ~anyone_in_session(chose & (history.situations < 0))
    latest = np.maximum.accumulate(np.where(chose, rounds, -1), axis=0)  # her latest choice so far
    comes_back = rounds < latest[-1]
    longest = (rounds - latest)[idle & comes_back].max(initial=0)
    return idle & (comes_back | ((missing & ~comes_back).sum(axis=0) <= 2 * longest))


def _absences_in_parts(history: History, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dropouts and the missing choices. A supergame may end sooner for some groups than for others."""
    chose, subjects = history.choices >= 0, np.arange(len(history.roles))
    last = np.full((len(history.part_labels), len(subjects)), -1)
    np.maximum.at(last, (history.parts[chose], np.nonzero(chose)[1]), np.nonzero(chose)[0])
    rounds = np.arange(history.periods)[:, None]
    missing = blank & ((history.groups >= 0) | (rounds < last[history.parts, subjects]))
    stopped = (last[history.parts[-1], subjects] < 0) | (missing & (rounds > last.max(axis=0))).any(axis=0)
    return stopped, missing


def _payoffs(history: History, checked: int) -> list[str]:
    if checked:
        return [f"Checked {_count(checked, 'payoff')} against the game."]
    treatments: dict[int, list[str]] = {}
    for name, game in history.games.items():
        treatments.setdefault(id(game), []).append(name)
    lines = ["No payoffs to compare with the game: payoffs not checked. Make sure that this is what was played."]
    for names in treatments.values():
        lines += [f"Treatment {listed(names)}:"] * (len(treatments) > 1) + [repr(history.games[names[0]])]
    return lines
