"""The symbols and notes of a paper's table, worded for a reader who does not know this package."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from estimation.inference.standard_errors import NOT_IDENTIFIED, ON_BOUND
from estimation.results.fit_result import FitResult
from estimation.results.tables import join_with_and
from estimation.specification.covariates import owner_of
from estimation.specification.specification import ESTIMATORS
from ewa_agents.history.period_numbers import describe_periods
from ewa_agents.learners.declarations import Parameter
from ewa_agents.learners.hints import base_name

_ESTIMATORS = {
    "lognormal": "lognormal λ",
    "random-effects": "random effects",
    "random-coefficients": "random coefficients",
    "latent-class": "latent classes",
}
_INITIAL = {
    "free": "estimated",
    "equal": "equal across strategies",
    "first-period": "set to match the first period's choices",
    "beliefs": "expected payoffs under estimated beliefs",
}
_NAME = re.compile(r"(?P<stem>[^:\[]*?)(?::(?P<covariate>[^\[]*))?(?P<spread>_sd)?(?:\[(?P<labels>.*)\])?", re.DOTALL)


def estimator_of(fit: FitResult) -> str:
    spec = fit.specification
    if spec.estimator == "auto":
        widened = not set(spec.vary) <= set(ESTIMATORS["mixed"])
        return "random coefficients" if widened else "mixed" if spec.vary else "pooled"
    return _ESTIMATORS.get(spec.estimator, spec.estimator)


def is_per_strategy(name: str, fits: Iterable[FitResult]) -> bool:
    """Whether it is the value for one strategy, as an initial attraction is."""
    stem = base_name(name)
    parameter = _declared(stem, fits)
    return "[" in name and (bool(parameter.per) if parameter else stem in ("attraction", "effect", "belief"))


def symbol_of(name: str, fits: Collection[FitResult]) -> str:
    """`δ (low)` for `delta[low]`, `σ(λ)` for `lam_sd`, and `δ: gender (F)` for `delta:gender[F]`."""

    def symbol(stem: str) -> str:
        parameter = _declared(stem, fits)
        return parameter.symbol if parameter and parameter.symbol != parameter.name else stem.replace("_", " ")

    if (parts := _NAME.fullmatch(name)) is None:
        return name
    if parts["stem"] == "corr" and parts["labels"]:
        return f"corr({', '.join(map(symbol, parts['labels'].split(', ')))})"
    text = f"σ({symbol(parts['stem'])})" if parts["spread"] else symbol(parts["stem"])
    return text + f": {parts['covariate']}" * bool(parts["covariate"]) + f" ({parts['labels']})" * bool(parts["labels"])


def notes_for(fits: Mapping[str, FitResult], names: Collection[str], level: float | None) -> list[str]:
    """The notes under a table with the rows `names`, which shows intervals at this `level` or else standard errors."""
    results = list(fits.values())

    def by_column(sentence: Callable[[FitResult], str]) -> list[str]:
        """Each distinct sentence once, with its columns unless it holds for all."""
        columns: dict[str, list[str]] = {}
        for heading, fit in fits.items():
            columns.setdefault(sentence(fit), []).append(heading if heading.startswith("(") else f"“{heading}”")
        return [
            f"{text[0].upper()}{text[1:]}."
            if len(columns) == 1
            else f"In column{'s' * (len(own) > 1)} {join_with_and(own)}, {text}."
            for text, own in columns.items()
            if text
        ]

    shown = (
        "standard errors in parentheses"
        if level is None
        else f"{level * 100:g}% profile-likelihood intervals in brackets"
    )
    notes = [f"Maximum-likelihood estimates, with {shown}."]
    notes += [
        note for topic in (_inference, _selection, _sample, _initial, _foregone, _carry) for note in by_column(topic)
    ]
    scales = {name: scale for fit in results for name, scale in fit.scales.items() if name in map(owner_of, names)}
    if scales:
        varying = join_with_and([f"the {scale} of {symbol_of(name, results)}" for name, scale in scales.items()])
        notes.append(
            f"σ is a standard deviation across subjects, of {varying}. Where it is given, the parameter is the median."
        )
    if "effect_sd" in map(base_name, names):
        spread = symbol_of("effect_sd", results)
        notes.append(f"{spread} is the standard deviation of subjects' lasting effects on each strategy's attraction.")
    if any(":" in base_name(name) for name in names):
        coding = (one for fit in results for one in fit.specification.coding)
        references = dict.fromkeys(
            f"{one.name} = {one.levels[0] if one.levels else f'{one.centre:.4g}'}" for one in coding
        )
        notes.append(
            "A covariate shifts the logit of a parameter that has two bounds, the log of one that has one, and else "
            f"the parameter itself. Parameters are given at {join_with_and(list(references))}."
        )
    flags = {flag for fit in results for name, flag in fit.flags.items() if name in names}
    if level is None and flags & {ON_BOUND, NOT_IDENTIFIED}:
        notes.append("An estimate that is on a bound or is not identified has no standard error.")
    if any(name not in names for fit in results for name in fit.params):
        notes.append("The number of parameters includes those that are not shown.")
    if len({fit.fingerprint for fit in results}) > 1:
        notes.append("The columns do not all rest on the same choices, and only those that do can be compared in fit.")
    return [*notes, "BIC takes the number of choices as the sample size."]


def _declared(label: str, fits: Iterable[FitResult]) -> Parameter | None:
    known = (fit.specification.keywords for fit in fits if fit.specification.known)
    return next((keywords[label] for keywords in known if label in keywords), None)


def _inference(fit: FitResult) -> str:
    if fit.specification.estimator == "individual":
        return "estimates are means of separate fits to each subject"
    if fit.errors.clusters is None:
        return "inference treats choices as independent, as there are too few subjects to cluster"
    return f"inference is clustered by {'subject' if 'subjects' in fit.errors.independent else 'matching group'}"


def _selection(fit: FitResult) -> str:
    return "which parameters vary between subjects was chosen from the data" * (fit.specification.estimator == "auto")


def _sample(fit: FitResult) -> str:
    through = ", counted through all parts" * (fit.specification.carry is not None)
    return f"the sample is {describe_periods(*fit.specification.periods, fit.first_period)}{through}"


def _initial(fit: FitResult) -> str:
    rule = fit.specification.initial
    how = _INITIAL.get(rule, f"set by the {rule} rule") if isinstance(rule, str) else "fixed"
    curves = ", and values per strategy lie on smooth curves" * fit.specification.smooth
    return f"initial attractions are {how}{curves}"


def _foregone(fit: FitResult) -> str:
    guessing = any(game.feedback != "full" for game in fit.games.values())
    rules = join_with_and(list(dict.fromkeys(fit.specification.foregone)))
    return f"foregone payoffs follow the {rules} rule" * guessing


def _carry(fit: FitResult) -> str:
    wording: dict[object, str] = {
        None: "",
        0: "learning restarts in each part",
        1: "learning carries over between parts",
        "free": "carry is the share of what was learned that passes into a new part",
    }
    share = fit.specification.carry
    return wording.get(share, f"a share {share} of what was learned passes into a new part")
