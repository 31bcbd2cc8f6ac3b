"""Past a limit a file is refused before it is expanded. Below, memory grows with its size."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest

from bench_pacvb.data.reading import limits
from bench_pacvb.data.reading.frames import frame_features
from bench_pacvb.data.reading.loading import load_file
from bench_pacvb.data.reading.reading import Reading

MB = 10**6
#: What a process may take beyond its imports.
ROOM = 80 * MB


def parquet(**columns):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), stream, store_schema=False)
    return stream.getvalue()


def workbook(far_cell=None, rows=2):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in range(rows):
        book.active.append([row, row % 2])
    if far_cell:
        book.active[far_cell] = 1
    book.save(stream)
    return stream.getvalue()


def expanding_workbook():
    stream = io.BytesIO(workbook())
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" ")
        archive.getinfo("xl/worksheets/sheet2.xml").file_size = 2 * 10**9
    return stream.getvalue()


def categories(count, rows, columns=1):
    lines = (f"c{n % count}," * columns + str(n % 2) for n in range(rows))
    return "\n".join(["a," * columns + "label", *lines]).encode()


TOO_LARGE = {
    "gzip": (lambda: gzip.compress(b"1,0\n" * (MB // 4)) * 2000, "lines, past the limit"),
    "gzip of one line": (lambda: gzip.compress(b"1" * MB) * 2000, "limit of 1 GB"),
    "Parquet text": (
        lambda: parquet(a=pa.DictionaryArray.from_arrays([0] * 20_000, ["a" * 10**5])),
        "limit of 1 GB",
    ),
    "xlsx": (expanding_workbook, "limit of 1 GB"),
    "far cell": (lambda: workbook("XFD1", rows=6200), "cells, past the limit of 100,000,000"),
    "Parquet": (lambda: parquet(a=pa.nulls(11 * MB, pa.bool_())), "11,000,000 rows"),
    "lines": (lambda: b"1\n" * (11 * MB), "11,000,000 lines"),
    "columns": (lambda: b"1," * 200_000 + b"1\n", "200,001 columns"),
    "categories": (lambda: categories(5000, 10_001), "'a' of categories has 5,000 categories"),
    "index": (lambda: b"1 1:1\n0 1000000:1\n", "1,000,000 columns"),
    "sparse ARFF": (
        lambda: b"@relation r\n" + b"@attribute a real\n" * 10_001 + b"@data\n" + b"{}\n" * 10_001,
        "cells, past the limit",
    ),
}


@pytest.fixture
def read(tmp_path):
    def load(content):
        (tmp_path / "data").write_bytes(content)
        return load_file(tmp_path / "data", Reading(), None)

    return load


def test_files_past_a_limit_are_refused_under_a_cap_on_memory(tmp_path):
    if not hasattr(psutil, "RLIMIT_AS"):
        pytest.skip("This system cannot cap a process's memory.")
    for case, (make, _) in TOO_LARGE.items():
        (tmp_path / case).write_bytes(make())
    (tmp_path / "ordinary").write_bytes(categories(10, 1000))
    # The cap is on addresses, of which threads and Arrow's own allocator reserve many unused.
    frugal = {
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "MALLOC_ARENA_MAX": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, Path(__file__).with_name("capped_reading.py"), tmp_path, str(ROOM)]
    outcomes = json.loads(subprocess.check_output(command, env=os.environ | frugal))
    for case, (_, message) in TOO_LARGE.items():
        kind, said = outcomes[case]
        assert kind == "TooLarge", (case, said)
        assert re.search(message, said), case
    assert outcomes["ordinary"][0] == "read"
    assert outcomes["with no limit"][0] == "MemoryError"


def test_each_category_counts_as_a_column(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 2000)
    assert read(categories(10, 100, columns=2)).dataset.inputs.shape == (100, 2)
    with pytest.raises(limits.TooLarge, match="each category, data reaches 2,200 cells"):
        read(categories(11, 100, columns=2))


def test_a_dataframe_has_the_same_limit_on_categories():
    with pytest.raises(limits.TooLarge, match="2,001 categories"):
        frame_features(pd.DataFrame({"a": pd.Categorical(range(2001))}))


def test_a_wide_table_is_read(read, rng):
    frame = pd.DataFrame(rng.normal(size=(6, 1000)).round(3)).add_prefix("gene")
    loaded = read(frame.assign(label=[0, 1] * 3).to_csv(index=False).encode())
    np.testing.assert_array_equal(loaded.dataset.inputs, frame)


@pytest.mark.parametrize("cut_after", [" ", " 2", " 2:", " 2:1."])
def test_libsvm_lines_of_any_length(cut_after, read):
    start = "1 1:".ljust(100_000 - len(cut_after), "0")
    assert read(f"{start} 2:1.5\n0 1:2\n".encode()).dataset.inputs.tolist() == [[0, 1.5], [2, 0]]
