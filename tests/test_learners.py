"""One contract for every theory, and for classes that use all that the compiler knows."""

import json

import numpy as np
import pytest
from scipy.special import ndtr

from estimation import fit, log_likelihood
from estimation.fitting import specify
from estimation.likelihood.panel import build_panel
from estimation.search.climbing import slope
from estimation.search.exploring import prepare
from estimation.search.starts import central_start
from ewa_agents import GameModel, Learner, Parameter, Population, State, learner_class, read_history, simulate, softmax
from ewa_agents.learners.library import ADD_ONS, LEARNERS, parameters_of
from games import Game, load_game

PAIR = Game.from_arrays([[6, 0], [1, 4]], [[0, 5], [4, 1]])
UNEVEN = Game.from_arrays(
    [[6, 0, 0], [1, 4, 1], [3, 3, 2], [0, 5, 5], [2, 2, 6]],
    [[0, 5, 2], [4, 1, 1], [1, 2, 6], [4, 0, 0], [3, 3, 1]],
    feedback="own-payoff",
)


class Functions(Learner):
    """Every function, some of them at points where a branch that is not taken is singular."""

    a = Parameter(0.4, low=0, high=1)
    b = Parameter(1.5, low=0)
    c = Parameter(-0.3)
    counts = State(per="strategy")
    totals = State(per="strategy")
    means = State(per="strategy")
    pairs = State(per=("strategy", "situation"))

    def learn(self, outcome):
        self.counts = self.a * self.counts + outcome.chosen
        self.totals = self.a * self.totals + outcome.chosen * (outcome.earned + 1) ** self.b
        self.means = self.totals / self.counts
        self.pairs += np.tanh(self.c * outcome.chosen[:, None] * outcome.faced[None, :] - self.pairs) ** 2
        tried = (self.counts > 0) & ~(self.totals < 0) | (self.counts < 0)
        value = np.where(tried, np.log(self.means) + np.sqrt(self.counts), ndtr(self.c))
        lean = np.clip(self.pairs.max(axis=1) - self.pairs.mean(axis=0).min(), -0.2, 0.3)
        self.attractions = value + lean + abs(self.c - self.a) * np.exp(-outcome.payoffs / len(value))

    def logits(self):
        return super().logits() + self.c * softmax(self.attractions) @ np.eye(self.attractions.shape[0])


class Aliases(Learner):
    """Swaps, and changes in place that another name sees."""

    rate = Parameter(0.3, low=0, high=1)
    older = State(1.0, per="strategy")

    def learn(self, outcome):
        self.older, self.attractions = self.attractions, self.older
        same = self.attractions
        self.attractions *= 1 - self.rate
        same += self.rate * outcome.payoffs
        self.attractions = same - self.older.mean() / 4


class BestReply(Learner):
    """Its ties fall as rounding has it."""

    noise = Parameter(0.2, low=0, high=1)
    seen = State(1.0)

    def learn(self, outcome):
        self.attractions = (self.seen * self.attractions + 0.1 * outcome.payoffs) / (self.seen + 1)
        self.seen += 1

    @property
    def probabilities(self):
        best = self.attractions == self.attractions.max()
        return (1 - self.noise) * best / best.sum() + self.noise / len(best)


STOCK = [*(name + "+tremble" * (name == "regret-matching") for name in LEARNERS), *(f"ewa+{name}" for name in ADD_ONS)]
MODELS = [*STOCK, "q-learning+habit+tremble", Functions, Aliases, BestReply]
CASES = [(PAIR, model) for model in MODELS]
CASES += [(UNEVEN, model) for model in MODELS if model not in ("impulse-matching", "ewa+probit")]
every_case = pytest.mark.parametrize(
    ("game", "model"),
    CASES,
    ids=[f"{learner_class(model).model_name}-{len(game.payoffs['row'])}" for game, model in CASES],
)
TRUTH = dict(delta=0.4, phi=0.8, kappa=0.2, n0=2, lam=0.7, habit=0.8, habit_decay=0.5, reference=2, tremble=0.15)


def truth_of(model, game):
    """A value for each free number, and for the row player's bias."""
    declared = learner_class(model).declared
    free = {n: p for n, p in parameters_of(model).items() if declared.twins(n).isdisjoint(declared.held) and not p.per}
    values = {name: TRUTH.get(name, parameter.default) for name, parameter in free.items()}
    return values | ({"bias": np.linspace(0.6, 0, len(game.payoffs["row"])).tolist()} if model == "ewa+bias" else {})


def players(model, game, size, **options):
    values = truth_of(model, game)
    column = {name: value for name, value in values.items() if name != "bias"}
    return {
        "row": Population.preset(model, size, **values, **options),
        "column": Population.preset(model, size, **column),
    }


@every_case
def test_mesa_equals_bulk_compiled_or_as_written(game, model):
    people = players(model, game, 5, foregone=["last", "average", "clairvoyant", "last", "last"])
    bulk = simulate(game, people, 30, 2, rng=7)
    for compiled in (True, False):
        session = GameModel(game, people, rng=7, session=2, compiled=compiled)
        with np.errstate(all="ignore"):
            for _ in range(30):
                session.step()
        assert np.array_equal(session.history.choices, bulk.choices[:, 10:])
        assert f"chose {session.players[0].choice} in period 30" in str(session.players[0].explain())


@every_case
def test_the_likelihood_and_the_replay_are_the_class_as_written(game, model):
    history, values = simulate(game, players(model, game, 3, foregone="last"), 20, rng=2), truth_of(model, game)
    expected = []
    for subject in range(3):
        agent = learner_class(model).alone(game, "row", "last", **values)
        for choice, situation in zip(history.choices[:, subject], history.situations[:, subject], strict=True):
            expected.append(agent.probabilities[choice])
            with np.errstate(all="ignore"):
                agent.observe(choice, situation)
    assert log_likelihood(history, "row", "last", model=model, **values) == pytest.approx(
        np.log(expected).sum(), abs=1e-9
    )
    replayed = history.replay().query("role == 'row' and chosen").sort_values(["subject", "period"])
    np.testing.assert_allclose(replayed["probability"], expected, rtol=1e-10)


@every_case
@pytest.mark.parametrize("estimator", ["mixed", "random-coefficients"])
def test_gradients_equal_numerical_ones(game, model, estimator):
    history = simulate(game, players(model, game, 3), 12, rng=3)
    spec = specify(history, "row", model, estimator, initial="equal" if model is BestReply else "free")
    likelihood, coordinates = prepare(build_panel(history, spec), spec)
    x = coordinates.interior(
        central_start(coordinates) + np.random.default_rng(0).normal(0, 0.05, len(coordinates.free))
    )
    heights = [
        [slope(likelihood, coordinates, x + sign * step)[0] for sign in (1, -1)] for step in 1e-6 * np.eye(len(x))
    ]
    numerical = [(above - below) / 2e-6 for above, below in heights]
    np.testing.assert_allclose(slope(likelihood, coordinates, x)[1], numerical, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: learner_class(model).model_name)
def test_parameters_are_recovered(model):
    history, values = simulate(PAIR, players(model, PAIR, 20), 40, 10, rng=4), truth_of(model, PAIR)
    # With κ and N(0) free, EWA's λ lies on a ridge. Their recovery is tested with larger samples elsewhere.
    held = {name: values[name] for name in ("kappa", "n0") if name in values}
    result = fit(history, "row", model, "pooled", initial="equal", fix=held)
    true = log_likelihood(history, "row", model=model, **values)
    assert true - 1e-3 <= result.log_likelihood < true + 10
    for name, value in values.items():
        name, value = ("bias[0]", value[0]) if name == "bias" else (name, value)
        assert abs(result.params[name] - value) <= (
            1e-9 if name in held else min(4 * result.std_errors[name], 1 + value / 2)
        )


def test_the_theories_match_an_independent_implementation(cases):
    listed = [case for case in json.loads((cases / "theories.json").read_text()) if case["file"] != "parts.csv"]
    histories = {
        name: read_history(cases / name, game) for name, game in {c["file"]: c["game"] for c in listed}.items()
    }
    for case in listed:
        found = log_likelihood(histories[case["file"]], **case["arguments"])
        assert found == pytest.approx(case["log_likelihood"], abs=case["tolerance"]), case["arguments"]
    assert len(listed) == 20


def test_one_session_seats_several_classes():
    game = load_game("centipede")
    people = [Population(3, lam=0.1), Population.preset("q-learning", 2, lam=0.2), Population.preset("erev-roth", 6)]
    history, session = simulate(game, people, 25, 3, rng=1), GameModel(game, people, rng=1, session=3, compiled=False)
    for _ in range(25):
        session.step()
    assert np.array_equal(session.history.choices, history.choices[:, 44:])
    subjects = history.subjects
    assert list(subjects["model"][2:6]) == ["ewa", "q-learning", "q-learning", "erev-roth"]
    assert list(subjects["rate"].notna()[2:6]) == [False, True, True, False]
    assert history.replay().groupby(["session", "subject", "period"])["probability"].sum().round(9).eq(1).all()


def test_a_class_that_reads_its_table_follows_a_change_of_game():
    other = Game.from_arrays([[2, 9], [7, 3]], [[5, 1], [2, 8]], name="Other")
    session, total = GameModel(PAIR, Population.preset("pattern-belief", 5, lam=0.5), rng=1), 0
    for period in range(12):
        session.game = other if period in (3, 4, 9) else PAIR
        before = [player.probabilities for player in session.players[:5]]
        session.step()
        total += sum(np.log(p[player.choice]) for p, player in zip(before, session.players, strict=False))
    assert log_likelihood(session.history, "row", model="pattern-belief", phi=0.9, lam=0.5) == pytest.approx(total)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("belief+reference", "reference has no effect"),
        ("ewa+habit+power", "habit has no effect"),
        ("erev-roth+habit", "does not use"),
        ("ewa+habit+habit", "already"),
        ("ewa+habbit", "Did you mean 'habit'"),
    ],
)
def test_an_add_on_that_would_do_nothing_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        learner_class(name)


def test_an_add_on_that_matters_only_without_dominance_is_accepted():
    assert list(parameters_of("impulse-matching+tremble")) == ["tremble"]


def test_a_theory_that_cannot_apply_says_why():
    history = simulate(load_game("minimum-effort"), Population(load_game("minimum-effort").group_size), 5, rng=1)
    for model, cause in [
        ("sophisticated", "one opponent"),
        ("ewa+probit", "two strategies"),
        ("regret-matching", "tremble"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit(history, model=model, estimator="pooled")
