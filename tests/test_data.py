import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

import bench_pacvb as bp
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.data.dataset import Dataset, content_hash, load_dataset
from bench_pacvb.data.scaling import Scaling
from bench_pacvb.data.splits import split_rows
from bench_pacvb.problems.evaluation import evaluation_of


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("bike", (17379, 12), None),
        ("breast", (683, 9), 239),
        ("communities", (1994, 99), None),
        ("credit", (1000, 61), 300),
        ("digit-pair", (357, 64), 174),
        ("dna", (3186, 180), 1532),
        ("glass", (214, 9), 163),
        ("indian", (583, 10), 416),
        ("letter", (20000, 16), 9940),
        ("shuttle", (58000, 9), 12414),
        ("spam", (4601, 57), 1813),
        ("spect", (267, 22), 212),
    ],
)
def test_bundled_sets_have_their_published_sizes_and_a_credit(name, shape, positives):
    dataset = load_dataset(name)
    assert dataset.inputs.shape == shape
    assert "UCI" in dataset.credit
    if positives is not None:
        assert dataset.labels.sum() == positives
        train, _ = evaluation_of(PROBLEMS.get("classification")).split(
            dataset, split_rows(shape[0], 0)
        )
        assert train.dimension == shape[1] + 1


@pytest.mark.parametrize("name", ["synthetic-linear", "synthetic-matrix"])
def test_generators_follow_their_seed(name):
    first, again, other = (content_hash(load_dataset(name, {"seed": s})) for s in (1, 1, 2))
    assert first == again != other


@given(count=st.integers(20, 500), seed=st.integers(0, 2**40))
def test_a_split_uses_each_row_once(count, seed):
    rows = split_rows(count, seed)
    assert sorted(np.concatenate(rows)) == list(range(count))
    assert abs(len(rows.test) - 0.2 * count) <= 0.5
    assert abs(len(rows.prior) - 0.1 * (count - len(rows.test))) <= 0.5


def test_scaling_and_imputation_see_only_the_prior_rows():
    nan = np.nan
    table = np.array([[1, 0.1, nan], [3, 0.1, nan], [nan, 0.1, nan], [4, 2.1, 5], [1e9, nan, nan]])
    expected = [[-1, 0, 0], [1, 0, 0], [0, 0, 0], [2, 2, 5], [10, 0, 0]]
    np.testing.assert_allclose(Scaling.fitted(np.array(table)[:3])(table), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "data"),
    [("classification", "breast"), ("factorization", "synthetic-matrix")],
)
def test_training_rows_do_not_shape_what_a_parameter_means(kind, data):
    """If they did, the prior would depend on them, and the certificate would be void."""
    dataset = load_dataset(data)
    rows = split_rows(len(dataset.labels), 0)
    inputs, labels = dataset.inputs, dataset.labels.copy()
    labels[rows.train] = 1
    if kind == "classification":
        inputs = inputs.copy()
        inputs[rows.train] *= 7
    changed = bp.Dataset(inputs, labels, label_range=dataset.label_range)
    before, after = (
        evaluation_of(PROBLEMS.get(kind)).split(each, rows)[1] for each in (dataset, changed)
    )
    theta = before.prior.sample(4, 0)
    np.testing.assert_array_equal(before.risk(theta), after.risk(theta))


def test_a_split_holds_the_chosen_rows_once_and_leaves_the_data_set_alone():
    dataset = load_dataset("synthetic-linear", {"rows": 20_000, "features": 50})
    original, rows = dataset.inputs.copy(), split_rows(20_000, 0, prior_fraction=0.0)
    kind = PROBLEMS.get("classification")
    tracemalloc.start()
    train, _ = evaluation_of(kind).split(dataset, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * original.nbytes
    np.testing.assert_array_equal(train.examples()[0], original[rows.train])
    np.testing.assert_array_equal(dataset.inputs, original)


def test_too_few_rows_for_a_split():
    with pytest.raises(ValueError, match="no prior rows"):
        split_rows(4, 0)


def test_the_hash_of_a_sparse_table_covers_each_entry_and_not_its_format(rng):
    table, labels = sparse.csr_array(rng.normal(size=(200, 5))), np.arange(200) % 2
    edited = table.copy()
    edited[100, 2] += 1
    first, again, other = (
        content_hash(Dataset(each, labels)) for each in (table, table.tocoo(), edited)
    )
    assert first == again != other


def test_a_data_set_with_masked_values_is_refused():
    masked = np.ma.masked_equal([[1.0], [999.0]], 999)
    for inputs, labels in [(masked, [0, 1]), (masked.data, masked[:, 0])]:
        with pytest.raises(ValueError, match="have masked values"):
            Dataset(inputs, labels)
