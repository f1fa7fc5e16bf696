"""The `mixed` log likelihood on dense grids, with none of the estimator's integration.

For each subject and each of many evenly spaced values of log λ, the lasting effects are summed over a product grid.
That grid is laid over their posterior given λ, which has one mode. Half as many points a side find it.
"""

from functools import cache, partial

import numpy as np
from numba import njit
from scipy.special import logsumexp

from ewa_agents.runtime.processes import process_pool

SIDES = {1: 200, 2: 80, 3: 30, 4: 16}  # points a side, by the number of effects
SHARPEST = 1e9  # a higher λ chooses no differently, and only adds rounding errors
NEGLIGIBLE = 14  # how far a value of λ may lie below the best, in log density


def log_likelihood(result):
    """At the estimates of a `mixed` fit to one game, with no gaps, by a logit learner with or without a habit."""
    subjects, states = result.replay_columns()
    params, periods = result.params, slice(result.specification.periods[0] - 1, result.specification.periods[1])
    attractions = states["attraction"][:, periods]
    offsets = params["habit"] * states["recent"][:, periods] if "habit" in params else 0 * attractions
    return summed(attractions, offsets, result.history.choices[periods, subjects].T, params)


def summed(attractions, offsets, choices, params):
    """The logits are λ (attractions + effects) + offsets, each [subject, period, strategy]."""
    work = partial(one_subject, params["lam"], params["lam_sd"], effects_of(params, attractions.shape[2]))
    with process_pool() as pool:
        return sum((pool.map if pool else map)(work, attractions, offsets, choices))


def effects_of(params, count):
    """[dimension, strategy]: what one standard deviation adds to each attraction."""
    if "effect_sd" in params:  # independent for each strategy, of which a common shift has no effect
        return np.linalg.svd(np.eye(count) - 1 / count)[2][:-1] * params["effect_sd"] / np.sqrt(2)
    place = np.linspace(-1, 1, count)
    return np.array([params["effect_sd[slope]"] * place / 2, params["effect_sd[hump]"] * (1 - place**2)])


def one_subject(median, spread, effects, attractions, offsets, choices):
    def on_grid(z, centre, root, side):
        """The log of the integral given λ, and the effects' mean and the root of their covariance."""
        points, log_weights = grid(len(effects), side)
        lam, values = min(median * np.exp(spread * z), SHARPEST), centre + points @ root.T
        terms = log_weights - np.einsum("kd,kd->k", values, values) / 2 + np.linalg.slogdet(root)[1] - z**2 / 2
        terms += given(lam * (attractions + centre @ effects) + offsets, points @ (lam * root.T @ effects), choices)
        weights = np.exp(terms - terms.max())
        total, weights = terms.max() + np.log(weights.sum()), weights / weights.sum()
        shift = weights @ points
        covariance = ((points - shift).T * weights) @ (points - shift) + 0.02 * np.eye(len(effects))
        return total, centre + root @ shift, root @ np.linalg.cholesky(covariance)

    step, side = min(0.2, 0.15 / max(spread, 1e-9)), SIDES[len(effects)]
    found, centre, root = {}, np.zeros(len(effects)), np.eye(len(effects))
    for z in np.arange(-7, 7, step):
        density, centre, root = found[z] = on_grid(z, centre, root, side // 2)
        if density < (highest := max(own[0] for own in found.values())) - 3 * NEGLIGIBLE:
            break
    terms = [on_grid(z, *own[1:], side)[0] for z, own in found.items() if own[0] > highest - NEGLIGIBLE]
    return logsumexp(terms) + np.log(step) - (len(effects) + 1) / 2 * np.log(2 * np.pi)


@cache
def grid(dimensions, side):
    """The trapezoidal rule in t, for x = 1.5 sinh t, out to eight standard deviations."""
    line, spacing = np.linspace(-2.4, 2.4, side, retstep=True)
    t = line[np.indices((side,) * dimensions).reshape(dimensions, -1).T]
    t = t[np.linalg.norm(1.5 * np.sinh(t), axis=1) < 8.2]
    return 1.5 * np.sinh(t), np.log(1.5 * np.cosh(t) * spacing).sum(axis=1)


@njit(fastmath=True, cache=True)
def given(logits, shifts, choices):
    """The log likelihood of the choices, for each row of `shifts` added to the `logits` [period, strategy]."""
    (periods, count), found = logits.shape, np.zeros(len(shifts))
    tops, totals = np.array([row.max() for row in logits]), np.empty(periods)
    weights, counts = np.exp(logits.T - tops).copy(), np.bincount(choices, minlength=count)
    chosen = sum([logits[t, choices[t]] - tops[t] for t in range(periods)])
    for k, shift in enumerate(shifts):
        top, totals[:], product, found[k] = shift.max(), 0, 1.0, chosen
        for j in range(count):  # exp(logit + shift) is a product, which spares most of the exponentials
            factor = np.exp(shift[j] - top)
            found[k] += counts[j] * (shift[j] - top)
            for t in range(periods):
                totals[t] += weights[j, t] * factor
        for t in range(periods):
            if totals[t] > 1e-100:
                product *= totals[t]
            else:  # it may have underflowed
                highest = -1e300
                for j in range(count):
                    highest = max(highest, logits[t, j] + shift[j])
                total = 0.0
                for j in range(count):
                    if logits[t, j] + shift[j] > highest - 40:
                        total += np.exp(logits[t, j] + shift[j] - highest)
                found[k] -= highest - tops[t] - top + np.log(total)
            if not 1e-150 < product < 1e150:
                found[k], product = found[k] - np.log(product), 1.0
        found[k] -= np.log(product)
    return found
