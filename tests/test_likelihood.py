import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import scored_rounds, subject_log_likelihood
from scipy import stats
from scipy.special import expit, log_softmax, logit, logsumexp

from estimation import log_likelihood
from estimation.fitting import specify
from estimation.likelihood.panel import build_panel
from estimation.likelihood.quadrature import adaptive_rule, rotations
from estimation.search.climbing import slope
from estimation.search.exploring import prepare
from estimation.search.metric import subject_scores
from estimation.specification.initial import initial_attractions
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.published import centipede_clusters
from games import Game, load_game

CASES = json.loads((Path(__file__).parent / "cases/log-likelihoods.json").read_text())
VALUES = dict(delta=0.4, phi=0.8, kappa=0.3, lam=0.6, n0=2.0)


@pytest.mark.parametrize("case", CASES)
def test_values_from_an_independent_implementation(case, cases, request):
    if case["file"].startswith("../data/"):
        path, game = (
            request.getfixturevalue("lab_data") / case[key].removeprefix("../data/") for key in ("file", "game")
        )
        history = read_history(path, load_game(game), {"choice": "direction"}, where={"stableID": 1, "hi_payID": 1})
    else:
        history = read_history(cases / case["file"], load_game(case["game"]))
    assert log_likelihood(history, **case["arguments"]) == pytest.approx(case["log_likelihood"], abs=case["tolerance"])
    if "14 x 14" in case.get("note", ""):
        fixed = log_likelihood(history, nodes=14, **case["arguments"])
        assert fixed == pytest.approx(float(case["note"].split()[-1]), abs=1e-5)


def gappy(seed, strategies, feedback="own-payoff", periods=14):
    """Two treatments of unequal length, with blank choices, unknown opponents and unscored rounds."""
    rng, arms = np.random.default_rng(seed), {}
    for arm, length in (("a", periods), ("b", periods - 5)):
        game = Game.from_arrays(rng.integers(-2, 3, (strategies, strategies)), feedback=feedback)
        arms[arm] = simulate(game, Population(6, **VALUES), length, rng=seed)
    history = combine_histories(arms)
    blank, unknown, unscored = rng.random((3, *history.choices.shape)) < 0.1
    choices, situations = np.where(blank, -1, history.choices), np.where(unknown, -1, history.situations)
    return replace(history, choices=choices, situations=situations, scored=~unscored)


@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from(["last", "clairvoyant", "average"]))
def test_gaps_and_unequal_panels_follow_the_papers_equations(seed, strategies, rule):
    history, start = gappy(seed, strategies), list(range(strategies))
    expected = sum(
        subject_log_likelihood(
            replace(history, games={arm: game}, treatments=0), subject, **VALUES, start=start, rule=rule
        )
        for number, (arm, game) in enumerate(history.games.items())
        for subject in np.flatnonzero(history.first_treatments == number)
    )
    assert log_likelihood(history, foregone=rule, initial=start, **VALUES) == pytest.approx(expected, abs=1e-9)


OPTIONS = [
    dict(estimator="pooled"),
    dict(estimator="pooled", model="fictitious-play", initial="beliefs"),
    dict(estimator="pooled", bounds={"rho": (0, 0.9), "lam": (0.01, 5)}, by=["phi", "n0"]),
    dict(estimator="lognormal", initial="first-period", by=["lam", "eta"]),
    dict(estimator="random-effects", periods=(3, 11), fix={"n0": 0}),
    dict(estimator="mixed", by=["delta", "kappa", "effect_sd"]),
    dict(estimator="mixed", model="self-tuning"),
    dict(estimator="random-coefficients"),
    dict(estimator="random-coefficients", vary=["delta", "phi", "kappa", "eta", "lam"], correlated=True, by="phi"),
    dict(estimator="random-coefficients", vary=["n0", "attraction", "effect"], initial="first-period"),
    dict(estimator="latent-class", foregone=["last", "average", "clairvoyant"], vary="lam", by="delta"),
]


@pytest.mark.parametrize("options", OPTIONS)
@given(seed=st.integers(0, 999), strategies=st.integers(2, 4))
def test_analytic_gradients_agree_with_numerical_ones(options, seed, strategies):
    history = gappy(seed, strategies, "full" if options.get("model") == "self-tuning" else "own-payoff")
    spec = specify(history, **options)
    likelihood, coordinates = prepare(build_panel(history, spec), spec)
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.05, 0.85, len(coordinates.free)) - 2 * (coordinates.kinds == "lam")
    likelihood, directions = likelihood.adapted(coordinates.values(x)), rng.normal(size=(3, len(x)))
    gradient = slope(likelihood, coordinates, x)[1]
    heights = [
        [slope(likelihood, coordinates, x + h * direction)[0] for direction in directions] for h in (1e-6, -1e-6)
    ]
    np.testing.assert_allclose(directions @ gradient, np.subtract(*heights) / 2e-6, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(subject_scores(likelihood, coordinates, x).sum(axis=0), gradient, atol=1e-9)


def test_random_coefficients_match_a_brute_force_integral():
    history = simulate(Game.from_arrays([[3, 0], [1, 2]]), Population(2, **VALUES), 12, rng=1)
    z, weights = np.polynomial.hermite_e.hermegauss(9)
    grid, weights = (
        z[np.indices((9,) * 3).reshape(3, -1).T],
        np.prod(np.meshgrid(*[weights / weights.sum()] * 3), axis=0),
    )
    players = [
        VALUES | dict(phi=expit(logit(0.8) + a), lam=0.6 * np.exp(0.5 * b), start=[1 + 2 * c, 0]) for a, b, c in grid
    ]
    expected = sum(
        logsumexp([subject_log_likelihood(history, i, **p) for p in players], b=weights.ravel()) for i in (0, 1)
    )
    found = log_likelihood(history, initial=[1, 0], phi_sd=1, lam_sd=0.5, attraction_sd=2, **VALUES)
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("dimensions", [3, 5, 8, 21])
def test_the_rotated_rule_integrates_a_skewed_density(dimensions):
    """The mean of exp(a·z) over standard normal z is exp(|a|²/2), whichever way a points."""
    tilts = 0.8 * rotations(dimensions)[:, 0]
    errors = []
    for level in range(4):
        points, log_weights = adaptive_rule(dimensions, level)
        errors.append(logsumexp(log_weights - (points**2).sum(axis=1) / 2 + tilts @ points.T, axis=1) - 0.32)
    sizes = np.sqrt(np.mean(np.square(errors), axis=1))
    assert sizes[0] < 0.1 and sizes[-1] < 0.005 and (np.diff(sizes) < 0).all()


@pytest.mark.parametrize("options", [dict(estimator="mixed"), dict(estimator="latent-class", vary="lam")])
def test_the_likelihood_is_the_same_without_its_gradient(options):
    spec = specify(history := gappy(3, 4), **options)
    likelihood, coordinates = prepare(build_panel(history, spec), spec)
    values = coordinates.values(np.full(len(coordinates.free), 0.4))
    alone = likelihood.heights(values)
    np.testing.assert_allclose(alone, likelihood.at_level(0).by_subject(values)[0], rtol=1e-13)


def test_posteriors_that_choices_cut_off_are_found_from_the_prior():
    """Belief learning needs huge lasting effects here. Nodes that overshoot then lose up to 90 in log likelihood."""
    history = simulate(load_game("centipede"), centipede_clusters(), 100, 2, rng=1)
    values = dict(model="belief", phi=0.99, n0=26, lam=0.1, lam_sd=1.2, effect_sd=35)
    spec = specify(history, "odd", estimator="mixed", initial="equal", model="belief")
    likelihood, _ = prepare(build_panel(history, spec), spec)
    point = likelihood.layout.values_of(values | dict(eta=0.26))
    patient = likelihood
    for level in (0, 1, 1, 2, 2, 3, 3):
        patient = patient.at_level(level).adapted(point)
    expected = patient.at_level(4).heights(point).sum()
    assert likelihood.at_level(1).adapted(point).heights(point).sum() == pytest.approx(expected, abs=2)
    assert log_likelihood(history, "odd", **values) == pytest.approx(expected, abs=0.5)


def test_a_posterior_far_narrower_than_the_prior_is_found():
    people = Population(2, **VALUES | {"lam": [0.2, 3]})
    history = simulate(load_game("rock-paper-scissors"), people, 5000, rng=1).select([1])
    z = np.linspace(0.5, 2.5, 201)
    given = [log_likelihood(history, **VALUES | {"lam": 0.6 * np.exp(point)}) for point in z]
    expected = logsumexp(given + stats.norm.logpdf(z)) + np.log(z[1] - z[0])
    assert log_likelihood(history, lam_sd=1, **VALUES) == pytest.approx(expected, abs=0.005)


def test_initial_attractions_from_the_first_period():
    game = Game.from_arrays([[4.0, 0], [0, 1]])
    np.testing.assert_allclose(initial_attractions("first-period", np.array([6.0, 2]), game, "player"), [np.log(3), 0])
    np.testing.assert_allclose(initial_attractions("first-period", np.array([4.0, 0]), game, "player"), [np.log(9), 0])
    expected = initial_attractions("beliefs", np.array([6.0, 2]), game, "player")
    np.testing.assert_allclose(np.exp(log_softmax(expected)), [0.75, 0.25], atol=1e-6)
    assert expected[0] / 4 + expected[1] == pytest.approx(1)
    np.testing.assert_allclose(initial_attractions("beliefs", np.array([0.0, 8]), game, "player"), [0, 1], atol=1e-6)


def test_both_notations_agree_and_what_is_missing_or_wrong_is_named():
    history = gappy(1, 3)
    other = dict(delta=0.4, phi=0.8, rho=0.56, lam=0.6, eta=0.88)
    assert log_likelihood(history, **other) == pytest.approx(log_likelihood(history, **VALUES))
    scored = sum(scored_rounds(history, subject).sum() for subject in range(len(history.roles)))
    assert log_likelihood(history, **VALUES | {"lam": 0}) == pytest.approx(-scored * np.log(3))
    for wrong, cause in [
        (dict(delta=0.4, phi=0.8), "kappa or rho, n0 or eta, lam"),
        (VALUES | {"delta": 2}, "between 0 and 1"),
        (VALUES | {"lam_sd": -1}, "at least 0"),
        (VALUES | {"rho": 0.1}, "contradicts"),
        (VALUES | {"detla": 1}, "Did you mean 'delta'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            log_likelihood(history, **wrong)
