"""Which theory describes a student's own choices."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from estimation import fit
from ewa_agents import learner_class
from ewa_agents.learners.add_ons import Habit
from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_lab.dashboard.fits import MIN_PERIODS
from ewa_lab.dashboard.jobs import Job
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.theories import Theory, can_play, estimated_in, is_held, starting_values, title_of

CLEAR_LEAD = 2  # in BIC


class HabitAlone(Habit, name="habit-alone"):
    """She tends to repeat her last choice, or to avoid it, whatever it paid."""

    habit_decay = 0

    def logits(self) -> Any:
        return self.habit * self.recent


class Candidate(NamedTuple):
    title: str
    log_likelihood: float
    bic: float
    estimates: dict[str, float]  # by symbol
    foregone: str = ""  # the rule for unseen payoffs under which it fits best, where that matters


class Description(Job):
    """A ranking by BIC of theories fitted to a student's choices, with equal initial attractions and default N(0).

    Where she did not see all payoffs, each theory may guess them by the rule that suits it best.
    """

    def __init__(self, run: Run, theories: Iterable[Theory]) -> None:
        if run.seat is None or run.period < MIN_PERIODS:
            raise ValueError(f"Take a seat and play at least {MIN_PERIODS} periods first.")
        self.picks, self._role = run.picks[: run.period], run.roles[run.seat]
        self._hers = replace(run.history.select([run.seat]), scored=True)
        self._theories: list[Theory] = [HabitAlone, *theories]
        uniform = -np.count_nonzero(self._hers.choices >= 0) * float(np.log(len(run.game.strategies[self._role])))
        self.chance = Candidate("Choosing at random", uniform, -2 * uniform, {})
        self.ranking = [self.chance]  # best first, by BIC
        self.unfitted: list[str] = []
        super().__init__()

    @property
    def close(self) -> list[str]:
        """The rivals that her choices cannot tell from the best."""
        return [one.title for one in self.ranking[1:] if one.bic < self.ranking[0].bic + CLEAR_LEAD]

    def work(self) -> Iterator[str]:
        game = self._hers.game
        for theory in (one for one in self._theories if can_play(one, game)):
            yield f"Fitting {title_of(theory)}"
            try:
                # With nothing to estimate, a theory could not allow for a choice that it rules out.
                candidate = self._fitted(
                    theory if estimated_in(theory, game, self._role) else learner_class(theory, "tremble")
                )
            except ValueError:
                self.unfitted.append(title_of(theory))
            else:
                self.ranking = sorted([*self.ranking, candidate], key=lambda one: one.bic)

    def _fitted(self, theory: Theory) -> Candidate:
        game = self._hers.game
        fix = {name: one.default for name, one in starting_values(theory).items() if not is_held(theory, name)}
        rules = FOREGONE_RULES if game.feedback != "full" else FOREGONE_RULES[-1:]
        results = {rule: fit(self._hers, self._role, theory, "pooled", rule, "equal", fix=fix) for rule in rules}
        rule = max(results, key=lambda rule: results[rule].log_likelihood)
        best, matters = results[rule], np.ptp([one.log_likelihood for one in results.values()]) > 1e-3
        estimates = {one.symbol: best.params[name] for name, one in estimated_in(theory, game, self._role).items()}
        return Candidate(title_of(theory), best.log_likelihood, best.bic, estimates, rule if matters else "")
