"""Open a file as a `Table`. Its content tells its format, whatever its name."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

import arff
import pandas as pd
from bs4.dammit import UnicodeDammit
from sklearn.datasets import load_svmlight_file

from .. import checks
from .frames import typed_table
from .layout import Hints, delimited_table, table_of
from .table import Table, unique_names
from .values import spelling

_ARFF = re.compile(r"(?:\s*%.*\n)*\s*@relation\b", re.IGNORECASE)
_ARFF_DATE = re.compile(r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*$""", re.I | re.M)
_LIBSVM = re.compile(r"^[+-]?[\d.]+(?:[ \t]+(?:qid|\d+):[-+.\deE]+)+[ \t]*(?:#.*)?$", re.M)


def read_table(path: Path, hints: Hints, separator: str | None, sheet: str | None) -> Table:
    source = path.name
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from None
    if not content:
        raise ValueError(f"{source} is empty.")
    if content.startswith(b"PK\x03\x04"):
        return _workbook(source, content, hints, sheet)
    if content.startswith(b"PAR1"):
        return _parquet(source, content)
    text = (
        UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    )
    if "\0" in text:
        raise ValueError(
            f"{source} is not text in a known encoding, xlsx or Parquet. Save it as UTF-8 CSV."
        )
    text = io.StringIO(text.rstrip("\x1a"), newline=None).read()
    if _ARFF.match(text):
        return _arff(source, text)
    if separator is None and _LIBSVM.search(text[:100_000]):
        return _libsvm(source, text)
    return delimited_table(source, text, separator, hints)


def _workbook(source: str, content: bytes, hints: Hints, sheet: str | None) -> Table:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError, OSError, ValueError) as error:
        raise ValueError(f"{source} is an archive, but not an xlsx workbook: {error}") from None
    tables = [name for name, cells in sheets.items() if min(cells.shape) > 1]
    if sheet is None and len(tables) > 1:
        raise ValueError(f"{source} has tables on the sheets {tables}. Choose one with --sheet.")
    chosen = checks.known_name("sheet", sheet or next(iter(tables or sheets)), sheets)
    rows = sheets[chosen].map(spelling).to_numpy().tolist()
    table = table_of(source, dict(enumerate(rows, start=1)), hints)
    table.typed_numbers = frozenset(
        spelling(cell) for cell in sheets[chosen].to_numpy().ravel() if isinstance(cell, float)
    )
    return table


def _typed(source: str, frame: pd.DataFrame, nominal: set[str]) -> Table:
    return typed_table(source, frame.set_axis(unique_names(list(map(str, frame))), axis=1), nominal)


def _parquet(source: str, content: bytes) -> Table:
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (OSError, ValueError) as error:
        raise ValueError(f"{source} is not valid Parquet: {error}") from None
    frame = frame.reset_index(drop=not any(frame.index.names))
    return _typed(source, frame, set(frame.select_dtypes("category")))


def _arff(source: str, text: str) -> Table:
    """SciPy's reader has no string attributes, no sparse rows and no letters beyond ASCII."""
    try:
        read = arff.loads(_ARFF_DATE.sub(r"\1string", text))
    except (arff.ArffException, ValueError) as error:
        raise ValueError(f"{source} is not valid ARFF: {error}") from None
    frame = pd.DataFrame(read["data"], columns=[name for name, _ in read["attributes"]])
    return _typed(
        source, frame, {name for name, kind in read["attributes"] if isinstance(kind, list)}
    )


def _libsvm(source: str, text: str) -> Table:
    try:
        inputs, labels, queries = load_svmlight_file(
            io.BytesIO(text.encode()), zero_based=True, query_id=True
        )
    except ValueError as error:
        raise ValueError(f"{source} is not valid LIBSVM: {error}") from None
    first = int(0 not in inputs.indices)
    cells = pd.DataFrame(
        checks.dense(source, inputs[:, first:]),
        index=range(1, len(labels) + 1),
        columns=[f"feature {index}" for index in range(first, inputs.shape[1])],
    )
    if len(queries):
        cells["qid"] = queries.astype(str).astype(object)
    return Table(source, cells.assign(label=labels), omits_zeros=True)
