"""What can be saved from the page."""

import inspect
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pprint import pformat

import numpy as np

from ewa_agents.compiler.rule import is_stock
from ewa_agents.play.matchings import Matching
from ewa_agents.play.networks import Network, Shape
from ewa_lab.dashboard.run import Run
from ewa_lab.dashboard.session import Session
from ewa_lab.dashboard.setup import changed_options
from ewa_lab.dashboard.theories import Theory, split_add_ons
from games import Game, game_to_toml

LABELS = {
    "game.toml": "Game",
    "history.csv": "History (CSV)",
    "history.parquet": "History (Parquet)",
    "run.py": "Script",
}
_IMPORTS = {"inf": "math", "run_path": "runpy", "from_dict_of_lists": "networkx", "game_from_toml": "games"}
_IMPORTS |= dict.fromkeys(("GameModel", "Part", "learner_class", "populations_from_table"), "ewa_agents")


def downloads_of(session: Session) -> dict[str, Callable[[], bytes | str]]:
    """The files on offer, each with the function that makes it."""
    offered: dict[str, Callable[[], bytes | str]] = {"game.toml": partial(game_to_toml, session.game)}
    if session.period:
        offered |= {f"history{suffix}": partial(history_file, session, suffix) for suffix in (".csv", ".parquet")}
        if isinstance(session, Run):
            offered["run.py"] = partial(script_of, session)
    return offered


def history_file(session: Session, suffix: str) -> bytes:
    """The history up to the period on show, as `History.save` writes it."""
    with tempfile.TemporaryDirectory() as folder:
        session.history.save(path := Path(folder, f"history{suffix}"))
        return path.read_bytes()


def script_of(run: Run) -> str:
    """Python that plays this run again. Users' text enters it only as the `repr` of a string."""
    setup = run.setup
    if setup.from_file is not None:
        players = f"players = populations_from_table({pformat(setup.from_file, width=110, sort_dicts=False)}, game)"
    else:
        tables = {
            role: [table | {"preset": _named(table["preset"])} for table in own] for role, own in setup.tables.items()
        }
        players = (
            f"tables = {pformat(tables, width=110, sort_dicts=False)}\n"
            "players = {\n"
            "    role: [kind for table in own for kind in populations_from_table({}, game, table)[role]]\n"
            "    for role, own in tables.items()\n}"
        )
    parts = [
        f"    Part({_game(p.game, 4)}, {p.periods}, {_matching(p.matching)}, carry={p.carry})," for p in setup.parts
    ]
    played = "parts, players" if parts else f"game, players, {_matching(setup.matching)}"
    lines = [
        *(["parts = [", *parts, "]", "game = parts[0].game"] if parts else [f"game = {_game(setup.game)}"]),
        players,
        f"model = GameModel({played}, rng={setup.seed}, session={setup.session})",
    ]
    if run.seat is not None:
        picks = [run.model.players[run.seat].strategies[choice] for choice in run.picks[: run.period]]
        lines += [
            f"picks = {pformat(picks, width=110, compact=True)}",
            f"model.players[{run.seat}].choose = lambda: picks[model.period]",
        ]
    lines += [f"for _ in range({run.period}):", "    model.step()\n", "history = model.history"]
    body = "\n".join([*lines, "print(history.to_frame())\n"])
    imports = "".join(
        f"from {module} import {name}\n" for name, module in _IMPORTS.items() if re.search(rf"\b{name}\b", body)
    )
    return f'"""Play a run of `ewa dashboard` again, and leave it in `history`."""\n\n{imports}\n{body}'


def _game(game: Game, indent: int = 0) -> str:
    text = "".join(f"{' ' * indent}    {line!r}\n" for line in game_to_toml(game).splitlines(keepends=True))
    return f"game_from_toml(\n{text}{' ' * indent})"


def _matching(matching: Matching) -> str:
    if isinstance(matching, Network):
        neighbours = np.split(matching.neighbours, matching.starts[1:-1])
        return f"from_dict_of_lists({ {seat: own.tolist() for seat, own in enumerate(neighbours)} })"
    if isinstance(matching, Shape):
        return repr({"network": matching.name} | changed_options(matching))
    return repr(matching)


class _Code(str):
    """Text that `pformat` writes without quotes."""

    __repr__ = str.__str__


def _named(preset: str | Theory) -> str:
    """A library's theory by its name, and a user's by the file that defines it, if one does."""
    if isinstance(preset, str):
        return preset
    base, add_ons = split_add_ons(preset)
    if is_stock(base):
        return preset.model_name
    methods = (one for one in vars(base).values() if inspect.isfunction(one))
    files = [getattr(inspect.getmodule(base), "__file__", None), *(one.__code__.co_filename for one in methods)]
    path = next((Path(file).resolve() for file in files if file and Path(file).is_file()), None)
    code = f"run_path({str(path)!r})[{base.__name__!r}]" if path else base.__name__
    return _Code(f"learner_class({', '.join([code, *map(repr, add_ons)])})" if add_ons else code)
