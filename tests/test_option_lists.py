"""A list inside `options` or `data_options`: every combination, unless the option takes a list."""

import numpy as np
import pytest

import bench_pacvb as bp
from bench_pacvb.runner.suite import Suite


def cells(backend="vb-full", **case):
    case = {"problem": "classification", "data": "synthetic-linear"} | case
    return [cell for cell, _ in Suite(backends=[backend], baselines=False, cases=[case]).cells()]


def data_options(**case):
    return [cell.case.data_options for cell in cells(**case)]


def test_lists_give_the_very_cells_that_lists_of_tables_give():
    losses, sizes = ["hinge", "zero-one"], [30, 40, 50]
    short = cells(options={"loss": losses}, data_options={"rows": sizes, "features": 2})
    long = cells(
        options=[{"loss": loss} for loss in losses],
        data_options=[{"rows": rows, "features": 2} for rows in sizes],
    )
    assert len(short) == 6
    assert {cell.key for cell in short} == {cell.key for cell in long}


@pytest.mark.parametrize(
    ("problem", "options", "count"),
    [
        ("classification", {"classes": [0, 1], "prior_mean": [0.0, 1.0]}, 1),
        ("classification", {"prior": {"name": "gaussian", "mean": [0.0, 1.0]}}, 1),
        ("classification", {"prior": {"name": "gaussian", "variance": [1.0, 2.0]}}, 2),
        ("classification", {"class_weight": ["balanced", {"1": 2.0}]}, 2),
        ("regression", {"label_range": [0, 1], "prior_variance": [1, 2, 3]}, 3),
        ("regression", {"label_range": [[0, 1], [0, 2]]}, 2),
        ("factorization", {"shape": [3, 4], "prior_mean": [0.0, 3.5], "rank": [1, 2]}, 4),
        ("aggregation", {"prior_weights": [1, 2]}, 1),
    ],
)
def test_our_options_that_take_a_list_keep_it(problem, options, count):
    assert len(cells(problem=problem, options=options)) == count


def test_a_list_within_one_of_several_parts_is_taken_apart_too():
    priors = [{"name": "gaussian", "variance": [1.0, 2.0], "mean": [0.0, 1.0]}, "gaussian"]
    case = {"problem": "classification", "data": "synthetic-linear", "display_name": "Mine"}
    case["options"] = {"prior": priors, "loss": ["hinge", "zero-one"]}
    suite = Suite(backends=["vb-full"], baselines=False, cases=[case])
    found = [cell.case for cell, _ in suite.cells()]
    expected = [priors[0] | {"variance": 1.0}, priors[0] | {"variance": 2.0}, "gaussian"]
    assert [each.options["prior"] for each in found if each.options["loss"] == "hinge"] == expected
    assert len(found) == len(suite.display_names().of_cases(found)) == 6


def test_the_options_of_a_backend_and_of_a_file(tmp_path):
    backend = {"name": "vb-full", "options": {"loss": ["hinge", "zero-one"]}}
    found = [cell.method.options for cell in cells(backend, options={"classes": [0, 1]})]
    assert found == [{"loss": "hinge"}, {"loss": "zero-one"}]
    rows = "".join(f"{i * 0.37},{i * i % 7.5},{i % 2},{i % 3 // 2}\n" for i in range(30))
    (tmp_path / "t.csv").write_text("u,v,a,b\n" + rows)
    options = {"label": ["a", "b"], "drop": ["u"]}
    assert data_options(data=str(tmp_path / "t.csv"), data_options=options) == [
        {"label": "a", "drop": ["u"]},
        {"label": "b", "drop": ["u"]},
    ]
    assert len(cells(data="dna", data_options={"positive": ["ei", "ie"]})) == 1


@pytest.fixture
def own():
    @bp.register_dataset("own")
    def own(rows=40, scale=1.0, shift=None, power=None, pair=(0, 1), noise: float = 0.0):
        inputs = np.random.default_rng(0).normal(size=(rows, 2)) * scale + noise
        inputs = inputs + (0 if shift is None else shift) + (0 if power is None else float(power))
        return inputs, np.resize(pair, rows)


@pytest.mark.parametrize(
    ("name", "values", "is_axis"),
    [
        ("rows", [40, 50], True),
        ("noise", [0.1, 0.2], True),
        ("scale", [1.0, 2.0, 3.0], True),
        ("power", [1, 2], True),
        ("shift", [1.0, 2.0], False),
        ("pair", [3, 4], False),
    ],
)
def test_a_plug_in_is_read_by_its_annotation_its_default_or_what_works(own, name, values, is_axis):
    found = [each[name] for each in data_options(data="own", data_options={name: values})]
    assert found == (values if is_axis else [values])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": [1.0, 2.0]}, r"data_options\.scale works as one value.*Annotate"),
        ({"rows": []}, r"data_options\.rows is an empty list"),
        ({"rows": list(range(400)), "noise": [0.1] * 400}, "160,000 cells"),
    ],
)
def test_what_is_ambiguous_empty_or_too_large_is_refused(own, options, message):
    with pytest.raises(ValueError, match=message):
        cells(data="own", data_options=options)
