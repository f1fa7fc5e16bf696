"""Whole sessions at once: small ones are packed side by side, and eight players learn and choose together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ewa_agents.compiler.native import run
from ewa_agents.kernels import rounds
from ewa_agents.kernels.elementary import ROUGH_ERROR
from ewa_agents.kernels.jit import inline, kernel, subroutine
from ewa_agents.kernels.lanes import WIDTH, absolute, in_any, load, minimum, spread, store, where
from ewa_agents.kernels.matching import (
    NETWORK,
    ROUND_ROBIN,
    Flags,
    Integers,
    Order,
    Room,
    cycle_length,
    meet_in_groups,
    meet_in_pairs,
    pair_neighbours,
    rotate,
    shuffle,
    unsigned,
)
from ewa_agents.kernels.randomness import PERIODS_PER_DRAW, Purpose, Words, fill_words, uniform
from ewa_agents.kernels.rounds import Guesses, Observers, fill_faced, fill_payoffs, look_up
from games.arrays import Floats
from games.situations import Encoding

_START, _LEARN, _WEIGH, _WEIGH_ROUGHLY = range(4)  # as in `PlayRoutines`


class Play(NamedTuple):
    """What one game needs. Seats whose learners compile to the same code and constants form a cohort."""

    room: Room
    key: tuple[int, int]
    two_by_two: bool  # with nothing to guess, and nobody who reads `faced`
    roles: Integers  # [seat]
    cohorts: Integers  # [seat]
    routines: NDArray[np.int64]  # [cohort, routine]
    strategies: Integers  # [cohort]
    constants: Floats  # [cohort, 1, constant]
    columns: Integers  # [cohort, parameter]: which trait it is. Trait 0 is the foregone-payoff rule
    examples: Integers  # [cohort]: one of its seats


class Timing(NamedTuple):
    """Consecutive parts with one game and one kind of matching. Periods count from 0, through all parts."""

    openings: NDArray[np.int64]  # [part, and the one after them]
    carries: Floats  # [part, and the one after them]
    origins: NDArray[np.int64]  # [part]: the period from which its matching counts its cycles
    carried: Floats  # [pack, block, state and then remembered payoff, lane]


class Pack(NamedTuple):
    """Working space for the sessions that are played side by side. A lane is one seat of one of them.

    Every cohort has every lane, but decides only its own members' choices. A tile is a run of blocks.
    """

    parameters: Floats  # [cohort, block of lanes, parameter, lane]
    states: Floats  # [cohort, block, state, lane]
    cohorts: Integers  # [lane]
    observers: Observers
    rounds: Floats  # [block within the tile, field, lane]
    faced: Floats  # [block within the tile, situation, lane], with no situations if nobody reads them
    weights: Floats  # [block within the tile, strategy and then total, lane]
    unlearned: Floats  # [block within the tile, state, lane], with no states unless someone may sit out
    outcome: Integers  # [(choice, situation, group), lane], and on a network the first two as recorded
    order: Order  # [(this period's, as shuffled), lane]
    orders_ahead: Order  # [period within the draw, lane], with no periods unless `draw_ahead` fills it and `words`
    places: Words  # [(session, seat), lane]
    words: Words  # [period within the draw, lane]
    matching_places: Words
    matching_words: Words
    tally: Integers
    unpaired: Flags  # [seat], on a network
    pairing: Order  # [(one session's pairs, scratch), place]


class Column(NamedTuple):
    """A [period, subject] record in whichever width its values need, so that one compiled kernel serves all."""

    narrow: NDArray[np.int8]
    middling: NDArray[np.int16]
    wide: NDArray[np.int32]


@kernel
def play_sessions(
    sessions: tuple[int, int],
    periods: tuple[int, int],
    timing: Timing,
    traits: Floats,
    play: Play,
    encoding: Encoding,
    guesses: Guesses,
    pack: Pack,
    records: tuple[Column, Column, Column],
) -> tuple[int, int, int]:
    """Play a range of sessions over some of these parts' periods. Sessions that fit in the pack can be taken up later.

    `traits` is [session, trait, seat], or one session's for them all. Returns the session, seat and period of the
    first player whose probabilities were no probabilities, or −1s.
    """
    room, (first, last) = play.room, sessions
    together, cycle = pack.places.shape[1] // room.seats, cycle_length(room)
    recorded, drawn = 3 if room.matching == NETWORK else 0, len(pack.orders_ahead) > 0

    for session in range(first, last, together):
        count, number = min(together, last - session), (session - first) // together
        lanes = count * room.seats
        if periods[0] == timing.openings[0] and (session == first or len(traits) > 1):
            _seat_players(pack, traits, session, count, play, guesses)
        part, shuffles, turn, filled = 0, 0, 0, -1  # `filled` is the draw that `matching_words` holds
        while timing.openings[part + 1] <= periods[0]:
            part += 1
        for t in range(periods[0], periods[1]):
            opening, origin = t == timing.openings[part], timing.origins[part]
            if opening:
                _start(pack, play)
            if opening and timing.carries[part] > 0:
                _carry_in(pack, timing.carried[number], timing.carries[part])
            if (t % PERIODS_PER_DRAW == 0 or t == periods[0]) and not drawn:
                _draw_for_choices(pack, play, session, lanes, t)
            failed = _learn_and_choose(pack, lanes, not opening, True, play, guesses, pack.words[t % PERIODS_PER_DRAW])
            if failed >= 0:
                return session + failed // room.seats, failed % room.seats, t
            order = pack.orders_ahead[t % PERIODS_PER_DRAW] if drawn else pack.order[0]
            if (turn == 0 or opening) and not drawn:
                shuffles, turn = origin + (t - origin) // cycle, (t - origin) % cycle
                shuffled = pack.order[1] if room.matching == ROUND_ROBIN else order
                _shuffle(shuffled, pack, play, session, count, shuffles, shuffles // PERIODS_PER_DRAW != filled)
                filled = shuffles // PERIODS_PER_DRAW
            if room.matching == NETWORK:
                _meet_on_network(pack, room, count, pack.matching_words[shuffles % PERIODS_PER_DRAW])
            else:
                _meet(order, pack, room, encoding, count, turn)
            turn = turn + 1 if turn + 1 < cycle else 0
            for k in range(3):
                _record(records[k], t, session * room.seats, pack.outcome[k + (recorded if k < 2 else 0)], lanes)
            if t + 1 == timing.openings[part + 1]:
                part += 1
                if timing.carries[part] > 0:
                    _learn_and_choose(pack, lanes, True, False, play, guesses, pack.words[0])
                    _carry_out(pack, timing.carried[number])
    return -1, -1, -1


@kernel
def draw_ahead(session: int, periods: tuple[int, int], play: Play, pack: Pack) -> None:
    """All that one randomly matched session leaves to chance, in periods that share a draw. No choice affects it."""
    _draw_for_choices(pack, play, session, play.room.seats, periods[0])
    for t in range(periods[0], periods[1]):
        _shuffle(pack.orders_ahead[t % PERIODS_PER_DRAW], pack, play, session, 1, t, t == periods[0])


@inline
def _draw_for_choices(pack: Pack, play: Play, session: int, lanes: int, period: int) -> None:
    draw, places = period // PERIODS_PER_DRAW, pack.places
    fill_words(pack.words, play.key, Purpose.CHOICE.value, draw, session, places[0], places[1], lanes)


@inline
def _shuffle(order: Order, pack: Pack, play: Play, session: int, sessions: int, shuffles: int, new_draw: bool) -> None:
    room, places, draw = play.room, pack.matching_places, shuffles // PERIODS_PER_DRAW
    if new_draw:
        count = sessions * room.words
        fill_words(pack.matching_words, play.key, Purpose.MATCHING.value, draw, session, places[0], places[1], count)
    words = pack.matching_words[shuffles % PERIODS_PER_DRAW]
    for s in range(0 if room.matching == NETWORK else sessions):
        shuffle(order, s * room.seats, room, words, s * room.words)


@subroutine
def _meet(order: Order, pack: Pack, room: Room, encoding: Encoding, sessions: int, turn: int) -> None:
    choices, faced, met = pack.outcome[0], pack.outcome[1], pack.outcome[2]
    for s in range(sessions if room.matching == ROUND_ROBIN else 0):
        rotate(order, pack.order[1], s * room.seats, room, turn)
    if room.group_size == 2:
        for s in range(sessions):
            meet_in_pairs(order, s * room.seats, room.groups, choices, faced, met)
    else:
        for s in range(sessions):
            meet_in_groups(order, s * room.seats, room.groups, encoding, choices, faced, met, pack.tally)


@subroutine
def _meet_on_network(pack: Pack, room: Room, sessions: int, words: Words) -> None:
    """Whoever sits out keeps a possible round, so that looking it up is safe, and is recorded as absent."""
    outcome, pairs, order, lanes = pack.outcome, pack.pairing[0], pack.order[0], unsigned(sessions * room.seats)
    choices, faced, met = outcome[0], outcome[1], outcome[2]
    for lane in range(lanes):
        met[lane] = -1
    for s in range(sessions):
        # Every session is shuffled in the first one's place, so that its order holds seats and not lanes.
        start, own = unsigned(s * room.seats), words[s * room.words :]
        shuffle(order, 0, room, own, 0)
        for g in range(pair_neighbours(order, room, own[room.seats :], pack.unpaired, pack.pairing[1], pairs)):
            first, second = start + pairs[unsigned(2 * g)], start + pairs[unsigned(2 * g + 1)]
            faced[first], faced[second] = choices[second], choices[first]
            met[first], met[second] = g, g
    for k in range(2):
        played, recorded = outcome[k], outcome[3 + k]
        for lane in range(lanes):
            recorded[lane] = played[lane] | (met[lane] >> 31)  # −1 has every bit set


@subroutine
def _seat_players(pack: Pack, traits: Floats, session: int, sessions: int, play: Play, guesses: Guesses) -> None:
    room = play.room
    for s in range(sessions):
        own = traits[session + s if len(traits) > 1 else 0]
        for seat in range(room.seats):
            lane, role = s * room.seats + seat, play.roles[seat]
            block, slot = unsigned(lane // WIDTH), unsigned(lane % WIDTH)
            for cohort in range(len(play.routines)):
                # Other cohorts' lanes get a member's parameters, which keeps their idle arithmetic finite.
                like = unsigned(seat if play.cohorts[seat] == cohort else play.examples[cohort])
                for p in range(play.columns.shape[1]):
                    pack.parameters[cohort, block, p, slot] = own[unsigned(play.columns[cohort, p]), like]
            pack.cohorts[lane] = play.cohorts[seat]
            pack.observers.tables[lane] = guesses.tables[0, role, int(own[0, seat])]
            pack.observers.situations[lane] = guesses.situations[0, role]


@subroutine
def _start(pack: Pack, play: Play) -> None:
    for cohort in range(len(play.routines)):
        _call(_START, pack, play, cohort, 0, 0, pack.states.shape[1])
    memory = pack.observers.memory
    for k in range(memory.size // WIDTH):
        store(memory, k * WIDTH, spread(np.nan))


@subroutine
def _carry_out(pack: Pack, carried: Floats) -> None:
    """Keep each player's own states alone, since the next game may group the players in other cohorts."""
    (cohorts, blocks, states, _), memory = pack.states.shape, pack.observers.memory
    for block in range(blocks):
        for cohort in range(cohorts):
            own = load(pack.cohorts, block * WIDTH) == cohort
            for j in range(states):
                store(carried, (block, j), where(own, load(pack.states, (cohort, block, j)), load(carried, (block, j))))
        for j in range(memory.shape[1]):
            store(carried, (block, states + j), load(memory, (block, j)))


@subroutine
def _carry_in(pack: Pack, carried: Floats, carry: float) -> None:
    (cohorts, blocks, states, _), memory = pack.states.shape, pack.observers.memory
    for block in range(blocks):
        for cohort in range(cohorts):
            own = load(pack.cohorts, block * WIDTH) == cohort
            for j in range(states):
                initial = load(pack.states, (cohort, block, j))
                mixed = load(carried, (block, j)) * carry + initial * (1.0 - carry)
                store(pack.states, (cohort, block, j), where(own, mixed, initial))
        for j in range(memory.shape[1]):
            store(memory, (block, j), load(carried, (block, states + j)))


@inline
def _call(routine: int, pack: Pack, play: Play, cohort: int, tile: int, first: int, last: int) -> None:
    """Run one of a cohort's routines on some blocks, which count from the start of the tile."""
    players = pack.parameters[cohort, tile:], pack.states[cohort, tile:]
    buffers = (play.constants[cohort], *players, pack.rounds, pack.faced, pack.weights)
    run(play.routines[cohort, routine], first, last, buffers)


@inline
def _learn_and_choose(
    pack: Pack, lanes: int, learning: bool, choosing: bool, play: Play, guesses: Guesses, words: Words
) -> int:
    """Every player learns from the last period, and chooses. Returns a lane that cannot choose, or −1."""
    blocks, tile = (lanes + WIDTH - 1) // WIDTH, 0
    choices, faced, met = pack.outcome[0], pack.outcome[1], pack.outcome[2]
    while tile < blocks:
        size = min(len(pack.rounds), blocks - tile)
        if learning and play.two_by_two:
            _select_payoffs(pack.rounds, pack.observers.tables, guesses, tile, size, choices, faced)
        elif learning:
            _fetch_round(pack.rounds, pack.faced, pack.observers, guesses, tile, size, choices, faced, met)
        for cohort in range(len(play.routines)):
            first, last = _members(pack.cohorts, cohort, tile, size) if len(play.routines) > 1 else (0, size)
            if learning:
                resting = pack.unlearned.shape[1] > 0
                if resting:
                    _copy_for_absent(pack.states[cohort, tile:], pack.unlearned, met, tile, first, last)
                _call(_LEARN, pack, play, cohort, tile, first, last)
                if resting:
                    _copy_for_absent(pack.unlearned, pack.states[cohort, tile:], met, tile, first, last)
            if not choosing:
                continue
            _call(_WEIGH_ROUGHLY, pack, play, cohort, tile, first, last)
            strategies, mask = play.strategies[cohort], cohort if len(play.routines) > 1 else -1
            close = -1  # the block that has been weighed again, exactly
            while first < last:
                first = _choose(pack.weights, strategies, tile, first, last, words, pack.cohorts, mask, choices)
                if first in (close, last):
                    first += 1
                    continue
                close = first
                _call(_WEIGH, pack, play, cohort, tile, first, first + 1)
                for lane in range((tile + first) * WIDTH, min((tile + first + 1) * WIDTH, lanes)):
                    if pack.cohorts[lane] == cohort and not pack.weights[first, strategies, lane % WIDTH] > 0.0:
                        return lane
        tile += size
    return -1


@subroutine
def _copy_for_absent(source: Floats, out: Floats, met: Integers, tile: int, first: int, last: int) -> None:
    """Copy the states [block within the tile, state, lane] of those who sat out."""
    for k in range(first, last):
        absent = load(met, (tile + k) * WIDTH) < 0.0
        for j in range(out.shape[1]):
            store(out, (k, j), where(absent, load(source, (k, j)), load(out, (k, j))))


@inline
def _members(cohorts: Integers, cohort: int, tile: int, size: int) -> tuple[int, int]:
    """The range of the tile's blocks outside which the cohort has nobody."""
    first, last = 0, size
    while first < last and not in_any(load(cohorts, (tile + first) * WIDTH) == cohort):
        first += 1
    while first < last and not in_any(load(cohorts, (tile + last - 1) * WIDTH) == cohort):
        last -= 1
    return first, last


@subroutine
def _fetch_round(
    out: Floats,
    seen: Floats,
    observers: Observers,
    guesses: Guesses,
    tile: int,
    size: int,
    choices: Integers,
    faced: Integers,
    met: Integers,
) -> None:
    look_up(observers, guesses, tile, tile + size, choices, faced)
    for k in range(size if seen.shape[1] else 0):
        fill_faced(seen[k], observers, guesses, tile + k, choices, faced)
    for k in range(size):
        lane = (tile + k) * WIDTH
        fill_payoffs(out[k], observers, guesses, tile + k, load(choices, lane), load(met, lane) > -1.0)


@subroutine
def _select_payoffs(
    out: Floats, tables: Order, guesses: Guesses, tile: int, size: int, choices: Integers, faced: Integers
) -> None:
    """In the commonest games, selecting among eight payoffs is quicker than fetching them."""
    first_table, second_table = _two_by_two(guesses, 0), _two_by_two(guesses, -1)
    for k in range(size):
        lane = (tile + k) * WIDTH
        against_first, first_role = load(faced, lane) == 0.0, load(tables, lane) == 0.0
        store(out, (k, rounds.CHOICE), load(choices, lane))
        for j in range(2):
            payoff = where(
                against_first,
                where(first_role, first_table[j], second_table[j]),
                where(first_role, first_table[2 + j], second_table[2 + j]),
            )
            store(out, (k, rounds.PAYOFFS + j), payoff)


@inline
def _two_by_two(guesses: Guesses, role: int) -> tuple[float, float, float, float]:
    """A role's payoffs, by 2 × situation + strategy."""
    payoffs = guesses.payoffs[guesses.rows[guesses.tables[0, role, 0]] :]
    return payoffs[0], payoffs[1], payoffs[2], payoffs[3]


@subroutine
def _choose(
    weights: Floats,
    strategies: int,
    tile: int,
    first: int,
    last: int,
    words: Words,
    cohorts: Integers,
    cohort: int,
    out: Integers,
) -> int:
    """Draw one cohort's choices, or everybody's if `cohort` is −1.

    Stops at a block with NaN weights, or with a draw so close that a rough exponential may have decided it.
    """
    if strategies == 2 and cohort < 0:  # constants let the compiler drop the loop over strategies, and the mask
        return _draw(weights, 2, tile, first, last, words, cohorts, -1, out)
    return _draw(weights, strategies, tile, first, last, words, cohorts, cohort, out)


@inline
def _draw(
    weights: Floats,
    strategies: int,
    tile: int,
    first: int,
    last: int,
    words: Words,
    cohorts: Integers,
    cohort: int,
    out: Integers,
) -> int:
    for k in range(first, last):
        lane, total = (tile + k) * WIDTH, load(weights, (k, strategies))
        excess, choice, nearest = uniform(load(words, lane)) * total, spread(0.0), total
        for j in range(strategies - 1):
            excess -= load(weights, (k, j))
            choice += where(excess > 0.0, 1.0, 0.0)
            nearest = minimum(absolute(excess), nearest)
        store(out, lane, choice if cohort < 0 else where(load(cohorts, lane) == cohort, choice, load(out, lane)))
        if in_any(~(nearest >= ROUGH_ERROR * total)):
            return k
    return last


@subroutine
def _record(column: Column, t: int, start: int, values: Integers, count: int) -> None:
    if len(column.narrow):
        _copy(values, column.narrow[t], start, count)
    elif len(column.middling):
        _copy(values, column.middling[t], start, count)
    else:
        _copy(values, column.wide[t], start, count)


@inline
def _copy(values: Integers, out: NDArray[np.signedinteger], start: int, count: int) -> None:
    for lane in range(count):
        out[unsigned(start + lane)] = values[lane]
