"""A file as people save it reads as a clean one does, or stops with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from bench_pacvb.data.reading.loading import load_alike, load_file
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.data.reading.values import number_in
from bench_pacvb.data.scaling import Scaling

CLEAN = "größe,dose,town,sick\n1.5,1200,Köln,yes\n-0.25,,Bonn,no\n3,7.125,,no\n2,40,Köln,yes\n"
INPUTS = [[1.5, 1200, 1], [-0.25, np.nan, 0], [3, 7.125, np.nan], [2, 40, 1]]
LINES = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def load(content, task=None, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(path, Reading(**options), task)

    return load


def assert_clean(loaded):
    np.testing.assert_array_equal(loaded.dataset.inputs, INPUTS)
    assert loaded.dataset.labels.tolist() == [1, -1, -1, 1]
    assert loaded.dataset.categorical == (2,)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Latin-1": CLEAN.encode("latin-1"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trial 7, spring\n\n" + CLEAN,
    "padded title": "Trial 7;;;\n;;;\n" + GERMAN,
    "title with a comma": "Trial 7, 2024, spring\n" + CLEAN,
    "title in two cells": "Exported:,2024-01-01,,\n" + CLEAN,
    "comment": "# made by a, b\n" + CLEAN,
    "blank rows": CLEAN.replace("no\n", "no\n\n,,,\n"),
    "question marks": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ", NA ,"),
    "case and spaces": CLEAN.replace("yes", " YES ", 1).replace("Köln", "köln ", 1),
    "no header": "\n".join(LINES[1:]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "write.csv": "\n".join(f'"{number or ""}",{line}' for number, line in enumerate(LINES)),
    "write.table": "\n".join([LINES[0], *(f"r{n},{line}" for n, line in enumerate(LINES[1:]))]),
    "id column": "\n".join(f"{n * 7 or 'patient_id'},{line}" for n, line in enumerate(LINES)),
    "ARFF": "% note\n@RELATION r\n@attribute 'größe' real\n@attribute dose numeric\n"
    "@attribute town string\n@attribute sick {yes, no}\n@data\n"
    + "\n".join(LINES[1:]).replace(",,", ",?,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(form, read):
    assert_clean(read(FORMS[form]))


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_workbooks_and_parquet(kind, read, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    table, path = pd.read_csv(tmp_path / "clean.csv"), tmp_path / f"saved.{kind}"
    if kind == "parquet":
        table.to_parquet(path)
    else:
        with pd.ExcelWriter(path) as book:
            table.to_excel(book, sheet_name="first", index=False, startrow=2, startcol=1)
            table[:2].to_excel(book, sheet_name="second")
        with pytest.raises(ValueError, match="--sheet"):
            read(path.read_bytes())
    assert_clean(read(path.read_bytes(), sheet="first"))


def test_libsvm_and_a_test_file_with_fewer_features(read, tmp_path):
    loaded = read("+1 1:0.5 3:2\n-1 2:-1 # note\n-1\n")
    assert loaded.dataset.inputs.tolist() == [[0.5, 0, 2], [0, -1, 0], [0, 0, 0]]
    (tmp_path / "test").write_text("1 1:4\n")
    later = load_alike(tmp_path / "test", Reading(), loaded.schema).dataset
    assert (later.inputs.tolist(), later.labels.tolist()) == ([[4, 0, 0]], [1])


@pytest.mark.parametrize("separator", [",", "\t", ";", "::"])
@pytest.mark.parametrize("header", [[], [["user", "film", "rating", "when"]]])
def test_ratings_take_any_ids(separator, header, read):
    rows = [
        ["u9", "007", "4", "1"],
        ["u1", "7", "2", "2"],
        ["u9", "7", "5", "3"],
        ["U9", "007", "1", "4"],
    ]
    text = "\n".join(separator.join(row) for row in [*header, *rows])
    dataset = read(text, None if header or separator == "::" else "entries").dataset
    assert [part.tolist() for part in dataset.inputs] == [[0, 1, 0, 2], [0, 1, 1, 0]]
    assert dataset.labels.tolist() == [4, 2, 5, 1]


def test_what_was_assumed_is_said_and_can_be_overruled(read):
    rows = [f"{1000 + 37 * n},{n % 3},name {n},{2 + 2 * (n % 2)}" for n in range(30)]
    loaded = read("\n".join(rows))
    notes = " ".join(loaded.notes)
    for said in ("no header", "last column", "identifiers: 'column 1', 'column 3'", "class is '4'"):
        assert said in notes
    assert loaded.dataset.inputs.shape == (30, 1)
    loaded = read("\n".join(rows), label=2, positive=[0, 2], keep=1, text=4)
    assert loaded.schema.classes == ("1", "0 or 2")
    assert [feature.categories for feature in loaded.schema.features] == [None, ["2", "4"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("no\n", "maybe\n", 1), "3 classes .* --positive"),
        (CLEAN.replace("no", "yes"), "1 classes .* --label"),
        (CLEAN.replace("no\n", "\n", 1), "line 3 .* label is missing.* --drop-unlabelled"),
        (CLEAN.replace("-0.25", "O.25"), "line 3 has 'O.25' in the column 'größe'.* --text"),
        (CLEAN.replace("1200", "inf"), "line 2 .* finite"),
        (CLEAN.replace("3,7.125,", "3,"), "line 4 has 3 cells where most lines have 4"),
        (CLEAN + "Total,5\n", "line 6 has 2 cells"),
        ("1,x,0\n" + "1,2,0\n3,4,1\n" * 3, "line 1 has 'x'"),
        ("a;b\n1,200;0\n3,400;1\n", "'3,400' may mark decimals or thousands.* --decimal"),
        (CLEAN.replace("Köln", '"Köln'), "a quote opens on line 2"),
        ("w,y\n" + "".join(f"{n}.5 kg,{n % 2}\n" for n in range(30)), "a number with a unit"),
        (LINES[0], "a header but no rows"),
        ("a\n1\n2\n", "one column only"),
        ("", "is empty"),
        (b"\x00\x01\x02\x03", "not text"),
        (b"\x1f\x8b\x08broken", "Cannot read"),
        (b"PK\x03\x04broken", "not an xlsx"),
        (b"PAR1broken", "not valid Parquet"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "not valid ARFF"),
    ],
)
def test_doubt_stops_with_the_cause_and_the_fix(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("first", ["bob,,,,yes", "<18,4,,red,yes", ",,,red,no"])
def test_an_odd_first_row_is_no_title_and_no_header(first, read):
    rows = [f"{n % 5},{n % 7},,red,{'yes' if n % 2 else 'no'}" for n in range(12)]
    loaded = read("\n".join([first, *rows]), text=1)
    assert loaded.dataset.inputs.shape == (13, 4)


@pytest.mark.parametrize(
    "header", ["growth,age,market_value,label", "customer_age,b,credit_score,c"]
)
def test_an_ordinary_table_is_not_taken_for_ratings(header, read):
    assert read(header + "\n1,2,3,0\n1,5,6,1\n").schema.task == "classes"


def test_ratings_go_by_their_names_and_years_can_be_a_header(read):
    schema = read("id,user,item,when,rating\n1,a,x,9,4\n2,a,y,8,5\n3,b,x,7,1\n", "entries").schema
    assert [*(feature.name for feature in schema.features), schema.label] == [
        "user",
        "item",
        "rating",
    ]
    assert read("2019,2020,2021\n5,1,0\n7,2,1\n").schema.label == "2021"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (";7;Bonn", [[np.nan, 7, 0]]),
        ("2.900;1;;", [[2900, 1, np.nan]]),
        (";;Köln\n1;2;Ulm", [[np.nan, np.nan, 1], [1, 2, 2]]),
        ("A title\nTOWN,Dose,größe\nBonn,1.5,2", [[2, 1.5, 0]]),
    ],
)
def test_a_short_later_file_is_read_like_the_first(content, expected, read, tmp_path):
    schema = read(GERMAN).schema
    (tmp_path / "new").write_text(content, encoding="utf-8")
    np.testing.assert_array_equal(
        schema.inputs(Reading().table(tmp_path / "new", schema)), expected
    )
    (tmp_path / "new").write_text("1 1:4\n")
    with pytest.raises(ValueError, match="lacks the column"):
        schema.inputs(Reading().table(tmp_path / "new", schema))


def test_rows_without_a_label_go_only_on_request_and_are_counted(read):
    loaded = read(CLEAN.replace("no\n", "NA\n", 1), drop_unlabelled=True)
    assert loaded.dataset.labels.tolist() == [1, -1, 1]
    assert "1 rows of data have no label" in loaded.notes[-1]


@given(value=st.floats(-1e9, 1e9), digits=st.integers(0, 6))
def test_numbers_read_back_in_either_convention(value, digits):
    english = f"{value:,.{digits}f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert number_in(english, ".") == number_in(german, ",") == float(f"{value:.{digits}f}")
    assert number_in(repr(value), ".") == value


def test_categories_and_gaps_are_filled_from_the_prior_rows_alone():
    scaling = Scaling.fitted(np.array([[0, 1.0], [1, 3.0], [2, np.nan]]), [0])
    new, missing = scaling([[7, 4.0], [np.nan, np.nan]])
    np.testing.assert_allclose(new, [-(0.5**0.5)] * 3 + [2])
    np.testing.assert_array_equal(missing, 0)
