from dataclasses import replace

import numpy as np
import pytest
from reference import SPECIAL_CASES
from scipy import stats

from estimation import fit, log_likelihood
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.published import centipede_clusters
from games import Game, load_game

PENNIES = load_game("asymmetric-pennies")
TRUTH = dict(delta=0.5, phi=0.8, kappa=0.2, n0=1)


@pytest.fixture(scope="module")
def pennies(cases):
    return read_history(cases / "pennies.csv", PENNIES)


@pytest.mark.parametrize(
    ("options", "height", "delta"),
    [
        (dict(estimator="pooled"), pytest.approx(-866.982, abs=0.001), 0),
        (dict(estimator="pooled", model="belief"), pytest.approx(-881.973, abs=0.001), 1),
        (dict(estimator="pooled", model="reinforcement"), pytest.approx(-867.224, abs=0.001), 0),
        ({}, pytest.approx(-843.83, abs=0.02), 1),
    ],
)
def test_maxima_from_an_independent_implementation(pennies, options, height, delta):
    result = fit(pennies, "row", **options)
    assert (result.log_likelihood, result.params["delta"]) == (height, delta)
    assert result.params == fit(pennies, "row", **options).params
    assert log_likelihood(pennies, "row", initial="free", **result.params) == pytest.approx(
        result.log_likelihood, abs=0.02
    )


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, (-12435.064, 0.909, 0.583, 0.0127)),
        ({"stableID": 1, "hi_payID": 1}, (-3057.468, 0.934, 0.529, 0.0096)),
        ({"stableID": 1, "hi_payID": 0}, (-3105.486, 0.910, 0.634, 0.0155)),
        ({"stableID": 0, "hi_payID": 1}, (-3141.216, 0.882, 0.488, 0.0110)),
        ({"stableID": 0, "hi_payID": 0}, (-3103.396, 0.889, 0.568, 0.0140)),
    ],
)
def test_pooled_fits_to_cason_friedman_hopkins(lab_data, where, expected):
    folder = lab_data / "cason-friedman-hopkins-2010"
    games = {"1": load_game(folder / "stable.toml"), "0": load_game(folder / "unstable.toml")}
    history = read_history(
        folder / "TASP-12Sess.csv", games, {"choice": "direction", "treatment": "stableID"}, where=where
    )
    result = fit(history, estimator="pooled", initial="equal", fix={"n0": 0})
    found = [result.log_likelihood, *(result.params[name] for name in ("phi", "rho", "lam"))]
    assert (np.abs(np.subtract(found, expected)) < [0.001, 0.001, 0.002, 0.0001]).all()
    assert round(result.params["delta"], 3) == 0
    assert simulate(history.game, result.to_population(12), 80, rng=1).periods == 80


@pytest.mark.parametrize("initial", ["free", "equal", "first-period", "beliefs", [5, 0]])
@pytest.mark.parametrize("model", SPECIAL_CASES)
def test_every_special_case_keeps_its_restriction_and_fits_no_better_than_ewa(pennies, model, initial):
    result = fit(pennies, "row", model, "pooled", initial=initial)
    assert {name: result.params[name] for name in SPECIAL_CASES[model]} == pytest.approx(SPECIAL_CASES[model])
    assert result.score(pennies) == pytest.approx(result.log_likelihood)
    if model != "self-tuning":
        assert result.log_likelihood < fit(pennies, "row", "ewa", "pooled", initial=initial).log_likelihood + 0.002


def three_players():
    rng = np.random.default_rng(1)
    return Game.from_tables(
        {"a": [1, 2, 3], "b": [1, 2], "c": [1, 2]}, {role: rng.integers(0, 10, (3, 2, 2)) for role in "abc"}
    )


@pytest.mark.parametrize(
    ("game", "role", "lam", "rule"),
    [
        (three_players(), "a", 0.4, "average"),
        (load_game("centipede"), "odd", 0.08, "last"),
        (load_game("minimum-effort").with_feedback("statistic"), "player", None, "last"),
        (load_game("minimum-effort").with_feedback("statistic"), "player", None, "average"),
        (load_game("median-action"), "player", None, "average"),
    ],
    ids=["three players", "centipede", "minimum effort, last", "minimum effort, average", "median action"],
)
def test_simulating_and_refitting_recovers_the_parameters(game, role, lam, rule):
    truth = TRUTH | {"lam": lam or 1 / game.payoffs[role].std()}
    size = 2 * game.group_size
    history = simulate(game, Population(size, **truth, foregone=rule), 30, 3000 // size, rng=1)
    result = fit(history, role, estimator="pooled", foregone=rule, initial="equal")
    for name, value in truth.items():
        assert abs(result.params[name] - value) < 3.5 * result.std_errors[name] < np.inf
    assert result.std_errors["delta"] < 0.05


def test_mixed_recovers_its_spreads_and_each_subjects_own_values():
    effects = [stats.norm(0, 3 / np.sqrt(2))] * 2
    people = Population(40, **TRUTH, lam=stats.lognorm(0.6, scale=0.2), effects=effects)
    history = simulate(PENNIES, {"row": people, "column": Population(40, lam=0.5)}, 60, 25, rng=1)
    result = fit(history, "row")
    for name, value in {"delta": 0.5, "phi": 0.8, "lam_sd": 0.6}.items():
        assert abs(result.params[name] - value) < 3.5 * result.std_errors[name] < 0.3
    assert result.params["effect_sd"] * result.params["lam"] == pytest.approx(0.6, rel=0.2)
    true = history.subjects.query("role == 'row'").reset_index()
    assert result.subjects["lam"].corr(true["lam"], "spearman") > 0.6
    assert result.subjects["effect[up]"].corr(true["effect_0"] - true["effect_1"]) > 0.5
    again = simulate(PENNIES, result.to_population(4000), 1, rng=1).subjects
    assert np.log(again["lam"]).std() == pytest.approx(result.params["lam_sd"], rel=0.05)


def test_correlated_random_coefficients_are_recovered():
    def joint(count, rng):
        first, second = rng.multivariate_normal([1, np.log(2)], [[0.64, -0.28], [-0.28, 0.25]], count).T
        return {"phi": 1 / (1 + np.exp(-first)), "lam": np.exp(second)}

    history = simulate(load_game("rock-paper-scissors"), Population(400, **TRUTH, joint=joint), 100, rng=1)
    known = dict(initial="equal", fix={"kappa": 0.2})  # or λ's spread would share κ's ridge
    result = fit(history, estimator="random-coefficients", vary=["phi", "lam"], correlated=True, **known)
    for name, value in {"phi_sd": 0.8, "lam_sd": 0.5, "corr[phi, lam]": -0.7, "delta": 0.5}.items():
        assert abs(result.params[name] - value) < 3.5 * result.std_errors[name] < 0.4
    assert result.score(history) == pytest.approx(result.log_likelihood, abs=0.05)


def test_latent_classes_with_their_own_rules_are_told_apart():
    kinds = [Population(7, 0.9, 0.9, 0, 0.15, foregone="clairvoyant"), Population(3, 0.6, 0.6, 0, 0.1, foregone="last")]
    history = simulate(load_game("centipede"), kinds, 60, 6, rng=1)
    result = fit(history, "odd", estimator="latent-class", foregone=["clairvoyant", "last"], initial="equal")
    assert result.params["share[type 1]"] == pytest.approx(0.7, abs=0.05)
    assert [result.params[f"phi[type {k}]"] for k in (1, 2)] == pytest.approx([0.9, 0.6], abs=0.08)
    true = history.subjects.query("role == 'odd'")["type"].to_numpy()
    assert ((result.subjects["type 1"] > 0.5) == (true == 1)).mean() > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 6])
def test_a_coarse_rule_neither_leads_the_search_downhill_nor_hides_a_higher_peak(seed):
    """Belief learning fits these players so badly that their posteriors are far from normal."""
    history = simulate(load_game("centipede"), centipede_clusters(), 70, 5, rng=seed)
    free = fit(history, "odd", "belief")
    for lam_sd in (0.8, 1.2):
        assert free.log_likelihood > fit(history, "odd", "belief", fix={"lam_sd": lam_sd}).log_likelihood - 1


def test_individual_fits_find_the_clusters():
    kinds = [Population(6, 0.9, 0.9, 0, 3), Population(4, 0.1, 0.4, 0, 2)]
    history = simulate(load_game("rock-paper-scissors"), kinds, 800, rng=1)
    result = fit(history, estimator="individual", initial="equal", fix={"kappa": 0})
    assert list(result.cluster_labels()) == [1] * 6 + [2] * 4
    np.testing.assert_allclose(result.clusters()[["delta", "phi"]], [[0.9, 0.9], [0.1, 0.4]], atol=0.15)
    assert (result.subjects["log_likelihood"] >= result.pooled.subjects["log_likelihood"]).all()
    assert result.versus_pooled().loc["individual mean", "phi"] == pytest.approx(result.subjects["phi"].mean())
    assert result.score(history) == pytest.approx(result.log_likelihood)


@pytest.mark.slow
def test_individual_fits_are_the_same_in_worker_processes():
    history = simulate(load_game("stag-hunt"), Population(100, lam=0.1), 20, rng=1)
    together, few = (
        fit(h, estimator="individual", initial="equal").subjects for h in (history, history.select(range(6)))
    )
    np.testing.assert_allclose(together["log_likelihood"][:6], few["log_likelihood"], atol=0.01)


def test_treatments_share_what_is_not_named_in_by():
    arms = {"low": ("stag-hunt", 0.2, [8, 0]), "high": ("stag-hunt-q60-r15", 0.8, [-8, 0])}
    history = combine_histories(
        {
            arm: simulate(load_game(name), Population(20, delta, 0.8, 0, 0.08, attractions=start), 30, 40, rng=seed)
            for seed, (arm, (name, delta, start)) in enumerate(arms.items())
        }
    )
    result = fit(history, estimator="pooled", by="delta", fix={"kappa": 0})
    expected = {
        "delta[low]": 0.2,
        "delta[high]": 0.8,
        "phi": 0.8,
        "attraction[stag, low]": 8,
        "attraction[stag, high]": -8,
    }
    assert all(abs(result.params[name] - value) < 3.5 * result.std_errors[name] for name, value in expected.items())
    assert result.to_population(2, "high").delta == result.params["delta[high]"]
    with pytest.raises(ValueError, match="treatment="):
        result.to_population(2)


def test_fix_and_bounds_hold(pennies):
    def pooled(**options):
        return fit(pennies, "row", estimator="pooled", **options)

    assert pooled(bounds={"delta": (0.3, 0.6)}).log_likelihood == pytest.approx(
        pooled(fix={"delta": 0.3}).log_likelihood, abs=1e-3
    )
    assert pooled(bounds={"lam": (0.3, None)}).params["lam"] == pytest.approx(0.3)
    assert pooled(bounds={"n0": (20, 30)}).params["n0"] == pytest.approx(20)
    assert pooled(bounds={"rho": (0, 0.3)}).params["rho"] <= 0.3
    assert pooled(fix={"rho": 0.95}).params["kappa"] >= 0
    assert pooled(fix={"n0": 50}).params["n0"] == pytest.approx(50)
    assert pooled(bounds={"phi": (0, 1.2)}).log_likelihood >= pooled().log_likelihood - 1e-3
    assert pooled(fix={"phi": 1}).params["rho"] < 1


@pytest.mark.parametrize("estimator", ["pooled", "mixed", "random-coefficients"])
def test_units_labels_and_order_change_nothing(cases, estimator):
    def estimate(game, rows):
        result = fit(read_history(rows, game), "column", estimator=estimator)
        return result.log_likelihood, result.params["delta"]

    def rebuilt(factor=1, step=1):
        strategies = {role: labels[::step] for role, labels in PENNIES.strategies.items()}
        return Game.from_tables(strategies, {role: factor * PENNIES.table(role)[::step, ::step] for role in strategies})

    rows = read_history(cases / "pennies.csv", PENNIES).to_frame().drop(columns="payoff")
    shuffled = rows.assign(subject=rows["subject"] * 37 % 1009).sample(frac=1, random_state=1)
    expected = estimate(PENNIES, rows)
    for found in (estimate(rebuilt(1000), rows), estimate(rebuilt(0.001), rows), estimate(PENNIES, shuffled)):
        assert found == pytest.approx(expected, abs=0.002)
    # Relabelling reflects the nodes, which moves the integral within its stated accuracy.
    accuracy = 0.05 if estimator == "random-coefficients" else 0.002
    assert estimate(rebuilt(step=-1), rows) == pytest.approx(expected, abs=accuracy)


@pytest.mark.parametrize("estimator", ["pooled", "mixed", "random-coefficients", "latent-class", "individual"])
@pytest.mark.parametrize("case", ["long", "never switches", "single", "homogeneous", "noise"])
def test_hard_samples_give_finite_results(estimator, case):
    people = Population(10, **TRUTH, lam=0 if case == "noise" else 0.15)
    history = simulate(PENNIES, people, 2000 if case == "long" else 40, rng=1)
    if case == "never switches":
        history = replace(history, choices=np.where(np.arange(20) == 0, 0, history.choices))
    history = history.select(range(1 if case in ("long", "single") else 10))
    result = fit(history, estimator=estimator)
    assert np.isfinite([result.log_likelihood, *result.params.values()]).all()
    assert not np.isnan(list(result.std_errors.values())).any() and "nan" not in result.summary().lower()
    assert result.log_likelihood > result.pooled.log_likelihood - 0.03
    if case == "long" and estimator != "latent-class":
        assert result.params["phi"] == pytest.approx(0.8, abs=0.08)
    if case == "homogeneous" and estimator == "mixed":
        assert result.heterogeneity.p_value > 0.05
    if case == "noise" and estimator != "individual":
        assert result.flags["delta" if estimator != "latent-class" else "delta[type 1]"] == "not identified"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(role=None), "Several roles"),
        (dict(role="rows"), "Did you mean 'row'"),
        (dict(estimator="mixd"), "Did you mean 'mixed'"),
        (dict(model="belief", fix={"delta": 0.5}), "holds delta at 1"),
        (dict(fix={"kappa": 2}), "between 0 and 1"),
        (dict(fix={"kappa": 0, "rho": 0.5}), "determine each other"),
        (dict(fix={"lam_sd": 1}, estimator="pooled"), "parameter of this fit"),
        (dict(fix={"phi": "high"}), "finite number"),
        (dict(bounds={"phi": (0.9, 0.1)}), "low below high"),
        (dict(periods=(30, 40)), "1 to 36"),
        (dict(by="delta"), "two or more treatments"),
        (dict(initial=[1, 2, 3]), "3 numbers for 2"),
        (dict(vary="phi"), "random-coefficients"),
        (dict(estimator="random-coefficients", model="belief", vary="delta"), "cannot vary"),
        (dict(nodes=1000), "too many"),
    ],
)
def test_a_mistake_names_its_cause(pennies, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(pennies, **{"role": "row"} | options)


def test_an_individual_fit_scores_each_subject_at_her_own_estimates():
    history = simulate(load_game("stag-hunt"), Population(4, lam=[0.02, 0.05, 0.1, 0.2]), 20, rng=0)
    result = fit(history, model="belief", estimator="individual", initial="equal")
    assert result.score_subjects(history) == pytest.approx(result.subjects["log_likelihood"].to_numpy())
