"""What every subcommand shares: plain errors, progress bars, and a word when numba compiles."""

import atexit
import gc
import shlex
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

OUTPUTS = ("out", "report", "animation", "trials")


class UserError(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """A user's mistake, which the library raises as a ValueError, ends in a message and status 2.

    A file that any parameter but the `OUTPUTS` names is an input, and so is one that an input names: none is replaced.
    """

    def invoke(self, ctx: click.Context) -> Any:
        # Importing the scientific stack makes many objects and no garbage, so the collector can wait.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        _check_not_shadowed()

        from numba.core import event

        from ewa_agents.runtime.progress import show_progress
        from games.inputs import protecting_inputs

        class CompileNotice(event.Listener):
            told = False

            def on_start(self, _: event.Event) -> None:
                if not self.told:
                    self.told = True
                    click.echo("Compiling with numba for the first time. Later runs will start at once.", err=True)

            def on_end(self, _: event.Event) -> None:
                pass

        try:
            notice = event.install_listener("numba:compile", CompileNotice())
            with notice, show_progress(), protecting_inputs(_texts(ctx.params)):
                return super().invoke(ctx)
        except ValueError as error:
            raise UserError(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise UserError(f"{error}. Check the path and its permissions.") from error


def _check_not_shadowed() -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* hides the package")
        try:
            import ewa_agents  # noqa: F401
        except (ImportError, RuntimeWarning) as error:
            raise UserError(str(error)) from error


def _texts(parameters: dict[str, Any]) -> list[str | Path]:
    given = [value for name, value in parameters.items() if name not in OUTPUTS]
    values = [one for value in given for one in (value if isinstance(value, tuple) else [value])]
    return [value for value in values if isinstance(value, str | Path)]


def assignments(texts: Iterable[str], flag: str) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated flag."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise ValueError(f"{flag} takes NAME=VALUE, not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise ValueError(f"{flag} sets {name} twice, to {pairs[name]} and to {value}. Keep one.")
    return pairs


def command_line() -> str:
    """The command as typed, for a report to quote."""
    return shlex.join(["ewa", *sys.argv[1:]])


def repeated_assignments(texts: Iterable[str], flag: str) -> dict[str, list[str]]:
    """The values of each name, from NAME=VALUE pairs in which a name may come again."""
    values: dict[str, list[str]] = {}
    for text in texts:
        [(name, value)] = assignments([text], flag).items()
        values.setdefault(name, []).append(value)
    return values


def comma_separated(*texts: str) -> list[str]:
    """The items of a flag that takes a list with commas, and may be repeated."""
    return [item.strip() for text in texts for item in text.split(",")]
