"""The rows of a comparison: which theories compete, and which of the user's options each one takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from estimation.comparison.non_learning import BENCHMARKS
from estimation.specification.environment import Environment
from estimation.specification.specification import is_free_in
from ewa_agents.compiler.rule import CannotPlay
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.library import ADD_ONS, LEARNERS, Model, learner_class
from games.names import as_list, pick

USUAL = ("ewa", "ewa+habit", "belief", "reinforcement", "q-learning", "self-tuning", *BENCHMARKS)
RULE_OUT_CHOICES = ("regret-matching",)  # and so have no likelihood without a tremble
LIBRARY = (
    *(name + "+tremble" * (name in RULE_OUT_CHOICES) for name in LEARNERS),
    *(f"ewa+{add_on}" for add_on in ADD_ONS),
    *BENCHMARKS,
)
Learners = dict[str, type[Learner]]


def named_rivals(models: Model | Iterable[Model] | None) -> tuple[Learners, list[str]]:
    """The learners by name, and the benchmarks."""
    wanted: list[Model] = []
    for model in ([models] if isinstance(models, str | type) else list(models or ())) or USUAL:
        if isinstance(model, str) and "+" not in model:
            model = pick(model, [*LEARNERS, *BENCHMARKS, "all"], "model")
        wanted += LIBRARY if model == "all" else [model]
    learners: Learners = {}
    for learner in (learner_class(model) for model in wanted if model not in BENCHMARKS):
        if learners.setdefault(learner.model_name, learner) is not learner or learner.model_name in BENCHMARKS:
            raise ValueError(f"Two of the models are called {learner.model_name}. Give each class its own name.")
    return learners, [str(model) for model in dict.fromkeys(wanted) if model in BENCHMARKS]


def rows_of(learners: Learners, rules: Sequence[str], usual: str) -> dict[str, tuple[type[Learner], str]]:
    """Each row's learner and foregone-payoff rule. EWA has a row for each of `rules`."""
    rows: dict[str, tuple[type[Learner], str]] = {}
    for name, learner in learners.items():
        several = name == "ewa" and len(rules) > 1
        rows |= {f"ewa ({rule})": (learner, rule) for rule in rules} if several else {name: (learner, usual)}
    return rows


def parameter_options(learners: Learners, **given: Any) -> dict[str, Any]:
    """Of the options that name parameters, those that were given, with every name checked and in standard form."""
    declared = [one for learner in (LEARNERS["ewa"], *learners.values()) for one in learner.declared.keywords.values()]
    known = {name: one.label for one in declared for name in (one.label, one.name)} | {
        "initial": "attraction",
        "carry": "carry",
    }
    known |= {f"{label}_sd": f"{label}_sd" for label in known.values()}

    def standard(name: str) -> str:
        base, bracket, labels = str(name).strip().partition("[")
        return known[pick("lam" if base.lower() == "lambda" else base, known, "parameter")] + bracket + labels

    options: dict[str, Any] = {}
    for option, names in given.items():
        if isinstance(names, Mapping):
            options[option] = {standard(name): value for name, value in names.items()}
        elif names is not None and option in ("fix", "bounds", "covariates"):
            raise ValueError(f"{option} must map each parameter's name to its setting, not {names!r}.")
        elif names is not None:
            options[option] = [standard(name) for name in as_list(names)]
    return options


def options_for(learner: type[Learner], environment: Environment, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `parameter_options` say of the parameters that this learner estimates."""
    own = {}
    for option, names in options.items():
        try:
            kept = [name for name in names if is_free_in(learner, environment, base_name(name))]
        except CannotPlay:  # its fit will say why
            return {}
        own[option] = {name: names[name] for name in kept} if isinstance(names, Mapping) else kept
    return own
