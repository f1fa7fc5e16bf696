"""Finding each subject's posterior, so that her nodes can be put where it is.

It is approximated by a normal distribution with mean `centre` and covariance `root @ root.T`, improved step by step.
In a few dimensions a step matches the moments that the nodes themselves give, which suits a skewed posterior. In many,
too few nodes of a coarse rule carry any weight for that, and Newton's method takes over. There the posterior is mostly
near normal, because most dimensions are shifts of attractions, in which the log likelihood is concave.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from games.arrays import Floats

MAX_STEPS = 30  # towards the posteriors
REACH = 3**0.5  # of Newton's probes, in standard deviations: the three-point Gauss–Hermite rule
TRUST = 15.0  # in log likelihood: the spread among those probes at which the first step is still taken in full
RESTLESS = 0.02  # in a large sample some posteriors have two peaks, and their frames never stop moving
WIDEST = 2.0  # no posterior is taken to be wider than this, where the prior's width is 1

# From z [subject, point, dimension], the log posterior [subject, point] and its slopes, shaped like z.
LogPosterior = Callable[[Floats], tuple[Floats, Floats]]


class Posteriors(NamedTuple):
    centres: Floats  # [subject, dimension]
    roots: Floats  # [subject, dimension, dimension]
    settled: bool = False  # whether the last step changed little


def priors(subjects: int, dimensions: int) -> Posteriors:
    return Posteriors(np.zeros((subjects, dimensions)), np.tile(np.eye(dimensions), (subjects, 1, 1)))


def can_match_moments(dimensions: int, nodes: int) -> bool:
    """Whether a stochastic rule has enough nodes to estimate a covariance."""
    return nodes >= 5 * dimensions**2


def match_moments(old: Posteriors, moments: Floats) -> Posteriors:
    """`moments` is [subject, (mean of z, then each row of the mean of z zᵀ), dimension]."""
    means, inverse = moments[:, 0], np.linalg.inv(old.roots)
    shifts = inverse @ (means - old.centres)[:, :, None]
    covariances = inverse @ (moments[:, 1:] - means[:, :, None] * means[:, None, :]) @ inverse.mT
    # A posterior narrower than the nodes' spacing seems to be a point, so shrink towards it by steps.
    spreads, axes = np.linalg.eigh(covariances + 0.25 * shifts * shifts.mT)
    return _moved(old, shifts, spreads.clip(0.16, 9), axes)


def newton_step(old: Posteriors, log_posterior: LogPosterior, step: int) -> Posteriors:
    """With the slope and the curvature averaged over probes, a step each way along every axis.

    Early steps are damped where the probes' heights differ widely. A full step there would overshoot into a region
    that the subject's choices rule out, and shrink her nodes to a point from which they take long to recover.
    """
    axes = REACH * np.eye(old.centres.shape[1])
    heights, slopes = log_posterior(old.centres[:, None] + np.vstack([0 * axes[0], axes, -axes]) @ old.roots.mT)
    trust = TRUST * 1.3**step
    rates = trust / np.maximum(heights.max(axis=1) - heights.mean(axis=1), trust)[:, None]
    slopes = slopes @ old.roots * rates[:, None]
    ahead, behind = np.split(slopes[:, 1:], 2, axis=1)
    curvature = (behind - ahead) / (2 * REACH)
    sizes, axes = np.linalg.eigh((curvature + curvature.mT) / 2)
    sizes += 1 - rates
    shifts = axes @ (axes.mT @ slopes.mean(axis=1)[:, :, None] / sizes.clip(1)[:, :, None])
    shifts /= np.maximum(np.abs(shifts).max(axis=1, keepdims=True) / 1.5, 1)
    # Short of the full change, since a wider frame finds more curvature and a narrower one less.
    return _moved(old, shifts, sizes.clip(0.25) ** -0.7, axes)


def better_of(old: Posteriors, new: Posteriors, gains: Floats) -> Posteriors:
    """A subject keeps her old nodes if they gave a clearly higher log likelihood, since the new have lost a mode."""
    lost = gains < -0.5
    return Posteriors(np.where(lost, old.centres, new.centres), np.where(lost[:, :, None], old.roots, new.roots))


def _moved(old: Posteriors, shifts: Floats, spreads: Floats, axes: Floats) -> Posteriors:
    """The step is given in the old frame, where a posterior that has been found has mean 0 and covariance I."""
    roots = old.roots @ np.linalg.cholesky((axes * spreads[:, None, :]) @ axes.mT)
    roots /= np.maximum(np.linalg.norm(roots, axis=2, keepdims=True) / WIDEST, 1)
    moved = np.maximum(np.abs(shifts).max(axis=(1, 2)), np.abs(np.log(spreads)).max(axis=1) / 2)
    settled = (moved > 0.9).mean() < RESTLESS and moved.mean() < 0.35
    return Posteriors(old.centres + (old.roots @ shifts)[:, :, 0], roots, settled)
