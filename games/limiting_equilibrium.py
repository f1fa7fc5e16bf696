"""One Nash equilibrium of any game: the limit of the logit QRE as λ grows (McKelvey & Palfrey 1995)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from games.arrays import Floats
from games.expectations import Mixtures, largest_regret, regrets, situation_probabilities
from games.game import Game
from games.quantal_response import is_traceable, trace_branch

NEGLIGIBLE = 1e-6  # a probability or a gain that the end of the branch cannot tell from 0


def limiting_equilibrium(game: Game) -> Mixtures:
    """The equilibrium at the end of the principal branch. With one role it is symmetric.

    A game that is too large to trace is solved on a few strategies, to which better replies are added until there are
    none: the double oracle method (McMahan, Gordon & Blum 2003).
    """
    if is_traceable(game):
        mixtures = _polished(game, {role: path[-1] for role, path in trace_branch(game).mixtures.items()})
        if max(gains.max() for gains in _gains(game, mixtures).values()) > NEGLIGIBLE:
            raise ValueError(f"Payoffs in {game.name!r} so nearly tie that no equilibrium was found. Round them.")
        return mixtures
    data, kept = game.to_dict(), {role: np.arange(1) for role in game.roles}
    data["payoffs"] = {role: np.array(table) for role, table in data["payoffs"].items()}
    while is_traceable(part := _restricted(data, kept)):
        mixtures = {role: np.zeros(len(labels)) for role, labels in game.strategies.items()}
        for role, mixture in limiting_equilibrium(part).items():
            mixtures[role][kept[role]] = mixture
        better = {role: _better_replies(gains, kept[role]) for role, gains in _gains(game, mixtures).items()}
        if not any(map(len, better.values())):
            return mixtures
        kept = {role: np.union1d(own, better[role]) for role, own in kept.items()}
    raise ValueError(f"{game.name!r} is too large for a mixed equilibrium to be found. Use fewer strategies.")


def _restricted(data: Mapping[str, Any], kept: Mapping[str, NDArray[np.intp]]) -> Game:
    """The game whose `to_dict` is `data`, with only these strategies."""
    strategies = {role: [data["strategies"][role][k] for k in own] for role, own in kept.items()}
    payoffs = {}
    for role, table in data["payoffs"].items():
        counts = data.get("players") or dict.fromkeys(kept, table.ndim // len(kept))
        axes = [kept[role]] if "group" in data else [own for name, own in kept.items() for _ in range(counts[name])]
        payoffs[role] = table[np.ix_(*axes)]
    return Game.from_dict({**data, "strategies": strategies, "payoffs": payoffs})


def _better_replies(gains: Floats, kept: NDArray[np.intp]) -> NDArray[np.intp]:
    """The best few, so that the restricted game grows geometrically."""
    better = np.flatnonzero(gains > gains[kept].max() + 1e-10)
    return better[np.argsort(-gains[better], kind="stable")[: 1 + len(kept) // 4]]


def _gains(game: Game, mixtures: Mixtures) -> Mixtures:
    """What each strategy earns above its role's mixture, in units of the largest regret."""
    unit = largest_regret(game)
    losses = {role: regrets(game, role) @ situation_probabilities(game, role, mixtures) / unit for role in game.roles}
    return {role: lost @ mixtures[role] - lost for role, lost in losses.items()}


def _polished(game: Game, rough: Mixtures) -> Mixtures:
    """The branch ends at a finite λ. This solves for exact indifference among the strategies that it leaves in use."""
    from scipy.optimize import least_squares
    from scipy.special import softmax

    start, ends = np.concatenate(list(rough.values())), np.cumsum([len(own) for own in rough.values()])[:-1]
    used = start > NEGLIGIBLE

    def mixtures(logits: Floats) -> Mixtures:
        every = np.full(len(used), -np.inf)
        every[used] = logits
        return {role: softmax(own) for role, own in zip(game.roles, np.split(every, ends), strict=True)}

    def gains(mixtures: Mixtures) -> Floats:
        return np.concatenate(list(_gains(game, mixtures).values()))

    solved = least_squares(lambda logits: gains(mixtures(logits))[used], np.log(start[used]), gtol=1e-15, max_nfev=30)
    return min(mixtures(solved.x), rough, key=lambda candidate: gains(candidate).max())
