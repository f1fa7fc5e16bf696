"""A role's choices through games whose strategies may differ, numbered by their labels."""

import numpy as np

from ewa_agents.history.codes import Codes, compact_type
from ewa_agents.history.history import History
from games.names import Label


def pooled_choices(history: History, role: str) -> tuple[list[Label], Codes]:
    """The role's strategies over all the games, and each choice's position among them [period, subject], or −1."""
    owns = [game.strategies.get(role, ()) for game in history.games.values()]
    numbers = {label: k for k, label in enumerate(dict.fromkeys(label for own in owns for label in own))}
    choices, free = history.choices, history.free_choices(role)
    if len(set(owns)) > 1:
        table = np.zeros((len(owns), len(numbers)), compact_type(len(numbers)))
        for row, own in zip(table, owns, strict=True):
            row[: len(own)] = [numbers[label] for label in own]
        choices = table[history.treatments, choices * free]
    return list(numbers), np.where(free, choices, -1)


def counts_by_period(choices: Codes, strategies: int) -> Codes:
    """How often each strategy was chosen, [period, strategy]."""
    return np.array([np.bincount(row[row >= 0], minlength=strategies) for row in choices]).reshape(-1, strategies)
