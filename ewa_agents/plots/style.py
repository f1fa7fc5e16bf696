"""One look for every picture. Series differ in dashes and markers as well as colour, so they survive a grey print."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe & Ito's palette for colour-blind readers, with a grey for its yellow, which is too faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
SIZE = (7.5, 3.8)


def line_style(series: int, markevery: float | None = 0.12) -> dict[str, Any]:
    """The keywords of `ax.plot` for the series with this number. `markevery=None` marks every point."""
    return {
        "color": COLOURS[series % len(COLOURS)],
        "linestyle": DASHES[series % len(DASHES)],
        "marker": MARKERS[(series + series // len(MARKERS)) % len(MARKERS)],
        "markersize": 4.5,
        "markevery": markevery,
        "linewidth": 1.4,
    }


def plain(label: object) -> str:
    """A label escaped for Matplotlib, so that dollar signs start no formula and `_x` stays in a legend."""
    text = str(label).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def new_figure(width: float = SIZE[0], height: float = SIZE[1]) -> Figure:
    """A figure that pyplot does not know of, so it opens no window and need not be closed."""
    return Figure((width, height), layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] = SIZE, projection: str | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot(projection=projection)


def styled(ax: Axes | None, xlabel: str = "", ylabel: str = "", title: str = "") -> Axes:
    """`ax`, or new axes from pyplot, with a light frame and these labels as plain text."""
    ax = axes_or_new(ax)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.9", linewidth=0.8)
    ax.set_axisbelow(True)
    ax.set(xlabel=plain(xlabel), ylabel=plain(ylabel))
    ax.set_title(plain(title), loc="left", fontsize="medium")
    if xlabel.startswith("Period"):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def add_legend(ax: Axes, title: str | None = None) -> None:
    """Put the legend beside the axes, where it hides no data."""
    placing: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    ax.legend(title=title, frameon=False, fontsize="small", title_fontsize="small", handlelength=3, **placing)
