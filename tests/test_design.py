"""How a table of numbers and categories becomes a linear model's rows."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import bench_pacvb as bp
from bench_pacvb._support.memory import limited_to
from bench_pacvb.data.reading.categories import assumptions_on_categories, with_shared_categories
from bench_pacvb.data.reading.preparation import Preparation
from bench_pacvb.data.reading.schema import Feature
from bench_pacvb.data.scaling import Scaling
from bench_pacvb.data.splits import Rows, split_rows
from bench_pacvb.estimators.tables import layout_of
from bench_pacvb.tuning.usual import usual_fit

GRADE = Feature(name="grade", categories=["A", "B", "C"])
NUMBERS = [Feature(name=name) for name in "uvw"]


def prepared_on(prior, features, table, has_intercept=True):
    rows = Rows(np.array(prior), np.arange(len(table)), np.arange(0))
    layout = layout_of("classes", features, None)
    return Preparation.fitted(layout, table, rows, None, has_intercept=has_intercept)[0]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(-40, 40), st.floats(-1e3, 1e3))
def test_an_affine_map_of_the_columns_cancels(exponent, shift):
    table = np.random.default_rng(0).normal(size=(30, 3))
    table[:10, 1], table[::7, 2] = 4.0, np.nan
    plain, mapped = (
        prepared_on(range(10), NUMBERS, each, has_intercept=False)(each)
        for each in (table, (table + shift) * 10**exponent)
    )
    np.testing.assert_allclose(mapped, plain, atol=1e-9)
    assert not plain[:, 1].any()


def test_coefficients_in_the_users_units_give_the_same_scores(rng):
    codes = np.r_[np.arange(397) % 2, 2, 2, 2]
    table = np.column_stack([rng.normal(50, 9, 400), codes, np.r_[np.ones(399), 5]])
    design = prepared_on(range(300), [NUMBERS[0], GRADE, NUMBERS[1]], table)
    assert design.units(0).names == ["intercept", "u", "grade=A", "grade=B", "grade=C", "v"]
    theta = rng.normal(size=6)
    raw = np.column_stack([np.ones(400), table[:, 0], np.eye(3)[codes], table[:, 2]])
    in_units = design.scaling.to_original_units(has_intercept=True) @ theta
    np.testing.assert_allclose(raw @ in_units, design(table) @ theta, atol=1e-9)
    assert Preparation.model_validate_json(design.model_dump_json()) == design


@pytest.mark.parametrize("in_prior_rows", [0, 1])
@pytest.mark.parametrize("prior_fraction", [0.1, 0.5])
def test_a_category_that_the_prior_rows_lack_is_learned(in_prior_rows, prior_fraction):
    rows = split_rows(200, 8, 0.2, prior_fraction)
    table = np.arange(200.0)[:, None] % 2
    table[np.r_[rows.prior[:in_prior_rows], rows.train[:12], rows.test[:3]]] = 2
    is_ill = table[:, 0] == 2
    inputs = prepared_on(rows.prior, [GRADE], table)(table)
    teacher, train = (
        bp.problem("classification", inputs[part], is_ill[part], classes=(False, True))
        for part in rows[:2]
    )
    posterior = usual_fit(train, "vb-full", teacher=teacher)
    np.testing.assert_array_equal(posterior.predict(inputs), is_ill)
    assert "'grade'" in assumptions_on_categories([GRADE], table, rows.prior)[0]
    assert assumptions_on_categories([GRADE], table, rows.train) == ()


def test_only_categories_that_several_examples_share_are_kept():
    note = Feature(name="note", categories=["one patient's", "rare", "tested", "usual"])
    table = np.array([0, 0, 0, 1, 3, 3, 3, np.nan, 4, 2, 2, 2])[:, None]
    (by_rows,), coded = with_shared_categories([note], table, np.arange(9))
    assert by_rows.categories == ["one patient's", "usual"]
    np.testing.assert_array_equal(coded[:, 0], [0, 0, 0, 2, 1, 1, 1, np.nan, 2, 2, 2, 2])
    (by_groups,), _ = with_shared_categories([note], table, np.arange(9), list("aaabcdefghij"))
    assert by_groups.categories == ["usual"]


def test_a_new_category_is_not_read_as_one_of_two_known_ones():
    scaling = Scaling.fitted(np.array([[0.0], [1.0]]), [0])
    assert len(np.unique(scaling([[0], [1], [2]]), axis=0)) == 3


def test_a_categorical_column_may_be_counted_from_the_end():
    table = np.array([[0.5, 0], [1.5, 1], [2.5, 2]])
    assert Scaling.fitted(table, [-1]).levels == {1: [0, 1, 2]}


def test_memory_follows_the_encoded_table_and_has_a_limit():
    table = np.arange(3000.0)[:, None] % 300
    tracemalloc.start()
    encoded = Scaling.fitted(table, [0])(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * encoded.nbytes
    with limited_to(encoded.nbytes / 2), pytest.raises(ValueError, match="Merge rare categories"):
        Scaling.fitted(table, [0])(table)
