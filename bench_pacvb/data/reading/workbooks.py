"""xlsx workbooks, by openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from ..._support import checks
from . import limits
from .layout import Hints, Lines, table_of
from .table import Table
from .values import Numeral, is_missing, spelling

#: The rows that hold anything, and the first cell that has a formula but no value.
Sheet = tuple[Lines, str | None]

# openpyxl tells of these only if it holds every cell in memory, merged ones too.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)'
    rb"\s*(?:<v ?/>|<v></v>)?\s*</c>"
)
_MOST_CODES = 20


def sheets_of(source: str, content: bytes, wanted: str | None) -> dict[str, Sheet]:
    """If one is `wanted`, the others are left empty."""
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    limits.check(source, size=sum(part.file_size for part in parts))
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        reader.read()
        paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return {
            sheet.title: _sheet(source, sheet, reader.archive.read(paths[sheet.title]))
            if wanted in (None, sheet.title)
            else ({}, None)
            for sheet in reader.wb.worksheets
        }


def _sheet(source: str, sheet: Any, xml: bytes) -> Sheet:
    limits.check(source, cells=xml.count(b"</c>"))
    sheet.reset_dimensions()  # the stated ones are often wrong
    rows, width, last = {}, 0, 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if filled := [cell for cell in cells if cell.value is not None and cell.data_type != "e"]:
            rows[number] = {cell.column: _text(cell.value) for cell in filled}
            width, last = max(width, filled[-1].column), number
        limits.check(source, lines=number, rows=len(rows), columns=width)
    for area in _MERGED.findall(xml):  # downwards only, or a title would look like a header
        left, top, _, bottom = range_boundaries(area.decode())
        for number in range(top + 1, min(bottom, last) + 1):
            rows.get(number, {})[left] = rows.get(top, {}).get(left, "")
    lines = {n: [row.get(column + 1, "") for column in range(width)] for n, row in rows.items()}
    formula = _UNCALCULATED.search(xml)
    return lines, formula[1].decode() if formula else None


def _text(value: object) -> str:
    return Numeral(spelling(value)) if type(value) in (int, float) else spelling(value)


def workbook_table(
    source: str, sheets: dict[str, Sheet], wanted: str | None, hints: Hints
) -> Table:
    tables = [name for name, (rows, _) in sheets.items() if len(rows) > 1 < len(rows[min(rows)])]
    if wanted is None and len(tables) > 1:
        raise ValueError(f"{source} has tables on the sheets {tables}. Choose one with --sheet.")
    name = checks.known_name("sheet", wanted or next(iter(tables or sheets), ""), sheets)
    lines, uncalculated = sheets[name]
    if uncalculated:
        raise ValueError(
            f"In {source}, the cell {uncalculated} has a formula with no stored value. Open the "
            "workbook in a spreadsheet program and save it, so that the values are stored."
        )
    table = table_of(source, lines, hints)
    texts = {name: cells for name, cells in table.cells.items() if Numeral not in map(type, cells)}
    if len(texts) < table.cells.shape[1]:  # or every cell was pasted as text
        table.kinds = {name: "codes" for name, cells in texts.items() if _are_codes(cells)}
    return table


def _are_codes(texts: Iterable[str]) -> bool:
    """A spreadsheet also stores measurements as text by accident. Those have many values."""
    cells = [text for text in texts if not is_missing(text)]
    is_padded = any(re.match(r"0\d+$", cell) for cell in cells)
    return is_padded or 0 < len(set(cells)) <= min(_MOST_CODES, len(cells) / 2)
