"""A learner's `start`, `learn` and `probabilities`, each run once on traced values for one role of one game."""

import dis
import inspect
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ewa_agents.compiler.graph import (
    ZERO,
    Node,
    Shape,
    ancestors,
    apply,
    broadcast,
    positions,
    reduce,
    rewrite,
    variable,
    where,
)
from ewa_agents.compiler.tracing import Trace, Traced, Untraceable
from ewa_agents.learners.declarations import Declarations, Parameter, keep_values_in, shape_of
from ewa_agents.learners.outcome import Outcome
from games import Game
from games.arrays import Floats

CHOICE = variable("round", "choice")
_FRAMEWORK = ("mesa.", "typing", "builtins")  # the modules of the classes that a `Learner` inherits from


class Update(NamedTuple):
    state: Node
    initial: Node
    next: Node


class Program(NamedTuple):
    """A rule without its constants. Rules with equal programs share their machine code."""

    parameters: tuple[Node, ...]
    updates: tuple[Update, ...]
    probabilities: Node

    def reads(self, name: str) -> bool:
        """Whether learning uses this part of the round."""
        return any(node.op == "round" and node.value == name for node in ancestors(u.next for u in self.updates))


@dataclass(frozen=True, eq=False)
class Rule:
    """A learner, traced. `program` has all that she declares, and `needed` only what bears on her choices."""

    learner: Any
    program: Program
    constants: Floats
    defaults: Mapping[str, Any]  # of every declared parameter, in this game
    traced: bool = True

    @property
    def needed(self) -> Program:
        return pruned(self.program)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those that the class reads, or all that it declares if it was not traced."""
        keywords = self.learner.declared.keywords
        return {node.value: keywords[node.value] for node in (self.needed if self.traced else self.program).parameters}


class CannotPlay(ValueError):
    """A learner refuses a game."""


@lru_cache(maxsize=256)
def pruned(program: Program) -> Program:
    read = read_through([program.probabilities], program.updates)
    updates = tuple(update for update in program.updates if update.state in read)
    return Program(tuple(node for node in program.parameters if node in read), updates, program.probabilities)


@lru_cache(maxsize=256)
def without_zeros(program: Program, names: frozenset[str]) -> Program:
    """The program for players in whom these parameters are 0."""
    zeros = {node: broadcast(ZERO, node.shape) for node in program.parameters if node.value in names}

    def change(node: Node) -> Node:
        others = [arg for arg in node.args if arg not in zeros.values()]
        return (
            others[0]
            if node.op == "add" and len(others) == 1 and others[0].shape == node.shape
            else zeros.get(node, node)
        )

    updates = tuple(Update(*rewrite(update, change)) for update in program.updates)
    return pruned(Program(program.parameters, updates, *rewrite([program.probabilities], change)))


def read_through(roots: Sequence[Node], updates: Sequence[Update]) -> set[Node]:
    """All that the roots depend on, in this period or an earlier one."""
    read: set[Node] = set()
    while not read.issuperset(roots):
        read.update(ancestors(roots))
        roots = [node for update in updates if update.state in read for node in (update.initial, update.next)]
    return read


def round_parts(strategies: int, situations: int) -> tuple[Node, Node, Node, Node]:
    """The fields of an `Outcome`."""
    chosen, payoffs = apply("equal", positions(strategies), CHOICE), variable("round", "payoffs", (strategies,))
    return chosen, payoffs, reduce("sum", where(chosen, payoffs, 0)), variable("round", "faced", (situations,))


def is_stock(learner: Any) -> bool:
    """Whether all of its methods are the package's own, which neither print nor read a user's globals."""
    return _stock_methods(learner) is not None


def _stock_methods(learner: Any) -> tuple[Any, ...] | None:
    """The methods of a stock class, which a user may yet replace with her own."""
    bases = [base for base in learner.__mro__ if not base.__module__.startswith(_FRAMEWORK)]
    members = (one.fget if type(one) is property else one for base in bases for one in vars(base).values())
    methods = tuple(one for one in members if type(one) is FunctionType)
    return methods if all(str(one.__module__).startswith("ewa_agents.") for one in (*bases, *methods)) else None


def trace(learner: Any, game: Game, role: str, given: Collection[str] = (), logit_initials: bool = False) -> Rule:
    """A user's class is traced afresh, so that a changed global or method is seen.

    given: the alternatives that stand in for declared parameters.
    logit_initials: whether the initial attractions are given as λA(0), which each player's own λ divides.
    """
    if methods := _stock_methods(learner):
        return _trace_stock(learner, game, role, frozenset(given), logit_initials, methods)
    rule = _trace(learner, game, role, given, logit_initials)
    seen, found = _SEEN.setdefault(learner, set()), (rule.program, rule.constants.tobytes())
    if hash(found) not in seen:
        again = _trace(learner, game, role, given, logit_initials)
        if found != (again.program, again.constants.tobytes()):
            raise ValueError(
                f"{learner.__name__} does something else each time that it runs, as with a random number or a counter "
                "outside the class. Keep counts in a State, and put chance in `probabilities`."
            )
        seen.add(hash(found))
    return rule


@lru_cache(maxsize=32)
def _trace_stock(
    learner: Any, game: Game, role: str, given: frozenset[str], logit_initials: bool, methods: tuple[Any, ...]
) -> Rule:
    """`methods` is only a key of the cache."""
    return _trace(learner, game, role, given, logit_initials)


def untraced(learner: Any, game: Game, role: str) -> Rule:
    """Only what the class declares, for running it as written. None of its methods is called."""
    table, parameters = game.payoffs[role], learner.declared.parameters
    leaves = tuple(variable("parameter", name, shape_of(one, table.shape)) for name, one in parameters.items())
    program = Program(leaves, (), broadcast(ZERO, (len(table),)))
    return Rule(learner, program, np.zeros(1), _defaults(_bare_player(learner, game, role)), traced=False)


def trace_games(learner: Any, games: Sequence[Game], role: str, *options: Any) -> list[Rule]:
    """A rule for each of the games that one player may meet. They differ in their constants alone."""
    rules = [trace(learner, game, role, *options) for game in games]
    for game, rule in zip(games, rules, strict=True):
        if rule.needed != rules[0].needed:
            raise CannotPlay(
                f"{learner.__name__} remembers or computes other things in {game.name!r} than in {games[0].name!r}. "
                "Keep these games apart."
            )
    return rules


_SEEN: WeakKeyDictionary[Any, set[int]] = WeakKeyDictionary()


def _trace(learner: Any, game: Game, role: str, given: Collection[str], logit_initials: bool) -> Rule:
    declared: Declarations = learner.declared
    table, recording = game.payoffs[role], Trace()
    strategies, situations = table.shape
    values = _TracedValues(recording, declared, table)
    player = _bare_player(learner, game, role)
    keep_values_in(player, values)

    replaced = {declared.alternatives[name].replaces: name for name in given if name in declared.alternatives}
    inputs = {
        replaced.get(name, name): variable("parameter", replaced.get(name, name), shape_of(parameter, table.shape))
        for name, parameter in declared.parameters.items()
    }
    states = {name: variable("state", name, shape_of(state, table.shape)) for name, state in declared.states.items()}

    with _running(player, "start"):
        defaults = _defaults(player)
        values.update(declared.solved({name: Traced(recording, node) for name, node in inputs.items()}))
        if logit_initials:
            values["attractions"] = values["attractions"] / np.maximum(values["lam"], 1e-150)
        parameters = {name: value.node for name, value in values.items()}
        for name, state in declared.states.items():
            values[name] = values[state.initial.name] if isinstance(state.initial, Parameter) else state.initial
        player.start()
        initial = values.states(parameters)
    with _running(player, "learn"):
        values.reset(parameters | states)
        player.learn(Outcome(*(Traced(recording, part) for part in round_parts(strategies, situations))))
        following = values.states(parameters)
    with _running(player, "probabilities"):
        values.reset(parameters | states)
        probabilities = recording.node(player.probabilities)
        if probabilities.shape != (strategies,):
            raise Untraceable(f"It gives the shape {probabilities.shape}. Give one number for each strategy.")
        if values.states(parameters) != states:
            raise Untraceable("It changes a state. Do that in learn.")

    updates = tuple(Update(states[name], initial[name], following[name]) for name in states)
    constants = np.concatenate([*recording.constants, np.zeros(1)])
    return Rule(learner, Program(tuple(inputs.values()), updates, probabilities), constants, defaults)


def _bare_player(learner: Any, game: Game, role: str) -> Any:
    """An instance that belongs to no model."""
    player = object.__new__(learner)
    vars(player).update(game=game, role=role, strategies=game.strategies[role])
    return player


def _defaults(player: Any) -> dict[str, Any]:
    return {n: p.default(player) if callable(p.default) else p.default for n, p in player.declared.parameters.items()}


class _TracedValues(dict[str, Traced]):
    def __init__(self, recording: Trace, declared: Declarations, table: Floats) -> None:
        self.recording = recording
        self.shapes: dict[str, Shape] = {name: shape_of(state, table.shape) for name, state in declared.states.items()}

    def reset(self, nodes: Mapping[str, Node]) -> None:
        self.update({name: Traced(self.recording, node) for name, node in nodes.items()})

    def states(self, parameters: Mapping[str, Node]) -> dict[str, Node]:
        if changed := [n for n, node in parameters.items() if n not in self.shapes and self[n].node is not node]:
            raise Untraceable(f"It changes the parameter {changed[0]} in place. Work on a copy.")
        return {name: self[name].node for name in self.shapes}

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self.shapes:
            raise Untraceable(f"{name} is a Parameter, which stays as it was given. Declare what changes as a State.")
        node, shape = self.recording.node(value), self.shapes[name]
        if node.shape != shape and not _fits(node.shape, shape):
            raise Untraceable(f"{name} has the shape {shape}, not {node.shape}. Change its `per`, or sum over an axis.")
        super().__setitem__(name, Traced(self.recording, broadcast(node, shape)))


def _fits(shape: Shape, target: Shape) -> bool:
    return len(shape) <= len(target) and all(n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False))


@contextmanager
def _running(player: Any, method: str) -> Iterator[None]:
    """Report whatever goes wrong in a user's method with her own line."""
    name, attributes, stray = type(player).__name__, set(vars(player)), []
    try:
        yield
        if stray := sorted(set(vars(player)) - attributes):
            raise Untraceable(
                f"It sets self.{stray[0]}, which is not declared. Add `{stray[0]} = State()` to the class."
            )
    except CannotPlay:
        raise
    except Exception as error:
        remedy = str(error) if isinstance(error, Untraceable | ValueError) else f"{type(error).__name__}: {error}."
        if isinstance(error, AttributeError) and error.obj is player:
            remedy = (
                f"self.{error.name} is not declared. A learner knows her Parameters and States, her `table` and the "
                "outcome. Declare it in the class; to know the period, count it in a State."
            )
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
        frames += _assignments(type(player), stray[0]) if stray else []
        if method == "start" and type(error) is ValueError and (not frames or "raise" in (frames[-1].line or "raise")):
            raise CannotPlay(f"{player.model_name} cannot play {player.game.name!r}. {error}") from error
        line = "".join(f"\n  {f.filename}, line {f.lineno}:\n    {f.line}\n" for f in frames[-1:]) or " "
        raise ValueError(f"{name}.{method} cannot be compiled.{line}{remedy}") from error


def _assignments(learner: type, attribute: str) -> list[traceback.FrameSummary]:
    """The lines of its methods that set the attribute."""
    codes = [one.__code__ for base in learner.__mro__[::-1] for one in vars(base).values() if inspect.isfunction(one)]
    return [
        traceback.FrameSummary(code.co_filename, step.positions.lineno, code.co_name)
        for code in codes
        for step in dis.get_instructions(code)
        if (step.opname, step.argval) == ("STORE_ATTR", attribute) and step.positions and _is_users(code.co_filename)
    ]


def _is_users(filename: str) -> bool:
    parts = Path(filename).parts
    return not {"ewa_agents", "numpy", "scipy", "contextlib.py", "dataclasses.py"} & set(parts)
