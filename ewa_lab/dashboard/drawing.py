"""The parts of a live chart, which the browser draws as SVG: Matplotlib would take longer than a step may.

Coordinates run from 0 to 1000 across a chart and down it.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ewa_agents.plots import COLOURS
from ewa_lab.dashboard.figures import figure
from games import Game
from games.arrays import Floats

Ticks = list[tuple[float, str]]  # each a place in per cent, and a label
PALETTE = [colour for colour in COLOURS if colour != "#000000"]  # black is for equilibria
SHARE_TICKS = [(0.0, "0"), (50.0, "½"), (100.0, "1")]


class Shape(NamedTuple):
    """`kind` is its class in the style sheet. One with an `agent` opens her when it is clicked."""

    kind: str
    path: str
    colour: str = ""
    agent: int = 0


@dataclass
class Chart:
    """`columns` are stacked bars to the right of the plot: a heading, and each bar's (per cent, colour) pieces."""

    title: str
    xlabel: str
    xticks: Ticks
    shapes: list[Shape]
    legend: list[tuple[str, str, str]] = field(default_factory=list)  # kind, colour, label
    columns: list[tuple[str, list[list[tuple[float, str]]]]] = field(default_factory=list)
    ylabel: str = ""
    yticks: Ticks = field(default_factory=lambda: SHARE_TICKS)


@lru_cache(maxsize=16)
def strategy_colours(game: Game) -> dict[str, list[str]]:
    """Named strategies get distinct colours, and many or numbered ones a ramp from first to last."""
    counts = [len(own) for own in game.strategies.values()]
    colours, used = {}, 0
    for role, own in game.strategies.items():
        if len(own) > (len(PALETTE) if isinstance(own[0], str) else 3):
            colours[role] = [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, len(own)))]
        else:
            colours[role] = PALETTE[used : used + len(own)]
            used += len(own) * (sum(counts) <= len(PALETTE))
    return colours


@lru_cache(maxsize=512)
def ink_on(colour: str) -> str:
    """Dark or light text, whichever can be read on this colour."""
    return "#111" if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) > 0.55 else "#fff"


def path(x: ArrayLike, y: ArrayLike) -> str:
    """A line through those points of the unit square that are known. A single point is drawn as a dot."""
    points = 1000 * np.column_stack([x, np.subtract(1, y)])
    points = np.rint(points[~np.isnan(points).any(axis=1)]).astype(int)
    return "M" + " ".join(map(str, points.ravel().tolist())) + "h0" if len(points) else ""


def bars(edges: Floats, heights: Floats) -> str:
    """The outline of adjoining bars, which have one more edge than they have heights."""
    left, *rights = np.rint(1000 * edges).astype(int).tolist()
    tops = np.rint(1000 * (1 - heights)).astype(int).tolist()
    return f"M{left} 1000" + "".join(f"V{top}H{right}" for top, right in zip(tops, rights, strict=True)) + "V1000"


def dots(x: ArrayLike, y: ArrayLike) -> str:
    return "".join(f"M{1000 * a:.0f} {1000 * (1 - b):.0f}h0" for a, b in np.column_stack([x, y]).tolist())


@lru_cache(maxsize=16)
def ticks_between(low: float, high: float, whole: bool = False) -> Ticks:
    ticks = np.asarray(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]).tick_values(low, high))
    return [(100 * (tick - low) / (high - low), figure(tick)) for tick in ticks[(low <= ticks) & (ticks <= high)]]
