"""A game's payoffs as a table that a student can read."""

from math import ceil, isqrt
from typing import NamedTuple

import numpy as np

from ewa_lab.dashboard.figures import figure
from games import Game

MAX_CELLS = 2_500


class PayoffTable(NamedTuple):
    caption: str
    rows: list[str]
    columns: list[str]
    cells: list[list[str]]


def payoff_table(game: Game) -> PayoffTable:
    """A table of more than `MAX_CELLS` cells is thinned to evenly spaced rows and columns."""
    first, *others = game.positions
    rows, left_out = list(map(str, game.strategies[first])), False
    if game.statistic:
        values, table = game.payoffs_by_statistic()
        if table.size > MAX_CELLS and 1 < (whole := values == values.round()).sum() < len(values):
            values, table, left_out = values[whole], table[:, whole], True
        tables, columns = [table], [figure(value, 6) for value in values]
        caption = f"Your payoff. Rows: your choice. Columns: the {game.statistic} of all {game.group_size} choices."
    else:
        symmetric = len(game.roles) == 1
        tables = [game.table(role) for role in game.roles]
        tables += [tables[0].T] * (symmetric and game.group_size == 2)
        labels = [game.strategies[role] for role in others]
        columns = [" & ".join(str(labels[k][j]) for k, j in enumerate(at)) for at in np.ndindex(tables[0].shape[1:])]
        tables = [table.reshape(len(rows), -1) for table in tables]
        caption = (
            f"Rows: your choice. Columns: the others'. Cells: your payoff{', then theirs' * (len(tables) > 1)}."
            if symmetric
            else f"Rows: {first}. Columns: {' & '.join(others)}. Cells: payoffs of {', '.join(game.roles)}."
        )
    down = ceil(len(rows) / isqrt(MAX_CELLS))
    across = max(down, ceil(len(columns) * len(rows[::down]) / MAX_CELLS))
    caption += " Only some are shown." * (left_out or across > 1)
    cells = [
        ["" if np.isnan(cell[0]) else ", ".join(figure(payoff, 6) for payoff in cell) for cell in row]
        for row in np.stack(tables, axis=-1)[::down, ::across]
    ]
    return PayoffTable(caption, rows[::down], columns[::across], cells)
