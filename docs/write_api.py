"""Write reference/api.md from the public names' source, which reads the same under every version of Python."""

import ast
import inspect
from importlib import import_module
from itertools import takewhile
from pathlib import Path

PAGE = Path(__file__).parent / "reference" / "api.md"
# The names that the manual uses from each module, or None for its `__all__`.
MODULES = {
    "games": None,
    "games.catalogue": None,
    "ewa_agents": None,
    "ewa_agents.plots": None,
    "ewa_agents.published": ["centipede_clusters", "wilcox_pennies_players", "wilcox_stag_hunters"],
    "ewa_agents.transitions": ["transition_shares", "transition_tables"],
    "estimation": None,
    "estimation.plots": None,
    "ewa_lab.dashboard.launch": ["launch"],
    "ewa_lab.report": ["Heading", "Picture", "Preformatted", "write_report"],
}


def parsed(definition):
    lines, _ = inspect.getsourcelines(definition)
    return ast.parse("".join(lines)).body[0], ["", *lines]  # ast counts lines from 1


def header(node, lines):
    """A definition as it is written, up to the end of its docstring."""
    first, start = node.body[0], min(part.lineno for part in [node, *node.decorator_list])
    if ast.get_docstring(node):
        return "".join(lines[start : first.end_lineno + 1]).rstrip()
    code = [line for line in lines[start : first.lineno] if not line.lstrip().startswith("#")]
    return "".join(code).rstrip() + " ..." * isinstance(node, ast.FunctionDef)


def class_stub(cls, exported):
    """Its public fields and methods, with those that it inherits from a base that has no entry of its own."""
    fields, methods = {}, {}
    for base in takewhile(lambda base: base is cls or (is_ours(base) and base not in exported), cls.__mro__):
        node, lines = parsed(base)
        for member in node.body:
            match member:
                case ast.FunctionDef(name) if name == "__init__" or not name.startswith("_"):
                    methods.setdefault(name, header(member, lines))  # a property, and not its setter
                case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]) if not name.startswith("_"):
                    fields.setdefault(name, "".join(lines[member.lineno : member.end_lineno + 1]).rstrip())
    return "\n\n".join(filter(None, [header(*parsed(cls)), "\n".join(fields.values()), *methods.values()]))


def is_ours(cls):
    return cls.__module__.partition(".")[0] in MODULES and not cls.__name__.startswith("_")


def entry(name, value, exported):
    if not callable(value):
        return f"### `{name}`\n\nA constant `{type(value).__name__}`."
    stub = class_stub(value, exported) if inspect.isclass(value) else header(*parsed(value))
    return f"### `{name}`\n\n```py\n{stub}\n```"


def page():
    contents, sections = [], []
    for path, names in MODULES.items():
        module = import_module(path)
        names = sorted(names or module.__all__, key=str.lower)
        contents.append(f"| [`{path}`](#{path.replace('.', '')}) | {', '.join(f'`{name}`' for name in names)} |")
        values = {name: getattr(module, name) for name in names}
        entries = [entry(name, value, list(values.values())) for name, value in values.items()]
        sections += [f"## `{path}`", inspect.getdoc(module), *entries]
    introduction = "Written from the source by `python docs/write_api.py`. To change it, edit the docstrings."
    table = "\n".join(["| Import from | Names |", "|---|---|", *contents])
    return "\n\n".join(["# Public names", introduction, table, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
