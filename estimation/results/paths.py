"""Choice frequencies over time: in the data, one step ahead, and along whole paths simulated from a fit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import comb

import numpy as np

from estimation.results.fit_result import FitResult
from estimation.results.play_statistics import PlayStatistics, Statistic
from estimation.results.prediction import PLAYERS_PER_BATCH
from ewa_agents.history.clusters import matching_groups
from ewa_agents.history.codes import Codes
from ewa_agents.history.gaps import scored_choices
from ewa_agents.history.history import History
from ewa_agents.history.period_numbers import period_offset
from ewa_agents.kernels.matching import MATCHINGS
from ewa_agents.kernels.randomness import Seed
from ewa_agents.play.simulation import simulate
from ewa_agents.runtime.progress import progress
from games.arrays import Floats
from games.names import pick, whole_number

MAX_BLOCKS = 20
BAND = 0.9  # of the simulated paths, that pictures and tables show
Play = tuple[Codes, Codes]  # choices and situations


@dataclass(frozen=True, eq=False)
class ChoicePaths:
    """What `choice_paths` returns: one role's choices over time, in the data and under the model.

    observed, predicted, simulated: counts [treatment, block of periods, strategy]. The predictions are one step ahead,
        and `simulated` has such an array for each draw.
    interactive: whether the simulated players met each other. Otherwise they faced the recorded play of the others.
    statistics: each one's value in the data, and then in each draw.
    """

    result: FitResult
    history: History
    role: str
    periods: Floats  # the middle of each block, as the data number their periods
    observed: Floats
    predicted: Floats
    simulated: Floats
    interactive: bool
    statistics: Mapping[Statistic, Floats]


def choice_paths(
    result: FitResult,
    history: History | None = None,
    others: Iterable[FitResult] = (),
    *,
    role: str | None = None,
    draws: int = 200,
    block: int | None = None,
    rng: Seed = 0,
) -> ChoicePaths:
    """Play the experiment of `history` again `draws` times, with players drawn from the fit.

    They play each other where the data hold every partner, are not from a network, and have every role in this fit
    or in one of `others`. Otherwise they face the others' recorded play.

    Pass the result to `plot_fit` or `goodness_of_fit`.

    role: whose choices are counted, where the fit is of several roles.
    block: how many periods are counted together. By default there are at most 20 blocks.
    """
    history = result.with_data()[0] if history is None else history
    if role is None and len(result.roles) > 1:
        raise ValueError(
            f"This fit is of {result.role}. Say whose paths you want, as in "
            f"choice_paths(result, role={result.roles[0]!r})."
        )
    role = result.role if role is None else pick(role, result.roles, "role of the fit")
    draws, generator = whole_number(draws, "draws"), np.random.default_rng(rng)
    block = -(-history.periods // MAX_BLOCKS) if block is None else whole_number(block, "block")
    strategies = max(len(game.strategies.get(role, ())) for game in history.games.values())
    predicted, starts = result.predict(history)[:, :, :strategies], np.arange(0, history.periods, block)
    counted = scored_choices(history, role) & ~np.isnan(predicted[:, :, 0])
    shape = (len(history.games), len(starts), predicted.shape[2])
    cells = (history.treatments[counted].astype(np.intp) * shape[1] + np.nonzero(counted)[0] // block) * shape[2]

    def tally(choices: Codes, weights: Floats | None = None) -> np.ndarray:
        return np.bincount(cells + choices, weights, np.prod(shape)).reshape(shape)

    fits = {name: fit for fit in (*others, result) for name in fit.roles}
    by_design = _matching_groups(history, fits)
    plays = (
        _face_recorded_play(history, result, draws, generator)
        if by_design is None
        else _play_each_other(history, fits, by_design, generator)
    )
    arms = {name: counted & (history.treatments == number) for number, name in enumerate(history.games)}
    measures = [PlayStatistics(history, role, name, own) for name, own in arms.items() if own.any()]

    def describe(play: Play) -> dict[Statistic, float]:
        return {key: value for measure in measures for key, value in measure(*play, by_design is not None).items()}

    simulated, described = [], [describe((history.choices, history.situations))]
    for _ in progress(range(draws), "Simulating paths"):
        simulated.append(tally((play := next(plays))[0][counted]))
        described.append(describe(play))
    return ChoicePaths(
        result,
        history,
        role,
        periods=(starts + 1 + np.minimum(starts + block, history.periods)) / 2 + period_offset(history),
        observed=tally(history.choices[counted]),
        predicted=np.sum([tally(np.array(j), column) for j, column in enumerate(predicted[counted].T)], axis=0),
        simulated=np.array(simulated),
        interactive=by_design is not None,
        statistics={key: np.array([one[key] for one in described]) for key in described[0]},
    )


MatchingGroups = dict[tuple[str, tuple[int, ...]], list[Codes]]


def _matching_groups(history: History, fits: Mapping[str, FitResult]) -> MatchingGroups | None:
    """The subjects of each matching group, by its treatment and its roles' sizes. None if one cannot be simulated."""
    game, played = history.game, history.choices >= 0
    if any(fit.specification.covariates for fit in fits.values()):
        return None  # each subject keeps her own covariates
    if history.matching not in (None, *MATCHINGS):
        return None  # random matching would not stand for a network
    if history.has_parts or set(fits) != set(game.roles) or (history.groups[played] < 0).any():
        return None
    if (history.treatments != history.first_treatments)[played].any() or not (history.scored & played).any(0).all():
        return None  # someone changed games, or was scripted
    period, subject = np.nonzero(history.groups >= 0)
    meetings = (history.sessions[subject] * history.periods + period) * (int(history.groups.max()) + 1)
    if len(np.unique(meetings + history.groups[period, subject])) * game.group_size != len(period):
        return None  # some partners have no rows
    groups, by_design = matching_groups(history.sessions, history.groups, history.situations), MatchingGroups()
    order = np.lexsort((history.roles, groups))
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        sizes = tuple(np.bincount(history.roles[members], minlength=len(game.roles)).tolist())
        treatment, *more = {list(history.games)[number] for number in history.first_treatments[members]}
        unfitted = any(treatment not in fit.games for fit in fits.values())
        groups_filled = {size / game.positions.count(role) for role, size in zip(game.roles, sizes, strict=True)}
        if more or unfitted or len(groups_filled) > 1 or len(members) % game.group_size:
            return None
        by_design.setdefault((treatment, sizes), []).append(members)
    if game.group_size == 2:
        pairs = np.sort(subject[np.argsort(meetings + history.groups[period, subject])].reshape(-1, 2))
        if _meet_too_few(pairs, groups, by_design):
            return None
    return by_design


def _meet_too_few(pairs: Codes, groups: Codes, by_design: MatchingGroups) -> bool:
    """Whether far more subjects never met than random matching would leave, as on a network. A file does not say."""
    meetings, expected, possible = np.bincount(groups[pairs[:, 0]]), 0.0, 0
    for (_, sizes), own in by_design.items():
        couples, at_once = comb(sizes[0], 2) if len(sizes) == 1 else sizes[0] * sizes[1], sum(sizes) // 2
        periods = meetings[groups[[members[0] for members in own]]] / at_once
        expected += couples * ((1 - at_once / couples) ** periods).sum()
        possible += couples * len(own)
    strangers = possible - len(np.unique(pairs[:, 0] * len(groups) + pairs[:, 1]))
    return bool(strangers > expected + 5 * np.sqrt(expected * (1 - expected / possible)) + 2)


def _play_each_other(
    history: History, fits: Mapping[str, FitResult], by_design: MatchingGroups, rng: np.random.Generator
) -> Iterator[Play]:
    """Simulate each matching group afresh, again and again. Its members are matched at random."""
    choices, situations, roles = history.choices.copy(), history.situations.copy(), history.game.roles
    players = {
        (treatment, sizes): {
            role: fits[role].to_population(size, treatment, role) for role, size in zip(roles, sizes, strict=True)
        }
        for treatment, sizes in by_design
    }
    while True:
        for kind, members in by_design.items():
            played = simulate(history.games[kind[0]], players[kind], history.periods, len(members), rng=rng)
            seats, order = np.concatenate(members), np.lexsort((played.roles, played.sessions))
            choices[:, seats], situations[:, seats] = played.choices[:, order], played.situations[:, order]
        yield choices, situations


def _face_recorded_play(history: History, result: FitResult, draws: int, rng: np.random.Generator) -> Iterator[Play]:
    batch = max(1, min(draws, PLAYERS_PER_BATCH // len(history.roles)))
    while True:  # many draws at once, since each period costs a call
        yield from ((one, history.situations) for one in result.redraw(history, batch, rng))
