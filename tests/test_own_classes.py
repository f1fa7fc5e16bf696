"""A user's own class, in every place that takes a model, and what she is told when it is wrong."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import mesa
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from estimation import (
    Estimates,
    Study,
    compare,
    fit,
    likelihood_ratio_test,
    load_comparison,
    load_result,
    log_likelihood,
)
from ewa_agents import EWAAgent, GameModel, Learner, Parameter, Population, State, load_history, load_scenario, simulate
from ewa_lab.cli import main
from games import Game, load_game

STAG_HUNT = load_game("stag-hunt")
SOURCE = '''
import numpy as np
from ewa_agents import Learner, Parameter

class TwoRates(Learner):
    """Q-learning that takes good and bad news at different rates."""

    gain = Parameter(0.3, low=0, high=1)
    loss = Parameter(0.3, low=0, high=1)

    def learn(self, outcome):
        error = outcome.earned - self.attractions
        self.attractions += outcome.chosen * np.where(error > 0, self.gain, self.loss) * error
'''
SETTINGS = {"scale": 1.0}


class TwoRates(Learner):
    gain = Parameter(0.3, low=0, high=1)
    loss = Parameter(0.3, low=0, high=1)

    def learn(self, outcome):
        error = outcome.earned * SETTINGS["scale"] - self.attractions
        self.attractions += outcome.chosen * np.where(error > 0, self.gain, self.loss) * error


@pytest.fixture(scope="module")
def history():
    return simulate(STAG_HUNT, Population(12, agent_class=TwoRates, gain=0.4, loss=0.1, lam=0.1), 40, 10, rng=1)


@pytest.mark.parametrize(
    "estimator", ["pooled", "lognormal", "random-effects", "mixed", "random-coefficients", "latent-class", "individual"]
)
def test_every_estimator_takes_it(history, estimator, tmp_path):
    few = history.select(history.sessions < 2)
    result = fit(few, model=TwoRates, estimator=estimator, starts=2)
    assert result.log_likelihood >= result.pooled.log_likelihood - 0.05 and "delta" not in str(result)
    predicted = result.predict()
    np.testing.assert_allclose(predicted.sum(axis=2), 1)
    assert set(simulate(STAG_HUNT, result.to_population(4), 3, rng=1).subjects["model"]) == {"TwoRates"}

    result.save(tmp_path / "fit.json")
    alone = load_result(tmp_path / "fit.json")
    assert alone.params == result.params and "fit of TwoRates" in str(alone) and "gain" in alone.to_latex()
    alone.save(tmp_path / "again.json")
    with pytest.raises(ValueError, match="needs the class TwoRates"):
        alone.to_population(4)
    np.testing.assert_allclose(
        load_result(tmp_path / "again.json", few, model=TwoRates).predict(), predicted, atol=1e-9
    )


def test_options_and_inference(history):
    result = fit(history, model=TwoRates, estimator="pooled")
    assert {"attraction[stag]", "attraction[hare]"} <= result.params.keys()  # their level matters to it
    ends = result.conf_int(0.999, ["gain", "loss"])
    assert ends.loc["gain", "lower"] < 0.4 < ends.loc["gain", "upper"] and ends.loc["loss", "upper"] < 0.2
    held = fit(history, model=TwoRates, estimator="pooled", fix={"loss": 0.4})
    assert likelihood_ratio_test(held, result).p_value < 1e-4
    bounded = fit(history, model=TwoRates, estimator="pooled", bounds={"gain": (0, 0.2)})
    assert bounded.params["gain"] == pytest.approx(0.2) and bounded.flags["gain"] == "on bound"
    with pytest.raises(ValueError, match="not a special case"):
        likelihood_ratio_test(fit(history, model="cournot", estimator="pooled"), result)


def test_a_comparison_and_an_archive_open_without_the_class(history, tmp_path):
    found = compare(history, estimator="pooled", models=["belief", TwoRates])
    found.save(tmp_path / "comparison.json")
    assert found.preferred == "TwoRates" and "TwoRates" in str(load_comparison(tmp_path / "comparison.json"))
    history.save(tmp_path / "play.parquet")
    again = load_history(tmp_path / "play.parquet")
    assert again.subjects.equals(history.subjects) and again.replay(TwoRates).equals(history.replay())
    with pytest.raises(ValueError, match=r"replay\(TwoRates\)"):
        again.replay()


def test_a_study_sends_it_to_workers():
    class Local(TwoRates):
        loss = 0.1

    people = Population(8, agent_class=Local, lam=0.1)
    measure = Estimates("gain", model=Local, estimator="pooled", initial="equal")
    study = Study(
        (STAG_HUNT, people), measure=measure, grid={"gain": [0.2, 0.6]}, periods=30, sessions=8, replications=2, seed=1
    )
    here, there = (study.run(workers=workers, progress=False).to_frame() for workers in (1, 2))
    assert here.equals(there) and list(here["pooled.gain.true"]) == [0.2, 0.2, 0.6, 0.6]
    assert (here["pooled.gain"] - here["gain"]).abs().max() < 0.2


@pytest.mark.slow
def test_a_result_works_in_another_process():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).std_errors['rate'])"
    sent = fit(simulate(STAG_HUNT, Population(8, lam=0.1), 30, rng=1), model="q-learning+habit", estimator="pooled")
    printed = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(sent), capture_output=True, check=True)
    assert printed.stdout.decode().strip() == str(sent.std_errors["rate"])


def test_a_changed_global_is_seen(history, monkeypatch):
    values = dict(model=TwoRates, gain=0.4, loss=0.1)
    plain, session = (
        log_likelihood(history, lam=0.1, **values),
        GameModel(STAG_HUNT, Population(2, agent_class=TwoRates)),
    )
    monkeypatch.setitem(SETTINGS, "scale", 2.0)
    assert log_likelihood(history, lam=0.05, **values) == pytest.approx(plain)
    session.step()
    assert session.players[0].attractions.sum() == pytest.approx(0.3 * 2 * session.players[0].payoff)


def test_a_replaced_method_of_a_stock_class_is_seen(history, monkeypatch):
    values = dict(delta=0.4, phi=0.8, kappa=0.3, lam=0.1, n0=2)
    chance = -(history.choices >= 0).sum() * np.log(2)
    assert log_likelihood(history, **values) != pytest.approx(chance)
    learn = EWAAgent.learn
    monkeypatch.setattr(EWAAgent, "learn", lambda self, seen: learn(self, seen.replace(payoffs=0 * seen.payoffs)))
    assert log_likelihood(history, **values) == pytest.approx(chance)


def test_an_overridden_learn_reaches_the_replay():
    class Forgetful(EWAAgent):
        def learn(self, outcome):
            super().learn(outcome)
            self.attractions = self.attractions / 2

    replayed = simulate(STAG_HUNT, Population(2, 1, 0, agent_class=Forgetful), 2, rng=1).replay()
    np.testing.assert_allclose(replayed["attraction"][4:], replayed["payoff_estimate"][:4] / 2)


def test_commands_take_a_class_from_a_file_and_scenarios_do_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.py").write_text(SOURCE)

    def ewa(command):
        return CliRunner().invoke(main, command.split())

    played = ewa(
        "simulate stag-hunt --model rules.py:TwoRates+habit --set gain=0.6 --lam 0.1 --seed 1 --out run.parquet"
    )
    assert played.exit_code == 0 and set(load_history("run.parquet").subjects["gain"]) == {0.6}
    assert "fit of TwoRates" in ewa("fit run.parquet --model rules.py:TwoRates --estimator pooled").stdout
    assert "TwoRates" in ewa("compare run.parquet --model rules.py:TwoRates,belief --estimator pooled").stdout
    assert "default 0.3" in ewa("models rules.py").stdout and "+habit" in ewa("models").stdout
    for wrong, cause in [
        ("rules.py:Two", "Unknown class"),
        ("none.py:Two", "no file"),
        ("rules.py:TwoRates+x", "add-on"),
    ]:
        refused = ewa(f"fit run.parquet --model {wrong}")
        assert refused.exit_code == 2 and cause in refused.stderr
    (tmp_path / "scenario.toml").write_text('game = "stag-hunt"\n[population]\npreset = "rules.py:TwoRates"')
    with pytest.raises(ValueError, match="Unknown preset"):
        load_scenario("scenario.toml")


def learning(body):
    """A class whose `learn` is `body`."""
    return type("Mine", (Learner,), {"rate": Parameter(0.5, low=0, high=1), "count": State(), "learn": body})


def branch(self, outcome):
    if outcome.earned > 0:
        self.attractions += 1


def sine(self, outcome):
    self.attractions = np.sin(outcome.payoffs)


def python_math(self, outcome):
    self.count = math.exp(outcome.earned)


def misfit(self, outcome):
    self.count = outcome.payoffs


def clash(self, outcome):
    self.attractions = self.attractions + np.ones(3)


def index(self, outcome):
    self.count = outcome.payoffs[0]


def undeclared(self, outcome):
    self.attractions = self.rat * outcome.payoffs


def sets_undeclared(self, outcome):
    self.total = outcome.earned


def sets_parameter(self, outcome):
    self.rate = self.rate / 2


def reads_period(self, outcome):
    self.attractions = outcome.payoffs / self.model.period


@pytest.mark.parametrize(
    ("body", "line", "remedy"),
    [
        (branch, "if outcome.earned > 0:", "np.where"),
        (sine, "np.sin(outcome.payoffs)", "sin cannot be compiled"),
        (python_math, "math.exp(outcome.earned)", "np.exp"),
        (misfit, "self.count = outcome.payoffs", "count has the shape ()"),
        (clash, "np.ones(3)", "(2,) and (3,)"),
        (index, "outcome.payoffs[0]", "weight and sum"),
        (undeclared, "self.rat * outcome.payoffs", "self.rat is not declared"),
        (sets_undeclared, "self.total = outcome.earned", "total = State()"),
        (sets_parameter, "self.rate = self.rate / 2", "as a State"),
        (reads_period, "self.model.period", "count it in a State"),
    ],
)
def test_a_bad_method_is_shown_with_its_line(body, line, remedy):
    with pytest.raises(ValueError, match=r"Mine\.learn cannot be compiled") as raised:
        simulate(STAG_HUNT, Population(2, agent_class=learning(body)), 3)
    assert all(part in str(raised.value) for part in (line, remedy, __file__))


def test_a_random_number_is_not_frozen():
    def noisy(self, outcome):
        self.attractions += np.random.default_rng().normal(size=2)

    with pytest.raises(ValueError, match="something else each time"):
        simulate(STAG_HUNT, Population(2, agent_class=learning(noisy)), 3)


def test_bad_declarations():
    with pytest.raises(ValueError, match="from low to high"):
        Parameter(2, low=0, high=1)
    with pytest.raises(ValueError, match="'strategy', 'situation'"):
        State(per="strategies")
    with pytest.raises(ValueError, match="declares table"):
        type("Mine", (Learner,), {"table": State()})
    with pytest.raises(ValueError, match="Did you mean 'gain'"):
        Population(2, agent_class=TwoRates, gian=0.1)
    with pytest.raises(ValueError, match=r"gain must be between 0 and 1, but .* was drawn"):
        simulate(STAG_HUNT, Population(20, agent_class=TwoRates, gain=stats.norm()), 1, rng=1)


@pytest.mark.parametrize(
    "fault",
    [lambda t: np.array([2.0, -1.0]) + 0 * t, lambda t: np.ones(2) + 0 * t, lambda t: np.ones(2) * np.log(3 - t)],
)
def test_bad_probabilities_are_reported_with_their_round(history, fault):
    class Faulty(Learner):
        rate = Parameter(0.5, low=0, high=1)
        count = State()

        def learn(self, outcome):
            self.count += 1

        @property
        def probabilities(self):
            return np.where(self.count < 4, self.rate * np.array([1, -1]) / 2 + 0.5, fault(self.count))

    def step_through(compiled):
        session = GameModel(STAG_HUNT, people, compiled=compiled)
        with np.errstate(all="ignore"):
            for _ in range(6):
                session.step()

    people = Population(4, agent_class=Faulty)
    calls = [lambda: simulate(STAG_HUNT, people, 9), lambda: step_through(True), lambda: step_through(False)]
    for call in (*calls, lambda: fit(history, model=Faulty), lambda: log_likelihood(history, model=Faulty, rate=0.5)):
        with pytest.raises(ValueError, match=r"subject 1 .* period 5"):
            call()


def test_as_written_a_method_sees_real_numbers(capsys):
    def talking(self, outcome):
        if outcome.earned >= 0:
            print(f"earned {outcome.earned:g}")
        self.attractions += outcome.payoffs

    session = GameModel(STAG_HUNT, Population(2, agent_class=learning(talking)), rng=1, compiled=False)
    session.step()
    assert capsys.readouterr().out.splitlines() == [f"earned {player.payoff:g}" for player in session.players]


@pytest.mark.parametrize("compiled", [True, False])
def test_what_a_user_sets_on_an_agent_takes_effect(compiled):
    session = GameModel(STAG_HUNT, Population(2, phi=1, kappa=1, delta=0), rng=1, compiled=compiled)
    first, second = session.players
    first.attractions[1] = 1e6
    second.attractions, second.lam = [1e6, 0], 2
    kept = second.attractions
    session.step()
    assert (first.choice, second.choice, second.lam, list(kept)) == ("hare", "stag", 2, [1e6, 0])
    assert first.attractions[1] == 1e6 + first.payoff
    with pytest.raises(ValueError, match="shape"):
        first.attractions = [1, 2, 3]


def test_the_model_steps_its_agent_set_and_keeps_its_players():
    class Observer(mesa.Agent):
        steps = 0

        def step(self):
            self.steps += 1

    session = GameModel(STAG_HUNT, Population(4), rng=1)
    observer = Observer(session)
    session.step()
    assert observer.steps == 1
    with pytest.raises(ValueError, match="cannot be removed"):
        session.players[0].remove()
    session.step()
    newcomer = EWAAgent(session, delta=1, rho=0.45)
    assert newcomer.kappa == pytest.approx(0.5)
    with pytest.raises(ValueError, match="5 learners for 4 seats"):
        session.step()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_batch_run():
    options = {"game": [STAG_HUNT], "populations": [Population(4, lam=0.1)], "session": [1, 2]}
    seeded = type(
        "Seeded", (GameModel,), {"__init__": lambda self, rng=None, **k: GameModel.__init__(self, rng=1, **k)}
    )
    rows = mesa.batch_run(seeded, options, max_steps=5, data_collection_period=1, display_progress=False)
    table = simulate(STAG_HUNT, Population(4, lam=0.1), 5, 2, rng=1).to_frame()
    expected = table["choice"].eq("stag").groupby([table["session"], table["period"]]).mean()
    found = {(row["session"], row["period"]): row["share: stag"] for row in rows if 1 <= row["period"] <= 5}
    assert len(found) >= 8 and all(share == expected[key] for key, share in found.items())


@pytest.mark.slow
def test_without_the_jit_everything_imports_and_agents_run_as_written():
    script = """
import estimation, pytest
from ewa_agents import GameModel, Population, simulate
from games import load_game
model = GameModel(load_game("centipede"), Population(3, lam=0.1), rng=1, compiled=False)
for _ in range(5):
    model.step()
print(model.history.choices.tolist())
with pytest.raises(ValueError, match="NUMBA_DISABLE_JIT"):
    simulate(load_game("centipede"), Population(3), 5)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    expected = simulate(load_game("centipede"), Population(3, lam=0.1), 5, rng=1).choices.tolist()
    assert (done.stdout.strip(), done.stderr) == (str(expected), "")


@pytest.mark.slow
def test_generated_code_is_cached_by_its_text_and_survives_damage(tmp_path):
    script = (
        SOURCE
        + """
from ewa_agents.compiler import native
from ewa_agents.compiler.routines import play_routines
from ewa_agents.compiler.rule import trace
from games import load_game
compiling, native._compile = native._compile, lambda module: print("compiled") or compiling(module)
play_routines(trace(TwoRates, load_game("stag-hunt"), "player").needed)
"""
    )

    def run(text):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", text], env=environment, capture_output=True, check=True).stdout

    assert [run(script), run(script)] == [b"compiled\n", b""]
    [cached] = tmp_path.rglob("*.o")
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run(script) == b"compiled\n"


def test_ctrl_c_stops_one_long_session(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    game = Game.from_arrays(np.eye(400))
    simulate(game, Population(2), 2)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        simulate(game, Population(1000), 100_000)
    assert time.process_time() - start < 10  # the whole run takes over a minute


def test_a_long_session_in_stretches_is_the_same_session(monkeypatch):
    people = Population(6, lam=0.1, foregone="last")
    whole = simulate(load_game("centipede"), people, 50, matching="round-robin", rng=1)
    monkeypatch.setattr("ewa_agents.play.simulation.WORK_PER_TASK", 2500)
    assert (
        simulate(load_game("centipede"), people, 50, matching="round-robin", rng=1).to_frame().equals(whole.to_frame())
    )


@pytest.mark.slow
def test_a_game_of_70000_by_2_takes_memory_in_proportion():
    rng = np.random.default_rng(0)
    game = Game.from_arrays(*rng.normal(size=(2, 70_000, 2)))
    history = simulate(game, Population(2), 3, rng=1)
    assert history.choices[:, :2].max() > 2**15 and np.array_equal(
        history.situations[:, 2:].sum(1), history.choices[:, :2].sum(1)
    )
    assert log_likelihood(history, "column", delta=0.5, phi=0.9, kappa=0, lam=0, n0=1) == pytest.approx(6 * np.log(0.5))
