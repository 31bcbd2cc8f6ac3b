"""Open a file as a `Table`. Its content tells its format, whatever its name."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from ..._support.extras import from_extra
from . import limits
from .arff_files import arff_frame
from .layout import Hints, delimited_table
from .libsvm_files import libsvm_table
from .table import Table, typed_table, unique_names
from .workbooks import sheets_of, workbook_table

_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00")
_ARFF = re.compile(r"(?:\s|%.*)*+@relation\b", re.IGNORECASE)
_LIBSVM = re.compile(r"^[ \t]*[-+.\deE]+(?:[ \t]+(?:qid|\d+):[-+.\deE]+)+[ \t]*(?:#.*)?$", re.M)
_SNIFFED_CHARACTERS = 100_000


def read_table(path: Path, hints: Hints, separator: str | None, sheet: str | None) -> Table:
    source = path.name
    with _damage_in_one_line(f"Cannot read {path}"):
        content = _expanded(path)
    if not content:
        raise ValueError(f"{source} is empty.")
    if content.startswith(b"PK\x03\x04"):
        with _damage_in_one_line(f"{source} is not an xlsx workbook, or it is damaged"):
            sheets = sheets_of(source, content, sheet)
        return workbook_table(source, sheets, sheet, hints)
    if content.startswith(b"PAR1"):
        from_extra("pyarrow.parquet", "parquet", f"{source} is Parquet, which")
        with _damage_in_one_line(f"{source} is not valid Parquet"):
            return typed_table(source, *_parquet(source, content))
    if _STATA.match(content):
        with _damage_in_one_line(f"{source} is not a valid Stata file"):
            return typed_table(source, pd.read_stata(io.BytesIO(content)))
    encodings = ["utf-8", "cp1252", "latin-1"]
    text = UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""
    if "\0" in text:
        raise ValueError(
            f"{source} is not text in a known encoding, xlsx, Parquet or Stata. "
            "Save it as UTF-8 CSV."
        )
    text = text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    limits.check(source, lines=text.count("\n"))
    if _ARFF.match(text):
        with _damage_in_one_line(f"{source} is not valid ARFF"):
            return typed_table(source, *arff_frame(source, text))
    # A long line is cut, so its last pair may be half a pair.
    start = text[:_SNIFFED_CHARACTERS]
    if separator is None and _LIBSVM.search(start if start == text else start.rsplit(" ", 1)[0]):
        with _damage_in_one_line(f"{source} is not valid LIBSVM"):
            return libsvm_table(source, text)
    return delimited_table(source, text, separator, hints)


@contextmanager
def _damage_in_one_line(complaint: str) -> Iterator[None]:
    """A library's reader may meet damaged bytes with any kind of error."""
    try:
        yield
    except limits.TooLarge:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ValueError(f"{complaint}: {' '.join(cause.split())[:200].rstrip('.')}.") from None


def _expanded(path: Path) -> bytes:
    limits.check(path.name, size=path.stat().st_size)
    with path.open("rb") as stream:  # a pipe has no size
        content = b"".join(_chunks(path.name, stream))
    if not content.startswith(b"\x1f\x8b"):
        return content
    with gzip.open(io.BytesIO(content)) as expanding:  # a first pass, which keeps nothing
        for lines in accumulate(chunk.count(b"\n") for chunk in _chunks(path.name, expanding)):
            limits.check(path.name, lines=lines)
    return gzip.decompress(content)


def _chunks(source: str, stream: io.BufferedIOBase) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(2**24):
        limits.check(source, size=(size := size + len(chunk)))
        yield chunk


def _parquet(source: str, content: bytes) -> tuple[pd.DataFrame, list[str]]:
    """Also gives the columns that have a list of categories."""
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    schema, groups = file.schema_arrow, map(file.metadata.row_group, range(file.num_row_groups))
    parts = [group.column(index) for group in groups for index in range(group.num_columns)]
    limits.check(source, rows=file.metadata.num_rows, columns=len(schema))
    limits.check(source, size=sum(part.total_uncompressed_size for part in parts))
    limits.check(source, size=8 * sum(part.num_values for part in parts))  # a cell may be a list
    # As a dictionary, a text is kept once however many rows have it.
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content), read_dictionary=schema.names)
    frame = file.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    saved = schema.pandas_metadata or {"columns": [], "index_columns": []}
    listed = {field.name for field in schema if pyarrow.types.is_dictionary(field.type)} | {
        each["field_name"] for each in saved["columns"] if each["pandas_type"] == "categorical"
    }
    # pandas writes its index last, where the label is expected.
    names = sorted(frame, key=lambda name: name not in saved["index_columns"])
    names = [name for name in names if not name.startswith("__index_level_")]
    own = dict(zip(names, unique_names(names), strict=True))
    return frame[names].rename(columns=own), [own[name] for name in names if name in listed]
