"""The theories that come with the package, and how a model is named: a learner, then its add-ons after plus signs."""

from collections.abc import Mapping
from functools import cache, lru_cache, reduce
from types import new_class
from typing import Any, cast

from ewa_agents.compiler.rule import CannotPlay, trace
from ewa_agents.learners import ewa
from ewa_agents.learners.add_ons import Bias, Habit, Power, Probit, Reference, Tremble
from ewa_agents.learners.declarations import Parameter
from ewa_agents.learners.erev_roth import ErevRoth
from ewa_agents.learners.impulse_matching import ImpulseMatching
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.pattern_belief import PatternBelief
from ewa_agents.learners.probing import PLAIN_GAME, probe, same_play
from ewa_agents.learners.q_learning import QLearning
from ewa_agents.learners.regret_matching import RegretMatching
from ewa_agents.learners.scripts import Committed, FixedMixture, TitForTat
from ewa_agents.learners.self_tuning import SelfTuning
from ewa_agents.learners.sophisticated import Sophisticated
from games.names import pick

Model = str | type[Learner]
LEARNERS: dict[str, type[Learner]] = {
    learner.model_name: learner
    for learner in (
        *(ewa.EWAAgent, ewa.Belief, ewa.FictitiousPlay, ewa.Cournot),
        *(ewa.Reinforcement, ewa.CumulativeReinforcement, ewa.AverageReinforcement, SelfTuning),
        *(QLearning, ErevRoth, RegretMatching, ImpulseMatching, PatternBelief, Sophisticated),
    )
}
SCRIPTS: dict[str, type[Learner]] = {one.model_name: one for one in (Committed, FixedMixture, TitForTat)}
ADD_ONS: dict[str, type[Learner]] = {one.model_name: one for one in (Habit, Reference, Bias, Tremble, Power, Probit)}


def learner_class(model: Model, *add_ons: str) -> type[Learner]:
    """The class for a name such as "ewa+habit", or for a class with these add-ons. A name never causes an import."""
    if isinstance(model, str):
        name, *named = model.split("+")
        known = LEARNERS | SCRIPTS
        return learner_class(known[pick(name, known, "model")], *named, *add_ons)
    if not (isinstance(model, type) and issubclass(model, Learner)):
        raise ValueError(f"A model is a name such as 'ewa', or a subclass of Learner, not {model!r}.")
    classes: list[Any] = [model, *(ADD_ONS[pick(name, ADD_ONS, "add-on")] for name in add_ons)]
    return _composed(classes[0], tuple(classes[1:])) if add_ons else model


def is_scripted(learner: type[Learner]) -> bool:
    """Whether the class overrides `choose`, and so can play only as a Mesa agent. A `Script` does not."""
    return learner.choose is not Learner.choose


def restrictions_of(learner: type[Learner]) -> list[Mapping[str, float]]:
    """What each of the library's special cases holds, if it is a special case of a class that `learner` extends."""
    cases = [case for case in LEARNERS.values() if "learn" not in vars(case)]
    theories = [next(base for base in case.__mro__ if "learn" in vars(base)) for case in cases]
    return [
        case.declared.held
        for case, theory in zip(cases, theories, strict=True)
        if issubclass(learner, theory) and case.declared.held.keys() <= learner.declared.keywords.keys()
    ]


def parameters_of(model: Model) -> dict[str, Parameter]:
    """The parameters that the class reads in a 2 × 2 game. If it refuses one or is scripted, all that it declares."""
    learner = learner_class(model)
    try:
        return (
            dict(learner.declared.parameters) if is_scripted(learner) else trace(learner, PLAIN_GAME, "row").parameters
        )
    except CannotPlay:
        return dict(learner.declared.parameters)


def keywords_of(model: Model) -> dict[str, Parameter]:
    """`parameters_of`, and their other notations, such as ρ for κ."""
    return learner_class(model).declared.available(parameters_of(model))


@cache
def library_keywords() -> dict[str, Parameter]:
    """Every parameter that a file or a command may name without a class of the user's, as it is first declared."""
    found: dict[str, Parameter] = {}
    for learner in (*LEARNERS.values(), *ADD_ONS.values(), *SCRIPTS.values()):
        found |= {name: one for name, one in learner.declared.keywords.items() if name not in found}
    return found


@lru_cache(maxsize=256)
def _composed(base: Any, add_ons: Any) -> type[Learner]:
    """`base` with these add-ons. One that is repeated, or that would change nothing, is refused."""
    for k, add_on in enumerate(add_ons):
        if issubclass(base, add_on) or add_on in add_ons[:k]:
            raise ValueError(f"The model has +{add_on.model_name} already. Name each add-on once.")
    whole = reduce(_with, add_ons, base)
    try:
        trace(whole, PLAIN_GAME, "row")
    except CannotPlay:  # a class for other games alone cannot be tried out here
        return whole
    play = probe(whole, PLAIN_GAME, "row")
    for add_on in add_ons:
        without = reduce(_with, (other for other in add_ons if other is not add_on), base)
        if add_on in (Habit, Bias, Power, Probit) and not _chooses_by_logits(base):
            raise ValueError(
                f"+{add_on.model_name} changes the logit, which {base.model_name} does not use. Leave it out."
            )
        if same_play(play, probe(without, PLAIN_GAME, "row")):
            raise ValueError(
                f"+{add_on.model_name} has no effect in {whole.model_name}. Leave it out, or put it after the others."
            )
    return whole


def _chooses_by_logits(base: Any) -> bool:
    return "bias" in parameters_of(base if "bias" in base.declared.parameters else _with(base, cast(Any, Bias)))


@lru_cache(maxsize=1024)
def _with(base: Any, add_on: Any) -> Any:
    name = f"{base.model_name}+{add_on.model_name}"
    about = {"__module__": __name__, "__doc__": base.__doc__, "source": base.source, "search_hints": base.search_hints}
    return new_class(name, (add_on, base), {"name": name}, lambda namespace: namespace.update(about))


def __getattr__(name: str) -> Any:
    """Pickle finds a class by its module and name, and so can send a model such as ewa+habit to another process."""
    try:
        return learner_class(name) if "+" in name else globals()[name]
    except (ValueError, KeyError):
        raise AttributeError(name) from None
