"""The rules for guessing foregone payoffs, as tables that serve every kind of game."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ewa_agents.kernels.lanes import WIDTH
from ewa_agents.kernels.rounds import Guesses
from games import Game
from games.arrays import Floats
from games.feedback import Information, full_information
from games.names import pick

Guess = tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]


def _last(payoffs: Floats, seen: Information) -> Guess:
    """What the strategy earned when last played: `rounds.recall` fills in the unknown cells."""
    return seen.signal, seen.average, ~seen.known


def _clairvoyant(payoffs: Floats, seen: Information) -> Guess:
    """What the strategy would really have earned."""
    return _average(payoffs, full_information(payoffs))


def _average(payoffs: Floats, seen: Information) -> Guess:
    """The mean of the distinct payoffs that fit what the player was shown."""
    return seen.signal, seen.average, np.zeros_like(seen.known)


_RULES = {"last": _last, "clairvoyant": _clairvoyant, "average": _average}
FOREGONE_RULES = tuple(_RULES)


@lru_cache(maxsize=8)
def tabulate_guesses(games: tuple[Game, ...]) -> Guesses:
    """Every rule's estimates in every round that these games allow."""
    tables = np.zeros((len(games), len(games[0].roles), len(_RULES)), np.uint32)
    rows, estimates, cells, used = [], [], 0, 0
    for g, r, k in np.ndindex(tables.shape):
        game, role = games[g], games[g].roles[r]
        if k > 0 and game.feedback == "full":  # nothing is guessed, so the rules agree
            tables[g, r, k] = tables[g, r, 0]
            continue
        signal, payoffs, from_memory = _RULES[FOREGONE_RULES[k]](game.payoffs[role], game.information[role])
        rows.append((used + signal * payoffs.shape[1]).astype(np.uint32).ravel())
        estimates.append(np.array([payoffs, from_memory], float).reshape(2, -1))
        tables[g, r, k], cells, used = cells, cells + signal.size, used + payoffs.size
    # Kernels read as many estimates as the widest role has, and several at a time.
    estimates.append(np.zeros((2, WIDTH + max(map(len, games[0].strategies.values())))))
    situations = np.array([[table.shape[1] for table in game.payoffs.values()] for game in games], np.uint32)
    payoffs, remembered = np.concatenate(estimates, axis=1)
    return Guesses(
        tables, situations, np.concatenate(rows), payoffs, remembered, all(game.feedback == "full" for game in games)
    )


@lru_cache(maxsize=8)
def rules_with_memory(game: Game) -> list[int]:
    """The numbers of the rules that, in this game, recall earlier payoffs."""
    tables = [(table, game.information[role]) for role, table in game.payoffs.items() if game.feedback != "full"]
    return [k for k, rule in enumerate(_RULES.values()) if any(rule(*table)[2].any() for table in tables)]


def rule_numbers(foregone: str | Sequence[str], size: int) -> NDArray[np.intp]:
    """The number of one rule, or of one for each of `size` agents."""
    names, which = np.unique(np.asarray(foregone, str), return_inverse=True)
    if which.shape != (size,) and not isinstance(foregone, str):
        raise ValueError(f"foregone names {which.size} rules for {size} agents. Give one, or one for each agent.")
    numbers = [FOREGONE_RULES.index(pick(str(name), FOREGONE_RULES, "foregone-payoff rule")) for name in names]
    return np.array(numbers)[which]


def guesses_in(game: Game, role: str, rule: str, choice: int) -> tuple[Guesses, NDArray[np.uint32]]:
    """The game's guesses, and the row of them that applies in each situation after this choice."""
    guesses, situations = tabulate_guesses((game,)), game.payoffs[role].shape[1]
    start = guesses.tables[0, game.roles.index(role), FOREGONE_RULES.index(rule)] + choice * situations
    return guesses, guesses.rows[start : start + situations]


def situations_alike(game: Game, role: str, rule: str, choice: int, situation: int) -> Floats:
    """`Outcome.faced`: equal weights, which sum to 1, on the situations that she cannot tell from the true one."""
    rows = guesses_in(game, role, rule, choice)[1]
    return (rows == rows[situation]) / (rows == rows[situation]).sum()
