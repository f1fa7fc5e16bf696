"""Games to and from TOML. A file is data: a payoff is a cell of a table or a sum of named terms, never a formula."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from games.game import Game
from games.names import Label, canonical
from games.situations import MAX_PLAYERS
from games.toml_files import count, match_keys, number, parse_toml

BLANK = ("-", "")
# What each coefficient multiplies, given the player's own choice and the group's statistic.
TERMS: dict[str, Callable[[float, float], float]] = {
    "constant": lambda own, value: 1,
    "own": lambda own, value: own,
    "statistic": lambda own, value: value,
    "own_squared": lambda own, value: own * own,
    "statistic_squared": lambda own, value: value * value,
    "own_times_statistic": lambda own, value: own * value,
    "distance": lambda own, value: abs(own - value),
    "distance_squared": lambda own, value: (own - value) * (own - value),
}


def game_from_toml(text: str, name: str = "Game") -> Game:
    """The game that this TOML text describes. `name` serves where the text gives none."""
    return game_from_table(parse_toml(text), name)


def game_from_table(table: Mapping[str, Any], name: str = "Game") -> Game:
    """The game that a parsed TOML file describes."""
    keys = ("name", "description", "source", "feedback", "strategies", "players", "payoffs", "group", "coefficients")
    data = match_keys(table, keys, "the game", required=["strategies"])
    return _game(data, name).with_description(str(data.get("description", "")).strip())


def _game(data: Mapping[str, Any], name: str) -> Game:
    defaults = {"name": name, "source": "", "feedback": "full"}
    about = {key: str(data.get(key, "")).strip() or default for key, default in defaults.items()}
    if not isinstance(data["strategies"], Mapping):
        raise ValueError(
            'strategies must be a table with a list for each role: [strategies], then row = ["up", "down"].'
        )
    strategies = {role.strip(): _labels(role, labels) for role, labels in data["strategies"].items()}
    if len(strategies) < len(data["strategies"]):
        raise ValueError("[strategies] names a role twice. Give each role a name of its own.")
    if "group" in data and "players" in data:
        raise ValueError("A group game has one role, and [group] gives its size. Leave out [players].")
    if "group" in data:
        return _group_game(data, strategies, about)
    if "coefficients" in data:
        raise ValueError("[coefficients] are for group games. Add [group] with its size and statistic.")
    payoffs = match_keys(data.get("payoffs", {}), strategies, "[payoffs]", required=strategies)
    tables = {role: _cells(rows, role) for role, rows in payoffs.items()}
    players = {role: count(n, role) for role, n in match_keys(data.get("players", {}), strategies, "[players]").items()}
    return Game.from_tables(strategies, tables, **about, players=players)


def game_to_toml(game: Game) -> str:
    """The game as the text of a TOML file, which `load_game` reads back as an equal game."""
    about = ("name", "description", "source", "feedback")
    lines = [f"{key} = {_written(getattr(game, key))}" for key in about if getattr(game, key)]
    lines += ["", "[strategies]", *(f"{_key(role)} = {_written(own)}" for role, own in game.strategies.items())]
    if game.players:
        lines += ["", "[players]", *(f"{_key(role)} = {number}" for role, number in game.players.items())]
    if game.statistic is None:
        tables = {role: game.table(role) for role in game.roles}
    else:
        values, table = game.payoffs_by_statistic()
        group = {"size": game.group_size, "statistic": game.statistic, "values": _plain(values)}
        lines += ["", "[group]", *(f"{key} = {_written(value)}" for key, value in group.items())]
        tables = {"player": table}
    lines += ["", "[payoffs]"]
    for role, table in tables.items():
        lines += [f"{_key(role)} = [", *(f"    {_written(_plain(row))}," for row in table), "]"]
    return "\n".join(lines) + "\n"


def _labels(role: str, labels: object) -> list[Label]:
    if not isinstance(labels, list) or any(isinstance(label, bool) for label in labels):
        raise ValueError(f'The strategies of {role!r} must be a list such as ["up", "down"], not {labels!r:.60}.')
    return [label.strip() if isinstance(label, str) else label for label in labels]


def _cells(rows: object, role: str, depth: int = 0) -> Any:
    if not isinstance(rows, list):
        return math.nan if isinstance(rows, str) and rows.strip() in BLANK else number(rows, f"A payoff of {role!r}")
    if depth == MAX_PLAYERS:
        raise ValueError(f"The payoffs of {role!r} nest more than {MAX_PLAYERS} deep. State it as a group game.")
    return [_cells(row, role, depth + 1) for row in rows]


def _group_game(data: Mapping[str, Any], strategies: Mapping[str, list[Label]], about: Mapping[str, str]) -> Game:
    group = match_keys(data["group"], ("size", "statistic", "values"), "[group]", required=("size", "statistic"))
    if [canonical(role) for role in strategies] != ["player"]:
        raise ValueError("A group game has one role, called player. Under [strategies], write player = [1, 2, 3].")
    if ("payoffs" in data) == ("coefficients" in data):
        raise ValueError("A group game needs either [payoffs] or [coefficients]. Give exactly one of them.")
    [given] = strategies.values()
    labels = [_whole(number(own, "A group game's strategy")) if isinstance(own, str) else own for own in given]
    if "payoffs" in data:
        rows = match_keys(data["payoffs"], ["player"], "[payoffs]", required=["player"])["player"]
        payoff = _tabulated(_cells(rows, "player"), labels, group.get("values"))
    else:
        payoff = _sum_of_terms(data["coefficients"])
    return Game.from_statistic(payoff, labels, count(group["size"], "size", least=2), group["statistic"], **about)


def _sum_of_terms(table: object) -> Callable[[float, float], float]:
    given = match_keys(table, TERMS, "[coefficients]")
    if not given:
        raise ValueError(f"[coefficients] is empty. Give one or more of: {', '.join(TERMS)}.")
    terms = [(number(weight, f"The coefficient {term}"), TERMS[term]) for term, weight in given.items()]

    def payoff(own: float, value: float) -> float:
        parts = [weight * term(own, value) for weight, term in terms]
        # Equal payoffs must be equal floats, or own-payoff feedback would tell them apart.
        largest = max(map(abs, parts))
        return round(sum(parts), 12 - math.floor(math.log10(largest))) + 0.0 if 0 < largest < math.inf else sum(parts)

    return payoff


def _tabulated(rows: Any, labels: list[Any], values: object) -> Callable[[float, float], float]:
    if not isinstance(values, list):
        raise ValueError("[group] needs values: a list with the group's statistic for each column of [payoffs].")
    column = {round(number(value, "Each of values"), 9): index for index, value in enumerate(values)}
    if len(column) < len(values):
        raise ValueError("values in [group] repeats a number. Give each column of [payoffs] its own.")
    fits = isinstance(rows, list) and len(rows) == len(labels)
    if not fits or not all(isinstance(row, list) and len(row) == len(values) for row in rows):
        raise ValueError(
            f"[payoffs] needs {len(labels)} rows, one for each strategy, of {len(values)} cells, one for each of "
            'values. Write "-" where a choice and a statistic cannot occur together.'
        )
    row_of = dict(zip(labels, rows, strict=True))

    def payoff(own: float, value: float) -> float:
        if (index := column.get(round(value, 9))) is None:
            raise ValueError(f"The group's statistic can be {value:g}. Add it to values, with a column of payoffs.")
        if isinstance(cell := row_of[own][index], list) or math.isnan(cell):
            raise ValueError(f"A player can choose {own} when the group's statistic is {value:g}. Give that a payoff.")
        return cell

    return payoff


def _whole(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _plain(cells: np.ndarray) -> list[Any]:
    if cells.ndim > 1:
        return [_plain(row) for row in cells]
    return [BLANK[0] if math.isnan(cell) else _whole(cell) for cell in cells.tolist()]


def _written(value: object) -> str:
    """A value in TOML. JSON's strings, numbers and lists are valid there, but for some floats and the character DEL."""
    # JSON's strings, numbers and lists are TOML's too, but for these.
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(role: str) -> str:
    return role if role.isascii() and role.isidentifier() else _written(role)
