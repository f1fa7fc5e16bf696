"""The conditions of a run in words, so that two runs can be told apart by what differs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ewa_lab.dashboard.figures import by_role, figure
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.setup import matching_title

Conditions = dict[str, Any]  # by name: its text, or a value that is compared but too long to print


def conditions_of(run: Run) -> Conditions:
    setup, game, roles = run.setup, run.game, run.game.roles
    conditions: Conditions = {
        "game": setup.game.name,
        "payoffs": [table.tolist() for table in setup.game.payoffs.values()],
        "players": by_role({role: setup.title_of(role) for role in roles}),
        "players a role": str(len(run.seats[roles[0]])),
        "periods": str(run.period),
        "seed": str(setup.seed),
        "session": str(setup.session),
        "matching": matching_title(setup.matching),
        "feedback": setup.game.feedback,
        "your choices": (run.seat, run.picks[: run.period]),
        "parts": setup.parts,
    }
    if setup.from_file is not None:
        conditions["scenario"] = setup.from_file
    else:
        texts: dict[str, dict[str, str]] = {}
        for role, types in setup.players.items():
            for kind, own in enumerate(types):
                declared = own.theory.declared.parameters
                settings = {declared[name].symbol: figure(value) for name, value in own.set_by_hand(game, role).items()}
                settings |= {"guess": own.edits.get("foregone", "as published") if own.published else own.foregone}
                settings |= {} if own.published else {"spread": figure(own.spread)}
                settings |= {"players": str(setup.sizes(role)[1])} if kind else {}
                for name, text in settings.items():
                    texts.setdefault("second theory's " * kind + name, {})[role] = text
        conditions |= {name: by_role(own, roles) for name, own in texts.items()}
    return conditions


def differences(own: Conditions, every: Sequence[Conditions]) -> dict[str, str]:
    """Each condition of `own` in which some of `every` differ. Long values are numbered in order of appearance."""
    found = {}
    for name, value in own.items():
        values = [other[name] for other in every if name in other]
        versions = [one for place, one in enumerate(values) if one not in values[:place]]
        if len(versions) > 1:
            found[name] = value if isinstance(value, str) else f"(version {versions.index(value) + 1})"
    return found


def in_words(conditions: Mapping[str, str]) -> str:
    return "; ".join(f"{name} {value}" for name, value in conditions.items())
