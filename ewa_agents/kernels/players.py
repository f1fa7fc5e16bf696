"""The players of a pack: eight at a time they start, learn, choose, and carry their states between parts."""

import numpy as np

from ewa_agents.compiler.native import run
from ewa_agents.kernels import rounds
from ewa_agents.kernels.elementary import ROUGH_ERROR
from ewa_agents.kernels.jit import inline, subroutine
from ewa_agents.kernels.lanes import WIDTH, absolute, in_any, load, minimum, spread, store, where
from ewa_agents.kernels.matching import (
    Integers,
    Order,
    unsigned,
)
from ewa_agents.kernels.packs import Pack, Play
from ewa_agents.kernels.randomness import Words, uniform
from ewa_agents.kernels.rounds import Guesses, Observers, fill_faced, fill_payoffs, look_up
from games.arrays import Floats

_START, _LEARN, _WEIGH, _WEIGH_ROUGHLY = range(4)  # as in `PlayRoutines`


@subroutine
def seat_players(pack: Pack, traits: Floats, session: int, sessions: int, play: Play, guesses: Guesses) -> None:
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
def start_states(pack: Pack, play: Play) -> None:
    for cohort in range(len(play.routines)):
        _call(_START, pack, play, cohort, 0, 0, pack.states.shape[1])
    memory = pack.observers.memory
    for k in range(memory.size // WIDTH):
        store(memory, k * WIDTH, spread(np.nan))


@subroutine
def carry_out(pack: Pack, carried: Floats) -> None:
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
def carry_in(pack: Pack, carried: Floats, carry: float) -> None:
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
def learn_and_choose(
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
