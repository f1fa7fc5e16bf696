"""What the page knows of a theory, all of it read from the theory's class."""

import inspect
from collections.abc import Collection, Sequence
from functools import lru_cache

from ewa_agents import Learner, Parameter, learner_class
from ewa_agents.compiler.rule import CannotPlay, trace
from ewa_agents.learners.library import ADD_ONS, LEARNERS
from ewa_agents.populations.population import parameters_used
from games import Game

Theory = type[Learner]
# Where a model's name does not read as a title.
_TITLES = {"ewa": "EWA", "belief": "Belief learning", "cournot": "Cournot best reply", "self-tuning": "Self-tuning EWA"}
_TITLES |= {"erev-roth": "Erev–Roth", "q-learning": "Q-learning"}


def menu_of(own: Sequence[Theory]) -> dict[str, Theory]:
    """The user's theories and then the library's, by name."""
    menu: dict[str, Theory] = {}
    for theory in (*(split_add_ons(one)[0] for one in own), *LEARNERS.values()):
        if menu.setdefault(theory.model_name, theory) is not theory:
            raise ValueError(f"Two theories are called {theory.model_name}. Give your class another name.")
    return menu


def title_of(theory: Theory) -> str:
    name, *add_ons = theory.model_name.split("+")
    return " + ".join([_TITLES.get(name, name[0].upper() + name[1:].replace("-", " ")), *add_ons])


def summary_of(theory: Theory) -> str:
    """The first paragraph of the class's own docstring."""
    return " ".join(inspect.cleandoc(theory.__doc__ or "").partition("\n\n")[0].split())


def label_of(parameter: Parameter) -> str:
    symbol, name = parameter.symbol, parameter.name
    return symbol if symbol == name or "(" in symbol else f"{symbol} ({name})"


def range_of(parameter: Parameter) -> tuple[float, float]:
    """The range that fits search: the parameter's bounds, or else all that it allows."""
    low, high = parameter.bounds or (None, None)
    return parameter.range[0] if low is None else low, parameter.range[1] if high is None else high


def in_working_order(add_ons: Collection[str]) -> tuple[str, ...]:
    """The add-ons that replace the choice rule go first, or they would undo the others."""
    return tuple(name for name in dict.fromkeys(("power", "probit", *ADD_ONS)) if name in add_ons)


def can_play(theory: Theory, game: Game) -> bool:
    try:
        return all(trace(theory, game, role) for role in game.roles)
    except CannotPlay:
        return False


def parameters_in(theory: Theory, game: Game, role: str) -> dict[str, Parameter]:
    """The parameters that affect choices in this role, including those held fixed."""
    used = _used(theory, game, role)  # type: ignore[arg-type]  # mypy takes a class's __hash__ for its instances'
    return {name: one for name, one in theory.declared.parameters.items() if name in used}


@lru_cache(maxsize=256)
def _used(theory: Theory, game: Game, role: str) -> Collection[str]:
    return parameters_used(trace(theory, game, role))


def is_held(theory: Theory, name: str) -> bool:
    """Whether the class holds this parameter, in any notation."""
    return not theory.declared.twins(name).isdisjoint(theory.declared.held)


def starting_values(theory: Theory) -> dict[str, Parameter]:
    """The scalar parameters that are a state's initial value, such as N(0). One player barely identifies them."""
    initials = (state.initial for state in theory.declared.states.values())
    return {one.name: one for one in initials if isinstance(one, Parameter) and not one.per}


def estimated_in(theory: Theory, game: Game, role: str) -> dict[str, Parameter]:
    """The scalar parameters whose estimates the page shows."""
    read, starts = parameters_in(theory, game, role), starting_values(theory)
    return {name: one for name, one in read.items() if not (one.per or name in starts or is_held(theory, name))}


def headline_of(theory: Theory) -> str | None:
    """The parameter that a fit of this theory is mostly about."""
    return getattr(theory.search_hints, "headline", None)


def generalisations(theory: Theory) -> list[Theory]:
    """The theory, and then ever wider ones that differ from it only in holding fewer parameters."""
    methods = inspect.getmembers(theory, lambda one: inspect.isfunction(one) or isinstance(one, property))
    return [
        base
        for base in theory.__mro__
        if issubclass(base, Learner)
        and base.declared.keywords == theory.declared.keywords
        and all(getattr(base, name, None) is method for name, method in methods)
    ]


def split_add_ons(theory: Theory) -> tuple[Theory, tuple[str, ...]]:
    """The reverse of `learner_class(base, *add_ons)`."""
    name, *add_ons = theory.model_name.split("+")
    return next(base for base in theory.__mro__ if getattr(base, "model_name", "") == name), tuple(add_ons)


def widest(theory: Theory) -> Theory:
    """The most general theory of which this is a special case, with the same add-ons."""
    base, add_ons = split_add_ons(theory)
    return learner_class(generalisations(base)[-1], *add_ons)
