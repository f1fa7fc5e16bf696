"""A study's summary as curves, such as power against the number of sessions."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from estimation.study.cells import describe
from ewa_agents.plots import add_legend, line_style, plain, styled

NAMES = {"mean": "Mean", "bias": "Bias", "rmse": "RMSE", "coverage": "Coverage", "rejection": "Rejection rate"}


def plot_curves(summary: pd.DataFrame, axes: Sequence[str], x: str, statistic: str, ax: Axes | None) -> Axes:
    """`statistic` against the axis `x`, with bars that reach two Monte Carlo errors each way."""
    ax = styled(ax, x, NAMES[statistic], summary["measure"].iloc[0])
    others = [axis for axis in axes if axis != x and summary[axis].nunique() > 1]
    numeric = pd.api.types.is_numeric_dtype(summary[x])
    summary = summary.sort_values(x, kind="stable") if numeric else summary.assign(**{x: summary[x].map(plain)})
    for series, (labels, line) in enumerate(summary.groupby(others, sort=False) if others else [((), summary)]):
        label = plain(describe(dict(zip(others, labels, strict=True))))
        ax.errorbar(line[x], line[statistic], 2 * line[f"{statistic}_error"], label=label, **line_style(series, None))
    if numeric and summary[x].nunique() <= 10:
        ax.set_xticks(summary[x].unique())
    if statistic in ("coverage", "rejection"):
        ax.set_ylim(-0.02, 1.02)
    if others:
        add_legend(ax)
    return ax
