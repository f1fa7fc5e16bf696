"""Subjects who repeat themselves, under theories that fit them badly: their posteriors are far from normal."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from test_fit_designs import ROLES, experiment
from test_likelihood import gappy

from estimation import fit, log_likelihood
from estimation.fitting import specify
from estimation.likelihood import following
from estimation.likelihood.accuracy import sliced
from estimation.likelihood.panel import build_panel
from estimation.likelihood.sliced import can_be_sliced
from estimation.search.climbing import slope
from estimation.search.exploring import prepare
from estimation.search.metric import subject_scores
from ewa_agents import Population, read_history, simulate
from games import Game, load_game

BELIEFS = {"phi": 0.2, "n0": 1.25, "lam": 2.37, "lam_sd": 4.96, "effect_sd[slope]": 7.46, "effect_sd[hump]": 5.2}
BELIEFS |= {"attraction[slope]": -7.45, "attraction[hump]": -1.39}


def public_goods():
    people = Population(24, 0.5, 0.85, 0.1, stats.lognorm(0.5, scale=0.4))
    return simulate(load_game("public-goods"), people, 20, 4, rng=1).select(periods=14)


def dilemma():
    people = Population(24, 0.2, 0.85, 0.1, stats.lognorm(0.8, scale=0.3))
    return simulate(Game.from_arrays([[20, 0], [28, 8]]), people, 30, 4, rng=1)


def on_slices(history, **options):
    spec = specify(history, **options)
    likelihood, coordinates = prepare(build_panel(history, spec), spec)
    assert can_be_sliced(likelihood)
    return sliced(likelihood), coordinates


@pytest.fixture
def brute_force(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    yield __import__("brute_force").log_likelihood
    del sys.modules["brute_force"]


def test_a_narrow_mode_at_a_high_lambda_is_found():
    """One normal approximation a subject misses 11 of this. The value is from benchmarks/brute_force.py."""
    found = log_likelihood(public_goods(), model="belief", initial="free", **BELIEFS)
    assert found == pytest.approx(-2581.69, abs=0.12)


@pytest.mark.parametrize(
    "history, options",
    [
        (gappy(5, 2), dict(estimator="mixed")),
        (gappy(5, 3), dict(estimator="mixed", by=["delta", "lam", "lam_sd", "effect_sd"])),
        (gappy(5, 3), dict(estimator="random-coefficients", vary=["phi", "lam", "attraction"])),
        (gappy(5, 2), dict(estimator="latent-class", vary=["lam", "effect"])),
        (experiment(), dict(role=ROLES, estimator="mixed", carry="free", by="lam", covariates={"lam": "age"})),
    ],
)
def test_the_gradient_allows_for_nodes_that_follow(history, options, monkeypatch):
    monkeypatch.setattr(following, "NARROW", 0)  # so that everyone's do
    likelihood, coordinates = on_slices(history, **options)
    rng = np.random.default_rng(0)
    x = rng.uniform(0.2, 0.7, len(coordinates.free)) + 2 * coordinates.spreads
    likelihood = likelihood.at_level(1).adapted(coordinates.values(x))
    x, directions = x + 0.02 * rng.normal(size=len(x)), rng.normal(size=(3, len(x)))
    gradient = slope(likelihood, coordinates, x)[1]
    heights = [[slope(likelihood, coordinates, x + h * own)[0] for own in directions] for h in (1e-6, -1e-6)]
    np.testing.assert_allclose(directions @ gradient, np.subtract(*heights) / 2e-6, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(subject_scores(likelihood, coordinates, x).sum(axis=0), gradient, atol=1e-8)


def test_nodes_that_follow_stay_accurate_a_step_away():
    """Nodes that stood still would lose over 100 here."""
    likelihood, _ = on_slices(public_goods(), model="belief", estimator="mixed", smooth=True)
    here = likelihood.layout.values_of(BELIEFS | {"eta": 1})
    there = likelihood.layout.values_of(BELIEFS | {"eta": 1, "effect_sd[slope]": 8.2, "lam_sd": 5.2})
    followed, afresh = (likelihood.adapted(values).heights(there).sum() for values in (here, there))
    assert followed == pytest.approx(afresh, abs=0.6)


def test_the_signs_of_the_spreads_do_not_matter():
    likelihood, coordinates = on_slices(dilemma(), model="belief", estimator="mixed")
    points = [np.where(coordinates.spreads, sign * 3, 0.5) for sign in (1, -1)]
    one, other = (likelihood.adapted(values).heights(values).sum() for values in map(coordinates.values, points))
    assert one == pytest.approx(other, abs=0.2)


def test_subjects_who_never_switch_get_different_rotations():
    history = dilemma()
    panel = build_panel(history, specify(history))
    steady = (history.choices == history.choices[0]).all(axis=0)
    assert steady.sum() > 10 and len(set(panel.marks[panel.lanes][steady] % 257)) == steady.sum()


def test_a_fit_climbs_on_slices_where_the_plain_rule_fails():
    """On Gauss–Hermite nodes the search ends at −858."""
    result = fit(dilemma(), model="self-tuning", estimator="mixed")
    assert result.log_likelihood == pytest.approx(-846.69, abs=0.1)
    assert result.search["integration_error"] < result.search["tolerance"]
    assert result.score_subjects(result.history).sum() == pytest.approx(result.log_likelihood, abs=0.5)


def test_peaks_are_ranked_again_on_slices():
    """The coarse rule flatters several peaks that are lower by 2, and below even the pooled fit."""
    people = Population(12, 0.5, 0.85, 0.1, stats.lognorm(0.7, scale=0.2))
    assert fit(simulate(load_game("stag-hunt"), people, 30, 4, rng=17)).log_likelihood == pytest.approx(-83.37, abs=0.1)


def test_large_lasting_effects_have_a_standard_error():
    """The likelihood is little curved in them, but only because they are of six logits."""
    result = fit(dilemma(), model="self-tuning", estimator="mixed")
    lower, upper = result.conf_int(names="effect_sd").iloc[0]
    assert result.std_errors["effect_sd"] == pytest.approx((upper - lower) / 3.92, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("history, options", [(dilemma, {}), (public_goods, {"smooth": True})])
def test_badly_fitting_theories_match_a_brute_force_integral(brute_force, history, options):
    result = fit(history(), model="self-tuning", estimator="mixed", **options)
    assert result.log_likelihood == pytest.approx(brute_force(result), abs=result.search["tolerance"])


def test_an_interval_on_slices_runs_the_length_of_a_ridge(lab_data):
    """The maximum is at ρ = 1, where λ and the effects are on a scale of their own. φ = 0.99 fits as well."""
    columns = {"subject": "uid", "choice": "ActionAB", "other_choice": "partnerAB", "cluster": "Group"}
    history = read_history(lab_data / "bland-2019/HowManyGames.dta", Game.from_arrays([[10, 10], [100, 0]]), columns)
    result, held = (fit(history, model="belief", estimator="mixed", fix=fix) for fix in ({}, {"phi": 0.99}))
    assert result.maximum.peak.likelihood.follows and held.log_likelihood > result.log_likelihood - 1.9
    assert 0.9 < result.conf_int(names="phi").iloc[0]["lower"] < 0.99
