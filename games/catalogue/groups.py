"""The catalogue's group games, in which players see a statistic of all choices."""

from games.game import Game

# A row for each choice and a column for each median, both from 1 to 14.
CONTINENTAL_DIVIDE = """
      45   49   52   55   56   55   46  -59  -88 -105 -117 -127 -135 -142
      48   53   58   62   65   66   61  -27  -52  -67  -77  -86  -92  -98
      48   54   60   66   70   74   72    1  -20  -32  -41  -48  -53  -58
      43   51   58   65   71   77   80   26    8   -2   -9  -14  -19  -22
      35   44   52   60   69   77   83   46   32   25   19   15   12   10
      23   33   42   52   62   72   82   62   53   47   43   41   39   38
       7   18   28   40   51   64   78   75   69   66   64   63   62   62
     -13   -1   11   23   37   51   69   83   81   80   80   80   81   82
     -37  -24  -11    3   18   35   57   88   89   91   92   94   96   98
     -65  -51  -37  -21   -4   15   40   89   94   98  101  104  107  110
     -97  -82  -66  -49  -31   -9   20   85   94  100  105  110  114  119
    -133 -117 -100  -82  -61  -37   -5   78   91   99  106  112  118  123
    -173 -156 -137 -118  -96  -69  -33   67   83   94  103  110  117  123
    -217 -198 -179 -158 -134 -105  -65   52   72   85   95  104  112  120
"""


def beauty_contest(group_size: int = 7, fraction: float = 0.7) -> Game:
    """Guess `fraction` times the group's mean, from 0 to 100.

    A prize for the closest guess is no function of the mean, so this game pays by distance instead.
    """
    source = (
        "After Ho, Camerer & Weigelt (1998), American Economic Review 88(4), "
        "who gave a prize to the closest guess; here everyone is paid by her distance"
    )

    def payoff(own: int, mean: float) -> float:
        return round(100 - abs(own - fraction * mean), 9)

    # The mean tells her the others' sum, and so all that matters: the feedback is full.
    return Game.from_statistic(
        payoff, range(101), group_size, "mean", "full", "Beauty contest", source
    ).with_description(
        f"Each names a number, and earns 100 less its distance from {fraction:g} times the group's mean."
    )


def continental_divide() -> Game:
    """A median game of seven players, with a poor equilibrium at 3 and a good one at 12."""
    source = "Van Huyck, Cook & Battalio (1997), as given by Camerer, Ho & Chong (2001), table 4"
    table = [row.split() for row in CONTINENTAL_DIVIDE.strip().splitlines()]

    def payoff(own: int, median: int) -> float:
        return float(table[own - 1][median - 1])

    game = Game.from_statistic(payoff, range(1, 15), 7, "median", "statistic", "Continental divide", source)
    return game.with_description(
        "Each picks a location and wants to be near the group's median: "
        "a median up to 7 draws the group to 3, and a higher one to 12, which pays nearly twice as much."
    )


def market_entry(group_size: int = 20, capacity: int = 11) -> Game:
    """Enter a market (1) or stay out (0). Entering pays more while there are fewer entrants than `capacity`."""
    source = (
        "After Sundali, Rapoport & Seale (1995), Organizational Behavior and Human Decision Processes 64, "
        f"who varied the capacity; here it is {capacity}"
    )

    def payoff(enters: int, entrants: int) -> float:
        return 1 + 2 * enters * (capacity - entrants)

    return Game.from_statistic(payoff, [0, 1], group_size, "sum", "statistic", "Market entry", source).with_description(
        f"Staying out (0) pays 1, and entering (1) pays 1 plus 2 for each of the market's {capacity} places "
        "that is left empty, or less 2 for each entrant too many."
    )


def median_action(group_size: int = 9) -> Game:
    """A coordination game that pays for a high median, and for being close to it."""
    source = "Van Huyck, Battalio & Beil (1991), Quarterly Journal of Economics 106(3)"

    def payoff(own: int, median: float) -> float:
        return (60 + 10 * median - 5 * (median - own) ** 2) / 100

    game = Game.from_statistic(payoff, range(1, 8), group_size, "median", "statistic", "Median action", source)
    return game.with_description(
        "Each picks a number and earns $0.60, plus $0.10 for each unit of the median, "
        "less $0.05 times her squared distance from it."
    )


def minimum_effort(group_size: int = 15) -> Game:
    """The weak-link game: everyone gains from the group's lowest effort, and pays for her own."""
    source = "Van Huyck, Battalio & Beil (1990), American Economic Review 80(1), whose large groups had 14 to 16"

    def payoff(own: int, lowest: int) -> float:
        return (60 + 20 * lowest - 10 * own) / 100

    game = Game.from_statistic(payoff, range(1, 8), group_size, "min", "statistic", "Minimum effort", source)
    return game.with_description(
        "Each chooses an effort and earns $0.60, plus $0.20 for each unit of the group's lowest effort, "
        "less $0.10 for each unit of her own."
    )


def public_goods(group_size: int = 4) -> Game:
    """A linear public-goods game with 20 tokens each and a marginal per-capita return of 0.4."""
    source = "Fehr & Gächter (2000), American Economic Review 90(4), without punishment"

    def payoff(own: int, total: int) -> float:
        return (200 - 10 * own + 4 * total) / 10

    game = Game.from_statistic(payoff, range(21), group_size, "sum", "statistic", "Public goods", source)
    return game.with_description(
        "Each gives some of her 20 tokens, keeps the rest, and earns 0.4 for each token that anyone gives."
    )


def volunteers_dilemma(group_size: int = 4) -> Game:
    """Everyone gains if at least one player pays the cost of volunteering."""
    source = "After Diekmann (1985), Journal of Conflict Resolution 29(4); the payoffs are conventional"

    def payoff(volunteers: int, anyone: int) -> float:
        return 10 * anyone - 4 * volunteers

    game = Game.from_statistic(payoff, [0, 1], group_size, "max", "statistic", "Volunteer's dilemma", source)
    return game.with_description(
        "Each volunteers (1) at a cost of 4 or waits (0), and everyone gains 10 if anyone volunteers."
    )
