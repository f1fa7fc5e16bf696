"""`read_history`: the steps from a laboratory's files to a history."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ewa_agents.history.covariates import RESERVED
from ewa_agents.history.history import History, load_history
from ewa_agents.history.parts import game_form
from ewa_agents.reading.assembly import assemble
from ewa_agents.reading.cells import unless_all
from ewa_agents.reading.choices import Codebook, read_scored, read_treatments
from ewa_agents.reading.clusters import read_clusters
from ewa_agents.reading.formats import Source, list_sources, open_table
from ewa_agents.reading.options import GameLike, Options
from ewa_agents.reading.parts import lay_out, settle_parts
from ewa_agents.reading.play import read_play
from ewa_agents.reading.questionnaires import join_questionnaire
from ewa_agents.reading.report import describe
from ewa_agents.reading.rows import Rows, load_rows
from ewa_agents.reading.selection import select
from ewa_agents.reading.table import header_key
from games import Game
from games.toml_files import FilePath


def read_history(
    path_or_frame: Source | Iterable[Source],
    game: GameLike | Mapping[Any, GameLike] | None = None,
    columns: Mapping[str, str | list[str] | None] | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    exclude: Mapping[str, Any] | None = None,
    codes: Mapping[Any, Any] | None = None,
    roles: Mapping[Any, str | list[str]] | None = None,
    timeout: str | Mapping[str, Any] | None = None,
    practice: int | None = None,
    app: str | Sequence[str] | None = None,
    ztree_treatment: int | Sequence[int] | None = None,
    part_order: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None,
    covariates: str | Sequence[str] | None = None,
    questionnaire: Source | Sequence[Source] | None = None,
    questionnaire_columns: Mapping[str, str | list[str] | None] | None = None,
    sheet: str | None = None,
    role: str | None = None,
    encoding: str | None = None,
    options: FilePath | None = None,
) -> History:
    """Read one table or several: CSV, TSV, Excel, Stata, Parquet, an oTree export, z-Tree output or a DataFrame.

    The result's `report` says what was read and what was left out. A history archive opens as it is.

    game: a Game, a name or file for `load_game`, or {treatment: game}.
    columns: {our name: the file's}. None ignores a column, and a list combines several.
    where, exclude: {column: value or values} of the rows to keep and to leave out. They remain others' opponents.
    codes: {code: strategy}. The strategy may be "missing", or a list with one for each role.
    roles: {code: role}, or a list with a role of each game.
    timeout: a column that is true, or {column: value or values}, where a choice teaches and is not scored.
    practice: how many periods to drop from the start of each session.
    app, ztree_treatment: what to read of a wide oTree export or of z-Tree output. Several are read as parts.
    part_order: the parts' labels in the order of play, where they are not numbered, or {session: such a list}.
    covariates: the columns that hold one value for each subject, in these files or else in the questionnaire.
    questionnaire, questionnaire_columns: a table with a row per subject, and its names for `session` and `subject`.
    sheet: the one to read of a workbook.
    role: everyone's role, where neither a column nor the choices tell it, as in play against a program.
    encoding: that of a text file which is not UTF-8, UTF-16 or Windows-1252, such as "cp932".
    options: a TOML file with any of the above. Arguments take precedence over it.
    """
    given = {name: value for name, value in locals().items() if name not in ("path_or_frame", "options")}
    settings = Options.gather(options, **given)
    sources = list_sources(path_or_frame)
    if (archive := _open_archive(sources, settings)) is not None:
        return _with_questionnaire(archive, settings, archive.covariates)
    tables = [open_table(source, settings) for source in sources]
    if len(tables) > 1:
        tables = [
            replace(table, name=f"table {number}") if isinstance(source, pd.DataFrame) else table
            for number, (source, table) in enumerate(zip(sources, tables, strict=True), start=1)
        ]
    games = settings.games()
    rows = load_rows(tables, settings)
    del tables  # they hold the files' whole text
    return _with_questionnaire(_interpret(rows, games, settings), settings, rows.covariates)


def _interpret(rows: Rows, games: Game | dict[str, Game], options: Options) -> History:
    rows, listed = settle_parts(rows, options), [games] if isinstance(games, Game) else list(games.values())
    codebooks = {game_form(game): Codebook(game, options, listed) for game in listed}
    chose = np.logical_or.reduce([codebook.filled(rows["choice"]) for codebook in codebooks.values()])
    selection = select(rows, options, chose)
    own = unless_all(selection.kept)
    rows, chose = rows.take(own), chose[own]
    timeline = lay_out(rows, options)
    if "part" in rows and "treatment" not in rows and (len(listed) > 1 or timeline.counterbalanced):
        rows = replace(rows, columns=rows.columns | {"treatment": rows["part"]})
    played, treatments = read_treatments(rows, games, chose)
    play = read_play(selection, rows, codebooks, list(played.values()), treatments, options)
    scored, clusters = read_scored(rows, options, chose), read_clusters(rows) if "cluster" in rows else None
    history = assemble(rows, timeline, played, treatments, play.roles, play.choices, play.situations, scored, clusters)
    if timeline.counterbalanced:
        selection.notes.append(f"Sessions differ in the order of {rows['part'].name}, so parts are numbered as played.")
    return replace(history, report=describe(history, selection, rows, clusters, play.checked, play.recovered))


def _with_questionnaire(history: History, options: Options, in_file: Collection[str] = ()) -> History:
    """`in_file` are the covariates that the files of choices have given."""
    known = set(map(header_key, in_file))
    wanted = [name for name in options.covariates if known.isdisjoint(map(header_key, (name, name.split(".")[-1])))]
    if options.questionnaire is None:
        if wanted:
            raise ValueError(
                f"The history has no covariate {wanted[0]!r}. Name the file that has it: --questionnaire FILE."
            )
        return history
    options, taken = replace(options, covariates=wanted, sheet=None), [*RESERVED, *history.roster, *in_file]
    found, lines = join_questionnaire(options.questionnaire, history.roster, taken, options)
    report = "\n".join([history.report, *lines]).strip()
    return replace(history, covariates={**history.covariates, **found}, report=report, trusted=True)


def _open_archive(sources: list[Source], options: Options) -> History | None:
    paths = [path for path in sources if not isinstance(path, pd.DataFrame) and Path(path).suffix.lower() == ".parquet"]
    if not paths:
        return None
    from ewa_agents.history.archive import is_archive

    if (path := next(filter(is_archive, paths), None)) is None:
        return None
    others = replace(options, game=None, role=None, covariates=[], questionnaire=None, questionnaire_columns={})
    if len(sources) > 1 or others != Options():
        raise ValueError(
            f"{path} is a history archive, which is opened alone and whole. To filter it or join it to other files, "
            "save it as .csv first, or use History.select and combine_histories."
        )
    history = load_history(path)
    if options.game is not None:
        given = options.games()
        games = dict.fromkeys(history.games, given) if isinstance(given, Game) else given
        if games != dict(history.games):
            raise ValueError(f"{path} holds its own games, which differ from those given. Leave the game out.")
    return history
