"""Small versions of benchmarks/selten_chmura.py and benchmarks/model_comparison.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
twelve, comparison = (
    SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / name)))
    for name in ("selten_chmura.py", "model_comparison.py")
)


def test_impulse_matching_is_nearer_to_selten_and_chmuras_shares_than_nash():
    assert twelve.distance(twelve.simulated("impulse-matching", 40)) == pytest.approx(0.004, abs=0.001)
    assert twelve.distance(twelve.equilibrium()) == pytest.approx(0.026, abs=0.0005)


@pytest.mark.slow
def test_the_manual_gives_every_learners_distance():
    page = (ROOT / "docs/explanation/selten-chmura.md").read_text("utf-8")
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    listed = {row[0]: row[1:] for row in rows if len(row) == 3}
    for model in twelve.LEARNERS:
        lam, distance = listed[model]
        shares = twelve.simulated(model, 100, **({"lam": float(lam)} if lam else {}))
        assert twelve.distance(shares) == pytest.approx(float(distance), rel=0.15), model


@pytest.mark.slow
def test_the_default_finds_the_foregone_payoff_rule_that_pooling_misses():
    default, pooled = comparison.rule_study(1), comparison.rule_study(5, estimator="pooled")
    assert default.rerun(1, rule="clairvoyant") == {"odd": 1, "even": 1}
    assert sum(pooled.rerun(number, rule="clairvoyant")["odd"] for number in range(1, 6)) <= 2
