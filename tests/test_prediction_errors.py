"""An error in predictions is the method's own: neither the truth nor the scoring sets a floor."""

import numpy as np
import pytest
from scipy.special import softmax

import bench_pacvb as bp
from bench_pacvb.references import references
from bench_pacvb.references.truth import predictive_of, truth_of


class OnlyDraws(bp.extend.Posterior):
    def __init__(self, source):
        super().__init__(source.problem)
        self.source = source

    def random_draws(self, count, rng):
        return self.source.random_draws(count, rng)


@pytest.mark.parametrize("problem", ["classification", "regression"])
def test_a_law_with_no_closed_form_is_scored_like_the_same_gaussian(problem, rng):
    X = rng.normal(size=(60, 2))
    gaussian = bp.Gaussian(bp.problem(problem, X, np.sign(X[:, 0])), [0.5, 0.0], 0.25)
    law = OnlyDraws(gaussian)
    usual = law.decision_function(X)
    misses = predictive_of(law) - predictive_of(gaussian)
    assert np.sqrt(np.mean(misses**2)) < 2 * 0.7 / np.sqrt(200_000)
    np.testing.assert_array_equal(law.decision_function(X), usual)


def test_a_mean_that_the_law_knows_is_kept():
    law = OnlyDraws(bp.Gaussian(bp.problem("regression", np.eye(2), [1.0, 2.0]), [3.0, 4.0], 1.0))
    law.mean = np.array([3.0, 4.0])
    assert predictive_of(law).tolist() == [3.0, 4.0]


def test_the_tiny_matrix_has_the_predictions_of_a_grid_over_all_its_factors():
    positions, options = ([0, 0], [0, 1]), {"prior_variance": 1.0, "prior_mean": 0.5, "lam": 2.0}
    problem = bp.problem("factorization", positions, [2.0, -0.5], rank=1, **options)
    axis = np.linspace(-6, 6, 81)
    u, *columns = (each.ravel() for each in np.meshgrid(axis, axis, axis))
    scores = 0.5 + u * np.array(columns)
    energies = ((scores - [[2.0], [-0.5]]) ** 2).sum(axis=0)
    weights = softmax(-energies - (u**2 + np.square(columns).sum(axis=0)) / 2)
    assert truth_of(problem).predictive == pytest.approx(scores @ weights, abs=1e-5)


@pytest.mark.parametrize(
    ("backend", "settings", "kept"),
    [
        ("gibbs", {"chains": 1, "warm_up": 0}, 1000),
        ("emcee", {"walkers": 16, "warm_up": 1, "steps": 250}, 500),
    ],
)
def test_a_chain_keeps_more_draws_with_more_effort(backend, settings, kept):
    problem = references()["two-columns/factorization/squared"].build()
    chains = bp.fit(problem, backend, effort=2, **settings)
    assert chains.traces(lambda theta: theta).shape[1] == kept
