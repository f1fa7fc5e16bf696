"""The ewa command. Each subcommand imports the library only when it runs, so that --help is instant."""

import click

from ewa_lab.cli.compare import compare
from ewa_lab.cli.dashboard import dashboard
from ewa_lab.cli.demo import demo
from ewa_lab.cli.fit import fit
from ewa_lab.cli.games import games
from ewa_lab.cli.models import models
from ewa_lab.cli.replicate import replicate
from ewa_lab.cli.simulate import simulate
from ewa_lab.cli.study import study
from ewa_lab.cli.table import table


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ewa-agents")
def main() -> None:
    """A laboratory for learning in games. Start with: ewa demo"""


for command in (compare, dashboard, demo, fit, games, models, replicate, simulate, study, table):
    main.add_command(command)
