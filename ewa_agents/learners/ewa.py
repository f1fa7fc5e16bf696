"""Experience-weighted attraction learning, and the theories that it nests."""

from typing import ClassVar

import numpy as np

from ewa_agents.learners.declarations import Alternative, Parameter, State
from ewa_agents.learners.ewa_search import EWAHints
from ewa_agents.learners.hints import SearchHints
from ewa_agents.learners.learner import Learner
from ewa_agents.learners.outcome import Outcome


class EWAAgent(Learner, name="ewa"):
    """Experience-weighted attraction: reinforcement by every strategy's payoff, with less weight on those foregone."""

    source = "Ho, Wang & Camerer (2008), equations 1 to 3"
    search_hints: ClassVar[SearchHints] = EWAHints()

    delta = Parameter(0.5, low=0, high=1, symbol="δ", help="The weight of foregone payoffs")
    phi = Parameter(0.9, low=0, bounds=(0, 1), symbol="φ", help="How much of past attractions is kept")
    kappa = Parameter(0.0, low=0, high=1, symbol="κ", help="0 averages payoffs, and 1 cumulates them")
    rho = Alternative(
        replaces="kappa",
        low=0,
        bounds=(0, 1),
        value=lambda p: (1 - p.kappa) * p.phi,
        solve=lambda p: (p.phi - p.rho) / (p.phi + (p.phi == 0)),
        valid=lambda p: p.rho <= p.phi,
        otherwise="rho may not exceed phi, since ρ = (1 − κ)φ with κ from 0 to 1. Lower rho or give kappa.",
        symbol="ρ",
        help="How much of past experience is kept",
    )
    eta = Alternative(
        replaces="n0",
        low=0,
        bounds=(0, 1),
        value=lambda p: p.n0 * (1 - (1 - p.kappa) * p.phi),
        solve=lambda p: p.eta / np.maximum(1 - (1 - p.kappa) * p.phi, 1e-12),
        valid=lambda p: (1 - p.kappa) * p.phi < 1,
        otherwise="eta has no meaning where ρ = (1 − κ)φ is 1 or more. Give n0, or lower phi.",
        symbol="η",
        help="The initial experience, as a share of its limit",
    )
    n0 = Parameter(1.0, low=0, symbol="N(0)", help="How many periods the initial attractions are worth")

    experience = State(n0, symbol="N", help="Experience")
    weights = State(per="strategy", symbol="w", help="Weight")

    def learn(self, outcome: Outcome) -> None:
        """Update the experience weight N and the attractions A."""
        experience = (1 - self.kappa) * self.phi * self.experience + 1
        self.weights = np.where(outcome.chosen, 1, self.delta)
        self.attractions = (self.phi * self.experience * self.attractions + self.weights * outcome.payoffs) / experience
        self.experience = experience


class Belief(EWAAgent, name="belief"):
    """Weighted fictitious play: a noisy best reply to the others' discounted past play."""

    source = "Wilcox (2006), WFP"
    delta = 1
    kappa = 0


class FictitiousPlay(Belief, name="fictitious-play"):
    """Belief learning that never forgets."""

    phi = 1


class Cournot(Belief, name="cournot"):
    """Belief learning that remembers only the last period."""

    phi = 0


class Reinforcement(EWAAgent, name="reinforcement"):
    """Only the chosen strategy is reinforced, by what it earned."""

    source = "Wilcox (2006), GRL"
    delta = 0
    eta = 1


class CumulativeReinforcement(Reinforcement, name="cumulative-reinforcement"):
    """Reinforcement that adds payoffs up."""

    source = "Ho, Wang & Camerer (2008)"
    kappa = 1


class AverageReinforcement(Reinforcement, name="average-reinforcement"):
    """Reinforcement that averages payoffs."""

    kappa = 0
