"""A sparse table gives what its dense form gives, and is never made dense where that is large."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse

import bench_pacvb as bp
from bench_pacvb._support import checks, sparse_tables
from bench_pacvb.extend import GaussianClosedForm, LowRankClosedForm, LowRankNormal, Normal
from bench_pacvb.problems.ranking import sparse_pairs

FORMATS = ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
CASES = [
    ("classification", {}),
    ("classification", {"loss": "hinge", "class_weight": "balanced"}),
    ("classification", {"groups": np.arange(24) ** 2 // 60}),
    ("ranking", {}),
    ("ranking", {"loss": "hinge"}),
    ("ranking", {"groups": np.arange(24) ** 2 // 150}),
    ("regression", {"centre": 0.5, "label_range": (-1, 1)}),
    ("regression", {"centre": 0.5, "label_range": (-1, 1), "loss": "clipped"}),
]


@pytest.fixture(scope="module", autouse=True)
def small_tables_stay_sparse():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_tables, "FEW_CELLS", 0)
        patch.setattr(sparse_tables, "FILLED_SHARE", 0.9)
        yield


def untidy(rng, rows=24, columns=7):
    """With empty and equal rows, explicit zeros, duplicates that may cancel, and no order."""
    starts = np.append(0, rng.integers(5, size=rows).cumsum())
    entries = rng.integers(-2, 3, starts[-1]) / 2
    return sparse.csr_array(
        (entries, rng.integers(columns, size=starts[-1]), starts), (rows, columns)
    )


def words(rng, rows, columns=30):
    X = sparse.random_array((rows, columns), density=0.2, rng=rng, format="csr")
    return X, np.where(X @ np.cos(np.arange(columns)) > 0, 1.0, -1.0)


@settings(max_examples=60)
@given(
    st.sampled_from(CASES),
    st.sampled_from(FORMATS),
    st.sampled_from(["array", "matrix"]),
    st.sampled_from([1.0, 1.0, 1e-200]),
    st.integers(0, 10**6),
)
def test_risks_closed_forms_and_predictions_are_those_of_the_dense_form(
    case, form, kind, unit, seed
):
    (name, options), rng = case, np.random.default_rng(seed)
    X, y = getattr(sparse, f"{form}_{kind}")(untidy(rng) * unit), np.tile([1.0, -1.0], 12)
    table, stored = X.toarray(), X.nnz
    ours, dense = (bp.problem(name, each, y, **options) for each in (X, table))
    assert (ours.is_sparse, dense.is_sparse, X.nnz) == (True, False, stored)

    def assert_same(of):
        for mine, expected in zip(*(jax.tree.leaves(of(p)) for p in (ours, dense)), strict=True):
            np.testing.assert_allclose(mine, expected, rtol=1e-9, atol=1e-12)

    theta = np.vstack([np.zeros(7), rng.normal(size=(2, 7))])
    assert_same(lambda p: [(p.risk(one), p.certified_risk(one)) for one in theta])
    mean, deviations, directions = theta[1], rng.uniform(0.5, 2, 7), rng.normal(size=(7, 2))
    full = Normal.from_root(mean, np.hstack([np.diag(deviations), directions]))
    for normal in (Normal(mean, deviations), full):
        assert_same(lambda p, n=normal: p.capability(GaussianClosedForm).gaussian_objective(0)(n))
        assert_same(lambda p, n=normal: bp.certify(bp.Gaussian.from_normal(p, n)).value)
    low_rank = LowRankNormal(mean, deviations, directions)
    assert_same(lambda p: p.capability(LowRankClosedForm).low_rank_objective(0)(low_rank))
    posterior = bp.Gaussian(ours, mean, deviations**2)
    for method in (posterior.predict, posterior.positive_share, posterior.draw().positive_share):
        np.testing.assert_allclose(method(X), method(table), atol=1e-12)


@pytest.mark.parametrize(("by", "informed"), [("bound", 0.5), ("cv", None)])
def test_tuning_drawing_and_saving(by, informed, rng, tmp_path):
    (X, y), results = words(rng, 120), []
    for table in (X, X.toarray()):
        problem = bp.problem("classification", table, y, loss="hinge")
        grid = {"lams": [50, 200], "prior_variances": [1.0], "folds": 2, "tolerance": 1e-9}
        one = bp.tune(problem, "vb-diagonal", by=by, informed=informed, **grid).draw(seed=1)
        assert one.problem.is_sparse == (table is X)
        bp.save(one, tmp_path / "model.npz")
        results.append(
            [bp.certify(one).value, *bp.load(tmp_path / "model.npz").decision_function(table)]
        )
    np.testing.assert_allclose(*results, atol=1e-3)


def test_shared_rows_are_noticed_in_either_form(rng):
    X, y = words(rng, 200)
    posterior = bp.Gaussian(bp.problem("classification", X[:100], y[:100]), np.ones(30), 1.0)
    for table in (X, X.toarray()):
        fresh, shared = (bp.problem("classification", table[k:], y[k:]) for k in (100, 50))
        assert bp.certify(posterior, "holdout", test=fresh).n == 100
        with pytest.raises(ValueError, match="other examples"):
            bp.certify(posterior, "holdout", test=shared)


def test_a_sample_of_pairs_is_unbiased_and_paid_for(rng, monkeypatch):
    monkeypatch.setattr(sparse_pairs, "AVERAGED_PAIRS", 5000)
    X, y = words(rng, 200)
    mean = np.cos(np.arange(30))
    sampled, exact = (
        bp.Gaussian(bp.problem("ranking", table, y), mean, 1.0).certified_risk
        for table in (X, X.toarray())
    )
    assert (sampled.draws, exact.draws) == (5000, None)
    assert sampled.value == pytest.approx(exact.value, abs=4 * 0.5 / 5000**0.5)


def test_columns_in_far_smaller_units_are_still_found(rng):
    X, _ = words(rng, 200, 6)
    X = sparse.csr_array(X * np.array([1e-6, 1e-6, 1, 1, 1, 1]))
    y = X[:, [0, 1]] @ np.array([1, -1]) >= 0
    ours, dense = (
        bp.fit(bp.problem("classification", table, y, lam=4000), "vb-diagonal")
        for table in (X, X.toarray())
    )
    assert ours.free_energy == pytest.approx(dense.free_energy, rel=0.05)


def test_what_needs_a_dense_table_gets_a_small_one_and_refuses_a_large_one(rng, monkeypatch):
    X, y = words(rng, 60, 4)
    problem, dense = (bp.problem("regression", table, y) for table in (X, X.toarray()))
    np.testing.assert_array_equal(bp.fit(problem, "exact").mean, bp.fit(dense, "exact").mean)
    with pytest.raises(ValueError, match=r"problem\.densified"):
        jax.grad(problem.risk)(np.zeros(4))
    needy = [
        (y, {"model": "network"}, "model Network"),
        (y, {"loss": "cross-entropy"}, "loss CrossEntropy"),
        (np.arange(60) % 3, {}, "three classes"),
    ]
    assert not any(bp.problem("classification", X, y, **how).is_sparse for y, how, _ in needy)
    monkeypatch.setattr(checks, "memory_limit", lambda: 2400)
    for labels, options, who in needy:
        with pytest.raises(ValueError, match=f"{who}.* needs a dense table.*60, 4"):
            bp.problem("classification", X, labels, **options)
    for run in (bp.fit, bp.tune):
        with pytest.raises(ValueError, match="smc does not take sparse rows, unlike vb-diagonal"):
            run(problem, "smc")


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "NaN"), (np.inf, "infinite"), (1e200, "±")])
def test_a_bad_entry_is_found(value, fault):
    X = sparse.coo_array(([1.0, value], ([0, 2], [0, 3])))
    with pytest.raises(ValueError, match=rf"{fault}.*1 in all, the first at index \[2, 3\]"):
        bp.problem("classification", X, [0, 1, 0])


def test_the_problem_keeps_its_own_copy(rng):
    X, y = words(rng, 20)
    problem = bp.problem("regression", X, y)
    before = problem.risk(np.ones(30))
    X.data[:] = 0
    assert problem.risk(np.ones(30)) == before
