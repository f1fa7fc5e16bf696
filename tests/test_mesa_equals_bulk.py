from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats

from ewa_agents import GameModel, Part, Population, simulate
from games import Game, load_game

RULES = ["last", "clairvoyant", "average"]
UNEVEN = Game.from_arrays([[3, 0, 3], [1, 2, 1]], [[0, 2, 1], [1, 2, 0]])


@st.composite
def games(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    kind = draw(st.sampled_from(["2x2", "bimatrix", "symmetric", "three", "group", "several"]))
    feedback = draw(st.sampled_from(["full", "own-payoff"]))
    shape = (2, 2) if kind == "2x2" else rng.integers(1, 6, 3 if kind == "three" else 2)
    if kind == "group":
        statistic, size = draw(st.sampled_from(["min", "max", "median", "sum", "mean"])), draw(st.integers(2, 6))
        feedback = draw(st.sampled_from(["full", "own-payoff", "statistic"]))
        return Game.from_statistic(lambda own, value: value - abs(own - value), [3, 1, 2, 5], size, statistic, feedback)
    if kind == "several":
        a, b = rng.integers(-3, 4, (2, 2, 3, 3))
        payoffs, strategies = {"a": a + a.swapaxes(1, 2), "b": b}, {"a": range(2), "b": range(3)}
        if draw(st.booleans()):
            strategies, payoffs = dict(reversed(strategies.items())), {role: t.T for role, t in payoffs.items()}
        return Game.from_tables(strategies, payoffs, feedback, players={"b": 2})
    if kind == "symmetric":
        return Game.from_arrays(rng.integers(-3, 4, (shape[0], shape[0])), feedback=feedback)
    strategies = {role: range(count) for role, count in zip("abc", shape, strict=False)}
    return Game.from_tables(strategies, {role: rng.integers(-3, 4, shape) for role in strategies}, feedback)


@st.composite
def runs(draw, games=games()):  # noqa: B008
    game = draw(games)
    groups, players = draw(st.integers(1, 7)), {}
    for role, labels in game.strategies.items():
        size = groups * game.positions.count(role)
        rules = draw(st.lists(st.sampled_from(RULES), min_size=size, max_size=size))
        spread = {"attractions": [stats.norm(0, 2)] * len(labels), "effects": [stats.norm(0, 0.3)] * len(labels)}
        kinds = [
            Population(size, 0.4, 0.8, 0.3, 1.5, 0, foregone=rules),
            Population(size, stats.uniform(), stats.uniform(0, 1.1), stats.beta(1, 3), stats.expon(), 2, **spread),
            Population(size, 1, 1, 0, 1e300, foregone=rules),
        ]
        if game.feedback == "full":
            kinds.append(Population.preset("self-tuning", size, lam=0.7))
        players[role] = [draw(st.sampled_from(kinds)), draw(st.sampled_from(kinds))]
    matching = draw(st.sampled_from(["random", "fixed", "round-robin"][: 3 if game.group_size == 2 else 2]))
    return game, players, matching, draw(st.integers(0, 2**70))


def assert_same_play(history, session, other):
    assert history.select(history.sessions == session - 1).to_frame().equals(other.to_frame())
    assert history.select(history.sessions == session - 1).subjects.equals(other.subjects)


@settings(max_examples=120)
@given(runs(), st.integers(1, 40), st.integers(1, 3))
def test_a_mesa_session_is_that_session_of_a_bulk_run(run, session, threads):
    game, players, matching, seed = run
    model = GameModel(game, players, matching, seed, session)
    for _ in range(30):
        model.step()
    assert_same_play(simulate(game, players, 30, 40, matching, seed, threads=threads), session, model.history)


@st.composite
def experiments(draw):
    """Parts, with shocks, other feedback or other strategies; networks; and scripted players."""
    few = ["stag-hunt", "asymmetric-pennies", "volunteers-dilemma"]  # each size of game compiles every class afresh
    game, players, _, seed = draw(runs(st.sampled_from([*map(load_game, few), UNEVEN])))
    rng, pairs = np.random.default_rng(seed), game.group_size == 2
    for role, labels in game.strategies.items():
        size = players[role][0].size
        kinds = [
            Population.preset("committed", size, strategy=labels[-1]),
            Population.preset("fixed-mixture", size, mixture=[stats.expon()] * len(labels)),
            Population.preset("ewa+habit", size, covariates={"age": stats.norm()}, coefficients={"lam:age": 1}),
        ]
        if pairs and game.payoffs[role].shape[1] == len(labels):
            kinds.append(Population.preset("tit-for-tat", size))
        players[role].append(draw(st.sampled_from(kinds)))
    games = [game, game.with_feedback("own-payoff"), replace(game, payoffs={r: 1 - t for r, t in game.payoffs.items()})]
    if draw(st.integers(0, 3)) == 3 and game.statistic is None:
        players = {role: [Population.preset("erev-roth", 3 * kinds[0].size)] for role, kinds in players.items()}
        tables = {role: rng.random((2,) * game.group_size) for role in game.roles}
        games = [replace(game, payoffs={role: rng.random(table.shape) for role, table in game.payoffs.items()})]
        games.append(Game.from_tables(dict.fromkeys(game.roles, ("x", "y")), tables))
    sizes, matchings = [sum(kind.size for kind in kinds) for kinds in players.values()], ["random", "fixed", "same"]
    if pairs:
        graph = nx.complete_bipartite_graph(*sizes) if len(sizes) == 2 else nx.complete_graph(sizes[0])
        for a, b in rng.permutation(list(graph.edges))[: graph.size() * 4 // 5].tolist():
            if min(graph.degree[a], graph.degree[b]) > 1:
                graph.remove_edge(a, b)
        matchings += ["round-robin", graph, graph, graph]
    parts = []
    for _ in range(draw(st.integers(1, 4))):
        own, matching = draw(st.sampled_from(games)), draw(st.sampled_from(matchings))
        carry = draw(st.sampled_from([0, 0.3, 1])) * bool(parts and parts[-1].game.strategies == own.strategies)
        parts.append(
            Part(own, draw(st.integers(1, 9)), "fixed" if matching == "same" and not parts else matching, carry)
        )
    return parts, players, seed


@settings(max_examples=30, phases=[Phase.generate])  # shrinking would take minutes
@given(experiments(), st.integers(1, 40), st.integers(1, 3), st.booleans())
def test_parts_networks_and_scripts_are_the_same_in_mesa_and_in_bulk(experiment, session, threads, compiled):
    parts, players, seed = experiment
    model = GameModel(parts, players, rng=seed, session=session, compiled=compiled)
    model.run_model()
    history = simulate(parts, players, sessions=40, rng=seed, threads=threads)
    assert_same_play(history, session, model.history)
    assert (history.carries, history.matching) == (model.history.carries, model.history.matching)


def test_a_run_that_returns_to_python_within_its_parts(monkeypatch):
    game, people = load_game("stag-hunt"), Population(6, lam=0.1)
    parts = [Part(game, 7, "round-robin"), Part(game, 6, "same", 0.5), Part(game, 5, "fixed"), Part(game, 4, "ring", 1)]
    whole = simulate(parts, people, rng=1)
    monkeypatch.setattr("ewa_agents.play.simulation.WORK_PER_TASK", 250)
    assert_same_play(whole, 1, simulate(parts, people, rng=1))


def test_carrying_over_in_a_run_of_many_packs():
    game = load_game("centipede")
    parts, people = [Part(game, 3, "ring"), Part(game, 2, carry=0.5)], Population(500, lam=0.1, foregone="last")
    history = simulate(parts, people, sessions=140, rng=1, threads=1)
    for session in (2, 140):
        (model := GameModel(parts, people, rng=1, session=session)).run_model()
        assert_same_play(history, session, model.history)


@given(runs(), st.integers(1, 20))
def test_a_session_does_not_depend_on_how_many_were_asked_for(run, few):
    game, players, matching, seed = run
    short, long = (simulate(game, players, periods, n, matching, seed) for periods, n in ((7, few), (12, 300)))
    assert long.select(long.sessions < few, periods=7).to_frame().equals(short.to_frame())


@pytest.mark.parametrize("name", ["asymmetric-pennies", "centipede"])
def test_threads_change_nothing_in_a_run_large_enough_to_use_them(name):
    game, people = load_game(name), Population(20, stats.uniform(), lam=0.1, foregone="last")
    one, *others = (simulate(game, people, 20, 2000, rng=5, threads=threads) for threads in (1, 2, 7))
    for other in others:
        assert np.array_equal(one.choices, other.choices) and np.array_equal(one.groups, other.groups)
    model = GameModel(game, people, rng=5, session=1931)
    for _ in range(20):
        model.step()
    assert_same_play(one, 1931, model.history)


@pytest.mark.parametrize("strategies", [2, 7, 200])
def test_close_calls_are_decided_exactly(strategies):
    """The bulk kernel screens with a rough exponential. 60,000 choices hold many near enough to need the exact one."""
    game = Game.from_arrays(np.random.default_rng(1).normal(size=(strategies, strategies)))
    people = Population(3000, lam=2)
    model = GameModel(game, people, rng=3)
    for _ in range(20):
        model.step()
    assert_same_play(simulate(game, people, 20, rng=3), 1, model.history)


@pytest.mark.parametrize(("pairs", "size"), [(128, 1), (129, 2), (2**15, 2), (2**15 + 1, 4)])
def test_group_numbers_survive_in_the_narrowest_type_that_holds_them(pairs, size):
    history = simulate(load_game("asymmetric-pennies"), Population(pairs), 3, rng=1)
    assert history.groups.itemsize == size
    table = history.to_frame().sort_values(["period", "group", "subject"])
    assert table["group"].min() == 1 and table["group"].max() == pairs
    assert table["choice"].iloc[::2].tolist() == table["other_choice"].iloc[1::2].tolist()


@pytest.mark.parametrize("name", ["asymmetric-pennies", "stag-hunt", "minimum-effort"])
def test_a_second_thread_that_draws_ahead_changes_nothing_in_one_large_session(name):
    game = load_game(name)
    parts = [Part(game, 6), Part(game, 3, "fixed", carry=1), Part(game, 9, carry=0.5)]  # some begin within a draw
    people = Population(5100 * game.group_size // len(game.roles), lam=stats.lognorm(0.5, scale=0.1))
    one, two = (simulate(parts, people, rng=3, threads=threads) for threads in (1, 2))
    for record in ("choices", "situations", "groups"):
        np.testing.assert_array_equal(getattr(one, record), getattr(two, record))
