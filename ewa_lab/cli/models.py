"""ewa models: the library of theories. Also how every command reads a model's name."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ewa_lab.cli.command import Command

if TYPE_CHECKING:
    from ewa_agents import Learner


@click.command("models", cls=Command)
@click.argument("name", required=False, metavar="[MODEL]")
def models(name: str | None) -> None:
    """List the theories of learning, or show one with its parameters.

    MODEL is a name such as ewa+habit, or a class of your own as my_rules.py:TwoRates.
    """
    from ewa_agents import learner_class

    click.echo("\n".join(_library() if name is None else _details(learner_class(read_model(name)))))


def read_model(text: str) -> Any:
    """A name as it is, or for FILE.py:Class, with any add-ons after it, the class. That runs the file."""
    if not (found := re.fullmatch(r"(.+\.py)(?::(\w*)((?:\+.+)?))?", text.strip(), re.IGNORECASE)):
        return text
    import runpy
    import sys
    import traceback

    from ewa_agents import Learner, learner_class
    from games.inputs import note_input
    from games.names import pick

    if not (path := Path(found[1]).expanduser()).is_file():
        raise ValueError(f"There is no file {path}. Name a class as my_rules.py:TwoRates.")
    note_input(path)
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        defined = runpy.run_path(str(path), run_name="user_theories")
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise ValueError(f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from error
    classes = {name: one for name, one in defined.items() if isinstance(one, type) and issubclass(one, Learner)}
    own = {name: one for name, one in classes.items() if not one.__module__.startswith("ewa_agents.")}
    if not own:
        raise ValueError(f"{path} defines no subclass of Learner. Write one as docs/tutorial/your-own-theory.md shows.")
    name = pick(found[2] or (next(iter(own)) if len(own) == 1 else ""), own, f"class in {path}")
    return learner_class(own[name], *(found[3] or "").split("+")[1:])


def _library() -> Iterator[str]:
    from ewa_agents.learners.library import ADD_ONS, LEARNERS, SCRIPTS

    for title, sign, listed in (
        ("Learners", "", LEARNERS),
        ("Add-ons, as in ewa+habit+tremble", "+", ADD_ONS),
        ("Scripted players, for simulations", "", SCRIPTS),
    ):
        yield title
        for name, learner in listed.items():
            yield textwrap.fill(
                _summary(learner), 118, initial_indent=f"  {sign + name:26}", subsequent_indent=" " * 28
            )
        yield ""
    yield "For a model's parameters and source: ewa models NAME"


def _details(learner: "type[Learner]") -> Iterator[str]:
    from ewa_agents.learners.library import ADD_ONS, keywords_of

    yield f"{learner.model_name}: {_summary(learner)}"
    add_ons = [ADD_ONS[name] for name in learner.model_name.split("+")[1:] if name in ADD_ONS]
    yield from (f"+{one.model_name}: {_summary(one)}" for one in add_ons)
    if sources := [source for source in dict.fromkeys(one.source for one in (learner, *add_ons)) if source]:
        yield f"Source: {'; '.join(sources)}"
    yield "\nParameters" if (keywords := keywords_of(learner)) else "\nIt has no parameters."
    declared = learner.declared
    for name, parameter in keywords.items():
        if name in declared.held:
            value = f"held at {declared.held[name]:g}"
        elif twins := declared.twins(name) & declared.held.keys():
            value = f"follows from {min(twins)}"
        elif name in declared.alternatives:
            value = f"in place of {declared.alternatives[name].replaces}"
        else:
            value = "set by the game" if callable(parameter.default) else f"default {parameter.default:g}"
        each = " (one for each strategy)" * bool(parameter.per)
        yield f"  {name:17}{value:20}{parameter.describe_range().removeprefix('finite and '):17}{parameter.help}{each}"


def _summary(learner: type) -> str:
    return (learner.__doc__ or "").strip().partition("\n")[0]
