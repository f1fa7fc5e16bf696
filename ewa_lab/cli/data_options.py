"""The arguments with which a command is told about laboratory files."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ewa_lab.cli.command import assignments, comma_separated, repeated_assignments

if TYPE_CHECKING:
    from ewa_agents import History

# The name of each parameter of `history_from_options`, its flag, its placeholder and its help.
_REPEATED = {
    "game": ("--game", "[TREATMENT=]GAME", "A catalogue name or a game file. Repeat it for each treatment."),
    "column": ("--column", "OURS=THEIRS", "Name a column, as in choice=decision. OURS=none ignores it; A+B joins two."),
    "where": ("--where", "COLUMN=VALUE", "Keep these rows. Repeat a column for more values, or write 1..40."),
    "exclude": ("--exclude", "COLUMN=VALUE", "Leave these rows out. They remain others' opponents."),
    "code": ("--code", "CODE=STRATEGY", "What a code among the choices means, as in 1=stag or -1=missing."),
    "role_code": ("--role-code", "CODE=ROLE", "What a code among the roles means, as in 1=row."),
    "timeout": ("--timeout", "COLUMN[=VALUE]", "Marks choices that teach and are not scored."),
    "app": ("--app", "NAME", "The app to read from oTree's wide export. Several are parts, in the order given."),
    "ztree_treatment": (
        "--ztree-treatment",
        "NUMBER",
        "The treatment to read from z-Tree's output. Several are parts.",
    ),
    "part_order": ("--part-order", "[SESSION=]A,B", "The order of play, for parts that are not numbered."),
    "keep": ("--keep", "COLUMN", "A covariate: a column with one value for each subject, as in age,gender."),
    "questionnaire": ("--questionnaire", "FILE", "A table of covariates, with a row per subject."),
    "questionnaire_column": ("--questionnaire-column", "OURS=THEIRS", "Its column of subjects or of sessions."),
}
_SINGLE = {
    "practice": ("--practice", "N", "Drop each session's first N periods."),
    "sheet": ("--sheet", "NAME", "The sheet to read from a workbook."),
    "encoding": ("--encoding", "NAME", "A text file's encoding, such as cp1250 or cp932."),
    "options": ("--options", "FILE.toml", "These options, kept in a file. Flags take precedence."),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags alone, for a command that names its files in its own way and calls `history_from_options`."""
    for name, (flag, metavar, text) in reversed((_REPEATED | _SINGLE).items()):
        kind = click.IntRange(min=0) if name in ("practice", "ztree_treatment") else click.STRING
        command = click.option(flag, name, metavar=metavar, help=text, type=kind, multiple=name in _REPEATED)(command)
    return command


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE... and the flags, and pass the command what they describe as `history`."""

    @functools.wraps(command)
    def with_history(*arguments: Any, files: Sequence[str], **given: Any) -> Any:
        reading = {name: given.pop(name) for name in _REPEATED | _SINGLE}
        # The one role that a command is asked about is everyone's, if the files tell of no other.
        reading["role"] = given["roles"][0] if len(given.get("roles", ())) == 1 else None
        # The columns that --covariate NAME=COLUMNS names are kept unasked.
        moving = comma_separated(*(text.partition("=")[2] for text in given.get("covariates", ())))
        reading["keep"] += tuple(name for name in moving if name.casefold() not in ("", "role", "treatment", "part"))
        return command(*arguments, history=history_from_options(files, **reading), **given)

    return click.argument("files", metavar="FILE...", nargs=-1, required=True)(reading_options(with_history))


def history_from_options(
    files: Sequence[str | Path],
    game: Sequence[str] = (),
    column: Sequence[str] = (),
    where: Sequence[str] = (),
    exclude: Sequence[str] = (),
    code: Sequence[str] = (),
    role_code: Sequence[str] = (),
    timeout: Sequence[str] = (),
    part_order: Sequence[str] = (),
    keep: Sequence[str] = (),
    questionnaire_column: Sequence[str] = (),
    **others: Any,
) -> "History":
    """Read the files as the flags say, and print the report on standard error."""
    from ewa_agents.reading import read_history

    history = read_history(
        files,
        _games(game),
        _columns(column, "--column"),
        where=repeated_assignments(where, "--where"),
        exclude=repeated_assignments(exclude, "--exclude"),
        codes=repeated_assignments(code, "--code"),
        roles=repeated_assignments(role_code, "--role-code"),
        timeout=repeated_assignments((text for text in timeout if "=" in text), "--timeout")
        | {text: [True] for text in timeout if "=" not in text},
        part_order=_part_order(part_order),
        covariates=comma_separated(*keep) or None,
        questionnaire_columns=_columns(questionnaire_column, "--questionnaire-column"),
        **{name: value for name, value in others.items() if value != ()},
    )
    click.echo(f"{history.report or repr(history)}\n", err=True)
    return history


def _columns(texts: Sequence[str], flag: str) -> dict[str, str | None]:
    return {ours: None if name.casefold() == "none" else name for ours, name in assignments(texts, flag).items()}


def _part_order(texts: Sequence[str]) -> list[str] | dict[str, list[str]] | None:
    if any("=" in text for text in texts):
        return {session: comma_separated(order) for session, order in assignments(texts, "--part-order").items()}
    return comma_separated(*texts) or None


def _games(texts: Sequence[str]) -> str | dict[str, str] | None:
    plain = [text for text in texts if "=" not in text or Path(text).is_file()]
    if plain and len(texts) > 1:
        raise ValueError(f"With several games, say which treatment played each: --game TREATMENT={plain[0]}.")
    return plain[0] if plain else assignments(texts, "--game") or None
