"""xlsx workbooks, by openpyxl."""

import io
import re
import warnings
import zipfile
from typing import Any, NamedTuple

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from ..._support import checks
from . import limits
from .layout import Hints, table_of
from .table import Table
from .values import each, is_missing, spelling

# openpyxl tells of these only if it holds every cell in memory, merged ones too.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)'
    rb"\s*(?:<v ?/>|<v></v>)?\s*</c>"
)
_MOST_CODES = 20


class Sheet(NamedTuple):
    #: The rows that hold anything, by their numbers.
    rows: dict[int, list[Any]]
    #: The first cell that has a formula but no value.
    uncalculated: str | None


def sheets_of(source: str, content: bytes, wanted: str | None) -> dict[str, Sheet]:
    """If one is `wanted`, the others are left empty."""
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    limits.check_bytes(source, sum(part.file_size for part in parts))
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        reader.read()
        paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return {
            sheet.title: _sheet(source, sheet, reader.archive.read(paths[sheet.title]))
            if wanted in (None, sheet.title)
            else Sheet({}, None)
            for sheet in reader.wb.worksheets
        }


def _sheet(source: str, sheet: Any, xml: bytes) -> Sheet:
    limits.check_cells(source, xml.count(b"</c>"))
    sheet.reset_dimensions()  # the stated ones are often wrong
    rows, width = {}, 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        values = [None if cell.data_type == "e" else cell.value for cell in cells]
        while values and values[-1] is None:
            values.pop()
        if values:
            rows[number], width = values, max(width, len(values))
        limits.check_lines(source, number)
        limits.check_shape(source, len(rows), width)
    rows = {number: values + [None] * (width - len(values)) for number, values in rows.items()}
    last = max(rows, default=0)
    for area in _MERGED.findall(xml):  # downwards only, or a title would look like a header
        left, top, _, bottom = range_boundaries(area.decode())
        for number in range(top + 1, min(bottom, last) + 1):
            if top in rows and number in rows and left <= width:
                rows[number][left - 1] = rows[top][left - 1]
    formula = _UNCALCULATED.search(xml)
    return Sheet(rows, formula[1].decode() if formula else None)


def workbook_table(
    source: str, sheets: dict[str, Sheet], wanted: str | None, hints: Hints
) -> Table:
    tables = [name for name, (rows, _) in sheets.items() if len(rows) > 1 < len(rows[min(rows)])]
    if wanted is None and len(tables) > 1:
        raise ValueError(f"{source} has tables on the sheets {tables}. Choose one with --sheet.")
    name = checks.known_name("sheet", wanted or next(iter(tables or sheets), ""), sheets)
    rows, uncalculated = sheets[name]
    if uncalculated:
        raise ValueError(
            f"In {source}, the cell {uncalculated} has a formula with no stored value. Open the "
            "workbook in a spreadsheet program and save it, so that the values are stored."
        )
    table = table_of(source, {n: list(map(spelling, row)) for n, row in rows.items()}, hints)
    numbers = {cell for n in table.cells.index for cell in rows[n] if type(cell) in (int, float)}
    table.typed_numbers = frozenset(map(spelling, numbers))
    if numbers:  # or every cell was pasted as text, and its type says nothing
        for name, position in zip(table.names, table.positions, strict=True):
            if all(isinstance(rows[n][position], str | None) for n in table.cells.index):
                table.text |= {name} if _holds_codes(table, name) else set()
    return table


def _holds_codes(table: Table, name: str) -> bool:
    """A spreadsheet also stores measurements as text by accident. Those have many values."""
    cells = table.written(name)
    cells = cells[~each(cells, is_missing)]
    is_padded = any(re.match(r"0\d+$", cell) for cell in cells)
    return is_padded or 0 < len(set(cells)) <= min(_MOST_CODES, len(cells) / 2)
