"""One predictor drawn from a posterior, and its own certificate."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, rel_entr
from truth import arcs, assert_mean

import bench_pacvb as bp


@pytest.fixture
def table(rng):
    X = rng.normal(size=(200, 2))
    return X, np.where(X[:, 0] + 0.5 * rng.normal(size=200) > 0, 1, -1)


def test_a_gaussians_draw_is_certified_from_its_own_errors_and_density_ratio(table):
    X, y = table
    posterior = bp.fit(bp.problem("classification", X, y), "vb-full")
    one = posterior.draw(seed=3)
    log_ratio = stats.multivariate_normal.logpdf(one.theta, posterior.mean, posterior.covariance)
    log_ratio -= stats.norm.logpdf(one.theta).sum()
    errors = np.mean(one.predict(X) != y)
    np.testing.assert_allclose(one.decision_function(X), X @ one.theta)

    certificate = bp.certify(one, eps=0.05)
    assert (certificate.about, certificate.status) == (
        "the true risk of this predictor",
        "certified",
    )
    divergence = rel_entr(errors, certificate.value) + rel_entr(1 - errors, 1 - certificate.value)
    assert 200 * divergence == pytest.approx(log_ratio + np.log(2 * 200**0.5 / 0.025), abs=1e-4)


def test_the_kth_distinct_draw_spends_its_share_of_eps(table):
    posterior = bp.fit(bp.problem("classification", *table), "vb-full")
    spent = [bp.certify(posterior.draw(seed), eps=0.06).spent for seed in (7, 2, 7, 9)]
    assert [each["the bound itself"] for each in spent] == pytest.approx([0.03, 0.01, 0.03, 0.005])
    assert [sum(each.values()) for each in spent] == pytest.approx([0.06] * 4)
    np.testing.assert_array_equal(posterior.draw(7).theta, posterior.draw(7).theta)
    assert not np.isin(posterior.draw(7).theta, posterior.sample(50, seed=7)).any()


@pytest.mark.parametrize(("backend", "error"), [("exact", 1e-6), ("smc", 0.15)])
def test_a_draw_of_the_gibbs_posterior_has_its_density_ratio(table, backend, error):
    X, y = table
    one = bp.fit(bp.problem("classification", X, y, lam=100), backend, effort=0.1).draw()
    expected = -100 * np.mean(one.predict(X) != y) - logsumexp(arcs(X, y, 100)[1])
    assert one.kl == pytest.approx(expected, abs=error)
    assert bp.certify(one).status == "certified"


def test_the_density_ratios_of_draws_average_to_the_kl(rng):
    losses = rng.random((300, 40)) < np.repeat([0.1, 0.9], [3, 37])
    weights = bp.fit(bp.problem("aggregation", losses, None, lam=30), "exact")
    entries = rng.integers(5, size=60), rng.integers(4, size=60)
    matrix = bp.problem(
        "factorization", entries, rng.normal(size=60), rank=2, prior_variance=9, lam=600
    )
    for posterior in (weights, bp.fit(matrix, "vb-cavi")):
        assert_mean([posterior.draw(seed).kl for seed in range(400)], posterior.kl)


def test_a_chains_draw_gets_an_estimate_at_most(table):
    one = bp.fit(bp.problem("classification", *table, lam=20), "coordinate", effort=0.5).draw()
    with pytest.raises(ValueError, match="only estimated"):
        bp.certify(one)
    assert bp.certify(one, allow_estimate=True).status == "estimated"


def test_a_draw_from_two_modes_is_one_of_them_and_has_its_errors():
    angles = np.repeat([0, np.pi / 2, -np.pi / 2, np.pi], [50, 100, 100, 750])
    X = np.column_stack([np.cos(angles), np.sin(angles)]).round()
    problem = bp.problem("classification", X, np.ones(1000), classes=(0, 1))
    modes = [[-1.0, 9.0], [-1.0, -9.0]]
    posterior = bp.Particles(problem, modes, [0, 0], log_z=-152, kl_status="certified")
    one = posterior.draw()
    assert one.theta.tolist() in modes
    assert bp.certify(one).risk == np.mean(one.predict(X) != 1) == pytest.approx(0.15)
    with pytest.raises(ValueError, match="no vote"):
        bp.certify(one, "vote")


def test_a_saved_draw_is_that_predictor(table, tmp_path):
    X, y = table
    one = bp.fit(bp.problem("classification", X, y), "vb-full").draw(1)
    bp.save(one, tmp_path / "one.npz", bp.certify(one))
    loaded = bp.load(tmp_path / "one.npz")
    np.testing.assert_array_equal(loaded.decision_function(X), one.decision_function(X))
    np.testing.assert_array_equal(loaded.sample(2), [one.theta] * 2)
    assert loaded.certificate == bp.certify(one)
    with pytest.raises(ValueError, match="about another draw or posterior"):
        bp.save(bp.fit(one.problem, "vb-full"), tmp_path / "one.npz", loaded.certificate)


def test_a_certificate_is_saved_only_with_what_it_is_about(table, tmp_path):
    X, y = table
    problem, test = (bp.problem("classification", X[first::2], y[first::2]) for first in (0, 1))
    experts = bp.problem("aggregation", [[0.1, 0.4], [0.2, 0.9]], None)
    mean, points = np.ones(problem.dimension), problem.prior.sample(2)

    def predictors():
        wide = bp.Gaussian(problem, mean, 1.0)
        yield from (wide, bp.Gaussian(problem, mean, 0.5), wide.draw(0), wide.draw(1))
        for tilt in (0, 1e-6):  # too slight to show in any draw
            yield bp.Particles(problem, points, [0, tilt])
            yield bp.extend.Weights(experts, [0, tilt])

    for index, certified in enumerate(predictors()):
        how = {"bound": "holdout", "test": test} if certified.problem is problem else {}
        certificate = bp.certify(certified, **how)
        for place, rebuilt in enumerate(predictors()):
            if place == index:
                bp.save(rebuilt, tmp_path / "m.npz", certificate)
                continue
            with pytest.raises(ValueError, match="about another draw or posterior"):
                bp.save(rebuilt, tmp_path / "m.npz", certificate)


@pytest.mark.parametrize("deploy", ["draw", "mean"])
def test_a_pickled_estimator_is_still_saved_with_its_certificate(deploy, table, tmp_path):
    model = pickle.loads(pickle.dumps(bp.GibbsClassifier(deploy=deploy, lam=50).fit(*table)))
    bp.save(model.predictor_, tmp_path / "m.npz", model.certificate_)
    with pytest.raises(ValueError, match="about another draw or posterior"):
        bp.save(model.posterior_.draw(7), tmp_path / "m.npz", model.certificate_)
