import tracemalloc
from collections import Counter
from fractions import Fraction
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from ewa_agents import GameModel, Population, load_scenario, read_history, simulate
from ewa_agents.history.gaps import scored_choices
from games import load_game

HUNT, PENNIES = load_game("stag-hunt"), load_game("asymmetric-pennies")


def pairings(history):
    """Each period's set of pairs of seats, in a history of one session."""
    return [frozenset(tuple(np.flatnonzero(row == g).tolist()) for g in set(row[row >= 0])) for row in history.groups]


def exact_chances(graph):
    """The documented rule, worked through for every order of the seats and every pick."""
    chances, orders = Counter(), list(permutations(graph))

    def visit(waiting, pairs, chance):
        taken = {seat for pair in pairs for seat in pair}
        if not waiting:
            chances[pairs] += chance
        elif waiting[0] in taken or not (free := set(graph[waiting[0]]) - taken):
            visit(waiting[1:], pairs, chance)
        else:
            for other in free:
                visit(waiting[1:], pairs | {tuple(sorted((waiting[0], other)))}, chance / len(free))

    for order in orders:
        visit(order, frozenset(), Fraction(1, len(orders)))
    return chances


@pytest.mark.parametrize("graph", [nx.path_graph(4), nx.star_graph(3), nx.lollipop_graph(3, 2), nx.complete_graph(4)])
def test_pairs_are_drawn_with_the_documented_chances(graph):
    seen = Counter(pairings(simulate(HUNT, Population(len(graph)), 6_000, matching=graph, rng=1)))
    exact = exact_chances(graph)
    assert seen.keys() == exact.keys()
    assert stats.chisquare([seen[own] for own in exact], [6_000 * float(p) for p in exact.values()]).pvalue > 0.001


def test_the_nodes_order_gives_the_seats_and_the_edges_order_nothing():
    graphs = [nx.Graph(), nx.MultiGraph()]
    for graph, step in zip(graphs, (1, -1), strict=True):
        graph.add_nodes_from("bacd")
        graph.add_edges_from(["ab", "bc", "bd", "bd"][::step])
    first, second = (pairings(simulate(HUNT, Population(4), 30, matching=graph, rng=1)) for graph in graphs)
    assert first == second and set().union(*first) == {(0, 1), (0, 2), (0, 3)}


def test_whoever_sits_out_learns_nothing_and_leaves_no_gap():
    model = GameModel(HUNT, Population(3, lam=0.1), nx.path_graph(3), rng=1)
    for _ in range(20):
        before = [player.experience for player in model.players]
        model.step()
        unchanged = [player.experience == old for player, old in zip(model.players, before, strict=True)]
        assert unchanged == [player.choice is None for player in model.players] and sum(unchanged) == 1
    assert len(model.history.to_frame()) == scored_choices(model.history, "player").sum() == 40
    assert model.datacollector.get_model_vars_dataframe()["share: stag"][1:].isin([0, 0.5, 1]).all()


@pytest.mark.parametrize(
    ("matching", "graph"),
    [
        ('"ring"', nx.cycle_graph(12)),
        ('{ network = "ring", neighbours = 4 }', nx.circulant_graph(12, [1, 2])),
        ('"lattice"', nx.grid_2d_graph(3, 4, periodic=True)),
        ('{ network = "small-world", rewiring = 0.5, seed = 3 }', nx.watts_strogatz_graph(12, 4, 0.5, 3)),
        ('"edges.csv"', nx.star_graph(11)),
    ],
)
def test_scenarios_name_networks(tmp_path, matching, graph):
    (tmp_path / "edges.csv").write_text("from,to\n# a star\n" + "".join(f"{k},1\n" for k in range(12, 1, -1)))
    (path := tmp_path / "scenario.toml").write_text(f'game = "stag-hunt"\nseed = 1\nmatching = {matching}')
    assert pairings(load_scenario(path).simulate()) == pairings(simulate(HUNT, Population(12), 50, 1, graph, 1))


@pytest.mark.parametrize(("shape", "degree"), [("ring", 2), ("lattice", 4)])
def test_two_roles_take_turns_around_a_named_network(shape, degree):
    met = nx.Graph(list(set().union(*pairings(simulate(PENNIES, Population(8), 200, matching=shape, rng=1)))))
    assert all(a < 8 <= b for a, b in map(sorted, met.edges)) and {own for _, own in met.degree} == {degree}


def test_memory_follows_the_edges():
    graph = nx.cycle_graph(20_000)
    simulate(HUNT, Population(4), 1, matching="ring")
    tracemalloc.start()
    simulate(HUNT, Population(20_000), 2, matching=graph, rng=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000 * 20_000


@pytest.mark.parametrize(
    ("game", "size", "matching", "message"),
    [
        (HUNT, 3, nx.Graph({"a": ["b"], "b": [], "c": []}), "'c' is isolated"),
        (HUNT, 4, nx.cycle_graph(5), "5 nodes and the session has 4 players"),
        (PENNIES, 2, nx.cycle_graph(4), "from 0 to 1 joins two players in the role 'row'"),
        (HUNT, 2, nx.Graph([(0, 1), (1, 1)]), "edge to itself"),
        (HUNT, 2, nx.DiGraph([(0, 1)]), "to_undirected"),
        (load_game("public-goods"), 4, nx.cycle_graph(4), "is for pairs"),
        (HUNT, 7, "lattice", "do not fill a lattice"),
        (PENNIES, 6, "small-world", "cannot take turns"),
        (HUNT, 6, {"network": "ring", "neighbours": 3}, "must be even"),
        (HUNT, 4, {"network": "ring", "neighbours": 4}, "cannot have 4 neighbours"),
        (HUNT, 4, "rign", "Did you mean 'ring'"),
        (HUNT, 2, np.ones((2, 2)), "networkx.Graph"),
    ],
)
def test_mistakes_are_named(game, size, matching, message):
    with pytest.raises(ValueError, match=message):
        simulate(game, Population(size), 2, matching=matching)


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,2\n0,1", "Line 2"), ("1 2 0.5", "Line 1"), ("1,2\n2,99999999", "node 3 is isolated"), ("", "isolated")],
)
def test_mistakes_in_a_file_of_edges(tmp_path, text, message):
    (path := tmp_path / "edges.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        simulate(HUNT, Population(3), 2, matching=path)


@pytest.mark.parametrize("graph", [nx.cycle_graph(12), nx.star_graph(11)], ids=["ring", "star"])
def test_sitting_out_is_not_read_back_as_dropping_out(graph, tmp_path):
    history = simulate(HUNT, Population(12), 60, 2, graph, rng=1)
    history.save(tmp_path / "network.csv")
    read = read_history(tmp_path / "network.csv", HUNT)
    assert np.array_equal(read.choices, history.choices)
    assert f"Rounds sat out (in no group, nothing learned): {(history.choices < 0).sum():,}." in read.report
    assert "Dropouts" not in read.report and "Missing" not in read.report


def test_a_pair_that_leaves_a_network_for_good_has_dropped_out():
    graph = nx.disjoint_union(nx.path_graph(2), nx.cycle_graph(10))
    table = simulate(HUNT, Population(12), 60, 1, graph, rng=1).to_frame()
    report = read_history(table.query("subject > 2 or period <= 20"), HUNT).report
    assert "session did): 2." in report and "(not scored, nothing learned): 80." in report
