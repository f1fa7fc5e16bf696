"""Posteriors that no one normal distribution fits, described slice by slice along the dimension that moves λ.

λ multiplies the lasting effects. So a subject who repeats herself is explained by a low λ with large effects, or by a
high λ with effects in a narrow range: her posterior is a curved funnel, often with two modes. Given λ it is log-concave
in the effects, and has a good normal approximation.
"""

from typing import NamedTuple

import numpy as np

from estimation.likelihood.centring import (
    MAX_STEPS,
    LogPosterior,
    can_match_moments,
    newton_step,
    priors,
)
from estimation.likelihood.quadrature import rotated, spherical_radial
from ewa_agents.history.history import Codes
from games.arrays import Floats

LOWEST = -7.0  # where the first slice lies, in the prior's standard deviations
FIRST_STEP, LONGEST_STEP, MAX_SLICES = 0.5, 1.0, 200
USUAL_CHANGE, MOST_CHANGE = 0.7, 1.3  # from one slice to the next, in its own standard deviations
DEPTH = 20.0  # in log density: no valley between two modes is taken to be deeper
FLATTENING = 0.6  # slices are spread by this power of the density, which gives the tails more than their share


class Slices(NamedTuple):
    """Each array begins [subject, slice]. The centres and roots are those of the other dimensions."""

    places: Floats
    log_densities: Floats  # of the marginal posterior, but for a constant
    centres: Floats
    roots: Floats


def trace_slices(log_posterior: LogPosterior, axis: int, dimensions: int, signs: Floats, turns: Codes) -> Slices:
    """From a low λ upwards, matching each slice's moments on nodes that are extrapolated from the last.

    `signs` say which way along `axis` each subject's λ rises. As in solving a differential equation, a step
    that changes too much is taken again at a shorter length.
    """

    def at(places: Floats) -> LogPosterior:
        def given(others: Floats) -> tuple[Floats, Floats]:
            heights, slopes = log_posterior(np.insert(others, [axis], (signs * places)[:, None, None], axis=2))
            return heights, np.delete(slopes, axis, axis=2)

        return given

    places, first = np.full(len(turns), LOWEST), priors(len(turns), dimensions - 1)
    for step in range(MAX_STEPS):
        if (first := newton_step(first, at(places), step)).settled:
            break
    here = Slices(places, *_matched(at(places), first.centres, first.roots, turns)[:3])
    steps, drifts, rises = np.full(len(turns), FIRST_STEP), np.zeros_like(here.centres), -places
    found, highest, refusals = [here], here.log_densities, np.zeros(len(turns))
    while (going := here.log_densities > highest - DEPTH).any() and len(found) < MAX_SLICES:
        places, centres = here.places + steps, here.centres + steps[:, None] * drifts
        *matched, change = _matched(at(places), centres, here.roots, turns + 37 * len(found))
        ahead, expected = Slices(places, *matched), rises * steps
        rise = ahead.log_densities - here.log_densities
        change = np.maximum(change, np.abs(rise - expected) / (2 + np.abs(expected) / 2))
        taken = going & ((change < MOST_CHANGE) | (refusals >= 3))
        drifts[taken], rises[taken] = ((ahead.centres - here.centres) / steps[:, None])[taken], (rise / steps)[taken]
        here = Slices(*(np.where(taken, new.T, old.T).T for new, old in zip(ahead, here, strict=True)))
        found, highest, refusals = [*found, here], np.maximum(highest, here.log_densities), ~taken * (refusals + 1)
        steps = (steps * USUAL_CHANGE / change.clip(0.4, 2)).clip(0.005, LONGEST_STEP)
    places, log_densities, centres, roots = (np.stack(part, axis=1) for part in zip(*found, strict=True))
    return Slices(signs[:, None] * places, log_densities - highest[:, None], centres, _triangular(roots))


def at_quantiles(slices: Slices, quantiles: Floats) -> Slices:
    """The slices at `quantiles` [subject, slice] of the flattened marginal, each with the density it was drawn from."""
    heights, widths = np.exp(FLATTENING * slices.log_densities.clip(-DEPTH)), np.abs(np.diff(slices.places))
    masses = widths * (heights[:, :-1] + heights[:, 1:]) / 2  # the density is linear between two slices
    total, each = masses.sum(axis=1, keepdims=True), np.arange(len(masses))[:, None]
    below = masses.cumsum(axis=1) - masses
    k = np.array([own.searchsorted(wanted) for own, wanted in zip(below, quantiles * total, strict=True)]) - 1
    rest, low, high = (quantiles * total - below[each, k]) / widths[each, k], heights[each, k], heights[each, k + 1]
    height = np.sqrt(low**2 + 2 * (high - low) * rest)
    share = 2 * rest / (low + height)

    def between(values: Floats) -> Floats:
        return values[each, k] + ((values[each, k + 1] - values[each, k]).T * share.T).T

    return Slices(between(slices.places), np.log(height / total), between(slices.centres), between(slices.roots))


def _matched(given: LogPosterior, centres: Floats, roots: Floats, turns: Codes) -> tuple[Floats, ...]:
    """A slice's log mass, centre and root, by importance sampling from a guess, and by how much the guess was off."""
    dimensions, roots = centres.shape[1], 1.1 * rotated(roots, turns)
    pairs = next(2**k for k in range(3, 20) if can_match_moments(dimensions, 2 ** (k + 1)))
    points, log_weights = spherical_radial(dimensions, pairs)
    terms = np.nan_to_num(given(centres[:, None] + points @ roots.mT)[0] + log_weights, nan=-1e100, neginf=-1e100)
    weights = np.exp(terms - terms.max(axis=1, keepdims=True))
    log_masses = terms.max(axis=1) + np.log(weights.sum(axis=1)) + np.linalg.slogdet(roots)[1]
    weights /= weights.sum(axis=1, keepdims=True)
    shifts = (weights @ points)[:, :, None]
    covariances = (weights[:, :, None] * points).mT @ points - shifts * shifts.mT
    # Where a few nodes carry all the weight the posterior seems to be a point, so shrink towards it by steps.
    doubt = 2 / (2 + 1 / (weights**2).sum(axis=1))
    covariances += doubt[:, None, None] * (0.4 * np.eye(dimensions) - covariances) + 0.25 * shifts * shifts.mT
    factors = np.linalg.cholesky(covariances)
    stretches = np.log(1.1 * np.diagonal(factors, axis1=1, axis2=2))
    change = np.max([np.abs(shifts).max(axis=(1, 2)), 2 * np.abs(stretches).max(axis=1), 3.5 * doubt], axis=0)
    return log_masses, centres + (roots @ shifts)[:, :, 0], roots @ factors, change


def _triangular(roots: Floats) -> Floats:
    """The Cholesky factors, which can be interpolated, of covariances that may be too ill-conditioned to form."""
    lower = np.linalg.qr(roots.mT)[1].mT
    return lower * np.sign(np.diagonal(lower, axis1=-2, axis2=-1))[..., None, :]
