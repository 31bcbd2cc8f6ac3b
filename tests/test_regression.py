import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import integrate, optimize, stats
from sklearn.linear_model import Ridge, RidgeCV
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.losses.clipped import clipped_mean, expected_clipped_loss
from bench_pacvb.priors.sparse import SparsePrior
from bench_pacvb.problems.regression.sparsity import in_sample_limit


def marginal_log_z(X, y, lam, variance=1.0):
    """exp(−λr) is a likelihood with noise n/2λ, up to its constant."""
    noise = len(y) / (2 * lam)
    covariance = variance * X @ X.T + noise * np.eye(len(y))
    return -(np.linalg.slogdet(covariance / noise)[1] + y @ np.linalg.solve(covariance, y)) / 2


@pytest.mark.parametrize("shape", [(30, 4), (4, 30), (1, 1)])
def test_the_exact_posterior_is_ridge_with_the_marginal_likelihood(shape, rng):
    X, y, mean = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=shape[1])
    problem = bp.problem("regression", X, y, lam=7, prior_variance=2, prior_mean=mean, centre=0.5)
    theta, rest = rng.normal(size=(5, shape[1])), y - 0.5 - X @ mean
    np.testing.assert_allclose(problem.risk(theta), ((y - 0.5 - theta @ X.T) ** 2).mean(axis=1))
    posterior = bp.fit(problem, "exact")
    assert -posterior.free_energy == pytest.approx(marginal_log_z(X, rest, 7, 2))
    ridge = Ridge(alpha=len(y) / (2 * 7 * 2), fit_intercept=False).fit(X, rest)
    np.testing.assert_allclose(posterior.predict(X), 0.5 + X @ mean + ridge.predict(X))
    precision = 14 * X.T @ X / len(y) + np.eye(shape[1]) / 2
    np.testing.assert_allclose(posterior.covariance, np.linalg.inv(precision), atol=1e-12)


def test_a_diagonal_fit_never_builds_the_square_of_the_dimension(rng):
    problem = bp.problem("regression", rng.normal(size=(3, 20_000)), [1.0, 2.0, 3.0])
    tracemalloc.start()
    bp.fit(problem, "vb-diagonal", iterations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2


def test_conjugate_regression_in_two_hundred_dimensions():
    data = load_dataset("synthetic-regression", {"rows": 2000, "nonzero": 200})
    problem = bp.problem("regression", data.inputs, data.labels, lam=1000)
    log_z = marginal_log_z(data.inputs, data.labels, 1000)
    assert abs(bp.fit(problem, "vb-full").free_energy + log_z) < 1e-6
    precision = data.inputs.T @ data.inputs + np.eye(200)
    gap = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    diagonal = bp.fit(problem, "vb-diagonal")
    assert diagonal.free_energy + log_z == pytest.approx(gap, abs=1e-4)
    for start in ({}, {"init": diagonal, "particles": 1000, "stages": 100}):
        assert -bp.fit(problem, "smc", **start).free_energy == pytest.approx(log_z, abs=0.1)


@given(mean=st.floats(-4, 4), log_deviation=st.floats(-4, 3), target=st.floats(-1, 2))
def test_clipped_closed_forms_equal_quadrature(mean, log_deviation, target):
    deviation = np.exp(log_deviation)

    def average(function, mean=mean, deviation=deviation):
        kinks = np.clip([(-1 - mean) / deviation, (2 - mean) / deviation], -9, 9)

        def term(z):
            return function(min(max(mean + deviation * z, -1), 2)) * np.exp(-z * z / 2)

        return integrate.quad(term, -10, 10, points=kinks, epsabs=1e-13)[0] / np.sqrt(2 * np.pi)

    def loss(score):
        return (score - target) ** 2 / 9

    expected = expected_clipped_loss(-1, 2, np.array(mean), np.array(deviation**2), target)
    assert expected.value == pytest.approx(average(loss), abs=1e-9)
    assert clipped_mean(mean, deviation**2, -1, 2) == pytest.approx(average(float), abs=1e-9)
    step = 1e-4 * deviation
    by_mean = (average(loss, mean + step) - average(loss, mean - step)) / (2 * step)
    wider, narrower = (average(loss, mean, deviation + each) for each in (step, -step))
    assert expected.by_mean == pytest.approx(by_mean, abs=1e-5)
    assert 2 * deviation * expected.by_variance == pytest.approx(
        (wider - narrower) / (2 * step), abs=1e-5
    )


def test_the_certified_risk_of_a_gaussian_is_that_of_its_draws(rng):
    X, y = np.vstack([rng.normal(size=(40, 3)), np.zeros(3)]), rng.uniform(2, 3, 41)
    problem = bp.problem("regression", X, y, label_range=(2, 3), centre=2.2, lam=5)
    posterior = bp.fit(problem, "exact")
    losses = (np.clip(2.2 + posterior.sample(20_000) @ X.T, 2, 3) - y) ** 2
    assert_mean(losses.mean(axis=1), bp.certify(posterior).risk)
    with pytest.raises(ValueError, match="label_range"):
        bp.certify(bp.fit(bp.problem("regression", X, y), "exact"))


def test_the_sparse_prior_is_students_t():
    prior, law = SparsePrior(3, 0.2), stats.t(3, scale=0.2 / np.sqrt(3))
    theta = prior.sample(2000)
    np.testing.assert_allclose(prior.log_density(theta), law.logpdf(theta).sum(axis=1))
    assert stats.kstest(theta.ravel(), law.cdf).pvalue > 1e-3


@given(mean=st.floats(-30, 30), log_deviation=st.floats(-8, 3))
def test_the_kl_from_the_sparse_prior_equals_quadrature(mean, log_deviation):
    prior, deviation = SparsePrior(1, 0.1), np.exp(log_deviation)

    def kl(point):
        return prior.kl_of(Normal(point[:1], np.exp(point[1:])))

    def term(z):
        log_density = np.log(2e-3 / np.pi) - 2 * np.log(0.01 + (mean + deviation * z) ** 2)
        return log_density * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    cross = integrate.quad(term, -10, 10, points=[np.clip(-mean / deviation, -9, 9)], limit=200)[0]
    point = np.array([mean, log_deviation])
    assert kl(point) == pytest.approx(-cross - stats.norm(scale=deviation).entropy(), abs=1e-7)
    gradient = prior.kl_gradient(Normal(point[:1], np.exp(point[1:])))
    own = [gradient.by_mean[0], 2 * deviation**2 * gradient.by_variances[0] - 1]
    np.testing.assert_allclose(own, optimize.approx_fprime(point, kl, 1e-7), atol=1e-4)


@pytest.mark.parametrize("backend", ["smc", "nuts", "mala", "vb-full"])
def test_the_sparse_posterior_in_one_dimension(backend, rng):
    X = rng.normal(size=(20, 1))
    y = 0.4 * X[:, 0] + rng.normal(size=20)
    grid, step = np.linspace(-4, 4, 8001, retstep=True)
    density = stats.t.pdf(grid, 3, scale=0.3 / np.sqrt(3))
    density *= np.exp(-10 * ((y - grid[:, None] * X.T) ** 2).mean(axis=1))
    problem = bp.problem("regression", X, y, lam=10, prior="sparse", tau=0.3)
    posterior = bp.fit(problem, backend, effort=0.5)
    assert posterior.mean[0] == pytest.approx(grid @ density / density.sum(), abs=0.025)
    assert -posterior.free_energy == pytest.approx(np.log(density.sum() * step), abs=0.05)


def test_the_sparse_prior_beats_ridge_and_its_mean_keeps_under_the_bound():
    errors, distances, limits = [], [], []
    for seed in range(5):
        data = load_dataset("synthetic-regression", {"rows": 100, "seed": seed})
        X, y, truth = data.inputs, data.labels, data.true_theta
        problem = bp.problem("regression", X, y, lam=50, prior="sparse")
        ridge = RidgeCV(np.logspace(-2, 4, 20)).fit(X, y).coef_
        errors.append([((m - truth) ** 2).sum() for m in (bp.fit(problem, "vb-full").mean, ridge)])
        noiseless = bp.problem("regression", X, X @ truth, lam=25, prior="sparse")
        limits.append(in_sample_limit(noiseless, truth))
        assert limits[-1] == pytest.approx(
            bp.fit(noiseless, "vb-diagonal").free_energy / 25, abs=0.1
        )
        distances.append(noiseless.risk(bp.fit(problem.with_lam(25), "vb-full").mean))
    sparse, ridge = np.median(errors, axis=0)
    assert sparse < ridge / 3
    assert np.mean(distances) < np.mean(limits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau": 1}, "gaussian prior has no tau"),
        ({"prior": "sparse", "prior_variance": 1}, "sparse prior has no prior_variance"),
        ({"prior": "sparse", "tau": 0}, "tau must be positive"),
        ({"prior": "lasso"}, "Unknown prior"),
        ({"loss": "clipped"}, "needs label_range"),
        ({"label_range": (0, 1)}, "outside label_range"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("regression", [[1.0], [2.0]], [0.0, 3.0], **options)
