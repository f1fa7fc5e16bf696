"""Ready measures: estimates and tests, paths of play, and outcomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimation.fitting import FIT_SIGNATURE, fit, specify
from estimation.inference.likelihood_ratio import likelihood_ratio_test
from estimation.inference.standard_errors import FIXED
from estimation.results.fit_result import FitResult
from estimation.specification.specification import ESTIMATORS, Specification
from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from ewa_agents.history.pooling import counts_by_period, pooled_choices
from ewa_agents.learners.hints import base_name
from games.names import pick, whole_number
from games.toml_files import match_keys, number

FIT_OPTIONS = tuple(FIT_SIGNATURE.parameters)[1:]
_DEFAULTS: dict[str, Any] = {"estimator": "mixed"}  # so that every sample is fitted by the same model


class Estimates:
    """A measure for a `Study` that fits each sample. `options` are those of `fit`, but the estimator is "mixed".

    Unless the measure is given a name, its columns start with the estimator's, as in `mixed.delta`.

    parameters: those to keep; by default all that are estimated. Each comes with `.true` where all the fitted subjects
        share one value.
    intervals: "wald", "profile" or "bootstrap" adds `.lower` and `.upper` at `level`.
    against: restrictions to test by likelihood ratio, each a model's name or parameters to fix, like {"delta": 0}.
    test_equal: parameters to test for equality between the arms, each against `draws` samples of the null.
    """

    def __init__(
        self,
        parameters: str | Sequence[str] | None = None,
        *,
        intervals: str | None = None,
        level: float = 0.95,
        against: Any = (),
        test_equal: str | Sequence[str] = (),
        draws: int = 99,
        **options: Any,
    ) -> None:
        self.parameters = None if parameters is None else [str(name) for name in _listed(parameters)]
        self.intervals = None if intervals is None else pick(intervals, ("wald", "profile", "bootstrap"), "intervals")
        self.level, self.draws = number(level, "level"), whole_number(draws, "draws")
        if not 0 < self.level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        self.options = dict(sorted(match_keys(options, FIT_OPTIONS, "the options of a fit").items()))
        for key in self.options.keys() & {"fix", "bounds"}:
            if not isinstance(self.options[key], Mapping | None):
                raise ValueError(f"{key} must be a table by parameter, not {self.options[key]!r}.")
        for key in self.options.keys() & {"by", "vary", "foregone"}:
            if not isinstance(self.options[key], Iterable | None):
                raise ValueError(f"{key} must be a name or a list of names, not {self.options[key]!r}.")
        self.prefix = pick((_DEFAULTS | self.options)["estimator"], ESTIMATORS, "estimator")
        self.test_equal = _listed(test_equal)
        self.rivals: dict[str, dict[str, Any]] = {}
        for restriction in _listed(against):
            if isinstance(restriction, Mapping):
                name = ",".join(f"{key}={number(value, key):g}" for key, value in restriction.items())
                self.rivals[name] = self.options | {"fix": {**self.options.get("fix", {}), **restriction}}
            else:
                self.rivals[getattr(restriction, "model_name", str(restriction))] = self.options | {
                    "model": restriction
                }

    def check(self, history: History) -> Specification:
        """The specification on this history. A wrong option raises here, before every replication would raise it."""
        specified = [specify(history, **_DEFAULTS | options) for options in (self.options, *self.rivals.values())]
        return specified[0]

    def __call__(self, history: History, rng: Any = 0) -> dict[str, float]:
        result = fit(history, **_DEFAULTS | self.options)
        names, numbers = self._kept(result), {}
        # Intervals come first, because a profile may move the result to a higher maximum.
        free = [name for name in names if result.flags.get(name) != FIXED] if self.intervals else []
        ends = list(result.conf_int(self.level, free, self.intervals).itertuples()) if self.intervals else []
        truth = _shared_truth(history, result.specification)
        for name in names:
            numbers[name] = result.params[name]
            if name in truth:
                numbers[f"{name}.true"] = truth[name]
        for name, lower, upper in ends:
            numbers |= {f"{name}.lower": lower, f"{name}.upper": upper}
        numbers["log_likelihood"] = result.log_likelihood
        for name, options in self.rivals.items():
            rival = fit(history, **_DEFAULTS | options)
            numbers[f"{name}.log_likelihood"] = rival.log_likelihood
            numbers[f"{name}.p_value"] = likelihood_ratio_test(rival, result).p_value
        for name in self.test_equal:
            numbers[f"equal_{name}.p_value"] = result.test_equal(name, self.draws, rng).p_value
        return numbers

    def _kept(self, result: FitResult) -> list[str]:
        if self.parameters is None:
            return [name for name in result.params if name not in result.specification.held]
        known = dict.fromkeys([*result.params, *map(base_name, result.params)])
        wanted = {pick(name, known, "parameter") for name in self.parameters}
        return [name for name in result.params if wanted & {name, base_name(name)}]


@dataclass(frozen=True)
class Shares:
    """A measure for a `Study`: each strategy's share in each block of `every` periods, named like `stag[1-12]`."""

    every: int = 1

    def __post_init__(self) -> None:
        whole_number(self.every, "every")

    def __call__(self, history: History) -> dict[str, float]:
        numbers: dict[str, float] = {}
        for prefix, strategies, choices, _ in _groups(history):
            starts = np.arange(0, len(choices), int(self.every))
            ends = np.append(starts[1:], len(choices))
            blocks = [f"{a + 1}-{b}" if b > a + 1 else str(b) for a, b in zip(starts, ends, strict=True)]
            counts = np.add.reduceat(counts_by_period(choices, len(strategies)), starts)
            for label, shares in zip(strategies, _shares(counts).T, strict=True):
                numbers |= {f"{prefix}{label}[{block}]": share for block, share in zip(blocks, shares, strict=True)}
        return numbers


@dataclass(frozen=True)
class Outcomes:
    """A measure for a `Study`: where play ends up, over the `last` periods (by default the last fifth).

    `payoff` is the mean per period, `share.X` is X's share of the choices, and `wins.X` is the share of the sessions in
    which X is chosen most. Strategies that tie split the session. Scripted players are not counted.
    """

    last: int | None = None

    def __post_init__(self) -> None:
        if self.last is not None:
            whole_number(self.last, "last")

    def __call__(self, history: History) -> dict[str, float]:
        numbers, payoffs = {}, history.payoffs()
        for prefix, strategies, choices, subjects in _groups(history):
            window = slice(max(0, len(choices) - int(self.last or max(1, len(choices) // 5))), len(choices))
            sessions, made = np.unique(history.sessions[subjects], return_inverse=True)[1], choices[window] >= 0
            counts = np.zeros((sessions.max() + 1, len(strategies)))
            np.add.at(counts, (sessions, choices[window]), made)
            counts = counts[counts.any(axis=1)]
            numbers[f"{prefix}payoff"] = payoffs[window, subjects][made].mean()
            for name, weights in (("share", counts), ("wins", counts == counts.max(axis=1, keepdims=True))):
                shares = _shares(weights).mean(axis=0)
                numbers |= {f"{prefix}{name}.{label}": share for label, share in zip(strategies, shares, strict=True)}
        return numbers


def _shares(counts: Any) -> Any:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals, totals, np.nan)


def _groups(history: History) -> Iterator[tuple[str, Sequence[Any], Codes, Codes]]:
    """Each role's learners in each arm: a prefix for their columns, and their strategies, choices and numbers."""
    arms, roles = np.unique(history.treatments[0]), history.role_names
    pooled = {role: pooled_choices(history, role) for role in roles}
    for treatment in arms:
        within = history.treatments[0] == treatment
        name = list(history.games)[treatment]
        if (history.treatments[:, within.argmax()] != treatment).any():
            name = name.partition(": ")[0]  # each of an arm's several games is named "arm: game"
        for role, (strategies, choices) in pooled.items():
            if len(subjects := np.flatnonzero(within & (choices >= 0).any(axis=0))):
                periods = 1 + np.flatnonzero((history.choices[:, within] >= 0).any(axis=1))[-1]
                prefix = f"{name}." * (len(arms) > 1) + f"{role}." * (len(roles) > 1)
                yield prefix, strategies, choices[:periods, subjects], subjects


def _shared_truth(history: History, spec: Specification) -> dict[str, float]:
    """The true parameters, over all arms and within each, that do not differ between this role's subjects."""
    given = {name: history.roster[name].ravel() for name in spec.keywords if name in history.roster}
    playing = np.any([history.free_choices(role).any(axis=0) for role in spec.roles], axis=0)
    groups = {f"[{arm}]": playing & (history.first_treatments == k) for k, arm in enumerate(history.games)}
    return {
        name + label: float(values[among][0])
        for name, values in spec.learner.declared.in_every_notation(given).items()
        for label, among in ({"": playing} | groups).items()
        if among.any() and np.ptp(values[among]) < 1e-12
    }


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
