"""Ho, Wang & Camerer's procedure, as measures of one experiment, and the players that their estimates describe."""

from typing import Any

import numpy as np

from estimation import FitResult, IndividualResult, fit
from ewa_agents import History, Population
from ewa_agents.published import CENTIPEDE_SHARES, centipede_clusters
from ewa_agents.transitions import transition_shares, transition_tables
from ewa_lab.replications.centipede_published import COLUMNS, PLAYERS_PER_ROLE, REPRESENTATIVE
from games import Game, load_game

ROLES, RULES = ("odd", "even"), ("last", "clairvoyant", "average")
MODELS: dict[str, dict[str, Any]] = {
    "reinforcement": {"model": "cumulative-reinforcement"},
    "belief": {"model": "belief", "initial": "beliefs", "foregone": "clairvoyant"},
    **{rule: {"foregone": rule} for rule in RULES},
}
CLUSTERS = ("low κ", "high κ")
TWO_TYPES, ALIKE, MIDDLING = "two types", "alike", "alike at κ = 0.4"
Numbers = dict[Any, Any]


def players(population: str, rule: str = "clairvoyant") -> tuple[Game, dict[str, Any]]:
    """Table 7's two types, or in each role one row of Table 5, which `MIDDLING` moves to the κ of Table 6's means."""
    if population == TWO_TYPES:
        return load_game("centipede"), centipede_clusters(PLAYERS_PER_ROLE, rule)
    roles = {}
    for role in ROLES:
        _, _, phi, delta, kappa, n0, lam = REPRESENTATIVE[role][rule]
        if (role, rule) == ("even", "clairvoyant"):
            kappa = 0  # as printed, N(0) breaks the paper's own bound and play freezes
        if population == MIDDLING:
            # λ(1 − ρ) sets how sharp choices are in the long run, and is kept.
            kappa, n0, lam = 0.4, 1, lam * (1 - (1 - kappa) * phi) / (1 - 0.6 * phi)
        attractions = np.log(np.divide(CENTIPEDE_SHARES[role], min(CENTIPEDE_SHARES[role]))) / lam
        roles[role] = Population(PLAYERS_PER_ROLE, delta, phi, kappa, lam, n0, attractions.tolist(), rule)
    return load_game("centipede"), roles


def last_fitted(history: History) -> int:
    return round(0.7 * history.periods)


def calibrate(history: History, role: str, model: str, estimator: str = "pooled") -> Any:
    """Section 3: one role, from period 2 through the first 70%, with initial attractions from period 1."""
    options = {"initial": "first-period", **MODELS[model]}
    return fit(history, role, estimator=estimator, periods=(2, last_fitted(history)), **options)


def play(history: History) -> Numbers:
    """Tables 2 to 4."""
    numbers: Numbers = {}
    for role in ROLES:
        made = history.choices[history.free_choices(role)]
        labels = history.game.strategies[role]
        numbers[role, "percent"] = dict(zip(labels, 100 * np.bincount(made, minlength=7) / len(made), strict=True))
        numbers[role, "moves"] = transition_shares(history, role).T
        numbers[role] = {kind: table.T for kind, table in transition_tables(history, role).items()}
    return numbers


def models(history: History) -> Numbers:
    """Table 5."""
    return {(role, model): _row(calibrate(history, role, model), history) for role in ROLES for model in MODELS}


def individual_fits(history: History) -> dict[tuple[str, str], IndividualResult]:
    return {(role, rule): calibrate(history, role, rule, "individual") for role in ROLES for rule in RULES}


def individuals(history: History, fits: dict[tuple[str, str], IndividualResult] | None = None) -> Numbers:
    """Tables 6 and 7."""
    fits = fits or individual_fits(history)
    numbers: Numbers = {(*key, "individual"): _row(result, history) for key, result in fits.items()}
    numbers |= {(*key, "representative"): _row(result.pooled, history) for key, result in fits.items()}
    return numbers | {role: _clusters(fits[role, "clairvoyant"]) for role in ROLES}


def rule_contest(history: History) -> Numbers:
    return {(role, rule): _row(calibrate(history, role, rule), history) for role in ROLES for rule in RULES}


def kappa_clusters(history: History) -> Numbers:
    numbers = {}
    for role in ROLES:
        result = calibrate(history, role, "clairvoyant", "individual")
        at_an_end = ((result.subjects["kappa"] - 0.5).abs() > 0.4).mean()
        numbers[role] = _clusters(result) | {"at an end": at_an_end}
    return numbers


def _row(result: FitResult, history: History) -> dict[str, float]:
    held_out = result.score(history, (last_fitted(history) + 1, history.periods))
    return {"in": result.log_likelihood, "out": held_out} | {name: result.params[name] for name in COLUMNS[2:]}


def _clusters(result: IndividualResult) -> Numbers:
    by_kappa = result.clusters(2).sort_values("kappa")
    return {name: row for name, (_, row) in zip(CLUSTERS, by_kappa.iterrows(), strict=False)}
