"""From checked rows to the arrays of a `History`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ewa_agents.history.codes import compact_type
from ewa_agents.history.history import History
from ewa_agents.reading.cells import Column, Integers, Mask, renumber, spread
from ewa_agents.reading.covariates import subject_values
from ewa_agents.reading.parts import Timeline
from ewa_agents.reading.rows import Rows
from ewa_agents.runtime.memory import check_memory
from games import Game


def assemble(
    rows: Rows,
    timeline: Timeline,
    games: dict[str, Game],
    treatments: Integers,
    roles: Integers,
    choices: Integers,
    situations: Integers,
    scored: Mask,
    clusters: Column | None,
) -> History:
    subjects, count = rows.subjects, int(rows.subjects.max()) + 1
    periods = timeline.rounds
    _check_periods_are_dense(rows, periods)
    # A session that ended early has rows for rounds that nobody reached.
    span, played = int(periods.max()) + 1, int(periods.max(where=choices >= 0, initial=0)) + 1
    check_memory(20 * span * count, "This history", "Check that sessions and periods are the right columns.")
    cells = periods * count
    cells += subjects

    def panel(values: NDArray[Any], kind: Any, default: Any = -1) -> NDArray[Any]:
        array = np.full((span, count), default, kind)
        array.ravel()[cells] = values.astype(kind)
        return array[:played]

    one_row = spread(subjects, np.arange(len(rows), dtype=np.int32), count)
    roster = {name: rows[name].labels[rows[name].codes[one_row]] for name in ("session", "subject")}
    roster["role"] = roles[one_row].astype(compact_type(roles.max() + 1))
    roster["first_period"] = rows.periods[one_row] - periods[one_row]
    if clusters is not None:
        roster["cluster"] = clusters.labels[clusters.codes[one_row]]

    tables = [table for game in games.values() for table in game.payoffs.values()]
    groups, lowest = _groups(rows), np.full(count, len(games) - 1)
    if len(games) > 1:
        np.minimum.at(lowest, subjects, treatments)
    constant = len(games) == 1 or (lowest[subjects] == treatments).all()
    chosen = panel(choices, compact_type(max(table.shape[0] for table in tables)))
    settings: dict[str, Any] = {"treatments": lowest}
    if timeline.parts is not None:
        settings |= _parts(rows, timeline.rounds, timeline.parts, one_row, played) | {"part_labels": timeline.labels}
        roster["first_period"] = settings["period_labels"][0]
    if not constant or (roster["role"][subjects] != roles).any():
        nearest = _nearest_rows(panel(np.arange(len(rows)), np.int32), settings.get("parts", np.zeros((1, 1))))
        roster["role"] = roles[nearest[(chosen >= 0).argmax(axis=0), np.arange(count)]].astype(roster["role"].dtype)
        settings |= {} if constant else {"treatments": treatments[nearest]}
        settings |= {"round_roles": roles[nearest]} if (roster["role"][subjects] != roles).any() else {}
    return History(
        games,
        roster,
        chosen,
        panel(situations, compact_type(max(table.shape[1] for table in tables))),
        panel(groups, compact_type(groups.max() + 1)),
        scored=True if scored.all() else panel(scored, bool, True),
        covariates={name: subject_values(own, subjects, count, rows.place) for name, own in rows.covariates.items()},
        **settings,
    )


def _parts(rows: Rows, rounds: Integers, parts: Integers, one_row: Integers, length: int) -> dict[str, Integers]:
    """Each round's part and period number, which a session's subjects share. After its end, its last part goes on."""
    sessions = renumber(rows["session"].codes)
    source = np.full((rounds.max() + 1, sessions.max() + 1), -1)
    source[rounds, sessions] = np.arange(len(rows))
    source = _nearest_rows(source[:length], np.zeros((1, 1)))
    arrays = {
        "parts": parts[source],
        "period_labels": rows.periods[source] - rounds[source] + np.arange(length)[:, None],
    }
    shape = (length, len(one_row))
    return {
        name: np.broadcast_to(values[:, :1] if (values == values[:, :1]).all() else values[:, sessions[one_row]], shape)
        for name, values in arrays.items()
    }


def _nearest_rows(source: Integers, parts: NDArray[Any]) -> Integers:
    """`source` [period, owner] with each −1 replaced: by the row before, unless only the next is in the same part."""
    rounds, parts = np.arange(len(source))[:, None], np.broadcast_to(parts, source.shape)
    before = np.maximum.accumulate(np.where(source >= 0, rounds, -1), axis=0)
    after = np.minimum.accumulate(np.where(source >= 0, rounds, len(source))[::-1], axis=0)[::-1]
    before, after = np.where(before < 0, after, before), np.where(after == len(source), before, after)
    earlier, later = (np.take_along_axis(parts, own, axis=0) == parts for own in (before, after))
    return np.take_along_axis(source, np.where(later & ~earlier, after, before), axis=0)


def _check_periods_are_dense(rows: Rows, periods: Integers) -> None:
    labels = np.count_nonzero(np.bincount(rows.part_periods))
    rows.refuse(
        periods > 100 + 10 * labels,
        lambda row: (
            f"the period is {periods[row]:,} after the session's first, and there are only {labels:,} period numbers. "
            f"Number the periods 1, 2, 3 and so on, and check that {rows['period'].name!r} is the right column."
        ),
    )


def _groups(rows: Rows) -> Integers:
    """Groups numbered from 0 within each session and period. Numbers that are already small are kept."""
    if "group" not in rows:
        return np.full(len(rows), -1)
    group = rows["group"]
    if group.labels.dtype != object and ((group.labels >= 1) & (group.labels <= 10_000)).all():
        return group.translate(group.labels - 1, -1)
    absent, session_period = group.absent(), renumber(rows["session"].codes, rows.part_periods)
    meeting = renumber(session_period, np.where(absent, len(group.labels), group.codes))
    lowest = np.full(session_period.max() + 1, len(rows))
    np.minimum.at(lowest, session_period, meeting)
    return np.where(absent, -1, meeting - lowest[session_period])
