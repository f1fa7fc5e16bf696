"""Whether a parameter differs between treatments.

An estimator's bias depends on the game, so with unlike players a plain likelihood-ratio test finds differences that
are not there. The null is therefore simulated, with players who differ in more ways than the estimator allows for.
"""

from dataclasses import replace

import numpy as np

from estimation.inference.likelihood_ratio import TestResult
from estimation.likelihood.panel import build_panel
from estimation.likelihood.redrawing import redraw
from estimation.search.maximum import Maximum, maximise
from estimation.specification.layout import Layout
from estimation.specification.nesting import pooled_specification
from estimation.specification.players import FittedPlayers
from estimation.specification.specification import Specification, default_vary
from ewa_agents.history.history import History
from ewa_agents.runtime.progress import progress

ENOUGH_EXCEEDANCES = 10  # Besag & Clifford (1991): by then the p-value is plainly not small


def test_equal(history: History, spec: Specification, name: str, draws: int, rng: np.random.Generator) -> TestResult:
    apart = replace(spec, by=tuple(dict.fromkeys([*spec.by, name])))
    statistic, df, alike = _likelihood_ratio(history, apart, name)
    truth = _heterogeneous_null(alike)
    players = FittedPlayers(truth.coordinates.layout, truth.params)

    null: list[float] = []
    for _ in progress(range(draws), "Simulating the null"):
        [choices] = redraw(alike.panel, players, rng)
        null.append(_likelihood_ratio(replace(history, choices=choices), apart, name)[0])
        if (exceeding := sum(value >= statistic for value in null)) == ENOUGH_EXCEEDANCES:
            break
    p_value = exceeding / len(null) if exceeding == ENOUGH_EXCEEDANCES else (exceeding + 1) / (draws + 1)
    method = (
        f"from {len(null)} samples simulated under the null with heterogeneous players; "
        "subjects are taken as independent given the play that they faced"
    )
    return TestResult(f"equal {name} across treatments", statistic, df, p_value, method, tuple(null))


def _likelihood_ratio(history: History, apart: Specification, name: str) -> tuple[float, int, Maximum]:
    panel = build_panel(history, apart)
    Layout(apart, panel.initial)  # refuses a name that this fit does not have
    alike = maximise(panel, replace(apart, by=tuple(other for other in apart.by if other != name)))
    free = maximise(panel, apart, guesses=[alike.params])
    statistic = max(0.0, 2 * (free.log_likelihood - alike.log_likelihood))
    return statistic, len(free.peak.x) - len(alike.peak.x), alike


def _heterogeneous_null(alike: Maximum) -> Maximum:
    spec = alike.coordinates.layout.spec
    if spec.classes > 1:
        return alike
    wanted = {*spec.vary, *default_vary(spec, "random-coefficients")}
    vary = tuple(name for name in spec.keywords if name in wanted)
    base = spec if spec.vary else pooled_specification(spec)
    return maximise(alike.panel, replace(base, estimator="random-coefficients", vary=vary, nodes=None))
