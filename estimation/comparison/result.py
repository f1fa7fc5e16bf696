"""What `compare` returns: rival models side by side, as tables and as versioned JSON."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from estimation.comparison.contest import CRITERIA, Contest, criterion_of, losses, ranking_of
from estimation.comparison.leads import LeadErrors
from estimation.comparison.recovery import Recovery
from estimation.inference.likelihood_ratio import TestResult
from estimation.inference.standard_errors import NOT_IDENTIFIED
from estimation.results.fit_result import FitResult
from estimation.results.saving import result_to_dict, save_tables
from estimation.results.storage import load_for_role, result_from_dict
from estimation.results.tables import ShownAsTables, Table, format_cell
from ewa_agents.history.history import History
from ewa_agents.learners.hints import base_name

FORMAT, FORMAT_VERSION = "ewa-agents comparison", 1
HEADINGS = {
    "n_parameters": "parameters",
    "log_likelihood": "log lik.",
    "aic": "AIC",
    "bic": "BIC",
    "hit_rate": "hit rate",
    "msd": "MSD",
    "log_likelihood_out": "log lik. out",
    "hit_rate_out": "hit rate out",
    "msd_out": "MSD out",
}
MODELS_PER_TABLE = 8
_PLAIN = ("role", "games", "estimator", "holdout", "share", "left_out", "notes")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ShownAsTables):
    """`table` has a row per model, and its columns that end in `_out` are for the held-out choices.

    params: each model's estimates.
    fits: each learning model's `FitResult`, whose history is the part that was fitted.
    tests: the likelihood-ratio test of each (restricted, full) pair.
    left_out: why each missing model is missing.
    lead_errors: see `leads`. None with too few subjects, or from a file of version 0.1.0.
    """

    role: str
    games: tuple[str, ...]
    estimator: str
    holdout: str
    share: float
    table: pd.DataFrame
    params: Mapping[str, Mapping[str, float]]
    fits: Mapping[str, FitResult]
    tests: Mapping[tuple[str, str], TestResult]
    left_out: Mapping[str, str]
    notes: tuple[str, ...]
    lead_errors: LeadErrors | None = None
    # No file holds these two.
    contest: Contest | None = None
    history: History | None = None

    @property
    def criterion(self) -> str:
        """The column that ranks the models: the held-out log likelihood or, with nothing held out, BIC."""
        return criterion_of(self.table)

    @property
    def ranking(self) -> list[str]:
        """The models, best first. Of two that all but tie, the one with fewer parameters leads."""
        return ranking_of(self.table)

    @property
    def preferred(self) -> str:
        """The first model of the `ranking`."""
        return self.ranking[0]

    @property
    def leads(self) -> pd.DataFrame:
        """How far each model is `behind` the preferred one, and that lead's standard error over independent units."""
        loss = losses(self.table)[self.ranking]
        errors = pd.Series(self.lead_errors.std_errors if self.lead_errors else {}, dtype=float)
        return (loss - loss.iloc[0]).abs().to_frame("behind").assign(behind_error=errors)

    @property
    def verdict(self) -> str:
        """A sentence that names the preferred model, and its lead over the next one that fits differently."""
        alike = [name for name in self.ranking[1:] if self.table.loc[name].equals(self.table.loc[self.preferred])]
        verdict = f"Preferred by {CRITERIA[self.criterion]}: {self.preferred}"
        verdict += f", which in these data is the same as {' and '.join(alike)}" * bool(alike)
        for second, lead, error in self.leads.drop(alike).iloc[1:2].itertuples():
            margin = self.lead_errors.margin(second) if self.lead_errors else 0
            verdict += f", {lead:.1f} ahead of {second}" + f" (standard error {error:.1f})" * math.isfinite(error)
            verdict += ", which is too close to call" * (lead < max(margin, 4 if self.criterion == "bic" else 2))
        return verdict + "."

    def recovery(self, replications: int = 50, *, seed: int = 0) -> Recovery:
        """Could this design tell the rivals apart? A `Study`, whose `run()` gives the table of who wins.

        Each fitted model of learning plays the experiment `replications` times, and every sample is compared afresh.
        """
        if self.contest is None or self.history is None:
            raise ValueError("A saved comparison does not hold its data. Run compare again, and ask that for recovery.")
        if not self.fits:
            raise ValueError("No model of learning was fitted, so none can be simulated. Name one in models.")
        fitted = {name: options for name, options in self.contest.rivals.items() if name in self.fits}
        contest = replace(self.contest, rivals=fitted, benchmarks=[name for name in self.params if name not in fitted])
        return Recovery(contest, self.history, self.fits, replications, seed)

    def to_frame(self) -> pd.DataFrame:
        """A row per model, best first: its measures of fit, its `leads`, then its estimates."""
        return self._measures().join(self.leads).join(self._estimates()).loc[self.ranking]

    def tables(self) -> list[Table]:
        """What is printed: the measures of fit, the estimates and the likelihood-ratio tests."""
        measures = self._measures().join(self.leads.dropna(axis=1, how="all")).loc[self.ranking]
        for name in {"log_likelihood", "log_likelihood_out", "aic", "bic", "behind", "behind_error"} & set(measures):
            measures[name] = measures[name].map("{:.1f}".format, "ignore")
        title = f"Models of role {self.role} in {' and '.join(self.games)}, {self.estimator} estimates"
        notes = [self.verdict, *self.notes, *(f"Left out: {name}. {why}" for name, why in self.left_out.items())]
        if self.lead_errors:
            notes.insert(1, f"The standard error of a lead takes as independent {self.lead_errors.independent}.")
        for name, one in self.fits.items():
            if (error := one.search.get("integration_error", 0)) > one.search.get("tolerance", 0):
                notes.append(f"The log likelihood of {name} is accurate only to about {error:.2g}.")
        if self.estimator == "pooled":
            notes.append("Pooling unlike players favours reinforcement (Wilcox 2006). 'mixed' allows for them.")
        tables = [Table(title, measures.rename(columns=HEADINGS | {"behind_error": "s.e."}), notes)]
        tables += self._estimate_tables()
        if self.tests:
            rows = {
                f"{narrow} within {wide}": {
                    "LR": f"{test.statistic:.2f}",
                    "df": test.df,
                    "p": "< 0.0001" if test.p_value < 1e-4 else test.p_value,
                }
                for (narrow, wide), test in self.tests.items()
            }
            methods = [f"By {method}." for method in dict.fromkeys(test.method for test in self.tests.values())]
            tables.append(Table("Likelihood-ratio tests", pd.DataFrame.from_dict(rows, orient="index"), methods))
        return tables

    def to_dict(self) -> dict[str, Any]:
        """Plain data under a format version, as `save` writes it."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in _PLAIN},
            "preferred": self.preferred,
            "criterion": self.criterion,
            "lead_errors": self.lead_errors and asdict(self.lead_errors),
            "models": {
                name: _for_json(row) | {"params": _for_json(self.params[name])}
                for name, row in self.table.to_dict("index").items()
            },
            "tests": [{"restricted": pair[0], "full": pair[1], **asdict(test)} for pair, test in self.tests.items()],
            "fits": {name: result_to_dict(result) for name, result in self.fits.items()},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """`.json` loads again with `load_comparison`. `.csv` is `to_frame`, and `.tex` is the tables."""
        save_tables(self, path)

    def _measures(self) -> pd.DataFrame:
        return self.table[[name for name in HEADINGS if name in self.table]]

    def _estimate_tables(self) -> list[Table]:
        """With each fit's marks. A number that the data do not determine is not shown."""
        learners = [learner for fit in self.fits.values() for learner in fit.specification.known]
        hidden = {"attraction", *(name for learner in learners for name in learner.declared.alternatives)}
        shown = [name for name in self._estimates() if base_name(name) not in hidden]
        columns = {}
        for model in self.ranking:
            flags = self.fits[model].flags if model in self.fits else {}
            if names := [name for name in self.params[model] if name in shown]:
                columns[model] = {name: _marked(self.params[model][name], flags.get(name)) for name in names}
        frame = pd.DataFrame(columns, shown)
        return [
            Table("Estimates" + ", continued" * (k > 0), frame.iloc[:, k : k + MODELS_PER_TABLE].dropna(how="all"))
            for k in range(0, len(columns), MODELS_PER_TABLE)
        ]

    def _estimates(self) -> pd.DataFrame:
        return pd.DataFrame([self.params[name] for name in self.table.index], self.table.index, dtype=float)


def load_comparison(path: str | os.PathLike[str], role: str | None = None) -> Comparison:
    """Open a saved comparison. `role` picks one from the list that `ewa compare --json` prints."""
    return load_for_role(path, FORMAT, FORMAT_VERSION, role, _from_dict)


def _from_dict(data: dict[str, Any]) -> Comparison:
    params = {
        name: {key: float(value) for key, value in row.pop("params").items()} for name, row in data["models"].items()
    }
    table = pd.DataFrame.from_dict(data["models"], orient="index").astype(float).astype({"n_parameters": int})
    data |= {name: tuple(data[name]) for name in ("games", "notes")}
    return Comparison(
        **{name: data[name] for name in _PLAIN},
        table=table.rename_axis("model"),
        params=params,
        lead_errors=LeadErrors(**data["lead_errors"]) if data.get("lead_errors") else None,
        fits={name: result_from_dict(one) for name, one in data["fits"].items()},
        tests={
            (test.pop("restricted"), test.pop("full")): TestResult(**test | {"null_statistics": ()})
            for test in data["tests"]
        },
    )


def _marked(value: float, flag: str | None) -> str:
    return flag if flag == NOT_IDENTIFIED else format_cell(value) + f" {flag}" * bool(flag)


def _for_json(values: Mapping[str, float]) -> dict[str, Any]:
    """JSON has no infinity, so it is written as the text "inf" or "-inf"."""
    return {name: value if math.isfinite(value) else str(value) for name, value in values.items()}
