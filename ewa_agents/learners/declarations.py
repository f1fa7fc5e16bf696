"""What a learner's class declares: the parameters that she is given, and the states that she remembers."""

import math
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from games.arrays import Floats
from games.names import Label, pick

AXES = ("strategy", "situation")
UNITS = {None: 0, "payoff": 1, "payoff level": 1, "per payoff": -1}  # each one's power of the payoffs' unit
HUGE = 1e150  # the product of two such values is still finite


def keep_values_in(learner: object, values: MutableMapping[str, Any]) -> None:
    """Say where a learner's parameters and states live: with her, in a compiled cohort, or in a trace."""
    vars(learner)["_values"] = values


class _Attribute:
    name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, learner: Any, owner: type | None = None) -> Any:
        return self if learner is None else learner._values[self.name]

    def __set__(self, learner: Any, value: Any) -> None:
        learner._values[self.name] = value


@dataclass(eq=False)
class Parameter(_Attribute):
    """A number that describes a player, and that a fit estimates.

    default: a number, or a function of the learner where it depends on the game.
    low, high: its range. With both, it varies between subjects on the logit scale, and with one on the log scale.
    symbol, help: how it is shown.
    bounds: a narrower range that fits keep to unless they are told otherwise.
    per: "strategy" for one number for each strategy.
    label: what one of those numbers is called, if not by the parameter's name.
    unit: "payoff" if it doubles when all payoffs do, "per payoff" if it then halves, and "payoff level" if it also
        moves with their zero.
    neutral: the value at which it has no effect, so that the learner without it is a special case.
    """

    default: float | Callable[[Any], Any]
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    symbol: str = ""
    help: str = ""
    bounds: tuple[float | None, float | None] | None = None
    per: str | None = None
    label: str = ""
    unit: str | None = None
    neutral: float | None = None

    def __post_init__(self) -> None:
        if self.per not in (None, "strategy") or self.unit not in UNITS:
            raise ValueError(f"A Parameter takes per='strategy', and a unit from {list(UNITS)}.")
        low, high = self.range
        if not low < high or not (
            callable(self.default) or (isinstance(self.default, Real) and self.allows(self.default))
        ):
            raise ValueError(f"A Parameter needs a number from low to high, not {self.default!r} from {low} to {high}.")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.label, self.symbol = name, self.label or name, self.symbol or name

    @property
    def range(self) -> tuple[float, float]:
        """(low, high), with an infinity for an end that is open."""
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @property
    def dimension(self) -> int:
        """The power of the payoffs' unit in its own: 1 for a payoff, −1 for a number per payoff, and else 0."""
        return UNITS[self.unit]

    def allows(self, values: Any) -> Any:
        """Whether each of `values` is finite and within the range."""
        return (self.range[0] <= values) & (values <= self.range[1]) & (abs(values) < math.inf)

    def checked(self, value: Any, drawn: bool = False) -> Floats:
        """`value` as an array, or a ValueError if it is out of range. Sizes are capped at 1e150, against overflow."""
        if isinstance(value, float) and max(self.range[0], -HUGE) <= value <= min(self.range[1], HUGE):
            return np.array(value)
        try:
            values = np.asarray(value, float)
        except (TypeError, ValueError):
            raise ValueError(
                f"{self.name} must be a number, a SciPy distribution or a list of numbers, not {value!r}."
            ) from None
        lowest, highest = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
        if values.size and not (self.allows(lowest) and self.allows(highest)):
            rule, wrong = f"{self.name} must be {self.describe_range()}", values[~self.allows(values)].flat[0]
            raise ValueError(
                f"{rule}, but {wrong:g} was drawn. Use a distribution that stays there."
                if drawn
                else f"{rule}, not {wrong:g}."
            )
        return values.clip(-HUGE, HUGE) if max(highest, -lowest) > HUGE else values

    def among(self, strategies: Sequence[Any], value: Any) -> Any:
        """`value` as numbers, for a player with these strategies. Only a parameter that names a strategy changes it."""
        return value

    def describe_range(self) -> str:
        """The range in words, such as "between 0 and 1"."""
        if self.low is not None and self.high is not None:
            return f"between {self.low:g} and {self.high:g}"
        ends = [f"{side} {end:g}" for side, end in (("at least", self.low), ("at most", self.high)) if end is not None]
        return " and ".join(["finite", *ends])


def _first_strategy(player: Any) -> Floats:
    return np.eye(1, len(player.strategies))[0]


@dataclass(eq=False, kw_only=True)
class Strategy(Parameter):
    """A parameter that is given as one of her strategies, by default the first. She reads 1 there, and 0 elsewhere."""

    default: Callable[[Any], Any] = field(default_factory=lambda: _first_strategy, init=False)
    low: float | None = field(default=0, init=False)
    high: float | None = field(default=1, init=False)
    per: str | None = field(default="strategy", init=False)

    def among(self, strategies: Sequence[Any], value: Any) -> Any:
        if not isinstance(value, Label):
            return value
        named = pick(value, strategies, "strategy")
        return [float(label == named) for label in strategies]


@dataclass(eq=False, kw_only=True)
class Alternative(Parameter):
    """Another notation for the parameter that it `replaces`, as EWA's ρ is for κ.

    Each function takes an object that has the parameters as attributes.

    value: this one, from the declared parameters.
    solve: the replaced parameter, from this one and the others. It is compiled like a method.
    valid, otherwise: where it can be given, and what to tell someone who gives it elsewhere.
    """

    default: float = field(default=math.nan, init=False)
    replaces: str
    value: Callable[[Any], Any]
    solve: Callable[[Any], Any]
    valid: Callable[[Any], Any]
    otherwise: str

    def __post_init__(self) -> None:
        self.value_reads, self.solve_reads = _reads(self.value), _reads(self.solve)

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.owner = owner

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The library's are pickled by name, since their functions cannot be."""
        stock = self.owner.__module__.startswith("ewa_agents.")
        return (getattr, (self.owner, self.name)) if stock else super().__reduce_ex__(protocol)

    def __get__(self, learner: Any, owner: type | None = None) -> Any:
        return self if learner is None else self.value(learner)

    def __set__(self, learner: Any, value: Any) -> None:
        raise ValueError(f"{self.name} follows from the other parameters. Set {self.replaces} instead.")


def _reads(function: Callable[[Any], Any]) -> tuple[str, ...]:
    """The attributes that it asks of its argument."""
    names: list[str] = []

    class Recorder:
        def __getattr__(self, name: str) -> float:
            names.append(name)
            return 0.5

    function(Recorder())
    return tuple(dict.fromkeys(names))


@dataclass(eq=False)
class State(_Attribute):
    """What a player remembers from one period to the next.

    initial: a number, or a `Parameter`. `start` may replace it.
    per: "strategy", "situation" or a tuple of them, for an array with those axes.
    """

    initial: float | Parameter = 0.0
    per: str | tuple[str, ...] = ()
    _: KW_ONLY
    symbol: str = ""
    help: str = ""

    def __post_init__(self) -> None:
        self.per = (self.per,) if isinstance(self.per, str) else tuple(self.per)
        if not set(self.per) <= set(AXES):
            raise ValueError(f"A State's per is 'strategy', 'situation' or a tuple of them, not {self.per}.")
        if not isinstance(self.initial, Real | Parameter):
            raise ValueError(f"A State starts at a number or a Parameter, not {self.initial!r}. Set it in start().")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.symbol = name, self.symbol or name
        if isinstance(self.initial, Parameter) and not self.initial.name:
            self.initial.__set_name__(owner, name)


@dataclass(frozen=True, eq=False)
class Declarations:
    """All that a class and its bases declare. A state's own initial value is a parameter of the state's name."""

    keywords: Mapping[str, Parameter]  # all that can be given: the parameters and their alternatives
    parameters: Mapping[str, Parameter]
    alternatives: Mapping[str, Alternative]
    notations: Mapping[str, frozenset[str]]  # see `twins`
    states: Mapping[str, State]
    held: Mapping[str, float]  # the parameters and alternatives to which a subclass assigns a plain number

    def twins(self, name: str) -> frozenset[str]:
        """`name` and the other notations of the same parameter, such as {"kappa", "rho"}."""
        return self.notations.get(name) or frozenset([name])

    def holds(self, name: str) -> bool:
        """Whether the class fixes this parameter, in any of its notations."""
        return not self.twins(name).isdisjoint(self.held)

    def available(self, read: Collection[str]) -> dict[str, Parameter]:
        """The parameters that are `read`, and the alternatives that can be worked out from them."""
        return {
            name: one for name, one in self.keywords.items() if set(getattr(one, "value_reads", [name])) <= set(read)
        }

    def sources(self, name: str, given: Collection[str]) -> set[str]:
        """Those of the `given` keywords from which `name` follows."""
        if name in given:
            return {name}
        solving = [
            one.solve_reads for other, one in self.alternatives.items() if one.replaces == name and other in given
        ]
        reads = solving[0] if solving else self.alternatives[name].value_reads
        return {source for read in reads for source in self.sources(read, given)}

    def checked(self, given: Mapping[str, Any], model: str) -> dict[str, Any]:
        """The held values and the keywords `given`, whose names are checked but not their values. None is left out."""
        named = {
            k if k in self.keywords else pick(k, self.keywords, f"parameter of {model}"): v
            for k, v in given.items()
            if v is not None
        }
        for name in named if self.held or not named.keys().isdisjoint(self.alternatives) else ():
            for other in self.twins(name) & set(self.held):
                if other != name or not (isinstance(named[name], Real) and named[name] == self.held[name]):
                    raise ValueError(
                        f"{model} holds {other} at {self.held[other]}. Leave {name} out, or use a wider model."
                    )
            if others := self.twins(name) & set(named) - {name}:
                raise ValueError(f"Give {' or '.join(sorted({name, *others}))}, not both: each determines the other.")
        return {**self.held, **named}

    def completed(self, given: Mapping[str, Any], learner: Any) -> dict[str, Any]:
        """Every parameter, from the numbers `given` and the defaults for `learner`, checked against their ranges."""
        values: dict[str, Any] = {}
        for name, value in given.items():
            values[name] = self.keywords[name].checked(self.keywords[name].among(learner.strategies, value))
        for name, parameter in self.parameters.items():
            if self.twins(name).isdisjoint(given):
                values[name] = parameter.default(learner) if callable(parameter.default) else parameter.default
        return self.solved(values, check=True)

    def solved(self, given: Mapping[str, Any], check: bool = False) -> dict[str, Any]:
        """`given`, with each alternative turned into the parameter that it replaces."""
        values = SimpleNamespace(**given)
        for name, alternative in self.alternatives.items():
            if name in given:
                if check and not np.all(alternative.valid(values)):
                    raise ValueError(alternative.otherwise)
                setattr(values, alternative.replaces, alternative.solve(values))
        return {name: value for name, value in vars(values).items() if name not in self.alternatives}

    def in_every_notation(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, with each of its parameters' alternatives, and the parameters that its alternatives replace."""
        values = self.solved(given)
        known = SimpleNamespace(**values)
        return (
            values
            | {n: one.value(known) for n, one in self.alternatives.items() if set(one.value_reads) <= values.keys()}
            | {**given}
        )


def fitted_range(parameter: Parameter) -> tuple[float, float]:
    """The range that a fit searches unless it is given `bounds`."""
    low, high = parameter.bounds or (None, None)
    return parameter.range[0] if low is None else low, parameter.range[1] if high is None else high


def shape_of(declared: Parameter | State, table: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of one player's value, where her payoff table has the shape `table`."""
    axes = (declared.per,) if isinstance(declared.per, str) else declared.per or ()
    return tuple(table[AXES.index(axis)] for axis in axes)


def column_names(parameter: Parameter, table: Floats) -> list[str]:
    """A parameter's columns in `History.subjects`. Strategies are numbered from 0, since their names differ by role."""
    return [f"{parameter.label}_{j}" for j in range(len(table))] if parameter.per else [parameter.name]


def collect(learner: type, root: type) -> Declarations:
    """The declarations of a class and its bases, in the order written. Those of `root`, such as λ, come last."""
    found: dict[str, Parameter | State] = {}
    held: dict[str, float] = {}
    for base in reversed(learner.__mro__):
        for name, value in {**vars(base), **vars(base).get("_assigned", {})}.items():
            if isinstance(value, Parameter | State):
                found[name] = value
                held.pop(name, None)
            elif isinstance(parameter := found.get(name), Parameter) and isinstance(value, int | float):
                parameter.checked(value)
                held[name] = value
            elif name in found:
                raise ValueError(
                    f"{base.__name__} replaces {name} by {value!r}. Declare a Parameter or a State, assign a number "
                    "to hold a parameter, or set a state in start()."
                )
    # A held parameter is still read through its declaration, so that a special case shares its parent's kernels.
    learner._assigned = {name: held[name] for name in held if name in vars(learner)}  # type: ignore[attr-defined]
    for name in held:
        setattr(learner, name, found[name])

    found = dict(sorted(found.items(), key=lambda item: item[0] in vars(root)))
    states = {name: one for name, one in found.items() if isinstance(one, State)}
    given = {name: one.initial if isinstance(one, State) else one for name, one in found.items()}
    parameters = {name: one for name, one in given.items() if isinstance(one, Parameter) and one.name == name}
    alternatives = {name: one for name, one in parameters.items() if isinstance(one, Alternative)}
    plain = {name: one for name, one in parameters.items() if name not in alternatives}
    bases = {name: getattr(one, "replaces", name) for name, one in parameters.items()}
    notations = {name: frozenset(other for other in bases if bases[other] == base) for name, base in bases.items()}
    declared = Declarations(parameters, plain, alternatives, notations, states, held)
    for name in list(held):
        if name in held:  # the last to be held wins over its twins
            for twin in declared.twins(name) & set(list(held)[: list(held).index(name)]):
                del held[twin]
    return declared
