"""Numbers that describe play, worked out alike for the data and for each simulated repeat of the experiment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from ewa_agents.transitions import strategy_values
from games.expectations import regrets

MAX_SHARES = 8  # strategies whose shares are listed. With more than 4 that are numbers, the mean choice stands in


class Statistic(NamedTuple):
    treatment: str
    name: str
    is_share: bool = True


class PlayStatistics:
    """Computes the statistics of the `counted` choices [period, subject] in one treatment.

    Early and late are the first and the last third of the periods.
    """

    def __init__(self, history: History, role: str, treatment: str, counted: NDArray[np.bool_]) -> None:
        game, labels = history.games[treatment], history.games[treatment].strategies[role]
        self.treatment, self.counted, self.best = treatment, counted, regrets(game, role) == 0
        known = (history.situations >= 0) & (history.choices >= 0)
        self.answered = counted & known
        self.follows = counted[1:] & (history.choices[:-1] >= 0)
        self.follows &= (history.parts[1:] == history.parts[:-1]) & (history.treatments[1:] == history.treatments[:-1])
        self.informed = self.follows & known[:-1]

        periods = np.flatnonzero(counted.any(axis=1))
        third, rounds = -(-len(periods) // 3), np.arange(len(counted))[:, None]
        self.thirds = {"early": counted & (rounds <= periods[third - 1]), "late": counted & (rounds >= periods[-third])}
        self.values = strategy_values(game, role) if len(labels) > 4 else None
        commonest = np.argsort(-np.bincount(history.choices[counted], minlength=len(labels)), kind="stable")
        self.shown = {j: labels[j] for j in ([0] if len(labels) == 2 else sorted(commonest[:MAX_SHARES].tolist()))}

    def __call__(self, choices: Codes, situations: Codes, interactive: bool) -> dict[Statistic, float]:
        """Coordination is left out unless play is `interactive`, since recorded partners cannot answer."""
        found: dict[tuple[str, bool], float] = {}
        for when, mask in self.thirds.items():
            made = choices[mask]
            if self.values is None:
                found |= {(f"{when} share of {label}", True): np.mean(made == j) for j, label in self.shown.items()}
            else:
                found[f"{when} mean choice", False] = self.values[made].mean()
                found[f"{when} spread of choices", False] = self.values[made].std()
        if self.follows.any():
            repeats, steps = self.follows & (choices[1:] == choices[:-1]), self.follows.sum(axis=0)
            found["switching", True] = 1 - repeats.sum() / steps.sum()
            found["spread of switching", False] = (repeats.sum(axis=0)[steps > 0] / steps[steps > 0]).std()
            found["longest run", False] = 1 + _longest_runs(repeats)[steps > 0].mean()
        if self.informed.any():
            replies = self.best[choices[1:][self.informed], situations[:-1][self.informed]]
            found["best replies", True] = replies.mean()
        if interactive and self.answered.any():
            found["coordination", True] = self.best[choices[self.answered], situations[self.answered]].mean()
        return {Statistic(self.treatment, *key): float(value) for key, value in found.items()}


def _longest_runs(flags: NDArray[np.bool_]) -> Codes:
    """The most True values in a row in each column."""
    counts = flags.cumsum(axis=0)
    return (counts - np.maximum.accumulate(counts * ~flags, axis=0)).max(axis=0)
