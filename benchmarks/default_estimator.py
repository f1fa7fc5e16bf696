"""Whether the default fit is right at any size: python benchmarks/default_estimator.py [PART ...] [--samples N]

The parts are `bias`, `spread`, `coverage` and `small`. Each fits asymmetric pennies' row players over 36 periods.
"""

import argparse
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from estimation import fit
from ewa_agents import EWAAgent, Parameter, Population, simulate
from ewa_agents.published import wilcox_pennies_players
from ewa_agents.runtime.processes import process_pool
from games import load_game

PENNIES, DELTAS, SESSION = load_game("asymmetric-pennies"), (0.5, 1), 40
LAM = stats.gamma(4, loc=0.02, scale=0.02)  # as in Wilcox's LOW


def two_kappa_types(delta, count, rng):
    """A third cumulate payoffs, with a λ that makes up for part of it, and the rest average them."""
    cumulates = rng.random(count) < 1 / 3
    lam = LAM.rvs(size=count, random_state=rng) * np.where(cumulates, 0.3, 1)
    return {"kappa": np.where(cumulates, 0.9, 0.05), "lam": lam}


def varying_delta(delta, count, rng):
    """Normal about the median, and held within 0 to 1. With a median of 1, half are at 1 and the mean is 0.92."""
    return {"delta": rng.normal(delta, 0.2, count).clip(0, 1), "lam": LAM.rvs(size=count, random_state=rng)}


class Unbounded(EWAAgent):
    delta = Parameter(0.5)


def delta_on_both_sides(delta, count, rng):
    """The same, but not held within 0 to 1, so that the median is also the mean."""
    return {"delta": rng.normal(delta, 0.2, count), "lam": LAM.rvs(size=count, random_state=rng)}


def equal_delta(delta, count, rng):
    return {"lam": LAM.rvs(size=count, random_state=rng)}


POPULATIONS = {"HIGH": None, "two kappa types": two_kappa_types, "delta varies": varying_delta}
CONTROLS = {"delta varies on both sides": delta_on_both_sides, "delta is equal": equal_delta}


def sample(population, delta, subjects, seed):
    people = wilcox_pennies_players("HIGH", delta)
    if joint := (POPULATIONS | CONTROLS)[population]:
        common = {"eta": 0.5, "attractions": [15, 0], "joint": partial(joint, delta)}
        common |= {"agent_class": Unbounded} if joint is delta_on_both_sides else {}
        people["row"] = Population(SESSION, delta, 0.85, 0.1, 0.1, **common)
    return simulate(PENNIES, people, 36, subjects // SESSION, "round-robin", rng=seed)


def table(work, seeds):
    with process_pool() as pool:
        return pd.DataFrame((pool.map if pool else map)(work, seeds))


def errors(population, delta, subjects, seed):
    history, found = sample(population, delta, subjects, seed), {}
    for name, options in {"mixed": {"estimator": "mixed"}, "default": {}}.items():
        start = time.process_time()
        result = fit(history, "row", **options)
        found |= {name: result.params["delta"] - delta, f"{name} seconds": time.process_time() - start}
    return found | {"widened": len(result.specification.vary) > 2}


def covered(delta, subjects, seed):
    lower, upper = fit(sample("HIGH", delta, subjects, seed), "row").conf_int(names="delta").iloc[0]
    return {"covered": lower <= delta <= upper, "width": upper - lower}


def bias(samples):
    """The mean error of the estimate of δ with 2,000 subjects. The target is 0.05."""
    for population, delta in product(POPULATIONS, DELTAS):
        rows = table(partial(errors, population, delta, 2000), range(70_000, 70_000 + (samples or 20)))
        listed = ", ".join(f"{name} {rows[name].mean():+.3f} ± {rows[name].sem():.3f}" for name in ("default", "mixed"))
        print(f"{population}, delta = {delta}: {listed}; {rows['default seconds'].mean():.1f} s a fit", flush=True)


def both_ways(population, delta, seed):
    history = sample(population, delta, 2000, seed)
    default = fit(history, "row")
    wider = fit(history, "row", estimator="random-coefficients", vary={*default.specification.vary, "delta"}, starts=2)
    gain = wider.log_likelihood - default.log_likelihood
    return {"default": default.params["delta"], "made to vary": wider.params["delta"], "which gains": gain}


def spread(samples):
    """Whether 2,000 subjects show that δ varies about 1, or look like subjects who all have its mean of 0.92."""
    for population, delta in (("delta varies", 1), ("delta is equal", 0.92), ("delta varies on both sides", 1)):
        rows = table(partial(both_ways, population, delta), range(70_000, 70_000 + (samples or 20)))
        listed = ", ".join(f"{name} {rows[name].mean():.3f} ± {rows[name].sem():.3f}" for name in rows)
        print(f"{population}, delta = {delta}: {listed}", flush=True)


def coverage(samples, sizes=(40, 200, 1000)):
    """How often the 95% interval of δ covers the truth on HIGH. The target is 88%."""
    for subjects, delta in product(sizes, DELTAS):
        rows = table(partial(covered, delta, subjects), range(71_000, 71_000 + (samples or 100)))
        share = f"{rows['covered'].sum()} of {len(rows)}"
        print(f"{subjects} subjects, delta = {delta}: {share}, mean width {rows['width'].mean():.2f}", flush=True)


def small(samples):
    """At 40 subjects the error should be no larger than that of `mixed`, in at most twice the time."""
    errors("HIGH", 1, SESSION, 0)  # compiles
    for population, delta in product(POPULATIONS, DELTAS):
        rows = pd.DataFrame(map(partial(errors, population, delta, SESSION), range(72_000, 72_000 + (samples or 100))))
        means = rows.abs().mean()
        print(
            f"{population}, delta = {delta}: mean absolute error {means['default']:.3f} against {means['mixed']:.3f}, "
            f"{means['default seconds'] / means['mixed seconds']:.2f} of the time, {means['widened']:.0%} widened",
            flush=True,
        )


PARTS = {part.__name__: part for part in (bias, spread, coverage, small)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--samples", type=int, help="for each row")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.samples)
