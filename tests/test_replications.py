import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ewa_agents import simulate
from ewa_agents.transitions import transition_shares
from ewa_lab.cli import main
from ewa_lab.replications import centipede, centipede_procedure, centipede_published, wilcox, wilcox_studies
from ewa_lab.replications.agreement import per_hundred, statistic
from games import load_game


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replicate(command, status=0):
    result = CliRunner().invoke(main, ["replicate", *command.split()])
    assert result.exit_code == status, result.output
    return result.output


def table(name):
    return pd.read_csv(f"out/tables/{name}.csv").set_index(["row", "column"])


def test_agreement_is_judged_by_the_combined_error_or_the_floor():
    mean = statistic(pd.Series([0.2, 0.4, np.nan]))  # 0.3, with a standard error of 0.1
    assert mean.against(0.5, 100, 0.02, sd=0.5).tolerance == pytest.approx(3.5 * math.hypot(0.1, 0.05))
    assert mean.against(0.5, 1, 0.02).tolerance == pytest.approx(3.5 * math.sqrt(0.01 + 0.02))
    assert str(mean.against(0.7, 100, 0.02, sd=0.5)) == "≠ 0.30 ± 0.10 (0.70)"
    assert [statistic(pd.Series([0.0, 0.0])).against(x, 100, 0.02).agrees for x in (0.02, 0.03)] == [True, False]
    assert statistic(pd.Series([np.nan])).against(0, 1, 0.02).agrees is False
    assert mean.agrees is None
    count = per_hundred(pd.Series([True] * 100), published=90)
    assert (count.reproduced, count.tolerance) == (100, pytest.approx(3.5 * 3))


def test_the_error_of_a_median_and_of_a_spread_follow_normal_theory():
    sample = pd.Series(np.random.default_rng(0).normal(size=2000))
    assert statistic(sample, "median").error == pytest.approx(math.sqrt(math.pi / 2 / 2000), rel=0.3)
    assert statistic(sample, "std").error == pytest.approx(math.sqrt(1 / 2 / 2000), rel=0.15)


def test_the_published_transition_tables_add_up():
    tables, strategies = centipede_published.TRANSITIONS, load_game("centipede").strategies
    totals = {key: sum(row[-1] for row in rows.values()) for key, rows in tables.items()}
    assert totals["odd", "taking"] == totals["even", "passing"]
    assert totals["odd", "taking"] + totals["odd", "passing"] == 30 * 99
    for (role, kind), rows in tables.items():
        shares, counts = np.array(list(rows.values()))[:, :-1], np.array(list(rows.values()))[:, -1]
        assert shares.sum(axis=1) == pytest.approx(1, abs=7 * 0.005)
        steps = np.array(strategies[role]) - np.array(list(rows))[:, None]
        moves = [counts @ (shares * moved).sum(axis=1) / counts.sum() for moved in (steps > 0, steps < 0)]
        assert moves == pytest.approx(centipede_published.MOVES[role, kind], abs=0.011)


def test_an_independent_simulation_of_table_5s_players_is_a_typical_experiment():
    game, players = centipede_procedure.players("alike")
    experiments = [simulate(game, players, periods=100, sessions=5, rng=seed) for seed in range(30)]
    independent = {"odd": [[0.39, 0.13], [0.14, 0.43]], "even": [[0.34, 0.10], [0.12, 0.35]]}
    for role, theirs in independent.items():
        ours = np.array([transition_shares(history, role)[["up", "down"]] for history in experiments])
        assert (abs(ours.mean(axis=0) - theirs) < 3.5 * ours.std(axis=0)).all()


def test_wilcoxs_stag_hunt_has_the_same_payoffs_for_both_roles():
    game, _ = wilcox_studies.stag_hunters(threshold=80, premium=50, delta=1)
    assert game.payoffs["row"].tolist() == game.payoffs["column"].tolist() == [[45, 0], [35, 40]]


def test_a_part_runs_alone_and_its_table_is_the_mean_of_its_samples():
    shown = replicate("wilcox-2006 --out out --part column-players --samples 3 --workers 1")
    assert "Parts not run: table-2, figure-3" in shown
    samples = pd.read_csv("out/studies/column-players/results.csv").query("delta == 1")["pooled.delta"]
    row = table("note-16").loc["δ = 1", "pooled"]
    assert row[["reproduced", "error", "published"]].tolist() == pytest.approx([samples.mean(), samples.sem(), 0.29])
    assert f"{samples.mean():.2f} ± {samples.sem():.2f} (0.29)" in Path("out/report.html").read_text("utf-8")


def test_simulated_tables_say_so_and_every_disagreement_is_listed():
    replicate("ho-wang-camerer-2008 --out out --part play --samples 3 --workers 1")
    tables = pd.concat(table(path.stem) for path in Path("out/tables").glob("table*.csv"))
    assert tables["table"].str.contains("simulated players").all()
    assert len(table("disagreements")) == (~tables["agrees"]).sum() > 0
    assert Path("out/report.html").read_text("utf-8").count("≠ ") - 6 == (~tables["agrees"]).sum()  # six keys


def test_real_data_go_through_the_same_procedure(cases):
    data = pd.read_csv(cases / "centipede.csv").rename(columns={"choice": "number"})
    data.to_csv("lab.csv", index=False)
    replicate("ho-wang-camerer-2008 --out out --part play,models --data lab.csv --column choice=number")
    percent = 100 * (data["number"] == 9).sum() / (data["number"] % 2 == 1).sum()
    assert table("table-2").loc[("9 or 10", "odd"), "reproduced"] == pytest.approx(percent)
    likelihoods = table("table-5")["reproduced"].unstack()["LL in sample"]
    assert likelihoods["odd, EWA last"] >= likelihoods["odd, reinforcement"] - 1e-3
    assert "simulated" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("wilcox-2006 --part table2", "Did you mean 'table-2'"),
        ("wilcox-2006 --workers 2 --scheduler tcp://127.0.0.1:1", "Leave out one"),
        ("ho-wang-camerer-2008 --column choice=x", "Add --data"),
        ("ho-wang-camerer-2008 --data nothing.csv", "nothing.csv"),
    ],
)
def test_mistakes_are_named(command, message):
    assert message in replicate(command, status=2)


@pytest.mark.parametrize("paper", [wilcox.PAPER, centipede.PAPER])
def test_the_help_names_every_part(paper):
    assert set(paper.parts) <= set(re.findall(r"[\w-]+", replicate(f"{paper.name} --help")))


@pytest.mark.slow
@pytest.mark.parametrize(("paper", "figures"), [("wilcox-2006", 4), ("ho-wang-camerer-2008", 2)])
def test_every_part_runs(paper, figures):
    replicate(f"{paper} --out out --samples 2")
    assert len(list(Path("out/figures").glob("*.png"))) == figures
    assert Path("out/report.html").read_text("utf-8").count("<img") == figures
    for path in Path("out/studies").glob("*/results.csv"):
        assert pd.read_csv(path)["error"].isna().all()


@pytest.mark.slow
def test_table_2_and_figures_3_and_4_are_reproduced():
    replicate("wilcox-2006 --out out --part table-2,figure-3,figure-4")
    judged = table("table-2-delta").drop(["δ: median", "δ: s.d."], level="column")
    assert len(judged) == 80
    for compared in (judged, table("figure-3-independent"), table("figure-4").dropna()):
        assert compared["agrees"].all(), compared[compared["agrees"].eq(False)]


def test_the_report_says_what_random_coefficients_vary():
    assert "lets φ, λ, z₀ vary" in next(wilcox.random_coefficients(run=None))
