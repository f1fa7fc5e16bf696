"""A history as a moving picture for slides: a GIF, or a page with Matplotlib's player."""

import os
import re
from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import period_offset
from ewa_agents.history.pooling import counts_by_period, pooled_choices
from ewa_agents.plots import COLOURS, new_figure, plain, plot_choice_shares, styled
from ewa_agents.plots.choices import MAX_LINES
from ewa_agents.runtime.writing import check_writable, replacing, write_text
from games.arrays import Floats

MAX_FRAMES, MAX_ROLES = 60, 6  # a longer history moves in blocks of periods
# Matplotlib's player takes its icons from a font on the web, so they are replaced by characters.
ICONS = {
    "minus": "−",
    "plus": "+",
    "fast-backward": "|◀◀",
    "step-backward": "|◀",
    "play": "▶",
    "pause": "❚❚",
    "step-forward": "▶|",
    "fast-forward": "▶▶|",
}


def check_animation_path(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".gif", ".html"):
        raise ValueError(f"Cannot tell how to save the animation {path}. End its name in .gif or .html.")
    check_writable(path)


def save_animation(history: History, path: str | os.PathLike[str], fps: float = 4) -> None:
    """Save a moving picture of each role's choices, period by period. All sessions are counted together.

    `path` ends in .gif or .html. The page holds its pictures and needs no network.
    """
    check_animation_path(path)
    if not 0.1 <= fps <= 50:
        raise ValueError(f"fps must be between 0.1 and 50 frames a second, not {fps!r}.")
    animation = _animate(history)
    if Path(path).suffix.lower() == ".gif":
        with replacing(path) as temporary:
            animation.save(temporary, PillowWriter(fps))  # type: ignore[arg-type]
        return
    player = re.sub(r"<link\b[^>]*>", "", animation.to_jshtml(fps, default_mode="once"))  # type: ignore[arg-type]
    icons = "".join(f'.fa-{name}::before {{content: "{icon}\\FE0E"}}\n' for name, icon in ICONS.items())
    style = f"{icons}.fa {{font-style: normal}} .fa-flip-horizontal {{display: inline-block; transform: scaleX(-1)}}"
    write_text(path, f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Choices</title>\n<style>{style}</style>{player}')


def _animate(history: History) -> FuncAnimation:
    roles, block = history.roles_with_data, -(-history.periods // MAX_FRAMES)
    if not 1 <= len(roles) <= MAX_ROLES:
        raise ValueError(f"An animation shows 1 to {MAX_ROLES} roles, and this history has choices by {len(roles)}.")
    figure = new_figure(9.6, 1.6 + 2 * len(roles))
    rows = figure.subplots(len(roles), 2, squeeze=False, width_ratios=(1, 2))
    offset = period_offset(history)
    heading, panels = figure.suptitle(" ", fontsize="x-large"), []
    for role, (now, so_far) in zip(roles, rows, strict=True):
        plot_choice_shares(history, role, so_far, block=block)
        so_far.set_xlim(offset + 0.5, offset + history.periods + 0.5)
        future = so_far.axvspan(offset, offset + history.periods + 1, color="white", linewidth=0, zorder=2.4)
        panels.append((_bars(now, history, role), _shares(history, role, block), future))
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # so that nothing shifts between frames

    def show(frame: int) -> list:
        first, last = offset + frame * block + 1, offset + min((frame + 1) * block, history.periods)
        when = f"period {first}" if first == last else f"periods {first}–{last}"
        game = list(history.games.values())[history.treatments[last - offset - 1, 0]]
        heading.set_text(f"{plain(game.name)}: {when}")
        for bars, shares, future in panels:
            future.set_x(last + 0.5)
            for bar, share in zip(bars, shares[frame], strict=True):
                bar.set_height(share)
        return []

    return FuncAnimation(figure, show, frames=-(-history.periods // block))


def _shares(history: History, role: str, block: int) -> Floats:
    """[block, strategy], and 0 where the role made no choice."""
    labels, choices = pooled_choices(history, role)
    totals = np.add.reduceat(counts_by_period(choices, len(labels)), np.arange(0, history.periods, block))
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)


def _bars(ax: Axes, history: History, role: str) -> list:
    labels = pooled_choices(history, role)[0]
    styled(ax, "Strategy", "Share of choices now", role).set_ylim(0, 1)
    ticks = [j for j in MaxNLocator(MAX_LINES, integer=True).tick_values(0, len(labels) - 1) if j in range(len(labels))]
    ax.set_xticks(ticks, [plain(labels[int(j)]) for j in ticks])
    return list(ax.bar(range(len(labels)), 0, color=COLOURS[: len(labels)] if len(labels) <= MAX_LINES else "0.3"))
