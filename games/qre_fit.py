"""The λ whose logit equilibrium best explains how often each strategy was chosen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from games.arrays import Floats
from games.expectations import Mixtures, per_strategy
from games.game import Game
from games.quantal_response import principal_branch

ChoiceCounts = Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False)
class QREFit:
    """What `fit_qre` returns: the estimate of λ, its log likelihood, and each game's equilibrium there.

    `lam` is infinite where the branch's limit fits best, and 0 where nothing fits better than uniform play.
    """

    lam: float
    log_likelihood: float
    mixtures: tuple[Mixtures, ...]  # the fitted equilibrium of each game, in the order given


def fit_qre(games_and_counts: Iterable[tuple[Game, ChoiceCounts]]) -> QREFit:
    """The maximum-likelihood logit QRE, with one λ for all the pairs (game, {role: the count of each strategy}).

    Roles without counts still play, and are not scored. Where a branch passes a λ more than once, the passage that fits
    best is used.
    """
    from scipy.optimize import minimize_scalar

    samples = [_Sample(game, counts) for game, counts in games_and_counts]
    if not any(sample.counts.any() for sample in samples):
        raise ValueError("There are no choices to fit. Give [(game, {role: counts})] with a count above 0.")

    def fitted(lam: float) -> QREFit:
        best = [sample.best_point(lam) for sample in samples]
        mixtures = (sample.equations.mixtures(point) for sample, (_, point) in zip(samples, best, strict=True))
        return QREFit(float(lam), sum(score for score, _ in best), tuple(mixtures))

    # The likelihood can have several peaks, so the traced points find the highest before it is polished.
    grid = np.unique(np.concatenate([sample.branch.lams for sample in samples]))
    rough = max(grid, key=lambda lam: sum(sample.interpolated(lam)[0] for sample in samples))
    near = np.concatenate([sample.neighbours(rough) for sample in samples])
    span = near.max() - near.min()
    share = minimize_scalar(
        lambda share: -fitted(near.min() + share * span).log_likelihood, bounds=(0, 1), options={"xatol": 1e-9}
    ).x
    candidates = [fitted(lam) for lam in (0.0, np.inf, near.min() + share * span, rough)]
    highest = max(fit.log_likelihood for fit in candidates)
    return next(fit for fit in candidates if fit.log_likelihood >= highest - 1e-10 * (1 - highest))


class _Sample:
    """One game's branch, and its counts lined up with the branch's strategies."""

    def __init__(self, game: Game, counts: ChoiceCounts) -> None:
        given = per_strategy(game, counts, "counts")
        self.counts = np.concatenate([given.get(role, np.zeros(len(own))) for role, own in game.strategies.items()])
        self.branch = principal_branch(game)
        self.equations = self.branch.equations
        self.scores = self.equations.log_probabilities(self.branch.points) @ self.counts

    def best_point(self, lam: float) -> tuple[float, Floats]:
        """The highest log likelihood among the branch's points at `lam`, and that point."""
        points = np.array([self.branch.solve(lam, crossing) for crossing in self.branch.crossings(lam)])
        scores = self.equations.log_probabilities(points) @ self.counts
        return float(scores.max()), points[scores.argmax()]

    def interpolated(self, lam: float) -> tuple[float, int]:
        """Roughly the best log likelihood at `lam`, and the crossing that has it."""

        def between(k: int) -> float:
            lams, scores = self.branch.lams[k : k + 2], self.scores[k : k + 2]
            return float(np.interp(lam, np.sort(lams), scores[lams.argsort()]))

        return max((between(k), k) for k in self.branch.crossings(lam))

    def neighbours(self, lam: float) -> Floats:
        """The traced values of λ on either side of the best crossing of `lam`."""
        crossing = self.interpolated(lam)[1]
        return self.branch.lams[max(crossing - 1, 0) : crossing + 3]
