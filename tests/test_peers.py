"""The moves and starts that other libraries' samplers are given, against independent truth."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bench_pacvb_samplers.libraries import blackjax_kernels, peers
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.core.errors import Unsupported
from bench_pacvb.extend import Diverged
from bench_pacvb.references.truth import truth_of


def assert_right(problem, backend, runs, **settings):
    fits = [bp.fit(problem, backend, seed=seed, **settings) for seed in range(runs)]
    misses = np.array([-fit.free_energy for fit in fits]) - truth_of(problem).log_z
    assert misses.std() < 0.1
    assert_mean(np.exp(misses), 1.0)


def test_gradient_moves_accept_on_the_exact_risk(plane):
    settings = {"kernel": "gradient", "precision": "float32", "start": "vb", "target_ess": 0.95}
    assert_right(plane, "smc-blackjax", 12, particles=1000, moves=2, **settings)


def test_independent_moves_keep_a_target_that_differs_from_their_proposal(rng):
    factor = jnp.array([[2.0, 0.0], [1.0, 1.5]])
    kernel = blackjax_kernels.independent(blackjax_kernels.Spread(jnp.ones(2), None, factor))

    def log_density(point):
        return -point @ point / 2

    def moved(key, point):
        return kernel.step(key, kernel.init(point, log_density), log_density)[0].position

    before = rng.standard_normal((20_000, 2), np.float32)
    after = np.asarray(
        jax.jit(jax.vmap(moved))(jax.random.split(jax.random.key(0), 20_000), before)
    )
    assert (after != before).mean() > 0.1
    assert_mean(after[:, 0], 0.0)
    assert_mean((after**2).sum(axis=1), 2.0)


@pytest.mark.parametrize(
    "settings",
    [
        {"start": "vb", "kernel": "independent", "target_ess": 0.95},
        {"start": "vb", "covariance": "start", "target_ess": 0.95, "target_acceptance": 0.3},
        {"start": "vb", "target_ess": 1e-6, "widening": 2.0},
        {"start": "centred", "covariance": "diagonal"},
    ],
)
def test_particles_is_right_from_each_start(plane, settings):
    assert_right(plane, "smc-particles", 10, chains=400, moves=20, **settings)


def test_dynesty_counts_a_plateau_in_full():
    """The risk is 0 on one half of the prior's mass, and 1 on the other."""
    problem = bp.problem("classification", [[1.0]], [1], classes=(0, 1), lam=3)
    fit = bp.fit(problem, "dynesty", moves=2)
    share_error = 0.5 / np.sqrt(500)
    assert -fit.free_energy == pytest.approx(np.log((1 + np.exp(-3)) / 2), abs=3 * 2 * share_error)


def test_particles_leaves_the_users_global_stream_alone(plane):
    stream = np.random.get_bit_generator()
    before = repr(stream.state)
    bp.fit(plane, "smc-particles", moves=2)
    assert (np.random.get_bit_generator(), repr(stream.state)) == (stream, before)


def test_particles_says_when_it_stalls(plane):
    with pytest.raises(Diverged, match="stalled"):
        bp.fit(plane.with_lam(1e20), "smc-particles", moves=2)


@pytest.mark.parametrize("backend", ["smc-particles", "dynesty"])
def test_a_missing_library_is_named_with_its_extra(backend, plane, monkeypatch):
    monkeypatch.setattr(peers, "find_spec", lambda name: None)
    with pytest.raises(Unsupported, match=r"needs the package \w+: .*\[peers\]"):
        bp.fit(plane, backend)


def test_moves_cannot_take_their_shape_from_a_start_that_is_the_prior(plane):
    with pytest.raises(ValueError, match="needs a normal start"):
        bp.fit(plane, "smc-particles", covariance="start")
