"""The catalogue's games of two players."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from games.game import Game
from games.names import Label, pick

WILCOX = "Wilcox (2006), Econometrica 74(5)"
VON_NEUMANN = "von Neumann & Morgenstern (1944), Theory of Games and Economic Behavior"
CONVENTIONAL = "the payoffs are conventional"

# The row player's table, then the column player's.
SELTEN_CHMURA = {
    1: ([[10, 0], [9, 10]], [[8, 18], [9, 8]]),
    2: ([[9, 0], [6, 8]], [[4, 13], [7, 5]]),
    3: ([[8, 0], [7, 10]], [[6, 14], [7, 4]]),
    4: ([[7, 0], [5, 9]], [[4, 11], [6, 2]]),
    5: ([[7, 0], [4, 8]], [[2, 9], [5, 1]]),
    6: ([[7, 1], [3, 8]], [[1, 7], [5, 0]]),
    7: ([[10, 4], [9, 14]], [[12, 22], [9, 8]]),
    8: ([[9, 3], [6, 11]], [[7, 16], [7, 5]]),
    9: ([[8, 3], [7, 13]], [[9, 17], [7, 4]]),
    10: ([[7, 2], [5, 11]], [[6, 13], [6, 2]]),
    11: ([[7, 2], [4, 10]], [[4, 11], [5, 1]]),
    12: ([[7, 3], [3, 10]], [[3, 9], [5, 0]]),
}


def _symmetric(name: str, source: str, strategies: Sequence[Label], payoffs: ArrayLike) -> Game:
    return Game.from_tables({"player": strategies}, {"player": payoffs}, name=name, source=source)


def _two_roles(name: str, source: str, rows: Sequence[str], columns: Sequence[str], *tables: list[list[int]]) -> Game:
    payoffs = dict(zip(("row", "column"), tables, strict=True))
    return Game.from_tables({"row": rows, "column": columns}, payoffs, name=name, source=source)


def asymmetric_pennies() -> Game:
    """Wilcox's matching pennies, in which one of the row player's two wins pays 19 and the other 1."""
    tables = [[19, 0], [0, 1]], [[0, 1], [1, 0]]
    game = _two_roles("Asymmetric matching pennies", f"{WILCOX}, figure 1", ["up", "down"], ["left", "right"], *tables)
    return game.with_description(
        "Row wins if up meets left, which pays her most, or if down meets right, and column wins otherwise."
    )


def battle_of_the_sexes() -> Game:
    """Both players want to coordinate, and each prefers another of the two pure equilibria."""
    source, outings = f"After Luce & Raiffa (1957), Games and Decisions; {CONVENTIONAL}", ["ballet", "fight"]
    game = _two_roles("Battle of the sexes", source, outings, outings, [[2, 0], [0, 1]], [[1, 0], [0, 2]])
    return game.with_description(
        "Each chooses where to spend the evening: both want to meet, but row prefers the ballet and column the fight."
    )


def centipede() -> Game:
    """Nagel and Tang's centipede game in strategic form. Players are shown only their own payoff."""
    at_node = np.array(
        [
            [4, 2, 8, 3, 16, 6, 32, 11, 64, 22, 128, 44, 256],
            [1, 5, 2, 11, 4, 22, 8, 45, 16, 90, 32, 180, 64],
        ]
    )
    odd, even = range(1, 14, 2), range(2, 15, 2)
    tables = at_node[:, np.minimum.outer(odd, even) - 1]
    source = "Nagel & Tang (1998), as given by Ho, Wang & Camerer (2008), Economic Journal 118, figure 1"
    return Game.from_tables(
        {"odd": odd, "even": even}, {"odd": tables[0], "even": tables[1]}, "own-payoff", "Centipede", source
    ).with_description(
        "Each names the move at which she would take the larger share of a growing pot, and the lower number ends play."
    )


def chicken() -> Game:
    """A symmetric game in which each player does best by doing the opposite of the other."""
    source = f"After Rapoport & Chammah (1966), American Behavioral Scientist 10(3); {CONVENTIONAL}"
    return _symmetric("Chicken", source, ["swerve", "straight"], [[6, 2], [7, 0]]).with_description(
        "Two drivers race at each other: going straight wins if the other swerves, and is a crash if she does not."
    )


def matching_pennies() -> Game:
    """The zero-sum game whose only equilibrium is to mix evenly."""
    sides, tables = ["heads", "tails"], ([[1, -1], [-1, 1]], [[-1, 1], [1, -1]])
    return _two_roles("Matching pennies", f"{VON_NEUMANN}; {CONVENTIONAL}", sides, sides, *tables).with_description(
        "Each shows one side of a coin: row wins if the sides match, and column if they differ."
    )


def patent_race() -> Game:
    """An all-pay contest for a prize of 10, between firms with budgets of 4 and 5."""
    source = "After Rapoport & Amaldoss (2000), Journal of Economic Behavior & Organization 42(4)"
    weak, strong = np.ogrid[:5, :6]
    payoffs = {"weak": 4 - weak + 10 * (weak > strong), "strong": 5 - strong + 10 * (strong > weak)}
    game = Game.from_tables({"weak": range(5), "strong": range(6)}, payoffs, name="Patent race", source=source)
    return game.with_description(
        "Each invests part of a budget, 4 for the weak firm and 5 for the strong, and keeps the rest; "
        "a strictly higher investment wins 10."
    )


def prisoners_dilemma() -> Game:
    """The prisoner's dilemma with Axelrod's payoffs 5, 3, 1 and 0."""
    source = "The payoffs of Axelrod (1984), The Evolution of Cooperation"
    return _symmetric("Prisoner's dilemma", source, ["cooperate", "defect"], [[3, 0], [5, 1]]).with_description(
        "To defect pays more whatever the other does, yet two who cooperate earn more than two who defect."
    )


def rock_paper_scissors() -> Game:
    """The symmetric zero-sum game of three strategies, each of which beats the one before."""
    hands, payoffs = ["rock", "paper", "scissors"], [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    return _symmetric("Rock-paper-scissors", f"{VON_NEUMANN}; {CONVENTIONAL}", hands, payoffs).with_description(
        "Each shows a hand: paper beats rock, scissors beat paper, and rock beats scissors."
    )


def selten_chmura(number: int) -> Game:
    """One of Selten and Chmura's twelve 2 × 2 games, whose only equilibrium is mixed.

    Games 1 to 6 have a constant sum, and games 7 to 12 have the same best replies without one.
    """
    tables = SELTEN_CHMURA[pick(number, SELTEN_CHMURA, "game of Selten & Chmura")]
    source = f"Selten & Chmura (2008), American Economic Review 98(3), game {number}, at second hand"
    game = _two_roles(f"Selten & Chmura's game {number}", source, ["up", "down"], ["left", "right"], *tables)
    return game.with_description(
        "Row wants up to meet left or down to meet right, and column wants the opposite, so each must keep the other "
        "guessing."
    )


def stag_hunt(percent: int, premium: int) -> Game:
    """A stag hunt in which stag is the best reply once `percent` of the others choose it.

    `premium` is the optimisation premium R, which scales the cost of a mistake.
    """
    both_hare = percent * premium / 100
    source = f"{WILCOX}, figures 2 and 3" + {
        60: "; q* = 0.6 is inferred from the text",
        80: ", after Battalio, Samuelson & Van Huyck (2001)",
    }.get(percent, "")
    payoffs: list[list[float]] = [[45, 0], [45 + both_hare - premium, both_hare]]
    game = _symmetric(f"Stag hunt, q* = {percent / 100}, R = {premium}", source, ["stag", "hare"], payoffs)
    return game.with_description(
        "Hunting the stag pays best if the other joins in and nothing if she does not, while a hare needs no help."
    )


def travellers_dilemma(reward: float = 50) -> Game:
    """Two claims from 80 to 200. Both get the lower one, and the higher claimant pays the other `reward`."""
    source = f"Capra, Goeree, Gomez & Holt (1999), American Economic Review 89(3), who varied R; here it is {reward:g}"
    claims = np.arange(80, 201)
    own, other = claims[:, None], claims
    payoffs = np.minimum(own, other) + reward * np.sign(other - own)
    return _symmetric("Traveller's dilemma", source, claims.tolist(), payoffs).with_description(
        "Each claims a sum for lost luggage and both are paid the lower claim, "
        f"after which the higher claimant pays the other {reward:g}."
    )
