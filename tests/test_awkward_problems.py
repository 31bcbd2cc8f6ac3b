"""Legitimate problems at the edge of floating point, and starts that could mislead."""

import numpy as np
import pytest
from truth import assert_mean

import bench_pacvb as bp


def test_a_run_started_from_another_with_the_same_seed_stays_unbiased():
    problem = bp.problem("classification", np.zeros((2, 20)), [0, 1], lam=1e-9)  # Z = 1
    settings = {"particles": 64, "stages": 2, "kernel": "pcn"}
    z = []
    for seed in range(200):
        first = bp.fit(problem, "smc", seed=seed, **settings)
        z.append(np.exp(-bp.fit(problem, "smc", seed=seed, init=first, **settings).free_energy))
    assert_mean(z, 1, sigmas=3)


def test_exact_refuses_arcs_too_thin_to_resolve_but_takes_parallel_rows(rng):
    t = rng.normal(size=100)
    for shift in (1e6, 1e9):
        problem = bp.problem("classification", np.column_stack([np.ones(100), shift + t]), t > 0)
        with pytest.raises(ValueError, match="nearly parallel"):
            bp.fit(problem, "exact")
    # Whatever θ is, it errs on one of these two rows.
    problem = bp.problem("classification", [[0.1, 0.3], [0.7, 2.1]], [0, 1], lam=500)
    assert bp.fit(problem, "exact").free_energy == pytest.approx(250)


def test_the_exact_posterior_has_the_moments_of_its_draws(plane):
    normal = bp.fit(plane, "exact").as_normal()
    assert normal.mean @ normal.mean + normal.variances.sum() == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("scale", [1e7, 1e8, 1e10])
def test_huge_collinear_columns(rng, scale):
    t = rng.normal(size=60)
    y = t + rng.normal(size=60) > 0
    twice = bp.problem("classification", scale * np.column_stack([t, t]), y, loss="hinge")
    once = bp.problem("classification", scale * np.sqrt(2) * t[:, None], y, loss="hinge")
    expected = bp.fit(once, "vb-full").free_energy
    assert -1e-3 < bp.fit(twice, "vb-full").free_energy - expected < 0.01


def test_a_vague_prior_on_a_matrix_gives_loose_answers_not_false_ones(rng):
    positions = rng.integers(8, size=40), rng.integers(6, size=40)
    vague = {"variance_shape": 0.01, "variance_scale": 0.01}
    problem = bp.problem("factorization", positions, rng.normal(size=40), rank=5, **vague)
    settings = {"particles": 256, "stages": 10, "start": "prior"}
    runs = [bp.fit(problem, "smc", seed=seed, **settings) for seed in range(10)]
    certified = [run.free_energy for run in runs if run.kl_status == "certified"]
    assert min(certified) > 0  # Z ≤ 1, since the risk is not negative


def test_a_collapsed_start_is_refused(plane):
    with pytest.raises(ValueError, match="collapsed"):
        bp.fit(plane, "smc", init=bp.Particles(plane, [[1.0, -1.0]], [0.0]))
