"""Initial attractions that are set before the fit (Ho, Wang & Camerer 2008, note 16)."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, log_softmax, xlogy

from games import Game
from games.arrays import Floats
from games.expectations import Mixtures, expected_payoffs
from games.names import pick

HIERARCHY = "cognitive-hierarchy"
INITIALS = ("free", "equal", "first-period", "beliefs", HIERARCHY)
USUAL_TAU, LARGEST_TAU = 1.5, 100


def initial_name(text: str) -> str:
    """One of `INITIALS`, in its standard spelling. A cognitive hierarchy's τ follows a colon."""
    name, colon, given = text.partition(":")
    name = pick(name, INITIALS, "initial")
    if not colon:
        return name
    try:
        tau = float(given)
    except ValueError:
        tau = math.nan
    if name != HIERARCHY or not 0 <= tau <= LARGEST_TAU:
        raise ValueError(
            f"Cannot read initial={text!r}. Only {HIERARCHY} takes a number, its τ from 0 to {LARGEST_TAU}, "
            f"as in '{HIERARCHY}:2'."
        )
    return name if tau == USUAL_TAU else f"{name}:{tau:.15g}"


def in_payoffs(initial: str | tuple[float, ...]) -> bool:
    """Whether the rule gives expected payoffs, which move with the payoffs' zero."""
    return isinstance(initial, str) and initial.startswith(HIERARCHY)


def in_logits(initial: str | tuple[float, ...]) -> bool:
    """Whether the rule gives λA(0), the logits of first-period play, which each subject's own λ then divides."""
    return initial in ("first-period", "beliefs")


def initial_attractions(initial: str | tuple[float, ...], counts: Floats, game: Game, role: str) -> Floats:
    """One value per strategy. `counts` are the role's first-period choices."""
    if isinstance(initial, str) and in_payoffs(initial):
        return expected_payoffs(game, cognitive_hierarchy(game, float(initial.partition(":")[2] or USUAL_TAU)))[role]
    if initial == "first-period":
        counts = counts + 0.5 * (counts == 0).any()
        return np.log(counts / counts.min())
    if initial == "beliefs":
        return _expected_payoffs(counts, np.unique(game.payoffs[role], axis=1))
    return np.zeros(len(counts)) if isinstance(initial, str) else np.array(initial, float)


def cognitive_hierarchy(game: Game, tau: float, highest: int | None = None) -> Mixtures:
    """Each role's play, over the levels up to `highest` in Poisson(τ) proportions (Camerer, Ho & Chong 2001).

    Level 0 chooses at random. Each higher level best-replies to the mixture of those below it, and splits ties.
    """
    levels = np.arange((int(tau + 10 * math.sqrt(tau) + 15) if highest is None else highest) + 1)
    weights = xlogy(levels, tau) - gammaln(levels + 1)
    mixtures = {role: np.full(len(own), 1 / len(own)) for role, own in game.strategies.items()}
    for share in np.exp(weights - np.logaddexp.accumulate(weights))[1:]:  # a level's, among those up to it
        for role, expected in expected_payoffs(game, mixtures).items():
            best = expected >= expected.max() - 1e-12 * np.abs(game.payoffs[role]).max()
            mixtures[role] = (1 - share) * mixtures[role] + share * best / best.sum()
    return mixtures


def _expected_payoffs(counts: Floats, payoffs: Floats) -> Floats:
    """The expected payoffs under the beliefs that best explain `counts` at λ = 1. The problem is concave."""
    situations, size = payoffs.shape[1], max(counts.sum(), 1) * (1 + np.ptp(payoffs))

    def loss(beliefs: Floats) -> tuple[float, Floats]:
        logs = log_softmax(payoffs @ beliefs)
        return -(counts @ logs) / size, -(counts - counts.sum() * np.exp(logs)) @ payoffs / size

    total = {"type": "eq", "fun": lambda beliefs: beliefs.sum() - 1, "jac": np.ones_like}
    options = {"ftol": 1e-14, "maxiter": 1000}
    even, limits = np.full(situations, 1 / situations), [(0, 1)] * situations
    return payoffs @ minimize(loss, even, jac=True, method="SLSQP", bounds=limits, constraints=total, options=options).x
