"""An error in predictions is the method's own: neither the truth nor the scoring sets a floor."""

import numpy as np
import pytest
from scipy.special import softmax

import bench_pacvb as bp
from bench_pacvb.references import references
from bench_pacvb.references.truth import truth_of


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
