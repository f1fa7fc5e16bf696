"""Every page's Python blocks and `ewa` commands run, in order, in an empty folder, and print what the page shows."""

import re
import runpy
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib import pyplot

from ewa_lab.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
NUMBER = re.compile(r"(-?\d+\.\d+)")


def reads_alike(shown, printed):
    """The same words, and numbers that another processor or version of SciPy could have given."""
    shown, printed = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    numbers = pytest.approx([float(number) for number in printed[1::2]], rel=0.05, abs=0.01)
    return shown[::2] == printed[::2] and [float(number) for number in shown[1::2]] == numbers


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_the_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "tests"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setitem(sys.modules, "__main__", script := types.ModuleType("__main__"))
    for language, title, code in BLOCK.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
        elif language == "output":
            printed = capsys.readouterr().out
            for line in set(code.splitlines()) - {"", "..."}:
                assert any(reads_alike(line, other) for other in printed.splitlines()), f"{line}\nnot in\n{printed}"
        elif language == "bash":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("ewa "):
                    outcome = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                    assert outcome.exit_code == 0, f"{line}\n{outcome.output}"
    pyplot.close("all")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in LINK.findall(prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_links_every_page():
    linked = {ROOT / target for target, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert set((ROOT / "docs").rglob("*.md")) <= linked


def test_pages_named_in_code_and_lessons_exist():
    for folder in ("games", "ewa_agents", "estimation", "ewa_lab", "benchmarks", "examples", "tests"):
        for path in [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).glob("*.ipynb")]:
            for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8")):
                assert (ROOT / name).exists(), f"{path} names {name}"


def test_the_reference_of_public_names_is_current():
    writer = runpy.run_path(str(ROOT / "docs/write_api.py"))
    is_current = writer["PAGE"].read_text("utf-8") == writer["page"]()
    assert is_current, "Run: python docs/write_api.py"
