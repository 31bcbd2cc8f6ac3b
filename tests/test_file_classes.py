"""Label columns with three values or more, and the confusion table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from rich.cells import cell_len

from bench_pacvb.data.reading.loading import load_file
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.interfaces.files.confusion import confusion_table


@pytest.fixture
def read(tmp_path, rng):
    def read(counts, task=None, many_classes=True, **options):
        labels = rng.permutation([label for label, count in counts.items() for _ in range(count)])
        table = pd.DataFrame({"dose": rng.normal(size=len(labels)), "label": labels})
        table.to_csv(tmp_path / "rows.csv", index=False)
        return load_file(tmp_path / "rows.csv", Reading(**options), task, many_classes=many_classes)

    return read


@pytest.mark.parametrize(
    "counts",
    [
        {"A": 90, "AB": 10, "B": 25, "O": 99},
        {"0": 9, "1": 9, "2": 9},
        {"-1": 9, "0": 9, "1": 9},
        {"1": 70, "2": 76, "3": 17, "5": 13, "6": 9, "7": 29},
        {"5": 9, "10": 9, "15": 9},
        {"type 1": 200, "type 11": 9, "type 2": 90},
        {"mild": 30, "none": 40, "severe": 20},
        dict.fromkeys("abcdefghijklmnopqrstuvwxyz", 4),
    ],
    ids=lambda counts: " ".join(counts),
)
def test_classes_keep_their_names_and_rows(read, counts):
    loaded = read(counts)
    names, found = np.unique(loaded.schema.class_names(loaded.dataset.labels), return_counts=True)
    assert loaded.schema.classes == tuple(counts)
    assert dict(zip(names, found, strict=True)) == counts


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"yes": 60, "no": 60, "yse": 5}, r"line \d+ has 'yse' .* may stand for 'yes'"),
        ({"yes": 30, "no": 30, "Y": 20, "N": 25}, "has 'Y' .* may stand for 'yes'"),
        ({"a": 60, "b": 60, "c": 60, "unknown": 5}, "looks like a missing label"),
        ({"a": 30, "b": 30, "c": 30, "Total": 1}, "'Total' .* so few rows make no class"),
        ({"0": 300, "1": 300, "2": 4}, "all but 4 rows are of two classes"),
    ],
)
@pytest.mark.parametrize("task", [None, "classes"])
def test_a_stray_label_is_named_unless_the_column_is_kept(read, counts, message, task):
    with pytest.raises(ValueError, match=f"{message}.* --keep the label"):
        read(counts, task)
    assert set(read(counts, task, keep="label").schema.classes) == set(counts)


@pytest.mark.parametrize("values", [[0, 1, 9], [1, 1.5, 2], range(18, 60)])
def test_numbers_that_may_be_quantities_need_the_problem_named(read, values):
    counts = dict.fromkeys(values, 8)
    with pytest.raises(ValueError, match=r"--problem classification.* --problem regression"):
        read(counts)
    assert len(read(counts, "classes").schema.classes) == len(counts)
    assert set(read(counts, "numbers").dataset.labels) == set(counts)


def test_other_readings_of_many_values_hold(read):
    counts = {1: 9, 2: 9, 3: 9}
    assert read(counts, positive=3).schema.classes == ("1 or 2", "3")
    assert read(counts, label_range=(1, 3)).schema.task == "numbers"
    with pytest.raises(ValueError, match=r"3 classes .* takes two.* --positive"):
        read(counts, "classes", many_classes=False)
    with pytest.raises(ValueError, match="at most 1,000"):
        read({f"id{number}": 1 for number in range(1001)}, keep="label")


@given(st.lists(st.text(min_size=1, max_size=40), min_size=3, max_size=30, unique=True))
def test_a_confusion_table_has_a_line_a_class_whatever_the_names(classes):
    counts = np.arange(len(classes) ** 2).reshape(len(classes), -1)
    title, heading, *lines = "\n".join(confusion_table(classes, counts.tolist())).splitlines()
    assert len(lines) == len(classes)
    assert all(line.isprintable() for line in lines)
    if "across" in title:
        assert {cell_len(line) for line in lines} == {cell_len(heading)}
        assert cell_len(heading) <= 100
        shown = [line.split()[-len(classes) :] for line in lines]
        assert shown == counts.astype(str).tolist()


def test_very_many_classes_are_told_by_their_commonest_mistakes():
    counts = 5 * np.eye(40, dtype=int)
    counts[0, [7, 3]] = 2, 1
    _, _, first, second, *_ = confusion_table([f"c{k}" for k in range(40)], counts.tolist())
    assert " ".join(first.split()) == "'c0' 8 3 'c7' 2, 'c3' 1"
    assert second.split() == ["'c1'", "5", "0"]
