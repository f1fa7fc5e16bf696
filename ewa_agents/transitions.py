"""How a choice changes after each kind of round (Ho, Wang & Camerer 2008, Tables 3 and 4 and figure 3).

Where two roles choose numbers that never tie, as in the centipede game, the lower number takes and the higher passes.
In other games a round is judged by the best reply to what the others did, whether or not the player was shown it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import period_offset
from games import Game
from games.arrays import Floats
from games.expectations import regrets
from games.names import whole_number


def transition_tables(
    history: History, role: str | None = None, probabilities: Floats | None = None
) -> dict[str, pd.DataFrame]:
    """For each kind of round, the share of each next choice (columns) after each choice (rows), and the row's `total`.

    `probabilities` [period, subject, strategy], as from a fit's `predict()`, take the place of the next choices.
    """
    steps, tables = _Steps.of(history, role, probabilities), {}
    labels = history.game.strategies[steps.role]
    for number, kind in enumerate(steps.kinds):
        here = steps.after == number
        counts, totals = np.zeros((len(labels),) * 2), np.bincount(steps.choices[here], minlength=len(labels))
        if probabilities is None:
            np.add.at(counts, (steps.choices[here], steps.following[here]), 1)
        else:
            np.add.at(counts, steps.choices[here], steps.following[here])
        tables[kind] = pd.DataFrame(counts, pd.Index(labels, name="choice"), pd.Index(labels, name="next choice"))
        tables[kind] = tables[kind].div(totals, axis=0)
        tables[kind].insert(len(labels), "total", totals, allow_duplicates=True)
    return tables


def transition_shares(
    history: History, role: str | None = None, probabilities: Floats | None = None, block: int | None = None
) -> pd.DataFrame:
    """The share of next choices that go `up`, stay the `same` and go `down` after each kind of round, and the `total`.

    Strategies that have no order `switch` or stay the `same`. With `block`, there is a row for every so many periods
    too, labelled by their middle.
    """
    steps = _Steps.of(history, role, probabilities)
    values = strategy_values(history.game, steps.role)
    places = np.arange(len(history.game.strategies[steps.role])) if values is None else values
    moves = {"same": np.equal} | ({"switch": np.not_equal} if values is None else {"up": np.greater, "down": np.less})
    before = places[steps.choices]
    frame = pd.DataFrame(
        {
            name: moved(places[steps.following], before)
            if probabilities is None
            else (steps.following * moved(places, before[:, None])).sum(axis=1)
            for name, moved in moves.items()
        }
    )
    keys = [pd.Series(pd.Categorical.from_codes(steps.after, steps.kinds), name="after")]
    if block is not None:
        start = steps.periods // whole_number(block, "block") * block
        middles = (start + 1 + np.minimum(start + block, history.periods)) / 2
        keys.append(pd.Series(middles + period_offset(history), name="period"))
    groups = frame.groupby(keys, observed=True)
    return groups.mean().assign(total=groups.size())


def strategy_values(game: Game, role: str) -> Floats | None:
    """The role's strategies as numbers, or None where they are names or mere positions 0, 1, …"""
    labels = game.strategies[role]
    positions = game.statistic is None and labels == tuple(range(len(labels)))
    return None if positions or any(isinstance(label, str) for label in labels) else np.array(labels, float)


@dataclass(frozen=True)
class _Steps:
    """Each pair of consecutive choices in one part, the first with a known outcome and the second freely made."""

    role: str
    kinds: tuple[str, ...]
    after: Codes  # the kind of the first round
    choices: Codes
    following: np.ndarray  # the second choice, or its probabilities
    periods: Codes  # of the second choice, from 0

    @classmethod
    def of(cls, history: History, role: str | None, probabilities: Floats | None) -> "_Steps":
        role = history.pick_role(role)
        expected = (*history.choices.shape, len(history.game.strategies[role]))
        if probabilities is not None and np.shape(probabilities) != expected:
            raise ValueError(f"probabilities must have shape {expected}. Use the predict() of a fit to {role!r}.")
        made = (history.choices >= 0) & history.in_role(role)
        pairs = (made & (history.situations >= 0))[:-1] & (made & history.scored)[1:]
        period, subject = np.nonzero(pairs & (history.parts[:-1] == history.parts[1:]))
        choices, situations = history.choices[period, subject], history.situations[period, subject]
        after = np.zeros(len(period), np.intp)
        for number, game in enumerate(history.games.values()):
            kinds, table = _kinds_of_round(game, role)
            here = history.treatments[period, subject] == number
            after[here] = table[choices[here], situations[here]]
        following = (history.choices if probabilities is None else probabilities)[period + 1, subject]
        return cls(role, kinds, after, choices, following, period + 1)


def _kinds_of_round(game: Game, role: str) -> tuple[tuple[str, ...], Codes]:
    """Their names, and the kind of each [own, situation]."""
    own, best = strategy_values(game, role), regrets(game, role) == 0
    if own is None:
        return ("a best reply", "a worse reply"), 1 - best
    if len(game.roles) == 2:
        other = strategy_values(game, game.roles[1 - game.roles.index(role)])
        if other is not None and not np.isin(own, other).any() and own.min() < other.max() and other.min() < own.max():
            return ("taking", "passing"), (own[:, None] > other).astype(np.intp)
    highest = np.where(best, own[:, None], -np.inf).max(axis=0)
    return ("too low a choice", "a best reply", "too high a choice"), np.where(best, 1, 2 * (own[:, None] > highest))
