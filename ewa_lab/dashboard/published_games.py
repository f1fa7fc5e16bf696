"""Which games are the catalogue's, so that no other goes by a published name."""

from dataclasses import replace
from functools import cache

from games import CATALOGUE, Game

EDITED = ", edited"


@cache
def catalogue_keys() -> dict[str, str]:
    """Each game's key, by its name. Of two keys for one game, the first counts."""
    keys: dict[str, str] = {}
    for key, make in CATALOGUE.items():
        keys.setdefault(make().name, key)
    return keys


def marked_if_edited(game: Game, before: Game | None = None) -> Game:
    """A game that has the name of a published one, or of the one `before`, and other rules is marked as edited."""
    name = game.name.removesuffix(EDITED)
    original = CATALOGUE[catalogue_keys()[name]]() if name in catalogue_keys() else before
    if original is None or original.name != name:
        return game
    restored = replace(game, name=name, source=original.source, description=original.description)
    if restored == original.with_feedback(game.feedback):
        return game if game.name == name else restored
    return replace(game, name=name + EDITED, source="", description="")
