"""The product beside its yardsticks and peers, in one run: python benchmarks/speed.py [PART ...]

Needs the `benchmark` extra. Every call is the public one with default settings. Each time is the median of several
calls, taken in turn with its rival's after one call each to compile.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import theory_yardsticks
import yardsticks
from scipy import stats
from scipy.special import expit

from estimation import compare, fit
from ewa_agents import GameModel, Learner, Parameter, Population, State, simulate
from ewa_agents.published import centipede_clusters, wilcox_pennies_players
from games import Game, load_game

PENNIES, CENTIPEDE = load_game("asymmetric-pennies"), load_game("centipede")
RANGES = {"delta": (0, 1), "phi": (0.7, 1), "kappa": (0, 0.3), "lam": (0.02, 0.2), "n0": (0, 3)}
EWA = str(Path(sys.executable).with_name("ewa"))


class Aspiration(Learner):
    """A user's own theory, with no hints: a choice is reinforced by how far it beat what she has come to expect."""

    memory = Parameter(0.8, low=0, high=1)
    pace = Parameter(0.2, low=0, high=1)
    aspiration = State()

    def learn(self, outcome):
        surprise = outcome.earned - self.aspiration
        self.attractions = self.memory * self.attractions + outcome.chosen * surprise
        self.aspiration += self.pace * surprise


THEORIES = {
    "q-learning": ("q-learning", {"rate": (0.05, 0.5)}),
    "ewa+habit": ("ewa+habit", RANGES | {"habit": (0, 1), "habit_decay": (0, 0.9)}),
    "pattern-belief": ("pattern-belief", {"phi": (0.7, 1)}),
    "Aspiration": (Aspiration, {"memory": (0.5, 0.95), "pace": (0.05, 0.5)}),
}


def seconds(*calls, rounds=5):
    times = []
    for _ in range(rounds + 1):
        marks = [time.perf_counter()]
        for call in calls:
            call()
            marks.append(time.perf_counter())
        times.append(np.diff(marks))
    return np.median(times[1:], axis=0)


def row(work, ours, theirs, figure=""):
    times = ["" if t is None else f"{t * 1000:.3g} ms" if t < 1 else f"{t:.3g} s" for t in (ours, theirs)]
    print(f"| {work} | {times[0]} | {times[1]} | {figure} |", flush=True)


def players(size, sessions=1, **options):
    """The same unlike players as a Population and as the yardsticks' arrays."""
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(*RANGES[name], size) for name in RANGES}
    return Population(size, **values, **options), {k: np.tile(v, (2, sessions, 1)) for k, v in values.items()}


def against_arrays(work, game, sessions, agents, periods, matching="random"):
    people, arrays = players(agents // 2, sessions)
    arguments = (tuple(game.payoffs.values()), arrays, periods, 1)
    ours, *theirs = seconds(
        lambda: simulate(game, people, periods, sessions, matching, rng=1),
        lambda: yardsticks.simulate_numpy(*arguments),
        lambda: yardsticks.simulate_jax(*arguments),
    )
    cost = ours / (sessions * agents * periods * len(arguments[0][0])) * 1e9
    row(
        f"`simulate`, {work}, {sessions:,} × {agents:,} × {periods:,}",
        ours,
        min(theirs),
        f"{min(theirs) / ours:.1f}× ({cost:.1f} ns)",
    )


def simulation():
    against_arrays("2×2", PENNIES, 2000, 80, 36)
    against_arrays("centipede", CENTIPEDE, 2000, 12, 100)
    rules = [players(6, foregone=rule)[0] for rule in ("last", "clairvoyant", "average")]
    times = seconds(*(partial(simulate, CENTIPEDE, people, 100, 2000, rng=1) for people in rules), rounds=15)
    row(
        "The same, slowest foregone-payoff rule against fastest",
        max(times),
        min(times),
        f"{max(times) / min(times):.2f} of the time",
    )
    against_arrays("2×2", PENNIES, 1, 60_000, 100)

    given, drawn = players(40)[0], wilcox_pennies_players()
    parameters = [
        p
        for people in drawn.values()
        for p in (people.phi, people.kappa, people.eta, people.lam, people.attractions[0])
    ]
    rng = np.random.default_rng(0)
    ours, plain, draws = seconds(
        lambda: simulate(PENNIES, drawn, 36, 2000, rng=1),
        lambda: simulate(PENNIES, given, 36, 2000, rng=1),
        lambda: [
            getattr(rng, {"norm": "normal"}.get(p.dist.name, p.dist.name))(*p.args, size=80_000) for p in parameters
        ],
        rounds=15,
    )
    row(
        "`simulate`, drawn parameters, against given ones plus NumPy's draws",
        ours,
        plain + draws,
        f"{ours / (plain + draws):.2f} of the time",
    )

    def step_through():
        model = GameModel(PENNIES, given, rng=1)
        for _ in range(100):
            model.step()
        return model.history

    ours, theirs = seconds(
        step_through, lambda: yardsticks.simulate_mesa(tuple(PENNIES.payoffs.values()), players(40)[1], 100, 1)
    )
    row("`GameModel`, 80 agents × 100, against `simulate_mesa`", ours, theirs, f"{theirs / ours:.1f}×")


def shapes():
    rng = np.random.default_rng(1)
    for strategies, sessions, agents, periods, matching in [
        (3, 20_000, 2, 50, "fixed"),
        (3, 1500, 26, 60, "round-robin"),
        (4, 30, 1000, 70, "random"),
        (11, 700, 18, 80, "random"),
        (25, 100, 100, 40, "round-robin"),
        (50, 3000, 2, 40, "random"),
        (50, 6, 1000, 40, "fixed"),
    ]:
        game = Game.from_arrays(*rng.uniform(0, 30, (2, strategies, strategies)))
        against_arrays(f"{strategies}×{strategies}, {matching}", game, sessions, agents, periods, matching)
    for name in ("minimum-effort", "median-action", "public-goods", "market-entry"):
        game = load_game(name)
        agents, strategies = 2 * game.group_size, len(game.strategies["player"])
        (ours,) = seconds(partial(simulate, game, players(agents)[0], 50, 1000, rng=1))
        row(
            f"`simulate`, {name}, 1,000 × {agents} × 50",
            ours,
            None,
            f"({ours / (50_000 * agents * strategies) * 1e9:.1f} ns)",
        )


def wilcox_sample(seed):
    return simulate(PENNIES, wilcox_pennies_players(delta=seed % 3 / 2), 36, matching="round-robin", rng=seed)


def fitting():
    samples = [wilcox_sample(seed) for seed in range(100, 112)]
    arrays = [
        (PENNIES.payoffs["row"], h.choices[:, :40].T.astype(int), h.situations[:, :40].T.astype(int)) for h in samples
    ]
    for estimator in ("pooled", "mixed"):

        def product(estimator=estimator):
            return [fit(history, "row", estimator=estimator).log_likelihood for history in samples]

        def rival(estimator=estimator):
            return [yardsticks.fit_jax(*data, estimator == "mixed")[0] for data in arrays]

        ours, theirs = seconds(product, rival, rounds=3 if estimator == "pooled" else 1) / len(samples)
        note = f"; lowest lead {np.subtract(product(), rival()).min():+.0e}" if estimator == "pooled" else ""
        row(f"`fit`, {estimator}, 40 × 36, against `fit_jax`", ours, theirs, f"{theirs / ours:.1f}×{note}")


def theories():
    for name, (model, ranges) in THEORIES.items():
        rng = np.random.default_rng(0)
        values = {key: rng.uniform(*ends, 40) for key, ends in (ranges | {"lam": RANGES["lam"]}).items()}
        people, arrays = (
            Population.preset(model, 40, **values),
            {k: np.tile(v, (2, 2000, 1)) for k, v in values.items()},
        )
        ours, theirs = seconds(
            partial(simulate, PENNIES, people, 36, 2000, rng=1),
            partial(theory_yardsticks.simulate_jax, name, tuple(PENNIES.payoffs.values()), arrays, 36, 1),
        )
        row(f"`simulate`, {name}, 2,000 × 80 × 36, against JAX", ours, theirs, f"{theirs / ours:.1f}×")
        samples = [simulate(PENNIES, people, 36, rng=seed) for seed in range(6)]
        data = [(PENNIES.payoffs["row"], h.choices[:, :40].T, h.situations[:, :40].T) for h in samples]
        for estimator in ("pooled", "mixed"):

            def product(model=model, estimator=estimator, samples=samples):
                return [fit(history, "row", model, estimator).log_likelihood for history in samples]

            def rival(name=name, estimator=estimator, data=data):
                return [theory_yardsticks.fit_jax(name, *one, estimator == "mixed") for one in data]

            ours, theirs = seconds(product, rival, rounds=3 if estimator == "pooled" else 1) / len(samples)
            note = f"; lowest lead {np.subtract(product(), rival()).min():+.0e}" if estimator == "pooled" else ""
            row(f"`fit`, {estimator}, {name}, 40 × 36, against JAX", ours, theirs, f"{theirs / ours:.1f}×{note}")


def compiling():
    """In a process that has its kernels already, so that only the new class is compiled."""
    script = """
import sys, time
import numpy as np
from estimation import log_likelihood
from ewa_agents import Learner, Parameter, Population, simulate
from games import Game
game, mark = Game.from_arrays(np.random.default_rng(0).random((int(sys.argv[1]),) * 2)), int(sys.argv[2])
log_likelihood(simulate(game, Population(2), 3, rng=1), delta=0, phi=0, kappa=0, lam=1, n0=1)

class Mine(Learner):
    gain, loss = Parameter(0.3, low=0, high=1), Parameter(0.3, low=0, high=1)

    def learn(self, outcome):
        error = outcome.earned - self.attractions + mark
        self.attractions += outcome.chosen * np.where(error > 0, self.gain, self.loss) * error

start = time.perf_counter()
log_likelihood(simulate(game, Population(2, agent_class=Mine), 3, rng=1), model=Mine, gain=0.1, loss=0.2, lam=1)
print(time.perf_counter() - start)
"""
    for strategies in (2, 101):
        command = [sys.executable, "-c", script, str(strategies), str(time.time_ns() % 10**9)]  # a class never seen
        first, again = (float(subprocess.run(command, check=True, capture_output=True).stdout) for _ in range(2))
        work = f"A new class compiled for simulation and fitting, {strategies} strategies"
        row(work, first, None, f"{again * 1000:.0f} ms in the next process")


def processes():
    def run(*command, **environment):
        return partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | environment)

    with tempfile.TemporaryDirectory() as folder:
        wilcox_sample(1).save(file := f"{folder}/sample.csv")
        imports, fitted, helped = seconds(
            run(sys.executable, "-c", "import pandas, numba, scipy.optimize"),
            run(EWA, "fit", file, "--game", "asymmetric-pennies"),
            run(EWA, "--help"),
        )
        row(
            "`ewa fit`, both roles, against importing pandas, numba and SciPy",
            fitted,
            imports,
            f"{fitted / imports:.2f} of the time",
        )
        row("`ewa --help`, against the same", helped, imports, f"{helped / imports:.2f} of the time")
        first_runs = {"demo": ("--out", f"{folder}/demo.png"), "compare": (file, "--game", "asymmetric-pennies")}
        for name, arguments in first_runs.items():
            start = time.perf_counter()
            run(EWA, name, *arguments, NUMBA_CACHE_DIR=f"{folder}/{name}")()
            row(f"`ewa {name}`, first run, with compiling", time.perf_counter() - start, None)

    million = """
import time
from scipy import stats
from ewa_agents import Population, simulate
from games import load_game
start = time.perf_counter()
simulate(load_game("asymmetric-pennies"), Population(500_000, stats.uniform(), lam=0.1), 100, rng=1)
print(time.perf_counter() - start, next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
    taken, kilobytes = map(float, run(sys.executable, "-c", million)().stdout.split())
    row(
        "`simulate`, a million agents × 100, whole process's peak memory",
        taken,
        None,
        f"{kilobytes / 1e6:.2f} GB",
    )


def seven_strategies():
    history = simulate(CENTIPEDE, centipede_clusters(), 100, 5, rng=1)
    for estimator in ("pooled", "individual", "latent-class", "mixed", "random-coefficients"):
        row(
            f"`fit`, {estimator}, centipede, 30 × 100",
            *seconds(partial(fit, history, "odd", estimator=estimator), rounds=1),
            None,
        )
    row("`compare`, centipede, 30 × 100", *seconds(partial(compare, history, "odd"), rounds=1), None)
    many = simulate(PENNIES, Population(40, lam=stats.lognorm(0.7, scale=0.1)), 36, 10, rng=1)
    row("`fit`, mixed, 2×2, 400 × 36", *seconds(partial(fit, many, "row", estimator="mixed"), rounds=1), None)


def peers():
    """Other packages' stochastic fictitious play, for scale: one pair, since neither has rematched populations."""
    import nashpy
    from quantecon import game_theory

    tables, periods, people = (
        [PENNIES.table(role) for role in PENNIES.roles],
        20_000,
        Population.preset("fictitious-play", 1),
    )
    pair = game_theory.NormalFormGame([game_theory.Player(table) for table in PENNIES.payoffs.values()])
    ours, quantecon, nash = seconds(
        lambda: simulate(PENNIES, people, periods, rng=1),
        lambda: game_theory.StochasticFictitiousPlay(pair, stats.gumbel_r()).time_series(periods, random_state=1),
        lambda: list(nashpy.Game(*tables).stochastic_fictitious_play(periods)),
        rounds=1,
    )
    for name, theirs in (("QuantEcon", quantecon), ("Nashpy", nash)):
        row(f"Stochastic fictitious play, one pair × 20,000, against {name}", ours, theirs, f"{theirs / ours:,.0f}×")


def cpm_toolbox():
    """For scale, a package in which a model is also written once: Q-learning for 40 subjects, from one start each."""
    from cpm.generators import Parameters, Value, Wrapper
    from cpm.optimisation import FminBound, minimise

    def one_trial(parameters, trial):
        values, choice = np.array(parameters.values, float), int(trial["observed"])
        second = expit(parameters.lam * (values[1] - values[0]))
        values[choice] += parameters.rate * (trial["payoff"] - values[choice])
        return {"values": values, "dependent": np.array([second])}

    history = simulate(PENNIES, Population.preset("q-learning", 40, rate=stats.uniform(0.05, 0.45), lam=0.1), 36, rng=1)
    frame = history.to_frame().query("role == 'row'")
    frame = frame.assign(observed=(frame["choice"] == PENNIES.strategies["row"][1]) * 1)[
        ["subject", "observed", "payoff"]
    ]
    free = {name: Value(value=0.1, lower=0, upper=upper, prior="uniform") for name, upper in (("rate", 1), ("lam", 10))}
    model = Wrapper(one_trial, frame[frame["subject"] == 1], Parameters(**free, values=np.zeros(2)))

    def rival():
        options = {"initial_guess": [[0.3, 0.1]], "approx_grad": True, "hessian": "finite_differences"}
        search = FminBound(model, frame.groupby("subject"), minimisation=minimise.LogLikelihood.bernoulli, **options)
        search.optimise(display=False)
        return -search.export()["fun"].sum()

    def product():
        return fit(history, "row", "q-learning", "individual", initial="equal").log_likelihood

    ours, theirs = seconds(product, rival, rounds=3)
    figure = f"{theirs / ours:.1f}×; lead {product() - rival():+.1f}"
    row("`fit`, individual, q-learning, 40 × 36, against cpm-toolbox", ours, theirs, figure)


PARTS = {
    part.__name__: part
    for part in (simulation, shapes, fitting, theories, compiling, processes, seven_strategies, peers, cpm_toolbox)
}

if __name__ == "__main__":
    print("| Work | ewa-agents | Yardstick | Result |\n|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
