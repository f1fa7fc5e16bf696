"""The choices that a fit scores, and all that their subjects learned from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimation.likelihood.blocks import pack, seat
from estimation.likelihood.kernel import Blocks
from estimation.specification.covariates import design_matrix
from estimation.specification.initial import initial_attractions
from estimation.specification.specification import Specification
from estimation.specification.stretches import Mask, Stretches, find_stretches, first_meetings
from ewa_agents.compiler.rule import CannotPlay
from ewa_agents.history.history import Codes, History
from ewa_agents.history.period_numbers import describe_periods, first_period
from ewa_agents.kernels.lanes import WIDTH
from games.arrays import Floats
from games.names import Label


@dataclass(frozen=True, eq=False)
class Panel:
    """`initial` names the settings, and has the given initial attractions of those in which learning ever starts."""

    blocks: Mapping[str, Blocks]  # for each foregone-payoff rule in use
    lanes: Codes  # where each subject sits
    gaps: bool  # whether some round before a scored choice taught nothing
    stretches: Stretches  # with settings numbered by their place in `initial`
    subjects: Codes  # their numbers in the history
    treatments: Codes  # the setting in which each begins
    initial: Mapping[str, Floats]
    strategy_sets: tuple[tuple[Label, ...], ...]  # of each setting
    scored: Mask  # [period, subject of the history]
    history: History
    stale: int | None  # the choices that gaps in the record kept from being scored, unless `score_stale`

    @cached_property
    def strategies(self) -> tuple[Label, ...]:
        """Those of the setting that has most."""
        return max(self.strategy_sets, key=len)

    @cached_property
    def counts(self) -> Codes:
        """Each subject's scored choices."""
        return self.scored.sum(axis=0)[self.subjects]

    @cached_property
    def choices(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def periods(self) -> int:
        """Up to the last scored choice."""
        return int(np.flatnonzero(self.scored.any(axis=1))[-1]) + 1

    @property
    def lane_count(self) -> int:
        return (len(next(iter(self.blocks.values())).firsts) - 1) * WIDTH

    @cached_property
    def random_play(self) -> float:
        """The log likelihood of choosing at random."""
        sizes, own = np.array(list(map(len, self.strategy_sets))), self.stretches
        if (sizes == sizes[0]).all():
            return float(-self.choices * np.log(sizes[0]))
        so_far = np.pad(self.scored.cumsum(axis=0), ((1, 0), (0, 0)))
        return float((so_far[own.starts, own.subjects] - so_far[own.stops, own.subjects]) @ np.log(sizes[own.settings]))

    @cached_property
    def marks(self) -> Codes:
        """A number for each lane, which its subject's place in the file does not change, and few others share."""
        choices, situations = (values[:, self.subjects] for values in (self.history.choices, self.history.situations))
        switches = (choices[1:] != choices[:-1]) & self.scored[1:, self.subjects]
        marks = (np.arange(1, len(choices)) ** 2 % 1009) @ switches
        order = np.lexsort([*situations[:20], *choices[:20], marks])
        marks[order] += 101 * (np.arange(len(order)) - marks[order].searchsorted(marks[order]))  # many may never switch
        return np.bincount(self.lanes, marks, self.lane_count).astype(int)

    @cached_property
    def fingerprint(self) -> str:
        """The same for any two panels that score the same choices. Saved fits hold it, so it must not change."""
        scored, choices = (values[: self.periods, self.subjects] for values in (self.scored, self.history.choices))
        began = np.unique(self.history.first_treatments[self.subjects], return_inverse=True)[1]
        lanes, blocks = seat(began, len(scored) - scored[::-1].argmax(axis=0))
        laid_out = np.zeros((len(blocks), len(scored), WIDTH), "<i4")
        laid_out[lanes // WIDTH, :, lanes % WIDTH] = ((choices + np.int32(1)) * scored).T
        return hashlib.sha256(laid_out.tobytes()).hexdigest()[:16]


def build_panel(
    history: History,
    spec: Specification,
    initial: Mapping[str, Floats] | None = None,
    *,
    score_stale: bool = False,
    whole: bool = False,
) -> Panel:
    """`initial` replaces what the history's first period would give, as when predicting other subjects.

    `score_stale` rebuilds the likelihood of a fit saved by version 0.1.0, which scored the choices after gaps.
    `whole` keeps a subject's stretches that bear on none of her scored choices.
    """
    environment, found = spec.environment, find_stretches(history, spec.environment, spec.carry)
    scored, stale = spec.scored_and_stale(history, found)
    if score_stale:
        scored |= stale
    if not scored.any():
        span = describe_periods(*spec.periods, first_period(history))
        cause = f": all {stale.sum():,} follow rounds whose outcome the data lack" if stale.any() else ""
        raise ValueError(f"{spec.role!r} has no choices to score in {span}{cause}. Check role and periods.")
    stretches = found.take(scored[:, found.subjects].any(axis=0)) if whole else found.bearing_on(scored)
    if spec.coding:
        stretches = stretches._replace(covariates=design_matrix(history, environment, stretches, spec.coding))
    _check_carrying(spec, stretches)

    initial = _initial(history, spec, stretches, first_meetings(found), initial)
    places = {label: k for k, label in enumerate(initial)}
    numbers = np.array([places.get(label, -1) for label in environment.settings])
    stretches, settings = (
        stretches._replace(settings=numbers[stretches.settings]),
        [environment.settings[label] for label in initial],
    )
    programs = [rule.needed for learner in spec.known for rule in environment.rules(learner)]
    packed = pack(
        history,
        settings,
        stretches,
        scored,
        spec.foregone,
        reads_faced=any(program.reads("faced") for program in programs),
        states=max(sum(update.state.size for update in program.updates) for program in programs),
    )
    first = stretches.numbered()[1] == 0
    return Panel(
        *packed,
        stretches=stretches,
        subjects=stretches.subjects[first],
        treatments=stretches.settings[first],
        initial=initial,
        strategy_sets=tuple(one.strategies for one in settings),
        scored=scored,
        history=history,
        stale=None if score_stale else int(np.count_nonzero(stale)),
    )


def _initial(
    history: History, spec: Specification, stretches: Stretches, meetings: Stretches, given: Mapping[str, Floats] | None
) -> dict[str, Floats]:
    """The settings in which learning starts come first. The others, whose attractions are carried in, have none."""
    environment, initial = spec.environment, dict(given or {})
    labels, opened = list(environment.settings), set(stretches.settings[stretches.carries != 1].tolist())
    for number in sorted(set(stretches.settings.tolist()), key=lambda k: (k not in opened, k)):
        label = labels[number]
        if given is not None and label in environment.stand_ins:
            initial[label] = given[environment.stand_ins[label]]
        elif number not in opened or (given is not None and spec.initial == "free"):
            initial.setdefault(label, np.zeros(0))
        elif not len(initial.get(label, ())):
            setting, own = environment.settings[label], meetings.take(meetings.settings == number)
            made = history.choices[own.starts, own.subjects][history.scored[own.starts, own.subjects]]
            counts = np.bincount(made[made >= 0], minlength=len(setting.strategies)).astype(float)
            initial[label] = initial_attractions(spec.initial, counts, setting.game, setting.role)
    return initial


def _check_carrying(spec: Specification, stretches: Stretches) -> None:
    """States can pass only between games in which they mean the same."""
    into, settings = np.flatnonzero(stretches.carries), list(spec.environment.settings.values())
    for pair in set(zip(stretches.settings[into - 1].tolist(), stretches.settings[into].tolist(), strict=True)):
        for learner in spec.known:
            if len({spec.environment.rules(learner)[number].program for number in pair}) > 1:
                before, after = (settings[number].game.name for number in pair)
                raise CannotPlay(
                    f"{learner.model_name} remembers or computes other things in {after!r} than in {before!r}, so "
                    "nothing can carry over. Make each game a part, and use carry=0."
                )
