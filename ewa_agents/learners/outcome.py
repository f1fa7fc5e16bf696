"""What a player learns from."""

from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Outcome:
    """What `Learner.learn` is given: one round, as the player saw it.

    chosen: 1 at her strategy and 0 elsewhere.
    payoffs: each strategy's payoff. Those that the feedback hides are guessed by her foregone-payoff rule.
    earned: her own payoff.
    faced: 1 at the situation, which is what the others did, and 0 elsewhere. Under partial feedback the 1 is spread
        evenly over the situations that fit what she was shown.
    """

    chosen: Any
    payoffs: Any
    earned: Any
    faced: Any

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed, for an add-on to pass to `super().learn`."""
        return replace(self, **changes)
