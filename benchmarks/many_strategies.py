"""Default fits with many strategies: python benchmarks/many_strategies.py [PART ...] [--against FOLDER]

The parts are `patent`, `compare`, `intervals`, `beauty`, `accuracy` and `growth`. Times are of the processor, with
printing and without compiling. FOLDER holds another version of the source. It runs the first four parts too, and is
stopped once it has taken `--limit` times as long. So this script uses only what version 0.1.0 had.
"""

import argparse
import os
import signal
import subprocess
import sys
import time

import numpy as np
from scipy import stats

from estimation import compare, fit
from ewa_agents import Population, simulate
from games import Game, load_game


def patent_race(players=750):
    weak, strong = np.ogrid[:5, :6]
    game = Game.from_arrays(4 - weak + 10 * (weak > strong), 5 - strong + 10 * (strong > weak))
    lam, shift = stats.lognorm(0.5, scale=0.59), stats.norm(0, 4.5 / np.sqrt(2))
    people = {
        role: Population(10, 0.31, 0.79, 0, lam, n0=2.75, effects=[shift] * count)
        for role, count in (("row", 5), ("column", 6))
    }
    return simulate(game, people, 80, players // 10, rng=1), "row"


def public_goods():
    people = Population(24, 0.5, 0.85, 0.1, stats.lognorm(0.5, scale=0.4))
    return simulate(load_game("public-goods"), people, 20, 4, rng=1), None


def beauty_contest(strategies=101):
    def payoff(own, total):
        return 100 - abs(own - 0.7 * total / 7) * 100 / (strategies - 1)

    game, lam = Game.from_statistic(payoff, range(strategies), 7, "sum", "full"), stats.lognorm(0.5, scale=0.1)
    opening = -((np.linspace(0, 100, strategies) - 40) ** 2) / 100
    return simulate(game, Population(7, 0.7, 0.7, 0.1, lam, attractions=opening.tolist()), 10, 10, rng=1), None


TIMED = {
    "patent": (patent_race, fit),
    "compare": (public_goods, compare),
    "intervals": (public_goods, lambda history, role: fit(history, role).conf_int()),
    "beauty": (beauty_contest, fit),
}


def seconds(name, limit=0.0):
    """Of the work and its printing. Past a `limit`, the process ends."""
    make, work = TIMED[name]
    history, role = make()
    fit(history, role, estimator="pooled", initial="equal", starts=1)  # compiles
    signal.setitimer(signal.ITIMER_PROF, limit)
    start = time.process_time()
    str(work(history, role))
    return time.process_time() - start


def timed(name, against, limit):
    ours, theirs = seconds(name), ""
    if against:
        command = [sys.executable, __file__, name, "--stop-after", str(limit * ours)]
        run = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": against})
        if run.returncode == -signal.SIGPROF:
            theirs = f"; the other was stopped at {limit * ours:.0f} s, {limit:g} times as long"
        else:
            run.check_returncode()
            theirs = f"; the other took {float(run.stdout):.1f} s, {float(run.stdout) / ours:.1f} times as long"
    print(f"{name}: {ours:.1f} s{theirs}", flush=True)


def accuracy():
    """Each fit's log likelihood against a brute-force integral."""
    import brute_force

    results = {make.__name__: fit(*make()) for make in (public_goods, beauty_contest, patent_race)}
    results |= {f"compare, {name}": result for name, result in compare(*public_goods()).fits.items()}
    for name, result in results.items():
        gap, search = result.log_likelihood - brute_force.log_likelihood(result), result.search
        stated = f"stated {search['integration_error']:.3f}, tolerance {search['tolerance']:.3f}"
        print(f"{name}: {result.log_likelihood:.2f}, {gap:+.3f} from brute force; {stated}", flush=True)


def growth(counts=(2, 3, 5, 7, 11, 21, 51, 101)):
    """The fit alone, to 70 subjects × 10 periods of the beauty contest."""
    taken = []
    for count in counts:
        history, role = beauty_contest(count)
        fit(history, role, estimator="pooled", starts=1)
        start = time.process_time()
        fit(history, role)
        taken.append(time.process_time() - start)
        print(f"{count} strategies: {taken[-1]:.3f} s, {1000 * taken[-1] / count:.0f} ms each", flush=True)
    print(f"time grows as strategies to the power {np.polyfit(np.log(counts), np.log(taken), 1)[0]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--against", metavar="FOLDER")
    parser.add_argument("--limit", type=float, default=10)
    parser.add_argument("--stop-after", type=float, help=argparse.SUPPRESS)
    arguments, others = parser.parse_args(), {"accuracy": accuracy, "growth": growth}
    for part in arguments.parts or [*TIMED, *others]:
        if arguments.stop_after:
            print(seconds(part, arguments.stop_after))
        elif part in others:
            others[part]()
        else:
            timed(part, arguments.against, arguments.limit)
