"""The dashboard in headless Chromium. With EWA_REQUIRE_BROWSER=1, what would be skipped fails."""

import os
import random
import re
import runpy
import shutil
import time
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from dashboard_process import running_dashboard
from dashboard_tab import PATIENCE, Tab

from estimation import fit
from ewa_agents import GameModel, Population, load_history, save_animation, simulate
from ewa_agents.published import centipede_clusters, wilcox_pennies_players
from ewa_lab.dashboard import controls, views
from ewa_lab.dashboard.setup import Setup
from ewa_lab.dashboard.state import TABS, DashboardState
from games import load_game

pytestmark = pytest.mark.browser
EXAMPLES = Path(__file__).parents[1] / "examples"
DELTA, PHI, LAM = "δ (delta)", "φ (phi)", "λ (lam)"
RULES = """
from ewa_agents import Learner, Parameter

class Creep(Learner):
    "Moves towards every payoff."
    rate = Parameter(0.25, low=0, high=1, symbol="r", help="How far she moves")

    def learn(self, outcome):
        self.attractions += self.rate * (outcome.payoffs - self.attractions)
"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    missing = [name for name in ("playwright", "solara") if not find_spec(name)] + ["chromium"] * (not chromium)
    if missing:
        (pytest.fail if os.environ.get("EWA_REQUIRE_BROWSER") == "1" else pytest.skip)(f"needs {', '.join(missing)}")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with running_dashboard(tmp_path_factory.mktemp("dashboard")) as served:
        yield served


@pytest.fixture
def open_tab(browser, server):
    """Every test also checks for page errors, and for requests to anything but the dashboard."""
    (address, process), faults, served = server, [], set()
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(PATIENCE)

    def is_outside(url):
        return urlsplit(url).scheme not in ("blob", "data", "file") and urlsplit(url).netloc not in served

    context.route(is_outside, lambda route: (faults.append(route.request.url), route.abort()))

    def opened(url=address):
        served.add(urlsplit(url).netloc)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("websocket", lambda socket: is_outside(socket.url) and faults.append(socket.url))
        page.goto(url)
        page.wait_for_selector(".meetings, .animation")
        return Tab(page)

    yield opened
    ends = {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
    context.close()
    assert (faults, ends) == ([], {"127.0.0.1"})


def test_stepping_changes_the_picture_and_going_back_restores_it(open_tab):
    tab, seen = open_tab(), []
    for button, period in (("Step", 1), ("Step", 2), ("Back", 1)):
        tab.click(button)
        tab.at(period)
        seen.append(tab.page.locator(".shares").screenshot())
    assert seen[0] != seen[1]
    assert seen[0] == seen[2]
    tab.field("Pace").select_option("fast")
    tab.click("Play")
    tab.expect(tab.field("Period")).to_have_value(re.compile(r"\d\d"))
    tab.click("Pause")
    tab.shows(re.compile("^Play$"))
    tab.click("Reset")
    tab.shows("24 players are seated")


def test_the_opened_agent_shows_the_models_numbers(open_tab):
    tab = open_tab()
    tab.choose("Game", "centipede")
    tab.choose("Players", "centipede-clusters")
    tab.go_to(9)
    tab.expect(tab.field("Players see")).to_have_value("own-payoff")
    tab.page.locator('[data-agent="15"]').click()
    tab.expect(tab.field("Inside agent")).to_have_value("15")

    model = GameModel(load_game("centipede"), centipede_clusters(12), rng=1)
    for _ in range(9):
        model.step()
    update = model.players[14].explain()
    tab.expect(tab.page.locator("[data-is=attractions]")).to_have_text([f"{value:.4g}" for value in update.attractions])
    columns = {"weights": update.weights, "chance": update.probabilities}
    for name, values in (columns | {"clairvoyant": update.estimates}).items():
        assert tab.numbers(name) == pytest.approx(values, rel=5e-4, abs=5e-4)
    assert tab.page.locator("[data-is=status]").all_inner_texts() == update.status


def test_fitting_and_downloading(open_tab, tmp_path):
    tab = open_tab()
    tab.field("Players").select_option("HIGH")
    tab.go_to(36)
    tab.click("Fit this run")
    tab.click("Fit row")
    tab.expect(tab.page.locator(".track u")).to_have_count(8)
    expected = simulate(load_game("asymmetric-pennies"), wilcox_pennies_players("HIGH"), 36, rng=1)
    for estimator in ("pooled", "mixed"):
        delta = fit(expected, "row", estimator=estimator).params["delta"]
        assert tab.numbers(estimator)[0] == pytest.approx(delta, abs=0.005)

    tab.click("Game & files")
    assert pd.read_csv(tab.download("History (CSV)", tmp_path))["choice"].tolist() == list(
        expected.to_frame()["choice"]
    )
    for history in (
        load_history(tab.download("History (Parquet)", tmp_path)),
        runpy.run_path(tab.download("Script", tmp_path))["history"],
    ):
        pd.testing.assert_frame_equal(history.to_frame(), expected.to_frame())
    tab.type("Period", 37)
    tab.expect(tab.field("Timeline")).to_have_value("37")
    assert pd.read_csv(tab.download("History (CSV)", tmp_path))["period"].max() == 37


def test_a_slider_sets_its_parameter_and_a_bad_value_keeps_the_run(open_tab):
    tab = open_tab()
    tab.go_to(4)
    tab.field(DELTA).press("ArrowRight")
    tab.shows("δ = 0.55")
    tab.type("Seed", "many")
    tab.shows("The seed must be a whole number")
    tab.expect(tab.field("Seed")).to_have_value("1")
    tab.click("OK")
    tab.click("Game & files")
    tab.type("Payoffs of row: up, left", 9)
    tab.click("Watch")
    tab.shows("9, 0")
    tab.at(4)


@pytest.mark.parametrize("pause", [0, 0.5])  # in half a second the closed page's last request arrives, and waits too
def test_the_server_stops_in_the_middle_of_an_action(open_tab, tmp_path, pause):
    slow = f"""import time{RULES}
    def choose(self):
        if (self.model.period, self.seat) == (1, 0):
            open({str(tmp_path / "busy")!r}, "w").close()
            time.sleep(4)  # longer than the server waits for its connections to close
        return super().choose()
"""
    (tmp_path / "rules.py").write_text(slow)
    with running_dashboard(tmp_path, "--model", f"{tmp_path / 'rules.py'}:Creep") as (address, process):
        tab = open_tab(address)
        tab.click("Step")
        tab.button("Step").click()
        while not (tmp_path / "busy").exists():
            tab.page.wait_for_timeout(20)
        tab.page.close()
        time.sleep(pause)
        process.terminate()
        _, running = psutil.wait_procs([process], timeout=30)
        for stuck in running:
            stuck.kill()
        assert not running


def test_two_tabs_do_not_share_a_model(open_tab):
    first, second = open_tab(), open_tab()
    first.go_to(5)
    second.click("Step")
    second.at(1)
    first.click("Step")
    first.at(6)


def test_files_are_opened_and_their_labels_stay_text(open_tab, tmp_path):
    tab = open_tab()
    tab.click("Game & files")
    chooser = tab.page.locator("input[type=file]")
    chooser.set_input_files(EXAMPLES / "mixed-learners-scenario.toml")
    tab.shows("Select both files together")
    chooser.set_input_files([EXAMPLES / "mixed-learners-scenario.toml", EXAMPLES / "inspection.toml"])
    tab.shows("Payoffs of worker")

    label = "<img src=x onerror=alert(1)>{{7*7}}"
    text = f'name = "{label}"\nstrategies.player = ["{label}", "b"]\npayoffs.player = [[1, 0], [0, 1]]'
    (tmp_path / "game.toml").write_text(text)
    chooser.set_input_files(tmp_path / "game.toml")
    for name in ("Game & files", "Watch"):
        tab.click(name)
        tab.expect(tab.page.locator(".is-grid th" if name != "Watch" else ".payoffs th").first).to_have_text(label)
        assert tab.page.locator(".ewa img").count() == 0


@pytest.mark.parametrize(
    "game", ["asymmetric-pennies", "centipede", "public-goods", "market-entry", "median-action", "rock-paper-scissors"]
)
def test_the_page_fits_a_phone_and_a_projector(open_tab, game):
    tab = open_tab()
    tab.choose("Game", game)
    tab.go_to(20)
    for width, height in ((390, 844), (1024, 768), (1280, 720), (1920, 1080)):
        tab.page.set_viewport_size({"width": width, "height": height})
        for title in reversed(TABS.values()):
            tab.click(title)
            assert tab.overflowing("Width", "html, .settings, .editor, .ewa-card:not(.scroll)") == []
            tab.expect(tab.button("Step")).to_be_in_viewport(ratio=1)
        tab.shows("and saw")
        tab.shows("Rows:")
        assert tab.layout_faults() == []
        assert tab.overflowing("Width", ".update .scroll") == []
        assert width == 390 or tab.overflowing("Height", "html, .settings, .ewa-card, .groups") == []


def test_a_phone_shows_every_fit_and_keeps_the_add_ons_together(open_tab):
    tab = open_tab()
    tab.page.set_viewport_size({"width": 390, "height": 844})
    tab.go_to(12)
    tab.click("Fit this run", "Fit row")
    tab.expect(tab.page.locator(".earlier tbody tr")).to_contain_text(re.compile(r"\].*\]", re.S))
    assert tab.overflowing("Height", ".ewa-card") == []
    assert tab.button("+habit").bounding_box()["y"] == tab.button("+reference").bounding_box()["y"]


def test_a_hundred_strategies_leave_room_for_what_a_student_saw(open_tab):
    tab = open_tab()
    tab.choose("Game", "travellers-dilemma")
    tab.click("Take a seat", "Sit as player", "200", "80", "150")
    tab.expect(tab.page.locator(".rounds tbody tr").nth(2)).to_be_in_viewport(ratio=1)


def test_a_step_sends_only_what_changed_and_is_drawn_at_once(open_tab):
    tab = open_tab()
    tab.go_to(5)
    tab.page.evaluate("""() => {
        window.redraws = [];
        const periods = () => [
            document.querySelector("[aria-label=Period]").value,
            document.querySelector(".meetings h2").textContent.match(/\\d+/)[0],
        ];
        new MutationObserver(() => redraws.push(periods()))
            .observe(document.querySelector(".ewa"), {subtree: true, childList: true, attributes: true});
    }""")
    updates = []
    devtools = tab.page.context.new_cdp_session(tab.page)
    devtools.send("Network.enable")
    devtools.on("Network.webSocketFrameReceived", lambda frame: updates.append(frame["response"]["payloadData"]))
    tab.click("Step")
    tab.at(6)
    assert tab.page.evaluate("redraws") == [["6", "6"]]
    assert sum('"update"' in message for message in updates) == 4  # the period, two pictures and the receipt


def test_a_gesture_that_changes_nothing_leaves_a_control_live(open_tab):
    tab = open_tab()
    tab.drag(DELTA, 16, 10)
    tab.choose("Players", "belief")
    tab.expect(tab.reading(DELTA)).to_have_text("1")
    tab.drag("Timeline", 30, 0)
    tab.type("Period", 0, then=None)
    tab.click("Step")
    tab.expect(tab.field("Timeline")).to_have_value("1")
    tab.expect(tab.field("Period")).to_have_value("1")


def test_a_period_typed_during_play_replaces_the_running_one(open_tab):
    tab = open_tab()
    tab.choose("Pace", "fast")
    tab.click("Play")
    tab.field("Period").click()
    tab.page.keyboard.press("ControlOrMeta+a")
    tab.expect(tab.field("Period")).not_to_have_value(tab.field("Period").input_value())
    tab.page.keyboard.type("10\n", delay=150)
    tab.shows(re.compile("^Play$"))
    tab.at(10)


def test_a_held_arrow_key_loses_no_step(open_tab):
    tab = open_tab()
    tab.go_to(100)  # so that each answer takes longer than the key's repeat
    tab.field(PHI).focus()
    for _ in range(16):
        tab.page.keyboard.down("ArrowLeft")
        tab.page.wait_for_timeout(30)
    tab.page.keyboard.up("ArrowLeft")
    tab.settle()
    tab.expect(tab.reading(PHI)).to_have_text("0.1")


def test_only_the_published_players_have_a_published_name(open_tab):
    tab = open_tab()
    tab.drag(DELTA, 4)
    tab.choose("Players", "HIGH")
    tab.expect(tab.field("Per role")).to_have_value("40")
    published = tab.reading(LAM).inner_text()
    tab.choose("Players", "NONE")
    tab.press(LAM, "ArrowRight")
    tab.expect(tab.chosen("Players")).to_have_text("Edited from Wilcox NONE")
    assert "as in the paper" not in tab.page.locator(".settings").inner_text()
    tab.choose("Players", "HIGH")
    tab.expect(tab.reading(LAM)).to_have_text(published)
    tab.choose("Players", "ewa")
    tab.expect(tab.reading(DELTA)).to_have_text("0.2")
    tab.expect(tab.field("Per role")).to_have_value("12")


def test_only_a_published_game_has_a_published_name(open_tab, tmp_path):
    tab = open_tab()
    tab.click("Game & files")
    tab.edit_text("[19, 0]", "[7, 0]")
    tab.click("Use this text")
    tab.expect(tab.chosen("Game")).to_have_text("Asymmetric matching pennies, edited")
    path = tab.download("Game", tmp_path)
    assert (load_game(path).table("row")[0, 0], load_game(path).source) == (7, "")
    tab.type("Payoffs of row: up, left", 19)
    tab.expect(tab.field("Game")).to_have_value("asymmetric-pennies")
    path.write_text(path.read_text().replace(", edited", ""))
    tab.page.locator("input[type=file]").set_input_files(path)
    tab.expect(tab.chosen("Game")).to_have_text("Asymmetric matching pennies, edited")


def test_fits_say_how_they_differ_and_all_finish(open_tab):
    tab = open_tab()
    tab.go_to(12)
    tab.click("Fit this run", "Fit row")
    tab.choose("Matching", "fixed")
    tab.shows("This fit is of an earlier run. Now: matching fixed")
    tab.press(PHI, "ArrowLeft")
    tab.click("Fit row", "Fit column")
    rows = tab.page.locator(".earlier tbody tr")
    tab.expect(rows).to_contain_text(
        [re.compile(rf"{said}.*\].*\]", re.S) for said in ("column", "fixed; φ 0.85", "random; φ 0.9")]
    )
    tab.expect(tab.page.locator(".caution")).to_have_count(0)


def test_the_games_text_follows_the_game(open_tab):
    tab = open_tab()
    tab.click("Game & files")
    text = tab.field("The game as a file")
    tab.edit_text("[19, 0]", "[19, 0")
    tab.click("Use this text")
    tab.shows("not valid TOML")
    tab.expect(text).to_have_value(re.compile(r"\[19, 0,"))
    tab.type("Payoffs of row: down, right", 6)
    tab.expect(text).to_have_value(re.compile(r"\[19, 0\],\s+\[0, 6\]"))
    tab.edit_text("[19, 0]", "[3, 0]")
    tab.choose("Game", "chicken")
    tab.expect(text).to_have_value(re.compile('^name = "Chicken"'))


def test_a_students_choices_are_never_lost(open_tab):
    tab = open_tab()
    tab.click("Take a seat", "Sit as row", *["up", "up", "down"] * 5)
    tab.press(DELTA, "ArrowRight")
    tab.expect(tab.reading(DELTA)).to_have_text("0.55")
    tab.shows("Choose for period 16")
    tab.click("Leave the seat", "Bring it back", "Back", "Back")
    tab.shows("You have played up to period 15. A different choice now drops the later ones")
    tab.click("down", "Undo", "Step", "Step", "Which theory describes me?")
    tab.shows("Each theory is fitted to your choices alone")
    tab.expect(tab.page.locator(".rounds tbody td:nth-child(2)")).to_have_text((["down", "up", "up"] * 3)[:8])


def test_renaming_a_strategy_changes_nothing_else(open_tab):
    tab = open_tab()
    tab.choose("Players", "belief")
    tab.choose("Matching", "fixed")
    tab.go_to(12)
    tab.click("Fit this run", "Fit row", "Game & files")
    tab.edit_text('"up"', '"top"')
    tab.click("Use this text")
    tab.expect(tab.field("Payoffs of row: top, left")).to_have_value("19")
    for label, value in {"Players": "belief", "Matching": "fixed", "Period": "12"}.items():
        tab.expect(tab.field(label)).to_have_value(value)
    tab.click("Fit this run")
    tab.expect(tab.page.locator(".earlier tbody tr")).to_have_count(1)


def test_a_refusal_outlasts_the_click_that_submitted_the_value(open_tab):
    tab = open_tab()
    tab.type("Per role", "many", then=None)
    tab.click("Step")
    tab.at(1)
    tab.shows("must be a whole number")
    tab.type("Per role", 4)
    tab.expect(tab.page.get_by_text("must be a whole number")).to_have_count(0)


def test_a_student_who_never_changes_is_told_of_her_habit(open_tab):
    tab = open_tab()
    tab.choose("Game", "matching-pennies")
    tab.click("Take a seat", "Sit as row", *["heads"] * 15)
    assert verdict(tab) == "Best description: Habit alone"


def test_a_student_is_told_when_no_theory_fits(open_tab):
    tab = open_tab()
    tab.choose("Game", "matching-pennies")
    tab.click("Take a seat", "Sit as row", *["heads", "heads", "tails", "tails"] * 3)
    assert verdict(tab) == "None of these theories fits"


def test_a_student_who_matches_the_last_minimum_is_called_cournot_and_told_the_guess(open_tab):
    tab = open_tab()
    tab.choose("Game", "minimum-effort")
    tab.click("Take a seat", "Sit as player", "7")
    for _ in range(19):
        tab.click(re.search(r"group min (\d)", tab.page.locator(".rounds tbody tr").first.inner_text())[1])
    verdict(tab)
    rows = [row.split("\t") for row in tab.page.locator(".theories tbody tr").all_inner_texts()]
    [(_, bic, log_likelihood, estimates)] = [row for row in rows if row[0].startswith("Cournot")]
    assert bic == rows[0][1]  # fictitious play ties with it
    assert log_likelihood == "−1.9"  # log(1/7): all but her first choice are foreseen
    assert "guess: clairvoyant" in estimates


def verdict(tab):
    tab.click("Which theory describes me?")
    tab.expect(heading := tab.page.locator(".theories h2")).to_have_text(re.compile("^Best|^None"))
    return heading.inner_text()


def test_a_refusal_names_only_parameters_that_are_on_the_page(open_tab):
    tab = open_tab()
    tab.choose("Players", "reinforcement")
    tab.drag(PHI, 20)
    tab.shows("Reinforcement works N(0) out from the other parameters, and cannot at φ = 1, κ = 0")
    tab.expect(tab.reading(PHI)).to_have_text("0.9")


def test_self_tuning_shows_no_value_for_what_it_tunes(open_tab):
    tab = open_tab()
    tab.choose("Players", "self-tuning")
    tab.go_to(3)
    assert not re.search("[δφ] = ", tab.page.locator(".traits").inner_text())
    tab.expect(tab.field(DELTA).or_(tab.field(PHI))).to_have_count(0)


def test_values_that_differ_by_role_say_whose_they_are(open_tab):
    tab = open_tab()
    tab.expect(tab.reading(LAM)).to_have_text("row 0.3, column 3")


def test_a_users_class_meets_another_theory_and_a_kept_run(open_tab, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    with running_dashboard(tmp_path, "chicken", "--model", f"{tmp_path / 'rules.py'}:Creep") as (address, _):
        tab = open_tab(address)
        tab.shows("Moves towards every payoff")
        tab.shows("How far she moves")
        tab.click("Keep this run to compare", "+habit")
        tab.drag("r (rate)", 10)
        tab.go_to(1)
        tab.shows("new A = A + r × (payoff − A)")
        assert tab.numbers("attractions") == [payoff / 2 for payoff in tab.numbers("payoff")]
        tab.choose("Mixed with", "belief")
        tab.choose("Theory to set", "1")
        tab.expect(tab.reading(DELTA)).to_have_text("1")
        tab.go_to(8)
        tab.expect(tab.page.locator(".other-theory")).to_have_count(6)
        tab.expect(tab.page.locator(".plot path.kept")).to_have_count(2)
        tab.expect(tab.page.locator(".kept-run")).to_contain_text("players Creep; r 0.25")
        tab.page.close()


def test_a_laboratorys_file_is_stepped_through(open_tab, tmp_path):
    history = simulate(load_game("chicken"), Population(6, lam=1), 20, sessions=2, rng=3)
    history.to_frame().rename(columns={"choice": "move"}).replace({"session": {1: 9, 2: 4}}).to_csv(
        tmp_path / "lab.csv", index=False
    )
    options = ("--game", "chicken", "--column", "choice=move", "--session", 4)
    with running_dashboard(tmp_path, tmp_path / "lab.csv", *options) as (address, _):
        tab = open_tab(address)
        tab.shows("From 6 subjects and 120 choices")
        tab.go_to(3)
        tab.page.locator('[data-agent="4"]').click()
        tab.expect(tab.field("Inside subject")).to_have_value("4")
        period, chance = re.findall(r"[\d.]+", surprise := tab.page.locator(".surprises button").first.inner_text())
        tab.click(surprise)
        tab.at(period)
        tab.expect(tab.page.locator("[data-is=expected]")).to_have_text(chance)
        tab.shows(f"Chose {history.game.strategies['player'][history.choices[int(period) - 1, 9]]} and saw")
        tab.click("One subject")
        tab.shows("Attraction, as fitted")

        history.save(tmp_path / "saved.parquet")
        tab.choose("Game", "centipede")
        tab.click("Game & files")
        tab.page.locator("input[type=file]").set_input_files(tmp_path / "saved.parquet")
        tab.expect(tab.chosen("Game")).to_have_text("Data: saved.parquet")
        tab.page.close()


def test_a_long_table_keeps_its_place_and_shows_the_choice(open_tab):
    tab = open_tab()
    tab.choose("Game", "public-goods")
    tab.go_to(1)
    table = tab.page.locator(".update .scroll")
    table.hover()
    tab.page.mouse.wheel(0, 60)
    tab.expect(table).to_have_js_property("scrollTop", 60)
    for period in range(2, 7):
        tab.click("Step")
        tab.at(period)
        tab.expect(table).to_have_js_property("scrollTop", 60)
        tab.expect(table.locator(".earned th")).to_be_in_viewport(ratio=0.9)


def test_labels_sums_and_long_runs_can_be_read(open_tab):
    tab = open_tab()
    tab.choose("Game", "prisoners-dilemma")
    tab.go_to(1)
    gaps = """groups => groups.map(group => [...group.querySelectorAll("small")].map(label => {
        const range = new Range(); range.selectNodeContents(label); return range.getBoundingClientRect();
    })).map(([left, right]) => right.left - left.right)"""
    assert min(tab.page.locator(".group").evaluate_all(gaps)) > 6
    tab.choose("Game", "stag-hunt")
    tab.choose("Players", "fictitious-play")
    tab.drag("κ (kappa)", 20)
    tab.go_to(400)
    assert max(tab.numbers("attractions")) > 10_000 and "e+" not in tab.page.locator(".update").inner_text()
    tab.expect(tab.page.locator(".plot path.flow")).to_be_visible()
    tab.shows("the path is of 4-period means")
    tab.click("Every agent")
    tab.shows("50 of 401 points are drawn")


def test_a_student_can_learn_the_game_and_the_words_from_the_page(open_tab):
    tab = open_tab()
    tab.choose("Game", "market-entry")
    tab.go_to(1)
    for text in ("Staying out (0) pays 1", "the sum of all 20 choices", "quantal response equilibrium", "attraction"):
        tab.shows(text)
    tab.shows("has nothing to recall")
    tab.choose("Players see", "full")
    tab.shows(re.compile(r"the others' choices: 0 \(×\d+\), 1 \(×\d+\)"))
    tab.choose("Game", "centipede")
    tab.expect(tab.page.locator(".payoffs tbody td").last).to_have_text("256, 64")


def test_a_network_is_drawn_and_parts_are_marked(open_tab, tmp_path):
    tab = open_tab()
    tab.choose("Game", "stag-hunt")
    tab.choose("Matching", "ring")
    tab.go_to(3)
    tab.page.locator('.network [data-agent="7"]').click()
    tab.expect(tab.field("Inside agent")).to_have_value("7")
    (tmp_path / "parts.toml").write_text(
        'game = "chicken"\nparts = [{ periods = 5 }, { periods = 15, matching = "lattice" }]'
    )
    tab.click("Game & files")
    tab.page.locator("input[type=file]").set_input_files(tmp_path / "parts.toml")
    tab.expect(tab.page.locator(".marks small")).to_have_text(["1", "2"])
    tab.click("Watch")
    tab.drag("Timeline", 7)
    tab.shows("Who met whom in part 2, period 2")
    tab.expect(tab.page.locator(".network .node")).to_have_count(12)
    tab.expect(tab.field("Matching")).to_have_value("lattice")


def random_gesture(tab, control, rng):
    """Work a control in one of the ways that a person might, and give the action that she meant, if any."""
    label, name = control["label"], control["name"]
    match control["kind"]:
        case "button":
            tab.click(label)
            return name, control.get("value")
        case "select":
            tab.choose(label, value := rng.choice([key for key, _ in control["options"] if key]))
            return (name, value) if value != control["value"] else None
        case "entry":
            tab.type(label, value := rng.choice(["4", "7", "12", "x", control["value"]]), rng.choice(["Enter", "Tab"]))
            return (name, value) if value != control["value"] else None
    stops = control.get("stops") or range(control["end"] + 1)
    stop = rng.choice([control["value"], rng.randrange(len(stops))])
    if len(stops) > 1:
        tab.drag(label, rng.randrange(len(stops)), stop)
    return (name, stops[stop]) if stop != control["value"] else None


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_walk_always_finds_the_page_equal_to_the_model(open_tab, seed):
    tab, rng, twin = open_tab(), random.Random(seed), DashboardState(Setup.for_game(load_game("asymmetric-pennies")))
    forms = {"watch": controls.agent_picker, "seat": controls.seat}
    pictures = {
        "watch": {".population": views.population, ".update": views.opened_agent},
        "seat": {".seat": views.seat},
    }
    equal = """([fields, pictures]) =>
        fields.every(([label, value, text]) => {
            const field = [...document.querySelectorAll("input, select")].find(one => one.ariaLabel === label);
            return field?.value == value && (!text || field.parentNode.querySelector("strong").textContent === text);
        }) && pictures.every(([place, html]) => document.querySelector(place)?.innerHTML ===
            Object.assign(document.createElement("div"), {innerHTML: html}).innerHTML)"""
    for _ in range(45):
        listed = [*controls.settings(twin), *controls.transport(twin), *forms[twin.tab](twin)]
        listed += [
            control for control in controls.tabs(twin) if control["name"].removeprefix("tab:") in (*forms, "keep")
        ]
        fields = [[c["label"], c["value"], c.get("text")] for c in listed if c["kind"] not in ("button", "note")]
        tab.page.wait_for_function(equal, arg=[fields, [[at, view(twin)] for at, view in pictures[twin.tab].items()]])
        tab.expect(tab.page.locator(".messages p")).to_have_text([text for text in (twin.message, twin.notice) if text])
        usable = [
            c for c in listed if not c.get("disabled") and c["kind"] != "note" and c["name"] not in ("play", "describe")
        ]
        if action := random_gesture(tab, rng.choice(usable), rng):
            twin.act(*action)


def test_the_animation_player_works_with_no_network(open_tab, tmp_path):
    save_animation(simulate(load_game("chicken"), Population(4), 3, rng=1), tmp_path / "play.html")
    tab = open_tab((tmp_path / "play.html").as_uri())
    first = tab.page.locator("img").screenshot()
    tab.page.get_by_title("Last frame").click()
    assert tab.page.locator("img").screenshot() != first
