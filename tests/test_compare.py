"""Rivals are scored on the same choices, and nothing that is held out reaches a fit."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, norm

from estimation import compare, fit, load_comparison, log_likelihood
from estimation.comparison import contest
from estimation.results.tables import format_cell
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.learners.library import LEARNERS
from ewa_agents.published import wilcox_pennies_players
from games import Game, load_game

PENNIES, STAG = load_game("asymmetric-pennies"), load_game("stag-hunt")
BENCHMARKS = ["random", "own-frequencies", "nash", "qre"]
OTHERS = ["ewa+habit", "q-learning", "self-tuning"]


@pytest.fixture(scope="module")
def history():
    return simulate(PENNIES, wilcox_pennies_players("HIGH", 0.5, size=4), 20, sessions=4, rng=1)


@pytest.fixture(scope="module")
def comparison(history):
    return compare(history, "row")


def played(game, *choices, role="player"):
    """One subject for each list of choices, all facing the first strategy."""
    other = game.strategies[game.positions[1]][0]
    rows = [
        {"subject": subject, "period": period, "role": role, "choice": choice, "other_choice": other}
        for subject, own in enumerate(choices)
        for period, choice in enumerate(own, start=1)
    ]
    return read_history(pd.DataFrame(rows), game)


def test_the_default_allows_for_heterogeneity_and_holds_out_the_last_periods(history, comparison):
    assert set(comparison.ranking) == {"ewa", "belief", "reinforcement", *OTHERS, *BENCHMARKS}
    alone = fit(history, "row", "belief", periods=(1, 14))
    row = comparison.table.loc["belief"]
    assert comparison.fits["belief"].params == pytest.approx(alone.params)
    assert (row["log_likelihood"], row["aic"], row["bic"]) == pytest.approx(
        (alone.log_likelihood, alone.aic, alone.bic)
    )
    assert comparison.preferred == comparison.table["log_likelihood_out"].idxmax()
    assert f"Preferred by held-out log likelihood: {comparison.preferred}" in repr(comparison)


def test_later_periods_are_predicted_from_the_posterior():
    history = simulate(STAG, Population(16, lam=0.1, effects=[norm(0, 30), 0]), 20, rng=1)
    comparison = compare(history, models="reinforcement")
    result = comparison.fits["reinforcement"]
    chosen = np.take_along_axis(result.predict(history), history.choices[:, :, None].astype(int), 2)[14:]
    held_out = comparison.table.loc["reinforcement", "log_likelihood_out"]
    assert held_out == pytest.approx(np.log(chosen).sum(), abs=0.3)
    assert held_out > result.score(history, (15, 20)) + 3  # from the prior


def test_nested_models_are_tested(comparison):
    special = {(narrow, wide) for narrow in ("belief", "reinforcement") for wide in ("ewa", "ewa+habit")}
    assert set(comparison.tests) == {*special, ("ewa", "ewa+habit")}
    heights = comparison.table["log_likelihood"]
    for (narrow, wide), test in comparison.tests.items():
        assert heights[wide] >= heights[narrow] - 0.05
        df = 2 * (narrow != "ewa") + 2 * (wide != "ewa")
        assert test.p_value == pytest.approx(chi2.sf(2 * (heights[wide] - heights[narrow]), df), abs=0.03)


@pytest.mark.parametrize(
    ("estimator", "holdout", "initial"),
    [("mixed", "periods", "free"), ("pooled", "groups", "first-period"), ("pooled", "periods", "beliefs")],
)
def test_changing_held_out_choices_changes_no_estimate(history, estimator, holdout, initial):
    later = np.arange(20)[:, None] >= 14 if holdout == "periods" else history.sessions == 3
    changed = replace(
        history, **{name: np.where(later, 0, getattr(history, name)) for name in ("choices", "situations")}
    )
    before, after = (compare(one, "row", estimator, holdout, initial=initial) for one in (history, changed))
    assert before.params == after.params
    fitted = [name for name in before.table if not name.endswith("_out")]
    pd.testing.assert_frame_equal(before.table[fitted], after.table[fitted], check_exact=True)
    assert (before.table != after.table).loc[list(before.fits), "log_likelihood_out"].all()


def test_every_row_scores_the_same_choices(history):
    scored = np.ones(history.choices.shape, bool)
    scored[3, 0] = scored[17, 1] = False
    found = compare(replace(history, scored=scored), "row", "pooled", initial="first-period")
    assert {result.n_choices for result in found.fits.values()} == {16 * 13 - 1}
    expected = np.log(0.5) * np.array([16 * 13 - 1, 16 * 6 - 1])
    np.testing.assert_allclose(found.table.loc["random", ["log_likelihood", "log_likelihood_out"]], expected)


def test_held_out_groups_come_from_every_treatment():
    arms = {"flat": simulate(STAG, Population(4, lam=0.05), 10, 3, rng=1)}
    arms["steep"] = simulate(
        replace(STAG, payoffs={"player": STAG.payoffs["player"] * 2}), Population(4, lam=0.05), 10, 3, rng=2
    )
    both = combine_histories(arms)
    found = compare(both, estimator="pooled", holdout="groups", initial="equal", by="delta")
    assert found.fits["ewa"].subjects["session"].unique().tolist() == [1, 2, 4, 5]
    assert "delta[steep]" in found.params["ewa"]
    others = both.select(np.isin(both.sessions, [2, 5]))
    expected = log_likelihood(others, **found.params["belief"])
    assert found.table.loc["belief", "log_likelihood_out"] == pytest.approx(expected)


def test_the_order_of_the_file_does_not_choose_the_held_out_groups(history):
    backwards = read_history(history.to_frame()[::-1], PENNIES)
    tables = [compare(one, "row", holdout="groups", models=BENCHMARKS).table for one in (history, backwards)]
    pd.testing.assert_frame_equal(*tables)


def test_benchmarks_by_hand():
    history = played(STAG, ["stag"] * 3 + ["hare", "hare"], ["stag"] * 5)
    found = compare(history, holdout=0.2, models=BENCHMARKS)
    own = found.table.loc["own-frequencies"]  # (3.5, 1.5) / 5 and (4.5, 0.5) / 5
    assert own["log_likelihood"] == pytest.approx(np.log([0.7**3, 0.3, 0.9**4]).sum())
    assert own[["n_parameters", "hit_rate", "hit_rate_out"]].tolist() == [2, 7 / 8, 1 / 2]
    assert own[["log_likelihood_out", "msd_out"]].tolist() == pytest.approx([np.log(0.3 * 0.9), (0.49 + 0.01) / 2])
    assert found.table.loc["random", ["hit_rate", "msd", "aic"]].tolist() == pytest.approx([0.5, 0.25, 16 * np.log(2)])
    assert found.params["nash"]["tremble"] == pytest.approx(1 / 4)  # all on stag, and half the trembles hit hare


def test_qre_fits_the_roles_own_choices():
    game = Game.from_arrays([[4, 0], [0, 1]], [[0, 1], [1, 0]])
    found = compare(played(game, [0] * 64 + [1] * 36, role="row"), holdout=None, models="qre")
    # One λ can match one share exactly.
    assert found.table.loc["qre", "log_likelihood"] == pytest.approx(64 * np.log(0.64) + 36 * np.log(0.36))
    assert found.criterion == "bic"


def test_partial_feedback_has_a_row_for_each_rule():
    history = simulate(load_game("centipede"), Population(6, lam=0.05), 12, rng=1)
    found = compare(history, "odd", "pooled", initial="first-period", starts=1)
    assert set(found.fits) == {
        "ewa (last)",
        "ewa (clairvoyant)",
        "ewa (average)",
        "belief",
        "reinforcement",
        *OTHERS,
    }
    assert [wide for narrow, wide in found.tests if narrow == "belief"] == ["ewa (average)", "ewa+habit"]
    assert sum(narrow == "reinforcement" for narrow, _ in found.tests) == 4


def test_rules_that_guess_alike_are_fitted_once_and_are_not_each_others_rivals():
    """Her own payoff tells a contributor what the others gave."""
    history = simulate(load_game("public-goods"), Population(16, 0.5, lam=0.4), 10, rng=1)
    found = compare(history, estimator="pooled", initial="equal", models=["ewa", "random"])
    for rule in ("last", "clairvoyant", "average"):
        own = found.fits[f"ewa ({rule})"]
        alone = fit(own.history, estimator="pooled", initial="equal", foregone=rule)
        assert own.specification.foregone == (rule,) and own.params == alone.params
        assert own.std_errors["delta"] == alone.std_errors["delta"]
    assert "is the same as ewa (clairvoyant) and ewa (average)" in found.verdict and "ahead of random" in found.verdict


def test_group_games_and_tables_of_three():
    tables = np.zeros((3, 2, 2, 2))
    for first, second, third in np.ndindex(2, 2, 2):  # Jordan's pennies, which has no pure equilibrium
        tables[:, first, second, third] = first == second, second == third, third != first
    jordan = Game.from_tables(dict.fromkeys("abc", ("h", "t")), dict(zip("abc", tables, strict=True)))
    found = compare(simulate(jordan, Population(4, lam=2), 15, rng=1), "b", "pooled", starts=1)
    assert not found.left_out
    assert found.table.loc["nash", "log_likelihood"] == pytest.approx(found.table.loc["random", "log_likelihood"])
    assert found.table.loc["qre", "log_likelihood"] == pytest.approx(found.table.loc["random", "log_likelihood"])
    group = Game.from_statistic(lambda own, low: 2 * low - own, [1, 2, 3], 4, "min")
    found = compare(simulate(group, Population(8, delta=1, lam=2), 20, 2, rng=1), estimator="pooled", starts=1)
    assert found.ranking.index("belief") < found.ranking.index("random")
    assert not found.left_out


@pytest.mark.slow
def test_the_whole_library_competes_or_says_why_not():
    group = Game.from_statistic(lambda own, low: 2 * low - own, [1, 2, 3], 4, "min")
    history = simulate(group, Population(8, lam=1), 12, rng=1)
    found = compare(history, estimator="pooled", models="all", initial="equal", starts=1)
    assert set(found.left_out) == {"impulse-matching", "sophisticated", "ewa+probit"}
    assert "Left out: impulse-matching. " in found.summary() and "two strategies" in found.left_out["impulse-matching"]
    assert {name.partition("+")[0] for name in (*found.fits, *found.left_out)} == set(LEARNERS)
    assert np.isfinite(found.table.loc["regret-matching+tremble", "log_likelihood_out"])
    assert "+tremble" in compare(history, models=["regret-matching", "random"]).left_out["regret-matching"]


def test_a_row_that_starts_from_another_reaches_the_maximum_of_its_own_fit(history, comparison):
    alone = fit(history, "row", "ewa+habit", "mixed", periods=(1, 14))
    assert comparison.table.loc["ewa+habit", "log_likelihood"] > alone.log_likelihood - 0.05


def test_threads_change_nothing(history, comparison, monkeypatch):
    monkeypatch.setattr(contest, "WORK_FOR_THREADS", 0)
    monkeypatch.setattr(contest, "thread_count", lambda: 3)
    assert repr(compare(history, "row")) == repr(comparison)


def test_fix_and_bounds_reach_the_models_that_estimate_the_parameter(history):
    options = {"fix": {"n0": 1, "rate": 0.4}, "bounds": {"delta": (0.2, 0.6)}}
    found = compare(history, "row", "pooled", None, models=["ewa", "belief", "reinforcement", "q-learning"], **options)
    alone = fit(history, "row", estimator="pooled", fix={"n0": 1}, bounds=options["bounds"])
    assert found.params["ewa"] == alone.params and found.params["q-learning"]["rate"] == 0.4
    assert (found.params["belief"]["delta"], found.params["belief"]["n0"]) == (1, 1)
    assert found.params["reinforcement"] == fit(history, "row", "reinforcement", "pooled").params
    assert not found.tests  # the bounds keep EWA from both of its special cases
    assert "n0 is fixed as asked in ewa, belief." in found.summary()


def test_a_row_that_misses_the_tolerance_is_named(comparison):
    belief = comparison.fits["belief"]
    rough = replace(belief, search=belief.search | {"integration_error": 0.31, "tolerance": 0.12})
    notes = replace(comparison, fits=comparison.fits | {"belief": rough}).tables()[0].notes
    assert "The log likelihood of belief is accurate only to about 0.31." in notes
    assert not any("accurate only" in note for note in comparison.tables()[0].notes)


def test_estimates_keep_their_marks():
    history = simulate(PENNIES, wilcox_pennies_players("HIGH", 0.5, size=10), 30, sessions=4, rng=1)
    comparison = compare(history, "row", models=["ewa", "belief", "reinforcement"], bounds={"phi": (0, 0.5)})
    shown, marks = comparison.tables()[1].cells(), set()
    for model, result in comparison.fits.items():
        for name in shown.index.intersection(list(result.flags)):
            marks.add(flag := result.flags[name])
            number = "" if flag == "not identified" else f"{format_cell(result.params[name])} "
            assert shown.loc[name, model] == number + flag
    assert marks == {"fixed", "on bound", "not identified"}
    assert all(mark in comparison.to_latex() for mark in marks)


@pytest.mark.parametrize(("holdout", "sessions"), [("periods", 12), ("groups", 34), (None, 12), ("periods", 3)])
def test_a_lead_has_the_standard_error_of_a_sum_over_independent_units(holdout, sessions):
    history = simulate(STAG, Population(4, lam=0.1, effects=[norm(0, 10), 0]), 10, sessions, rng=1)
    found = compare(history, holdout=holdout, models=["belief", "random"], initial="equal")
    units = history.sessions if sessions > 3 else np.arange(12)
    result, gains = found.fits["belief"], []
    for unit in np.unique(units)[-10:] if holdout == "groups" else np.unique(units):
        own = history.select(units == unit)
        gains.append(result.score(own) - np.log(0.5) * own.choices.size)
        if holdout == "periods":
            gains[-1] -= result.score(own, (1, 7)) - np.log(0.5) * own.choices[:7].size
    expected = np.std(gains, ddof=1) * np.sqrt(len(gains)) * (1 if holdout else 2)
    assert found.leads["behind_error"].iloc[1] == pytest.approx(expected, rel=0.01)
    assert f"the {len(gains)} {'matching groups' if sessions > 3 else 'subjects'}" in found.summary()


def test_a_lead_that_one_subject_makes_is_too_close_to_call():
    history = played(STAG, ["stag"] * 40, *[["stag", "hare"] * 20] * 11)
    found = compare(history, models=["own-frequencies", "random"])
    assert found.leads.loc["random"].tolist() == pytest.approx([12 * np.log(2 * 28.5 / 29)] * 2)
    assert found.verdict.endswith("8.1 ahead of random (standard error 8.1), which is too close to call.")


def test_exports(comparison, tmp_path):
    for name in ("a.json", "a.csv", "a.tex"):
        comparison.save(tmp_path / name)
    loaded = load_comparison(tmp_path / "a.json")
    assert repr(loaded) == repr(comparison)
    assert loaded.fits["ewa"].params == comparison.fits["ewa"].params
    pd.testing.assert_frame_equal(loaded.to_frame(), comparison.to_frame())
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv", index_col="model"), comparison.to_frame())
    assert (tmp_path / "a.tex").read_text().count(r"\toprule") == comparison._repr_html_().count("<table") == 3
    (tmp_path / "a.json").write_text(json.dumps(comparison.to_dict() | {"format_version": 2}))
    with pytest.raises(ValueError, match="Upgrade"):
        load_comparison(tmp_path / "a.json")


def test_a_choice_that_a_benchmark_rules_out_survives_saving(tmp_path):
    found = compare(played(STAG, ["hare"] * 9 + ["stag"]), models=BENCHMARKS)
    found.save(tmp_path / "a.json")
    assert load_comparison(tmp_path / "a.json").table.loc["nash", "log_likelihood_out"] == -np.inf
    assert found.preferred != "nash"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": "group"}, "Did you mean 'groups'"),
        ({"holdout": 30}, "between 0 and 1"),
        ({"holdout": "groups"}, "too few independent matching groups"),
        ({"models": ["believe"]}, "Did you mean 'belief'"),
        ({"fix": {"detla": 1}}, "Did you mean 'delta'"),
        ({"bounds": ["delta"]}, "must map each parameter"),
        ({"initial": "first-period"}, "too few periods"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        compare(played(STAG, ["stag", "hare"]), **options)


@pytest.mark.slow
def test_pooling_favours_reinforcement_and_the_default_does_not():
    samples = [simulate(PENNIES, wilcox_pennies_players(), 36, matching="round-robin", rng=seed) for seed in range(20)]
    right = {
        estimator: sum(
            compare(one, "row", estimator, None, models=["belief", "reinforcement"]).preferred == "belief"
            for one in samples
        )
        for estimator in ("pooled", "mixed")
    }
    assert right["pooled"] <= 3
    assert right["mixed"] >= 14
