"""vb-fixed, vb-sgd and advi, against the independent optima and SciPy."""

import numpy as np
import pytest
from bench_pacvb_variational.sgd import _Descent
from hypothesis import given, settings, strategies as st
from scipy import optimize, stats
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.references import design, references

FAMILIES = ["isotropic", "diagonal", "full"]


def test_the_fixed_family_keeps_its_deviation_and_finds_the_best_mean():
    X, y = design("plane")
    problem, deviations = bp.problem("classification", X, y, lam=60), 0.3 * np.hypot(*X.T)

    def criterion(mean):
        return 60 * stats.norm.cdf(-y * (X @ mean) / deviations).mean() + mean @ mean / 2

    posterior = bp.fit(problem, "vb-fixed", sigma=0.3, init=bp.fit(problem, "vb-full"))
    np.testing.assert_allclose(posterior.covariance, 0.09 * np.eye(2))
    np.testing.assert_allclose(posterior.mean, optimize.minimize(criterion, [0, 0]).x, atol=3e-3)
    np.testing.assert_allclose(bp.fit(problem, "vb-fixed").covariance, np.eye(2) / len(y))


@pytest.mark.parametrize("covariance", FAMILIES)
@pytest.mark.parametrize("name", ["breast/classification/hinge", "plane/ranking/hinge"])
def test_stochastic_gradient_nears_the_optimum_and_stays_under_its_guarantee(name, covariance):
    reference = references()[name]
    posterior = bp.fit(reference.build(), "vb-sgd", covariance=covariance, chart=True)
    error = posterior.free_energy - reference.vb_free_energy[covariance]
    assert -1e-3 < error < 0.1
    assert not posterior.alarms
    ((steps, errors, guarantees),) = map(dict.values, posterior.assessment().charts.values())
    assert errors[-1] == pytest.approx(error, abs=1e-3)
    assert (errors < guarantees).all()
    np.testing.assert_allclose(guarantees * np.sqrt(1 + steps), guarantees[0] * np.sqrt(2))


@settings(max_examples=25)
@given(
    covariance=st.sampled_from(FAMILIES),
    kind=st.sampled_from(["classification", "ranking"]),
    logs=st.tuples(*[st.floats(-2, 2)] * 3),
    seed=st.integers(0, 99),
)
def test_the_constants_of_the_guarantee_are_true(covariance, kind, logs, seed):
    rng, (scale, variance, lam) = np.random.default_rng(seed), np.exp(logs)
    X, y = scale * rng.normal(size=(30, 3)) * [1, 3, 0.1], np.arange(30) % 2
    prior = {"prior_variance": variance, "prior_mean": rng.normal(size=3)}
    problem = bp.problem(kind, X + y[:, None], y, loss="hinge", lam=30 * lam, **prior)
    descent, best = _Descent(problem, covariance, None), bp.fit(problem, f"vb-{covariance}")
    optimum = best.mean, descent._factor_of(best.as_normal())
    for inside, own in zip(descent._projected(*optimum), optimum, strict=True):
        np.testing.assert_allclose(inside, own, rtol=1e-2, atol=1e-3)
    apart = [np.linalg.norm(a - b) for a, b in zip(optimum, descent._start, strict=True)]
    assert np.hypot(*apart) <= descent._distance
    rows = problem.capability(bp.extend.HingeMargins).random_margin_rows(2000, rng)
    assert_mean(rows**2, problem.capability(bp.extend.HingeMargins).margin_moments(), sigmas=5)
    for root in (descent._low, descent._high):
        point = descent._projected(100 * rng.normal(size=3), root)
        by_mean, by_root = descent._gradient(rows, *point)
        length = np.linalg.norm(np.broadcast_to(by_root, root.shape))
        assert np.hypot(np.linalg.norm(by_mean), length) <= descent._lipschitz


def test_stochastic_gradient_that_is_cut_short_says_so():
    problem = references()["dna/classification/hinge"].build()
    assert bp.fit(problem, "vb-sgd", iterations=500).alarms == ("still improving after 500 steps",)


def test_stochastic_gradient_is_for_the_hinge_loss(plane):
    with pytest.raises(ValueError, match="this problem's loss is zero-one"):
        bp.fit(plane, "vb-sgd")


@pytest.mark.parametrize(("covariance", "allowed"), [("diagonal", 0.1), ("full", 0.5)])
def test_advi_reaches_the_optimum_in_sixty_dimensions(covariance, allowed):
    reference = references()["credit/classification/hinge"]
    posterior = bp.fit(reference.build(), "advi", covariance=covariance)
    assert 0 < posterior.free_energy - reference.vb_free_energy[covariance] < allowed
    assert (posterior.kl_status, posterior.alarms) == ("exact", ())
    cut_short = bp.fit(
        reference.build(), "advi", covariance=covariance, learning_rate=1e-3, effort=0.2
    )
    assert cut_short.free_energy > posterior.free_energy + 10
    assert cut_short.alarms
