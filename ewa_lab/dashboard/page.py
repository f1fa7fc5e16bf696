"""The Solara page. It redraws after each change of state, and only the open tab is drawn."""

import json
import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import solara

from ewa_lab.dashboard import controls, views
from ewa_lab.dashboard.downloads import LABELS, downloads_of
from ewa_lab.dashboard.opening import open_source
from ewa_lab.dashboard.recording import Recording
from ewa_lab.dashboard.state import PACES, DashboardState
from ewa_lab.dashboard.widgets import Control

STYLE = (Path(__file__).parent / "static" / "page.css").read_text(encoding="utf-8")
# What every new tab starts from. `serve` sets it.
new_state: Callable[[], DashboardState] = partial(DashboardState, open_source("asymmetric-pennies"))
_REVISIONS = count(1)


@solara.component_vue("static/controls.vue")
def Controls(place: str, listed: str, event_act: Callable[[Any], None]) -> None:
    pass


@solara.component_vue("static/picture.vue")
def Picture(place: str, html: str, event_act: Callable[[Any], None]) -> None:
    pass


@solara.component_vue("static/receipt.vue")
def Receipt(serial: int, answered: int, refused: str) -> None:
    pass


def _as_text(listed: list[Control]) -> str:
    """Solara would search a list for child components, item by item, at every redraw."""
    return json.dumps(listed, default=lambda value: np.asarray(value).tolist())


@solara.component
def Downloads(state: DashboardState, names: list[str]) -> None:
    def content(name: str) -> bytes | str:
        with state.lock:
            return downloads_of(state.session)[name]()

    makers = solara.use_memo(lambda: {name: partial(content, name) for name in LABELS}, [state])
    with solara.Div(classes=["downloads"]):
        solara.Text("Download")
        for name in names:
            solara.FileDownload(makers[name], name, children=[solara.HTML("button", LABELS[name])])


@solara.component
def Page() -> None:
    revision, set_revision = solara.use_state(0)
    state = solara.use_memo(lambda: new_state(), [])
    job = state.job

    def redraw() -> None:
        set_revision(next(_REVISIONS))  # unlike revision + 1, it is new even when two threads redraw at once

    def play(stopped: threading.Event) -> None:
        while state.playing and not stopped.wait(PACES[state.pace]):
            state.tick()
            redraw()

    def work(stopped: threading.Event) -> None:
        while job and job.doing and not stopped.is_set():
            job.advance()
            redraw()

    def act(event: Any) -> None:
        state.act(*event)
        redraw()

    solara.use_thread(play, [state.playing], intrusive_cancel=False)
    solara.use_thread(work, [job], intrusive_cancel=False)

    def form(place: str, listed: list[Control]) -> None:
        Controls(place=place, listed=_as_text(listed), event_act=act).key(place)

    def picture(place: str, html: str) -> None:
        Picture(place=place, html=html, event_act=act).key(place)

    def opened_agent() -> None:
        with solara.Div(classes=["ewa-card", "opened"]).key("opened"):
            form("picker", controls.agent_picker(state))
            picture("update", views.opened_agent(state))
            form("surprises", controls.surprises(state))

    solara.Title("Learning in games")
    solara.Style(STYLE)
    with state.lock, solara.Div(classes=["ewa"]):
        settings = solara.use_memo(lambda: _as_text(controls.settings(state)), controls.settings_inputs(state))
        Controls(place="settings", listed=settings, event_act=act).key("settings")
        with solara.Div(classes=["ewa-bar"]):
            form("transport", controls.transport(state))
            form("tabs", controls.tabs(state))
        with solara.Div(classes=["ewa-stage", f"tab-{state.tab}"]):
            match state.tab:
                case "watch":
                    picture("population", views.population(state))
                    picture("rules", views.rules(state.session.game))
                    opened_agent()
                case "agents":
                    form("followed", controls.followed_strategies(state))
                    picture("agents", views.every_agent(state))
                    opened_agent()
                case "subject":
                    picture("agents", views.one_subject(state))
                    opened_agent()
                case "seat":
                    form("choices", controls.seat(state))
                    picture("rules", views.rules(state.session.game))
                    picture("seat", views.seat(state))
                case "fit":
                    form("fitting", controls.fitting(state))
                    picture("fits", views.fits(state))
                case "game":
                    with solara.Div(classes=["ewa-files"]).key("files"):
                        form("upload", controls.upload())
                        Downloads(state, list(downloads_of(state.session)))
                    if isinstance(state.session, Recording) or state.setup.parts:
                        picture("rules", views.rules(state.session.game))
                    else:
                        form("editor", controls.game_editor(state))
        form("messages", controls.messages(state))
        Receipt(serial=revision, answered=state.answered, refused=state.refused)


@solara.component
def Layout(children: list[Any] = []) -> None:  # noqa: B006 (Solara's convention)
    """In place of Solara's own app bar and margins."""
    solara.Div(children=children)
