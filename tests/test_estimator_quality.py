"""Small versions of benchmarks/estimators.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

benchmark = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/estimators.py")))


@pytest.mark.parametrize(("estimator", "allowed"), [("pooled", 0.01), ("mixed", 0.05)])
def test_the_default_search_finds_the_best_of_many_random_starts(estimator, allowed):
    assert max(benchmark.shortfall(estimator, seed, starts=10)["shortfall"] for seed in range(5)) < allowed


@pytest.mark.slow
def test_random_coefficients_remove_most_of_the_bias_that_mixed_leaves():
    rows = pd.DataFrame(benchmark.errors("pennies", 60, delta, seed) for seed, delta in enumerate((0.5, 0.75, 1)))
    missed = rows[["mixed", "random-coefficients"]].sub(rows["delta"], axis=0).abs().mean()
    assert missed["random-coefficients"] < 0.7 * missed["mixed"]


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0.5, 1])
def test_intervals_for_delta_cover_it(delta):
    assert sum(benchmark.covered(delta, seed)["covered"] for seed in range(40)) >= 34


@pytest.mark.slow
def test_memory_in_rock_paper_scissors_dumb_is_near_blands(lab_data):
    """The means of δ and λ are not near his: see docs/explanation/estimators.md."""
    means = (result := benchmark.bland()).moments()["mean"]
    assert result.std_errors["phi"] < 0.03  # a curvature from too coarse a rule would call it not identified
    assert means["phi"] == pytest.approx(0.861, abs=2 * 0.013) and means["rho"] == pytest.approx(0.369, abs=2 * 0.051)
