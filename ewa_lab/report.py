"""One self-contained HTML page from headings, paragraphs, tables and pictures. Every report is written here."""

import base64
import io
import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata, resources
from typing import TYPE_CHECKING

import jinja2

from estimation.results.tables import Table
from ewa_agents.runtime.writing import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    """Starts a section, and is listed at the top of the page."""

    text: str


@dataclass(frozen=True)
class Preformatted:
    """Text whose spaces and line breaks are kept, such as a printed game."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A Matplotlib figure with its caption."""

    figure: "Figure"
    caption: str

    def to_url(self) -> str:
        """The picture itself, as a data URL."""
        image = io.BytesIO()
        self.figure.savefig(image, format="svg", facecolor="white", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


Block = Heading | str | Preformatted | Table | Picture
_KINDS = (Heading, Preformatted, Table, Picture, str)


def write_report(path: str | os.PathLike[str], title: str, blocks: Iterable[Block], command: str | None = None) -> None:
    """Write the blocks in order as one HTML page. A plain string is a paragraph, and all text is escaped.

    `command` is quoted on the page as what made it.
    """
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        blocks=[(_kind(block), block) for block in blocks],
        command=command,
        version=metadata.version("ewa-agents"),
    )
    write_text(path, page)


def _kind(block: Block) -> str:
    for kind in _KINDS:
        if isinstance(block, kind):
            return kind.__name__
    raise ValueError(
        f"A report cannot hold a {type(block).__name__}. Give text, a Heading, Preformatted, Table or Picture."
    )
