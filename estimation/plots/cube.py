"""The δ–φ–κ cube, whose edges are the older theories (Ho, Wang & Camerer 2008, figures 2 and 4)."""

from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from estimation.results.fit_result import FitResult
from estimation.results.individual import IndividualResult
from ewa_agents.learners.hints import base_name
from ewa_agents.learners.library import LEARNERS
from ewa_agents.plots.style import COLOURS, DASHES, MARKERS, axes_or_new

CUBE = ["delta", "phi", "kappa"]
EDGES = {
    "belief": "Weighted fictitious play",
    "cumulative-reinforcement": "Cumulative reinforcement",
    "average-reinforcement": "Average reinforcement",
}
# Each corner's label, the side on which it stands, and how far it is lifted.
CORNERS = {"cournot": ("Cournot", -1, 0.05), "fictitious-play": ("Fictitious play", 1, -0.04)}


def plot_cube(individual_result: FitResult | None = None, ax: Axes | None = None, *, clusters: int = 2) -> Axes:
    """EWA's δ–φ–κ cube, with the older theories on its edges.

    An individual fit adds each subject and the means of `clusters` clusters. Any other fit adds its mean. `ax` must be
    three-dimensional: `figure.add_subplot(projection="3d")`.
    """
    if individual_result is not None and not set(CUBE) <= set(map(base_name, individual_result.params)):
        raise ValueError(f"The cube is EWA's, and {individual_result.specification.model} has no place in it.")
    cube: Any = axes_or_new(ax, (6, 5.6), "3d")
    if cube.name != "3d":
        raise ValueError("The cube needs three-dimensional axes. Make them with figure.add_subplot(projection='3d').")
    cube.computed_zorder = False

    def place(values: Any) -> list[Any]:
        return [values["delta"], values["kappa"], values["phi"]]  # κ = 0 is the front wall, as in the paper

    for ends in combinations(product((0, 1), repeat=3), 2):
        if np.abs(np.subtract(*ends)).sum() == 1:
            cube.plot(*np.transpose(ends), color="0.65", linewidth=0.8)
    for (model, name), dashes in zip(EDGES.items(), DASHES[:2] + DASHES[3:], strict=True):
        edge = {key: [value] * 2 for key, value in LEARNERS[model].declared.held.items()} | {"phi": [0, 1]}
        cube.plot(*place(edge), color="black", linewidth=2.2, linestyle=dashes, label=name)
    for model, (name, side, lift) in CORNERS.items():
        x, y, z = place(LEARNERS[model].declared.held)
        cube.plot(x, y, z, "o", color="black")
        cube.text(x + 0.03 * side, y, z + lift, name, fontsize="small", ha="left" if side > 0 else "right", zorder=10)

    if isinstance(individual_result, IndividualResult):
        labels = individual_result.cluster_labels(min(clusters, individual_result.n_subjects))
        for number, members in individual_result.subjects[CUBE].groupby(labels):
            style = {"color": COLOURS[(number - 1) % len(COLOURS)], "marker": MARKERS[(number - 1) % len(MARKERS)]}
            name = f"Cluster {number}: {len(members)} subjects"
            cube.plot(*place(members), linestyle="", markersize=5, alpha=0.75, label=name, **style)
            cube.plot(*place(members.mean()), markersize=13, markerfacecolor="none", markeredgewidth=2, **style)
    elif individual_result is not None:
        point = individual_result.moments()["mean"]
        cube.plot(*place(point), "o", color=COLOURS[0], markersize=9, label="Fitted mean")
        cube.plot(*place({name: [point[name]] * 2 for name in CUBE} | {"phi": [0, point["phi"]]}), color=COLOURS[0])

    names = ("δ, consideration", "κ, commitment", "φ, change")
    for axis, name in zip((cube.xaxis, cube.yaxis, cube.zaxis), names, strict=True):
        axis.set_label_text(name)
        axis.set_ticks([0, 0.5, 1], ["0", "0.5", "1"])
        axis.pane.set_visible(False)
        axis.line.set_color("0.65")
    cube.set(xlim=(0, 1), ylim=(0, 1), zlim=(0, 1))
    cube.grid(False)
    cube.set_box_aspect((1, 1, 1), zoom=0.86)
    cube.view_init(elev=16, azim=-66)
    cube.legend(loc="upper center", ncols=2, borderaxespad=0, frameon=False, fontsize="small", handlelength=3)
    return cube
