"""Other theories of learning in JAX, as a capable researcher would write each by hand: the baselines to beat.

A theory is three functions on arrays whose last axis is the strategies: its first state, its logits, and its update.
`simulate_jax` and `fit_jax` do the work of their namesakes in `yardsticks.py`, in float64.
"""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

jax.config.update("jax_enable_x64", True)


class Theory(NamedTuple):
    start: object  # (p, table, attractions) -> state
    value: object  # (p, state) -> the attractions that λ multiplies, and what is added to the logit
    learn: object  # (p, table, state, chosen, faced, payoffs) -> state
    bounds: dict  # of its own parameters
    starts: list
    free_attractions: int  # of two


def _q_learn(p, table, a, chosen, faced, payoffs):
    return a + p["rate"] * chosen * (payoffs - a)


def _aspiration_learn(p, table, state, chosen, faced, payoffs):
    a, aspiration = state
    surprise = (chosen * payoffs).sum(-1, keepdims=True) - aspiration
    return p["memory"] * a + chosen * surprise, aspiration + p["pace"] * surprise


def _habit_start(p, table, a):
    n0 = p["n0"] if "n0" in p else p["eta"] / (1 - (1 - p["kappa"]) * p["phi"])
    return a, n0 * jnp.ones_like(a[..., :1]), jnp.zeros_like(a)


def _habit_learn(p, table, state, chosen, faced, payoffs):
    a, n, h = state
    after = (1 - p["kappa"]) * p["phi"] * n + 1
    a = (p["phi"] * n * a + jnp.where(chosen, 1.0, p["delta"]) * payoffs) / after
    return a, after, p["habit_decay"] * h + (1 - p["habit_decay"]) * chosen


def _pattern_start(p, table, a):
    last = jnp.zeros((*a.shape[:-1], table.shape[1]))
    return table.mean(1) + 0 * a, last[..., None] * last[..., None, :], last


def _pattern_learn(p, table, state, chosen, faced, payoffs):
    _, counts, last = state
    counts = jnp.asarray(p["phi"])[..., None] * counts + last[..., None] * faced[..., None, :]
    beliefs = (faced[..., None] * counts).sum(-2) + 1 / table.shape[1]
    return (beliefs[..., None, :] * table).sum(-1) / beliefs.sum(-1, keepdims=True), counts, faced


THEORIES = {
    "q-learning": Theory(
        lambda p, table, a: a, lambda p, a: (a, 0), _q_learn, {"rate": (0, 1)}, [(0.3,), (0.05,), (0.7,), (0.15,)], 2
    ),
    "ewa+habit": Theory(
        _habit_start,
        lambda p, state: (state[0], p["habit"] * state[2]),
        _habit_learn,
        dict(delta=(0, 1), phi=(0, 0.999), kappa=(0, 1), eta=(0, 1), habit=(-50, 50), habit_decay=(0, 0.999)),
        [
            (0.5, 0.85, 0.1, 0.5, 0.5, 0.1),
            (0.5, 0.85, 0.9, 0.5, 1, 0.9),
            (0.9, 0.7, 0.5, 0.1, 0, 0.5),
            (0.1, 0.95, 0.02, 0.9, 1, 0.5),
        ],
        1,
    ),
    "pattern-belief": Theory(
        _pattern_start,
        lambda p, state: (state[0], 0),
        _pattern_learn,
        {"phi": (0, 1)},
        [(0.9,), (0.5,), (0.99,), (0.2,)],
        0,
    ),
    "Aspiration": Theory(
        lambda p, table, a: (a, jnp.zeros_like(a[..., :1])),
        lambda p, state: (state[0], 0),
        _aspiration_learn,
        {"memory": (0, 1), "pace": (0, 1)},
        [(0.8, 0.2), (0.95, 0.05), (0.3, 0.1), (0.6, 0.7)],
        1,
    ),
}


@cache
def _compiled_simulation(name):
    theory = THEORIES[name]

    def run(tables, params, keys):
        shape, strategies = params["lam"].shape[1:], len(tables[0])
        roles = [{key: values[r, ..., None] for key, values in params.items()} for r in (0, 1)]
        seats = jnp.broadcast_to(jnp.arange(shape[1]), shape)

        def step(states, key):
            draw, match = jax.random.split(key)
            partner = jax.random.permutation(match, seats, axis=1, independent=True)
            choices = []
            for p, state, uniform in zip(roles, states, jax.random.uniform(draw, (2, *shape, 1)), strict=True):
                a, extra = theory.value(p, state)
                logits = p["lam"] * a + extra
                weight = jnp.cumsum(jnp.exp(logits - logits.max(-1, keepdims=True)), -1)
                choices.append((weight[..., :-1] < uniform * weight[..., -1:]).sum(-1))
            others = [
                jnp.take_along_axis(c, order, -1)
                for c, order in zip(choices[::-1], (partner, partner.argsort(-1)), strict=True)
            ]
            states = [
                theory.learn(
                    p, table, state, jax.nn.one_hot(own, strategies), jax.nn.one_hot(other, strategies), table.T[other]
                )
                for p, table, state, own, other in zip(roles, tables, states, choices, others, strict=True)
            ]
            return states, (jnp.stack(choices).astype(np.int8), partner.astype(np.int16))

        first = [
            theory.start(p, table, jnp.zeros((*shape, strategies))) for p, table in zip(roles, tables, strict=True)
        ]
        return jax.lax.scan(step, first, keys)[1]

    return jax.jit(run)


def simulate_jax(name, payoffs, params, periods, seed):
    """`params` maps each parameter to an array of shape (2 roles, sessions, subjects)."""
    keys = jax.random.split(jax.random.key(seed), periods)
    return jax.block_until_ready(_compiled_simulation(name)(payoffs, params, keys))


_NODE, _WEIGHT = np.polynomial.hermite_e.hermegauss(14)
_LOG_WEIGHT = np.log(np.outer(_WEIGHT, _WEIGHT).ravel() / _WEIGHT.sum() ** 2)
_COMMON_STARTS = [(-2.3, 0.5, 0.3), (-4, 0.5, 1), (-3, 0.8, 0.5), (-2, 0.3, 0.2)]


@cache
def _compiled_loss(name, mixed):
    """The vector is the theory's parameters, the free A(0) / 10, log λ, the sd of log λ, and the sd of α / 10."""
    theory = THEORIES[name]
    own, free = len(theory.bounds), theory.free_attractions

    def loss(x, table, chosen, faced, payoffs):
        p, rest = dict(zip(theory.bounds, x, strict=False)), x[own + free :]
        initial = jnp.concatenate([10 * x[own : own + free], jnp.zeros(2 - free)]) * jnp.ones(chosen.shape[1:])

        def step(state, played):
            a, extra = theory.value(p, state)
            extra = extra + 0 * a
            return theory.learn(p, table, state, *played), (a[:, 0] - a[:, 1], extra[:, 0] - extra[:, 1])

        z, extra = jax.lax.scan(step, theory.start(p, table, initial), (chosen, faced, payoffs))[1]
        sign = chosen[..., 0] - chosen[..., 1]
        if not mixed:
            return jnp.logaddexp(0, -sign * (jnp.exp(rest[0]) * z + extra)).sum()
        lam, alpha = jnp.exp(rest[0] + rest[1] * _NODE.repeat(14)), 10 * rest[2] * np.tile(_NODE, 14)
        given = -jnp.logaddexp(0, -sign[..., None] * (lam * (z[..., None] + alpha) + extra[..., None])).sum(0)
        return -jax.nn.logsumexp(given + _LOG_WEIGHT, axis=1).sum()

    return jax.jit(jax.value_and_grad(loss))


def fit_jax(name, table, own, other, mixed):
    """The highest log likelihood of (subject, period) choices between two strategies, from four starts."""
    theory, loss, kept = THEORIES[name], _compiled_loss(name, mixed), 3 if mixed else 1
    data = [jnp.asarray(values) for values in (table, np.eye(2)[own.T], np.eye(2)[other.T], table.T[other.T])]
    bounds = [*theory.bounds.values(), *[(-30, 30)] * theory.free_attractions, *[(-9, 4), (0, 3), (0, 10)][:kept]]
    starts = [
        (*a, *[0.5] * theory.free_attractions, *b[:kept]) for a, b in zip(theory.starts, _COMMON_STARTS, strict=True)
    ]
    runs = [
        minimize(lambda x: tuple(map(np.asarray, loss(x, *data))), x, jac=True, method="L-BFGS-B", bounds=bounds)
        for x in starts
    ]
    return -float(min(run.fun for run in runs))
