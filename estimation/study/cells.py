"""The cells of a grid, what each one plays, and the seed of each of its replications."""

import hashlib
import inspect
import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from estimation.study.statistics import COLUMNS
from ewa_agents.history.combining import combine_histories
from ewa_agents.history.history import History
from ewa_agents.learners.library import is_scripted, keywords_of, library_keywords
from ewa_agents.play.parts import Part, as_parts, is_in_parts
from ewa_agents.play.scenario import Scenario
from ewa_agents.populations.population import Population
from ewa_agents.populations.seating import types_by_role
from games import Game, load_game
from games.names import Label, canonical, pick
from games.toml_files import located

Grid = dict[str, dict[Label, Any]]  # each axis's values by their labels
SETTINGS = ("periods", "sessions", "matching")
ARM_AXES = (*SETTINGS, "game", "feedback", "populations", "parts", "carry")
AXES = (*ARM_AXES, "size", "foregone", *library_keywords())  # and the parameters of a user's own class
OWN_COLUMNS = ("replication", "seed", "error")
UNNAMED = ""
MAX_CELLS = 10_000


@dataclass(frozen=True, eq=False)
class Cell:
    """One combination of the grid: each axis's label and value, and the scenario of each arm."""

    labels: dict[str, Label]
    values: dict[str, Any]
    arms: dict[str, Scenario]

    def seed(self, study_seed: int, replication: int) -> int:
        """A replication's seed. It depends on the cell's labels, so adding cells to a grid changes no other cell."""
        return derive_seed(study_seed, {axis: canonical(label) for axis, label in self.labels.items()}, replication)

    def simulate(self, seed: int) -> History:
        """One sample. Named arms become the history's treatments, and are independent of each other."""
        if UNNAMED in self.arms:
            return replace(self.arms[UNNAMED], seed=seed).simulate()
        played = {name: replace(arm, seed=derive_seed(seed, name)).simulate() for name, arm in self.arms.items()}
        return combine_histories(played)


def derive_seed(*address: Any) -> int:
    """48 bits of a hash, which are few enough digits to survive a spreadsheet."""
    return int.from_bytes(hashlib.sha256(json.dumps(address, sort_keys=True).encode()).digest()[:6])


def labelled_grid(grid: Mapping[str, Any]) -> Grid:
    if not isinstance(grid, Mapping):
        raise ValueError(f'grid must map each name to its values, as in {{"sessions": [6, 12]}}, not {grid!r:.60}.')
    axes = {str(axis): _labelled(str(axis), values) for axis, values in grid.items()}
    if taken := [axis for axis in axes if axis in (*OWN_COLUMNS, *COLUMNS, "first", "last", "rng")]:
        raise ValueError(f"The grid cannot vary {taken[0]!r}, a name that its results use. Choose another.")
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise ValueError(f"The grid has {count:,} cells and the limit is {MAX_CELLS:,}. Split it into several studies.")
    return axes


def build_cells(arms: Any, grid: Grid, settings: Mapping[str, Any], measured: Collection[str]) -> list[Cell]:
    """Every cell, checked. `measured` are the axes that a measure asks for, which need mean nothing to the arms."""
    asked = asked_for(arms, grid) if callable(arms) else []
    if callable(arms) and (missing := [name for name in required_by(arms) if name not in grid]):
        raise ValueError(f"The function that makes the arms needs {missing[0]!r}. Add it to the grid.")
    cells = []
    for chosen in product(*grid.values()):
        labels = dict(zip(grid, chosen, strict=True))
        values = {axis: grid[axis][label] for axis, label in labels.items()}
        with located(f"Where {describe(labels)}" if labels else "In the study"):
            named = _named(arms(**{axis: values[axis] for axis in asked}) if callable(arms) else arms)
            changes: dict[str, dict[str, Any]] = {name: {} for name in named}
            for axis in sorted(grid, key=lambda axis: "." in axis):  # what is said of one arm has the last word
                arm, _, key = axis.rpartition(".")
                if key in SETTINGS or ":" in key or not (axis in asked or (axis in measured and key not in AXES)):
                    for name in [pick(arm, named, "arm")] if arm else named:
                        changes[name][canonical(key) if canonical(key) in AXES else key] = values[axis]
            scenarios = {name: _scenario(arm, settings, changes[name]) for name, arm in named.items()}
            for scenario in scenarios.values():
                next(iter(scenarios.values())).parts[0].game.check_interchangeable(scenario.parts[0].game)
        cells.append(Cell(labels, values, scenarios))
    return cells


def describe(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{axis} = {label}" for axis, label in labels.items())


def asked_for(function: Callable[..., Any], offered: Iterable[str], skip: int = 0) -> list[str]:
    """The offered keywords that `function` takes after its first `skip` arguments."""
    parameters = _parameters(function)[skip:]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    return [name for name in offered if takes_any or name in {parameter.name for parameter in parameters}]


def required_by(function: Callable[..., Any], skip: int = 0) -> list[str]:
    parameters = _parameters(function)[skip:]
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return []


def _labelled(axis: str, values: Any) -> dict[Label, Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    pairs = list(values.items()) if isinstance(values, Mapping) else [(value, value) for value in values]
    pairs = [(label.name if isinstance(label, Game) else _plain(label), _plain(value)) for label, value in pairs]
    if not all(isinstance(label, Label) and label == label for label, _ in pairs):
        raise ValueError(f'The values of {axis!r} need names for the table. Give them as {{"name": value, ...}}.')
    if not pairs or len({canonical(label) for label, _ in pairs}) < len(pairs):
        raise ValueError(f"The grid needs one or more values of {axis!r}, each with a name of its own.")
    return dict(pairs)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _named(arms: Any) -> dict[str, Any]:
    if not isinstance(arms, Mapping):
        return {UNNAMED: arms}
    if not arms or not all(str(name).strip() for name in arms):
        raise ValueError('A study needs one or more arms, each with a name: {"low": (game, populations), ...}.')
    return {str(name): arm for name, arm in arms.items()}


def _changed(kind: Population, traits: Mapping[str, Any]) -> Population:
    """The population with the grid's values for the parameters that it has.

    A special case that holds one of them, as "belief" holds δ, is replaced by its general theory.
    """
    learner: Any = kind.agent_class
    own = {key: value for key, value in traits.items() if key in ("size", "foregone", *keywords_of(learner))}
    if coefficients := {key: value for key, value in traits.items() if _covariate_of(key) in kind.covariates}:
        own["coefficients"] = {**kind.coefficients, **coefficients}
    wider = next(base for base in learner.__mro__ if "learn" in vars(base))
    if any(map(learner.declared.holds, own)) and wider.declared.keywords == learner.declared.keywords:
        return replace(kind, agent_class=wider, parameters={**learner.declared.held, **kind.parameters}, **own)
    return replace(kind, **own)


def _covariate_of(axis: str) -> str:
    """`gender` for the coefficient `lam:gender[F]`."""
    return axis.partition(":")[2].partition("[")[0]


def _game(given: Any, changes: Mapping[str, Any]) -> Game:
    game = changes.get("game", given)
    game = game if isinstance(game, Game) else load_game(game)
    return game.with_feedback(changes["feedback"]) if "feedback" in changes else game


def _scenario(arm: Any, settings: Mapping[str, Any], changes: dict[str, Any]) -> Scenario:
    if isinstance(arm, Scenario):
        settings = {key: getattr(arm, key) for key in SETTINGS} | ({"periods": None} if is_in_parts(arm.game) else {})
        arm = arm.game, arm.populations
    if not isinstance(arm, tuple | list) or len(arm) != 2 or any(isinstance(one, Part) for one in arm):
        raise ValueError(f"An arm is a pair (game or parts, populations) or a Scenario, not a {type(arm).__name__}.")
    changes = {"parts" if key == "game" and is_in_parts(value) else key: value for key, value in changes.items()}
    game: Any = changes.get("parts", arm[0])
    if is_in_parts(game):  # an axis changes every part
        own = {key: changes.pop(key) for key in ("periods", "matching", "carry") if key in changes}
        game = [replace(part, game=_game(part.game, changes), **own) for part in as_parts(game, None, "random")]
    elif changes.keys() & {"parts", "carry"}:
        raise ValueError("The axes parts and carry need lists of parts, as in [Part(game, 20), Part(other, 20)].")
    else:
        game = _game(game, changes)
    populations: Any = changes.get("populations", arm[1])
    types = types_by_role(game[0].game if is_in_parts(game) else game, populations)
    kinds = [kind for own in types.values() for kind in own]
    known = dict.fromkeys(
        [*ARM_AXES, "size", "foregone", *(name for kind in kinds for name in keywords_of(kind.agent_class))]
    )
    known |= {key: None for key in changes if any(_covariate_of(key) in kind.covariates for kind in kinds)}
    traits = {pick(key, known, "axis of the grid"): value for key, value in changes.items() if key not in ARM_AXES}
    types = {role: [_changed(kind, traits) for kind in own] for role, own in types.items()}
    if scripted := [kind.agent_class for kind in kinds if is_scripted(kind.agent_class)]:
        raise ValueError(f"{scripted[0].__name__} overrides choose, which a study cannot run. Extend Script instead.")
    return Scenario(game, types, seed=0, **{key: changes.get(key, settings[key]) for key in SETTINGS})
