"""Gambit's .nfg files, in the payoff dialect and the outcome dialect."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from games.arrays import Floats
from games.game import Game
from games.names import Label, canonical
from games.situations import MAX_PLAYERS, check_cells
from games.toml_files import number

# A quoted text, a brace, a bare word, or a quote that is never closed. Commas only separate.
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}]|[^\s{}",]+|"', re.DOTALL)


class Text(str):
    """What stood in quotes, which is never a number."""


def game_from_nfg(text: str, name: str = "Game") -> Game:
    """The game in this text. Roles are the players' names; what has no name is numbered from 1."""
    match _nested(text):
        case [str(kind), "1", "R" | "D" | "r" | "d", Text() as title, list(players), list(choices), *body] if (
            kind.upper() == "NFG"
        ):
            pass
        case _:
            raise ValueError('A Gambit strategic game starts like NFG 1 R "Title" { "Row" "Column" } { 2 2 }.')
    if not 2 <= len(players) <= MAX_PLAYERS or len(choices) != len(players):
        raise ValueError(
            f"The file names {len(players)} player(s) and gives strategies for {len(choices)}. "
            f"A game needs 2 to {MAX_PLAYERS} players, each with strategies."
        )
    roles = [str(role) for role in _names(players, "player")]
    strategies = [_strategies(given) for given in choices]
    shape = [len(own) for own in strategies]
    check_cells(len(shape) * math.prod(shape))
    comment = body.pop(0) if body and isinstance(body[0], Text) else ""
    read = _by_outcome if body and isinstance(body[0], list) else _by_payoff
    payoffs = read(body, math.prod(shape), len(roles))
    # The first player's strategy varies fastest.
    tables = {role: payoffs[:, k].reshape(shape, order="F") for k, role in enumerate(roles)}
    named = dict(zip(roles, strategies, strict=True))
    return Game.from_tables(named, tables, name=title.strip() or name, source=comment.strip())


def _nested(text: str) -> list[Any]:
    """The tokens, with a list for each pair of braces."""
    open_lists: list[list[Any]] = [[]]
    for token in (found.group() for found in TOKEN.finditer(text)):
        if token == '"':
            raise ValueError('A quoted text is never closed. Add the missing ", and write a quote inside one as \\".')
        if token == "{" and len(open_lists) < 3:
            open_lists.append([])
        elif token == "}" and len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif token in "{}":
            raise ValueError(f"There is a {token} too many. Check that the braces pair up.")
        else:
            open_lists[-1].append(Text(re.sub(r'\\(["\\])', r"\1", token[1:-1])) if token[0] == '"' else token)
    if len(open_lists) > 1:
        raise ValueError("A { is never closed. Check that the braces pair up, and that the file is complete.")
    return open_lists[0]


def _names(given: Sequence[object], what: str) -> list[Label]:
    """Gambit allows blank and repeated names, which could not be told apart in a data file."""
    if not all(isinstance(name, Text) for name in given):
        raise ValueError(f"Each {what}'s name must be in double quotes, but the file has {given!r:.60}.")
    names = [str(name).strip() or str(place) for place, name in enumerate(given, start=1)]
    if len(set(map(canonical, names))) < len(names):
        names = [f"{name}_{place}" for place, name in enumerate(names, start=1)]
    return [int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,15}", name) else name for name in names]


def _strategies(given: Any) -> Sequence[Label]:
    if isinstance(given, list):
        return _names(given, "strategy")
    return range(1, _count(given, "A player's number of strategies", 1, 10**12) + 1)


def _count(token: Any, what: str, least: int, most: int) -> int:
    if type(token) is not str or not token.isdecimal() or len(token) > 13 or not least <= int(token) <= most:
        raise ValueError(f"{what} must be a whole number from {least} to {most:,}, not {token!r:.60}.")
    return int(token)


def _by_payoff(body: list[Any], profiles: int, players: int) -> Floats:
    payoffs = [number(token, "A payoff") for token in body]
    _check_length(len(body), profiles * players, "payoffs", f"one for each of {players} players in {profiles:,} cells")
    return np.array(payoffs).reshape(profiles, players)


def _by_outcome(body: list[Any], profiles: int, players: int) -> Floats:
    listed, *cells = body
    outcomes = [[0.0] * players]  # outcome 0 pays nothing
    for place, outcome in enumerate(listed, start=1):
        if not (isinstance(outcome, list) and outcome and isinstance(outcome[0], Text)):
            raise ValueError(f'Outcome {place} must read like {{ "name" 1, 2 }}, with a name even if it is empty.')
        _check_length(len(outcome) - 1, players, f"payoffs in outcome {place}", "one for each player")
        outcomes.append([number(token, "A payoff") for token in outcome[1:]])
    _check_length(len(cells), profiles, "outcome numbers", "one for each cell")
    return np.array(outcomes)[[_count(token, "An outcome's number", 0, len(listed)) for token in cells]]


def _check_length(found: int, needed: int, what: str, rule: str) -> None:
    if found != needed:
        raise ValueError(
            f"There are too {'few' if found < needed else 'many'} {what}: {found:,} for {needed:,}. "
            f"Give {rule}, and write decimals with a point."
        )
