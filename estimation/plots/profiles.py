"""The profile likelihood of a parameter, pooled against integrated."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import ScalarFormatter
from scipy.special import chdtri

from estimation.results.fit_result import FitResult
from ewa_agents.learners.declarations import fitted_range
from ewa_agents.learners.hints import base_name
from ewa_agents.plots.style import add_legend, line_style, plain, styled
from games.names import pick

DEEP = 40  # a fall beyond which an even scale would flatten the peak
COSTLY = 5e6  # the work of one evaluation above which a full search at every value would take minutes


def plot_profile(
    result: FitResult, name: str | None = None, ax: Axes | None = None, *, values: Iterable[float] | None = None
) -> Axes:
    """The profile log likelihood of `name`, less its maximum, for the fit and for its pooled counterpart.

    By default `name` is the model's main parameter, such as δ, at 11 `values` across its range. For a large fit the
    integral over subjects is approximated coarsely, and the legend then says "sketched".
    """
    maximum = result.with_data()[1]
    spec, names = result.specification, maximum.coordinates.names
    name = pick(name or spec.learner.search_hints.headline or next(iter(names), ""), names, "estimated parameter")
    parameter = spec.keywords.get(base_name(name))
    low, high = fitted_range(parameter) if parameter else (0, np.inf)
    if values is None and not np.isfinite(high - low):
        raise ValueError(f"{name} has no natural range. Say where to profile it with values=[...].")
    grid = [float(value) for value in (np.linspace(low, high, 11) if values is None else values)]
    symbol = name.replace(base_name(name), parameter.symbol, 1) if parameter else name
    ax = styled(ax, symbol, "Log likelihood, from its maximum", result.role)
    for number, fit in enumerate(fit for fit in dict.fromkeys((result, result.pooled)) if name in fit.params):
        likelihood = fit.with_data()[1].peak.likelihood
        sketched = likelihood.adapts and likelihood.work() > COSTLY
        heights = fit.profile(name, grid, sketch=sketched)
        heights = pd.Series({**heights, fit.params[name]: fit.log_likelihood}).sort_index()
        label = f"{fit.specification.estimator}{' (sketched)' * sketched}: {symbol} = {fit.params[name]:.2f}"
        ax.plot(heights.index, heights - heights.max(), label=plain(label), **line_style(number, None))
    ax.axhline(-chdtri(1, 0.05) / 2, color="0.3", linestyle=":", linewidth=1, label="5% cut-off of χ²")
    if ax.get_ylim()[0] < -DEEP:
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.set_major_formatter(ScalarFormatter())
        ax.set_ylim(1.5 * ax.dataLim.ymin, 0.3)
    add_legend(ax)
    return ax
