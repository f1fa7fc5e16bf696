"""No command writes over a file that it read, or writes two things to one file."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from ewa_agents import Population, simulate
from ewa_lab.cli import main
from games import Game, game_to_toml, load_game

FIT = "--estimator pooled --model belief --starts 1"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    game = load_game("stag-hunt")
    simulate(game, Population(4, lam=0.1), 6, rng=1).save("lab.csv")
    simulate(load_game("asymmetric-pennies"), Population(2), 6, rng=1).save("two-row.csv")
    Path("game.toml").write_text(game_to_toml(game))
    Path("options.toml").write_text('game = "game.toml"')
    Path("scenario.toml").write_text('game = "game.toml"\nperiods = 3')
    Path("folder").mkdir()
    Path("linked-folder").symlink_to(tmp_path)
    Path("hard.csv").hardlink_to("lab.csv")
    for link, target in [
        ("soft.csv", "lab.csv"),
        ("lab.html", "lab.csv"),
        ("game.csv", "game.toml"),
        ("game.html", "game.toml"),
        ("options.json", "options.toml"),
        ("scenario.csv", "scenario.toml"),
        ("new.html", "new.csv"),
    ]:
        Path(link).symlink_to(target)


def ewa(line):
    return CliRunner().invoke(main, line.split())


def assert_refused(line, message):
    before = {path: path.read_bytes() for path in Path().glob("*") if path.is_file()}
    result = ewa(line)
    assert result.exit_code == 2 and message in result.output, result.output
    assert before == {path: path.read_bytes() for path in Path().glob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["fit", "compare"])
@pytest.mark.parametrize(
    "line",
    [
        "lab.csv --game stag-hunt --out lab.csv",
        "lab.csv --game stag-hunt --out folder/../lab.csv",
        "lab.csv --game stag-hunt --out linked-folder/lab.csv",
        "~/lab.csv --game stag-hunt --out hard.csv",
        "lab.csv --game stag-hunt --out ~/soft.csv",
        "soft.csv --game stag-hunt --out lab.csv",
        "lab.csv --game stag-hunt --report lab.html",
        "lab.csv --game game.toml --out game.csv",
        "lab.csv --options options.toml --out options.json",
        "lab.csv --options options.toml --out game.csv",
        "two-row.csv --game asymmetric-pennies --out two.csv",
    ],
)
def test_results_do_not_replace_an_input(command, line):
    assert_refused(f"{command} {line} {FIT}", "would replace the input")


@pytest.mark.parametrize("output", ["--out scenario.csv", "--out game.csv", "--animation game.html"])
def test_a_simulation_does_not_replace_its_scenario_or_its_game(output):
    assert_refused(f"simulate scenario.toml {output}", "would replace the input")


def test_a_file_in_an_output_folder_is_protected_too():
    assert ewa("study scenario.toml --replications 1 --workers 1 --out done").exit_code == 0
    Path("done/summary.csv").unlink()
    Path("done/summary.csv").symlink_to("../game.toml")
    assert_refused("study scenario.toml --replications 1 --workers 1 --out done", "would replace the input")


def test_two_outputs_do_not_share_a_file():
    assert_refused("simulate stag-hunt --out new.csv --animation new.html", "one file")
    assert_refused(f"fit lab.csv --game stag-hunt --out new.csv --report new.html {FIT}", "one file")
    game = Game.from_tables({"a b": [0, 1], "a/b": [0, 1]}, dict.fromkeys(["a b", "a/b"], ((1, 0), (0, 1))))
    simulate(game, Population(2), 4, rng=1).save("alike.parquet")
    assert_refused(f"fit alike.parquet --out fit.json {FIT}", "one file")


def test_an_earlier_output_may_be_replaced():
    assert ewa(f"fit lab.csv --game stag-hunt --out two-row.csv {FIT}").exit_code == 0
    assert ewa("simulate stag-hunt --periods 2 --out lab.csv").exit_code == 0
    assert len(Path("lab.csv").read_text().splitlines()) == 1 + 2 * 12


def test_trials_are_an_output_like_the_others():
    assert_refused(f"fit lab.csv --game stag-hunt --trials lab.csv {FIT}", "would replace the input")
    assert_refused(f"fit lab.csv --game stag-hunt --out new.csv --trials new.csv {FIT}", "one file")
    assert ewa(f"fit lab.csv --game stag-hunt --trials two-row.csv {FIT}").exit_code == 0
    assert "reward_prediction_error" in Path("two-row.csv").read_text()
