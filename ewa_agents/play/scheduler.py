"""The rematching scheduler of one session."""

import numpy as np
from numpy.typing import NDArray

from ewa_agents.kernels.matching import BATCH, NETWORK, Room, arrange, arrange_neighbours, cycle_length
from ewa_agents.kernels.randomness import PERIODS_PER_DRAW, Purpose, philox_key, session_words


class RematchingScheduler:
    """Who meets whom in any period: a function of the seed, the session and the period, and of nothing else.

    `random` draws new groups every period. `fixed` keeps the first period's. Under `round-robin` nobody meets
    twice until all have met, and then a fresh cycle is drawn. On a network, some may be in no pair.

    origin: how many periods came before this matching was first used.
    """

    def __init__(self, room: Room, seed: int, session: int, origin: int = 0) -> None:
        self.room, self.session, self.origin, self._key = room, session, origin, philox_key(seed)
        self._draw, self._words = -1, np.empty((0, 0), np.int32)

    def groups(self, period: int) -> NDArray[np.integer]:
        """The seats [position, group] in `period`. Sessions and periods count from 1, and seats from 0."""
        shuffles, turn = divmod(period - 1 - self.origin, cycle_length(self.room))
        draw, word = divmod(self.origin + shuffles, PERIODS_PER_DRAW)
        if draw != self._draw:
            self._words = session_words(self._key, Purpose.MATCHING, self.session - 1, draw, self.room.words)
        self._draw, words = draw, self._words[word]
        if self.room.matching == NETWORK:
            work = np.zeros((3, self.room.seats + BATCH), np.uint32)
            pairs = arrange_neighbours(self.room, words, np.zeros(self.room.seats, np.uint8), work)
            return work[0, : 2 * pairs].reshape(pairs, 2).T
        order, shuffled = (np.arange(self.room.seats, dtype=np.uint32) for _ in range(2))
        arrange(order, shuffled, self.room, words, turn)
        return order.reshape(self.room.group_size, self.room.groups)
