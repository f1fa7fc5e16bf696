"""ewa fit: estimates from a file of choices."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ewa_lab.cli.command import Command, assignments, comma_separated, command_line, repeated_assignments
from ewa_lab.cli.data_options import data_options
from ewa_lab.cli.models import read_model
from ewa_lab.cli.outputs import checked_outputs, output_options

if TYPE_CHECKING:
    from ewa_agents.history.history import History


@click.command(cls=Command)
@data_options
@click.option("--role", "roles", multiple=True, help="The role to fit. By default each role that has data.")
@click.option("--together", is_flag=True, help="Fit the roles in one model, with shared parameters.")
@click.option(
    "--model",
    default="ewa",
    show_default=True,
    help="A name from `ewa models`, or a class as my_rules.py:TwoRates. A list, for a mixture of theories.",
)
@click.option(
    "--estimator",
    default="auto",
    show_default=True,
    help="Or mixed, pooled, lognormal, random-effects, random-coefficients, latent-class, individual.",
)
@click.option("--foregone", default="average", show_default=True, help="Or last, clairvoyant. A list, for classes.")
@click.option(
    "--initial",
    default="free",
    show_default=True,
    help="Or equal, first-period, beliefs, cognitive-hierarchy[:TAU], or 12,0,…",
)
@click.option("--periods", metavar="FIRST-LAST", help="The periods to score, counting from 1.")
@click.option("--fix", multiple=True, metavar="NAME=VALUE", help="Hold a parameter, as in n0=0.")
@click.option("--bounds", multiple=True, metavar="NAME=LOW,HIGH", help="Change a parameter's range.")
@click.option("--by", multiple=True, metavar="NAME", help="A parameter that differs between treatments.")
@click.option("--carry", metavar="SHARE", help="How much learning passes into a new part: 0 to 1, or free.")
@click.option(
    "--covariate",
    "covariates",
    multiple=True,
    metavar="NAME=COLUMNS",
    help="What moves a parameter, as in lam=age,sex.",
)
@click.option("--vary", multiple=True, metavar="NAME", help="A random coefficient.")
@click.option("--correlated", is_flag=True, help="Let the random coefficients be correlated.")
@click.option("--smooth/--no-smooth", default=None, help="Curves over numbered strategies.  [default: auto's choice]")
@click.option("--classes", type=int, help="The number of latent classes.  [default: 2]")
@click.option("--nodes", type=int, help="Fixed Gauss-Hermite nodes, in place of adaptive integration.")
@click.option("--starts", type=int, help="How many starts the search makes.")
@click.option("--test-equal", multiple=True, metavar="NAME", help="Test whether it differs between treatments.")
@click.option("--intervals", is_flag=True, help="Add 95% profile-likelihood intervals for every parameter.")
@click.option("--robustness", is_flag=True, help="Refit with +habit, +reference and +bias, and tabulate the estimates.")
@click.option("--trials", type=click.Path(path_type=Path), help="Write each trial's regressors to this .csv file.")
@output_options
def fit(
    history: "History",
    roles: tuple[str, ...],
    together: bool,
    test_equal: tuple[str, ...],
    intervals: bool,
    robustness: bool,
    trials: Path | None,
    as_json: bool,
    out: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Fit a learning model to simulated or laboratory data."""
    from dataclasses import asdict

    import pandas as pd

    import estimation
    from estimation.results.tables import Table
    from ewa_agents.runtime.writing import write_csv

    groups = roles_to_fit(history, roles, together)
    files = checked_outputs(out, report, list(groups), trials)
    arguments, listed, results = fit_arguments(options), [], []
    for role, members in groups.items():
        results.append(result := estimation.fit(history, members, **arguments))
        ends = result.conf_int() if intervals else None
        tests = [result.test_equal(name) for name in comma_separated(*test_equal)]
        refits = [result.robustness()] if robustness else []
        if as_json:
            rows = {"robustness": json.loads(refits[0].to_frame().to_json(orient="index"))} if refits else {}
            listed.append(result.to_dict() | {"tests": [asdict(test) for test in tests]} | rows)
        else:
            table = [] if ends is None else [Table(ends.attrs["method"], ends).to_text()]
            click.echo("\n\n".join([result.summary(), *table, *map(repr, [*tests, *refits])]) + "\n")
        if out:
            click.echo(f"Saving {files[role]}", err=True)
            result.save(files[role])
    if trials:
        click.echo(f"Saving {trials}", err=True)
        write_csv(trials, pd.concat([result.trials() for result in results]))
    if as_json:
        click.echo(json.dumps(listed, indent=1, allow_nan=False))
    if report:
        from ewa_lab.result_reports import write_fit_report

        click.echo(f"Writing {report}", err=True)
        write_fit_report(report, results, history, command_line())


def roles_to_fit(history: "History", roles: tuple[str, ...], together: bool) -> dict[str, list[str]]:
    """The roles of each fit, under the name that its file takes."""
    chosen = [history.pick_role(role) for role in roles or history.roles_with_data or (None,)]
    return {"+".join(chosen): chosen} if together else {role: [role] for role in chosen}


def fit_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Flags as the keywords of `estimation.fit`, which checks the values."""
    readers = {
        "foregone": comma_separated,
        "initial": lambda text: comma_separated(text) if "," in text else text,
        "periods": _periods,
        "fix": lambda texts: assignments(texts, "--fix"),
        "bounds": lambda texts: {name: re.split("[,:]", pair) for name, pair in assignments(texts, "--bounds").items()},
        "model": lambda text: [*map(read_model, comma_separated(text))] if "," in text else read_model(text),
        "models": lambda texts: [*map(read_model, comma_separated(*texts))],
        "carry": _carry,
        "covariates": _covariates,
        "by": lambda texts: comma_separated(*texts),
        "vary": lambda texts: comma_separated(*texts),
    }
    given = {name: value for name, value in options.items() if value not in (None, ())}
    return {name: readers[name](value) if name in readers else value for name, value in given.items()}


def _carry(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip().lower()


def _covariates(texts: tuple[str, ...]) -> dict[str, list[str]]:
    return {name: comma_separated(*own) for name, own in repeated_assignments(texts, "--covariate").items()}


def _periods(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*[-:,]\s*(\d+)\s*", text)):
        raise ValueError(f"--periods takes FIRST-LAST, such as 2-70, not {text!r}.")
    return int(found[1]), int(found[2])
