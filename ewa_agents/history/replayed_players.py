"""Which players stand for a history's subjects in a replay: the simulated ones, or those of given populations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ewa_agents.history.codes import Codes
from ewa_agents.history.parts import game_form
from ewa_agents.history.record import Record
from ewa_agents.learners.declarations import column_names
from ewa_agents.learners.library import learner_class
from ewa_agents.play.cohort import Players
from ewa_agents.populations.seating import Populations, types_by_role
from games import Game
from games.names import pick


class Assignment(NamedTuple):
    """Subjects who begin in one role, and the players whose parameters they are given."""

    subjects: Codes
    players: Players


def true_players(history: Record, classes: Sequence[type] = ()) -> list[Assignment]:
    """The simulated subjects, by class and first role. `classes` are the user's own, which an archive only names."""
    if "model" not in history.roster:
        raise ValueError("This history has no true parameters. Pass a fit, as in replay(result), or a Population.")
    models, found = history.roster["model"].ravel(), []
    known = {**history.learners, **{learner_class(learner).model_name: learner for learner in classes}}
    for game, role, seated in _first_roles(history):
        # Those without a model are people, in a history that also has agents.
        for model in dict.fromkeys(name for name in models[seated].tolist() if isinstance(name, str)):
            try:
                learner = learner_class(known.get(model, model))
            except ValueError:
                raise ValueError(
                    f"These players are of the class {model}, which no file holds. Use replay({model})."
                ) from None
            subjects, parameters = seated[models[seated] == model], {}
            for name, parameter in learner.declared.parameters.items():
                if (columns := column_names(parameter, game.payoffs[role]))[0] in history.roster:
                    values = np.array([history.roster[column].ravel()[subjects] for column in columns])
                    if not np.isnan(values).any():
                        parameters[name] = values if parameter.per else values[0]
            rules = history.roster["foregone"].ravel()[subjects].astype(int)
            found.append(Assignment(subjects, Players(learner, parameters, rules)))
    return found


def given_players(history: Record, populations: Populations) -> list[Assignment]:
    """The subjects who begin in each role that is named, as these populations, repeated for each session."""
    found, roles = [], dict.fromkeys(role for game in history.games.values() for role in game.roles)
    named = populations if isinstance(populations, Mapping) else dict.fromkeys(roles, populations)
    named = {pick(role, roles, "role"): kinds for role, kinds in named.items()}
    for game, role, seated in (first for first in _first_roles(history) if first[1] in named):
        kinds = types_by_role(game, {role: named[role]})[role]
        if any(kind.is_random for kind in kinds):
            raise ValueError("A replay needs each subject's own parameters, not distributions. Give numbers.")
        ends = np.cumsum([kind.size for kind in kinds])
        drawn = [kind.players(game, role, np.random.default_rng(0)) for kind in kinds]
        values = (*drawn[0].parameters.values(), drawn[0].foregone)
        if len(seated) % ends[-1] and (len(kinds) > 1 or any((one != one[..., :1]).any() for one in values)):
            raise ValueError(f"The population has {ends[-1]} different agents for {len(seated)} subjects of {role!r}.")
        places = np.arange(len(seated)) % ends[-1]
        for kind, end, players in zip(kinds, ends, drawn, strict=True):
            if (own := (end - kind.size <= places) & (places < end)).any():
                found.append(Assignment(seated[own], players.take(places[own] - end + kind.size)))
    if not found:
        raise ValueError(f"Nobody begins in the role {' or '.join(named)}. Give populations for the first roles.")
    return found


def _first_roles(history: Record) -> list[tuple[Game, str, Codes]]:
    """Each role in which subjects begin, with one of its games and those subjects."""
    games = list(history.games.values())
    forms = list(map(game_form, games))
    alike = np.array([forms.index(form) for form in forms])[history.first_treatments]
    return [
        (games[game], games[game].roles[role], np.flatnonzero((alike == game) & (history.roles == role)))
        for game, role in sorted(set(zip(alike.tolist(), history.roles.tolist(), strict=True)))
    ]
