"""Statistics of the data against those of play simulated from a fit."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from estimation import fit, goodness_of_fit
from estimation.plots import choice_paths
from estimation.results.play_statistics import PlayStatistics
from ewa_agents import Population, combine_histories, read_history, simulate
from ewa_agents.learners.library import learner_class
from games import Game, load_game

STAG_HUNT = load_game("stag-hunt")


def test_the_statistics_of_a_pair_worked_by_hand():
    first, second = [0, 0, 0, 1, 1, 0], [1, 0, 0, 0, 1, 1]
    table = pd.DataFrame({"subject": [1] * 6 + [2] * 6, "period": [*range(1, 7)] * 2, "choice": first + second})
    history = read_history(table.assign(group=1), Game.from_arrays([[1, 0], [0, 1]]))
    measure = PlayStatistics(history, "player", next(iter(history.games)), history.free_choices("player"))
    found = {key.name: value for key, value in measure(history.choices, history.situations, True).items()}
    assert found == pytest.approx(
        {
            "early share of 0": 3 / 4,
            "late share of 0": 1 / 4,
            "switching": 4 / 10,
            "spread of switching": 0,
            "longest run": 3,
            "best replies": (1 + 5) / 10,
            "coordination": 3 / 6,
        }
    )


def test_a_model_without_habit_switches_too_often():
    players = Population(12, agent_class=learner_class("belief+habit"), lam=0.05, habit=1.5)
    history = simulate(STAG_HUNT, players, 30, 4, rng=0)
    without, whole = (
        goodness_of_fit(choice_paths(fit(history, model=model, estimator="pooled"), draws=60))
        for model in ("belief", "belief+habit")
    )
    assert "Its players switch too often" in without.verdict
    assert without.to_frame().loc[["switching", "longest run"], "missed"].all()
    assert "is like the subjects' in all 7 statistics" in repr(whole)


def test_each_treatment_has_its_rows_and_recorded_partners_no_coordination():
    game = load_game("asymmetric-pennies")
    arms = {name: simulate(game, Population(6, lam=0.3), 12, 2, rng=k) for k, name in enumerate(["a", "b"])}
    frame = goodness_of_fit(choice_paths(fit(combine_histories(arms), "row", estimator="pooled"), draws=20)).to_frame()
    assert list(frame.loc["a"].index) == list(frame.loc["b"].index)
    assert "coordination" not in frame.loc["a"].index
    assert frame.loc[("b", "late share of up"), "data"] == np.mean(arms["b"].choices[-4:, arms["b"].roles == 0] == 0)


def test_many_numbers_are_described_by_their_mean_and_few_draws_are_refused():
    history = simulate(load_game("median-action"), Population(9, lam=3), 9, 2, rng=0)
    result = fit(history, estimator="pooled", initial="equal")
    frame = goodness_of_fit(choice_paths(result, draws=20)).to_frame()
    assert frame.loc["early mean choice", "data"] == pytest.approx(1 + history.choices[:3].mean())
    with pytest.raises(ValueError, match="draws=20"):
        goodness_of_fit(choice_paths(result, draws=5))


@pytest.mark.parametrize("estimator", ["pooled", "individual"])
def test_a_fit_of_several_roles_has_paths_for_each(estimator):
    history = simulate(load_game("patent-race"), Population(4, lam=0.3), 12, 2, rng=0)  # 5 and 6 strategies
    result = fit(history, ["weak", "strong"], "belief", estimator, starts=1)
    with pytest.raises(ValueError, match="role='weak'"):
        choice_paths(result)
    for number, (role, labels) in enumerate(history.game.strategies.items()):
        paths, own = choice_paths(result, role=role, draws=20, block=12), history.roles == number
        assert paths.interactive and paths.simulated.shape == (20, 1, 1, len(labels))
        assert (
            paths.observed[0, 0].tolist() == np.bincount(history.choices[:, own].flat, minlength=len(labels)).tolist()
        )
        assert paths.predicted[0, 0] == pytest.approx(result.predict()[:, own, : len(labels)].sum(axis=(0, 1)))
        assert f"subjects of role {role}?" in repr(goodness_of_fit(paths))
    facing_the_record = choice_paths(result, history.select(slice(1, None)), role="weak", draws=2)
    assert not facing_the_record.interactive and facing_the_record.simulated.sum() == 2 * 7 * 12


@pytest.mark.parametrize("game, roles", [("stag-hunt", None), ("asymmetric-pennies", ["row", "column"])])
@pytest.mark.parametrize("matching", ["ring", "random", "round-robin", "fixed"])
def test_a_network_is_recognised_in_a_file_that_does_not_name_it(tmp_path, game, roles, matching):
    at_random = matching != "ring"
    if matching == "ring" and roles:
        matching = nx.relabel_nodes(nx.cycle_graph(24), lambda node: node // 2 + node % 2 * 12)
        matching = nx.compose(nx.empty_graph(24), matching)  # with its nodes in the seats' order
    people = Population(12, 0.5, 0.9, 0, 0.5)
    simulate(load_game(game), people, 15, 2, matching, rng=1).save(tmp_path / "data.csv")
    result = fit(read_history(tmp_path / "data.csv", load_game(game)), roles, estimator="pooled", starts=1)
    assert choice_paths(result, role=result.roles[0], draws=1).interactive is at_random
