"""Which choices a comparison fits, and which it keeps back to be predicted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from estimation.results.fit_result import FitResult
from estimation.specification.environment import Environment
from estimation.specification.specification import Specification
from ewa_agents.history.gaps import describe_stale
from ewa_agents.history.history import Codes, History
from ewa_agents.history.period_numbers import describe_periods, first_period
from games.arrays import Floats
from games.names import pick

HOLDOUTS = ("periods", "groups", "none")
Holdout = str | float | Iterable[str] | None
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Split:
    """`training` is all that a fit may see. `fitted` and `held_out` mark the scored choices [period, subject]."""

    history: History
    environment: Environment
    holdout: str  # one of HOLDOUTS, or "treatments"
    training: History
    fitted: Mask
    held_out: Mask
    stale: int  # the choices that gaps in the record keep out of both

    @property
    def roles(self) -> tuple[str, ...]:
        return self.environment.roles

    @property
    def fitted_roles(self) -> list[str]:
        """Without those that only a held-out game has."""
        return [role for role in self.roles if self.training.free_choices(role).any()]

    @cached_property
    def settings(self) -> Codes:
        """[period, subject]: the number of each round's game and role in the environment."""
        return np.broadcast_to(self.environment.settings_in(self.history), self.fitted.shape)

    @cached_property
    def sizes(self) -> Codes:
        """The number of strategies in each setting."""
        return np.array([len(one.strategies) for one in self.environment.settings.values()])

    @property
    def predicts(self) -> bool:
        return self.holdout != "none"

    @property
    def judged(self) -> Mask:
        """The choices by which the models are ranked."""
        return self.held_out if self.predicts else self.fitted

    def given_and_chosen(self, probabilities: Floats, scored: Mask) -> tuple[Floats, Mask]:
        """[scored choice, strategy]: the probabilities, and which strategy was chosen."""
        given = np.broadcast_to(probabilities, (*scored.shape, probabilities.shape[-1]))[scored]
        return given, self.history.choices[scored][:, None] == np.arange(given.shape[1])

    def log_likelihoods(self, probabilities: Floats, scored: Mask) -> Floats:
        """[period, subject], and 0 where nothing is scored."""
        (given, chosen), logs = self.given_and_chosen(probabilities, scored), np.zeros(scored.shape)
        with np.errstate(divide="ignore"):  # a benchmark can rule a choice out
            logs[scored] = np.log(given[chosen])
        return logs

    def held_out_log_likelihood(self, result: FitResult) -> float:
        """Each subject's held-out choices given her earlier ones, so an integrated model uses her posterior."""
        if self.holdout == "groups":
            return result.score(self.history.select(self.held_out.any(axis=0)))
        return result.score(self.history, role=self.roles) - result.log_likelihood

    def describe(self) -> str:
        def extent(mask: Mask) -> str:
            subjects, periods = mask.any(axis=0), np.flatnonzero(mask.any(axis=1)) + 1
            groups = f" of {len(set(self.history.clusters[subjects]))} matching group(s)" * (self.holdout == "groups")
            span = describe_periods(periods[0], periods[-1], first_period(self.history))
            if self.holdout == "treatments":
                names = np.array(list(self.history.games))[np.unique(self.history.treatments[mask])]
                span = f"the treatment{'s' * (len(names) > 1)} {' and '.join(names)}"
            return f"{mask.sum():,} choices by {subjects.sum():,} subjects{groups} in {span}"

        held_out = "Nothing is held out." if self.holdout == "none" else f"Held out: {extent(self.held_out)}."
        return f"Fitted: {extent(self.fitted)}. {held_out}" + f" {describe_stale(self.stale)}" * bool(self.stale)


def split_history(history: History, spec: Specification, holdout: Holdout, share: float) -> Split:
    """`spec` says which choices are scored. A number for `holdout` is a share of the periods."""
    treatments: list[str] = []
    if holdout is None or isinstance(holdout, Real):
        holdout, share = ("periods", float(holdout)) if holdout else ("none", share)
    elif isinstance(holdout, Iterable) and not isinstance(holdout, str):
        holdout, treatments = "treatments", [pick(one, history.games, "treatment") for one in holdout]
    elif (holdout := pick(holdout, dict.fromkeys([*HOLDOUTS, *history.games]), "holdout")) not in HOLDOUTS:
        holdout, treatments = "treatments", [holdout]
    if not (isinstance(share, Real) and 0 < share < 1):
        raise ValueError(f"The share to hold out must be between 0 and 1, such as 0.3, not {share!r}.")
    periods = np.arange(1, history.periods + 1)[:, None]
    scored, stale = spec.scored_and_stale(history)
    if not scored.any():
        span = describe_periods(*spec.periods, first_period(history))
        raise ValueError(f"{spec.role!r} has no choices to score in {span}. Check the role and the data.")

    training, kept = history, np.ones((1, 1), bool)
    if holdout == "periods":
        played = int(periods[scored.any(axis=1)].max())
        last = played - _part(played, share)
        training, kept = history.select(periods=last), periods <= last
    elif holdout == "groups":
        kept = ~_last_groups(history, scored.any(axis=0), share)
        training = history.select(kept)
    elif holdout == "treatments":  # their rounds stay, since a subject may carry what she learned in them
        kept = ~np.isin(history.treatments, [list(history.games).index(one) for one in treatments])
        training = replace(history, scored=history.scored & kept)
    if holdout != "none" and not ((scored & kept).any() and (scored & ~kept).any()):
        few = holdout if holdout != "groups" else "independent matching groups in each treatment"
        raise ValueError(f"There are too few {few} both to fit some and to hold some out. Choose another holdout.")
    return Split(history, spec.environment, holdout, training, scored & kept, scored & ~kept, int(stale.sum()))


def _part(count: int, share: float) -> int:
    """The nearest whole number to the share, but at least one and never all."""
    return min(max(int(count * share + 0.5), 1), count - 1)


def _last_groups(history: History, scored: Mask, share: float) -> Mask:
    """The subjects of each treatment's last matching groups, by their labels. Every treatment keeps some."""
    subjects = history.subjects.assign(group=history.clusters, treatment=history.first_treatments)[scored]
    groups = subjects.sort_values(["session", "subject"]).drop_duplicates("group")
    each = [own.to_numpy() for _, own in groups.groupby("treatment")["group"]]
    return np.isin(history.clusters, np.concatenate([own[len(own) - _part(len(own), share) :] for own in each]))
