"""Parameter recovery: estimate a run's agents from their choices, to set beside their true values."""

from collections.abc import Iterator
from statistics import mode

from estimation import fit
from ewa_lab.dashboard.conditions import conditions_of
from ewa_lab.dashboard.jobs import Job
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.theories import estimated_in, headline_of, widest

MIN_PERIODS = 10
MAX_MIXED_STRATEGIES = 7  # the mixed estimator integrates over an effect for each, which a class cannot wait for


class RunFit(Job):
    """Pooled and mixed estimates for one role, under the widest theory that includes its first agent's."""

    def __init__(self, run: Run, role: str) -> None:
        if run.period < MIN_PERIODS:
            raise ValueError(f"A fit needs at least {MIN_PERIODS} periods, and {run.period} are played. Play on first.")
        agents = [seat for seat in run.seats[role].tolist() if seat != run.seat and run.player(seat).theory.scored]
        if not agents:
            raise ValueError(f"No learning agent plays {role!r}. Fit another role.")
        self.history, self.role, self.truth = run.history, role, run.truth.iloc[agents]
        self.conditions, self.theory = conditions_of(run), widest(run.player(agents[0]).theory)
        self._foregone = mode(run.player(seat).foregone for seat in agents)
        self.parameters = estimated_in(self.theory, run.game, role)
        if not self.parameters:
            raise ValueError("These agents' theory has no parameter to find. Choose another, or add tremble.")
        self.headline = self.parameters.get(headline_of(self.theory) or "", next(iter(self.parameters.values())))
        varying = "mixed" if len(run.game.strategies[role]) <= MAX_MIXED_STRATEGIES else "lognormal"
        self.estimators = ("pooled", varying) if "lam" in self.parameters else ("pooled",)
        self.estimates: dict[str, dict[str, float]] = {}
        self.intervals: dict[tuple[str, str], tuple[float, float]] = {}
        super().__init__()

    def work(self) -> Iterator[str]:
        results = {}
        for estimator in self.estimators:
            yield f"Fitting the {estimator} estimator"
            results[estimator] = fit(self.history, self.role, self.theory, estimator, self._foregone)
            self.estimates[estimator] = dict(results[estimator].params)
        for name, parameter in self.parameters.items():
            for estimator, result in results.items():
                yield f"Finding the {estimator} interval of {parameter.symbol}"
                self.intervals[estimator, name] = tuple(result.conf_int(names=name).loc[name])
                self.estimates[estimator] = dict(result.params)  # profiling may find a higher maximum
