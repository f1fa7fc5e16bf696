"""Each row's role, choice and situation, read game by game where the games differ in their strategies."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ewa_agents.history.parts import game_form
from ewa_agents.reading.cells import Integers, Mask, unless_all
from ewa_agents.reading.choices import Codebook, per_owner, read_roles
from ewa_agents.reading.opponents import Meetings, check_opponents_are_known, find_meetings, read_situations
from ewa_agents.reading.options import Options
from ewa_agents.reading.payoffs import check_payoffs
from ewa_agents.reading.recovery import recover_situations
from ewa_agents.reading.rows import Rows
from ewa_agents.reading.selection import Selection
from games import Game


class Play(NamedTuple):
    roles: Integers
    choices: Integers
    situations: Integers
    checked: int  # payoffs
    recovered: int  # situations


def read_play(
    selection: Selection,
    rows: Rows,
    codebooks: Mapping[Hashable, Codebook],
    games: Sequence[Game],
    treatments: Integers,
    options: Options,
) -> Play:
    """The play in the kept `rows`. `treatments` numbers their `games`, and each `game_form` has a codebook."""
    forms = list(dict.fromkeys(map(game_form, games)))
    if len(forms) == 1:
        return _read_alike(selection, selection.kept, rows, codebooks[forms[0]], games, treatments, options)
    form_of = np.array([forms.index(game_form(game)) for game in games])
    rows.refuse(
        per_owner(rows.subject_parts, form_of[treatments], np.ones(len(rows), bool))[1],
        lambda _: (
            "the subject moves to a game with other roles or strategies, where her learning must start afresh. "
            f"Make each game a part, as with --column part={rows['treatment'].name}."
        ),
    )
    codes, checked, recovered = np.zeros((3, len(rows)), np.int32), 0, 0
    for number, form in enumerate(forms):
        alike, kept = np.flatnonzero(form_of == number), selection.kept.copy()
        kept[kept] = own = form_of[treatments] == number
        arms, numbers = [games[place] for place in alike.tolist()], alike.searchsorted(treatments[own])
        play = _read_alike(selection, kept, rows.take(own), codebooks[form], arms, numbers, options)
        codes[:, own], checked, recovered = play[:3], checked + play.checked, recovered + play.recovered
    return Play(codes[0], codes[1], codes[2], checked, recovered)


def _read_alike(
    selection: Selection,
    kept: Mask,
    rows: Rows,
    codebook: Codebook,
    games: Sequence[Game],
    treatments: Integers,
    options: Options,
) -> Play:
    """`rows` are those of the selection that are `kept`. Their partners may have been left out."""
    meetings = find_meetings(selection.rows, kept, selection.partners, codebook.game.group_size)
    involved = unless_all(kept | (meetings.number >= 0))
    met, kept = selection.rows.take(involved), kept[involved]
    meetings = Meetings(*(values[involved] for values in meetings))
    roles = read_roles(met, codebook, options, kept)
    choices = codebook.read(met, "choice", roles, kept)
    situations = read_situations(met, codebook, meetings, roles, choices, kept)

    own = unless_all(kept)
    roles, choices, situations = roles[own], choices[own], situations[own]
    completed = recover_situations(rows, games, treatments, roles, choices, situations)
    known, recovered = (choices >= 0) & (situations >= 0), completed != situations
    # Where no group has even two rows, the column of groups is wrong, whatever the payoffs reveal.
    check_opponents_are_known(rows, codebook.game, known | (recovered & (meetings.size[own] > 1)))
    checked = check_payoffs(rows, games, treatments, roles, choices, situations)
    return Play(roles, choices, completed, checked, int(recovered.sum()))
