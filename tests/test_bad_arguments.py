import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bench_pacvb as bp
from bench_pacvb.references import design

X, Y = design("plane")
ENTRIES = {"inputs": ([0, 1, 1], [0, 0, 1]), "labels": [1.0, 2.0, 3.0]}


def spoiled(array, value):
    array = np.array(array, dtype=float)
    array[3] = value
    return array


@pytest.mark.parametrize("kind", ["classification", "ranking"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": spoiled(X, np.nan)}, r"X has NaN.*first at index \[3, 0\]"),
        ({"inputs": spoiled(X, -np.inf)}, "X has infinite"),
        ({"inputs": spoiled(X, 1e200)}, "X has values beyond"),
        ({"inputs": np.ma.masked_greater(X, 1)}, "X has masked"),
        ({"inputs": X * 1j}, "real numbers"),
        ({"inputs": [["a", "b"]] * 120}, "real numbers"),
        ({"inputs": X[:, 0]}, "2-dimensional"),
        ({"inputs": X[:0], "labels": Y[:0]}, "empty"),
        ({"labels": spoiled(Y, np.nan)}, "y has NaN"),
        ({"labels": spoiled(Y, np.inf)}, "y has infinite"),
        ({"labels": ["a"] * 119 + [np.nan]}, "y has NaN"),
        ({"labels": ["a", "b", None] * 40}, "y has NaN"),
        ({"labels": ["a", 1] * 60}, "mixes types"),
        ({"labels": np.ones(120)}, "one class only"),
        ({"labels": np.arange(120)}, "120 classes"),
        ({"labels": Y[:-1]}, "X has 120, y has 119"),
        ({"classes": (0, 1)}, "labels other than"),
        ({"lam": 0}, "lam .* must be positive"),
        ({"lam": -1}, "lam .* must be positive"),
        ({"lam": np.nan}, "lam .* finite"),
        ({"lam": "300"}, "lam .* finite number"),
        ({"prior_variance": 0}, "prior_variance must be positive"),
        ({"prior_mean": [1, 2, 3]}, "prior_mean has 3"),
        ({"loss": "zero_one"}, "Did you mean 'zero-one'"),
        ({"prior_var": 1}, "Did you mean 'prior_variance'"),
    ],
)
def test_linear_problems_name_the_cause(kind, change, message):
    with pytest.raises(ValueError, match=message):
        bp.problem(kind, **{"inputs": X, "labels": Y, **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1, np.nan, 2]}, "values has NaN"),
        ({"labels": [1, np.inf, 2]}, "values has infinite"),
        ({"labels": [1, 2]}, "rows has 3, values has 2"),
        ({"inputs": ([0, 1, 1], [0, 0])}, "rows has 3, cols has 2"),
        ({"inputs": ([0, -1, 1], [0, 0, 1])}, "rows has negative"),
        ({"inputs": ([0, 1, 1], [0, 0.5, 1])}, "cols has indices that are not whole"),
        ({"inputs": np.zeros((3, 2))}, r"pair \(rows, cols\)"),
        ({"shape": (1, 2)}, "rows has indices outside 0 to 0"),
        ({"rank": 0}, "rank must be"),
        ({"lam": -2}, "lam .* must be positive"),
        ({"label_range": (1, 2.5)}, "outside label_range"),
        ({"label_range": (5, 1)}, "low < high"),
        ({"offsets": "no"}, "True or False"),
    ],
)
def test_factorization_names_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("factorization", **{**ENTRIES, **change})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: bp.problem("clasification", X, Y), "Did you mean 'classification'"),
        (lambda p: bp.fit(p, "vb_full"), "Did you mean 'vb-full'"),
        (lambda p: bp.fit(p, "smc", particle=4), "Did you mean 'particles'"),
        (lambda p: bp.fit(p, "smc", particles=0), "particles must be"),
        (lambda p: bp.fit(p, "smc", effort=0), "effort must be positive"),
        (lambda p: bp.fit(p, "smc", seed=-1), "seed must be"),
        (lambda p: bp.fit(p, "gibbs"), "gibbs needs two conditionally Gaussian blocks"),
        (lambda p: bp.certify(bp.fit(p, "vb-full"), "catony"), "Did you mean 'catoni'"),
        (lambda p: bp.certify(bp.fit(p, "vb-full"), eps=1), "between 0 and 1"),
        (lambda p: bp.certify(bp.fit(p, "vb-full"), t=3), "no temperature"),
        (lambda p: bp.fit(p, "vb-full").predict(X[:, :1]), "1 columns, but the problem has 2"),
        (lambda p: bp.Gaussian(p, [0, 0], [[1, 2], [2, 1]]), "not positive definite"),
        (lambda p: bp.Gaussian(p, [0, 0], [[1, 0], [0.5, 1]]), "not symmetric"),
        (lambda p: bp.Gaussian(p, [0, np.nan], 1), "NaN or infinite values in the mean"),
        (lambda p: bp.Particles(p, X, np.zeros(3)), "Mismatched lengths"),
        (lambda p: bp.Particles(p, X, spoiled(Y, np.nan)), "log weights have NaN"),
        (lambda p: bp.Particles(p, X, Y, kl_status="certified"), "needs log_z"),
        (lambda p: bp.Chains(p, np.zeros((2, 9, 3))), "rows of 2 numbers"),
    ],
)
def test_other_calls_name_the_cause(call, message, plane):
    with pytest.raises(ValueError, match=message):
        call(plane)


@pytest.mark.parametrize("kind", ["classification", "ranking"])
@pytest.mark.parametrize(
    "labels",
    [
        (Y > 0).astype(int),
        (Y > 0).astype(np.uint8)[:, None],
        Y > 0,
        (Y > 0).tolist(),
        np.where(Y > 0, "yes", "no"),
        np.where(Y > 0, "yes", "no").tolist(),
        pd.Series(np.where(Y > 0, "malignant", "benign"), dtype="category"),
    ],
)
def test_any_two_labels_give_the_same_fit(kind, labels):
    expected = bp.fit(bp.problem(kind, X, Y), "vb-full")
    posterior = bp.fit(bp.problem(kind, X, labels), "vb-full")
    np.testing.assert_array_equal(posterior.mean, expected.mean)
    assert posterior.free_energy == expected.free_energy
    if kind == "classification":
        agrees = posterior.predict(X) == np.ravel(labels)
        np.testing.assert_array_equal(agrees, expected.predict(X) == Y)


def test_classes_sets_the_positive_label_and_tables_come_in_any_container():
    expected = bp.fit(bp.problem("classification", X, Y), "vb-full").mean
    labels = np.where(Y > 0, "ill", "well")
    for table in (pd.DataFrame(X), sparse.csr_array(X), X.tolist()):
        problem = bp.problem("classification", table, labels, classes=("well", "ill"))
        np.testing.assert_array_equal(bp.fit(problem, "vb-full").mean, expected)
