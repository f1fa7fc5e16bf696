"""Whether a fit's main estimate, such as δ, holds up once habit, a reference point or a lasting bias is allowed for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from estimation.inference.score_test import added_parameters, null_points, score_test
from estimation.inference.standard_errors import FIXED, Units
from estimation.results.tables import ShownAsTables, Table, format_p
from estimation.search.maximum import maximise
from estimation.specification.specification import Specification
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.library import learner_class

FitResult = Any  # results import this module, and so it cannot name their class

CHECKED = {
    "habit": "subjects repeat or avoid their recent choices, whatever those earned",
    "reference": "payoffs count from another zero than the game's",
    "bias": "subjects have a lasting taste for some strategies",
}
SUSPICION = 0.1  # a score test's p-value, below which a likelihood ratio may still reject
LEVEL = 0.005  # strict, since there are three tests, and heterogeneity that a fit leaves out adds a little to each
MAX_UNASKED_WORK = 1e8  # in one evaluation of the likelihood: beyond it, a summary tests but does not refit
MAX_UNASKED_COEFFICIENTS = 3
THIS_FIT = "this fit"


class Check(NamedTuple):
    """The test of one add-on and, if it led to a refit, that fit's headline estimates and log likelihood."""

    p_value: float
    estimates: dict[str, float]
    log_likelihood: float | None

    @property
    def rejects(self) -> bool:
        return self.p_value < LEVEL


@dataclass(frozen=True, eq=False, repr=False)
class Robustness(ShownAsTables):
    """What `FitResult.robustness` returns.

    `fits` has each row's `FitResult`, and `p_values` the test of the row's model against the narrower one.
    """

    fits: dict[str, FitResult]
    p_values: dict[str, float]
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """A row per model: each headline estimate with its 95% profile interval, the log likelihood and the p-value."""
        names, rows = headline_names(self.fits[THIS_FIT]), []
        for fit in self.fits.values():
            rows.append(row := dict[str, Any]())
            for name in names:
                own = name if name in fit.params else _without_class(name)
                ends, suffix = fit.conf_int(names=own).iloc[0], name.removeprefix(base_name(name))
                row |= {name: fit.params[own], f"lower{suffix}": ends["lower"], f"upper{suffix}": ends["upper"]}
            row |= {"log_likelihood": fit.log_likelihood, "parameters": fit.n_parameters}
        return pd.DataFrame(rows, pd.Index(self.fits, name="model")).assign(p_value=pd.Series(self.p_values))

    def tables(self) -> list[Table]:
        result, frame = self.fits[THIS_FIT], self.to_frame()
        frame["p_value"] = frame["p_value"].map(format_p, na_action="ignore")
        subject = base_name(names[0]) if (names := headline_names(result)) else result.specification.model
        shown = frame.rename(columns={"log_likelihood": "log likelihood", "p_value": "p"})
        return [Table(f"Does {subject} hold up for role {result.role}?", shown, self.notes)]


def is_affordable(result: FitResult, work: float) -> bool:
    """Whether a summary may refit or profile by itself: one evaluation of the likelihood must cost under `work`.

    With many random coefficients any search takes many steps, so it may not.
    """
    if result.maximum is None or len(result.scales) > MAX_UNASKED_COEFFICIENTS:
        return False
    likelihood = result.maximum.peak.likelihood
    return likelihood.work() * (10 if likelihood.follows else 1) < work  # placing such nodes is most of their cost


def headline_names(result: FitResult) -> list[str]:
    """The names of the learner's main parameter where it is estimated, such as `delta[low]` and `delta[high]`."""
    headline = result.specification.learner.search_hints.headline if result.specification.known else None
    return [name for name in result.params if base_name(name) == headline and result.flags.get(name) != FIXED]


def wider_specifications(spec: Specification) -> dict[str, Specification]:
    """The model with each checked add-on that it lacks, and that would have an effect in it."""
    wider = {}
    for add_on in CHECKED if len(spec.models) == 1 and spec.estimator != "individual" else ():
        with suppress(ValueError):
            learner = learner_class(spec.learner, add_on)
            # A class of the user's may have its own parameter of the same name, which the add-on would take over.
            if add_on not in spec.learner.declared.keywords:
                wider[add_on] = replace(spec, model=learner.model_name, known=(learner,))
    return wider


def check_add_ons(result: FitResult, units: Units) -> dict[str, Check]:
    """A score test of each add-on, with a refit only where that test is in doubt."""
    return {add_on: check for add_on, check, _ in _tested(result, units, always_refit=False)}


def robustness_of(result: FitResult, units: Units) -> Robustness:
    spec = result.specification
    if len(spec.models) > 1 or spec.estimator == "individual":
        raise ValueError("robustness() is for one theory fitted to all subjects. Fit one by the default estimator.")
    result.conf_int(names=headline_names(result))  # first, because a profile may move it to a higher maximum
    tested = list(_tested(result, units, always_refit=True))
    wider = {f"+{add_on}": refit for add_on, _, refit in tested}
    p_values = {f"+{add_on}": check.p_value for add_on, check, _ in tested}
    notes = ["lower and upper are the ends of a 95% profile-likelihood interval."] * bool(headline_names(result))
    if test := result.heterogeneity:
        p_values[THIS_FIT] = test.p_value
        notes.append("This fit's p is that of the likelihood-ratio test against pooling.")
    notes.append(f"An add-on is tested against this fit, taking as independent {units.description}.")
    if absent := [f"+{add_on}" for add_on in CHECKED if f"+{add_on}" not in wider]:
        notes.append(f"Left out, as already in {spec.model} or not applying to it: {', '.join(absent)}.")
    notes += _meanings(spec, [add_on for add_on, check, _ in tested if check.rejects])
    pooled = {"pooled": result.pooled} if spec.vary or spec.classes > 1 else {}
    return Robustness(pooled | {THIS_FIT: result} | wider, p_values, notes)


def rejected_add_ons(result: FitResult) -> list[Table]:
    """What a summary puts first: the plain estimate beside that under each add-on whose test rejects."""
    rejected = {add_on: check for add_on, check in result.checks.items() if check.rejects}
    if not rejected:
        return []
    rows: dict[str, dict[str, Any]] = {}
    for add_on, check in rejected.items():
        refit = {} if check.log_likelihood is None else check.estimates | {"log likelihood": check.log_likelihood}
        plain = {**result.params, "log likelihood": result.log_likelihood}
        rows |= {THIS_FIT: {name: plain[name] for name in refit}} if refit else {}
        rows[f"+{add_on}"] = refit | {"p": format_p(check.p_value)}
    frame = pd.DataFrame(list(rows.values()), list(rows))
    model, best = result.specification.model, max(rejected, key=lambda add_on: rejected[add_on].log_likelihood or 0)
    advice = f"Fit the model {f'{model}+{best}'!r}, or see result.robustness() or `ewa fit --robustness` for intervals."
    title = f"Caution: the data of role {result.role} call for {', '.join(f'+{add_on}' for add_on in rejected)}"
    return [Table(title, frame, [*_meanings(result.specification, list(rejected)), advice])]


def describe_checks(result: FitResult) -> list[str]:
    """The note under a summary's estimates."""
    # An estimate can move far though its test does not reject, as δ does where the data cannot place the payoffs' zero.
    listed = "; ".join(
        f"+{add_on} {format_p(check.p_value)}"
        + "".join(f", with {name} {value:.3f}" for name, value in check.estimates.items() if not check.rejects)
        for add_on, check in result.checks.items()
    )
    return [f"p-values of the tests for add-ons, which bring a caution below {LEVEL}: {listed}."] * bool(listed)


def _meanings(spec: Specification, rejected: list[str]) -> list[str]:
    notes = [f"+{add_on}: {CHECKED[add_on]}." for add_on in rejected]
    if rejected and not spec.vary and spec.classes == 1:
        notes.append("Differences between subjects can pose as any add-on in a pooled fit. Let subjects differ first.")
    elif len(rejected) > 1:
        notes.append("One omission can set off several tests. The highest log likelihood points to the cause.")
    return notes


def _tested(result: FitResult, units: Units, always_refit: bool) -> Iterator[tuple[str, Check, FitResult | None]]:
    """Each add-on, its check and any refit.

    The score test decides, unless the add-on has a parameter that is unidentified under the null, or the null lies
    outside the payoffs. The slope there is then a poor guide, and the likelihood ratio decides.
    """
    maximum = result.with_data()[1]
    affordable = is_affordable(result, MAX_UNASKED_WORK)
    for add_on, wide in wider_specifications(result.specification).items():
        added = added_parameters(result.specification, wide).values()
        unidentified = any(one.neutral is None for one in added)
        far_off = any(one.unit == "payoff level" and not _among_payoffs(one.neutral, result) for one in added)
        try:
            with np.errstate(invalid="ignore"):
                check, refit = Check(score_test(maximum, wide, units), {}, None), None
                doubtful = check.rejects or far_off or (unidentified and check.p_value < SUSPICION)
                if always_refit or (doubtful and affordable):
                    refit = _refit(result, wide)
                    p_value = _ratio_test(result, refit) if unidentified or far_off else check.p_value
                    estimates = {name: refit.params[name] for name in headline_names(result)}
                    check = Check(p_value, estimates, refit.log_likelihood)
        except ValueError:  # it leaves the learner no probabilities, as when a reference makes propensities negative
            continue
        yield add_on, check, refit


def _among_payoffs(value: float | None, result: FitResult) -> bool:
    payoffs = np.concatenate([one.payoffs.ravel() for one in result.settings])
    return bool(payoffs.min() <= value <= payoffs.max())


def _ratio_test(result: FitResult, wider: FitResult) -> float:
    """The likelihood-ratio p-value, with the statistic divided by the design effect of clustering."""
    added, errors = added_parameters(result.specification, wider.specification), wider.errors
    tested = [name for name in wider.params if base_name(name) in added and added[base_name(name)].neutral is not None]
    design_effect = max(1.0, float(np.mean([errors.design_effects[name] for name in tested])))
    statistic = max(0.0, 2 * (wider.log_likelihood - result.log_likelihood)) / design_effect
    df = wider.n_parameters - result.n_parameters
    return float(chdtrc(df, statistic) if errors.clusters is None else fdtrc(df, errors.clusters - 1, statistic / df))


def _refit(result: FitResult, wide: Specification) -> FitResult:
    history, maximum = result.with_data()
    guesses = [{**result.params, **point} for point in null_points(result.specification, wide)]
    return result.at(maximise(maximum.panel, wide, guesses=guesses), history)


def _without_class(name: str) -> str:
    """The pooled fit's name for one class's parameter: delta[low] for delta[type 1, low]."""
    kind, treatment = base_name(name), name.partition(", ")[2]
    return f"{kind}[{treatment}" if treatment else kind
