"""The state of one browser tab, and the actions that change it."""

import base64
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ewa_agents.learners.foregone import FOREGONE_RULES
from ewa_agents.learners.library import ADD_ONS
from ewa_agents.play.matchings import checked_matching
from ewa_lab.dashboard.description import Description
from ewa_lab.dashboard.fits import RunFit
from ewa_lab.dashboard.jobs import Job
from ewa_lab.dashboard.opening import open_uploads
from ewa_lab.dashboard.players import PlayerType, published_for
from ewa_lab.dashboard.recording import Laboratory, Recording
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.series import MEAN, is_scale
from ewa_lab.dashboard.setup import MATCHING_NAMES, Setup
from ewa_lab.dashboard.snapshot import Snapshot, Source
from ewa_lab.dashboard.theories import Theory, in_working_order, menu_of
from games import CATALOGUE, Game, game_from_toml, load_game
from games.names import pick
from games.toml_files import count, number

TABS = {"watch": "Watch", "agents": "Every agent", "seat": "Take a seat", "fit": "Fit this run", "game": "Game & files"}
DATA_TABS = {"watch": "Watch", "agents": "Every subject", "subject": "One subject", "game": "Game & files"}
PACES = {"slow": 1.5, "steady": 0.5, "fast": 0.1}  # seconds between periods
MAX_UNDO, MAX_FITS = 100, 8


class DashboardState:
    """Each `on_NAME` method is an action. One that fails changes nothing but `message`.

    A refused value's message stays until it is dismissed or that control, `refused`, is used again: a click on Step
    may be what submitted the value. `notice` says what the last action set aside.
    """

    session: Run | Recording
    playing: bool
    opened: int  # the seat of the player who is opened up
    role: str | None  # whose players the controls set, or None for every role's
    kind: int  # which of their types the sliders set
    followed: dict[str, int]  # the strategy of each role whose probability is drawn
    description: Description | None

    def __init__(self, source: Source, theories: Sequence[Theory] = ()) -> None:
        self.lock = threading.RLock()  # playing and fitting go on in threads of their own
        self.own_theories, self.menu = theories, menu_of(theories)
        self.tab, self.pace, self.answered = "watch", "steady", 0
        self.message = self.refused = self.notice = ""
        self.fits: list[RunFit] = []  # newest first
        self.kept: Run | None = None  # drawn behind the run, for comparison
        self.earlier: deque[Snapshot] = deque(maxlen=MAX_UNDO)
        self._open(Snapshot(source))

    def act(self, name: str, value: Any = None, number: int = 0) -> None:
        """Do `name`, which may carry arguments after colons, as in "payoff:0:1:1". The page numbers its actions."""
        with self.lock:
            action, *arguments = name.split(":")
            before, self.answered, self.notice = Snapshot.of(self.session), number, ""
            if self.refused in ("", name) or action in ("dismiss", "game", "upload", "undo"):
                self.message = self.refused = ""
            if not self._attempt(lambda: getattr(self, f"on_{action}")(*arguments, *[value] * (value is not None))):
                self.refused = "" if value is None else name
            elif action != "undo":
                self._remember(before)

    def tick(self) -> None:
        """The next period, if the session is still playing."""
        with self.lock:
            if self.playing:
                self._attempt(lambda: self.session.go_to(self.session.period + 1))
                self.playing &= self.session.period < self.session.last_period

    @property
    def run(self) -> Run:
        if not isinstance(self.session, Run):
            raise ValueError("These choices are on record, and cannot be changed. Choose a game to play with agents.")
        return self.session

    @property
    def setup(self) -> Setup:
        return self.run.setup

    @property
    def tabs(self) -> dict[str, str]:
        return TABS if isinstance(self.session, Run) else DATA_TABS

    @property
    def edited_roles(self) -> tuple[str, ...]:
        return self.session.game.roles if self.role is None else (self.role,)

    def edited_players(self, kind: int) -> dict[str, PlayerType]:
        """The first or second type of each role being edited that has one."""
        return {role: own[kind] for role in self.edited_roles if kind < len(own := self.setup.players[role])}

    @property
    def job(self) -> Job | None:
        """The background job to advance next. A fit that a newer one interrupted goes on afterwards."""
        jobs = [self.session.fitted if isinstance(self.session, Recording) else self.description, *self.fits]
        return next((job for job in jobs if job and job.doing), None)

    # Moving through time

    def on_timeline(self, period: Any) -> None:
        self.playing = False
        self.session.go_to(count(period, "The period", least=0))

    def on_period(self, period: Any) -> None:
        """Go to a period by the data's own number, which need not start at 1."""
        self.on_timeline(count(period, "The period", least=self.session.offset) - self.session.offset)

    def on_step(self) -> None:
        self.on_timeline(self.session.period + 1)

    def on_back(self) -> None:
        self.on_timeline(max(0, self.session.period - 1))

    def on_reset(self) -> None:
        self._begin(Snapshot.of(self.session)._replace(picks=(), period=0))

    def on_undo(self) -> None:
        if self.earlier:
            self._begin(self.earlier[-1])
            self.earlier.pop()

    def on_play(self) -> None:
        self.playing = not self.playing

    def on_pace(self, pace: str) -> None:
        self.pace = pick(pace, PACES, "pace")

    # Looking

    def on_tab(self, tab: str) -> None:
        self.tab = pick(tab, self.tabs, "tab")

    def on_agent(self, place: Any) -> None:
        self.opened = pick(place, range(1, len(self.session.names) + 1), self.session.noun) - 1

    def on_follow(self, role: str, strategy: str) -> None:
        self.followed[self.session.game.roles[int(role)]] = int(strategy)

    def on_keep(self) -> None:
        self.kept = None if self.kept else Run(self.setup, self.run.student, self.run.picks)

    def on_dismiss(self) -> None:
        """`act` has cleared the message."""

    # The game, or the data

    def on_game(self, name: str) -> None:
        self._open_game(load_game(pick(name, CATALOGUE, "game")))

    def on_upload(self, files: Mapping[str, str]) -> None:
        contents = {name: base64.b64decode(content) for name, content in files.items()}
        self._open(Snapshot(open_uploads(contents, self.own_theories)))

    def on_toml(self, text: str) -> None:
        if self.setup.has_shape_of(game := game_from_toml(text)):
            self._change(self.setup.with_game(game))
        else:
            self._open_game(game)

    def on_payoff(self, role: str, row: str, column: str, value: str) -> None:
        data = self.run.game.to_dict()
        data["payoffs"][self.run.game.roles[int(role)]][int(row)][int(column)] = number(value, "A payoff")
        self._change(self.setup.with_game(Game.from_dict(data)))

    def on_feedback(self, feedback: str) -> None:
        self._change(self.setup.with_rules(game=self.run.game.with_feedback(feedback)))

    def on_matching(self, matching: str) -> None:
        self._change(self.setup.with_rules(matching=checked_matching(pick(matching, MATCHING_NAMES, "matching"))))

    def on_seed(self, seed: Any) -> None:
        self._change(replace(self.setup, seed=count(seed, "The seed", least=0)))

    def on_session(self, session: Any) -> None:
        self._change(replace(Snapshot.of(self.session).source, session=count(session, "The session")))

    def on_part(self, part: str) -> None:
        if isinstance(self.session, Recording):
            self._begin(Snapshot(replace(self.session.laboratory, part=count(part, "The part"))))

    # The players

    def on_role(self, role: str) -> None:
        self.role, self.kind = None if role == "all" else self.run.game.roles[int(role)], 0

    def on_kind(self, kind: str) -> None:
        self.kind = int(kind) if self.edited_players(int(kind)) else 0

    def on_preset(self, preset: str) -> None:
        published = published_for(self.session.game) if isinstance(self.session, Run) else {}
        if (preset := pick(preset, [*self.menu, *published], "preset")) in published:
            alone = self.setup.with_second(self.edited_roles, None)
            self._change(
                alone.with_players(self.edited_roles, 0, lambda own, _: replace(own, published=preset, edits={}))
            )
        elif isinstance(self.session, Recording):
            self._change(replace(self.session.laboratory, base=self.menu[preset], add_ons=()))
        else:
            self._change_players(
                0, lambda own, _: replace(own, base=self.menu[preset], add_ons=(), published="", edits={})
            )

    def on_second(self, name: str) -> None:
        theory = None if name == "none" else self.menu[pick(name, self.menu, "theory")]
        self._change(self.setup.with_second(self.edited_roles, theory))

    def on_share(self, share: Any) -> None:
        self._change(replace(self.setup, share=number(share, "The share")))

    def on_add(self, name: str, wanted: bool) -> None:
        def changed(own: Any) -> Any:
            names = {*own.add_ons, pick(name, ADD_ONS, "add-on")} if wanted else set(own.add_ons) - {name}
            return replace(own, add_ons=in_working_order(names))

        if isinstance(self.session, Recording):
            self._change(changed(self.session.laboratory))
        else:
            self._change_players(self.kind, lambda own, _: changed(own))

    def on_set(self, name: str, value: Any) -> None:
        """Any of a `Population`'s keywords that a control shows: the foregone-payoff rule, or a parameter."""
        if name != "foregone":
            game, amount = self.run.game, number(value, name)
            self._change_players(self.kind, lambda own, role: own.with_value(name, amount, game, role))
            return
        rule = pick(value, FOREGONE_RULES, "foregone-payoff rule")
        if isinstance(self.session, Recording):
            self._change(replace(self.session.laboratory, foregone=rule))
        else:
            self._change_players(self.kind, lambda own, _: own.with_foregone(rule))

    def on_spread(self, spread: Any) -> None:
        if not 0 <= (spread := number(spread, "The spread")) <= 1:
            raise ValueError(f"The spread must be between 0 and 1, not {spread:g}.")
        self._change_players(self.kind, lambda own, _: replace(own, spread=spread))

    def on_size(self, size: Any) -> None:
        self._change(self.setup.with_size(count(size, "The number of players")))

    # A student's seat, and fitting

    def on_sit(self, role: str) -> None:
        self._begin(Snapshot(self.setup, int(role)))

    def on_leave(self) -> None:
        self._begin(Snapshot(self.setup))

    def on_choose(self, strategy: str) -> None:
        self.session = self.run.after_choosing(strategy)

    def on_describe(self) -> None:
        self.description = Description(self.run, self.menu.values())

    def on_fit(self, role: str) -> None:
        self.fits = [RunFit(self.run, self.run.game.roles[int(role)]), *self.fits][:MAX_FITS]
        self.playing = False

    def _attempt(self, action: Callable[[], None]) -> bool:
        try:
            action()
            self._align_kept_run()
        except ValueError as error:
            self.message, self.playing = str(error), False
            return False
        return True

    def _align_kept_run(self) -> None:
        """Give the kept run this run's seed, session and period, so that only the settings make a difference."""
        kept, self.kept, run = self.kept, None, self.session
        if kept and isinstance(run, Run) and run.setup.has_shape_of(kept.game):
            if (kept.setup.seed, kept.setup.session) != (run.setup.seed, run.setup.session):
                kept = Run(
                    replace(kept.setup, seed=run.setup.seed, session=run.setup.session), kept.student, kept.picks
                )
            kept.go_to(min(run.period, kept.last_period))
            self.kept = kept

    def _remember(self, before: Snapshot) -> None:
        """Put `before` on the undo stack if the action changed the settings or dropped a student's choices."""
        now = Snapshot.of(self.session)
        dropped = now.picks[: len(before.picks)] != before.picks
        if dropped or (now.source, now.student) != (before.source, before.student):
            self.earlier.append(before)
        if dropped:
            self.notice = f"The run with your {len(before.picks)} choices is set aside."

    def _open_game(self, game: Game) -> None:
        seed = self.session.setup.seed if isinstance(self.session, Run) else Setup.seed
        self._open(Snapshot(Setup.for_game(game, theories=self.own_theories, seed=seed)))

    def _open(self, snapshot: Snapshot) -> None:
        self.session = snapshot.play()
        self.opened, self.role, self.kind = 0, None, 0
        self.followed = {role: MEAN if is_scale(own) else 0 for role, own in self.session.game.strategies.items()}
        self.playing, self.description = False, None
        self.tab = self.tab if self.tab in self.tabs else "watch"

    def _begin(self, snapshot: Snapshot) -> None:
        """Open a snapshot, and keep the selected agent, role, type and strategies where it has them."""
        opened, role, kind, followed, before = self.opened, self.role, self.kind, self.followed, self.session.game
        self._open(snapshot)
        strategies = self.session.game.strategies
        self.opened, self.role = min(opened, len(self.session.names) - 1), role if role in strategies else None
        self.followed = followed if strategies == before.strategies else self.followed
        self.kind = 0 if isinstance(snapshot.source, Laboratory) or not self.edited_players(kind) else kind

    def _change(self, source: Source) -> None:
        """Replay to the same period under other settings, with the student's choices as she made them."""
        self._begin(Snapshot.of(self.session)._replace(source=source))

    def _change_players(self, kind: int, change: Callable[[PlayerType, str], PlayerType]) -> None:
        self._change(self.setup.with_players(self.edited_roles, kind, change))
