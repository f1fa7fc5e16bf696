"""Who met whom, and so the situation that each subject faced."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ewa_agents.kernels.matching import situations_of
from ewa_agents.reading.cells import Integers, Mask, combine, number, renumber, spread, unless_all
from ewa_agents.reading.choices import Codebook
from ewa_agents.reading.rows import Rows
from games import Game


class Meetings(NamedTuple):
    """`number` is each row's group, counted through all sessions and periods, or −1. `size` is that group's rows."""

    number: Integers
    size: Integers


def find_meetings(rows: Rows, kept: Mask, partners: Mask, group_size: int) -> Meetings:
    """The groups of the kept rows. Rows that were left out join only a group that they fill exactly."""
    if "group" not in rows:
        return Meetings(np.full(len(rows), -1), np.zeros(len(rows), np.intp))
    grouped = ~rows["group"].absent()
    meeting, count = combine(rows["session"].codes, rows.part_periods, rows["group"].codes)
    present, spare = (np.bincount(meeting[unless_all(grouped & mask)], minlength=count) for mask in (kept, partners))
    filled = (present > 0) & (present + spare == group_size)
    member = grouped & (kept | (partners & filled.take(meeting)))
    size = np.where(filled, group_size, present).astype(np.int32).take(meeting)
    meeting[~member], size[~member] = -1, 0
    return Meetings(meeting, size)


def read_situations(
    rows: Rows, codebook: Codebook, meetings: Meetings, roles: Integers, choices: Integers, kept: Mask
) -> Integers:
    """Each row's situation, or −1 where it is unknown."""
    game = codebook.game
    stated = _stated_situations(rows, codebook, roles, choices, kept)
    if stated is None:
        _check_group_sizes(rows, game, meetings, kept)
    situations = _situations_in_groups(rows, game, meetings, roles, choices, kept)
    if stated is not None:
        name, given = stated
        with_outsider = np.isin(meetings.number, meetings.number[~kept])
        rows.refuse(
            (given >= 0) & (situations >= 0) & (given != situations) & ~with_outsider,
            lambda row: _contradiction(rows, name, meetings, row),
        )
        situations = np.where(given >= 0, given, situations)
    return situations


def check_opponents_are_known(rows: Rows, game: Game, known: Mask) -> None:
    """Each session needs a row that shows what the others did."""
    session = rows["session"]
    informed = np.zeros(session.codes.max() + 1, bool)
    informed[session.codes[unless_all(known)]] = True

    def why(row: int) -> str:
        leave = f" Or leave the session out: --exclude 'session={session.text(row)}'." if informed.any() else ""
        return (
            f"no row of this session shows what the others did: no group has {game.group_size} members with "
            f"choices. {_how_to_name_opponents(game)}{leave}"
        )

    if not informed.all():
        rows.refuse(~informed[session.codes], why)


def _how_to_name_opponents(game: Game) -> str:
    groups = "Name the column that says who met whom in each period (--column group=NAME)"
    if game.group_size == 2:
        return f"{groups}, or the one with the opponent's choice (--column other_choice=NAME)."
    if game.statistic in ("sum", "mean"):
        return f"{groups}, or the one with the sum of the group's choices (--column group_sum=NAME)."
    enough = f" The group's {game.statistic} alone does not tell what another choice would have paid."
    return f"{groups}.{enough if game.statistic else ''}"


def _stated_situations(
    rows: Rows, codebook: Codebook, roles: Integers, choices: Integers, kept: Mask
) -> tuple[str, Integers] | None:
    """The situations that a column gives outright, and that column's name."""
    game = codebook.game
    if "other_choice" in rows and game.group_size == 2:
        return "other_choice", codebook.read(
            rows, "other_choice", np.where(roles < 0, -1, len(game.roles) - 1 - roles), kept
        )
    name = next((name for name in ("situation", "group_sum") if name in rows), None)
    if name is None or (name == "situation" and game.group_size == 2):
        return None
    column = rows[name]
    values = column.translate([number(text) for text in column.keys], np.nan)
    if name == "situation":
        counts = np.array([table.shape[1] for table in game.payoffs.values()])
        found = np.where((values >= 0) & (values < counts[roles]) & (values == values.round()), values, -1)
    elif game.statistic in ("sum", "mean") and game.statistics is not None:
        labels = np.array(game.strategies["player"], float)
        sums = game.statistics[0] * (game.group_size if game.statistic == "mean" else 1)
        others, sought = sums - labels[0], values - labels[choices]
        order = others.argsort()
        nearest = order[np.searchsorted(others[order], sought - 1e-6).clip(max=len(others) - 1)]
        found = np.where((np.abs(others[nearest] - sought) <= 1e-6) & (choices >= 0), nearest, -1)
    else:
        raise ValueError("group_sum is for group games that pay by the sum. Ignore it with --column group_sum=none.")
    rows.refuse(
        kept & (choices >= 0) & (found < 0) & ~column.absent(),
        lambda row: (
            f"{column.name} is {column.shown(row)}, which cannot occur in this game after the choice "
            f"{rows['choice'].shown(row)}. Check the game, or ignore the column with --column {name}=none."
        ),
    )
    return name, found.astype(np.intp)


def _check_group_sizes(rows: Rows, game: Game, meetings: Meetings, kept: Mask) -> None:
    if "group" not in rows:
        raise ValueError(f"{rows.sources[0]} does not say who played whom. {_how_to_name_opponents(game)}")
    group, size = rows["group"], game.group_size

    def wrong_size(row: int) -> str:
        count = meetings.size[row]
        return f"group {group.text(row)} has {count} row(s) in this period, but the game is played in groups of {size}."

    rows.refuse(
        kept & (meetings.size > size),
        lambda row: (
            f"{wrong_size(row)} If {group.name!r} is a matching group, within which partners change, it is the cluster "
            f"(--column cluster={group.name}). {_how_to_name_opponents(game)} If group numbers are reused across "
            "sessions, add --column session=NAME."
        ),
    )
    if (short := kept & (meetings.number >= 0) & (meetings.size < size)).any():
        rows.refuse(
            short & _nobody_is_absent(rows, meetings, size),
            lambda row: (
                f"{wrong_size(row)} Too few of the session's subjects are absent for that to be a dropout. "
                "Mend the group numbers, or leave the group blank if the partners are unknown."
            ),
        )


def _nobody_is_absent(rows: Rows, meetings: Meetings, size: int) -> Mask:
    """Rows of periods with more groups than the session's subjects could fill, in a session that is otherwise whole.

    A session from which some subjects are missing altogether has short groups in most periods, and is let be.
    """
    member, sessions = meetings.number >= 0, renumber(rows["session"].codes)
    session_period = renumber(sessions, rows.part_periods)
    session_of = spread(session_period, sessions, session_period.max() + 1)
    subjects = np.bincount(spread(rows.subjects, sessions, rows.subjects.max() + 1))
    seats = size * np.bincount(session_period[member], 1 / meetings.size[member], len(session_of)).round()
    overfull = seats > subjects[session_of]
    rare = np.bincount(session_of, overfull) <= np.maximum(np.bincount(session_of) / 10, 1)
    return (overfull & (rare & (subjects % size == 0))[session_of])[session_period]


def _situations_in_groups(
    rows: Rows, game: Game, meetings: Meetings, roles: Integers, choices: Integers, kept: Mask
) -> Integers:
    situations = np.full(len(rows), -1, np.int32)
    members = _seat(rows, game, meetings, roles, kept)
    if game.group_size == 2:
        situations[members] = choices.take(members)[::-1]
    elif (members := members.compress((choices[members] >= 0).all(axis=0), axis=1)).size:
        situations[members] = situations_of(game.encoding, choices[members])
    return situations


def _seat(rows: Rows, game: Game, meetings: Meetings, roles: Integers, kept: Mask) -> Integers:
    """The rows of the complete groups, [position, group]."""
    whole = unless_all((meetings.size == game.group_size) & (roles >= 0))
    row, meeting, count = np.arange(len(rows), dtype=np.int32)[whole], meetings.number[whole], meetings.number.max() + 1
    if game.players:  # one too many in a role takes its last position again, and is refused below
        own, sizes = roles[whole], np.array(list(game.players.values()))
        places = pd.Series(own).groupby([meeting, own]).cumcount().to_numpy()
        positions = (sizes.cumsum() - sizes)[own] + np.minimum(places, sizes[own] - 1)
    elif len(game.roles) > 1:
        positions = roles[whole]
    elif game.group_size == 2:
        positions = spread(meeting, row, count).take(meeting) == row
    else:
        return row[meeting.argsort()].reshape(-1, game.group_size).T
    seats = positions * count
    seats += meeting
    members = spread(seats, row, game.group_size * count)
    if np.count_nonzero(members >= 0) < len(row):
        twice = np.zeros(len(rows), bool)
        twice[row] = np.bincount(seats, kept[whole])[seats] > 1
        rows.refuse(
            twice & kept,
            lambda row: (
                f"group {rows['group'].text(row)} has {'too many' if game.players else 'two'} subjects in the role "
                f"{game.roles[roles[row]]!r}, and needs {dict(game.players) or 'one in each role'}. "
                "Check the column of groups, and name that of roles with --column role=NAME."
            ),
        )
    members = members.reshape(game.group_size, count)
    return members.compress(members.min(axis=0) >= 0, axis=1)


def _contradiction(rows: Rows, name: str, meetings: Meetings, row: int) -> str:
    others = [other for other in np.flatnonzero(meetings.number == meetings.number[row]).tolist() if other != row]
    chosen = ", ".join(rows["choice"].shown(other) for other in others[:20])
    return (
        f"{rows[name].name} is {rows[name].shown(row)}, which contradicts the rest of the group, who chose {chosen} "
        f"({rows.place(others[0])}). If this is a practice period, drop it with --practice N. If one of the columns "
        f"means something else, ignore it with --column group=none or --column {name}=none."
    )
