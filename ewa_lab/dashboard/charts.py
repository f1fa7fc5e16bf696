"""The live charts of a session. No line has more than `MAX_POINTS` points, and a thinned chart says so.

A `kept` run, of a game of the same shape, is drawn behind the session.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from ewa_lab.dashboard.drawing import PALETTE, Chart, Shape, Ticks, bars, dots, path, strategy_colours, ticks_between
from ewa_lab.dashboard.predictions import Qre, predictions_for
from ewa_lab.dashboard.recording import Recording
from ewa_lab.dashboard.series import MAX_POINTS, MEAN, block_length, by_block, evenly_spaced, is_scale
from ewa_lab.dashboard.session import Session
from games.arrays import Floats
from games.names import Label

SHORTEST_AXIS, MAX_LEGEND = 10, 7


def choice_shares(session: Session, role: str, qre: Qre, kept: Session | None = None) -> Chart:
    """With two strategies, the first one's share as a line. With more, all of them stacked, unless a run is kept."""
    labels, colours = session.game.strategies[role], strategy_colours(session.game)[role]
    (end, ticks), length = _period_axis(session), block_length(session.period)
    nash, fitted = predictions_for(session.game).nash_shares(role), [qre[1][role]] if qre else []
    chart = Chart(f"{role}: share of each choice", "Period" + f", as means of {length}" * (length > 1), ticks, [])
    periods, shares = by_block(counts := session.counts(role), length)
    if len(labels) > 2 and kept is None:
        # Each block is a bar, so that the first period can be seen too.
        starts = (periods - 1) // length * length
        edges, tops = np.append(starts, np.minimum(starts[-1:] + length, session.period)) / end, shares.cumsum(axis=1)
        drawn = np.flatnonzero(shares.any(axis=0))[::-1]
        chart.shapes = [Shape("area", bars(edges, tops[:, j]), colours[j]) for j in drawn]
        chart.columns = [
            (heading, [list(zip((100 * mixture).round(1).tolist(), colours, strict=True)) for mixture in mixtures])
            for heading, mixtures in (("QRE", fitted), ("Nash", nash))
            if mixtures
        ]
        return _with_parts(chart, session)

    # Each line is a weighted sum of the shares.
    weights = np.eye(len(labels))[: 1 if len(labels) <= 2 else None]
    if len(labels) <= 2:
        chart.title = f"{role}: share choosing {labels[0]}"
    elif is_scale(labels):
        weights, colours, chart.title = _heights(labels)[None], PALETTE, f"{role}: mean choice"
        chart.yticks = _scale_ticks(labels)
    for kind, mixtures in (("nash", nash), ("qre", fitted)):
        levels = dict.fromkeys(level for mixture in mixtures for level in (weights @ mixture).round(3).tolist())
        chart.shapes += [Shape(kind, path([0, 1], [level] * 2)) for level in levels]
    if kept:
        earlier, theirs = by_block(kept.counts(_same_role(session, kept, role)), length)
        tints = colours if len(weights) > 1 else [""]
        chart.shapes += [
            Shape("kept", path(earlier / end, theirs @ w), tint) for w, tint in zip(weights, tints, strict=True)
        ]
    if session.period:
        now = counts[-1] / (counts[-1].sum() or np.nan)
        for weight, colour in zip(weights, colours, strict=False):
            chart.shapes.append(Shape("line", path(periods / end, shares @ weight), colour))
            chart.shapes.append(Shape("dot", path([session.period / end], [now @ weight]), colour))
    return _with_parts(chart, session)


def every_agent(session: Session, role: str, strategy: int, opened: int, kept: Session | None = None) -> Chart:
    """Each player's chance of one strategy, or her `MEAN` choice, coloured by theory. The student is left out."""
    end, ticks = _period_axis(session)
    labels = session.game.strategies[role]
    weights = _heights(labels) if strategy == MEAN else np.eye(len(labels))[strategy]
    periods, chances = _chances(session, role, weights)
    titles = [session.theory_titles[seat] for seat in chances]
    colours = dict(zip(dict.fromkeys(titles), cycle([PALETTE[0], *PALETTE[2:]])))
    lines = {seat: path(periods / end, own) for seat, own in chances.items()}
    shapes = [
        Shape("agent", line, colours[title], seat + 1)
        for (seat, line), title in zip(lines.items(), titles, strict=True)
    ]
    legend = [
        ("agent", colour, title if len(colours) > 1 else f"one {session.noun}") for title, colour in colours.items()
    ]
    earlier = _chances(kept, _same_role(session, kept, role), weights) if kept else (periods, {})
    for kind, label, (times, own) in (("kept", "kept run's mean", earlier), ("mean", "mean", (periods, chances))):
        if own:
            shapes.append(Shape(kind, path(times / end, np.mean(list(own.values()), axis=0))))
            legend.append((kind, "", label))
    if opened in lines:
        shapes.append(Shape("line", lines[opened], PALETTE[1]))
        legend.append(("line", PALETTE[1], f"{session.noun} {session.names[opened]}"))
    what = "mean choice" if strategy == MEAN else f"chance of {labels[strategy]}"
    title = f"{role}: fitted {what}" if isinstance(session, Recording) else f"{role}: {what}"
    chart = Chart(title, "After period" + _thinning(len(periods), session.period + 1), ticks, shapes, legend)
    chart.yticks = _scale_ticks(labels) if strategy == MEAN else chart.yticks
    return _with_parts(chart, session)


def one_subject(recording: Recording, seat: int) -> list[Chart]:
    """A subject's fitted choice probabilities, with a dot on each choice that she made, and a chart of each state."""
    if recording.player(seat) is None:
        return []
    fitted, role, (end, ticks) = recording.fitted.paths[seat], recording.roles[seat], _period_axis(recording)
    labels, colours = recording.game.strategies[role], strategy_colours(recording.game)[role]
    rows = evenly_spaced(recording.period, MAX_POINTS)
    x, choices = (rows + 1) / end, recording.history.choices[rows, seat]
    xlabel = "Period" + _thinning(len(rows), recording.period)
    legend = [("line", colours[j], str(label)) for j, label in enumerate(labels) if len(labels) <= MAX_LEGEND]

    def lines(values: Floats) -> list[Shape]:
        return [Shape("line", path(x, values[rows, j]), colour) for j, colour in enumerate(colours)]

    chosen = [
        Shape("dot", dots(x[choices == j], fitted.probabilities[rows[choices == j], j]), colour)
        for j, colour in enumerate(colours)
    ]
    title = "Expected chances. A dot is her choice"
    drawn = [Chart(title, xlabel, ticks, lines(fitted.probabilities) + chosen, legend)]
    for name, values in fitted.states.items():
        low, high = values.min(), values.max() if np.ptp(values) else values.max() + 1
        title = f"{recording.fitted.theory.declared.states[name].help or name}, as fitted"
        drawn.append(
            Chart(title, xlabel, ticks, lines((values - low) / (high - low)), legend, yticks=ticks_between(low, high))
        )
    return [_with_parts(chart, recording) for chart in drawn]


def _with_parts(chart: Chart, session: Session) -> Chart:
    """A line where each later part has begun."""
    end = _period_axis(session)[0]
    starts = [start for start in session.parts if 0 < start < session.period]
    chart.shapes.append(Shape("boundary", "".join(path([start / end] * 2, [0, 1]) for start in starts)))
    return chart


def _period_axis(session: Session) -> tuple[int, Ticks]:
    end = max(session.period, SHORTEST_AXIS)
    return end, ticks_between(session.offset, session.offset + end, whole=True)


def _heights(labels: Sequence[Label]) -> Floats:
    """Numbered strategies' places on an axis from the lowest to the highest."""
    numbers = np.array(labels, float)
    return (numbers - numbers.min()) / np.ptp(numbers)


def _scale_ticks(labels: Sequence[Label]) -> Ticks:
    return ticks_between(min(map(float, labels)), max(map(float, labels)))


def _thinning(drawn: int, points: int) -> str:
    return f" ({drawn} of {points} points are drawn)" * (drawn < points)


def _same_role(session: Session, other: Session, role: str) -> str:
    return other.game.roles[session.game.roles.index(role)]


def _chances(session: Session, role: str, weights: Floats) -> tuple[NDArray[np.intp], dict[int, Floats]]:
    """Evenly spaced periods, and each seat's probabilities @ `weights` after them, where those are known."""
    periods = evenly_spaced(session.period + 1, MAX_POINTS // 2)
    paths = zip(session.seats[role].tolist(), (session.probabilities(role, periods) @ weights).T, strict=True)
    return periods, {seat: own for seat, own in paths if seat != session.seat and not np.isnan(own[0])}
