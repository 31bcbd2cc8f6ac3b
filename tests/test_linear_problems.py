import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.metrics import roc_auc_score
from truth import assert_mean, looped_risk, traced

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.extend import GaussianClosedForm, Minibatched, Steerable
from bench_pacvb.problems.ranking import pair_margins as ranking
from bench_pacvb.problems.ranking.pairs import Pairs

every_risk = pytest.mark.parametrize(
    ("kind", "loss"),
    [(kind, loss) for kind in ("classification", "ranking") for loss in ("zero-one", "hinge")],
)


def awkward_data(rng, rows=30):
    """With zero rows in both classes, and a row that both classes share."""
    X, y = rng.normal(size=(rows, 3)), rng.choice([-1, 1], size=rows)
    X[:2], X[3], y[:4] = 0, X[2], [1, -1, 1, -1]
    return X, y


def some_normal(rng, full):
    root = np.linalg.cholesky(np.cov(rng.normal(size=(3, 8)))) if full else rng.uniform(0.3, 1, 3)
    return Normal(rng.normal(size=3), root)


@every_risk
def test_batched_risk_equals_looped_risk(kind, loss, rng):
    X, y = awkward_data(rng)
    theta = np.vstack([rng.normal(size=(10, 3)), np.zeros(3)])
    problem = bp.problem(kind, X, y, loss=loss)
    expected = [looped_risk(kind, loss, X, y, one) for one in theta]
    np.testing.assert_allclose(problem.risk(theta), expected, rtol=1e-12)
    np.testing.assert_allclose(traced(problem.risk, theta), expected, rtol=1e-12)
    assert problem.risk(theta[0]) == pytest.approx(expected[0])
    zero_one = [looped_risk(kind, "zero-one", X, y, one) for one in theta]
    np.testing.assert_allclose(problem.certified_risk(theta), zero_one, rtol=1e-12)


def test_risk_is_the_same_across_memory_blocks(rng):
    X, y = awkward_data(rng, rows=3000)
    theta = rng.normal(size=(500, 3))
    expected = ((theta @ X.T >= 0) != (y > 0)).mean(axis=1)
    np.testing.assert_allclose(bp.problem("classification", X, y).risk(theta), expected)


@given(
    X=arrays(float, (12, 2), elements=st.integers(-2, 2)),
    y=arrays(bool, 12).filter(lambda y: 0 < y.sum() < 12),
    theta=arrays(float, 2, elements=st.integers(-3, 3)),
)
def test_ranking_risks_with_many_ties(X, y, theta):
    hinge = looped_risk("ranking", "hinge", X, 2 * y - 1, theta)
    for loss, expected in {"zero-one": 1 - roc_auc_score(y, X @ theta), "hinge": hinge}.items():
        risk = bp.problem("ranking", X, y, loss=loss).risk
        assert (risk(theta), traced(risk, theta)) == pytest.approx((expected, expected))


def test_equal_rows_tie_wherever_they_stand(rng):
    X = np.tile(rng.normal(size=37), (101, 1))
    problem = bp.problem("ranking", X, np.arange(101) % 2)
    theta = rng.normal(size=(33, 37))
    assert (problem.risk(theta) == 0.5).all()
    assert (traced(problem.risk, theta) == 0.5).all()


@every_risk
@pytest.mark.parametrize("full", [False, True])
def test_closed_forms_agree_with_monte_carlo(kind, loss, full, rng):
    problem = bp.problem(kind, *awkward_data(rng), loss=loss)
    normal = some_normal(rng, full)
    theta = rng.multivariate_normal(normal.mean, normal.covariance, size=100_000)
    posterior = bp.Gaussian(problem, normal.mean, normal.covariance if full else normal.variances)
    assert_mean(problem.risk(theta), posterior.risk)
    assert_mean(problem.certified_risk(theta), posterior.certified_risk.value)


@every_risk
@pytest.mark.parametrize("full", [False, True])
def test_closed_form_gradients_agree_with_differences(kind, loss, full, rng):
    objective = (
        bp.problem(kind, *awkward_data(rng), loss=loss)
        .capability(GaussianClosedForm)
        .gaussian_objective(0)
    )
    normal = some_normal(rng, full)
    along_mean, along_covariance = rng.normal(size=3), np.cov(rng.normal(size=(3, 5)))
    if not full:
        along_covariance = np.diag(np.diag(along_covariance))

    def value(step):
        root = np.linalg.cholesky(normal.covariance)
        root = root @ np.linalg.cholesky(np.eye(3) + step * along_covariance)
        return objective(Normal(normal.mean + step * along_mean, root)).value

    at = objective(normal)
    by_covariance = at.by_white_covariance if full else np.diag(at.by_white_covariance)
    slope = at.by_mean @ along_mean + (by_covariance * along_covariance).sum()
    assert slope == pytest.approx((value(1e-6) - value(-1e-6)) / 2e-6, rel=1e-5)


def test_pairs_that_nearly_coincide_keep_their_precision():
    X, y = np.array([[1e3 + 1e-7, 5.0], [1e3, 5.0], [-1e3, 0.0]]), [1, 0, 0]
    posterior = bp.Gaussian(bp.problem("ranking", X, y), [1.0, 0.0], 1.0)
    assert posterior.risk == pytest.approx(stats.norm.cdf(-1), abs=1e-5)


@given(first=st.integers(1, 9), second=st.integers(1, 9))
def test_balanced_pairs_visit_every_pair_once(first, second):
    pairs = Pairs(100.0 * np.arange(first)[:, None], np.arange(second)[:, None])
    differences = pairs.balanced_differences(first * second, np.random.default_rng(0))
    assert len(np.unique(differences)) == first * second


def test_ranking_on_sampled_pairs_pays_for_the_sample(rng, monkeypatch):
    X = rng.normal(size=(400, 3))
    problem = bp.problem("ranking", X, X[:, 0] + rng.normal(size=400) > 0)
    on_all = bp.fit(problem, "vb-full")
    exact = bp.certify(on_all)
    monkeypatch.setattr(ranking, "OPTIMISED_PAIRS", 4000)
    assert 0 < bp.fit(problem, "vb-full").free_energy - on_all.free_energy < 1

    monkeypatch.setattr(ranking, "EXACTLY_AVERAGED_PAIRS", 1000)
    monkeypatch.setattr(ranking, "SAMPLED_PAIRS", 100_000)
    sampled = bp.certify(bp.Gaussian(problem, on_all.mean, on_all.covariance))
    assert exact.risk < sampled.risk < exact.risk + 0.01
    assert any("100000 fresh draws" in line for line in sampled.assumptions)


@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
def test_steering_follows_the_gradient_of_the_mean_risk(loss, rng):
    problem = bp.problem("classification", *awkward_data(rng), loss=loss)
    frame = some_normal(rng, full=True)
    with full_precision():
        steering = problem.capability(Steerable).steering(frame)
        gradients = np.asarray(steering.gradient(rng.normal(size=(50_000, 3)), np.array(0.05)))
    assert_mean(
        gradients,
        problem.capability(GaussianClosedForm).gaussian_objective(0)(frame).by_mean
        @ frame.covariance_factor,
    )


@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_hinge_gradients_and_minibatches(kind, rng):
    X, y = awkward_data(rng)
    problem, theta = bp.problem(kind, X, y, loss="hinge"), rng.normal(size=3)
    differences = [
        (looped_risk(kind, "hinge", X, y, theta + h) - looped_risk(kind, "hinge", X, y, theta - h))
        for h in 1e-7 * np.eye(3)
    ]
    with full_precision():
        value, gradient = jax.jit(jax.value_and_grad(problem.risk))(theta)
        keys = jax.random.split(jax.random.key(0), 20_000)
        estimates = jax.jit(
            jax.vmap(lambda key: problem.capability(Minibatched).minibatch_risk(theta, key, 5))
        )(keys)
    assert float(value) == pytest.approx(looped_risk(kind, "hinge", X, y, theta))
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-7, atol=1e-7)
    assert_mean(estimates, float(value))


def test_gaussian_prior_is_normalised_and_matches_its_draws():
    prior = bp.GaussianPrior(2, mean=[1.0, -2.0], variance=2.5)
    axis = np.linspace(-15, 15, 301)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    assert np.exp(prior.log_density(grid)).sum() * 0.1**2 == pytest.approx(1, abs=1e-9)
    draws = prior.sample(20_000, 0)
    assert_mean(draws, [1, -2])
    assert_mean((draws - [1, -2]) ** 2, 2.5)


def test_prior_draws_are_not_the_rows_that_the_same_seed_made():
    X = np.random.default_rng(0).standard_normal((5, 2))
    assert not np.isin(bp.GaussianPrior(2).sample(5, 0), X).any()


@pytest.mark.parametrize("full", [False, True])
def test_gaussian_kl_agrees_with_scipy_densities(full, rng):
    centre = np.array([0.5, 0.0, -1.0])
    problem = bp.problem("classification", *awkward_data(rng), prior_mean=centre, prior_variance=3)
    normal = some_normal(rng, full)
    q = stats.multivariate_normal(normal.mean, normal.covariance)
    theta = q.rvs(100_000, random_state=rng)
    log_ratio = q.logpdf(theta) - stats.multivariate_normal(centre, 3).logpdf(theta)
    posterior = bp.Gaussian(problem, normal.mean, normal.covariance if full else normal.variances)
    assert_mean(log_ratio, posterior.kl)
    assert posterior.kl_status == "exact"
