"""Tests between fitted models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from scipy.special import chdtrc

from estimation.inference.standard_errors import is_runaway_coefficient
from estimation.results.fingerprints import game_fingerprint
from estimation.search.maximum import maximise
from estimation.specification.specification import Specification, default_vary
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.probing import contains, probe, same_play
from games import Game


class Fit(Protocol):
    """What a test reads of a `FitResult`."""

    @property
    def specification(self) -> Specification: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def n_parameters(self) -> int: ...
    @property
    def params(self) -> Mapping[str, float]: ...
    @property
    def flags(self) -> Mapping[str, str]: ...
    @property
    def games(self) -> Mapping[str, Game]: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def experience(self) -> str | None: ...


@dataclass(frozen=True)
class TestResult:
    """`method` says how the p-value was found, and what it treats as independent."""

    __test__ = False  # not a case for pytest to collect

    hypothesis: str
    statistic: float
    df: int
    p_value: float
    method: str
    null_statistics: tuple[float, ...] = ()  # where the null was simulated

    def __repr__(self) -> str:
        p = "p < 0.0001" if self.p_value < 1e-4 else f"p = {self.p_value:.3g}"
        return f"Test of {self.hypothesis}: LR = {self.statistic:.2f} on {self.df} df, {p} ({self.method})."


def likelihood_ratio_test(restricted: Fit, full: Fit) -> TestResult:
    """Test a model against one that nests it, fitted to the same data.

    `auto` may let different things vary in the two. The restricted model is then refitted with the full one's choice.
    """
    restricted = _varying_alike(restricted, full)
    if (reason := why_not_nested(restricted, full)) is not None:
        raise ValueError(f"A likelihood-ratio test needs the first model nested in the second, but {reason}.")
    narrow, wide = restricted.specification, full.specification
    statistic, df = (
        max(0.0, 2 * (full.log_likelihood - restricted.log_likelihood)),
        full.n_parameters - restricted.n_parameters,
    )
    if _regressed(wide) != _regressed(narrow):
        df += sum(is_runaway_coefficient(name, full.flags) for name in full.flags if name not in restricted.params)
    p_value, method = float(chdtrc(df, statistic)), "χ², conservative where a restriction is on a bound"
    if narrow.vary != wide.vary:
        # Kodde & Palm's (1986) upper bound holds however the variances' estimates are correlated.
        fewer = chdtrc(df - 1, statistic) if df > 1 else 0.0
        p_value, method = float(fewer + p_value) / 2, "a mixture of χ², as a variance of 0 is on its bound"
    held = [f"{name} = {value:g}" for name, value in narrow.held.items() if name not in wide.held]
    held += [f"no {name}" for name in wide.model.split("+")[1:] if name not in narrow.model.split("+")]
    held += [f"carry = {narrow.carry}"] * (narrow.carry != wide.carry)
    held += [
        f"no effect of {name} on {owner}"
        for owner, name in sorted(_regressed(wide) - _regressed(narrow))
        if owner not in narrow.held
    ]
    equal = [f"equal {name}" for name in wide.by if name not in narrow.by and name not in narrow.held]
    parts = [
        *held,
        *equal,
        *["no heterogeneity" if not narrow.vary else "less heterogeneity"] * (narrow.vary != wide.vary),
    ]
    independent = "subjects" if wide.vary else "choices, given the past,"
    return TestResult(
        ", ".join(parts) or "the restricted model",
        statistic,
        df,
        p_value if statistic > 1e-3 else 1.0,
        f"{method}; {independent} are taken as independent",
    )


def _varying_alike(restricted: Any, full: Fit) -> Fit:
    narrow, wide = restricted.specification, full.specification
    if not (narrow.estimator == wide.estimator == "auto" and narrow.known and restricted.maximum):
        return restricted
    held = {twin for name in narrow.held for twin in narrow.learner.declared.twins(base_name(name))}
    wanted = {*wide.vary} - held | {*default_vary(narrow, "auto")}
    if (vary := tuple(name for name in narrow.keywords if name in wanted)) == narrow.vary:
        return restricted
    found = maximise(restricted.maximum.panel, replace(narrow, vary=vary), guesses=[restricted.params])
    return restricted.at(found, restricted.history)


def why_not_nested(restricted: Fit, full: Fit) -> str | None:
    narrow, wide = restricted.specification, full.specification
    held = {base_name(name) for name in narrow.held}
    games = [{game_fingerprint(game) for game in fit.games.values()} for fit in (restricted, full)]
    experiences = {restricted.experience, full.experience} - {None}
    faults = {
        "they were fitted to different choices": (restricted.fingerprint, narrow.role) != (full.fingerprint, wide.role),
        "they were fitted under different payoffs or feedback": games[0] != games[1],
        "their subjects learned from different rounds": len(experiences) > 1,
        "the second has no more parameters than the first": restricted.n_parameters >= full.n_parameters,
        "the number of latent classes has no χ² test: compare BIC": narrow.classes != wide.classes,
        "individual fits have no χ² test: compare them out of sample": "individual"
        in (narrow.estimator, wide.estimator),
        "their initial attractions differ": narrow.initial != wide.initial and wide.initial != "free",
        "only one of them has smooth curves": narrow.smooth != wide.smooth,
        "the second fixes what the first does not": any(narrow.held.get(k) != v for k, v in wide.held.items()),
        "the second's bounds exclude the first": _out_of_bounds(narrow, wide),
        "they carry different shares into a new part": narrow.carry != wide.carry
        and (wide.carry != "free" or narrow.carry is None),
        "the first has covariates that the second lacks": not _regressed(narrow) <= _regressed(wide),
        "the first lets more differ": not (set(narrow.vary) <= set(wide.vary) and set(narrow.by) <= {*wide.by, *held}),
    }
    if fault := next((fault for fault, present in faults.items() if present), None):
        return fault
    if (narrow.model, narrow.known) != (wide.model, wide.known) and not _is_special_case(narrow, wide):
        return f"{narrow.model} is not a special case of {wide.model}"
    if narrow.foregone != wide.foregone and _guesses_matter(narrow, wide.foregone):
        return "their foregone-payoff rules differ"
    return None


def _out_of_bounds(narrow: Specification, wide: Specification) -> bool:
    """Whether the first holds a parameter, or lacks one and so leaves it neutral, where the second may not go."""
    if not (wide.bounds and narrow.known and wide.known):
        return False
    values = {name: one.neutral for name, one in wide.keywords.items() if name not in narrow.keywords} | narrow.held
    return any(
        (value := values.get(base_name(name))) is not None and not low <= value <= high
        for name, (low, high) in wide.bounds.items()
    )


def _regressed(spec: Specification) -> set[tuple[str, str]]:
    return {(owner, name) for owner, names in spec.covariates.items() for name in names}


def _is_special_case(narrow: Specification, wide: Specification) -> bool:
    single = len(narrow.models) == len(wide.models) == 1
    return single and all(
        contains(wide.learner, narrow.learner, one.game, one.role) for one in wide.environment.settings.values()
    )


def _guesses_matter(spec: Specification, others: tuple[str, ...]) -> bool:
    games = [(one.game, one.role) for one in spec.environment.settings.values() if one.game.feedback != "full"]
    for learner, rules in zip(spec.learners if games else (), zip(spec.foregone, others, strict=True), strict=False):
        held = {name: value for name, value in spec.fix.items() if name in learner.declared.keywords}
        for game, role in games:
            if not same_play(*(probe(learner, game, role, held=held, foregone=rule) for rule in rules)):
                return True
    return False
