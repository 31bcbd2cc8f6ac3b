"""Small files in forms that people really have, each with its right reading."""

import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, strategies as st

from bench_pacvb.data.reading.dependence import repeat_beyond_chance
from bench_pacvb.data.reading.loading import load_alike, load_file
from bench_pacvb.data.reading.predictions import unknown_values
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.data.reading.schema import Schema

FILES = Path(__file__).parent / "awkward_files"


def load(name, task=None, **options):
    return load_file(FILES / name, Reading(**options), task)


@pytest.fixture
def write(tmp_path):
    def written(content, name="data"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame(columns | {"x": np.sin(np.arange(rows)), "label": np.arange(rows) % 2})


def workbook(rows, merged=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save(stream)
    return stream.getvalue()


def names(loaded):
    return [feature.name for feature in loaded.schema.features]


def counts(loaded, name):
    index = names(loaded).index(name)
    categories = np.array(loaded.schema.features[index].categories)
    cells = categories[loaded.dataset.inputs[:, index].astype(int)]
    return pd.Series(cells).value_counts().to_dict()


def later_inputs(path, schema):
    schema = Schema.model_validate_json(schema.model_dump_json())
    return schema.inputs(Reading().table(path, schema))


@pytest.mark.parametrize(
    "name",
    [
        "numbered-header.csv",
        "quoted-rows.csv",
        "tab-rows.arff",
        "trailing-commas.arff",
        "unsorted.svm",
        "table.dta",
    ],
)
def test_one_table_in_many_forms(name):
    plain, dataset = pd.read_csv(FILES / "numbered-header.csv"), load(name).dataset
    np.testing.assert_array_equal(dataset.inputs, plain[["1", "2"]])
    np.testing.assert_array_equal(dataset.labels > 0, plain["3"] == "up")


@pytest.mark.parametrize(
    ("name", "rows", "features", "first"),
    [
        ("comment-after-list.arff", 60, ["town", "x"], [0, 0.8]),
        ("row-comments.arff", 60, ["x"], [0.8]),
        ("tabs.arff", 60, ["x"], [0.8]),
        ("spaced-list.arff", 60, ["x", "job type"], [0.03, 1]),
        ("integer-type.arff", 120, ["dose"], [0.8]),
        ("id-number.csv", 300, ["noise"], [-0.9]),
        ("voucher-codes.csv", 60, ["a"], [2]),
        ("typed.parquet", 60, ["x", "ward", "price", "size", "country"], [0.03, 0, 1.001, 0, 2]),
    ],
)
def test_rows_and_features(name, rows, features, first):
    loaded = load(name)
    inputs = loaded.dataset.inputs
    assert (len(inputs), names(loaded), inputs[0].tolist()) == (rows, features, first)
    assert not np.isnan(inputs).any()


def test_categories_are_what_the_file_says():
    assert counts(load("genotypes.csv"), "genotype") == {"AA": 62, "Aa": 42, "aa": 46}
    assert counts(load("region-na.arff"), "region")["NA"] == 35
    assert counts(load("date-in-name.arff"), "due date band") == {"1": 20, "2": 20, "3": 20}
    assert counts(load("merged.xlsx"), "site") == {"north": 20, "south": 20, "west": 20}
    assert load("typed.parquet").dataset.categorical == (1, 3, 4)
    assert load("padded-labels.csv").schema.classes == ("007", "010")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["AaBb", "AABB", "aabb"], ["AABB", "AaBb", "aabb"]),
        (["A/a", "a/a", "A/A"], ["A/A", "A/a", "a/a"]),
        (["No", "No", "no", "Yes"], ["No", "Yes"]),
        (["M", "M", "m", "F"], ["F", "M"]),
        (["250.01", "401", "428", "V45"] * 3 + ["E909", "V58"], None),
    ],
)
def test_case_counts_in_codes_and_not_in_words(cells, expected, write):
    feature = load(write(table(kind=cells * 4))).schema.features[0]
    assert feature.categories == (expected or sorted(set(cells)))


def test_declared_labels_and_categories_hold_in_a_later_file(write):
    head = "@relation r\n@attribute c {NA,a,'50%, or so'}\n@attribute y {NA,EU}\n@data\n"
    loaded = load(write(head + "NA,EU\n{0 a}\n'50%, or so' NA\n?,EU\n"))
    assert (loaded.schema.classes, loaded.dataset.labels.tolist()) == (("EU", "NA"), [-1, 1, 1, -1])
    inputs = later_inputs(write("c,y\nNA,EU\nA,EU\n?,EU\na,EU\n"), loaded.schema)
    np.testing.assert_array_equal(inputs[:, 0], [2, 3, np.nan, 1])
    assert unknown_values(loaded.schema, inputs, "later")[0].tolist() == ["", "c", "", ""]


def test_a_percent_sign_that_ends_an_arff_value_is_no_comment(write):
    text = "@relation r\n@attribute a real\n@attribute y {5%,9%}\n@data\n1,5%\n2,9% % so\n"
    assert load(write(text)).schema.classes == ("5%", "9%")


def test_a_column_may_be_named_as_one_of_its_categories(write):
    loaded = load(write(table(smoker=["smoker", "never"] * 6, age=[30, 41, 52] * 4)))
    assert counts(loaded, "smoker") == {"smoker": 6, "never": 6}


def test_a_first_release_schema_keeps_its_folded_categories(write):
    features = [{"name": "g", "categories": ["7", "aa", "köln"]}]
    schema = Schema(
        task="classes", columns=["g", "y"], has_header=True, features=features, label="y"
    )
    inputs = later_inputs(write("g,y\nAA,1\nAa,1\nKÖLN.,1\n007,1\nNA,1\nb,1\n"), schema)
    np.testing.assert_array_equal(inputs[:, 0], [1, 1, 2, 0, np.nan, 3])


def test_stata_labels_and_a_parquet_index(write, tmp_path):
    frame = table(ward=pd.Categorical(["NA", "b"] * 15), day=pd.date_range("2020", periods=30))
    frame.to_stata(tmp_path / "a", write_index=False, version=118)
    ids = pd.Index(2**60 + np.arange(30) // 2, name="patient_id")
    frame.set_axis(ids).to_parquet(tmp_path / "b")
    for loaded in (load(tmp_path / "a"), load(tmp_path / "b")):
        assert (counts(loaded, "ward"), loaded.ordered_by) == ({"NA": 15, "b": 15}, "day")
    assert loaded.identifiers["patient_id"].tolist() == list(map(str, ids))
    assert loaded.dataset.groups.tolist() == (np.arange(30) // 2).tolist()


def test_a_duration_in_parquet_is_days(write):
    frame = table(stay=pd.to_timedelta(["36h", None, "0h"] * 2))
    inputs = load(write(frame.to_parquet())).dataset.inputs
    np.testing.assert_array_equal(inputs[:3, 0], [1.5, np.nan, 0])


def test_a_workbooks_numbers_keep_their_point_among_text_with_decimal_commas(write):
    rows = [[1.234, "2,5", 0], [5.678, "1.000", 1]]
    loaded = load(write(workbook([["a", "b", "y"], *rows])))
    assert loaded.dataset.inputs.tolist() == [[1.234, 2.5], [5.678, 1000]]


def test_a_workbooks_cell_types(write):
    rows = [[f"0{n % 2}", str(n % 3), f"{n}.5", n or "#N/A", n % 2] for n in range(12)]
    title = ["Trial 7"]
    loaded = load(write(workbook([title, ["a", "b", "c", "d", "y"], *rows], ["A1:E1"])))
    assert loaded.dataset.categorical == (0, 1)
    np.testing.assert_array_equal(loaded.dataset.inputs[:2], [[0, 0, 0.5, np.nan], [1, 1, 1.5, 1]])
    with pytest.raises(ValueError, match="C2 has a formula with no stored value"):
        load("formulas.xlsx")


def test_a_formula_with_a_stored_value_is_that_value(write):
    stream = io.BytesIO()
    with zipfile.ZipFile(FILES / "formulas.xlsx") as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, content.replace(b"<v></v>", b"<v>7</v>"))
    assert load(write(stream.getvalue())).dataset.inputs[0].tolist() == [8, 2, 7]


def test_a_code_for_missing_cells_is_questioned_and_then_remembered(write):
    with pytest.raises(ValueError, match=r"'-999' in the column 'level'.* --missing -999"):
        load("coded-missing.csv")
    assert load("coded-missing.csv", keep="level").dataset.inputs.min() == -999
    loaded = load("coded-missing.csv", missing=[-999, "refused"])
    assert np.isnan(loaded.dataset.inputs).sum() == 36
    inputs = later_inputs(write("level,label\n-999.0,1\n5,1\nRefused,0\n"), loaded.schema)
    np.testing.assert_array_equal(inputs[:, 0], [np.nan, 5, np.nan])
    for values in ([0, 1, 99], [1, 2, 3, 998, 999], [0, 5000, 90000, -999]):
        with pytest.raises(ValueError, match=f"--missing {values[-1]}"):
            load(write(table(a=values * 4)))
    for values in ([20, 70, 99], [-9, -4, 3], [199, 599, 999]):
        assert load(write(table(a=values * 4))).dataset.inputs[:3, 0].tolist() == values


def test_a_word_for_missing_cells_leaves_other_words_alone(write):
    loaded = load(write(table(ward=["a", "Refused", "b"] * 4)), missing="refused")
    np.testing.assert_array_equal(loaded.dataset.inputs[:3, 0], [0, np.nan, 1])
    with pytest.raises(ValueError, match=r"'l\.5' in the column 'a'"):
        load(write(table(a=[*range(9), "refused", "l.5"])), missing="refused")


def test_ratings_follow_their_header_and_ids_may_gain_decimals(write):
    loaded = load("ratings-reordered.csv")
    assert (names(loaded), loaded.schema.label) == (["user", "item"], "rating")
    assert loaded.dataset.groups is None
    schema = load("ratings.csv").schema
    floats = later_inputs(FILES / "ratings-float-ids.csv", schema)
    users, items = (np.array(each.categories) for each in schema.features)
    assert users[floats[0].astype(int)].tolist() == ["4", "4", "20", "15", "12"]
    assert items[floats[1].astype(int)].tolist() == ["1", "12", "2", "10", "11"]
    inputs = later_inputs(write("user,item\n4.0e+00,4.5\n04,1\n"), schema)
    assert unknown_values(schema, inputs, "later")[0].tolist() == ["item", "user"]


@pytest.mark.parametrize(
    ("name", "options", "sizes", "features"),
    [
        ("repeated-patients.csv", {}, [20] * 30, ["pulse"]),
        ("repeated-patients.csv", {"drop": "patient_id"}, [20] * 30, ["pulse"]),
        ("queries.svm", {}, [15] * 8, ["feature 1", "feature 2"]),
        ("merged.xlsx", {"group": "site"}, [20] * 3, ["x"]),
        ("repeated-patients.csv", {"group": "none"}, None, ["patient_id", "pulse"]),
        ("id-number.csv", {}, None, ["noise"]),
    ],
)
def test_groups(name, options, sizes, features):
    loaded = load(name, **options)
    assert names(loaded) == features
    if sizes is None:
        assert loaded.dataset.groups is None
    else:
        assert np.bincount(loaded.dataset.groups).tolist() == sizes
        assert f"in {len(sizes)} groups" in loaded.notes[-1]


def test_the_subject_is_the_group_and_its_keys_are_alike_in_a_later_file(write):
    rows = np.arange(60)
    frame = table(visit_id=rows // 2, type_id=rows % 3, Subject=rows // 4 + 90.0)
    frame.loc[:1, "Subject"] = np.nan
    loaded = load(write(frame), missing=99)
    assert (loaded.schema.group, len(set(loaded.dataset.groups))) == ("Subject", 17)
    assert "type_id" in names(loaded)
    later = load_alike(write(frame[36:41].astype({"Subject": int})), Reading(), loaded.schema)
    assert later.group_keys.tolist() == loaded.group_keys[36:41].tolist() == ["99"] * 4 + ["100"]
    assert later.identifiers.to_dict("index")[6] == {"Subject": "100"}


def test_equal_rows_are_groups_with_the_same_keys_in_a_later_file(write, rng):
    frame = table(a=rng.normal(size=50)).iloc[[*range(50), *range(10)]]
    loaded = load(write(frame))
    assert loaded.dataset.groups.tolist() == [*range(50), *range(10)]
    later = load_alike(write(frame[7:9]), Reading(), loaded.schema)
    assert later.group_keys.tolist() == loaded.group_keys[7:9].tolist()


@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([30, 300, 3000]),
    columns=st.integers(1, 12),
    levels=st.sampled_from([2, 3, 10, 60]),
    form=st.sampled_from(["plain", "correlated", "one-hot", "derived", "mostly zero"]),
)
@example(seed=0, rows=300, columns=4, levels=60, form="correlated")
def test_independent_discrete_rows_are_not_grouped(seed, rows, columns, levels, form):
    rng = np.random.default_rng(seed)
    inputs = rng.integers(levels, size=(rows, columns))
    if form == "correlated":
        inputs = np.where(rng.random(inputs.shape) < 0.6, inputs[:, :1], inputs)
    elif form == "one-hot":
        inputs = np.eye(levels)[inputs[:, :3]].reshape(rows, -1)
    elif form == "derived":
        inputs = np.column_stack([inputs[:, :2], 2020 - inputs[:, 0]])
    elif form == "mostly zero":
        inputs = inputs * (rng.random((rows, 1)) < 0.9)
    labels = np.sign(inputs[:, 0] - inputs[:, 0].mean() + rng.normal(0, inputs.std(), rows))
    assert not repeat_beyond_chance(inputs.astype(float), labels)


def test_copies_are_found_in_fine_and_in_coarse_tables(rng):
    labels, drawn = rng.choice([-1.0, 1.0], 200), rng.integers(200, size=400)
    for inputs in (rng.normal(size=(200, 2)), rng.integers(2, size=(200, 40)).astype(float)):
        assert repeat_beyond_chance(inputs[drawn], labels[drawn])
    coarse = np.unique(rng.integers(4, size=(200, 3)), axis=0).astype(float)
    assert repeat_beyond_chance(np.tile(coarse, (2, 1)), np.tile(labels[: len(coarse)], 2))
    assert repeat_beyond_chance(rng.normal(size=(200, 5))[drawn], rng.choice([-1.0, 1.0], 400))


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT%H:%MZ", "%d/%m/%Y", "%m/%d/%y %H:%M", "%b %d, %Y", "%Y%m%d"]
)
def test_rows_in_the_order_of_a_date(form, write, rng):
    frame = table(date=pd.date_range("2020-12-20", periods=20).repeat(3).strftime(form))
    for order in (slice(None), slice(None, None, -1)):
        loaded = load(write(frame[order]))
        assert loaded.ordered_by == "date"
        np.testing.assert_array_equal(
            np.unique(loaded.times, return_inverse=True)[1][order], np.arange(60) // 3
        )
    assert load(write(frame.iloc[rng.permutation(60)])).ordered_by is None


def test_dates_are_features_only_on_request(write):
    assert (names(load("daily.csv")), load("daily.csv").ordered_by) == (["level"], "date")
    assert load("daily.csv", keep="date").dataset.inputs[:2, 0].tolist() == [18628, 18629]
    assert load(write(table(date=["2020-01-01"] * 30))).ordered_by is None
    with pytest.raises(ValueError, match="the day or the month may come first"):
        load(write(table(date=["01/02/2024", "03/04/2024"] * 3)), keep="date")


@pytest.mark.parametrize(
    "name", ["merged.xlsx", "typed.parquet", "table.dta", "spaced-list.arff", "queries.svm"]
)
def test_a_damaged_file_gives_one_line(name, write, rng):
    whole, messages = (FILES / name).read_bytes(), []
    for place in rng.integers(8, len(whole), 10):
        for content in (whole[:place], whole[:place] + b"{'\xff:" + whole[place + 4 :]):
            try:
                load(write(content))
            except ValueError as error:
                messages.append(str(error))
    assert len(messages) >= 10
    assert all("data" in message and "\n" not in message for message in messages)
