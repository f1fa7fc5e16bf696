"""Points and weights for an integral over standard normal variables.

One or two dimensions take Gauss–Hermite quadrature. More take importance sampling on a spherical–radial rule, which is
rotated at random, but always in the same way, for each subject.
"""

from functools import cache, reduce

import numpy as np
from scipy.special import fdtri, logsumexp, roots_hermitenorm

from ewa_agents.history.history import Codes
from ewa_agents.kernels.lanes import WIDTH
from games.arrays import Floats

LEVELS = 6
MAX_NODES = 100_000
_ORDERS = {1: (7, 13, 25, 49, 97, 193), 2: (7, 11, 17, 27, 41, 65)}
_DIRECTIONS_AT_ONCE = 128  # a finer rule is made of rotated copies of these
_DEGREES_OF_FREEDOM = 8


def is_stochastic(dimensions: int) -> bool:
    """Whether the rule for so many dimensions is the rotated one."""
    return dimensions > max(_ORDERS)


@cache
def adaptive_rule(dimensions: int, level: int) -> tuple[Floats, Floats]:
    """Points and log weights to be centred on a subject's posterior, each level finer than the last."""
    if is_stochastic(dimensions):
        return spherical_radial(dimensions, (16 if dimensions <= 8 else 32) * 4**level)
    points, log_weights = gauss_hermite(dimensions, _ORDERS[dimensions][level])
    matter = log_weights - 0.5 * (points**2).sum(axis=1) > -9 - 5 * 1.6**level  # the far corners add nothing
    return points[matter], log_weights[matter]


@cache
def gauss_hermite(dimensions: int, order: int) -> tuple[Floats, Floats]:
    """The product rule. The weights leave out exp(−z²/2), which the kernel applies where the node ends up."""
    if order**dimensions > MAX_NODES or order > 300:
        raise ValueError(f"{order} nodes in each of {dimensions} dimensions are too many. Leave nodes out, to adapt.")
    nodes, weights = roots_hermitenorm(order)
    points = nodes[np.indices((order,) * dimensions).reshape(dimensions, order**dimensions).T]
    log_weights = reduce(np.add.outer, [np.log(weights / weights.sum()) + nodes**2 / 2] * dimensions, np.zeros(1))
    return np.ascontiguousarray(points), log_weights.ravel()


def trapezoidal(count: int) -> tuple[Floats, Floats]:
    """Evenly spaced points on a line, which suit a posterior that is cut off on one side better than Gauss's do."""
    points, spacing = np.linspace(-1.1, 1.1, count, retstep=True)
    return np.sqrt(count) * points[:, None], np.full(count, np.log(spacing * np.sqrt(count / (2 * np.pi))))


def rotated(roots: Floats, turns: Codes) -> Floats:
    """The same covariances' roots, each with the rotation that `turns` numbers."""
    table = rotations(roots.shape[-1])
    return roots @ table[turns % len(table)]


@cache
def rotations(dimensions: int) -> Floats:
    """Rotating each subject's points another way makes their errors cancel across subjects, not add up."""
    return np.linalg.qr(np.random.default_rng(0).normal(size=(257, dimensions, dimensions)))[0]


def frames_of(centres: Floats, roots: Floats, log_weights: Floats) -> Floats:
    """`Nodes.frames`, from arrays [lane, frame]."""
    frames = np.dstack([centres, roots.reshape(*log_weights.shape, -1), log_weights])
    return np.ascontiguousarray(frames.reshape(-1, WIDTH, *frames.shape[1:]).transpose(0, 2, 3, 1))


def sobol_points(dimensions: int, count: int) -> Floats:
    """Fixed points in the unit cube, in pairs that mirror each other."""
    from scipy.stats import qmc

    half = qmc.Sobol(dimensions, rng=0).random(count // 2).clip(1e-12, 1 - 1e-12)
    return np.concatenate([half, 1 - half])


@cache
def spherical_radial(dimensions: int, pairs: int) -> tuple[Floats, Floats]:
    """Pairs of opposite points, at evenly spaced quantiles of the radius of a multivariate t.

    Student's tails, because a posterior's are as wide as the prior's wherever the likelihood flattens. Rotating the
    points leaves their radii as they are, so any unevenness in those would bias every subject's integral alike.
    """
    freedom = max(_DEGREES_OF_FREEDOM, dimensions)  # heavy tails on many axes waste most points
    radii = np.sqrt(dimensions * fdtri(dimensions, freedom, (np.arange(pairs) + 0.5) / pairs))
    log_weights = (freedom + dimensions) / 2 * np.log1p(radii**2 / freedom)
    # Rescale the weights so that a normal posterior comes out exactly.
    log_weights -= logsumexp(log_weights - radii**2 / 2) + np.log(2)
    copies = max(1, pairs // _DIRECTIONS_AT_ONCE)
    shells = radii[copies // 2 :: copies]
    directions = _even_directions(dimensions, shells, np.exp(log_weights[copies // 2 :: copies] - shells**2 / 2))
    turns = np.linalg.qr(np.random.default_rng(1).normal(size=(copies, dimensions, dimensions)))[0]
    points = (directions @ turns).swapaxes(0, 1).reshape(pairs, dimensions) * radii[:, None]
    return np.concatenate([points, -points]), np.tile(log_weights, 2)


def _even_directions(dimensions: int, radii: Floats, weights: Floats) -> Floats:
    """A direction for each radius, so that those of like radius come near to being a spherical design of degree 5.

    Such a design minimises the sums of the second and fourth powers of its cosines, which is done by gradient descent.
    """
    neighbours = np.exp(-(((radii[:, None] - radii) / 1.5) ** 2) / 2) * weights**0.7 * radii**2
    np.fill_diagonal(neighbours, 0)
    neighbours /= neighbours.sum(axis=1, keepdims=True)
    directions = np.random.default_rng(0).normal(size=(len(radii), dimensions))
    for _ in range(100):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        cosines = directions @ directions.T
        push = (neighbours * cosines * (1 + 2 * cosines * cosines)) @ directions
        directions -= 0.6 * (push - directions * (push * directions).sum(axis=1, keepdims=True))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
