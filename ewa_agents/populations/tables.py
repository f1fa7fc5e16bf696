"""Populations from plain data, as scenario and study files give them. Nothing in a table is ever evaluated."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ewa_agents.learners.declarations import Strategy
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.library import LEARNERS, SCRIPTS, keywords_of, learner_class, library_keywords
from ewa_agents.populations.population import Population
from ewa_agents.populations.seating import types_by_role
from ewa_agents.published import centipede_clusters, wilcox_pennies_players, wilcox_stag_hunters
from games import Game
from games.names import canonical, pick
from games.toml_files import count, located, match_keys, number

Keys = dict[str, Any]
# Each published population, and the keys that it takes beside `size`.
PUBLISHED: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "wilcox-pennies": (wilcox_pennies_players, ("heterogeneity", "only")),
    "wilcox-stag-hunt": (wilcox_stag_hunters, ("heterogeneity",)),
    "centipede-clusters": (centipede_clusters, ()),
}
PRESETS = (*LEARNERS, *SCRIPTS, *PUBLISHED)
_OWN_KEYS = ("size", "preset", "foregone", "heterogeneity", "only", "covariates", "coefficients")
USUAL_SIZE = 12


def populations_from_table(
    table: Mapping[str, Any], game: Game, overrides: Mapping[str, Any] | None = None
) -> dict[str, list[Population]]:
    """{role: its populations}, from the `[population]` table of a scenario file, or a list of such tables.

    Within a table, one named after a role (or a list of them) adds to the keys that all roles share. `overrides` takes
    precedence in every population. Its `preset` may be a class, which a file can never name.
    """
    keys = population_keys((overrides or {}).get("preset"))
    last = match_keys(overrides or {}, keys, "the overrides")
    if isinstance(table, list):
        table = dict.fromkeys(game.roles, table)
    given = match_keys(table, (*game.roles, *keys), "[population]")
    by_role = {role: given.pop(role) for role in game.roles if role in given}
    types: dict[str, list[Population]] = {role: [] for role in game.roles}
    for role, kinds in types.items():
        tables = own if isinstance(own := by_role.get(role, {}), list) else [own]
        for place, own in enumerate(tables, start=1):
            with located(f"Population of {role!r}" + f", type {place}" * (len(tables) > 1)):
                kinds += _types(_overlaid(_overlaid(given, match_keys(own, keys, "its table")), last), game, role)
                kinds[-1].rule_in(game, role)
    return types_by_role(game, types)


def population_keys(preset: Any = None) -> tuple[str, ...]:
    """All that a table may set: the library's parameters, and those of a class that is given."""
    own = preset.declared.keywords if isinstance(preset, type) and issubclass(preset, Learner) else {}
    return tuple(dict.fromkeys([*_OWN_KEYS, *library_keywords(), *own]))


def distribution_from_table(table: Mapping[str, Any]) -> Any:
    """A SciPy distribution from its name and arguments, as in {distribution = "beta", a = 1, b = 9}."""
    from scipy import stats

    names = [name for key, name in table.items() if canonical(key) == "distribution"]
    if not names:
        raise ValueError('The table names no distribution. Write it like { distribution = "beta", a = 1, b = 9 }.')
    families = {name: f for name, f in vars(stats).items() if isinstance(f, stats.rv_continuous | stats.rv_discrete)}
    family = families[name := pick(names[0], families, "SciPy distribution")]
    shapes = (family.shapes or "").replace(",", " ").split()
    allowed = ["distribution", *shapes, "loc", *["scale"] * isinstance(family, stats.rv_continuous)]
    given = match_keys(table, allowed, f"the distribution {name}", required=shapes)
    arguments = {key: number(value, key) for key, value in given.items() if key != "distribution"}
    if isinstance(family, stats.rv_discrete):
        arguments = {key: int(value) if value.is_integer() else value for key, value in arguments.items()}
    try:
        with np.errstate(all="ignore"):
            family(**arguments).rvs(size=1, random_state=0)
    except (ValueError, TypeError, ArithmeticError, IndexError):
        raise ValueError(f"{name} is not defined for {arguments}. See the ranges in scipy.stats.{name}.") from None
    return family(**arguments)


def _preset(preset: Any) -> tuple[Any, type[Learner]]:
    """Its standard name, and its players' class. The published populations are of EWA learners."""
    if isinstance(preset, str) and "+" not in preset and (preset := pick(preset, PRESETS, "preset")) in PUBLISHED:
        return preset, learner_class("ewa")
    return preset, learner_class(preset)


def _overlaid(lower: Keys, upper: Keys) -> Keys:
    """The keys of `lower`, overridden by those of `upper`.

    Setting a parameter unsets its other notations, and a new preset unsets what it holds fixed or does not have.
    """
    preset, learner = _preset(upper.get("preset", lower.get("preset", "ewa")))
    declared, unset = learner.declared, set(upper)
    if "preset" in upper:
        unset |= {*declared.held, *(set(library_keywords()) - set(keywords_of(learner)))}
        if "preset" in lower and _preset(lower["preset"])[0] != preset:
            unset |= {"heterogeneity", "only"}
    unset |= {twin for key in unset for twin in declared.twins(key)}
    return {key: value for key, value in lower.items() if key not in unset} | upper


def _types(table: Keys, game: Game, role: str) -> list[Population]:
    preset, learner = _preset(table.pop("preset", "ewa"))
    make, own_keys = PUBLISHED.get(preset, (None, ()))
    options = {key: table.pop(key) for key in own_keys if key in table}
    if "size" in table:
        options["size"] = count(table.pop("size"), "size")
    parameters = {key: _value(key, value, learner, game, role) for key, value in table.items()}
    if make is None:
        groups = math.ceil(USUAL_SIZE / max(map(game.positions.count, game.roles)))
        return [Population.preset(preset, options.get("size", groups * game.positions.count(role)), **parameters)]
    kinds = make(**options)
    if isinstance(kinds, Mapping):
        if canonical(role) not in kinds:
            raise ValueError(f"The preset {preset} is for the roles {' and '.join(kinds)}. Use its game, or another.")
        kinds = kinds[canonical(role)]
    return [replace(kind, **parameters) for kind in (kinds if isinstance(kinds, list) else [kinds])]


def _value(key: str, value: Any, learner: type[Learner], game: Game, role: str) -> Any:
    if key == "foregone":
        return [str(rule) for rule in value] if isinstance(value, list) else str(value)
    if key in ("covariates", "coefficients"):
        if not isinstance(value, Mapping):
            raise ValueError(f"{key} must be a table of name = value lines, not {value!r:.60}.")
        return {name: _covariate(own, name) for name, own in value.items()}
    if takers := " or ".join(name for name, (_, keys) in PUBLISHED.items() if key in keys):
        raise ValueError(f"{key} belongs to the preset {takers}. Name that preset, or leave {key} out.")
    keywords = learner.declared.keywords
    if isinstance(parameter := keywords[pick(key, keywords, f"parameter of {learner.model_name}")], Strategy):
        return pick(value, game.strategies[role], "strategy")
    if not parameter.per:
        return _parameter(value, key)
    if isinstance(value, Mapping):
        labels = [str(label) for label in game.strategies[role]]
        by_label = match_keys(value, labels, key)
        value = [by_label.get(label, 0) for label in labels]
    return [_parameter(entry, key) for entry in value] if isinstance(value, list) else value


def _covariate(value: Any, name: str) -> Any:
    """A table without a distribution's name has the chance of each level."""
    drawn = isinstance(value, Mapping) and "distribution" in map(canonical, value)
    return _parameter(value, name) if drawn else value


def _parameter(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        with located(name):
            return distribution_from_table(value)
    return [number(entry, name) for entry in value] if isinstance(value, list) else number(value, name)
