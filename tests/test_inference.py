import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from estimation import fit, likelihood_ratio_test, load_result, log_likelihood
from estimation.inference.standard_errors import _without_outliers
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.published import wilcox_stag_hunters
from games import Game, load_game

PENNIES = load_game("asymmetric-pennies")
SIMPLE = dict(estimator="pooled", initial="equal", fix={"kappa": 0, "n0": 1})


@pytest.fixture(scope="module")
def pennies(cases):
    return read_history(cases / "pennies.csv", PENNIES)


@pytest.fixture(scope="module")
def sessions():
    return simulate(load_game("stag-hunt"), Population(6, 0.5, 0.8, 0, 0.08), 30, 40, rng=1)


def test_clustered_errors_match_a_sandwich_built_from_numerical_derivatives(sessions):
    result, names = fit(sessions, **SIMPLE), ["delta", "phi", "lam"]
    best, steps = np.array([result.params[name] for name in names]), np.diag([1e-4, 1e-4, 1e-5])

    def gradient(history, point):
        heights = [
            [
                log_likelihood(history, kappa=0, n0=1, **dict(zip(names, point + sign * step, strict=True)))
                for step in steps
            ]
            for sign in (1, -1)
        ]
        return np.subtract(*heights) / (2 * steps.diagonal())

    scores = np.array([gradient(sessions.select(sessions.sessions == s), best) for s in range(40)])
    bread = np.linalg.inv(
        [(gradient(sessions, best + s) - gradient(sessions, best - s)) / (2 * s.sum()) for s in steps]
    )
    expected = np.sqrt(np.diag(bread @ np.cov(scores.T) @ bread) * 40)
    np.testing.assert_allclose([result.std_errors[name] for name in names], expected, rtol=0.002)
    assert "the 40 matching groups" in result.summary()
    np.testing.assert_allclose(result.bootstrap(300)[names].std(), expected, rtol=0.15)


def test_copying_subjects_within_their_group_does_not_shrink_the_errors(sessions):
    doubled = sessions.select(np.tile(np.arange(240), 2))
    once, twice = fit(sessions, **SIMPLE), fit(doubled, **SIMPLE)
    assert twice.std_errors["delta"] == pytest.approx(once.std_errors["delta"], rel=0.01)
    np.testing.assert_allclose(twice.conf_int(), once.conf_int(), atol=0.015)


def test_too_few_groups_are_said_to_be_too_few(pennies):
    assert "40 subjects, as there are too few matching groups" in fit(pennies, "row", estimator="pooled").summary()


@pytest.mark.parametrize("estimator", ["pooled", "mixed"])
def test_a_profile_interval_ends_where_a_refit_has_dropped_by_the_critical_amount(pennies, estimator):
    result = fit(pennies, "row", estimator=estimator)
    for name, end in [("delta", "upper" if estimator == "pooled" else "lower"), ("phi", "lower"), ("lam", "upper")]:
        value = result.conf_int(names=name).loc[name, end]
        critical = max(stats.chi2.ppf(0.95, 1), stats.t.ppf(0.975, 39) ** 2 * result.errors.design_effects[name])
        refit = fit(pennies, "row", estimator=estimator, fix={name: value}, starts=8)
        assert result.log_likelihood - refit.log_likelihood == pytest.approx(critical / 2, abs=0.05)
        assert result.profile(name, [value]).item() == pytest.approx(refit.log_likelihood, abs=0.05)
    assert result.params["delta"] in result.conf_int(names="delta").to_numpy()


def test_bounds_and_ridges_are_marked(pennies):
    result = fit(pennies, "row", estimator="pooled")
    assert result.flags["delta"] == "on bound" and result.std_errors["delta"] == np.inf
    assert result.flags["kappa"] == result.flags["lam"] == "not identified" and "phi" not in result.flags
    assert list(result.conf_int(names="kappa").iloc[0]) == [0, 1]
    reinforcement = fit(pennies, "row", "reinforcement", "pooled")
    assert reinforcement.flags["kappa"] == "not identified" and reinforcement.flags["delta"] == "fixed"
    assert repr(pickle.loads(pickle.dumps(result.std_errors["delta"]))) == "on bound"


def test_likelihood_ratio_tests(pennies):
    ewa, belief, mixed = (
        fit(pennies, "row", estimator="pooled"),
        fit(pennies, "row", "belief", "pooled"),
        fit(pennies, "row"),
    )
    test = likelihood_ratio_test(belief, ewa)
    assert (test.statistic, test.df) == (pytest.approx(2 * (881.973 - 866.982), abs=0.005), 2)
    assert test.p_value == pytest.approx(np.exp(-test.statistic / 2))
    test = mixed.heterogeneity
    assert test.p_value == pytest.approx((stats.chi2.sf(test.statistic, 1) + stats.chi2.sf(test.statistic, 2)) / 2)
    assert "pooled" in mixed.summary() and "no heterogeneity" in mixed.summary()
    for pair, cause in [
        ((ewa, belief), "no more parameters"),
        ((fit(pennies, "row", "belief", "pooled", periods=(1, 20)), ewa), "different choices"),
        ((fit(pennies, "row", "cumulative-reinforcement", "pooled"), belief), "fixes what the first does not"),
    ]:
        with pytest.raises(ValueError, match=cause):
            likelihood_ratio_test(*pair)


def two_stag_hunts(deltas, seed, size=40):
    games = [load_game("stag-hunt-q90-r50"), load_game("stag-hunt-q60-r15")]
    arms = zip("ab", games, deltas, strict=True)
    return combine_histories(
        {
            arm: simulate(game, wilcox_stag_hunters("HIGH", delta, size), 36, rng=2 * seed + (arm == "b"))
            for arm, game, delta in arms
        }
    )


@pytest.mark.slow
def test_the_calibrated_test_sees_through_a_difference_that_is_only_bias_and_finds_a_real_one():
    naive, calibrated = [], []
    for seed in range(10):
        test = fit(two_stag_hunts((1, 1), seed), estimator="pooled", by="delta").test_equal("delta", draws=19)
        naive.append(stats.chi2.sf(test.statistic, 1))
        calibrated.append(test.p_value)
    assert sum(p <= 0.05 for p in naive) >= 6 and sum(p <= 0.05 for p in calibrated) <= 2
    different = fit(two_stag_hunts((1, 0), 0, 100), estimator="mixed", by="delta")
    assert different.test_equal("delta", draws=19).p_value == 0.05


def test_one_step_predictions_multiply_to_the_likelihood_and_do_not_peek(pennies):
    for estimator in ("pooled", "mixed", "latent-class"):
        result = fit(pennies, "row", estimator=estimator)
        predicted = result.predict()[:, :40]
        made = np.take_along_axis(predicted, pennies.choices[:, :40, None], axis=2)
        assert np.log(made).sum() == pytest.approx(result.log_likelihood, abs=0.15)
        changed = replace(pennies, choices=np.where(np.arange(36)[:, None] >= 20, 1 - pennies.choices, pennies.choices))
        np.testing.assert_allclose(result.predict(changed)[:21, :40], predicted[:21])


@pytest.mark.parametrize("estimator", ["pooled", "mixed", "random-coefficients", "latent-class", "individual"])
def test_a_saved_result_loads_again(pennies, estimator, tmp_path):
    few = pennies.select(range(12))
    result = fit(few, estimator=estimator, bounds={"lam": (0, None)})
    text = result.summary()
    result.save(tmp_path / "fit.json")
    loaded = load_result(tmp_path / "fit.json")
    assert loaded.summary() == text and loaded.specification == result.specification
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())
    first, second = (simulate(PENNIES, one.to_population(4), 5, rng=1) for one in (result, loaded))
    pd.testing.assert_frame_equal(first.subjects, second.subjects)
    assert load_result(tmp_path / "fit.json", few).predict().shape == (36, 12, 2)
    with pytest.raises(ValueError, match="not the one that was fitted"):
        load_result(tmp_path / "fit.json", pennies)


def test_a_result_of_format_one_keeps_opening(cases, tmp_path):
    result = load_result(cases / "format-1/fit.json")
    assert result.log_likelihood == pytest.approx(-843.83, abs=0.02) and result.flags["delta"] == "on bound"
    assert result.pooled.params["delta"] == 0 and len(result.subjects) == 40 and "Mixed fit" in result.summary()
    assert result.conf_int().loc["delta", "upper"] == result.to_population(2).delta == 1
    for text, cause in [
        (json.dumps(result.to_dict() | {"format_version": 3}), "Upgrade"),
        ("{", "Cannot read"),
        ("[1]", "does not hold"),
    ]:
        (tmp_path / "fit.json").write_text(text)
        with pytest.raises(ValueError, match=cause):
            load_result(tmp_path / "fit.json")


def test_labels_stay_text_in_html_and_latex():
    game = Game.from_tables({"<b>": [r"\input{x}_50%", "b"]}, {"<b>": [[2, 0], [1, 1]]}, name="R&D <script>")
    result = fit(simulate(game, Population(10), 20, rng=1), estimator="pooled")
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
    latex = result.to_latex()
    assert r"\textbackslash{}input\{x\}\_50\%" in latex and r"R\&D" in latex and latex.isascii()


def test_a_curvature_that_one_node_has_turned_over_is_mended_and_a_ridge_is_not():
    scores = np.array([[3, 0, 0], [-3, 0, 0], [0, 6, 0], [0, -6, 0]], float)  # an outer product of 18, 72 and 0
    mended = _without_outliers(np.diag([9, -40, 0.0]), scores)
    np.testing.assert_allclose(mended, np.diag([9, 24, 0]), atol=0.001)
