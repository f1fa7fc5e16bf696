"""One agent's update in one period, worked through. The formulas come from her class's own methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ewa_agents.compiler.formulas import evaluate, in_numbers, in_symbols, number
from ewa_agents.compiler.graph import ancestors
from ewa_agents.compiler.rule import CHOICE, Rule, read_through, round_parts
from ewa_agents.learners.foregone import situations_alike
from games import Game
from games.arrays import Floats
from games.names import Label


class Working(NamedTuple):
    """How one state was updated. `arithmetic` has a line for each entry, or none if the state has several axes."""

    name: str
    title: str
    per: tuple[str, ...]
    formula: str
    arithmetic: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `Learner.explain` returns: one round's update in formulas and numbers. It prints as a table.

    Each parameter and state is an attribute too: a state as it now is, and with `_before` as it was.

    shown: what the feedback told her, in words.
    estimates, known: each strategy's payoff as she took it, and whether the feedback revealed it.
    workings: the formula and the arithmetic of each state's update.
    """

    subject: int
    role: str
    period: int
    strategies: tuple[Label, ...]
    choice: Label
    payoff: float
    shown: str
    foregone: str
    estimates: Floats
    known: NDArray[np.bool_]
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    symbols: Mapping[str, str]  # of the parameters that she uses
    workings: tuple[Working, ...]
    choice_rule: str
    probabilities_before: Floats
    probabilities: Floats

    @classmethod
    def of(
        cls,
        rule: Rule,
        game: Game,
        role: str,
        played: tuple[int, int],
        before: Mapping[str, Any],
        after: Mapping[str, Any],
        **fields: Any,
    ) -> Self:
        """Explain the round `played`, a pair (choice, situation), given her values `before` and `after` it."""
        declared, program = rule.learner.declared, rule.program
        estimates, seen = fields["estimates"], game.information[role]
        chosen, payoffs, earned, faced = round_parts(*game.payoffs[role].shape)
        used = read_through([program.probabilities], program.updates)
        updates = [u for u in program.updates if u.next in used and u.next is not u.state]
        order = ancestors(update.next for update in updates)
        updates.sort(key=lambda update: order.index(update.next))

        names = {node: declared.parameters[node.value].symbol for node in program.parameters}
        names |= {update.state: declared.states[update.state.value].symbol for update in program.updates}
        known = {node: before[node.value] for node in names} | {CHOICE: played[0], payoffs: estimates}
        known[faced] = situations_alike(game, role, fields["foregone"], *played)
        names |= {chosen: "chosen", payoffs: "payoff", earned: "earned", faced: "faced"}
        choice_rule = in_symbols(program.probabilities, names, rule.constants)
        # Only a state that carries over has an old value to be told from.
        labels = {u.next: "new " * (u.state in used) + names[u.state] for u in updates}
        names, values = labels | names, evaluate(order, known, rule.constants)

        workings = []
        for update in updates:
            state, root = declared.states[update.state.value], update.next
            entries = np.ndindex(root.shape) if len(root.shape) < 2 else ()
            lines = ((in_numbers(root, names, values, index), number(values[root][index])) for index in entries)
            formula = f"{labels[root]} = {in_symbols(root, names, rule.constants)}"
            arithmetic = tuple(" = ".join(dict.fromkeys(line)) for line in lines)
            workings.append(Working(state.name, state.help or state.name.capitalize(), state.per, formula, arithmetic))
        return cls(
            role=role,
            strategies=game.strategies[role],
            choice=game.strategies[role][played[0]],
            payoff=float(estimates[played[0]]),
            shown=game.shown(role, *played),
            known=seen.known[seen.signal[played]].copy(),
            before=before,
            after=after,
            symbols={name: one.symbol for name, one in rule.parameters.items() if name not in declared.states},
            workings=tuple(workings),
            choice_rule=choice_rule,
            **fields,
        )

    def __getattr__(self, name: str) -> Any:
        values = vars(self).get("before" if name.endswith("_before") else "after", {})
        if name.removesuffix("_before") not in values:
            raise AttributeError(f"This explanation has no {name!r}.")
        return values[name.removesuffix("_before")]

    @property
    def status(self) -> list[str]:
        """Whether each strategy's payoff was earned, known or guessed."""
        pairs = zip(self.strategies, self.known, strict=True)
        return ["earned" if label == self.choice else "known" if known else "guessed" for label, known in pairs]

    def to_frame(self) -> pd.DataFrame:
        """A row per strategy: its payoff, and its states and probability before and after the round."""
        columns: dict[str, Any] = {"payoff": self.estimates, "status": self.status}
        for working in self._per_strategy():
            if working.formula.startswith("new "):
                columns[f"old {working.title.lower()}"] = self.before[working.name]
                columns[f"new {working.title.lower()}"] = self.after[working.name]
            else:
                columns[working.title.lower()] = self.after[working.name]
        columns |= {"old probability": self.probabilities_before, "new probability": self.probabilities}
        return pd.DataFrame(columns, index=pd.Index(self.strategies, name="strategy"))

    def __repr__(self) -> str:
        pairs = zip(self.probabilities_before, self.probabilities, strict=True)
        table = {
            "strategy": self.strategies,
            "payoff": [f"{number(payoff)} {how:7}" for payoff, how in zip(self.estimates, self.status, strict=True)],
            **{working.formula: working.arithmetic for working in self._per_strategy()},
            "probability": [f"{old:.3f} → {new:.3f}" for old, new in pairs],
        }
        guessing = "" if self.known.all() else f" Guesses follow the {self.foregone!r} rule."
        given = (
            f"{symbol} = {', '.join(map(number, np.ravel(self.after[name])))}" for name, symbol in self.symbols.items()
        )
        others = [working for working in self.workings if working.per != ("strategy",)]
        return "\n".join(
            [
                f"Subject {self.subject} ({self.role}) chose {self.choice} in period {self.period}.",
                f"Shown: {self.shown}.{guessing}",
                *(f"{w.title}: {' = '.join([w.formula, *(() if w.per else w.arithmetic)])}" for w in others),
                pd.DataFrame(table).to_string(index=False),
                "; ".join([f"Probabilities: {self.choice_rule}", *given]) + ".",
            ]
        )

    def _per_strategy(self) -> list[Working]:
        return [working for working in self.workings if working.per == ("strategy",)]
