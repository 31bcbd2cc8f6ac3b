"""A DataFrame is read by the types that it declares, and later ones by their columns' names."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bench_pacvb.data.reading.features import categorical_positions
from bench_pacvb.data.reading.frames import frame_features, frame_inputs

NAN = np.nan
COLUMNS = {
    "float": ([0.5, NAN, 2], None, [0.5, NAN, 2]),
    "nullable": (pd.array([1, None, 3], "Int64"), None, [1, NAN, 3]),
    "objects": (np.array([1, None, 2.5], object), None, [1, NAN, 2.5]),
    "decimal": ([Decimal("1.001"), None, Decimal(2)], None, [1.001, NAN, 2]),
    "long": ([2**60, 1, 2], None, [2**60, 1, 2]),
    "bool": ([True, False, True], None, [1, 0, 1]),
    "nullable bool": (pd.array([True, None, False], "boolean"), None, [1, NAN, 0]),
    "empty": ([None, None, None], None, [NAN, NAN, NAN]),
    "date": (pd.to_datetime(["1970-01-03 12:00", None, "1969-12-31 00:00"]), None, [2.5, NAN, -1]),
    "duration": (pd.to_timedelta(["36h", None, "0h"]), None, [1.5, NAN, 0]),
    "text": (["NA", None, "na"], ["NA", "na"], [0, NAN, 1]),
    "digits": (pd.array(["007", "7", None], "string"), ["007", "7"], [0, 1, NAN]),
    "mixed": ([1, "a", None], ["1", "a"], [0, 1, NAN]),
    7: (pd.Categorical([3, 1, None]), ["1", "3"], [1, 0, NAN]),
}


def test_each_dtype_is_followed_and_columns_go_by_name():
    frame = pd.DataFrame({name: cells for name, (cells, _, _) in COLUMNS.items()})
    frame.index = ["b", "a", "b"]
    features = pickle.loads(pickle.dumps(frame_features(frame)))
    assert [each.categories for each in features] == [each[1] for each in COLUMNS.values()]
    assert categorical_positions(features) == (10, 11, 12, 13)
    expected = np.transpose([each[2] for each in COLUMNS.values()])
    later = frame.iloc[:, ::-1].assign(more=1j)
    np.testing.assert_array_equal(frame_inputs(later, features), expected)
    np.testing.assert_array_equal(frame_inputs(later[1:2], features), expected[1:2])


def test_a_later_column_may_have_another_dtype():
    frame = pd.DataFrame({"a": pd.Categorical([True, False]), "b": [0.5, 2], "c": ["x", "y"]})
    later = frame.astype({"a": bool}).convert_dtypes(dtype_backend="pyarrow")
    for each in (later, later.astype(object), later.astype("category")):
        assert frame_inputs(each, frame_features(frame)).tolist() == [[1, 0.5, 0], [0, 2, 1]]
    assert frame_features(later)[1:] == frame_features(frame)[1:]


def test_names_are_left_out_and_a_new_category_comes_after_the_last():
    frame = pd.DataFrame(
        {"name": [f"n{n}" for n in range(30)], "ward": pd.Categorical([1, 2] * 15)}
    )
    features = frame_features(frame)
    later = frame_inputs(pd.DataFrame({"ward": [2.0, 5.0, NAN]}), features)
    np.testing.assert_array_equal(later, [[1], [2], [NAN]])


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (pd.DataFrame({"b": [1]}), "lacks the column 'a'"),
        (pd.DataFrame({"a": ["x"]}, index=[9]), "row 9 has 'x' in the column 'a'"),
        (pd.DataFrame({"a": [np.inf]}), "must be finite"),
        (pd.DataFrame({"a": [1j]}), "complex"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
    ],
)
def test_a_frame_that_does_not_fit_is_refused(later, message):
    with pytest.raises(ValueError, match=message):
        frame_inputs(later, frame_features(pd.DataFrame({"a": [1.0]})))
