"""A model at its estimates: the players that it describes, and its predictions for any history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from estimation.likelihood.accuracy import of_the_kind
from estimation.likelihood.integrated import Likelihood
from estimation.likelihood.panel import Panel, build_panel
from estimation.likelihood.redrawing import redraw
from estimation.results import prediction
from estimation.results.populations import covariate_sample, one_setting, settings_named
from estimation.results.subject_table import subject_table
from estimation.results.trials import Members, by_strategy, trial_table
from estimation.search.maximum import Maximum, height_at
from estimation.specification.environment import Environment, Setting
from estimation.specification.layout import Layout
from estimation.specification.options import resolve_roles, scored_periods
from estimation.specification.players import FittedPlayers
from estimation.specification.specification import Specification
from estimation.specification.stretches import Stretches
from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from ewa_agents.play.cohort import Players
from games import Game
from games.arrays import Floats

PLAYERS_FOR_PREDICTION = 256


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """The estimates of a `FitResult`, and all that follows from them without standard errors."""

    specification: Specification
    params: Mapping[str, float]
    log_likelihood: float
    n_parameters: int
    n_subjects: int
    n_choices: int
    games: Mapping[str, Game]  # of the treatments that were fitted
    initial: Mapping[str, Floats]  # each setting's initial attractions, where they were not estimated
    search: Mapping[str, float]
    fingerprint: str  # a hash of the scored choices
    history: History | None = None
    maximum: Maximum | None = None
    intervals: dict[tuple[str, float], tuple[float, float]] = field(default_factory=dict)  # profiled so far
    first_period: int | None = 1  # the data's number for it, or None where sessions differ
    # A fit saved by version 0.1.0 has neither of these.
    n_stale: int | None = None  # the choices that gaps in the record kept from being scored
    experience: str | None = None  # a hash of all that the subjects learned from

    @property
    def role(self) -> str:
        """The role that was fitted, or for several a name such as "row and column"."""
        return self.specification.role

    @property
    def roles(self) -> tuple[str, ...]:
        """The roles that were fitted."""
        return self.specification.roles

    @property
    def settings(self) -> list[Setting]:
        """Each role in each treatment that was fitted."""
        return [self.specification.environment.settings[label] for label in self.initial]

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """A row for each subject: her log likelihood, covariates, class probabilities and posterior means.

        A parameter that changes between her parts has its value in the first.
        """
        return subject_table(self.with_data()[1])

    def to_population(
        self,
        size: int,
        treatment: str | None = None,
        role: str | None = None,
        covariates: Mapping[str, Any] | None = None,
    ) -> Any:
        """`size` players like those estimated, for `simulate`. Name the treatment and role where they differ by them.

        Each has the covariates of a subject drawn at random, except those that `covariates` sets, such as {"age": 20}.
        It is a `Population`, or for a mixture of theories a list of them.
        """
        return self._players(treatment, role, covariates).population(size)

    def redraw(self, history: History, draws: int, rng: np.random.Generator) -> Codes:
        """Simulated choices [draw, period, subject] of the estimated players against the others' recorded play."""
        panel, layout = self._applied_to(history, whole=True)
        return redraw(panel, FittedPlayers(layout, self.params), rng, draws)

    def moments(self, treatment: str | None = None, role: str | None = None) -> pd.DataFrame:
        """The mean and standard deviation of each parameter of learning across the fitted population."""
        tables, shares = [], []
        for players, weights in self._players(treatment, role, ignore_initial=True).representatives(4096):
            numbers = {name: values for name, values in players.parameters.items() if values.ndim == 1}
            tables.append(pd.DataFrame(players.learner.declared.in_every_notation(numbers), range(len(weights))))
            shares.append(weights)
        values, weights = pd.concat(tables, join="inner", ignore_index=True), np.concatenate(shares)
        values = values[[name for name in self.specification.keywords if name in values]]
        means = weights @ values
        return pd.DataFrame({"mean": means, "sd": np.sqrt(weights @ (values - means) ** 2) * (values.nunique() > 1)})

    def score(
        self, history: History, periods: tuple[int, int] | None = None, role: str | Sequence[str] | None = None
    ) -> float:
        """The log likelihood of other choices at these estimates, initial attractions included.

        In a game that was not fitted, a rule for initial attractions is applied afresh, and "free" ones are equal.
        `role` is by default the fit's.
        """
        panel, layout = self._applied_to(history, periods, role)
        return height_at(panel, layout.spec, layout.report(layout.values_of(self.params)))

    def score_subjects(self, history: History, role: str | Sequence[str] | None = None) -> Floats:
        """Each subject's term of `score`. It is quicker, since the integral's accuracy is not checked."""
        panel, layout = self._applied_to(history, None, role)
        values, heights = layout.values_of(self.params), np.zeros(len(history.roles))
        heights[panel.subjects] = self._likelihood(panel, layout).at_level(1).adapted(values).heights(values)
        return heights

    def predict(self, history: History | None = None, role: str | Sequence[str] | None = None) -> Floats:
        """Choice probabilities [period, subject, strategy], each given only what came before it.

        `history` is by default the fitted one. Subjects in other roles have NaN.
        """
        history = self.with_data()[0] if history is None else history
        panel, layout = self._applied_to(history, None, role, whole=True)
        evidence = panel.scored & (np.arange(history.periods)[:, None] >= self.specification.periods[0] - 1)
        return prediction.filtered_probabilities(panel, layout.settings, self._candidates(panel, layout), evidence)

    def trials(self, history: History | None = None) -> pd.DataFrame:
        """A row per subject and period, with the data's labels: probabilities, states and prediction errors.

        Each subject is at her posterior mean, within her likeliest class. States are those from which she chose.
        """
        panel, layout = self._for_replay(history)
        return trial_table(panel, layout.settings, self._members(panel, layout), self.specification.classes > 1)

    def replay_columns(self, history: History | None = None) -> tuple[Codes, dict[str, Floats]]:
        """What `History.replay` shows: the subjects' numbers, and their arrays [subject, period, strategy] by name."""
        panel, layout = self._for_replay(history)
        return panel.subjects, by_strategy(panel, layout.settings, self._members(panel, layout))

    def with_data(self) -> tuple[History, Maximum]:
        """The fitted history and the maximum that the search found. Raises if the fit was loaded without its data."""
        if self.history is None or self.maximum is None:
            raise ValueError(
                "This result was loaded without its data. Use load_result(path, history), "
                "or conf_int(method='wald'), which needs none."
            )
        return self.history, self.maximum

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.specification, self.initial)

    def _players(
        self,
        treatment: str | None,
        role: str | None = None,
        covariates: Mapping[str, Any] | None = None,
        ignore_initial: bool = False,
    ) -> FittedPlayers:
        layout, coding, sample = self._layout, self.specification.coding, None
        number = one_setting(layout, self.params, settings_named(self.settings, treatment, role), ignore_initial)
        if coding:  # the subjects who began in the treatment, or else all
            began = self.subjects["treatment"] == layout.settings[number].treatment
            subjects = self.subjects[began] if treatment is not None and began.any() else self.subjects
            sample = covariate_sample(coding, subjects, layout.settings[number], covariates or {})
        elif covariates:
            raise ValueError("This fit has no covariates. Leave covariates out.")
        return FittedPlayers(layout, self.params, number, covariates=sample)

    def _likelihood(self, panel: Panel, layout: Layout) -> Likelihood:
        return of_the_kind(self.maximum.peak.likelihood if self.maximum else None, panel, layout)

    def _candidates(self, panel: Panel, layout: Layout) -> prediction.Candidates:
        """For each latent class, evenly spread players that a subject might be, and their prior weights."""
        players = FittedPlayers(layout, self.params)
        z = players.even_points(PLAYERS_FOR_PREDICTION)
        return [
            (partial(players.in_stretches, k, z=z[None]), np.full(len(z), share / len(z)))
            for k, share in enumerate(players.shares)
        ]

    def _members(self, panel: Panel, layout: Layout) -> list[Members]:
        """For each latent class, the subjects most likely to be in it, at their posterior means."""
        values, level = layout.values_of(self.params), 2 if self.maximum is None else self.maximum.peak.likelihood.level
        classes, means = self._likelihood(panel, layout).at_level(max(level, 1)).adapted(values).posterior(values)
        likeliest = classes.argmax(axis=0)[panel.stretches.numbered()[0]]
        stretches, names = panel.stretches._replace(keys=np.arange(len(likeliest))), self.specification.class_names

        def players_in(k: int, some: Stretches) -> Players:
            return layout.components[k].players(means[k][:, some.keys], some.settings[0])

        return [(names[k], stretches.take(likeliest == k), partial(players_in, k)) for k in np.unique(likeliest)]

    def _for_replay(self, history: History | None) -> tuple[Panel, Layout]:
        """In the fitted data, a subject's posterior rests on the fitted periods."""
        history = self.with_data()[0] if history is None else history
        return self._applied_to(history, self.specification.periods if history is self.history else None, whole=True)

    def _applied_to(
        self,
        history: History,
        periods: tuple[int, int] | None = None,
        role: str | Sequence[str] | None = None,
        whole: bool = False,
    ) -> tuple[Panel, Layout]:
        """A history's choices under this fit. The layout keeps the fitted settings, and so the estimates' names."""
        spec = self._layout.spec
        if role is None and isinstance(history, History):
            role = [one for one in spec.roles if one in history.role_names and history.free_choices(one).any()]
            if not role:
                raise ValueError(
                    f"This history has no choices of {spec.role!r}. Say whose to predict with role=: "
                    f"{history.roles_with_data}."
                )
        fitted = dict(zip(self.initial, self.settings, strict=True))
        environment = Environment.of(history, resolve_roles(history, role), fitted)
        spec = replace(spec, periods=scored_periods(history, periods, spec.initial), environment=environment)
        panel = build_panel(history, spec, self.initial, whole=whole)
        unseen = [one for label in panel.initial if (one := environment.settings[label].treatment) not in self.games]
        if unseen and spec.by:
            raise ValueError(
                f"The fit saw no subject of the treatment {unseen[0]!r}, so it has no {spec.by[0]} for one. "
                "Fit without by."
            )
        return panel, Layout(spec, panel.initial)
