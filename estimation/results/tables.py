"""A titled table with notes, which shows itself in a terminal, in Jupyter, on a page and in LaTeX."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd

from estimation.results.latex import escape_latex


class Summary(str):
    """Text that Jupyter shows as tables."""

    html: str

    def __new__(cls, text: str, html: str = "") -> Self:
        summary = super().__new__(cls, text)
        summary.html = html
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True, eq=False)
class Table:
    """`frame`'s index labels the rows. Every label and note is plain text, and stays so in each form."""

    title: str
    frame: pd.DataFrame
    notes: Sequence[str] = ()

    def cells(self) -> pd.DataFrame:
        return self.frame.astype(object).map(format_cell)

    def to_text(self) -> str:
        return "\n\n".join(filter(None, [self.title, self.cells().to_string(index_names=False), "\n".join(self.notes)]))

    def to_html(self) -> str:
        notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
        table = self.cells().to_html(border=0, index_names=False, classes="tex2jax_ignore mathjax_ignore")
        return f'<div class="tex2jax_ignore mathjax_ignore"><h3>{html.escape(self.title)}</h3>{table}{notes}</div>'

    def to_latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        cells, levels = self.cells(), self.frame.index.nlevels
        rows = [[*[""] * levels, *cells.columns]]
        rows += [[*(label if levels > 1 else [label]), *row] for label, *row in cells.itertuples(name=None)]
        header, *body = (" & ".join(map(escape_latex, row)) + r" \\" for row in rows)
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{escape_latex(self.title)}}}",
                rf"\begin{{tabular}}{{{'l' * levels}{'r' * cells.shape[1]}}}",
                *[r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"],
                rf"\par\smallskip\footnotesize\raggedright {escape_latex(' '.join(self.notes))}",
                r"\end{table}",
            ]
        )


class ShownAsTables:
    """A result that prints, shows in Jupyter and exports to LaTeX as its tables."""

    def tables(self) -> list[Table]:
        """The tables of the summary."""
        raise NotImplementedError

    def summary(self) -> Summary:
        """The tables and their notes as text, which Jupyter shows as HTML."""
        return summarise(*self.tables())

    def to_latex(self) -> str:
        """The summary as LaTeX `table` environments, which need the booktabs package."""
        return "\n\n".join(table.to_latex() for table in self.tables())

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html


def summarise(*tables: Table) -> Summary:
    return Summary("\n\n".join(table.to_text() for table in tables), "".join(table.to_html() for table in tables))


def format_cell(value: object) -> str:
    """Three significant digits or three decimals, whichever says more. What is missing is left blank."""
    if hasattr(value, "reason") or not isinstance(value, Real):
        return "" if value is None or value is pd.NA else str(value)
    number = float(value)
    if isinstance(value, Integral):
        return str(value)
    if np.isnan(number):
        return ""
    return f"{number + 0:.3f}" if number == 0 or 0.1 <= abs(number) < 1e7 else f"{number:#.3g}"


def format_p(p_value: float) -> str:
    return "< 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"


def join_with_and(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
