"""Pictures of expected play: its phase portrait, and a map of its regimes."""

from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from ewa_agents.expected.long_run import REGIMES
from ewa_agents.expected.trajectory import ExpectedPlay
from ewa_agents.history.history import History
from ewa_agents.learners.library import library_keywords
from ewa_agents.plots.style import COLOURS, add_legend, axes_or_new, plain, styled
from games import Game
from games.arrays import Floats
from games.expectations import Mixtures

SIZE = (7.2, 4.6)
MAX_SESSIONS = 6
TRIANGLE = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
SHADES = ("#F2F2F2", COLOURS[6], COLOURS[1], "#000000")  # of the regimes, each darker than the last


def plot_phase_portrait(play: ExpectedPlay, history: History | None = None, ax: Axes | None = None) -> Axes:
    """A phase portrait of expected play: its arrows, its path and its fixed points.

    A `history` adds the shares that its first sessions played. With one role and two strategies, play has one
    dimension, and each period's share is drawn against the next one's.
    """
    game, on_a_line = play.game, sum(map(len, play.game.strategies.values())) == 2
    before, after = (_in_plane(game, mixtures) for mixtures in play.flow(61 if on_a_line else 15))
    ax = _frame(game, axes_or_new(ax, SIZE))

    def drawn(mixtures: Mixtures) -> Floats:
        places = _in_plane(game, mixtures)
        return np.array([places[0, :-1], places[0, 1:]]) if on_a_line else places

    if on_a_line:
        ax.plot([0, 1], [0, 1], color="0.8", linewidth=0.8)
        ax.plot(before[0], after[0], color="0.5", linestyle="--", label="After long play at a share")
    else:
        moves = (after - before) / np.maximum(np.hypot(*(after - before)), 1e-12)
        ax.quiver(*before, *moves, color="0.7", angles="xy", scale_units="xy", scale=24, width=0.004, pivot="middle")
    for k, shares in enumerate(_session_shares(history, game) if history is not None else []):
        ax.plot(*drawn(shares), color=COLOURS[5], linewidth=0.7, alpha=0.7, label=None if k else "Sessions")
    ax.plot(
        *drawn(play.mixtures),
        "-s",
        color=COLOURS[0],
        markevery=[0],
        linewidth=1.3,
        clip_on=False,
        label="Expected play",
    )
    with suppress(ValueError):  # a learner who forgets nothing has none
        for stable, label in ((True, "Stable fixed point"), (False, "Unstable fixed point")):
            if points := [point.mixtures for point in play.fixed_points if point.stable == stable]:
                places = _in_plane(game, {role: np.array([own[role] for own in points]) for role in game.roles})
                face = "black" if stable else "white"
                ax.plot(*places, "o", color="black", markerfacecolor=face, clip_on=False, zorder=5, label=label)
    add_legend(ax)
    return ax


def plot_regimes(regimes: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `regime_map` as a shaded map, with its first parameter across. Equal ratios get a log scale."""
    across, up = regimes.columns[:2]
    codes = regimes.assign(code=regimes["regime"].map(REGIMES.index).astype(int)).pivot_table("code", up, across)
    xlabel, ylabel = [getattr(library_keywords().get(name), "symbol", name) for name in (across, up)]
    ax = styled(axes_or_new(ax, SIZE), xlabel, ylabel, "The long run of expected play")
    edges = []
    for values, set_scale in (
        (codes.columns.to_numpy(float), ax.set_xscale),
        (codes.index.to_numpy(float), ax.set_yscale),
    ):
        geometric = len(values) > 2 and values[0] > 0 and np.allclose(values[1:] / values[:-1], values[1] / values[0])
        set_scale("log" if geometric else "linear")
        edges.append(np.exp(_edges(np.log(values))) if geometric else _edges(values))
    ax.pcolormesh(*edges, codes, cmap=ListedColormap(SHADES), vmin=-0.5, vmax=len(SHADES) - 0.5, rasterized=True)
    ax.grid(False)
    for code in np.unique(codes):
        ax.fill([], [], facecolor=SHADES[int(code)], edgecolor="0.5", label=REGIMES[int(code)].capitalize())
    add_legend(ax)
    return ax


def _edges(middles: Floats) -> Floats:
    steps = np.diff(middles) if len(middles) > 1 else np.ones(1)
    return np.array([middles[0] - steps[0] / 2, *(middles[1:] + middles[:-1]) / 2, middles[-1] + steps[-1] / 2])


def _in_plane(game: Game, mixtures: Mixtures) -> Floats:
    """[(x, y), point] from {role: [point, strategy]}."""
    first, last = mixtures[game.roles[0]], mixtures[game.roles[-1]]
    return (first @ TRIANGLE).T if first.shape[1] == 3 else np.array([first[:, 0], last[:, 0]])


def _frame(game: Game, ax: Axes) -> Axes:
    labels = game.strategies[game.roles[0]]
    if len(labels) == 3:
        styled(ax, title=game.name).set_axis_off()
        ax.fill(*TRIANGLE.T, facecolor="none", edgecolor="black", linewidth=0.8)
        for label, corner, shift in zip(labels, TRIANGLE, (-11, -11, 9), strict=True):
            ax.annotate(plain(label), corner, (0, shift), textcoords="offset points", ha="center", va="center")
        ax.margins(0.08)
    else:
        names = [f"{role}: share of {own[0]}" for role, own in game.strategies.items()]
        across, up = names if len(names) == 2 else (f"Share of {labels[0]}", "Its share in the next period")
        styled(ax, across, up, game.name).set(xlim=(0, 1), ylim=(0, 1))
        ax.grid(False)
    ax.set_aspect("equal", anchor="W")
    return ax


def _session_shares(history: History, game: Game) -> list[Mixtures]:
    """Each session's {role: [period, strategy]}, NaN where nobody chose."""
    if dict(history.game.strategies) != dict(game.strategies):
        raise ValueError(f"The history is of {history.game.name!r}, whose strategies are not those of {game.name!r}.")
    sessions = history.sessions

    def shares(session: int, role: int, strategies: int) -> Floats:
        choices = history.choices[:, (sessions == session) & (history.roles == role)]
        counts = (choices[:, :, None] == np.arange(strategies)).sum(axis=1)
        return counts / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)[:, None]

    return [
        {role: shares(session, k, len(own)) for k, (role, own) in enumerate(game.strategies.items())}
        for session in range(min(sessions.max() + 1, MAX_SESSIONS))
    ]
