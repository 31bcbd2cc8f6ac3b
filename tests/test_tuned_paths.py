"""The compiled paths of smc for ranking, many classes, least squares and a matrix."""

from itertools import pairwise

import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths.class_path import ClassPath
from bench_pacvb_samplers.margin_paths.rank_moves import sorting_network
from bench_pacvb_samplers.margin_paths.rank_path import RankPath
from bench_pacvb_samplers.matrix_paths.collapsed_path import CollapsedPath
from bench_pacvb_samplers.matrix_paths.collapsed_sweeps import _rebalance
from bench_pacvb_samplers.matrix_paths.conjugate import EvenPath
from bench_pacvb_samplers.regression_paths.precision_path import PrecisionPath
from hypothesis import given, settings, strategies as st
from scipy import special, stats
from truth import assert_mean, looped_risk, matrix_scores, rational_regression_log_z

import bench_pacvb as bp
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.extend import item_streams


@settings(max_examples=20)
@given(sizes=st.lists(st.integers(1, 70), min_size=1, max_size=3), seed=st.integers(0, 99))
def test_the_network_sorts_each_query(sizes, seed):
    starts = np.cumsum([0, *sizes])
    values = np.random.default_rng(seed).random((starts[-1], 20))
    expected = np.vstack([np.sort(part, axis=0) for part in np.split(values, starts[1:-1])])
    for pair in sorting_network(starts):
        values[pair] = np.sort(values[pair], axis=0)
    assert np.array_equal(values, expected)


def grouped_pair_risk(loss, X, y, groups, theta):
    parts = [groups == group for group in np.unique(groups)]
    with_pairs = [part for part in parts if np.ptp(y[part])]
    return np.mean([looped_risk("ranking", loss, X[part], y[part], theta) for part in with_pairs])


@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
@pytest.mark.parametrize("queries", [1, 7])
def test_ranking_moves_see_the_true_potential(loss, queries, rng):
    """Many rows are equal, within a query and across queries, and one query has no pairs."""
    X, y = 1000 + rng.integers(3, size=(60, 3)), rng.choice([-1, 1], 60)
    groups = rng.integers(queries, size=60)
    y[groups == 6] = 1
    options = {"loss": loss, "lam": 7.0, "prior_mean": 0.5}
    problem = bp.problem("ranking", X, y, groups=groups if queries > 1 else None, **options)
    fit = Normal(np.array([1.0, 0.0, -1.0]), np.array([0.9, 0.6, 0.3]))
    path = RankPath(problem, fit)
    moved = path.start(70, rng)
    assert 0 < path.move(moved, 0.5, 0.6, rng) < 1
    theta = path._axes.parameters(moved.theta, rng)[-8:]
    expected = 7 * np.array([grouped_pair_risk(loss, X, y, groups, each) for each in theta])
    expected += fit.log_density(theta) - stats.norm.logpdf(theta, 0.5).sum(axis=1)
    assert moved.potentials[-8:] == pytest.approx(expected, abs=1e-4)


def test_scores_that_rounding_would_merge_are_noticed(rng):
    """The first column splits the rows in two, and only the second orders those halves."""
    X = np.column_stack([1e12 * (np.arange(40) % 2), rng.normal(size=40)])
    y = np.where(X[:, 0] / 1e12 + X[:, 1] + rng.normal(size=40) > 0.5, 1, -1)
    problem = bp.problem("ranking", X, y, lam=20.0)
    assert not RankPath(problem, problem.prior).is_resolved(rng)
    assert RankPath(bp.problem("ranking", X / [1e12, 1], y), problem.prior).is_resolved(rng)


def test_the_last_weights_undo_the_rounding_of_the_scores(rng):
    """Here the moves cannot see the second column, which makes each half's order right or wrong."""
    X, y = np.array([[0, 1], [0, 0], [1e12, 1], [1e12, 0]]), [1, -1, 1, -1]
    problem = bp.problem("ranking", X, y, lam=2.0)
    path, z = RankPath(problem, problem.prior), (np.exp(-0.5) + np.exp(-1.5)) / 2
    moved, back = path.start(4000, rng), path.finish(np.tile([1.0, -1.0], (4000, 1)), rng)
    assert np.abs(path._rounding(moved)).max() > 0.4
    path.anneal(moved, 0.0, 1.0, 1.0, rng)
    assert_mean(4000 * np.exp(moved.log_weights + moved.log_z), z)
    assert back.log_z == pytest.approx(2 * 2 / 4, abs=1e-6), "two wrong pairs of four look tied"


@settings(max_examples=15)
@given(seed=st.integers(0, 999), rows=st.sampled_from([4, 64, 150]), is_weighted=st.booleans())
def test_class_sweeps_keep_the_true_risk(seed, rows, is_weighted):
    """Rows have any length, some are zero, and one class has none."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5)) * 10.0 ** rng.integers(-30, 30, size=(rows, 1))
    X[rng.random(rows) < 0.1] = 0
    y = rng.permutation(np.resize([0, 1, 3, 4], rows))
    weights = np.array([1.0, 3.0, 1.0, 0.5, 2.0]) if is_weighted else np.ones(5)
    options = {"class_weight": dict(enumerate(weights))} if is_weighted else {}
    problem = bp.problem("classification", X, y, lam=9.0, classes=range(5), **options)
    path = ClassPath(problem)
    moved = path.start(4, rng)
    assert path.anneal(moved, 0.0, 0.5, rng.uniform(0.2, 2, size=(5, 5)), rng) > 0
    is_wrong = (moved.theta.reshape(4, 5, 5) @ X.T).argmax(axis=1) != y
    assert moved.potentials == pytest.approx(9 * is_wrong @ weights[y] / weights[y].sum())


def sparse_problem(rng, columns=6):
    X = rng.normal(size=(4, 1)) + rng.normal(size=(4, columns)) / 2
    return bp.problem("regression", X, X[:, 0] + 0.5, prior="sparse", tau=0.4, lam=4.0, centre=0.5)


@pytest.mark.parametrize("d", [1, 8, 19])
def test_the_precisions_potential_has_the_evidence_of_a_normal_model(d, rng):
    problem = sparse_problem(rng, d)
    path = PrecisionPath(problem, bp.fit(problem, "vb-diagonal"), rng)
    X, y = problem.examples()
    drawn, start = path.start(5, rng), path._start
    for x, potential in zip(drawn.theta[:, :d], drawn.potentials, strict=True):
        covariance = X * 0.4**2 / np.exp(x) @ X.T + np.eye(4) / 2
        log_z = stats.multivariate_normal.logpdf(y - 0.5, cov=covariance) + 2 * np.log(np.pi)
        log_start = sum(map(np.interp, x, [start.anchors[1:]] * d, start.log_densities[:, 1:]))
        log_prior = (stats.gamma.logpdf(np.exp(x), 1.5, scale=2) + x).sum()
        assert potential == pytest.approx(log_start - log_prior - log_z)


def ranking(rng, loss):
    X, y = rng.integers(3, size=(14, 3)), np.resize([1, -1], 14)
    problem = bp.problem("ranking", X + (y[:, None] > 0) * [1, 0, 0], y, lam=3.0, loss=loss)
    return problem, RankPath(problem, Normal(np.array([0.5, 0.2, 0.0]), np.full(3, 1.1))), 0.7


def many_classes(rng, **options):
    y = np.resize([0, 1, 2], 9)
    X = rng.normal(size=(9, 2)) + np.eye(3, 2)[y]
    problem = bp.problem("classification", X, y, lam=5.0, **options)
    return problem, ClassPath(problem), np.array([[0.6, 2.0]] * 3)


def sparse(rng):
    """Its start is for another λ, so that the moves have work to do."""
    problem = sparse_problem(rng)
    other = problem.with_lam(0.1)
    path = PrecisionPath(problem, bp.fit(problem, "vb-diagonal"), rng)
    path._start = PrecisionPath(other, bp.fit(other, "vb-diagonal"), rng)._start
    return problem, path, True


def matrix(rng, shape, path=CollapsedPath, lam=2.5, **options):
    """One cell is observed twice, and one never."""
    cells = np.indices(shape).reshape(2, -1)[:, [0, 0, 1, 2, 3, 4]]
    prior = {"variance_shape": 4.0, "variance_scale": 1.5, "offset_variance": 0.3}
    values = matrix_scores(rng.normal(size=5) * 1.2, shape, 1, False)[tuple(cells)] + 0.2
    problem = bp.problem("factorization", tuple(cells), values, lam=lam, **prior, **options)
    return problem, path(problem), None


LADDER = (0.0, 0.1, 0.4, 1.0)
PATHS = {
    "zero-one ranking": lambda rng: ranking(rng, "zero-one"),
    "hinge ranking": lambda rng: ranking(rng, "hinge"),
    "many classes": many_classes,
    "weighted classes": lambda rng: many_classes(
        rng, prior_mean=np.arange(6) / 6, prior_variance=2.0, groups=np.arange(9) // 2
    ),
    "sparse": sparse,
    "wide matrix": lambda rng: matrix(rng, (2, 3), rank=2),
    "tall matrix": lambda rng: matrix(rng, (3, 2), rank=2, offsets=True, prior_mean=0.2),
    "uncollapsed matrix": lambda rng: matrix(rng, (2, 3), EvenPath, 1.0, rank=1),
    "fixed γ": lambda rng: matrix(rng, (2, 3), rank=1, offsets=True, prior_variance=0.5),
}


@pytest.mark.parametrize("name", PATHS)
def test_both_directions_are_unbiased(name, rng):
    """Against plain draws of the prior, which suffice at so low a λ."""
    problem, path, kernel = PATHS[name](rng)
    count, draws = 6000, problem.prior.sample(150_000, rng)
    weights = np.exp(-problem.lam * problem.risk(draws))

    def weighted(theta, weights):
        bounded = np.tanh(theta)
        features = [np.ones(len(theta)), np.tanh(problem.risk(theta)), bounded, bounded**2]
        return weights[:, None] * np.column_stack(features)

    moved = path.start(count, rng)
    for last, beta in pairwise(LADDER):
        path.anneal(moved, last, beta, kernel, rng)
    assert moved.resamplings == 0
    found = weighted(moved.theta, count * np.exp(moved.log_weights + moved.log_z))
    assert_mean(found - weighted(draws, weights).reshape(count, 25, -1).mean(axis=1), 0)

    back = path.finish(rng.choice(draws, count, p=weights / weights.sum()), rng)
    for last, beta in pairwise(LADDER[::-1]):
        path.anneal_back(back, last, beta, kernel, rng)
    estimates = weights.reshape(count, 25).mean(axis=1)
    assert_mean(count * np.exp(back.log_weights + back.log_z) * estimates, 1)


def test_rebalancing_a_column_keeps_its_prior_and_its_scores(rng):
    count, shape, rate = 5000, 1.5, 2.0
    precisions = rng.gamma(shape, 1 / rate, size=(count, 1))
    u, v = (rng.normal(size=(count, 1, m)) / np.sqrt(precisions[..., None]) for m in (2, 5))
    before, scores, streams = precisions.copy(), u.mT @ v, item_streams(rng, count)
    for p in np.tile(range(count), 3):
        _rebalance((shape, rate), u[p], v[p], 0, precisions[p], streams[p : p + 1])
    assert np.allclose(u.mT @ v, scores)
    assert (precisions != before).mean() > 0.95
    assert_mean(np.log(precisions), special.digamma(shape) - np.log(rate))
    assert_mean(precisions * np.concatenate([u, v], axis=2)[:, 0] ** 2, 1)


def test_a_start_with_correlated_precisions_is_unbiased_and_closer(rng):
    X = rng.normal(size=(6, 1)) + rng.normal(size=(6, 3)) / 10
    problem = bp.problem("regression", X, 2 * X[:, 0], prior="sparse", tau=0.3, lam=4.0)
    path = PrecisionPath(problem, bp.fit(problem, "vb-diagonal"), rng)
    independent = path.start(20_000, rng).potentials
    path.couple(rng)
    coupled = path.start(20_000, rng).potentials
    plain = np.exp(-problem.lam * problem.risk(problem.prior.sample(400_000, rng)))
    assert_mean(np.exp(-coupled) - plain.reshape(20_000, -1).mean(axis=1), 0)
    assert coupled.var() < 0.8 * independent.var()


@pytest.mark.parametrize("name", ["zero-one ranking", "many classes", "sparse", "tall matrix"])
def test_a_seed_gives_the_same_fit_on_any_number_of_cores(name, on_cores, rng):
    problem, fits = PATHS[name](rng)[0], []
    for cores in (1, 2):
        with on_cores(cores):
            fits.append(bp.fit(problem, "smc", particles=700, stages=2))
    assert fits[0].free_energy == fits[1].free_energy
    assert np.array_equal(fits[0].mean, fits[1].mean)


def test_a_conjugate_posterior_takes_one_stage(rng):
    X, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    posterior = bp.fit(bp.problem("regression", X, y, lam=500.0), "smc", effort=4)
    assert posterior.diagnostics["stages"] == 1
    assert -posterior.free_energy == pytest.approx(rational_regression_log_z(X, y, 500.0))
