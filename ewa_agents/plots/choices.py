"""What was chosen over time: by a whole role, and by one subject."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import period_axis, period_offset
from ewa_agents.history.pooling import counts_by_period, pooled_choices
from ewa_agents.history.replay import replay_subjects
from ewa_agents.history.replayed_players import given_players, true_players
from ewa_agents.plots.style import COLOURS, add_legend, line_style, plain, styled
from ewa_agents.populations.population import Population
from games.arrays import Floats
from games.names import Label, canonical, pick, whole_number

MAX_LINES = len(COLOURS)  # more strategies are drawn as shades of grey
SHOWN = {"probabilities": "Probability", "attractions": "Attraction"}
MAX_POINTS = 40  # longer histories are averaged over blocks of periods


def plot_choice_shares(
    history: History,
    role: str | None = None,
    ax: Axes | None = None,
    *,
    treatment: str | None = None,
    block: int | None = None,
) -> Axes:
    """Each strategy's share of the role's choices, in blocks of `block` periods. By default at most 40 blocks."""
    if not history.games_alike:
        history = history.select(treatment=treatment)
    role = history.pick_role(role)
    (labels, choices), counted = pooled_choices(history, role), counted_choices(history, role, treatment)
    counts = counts_by_period(np.where(counted, choices, -1), len(labels))
    periods, shares = block_means(counts, counted.sum(axis=1), block, part_openings(history))
    ax = styled(ax, period_axis(history), title=role if treatment is None else f"{role}, treatment {treatment}")
    _draw_strategies(ax, periods + period_offset(history), shares, labels, "Share of choices")
    mark_parts(ax, history)
    return ax


def plot_subject(
    history: History,
    subject: Label | None = None,
    session: Label | None = None,
    ax: Axes | None = None,
    *,
    show: str = "probabilities",
    player: Population | None = None,
) -> Axes:
    """One subject's "probabilities" or "attractions" before each choice, with a marker on the strategy that she chose.

    By default she is the first subject and has her true parameters. `player`, a Population of one, gives her others.
    """
    show = pick(show, SHOWN, "value of show")
    own = history.select([find_subject(history, subject, session)])
    role = own.game.roles[own.roles[0]]
    if player is None and "model" in own.roster and (true := true_players(own)):
        players = true[0].players
    elif player is not None and player.size == 1 and not player.is_random:
        players = given_players(own, {role: player})[0].players
    else:
        raise ValueError("This picture needs the subject's own parameters. Give player=Population(1, ...) of numbers.")
    replay = replay_subjects(own, np.array([0]), players, ["attractions"])
    return draw_subject(own, {"probabilities": replay.probabilities, **replay.states}[show][0], show, ax)


def draw_subject(own: History, values: Floats, show: str, ax: Axes | None) -> Axes:
    """Draw `values` [period, strategy] for the one subject of the history `own`."""
    who, choices = own.subjects.iloc[0], own.choices[:, 0]
    labels = own.game.strategies[who["role"]]
    ax = styled(ax, period_axis(own), title=f"Subject {who['subject']} of session {who['session']} ({who['role']})")
    periods, played = np.arange(1, own.periods + 1) + period_offset(own), choices >= 0
    _draw_strategies(ax, periods[played], values[played, : len(labels)], labels, SHOWN[show], choices[played])
    mark_parts(ax, own)
    return ax


def part_openings(history: History) -> list[int]:
    """The periods, from 0, in which every subject who is still playing begins a new part."""
    if not history.has_parts:
        return []
    still_playing = np.logical_or.accumulate(history.choices[:0:-1] >= 0)[::-1]
    changing = history.parts[1:] != history.parts[:-1]
    return (1 + np.flatnonzero((changing | ~still_playing).all(axis=1) & still_playing.any(axis=1))).tolist()


def mark_parts(ax: Axes, history: History) -> None:
    """Draw a line between parts, on axes of periods. Where sessions' parts end in different periods, there is none."""
    for opening in part_openings(history):
        ax.axvline(opening + 0.5 + period_offset(history), color="0.6", linewidth=0.8, zorder=1.5, gid="part")


def find_subject(history: History, subject: Label | None, session: Label | None) -> int:
    """The number in the history of the subject with these labels. One that is left out is the first that fits."""
    fitting = np.ones(len(history.roles), bool)
    for name, wanted in (("session", session), ("subject", subject)):
        if wanted is not None:
            labels = history.roster[name].ravel()
            fitting &= labels == pick(canonical(wanted), dict.fromkeys(labels[fitting].tolist()), name)
    return int(fitting.argmax())


def counted_choices(history: History, role: str, treatment: str | None) -> np.ndarray:
    """[period, subject]: the role's freely made choices, in one treatment or in all."""
    counted = history.free_choices(role)
    if treatment is not None:
        counted &= history.treatments == list(history.games).index(pick(treatment, history.games, "treatment"))
    if not counted.any():
        raise ValueError(f"There are no choices of {role!r} to draw. Name another role or treatment.")
    return counted


def block_means(
    sums: np.ndarray, counts: np.ndarray, block: int | None, openings: Sequence[int] = ()
) -> tuple[Floats, Floats]:
    """The middle of each block of periods, and its mean: `sums` [period, series] over `counts` [period].

    A new block starts at each of `openings`, the first periods of parts.
    """
    block = -(-len(counts) // MAX_POINTS) if block is None else whole_number(block, "block")
    starts = np.concatenate([np.arange(*ends, block) for ends in pairwise([0, *openings, len(counts)])])
    middles, totals = (starts + 1 + np.append(starts[1:], len(counts))) / 2, np.add.reduceat(counts, starts)
    return middles[totals > 0], np.add.reduceat(sums, starts)[totals > 0] / totals[totals > 0, None]


def _draw_strategies(
    ax: Axes, periods: np.ndarray, values: Floats, labels: Sequence[Label], what: str, chosen: np.ndarray | None = None
) -> None:
    if len(labels) > MAX_LINES:
        mesh = ax.pcolormesh(periods, range(len(labels)), values.T, cmap="Greys", shading="nearest", rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=what)
        ticks = [int(tick) for tick in MaxNLocator(integer=True).tick_values(0, len(labels) - 1) if tick < len(labels)]
        ax.set_yticks(ticks, [plain(labels[tick]) for tick in ticks])
        ax.set_ylabel("Strategy")
        ax.grid(False)
        if chosen is not None:
            ax.plot(periods, chosen, "o", color=COLOURS[5], markeredgecolor="black", markersize=4)
        return
    for j, label in enumerate(labels):
        marked = {} if chosen is None else {"markevery": (chosen == j).tolist()}
        ax.plot(periods, values[:, j], label=plain(label), **line_style(j, None) | marked)
    ax.set_ylabel(what)
    if what != "Attraction":
        ax.set_ylim(-0.02, 1.02)
    add_legend(ax, "Strategy" if chosen is None else "Strategy, marked\nwhen chosen")
