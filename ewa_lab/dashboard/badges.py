"""Each player as the picture of who met whom shows her: a numbered badge in the colour of her choice."""

from typing import NamedTuple

import numpy as np

from ewa_lab.dashboard.drawing import ink_on, strategy_colours
from ewa_lab.dashboard.session import Session

NO_CHOICE = "#e3e7ec"
MAX_NAME = 4  # characters


class Badge(NamedTuple):
    number: int  # her seat, from 1
    name: str
    choice: str
    tooltip: str
    colour: str
    ink: str
    classes: str  # in the style sheet


def grouped_badges(session: Session, opened: int) -> dict[int, list[Badge]]:
    """By their group in the period on show. Group −1 is for those in none."""
    groups: dict[int, list[Badge]] = {}
    if session.period:
        badges = _badges(session, session.history.choices[-1].tolist(), opened)
        for group, badge in zip(session.history.groups[-1].tolist(), badges, strict=True):
            groups.setdefault(group, []).append(badge)
    return groups


def network_badges(session: Session, opened: int) -> list[Badge]:
    """By seat. A player who sat the period out shows her last choice."""
    choices = np.vstack([np.full(len(session.names), -1), session.history.choices])[::-1]
    return _badges(session, choices[(choices >= 0).argmax(axis=0), np.arange(len(session.names))].tolist(), opened)


def _badges(session: Session, choices: list[int], opened: int) -> list[Badge]:
    game, noun, badges = session.game, session.noun.capitalize(), []
    colours, roles = strategy_colours(game), game.roles
    players = zip(session.names, session.roles, session.theory_titles, choices, strict=True)
    for seat, (name, role, theory, choice) in enumerate(players):
        colour, label = (colours[role][choice], str(game.strategies[role][choice])) if choice >= 0 else (NO_CHOICE, "–")
        did = f"chose {label}" if choice >= 0 else "made no choice"
        tooltip = f"{noun} {name} ({role}{theory and ', '}{theory}) {did}"
        classes = f"role-{roles.index(role)}" + " open" * (seat == opened)
        classes += " other-theory" * (theory != session.theory_titles[0])
        short = "You" if seat == session.seat else name if len(name) <= MAX_NAME else f"…{name[1 - MAX_NAME :]}"
        badges.append(Badge(seat + 1, short, label, tooltip, colour, ink_on(colour), classes))
    return badges
