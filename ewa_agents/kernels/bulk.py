"""Whole sessions at once: the loop over periods, which matches the players and records their play."""

import numpy as np
from numpy.typing import NDArray

from ewa_agents.kernels.jit import inline, kernel, subroutine
from ewa_agents.kernels.matching import (
    NETWORK,
    ROUND_ROBIN,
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
from ewa_agents.kernels.packs import Column, Pack, Play, Timing
from ewa_agents.kernels.players import carry_in, carry_out, learn_and_choose, seat_players, start_states
from ewa_agents.kernels.randomness import PERIODS_PER_DRAW, Purpose, Words, fill_words
from ewa_agents.kernels.rounds import Guesses
from games.arrays import Floats
from games.situations import Encoding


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
            seat_players(pack, traits, session, count, play, guesses)
        part, shuffles, turn, filled = 0, 0, 0, -1  # `filled` is the draw that `matching_words` holds
        while timing.openings[part + 1] <= periods[0]:
            part += 1
        for t in range(periods[0], periods[1]):
            opening, origin = t == timing.openings[part], timing.origins[part]
            if opening:
                start_states(pack, play)
            if opening and timing.carries[part] > 0:
                carry_in(pack, timing.carried[number], timing.carries[part])
            if (t % PERIODS_PER_DRAW == 0 or t == periods[0]) and not drawn:
                _draw_for_choices(pack, play, session, lanes, t)
            failed = learn_and_choose(pack, lanes, not opening, True, play, guesses, pack.words[t % PERIODS_PER_DRAW])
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
                    learn_and_choose(pack, lanes, True, False, play, guesses, pack.words[0])
                    carry_out(pack, timing.carried[number])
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
