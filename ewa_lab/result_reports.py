"""What goes on the page of a fit and of a comparison."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from estimation import Comparison, FitResult, IndividualResult, goodness_of_fit
from estimation.plots import choice_paths, plot_comparison, plot_cube, plot_fit, plot_fitted_subject, plot_profile
from estimation.plots.cube import CUBE
from ewa_agents.history.history import History
from ewa_agents.learners.declarations import fitted_range
from ewa_agents.learners.hints import base_name
from ewa_agents.plots import new_figure, plot_choice_shares, plot_transition_table, plot_transitions
from ewa_agents.transitions import strategy_values, transition_shares
from ewa_lab.report import Block, Heading, Picture, Preformatted, write_report

MAX_PANELS = 8  # strategies or treatments that get a panel each
PAGE_WIDTH = 10.5  # inches
PROFILED = (0, 0.1, 0.25, 0.5, 0.75, 1)


def write_fit_report(
    path: str | os.PathLike[str], results: Sequence[FitResult], history: History, command: str | None = None
) -> None:
    """A page for fits to `history`, one for each role."""
    blocks: list[Block] = []
    for result in results:
        blocks += [Heading(f"Estimates for {result.role}"), *result.tables(), *_parameter_pictures(result)]
        for role in _pictured_roles(result, history):
            partners = ~np.isin(history.roles, list(map(history.game.roles.index, result.roles)))
            known = history.select(partners | _fitted_subjects(result, history))
            blocks += [Heading(f"Play of {role}"), *_play_pictures(result, role, known, results)]
    write_report(path, f"Learning in {_names(history)}", [*blocks, *_what_was_read(history)], command)


def write_comparison_report(
    path: str | os.PathLike[str], comparisons: Sequence[Comparison], history: History, command: str | None = None
) -> None:
    """A page for comparisons on `history`, one for each role, with pictures of each one's best model of learning."""
    leaders = {one.role: next((name for name in one.ranking if name in one.fits), None) for one in comparisons}
    best = {one.role: one.fits[name] for one in comparisons if (name := leaders[one.role])}
    blocks: list[Block] = [f"Role {one.role}. {one.verdict}" for one in comparisons]
    for one in comparisons:
        measures, *details = one.tables()
        bars = _picture("Hatched bars are the benchmarks that do not learn.", [partial(plot_comparison, one)])
        blocks += [Heading(f"Rivals for {one.role}"), measures, bars, *details]
        if full := next((name for name in one.ranking if name.startswith("ewa")), None):
            blocks += [Heading(f"Parameters of {full} for {one.role}"), *_parameter_pictures(one.fits[full])]
        for role in _pictured_roles(best[one.role], history) if one.role in best else ():
            blocks.append(Heading(f"Play of {role} under {leaders[one.role]}"))
            blocks += _play_pictures(best[one.role], role, history, list(best.values()))
    write_report(path, f"Theories of learning in {_names(history)}", [*blocks, *_what_was_read(history)], command)


def _parameter_pictures(result: FitResult) -> Iterator[Block]:
    spec, headline = result.specification, result.specification.learner.search_hints.headline
    if (
        not isinstance(result, IndividualResult)
        and headline in spec.keywords.keys() - spec.held.keys()
        and spec.classes == 1
    ):
        parameter = spec.keywords[headline]
        low, high = np.clip(spec.bounds.get(headline, fitted_range(parameter)), *fitted_range(parameter))
        values = low + np.multiply(PROFILED, high - low)
        caption = (
            f"The highest log likelihood at each {parameter.symbol}. The cut-off takes no account of matching groups."
        )
        caption += " Where the curves peak apart, pooling unlike players has moved the estimate." * bool(spec.vary)
        copies = [name for name in result.params if base_name(name) == headline and name not in spec.fix]
        for name in copies[:MAX_PANELS]:
            yield _picture(caption, [partial(plot_profile, result, name, values=values)])
    if len(spec.models) == 1 and set(CUBE) <= spec.keywords.keys() and not spec.by:
        figure = new_figure(6, 5.6)
        plot_cube(result, figure.add_subplot(projection="3d"))
        means = " Large hollow marks are the clusters' means." * isinstance(result, IndividualResult)
        yield Picture(figure, f"The estimates among the older theories, which are edges of the cube.{means}")


def _pictured_roles(result: FitResult, history: History) -> tuple[str, ...]:
    """The pictures of play follow subjects through one set of strategies."""
    switching = len(result.roles) > 1 and (history.round_roles != history.roles).any()
    return result.roles if history.games_alike and not switching else ()


def _play_pictures(result: FitResult, role: str, history: History, fits: Sequence[FitResult]) -> Iterator[Block]:
    paths = choice_paths(result, history, fits, role=role)
    [likeness] = goodness_of_fit(paths).tables()
    verdict, *notes = likeness.notes
    yield from (verdict, replace(likeness, notes=notes))
    labels = history.game.strategies[role]
    played = [name for name, counts in zip(history.games, paths.observed, strict=True) if counts.any()]
    strategies: Sequence = labels[:1] if len(labels) == 2 else labels
    if len(labels) > MAX_PANELS or (len(labels) > 4 and strategy_values(history.game, role) is not None):
        strategies = [None]
        yield _picture("Each strategy's share of the choices.", [partial(plot_choice_shares, history, role)])
    facing = "play each other from the first period on" if paths.interactive else "face the others' recorded play"
    caption = (
        f"Choices against the model. One-step predictions know the real past. In the {len(paths.simulated)} "
        f"simulated paths, players drawn from the fit {facing}."
    )
    for treatment in played if 1 < len(played) <= MAX_PANELS else [None]:
        yield _picture(caption, [partial(plot_fit, paths, one, treatment=treatment) for one in strategies])

    own = _fitted_subjects(result, history) & (history.roles == history.game.roles.index(role))
    subject = partial(plot_fitted_subject, result, history=history.select(own))
    rules = [result.specification.environment.rules(learner)[0] for learner in result.specification.learners]
    attracted = all(any(update.state.value == "attractions" for update in rule.needed.updates) for rule in rules)
    panels = [partial(subject, show=show) for show in ["attractions"] * attracted + ["probabilities"]]
    yield _picture("The first subject, as the model sees her before each choice.", panels)

    if len(kinds := transition_shares(history, role).index):
        predicted = np.nan_to_num(result.predict(history)[:, :, : len(labels)])
        panels = [partial(plot_transitions, history, role, probabilities=given) for given in (None, predicted)]
        yield _picture("How choices change after each kind of round: in the data, and one step ahead.", panels)
        panels = [partial(plot_transition_table, history, role, after=kind) for kind in kinds]
        yield _picture("The share of each next choice in the data.", panels, columns=3)


def _fitted_subjects(result: FitResult, history: History) -> np.ndarray:
    keys = ["session", "subject"]
    return history.subjects.set_index(keys).index.isin(result.subjects.set_index(keys).index)


def _picture(caption: str, panels: Sequence[Callable[..., Axes]], columns: int = 2) -> Picture:
    """The panels in a grid. They share one legend, beside the first row."""
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = new_figure(PAGE_WIDTH, 0.4 + 3.0 * rows) if len(panels) > 1 else new_figure()
    for place, draw in enumerate(panels, start=1):
        legend = draw(ax=figure.add_subplot(rows, columns, place)).get_legend()
        if legend and place != columns:
            legend.remove()
    return Picture(figure, caption)


def _what_was_read(history: History) -> list[Block]:
    games = [
        Preformatted(repr(game)) for game in dict.fromkeys(history.games.values()) if repr(game) not in history.report
    ]
    return [Heading("What was read"), Preformatted(history.report or repr(history)), *games]


def _names(history: History) -> str:
    return " and ".join(dict.fromkeys(game.name for game in history.games.values()))
