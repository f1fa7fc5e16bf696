"""The route in docs/how-to/contributing.md, followed in a process of its own."""

import subprocess
import sys

# The source is edited as it is imported, and not on disk, where an edit would make every kernel compile again.
PROGRAM = '''
from importlib.machinery import SourceFileLoader

RULE = """
def _nothing(payoffs, seen):
    return seen.signal, np.where(seen.known, seen.average, 0.0), np.zeros_like(seen.known)

_RULES["nothing"] = _nothing
FOREGONE_RULES ="""
unedited = SourceFileLoader.get_code

def get_code(loader, name):
    if name != "ewa_agents.learners.foregone":
        return unedited(loader, name)
    return compile(loader.get_source(name).replace("FOREGONE_RULES =", RULE), loader.path, "exec")

SourceFileLoader.get_code = get_code

import numpy as np

from estimation import compare
from ewa_agents import Population, load_history, simulate
from ewa_lab.dashboard import controls, views
from ewa_lab.dashboard.setup import Setup
from ewa_lab.dashboard.state import DashboardState
from games import load_game

game = load_game("centipede")
state = DashboardState(Setup.for_game(game))
for action in [("set:foregone", "nothing"), ("set:lam", 0.1), ("period", 12)]:
    state.act(*action)
    assert state.message == "", state.message
[offered] = [control for control in controls.settings(state) if control["name"] == "set:foregone"]
assert offered["value"] == "nothing" and "nothing" in dict(offered["options"])
assert 'data-is="nothing"' in views.opened_agent(state)
odd = state.run.seats["odd"]
unseen = np.array([state.run.explain(seat).status for seat in odd]) == "guessed"
assert unseen.any() and not np.array([state.run.guesses(seat)["nothing"] for seat in odd])[unseen].any()

history = simulate(game, Population(12, 0.5, 0.9, lam=0.1, foregone="nothing"), 12, rng=1)
np.testing.assert_array_equal(history.choices, state.run.history.choices)
history.save("play.parquet")
assert set(load_history("play.parquet").subjects["foregone"]) == {"nothing"}
assert "ewa (nothing)" in compare(history, "odd", "pooled", models="ewa", initial="equal").ranking
'''


def test_a_new_rule_reaches_the_dashboard_simulation_archives_and_comparisons(tmp_path):
    program = PROGRAM.replace('"play.parquet"', repr(str(tmp_path / "play.parquet")))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
