"""Reports are one page that needs nothing else, and the commands write them."""

import json
import re

import pandas as pd
import pytest
from click.testing import CliRunner

from estimation import load_comparison
from estimation.results.tables import Table
from ewa_agents import Population, simulate
from ewa_agents.plots import new_figure
from ewa_lab.cli import main
from ewa_lab.report import Heading, Picture, Preformatted, write_report
from games import load_game

MARKUP = '<b class="x">{{ 1 + 1 }}</b>'


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(load_game("asymmetric-pennies"), Population(4, lam=0.3), 10, 2, rng=1).save("play.csv")
    return ["play.csv", "--game", "asymmetric-pennies", "--estimator", "pooled", "--starts", "1"]


def ewa(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    table = Table(MARKUP, pd.DataFrame({MARKUP: [MARKUP]}, [MARKUP]), [MARKUP])
    blocks = [Heading(MARKUP), MARKUP, Preformatted(MARKUP), table, Picture(new_figure(), MARKUP)]
    write_report(tmp_path / "a.html", MARKUP, blocks, MARKUP)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<b " not in page
    assert page.count("{{ 1 + 1 }}&lt;/b&gt;") == 14
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:", "#part"}


def test_a_failure_keeps_the_old_page(tmp_path):
    (tmp_path / "a.html").write_text("old")
    with pytest.raises(ValueError, match="cannot hold a int"):
        write_report(tmp_path / "a.html", "Title", [3])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_compare_prints_json_and_saves_each_role(data, tmp_path):
    printed = ewa("compare", *data, "--json", "--out", "c.json", "--model", "belief,nash", "--holdout", "0.5").stdout
    assert [(one["role"], list(one["models"])) for one in json.loads(printed)] == [
        (role, ["belief", "nash"]) for role in ("row", "column")
    ]
    (tmp_path / "both.json").write_text(printed)
    assert repr(load_comparison("both.json", "column")) == repr(load_comparison("c-column.json"))
    assert load_comparison("c-row.json").fits["belief"].specification.periods == (1, 5)


@pytest.mark.slow
@pytest.mark.parametrize(("command", "expected"), [("compare", "Likelihood-ratio tests"), ("fit", "std. error")])
def test_commands_write_reports(data, tmp_path, command, expected):
    assert expected in ewa(command, *data, "--role", "row", "--report", "a.html").stdout
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(part in page for part in (expected, "play.csv", "with this command", "recorded play"))
    assert page.count("<figure>") >= 6


@pytest.mark.slow
@pytest.mark.parametrize("command", ["compare", "fit"])
def test_roles_that_are_fitted_together_are_each_pictured(tmp_path, command):
    simulate(load_game("patent-race"), Population(4, lam=0.3), 10, 2, rng=1).save(play := tmp_path / "play.parquet")
    options = ["--together", "--model", "belief", "--estimator", "pooled", "--report", str(tmp_path / "a.html")]
    assert ewa(command, str(play), *options).exit_code == 0
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Play of weak", "Play of strong", "play each other"))


@pytest.mark.parametrize("command", ["compare", "fit"])
def test_a_report_does_not_replace_the_data(data, tmp_path, command):
    outcome = ewa(command, *data, "--report", "play.csv")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert (tmp_path / "play.csv").read_text().startswith("session")
