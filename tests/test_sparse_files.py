"""A large sparse table stays sparse through `fit`, `predict` and the estimators."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import bench_pacvb as bp
from bench_pacvb._support import checks, sparse_tables
from bench_pacvb.data.reading import limits
from bench_pacvb.data.reading.loading import file_dataset, load_file
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.data.scaling import Scaling
from bench_pacvb.interfaces.files.fit_file import Plan, fit_file
from bench_pacvb.saving.archive import save_prepared

ROWS, COLUMNS = 400, 310


@pytest.fixture(autouse=True)
def no_table_may_be_dense(monkeypatch):
    monkeypatch.setattr(sparse_tables, "FEW_CELLS", 1000)
    monkeypatch.setattr(checks, "memory_limit", lambda: 24_000)
    monkeypatch.setattr(limits, "MOST_CELLS", 10_000)


@pytest.fixture
def words(rng):
    """The first two columns tell the label."""
    y = rng.choice([-1, 1], ROWS)
    others = sparse.random_array((ROWS, COLUMNS - 2), density=0.02, rng=rng)
    telling = sparse.csr_array(np.column_stack([y > 0, y < 0]) * rng.uniform(1, 2, (ROWS, 1)))
    return sparse.hstack([telling, others], format="csr"), y


def written(path, X, y, **more):
    dump_svmlight_file(X, y, str(path), zero_based=False, **more)
    return path


@pytest.mark.parametrize("problem", ["classification", "ranking", "regression"])
def test_a_file_is_fitted_saved_and_predicted(problem, words, tmp_path):
    X, y = words
    train = written(tmp_path / "train", X[:300], y[:300])
    test = written(tmp_path / "test", X[300:, :200], y[300:])  # it lacks the last features
    plan = Plan(problem=problem, lam=600, test=test, deploy="draw")
    fitted = fit_file(train, Reading(label_range=(-1, 1)), plan)
    answer = fitted.answer
    assert (answer["backend"], answer["features"]) == ("vb-diagonal", COLUMNS)
    assert answer["deployed"]["test_error_mean"] < answer["certificate"] < answer["constant_risk"]
    save_prepared(fitted.model, tmp_path / "model.npz", fitted.certificate, fitted.preparation)
    model = bp.load(tmp_path / "model.npz")
    scores = model.decision_function(X[:300])
    np.testing.assert_allclose(scores[:9], model.decision_function(X[:9].toarray()))
    table = model.predict_file(train)
    predicted = table["score"] if "score" in table else table["prediction"]
    np.testing.assert_allclose(predicted, scores.clip(-1, 1) if problem == "regression" else scores)


def test_overlaps_copies_and_queries_are_found(words, tmp_path):
    X, y = words
    train, test = (
        written(tmp_path / "a", X[:300], y[:300]),
        written(tmp_path / "b", X[250:], y[250:]),
    )
    with pytest.raises(ValueError, match="50 of its rows have all the values of a row"):
        fit_file(train, Reading(), Plan(test=test))
    twice = np.tile(np.arange(100), 2)
    for path in (
        written(tmp_path / "copies", X[twice], y[twice]),
        written(tmp_path / "queries", X[:200], y[:200], query_id=twice),
    ):
        dataset = load_file(path, Reading(), None).dataset
        assert sparse.issparse(dataset.inputs)
        np.testing.assert_array_equal(dataset.groups, twice)


def test_what_needs_the_zeros_says_so(words, tmp_path):
    path = written(tmp_path / "words", *words)
    with pytest.raises(limits.TooLarge, match="names a feature needs, words reaches 124,000 cells"):
        load_file(path, Reading(drop="feature 3"), None)
    with pytest.raises(ValueError, match="The model Kernel needs a dense table"):
        fit_file(path, Reading(), Plan(model="kernel"))
    with pytest.raises(ValueError, match="A suite needs a dense table"):
        file_dataset(path, {}, None, many_classes=False)
    path.write_text(path.read_text() + "1 7:inf\n")
    with pytest.raises(ValueError, match="line 401 has inf in the column 'feature 7'"):
        load_file(path, Reading(), None)


def test_scaling_keeps_zeros_and_reads_the_given_rows_alone():
    prior = sparse.csr_array([[3.0, 0, 1e-200, np.nan], [-4, 0, 0, 2], [0, 0, 0, 0]])
    scaling, later = Scaling.unit_free(prior, {}), np.array([[5, 7, 2e-200, np.nan], [0, 0, 1, 4]])
    expected = [[2**0.5, 0, 2, 0], [0, 0, 1000, 2]]
    np.testing.assert_allclose(scaling(sparse.csr_array(later)).toarray(), expected)
    np.testing.assert_allclose(scaling(later), expected)


@pytest.mark.parametrize("kind", [bp.GibbsClassifier, bp.GibbsRanker, bp.GibbsRegressor])
def test_an_estimator_is_free_of_units_and_gives_coefficients_in_them(kind, words, rng):
    (X, y), units = words, 2.0 ** rng.integers(-20, 20, COLUMNS)
    model, rescaled = (kind(lam=600).fit(table, y) for table in (X.tocsc(), X * units))
    assert model.posterior_.problem.is_sparse
    np.testing.assert_allclose(rescaled.coef_ * units, model.coef_, rtol=1e-9)
    loaded = pickle.loads(pickle.dumps(model))
    scores = getattr(loaded, "decision_function", loaded.predict)(X)
    np.testing.assert_allclose(scores, X @ model.coef_.ravel() + model.intercept_, atol=1e-9)
    assert model.score(X, y) > 0.8


def test_memory_follows_the_entries(rng):
    X = sparse.random_array((4000, 5000), density=0.001, rng=rng)
    y, model = rng.choice(2, 4000), bp.GibbsClassifier(lam=10, effort=0.001)
    tracemalloc.start()
    try:
        model.fit(X, y).predict_proba(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4000 * 5000 / 5
