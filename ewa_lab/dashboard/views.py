"""The page's pictures as HTML. Jinja escapes every value, so a user's label stays text."""

from functools import lru_cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ewa_agents import Explanation, Learner, Parameter, State
from ewa_lab.dashboard import charts, drawing
from ewa_lab.dashboard.badges import grouped_badges, network_badges
from ewa_lab.dashboard.conditions import conditions_of, differences, in_words
from ewa_lab.dashboard.figures import estimate, figure, figures
from ewa_lab.dashboard.fits import MIN_PERIODS, RunFit
from ewa_lab.dashboard.network import picture_of
from ewa_lab.dashboard.portrait import portrait
from ewa_lab.dashboard.predictions import predictions_for
from ewa_lab.dashboard.recording import Recording
from ewa_lab.dashboard.rules import payoff_table
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.series import evenly_spaced
from ewa_lab.dashboard.session import Session
from ewa_lab.dashboard.state import DashboardState
from ewa_lab.dashboard.theories import range_of, title_of
from games import Game

MAX_LABELLED_PLAYERS, RECENT_ROUNDS = 32, 8
_IN_EVERY_TITLE = ("players", "players a role", "periods", "seed")


_TEMPLATES = Environment(
    loader=PackageLoader("ewa_lab.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"figure": figure, "figures": figures, "estimate": estimate}
_TEMPLATES.globals |= {"MIN_PERIODS": MIN_PERIODS}


def _render(name: str, session: Session, **values: Any) -> str:
    game, template = session.game, _TEMPLATES.get_template(f"{name}.html")
    return template.render(session=session, game=game, colours=drawing.strategy_colours(game), **values)


@lru_cache(maxsize=16)
def rules(game: Game) -> str:
    template = _TEMPLATES.get_template("rules.html")
    return template.render(game=game, table=payoff_table(game))


def population(state: DashboardState) -> str:
    """Who met whom, the choice shares against equilibrium, and a 2×2 game's path."""
    session, game = state.session, state.session.game
    predictions = predictions_for(game)
    qre = predictions.nearest_qre({role: session.counts(role).sum(axis=0) for role in game.roles})
    legends = {
        role: [(j, own[j]) for j in evenly_spaced(len(own), charts.MAX_LEGEND)] for role, own in game.strategies.items()
    }
    network = isinstance(session, Run) and session.network and picture_of(session.network, str(session.matching))
    return _render(
        "population",
        session,
        network=network,
        nodes=network_badges(session, state.opened) if network else [],
        groups={} if network else grouped_badges(session, state.opened),
        labelled=len(session.names) <= MAX_LABELLED_PLAYERS,
        legends=legends,
        shares=[charts.choice_shares(session, role, qre, state.kept) for role in game.roles],
        plane=portrait(session, qre, state.kept),
        qre=qre,
        notes=predictions.notes,
        kept=_kept_in_words(state),
    )


def _kept_in_words(state: DashboardState) -> str:
    if state.kept is None:
        return ""
    kept, now = conditions_of(state.kept), conditions_of(state.run)
    return in_words(differences(kept, [kept, now])) or "the same so far. Change a setting"


def opened_agent(state: DashboardState) -> str:
    """The selected player's worked update in the period on show, or else why there is none."""
    session, seat, noun = state.session, state.opened, state.session.noun
    agent = session.agent(seat)
    if agent and (update := session.explain(seat)):
        return _render(
            "update",
            session,
            seat=seat,
            title=title_of(type(agent)),
            update=update,
            columns=[working for working in update.workings if working.per == ("strategy",)],
            words=_glossary(agent, update),
            guesses=session.guesses(seat) if agent.game.feedback != "full" else {},
        )
    if agent is None:
        waiting = isinstance(session, Recording) and session.fitted.doing
        story = "The theory is being fitted." if waiting else f"This {noun} has no fit."
    elif session.period and isinstance(session, Run):
        story = "No neighbour was left for her, so she sat this period out and learned nothing."
    elif session.period:
        story = "The data lack her choice in this period, or what she faced, so the model learns nothing from it."
    else:
        story = f"Nothing has been played yet. This is how the {noun} starts."
    declared = agent.declared.states if agent else {}
    states = {one.help or name: getattr(agent, name) for name, one in declared.items() if one.per == ("strategy",)}
    return _render("unplayed", session, story=story, agent=agent, states={k: v for k, v in states.items() if v.any()})


def _glossary(agent: Learner, update: Explanation) -> dict[str, str]:
    """The meanings of the symbols that no slider explains."""
    declared = agent.declared
    named = [declared.states[working.name] for working in update.workings]
    listed: list[State | Parameter] = [
        *named,
        *(declared.parameters[name] for name in update.symbols if declared.parameters[name].per),
    ]
    words = {one.symbol: one.help[0].lower() + one.help[1:] for one in listed if one.help}
    return words | ({"softmax(x)": "in proportion to exp(x)"} if "softmax" in update.choice_rule else {})


def every_agent(state: DashboardState) -> str:
    session, followed = state.session, state.followed.items()
    drawn = [charts.every_agent(session, role, strategy, state.opened, state.kept) for role, strategy in followed]
    return _render("charts", session, charts=drawn)


def one_subject(state: DashboardState) -> str:
    drawn = charts.one_subject(state.session, state.opened) if isinstance(state.session, Recording) else []
    return _render("charts", state.session, charts=drawn)


def seat(state: DashboardState) -> str:
    """The student is told only what an agent in her seat would be."""
    run, game = state.run, state.run.game
    if run.seat is None:
        return _render("seat", run)
    role, described = run.roles[run.seat], state.description
    choices = run.history.choices[:, run.seat]
    rounds = [
        (t + 1, game.strategies[role][choices[t]], run.shown(run.seat, t + 1))
        if choices[t] >= 0
        else (t + 1, "–", "no neighbour was left for you")
        for t in range(run.period)[: -RECENT_ROUNDS - 1 : -1]
    ]
    return _render(
        "seat",
        run,
        role=role,
        rounds=rounds,
        earned=np.nansum(run.history.payoffs()[:, run.seat]),
        description=described if described and described.picks == run.picks[: run.period] else None,
    )


def fits(state: DashboardState) -> str:
    if not state.fits:
        return _render("fits", state.run, fits=[])
    newest, now = state.fits[0], conditions_of(state.run)
    listed, titles = [one.conditions for one in reversed(state.fits)], []
    for one in state.fits:
        own = one.conditions
        usual = f"{own['players']} · {own['players a role']} × {one.role}, {own['periods']} periods, seed {own['seed']}"
        apart = {name: value for name, value in differences(own, listed).items() if name not in _IN_EVERY_TITLE}
        titles.append(" · ".join(filter(None, [usual, in_words(apart)])))
    since = in_words(differences(now, [newest.conditions, now]))
    scales = [_scale(newest, parameter) for parameter in newest.parameters.values()]
    return _render(
        "fits", state.run, fits=state.fits, titles=titles, since=since, scales=scales, fitted=title_of(newest.theory)
    )


def _scale(fitted: RunFit, parameter: Parameter) -> dict[str, Any]:
    """One parameter's true values, estimates and intervals, with their places on its axis in per cent."""
    truth = fitted.truth[parameter.name].dropna().to_numpy()
    estimates = {estimator: params[parameter.name] for estimator, params in dict(fitted.estimates).items()}
    intervals = {estimator: fitted.intervals.get((estimator, parameter.name)) for estimator in fitted.estimators}
    largest = np.abs([*truth, *estimates.values()]).max()
    # An interval that is all but unbounded runs off the axis, or it would squeeze everything else to a point.
    limits = [abs(end) for ends in intervals.values() for end in ends or () if abs(end) < 10 * largest]
    reach = float(f"{max(1.5 * largest, 1.1 * max(limits, default=0)) or 1:.2g}")
    low, high = range_of(parameter)
    low, high = low if np.isfinite(low) else -reach, max(high, truth.max()) if np.isfinite(high) else reach

    def place(value: Any) -> Any:
        return np.clip(100 * np.subtract(value, low) / (high - low), 0, 100).round(1)

    rows = []
    for estimator, interval in intervals.items():
        value = estimates.get(estimator)
        at = None if value is None else place(value)
        rows.append((estimator, value, at, interval, interval and place(interval)))
    return {
        "parameter": parameter,
        "ends": (low, high),
        "truth": truth,
        "places": np.unique(place(truth)),
        "rows": rows,
    }
