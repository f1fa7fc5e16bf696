"""Fits to parts, treatments within subjects, several games and roles, and covariates."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from reference import guesses
from scipy import stats
from scipy.special import expit, log_softmax, logit, logsumexp

from estimation import compare, fit, likelihood_ratio_test, load_result, log_likelihood
from estimation.fitting import specify
from estimation.likelihood.panel import build_panel
from estimation.search.climbing import slope
from estimation.search.exploring import prepare
from estimation.search.metric import subject_scores
from ewa_agents import History, Part, Population, combine_histories, read_history, simulate
from ewa_agents.published import wilcox_pennies_players
from ewa_lab.cli import main
from games import Game, load_game

CASES = [
    case
    for case in json.loads((Path(__file__).parent / "cases/theories.json").read_text())
    if case["file"] == "parts.csv"
]
VALUES = dict(delta=0.4, phi=0.8, kappa=0.3, lam=0.6, n0=2.0)
ROLES = ["row", "column"]


def experiment(seed=0, subjects=20, feedback="own-payoff"):
    """Random play of four parts. Lengths, games and roles differ by subject, and a treatment may change in a part."""
    rng, periods = np.random.default_rng(seed), 22
    shapes = {"a": (2, 3), "b": (2, 3), "wide": (4, 2)}
    games = {
        name: Game.from_arrays(rng.integers(0, 4, shape), rng.integers(0, 4, shape), feedback=feedback)
        for name, shape in shapes.items()
    }
    parts = (np.arange(periods)[:, None, None] >= rng.integers([3, 9, 15], [8, 14, 20], (subjects, 3))).sum(axis=2)
    treatments = np.take_along_axis(rng.choice(3, (4, subjects), p=[0.5, 0.3, 0.2]), parts, axis=0)
    treatments[2:][(treatments[2:] == 0) & (parts[2:] == 0) & (np.arange(subjects) % 3 == 0)] = 1
    roles = np.take_along_axis((rng.random((4, subjects)) < 0.3) * 1, parts, axis=0)
    sizes = np.array(list(shapes.values()))
    choices, situations = rng.integers(sizes[treatments, roles]), rng.integers(sizes[treatments, 1 - roles])
    choices[-3:, ::4] = situations[-3:, ::4] = -1
    return History(
        games,
        {"session": np.arange(subjects), "subject": np.ones(subjects, int), "role": roles[0]},
        choices,
        situations,
        np.full(choices.shape, -1),
        treatments,
        parts=parts,
        round_roles=roles,
        covariates={"age": rng.normal(25, 4, subjects), "sex": np.resize(["F", "M", "M"], subjects)},
    )


def by_hand(history, subject, carry, values, rule="average", roles=ROLES):
    """Her log likelihood by the papers' equations. `values(treatment, role, part)` gives her parameters there."""
    total, before = 0, None
    for t in np.flatnonzero(history.choices[:, subject] >= 0):
        treatment, part = list(history.games)[history.treatments[t, subject]], history.parts[t, subject]
        game, own, other = history.games[treatment], history.choices[t, subject], history.situations[t, subject]
        role = game.roles[history.round_roles[t, subject]]
        table, p = game.payoffs[role], values(treatment, role, part)
        if before is None or before[:2] != (role, len(table)) or (before[2] != part and carry == 0):
            attractions, experience, memory = np.zeros(len(table)), p["n0"], {}
        elif before[2] != part:
            attractions, experience = carry * attractions, carry * experience + (1 - carry) * p["n0"]
        before = role, len(table), part
        total += log_softmax(p["lam"] * (attractions + p.get("effects", 0)))[own] * (role in roles)
        gain = np.where(np.arange(len(table)) == own, 1, p["delta"]) * guesses(table, own, other, rule, memory, True)
        after = (1 - p["kappa"]) * p["phi"] * experience + 1
        attractions, experience = (p["phi"] * experience * attractions + gain) / after, after
    return total


@pytest.fixture(scope="module")
def lab():
    return experiment()


@pytest.mark.parametrize("case", CASES)
def test_values_from_an_independent_implementation(case, cases):
    history = read_history(cases / "parts.csv", load_game(case["game"]), {"part": "part"}, covariates=["age"])
    assert log_likelihood(history, **case["arguments"]) == pytest.approx(case["log_likelihood"], abs=case["tolerance"])


@pytest.mark.parametrize("rule", ["average", "last"])
@pytest.mark.parametrize("roles", [ROLES, ["row"]])
@pytest.mark.parametrize("carry", [0, 0.3, 1])
def test_parts_games_and_roles_follow_the_papers_equations(lab, carry, roles, rule):
    expected = sum(by_hand(lab, subject, carry, lambda *_: VALUES, rule, roles) for subject in range(20))
    assert log_likelihood(lab, roles, rule, carry=carry, **VALUES) == pytest.approx(expected, abs=1e-9)


def test_covariates_and_treatments_move_a_subjects_parameters_between_her_parts(lab):
    held = {"delta:age": 0.1, "delta:sex[F]": -0.5, "lam:role[column]": 0.7, "n0:part[3]": 1, "n0:part": 0}
    held |= {"phi[a]": 0.9, "phi[b]": 0.5, "phi[wide]": 0.7} | {
        name: VALUES[name] for name in ("delta", "kappa", "lam", "n0")
    }
    covariates = {"delta": ["age", "sex"], "lam": "role", "n0": "part"}
    result = fit(lab, ROLES, estimator="pooled", initial="equal", by="phi", carry=0.5, covariates=covariates, fix=held)
    age, sex = lab.covariates["age"], lab.covariates["sex"]

    def values(i):
        delta = expit(logit(0.4) + 0.1 * (age[i] - age.mean()) - 0.5 * (sex[i] == "F"))
        return lambda treatment, role, part: (
            VALUES
            | dict(
                delta=delta,
                phi=held[f"phi[{treatment}]"],
                lam=0.6 * np.exp(0.7 * (role == "column")),
                n0=2 * np.e ** (part == 2),
            )
        )

    expected = [by_hand(lab, i, 0.5, values(i)) for i in range(20)]
    np.testing.assert_allclose(result.subjects["log_likelihood"], expected, atol=1e-9)
    np.testing.assert_allclose(
        np.log(result.trials()["probability"]).groupby(result.trials()["session"]).sum(), expected
    )
    assert np.log(lab.replay(result).query("chosen")["probability"]).sum() == pytest.approx(sum(expected))
    made = np.take_along_axis(result.predict(), lab.choices[:, :, None], axis=2)[:, :, 0]
    np.testing.assert_allclose(np.log(np.where(lab.choices < 0, 1, made)).sum(axis=0), expected)


def test_a_subject_keeps_her_lambda_through_all_parts(lab):
    z, weights = np.polynomial.hermite_e.hermegauss(15)
    heights = [
        [by_hand(lab, i, 0.5, lambda *_, x=x: VALUES | {"lam": 0.6 * np.exp(0.4 * x)}) for x in z] for i in range(3)
    ]
    expected = logsumexp(heights, axis=1, b=weights / weights.sum()).sum()
    assert log_likelihood(lab.select([0, 1, 2]), ROLES, carry=0.5, lam_sd=0.4, **VALUES) == pytest.approx(
        expected, abs=1e-3
    )


def test_lasting_effects_are_independent_between_sets_of_strategies(lab):
    some = lab.select(np.arange(8))
    together = log_likelihood(some, ROLES, effect_sd=1, **VALUES)
    apart = [
        log_likelihood(some.select(treatment=own), role, effect_sd=1, **VALUES)
        for role in ROLES
        for own in (["a", "b"], "wide")
    ]
    assert together == pytest.approx(sum(apart), abs=0.1)


@pytest.mark.parametrize(
    "options",
    [
        dict(estimator="pooled", carry="free", by=["delta", "carry"], covariates={"phi": "age", "attraction": "sex"}),
        dict(
            estimator="mixed", carry=0.4, covariates={"lam": ["age", "role"], "delta": "part"}, initial="first-period"
        ),
        dict(estimator="lognormal", carry="free", covariates={"carry": "sex"}, model="ewa+bias"),
        dict(estimator="random-coefficients", vary=["carry", "phi"], carry="free", correlated=True),
        dict(estimator="pooled", carry="free", model="regret-matching+tremble"),  # no parameter moves its states
        dict(estimator="latent-class", model=["ewa", "q-learning"], carry="free", covariates={"lam": "age"}),
    ],
)
def test_analytic_gradients_agree_with_numerical_ones(lab, options):
    spec = specify(lab, ROLES, **options)
    likelihood, coordinates = prepare(build_panel(lab, spec), spec)
    rng = np.random.default_rng(0)
    x = rng.uniform(0.05, 0.85, len(coordinates.free)) - 2 * (coordinates.kinds == "lam")
    likelihood, gradient = (
        (moved := likelihood.adapted(coordinates.values(x))),
        slope(moved, coordinates, x)[1],
    )
    heights = [[slope(likelihood, coordinates, x + step)[0] for step in h * np.eye(len(x))] for h in (1e-6, -1e-6)]
    np.testing.assert_allclose(gradient, np.subtract(*heights) / 2e-6, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(subject_scores(likelihood, coordinates, x).sum(axis=0), gradient, atol=1e-9)


@pytest.fixture(scope="module")
def aged():
    """The older a subject, the higher her λ."""
    age = np.linspace(18, 42, 12)
    people = Population(12, **VALUES | {"lam": 1.5 * np.exp(0.08 * (age - 30))})
    history = simulate(Game.from_arrays([[0, 2, 1], [1, 0, 2], [2, 1, 0]]), people, 40, sessions=12, rng=1)
    return replace(history, covariates={"age": np.tile(age, 12), "sex": np.resize(["F", "M", "M", "F"], 144)})


@pytest.fixture(scope="module")
def by_age(aged):
    return fit(aged, estimator="pooled", covariates={"lam": ["age", "sex"]}, fix={"kappa": 0.3, "n0": 2})


def test_an_effect_has_an_error_an_interval_a_test_and_a_natural_size(aged, by_age):
    estimate, error = by_age.params["lam:age"], by_age.std_errors["lam:age"]
    assert abs(estimate - 0.08) < 3 * error < 0.04 and "lam:sex[F]" in by_age.params
    ends = by_age.conf_int(names="lam:age").iloc[0]
    assert ends["lower"] < estimate - error and estimate + error < ends["upper"] < estimate + 4 * error
    effect = by_age.effects().loc["lam:age"]
    assert effect["change"] == pytest.approx(by_age.params["lam"] * np.expm1(estimate)) and effect["p_value"] < 1e-4
    draws = by_age.bootstrap(40)
    assert effect["change_std_error"] == pytest.approx((draws["lam"] * np.expm1(draws["lam:age"])).std(), rel=0.4)
    test = likelihood_ratio_test(fit(aged, estimator="pooled", fix={"kappa": 0.3, "n0": 2}), by_age)
    assert (test.df, test.hypothesis) == (2, "no effect of age on lam, no effect of sex on lam")
    again = log_likelihood(aged, initial="free", covariates={"lam": ["age", "sex"]}, **by_age.params)
    assert again == pytest.approx(by_age.log_likelihood)


def test_a_coefficient_without_an_error_is_tested_by_a_refit(aged):
    few, held = aged.select(np.arange(12), periods=6), {"kappa": 0.3, "n0": 2, "phi": 0.8, "lam": 1.5}
    plain, moved = (
        fit(few, estimator="pooled", initial="equal", fix=held, covariates=one) for one in (None, {"delta": "age"})
    )
    effect = moved.effects().loc["delta:age"]
    assert effect["test"] == "LR" and np.isnan(effect["std_error"])
    assert effect["p_value"] == pytest.approx(np.exp(plain.log_likelihood - moved.log_likelihood), abs=0.01)  # χ²(2)
    test = likelihood_ratio_test(plain, moved)
    assert test.df == 2 and test.p_value == pytest.approx(effect["p_value"], abs=0.01)
    lower, upper = moved.conf_int(level=1 - 0.9 * test.p_value, names="delta:age").iloc[0]
    assert lower <= 0 <= upper  # the interval agrees with the test


def test_other_subjects_are_scored_against_the_fitted_centre(aged, by_age):
    old = aged.covariates["age"] > 35
    assert by_age.score(aged.select(old)) == pytest.approx(by_age.subjects["log_likelihood"][old].sum())


def test_a_population_has_the_subjects_covariates_or_those_given(aged, by_age):
    def lams(**options):
        return simulate(aged.game, by_age.to_population(400, **options), 1, rng=0).subjects["lam"]

    assert set(lams().round(9)) == set(by_age.subjects["lam"].round(9))
    expected = by_age.params["lam"] * np.exp(10 * by_age.params["lam:age"])
    np.testing.assert_allclose(lams(covariates={"age": 40, "sex": "M"}), expected)


def test_individual_estimates_are_regressed_on_the_covariates(aged):
    held = {name: VALUES[name] for name in ("phi", "kappa", "n0", "delta")}
    result = fit(aged.select(np.arange(24)), estimator="individual", covariates={"lam": "age"}, fix=held)
    subjects = result.subjects
    assert result.params["lam:age"] == pytest.approx(np.polyfit(subjects["age"], np.log(subjects["lam"]), 1)[0])
    assert 0 < result.effects().loc["lam:age", "std_error"] < 1 and "lam:age" in result.summary()
    assert np.log(result.trials()["probability"]).sum() == pytest.approx(result.log_likelihood)


def test_the_summary_frees_lambda_where_a_covariate_moves_only_delta(aged, tmp_path):
    result = fit(aged, estimator="pooled", covariates={"delta": "age"}, fix={"kappa": 0.3, "n0": 2})
    assert "Caution: lam depends on age too" in (summary := result.summary())
    assert result.with_lam_free.params["lam:age"] == pytest.approx(0.08, abs=0.03)
    result.save(tmp_path / "fit.json")
    loaded = load_result(tmp_path / "fit.json")
    assert loaded.summary() == summary
    pd.testing.assert_frame_equal(loaded.with_lam_free.effects(), result.with_lam_free.effects())
    assert load_result(tmp_path / "fit.json", aged).score(aged) == pytest.approx(result.log_likelihood)
    with pytest.raises(ValueError, match="not the one that was fitted"):
        load_result(tmp_path / "fit.json", replace(aged, covariates={"age": aged.covariates["age"][::-1]}))


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"lam": "holes"}, "holes is missing for 2 of the 144 subjects, such as subject 4 of session 1"),
        ({"lam": "same"}, "same is 3.0 for every fitted subject"),
        ({"lam": ["sex", "age", "born"]}, "^age and born are collinear"),
        ({"lam": "aeg"}, "Did you mean 'age'"),
        ({"lam": "typed"}, "numbers, but as text, because of 'twenty'"),
        ({"lam": "role"}, "Fit several roles together"),
        ({"lamb": "age"}, "Did you mean 'lam'"),
        (["age"], "which parameter each moves"),
    ],
)
def test_a_covariate_that_cannot_serve_is_named(aged, covariates, message):
    age = aged.covariates["age"]
    more = {
        "holes": np.where(np.isin(np.arange(144), [3, 50]), np.nan, age),
        "same": np.full(144, 3.0),
        "born": 2020 - age,
    }
    more["typed"] = np.array(["twenty", *map(str, range(143))])
    with pytest.raises(ValueError, match=message):
        fit(replace(aged, covariates={**aged.covariates, **more}), covariates=covariates)


def test_a_carry_that_cannot_act_is_refused(aged, lab):
    for history, options, message in [
        (aged, dict(carry=0.5), "one part"),
        (lab, dict(role="row", carry=2), "from 0 to 1"),
        (lab, dict(role=ROLES, initial=[1, 0]), "One list cannot serve"),
        (lab, dict(role="row", model="belief", covariates={"delta": "age"}), "holds delta"),
        (lab, dict(role="row", by="lam", covariates={"lam": "treatment"}), "collinear"),
        (lab, dict(role=ROLES, estimator="individual", covariates={"lam": "part"}), "part changes within subjects"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(history, **options)


def test_a_fit_of_several_roles_and_games_is_saved_and_loaded(lab, tmp_path):
    result = fit(
        lab, ROLES, "belief", "lognormal", carry="free", starts=1, fix={"lam": 0.3, "phi": 0.8, "n0": 1, "lam_sd": 0.3}
    )
    first = lab.games["a"].strategies["row"][0]
    assert {"carry", f"attraction[{first}, a, row]"} <= result.params.keys()
    result.save(tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text())["format_version"] == 2
    alone, whole = load_result(tmp_path / "fit.json"), load_result(tmp_path / "fit.json", lab)
    assert "by the estimated share" in alone.summary() and alone.roles == ("row", "column")
    assert alone.score(lab) == pytest.approx(result.log_likelihood, abs=0.02)
    pd.testing.assert_frame_equal(whole.trials(), pickle.loads(pickle.dumps(result)).trials(), atol=1e-3)
    with pytest.raises(ValueError, match="differ by role"):
        alone.to_population(2, "wide")
    assert len(alone.to_population(2, "wide", "row").parameters["attractions"]) == 4


@pytest.mark.slow
def test_a_difference_between_treatments_is_found_within_subjects():
    game = Game.from_arrays([[0, 2, 1], [1, 0, 2], [2, 1, 0]])
    first, second = (simulate(game, Population(24, **VALUES | {"lam": lam}), 15, rng=lam) for lam in (1, 4))
    play = [np.vstack([getattr(one, name) for one in (first, second)]) for name in ("choices", "situations", "groups")]
    later = (np.arange(30)[:, None] >= 15) * 1
    history = History({"dull": game, "keen": game}, first.roster, *play, later, parts=later)
    result = fit(history, estimator="pooled", by="lam", initial="equal", fix={"kappa": 0.3, "n0": 2, "phi": 0.8})
    assert abs(result.params["lam[keen]"] - 4) < 3 * result.std_errors["lam[keen]"]
    test = result.test_equal("lam", draws=19)
    assert test.p_value == 0.05 and test.statistic > 3 * max(test.null_statistics)


def test_a_game_that_was_never_fitted_is_predicted():
    people = Population(6, **VALUES)
    arms = {
        name: simulate(load_game(name), people, 15, sessions=2, rng=0) for name in ("stag-hunt", "asymmetric-pennies")
    }
    for initial, there in (("free", "equal"), ("cognitive-hierarchy",) * 2):
        result = fit(arms["stag-hunt"], estimator="pooled", initial=initial)
        learned = {name: result.params[name] for name in VALUES}
        expected = log_likelihood(arms["asymmetric-pennies"], "row", initial=there, **learned)
        assert result.score(arms["asymmetric-pennies"], role="row") == pytest.approx(expected)
        assert result.score(combine_histories({"renamed": arms["stag-hunt"]})) == pytest.approx(result.log_likelihood)
    with pytest.raises(ValueError, match="Say whose to predict with role="):
        result.score(arms["asymmetric-pennies"])


def test_a_comparison_holds_out_a_whole_game():
    names, people = ("stag-hunt", "rock-paper-scissors", "asymmetric-pennies"), Population(6, **VALUES)
    arms = {name: simulate(load_game(name), people, 20, sessions=2, rng=0) for name in names}
    lab, models = combine_histories(arms), ["belief", "random", "own-frequencies", "nash", "qre"]
    found = compare(lab, lab.role_names, "pooled", names[1:], models=models, initial="equal")
    alone = fit(arms["stag-hunt"], model="belief", estimator="pooled", initial="equal")
    expected = sum(
        log_likelihood(arms[one], arms[one].role_names, model="belief", **found.params["belief"]) for one in names[1:]
    )
    heights = found.table["log_likelihood_out"]
    assert found.table.loc["belief", "log_likelihood"] == pytest.approx(alone.log_likelihood)
    assert heights["belief"] == pytest.approx(expected) and "treatments rock-paper-scissors and asym" in found.notes[0]
    assert heights["random"] == pytest.approx(-240 * np.log(3) - 480 * np.log(2))
    assert found.table.loc["random", "msd_out"] == pytest.approx((240 * 2 / 9 + 480 / 4) / 720)


def test_a_held_out_game_within_subjects_changes_no_estimate(lab):
    later = lab.treatments == 2
    changed = replace(lab, choices=np.where(later & (lab.choices >= 0), 0, lab.choices))
    options = dict(models=["q-learning", "random"], initial="equal", fix={"rate": 0.3, "lam": 0.2}, starts=1)
    before, after = (compare(one, "row", "lognormal", "wide", **options) for one in (lab, changed))
    assert before.params == after.params and not before.table.equals(after.table)
    rows = lab.in_role("row") & later & (lab.choices >= 0)
    assert before.table.loc["random", "log_likelihood_out"] == pytest.approx(-rows.sum() * np.log(4))


def test_prediction_errors_of_a_hand_worked_case():
    game = Game.from_arrays([[4, 0, 1], [3, 2, 0], [1, 1, 1]])
    codes = np.array([[0], [1]]), np.array([[0], [1]]), np.full((2, 1), -1)
    history = History({"g": game}, {"session": ["x"], "subject": ["Ann"], "role": [0]}, *codes)
    held = dict(delta=0.5, phi=1, kappa=0, n0=1, lam=1)
    trials = fit(history, estimator="pooled", initial="equal", fix=held).trials()
    assert trials[["session", "subject", "period"]].values.tolist() == [["x", "Ann", 1], ["x", "Ann", 2]]
    np.testing.assert_allclose(trials.filter(like="attraction["), [[0, 0, 0], [2, 0.75, 0.25]])
    np.testing.assert_allclose(trials["reward_prediction_error"], [4, 2 - 0.75])
    np.testing.assert_allclose(trials["belief_prediction_error"], [(3 + 1) / 2, ((0 - 2) + (1 - 0.25)) / 2])
    np.testing.assert_allclose(trials["experience"], [1, 2])


def test_the_command_takes_parts_covariates_and_roles(cases, tmp_path):
    flags = "--game asymmetric-pennies --column part=part --estimator pooled --together"
    flags += " --carry free --model belief --covariate lam=age,role"
    run = CliRunner().invoke(
        main,
        ["fit", str(cases / "parts.csv"), *flags.split(), "--json", "--trials", tmp_path / "t.csv"],
        catch_exceptions=False,
    )
    assert run.exit_code == 0, run.output
    [printed] = json.loads(run.stdout)
    assert {"carry", "lam:age", "lam:role[column]"} <= printed["params"].keys()
    trials = pd.read_csv(tmp_path / "t.csv")
    assert np.log(trials["probability"]).sum() == pytest.approx(printed["log_likelihood"])
    assert len(
        trials.merge(pd.read_csv(cases / "parts.csv"), on=["session", "part", "period", "subject", "choice"])
    ) == len(trials)


CYCLE = Game.from_arrays([[5, 0, 10], [10, 5, 0], [0, 10, 5]])
UNLIKE = Population(10, delta=0.6, phi=0.85, kappa=0.1, n0=2, lam=stats.lognorm(0.5, scale=0.6))


@pytest.mark.slow
@pytest.mark.parametrize("carry", [0, 0.5, 1])
def test_a_carry_is_recovered(carry):
    history = simulate([Part(CYCLE, 10, carry=carry)] * 4, UNLIKE, sessions=20, rng=0)
    result = fit(history, estimator="lognormal", carry="free")
    assert result.params["carry"] == pytest.approx(carry, abs=0.1)  # three standard errors at 200 subjects
    assert fit(history.select(np.arange(10)), estimator="pooled").specification.carry == carry


@pytest.mark.slow
def test_effects_on_delta_and_lambda_are_recovered():
    truth = {"delta:score": 0.5, "lam:score": -0.3}
    history = simulate(CYCLE, UNLIKE.replace(covariates={"score": stats.norm()}, coefficients=truth), 40, 20, rng=0)
    result = fit(history, estimator="lognormal", covariates={"delta": "score", "lam": "score"})
    for name, value in truth.items():
        assert abs(result.params[name] - value) < 3 * result.std_errors[name] < abs(value)


@pytest.mark.slow
def test_an_effect_on_lambda_seldom_poses_as_one_on_delta():
    players = wilcox_pennies_players("HIGH")
    players["row"] = players["row"].replace(covariates={"score": stats.norm()}, coefficients={"lam:score": 0.5})
    samples = (simulate(load_game("asymmetric-pennies"), players, 36, rng=seed) for seed in range(20))
    effects = [fit(one, "row", covariates={"delta": "score", "lam": "score"}).effects() for one in samples]
    found = sum(one["p_value"] < 0.05 for one in effects)
    assert found["delta:score"] <= 4 and found["lam:score"] >= 14
