"""Wilcox's (2006) warning in miniature: belief learners, whom the pooled fit takes for reinforcement learners."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from estimation import fit, log_likelihood
from estimation.results.tables import Table
from ewa_agents import History, read_history, simulate
from ewa_agents.plots import COLOURS, new_figure, plot_choice_shares, styled
from ewa_agents.published import wilcox_pennies_players
from ewa_agents.runtime.processes import process_pool
from ewa_agents.runtime.progress import progress
from games import load_game

GAME = load_game("asymmetric-pennies")
INTRODUCTION = """{game}

In each of {samples} simulated experiments, 40 pairs play this game for 36 periods. All are belief
learners: they weigh payoffs that they could have earned as much as those that they did (delta = 1).
A reinforcement learner would have delta = 0. They differ in memory and in precision, as people do.
"""
ESTIMATORS = {"pooled": "pooled fit", "mixed": "mixed fit"}


def run(samples: int, seed: int) -> tuple[History, pd.DataFrame]:
    """The play, and each estimator's estimates for the row players of each experiment."""
    with process_pool() as pool:
        if pool:
            pool.submit(_compile_the_likelihood)
        history = simulate(GAME, wilcox_pennies_players("HIGH", delta=1), 36, samples, "round-robin", rng=seed)
        rows = [
            {"estimator": name, **fit(history.select(history.sessions == sample), "row", estimator=name).params}
            for sample in progress(range(samples), "Fitting")
            for name in ESTIMATORS
        ]
    return history, pd.DataFrame(rows).set_index("estimator")


def _compile_the_likelihood() -> None:
    """On a first run this fills the cache on disk, while the other process compiles the simulation."""
    pair = {"period": 1, "subject": [1, 2], "role": GAME.roles, "group": 1, "choice": ["up", "left"]}
    log_likelihood(read_history(pd.DataFrame(pair), GAME), "row", delta=1, phi=1, kappa=0, lam=1, n0=1)


def truth_beside_estimates(history: History, estimates: pd.DataFrame) -> Table:
    names = ["delta", "phi", "kappa", "lam"]
    truth = history.subjects.query("role == 'row'")[names].median().rename("truth")
    medians = estimates.groupby("estimator")[names].median().T[list(ESTIMATORS)].rename(columns=ESTIMATORS)
    pooled, mixed = (estimates.loc[estimator, "delta"] for estimator in ESTIMATORS)
    note = (
        f"The pooled fit, which takes all players to be alike, puts delta below 0.5 in {(pooled < 0.5).sum()} of "
        f"{len(pooled)} experiments.\nThe mixed fit, which lets them differ, does so in {(mixed < 0.5).sum()}. "
        f"Their mean estimates are {pooled.mean():.2f} and {mixed.mean():.2f}."
    )
    return Table("The median row player, and the median estimates", pd.concat([truth, medians], axis=1), [note])


def picture(history: History, estimates: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.6)
    play, fitted = figure.subplots(1, 2)
    plot_choice_shares(history, "row", ax=play).set_title("How the row players chose", loc="left", fontsize="medium")
    styled(fitted, "Estimate of δ", "Experiments", "What each fit makes of belief learners")
    deltas = [estimates.loc[estimator, "delta"] for estimator in ESTIMATORS]
    bars = fitted.hist(deltas, np.linspace(0, 1, 11), color=[COLOURS[1], COLOURS[0]], label=list(ESTIMATORS.values()))
    for bar in bars[2][0]:  # type: ignore[index, union-attr]
        bar.set(hatch="///", edgecolor="white")
    fitted.axvline(1, color="black", linestyle="--", label="truth")
    fitted.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    fitted.legend(frameon=False, loc="upper center")
    return figure
