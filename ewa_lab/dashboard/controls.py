"""The controls of each place on the page."""

import numpy as np

from ewa_agents.play.matchings import EDGE_FILES
from ewa_lab.dashboard.fits import MIN_PERIODS
from ewa_lab.dashboard.opening import ARCHIVE, MAX_UPLOAD_BYTES, SUFFIXES
from ewa_lab.dashboard.recording import Recording
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.series import MEAN, is_scale
from ewa_lab.dashboard.settings import data_settings, run_settings
from ewa_lab.dashboard.state import PACES, DashboardState
from ewa_lab.dashboard.widgets import Control, button, entry, note, select
from games import game_to_toml

MAX_GRID_CELLS, MAX_TOML_CELLS = 150, 20_000
MAX_LARGE_BUTTONS = 14


def settings(state: DashboardState) -> list[Control]:
    return data_settings(state, state.session) if isinstance(state.session, Recording) else run_settings(state)


def settings_inputs(state: DashboardState) -> list[object]:
    """`settings` stay the same while these do, so a step need not build them again. A new setting is a new session."""
    session, job = state.session, state.job
    return [session, session.game, session.parts and session.period, state.role, state.kind, job and job.doing]


def transport(state: DashboardState) -> list[Control]:
    session = state.session
    marks = [
        [100 * start / max(session.end, 1), label] for start, label in session.parts.items() if start <= session.end
    ]
    waiting = session.period >= session.last_period
    return [
        button("reset", "Reset"),
        button("back", "Back", disabled=session.period == 0),
        button("play", "Pause" if state.playing else "Play", disabled=waiting and not state.playing),
        button("step", "Step", style="primary-action", disabled=waiting),
        entry("period", "Period", session.period + session.offset),
        {"kind": "timeline", "name": "timeline", "label": "Timeline", "value": session.period, "end": session.end}
        | {"marks": marks},
        select("pace", "Pace", state.pace, {pace: pace for pace in PACES}),
        button("undo", "Undo", disabled=not state.earlier),
    ]


def messages(state: DashboardState) -> list[Control]:
    notes = [note(name, text) for name, text in (("message", state.message), ("notice", state.notice)) if text]
    return notes + [button("undo", "Bring it back")] * bool(state.notice) + [button("dismiss", "OK")] * bool(notes)


def tabs(state: DashboardState) -> list[Control]:
    listed = [button(f"tab:{tab}", title, style="current" * (tab == state.tab)) for tab, title in state.tabs.items()]
    keep = button("keep", "Drop the kept run" if state.kept else "Keep this run to compare", style="apart chip")
    return listed + [keep] * isinstance(state.session, Run)


def agent_picker(state: DashboardState) -> list[Control]:
    session = state.session
    names = {seat + 1: f"{name} ({session.roles[seat]})" for seat, name in enumerate(session.names)}
    return [select("agent", f"Inside {session.noun}", state.opened + 1, names)]


def surprises(state: DashboardState) -> list[Control]:
    """A button for each of the opened subject's least expected choices."""
    session = state.session
    found = session.surprises(state.opened) if isinstance(session, Recording) else []
    jumps = [
        button(
            "timeline",
            f"Period {t + session.offset} ({chance:.3f})",
            value=t,
            pressed=t == session.period,
            style="chip",
        )
        for t, chance in found
    ]
    return [note("surprises", "Greatest surprises, with the chance that the model gave:"), *jumps] if jumps else []


def followed_strategies(state: DashboardState) -> list[Control]:
    controls = []
    for number, (role, own) in enumerate(state.session.game.strategies.items()):
        options = {MEAN: "mean choice"} if is_scale(own) else {}
        options |= {j: f"chance of {label}" for j, label in enumerate(own)}
        controls.append(select(f"follow:{number}", f"For {role}, draw the", state.followed[role], options))
    return controls


def seat(state: DashboardState) -> list[Control]:
    run = state.run
    if run.seat is None:
        return [button(f"sit:{k}", f"Sit as {role}", style="primary-action") for k, role in enumerate(run.game.roles)]
    strategies = list(map(str, run.model.players[run.seat].strategies))
    style = "primary-action" + " compact" * (len(strategies) > MAX_LARGE_BUTTONS)
    warning = f"You have played up to period {len(run.picks)}. A different choice now drops the later ones."
    return [
        *[note("warning", warning, style="caution")] * (run.period < len(run.picks)),
        *(button("choose", label, value=label, style=style, disabled=run.is_over) for label in strategies),
        button("describe", "Which theory describes me?", disabled=run.period < MIN_PERIODS, style="apart"),
        button("leave", "Leave the seat"),
    ]


def fitting(state: DashboardState) -> list[Control]:
    return [button(f"fit:{k}", f"Fit {role}", style="primary-action") for k, role in enumerate(state.run.game.roles)]


def game_editor(state: DashboardState) -> list[Control]:
    """A grid for each role where the game is small enough, and the game's file as text."""
    game, controls = state.run.game, []
    if game.statistic:
        values, table = game.payoffs_by_statistic()
        tables, columns = [table], [f"{value:g}" for value in values]
        axes = f"Rows: own choice. Columns: the group's {game.statistic}."
    else:
        tables, columns = [game.table(role) for role in game.roles], list(map(str, game.strategies[game.positions[1]]))
        axes = "Rows: {}. Columns: {}.".format(*(game.roles if len(game.roles) > 1 else ("own choice", "the other's")))
    for number, table in enumerate(tables if tables[0].ndim == 2 and tables[0].size <= MAX_GRID_CELLS else []):
        cells = [[None if np.isnan(cell) else f"{cell:.12g}" for cell in row] for row in table]
        grid = {"rows": list(map(str, game.strategies[game.roles[0]])), "columns": columns, "cells": cells}
        label = f"Payoffs of {game.roles[number]}"
        controls.append({"kind": "grid", "name": f"payoff:{number}", "label": label, "hint": axes, **grid})
    if tables[0].size <= MAX_TOML_CELLS:
        text = game_to_toml(game)
        controls.append({"kind": "text", "name": "toml", "label": "The game as a file", "value": text})
    return controls or [note("large", "This game is too large to edit here. Download it, edit the file and open that.")]


def upload() -> list[Control]:
    label, accepted = "Open a game, scenario or archive…", ",".join([*SUFFIXES, ARCHIVE, *EDGE_FILES])
    return [{"kind": "files", "name": "upload", "label": label, "accept": accepted, "most": MAX_UPLOAD_BYTES}]
