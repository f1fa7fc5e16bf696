"""What the dashboard can open. An upload is data, and can refer to nothing but the files that came with it."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from ewa_agents import EWAAgent, History, Scenario, load_history
from ewa_agents.history.archive import is_archive
from ewa_agents.play.matchings import EDGE_FILES
from ewa_agents.play.networks import Network, read_edges
from ewa_agents.play.scenario import PART_KEYS, SETTINGS, describes_game, scenario_from_table
from ewa_lab.dashboard.published_games import marked_if_edited
from ewa_lab.dashboard.recording import Laboratory
from ewa_lab.dashboard.setup import Setup
from ewa_lab.dashboard.snapshot import Source
from ewa_lab.dashboard.theories import Theory, split_add_ons
from games import Game, load_game
from games.game_toml import game_from_table
from games.names import canonical
from games.nfg import game_from_nfg
from games.toml_files import located, match_keys, parse_toml, read_text, read_toml

MAX_UPLOAD_BYTES = 2_000_000
SUFFIXES, ARCHIVE = (".toml", ".nfg"), ".parquet"
Content = TypeVar("Content")


def open_source(
    source: str | os.PathLike[str] | Game | History, theories: Sequence[Theory] = (), name: str = ""
) -> Source:
    """A game, a history called `name`, a catalogue name, or the path of a game, a scenario or an archive."""
    if isinstance(source, History):
        return Laboratory(source, name, 1, *split_add_ons(theories[0] if theories else EWAAgent))
    if isinstance(source, Game):
        return Setup.for_game(source, theories=theories)
    path = Path(source).expanduser()
    if path.suffix.lower() == ARCHIVE:
        return open_source(load_history(path), theories, path.name)
    if path.suffix.lower() == ".toml" and not describes_game(table := read_toml(path)):
        with located(source):
            return _setup_of(scenario_from_table(table, path.parent), table)
    return open_source(load_game(source), theories)


def open_uploads(uploads: Mapping[str, bytes], theories: Sequence[Theory] = ()) -> Source:
    """An archive, a game file, or a scenario together with the files that it names."""
    if len(uploads) == 1 and Path(name := next(iter(uploads))).suffix.lower() == ARCHIVE:
        return open_source(_read(name, uploads[name], _archive), theories, name)
    games: dict[str, Game] = {}
    networks: dict[str, Network] = {}
    scenarios = {}
    for name, content in uploads.items():
        if Path(name).suffix.lower() in EDGE_FILES and len(uploads) > 1:
            networks[canonical(name)] = _read(name, content, _edges)
            continue
        text, stem = _text_of(name, content), Path(name).stem
        table = parse_toml(text, name) if Path(name).suffix.lower() == ".toml" else None
        with located(name):
            if table is None or describes_game(table):
                games[canonical(name)] = game_from_nfg(text, stem) if table is None else game_from_table(table, stem)
            else:
                scenarios[name] = table

    if len(scenarios or games) != 1:
        raise ValueError("Open one archive, one game file, or one scenario together with its files.")
    if not scenarios:
        return open_source(next(iter(games.values())), theories)
    [(name, table)] = scenarios.items()
    with located(name):
        table = _with_uploads(
            match_keys(table, (*PART_KEYS, *SETTINGS, "parts", "population"), "the scenario"), games, networks
        )
        if isinstance(parts := table.get("parts"), list):
            table["parts"] = [_with_uploads(match_keys(own, PART_KEYS, "a part"), games, networks) for own in parts]
        return _setup_of(scenario_from_table(table), table)


def _with_uploads(table: dict[str, Any], games: Mapping[str, Game], networks: Mapping[str, Network]) -> dict[str, Any]:
    """Put what was uploaded in place of each file's name, so that nothing is looked for on this machine."""
    for key, found, suffixes in (("game", games, SUFFIXES), ("matching", networks, EDGE_FILES)):
        if isinstance(name := table.get(key), str) and any(suffix in name.lower() for suffix in suffixes):
            file = PureWindowsPath(name.strip()).name  # which takes both kinds of slash
            if canonical(file) not in found:
                raise ValueError(f"Its {key} is in the file {file}. Select both files together.")
            table[key] = found[canonical(file)]
    return table


def _text_of(name: str, content: bytes) -> str:
    if Path(name).suffix.lower() not in SUFFIXES:
        raise ValueError(
            f"Cannot tell how to read {name}. The name of a game or scenario ends in .toml or .nfg, and an archive, "
            "which is opened by itself, in .parquet. For a laboratory's own file, run: ewa dashboard FILE --game GAME"
        )
    return _read(name, content, lambda path: read_text(path, MAX_UPLOAD_BYTES))


def _edges(path: Path) -> Network:
    read_text(path, MAX_UPLOAD_BYTES)  # which refuses an upload that was cut short
    return read_edges(path)


def _archive(path: Path) -> History:
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise ValueError(f"{path} is too large to upload. Name it on the command line: ewa dashboard {path}")
    if not is_archive(path):
        raise ValueError(
            f"{path} is not a whole history archive. For a plain table, run: ewa dashboard {path} --game GAME"
        )
    return load_history(path)


def _read(name: str, content: bytes, reader: Callable[[Path], Content]) -> Content:
    """Read an upload as the file that it was."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        try:
            return reader(path)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), name)) from error


def _setup_of(scenario: Scenario, table: Mapping[str, Any]) -> Setup:
    first, *later = scenario.parts
    if any(
        part.game.strategies != first.game.strategies or part.game.group_size != first.game.group_size for part in later
    ):
        raise ValueError(
            "Its parts differ in strategies or group size. Save a run with `ewa simulate --out run.parquet`, and open "
            "that to see one part at a time."
        )
    population: Any = next((value for key, value in table.items() if canonical(key) == "population"), {})
    return Setup.for_game(
        first.game,
        scenario.players * first.game.positions.count(first.game.roles[0]) // first.game.group_size,
        from_file=population,
        matching=first.matching,
        seed=scenario.seed,
        periods=scenario.periods,
        parts=tuple(replace(part, game=marked_if_edited(part.game)) for part in scenario.parts) if later else (),
    )
