"""How well the estimators do: python benchmarks/estimators.py [PART ...]

The parts `bland` and `gaps` read the Cason–Friedman–Hopkins data from the folder that EWA_LAB_DATA names.
"""

import os
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from estimation import fit
from estimation.likelihood.accuracy import accurate_total
from estimation.search.climbing import highest, settle, slope
from estimation.search.metric import Metric
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.published import wilcox_pennies_players, wilcox_stag_hunters
from ewa_agents.runtime.processes import process_pool
from games import Game, load_game

PENNIES, DELTAS = load_game("asymmetric-pennies"), (0, 0.25, 0.5, 0.75, 1)
TWO_PEAKS = Path(__file__).parents[1] / "tests/cases/two-peaks.csv"
STAG_HUNT = Game.from_tables({"player": ["in", "out"]}, {"player": [[3, 1], [2, 2]]})


def table(work, *arguments):
    with process_pool() as pool:
        return pd.DataFrame((pool.map if pool else map)(work, *arguments))


def high_sample(delta, seed, sessions=1):
    return simulate(PENNIES, wilcox_pennies_players("HIGH", delta), 36, sessions, "round-robin", rng=seed)


def shortfall(estimator, seed, starts=50):
    """How far the default fit is below the best of random starts, all judged by the same accurate integral."""
    history, rng = high_sample(DELTAS[seed % 5], seed), np.random.default_rng(seed)
    result = fit(history, "row", estimator=estimator)
    coordinates, likelihood, heights = result.maximum.coordinates, result.maximum.peak.likelihood, []
    for _ in range(starts):
        start = dict(zip(["delta", "phi", "kappa", "eta", "lam_sd"], rng.random(5), strict=True))
        start |= {
            "lam": np.exp(rng.uniform(-4.5, -1)),
            "attraction": rng.normal(5, 10),
            "effect_sd": rng.uniform(0, 10),
        }
        peak = settle(likelihood, coordinates, coordinates.point(coordinates.layout.values_of(start)), 1e-5, 0.05)
        heights.append((peak.height, peak.x))
    best = max(accurate_total(likelihood, coordinates.values(x)) for _, x in sorted(heights, key=lambda h: -h[0])[:3])
    return {"shortfall": best - result.log_likelihood}


def search():
    for estimator, allowed in (("pooled", 0.01), ("mixed", 0.05)):
        gaps = table(partial(shortfall, estimator), range(25_000, 25_100))["shortfall"]
        print(f"{estimator}: {(gaps < allowed).sum()} of 100 within {allowed} of the best; worst {gaps.max():.4f}")


def two_peaks_sample(seed=None):
    """The case itself, or with a seed its fixed pairs drawn with replacement within each treatment."""
    frame = pd.read_csv(TWO_PEAKS)
    if seed is not None:
        rng, drawn = np.random.default_rng(seed), []
        for _, arm in frame.groupby("treatment"):
            pairs = [pair for _, pair in arm.groupby("group")]
            for number, k in enumerate(rng.integers(len(pairs), size=len(pairs))):
                drawn.append(pairs[k].assign(group=number, subject=pairs[k]["subject"] + 1000 * number))
        frame = pd.concat(drawn)
    return read_history(frame, STAG_HUNT)


def grid_shortfall(seed, grid=(0.3, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95)):
    """How far the fit is below the best of a grid over both δ. The grid's three best points then climb freely."""
    result = fit(two_peaks_sample(seed), estimator="lognormal", by="delta")
    coordinates, top = result.maximum.coordinates, result.maximum.peak
    a, b = (coordinates.names.index(name) for name in ("delta[a]", "delta[b]"))
    likelihood, points = top.likelihood.at_level(1), []
    for first, second in product(grid, repeat=2):
        pinned = coordinates.pinned(a, first).pinned(b, second)
        points.append(settle(likelihood, pinned, pinned.inside(top.x), 0.01, 0.5))
    points.sort(key=lambda point: -point.height)
    best = highest(settle(point.likelihood.at_level(2), coordinates, point.x, 1e-4, 0.01) for point in points[:3])
    best, found = (likelihood.at_level(4).adapted(v).total(v)[0] for v in map(coordinates.values, (best.x, top.x)))
    return {"shortfall": best - found, "reported": best - result.log_likelihood}


def valleys():
    gaps = table(grid_shortfall, [None, *range(60_000, 60_100)])
    print(f"{(gaps['shortfall'] < 0.05).sum()} of {len(gaps)} within 0.05 of the grid; worst {gaps.max().to_dict()}")


def errors(game, sessions, delta, seed):
    if game == "pennies":
        history, role = high_sample(delta, seed, sessions), "row"
    else:
        people = wilcox_stag_hunters("HIGH", delta)
        history, role = (
            simulate(load_game("stag-hunt-q90-r50"), people, 36, sessions, "round-robin", rng=seed),
            "player",
        )
    found = {"delta": delta}
    for estimator in ("mixed", "random-coefficients"):
        start = time.process_time()
        found[estimator] = fit(history, role, estimator=estimator).params["delta"]
        found[f"{estimator} seconds"] = time.process_time() - start
    return found


def bias():
    for game, sessions, repeats in (
        ("pennies", 200, 3),
        ("stag hunt", 200, 3),
        ("pennies", 1, 40),
        ("stag hunt", 1, 40),
    ):
        rows = table(partial(errors, game, sessions), DELTAS * repeats, range(30_000, 30_000 + 5 * repeats))
        missed = rows[["mixed", "random-coefficients"]].sub(rows["delta"], axis=0).abs().mean()
        print(f"{game}, {40 * sessions:,} players\n{rows.groupby('delta').mean().round(3)}")
        print(f"mean absolute error {missed.round(3).to_dict()}, ratio {missed.iloc[1] / missed.iloc[0]:.2f}")
        print(f"seconds on one core {rows.filter(like='seconds').median().round(2).to_dict()}\n", flush=True)


def covered(delta, seed):
    """A sample of Wilcox's size from the model that `mixed` assumes."""
    shifts = [stats.norm(0, 3 / np.sqrt(2))] * 2
    rows = Population(
        40, delta, 0.85, 0.1, stats.lognorm(0.7, scale=0.08), eta=0.5, attractions=[15, 0], effects=shifts
    )
    history = simulate(PENNIES, wilcox_pennies_players("NONE", delta) | {"row": rows}, 36, rng=seed)
    lower, upper = fit(history, "row", estimator="mixed").conf_int(names="delta").iloc[0]
    return {"covered": lower <= delta <= upper, "width": upper - lower}


def coverage():
    for delta in (0.5, 1):
        print(f"delta = {delta}:", table(partial(covered, delta), range(40_000, 40_200)).mean().round(3).to_dict())


def statistics(estimator, by, delta, seed):
    games = {"steep": "stag-hunt-q90-r50", "flat": "stag-hunt-q60-r15"}
    arms = {
        arm: simulate(load_game(name), wilcox_stag_hunters("HIGH", delta), 36, rng=2 * seed + (arm == "flat"))
        for arm, name in games.items()
    }
    test = fit(combine_histories(arms), estimator=estimator, by=by).test_equal("delta", draws=1, rng=seed)
    return {"observed": test.statistic, "null": test.null_statistics[0]}


def equality():
    for estimator, by, delta in (("mixed", "delta", 1), ("mixed", "delta", 0.5), ("pooled", "delta", 1)):
        rows = table(partial(statistics, estimator, by, delta), range(50_000, 50_200))
        p_values = np.array([(1 + (rows["null"] >= value).sum()) / (1 + len(rows)) for value in rows["observed"]])
        naive = (rows["observed"] > stats.chi2.ppf(0.95, 1)).mean()
        print(
            f"{estimator}, delta = {delta}: test_equal rejects {(p_values <= 0.05).mean():.1%}, χ² {naive:.1%}",
            flush=True,
        )


def bland():
    folder = Path(os.environ["EWA_LAB_DATA"]) / "cason-friedman-hopkins-2010"
    games = {"1": load_game(folder / "stable.toml"), "0": load_game(folder / "unstable.toml")}
    history = read_history(folder / "TASP-12Sess.csv", games, {"choice": "direction", "treatment": "stableID"})
    start, vary = time.perf_counter(), ["phi", "kappa", "delta", "lam"]
    result = fit(history, estimator="random-coefficients", vary=vary, correlated=True, initial="equal", fix={"n0": 0})
    fitted = time.perf_counter()
    print(f"{result.summary()}\nfit {fitted - start:.0f} s, summary {time.perf_counter() - fitted:.0f} s")
    return result


def gaps():
    """What it costs in log likelihood to hold the population's mean δ at Bland's, with all else refitted."""
    maximum = bland().maximum
    coordinates, top = maximum.coordinates, maximum.peak
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    x, steps = top.x, Metric(top.likelihood, coordinates, top.x).steps

    def mean(x):
        params = coordinates.report(x)
        return special.expit(special.logit(params["delta"]) + params["delta_sd"] * z) @ weights / weights.sum()

    def loss(y, likelihood):
        height, gradient = slope(likelihood, coordinates, y * steps)
        return -height, -gradient * steps

    held = {"type": "eq", "fun": lambda y: np.log(mean(y * steps) / 0.072)}
    options = {"jac": True, "bounds": optimize.Bounds(coordinates.low / steps, coordinates.high / steps), "tol": 1e-3}
    for _ in range(3):
        likelihood = top.likelihood.at_level(2).adapted(coordinates.values(x))
        x = steps * optimize.minimize(loss, x / steps, (likelihood,), constraints=held, **options).x
    cost = maximum.log_likelihood - accurate_total(likelihood, coordinates.values(x))
    print(f"mean delta = {mean(x):.3f} costs {cost:.1f}")


PARTS = {part.__name__: part for part in (search, valleys, bias, coverage, equality, bland, gaps)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
