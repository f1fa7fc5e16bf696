"""Players who follow a script. The others learn from them, and no fit scores them."""

from typing import Any

from ewa_agents.learners.declarations import Parameter, State, Strategy
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.outcome import Outcome


class Script(Learner):
    """The base class of scripted players, from whom others learn and whose choices no fit scores.

    Override `probabilities`, and `learn` if she reacts. Unlike a class that overrides `choose`, it works in `simulate`.
    """

    scored = False


class Committed(Script, name="committed"):
    """She always plays one strategy."""

    strategy = Strategy(help="What she plays")

    @property
    def probabilities(self) -> Any:
        return self.strategy


class FixedMixture(Script, name="fixed-mixture"):
    """She draws each period's strategy at the same odds."""

    mixture = Parameter(1.0, low=0, per="strategy", help="The odds of each strategy")

    @property
    def probabilities(self) -> Any:
        return self.mixture / self.mixture.sum()


class TitForTat(Script, name="tit-for-tat"):
    """She does what her last opponent did, whoever she meets next."""

    source = "After Axelrod (1984)"

    strategy = Strategy(help="What she plays first")
    reply = State(strategy, per="strategy", help="Her next move")

    def start(self) -> None:
        if self.game.group_size != 2 or self.table.shape[1] != len(self.table):
            raise ValueError("It copies one opponent, and so needs two players with as many strategies each.")

    def learn(self, outcome: Outcome) -> None:
        self.reply = outcome.faced

    @property
    def probabilities(self) -> Any:
        return self.reply
