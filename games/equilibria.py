"""Nash equilibria: every extreme one of a small game of two, through Nashpy, and at least one of any other."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from games.arrays import Floats
from games.expectations import regrets
from games.game import Game
from games.limiting_equilibrium import limiting_equilibrium
from games.names import whole_number
from games.pure_equilibria import stable_counts, stable_profiles
from games.situations import MAX_CELLS
from games.symmetric_equilibria import symmetric_mixtures

MAX_VERTICES = 40_000  # enough for 12 × 12, 4 × 40 or 3 × 50 strategies
MAX_DIMENSIONS = 50
MAX_EQUILIBRIA = 10_000
TOLERANCE = 1e-9


class Part(NamedTuple):
    """So many members of a group, who all play one mixture."""

    members: int
    mixture: Floats


class Equilibrium(dict[str, Floats]):
    """A Nash equilibrium, as a dict {role: the probability of each strategy}.

    Players of one role may play differently, as in chicken. Then `asymmetric` is true, the vector holds their average
    shares, which are no equilibrium mixture, and `parts` says who plays what. With several roles, `parts_by_role` does.
    """

    parts_by_role: Mapping[str, tuple[Part, ...]] = MappingProxyType({})

    @property
    def parts(self) -> tuple[Part, ...]:
        """In a game with one role, a pair (number of players, their mixture) for each way of playing."""
        return next(iter(self.parts_by_role.values()), ()) if len(self) == 1 else ()

    @property
    def asymmetric(self) -> bool:
        """Whether players of one role play differently from each other."""
        return any(len(parts) > 1 for parts in self.parts_by_role.values())


def nash_equilibria(game: Game, limit: int = MAX_EQUILIBRIA) -> list[Equilibrium]:
    """The game's Nash equilibria, at most `limit` of them and always at least one.

    A two-player game of up to about 12 × 12 strategies gets all its extreme equilibria: where ties in payoffs make
    whole sets of equilibria, those are their corners. Any other game gets its pure equilibria and, with one role, the
    symmetric mixed ones that a search finds. If that leaves none, or with one role no symmetric one, the limit of the
    logit QRE is added.

    With one role, symmetric equilibria come first, and those that differ only in who plays what are listed once.
    """
    room = MAX_CELLS // sum(map(len, game.strategies.values()))
    found = _extreme(game) if finds_mixed(game) else _searched(game)
    return list(islice(found, min(whole_number(limit, "limit"), max(1, room))))


def finds_mixed(game: Game) -> bool:
    """Whether the game has two players, and few enough strategies for every mixed equilibrium to be found."""
    shape = [len(game.strategies[role]) for role in game.positions]
    return (
        len(shape) == 2
        and max(shape) <= MAX_DIMENSIONS
        and all(_most_vertices(n, sum(shape)) <= MAX_VERTICES for n in shape)
    )


def _most_vertices(dimensions: int, facets: int) -> int:
    """McMullen's upper bound for a polytope."""
    down, up = dimensions // 2, (dimensions + 1) // 2
    return math.comb(facets - up, down) + math.comb(facets - down - 1, up - 1)


def _searched(game: Game) -> Iterator[Equilibrium]:
    """The pure equilibria and the symmetric mixed ones, or else the limit of the logit QRE."""
    pure, found = _pure(game), False
    asymmetric: Iterable[Equilibrium] = ()
    for equilibrium in pure:
        if equilibrium.asymmetric:  # and so are all that follow
            asymmetric = chain([equilibrium], pure)
            break
        found = True
        yield equilibrium
    for mixture in symmetric_mixtures(game) if len(game.roles) == 1 else ():
        found = True
        yield _of_parts(game, [Part(game.group_size, mixture)])
    if not found:
        limit = Equilibrium(limiting_equilibrium(game))
        yield limit if len(game.roles) > 1 else _of_parts(game, [Part(game.group_size, limit[game.roles[0]])])
    yield from asymmetric


def _pure(game: Game) -> Iterator[Equilibrium]:
    def certain(role: str, choice: int) -> Floats:
        return (np.arange(len(game.strategies[role])) == choice).astype(float)

    def parts(role: str, choices: NDArray[np.intp]) -> list[Part]:
        used, counts = np.unique(choices[np.array(game.positions) == role], return_counts=True)
        return [Part(int(count), certain(role, choice)) for choice, count in zip(used, counts, strict=True)]

    if game.players:
        profiles, alike = stable_profiles(game), np.array(game.positions[1:]) == game.positions[:-1]
        steps = np.diff(profiles)[:, alike]
        listed = np.flatnonzero((steps >= 0).all(axis=1))  # once, whoever plays which part
        for profile in profiles[listed[steps[listed].any(axis=1).argsort(kind="stable")]]:
            yield _of_parts(game, *(parts(role, profile) for role in game.roles))
        return
    if len(game.roles) > 1:
        for profile in stable_profiles(game):
            yield Equilibrium({role: certain(role, own) for role, own in zip(game.roles, profile, strict=True)})
        return
    for counts in stable_counts(game):
        yield _of_parts(game, [Part(int(counts[j]), certain(game.roles[0], int(j))) for j in np.flatnonzero(counts)])


def _of_parts(game: Game, *by_role: Sequence[Part]) -> Equilibrium:
    equilibrium = Equilibrium()
    equilibrium.parts_by_role = dict(zip(game.roles, map(tuple, by_role), strict=True))
    for role, parts in equilibrium.parts_by_role.items():
        equilibrium[role] = np.average([part.mixture for part in parts], 0, [part.members for part in parts])
    return equilibrium


def _extreme(game: Game) -> Iterator[Equilibrium]:
    """Vertex enumeration (Nisan et al. 2007, algorithm 3.5), which also holds where payoffs tie."""
    if min(map(len, game.strategies.values())) == 1:
        yield from _pure(game)
        return
    first, second = game.positions
    rows, column_is_best = _vertices(regrets(game, second))
    columns, row_is_best = (rows, column_is_best) if first == second else _vertices(regrets(game, first))
    if first == second:
        for mixture in rows[~((rows > 0) & ~row_is_best).any(axis=1)]:
            yield _of_parts(game, [Part(2, mixture)])
    for i, row in enumerate(rows):
        fitting = np.flatnonzero(row_is_best[:, row > 0].all(axis=1))
        for j in fitting[~columns[fitting][:, ~column_is_best[i]].any(axis=1)]:
            if first != second:
                yield Equilibrium({first: row, second: columns[j]})
            elif i < j:
                yield _of_parts(game, [Part(1, row), Part(1, columns[j])])


def _vertices(regret: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The mixtures at the corners of a best-reply polytope, simplest first, and the best replies to each."""
    from nashpy.polytope import build_halfspaces, non_trivial_vertices
    from scipy.spatial import QhullError

    # Scaling a column only rescales its probability, and keeps a small stake from vanishing beside a large one.
    stakes = regret.max(axis=0)
    stakes = np.where(stakes > 0, stakes, stakes.max() or 1)
    scaled = regret / stakes
    try:
        corners = np.array([vertex for vertex, _ in non_trivial_vertices(build_halfspaces(2 - scaled))])
    except QhullError as error:
        raise ValueError("Payoffs so nearly tie that equilibria cannot be told apart. Round the payoffs.") from error
    corners = np.where(corners > TOLERANCE, corners, 0.0)
    loss = corners @ scaled.T
    best = loss <= loss.min(axis=1, keepdims=True) + TOLERANCE
    # A corner is known by its support and its best replies, so this drops repeats.
    _, kept = np.unique(np.column_stack([(corners > 0).sum(axis=1), corners == 0, best]), axis=0, return_index=True)
    mixtures = corners[kept] / stakes
    return mixtures / mixtures.sum(axis=1, keepdims=True), best[kept]
