"""A game: who plays, what they may choose, what it pays, and what they are shown."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from games.arrays import Floats
from games.display import format_group_table, format_profile_tables
from games.feedback import FEEDBACK, Information, full_information, partial_information
from games.names import Label, canonical, pick, whole_number
from games.situations import (
    MAX_CELLS,
    MAX_GROUP_SIZE,
    MAX_PLAYERS,
    STATISTICS,
    Encoding,
    check_cells,
    encode_roles,
    encode_statistic,
)

MAX_PAYOFF = 1e100


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """A game in strategic form. Build one with `from_arrays`, `from_tables`, `from_statistic` or `load_game`.

    A situation is one number for all that the other players did: with two players, the opponent's choice.

    strategies: {role: the labels of its strategies}.
    payoffs: {role: its table [own strategy, situation]}. Learning sees nothing else of the game.
    feedback: what a player is shown after a round: "full", "own-payoff" or, in a group game, "statistic".
    statistic: in a group game, the "min", "max", "median", "sum" or "mean" of the choices, on which payoffs depend.
    """

    name: str
    strategies: Mapping[str, tuple[Label, ...]]
    payoffs: Mapping[str, Floats]
    group_size: int
    encoding: Encoding
    feedback: str = "full"
    source: str = ""
    statistic: str | None = None
    statistics: Floats | None = None  # [own, situation], in group games
    # What the strategies mean. It is no rule of the game, so `==` and `to_dict` pass over it.
    description: str = field(default="", compare=False)
    # How many of a group have each role, if one of several roles has more than one. The encoding reflects it.
    players: Mapping[str, int] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "feedback", pick(self.feedback, FEEDBACK, "feedback"))
        if self.feedback == "statistic" and self.statistic is None:
            raise ValueError("feedback='statistic' is for group games. A payoff table takes 'full' or 'own-payoff'.")
        for role, table in self.payoffs.items():
            if not (usable := np.abs(table) <= MAX_PAYOFF).all():
                own, situation = np.argwhere(~usable)[0]
                raise ValueError(
                    f"The payoff of {role!r} for strategy {self.strategies[role][own]!r} is {table[own, situation]}. "
                    "Every payoff must be a finite number (not NaN or infinite)."
                )
            table.flags.writeable = False

    @classmethod
    def from_arrays(
        cls, A: ArrayLike, B: ArrayLike | None = None, feedback: str = "full", name: str = "Two-player game"
    ) -> Self:
        """A bimatrix game as in Nashpy, both arrays indexed [row, column]. With `A` alone it is symmetric."""
        tables = {"player": A} if B is None else {"row": A, "column": B}
        first = _numbers(A, next(iter(tables)))
        if first.ndim != 2:
            raise ValueError(f"A must be a table with rows and columns, but it has {first.ndim} dimensions.")
        strategies = {role: range(count) for role, count in zip(tables, first.shape, strict=False)}
        return cls.from_tables(strategies, tables, feedback, name)

    @classmethod
    def from_tables(
        cls,
        strategies: Mapping[str, Iterable[Label]],
        payoffs: Mapping[str, ArrayLike],
        feedback: str = "full",
        name: str = "Game",
        source: str = "",
        players: Mapping[str, int] | None = None,
    ) -> Self:
        """A game of any number of players, each role's table having one axis per role, in the order of `strategies`.

        With one role the game is symmetric: the first axis is the player's own choice, the rest are the others'.
        `players={"weak": 2}` gives a role several players, and as many axes. Its table is that of the first of them.
        """
        labels = {role: _labels(given, role) for role, given in strategies.items()}
        if not labels or len({canonical(role) for role in labels}) < len(labels):
            raise ValueError("A game needs at least one role, and each role needs a name of its own.")
        counts = _counts(players or {}, labels)
        _table_shape(labels, counts)
        tables = {pick(role, labels, "role"): _numbers(table, role) for role, table in payoffs.items()}
        if missing := [role for role in labels if role not in tables]:
            raise ValueError(f"The role {missing[0]!r} has strategies and no payoffs. Give each role a table.")
        if len(labels) == 1:
            counts = {role: max(2, counts[role] if players else table.ndim) for role, table in tables.items()}
        positions, shape = _positions(counts), _table_shape(labels, counts)
        for role, table in tables.items():
            if table.shape != shape:
                raise ValueError(
                    f"The payoffs of {role!r} have shape {table.shape}, but the strategies call for {shape}: "
                    "a row for each strategy of the first role and a column for each of the second."
                )
            _check_anonymous(table, role, positions)
        axes = {role: positions.index(role) for role in labels}
        flat = {role: np.moveaxis(tables[role], axis, 0).reshape(shape[axis], -1) for role, axis in axes.items()}
        several = counts if 1 < len(labels) < len(positions) else {}
        return cls(name, labels, flat, len(shape), encode_roles(shape, positions), feedback, source, players=several)

    @classmethod
    def from_statistic(
        cls,
        payoff: Callable[[Any, Any], float],
        strategies: Iterable[float],
        group_size: int,
        statistic: str,
        feedback: str = "full",
        name: str = "Group game",
        source: str = "",
    ) -> Self:
        """A symmetric game whose `payoff(own, value)` depends on the min, max, median, sum or mean of all choices."""
        labels, statistic = _labels(strategies, "player"), pick(statistic, STATISTICS, "statistic")
        group_size = whole_number(group_size, "group_size", least=2)
        if group_size > MAX_GROUP_SIZE:
            raise ValueError(f"group_size is {group_size:,} and the limit is {MAX_GROUP_SIZE:,}. Use smaller groups.")
        if any(isinstance(label, str) or not math.isfinite(label) for label in labels):
            raise ValueError(f"A group game takes the {statistic} of its strategies, so they must be numbers.")
        encoding, statistics = encode_statistic(np.array(labels, float), group_size, statistic)
        rows = []
        for own, reachable in zip(labels, statistics, strict=True):
            values, which = np.unique(reachable, return_inverse=True)
            earned = [payoff(own, int(value) if value.is_integer() else value) for value in values.tolist()]
            rows.append(_numbers(earned, "player")[which])
        payoffs = {"player": np.array(rows)}
        return cls(name, {"player": labels}, payoffs, group_size, encoding, feedback, source, statistic, statistics)

    @property
    def roles(self) -> tuple[str, ...]:
        """The names of the roles. A symmetric game has one."""
        return tuple(self.strategies)

    @property
    def positions(self) -> tuple[str, ...]:
        """The role of each member of a group."""
        return _positions(self.players) or self.roles * (self.group_size // len(self.roles))

    def table(self, role: str) -> Floats:
        """The role's payoffs with one axis per player, as `from_tables` takes them."""
        if self.statistic is not None and self.group_size > 2:
            raise ValueError("A group game has no table of profiles. Use `payoffs` and `statistics`.")
        role = pick(role, self.roles, "role")
        shape, axis = [len(self.strategies[member]) for member in self.positions], self.positions.index(role)
        return np.moveaxis(self.payoffs[role].reshape(shape.pop(axis), *shape), 0, axis)

    def payoffs_by_statistic(self) -> tuple[Floats, Floats]:
        """A group game's possible statistics, and its payoffs [own, statistic], NaN where the pair cannot occur."""
        if self.statistics is None:
            raise ValueError("Only a group game has a statistic. Use `table(role)`.")
        values, which = np.unique(self.statistics, return_inverse=True)
        if len(self.statistics) * len(values) > 10 * MAX_CELLS:
            raise ValueError(
                f"The {self.statistic} takes {len(values):,} values, too many for a table by {self.statistic}. "
                "Use fewer strategies, or evenly spaced ones."
            )
        table = np.full((len(self.statistics), len(values)), np.nan)
        np.put_along_axis(table, which, self.payoffs["player"], axis=1)
        return values, table

    @cached_property
    def information(self) -> Mapping[str, Information]:
        """For each role, what the feedback reveals about the payoffs of the strategies that were not chosen."""
        if self.feedback == "full":
            return {role: full_information(table) for role, table in self.payoffs.items()}
        shown = self.statistics if self.feedback == "statistic" else None
        return {
            role: partial_information(table, table if shown is None else shown) for role, table in self.payoffs.items()
        }

    def shown(self, role: str, own: int, situation: int) -> str:
        """In words, what a player is told after a round."""
        earned = f"own payoff {self.payoffs[role][own, situation]:g}"
        if self.feedback == "own-payoff":
            return earned
        if self.statistics is not None:
            rest = ", and the others' choices" if self.feedback == "full" else ""
            return f"{earned}, group {self.statistic} {self.statistics[own, situation]:g}{rest}"
        others = list(self.positions)
        others.remove(role)
        choices = np.unravel_index(situation, [len(self.strategies[other]) for other in others])
        names = [name if name != role else "the other" + f" {role}" * (len(self.roles) > 1) for name in others]
        told = (f"{name} chose {self.strategies[o][c]}" for name, o, c in zip(names, others, choices, strict=True))
        return ", ".join([earned, *told])

    def with_feedback(self, feedback: str) -> Self:
        """The same game with this feedback: "full", "own-payoff" or "statistic"."""
        return replace(self, feedback=feedback)

    def with_description(self, description: str) -> Self:
        """The same game with this sentence on what its strategies mean."""
        return replace(self, description=description)

    def check_interchangeable(self, other: "Game") -> None:
        """Raise a ValueError unless `other` has the same roles, strategies and group size."""
        if list(self.strategies.items()) != list(other.strategies.items()) or self.positions != other.positions:
            raise ValueError(
                f"{other.name!r} has strategies {dict(other.strategies)} in groups of {other.group_size}, but "
                f"{self.name!r} has {dict(self.strategies)} in groups of {self.group_size}. Games in one history "
                "need the same roles, strategies and group size: relabel them, or keep them in separate histories."
            )

    def to_dict(self) -> dict[str, Any]:
        """Plain data that `from_dict` turns back into this game."""
        data: dict[str, Any] = {"name": self.name, "source": self.source, "feedback": self.feedback}
        data["strategies"] = {role: list(labels) for role, labels in self.strategies.items()}
        data |= {"players": dict(self.players)} if self.players else {}
        if self.statistic is None:
            return data | {"payoffs": {role: self.table(role).tolist() for role in self.roles}}
        values, table = self.payoffs_by_statistic()
        group = {"size": self.group_size, "statistic": self.statistic, "values": values.tolist()}
        return data | {"group": group, "payoffs": {"player": np.nan_to_num(table).tolist()}}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The game that `to_dict` gave as plain data."""
        about = {key: data[key] for key in ("feedback", "name", "source")}
        if "group" not in data:
            return cls.from_tables(data["strategies"], data["payoffs"], **about, players=data.get("players"))
        group, labels = data["group"], data["strategies"]["player"]
        rows = dict(zip(labels, data["payoffs"]["player"], strict=True))
        column = {value: index for index, value in enumerate(group["values"])}
        return cls.from_statistic(
            lambda own, value: rows[own][column[value]], labels, group["size"], group["statistic"], **about
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Game) and (self is other or self.to_dict() == other.to_dict())

    def __hash__(self) -> int:
        return hash((self.name, self.roles, self.feedback))

    def __repr__(self) -> str:
        labels, positions = [self.strategies[role] for role in self.positions], self.positions
        if self.statistic:
            body = format_group_table(labels[0], self.group_size, self.statistic, *self.payoffs_by_statistic())
        else:
            firsts = [positions.index(role) for role in positions]
            names = [role + f" {k - firsts[k] + 1}" * (positions.count(role) > 1) for k, role in enumerate(positions)]
            tables = [self.table(role).swapaxes(firsts[k], k) for k, role in enumerate(positions)]
            body = format_profile_tables(names, labels, tables)
        return "\n".join([f"{self.name} ({self.feedback} feedback)", *body])


def _counts(players: Mapping[str, int], roles: Iterable[str]) -> dict[str, int]:
    if not isinstance(players, Mapping):
        raise ValueError(f'players says how many of a group have each role, as in {{"weak": 2}}, not {players!r:.60}.')
    given = {pick(role, roles, "role"): whole_number(count, f"players of {role!r}") for role, count in players.items()}
    if max(given.values(), default=0) > MAX_PLAYERS:
        raise ValueError(f"A role of a payoff table has at most {MAX_PLAYERS} players. State it as a group game.")
    return {role: given.get(role, 1) for role in roles}


def _positions(counts: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(role for role, count in counts.items() for _ in range(count))


def _table_shape(strategies: Mapping[str, Sequence[Label]], counts: Mapping[str, int]) -> tuple[int, ...]:
    shape = tuple(len(strategies[role]) for role in _positions(counts))
    check_cells(len(shape) * math.prod(shape))
    return shape


def _check_anonymous(table: Floats, role: str, positions: Sequence[str]) -> None:
    """Refuse a table in which it matters which of several players in one role made which choice."""
    others = [axis for axis in range(len(positions)) if axis != positions.index(role)]
    for a, b in pairwise(others):
        if positions[a] == positions[b] and not np.array_equal(table, table.swapaxes(a, b), equal_nan=True):
            raise ValueError(
                f"The payoffs of {role!r} may not depend on which other chose what, among those in the role "
                f"{positions[a]!r}. Give players who differ roles of their own."
            )


def _labels(given: Iterable[Label], role: str) -> tuple[Label, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"The strategies of {role!r} must be a list of names or numbers, not {given!r}.")
    if isinstance(given, Sequence):
        check_cells(len(given))
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in given)
    if not labels or not all(isinstance(label, Label) and str(label).strip() for label in labels):
        raise ValueError(f"The strategies of {role!r} must be one or more names or numbers, not {list(labels)}.")
    if len({canonical(label) for label in labels}) < len(labels):
        raise ValueError(f"The strategies of {role!r} repeat a name: {list(labels)}. Case and spaces do not count.")
    return labels


def _numbers(table: ArrayLike, role: str) -> Floats:
    try:
        return np.array(table, dtype=np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(
            f"The payoffs of {role!r} are ragged or not numbers. Every row needs the same length, and numbers only."
        ) from error
