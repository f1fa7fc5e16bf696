"""A fit for each subject, with common initial attractions (Ho, Wang & Camerer 2008, equation 14 and section 4.3)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from estimation.inference.regression import regress
from estimation.inference.standard_errors import FIXED, NOT_IDENTIFIED, Errors, Marked, cluster_covariance
from estimation.likelihood.panel import Panel, build_panel
from estimation.likelihood.redrawing import play_into, repeated
from estimation.results.effects import covariate_effects
from estimation.results.fit_result import FitResult
from estimation.results.populations import settings_named
from estimation.results.prediction import Candidates
from estimation.results.summaries import individual_tables
from estimation.results.tables import Table
from estimation.results.trials import Members
from estimation.search.maximum import height_at, maximise
from estimation.specification.covariates import term_numbers
from estimation.specification.layout import Layout
from estimation.specification.nesting import without_covariates
from estimation.specification.players import FittedPlayers, keywords_of
from estimation.specification.specification import Specification
from estimation.specification.stretches import Stretches
from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from ewa_agents.kernels.randomness import Seed
from ewa_agents.learners.declarations import fitted_range
from ewa_agents.play.cohort import Players
from ewa_agents.populations.population import Population
from ewa_agents.runtime.processes import process_pool
from ewa_agents.runtime.progress import progress
from games.arrays import Floats
from games.names import whole_number

SUBJECTS_PER_TASK = 10
SUBJECTS_FOR_PROCESSES = 100  # fewer are done before the workers would have started


@dataclass(frozen=True, eq=False, repr=False)
class IndividualResult(FitResult):
    """What `fit(..., estimator="individual")` returns: a separate fit for each subject.

    `subjects` has each subject's estimates, and `params` their means and their regressions on any covariates.
    """

    @cached_property
    def own_parameters(self) -> list[str]:
        """The names of the parameters that are estimated for each subject."""
        return [name for name in self.params if name in self.subjects]

    @cached_property
    def errors(self) -> Errors:
        """The standard errors of the means, from the spread of the subjects' estimates."""
        deviations, codes, covariance = self._contributions / self.n_subjects, self._unit_of_subject, None
        errors: dict[str, float] = dict.fromkeys(self.params, Marked(NOT_IDENTIFIED))
        if self.n_subjects > 1:
            covariance = cluster_covariance(deviations, codes)
            spreads = np.sqrt(covariance.diagonal()).tolist()
            errors |= {name: spread for name, spread in zip(self.params, spreads, strict=True) if spread > 1e-12}
        errors |= {name: Marked(FIXED) for name in self.params if self.pooled.flags.get(name) == FIXED}
        independent = "the subjects" if self._units.codes is None else self._units.description
        return Errors(errors, independent, max(2, int(codes.max()) + 1), {}, covariance)

    def versus_pooled(self) -> pd.DataFrame:
        """The pooled estimates beside the mean individual ones, as in Ho, Wang & Camerer's Table 6."""
        rows = {"pooled": self.pooled, "individual mean": self}
        columns = [
            {"log_likelihood": fit.log_likelihood} | {k: fit.params[k] for k in self.params} for fit in rows.values()
        ]
        return pd.DataFrame(columns, list(rows))

    @cached_property
    def clustered_on(self) -> list[str]:
        """The parameters that `clusters` uses, those with a bounded range. For EWA they are δ, φ and κ."""
        declared = self.specification.learner.declared.parameters
        return [name for name in self.params if name in declared and np.isfinite(fitted_range(declared[name])).all()]

    def cluster_labels(self, count: int = 2) -> pd.Series:
        """Each subject's cluster on `clustered_on`, from 1 for the largest.

        The best of many k-means runs: it leaves the least spread within clusters, and so the most between them.
        """
        from scipy.cluster.vq import kmeans, vq

        points = self.subjects[self.clustered_on].to_numpy()
        if not self.clustered_on:
            raise ValueError(f"{self.specification.model} has no bounded parameter to cluster on. Use `subjects`.")
        if whole_number(count, "The number of clusters") > len(points):
            raise ValueError(f"{len(points)} subjects cannot form {count} clusters. Ask for fewer.")
        rng = np.random.default_rng(0)
        runs = [vq(points, kmeans(points[np.lexsort(points.T)], count, iter=1, rng=rng)[0]) for _ in range(50)]
        labels = min(runs, key=lambda run: (run[1] ** 2).sum())[0]
        return pd.Series((-np.bincount(labels)).argsort(kind="stable").argsort()[labels] + 1, name="cluster")

    def clusters(self, count: int = 2) -> pd.DataFrame:
        """Each cluster's size, means and standard deviations, as in Ho, Wang & Camerer's Table 7."""
        groups = self.subjects[self.clustered_on].groupby(self.cluster_labels(count))
        return pd.concat([groups.size().rename("subjects"), groups.mean(), groups.std().add_suffix("_sd")], axis=1)

    def conf_int(
        self, level: float = 0.95, names: str | Iterable[str] | None = None, method: str = "wald"
    ) -> pd.DataFrame:
        """Confidence intervals for the means, by the "wald" or the "bootstrap" method."""
        return self._refuse("A profile interval") if method == "profile" else super().conf_int(level, names, method)

    def bootstrap(self, draws: int = 200, rng: Seed = 0) -> pd.DataFrame:
        """A row of means for each of `draws` resamples of the independent units. Nobody is fitted again."""
        codes, units = self._unit_of_subject, self._unit_of_subject.max() + 1
        picks = np.random.default_rng(rng).multinomial(units, [1 / units] * units, whole_number(draws, "draws"))
        weights = picks[:, codes] / picks[:, codes].sum(axis=1, keepdims=True)
        return pd.DataFrame(weights @ self._contributions, columns=list(self.params))

    def profile(self, name: str, values: Iterable[float], sketch: bool = False) -> NoReturn:
        """Not defined for individual fits, so it raises a ValueError."""
        self._refuse("A profile")

    def test_equal(self, name: str, draws: int = 99, rng: Seed = 0) -> NoReturn:
        """Not defined for individual fits, so it raises a ValueError."""
        self._refuse("test_equal")

    def moments(self, treatment: str | None = None, role: str | None = None) -> pd.DataFrame:
        """The mean and standard deviation of each parameter over the subjects' estimates."""
        return self._of(treatment, role)[self.own_parameters].agg(["mean", "std"]).T.rename(columns={"std": "sd"})

    def to_population(
        self, size: int, treatment: str | None = None, role: str | None = None, covariates: Any = None
    ) -> Population:
        """`size` players for `simulate`, each a copy of a fitted subject who is drawn afresh in each session."""
        if covariates:
            raise ValueError("These players are copies of subjects, so covariates cannot be set. Leave them out.")
        layout, numbers = self._layout, settings_named(self.settings, treatment, role)
        if len({layout.settings[k].strategies for k in numbers}) > 1:
            raise ValueError("The players' strategies differ. Say whose with treatment= or role=.")
        own = []
        for _, row in self._of(treatment, role).iterrows():
            [first] = settings_named(self.settings, row["treatment"], row.get("role"))
            estimates = row[self.own_parameters].to_dict()
            own.append(FittedPlayers(layout, estimates, first if first in numbers else numbers[0]))
        median: Any = own[0].population(size)
        return replace(median, joint=partial(_resample, keywords_of(_joined([one.median() for one in own]))))

    def redraw(self, history: History, draws: int, rng: np.random.Generator) -> Codes:
        """Simulated choices [draw, period, subject], each by a copy of a subject in the same treatment and role."""
        panel, layout = self._applied_to(history, whole=True)
        copied = np.zeros((draws, len(panel.subjects)), int)
        for number in np.unique(panel.treatments):
            (treatment, role, _), own = layout.settings[number], panel.treatments == number
            rows = self._of(treatment, role) if number < len(self.initial) else self.subjects
            copied[:, own] = rng.choice(rows.index, (draws, own.sum()))
        numbers, stretches = repeated(panel.stretches, draws)
        choices = np.repeat(history.choices[None], draws, axis=0)
        players_in = partial(self._players_of, layout, copied.ravel())
        play_into(choices, numbers, history, layout.settings, stretches, players_in, rng)
        return choices

    def score(
        self, history: History, periods: tuple[int, int] | None = None, role: str | Sequence[str] | None = None
    ) -> float:
        """The log likelihood of other choices by the same subjects, each at her own estimates."""
        return sum(self._own_scores(history, periods, role).tolist())

    def score_subjects(self, history: History, role: str | Sequence[str] | None = None) -> Floats:
        """Each subject's term of `score`."""
        return self._own_scores(history, None, role)

    def tables(self) -> list[Table]:
        """The tables of the summary."""
        return individual_tables(self)

    @property
    def _unit_of_subject(self) -> Codes:
        return np.arange(self.n_subjects) if self._units.codes is None else self._units.codes

    @cached_property
    def _layout(self) -> Layout:
        return Layout(replace(without_covariates(self.specification), coding=()), self.initial)

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return covariate_effects(self, Layout(self.specification, self.initial))

    @cached_property
    def _contributions(self) -> Floats:
        """[subject, parameter]: each subject's term, such that `params` are the means of the columns."""
        coefficients = _regressions(self.with_data()[1].panel, self.specification, self.initial, self.subjects)
        return self.subjects.assign(**coefficients)[list(self.params)].to_numpy()

    def _own_scores(
        self, history: History, periods: tuple[int, int] | None, role: str | Sequence[str] | None
    ) -> Floats:
        (panel, layout), scores = self._applied_to(history, periods, role), np.zeros(len(history.roles))
        rows: Any = self.subjects[self.own_parameters].iloc[self._rows_of(history, panel.subjects)].to_dict("records")
        for subject, row in zip(panel.subjects, rows, strict=True):
            alone = build_panel(history.select([subject]), layout.spec, panel.initial)
            scores[subject] = height_at(alone, layout.spec, row)
        return scores

    def _candidates(self, panel: Panel, layout: Layout) -> Candidates:
        rows = np.zeros(len(panel.history.roles), int)
        rows[panel.subjects] = self._rows_of(panel.history, panel.subjects)
        return [(partial(self._players_of, layout, rows), np.ones(1))]

    def _members(self, panel: Panel, layout: Layout) -> list[Members]:
        return [("", panel.stretches, self._candidates(panel, layout)[0][0])]

    def _players_of(self, layout: Layout, rows: Codes, stretches: Stretches) -> Players:
        """`rows` has the row of `subjects` for each of the stretches' keys."""
        distinct, which = np.unique(rows[stretches.keys], return_inverse=True)
        estimates: Any = self.subjects[self.own_parameters].iloc[distinct].to_dict("records")
        return _joined([FittedPlayers(layout, own, stretches.settings[0]).median() for own in estimates]).take(which)

    def _of(self, treatment: str | None, role: str | None) -> pd.DataFrame:
        """The subjects who began in this treatment and role, or all if none did."""
        settings = [self._layout.settings[k] for k in settings_named(self.settings, treatment, role)]
        began = self.subjects["treatment"].isin([one.treatment for one in settings])
        if "role" in self.subjects:
            began &= self.subjects["role"].isin([one.role for one in settings])
        return self.subjects[began] if began.any() else self.subjects

    def _rows_of(self, history: History, subjects: Codes) -> list[int]:
        labels = self.subjects[["session", "subject"]].astype(str).itertuples(index=False)
        known = {key: row for row, key in enumerate(labels)}
        wanted = list(history.subjects.iloc[subjects][["session", "subject"]].astype(str).itertuples(index=False))
        if strangers := [key for key in wanted if key not in known]:
            raise ValueError(
                f"Subject {strangers[0].subject} of session {strangers[0].session} was not fitted, and individual "
                "estimates say nothing of others. Hold out periods, or use an integrated estimator."
            )
        return [known[key] for key in wanted]

    def _refuse(self, what: str) -> NoReturn:
        raise ValueError(f"{what} is not defined for means of individual fits. Use estimator='mixed'.")


def fit_individuals(pooled: FitResult, starts: int | None) -> IndividualResult:
    """Fit each subject of a pooled fit separately, with its initial attractions."""
    history, maximum = pooled.with_data()
    spec, initial = replace(pooled.specification, estimator="individual"), pooled.initial
    if spec.initial == "free" and "attraction" in spec.keywords:
        medians = [FittedPlayers(maximum.coordinates.layout, pooled.params, k).median() for k in range(len(initial))]
        initial = {
            label: one.parameters["attractions"][: len(given), 0]
            for (label, given), one in zip(initial.items(), medians, strict=True)
        }

    subjects = maximum.panel.subjects
    parts = [
        history.select(some) for some in np.split(subjects, range(SUBJECTS_PER_TASK, len(subjects), SUBJECTS_PER_TASK))
    ]
    own = replace(without_covariates(spec), coding=())
    work = partial(_fit_each, spec=own, initial=initial, guess=pooled.params, starts=starts)
    with process_pool(None if len(subjects) >= SUBJECTS_FOR_PROCESSES else 1) as pool:
        fitted = pool.map(work, parts) if pool else map(work, parts)
        estimates = pd.DataFrame([row for rows in progress(fitted, "Fitting each subject", len(parts)) for row in rows])

    means = estimates.assign(**_regressions(maximum.panel, spec, initial, estimates)).mean()
    changes: dict[str, Any] = {
        "specification": spec,
        "params": {name: float(means[name]) for name in pooled.params if name in means},
        "log_likelihood": float(estimates["log_likelihood"].sum()),
        "n_parameters": int(estimates.pop("free").sum() + (maximum.coordinates.kinds == "attraction").sum()),
        "initial": initial,
        "search": {name: int(estimates.pop(name).sum()) for name in ("starts", "agreed")},
    }
    result = IndividualResult(**{name: getattr(pooled, name) for name in pooled.__dataclass_fields__} | changes)
    labels = pooled.subjects.drop(columns=list(estimates), errors="ignore")
    vars(result).update(pooled=pooled, subjects=pd.concat([labels, estimates], axis=1))
    return result


def _fit_each(
    history: History, spec: Specification, initial: Mapping[str, Floats], guess: Mapping[str, float], starts: int | None
) -> list[dict[str, float]]:
    rows = []
    for subject in range(len(history.roles)):
        # Starting from the pooled estimates too, nobody can fit worse than under them.
        found = maximise(build_panel(history.select([subject]), spec, initial), spec, starts, [guess, {}])
        counts = {"free": len(found.peak.x), "starts": found.starts, "agreed": found.agreed}
        rows.append({"log_likelihood": found.log_likelihood, **found.params, **counts})
    return rows


def check_between_subjects(panel: Panel, spec: Specification) -> None:
    """An individual fit gives a subject one value of each number, which is then regressed on her covariates."""
    stretches, terms = panel.stretches, term_numbers(spec.coding)
    changes = (np.diff(stretches.covariates, axis=0) != 0)[stretches.numbered()[1][1:] > 0].any(axis=0)
    causes = [f"{name} changes within subjects" for name, own in terms.items() if changes[own].any()]
    causes += [f"{name} has a number for each strategy" for name in spec.covariates if spec.keywords[name].per]
    causes += [f"{name} is held or bounded" for name in (*spec.fix, *spec.bounds) if ":" in name]
    causes += [f"{name} is held" for name in spec.covariates if name in spec.fix]
    if causes:
        raise ValueError(
            f"Individual estimates are regressed on covariates afterwards, which cannot be done where {causes[0]}. "
            "Use estimator='mixed'."
        )


def _regressions(
    panel: Panel, spec: Specification, initial: Mapping[str, Floats], estimates: pd.DataFrame
) -> dict[str, Floats]:
    """Each subject's term of each covariate's coefficient, which is their mean."""
    if not spec.covariates:
        return {}
    layout, found, terms = Layout(spec, initial), {}, term_numbers(spec.coding)
    design = panel.stretches.covariates[panel.stretches.numbered()[1] == 0]
    for name, own in spec.covariates.items():
        coding = [one for one in spec.coding if one.name in own]
        numbers = [layout.number_of[f"{name}:{one.name}", level, (0, 0)] for one in coding for level in one.terms]
        columns = design[:, [term for one in coding for term in terms[one.name]]]
        values = regress(estimates[name].to_numpy(), columns, layout.components[0].scales[name])
        for number, column in zip(numbers, values.T, strict=True):
            found[layout.unknowns[number].name] = column * layout.unknowns[number].scale.span
    return found


def _joined(groups: Sequence[Players]) -> Players:
    values = {name: np.concatenate([one.parameters[name] for one in groups], axis=-1) for name in groups[0].parameters}
    return Players(groups[0].learner, values, np.concatenate([one.foregone for one in groups]))


def _resample(players: Mapping[str, Any], count: int, rng: np.random.Generator) -> dict[str, Any]:
    picks = rng.integers(len(players["foregone"]), size=count)
    return {name: values[..., picks] for name, values in players.items()}
