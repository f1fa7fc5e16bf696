"""The table for a paper: several fits side by side, as LaTeX, HTML and CSV."""

import html
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimation.inference.standard_errors import FIXED
from estimation.results.fit_result import FitResult
from estimation.results.latex import escape_latex
from estimation.results.paper_wording import estimator_of, is_per_strategy, notes_for, symbol_of
from estimation.specification.covariates import owner_of
from ewa_agents.learners.hints import base_name
from ewa_agents.runtime.writing import write_csv, write_text
from games.names import pick, whole_number

ENDINGS = (".tex", ".html", ".csv")
_SPREADS = {"errors": ["std_error"], "intervals": ["lower", "upper"]}


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable:
    """What `paper_table` returns: several fits side by side. Labels and notes are escaped for each format.

    estimates: for each column's heading, a row per parameter with its estimate, its error or interval, and its flag.
    labels: each parameter's label, in the order of the rows.
    facts: the rows below the estimates, such as the numbers of subjects, with a column for each heading.
    """

    title: str
    estimates: Mapping[str, pd.DataFrame]
    labels: Mapping[str, str]
    facts: pd.DataFrame
    notes: Sequence[str]
    digits: int

    def to_frame(self) -> pd.DataFrame:
        """The table with every number unrounded and in a cell of its own."""
        columns = {"label": pd.Series({**self.labels, **{fact: fact for fact in self.facts.index}})}
        for heading, own in self.estimates.items():
            columns[heading] = pd.concat([own["estimate"].astype(object), self.facts[heading]])
            columns |= {f"{heading} {name}": own[name] for name in own.columns.drop("estimate")}
        return pd.DataFrame(columns, columns["label"].index).rename_axis("parameter")

    def to_latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        header, estimates, facts = (
            [" & ".join(map(escape_latex, row)) + r" \\" for row in block] for block in self._blocks()
        )
        estimates[1:-1:2] = [row + r" \addlinespace[2pt]" for row in estimates[1:-1:2]]
        return "\n".join(
            [
                r"\begin{table}[htbp]\centering",
                rf"\caption{{{escape_latex(self.title)}}}",
                rf"\begin{{tabular}}{{l{'c' * len(self.estimates)}}}",
                *[r"\toprule", *header, r"\midrule", *estimates, r"\midrule", *facts, r"\bottomrule"],
                r"\end{tabular}",
                r"\par\smallskip\begin{minipage}{\linewidth}\footnotesize",
                rf"\emph{{Notes:}} {escape_latex(' '.join(self.notes))}",
                r"\end{minipage}",
                r"\end{table}",
            ]
        )

    def to_html(self) -> str:
        """The table as HTML with inline styles, so that it can be pasted into a word processor."""
        blocks = []
        for block, tag in zip(self._blocks(), ("th", "td", "td"), strict=True):
            rows = "".join(
                f'<tr><th style="text-align:left;font-weight:normal">{html.escape(label)}</th>'
                + "".join(f'<{tag} style="text-align:center;padding:0 1em">{html.escape(c)}</{tag}>' for c in cells)
                + "</tr>\n"
                for label, *cells in block
            )
            section = "thead" if tag == "th" else "tbody"
            blocks.append(f'<{section} style="border-top:1px solid;border-bottom:1px solid">\n{rows}</{section}>')
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table style="border-collapse:collapse">\n'
            f"<caption>{html.escape(self.title)}</caption>\n{''.join(blocks)}</table>\n"
            f'<p style="font-size:smaller;max-width:50em"><em>Notes:</em> {html.escape(" ".join(self.notes))}</p></div>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table to a `.tex`, `.html` or `.csv` file."""
        match pick(Path(path).suffix, ENDINGS, "ending for a table"):
            case ".tex":
                write_text(path, self.to_latex() + "\n")
            case ".html":
                head = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{html.escape(self.title)}</title>'
                write_text(path, f"{head}\n{self.to_html()}\n")
            case _:
                notes = pd.DataFrame({"parameter": ["Notes"], "label": " ".join(self.notes)})
                write_csv(path, pd.concat([self.to_frame().reset_index(), notes]))

    def __repr__(self) -> str:
        blocks = self._blocks()
        first, *widths = (max(map(len, column)) for column in zip(*(r for block in blocks for r in block), strict=True))
        lines = [self.title, rule := "─" * (first + sum(widths) + 3 * len(widths))]
        for block in blocks:
            for label, *cells in block:
                lines.append("   ".join([label.ljust(first), *map(str.center, cells, widths)]).rstrip())
            lines.append(rule)
        return "\n".join([*lines, f"Notes: {' '.join(self.notes)}"])

    def _repr_html_(self) -> str:
        return self.to_html()

    def _blocks(self) -> list[list[list[str]]]:
        """The rows of the header, the estimates and the facts."""
        estimates = []
        for name, label in self.labels.items():
            cells = [self._cells(own.loc[name]) if name in own.index else ("", "") for own in self.estimates.values()]
            estimates += [[label, *(above for above, _ in cells)], ["", *(below for _, below in cells)]]
        facts = [[fact, *map(_fact, values)] for fact, *values in self.facts.itertuples()]
        return [[["", *self.estimates]], estimates, facts]

    def _cells(self, row: pd.Series) -> tuple[str, str]:
        estimate, *spread = (_number(value, self.digits) for value in row.drop("flag"))
        if not all(spread):
            return estimate, f"({row['flag']})" if row["flag"] else ""
        return estimate, f"({spread[0]})" if len(spread) == 1 else f"[{', '.join(spread)}]"


def paper_table(
    fits: FitResult | Sequence[FitResult] | Mapping[str, FitResult],
    show: str = "errors",
    *,
    level: float = 0.95,
    parameters: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    title: str = "Estimates of the learning models",
    digits: int = 3,
) -> PaperTable:
    """A table for a paper, with fits side by side. It prints, shows in Jupyter, and saves as LaTeX, HTML or CSV.

    fits: {heading: fit}, or a list, whose columns are numbered.
    show: "errors", or "intervals" for profile-likelihood intervals at this `level`.
    parameters: those to show, in order, or "all". `delta` stands for its spread, covariates and treatments too. By
        default all but those with a value per strategy, such as initial attractions.
    labels: {parameter: label}, in place of its symbol.
    digits: the number of decimals. A small number gets more.
    """
    show, digits = pick(show, _SPREADS, "value of show"), whole_number(digits, "digits")
    listed: Any = [fits] if isinstance(fits, FitResult) or not isinstance(fits, Iterable) else fits
    pairs = listed.items() if isinstance(listed, Mapping) else ((f"({k})", one) for k, one in enumerate(listed, 1))
    columns = {str(heading): fit for heading, fit in pairs}
    if not columns or not all(isinstance(fit, FitResult) for fit in columns.values()):
        raise ValueError("A table needs the results of `fit` or `load_result`: one, a list, or {heading: result}.")
    if taken := columns.keys() & {"parameter", "label"}:
        raise ValueError(f"The table has a column {taken.pop()!r} of its own. Choose another heading.")
    names = _rows(list(columns.values()), parameters)
    # Intervals come first, because a profile may move a fit to a higher maximum.
    estimates = {heading: _estimates(heading, fit, names, show, level) for heading, fit in columns.items()}
    symbols = {name: symbol_of(name, columns.values()) for name in names}
    symbols |= {pick(name, names, "row of the table"): str(label) for name, label in (labels or {}).items()}
    notes = notes_for(columns, names, level if show == "intervals" else None)
    return PaperTable(str(title), estimates, symbols, _facts(columns), notes, digits)


def _rows(fits: Sequence[FitResult], wanted: str | Sequence[str] | None) -> list[str]:
    """Each parameter's treatments, covariates and spread follow it."""
    names = list(dict.fromkeys(name for fit in fits for name in fit.params))
    stems = list(dict.fromkeys(map(owner_of, names)))
    names.sort(key=lambda name: (stems.index(owner_of(name)), base_name(name).endswith("_sd"), ":" in name))
    if wanted is None or wanted == "all":
        return [name for name in names if wanted or not is_per_strategy(name, fits)]
    chosen = [pick(one, dict.fromkeys([*stems, *names]), "parameter") for one in np.atleast_1d(wanted).tolist()]
    return list(dict.fromkeys(name for one in chosen for name in names if one in (name, owner_of(name))))


def _estimates(heading: str, fit: FitResult, names: Sequence[str], show: str, level: float) -> pd.DataFrame:
    own = [name for name in names if name in fit.params]
    ends = pd.DataFrame()
    if show == "intervals":
        free = [name for name in own if fit.flags.get(name) != FIXED]
        if fit.maximum is None and not all((name, level) in fit.intervals for name in free):
            raise ValueError(
                f"The fit {heading} was saved without its {level:.0%} intervals. Save it again after conf_int(), "
                "or with `ewa fit --intervals`, or show its standard errors."
            )
        ends = fit.conf_int(level, free)
    frame = fit.to_frame()
    frame.loc[frame["flag"] != "", "std_error"] = np.nan
    return frame.join(ends).loc[own, ["estimate", *_SPREADS[show], "flag"]]


def _facts(fits: Mapping[str, FitResult]) -> pd.DataFrame:
    def facts(fit: FitResult) -> Iterator[tuple[str, Any]]:
        yield "Model", re.sub(r"\bewa\b", "EWA", fit.specification.model)
        yield "Estimator", estimator_of(fit)
        yield "Role", fit.role
        yield from {"Subjects": fit.n_subjects, "Choices": fit.n_choices, "Clusters": fit.errors.clusters}.items()
        yield from {"Parameters": fit.n_parameters, "Log likelihood": fit.log_likelihood}.items()
        yield from {"AIC": fit.aic, "BIC": fit.bic}.items()

    frame = pd.DataFrame({heading: pd.Series(dict(facts(fit)), dtype=object) for heading, fit in fits.items()})
    return frame.drop("Role") if set(frame.loc["Role"]) == {"player"} else frame


def _fact(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return (f"{value:,.1f}" if isinstance(value, float) else f"{value:,}").replace("-", "−")


def _number(value: float, digits: int) -> str:
    """`digits` decimals, or as many as show two significant digits, up to three more."""
    if np.isnan(value):
        return ""
    needed = 1 - int(np.floor(np.log10(abs(value)))) if 10.0 ** -(digits + 2) <= abs(value) < np.inf else 0
    text = f"{value:z.{max(digits, needed)}f}" if abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("inf", "∞")
