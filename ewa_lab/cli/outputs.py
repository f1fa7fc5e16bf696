"""Where `ewa fit` and `ewa compare` write their results."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    file = click.Path(path_type=Path)
    for option in (
        click.option("--report", type=file, metavar="FILE.html", help="Write one page of tables and pictures."),
        click.option("--out", type=file, help="Save as .json, .csv or .tex, a file per role."),
        click.option("--json", "as_json", is_flag=True, help="Print only a JSON list, with an object per role."),
    ):
        command = option(command)
    return command


def checked_outputs(
    out: Path | None, report: Path | None, roles: Sequence[str], trials: Path | None = None
) -> dict[str, Path]:
    """Each role's file. Call it before the work, so that a slip in a name costs no time and overwrites no data."""
    from estimation.results.saving import EXPORTS
    from ewa_agents.runtime.writing import check_writable
    from games.names import pick

    outputs = [(out, EXPORTS, "--out"), (report, (".html", ".htm"), "--report"), (trials, (".csv",), "--trials")]
    for path, endings, flag in outputs:
        if path:
            pick(path.suffix, endings, f"ending for {flag}")
    files = {role: out if len(roles) == 1 else _for_role(out, role) for role in roles if out}
    check_writable(*files.values(), *filter(None, [report, trials]))
    return files


def _for_role(path: Path, role: str) -> Path:
    return path.with_stem(path.stem + "-" + re.sub(r"[^\w-]", "_", role))
