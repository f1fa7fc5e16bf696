"""Many sessions at once, by compiled kernels."""

import threading
from collections.abc import Iterator
from itertools import cycle, groupby, pairwise, repeat
from typing import Any

import numpy as np

from ewa_agents.history.history import History
from ewa_agents.kernels.bulk import draw_ahead, play_sessions
from ewa_agents.kernels.lanes import WIDTH, zeros
from ewa_agents.kernels.matching import RANDOM
from ewa_agents.kernels.packs import Column, Pack, Play, Timing
from ewa_agents.kernels.randomness import PERIODS_PER_DRAW, Seed, resolve_seed
from ewa_agents.kernels.rounds import padded
from ewa_agents.learners.foregone import rules_with_memory
from ewa_agents.learners.library import is_scripted
from ewa_agents.play.bulk_games import BulkGame, for_drawing_ahead
from ewa_agents.play.cohort import no_probabilities
from ewa_agents.play.parts import Games, as_parts
from ewa_agents.play.timetable import Timetable, treatment_of
from ewa_agents.populations.seating import Populations, Seating
from ewa_agents.runtime.memory import check_memory
from ewa_agents.runtime.threads import in_threads, prefetched, thread_count
from games import Game
from games.arrays import Floats
from games.names import whole_number

VALUES_PER_PACK = 24_000  # a pack stays in the second-level cache, and records are written in long runs
PACKS_CARRIED = 128  # so many play a part before any goes on to the next, which bounds the states that wait
HUGE_PAGE = 2**21
WORK_PER_THREAD = 1_200_000  # agent-periods times values, below which a second thread costs more than it saves
WORK_PER_TASK = 200_000_000  # often enough for a progress bar and for Ctrl-C
SEATS_FOR_TWO_THREADS = 10_000  # in a lone session
Span = tuple[int, int]  # of periods
Failure = tuple[int, int, int]  # a session, a seat and a period


def simulate(
    game: Games,
    populations: Populations,
    periods: int | None = None,
    sessions: int = 1,
    matching: Any = "random",
    rng: Seed = None,
    *,
    threads: int | None = None,
) -> History:
    """Play `sessions` independent matching groups for `periods` periods, or through a list of `Part`s.

    `populations` is one `Population` for every role or {role: Population}; a list of them in one role is a mixture
    of types. `matching` is "random", "fixed", "round-robin", "ring", "lattice", "small-world", or a networkx graph
    whose nodes, in order, are the seats. A session's play depends on `rng` and its own number alone, and equals that
    of `GameModel(game, populations, matching, rng, session)`.
    """
    timetable, sessions = Timetable(as_parts(game, periods, matching), populations), whole_number(sessions, "sessions")
    seating, seed, threads = timetable.seating, resolve_seed(rng), thread_count(threads)
    if scripted := [kind.rule.learner for kind in seating.kinds if is_scripted(kind.rule.learner)]:
        raise ValueError(
            f"{scripted[0].__name__} overrides choose, which only GameModel runs. Override probabilities instead, in a "
            "subclass of Script, or use the model committed, fixed-mixture or tit-for-tat."
        )
    games: dict[str, Game] = {}
    treatments = [treatment_of(stage.seating.game, games) for stage in timetable.stages]
    types = timetable.record_types(list(games.values()))
    _check_memory(timetable, sessions, threads, sum(kind.itemsize for kind in types))

    run = _Run(timetable, seed, sessions, threads, types)
    work = sessions * seating.seats * timetable.periods * run.width
    tasks = min(sessions, threads * (1 + work // (threads * WORK_PER_TASK)), 1 + work // WORK_PER_THREAD)
    shares = [range(sessions * task // tasks, sessions * (task + 1) // tasks) for task in range(tasks)]
    if failure := next(filter(None, in_threads(run.play, shares, threads, "Simulating", run.stopped)), None):
        session, seat, period = failure
        learner = next(kind.rule.learner for kind in seating.kinds if seat < kind.seats.stop)
        raise no_probabilities(learner, f"subject {seat + 1} of session {session + 1}", period + 1)
    return History(
        games,
        choices=run.records[0],
        situations=run.records[1],
        groups=run.records[2],
        treatments=timetable.by_period(treatments, timetable.periods),
        scored=True if (scored := seating.scored).all() else np.tile(scored, sessions),
        **timetable.describe(run.traits[seating], 0, sessions, timetable.periods, seed),
        trusted=True,
    )


class _Run:
    """What all threads share: the players' traits, each part as the kernel takes it, and the records."""

    def __init__(self, timetable: Timetable, seed: int, sessions: int, threads: int, types: list[np.dtype]) -> None:
        self.stages, self.seats, self.stopped = timetable.stages, timetable.seating.seats, threading.Event()
        self.traits = {source: _draw_traits(source, seed, sessions, threads) for source in timetable.sources}
        rules, compiled = self.traits[timetable.seating][:, 0], dict[tuple[Any, ...], BulkGame]()
        recalled = {rule for stage in self.stages for rule in rules_with_memory(stage.seating.game)}
        remembering = any((rules == rule).any() for rule in recalled)
        for stage in self.stages:
            if (stage.seating, stage.matching) not in compiled:
                compiled[stage.seating, stage.matching] = BulkGame(stage.seating, stage.room, seed, remembering)
        self.games = [compiled[stage.seating, stage.matching] for stage in self.stages]
        self.spare_thread = sessions == 1 < threads
        self.width = max(game.width for game in self.games)
        self.records = _allocate((timetable.periods, sessions * self.seats), types)

    def play(self, sessions: range) -> Failure | None:
        together = min(len(sessions), max(1, VALUES_PER_PACK // (self.width * self.seats)))
        packs = {game: game.new_pack(together) for game in set(self.games)}
        columns: Any = tuple(map(_column, self.records))
        at_once, carrying = len(sessions), any(stage.carry for stage in self.stages)
        if carrying:
            at_once = min(at_once, together * PACKS_CARRIED)
        timings = list(self._timings(-(-at_once // together) * carrying, together))
        for first in sessions[::at_once]:
            own = first, min(first + at_once, sessions.stop)
            # A long session returns to Python now and then, so that Ctrl-C is heard.
            stretch = max(1, WORK_PER_TASK // (together * self.seats * self.width))
            stretch = stretch if own[1] - first <= together else self.stages[-1].closing
            for game, traits, timing in timings:
                opening, closing = timing.openings[[0, -1]].tolist()
                play, room = game.play, game.play.room
                if self.spare_thread and room.matching == RANDOM and room.seats >= SEATS_FOR_TWO_THREADS:
                    spans = _drawn_ahead(first, opening, closing, play, packs[game])
                else:
                    spans = zip(pairwise([*range(opening, closing, stretch), closing]), repeat(packs[game]))
                for span, pack in spans:
                    failure = play_sessions(own, span, timing, traits, play, game.encoding, game.guesses, pack, columns)
                    if failure[0] >= 0 or self.stopped.is_set():
                        return failure
        return None

    def _timings(self, packs: int, together: int) -> Iterator[tuple[BulkGame, Floats, Timing]]:
        """Each run of parts that one call of the kernel can play."""
        carried = zeros(packs, padded(together * self.seats) // WIDTH, max(game.carried for game in self.games))
        openings = np.array([*(stage.opening for stage in self.stages), self.stages[-1].closing])
        carries, origins = np.array([*(s.carry for s in self.stages), 0.0]), np.array([s.origin for s in self.stages])
        for game, numbers in groupby(range(len(self.games)), self.games.__getitem__):
            own = slice((parts := list(numbers))[0], parts[-1] + 2)
            timing = Timing(openings[own], carries[own], origins[own], carried)
            yield game, self.traits[self.stages[parts[0]].source], timing


def _drawn_ahead(session: int, opening: int, closing: int, play: Play, pack: Pack) -> Iterator[tuple[Span, Pack]]:
    """A few periods at a time, whose random numbers and matchings another thread drew while the last were played."""

    def draw(task: tuple[Span, Pack]) -> tuple[Span, Pack]:
        draw_ahead(session, task[0], play, task[1])
        return task

    edges = [opening, *range(padded(opening + 1, PERIODS_PER_DRAW), closing, PERIODS_PER_DRAW), closing]
    return prefetched(draw, zip(pairwise(edges), cycle([for_drawing_ahead(pack), for_drawing_ahead(pack)])))


def _check_memory(timetable: Timetable, sessions: int, threads: int, bytes_per_round: int) -> None:
    needed, seats, periods = 0, timetable.seating.seats, timetable.periods
    for seating in {stage.seating for stage in timetable.stages}:
        states = sum(update.state.size for kind in seating.kinds for update in kind.rule.needed.updates)
        values = (1 + len(seating.kinds)) * len(seating.traits) + states + max(map(len, seating.game.payoffs.values()))
        drawn = len(seating.traits) * seating.is_random * (seating in timetable.sources)
        needed += 8 * (values * min(threads, sessions) + drawn * sessions)
    what = f"Simulating {sessions:,} sessions of {seats:,} agents for {periods:,} periods"
    check_memory(
        seats * (needed + sessions * periods * bytes_per_round), what, "Ask for fewer at a time, or use a Study."
    )


def _draw_traits(seating: Seating, seed: int, sessions: int, threads: int) -> Floats:
    if not seating.is_random:
        return seating.draw(seed, range(1))
    blocks = list(seating.blocks(0, sessions))
    traits = np.empty((blocks[-1].stop, len(seating.traits), seating.seats))
    threads = threads if traits.size > WORK_PER_THREAD // 4 else 1
    in_threads(lambda block: seating.draw(seed, block, traits[block.start : block.stop]), blocks, threads)
    return traits[:sessions] if 2 * sessions > len(traits) else traits[:sessions].copy()


def _allocate(shape: tuple[int, int], types: list[np.dtype]) -> list[np.ndarray]:
    """The records, from one allocation that starts on a huge page. Small pages would cost a tenth of the run."""
    sizes = [-(-shape[0] * shape[1] * kind.itemsize // 64) * 64 for kind in types]
    page = HUGE_PAGE if sum(sizes) > HUGE_PAGE else 64
    space = np.empty(sum(sizes) + 2 * page, np.uint8)
    starts = np.cumsum([-space.ctypes.data % page, *sizes[:-1]])
    return [np.ndarray(shape, kind, space, start) for kind, start in zip(types, starts, strict=True)]


def _column(record: np.ndarray) -> Column:
    kinds = (np.int8, np.int16, np.int32)
    return Column._make(record if record.dtype == kind else np.empty((0, 0), kind) for kind in kinds)
