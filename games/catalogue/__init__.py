"""Games from the literature and the classroom, each with its source and what its strategies mean."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from games.catalogue.groups import (
    beauty_contest,
    continental_divide,
    market_entry,
    median_action,
    minimum_effort,
    public_goods,
    volunteers_dilemma,
)
from games.catalogue.pairs import (
    asymmetric_pennies,
    battle_of_the_sexes,
    centipede,
    chicken,
    matching_pennies,
    patent_race,
    prisoners_dilemma,
    rock_paper_scissors,
    selten_chmura,
    stag_hunt,
    travellers_dilemma,
)
from games.game import Game

__all__ = [
    "CATALOGUE",
    "FAMILIES",
    "Family",
    "asymmetric_pennies",
    "battle_of_the_sexes",
    "beauty_contest",
    "centipede",
    "chicken",
    "continental_divide",
    "market_entry",
    "matching_pennies",
    "median_action",
    "minimum_effort",
    "patent_race",
    "prisoners_dilemma",
    "public_goods",
    "rock_paper_scissors",
    "selten_chmura",
    "stag_hunt",
    "travellers_dilemma",
    "volunteers_dilemma",
]


class Family(NamedTuple):
    """Games that differ only in their numbers. `ewa games` lists them in one line, as `pattern`."""

    pattern: str
    title: str
    members: Mapping[str, Callable[[], Game]]


SELTEN_CHMURA = Family(
    "selten-chmura-N",
    "Selten & Chmura's games: N is 1 to 12",
    {f"selten-chmura-{number}": partial(selten_chmura, number) for number in range(1, 13)},
)
STAG_HUNTS = Family(
    "stag-hunt-qQ-rR",
    "Stag hunts: Q is 90, 80 or 60; R is 50, 25 or 15",
    {f"stag-hunt-q{q}-r{premium}": partial(stag_hunt, q, premium) for q in (90, 80, 60) for premium in (50, 25, 15)},
)
FAMILIES = (SELTEN_CHMURA, STAG_HUNTS)

CATALOGUE: dict[str, Callable[[], Game]] = {
    "asymmetric-pennies": asymmetric_pennies,
    "battle-of-the-sexes": battle_of_the_sexes,
    "beauty-contest": beauty_contest,
    "centipede": centipede,
    "chicken": chicken,
    "continental-divide": continental_divide,
    "market-entry": market_entry,
    "matching-pennies": matching_pennies,
    "median-action": median_action,
    "minimum-effort": minimum_effort,
    "patent-race": patent_race,
    "prisoners-dilemma": prisoners_dilemma,
    "public-goods": public_goods,
    "rock-paper-scissors": rock_paper_scissors,
    **SELTEN_CHMURA.members,
    "stag-hunt": partial(stag_hunt, 80, 50),
    **STAG_HUNTS.members,
    "travellers-dilemma": travellers_dilemma,
    "volunteers-dilemma": volunteers_dilemma,
}
