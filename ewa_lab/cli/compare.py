"""ewa compare: which theory of learning explains a file of choices."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ewa_lab.cli.command import Command, comma_separated, command_line
from ewa_lab.cli.data_options import data_options
from ewa_lab.cli.fit import fit_arguments, roles_to_fit
from ewa_lab.cli.outputs import checked_outputs, output_options

if TYPE_CHECKING:
    from ewa_agents.history.history import History


@click.command(cls=Command)
@data_options
@click.option("--role", "roles", multiple=True, help="The role to explain. By default each role that has data.")
@click.option("--together", is_flag=True, help="Explain the roles by one model, with shared parameters.")
@click.option("--estimator", help="Any of ewa fit's.  [default: mixed, with curves where auto has them]")
@click.option(
    "--holdout",
    default="periods",
    show_default=True,
    help="Or groups, none, a share of the periods, or treatments by name.",
)
@click.option("--share", default=0.3, show_default=True, help="How much of the periods or groups is held out.")
@click.option(
    "--model", "models", multiple=True, help="Only these: any of ewa fit's, random, own-frequencies, nash, qre. Or all."
)
@click.option("--foregone", "rule", help="One rule for every model: last, clairvoyant or average.")
@click.option("--initial", default="free", show_default=True, help="As for ewa fit, like the options below.")
@click.option("--fix", multiple=True, metavar="NAME=VALUE")
@click.option("--bounds", multiple=True, metavar="NAME=LOW,HIGH")
@click.option("--by", multiple=True, metavar="NAME")
@click.option("--carry", metavar="SHARE")
@click.option("--covariate", "covariates", multiple=True, metavar="NAME=COLUMNS")
@click.option("--vary", multiple=True, metavar="NAME")
@click.option("--classes", type=int)
@click.option("--nodes", type=int)
@click.option("--starts", type=int)
@click.option(
    "--recovery",
    type=click.IntRange(min=1),
    metavar="SAMPLES",
    help="Also simulate each rival so often, and count who wins.",
)
@output_options
def compare(
    history: "History",
    roles: tuple[str, ...],
    together: bool,
    holdout: str,
    rule: str | None,
    recovery: int | None,
    as_json: bool,
    out: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Compare theories of learning, in and out of sample."""
    import estimation

    held_out: Any = comma_separated(holdout) if "," in holdout else holdout
    if holdout.replace(".", "", 1).isdecimal() and holdout not in history.games:
        held_out = float(holdout)
    groups, comparisons = roles_to_fit(history, roles, together), []
    files = checked_outputs(out, report, list(groups))
    arguments, listed = fit_arguments(options), []
    for role, members in groups.items():
        comparisons.append(estimation.compare(history, members, holdout=held_out, foregone=rule, **arguments))
        if not as_json:
            click.echo(comparisons[-1].summary() + "\n")
        if out:
            click.echo(f"Saving {files[role]}", err=True)
            comparisons[-1].save(files[role])
        results = comparisons[-1].recovery(recovery).run() if recovery else None
        if as_json:
            wins = {"recovery": results.wins.dropna().to_dict("index")} if results else {}
            listed.append(comparisons[-1].to_dict() | wins)
        elif results:
            click.echo(f"{results!r}\n")
    if as_json:
        click.echo(json.dumps(listed, indent=1, allow_nan=False))
    if report:
        from ewa_lab.result_reports import write_comparison_report

        click.echo(f"Writing {report}", err=True)
        write_comparison_report(report, comparisons, history, command_line())
