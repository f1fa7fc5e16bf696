"""The path of play in a plane, over the flow of expected play: a square for 2×2 games, a triangle for symmetric 3×3."""

from weakref import WeakKeyDictionary

import numpy as np

from ewa_agents import expected_play
from ewa_agents.expected.trajectory import has_portrait
from ewa_lab.dashboard.drawing import SHARE_TICKS, Chart, Shape, path
from ewa_lab.dashboard.predictions import Qre, predictions_for
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.series import block_length, by_block, counts_of
from ewa_lab.dashboard.session import Session
from games import Game
from games.arrays import Floats
from games.expectations import Mixtures

TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 1]])
ARROWS_A_SIDE, ARROW_LENGTH, RECENT_POINTS = 9, 0.055, 6
_FLOWS: WeakKeyDictionary[Run, dict[Game, str]] = WeakKeyDictionary()


def portrait(session: Session, qre: Qre, kept: Session | None = None) -> Chart | None:
    """With one role of two strategies, the axes are the population's halves, and the flow is on the diagonal."""
    game, length = session.game, block_length(session.period)
    if game.group_size != 2 or not has_portrait(game) or not all(map(len, _sides(session))):
        return None
    predictions, chart = predictions_for(game), _frame(session)
    chart.xlabel += f" (the path is of {length}-period means)" * (length > 1)
    chart.legend = [("now", "", "now"), ("nash-point", "", "Nash"), ("qre", "", "QRE, any λ")]
    if isinstance(session, Run) and not session.network and (arrows := _flow(session)):
        chart.shapes.append(Shape("flow", arrows))
        chart.legend.append(("flow", "", "expected play"))
    if predictions.branch is not None:
        chart.shapes.append(Shape("qre", path(*_placed(game, predictions.branch.mixtures))))
    if kept:
        chart.shapes.append(Shape("kept", path(*_trail(kept, length))))
    trail = _trail(session, length)
    chart.shapes += [Shape("trail", path(*trail)), Shape("recent", path(*trail[:, -RECENT_POINTS:]))]
    for found in predictions.nash:
        if not found.asymmetric:
            chart.shapes.append(Shape("nash-point", path(*_placed(game, {role: found[role] for role in game.roles}))))
        elif not _is_triangle(game):
            pair = [part.mixture[:1] for part in found.parts]
            chart.shapes += [Shape("nash-point", path(*pair)), Shape("nash-point", path(*pair[::-1]))]
    if qre:
        chart.shapes.append(Shape("qre-point", path(*_placed(game, qre[1]))))
    chart.shapes.append(Shape("now", path(*_trail(session, 1, first=max(0, session.period - 1)))))
    return chart


def _is_triangle(game: Game) -> bool:
    return len(game.strategies[game.roles[0]]) == 3


def _frame(session: Session) -> Chart:
    game = session.game
    down, across = game.positions
    if _is_triangle(game):
        left, right, top = map(str, game.strategies[down])
        outline = Shape("outline", path(*TRIANGLE[[0, 1, 2, 0]].T))
        return Chart("Path", f"At the top, all choose {top}", [(8, left), (92, right)], [outline], yticks=[])
    names = [f"{role}: {game.strategies[role][0]}" for role in (across, down)]
    if down == across:
        spans = ("–".join(session.names[seat] for seat in side[[0, -1]]) for side in _sides(session))
        names = [f"{session.noun}s {span}: {game.strategies[down][0]}" for span in spans]
    return Chart("Path", names[0], SHARE_TICKS, [], ylabel=names[1])


def _placed(game: Game, mixtures: Mixtures) -> Floats:
    """[(x, y), point] from {role: [point, strategy]}."""
    down, across = (np.atleast_2d(mixtures[role]) for role in game.positions)
    return _coordinates(game, across, down)


def _coordinates(game: Game, across: Floats, down: Floats) -> Floats:
    return (down @ TRIANGLE).T if _is_triangle(game) else np.array([across[:, 0], down[:, 0]])


def _sides(session: Session) -> list[np.ndarray]:
    """The players on the horizontal and the vertical axis."""
    down, across = session.game.positions
    if down == across and not _is_triangle(session.game):
        return np.array_split(session.seats[down], 2)
    return [session.seats[across], session.seats[down]]


def _trail(session: Session, length: int, first: int = 0) -> Floats:
    """[(x, y), block], over the periods from `first` in which both sides chose."""
    width = len(session.game.strategies[session.game.roles[0]])
    counts = [counts_of(session.history.choices[first:, side], width) for side in _sides(session)]
    both = np.all([own.any(axis=1) for own in counts], axis=0)[:, None]
    across, down = (by_block(own * both, length)[1] for own in counts)
    return _coordinates(session.game, across, down)


def _flow(run: Run) -> str:
    if run.game not in (known := _FLOWS.setdefault(run, {})):
        known[run.game] = _arrows(run)
    return known[run.game]


def _arrows(run: Run) -> str:
    """The direction field of expected play. It is empty where that is undefined, as for the `last` foregone rule."""
    try:
        flow = expected_play(run.game, run.average_players(), 1).flow(ARROWS_A_SIDE)
    except ValueError:
        return ""
    before, after = (_placed(run.game, play) for play in flow)
    places, moves = before[0] + 1j * before[1], (after[0] - before[0]) + 1j * (after[1] - before[1])
    moving = np.abs(moves) > 1e-9
    steps = ARROW_LENGTH * moves[moving] / np.abs(moves[moving])
    # From the tail to the tip, and then each barb.
    arrows = places[moving, None] + steps[:, None] * np.array([-0.5, 0.5, 0.15 + 0.2j, 0.5, 0.15 - 0.2j])
    return "".join(path(arrow.real, arrow.imag) for arrow in arrows)
