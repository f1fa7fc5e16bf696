"""What the controls describe: a game, its players, and how they are matched."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

from ewa_agents import EWAAgent, Part, Population, Scenario, populations_from_table
from ewa_agents.kernels.matching import MATCHINGS
from ewa_agents.play.matchings import Matching
from ewa_agents.play.networks import SHAPES, Shape
from ewa_agents.populations.tables import USUAL_SIZE
from ewa_lab.dashboard.players import WILCOX, PlayerType, PopulationTable
from ewa_lab.dashboard.published_games import marked_if_edited
from ewa_lab.dashboard.theories import Theory, can_play
from games import Game
from games.names import whole_number

MAX_PLAYERS, MAX_ROLES, MAX_STRATEGIES, MAX_SESSION = 400, 4, 128, 1_000_000_000
WILCOX_SIZE = 40
MATCHING_NAMES = (*MATCHINGS, *SHAPES)


def check_can_be_shown(game: Game) -> None:
    if len(game.roles) > MAX_ROLES or max(map(len, game.strategies.values())) > MAX_STRATEGIES:
        raise ValueError(
            f"The dashboard shows at most {MAX_ROLES} roles of {MAX_STRATEGIES} strategies. Use `ewa simulate`."
        )


def matching_title(matching: Matching) -> str:
    """Its name, and any options that are not the defaults."""
    if not isinstance(matching, Shape):
        return str(matching)
    return ", ".join([matching.name, *(f"{key} {value:g}" for key, value in changed_options(matching).items())])


def changed_options(shape: Shape) -> dict[str, Any]:
    return {key: value for key, value in shape.options if value != SHAPES[shape.name][key]}


@dataclass(frozen=True, eq=False)
class Setup:
    """Each role has one type of player or two, and `share` of its `size` players are of the second.

    `from_file` is a scenario's own population, which stands until a preset is chosen. A scenario's `parts` take the
    place of `game` and `matching`, which are then the first one's.
    """

    game: Game
    players: Mapping[str, tuple[PlayerType, ...]]
    size: int
    matching: Matching = "random"
    seed: int = 1
    session: int = 1
    periods: int = 50
    from_file: Any = None
    wilcox_size: int = WILCOX_SIZE
    share: float = 0.5
    parts: tuple[Part, ...] = ()

    @classmethod
    def for_game(cls, game: Game, size: int = USUAL_SIZE, theories: Sequence[Theory] = (), **settings: Any) -> Self:
        """At least `size` in each role and enough to fill two groups, of the first of `theories` that can play."""
        check_can_be_shown(game)
        members = game.positions.count(game.roles[0])
        groups = max(ceil(size / members), 1 + (2 * game.group_size <= MAX_PLAYERS))
        theory = next((theory for theory in theories if can_play(theory, game)), EWAAgent)
        players = {role: (PlayerType.usual(theory, game, role),) for role in game.roles}
        return cls(marked_if_edited(game), players, groups * members, **settings)

    def has_shape_of(self, game: Game) -> bool:
        """Whether `game` differs from this one only in its names, payoffs and feedback."""
        shapes = [
            (one.group_size, *one.players.values(), *map(len, one.strategies.values())) for one in (game, self.game)
        ]
        return shapes[0] == shapes[1]

    def with_game(self, game: Game) -> Self:
        players = dict(zip(game.roles, self.players.values(), strict=True))
        return self.with_rules(game=marked_if_edited(game, self.game), players=players)

    def with_rules(self, **changes: Any) -> Self:
        """Change the `game`, for one of the same shape, or the `matching`."""
        if self.parts:
            raise ValueError("Each part has its own game and matching. Change them in the scenario's file.")
        return replace(self, **changes)

    def with_size(self, size: int) -> Self:
        return replace(self, wilcox_size=size) if self._seats_wilcox else replace(self, size=size)

    def with_players(self, roles: Iterable[str], kind: int, change: Callable[[PlayerType, str], PlayerType]) -> Self:
        """Change these roles' first or second type, in those that have it."""
        players = dict(self.players)
        for role in roles:
            players[role] = tuple(change(own, role) if k == kind else own for k, own in enumerate(players[role]))
        return replace(self, players=players, from_file=None)

    def with_second(self, roles: Iterable[str], theory: Theory | None) -> Self:
        """A second type starts from the first one's values."""
        players = dict(self.players)
        for role in roles:
            first, last = players[role][0], players[role][-1]
            players[role] = (
                (first, replace(last, base=theory, add_ons=(), published="", edits={})) if theory else (first,)
            )
        return replace(self, players=players)

    def sizes(self, role: str) -> list[int]:
        """The number of players of each type, which is at least one."""
        size = self.wilcox_size if self._seats_wilcox else self.size  # that of the first role
        size = size * self.game.players.get(role, 1) // self.game.players.get(self.game.roles[0], 1)
        if len(self.players[role]) == 1:
            return [size]
        if size < 2:
            raise ValueError("Two theories need at least two players in a role. Seat more.")
        second = min(max(round(self.share * size), 1), size - 1)
        return [size - second, second]

    def title_of(self, role: str) -> str:
        return "From the file" if self.from_file is not None else " & ".join(own.title for own in self.players[role])

    @property
    def tables(self) -> dict[str, list[PopulationTable]]:
        """Each role's types as scenario tables. Unlike a file's, their `preset` may be a class."""
        return {
            role: [{"size": n} | own.table(self.game, role) for own, n in zip(types, self.sizes(role), strict=True)]
            for role, types in self.players.items()
        }

    @cached_property
    def scenario(self) -> Scenario:
        if whole_number(self.session, "The session") > MAX_SESSION:
            raise ValueError(f"The session must be at most {MAX_SESSION:,}, not {self.session:,}.")
        populations = self._populations()
        # Before a network of that size is built.
        if (players := sum(kind.size for kinds in populations.values() for kind in kinds)) > MAX_PLAYERS:
            raise ValueError(
                f"The dashboard seats at most {MAX_PLAYERS} players, not {players:,}. "
                "Seat fewer, or use `ewa simulate`."
            )
        return Scenario(
            self.parts or self.game, populations, matching="random" if self.parts else self.matching, seed=self.seed
        )

    def _populations(self) -> dict[str, list[Population]]:
        if self.from_file is not None:
            return populations_from_table(self.from_file, self.game)
        return {
            role: [kind for table in tables for kind in populations_from_table({}, self.game, table)[role]]
            for role, tables in self.tables.items()
        }

    @property
    def _seats_wilcox(self) -> bool:
        return any(types[0].published in WILCOX for types in self.players.values())
