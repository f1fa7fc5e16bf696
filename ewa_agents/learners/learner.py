"""The class that every theory of learning extends."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self

import mesa
import numpy as np

from ewa_agents.compiler.rule import trace
from ewa_agents.compiler.tracing import Traced
from ewa_agents.kernels.randomness import draw
from ewa_agents.kernels.rounds import recall
from ewa_agents.learners.declarations import Declarations, Parameter, State, collect, keep_values_in, shape_of
from ewa_agents.learners.explanation import Explanation
from ewa_agents.learners.foregone import FOREGONE_RULES, guesses_in, situations_alike
from ewa_agents.learners.hints import SearchHints
from ewa_agents.learners.outcome import Outcome
from ewa_agents.learners.values import Values
from games import Game
from games.arrays import Floats
from games.names import Label, pick

_RESERVED = {"size", "foregone", "joint", "agent_class", "parameters", "model", "role", "seat", "strategies"}
_RESERVED |= {"choice", "payoff", "group", "session", "subject", "type", "share", "unique_id", "pos", "stored", "carry"}
_RESERVED |= {"covariates", "coefficients"}
_NOTHING = np.array([np.nan])


def softmax(logits: Any) -> Any:
    """The logit choice rule: probabilities in proportion to exp(logits), computed without overflow."""
    if isinstance(logits, Traced):
        return logits.softmax()
    weights = np.exp(logits - np.max(logits))
    return weights / weights.sum()


class Learner(mesa.Agent):
    """One player, and the base class of every theory of learning.

    A theory declares its `Parameter`s and `State`s, and says in `learn` how the states change. Its methods are plain
    NumPy on one player. They are traced once and compiled, for `GameModel`, `simulate` and `fit` alike. A subclass that
    assigns a number to a parameter holds it there, and is a special case.

    After a period, `choice`, `payoff` and `group` say what she did, earned and whom she met, or None if she sat out.
    """

    model_name: ClassVar[str] = "Learner"
    declared: ClassVar[Declarations]
    source: ClassVar[str] = ""
    scored: ClassVar[bool] = True  # False for a script, whose choices teach the others and are left out of fits
    search_hints: ClassVar[SearchHints] = SearchHints()

    lam = Parameter(1.0, low=0, symbol="λ", help="How sharply choices follow attractions", unit="per payoff")
    attractions = State(
        Parameter(0.0, per="strategy", label="attraction", symbol="A(0)", help="Initial attraction", unit="payoff"),
        per="strategy",
        symbol="A",
        help="Attraction",
    )
    effects = Parameter(0.0, per="strategy", label="effect", symbol="α", help="Lasting effect", unit="payoff")

    def start(self) -> None:
        """Set states that depend on parameters or on the game. Raise a ValueError to refuse the game."""

    def learn(self, outcome: Outcome) -> None:
        """Update the states after a round."""

    def logits(self) -> Any:
        """Each strategy's logit, whose softmax gives `probabilities`. Override it to change how she chooses."""
        return self.lam * (self.attractions + self.effects)

    @property
    def probabilities(self) -> Any:
        """The chance of each strategy in the next period."""
        return softmax(self.logits())

    def choose(self) -> Label:
        """This period's strategy. Override it to script her: she then teaches the others, and is not scored."""
        probabilities = np.asarray(self.probabilities, float)
        if not (probabilities.min() >= 0 and abs(probabilities.sum() - 1) < 1e-6):
            raise ValueError(
                f"{self.model_name} gives subject {self.seat + 1} the probabilities {probabilities} in period "
                f"{self.model.period + 1}. They must be at least 0 and sum to 1, and no state may overflow or be NaN."
            )
        return self.strategies[draw(probabilities, self.model.draws[self.seat] * probabilities.sum())]

    @property
    def game(self) -> Game:
        """The game that she is playing now."""
        return vars(self).get("game") or self.model.game

    @property
    def table(self) -> Floats:
        """Her payoffs [strategy, situation]."""
        return self.game.payoffs[self.role]

    @property
    def other_table(self) -> Floats:
        """In a game of two, the opponent's payoffs [his strategy, her strategy]."""
        if self.game.group_size != 2:
            raise ValueError(f"It reasons about one opponent, and these groups have {self.game.group_size} players.")
        return self.game.payoffs[self.game.roles[-1 - self.game.roles.index(self.role)]]

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.model_name, cls.declared = name or cls.__name__, collect(cls, Learner)
        names = {*cls.declared.keywords, *cls.declared.states}
        if taken := sorted(names & (_RESERVED | set(dir(Learner)) - {"lam", "attractions", "effects"})):
            raise ValueError(
                f"{cls.__name__} declares {taken[0]}, which agents or populations use. Choose another name."
            )

    def __init__(
        self, model: Any, *, role: str | None = None, seat: int = -1, foregone: str = "average", **parameters: Any
    ) -> None:
        """`model` is any Mesa model with a `game`. `role` may be left out where the game has one."""
        self.model, self.seat = model, seat
        self._set_up(model.game, role, foregone, parameters)
        super().__init__(model)

    @classmethod
    def alone(cls, game: Game, role: str | None = None, foregone: str = "average", **parameters: Any) -> Self:
        """A player outside any model, to be shown rounds with `observe`."""
        player: Any = object.__new__(cls)
        vars(player).update(game=game, model=None, seat=0)
        player._set_up(game, role, foregone, parameters)
        return player

    def _set_up(self, game: Game, role: str | None, foregone: str, parameters: dict[str, Any]) -> None:
        self.role = game.roles[0] if role is None and len(game.roles) == 1 else pick(role, game.roles, "role")
        self.strategies, declared = game.strategies[self.role], self.declared
        self.foregone = pick(foregone, FOREGONE_RULES, "foregone-payoff rule")
        self.choice: Label | None = None
        self.payoff: float | None = None
        self.group: int | None = None
        self.last_round: Any = None  # its game, and the numbers of her choice and situation, come first
        self._forget()
        self._start_from(declared.completed(declared.checked(parameters, self.model_name), self))

    def restart(self, carry: float, given: Mapping[str, Any]) -> None:
        """Begin a new part: each state becomes carry × itself + (1 − carry) × its initial value. `GameModel` calls it.

        `given` has any parameters that change in this part, and her states' initial values.
        """
        declared, before = self.declared, {name: self.stored[name] for name in self.stored.shapes}
        self.strategies, self.last_round = self.game.strategies[self.role], None
        if not carry:
            self._forget()
        kept = {
            name: value
            for name, value in before.items()
            if name not in declared.states and np.shape(value) == self.stored.shapes[name]
        }
        unset = {name: one.default for name, one in declared.parameters.items() if name not in {**kept, **given}}
        defaults = {name: declared.held.get(name, own(self) if callable(own) else own) for name, own in unset.items()}
        self._start_from({**defaults, **kept, **given})
        for name in declared.states if carry else ():
            self.stored[name] = before[name] * carry + self.stored[name] * (1 - carry)

    def _forget(self) -> None:
        """Give her empty storage of her own, in the shapes of the present game. This takes her out of any cohort."""
        self._remembered, self._estimates = _NOTHING, _NOTHING
        self.stored = Values(_shapes(self.declared, self.table.shape))
        keep_values_in(self, self.stored)

    def _start_from(self, given: Mapping[str, Any]) -> None:
        for name, value in given.items():
            self.stored[name] = value
        for name, state in self.declared.states.items():
            self.stored[name] = given[state.initial.name] if isinstance(state.initial, Parameter) else state.initial
        self.start()

    def step(self) -> None:
        """Mesa's first phase of a period: submit her choice, unless compiled code has drawn it already."""
        scripted = type(self).choose is not Learner.choose or "choose" in self.__dict__
        if scripted or self.stored.cohort is None:
            self.model.submit(self, self.choose(), scripted)

    def advance(self) -> None:
        """Mesa's second phase of a period: record her result, and learn from it unless compiled code has done so."""
        self.last_round = _, choice, situation, self.group, self.payoff = self.model.results[self.seat]
        if choice < 0:
            self.last_round = self.choice = self.group = self.payoff = None
            return
        self.choice = self.strategies[choice]
        if self.stored.cohort is None:
            self.observe(choice, situation)

    def observe(self, choice: int, situation: int) -> None:
        """Learn from one round, running `learn` as plain Python. The arguments are a row and a column of `table`."""
        if self.stored.cohort is not None:
            raise ValueError("A compiled player learns with her cohort. Use GameModel(..., compiled=False).")
        guesses, rows = guesses_in(self.game, self.role, self.foregone, choice)
        row, chosen = rows[situation] + np.arange(len(self.strategies)), np.arange(len(self.strategies)) == choice
        self._estimates, self._remembered = recall(
            guesses.payoffs[row], guesses.from_memory[row], chosen, self._remembered
        )
        faced = situations_alike(self.game, self.role, self.foregone, choice, situation)
        self.last_round = self.game, choice, situation
        self.stored.renew()
        self.learn(Outcome(chosen * 1.0, self._estimates.copy(), self._estimates[choice], faced))

    def explain(self) -> Explanation:
        """Her last update, worked through in formulas and numbers. Print it, or read its fields."""
        if self.last_round is None:
            raise ValueError("This agent has not learned anything yet, or sat out the last period. Call model.step().")
        (game, choice, situation, *_), stored = self.last_round, self.stored
        before, after = ({name: get(name) for name in stored.shapes} for get in (stored.before, stored.__getitem__))
        twin: Any = object.__new__(type(self))
        vars(twin).update(vars(self), game=game)
        keep_values_in(twin, before)
        return Explanation.of(
            trace(type(self), game, self.role),
            game,
            self.role,
            (choice, situation),
            before,
            after,
            subject=self.seat + 1,
            period=getattr(self.model, "period", 0),
            foregone=self.foregone,
            estimates=self._estimates if stored.cohort is None else stored.cohort.payoffs[stored.place],
            probabilities_before=np.asarray(twin.probabilities),
            probabilities=np.asarray(self.probabilities),
        )


Learner.declared = collect(Learner, Learner)


@lru_cache(maxsize=64)
def _shapes(declared: Declarations, table: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    fields: dict[str, Parameter | State] = {**declared.parameters, **declared.states}
    return {name: shape_of(one, table) for name, one in fields.items()}
