"""A representative player: her next states are the mean of those after each round that can occur."""

import numpy as np

from ewa_agents.compiler.graph import Node, ancestors
from ewa_agents.compiler.routines import offsets
from ewa_agents.compiler.rule import CHOICE, round_parts
from ewa_agents.expected.array_function import ArrayFunction, is_affine
from ewa_agents.learners.foregone import FOREGONE_RULES, guesses_in, rules_with_memory
from ewa_agents.learners.library import is_scripted
from ewa_agents.populations.population import Population
from games import Game
from games.arrays import Floats

MAX_VALUES = 10_000_000  # her states after every round that can occur
VALUES_AT_ONCE = 2_000_000


class Representative:
    """The player who stands for a population. She is computed for many cases at once, such as the points of a grid.

    Arrays end in an axis of cases, and within her class's methods in [own choice, situation, case]. With `cases`, each
    member of the population is one case. Otherwise the members must be alike.
    """

    def __init__(self, game: Game, role: str, population: Population, cases: bool = False) -> None:
        name = population.agent_class.model_name
        if is_scripted(population.agent_class):
            raise ValueError(f"{name} overrides choose, so it has no expected play. Override probabilities instead.")
        rule, players = population.rule_in(game, role), population.players(game, role, np.random.default_rng(0))
        program, self.role = rule.needed, role
        given = {leaf: players.parameters[leaf.value] for leaf in program.parameters}
        differing = any((values != values[..., :1]).any() for values in given.values()) and not cases
        if population.is_random or differing or np.ptp(players.foregone):
            raise ValueError(
                f"Expected play follows one player for each population, but those of {role!r} differ. Give each "
                "parameter as one number, and several types as a list of populations."
            )
        if players.foregone[0] in rules_with_memory(game):
            raise ValueError(
                f"foregone={FOREGONE_RULES[players.foregone[0]]!r} recalls particular rounds, so it has no expected "
                "play. Use 'average' or 'clairvoyant'."
            )
        self._parameters = {leaf: own[..., None, None, : None if cases else 1] for leaf, own in given.items()}
        states = [update.state for update in program.updates]
        self.places = dict(zip(states, offsets(states).values(), strict=True))
        self.size, self.strategies = sum(state.size for state in self.places), len(game.strategies[role])

        following = [update.next for update in program.updates]
        logits = [node.args[0] for node in ancestors([program.probabilities]) if node.op in ("softmax", "ndtr")]
        self.has_logits = bool(logits) and logits[-1].shape == (self.strategies,)
        self._start = ArrayFunction([update.initial for update in program.updates], rule.constants, 3)
        self._learn = ArrayFunction(following, rule.constants, 3)
        self._choose = ArrayFunction([program.probabilities], rule.constants, 3)
        self._logits = ArrayFunction(logits[-1:], rule.constants, 3)

        _, payoffs, _, faced = round_parts(*game.payoffs[role].shape)
        # Where the update is linear in what she sees, as EWA's is, the situations can be averaged beforehand.
        self._linear = is_affine(following, [payoffs, faced])
        self._values = self.size * (self.strategies if self._linear else game.payoffs[role].size)
        if self._values > MAX_VALUES:
            raise ValueError(
                f"The expected play of {name} in {game.name!r} needs {self._values:,} values each period, and the "
                f"limit is {MAX_VALUES:,}. Use fewer strategies, or simulate a large population."
            )
        self._seen = _seen(game, role, FOREGONE_RULES[players.foregone[0]], payoffs, faced, program.reads("faced"))

    def start(self, cases: int) -> Floats:
        """Her initial states [state, case]."""
        states = np.empty((self.size, cases))
        for place, value in zip(self.places.values(), self._start(self._parameters), strict=True):
            states[place] = value.reshape(-1, value.shape[-1])
        return states

    def probabilities(self, states: Floats) -> Floats:
        """[strategy, case]"""
        return self._of_states(self._choose, states)

    def logits(self, states: Floats) -> Floats:
        return self._of_states(self._logits, states)

    def learn(self, states: Floats, own: Floats, situations: Floats) -> Floats:
        """Her expected next states, given the chance of each `own` choice and of each situation."""
        following, together = np.empty_like(states), max(1, VALUES_AT_ONCE // max(1, self._values))
        for first in range(0, states.shape[1], together):
            cases = slice(first, first + together)
            leaves = self._leaves(states, cases) | {CHOICE: np.arange(self.strategies, dtype=float)[:, None, None]}
            chances = own[:, None, cases]
            if self._linear:
                leaves |= {leaf: (seen @ situations[:, cases])[:, :, None] for leaf, seen in self._seen.items()}
            else:
                leaves |= {leaf: seen[..., None] for leaf, seen in self._seen.items()}
                chances = chances * situations[:, cases]
            for place, value in zip(self.places.values(), self._learn(leaves), strict=True):
                following[place, cases] = (value * chances).sum(axis=(-3, -2)).reshape(-1, chances.shape[-1])
        return following

    def _of_states(self, function: ArrayFunction, states: Floats) -> Floats:
        values = function(self._leaves(states, slice(None)))[0][:, 0, 0]
        return values if values.shape[1] == states.shape[1] else values.repeat(states.shape[1], axis=1)

    def _leaves(self, states: Floats, cases: slice) -> dict[Node, Floats]:
        leaves = {leaf: own if own.shape[-1] == 1 else own[..., cases] for leaf, own in self._parameters.items()}
        return leaves | {leaf: states[at, cases].reshape(*leaf.shape, 1, 1, -1) for leaf, at in self.places.items()}


def _seen(game: Game, role: str, foregone: str, payoffs: Node, faced: Node, reads_faced: bool) -> dict[Node, Floats]:
    """An outcome's `payoffs` and `faced`, [entry, own choice, situation]."""
    table = game.payoffs[role]
    if game.feedback == "full":
        return {payoffs: table[:, None]} | ({faced: np.eye(table.shape[1])[:, None]} if reads_faced else {})
    found = [guesses_in(game, role, foregone, choice) for choice in range(len(table))]
    rows = np.array([own for _, own in found], np.intp)
    seen = {payoffs: found[0][0].payoffs[rows + np.arange(len(table))[:, None, None]]}
    if reads_faced:
        alike = rows.T[:, :, None] == rows
        seen[faced] = alike / alike.sum(axis=0)
    return seen
