"""ewa replicate: a paper's tables and figures, beside the published ones."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ewa_lab.cli.command import Command, comma_separated, command_line
from ewa_lab.cli.data_options import history_from_options, reading_options
from ewa_lab.cli.study import running, running_options

if TYPE_CHECKING:
    from ewa_agents import History
    from ewa_lab.replications.paper import Paper


@click.group()
def replicate() -> None:
    """Reproduce a paper: its tables, its figures and one HTML report."""


def _paper_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options: list[Callable[..., Any]] = [
        click.option("--out", type=click.Path(path_type=Path), help="The folder.  [default: the paper's name]"),
        click.option("--part", "parts", multiple=True, metavar="NAME", help="Run only this part. Repeat it for more."),
        click.option("--samples", type=click.IntRange(min=2), help="For each cell. More extend the folder."),
        click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Decides every draw."),
        running_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@replicate.command("wilcox-2006", cls=Command)
@_paper_options
def wilcox(**options: Any) -> None:
    """Theories of learning in games and heterogeneity bias.

    \b
    His own parts: table-2, column-players, figure-3, figure-4, stag-hunt-mixed, phi-types.
    Added estimators: random-coefficients, latent-class.
    Each cell has his 100 samples by default.
    """
    from ewa_lab.replications.wilcox import PAPER

    _replicate(PAPER, None, options)


@replicate.command("ho-wang-camerer-2008", cls=Command)
@_paper_options
@click.option("--data", multiple=True, metavar="FILE", help="Real choices, read with the flags below.")
@reading_options
def ho_wang_camerer(data: tuple[str, ...], **options: Any) -> None:
    """Individual differences in EWA learning with partial payoff information.

    Their data are not public. Without --data, the procedure runs on players simulated from their estimates.

    \b
    Their own parts: play, models, individuals (20 simulated experiments by default).
    Added: foregone-rules (100), alike-clusters (25).
    """
    from ewa_lab.replications.centipede import PAPER, check_data

    own = ("out", "parts", "samples", "seed", "workers", "scheduler", "retry_failed")
    reading = {name: options.pop(name) for name in list(options) if name not in own}
    if not data and any(value not in (None, ()) for value in reading.values()):
        raise ValueError("The flags that read a file need one. Add --data FILE.")
    if not reading["game"] and not reading["options"]:
        reading["game"] = ["centipede"]
    _replicate(PAPER, check_data(history_from_options(data, **reading)) if data else None, options)


def _replicate(paper: "Paper", data: "History | None", options: dict[str, Any]) -> None:
    from ewa_lab.replications.paper import PaperRun, replicate_paper

    out = (options.pop("out") or Path(paper.name)).expanduser()
    parts = comma_separated(*options.pop("parts"))
    samples, seed = options.pop("samples"), options.pop("seed")
    with running(**options) as keywords:
        run = PaperRun(out, samples, seed, keywords, data, tell=lambda text: click.echo(text, err=True))
        click.echo(replicate_paper(paper, run, parts, command_line()))
