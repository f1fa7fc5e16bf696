"""The default estimator's choice of what varies, and the summary that leads with what the data determine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from estimation import fit, likelihood_ratio_test, load_result, log_likelihood
from estimation.fitting import specify
from estimation.inference.standard_errors import Units, sandwich_errors
from estimation.likelihood.panel import build_panel
from estimation.search.exploring import prepare
from estimation.search.variance_scores import variance_scores
from estimation.study import Estimates
from ewa_agents import Learner, Parameter, Population, State, read_history, simulate
from ewa_agents.published import wilcox_pennies_players
from ewa_agents.runtime import progress
from games import Game, load_game

PENNIES = load_game("asymmetric-pennies")
PLAIN = {"initial": "equal", "fix": {"n0": 1, "kappa": 0}}


def pennies(subjects, periods=36, **row):
    people = {"row": Population(subjects, **row), "column": Population(subjects, lam=1.9)}
    return simulate(PENNIES, people, periods, rng=1)


@pytest.fixture(scope="module")
def small():
    return simulate(PENNIES, wilcox_pennies_players("HIGH", 1), 36, 1, "round-robin", rng=1)


@pytest.fixture(scope="module")
def widened():
    def memories(count, rng):
        return {"phi": special.expit(rng.normal(1, 1.5, count))}

    return fit(pennies(120, 60, delta=0.5, lam=0.3, joint=memories), "row", **PLAIN)


def test_a_variance_score_is_the_slope_of_the_integrated_likelihood(small):
    params, sd = {"delta": 0.6, "phi": 0.8, "kappa": 0.1, "eta": 0.5, "lam": 0.1}, 0.01
    spec = specify(small, "row", estimator="pooled", initial="equal")
    likelihood, coordinates = prepare(build_panel(small, spec), spec)
    scores = variance_scores(likelihood, coordinates.layout.values_of(params), ["lam"])["lam"]
    rise = log_likelihood(small, "row", **params, lam_sd=sd) - log_likelihood(small, "row", **params)
    assert scores.sum() == pytest.approx(rise / sd**2, rel=0.01)


def test_a_small_sample_keeps_the_mixed_model(small):
    default, mixed = fit(small, "row"), fit(small, "row", estimator="mixed")
    assert default.specification.estimator == "auto" and default.params == mixed.params
    assert "The data call for no more" in default.summary()


def test_what_varies_is_found_and_said(widened):
    assert widened.specification.vary == ("phi", "lam", "effect")
    assert widened.params["phi_sd"] == pytest.approx(1.5, abs=0.5)
    assert "may also differ in phi" in widened.summary()
    named = fit(widened.history, "row", estimator="random-coefficients", vary=widened.specification.vary, **PLAIN)
    assert widened.log_likelihood == pytest.approx(named.log_likelihood, abs=0.3)


def test_a_choice_is_saved_and_tested_like_with_like(widened, tmp_path):
    widened.save(tmp_path / "fit.json")
    assert load_result(tmp_path / "fit.json").specification == widened.specification
    held = {"initial": "equal", "fix": PLAIN["fix"] | {"delta": 0.5}}
    narrow = fit(widened.history, "row", estimator="mixed", **held)
    as_auto = replace(narrow, specification=replace(narrow.specification, estimator="auto"))
    test = likelihood_ratio_test(as_auto, widened)
    assert test.df == 1 and test.p_value > 0.01 > likelihood_ratio_test(narrow, widened).p_value


def test_what_the_user_bounds_stays_common(widened):
    assert "phi" not in fit(widened.history, "row", bounds={"phi": (0.2, 1)}, **PLAIN).specification.vary


def test_a_class_with_neither_lam_nor_effects_is_not_pooled():
    class Sticky(Learner):
        stay = Parameter(0.5, low=0, high=1)
        last = State(0.5, per="strategy")

        def learn(self, outcome):
            self.last = outcome.chosen

        @property
        def probabilities(self):
            return self.stay * self.last + (1 - self.stay) / 2

    result = fit(pennies(40, agent_class=Sticky, stay=stats.beta(1.5, 1.5)), "row", Sticky)
    assert result.specification.vary == ("stay",) and "Subjects may differ in stay" in result.summary()


def test_studies_keep_the_mixed_model(widened):
    numbers = Estimates(role="row", **PLAIN)(widened.history)
    assert "lam_sd" in numbers and "phi_sd" not in numbers


def test_a_product_has_the_error_that_holding_the_ridge_gives_it(small):
    """With η = 1, experience is constant, so κ only rescales λ: the product must not depend on it."""
    free = fit(small, "row", estimator="pooled", fix={"eta": 1})
    held = fit(small, "row", estimator="pooled", fix={"eta": 1, "kappa": 1}, initial="free")
    assert free.flags["lam"] == "not identified"
    estimate, error = free.combinations.loc["lam * (1 - rho)"]
    assert estimate == pytest.approx(held.params["lam"], rel=0.01)
    assert error == pytest.approx(held.std_errors["lam"], rel=0.05)
    pd.testing.assert_series_equal(
        *(one.combinations.loc["attraction[up] in logits"] for one in (free, held)), rtol=0.05
    )


def test_a_ridge_takes_one_line_until_it_is_profiled(small):
    result = fit(small, "row")
    table = result.tables()[-1]
    assert "lam" in result.params and "lam" not in table.frame.index and "effect_sd in logits" in table.frame.index
    assert "lam 0.0" in table.notes[1] and "not identified" not in table.cells().to_string()
    result.conf_int(names="lam")
    assert " to " in result.tables()[-1].frame.loc["lam", "95% interval"]


def test_a_costly_interval_ends_where_the_profile_has_fallen_by_its_critical_value():
    people = Population(8, delta=0.6, phi=0.8, kappa=0, lam=stats.lognorm(0.5, scale=0.1))
    result = fit(
        simulate(Game.from_tables({"player": ["stag", "hare"]}, {"player": [[45, 0], [42, 12]]}), people, 40, 24, rng=1)
    )
    drop = max(stats.norm.ppf(0.975) ** 2, stats.t.ppf(0.975, 23) ** 2 * result.errors.design_effects["phi"]) / 2
    falls = result.log_likelihood - result.profile("phi", result.conf_int(names="phi").iloc[0])
    np.testing.assert_allclose(falls, drop, atol=0.1)


@pytest.mark.slow
def test_real_data_leave_at_most_two_rows_open_under_either_clustering(lab_data):
    folder = lab_data / "cason-friedman-hopkins-2010"
    frame = pd.read_csv(folder / "TASP-12Sess.csv").query("stableID == 1")
    result = fit(read_history(frame, load_game(folder / "stable.toml"), {"choice": "direction"}))
    cells = result.tables()[-1].cells()
    marked = cells["std. error"].isin(["on bound", "not identified"]) & (cells.get("95% interval", "") == "")
    assert marked.sum() <= 2
    sessions = np.unique(result.history.clusters, return_inverse=True)[1]
    by_session = sandwich_errors(result.maximum, Units(sessions, "sessions"))
    assert {name: one.reason for name, one in by_session.std_errors.items() if hasattr(one, "reason")} == result.flags
    assert by_session.combinations.keys() == result.errors.combinations.keys()


def test_a_long_fit_says_how_much_is_left(small, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_LOOK", {"leave": False, "delay": 0, "mininterval": 0})
    with progress.show_progress():
        fit(small, "row")
    assert "%|" in (shown := capsys.readouterr().err) and "about 00:00 left" in shown
