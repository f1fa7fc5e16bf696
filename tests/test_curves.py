"""Smooth curves over many strategies, and the rule that integrates in three or more dimensions."""

import numpy as np
import pytest
from scipy import special, stats

from estimation import compare, fit, load_result, log_likelihood
from estimation.fitting import specify
from estimation.likelihood.quadrature import adaptive_rule, rotations
from ewa_agents import Population, simulate
from games import Game, load_game

PLACE = np.linspace(-1, 1, 9)
GUESSING = Game.from_tables({"player": range(9)}, {"player": 10 - abs(np.arange(9)[:, None] - 0.7 * np.arange(9))})
PLAIN = {"fix": {"n0": 2, "kappa": 0}}


@pytest.fixture(scope="module")
def guesses():
    opening = (2 * PLACE + 3 * (1 - PLACE**2)).tolist()  # a slope of 4 and a hump of 3
    people = Population(40, 0.8, 0.8, 0, stats.lognorm(0.3, scale=0.8), n0=2, attractions=opening)
    return simulate(GUESSING, people, 8, 2, rng=1)


def test_the_default_fits_curves_and_recovers_them(guesses, tmp_path):
    result = fit(guesses, **PLAIN)
    assert result.specification.smooth and "smooth curve" in result.summary()
    assert abs(result.params["delta"] - 0.8) < 3 * result.std_errors["delta"] < 0.2
    for term, truth in {"slope": 4 * 0.8, "hump": 3 * 0.8}.items():
        estimate, error = result.combinations.loc[f"attraction[{term}] in logits"]
        assert abs(estimate - truth) < 3 * error < truth
    again = log_likelihood(guesses, initial="free", **result.params)
    assert again == pytest.approx(result.log_likelihood, abs=2 * result.search["tolerance"])
    result.save(tmp_path / "fit.json")
    assert load_result(tmp_path / "fit.json").specification.smooth
    assert simulate(GUESSING, result.to_population(4), 2, rng=1).periods == 2


def test_the_likelihood_is_the_integral_over_each_subjects_curve(guesses):
    z, weights = special.roots_hermitenorm(21)
    lams, slopes, humps = (axis.ravel()[:, None] for axis in np.meshgrid(0.8 * np.exp(0.3 * z), 1.5 * z, z))
    weights = np.einsum("i,j,k", *[weights / weights.sum()] * 3).ravel()
    effects, total, few = slopes * PLACE / 2 + humps * (1 - PLACE**2), 0, guesses.select(guesses.sessions == 0)
    for choices, situations in zip(few.choices.T, few.situations.T, strict=True):
        attractions, experience, logs = 2 * PLACE + 3 * (1 - PLACE**2), 2, 0
        for choice, situation in zip(choices, situations, strict=True):
            logs += special.log_softmax(lams * (attractions + effects), axis=1)[:, choice]
            rewards = np.where(np.arange(9) == choice, 1, 0.7) * GUESSING.payoffs["player"][:, situation]
            attractions, experience = (
                (0.8 * experience * attractions + rewards) / (0.8 * experience + 1),
                0.8 * experience + 1,
            )
        total += special.logsumexp(logs, b=weights)
    terms = {"attraction[slope]": 4, "attraction[hump]": 3, "effect_sd[slope]": 1.5, "effect_sd[hump]": 1}
    ours = log_likelihood(few, initial="free", delta=0.7, phi=0.8, kappa=0, n0=2, lam=0.8, lam_sd=0.3, **terms)
    assert ours == pytest.approx(total, abs=0.05)


def test_curves_are_the_default_only_for_a_long_scale_under_auto(guesses):
    def smooth(history, **options):
        return specify(history, history.game.roles[0], **{"estimator": "auto"} | options).smooth

    assert smooth(guesses) and smooth(guesses, estimator="pooled", smooth=True)
    assert not smooth(guesses, estimator="mixed") and not smooth(guesses, smooth=False)
    assert not smooth(guesses, fix={"attraction[3]": 0})
    codes = Game.from_tables({"player": range(9)}, {"player": np.random.default_rng(0).random((9, 9))})
    for game in (codes, load_game("minimum-effort")):
        assert not smooth(simulate(game, Population(30), 2, rng=1))
    with pytest.raises(ValueError, match="strategies that are numbers"):
        fit(simulate(load_game("stag-hunt"), Population(4), 3, rng=1), smooth=True)


def test_a_comparison_takes_curves_unless_an_estimator_is_named(guesses):
    options = {"models": ["belief"], "holdout": None, "starts": 1}
    assert "attraction[hump]" in compare(guesses, **options).params["belief"]
    assert "attraction[0]" in compare(guesses, estimator="pooled", **options).params["belief"]


def test_turned_points_integrate_a_heavy_tail_without_bias():
    points, log_weights = adaptive_rule(5, 0)
    density = stats.multivariate_t(np.full(5, 0.2), np.diag([0.6, 0.8, 1, 1, 1.2]), df=12)
    integrals = np.exp(density.logpdf(points @ rotations(5)) + log_weights).sum(axis=1) * (2 * np.pi) ** 2.5
    assert integrals.mean() == pytest.approx(1, abs=0.005)
