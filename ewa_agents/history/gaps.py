"""Which choices can be scored when the record lacks some of what a subject learned from.

A gap is a round that she took part in, but whose choice or situation is unknown. A choice is scored only if gaps are
at most 1 in 1 + RECOVERY_ROUNDS of her last k rounds, for every k. They then carry no more than that share of the
weight in any memory that favours recent rounds, so the rule needs no theory's parameters.
"""

import numpy as np
from numpy.typing import NDArray

from ewa_agents.history.history import History

RECOVERY_ROUNDS = 2  # the fewest that leave no bias in δ in benchmarks/gaps.py


def scored_choices(history: History, role: str, periods: tuple[int, int] | None = None) -> NDArray[np.bool_]:
    """[period, subject]: the role's choices that a model is judged on, within `periods` (first, last) from 1."""
    return scored_and_stale(history, role, periods)[0]


def scored_and_stale(
    history: History, role: str, periods: tuple[int, int] | None = None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Two masks of the role's choices within `periods`: the scored ones, and the stale ones, too soon after a gap."""
    free, (first, last) = history.free_choices(role), periods or (1, history.periods)
    free[: first - 1] = free[last:] = False
    chose, saw = history.choices >= 0, history.situations >= 0
    complete, stale = chose & saw, np.zeros_like(free)
    gaps = (chose | saw | (history.groups >= 0)) & ~complete
    if len(affected := np.flatnonzero(gaps.any(axis=0))):
        # Lindley's recursion: a gap adds RECOVERY_ROUNDS to a backlog, and a complete round takes 1 off, down to 0.
        total = (RECOVERY_ROUNDS * gaps[:-1, affected] - complete[:-1, affected]).cumsum(axis=0)
        stale[1:, affected] = total > np.minimum.accumulate(total.clip(max=0), axis=0)
    return free & ~stale, free & stale


def describe_stale(count: int) -> str:
    return f"Not scored: {count:,} choice(s) made soon after rounds whose outcome the data lack."
