"""Digests that tell whether two fits rest on the same data."""

import hashlib

import numpy as np

from ewa_agents.history.codes import Codes
from ewa_agents.history.history import History
from games import Game


def game_fingerprint(game: Game) -> bytes:
    """A hash of the payoffs and the feedback. A game under another name has the same one."""
    digest = hashlib.sha256(f"{game.feedback} {game.statistic if game.feedback == 'statistic' else ''}".encode())
    for table in game.payoffs.values():
        digest.update((table + 0.0).astype("<f8").tobytes())  # adding 0 turns −0 into 0
    return digest.digest()[:8]


def experience_fingerprint(history: History, subjects: Codes, periods: int) -> str:
    """A hash of each round that these subjects played, scored or not: its game, their choice and what they faced."""
    choices = history.choices[:periods, subjects]
    games, played = np.frombuffer(b"".join(map(game_fingerprint, history.games.values())), "<i8"), choices >= 0
    digest = hashlib.sha256(choices.astype("<i4").tobytes())
    digest.update(history.situations[:periods, subjects][played].astype("<i4").tobytes())
    digest.update(games[history.treatments[:periods, subjects][played]].tobytes())
    if history.has_parts:
        for values in (history.parts, history.round_roles):
            digest.update(values[:periods, subjects][played].astype("<i4").tobytes())
    return digest.hexdigest()[:16]
