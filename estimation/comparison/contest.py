"""Fitting the rivals to one sample and scoring them: the part of a comparison that a simulated sample repeats."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from estimation.comparison.holdout import Split, split_history
from estimation.comparison.non_learning import BENCHMARKS, Benchmark
from estimation.fitting import fit, specify
from estimation.inference.likelihood_ratio import why_not_nested
from estimation.likelihood.panel import build_panel
from estimation.results.fit_result import FitResult
from estimation.search.climbing import AGREEMENT
from estimation.search.maximum import maximise
from estimation.specification.specification import Specification
from ewa_agents.compiler.rule import CannotPlay
from ewa_agents.history.history import History
from ewa_agents.runtime.threads import in_threads, one_blas_thread, thread_count

CRITERIA = {"log_likelihood_out": "held-out log likelihood", "bic": "BIC"}
WORK_FOR_THREADS = 50_000  # choices times strategies², below which a fit is mostly Python, which threads only slow
Task = TypeVar("Task")
Done = TypeVar("Done")


class Standings(NamedTuple):
    """`table` has each row's number of parameters, log likelihoods and information criteria."""

    split: Split
    fits: dict[str, FitResult]
    benchmarks: dict[str, Benchmark]
    left_out: dict[str, str]
    table: pd.DataFrame


@dataclass(frozen=True)
class Contest:
    """`rivals` has the keywords of `fit` for each row that learns. `design` has those that say what is scored."""

    design: Mapping[str, Any]
    holdout: Any
    share: float
    rivals: Mapping[str, Mapping[str, Any]]
    benchmarks: Sequence[str]
    starts: int | None

    def hold(self, history: History) -> Standings:
        split = split_history(history, specify(history, **self.design), self.holdout, self.share)
        if split.holdout == "groups" and self._estimators == {"individual"}:
            raise ValueError("Individual estimates say nothing of other subjects. Hold out periods instead of groups.")
        fits, left_out = self._fits(split)
        held_out = self.each(split, split.held_out_log_likelihood, [*fits.values()] * split.predicts, "Predicting")
        rows = {name: [one.n_parameters, one.log_likelihood] for name, one in fits.items()}
        for row, height in zip(rows.values(), held_out, strict=False):
            row.append(height)

        benchmarks = {}
        for name in self.benchmarks:
            try:
                benchmarks[name] = one = BENCHMARKS[name](split)
            except ValueError as error:  # the game is beyond the search for its equilibria
                left_out[name] = str(error)
                continue
            parts = [split.fitted, split.held_out][: 1 + split.predicts]
            rows[name] = [one.n_parameters, *(split.log_likelihoods(one.probabilities, part).sum() for part in parts)]
        if not rows:
            raise ValueError(" ".join(f"{name} cannot be fitted. {reason}" for name, reason in left_out.items()))

        columns = ["n_parameters", "log_likelihood", *["log_likelihood_out"] * split.predicts]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("model")
        for name, penalty in {"aic": 2, "bic": np.log(split.fitted.sum())}.items():
            table[name] = penalty * table["n_parameters"] - 2 * table["log_likelihood"]
        return Standings(split, fits, benchmarks, left_out, table)

    @one_blas_thread()
    def each(self, split: Split, work: Callable[[Task], Done], tasks: Sequence[Task], what: str) -> list[Done]:
        """On threads, where integrals keep the kernels busy enough."""
        integrates = bool(self._estimators - {"pooled", "individual", "latent-class"})
        heavy = split.fitted.sum() * split.sizes.max() ** 2 > WORK_FOR_THREADS
        return in_threads(work, tasks, thread_count() if integrates and heavy else 1, what)

    @property
    def _estimators(self) -> set[str]:
        return {options["estimator"] for options in self.rivals.values()}

    def _fits(self, split: Split) -> tuple[dict[str, FitResult], dict[str, str]]:
        """A row with an add-on starts from the row without it, and so is fitted after it."""
        rows = {(options["model"].model_name, options["foregone"]): name for name, options in self.rivals.items()}
        repeats = self._repeats(split)
        families: dict[str, list[str]] = {}
        for (model, rule), name in rows.items():
            if name in repeats:
                continue
            if (plain := rows.get((model.partition("+")[0], rule), name)) != name:
                families.setdefault(plain, []).append(name)
            families.setdefault(plain, [])

        def fit_family(plain: str) -> list[tuple[str, FitResult | str]]:
            first = self._fit(split, plain)
            start = first if isinstance(first, FitResult) and self._estimators != {"individual"} else None
            return [(plain, first), *((name, self._fit(split, name, start)) for name in families[plain])]

        found = dict(chain.from_iterable(self.each(split, fit_family, list(families), "Fitting the rivals")))
        found |= {name: self._restated(split, name, found[first]) for name, first in repeats.items()}
        fits = {name: one for name in self.rivals if isinstance(one := found[name], FitResult)}
        left_out = {name: one for name in self.rivals if isinstance(one := found[name], str)}
        return {name: _above_special_cases(result, fits.values()) for name, result in fits.items()}, left_out

    def _repeats(self, split: Split) -> dict[str, str]:
        """Each row whose foregone-payoff rule gives the same payoffs in these data as a later row's, and that row."""
        models = Counter(options["model"] for options in self.rivals.values())
        first: dict[Any, str] = {}
        repeats = {}
        for name, options in reversed([*self.rivals.items()]):
            if models[options["model"]] > 1 and options["estimator"] != "individual":
                (blocks,) = build_panel(split.training, self._specification(split, name)).blocks.values()
                seen = blocks.rounds.tobytes(), blocks.faced.tobytes()
                repeats[name] = first.setdefault((options["model"], seen), name)
        return {name: other for name, other in repeats.items() if other != name}

    def _restated(self, split: Split, name: str, result: FitResult | str) -> FitResult | str:
        if isinstance(result, str):
            return result
        spec = replace(result.specification, foregone=self._specification(split, name).foregone)
        return FitResult.at(result.with_data()[1].restated(build_panel(split.training, spec), spec), split.training)

    def _specification(self, split: Split, name: str) -> Specification:
        return specify(split.training, split.fitted_roles, **self.rivals[name])

    def _fit(self, split: Split, name: str, plain: FitResult | None = None) -> FitResult | str:
        """The fit, or why the theory cannot apply."""
        training, roles = split.training, split.fitted_roles
        try:
            split.environment.rules(self.rivals[name]["model"])  # it must be able to play the held-out games too
            if plain is None:
                return fit(training, roles, starts=self.starts, **self.rivals[name])
            spec = self._specification(split, name)
            # Whatever varies in the plain model varies here too, so that the one nests the other.
            varying = {*spec.vary, *plain.specification.vary}
            spec = replace(spec, vary=tuple(one for one in spec.keywords if one in varying))
            return FitResult.at(maximise(build_panel(training, spec), spec, self.starts, [plain.params]), training)
        except CannotPlay as error:
            return str(error)


def criterion_of(table: pd.DataFrame) -> str:
    return next(name for name in CRITERIA if name in table)


def losses(table: pd.DataFrame) -> pd.Series:
    """The criterion, signed so that less is better."""
    return table["bic"] if criterion_of(table) == "bic" else -table["log_likelihood_out"]


def ranking_of(table: pd.DataFrame) -> list[str]:
    """The models, best first. Of two that all but tie, the one with fewer parameters leads."""
    return list((losses(table) + 0.001 * table["n_parameters"].rank(method="dense")).sort_values(kind="stable").index)


def _above_special_cases(result: FitResult, others: Iterable[FitResult]) -> FitResult:
    """A model fits at least as well as one that it nests. Where its search fell short, it goes on from there."""
    higher = [other for other in others if other.log_likelihood > result.log_likelihood + AGREEMENT]
    if not (guesses := [other.params for other in higher if why_not_nested(other, result) is None]):
        return result
    history, maximum = result.with_data()
    again = FitResult.at(maximise(maximum.panel, result.specification, guesses=guesses), history)
    return max(result, again, key=lambda found: found.log_likelihood)
