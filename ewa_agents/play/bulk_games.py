"""One game, its players and its matching, laid out as the bulk kernel takes them."""

from typing import Any

import numpy as np

from ewa_agents.compiler.routines import play_routines
from ewa_agents.compiler.rule import Program, without_zeros
from ewa_agents.kernels.lanes import RUN, WIDTH, zeros
from ewa_agents.kernels.matching import BATCH, NETWORK, Room
from ewa_agents.kernels.packs import Pack, Play
from ewa_agents.kernels.randomness import PERIODS_PER_DRAW, lane_places, philox_key
from ewa_agents.kernels.rounds import PAYOFFS, new_observers, padded
from ewa_agents.learners.foregone import tabulate_guesses
from ewa_agents.populations.seating import Kind, Seating

VALUES_PER_TILE = 2_800  # a tile's players learn, and then choose, while they are still in the nearest cache


class BulkGame:
    """`remembering`: whether anyone's foregone-payoff rule recalls earlier payoffs, in this part or another."""

    def __init__(self, seating: Seating, room: Room, seed: int, remembering: bool) -> None:
        game, zero = seating.game, frozenset.intersection(*map(_zero_arrays, seating.kinds))
        cohorts: dict[tuple[Program, bytes], int] = {}
        numbers = [
            cohorts.setdefault((without_zeros(kind.rule.needed, zero), kind.rule.constants.tobytes()), len(cohorts))
            for kind in seating.kinds
        ]
        kinds, programs = [seating.kinds[numbers.index(k)] for k in range(len(cohorts))], [p for p, _ in cohorts]
        states = [sum(update.state.size for update in program.updates) for program in programs]

        self.encoding, self.guesses = game.encoding, tabulate_guesses((game,))
        self._strategies, situations = map(max, *(table.shape for table in game.payoffs.values()), (0, 0))
        self._faced = situations * any(program.reads("faced") for program in programs)
        self._states, self._remembering = max(states), remembering
        self.carried = self._states + self._strategies * remembering  # the values that a player takes to the next part
        # What a player's turn reads and writes, which decides how many fit in each cache.
        self.width = sum(states) + sum(2 * program.probabilities.size + 5 for program in programs)
        self.play = Play(
            room,
            philox_key(seed),
            two_by_two=game.feedback == "full"
            and not (self._faced or remembering)
            and all(table.shape == (2, 2) for table in game.payoffs.values()),
            roles=np.arange(len(seating.sizes), dtype=np.int32).repeat(list(seating.sizes.values())),
            cohorts=np.array(numbers, np.int32).repeat([kind.population.size for kind in seating.kinds]),
            routines=np.array([play_routines(program) for program in programs], np.int64),
            strategies=np.array([program.probabilities.size for program in programs], np.int32),
            constants=_stacked([kind.rule.constants for kind in kinds], float).reshape(len(kinds), 1, -1),
            columns=_stacked(
                [
                    [c for leaf in p.parameters for c in k.columns[leaf.value]]
                    for p, k in zip(programs, kinds, strict=True)
                ],
                np.int32,
            ),
            examples=np.array([kind.seats.start for kind in kinds], np.int32),
        )

    def new_pack(self, sessions: int) -> Pack:
        room, cohorts, strategies = self.play.room, len(self.play.routines), self._strategies
        lanes, on_network = padded(sessions * room.seats), room.matching == NETWORK
        blocks, tile = lanes // WIDTH, -(-VALUES_PER_TILE // (self.width * WIDTH))
        return Pack(
            parameters=zeros(cohorts, blocks, self.play.columns.shape[1]),
            states=zeros(cohorts, blocks, self._states),
            cohorts=np.zeros(lanes, np.int32),
            observers=new_observers(blocks, strategies, self._remembering),
            rounds=zeros(tile, PAYOFFS + padded(strategies, RUN)),
            faced=zeros(tile, self._faced),
            weights=zeros(tile, strategies + 1),
            unlearned=zeros(tile, self._states * on_network),
            outcome=np.zeros((5 if on_network else 3, lanes), np.int32),
            order=np.tile(np.arange(lanes, dtype=np.uint32), (2, 1)),
            orders_ahead=np.zeros((0, lanes), np.uint32),
            places=lane_places(sessions, room.seats),
            # Spare lanes keep these. A word of 0 would draw ½, a tie that is weighed again exactly in every period.
            words=np.full((PERIODS_PER_DRAW, lanes), -(2**31), np.int32),
            matching_places=lane_places(sessions, room.words),
            matching_words=np.zeros((PERIODS_PER_DRAW, sessions * room.words), np.int32),
            tally=np.zeros(strategies, np.int32),
            unpaired=np.zeros(room.seats * on_network, np.uint8),
            pairing=np.zeros((2, (room.seats + BATCH) * on_network), np.uint32),
        )


def for_drawing_ahead(pack: Pack) -> Pack:
    """The same players, with room of its own for one draw's random numbers and matchings."""
    return pack._replace(words=pack.words.copy(), orders_ahead=np.tile(pack.order[0], (PERIODS_PER_DRAW, 1)))


def _stacked(rows: list[Any], dtype: Any) -> Any:
    table = np.zeros((len(rows), max(map(len, rows))), dtype)
    for k, row in enumerate(rows):
        table[k, : len(row)] = row
    return table


def _zero_arrays(kind: Kind) -> frozenset[str]:
    """Parameters per strategy that are left at 0, as lasting effects mostly are. They need not be read."""
    given, declared = kind.population, kind.rule.learner.declared
    unset = [
        name
        for name, one in declared.parameters.items()
        if one.per and name not in {*given.parameters, *declared.held, *declared.states}
    ]
    return frozenset(name for name in unset if given.joint is None and not np.any(kind.rule.defaults[name]))
