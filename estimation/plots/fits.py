"""A fit against its data: choice frequencies, and one subject."""

import numpy as np
from matplotlib.axes import Axes

from estimation.results.fit_result import FitResult
from estimation.results.paths import BAND, ChoicePaths, choice_paths
from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import period_offset
from ewa_agents.plots.choices import SHOWN, draw_subject, find_subject, mark_parts
from ewa_agents.plots.style import COLOURS, add_legend, styled
from ewa_agents.transitions import strategy_values
from games.names import Label, pick


def plot_fit(
    result: FitResult | ChoicePaths,
    strategy: Label | None = None,
    ax: Axes | None = None,
    *,
    treatment: str | None = None,
    legend: bool = True,
) -> Axes:
    """A strategy's share over time: the data, the one-step predictions, and a band that holds 90% of simulated paths.

    Without `strategy` it is the mean choice where strategies are numbers, and else the most common strategy's share.
    Pass `choice_paths(result, ...)` to take in held-out data or other roles' fits, to name one role of a fit of
    several, or to simulate once for many axes.
    """
    paths = result if isinstance(result, ChoicePaths) else choice_paths(result)
    history, role, names = paths.history, paths.role, list(paths.history.games)
    arms = list(range(len(names))) if treatment is None else [names.index(pick(treatment, names, "treatment"))]
    observed, labels = paths.observed[arms].sum(axis=0), history.game.strategies[role]
    if not (seen := observed.any(axis=1)).any():
        raise ValueError(f"There are no choices of {role!r} in {treatment!r} to draw. Name another treatment.")
    values, what = strategy_values(history.game, role), "Mean choice"
    if strategy is not None or values is None:
        j = observed.sum(axis=0).argmax() if strategy is None else labels.index(pick(strategy, labels, "strategy"))
        values, what = np.eye(len(labels))[j], f"Share choosing {labels[j]}"

    def series(counts: np.ndarray) -> np.ndarray:
        return (counts[..., arms, :, :].sum(axis=-3) @ values)[..., seen] / observed.sum(axis=1)[seen]

    ax = styled(ax, "Period", what, role if treatment is None else f"{role}, treatment {treatment}")
    periods = paths.periods[seen]
    low, high = np.quantile(series(paths.simulated), [(1 - BAND) / 2, (1 + BAND) / 2], axis=0)
    band = f"{BAND:.0%} of simulated paths" + "\n(against recorded play)" * (not paths.interactive)
    ax.plot(periods, series(paths.observed), "o-", color="black", markersize=3.5, linewidth=1, label="Data")
    ax.plot(periods, series(paths.predicted), "--", color=COLOURS[1], linewidth=2, label="One step ahead")
    ax.fill_between(periods, low, high, color=COLOURS[6], alpha=0.35, linewidth=0, label=band)
    if (last := paths.result.specification.periods[1]) < history.periods:
        ax.axvline(last + 0.5 + period_offset(history), color="0.3", linestyle=":", label="End of the fitted periods")
    mark_parts(ax, history)
    if legend:
        add_legend(ax)
    return ax


def plot_fitted_subject(
    result: FitResult,
    subject: Label | None = None,
    session: Label | None = None,
    ax: Axes | None = None,
    *,
    show: str = "probabilities",
    history: History | None = None,
) -> Axes:
    """`plot_subject` under a fit. Where subjects differ, she is at her posterior mean, as in `result.trials()`."""
    history, show = result.with_data()[0] if history is None else history, pick(show, SHOWN, "value of show")
    subjects, columns = result.replay_columns(history)
    number = find_subject(history.select(subjects), subject, session)
    values = columns["probability" if show == "probabilities" else "attraction"][number]
    return draw_subject(history.select([subjects[number]]), values, show, ax)
