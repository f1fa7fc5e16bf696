"""All representative players together: a map from this period's states to the next one's."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from ewa_agents.expected.representative import Representative
from ewa_agents.kernels.matching import situations_of
from ewa_agents.learners.library import keywords_of
from ewa_agents.populations.population import Population
from ewa_agents.populations.seating import Populations, all_types
from games import Game
from games.arrays import Floats
from games.expectations import Mixtures, situation_probabilities

STEP = 1e-6  # of a central difference, in units of the states' size
SETTLING_PERIODS = 300


class Dynamics:
    """States are [state, case] and mixtures {role: [strategy, case]}. A role's mixture is the mean over its types.

    `varied` gives some parameters a value for each case.
    """

    def __init__(self, game: Game, populations: Populations, varied: Mapping[str, Floats] | None = None) -> None:
        self.game, self.players, self._shares = game, list[Representative](), list[float]()
        for role, types in all_types(game, populations).items():
            for population in types:
                self.players.append(_representative(game, role, population, varied or {}))
                self._shares.append(population.size / sum(one.size for one in types))
        self._rows = [slice(*ends) for ends in pairwise(accumulate((one.size for one in self.players), initial=0))]
        in_table = game.statistic is None and len(game.roles) < game.group_size > 2
        self._seen_as = {role: _seen_as(game, role) for role in game.roles if in_table}

    def start(self, cases: int = 1) -> Floats:
        return np.concatenate([player.start(cases) for player in self.players])

    def mixtures(self, states: Floats) -> Mixtures:
        return self._by_role(self._probabilities(states))

    def step(self, states: Floats) -> tuple[Mixtures, Floats]:
        """This period's play, and the next period's states."""
        own = self._probabilities(states)
        mixtures = self._by_role(own)
        return mixtures, self._learn(states, own, self._situations(mixtures))

    def sizes(self, states: Floats) -> Floats:
        """[state, case]: the unit in which each state is measured, which is the largest entry of its array, or 1."""
        sizes = np.empty_like(states)
        for player, rows in zip(self.players, self._rows, strict=True):
            for place in player.places.values():
                sizes[rows][place] = np.abs(states[rows][place]).max(axis=0)
        return np.where(sizes > 1e-9, sizes, 1)

    def settled(self, mixtures: Mixtures) -> Floats:
        """The states after these mixtures have long been played, whatever the players would have chosen."""
        own, situations = [mixtures[player.role] for player in self.players], self._situations(mixtures)
        states = self.start(own[0].shape[1])
        for _ in range(SETTLING_PERIODS):
            states, before = self._learn(states, own, situations), states
            if np.allclose(states, before, rtol=1e-9, atol=0):
                break
        return states

    def moved_to_play(self, states: Floats, mixtures: Mixtures) -> Floats:
        """The nearest states in which the mixtures are chosen. A player who cannot choose hers comes near to it."""
        states, sizes = states.copy(), self.sizes(np.abs(states).max(axis=1, keepdims=True))
        for player, rows in zip(self.players, self._rows, strict=True):
            if player.size:
                states[rows] = _moved_to_play(player, states[rows], sizes[rows], mixtures[player.role])
        return states

    def _probabilities(self, states: Floats) -> list[Floats]:
        return [player.probabilities(states[rows]) for player, rows in zip(self.players, self._rows, strict=True)]

    def _by_role(self, own: list[Floats]) -> Mixtures:
        mixtures: Mixtures = {}
        for player, share, probabilities in zip(self.players, self._shares, own, strict=True):
            mixtures[player.role] = mixtures.get(player.role, 0) + share * probabilities
        return mixtures

    def _situations(self, mixtures: Mixtures) -> Mixtures:
        by_case = {role: mixture.T for role, mixture in mixtures.items()}
        chances = {role: situation_probabilities(self.game, role, by_case).T for role in mixtures}
        for role, seen in self._seen_as.items():
            listed, chances[role] = chances[role], np.zeros_like(chances[role])
            np.add.at(chances[role], seen, listed)
        return chances

    def _learn(self, states: Floats, own: list[Floats], situations: Mixtures) -> Floats:
        players = zip(self.players, self._rows, own, strict=True)
        with np.errstate(all="ignore"):
            return np.concatenate([one.learn(states[at], p, situations[one.role]) for one, at, p in players])


def jacobian(function: Callable[[Floats], Floats], states: Floats, sizes: Floats) -> Floats:
    """[case, result, state] by central differences, for states measured in `sizes` [state, 1]."""
    count, cases = states.shape
    moves = STEP * sizes * np.hstack([np.eye(count), -np.eye(count)])
    results = function((states[:, None] + moves[:, :, None]).reshape(count, -1)).reshape(-1, 2, count, cases)
    return np.moveaxis(results[:, 0] - results[:, 1], -1, 0) / (2 * STEP)


def free_parameters(population: Population) -> list[str]:
    """The single numbers that its class reads and does not hold."""
    declared, read = population.agent_class.declared, keywords_of(population.agent_class)
    return [name for name, one in read.items() if not one.per and not declared.holds(name)]


def _representative(game: Game, role: str, population: Population, varied: Mapping[str, Floats]) -> Representative:
    alike = Representative(game, role, population)
    if own := {name: values for name, values in varied.items() if name in free_parameters(population)}:
        return Representative(game, role, population.replace(size=len(next(iter(own.values()))), **own), cases=True)
    return alike


def _seen_as(game: Game, role: str) -> NDArray[np.int32]:
    """The situation of each profile of the others. Those that only swap players of one role are the same one."""
    own, shape = game.positions.index(role), [len(game.strategies[member]) for member in game.positions]
    shape[own] = 1
    return situations_of(game.encoding, np.indices(shape).reshape(len(shape), -1))[own]


def _moved_to_play(player: Representative, states: Floats, sizes: Floats, mixture: Floats) -> Floats:
    """Gauss–Newton steps of least norm. They aim at the logits where there are any, which never saturate."""
    function, target = (player.logits, np.log(mixture)) if player.has_logits else (player.probabilities, mixture)

    def centred(states: Floats) -> Floats:
        values = function(states)
        return values - values.mean(axis=0)

    target, lengths = target - target.mean(axis=0), np.ones(states.shape[1])
    for _ in range(20):
        errors = target - centred(states)
        if not (np.abs(errors) > 1e-6).any():
            break
        inverses = np.linalg.pinv(np.nan_to_num(jacobian(centred, states, sizes)), rcond=1e-7)
        tried = states + lengths * sizes * np.einsum("csj,jc->sc", inverses, errors)
        better = np.linalg.norm(target - centred(tried), axis=0) < np.linalg.norm(errors, axis=0)
        states, lengths = np.where(better, tried, states), np.where(better, np.minimum(2 * lengths, 1), lengths / 4)
    return states
