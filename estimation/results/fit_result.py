"""What a fit returns. Inference is worked out when it is first asked for."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtrit

from estimation.inference import equality
from estimation.inference.intervals import bootstrap_estimates, profile_interval
from estimation.inference.likelihood_ratio import TestResult, likelihood_ratio_test
from estimation.inference.profiles import searched_profile, sketched_profile
from estimation.inference.standard_errors import (
    FIXED,
    Errors,
    Marked,
    Units,
    independent_units,
    is_runaway_coefficient,
    sandwich_errors,
)
from estimation.results.effects import covariate_effects, with_lam_moved
from estimation.results.fingerprints import experience_fingerprint
from estimation.results.fitted_model import FittedModel
from estimation.results.robustness import Check, Robustness, check_add_ons, robustness_of
from estimation.results.saving import result_to_dict, save_tables
from estimation.results.summaries import fit_tables
from estimation.results.tables import ShownAsTables, Table
from estimation.search.maximum import Maximum, maximise
from estimation.specification.nesting import pooled_specification
from estimation.specification.scales import NAMES
from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import first_period
from ewa_agents.kernels.randomness import Seed
from ewa_agents.learners.hints import base_name
from ewa_agents.runtime.progress import progress
from games.names import as_list, pick, whole_number


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(FittedModel, ShownAsTables):
    """What `fit` returns: the estimates, with their standard errors, tests and predictions. It prints as a table.

    params: every parameter by name. One that differs by treatment or class is named like `delta[low]`. Where a
        parameter varies between subjects, its name gives the median, and `name_sd` the standard deviation of its log or
        logit, as `scales` says.
    log_likelihood, n_parameters, n_subjects, n_choices: the maximum, and the counts behind it.
    specification: the arguments of `fit`, in a standard form.
    search: how many starts were made, how many agreed, and how accurate the integral is.
    """

    @classmethod
    def at(cls, maximum: Maximum, history: History) -> "FitResult":
        """The result for a maximum that the search found on this history."""
        panel, likelihood = maximum.panel, maximum.peak.likelihood
        search = {"starts": maximum.starts, "agreed": maximum.agreed, "nodes": maximum.nodes}
        return cls(
            specification=maximum.coordinates.layout.spec,
            params=maximum.params,
            log_likelihood=maximum.log_likelihood,
            n_parameters=len(maximum.peak.x),
            n_subjects=len(panel.subjects),
            n_choices=panel.choices,
            games={one.treatment: one.game for one in maximum.coordinates.layout.settings},
            initial=panel.initial,
            search=search | {"integration_error": maximum.integration_error, "tolerance": likelihood.tolerance},
            fingerprint=panel.fingerprint,
            history=history,
            maximum=maximum,
            first_period=first_period(history),
            n_stale=panel.stale,
            experience=experience_fingerprint(history, panel.subjects, panel.periods),
        )

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with the scored choices as the sample size. Lower is better."""
        return float(self.n_parameters * np.log(self.n_choices) - 2 * self.log_likelihood)

    @cached_property
    def scales(self) -> dict[str, str]:
        """For each parameter that varies between subjects, the scale on which it is normal: log, logit or value."""
        return {name: NAMES[one.scales[name].link] for one in self._layout.components for name in one.varying}

    @cached_property
    def errors(self) -> Errors:
        """The sandwich standard errors, with their covariance and the units that they take as independent."""
        return sandwich_errors(self.with_data()[1], self._units)

    @property
    def std_errors(self) -> Mapping[str, float]:
        """Each parameter's standard error, clustered as `errors.independent` says. `flags` says why some have none."""
        return self.errors.std_errors

    @property
    def flags(self) -> dict[str, str]:
        """Why a parameter has no standard error: it is "fixed", "on bound" or "not identified"."""
        return {name: error.reason for name, error in self.std_errors.items() if isinstance(error, Marked)}

    @property
    def combinations(self) -> pd.DataFrame:
        """The `estimate` and `std_error` of products that are identified where their factors are not, such as λA(0)."""
        rows = {name: one[:2] for name, one in self.errors.combinations.items()}
        return pd.DataFrame(list(rows.values()), list(rows), ["estimate", "std_error"], dtype=float)

    @cached_property
    def pooled(self) -> "FitResult":
        """The fit of the same model with nothing varying between subjects. For a mixture, its best single theory."""
        if self.specification.estimator == "pooled":
            return self
        history, maximum = self.with_data()
        theories = [pooled_specification(self.specification, k) for k in range(len(self.specification.models))]
        return FitResult.at(
            max((maximise(maximum.panel, one) for one in theories), key=lambda m: m.log_likelihood), history
        )

    @property
    def heterogeneity(self) -> TestResult | None:
        """The likelihood-ratio test of whether subjects differ, against `pooled`. None where it does not apply."""
        spec = self.specification
        testable = spec.vary and spec.classes == 1 and not any(base_name(name).endswith("_sd") for name in spec.fix)
        return likelihood_ratio_test(self.pooled, self) if testable else None

    @cached_property
    def checks(self) -> dict[str, Check]:
        """The tests for a missing +habit, +reference or +bias that the summary reports, by add-on."""
        return {} if self.maximum is None else check_add_ons(self, self._units)

    def robustness(self) -> Robustness:
        """How the main estimate, such as δ, moves under pooling and with +habit, +reference and +bias."""
        return robustness_of(self, self._units)

    @cached_property
    def with_lam_free(self) -> "FitResult | None":
        """Where a covariate moves another parameter and not λ, the fit in which it moves λ too. Otherwise None."""
        if self.maximum is None or (wider := with_lam_moved(self.specification, self.with_data()[0])) is None:
            return None
        return FitResult.at(maximise(self.maximum.panel, wider, guesses=[self.params]), self.with_data()[0])

    def effects(self) -> pd.DataFrame:
        """Each covariate's coefficient with its test, and the `change` that it makes on the parameter's own scale.

        That is from one unit more, or from the named level, for the median subject at the reference.
        """
        if not self.specification.covariates:
            raise ValueError("This fit has no covariates. Name them, as in fit(..., covariates={'lam': ['age']}).")
        return self._effects.copy()

    def conf_int(
        self, level: float = 0.95, names: str | Iterable[str] | None = None, method: str = "profile"
    ) -> pd.DataFrame:
        """Confidence intervals: `lower` and `upper` for each of `names`, by default all that are estimated.

        The "profile" likelihood interval stays valid at a bound, and is widened by whatever clustering adds to the
        variance. "bootstrap" takes percentiles of `bootstrap()`. "wald" is the estimate give or take a multiple of its
        standard error. The frame's `attrs["method"]` says what is assumed.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        method, errors = pick(method, ("profile", "bootstrap", "wald"), "method"), self.errors
        estimated = [name for name in self.params if self.flags.get(name) != FIXED]
        names = estimated if names is None else as_list(names)
        names = [pick(name, estimated, "estimated parameter") for name in names]
        tail = (1 + level) / 2
        critical = float(ndtri(tail) if errors.clusters is None else stdtrit(errors.clusters - 1, tail))
        if method == "bootstrap":
            ends = self.bootstrap()[names].quantile([1 - tail, tail]).T.to_numpy().tolist()
        elif method == "wald":
            ends = [[self.params[name] + sign * critical * self.std_errors[name] for sign in (-1, 1)] for name in names]
        else:
            for name in progress([name for name in names if (name, level) not in self.intervals], "Profiling"):
                drop = max(ndtri(tail) ** 2, critical**2 * errors.design_effects.get(name, 1)) / 2
                if is_runaway_coefficient(name, self.flags):
                    drop = chdtri(2, 1 - level) * max(errors.design_effects.get(name, 1), 1) / 2
                interval = profile_interval(self.with_data()[1], name, drop)
                if self._move_to_higher(interval.higher, name):
                    return self.conf_int(level, names, method)
                self.intervals[name, level] = interval.ends
            ends = [self.intervals[name, level] for name in names]
        frame = pd.DataFrame(ends, pd.Index(names, name="parameter"), ["lower", "upper"], dtype=float)
        frame.attrs["method"] = f"{level:.0%} {method} intervals, taking as independent {errors.independent}"
        return frame

    def bootstrap(self, draws: int = 200, rng: Seed = 0) -> pd.DataFrame:
        """A row of estimates for each of `draws` resamples of the independent units, such as matching groups."""
        draws = whole_number(draws, "draws")
        frame = bootstrap_estimates(self.with_data()[1], self._units, draws, np.random.default_rng(rng))
        frame.attrs["method"] = f"resampling {self._units.description}"
        return frame

    def profile(self, name: str, values: Iterable[float], sketch: bool = False) -> pd.Series:
        """The profile likelihood: the highest log likelihood with `name` held at each of `values`.

        A `sketch` is quicker and less accurate. If a higher maximum turns up, this result moves to it, with a warning.
        """
        maximum = self.with_data()[1]
        name = pick(name, maximum.coordinates.names, "estimated parameter")
        points = (sketched_profile if sketch else searched_profile)(maximum, name, [float(value) for value in values])
        above = [
            point for point in points.values() if point.log_likelihood > maximum.log_likelihood + maximum.resolution
        ]
        self._move_to_higher([point.params for point in above], name)
        heights = {value: point.log_likelihood for value, point in points.items()}
        return pd.Series(heights, name="log_likelihood").rename_axis(name)

    def test_equal(self, name: str, draws: int = 99, rng: Seed = 0) -> TestResult:
        """Test whether `name` is the same in every treatment, against `draws` samples simulated with it equal."""
        spec = self.specification
        kinds = [kind for kind in spec.keywords if kind not in ("attraction", "effect")]
        name = pick(name, [*kinds, *(f"{kind}_sd" for kind in spec.keywords)], "parameter")
        if name in spec.held:
            raise ValueError(f"{name} is held fixed in this fit, so it cannot differ. Fit a model that estimates it.")
        if "treatment" in spec.covariates.get(name, ()):
            raise ValueError(f"This fit has the covariate treatment on {name}. See effects(), or fit it without.")
        return equality.test_equal(
            self.with_data()[0], spec, name, whole_number(draws, "draws"), np.random.default_rng(rng)
        )

    def to_frame(self) -> pd.DataFrame:
        """A row per parameter: its estimate, its standard error, and its flag where it has no error."""
        columns = {
            "estimate": self.params,
            "std_error": {name: float(error) for name, error in self.std_errors.items()},
        }
        frame = pd.DataFrame(columns).rename_axis("parameter")
        return frame.assign(flag=[self.flags.get(name, "") for name in self.params])

    def tables(self) -> list[Table]:
        """The tables of the summary."""
        return fit_tables(self)

    def to_dict(self) -> dict[str, Any]:
        """The fit as plain data with a format version, as `save` writes it to JSON."""
        return result_to_dict(self) | {"checks": {name: check._asdict() for name, check in self.checks.items()}}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.json` file, which `load_result` opens, or the table of estimates as `.csv` or `.tex`."""
        save_tables(self, path)

    def _move_to_higher(self, guesses: list[dict[str, float]], name: str) -> bool:
        """Search on from `guesses`. If that ends higher, become that fit, and forget all that rested on this one."""
        history, maximum = self.with_data()
        found = maximise(maximum.panel, self.specification, guesses=guesses) if guesses else maximum
        if found.log_likelihood <= maximum.log_likelihood + maximum.resolution:
            return False
        message = (
            f"Profiling {name} found a higher maximum: {found.log_likelihood:.2f} in place of "
            f"{self.log_likelihood:.2f}. This result now holds it, so read its estimates again."
        )
        vars(self).clear()
        vars(self).update(vars(FitResult.at(found, history)))
        warnings.warn(message, stacklevel=3)
        return True

    def without_data(self) -> "FitResult":
        """A copy without the history. It is light enough to send to another process, and can still be simulated."""
        alone = replace(self, history=None, maximum=None, intervals={})
        vars(alone).update(subjects=self.subjects)
        return alone

    @cached_property
    def _units(self) -> Units:
        (history, maximum), spec = self.with_data(), self.specification
        apart = maximum.panel.treatments if spec.by or spec.initial == "free" else None
        return independent_units(history.clusters[maximum.panel.subjects], apart)

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return covariate_effects(self, self._layout)
