"""The hand-written loops against plain NumPy, and the sizes that they are for."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from truth import matrix_scores

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.distributions.triangles import Quadratic, packed
from bench_pacvb.losses.margins import Hinge, ZeroOne
from bench_pacvb.problems.factorization.bilinear import entry_scores
from bench_pacvb.problems.factorization.entries import Entries
from bench_pacvb.problems.ranking.bucketed_risks import summed_pair_losses

seeds = st.integers(0, 2**32)


def assert_pair_losses(scores, positives):
    gaps = scores[:, :positives, None] - scores[:, None, positives:]
    columns = np.arange(scores.shape[1], dtype=np.uint32)
    misordered = summed_pair_losses(ZeroOne(), scores, columns, positives)
    np.testing.assert_array_equal(misordered, ((gaps < 0) + (gaps == 0) / 2).sum(axis=(1, 2)))
    hinge = summed_pair_losses(Hinge(), scores, columns, positives)
    np.testing.assert_allclose(hinge, np.maximum(1 - gaps, 0).sum(axis=(1, 2)), atol=1e-6)


@given(
    scores=arrays(
        float, (3, 24), elements=st.floats(-1e3, 1e3) | st.sampled_from([-1.0, 0.0, 1.0])
    ),
    positives=st.integers(1, 23),
)
def test_bucketed_losses_equal_those_of_all_pairs(scores, positives):
    assert_pair_losses(scores, positives)


def test_crowded_buckets_and_neighbouring_floats(rng):
    outlier = np.append(1e6, rng.normal(size=999))
    neighbours = 1 + rng.integers(4, size=1000) * np.finfo(float).eps
    rows = [rng.normal(size=1000), outlier, rng.integers(2, size=1000), neighbours]
    assert_pair_losses(np.array([*rows, rng.standard_cauchy(1000)]), 600)


@given(loss=st.sampled_from(["zero-one", "hinge"]), power=st.integers(-30, 30), seed=seeds)
def test_pair_steering_is_the_slope_of_the_ramps_in_any_units(loss, power, seed):
    rng = np.random.default_rng(seed)
    X, z = rng.normal(size=(14, 3)) * 10.0**power, rng.normal(size=(5, 3))
    X[0] = X[-1]
    frame, width = Normal(rng.normal(size=3), rng.uniform(0.3, 1, 3)), rng.uniform(0.3, 1, (5, 1))
    gaps = (X[:4, None] - X[4:]).reshape(-1, 3)
    gaps = gaps[gaps.any(axis=1)]
    ramp = width * np.linalg.norm(gaps * frame.covariance_factor, axis=1)
    excess = (frame.from_white(z) @ gaps.T - (loss == "hinge")) / ramp
    slopes = ((1 - excess) / 2).clip(0, 1) if loss == "hinge" else (1 - abs(excess)).clip(0) / ramp
    expected = -slopes @ (gaps * frame.covariance_factor) / 40
    steering = (
        bp.problem("ranking", X, np.arange(14) < 4, loss=loss)
        .capability(bp.extend.FastOnHost)
        .host_steering(frame)
    )
    error = steering.gradient(z, width) - expected
    assert np.abs(error).max() < 1e-4 * (10.0**power if loss == "hinge" else 1)


@given(order=st.integers(1, 12), count=st.integers(1, 150), seed=seeds)
def test_batched_elimination_equals_lapack(order, count, seed):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(count, order, rng.integers(1, 2 * order + 1)))
    curvature, diagonal = half @ half.mT, rng.uniform(0.1, 2, order)
    slope, noise = rng.normal(size=(2, order, count))
    precision = 1.5 * curvature + np.diag(diagonal)
    covariance = np.linalg.inv(precision)
    mean = 1.5 * np.einsum("nij,jn->in", covariance, slope)
    quadratic, given = Quadratic(packed(curvature.T), slope, 0.0), (1.5, diagonal[:, None])
    normals = quadratic.normals(*given)
    np.testing.assert_allclose(normals.means, mean, atol=1e-9)
    np.testing.assert_allclose(normals.covariances, packed(covariance.T), atol=1e-10)
    assert normals.log_det == pytest.approx(np.linalg.slogdet(covariance)[1].sum())
    shift = np.linalg.solve(np.linalg.cholesky(precision).mT, noise.T[..., None])[..., 0]
    np.testing.assert_allclose(quadratic.draws(*given, noise), mean + shift.T, atol=1e-9)


@given(size=st.integers(1, 90), rank=st.integers(1, 20), offsets=st.booleans(), seed=seeds)
def test_scores_and_sums_over_entries_equal_those_of_the_whole_matrix(size, rank, offsets, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 15, size=2).tolist())
    indices = rng.integers(shape, size=(size, 2), dtype=np.int32)
    vectors = rng.normal(size=(sum(shape), rank + offsets))
    expected = matrix_scores(vectors.ravel(), shape, rank, offsets)[tuple(indices.T)]
    np.testing.assert_allclose(entry_scores(rank, vectors[None], shape[0], indices)[0], expected)

    values, weights = rng.normal(size=(2, size))
    plain = Entries(indices, values, shape)
    for side in (0, 1):
        features = rng.normal(size=(rank, shape[1 - side]))
        by_entry, owners = features[:, indices[:, 1 - side]], np.eye(shape[side])[indices[:, side]]
        for entries, weight in ((plain, 1.0), (plain.reweighted(values, weights), weights)):
            both = entries.shares(side, *[np.ascontiguousarray(features.T)] * 2)
            for shares, factor in zip(both, (1.0, values), strict=True):
                expected = (by_entry * factor * weight) @ owners / size
                np.testing.assert_allclose(shares, expected, atol=1e-12)


def test_a_huge_matrix_with_few_entries_is_never_built():
    """It would take 3 GB."""
    tracemalloc.start()
    try:
        data = load_dataset("synthetic-matrix", {"rows": 20_000, "cols": 20_000, "entries": 5000})
        problem = bp.problem("factorization", data.inputs, data.labels, rank=1)
        for backend in ("vb-cavi", "gibbs"):
            assert bp.fit(problem, backend, effort=0.005).risk > 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2e8
