"""The truths of check's small models."""

import numpy as np
import pytest

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.conformance.models import by_prior_draws, network_case, single_index_case


def test_weighted_prior_draws_find_a_closed_form(rng):
    X = rng.uniform(-1, 1, (12, 3))
    problem = bp.problem("regression", X, X[:, 0], lam=1.5)
    exact = bp.fit(problem, "exact")
    with full_precision():
        solution = by_prior_draws(problem)
    assert solution.log_z == pytest.approx(-exact.free_energy, abs=0.005)
    draws = solution.draw(40_000, rng)
    np.testing.assert_allclose(draws.mean(axis=0), exact.mean, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), exact.covariance, atol=0.02)


@pytest.mark.parametrize("build", [network_case, single_index_case])
def test_a_third_of_the_draws_are_effective_and_the_prior_would_not_pass_for_the_posterior(build):
    case = build()
    risks = np.asarray(case.risk(case.prior.sample(50_000, 0)))
    weights = np.exp(-case.lam * risks)
    assert weights.mean() ** 2 / (weights**2).mean() > 1 / 3
    mean = np.average(risks, weights=weights)
    assert risks.mean() - mean > np.average((risks - mean) ** 2, weights=weights) ** 0.5
