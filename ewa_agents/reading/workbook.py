"""Tables in spreadsheets: the right sheet, read as it looks on the screen."""

import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from ewa_agents.reading import ztree
from ewa_agents.reading.options import Options
from ewa_agents.reading.table import MAX_TITLE_ROWS, Table, check_size, header_scores, listed, reading
from games.names import pick

_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
Cell = tuple[int, int]  # row and column, from 0


def table(path: Path, options: Options) -> Table:
    parts: dict[str, int] = {}
    if zipfile.is_zipfile(path):
        with reading(path), zipfile.ZipFile(path) as packed:
            parts = {part.filename: part.file_size for part in packed.infolist()}
        check_size(path, sum(parts.values()), "bytes")
    is_xlsx, is_opendocument = "xl/workbook.xml" in parts, "content.xml" in parts
    with reading(path, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = book.sheet_names if options.sheet is None else [pick(options.sheet, book.sheet_names, "sheet")]
    with reading(path, CalamineError):
        opened = {name: book.get_sheet_by_name(name, load_merged_cells=not is_opendocument) for name in names}
        sheets = {name: _cells(sheet) for name, sheet in opened.items()}
    scores = {name: header_scores(rows[:MAX_TITLE_ROWS], options) for name, rows in sheets.items()}
    best = max(names, key=lambda name: max(scores[name]))
    if len(rivals := [name for name in names if max(scores[name]) >= min(max(scores[best]), 3)]) > 1:
        raise ValueError(f"The data of {path} could be on any of the sheets {listed(rivals)}. Pick one: --sheet NAME.")
    rows, top = sheets[best], int(np.argmax(scores[best]))
    if ztree.is_output(rows):
        return ztree.subjects_table(str(path), rows, options)
    cells = np.array(rows, object)
    merged = _merged_in_opendocument(path, best) if is_opendocument else opened[best].merged_cell_ranges
    for (first, left), (last, right) in merged:
        if top < first < len(cells) and left < cells.shape[1]:
            cells[first : last + 1, left : right + 1] = cells[first, left]
    frame = pd.DataFrame(cells[top + 1 :], index=range(top + 2, len(cells) + 1), dtype=object)

    def load(positions: list[int]) -> pd.DataFrame:
        if is_xlsx and frame[positions].isna().any(axis=None):
            _check_formulas_have_values(path, best, frame[positions], top + 2)
        return frame[positions]

    return Table(str(path), ["" if title is None else str(title) for title in rows[top]], load)


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """None is a cell with no value. An error such as #REF! stays in sight, so that it is no missing choice."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    return [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows] or [[]]


def _merged_in_opendocument(path: Path, sheet: str) -> Iterator[tuple[Cell, Cell]]:
    """The first and last cell of each merged range. Calamine finds these only in Excel's files."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODF_TABLE}number-{what}", 1))

    with reading(path, ElementTree.ParseError), zipfile.ZipFile(path) as packed:
        if b"-spanned" not in (content := packed.read("content.xml")):
            return
        tables = ElementTree.fromstring(content).iter(f"{_ODF_TABLE}table")
        rows = (
            row for one in tables if one.get(f"{_ODF_TABLE}name") == sheet for row in one.iter(f"{_ODF_TABLE}table-row")
        )
        top = 0
        for row in rows:
            left = 0
            for cell in row:
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    yield (top, left), (top + height - 1, left + width - 1)
                left += count(cell, "columns-repeated")
            top += count(row, "rows-repeated")


def _check_formulas_have_values(path: Path, sheet: str, values: pd.DataFrame, first_row: int) -> None:
    """A library that writes a formula does not compute it, and Calamine cannot tell such a cell from an empty one."""
    from openpyxl import load_workbook

    blank = values.isna()
    with reading(path), path.open("rb") as file, closing(load_workbook(file, read_only=True)) as book:
        rows = book[sheet].iter_rows(min_row=first_row, max_row=values.index[-1], max_col=values.columns.max() + 1)
        formulas = (row[place] for row in rows for place in values.columns if row[place].data_type == "f")
        uncomputed = next((cell for cell in formulas if blank.at[cell.row, cell.column - 1]), None)
    if uncomputed is not None:
        raise ValueError(
            f"{path}, row {uncomputed.row}: the cell {uncomputed.coordinate} is a formula whose value was never "
            "stored. Open the workbook in a spreadsheet program, let it calculate, and save it."
        )
