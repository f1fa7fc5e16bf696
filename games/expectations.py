"""Each strategy's expected payoff when the other players mix independently."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from games.arrays import Floats
from games.game import Game
from games.names import pick
from games.situations import Encoding, ascending_tuples

Mixtures = dict[str, Floats]


def expected_payoffs(game: Game, mixtures: Mapping[str, ArrayLike]) -> Mixtures:
    """{role: each strategy's expected payoff}, when every other player draws from her role's mixture."""
    given = per_strategy(game, mixtures, "probabilities")
    for role in game.roles:
        if role not in given or abs(given[role].sum() - 1) > 1e-6:
            raise ValueError(f"The role {role!r} needs a probability for each strategy, and they must add up to 1.")
    scaled = {role: mixture / mixture.sum() for role, mixture in given.items()}
    return {role: game.payoffs[role] @ situation_probabilities(game, role, scaled) for role in game.roles}


def per_strategy(game: Game, given: Mapping[str, ArrayLike], what: str) -> Mixtures:
    """`given` as {role: array}, checked to have a number of at least 0 for each strategy. Errors call it `what`."""
    if not isinstance(given, Mapping):
        raise ValueError(f"Give {what} by role, as in {{{game.roles[0]!r}: [...]}}.")
    checked = {pick(role, game.roles, "role"): np.asarray(values, float) for role, values in given.items()}
    for role, values in checked.items():
        if values.shape != (len(game.strategies[role]),) or not (np.isfinite(values) & (values >= 0)).all():
            raise ValueError(
                f"The {what} of {role!r} must be a number of at least 0 for each of {game.strategies[role]}."
            )
    return checked


def situation_probabilities(game: Game, role: str, mixtures: Mapping[str, Floats]) -> Floats:
    """The chance of each situation [..., situation] that `role` faces, from mixtures [..., strategy].

    In a group game it is worked out from the statistic's distribution, without listing the profiles.
    """
    if game.statistic is not None and game.group_size > 2:
        of_group = _of_order_statistics if game.encoding.ranks else _of_sums
        return of_group(game.encoding, mixtures[role], game.group_size - 1)
    others = list(game.positions)
    others.remove(role)
    joint = mixtures[others[0]]
    for other in others[1:]:
        joint = (joint[..., :, None] * mixtures[other][..., None, :]).reshape(*joint.shape[:-1], -1)
    return joint


def _of_sums(encoding: Encoding, mixture: Floats, others: int) -> Floats:
    """The mixture convolved with itself once for each other member."""
    from scipy import fft

    length = fft.next_fast_len(len(encoding.lookup), real=True)
    single = np.zeros((*mixture.shape[:-1], length))
    single[..., encoding.weights[0]] = mixture
    return fft.irfft(fft.rfft(single) ** others, length)[..., reachable_sums(encoding)].clip(0)


def reachable_sums(encoding: Encoding) -> NDArray[np.intp]:
    """The sum of the others' weights in each situation."""
    return np.flatnonzero(np.diff(encoding.lookup, prepend=-1))


def _of_order_statistics(encoding: Encoding, mixture: Floats, others: int) -> Floats:
    """The joint law of up to three consecutive order statistics of the others' choices."""
    from scipy.special import betainc, gammaln, xlogy

    at = mixture[..., encoding.weights[0].argsort()]
    at_most, at_least = at.cumsum(-1).clip(1e-300, 1), at[..., ::-1].cumsum(-1)[..., ::-1].clip(1e-300, 1)
    tuples = ascending_tuples(at.shape[-1], encoding.ranks)
    before, after = encoding.first_rank, others - encoding.first_rank - encoding.ranks
    tied = tuples[0] == tuples[-1]

    # Where they differ, so many choose at most the lowest and so many at least the highest, with enough of
    # each exactly there. One more may lie between.
    apart = tuples[:, ~tied]
    low, middle, high = apart[0], apart[encoding.ranks // 2], apart[-1]
    lows, highs = (apart == low).sum(0), (apart == high).sum(0)
    below, above = before + lows, after + highs
    ways = gammaln(others + 1) - gammaln(below + 1) - gammaln(above + 1)
    split = xlogy(below, at_most[..., low]) + xlogy(above, at_least[..., high])
    probabilities = np.zeros((*at.shape[:-1], len(tied)))
    probabilities[..., ~tied] = (
        np.exp(ways + split + xlogy(others - below - above, at[..., middle]))
        * betainc(lows, before + 1, (at / at_most).clip(0, 1)[..., low])
        * betainc(highs, after + 1, (at / at_least).clip(0, 1)[..., high])
    )
    # Ties take what is left of the first one's own law.
    first = np.diff(betainc(before + 1, others - before, at_most), prepend=0)
    probabilities[..., tied] = first - np.add.reduceat(probabilities, np.flatnonzero(tied), axis=-1)
    return probabilities.clip(0)


def regrets(game: Game, role: str) -> Floats:
    """[own, situation]: how far each payoff falls short of the best reply's. Equilibria depend on nothing else."""
    payoffs = game.payoffs[role]
    short = payoffs.max(axis=0) - payoffs
    return np.where(short <= 1e-13 * np.abs(payoffs).max(axis=0), 0.0, short)  # a tie, but for rounding


def largest_regret(game: Game) -> float:
    """The natural unit of the game's payoffs, and so of 1/λ. It is 1 where choices make no difference."""
    return float(max(regrets(game, role).max() for role in game.roles)) or 1.0
