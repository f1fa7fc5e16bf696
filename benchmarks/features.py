"""Every feature at a small, a usual and ten times the usual size: python benchmarks/features.py [SIZE ...]

The data are simulated players of a random game with four strategies, who have a habit and differ in λ and φ. Each time
is that of one call, with default settings, after the small size has been run once to compile.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from estimation import compare, fit, goodness_of_fit, paper_table
from ewa_agents import GameModel, Part, Population, expected_play, read_history, simulate
from games import Game, game_to_toml

SIZES = {"small": (2, 20), "usual": (10, 40), "large": (100, 40)}  # sessions of 12 subjects, and periods
GAME = Game.from_arrays(np.random.default_rng(2027).integers(0, 20, (4, 4)), name="random")


def people(size=12):
    drawn = {"phi": stats.beta(16, 4), "lam": stats.lognorm(0.5, scale=0.25), "habit": 0.3}
    return Population.preset("ewa+habit", size, delta=0.6, covariates={"age": stats.norm(22, 3)}, **drawn)


def features(sessions, periods, folder):
    """Each feature's name and a call that uses it. Later ones read what earlier ones made."""
    made, data, saved = {}, folder / "data.csv", folder / "fit.json"
    (game_file := folder / "game.toml").write_text(game_to_toml(GAME))
    parts = [Part(GAME, periods // 4, carry=0.5)] * 4

    def keep(name, call):
        return lambda: made.update({name: call()})

    def step_through():
        model = GameModel(GAME, people(12 * sessions), rng=1)
        for _ in range(periods):
            model.step()

    def command(*words):
        return lambda: subprocess.run(
            [sys.executable, "-m", "ewa_lab", *map(str, words)], check=True, capture_output=True
        )

    size = "--sessions", sessions, "--periods", periods
    return {
        "`simulate`": keep("history", lambda: simulate(GAME, people(), periods, sessions, rng=1)),
        "`simulate` in four parts": keep("parts", lambda: simulate(parts, people(), sessions=sessions, rng=1)),
        "`simulate` on a small world": lambda: simulate(GAME, people(12 * sessions), periods, 1, "small-world", 1),
        "`GameModel`, one session of them all": step_through,
        "`expected_play`, a period for each choice": lambda: expected_play(
            GAME, Population(2), 12 * sessions * periods
        ),
        "`history.save` and `read_history`, CSV": lambda: (made["history"].save(data), read_history(data, GAME)),
        "`fit`": keep("fit", lambda: fit(made["history"])),
        "Its summary": lambda: str(made["fit"]),
        "Its `conf_int()`": lambda: made["fit"].conf_int(),
        "Its `robustness()`": lambda: str(made["fit"].robustness()),
        "Its `trials()`": lambda: made["fit"].trials(),
        "Its `goodness_of_fit`": lambda: str(goodness_of_fit(made["fit"])),
        "Its `paper_table`": lambda: str(paper_table(made["fit"])),
        "`fit` with a covariate": lambda: fit(made["history"], covariates={"lam": "age"}),
        "`fit` with a free carry": lambda: fit(made["parts"], carry="free"),
        "`fit`, a mixture of theories": lambda: fit(made["history"], None, ["belief", "reinforcement"], "latent-class"),
        "`fit`, individual": lambda: fit(made["history"], estimator="individual"),
        "`compare`, printed": lambda: str(compare(made["history"])),
        "`ewa simulate --out`": command("simulate", game_file, *size, "--out", folder / "other.csv"),
        "`ewa fit --out`": command("fit", data, "--game", game_file, "--out", saved),
        "`ewa fit --report`": command("fit", data, "--game", game_file, "--report", folder / "fit.html"),
        "`ewa compare`": command("compare", data, "--game", game_file),
        "`ewa table`": command("table", saved),
    }


def seconds(size):
    with tempfile.TemporaryDirectory() as folder:
        for name, call in features(*SIZES[size], Path(folder)).items():
            start = time.perf_counter()
            call()
            yield name, time.perf_counter() - start


if __name__ == "__main__":
    sizes = sys.argv[1:] or list(SIZES)
    dict(seconds("small"))
    columns = [dict(seconds(size)) for size in sizes]
    print("| Seconds |", " | ".join(f"{12 * SIZES[size][0]:,} × {SIZES[size][1]}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(format(float(f"{column[name]:.2g}"), "g") for column in columns), "|")
