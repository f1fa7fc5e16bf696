"""The dashboard's state, files and pictures, none of which needs Solara or a browser."""

import base64
import html
import io
import re
import runpy
import socket
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from estimation import fit
from ewa_agents import (
    GameModel,
    Learner,
    Parameter,
    Population,
    expected_play,
    learner_class,
    load_scenario,
    read_history,
    simulate,
)
from ewa_agents.learners.library import ADD_ONS, LEARNERS
from ewa_agents.published import wilcox_pennies_players
from ewa_lab.cli import main
from ewa_lab.dashboard import charts, controls, server, views
from ewa_lab.dashboard.downloads import history_file, script_of
from ewa_lab.dashboard.drawing import Shape, path
from ewa_lab.dashboard.network import picture_of
from ewa_lab.dashboard.opening import MAX_UPLOAD_BYTES, open_source, open_uploads
from ewa_lab.dashboard.players import published_for
from ewa_lab.dashboard.portrait import portrait
from ewa_lab.dashboard.predictions import predictions_for
from ewa_lab.dashboard.run import MAX_PERIODS
from ewa_lab.dashboard.setup import Setup
from ewa_lab.dashboard.state import DashboardState
from games import CATALOGUE, Game, game_to_toml, load_game, logit_qre

EXAMPLES = Path(__file__).parents[1] / "examples"
IN_PARTS = b"""
game = "stag-hunt"
seed = 4
population = [{ size = 6, lam = 0.1 }, { size = 2, preset = "committed", strategy = "hare" }]
parts = [
    { periods = 6, matching = "edges.csv" },
    { periods = 6, game = "stag-hunt-q60-r50", matching = "same", carry = 0.5 },
    { periods = 4, matching = { network = "ring", neighbours = 4 }, feedback = "own-payoff" },
]
"""
FILES_IN_PARTS = {"parts.toml": IN_PARTS, "edges.csv": b"1,2\n2,3\n3,4\n4,1\n4,5\n5,6\n6,7\n7,8\n"}
UPLOAD_IN_PARTS = ("upload", {name: base64.b64encode(text).decode() for name, text in FILES_IN_PARTS.items()})
MARKUP = '<img src=x onerror="alert(1)">'
AWKWARD = Game.from_tables(
    {"<b>one</b>": [MARKUP, '"""\nraise SystemExit #'], "two's": ["{{ 7 * 7 }}", "$\\frac$"]},
    {"<b>one</b>": [[3, 0], [0, 1]], "two's": [[0, 1], [1, 0]]},
    "own-payoff",
    name="'); <script>x</script>",
)


def state_after(game, *actions):
    state = DashboardState(Setup.for_game(load_game(game) if isinstance(game, str) else game))
    do(state, *actions)
    return state


def do(state, *actions):
    for action in actions:
        state.act(*action) if isinstance(action, tuple) else state.act(action)
        assert state.message == ""


def pictures(state):
    return [view(state) for view in (views.population, views.opened_agent, views.every_agent, views.seat, views.fits)]


def all_controls(state):
    makers = (controls.settings, controls.transport, controls.seat, controls.game_editor, controls.followed_strategies)
    return {control["name"]: control for make in makers for control in make(state)}


def uploaded(*files):
    return {file.name: base64.b64encode(file.read_bytes()).decode() for file in files}


def finish_work(state):
    while state.job:
        state.job.advance()


def test_the_controls_run_the_model_that_they_describe():
    state = state_after("centipede", ("set:delta", 0.3), ("set:lam", 0.1), ("role", "1"), ("set:phi", 0.5))
    do(state, ("set:foregone", "last"), ("size", "6"), ("matching", "fixed"), ("seed", " 7 "), ("period", "25"))
    people = {"odd": Population(6, 0.3, 0.9, lam=0.1), "even": Population(6, 0.3, 0.5, lam=0.1, foregone="last")}
    expected = simulate(load_game("centipede"), people, 25, matching="fixed", rng=7)
    pd.testing.assert_frame_equal(state.run.history.to_frame(), expected.to_frame())


def test_a_new_setting_replays_to_the_same_period():
    state = state_after("asymmetric-pennies", ("period", 36), ("preset", "HIGH"))
    expected = simulate(load_game("asymmetric-pennies"), wilcox_pennies_players("HIGH"), 36, rng=1)
    np.testing.assert_array_equal(state.run.history.choices, expected.choices)


def test_moving_what_a_theory_holds_leaves_the_theory():
    state = state_after("stag-hunt", ("preset", "cournot"), ("set:lam", 2))
    assert (all_controls(state)["preset"]["value"], all_controls(state)["set:phi"]["text"]) == ("cournot", "0")
    do(state, ("set:phi", 0.5))
    assert all_controls(state)["preset"]["value"] == "belief"
    assert state.run.truth[["delta", "phi", "kappa", "lam"]].drop_duplicates().to_numpy().tolist() == [[1, 0.5, 0, 2]]


def test_spread_keeps_the_sliders_values_at_the_centre():
    truth = state_after("stag-hunt", ("size", 400), ("set:lam", 2), ("set:kappa", 0.3), ("spread", 1)).run.truth
    assert truth["delta"].nunique() == 1
    assert truth[["phi", "kappa"]].mean().tolist() == pytest.approx([0.9, 0.3], abs=0.03)
    assert np.log(truth["lam"] / 2).agg(["mean", "std"]).tolist() == pytest.approx([0, 1], abs=0.2)


@pytest.mark.parametrize(("game", "preset"), [("centipede", "centipede-clusters"), ("chicken", "self-tuning")])
def test_going_back_shows_exactly_what_was_shown_then(game, preset):
    state = state_after(game, ("preset", preset), ("set:foregone", "last"), ("agent", "5"), ("period", 7))
    then = pictures(state)
    do(state, ("period", 30))
    assert pictures(state) != then
    do(state, ("period", 8), "back")
    assert pictures(state) == then


def test_the_three_guesses_are_those_of_agents_with_each_rule():
    state = state_after("centipede", ("period", 12))
    for seat in (0, 13):
        rounds = list(zip(state.run.history.choices[:, seat], state.run.history.situations[:, seat], strict=True))
        for rule, guess in state.run.guesses(seat).items():
            agent = GameModel(state.run.game, Population(12, foregone=rule), rng=0, compiled=False).players[seat]
            for choice, situation in rounds:
                agent.observe(int(choice), int(situation))
            np.testing.assert_array_equal(guess, agent.explain().estimates)


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (("size", "7"), "cannot be paired"),
        (("size", "1000000000000"), "at most 400"),
        (("seed", "one"), "whole number"),
        (("seed", "-1"), "at least 0"),
        (("session", "0"), "at least 1"),
        (("session", str(10**30)), "at most"),
        (("period", str(MAX_PERIODS + 1)), "at most 2,000"),
        (("period", ""), "whole number"),
        (("set:delta", 2), "between 0 and 1"),
        (("payoff:0:0:0", "lots"), "must be a number"),
        (("payoff:0:0:0", "nan"), "finite"),
        (("toml", "name = "), "not valid TOML"),
        (("game", "examples/inspection.toml"), "Unknown game"),
        (("upload", {"notes.txt": ""}), "ends in .toml or .nfg"),
        (("fit:0",), "at least 10 periods"),
        (("describe",), "Take a seat"),
    ],
)
def test_a_bad_value_gives_a_message_and_keeps_the_run(action, said):
    state = state_after("stag-hunt", ("period", 3))
    run = state.run
    state.act(*action)
    assert said in state.message
    assert (state.run, run.period) == (run, 3)


def test_playing_stops_on_pause_and_at_the_end():
    state = state_after("stag-hunt", ("size", 2), "play")
    state.tick()
    do(state, "play")
    state.tick()
    assert state.run.period == 1
    do(state, ("period", MAX_PERIODS), "play")
    state.tick()
    assert (state.playing, state.run.period) == (False, MAX_PERIODS)


def test_edited_payoffs_are_played():
    state = state_after("asymmetric-pennies", ("payoff:1:0:1", "1/4"), "step")
    assert state.run.model.game.table("column").tolist() == [[0, 0.25], [1, 0]]
    state = state_after("minimum-effort", ("payoff:0:6:0", "-2"))
    assert state.run.model.game.payoffs_by_statistic()[1][6, 0] == -2
    do(state, ("toml", game_to_toml(load_game("chicken"))))
    assert state.run.model.game == load_game("chicken")


def test_a_student_plays_her_seat_and_can_change_her_mind():
    state = state_after("asymmetric-pennies", ("preset", "LOW"))
    dealt = state.run.truth
    do(state, "sit:1", ("choose", "left"), ("choose", "left"), ("choose", "left"), ("period", 1), ("choose", "right"))
    frame = state.run.history.to_frame()
    assert frame.loc[~frame["scored"], ["subject", "choice"]].to_numpy().tolist() == [[41, "left"], [41, "right"]]
    pd.testing.assert_frame_equal(state.run.truth, dealt)
    state.act("step")
    assert "waiting for you" in state.message


def test_a_student_who_best_replies_to_the_last_period_is_called_cournot():
    state = state_after("rock-paper-scissors", "sit:0", ("choose", "rock"))
    for _ in range(29):
        do(state, ("choose", ["paper", "scissors", "rock"][state.run.history.situations[-1, 0]]))
    do(state, "describe")
    finish_work(state)
    assert "Best description: Cournot" in views.seat(state)
    do(state, "back")
    assert "Best description" not in views.seat(state)


def test_now_is_the_period_on_show_however_long_the_run():
    run = state_after("matching-pennies", ("period", 303)).run
    row, column = ((run.history.choices[-1, seats] == 0).mean() for seats in run.seats.values())
    assert portrait(run, None).shapes[-1] == Shape("now", path([column], [row]))
    assert ("dot", path([1], [row])) in [shape[:2] for shape in charts.choice_shares(run, "row", None).shapes]


def test_fitting_the_run_gives_the_librarys_estimates():
    state = state_after("asymmetric-pennies", ("preset", "HIGH"), ("period", 50), ("period", 36), "fit:0")
    while state.fits[0].doing:
        assert "Wilcox HIGH" in views.fits(state)
        state.fits[0].advance()
    history = simulate(load_game("asymmetric-pennies"), wilcox_pennies_players("HIGH"), 36, rng=1)
    for estimator in ("pooled", "mixed"):
        result = fit(history, "row", estimator=estimator)
        assert state.fits[0].estimates[estimator] == result.params
        assert "[{:.2f}, {:.2f}]".format(*result.conf_int(names="delta").iloc[0]) in views.fits(state)


@pytest.mark.parametrize(
    "actions",
    [
        ("minimum-effort", ("spread", 0.5), ("session", 731), ("period", 9)),
        ("asymmetric-pennies", ("preset", "HIGH"), ("matching", "round-robin"), ("period", 20), "back"),
        (AWKWARD, "sit:0", ("choose", MARKUP), ("choose", AWKWARD.strategies["<b>one</b>"][1])),
        ("stag-hunt", UPLOAD_IN_PARTS, ("period", 15)),
        ("chicken", ("matching", "lattice"), ("period", 5)),
        ("centipede", ("second", "q-learning"), ("kind", "1"), ("add:habit", True), ("spread", 0.3), ("period", 5)),
        ("stag-hunt", ("upload", uploaded(*EXAMPLES.glob("mixed-*.toml"), EXAMPLES / "inspection.toml")), "step"),
    ],
)
def test_the_downloaded_script_gives_the_downloaded_history(actions, tmp_path):
    run = state_after(*actions).run
    (tmp_path / "run.py").write_text(script_of(run), encoding="utf-8")
    runpy.run_path(tmp_path / "run.py")["history"].save(tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == history_file(run, ".csv")
    assert (
        len(pd.read_csv(io.BytesIO(history_file(run, ".csv"))).filter(["part", "period"]).value_counts()) == run.period
    )


def test_a_scenario_opens_at_a_session_of_its_bulk_run():
    file = EXAMPLES / "mixed-learners-scenario.toml"
    state = DashboardState(replace(open_source(file), session=17))
    do(state, ("period", 60))
    bulk = load_scenario(file).simulate()
    np.testing.assert_array_equal(state.run.history.choices, bulk.choices[:, bulk.sessions == 16])
    assert all(pictures(state))
    assert all_controls(state)["set:delta"]["disabled"]


@pytest.mark.parametrize("spelling", ["{}", " {} ", "{}/", "{}/.", "./secret.toml", "secret.toml"])
def test_an_upload_cannot_read_a_file_of_this_machine(spelling, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.toml").write_text(game_to_toml(load_game("chicken")))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="Select both files together"):
        open_uploads({"scenario.toml": f"GAME = '{spelling.format(secret)}'".encode()})


@pytest.mark.parametrize(
    "line", ["matching = '{}.csv'", "parts = [{{ Matching = '{}.csv' }}]", "parts = [{{ game = '{}.toml' }}]"]
)
def test_an_uploads_parts_and_networks_cannot_either(line, tmp_path):
    (tmp_path / "secret.csv").write_text("1,2")
    (tmp_path / "secret.toml").write_text(game_to_toml(load_game("chicken")))
    with pytest.raises(ValueError, match="Select both files together"):
        open_uploads({"scenario.toml": f"game = 'chicken'\n{line.format(tmp_path / 'secret')}".encode()})


def test_a_scenario_in_parts_is_its_bulk_run_in_every_period(tmp_path):
    for name, text in FILES_IN_PARTS.items():
        (tmp_path / name).write_bytes(text)
    bulk, state = load_scenario(tmp_path / "parts.toml").simulate(), state_after("chicken", UPLOAD_IN_PARTS)
    for _ in range(16):
        do(state, "step")
        assert all(pictures(state)) and all_controls(state)
        for seat in np.flatnonzero(state.run.history.choices[-1] >= 0):
            np.testing.assert_allclose(
                state.run.explain(seat).probabilities, state.run.model.players[seat].probabilities
            )
    np.testing.assert_array_equal(state.run.history.choices, bulk.choices)
    assert controls.transport(state)[5]["marks"] == [[0, "1"], [37.5, "2"], [75, "3"]]
    assert dict(all_controls(state)["matching"]["options"])[""] == "ring, neighbours 4"
    assert all_controls(state)["step"]["disabled"]


@pytest.mark.parametrize(
    ("game", "shape"), [("stag-hunt", "ring"), ("stag-hunt", "lattice"), ("matching-pennies", "ring")]
)
def test_those_who_meet_on_a_network_are_drawn_side_by_side(game, shape):
    run = state_after(game, ("size", 36), ("matching", shape), ("period", 3)).run
    picture, groups = picture_of(run.network, shape), run.history.groups[-1]
    lines = np.array([line.split() for line in picture.meetings(groups).split("M")[1:]], float)
    apart = np.hypot(*(picture.places[1:] - picture.places[0]).T).min()
    assert len(lines) > groups.max() and np.hypot(*(lines[:, 2:] - lines[:, :2]).T).max() < apart + 2


def test_uploads_are_read_like_files():
    text = game_to_toml(load_game("chicken"))
    assert open_uploads({"GAME.TOML": text.replace("\n", "\r\n").encode("utf-16")}).game == load_game("chicken")
    with pytest.raises(ValueError, match=r"^big\.toml is larger than the limit"):
        open_uploads({"big.toml": b" " * (MAX_UPLOAD_BYTES + 1)})


def test_labels_stay_text_in_every_picture():
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("img", "script")
            assert "onerror" not in dict(attributes)

        def handle_data(self, data):
            texts.add(data.strip())

    state, texts = state_after(AWKWARD), set()
    for actions in [(), ("sit:0", *[("choose", MARKUP)] * 10, "fit:0")]:
        do(state, *actions)
        Reader().feed("".join(pictures(state)))
    assert {MARKUP, "{{ 7 * 7 }}", "<b>one</b> chose"} <= texts


@pytest.mark.parametrize("name", [name for name in CATALOGUE if not name[-1].isdigit()])
def test_every_game_can_be_shown_with_every_preset(name):
    state = state_after(name)
    assert "Press <b>Step</b>" in pictures(state)[0]
    do(state, ("period", 2))
    for preset in ("belief", *published_for(state.run.game)):
        do(state, ("preset", preset))
        assert len(re.findall("data-agent", views.population(state))) == len(state.run.model.players)
        assert not re.search(r"\bnan\b", "".join(pictures(state)))
    for control in all_controls(state).values():
        assert control["kind"] != "select" or control["value"] in dict(control["options"])


class TwoRates(Learner):
    """Takes good and bad news at different rates."""

    gain = Parameter(0.3, low=0, high=1, symbol="g", help="How fast good news is learned")
    loss = Parameter(0.2, low=0, high=0.5)

    def learn(self, outcome):
        error = outcome.earned - self.attractions
        self.attractions += outcome.chosen * np.where(error > 0, self.gain, self.loss) * error


@pytest.mark.parametrize("model", [*LEARNERS, *(f"reinforcement+{name}" for name in ADD_ONS)])
def test_every_theory_has_its_own_sliders_and_worked_update(model):
    base, *add_ons = model.split("+")
    state = state_after("asymmetric-pennies", ("preset", base), *((f"add:{name}", True) for name in add_ons))
    for name, control in all_controls(state).items():
        if name.startswith("set:") and not control.get("disabled"):
            parameter = learner_class(model).declared.parameters[name.removeprefix("set:")]
            assert control["hint"].startswith(parameter.help) and all(map(parameter.allows, control["stops"]))
    assert all(pictures(state))
    do(state, ("period", 6))
    agent, shown = state.run.model.players[0], html.unescape(views.opened_agent(state))
    assert type(agent) is learner_class(model)
    assert all(working.formula in shown for working in agent.explain().workings)
    np.testing.assert_allclose(state.run.agent(0).probabilities, agent.probabilities)


def test_a_users_class_is_played_fitted_and_scripted(tmp_path):
    state = DashboardState(open_source("stag-hunt", [TwoRates]), [TwoRates])
    assert [control["label"] for name, control in all_controls(state).items() if name.startswith("set:")] == [
        *("g (gain)", "loss", "λ (lam)")
    ]
    do(state, ("game", "chicken"), ("set:loss", 0.5), ("set:lam", 1), ("add:tremble", True), ("period", 20), "fit:0")
    people = Population(12, agent_class=learner_class(TwoRates, "tremble"), loss=0.5, lam=1)
    expected = simulate(load_game("chicken"), people, 20, rng=1)
    np.testing.assert_array_equal(state.run.history.choices, expected.choices)
    while not state.fits[0].estimates:
        state.job.advance()
    assert state.fits[0].estimates["pooled"] == fit(expected, model=people.agent_class, estimator="pooled").params
    assert "How fast good news is learned" in views.fits(state)
    (tmp_path / "run.py").write_text(script_of(state.run), encoding="utf-8")
    np.testing.assert_array_equal(runpy.run_path(tmp_path / "run.py")["history"].choices, expected.choices)


def test_two_theories_share_a_population():
    state = state_after("stag-hunt", ("preset", "belief"), ("set:lam", 0.2), ("second", "q-learning"), ("share", 0.25))
    do(state, ("kind", "1"), ("set:rate", 0.6), ("set:lam", 0.1), ("period", 15))
    people = [Population.preset("belief", 9, lam=0.2), Population.preset("q-learning", 3, rate=0.6, lam=0.1)]
    np.testing.assert_array_equal(state.run.history.choices, simulate(state.run.game, people, 15, rng=1).choices)
    assert views.population(state).count("other-theory") == 3


def test_a_kept_run_follows_the_seed_and_the_period():
    state = state_after("stag-hunt", ("set:lam", 0.1), "keep", ("set:delta", 1), ("seed", 5), ("period", 9))
    expected = simulate(state.run.game, Population(12, lam=0.1), 9, rng=5)
    np.testing.assert_array_equal(state.kept.history.choices, expected.choices)
    [line] = [one for one in charts.choice_shares(state.run, "player", None, state.kept).shapes if one.kind == "kept"]
    assert line.path == path(np.arange(1, 10) / 10, (expected.choices == 0).mean(axis=1))
    assert "δ 0.5" in views.population(state)
    do(state, ("game", "centipede"))
    assert state.kept is None


def laboratory_frame():
    """Two sessions numbered from period 3, in which one subject leaves and another misses a round."""
    frame = simulate(load_game("chicken"), Population(6, lam=1), 25, sessions=2, rng=3).to_frame()
    frame = frame.query("not (subject == 6 and period > 20) and not (subject == 2 and period == 9)")
    return frame.assign(period=frame["period"] + 2, subject="P" + frame["subject"].astype(str))


def test_a_laboratorys_subject_is_shown_with_the_librarys_fit():
    history = read_history(laboratory_frame(), load_game("chicken"))
    state = DashboardState(open_source(history, name="lab.csv"))
    do(state, ("session", "2"), ("agent", "2"), ("period", "11"))
    assert "being fitted" in views.opened_agent(state)
    finish_work(state)
    assert "The data lack her choice" in views.opened_agent(state)

    session = history.select(history.sessions == 1)
    result = fit(session, estimator="lognormal", initial="equal")
    own = result.subjects.iloc[1]
    parameters = {name: result.params[name] for name in ("delta", "phi", "kappa", "n0")}
    her = Population(1, **parameters, lam=own["lam"])
    expected = session.select([1]).replay(her).query("chosen").set_index("period")["probability"]
    jump = controls.surprises(state)[1]
    do(state, (jump["name"], jump["value"]))
    assert f"in period {expected.idxmin()}<" in views.population(state)
    assert f'"expected">{expected.min():.3f}<' in views.opened_agent(state)
    for period in range(26):
        do(state, ("timeline", period))
        drawn = [view(state) for view in (views.population, views.opened_agent, views.every_agent, views.one_subject)]
        assert not re.search(r"\bnan\b", "".join(drawn))
    state.act("set:delta", 0.2)
    assert "on record" in state.message


@pytest.mark.parametrize("game", ["asymmetric-pennies", "stag-hunt", "rock-paper-scissors"])
def test_the_arrows_point_where_expected_play_goes(game):
    run = state_after(game, ("set:lam", 0.2), ("set:delta", 1)).run
    [arrows] = [shape.path for shape in portrait(run, None).shapes if shape.kind == "flow"]
    points = np.array([arrow.split()[:4] for arrow in arrows.split("M")[1:]], float)
    before, after = expected_play(run.game, Population(12, 1, lam=0.2), 1).flow(9)
    upwards = (after[run.game.roles[0]] - before[run.game.roles[0]])[:, -1 if game == "rock-paper-scissors" else 0]
    clear = points[:, 1] != points[:, 3]
    assert clear.sum() > 5
    np.testing.assert_array_equal((points[:, 3] < points[:, 1])[clear], upwards[clear] > 0)


def test_a_recordings_parts_are_marked_and_restart_the_subject():
    games = {"low": load_game("chicken"), "high": load_game("chicken"), "other": load_game("rock-paper-scissors")}
    frames = [simulate(game, Population(4, lam=1), 12, rng=k).to_frame() for k, game in enumerate(games.values())]
    frame = pd.concat(
        one.assign(part=k + 1, treatment=name) for k, (name, one) in enumerate(zip(games, frames, strict=True))
    )
    history = read_history(frame, games)
    state = DashboardState(open_source(history.select(part=[1, 2])))
    finish_work(state)
    do(state, ("period", 13))
    assert controls.transport(state)[5]["marks"] == [[0, "1"], [50, "2"]]
    assert "in part 2, period 1<" in views.population(state)
    assert state.session.explain(0).probabilities_before.tolist() == [0.5, 0.5]
    do(state, ("period", 20))
    np.testing.assert_allclose(
        state.session.explain(0).probabilities_before, state.session.fitted.paths[0].probabilities[19]
    )

    state = DashboardState(open_source(history))
    do(state, ("part", "3"), ("period", 12))
    assert "scissors" in views.population(state)


def test_an_uploaded_archive_names_a_class_and_imports_nothing(tmp_path):
    simulate(load_game("chicken"), Population(4, agent_class=TwoRates), 5, rng=1).save(tmp_path / "own.parquet")
    state = state_after("stag-hunt", ("upload", uploaded(tmp_path / "own.parquet")), ("period", 5))
    assert (state.session.game.name, "TwoRates" in state.menu) == ("Chicken", False)
    state.act("upload", {"rules.py": ""})
    assert "Cannot tell how to read rules.py" in state.message
    state.act("upload", {"cut.parquet": base64.b64encode((tmp_path / "own.parquet").read_bytes()[:200]).decode()})
    assert state.message.startswith("cut.parquet is not a whole history archive")


def test_the_charts_put_shares_and_equilibria_where_they_belong():
    run = state_after("asymmetric-pennies", ("period", 10)).run
    shapes = {shape.kind: shape.path for shape in charts.choice_shares(run, "column", None).shapes}
    left = run.history.to_frame().query("role == 'column' and period == 10")["choice"].eq("left").mean()
    assert shapes["nash"] == "M0 950 1000 950h0"  # left one time in twenty
    assert shapes["dot"] == f"M1000 {1000 * (1 - left):.0f}h0"
    assert Shape("nash-point", "M50 500h0") in portrait(run, None).shapes


def test_mixed_equilibria_that_are_drawn_are_not_called_pure():
    predictions = predictions_for(load_game("market-entry"))
    assert any(0 < found["player"][0] < 1 and not found.asymmetric for found in predictions.nash)
    assert predictions.notes == ["mixed equilibria may be missing"]


def test_a_fits_axis_reaches_the_end_of_its_intervals():
    state = state_after("battle-of-the-sexes", ("period", 20), "fit:0")
    finish_work(state)
    upper = state.fits[0].intervals["pooled", "lam"][1]
    axis_end = re.findall(r"<span>([\d.]+)</span></div>", views.fits(state))[-1]
    assert 2 * state.fits[0].estimates["pooled"]["lam"] < upper < float(axis_end)


def test_the_nearest_qre_recovers_the_lam_of_its_own_counts():
    game = load_game("asymmetric-pennies")
    counts = {role: (1e6 * mixture).astype(int) for role, mixture in logit_qre(game, 2.0).items()}
    assert predictions_for(game).nearest_qre(counts)[0] == pytest.approx(2, rel=0.15)


def test_pictures_do_not_grow_with_the_period():
    state = state_after("centipede", ("period", 100))
    early = len("".join(pictures(state)))
    do(state, ("period", 1000))
    assert len("".join(pictures(state))) < 1.1 * early


def test_the_command_says_how_to_install_the_extra(monkeypatch):
    monkeypatch.setattr(server, "EXTRA", ["an-absent-part-of-the-extra"])
    result = CliRunner().invoke(main, ["dashboard", "--no-open"])
    assert result.exit_code == 2
    assert 'pip install "ewa-agents[dashboard]"' in result.output


def test_the_command_says_when_the_port_is_taken(monkeypatch):
    monkeypatch.setattr(server, "EXTRA", [])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["dashboard", "--no-open", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "another program is using it" in result.output
