"""Means, bias, RMSE, coverage and rejection rates over a study's replications, each with its Monte Carlo error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

STATISTICS = ("mean", "bias", "rmse", "coverage", "rejection")
ALWAYS = ("measure", "replications", "failed", "count", "mean", "mean_error", "median", "sd")
COLUMNS = (*ALWAYS, "true", *(name + end for name in STATISTICS[1:] for end in ("", "_error")))
COMPANIONS = ("true", "lower", "upper")  # `x.true`, `x.lower` and `x.upper` describe the column `x`
ROUNDING = 1e-9  # an interval that ends on a bound covers a true value there


def summarise_cells(
    table: pd.DataFrame, cells: Any, names: Sequence[str], truth: Mapping[str, Any], alpha: float
) -> pd.DataFrame:
    """A row for each of `cells`, which numbers the table's rows, and each measure. What is not a number is left out."""
    values = table.reindex(columns=names)
    true, lower, upper = (
        table.reindex(columns=[f"{name}.{companion}" for name in names]).set_axis(names, axis=1)
        for companion in COMPANIONS
    )
    for name in truth.keys() & set(names):
        true[name] = truth[name]
    misses, groups = values - true, values.groupby(cells)
    inside = (lower - ROUNDING <= true) & (true <= upper + ROUNDING)
    p_values = values.loc[:, [name == "p" or name.endswith((".p", "p_value", "pvalue")) for name in names]]
    rmse = np.sqrt((misses**2).groupby(cells).mean())
    figures = {
        "count": groups.count(),
        "mean": groups.mean(),
        "mean_error": groups.sem(),
        "median": groups.median(),
        "sd": groups.std(),
        "true": true.groupby(cells).mean(),
        "bias": misses.groupby(cells).mean(),
        "bias_error": misses.groupby(cells).sem(),
        "rmse": rmse,
        "rmse_error": (misses**2).groupby(cells).sem() / (2 * rmse.clip(lower=1e-300)),  # by the delta method
        **_rate("coverage", inside.astype(float).where(misses.notna() & lower.notna() & upper.notna()), cells),
        **_rate("rejection", (p_values <= alpha).astype(float).where(p_values.notna()).reindex(columns=names), cells),
    }
    failed = table["error"].notna().groupby(cells)
    counts = pd.DataFrame({"replications": failed.size(), "failed": failed.sum()})
    frame = counts.loc[counts.index.repeat(len(names))].assign(
        measure=list(names) * len(counts), **{name: figure.to_numpy().ravel() for name, figure in figures.items()}
    )
    return frame[[name for name in COLUMNS if name in ALWAYS or frame[name].notna().any()]]


def _rate(name: str, events: pd.DataFrame, cells: Any) -> dict[str, pd.DataFrame]:
    rate, count = events.groupby(cells).mean(), events.groupby(cells).count()
    return {name: rate, f"{name}_error": np.sqrt(rate * (1 - rate) / count)}
