"""The lessons run from top to bottom, and read well as they are stored."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "examples").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def pictures_in(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


def check_clean(notebook):
    for output in outputs_of(notebook):
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr", output["text"]
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"(^|\s)/\w+/|\b[A-Z]:\\", text), "a path of the machine that ran it"


def test_the_class_plan_links_every_lesson():
    plan = (Path(__file__).parents[1] / "docs/how-to/teaching.md").read_text(encoding="utf-8")
    assert sorted(set(re.findall(r"examples/([\w-]+\.ipynb)", plan))) == [path.name for path in NOTEBOOKS] != []


@each_notebook
def test_a_lesson_is_stored_with_small_clean_outputs(path):
    notebook = json.loads(path.read_bytes())
    check_clean(notebook)
    assert pictures_in(notebook) > 0
    assert path.stat().st_size < 300_000


@pytest.mark.slow
@each_notebook
def test_a_lesson_runs(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = pictures_in(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    check_clean(notebook)
    assert pictures_in(notebook) == stored
    assert not list(tmp_path.iterdir())
