"""Moves on cached margins, and the float32 count of errors."""

from fractions import Fraction

import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths import branch_free, coordinates
from bench_pacvb_samplers.margin_paths.coordinates import CoordinatePath
from hypothesis import given, strategies as st
from scipy import stats
from truth import assert_mean, looped_risk

import bench_pacvb as bp
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.extend import item_streams, native
from bench_pacvb.references import references


def random_normal(rng, dimension, width):
    root = np.tril(rng.normal(size=(dimension, dimension)), -1) / 3 + np.eye(dimension)
    return Normal(rng.normal(size=dimension), width * root)


@given(
    seed=st.integers(0, 999),
    loss=st.sampled_from(["zero-one", "hinge"]),
    rows=st.sampled_from([2, 64, 300]),
    dimension=st.integers(1, 5),
    width=st.sampled_from([0.02, 0.2, 2.0]),
)
def test_the_running_potential_is_the_true_one(seed, loss, rows, dimension, width):
    """A narrow start leaves most rows out of reach, and some rows are zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, dimension)) * 10.0 ** rng.integers(-3, 3, size=(rows, 1))
    X[rng.random(rows) < 0.1] = 0
    y = np.resize([1, -1], rows)
    options = {"loss": loss, "lam": 7.0, "prior_mean": 0.5, "prior_variance": 3.0}
    problem, fit = (
        bp.problem("classification", X, y, **options),
        random_normal(rng, dimension, width),
    )
    path = CoordinatePath(problem, fit, sweeps=20)
    moved = path.start(5, rng)
    z = moved.theta
    path.anneal(moved, 0.0, 0.1, rng.uniform(0.2, 2, size=dimension), rng)
    theta = path.parameters(moved.theta, rng)
    expected = 7 * np.array([looped_risk("classification", loss, X, y, each) for each in theta])
    expected += stats.multivariate_normal(fit.mean, fit.covariance).logpdf(theta)
    expected -= stats.norm.logpdf(theta, 0.5, np.sqrt(3)).sum(axis=1)
    assert not np.array_equal(moved.theta, z)
    assert moved.potentials == pytest.approx(expected, rel=1e-9, abs=1e-7)


@pytest.mark.parametrize("length", [0.5, 3, 8])
def test_rows_beyond_a_narrow_cone_are_skipped_and_still_counted(length, rng):
    """The fit is long along its mean, so that only an angle bounds a row. Some θ pass zero."""
    X = rng.normal(size=(3000, 3))
    problem = bp.problem("classification", X, X[:, 0] + rng.normal(size=3000) > 0, prior_mean=0.1)
    fit = Normal(np.array([length, 0, 0]), np.array([1, 0.02, 0.02]))
    path = CoordinatePath(problem, fit)
    moved = path.start(203, rng)
    path.move(moved, 0.0, np.full(3, 2.0), rng)
    theta = path.parameters(moved.theta, rng)
    expected = fit.log_density(theta) - problem.log_posterior(theta)
    assert moved.potentials == pytest.approx(expected, abs=1e-7)


def test_a_start_of_steady_length_finds_the_same_log_z(monkeypatch):
    monkeypatch.setattr(coordinates, "_MANY_ROWS", 0)
    reference = references()["breast/classification/zero-one"]
    problem = reference.build()
    steady = CoordinatePath(problem, bp.fit(problem, "vb-full").as_normal())
    assert np.linalg.norm(steady._axes.white_mean) == pytest.approx(10)
    run = bp.fit(problem, "smc", kernel="coordinate", effort=0.3)
    assert -run.free_energy == pytest.approx(reference.log_z, abs=4 * run.diagnostics["log_z_se"])


def test_a_seed_gives_the_same_run_on_one_core_and_on_two(on_cores):
    problem, runs = references()["credit/classification/zero-one"].build(), []
    for count in (1, 2):
        with on_cores(count):
            runs.append(bp.fit(problem, "smc", particles=70, stages=5))
    assert runs[0].free_energy == runs[1].free_energy
    np.testing.assert_array_equal(*(run.sample(200) for run in runs))


@native
def branch_free_values(x, streams):
    values = np.empty((3, len(x)))
    for item in range(len(x)):
        values[0, item] = branch_free.log(x[item])
        values[1, item] = branch_free.normal(streams, item)
        values[2, item] = branch_free.exponential(streams, item)
    return values


def test_the_branch_free_functions_are_exact_to_rounding(rng):
    x = np.r_[np.geomspace(1e-300, 1e300, 5000), rng.uniform(0.5, 2, 5000), 1]
    streams = item_streams(rng, len(x))
    logs, normals, exponentials = branch_free_values(x, streams.copy())
    u = np.array([[bp.extend.next_uniform(streams, item) for _ in "abc"] for item in range(len(x))])
    assert logs == pytest.approx(np.log(x), rel=2e-15)
    radii = np.sqrt(-2 * np.log(1 - u[:, 0]))
    assert normals == pytest.approx(radii * np.sin(np.pi * (u[:, 1] - 0.5)), abs=1e-14)
    assert exponentials == pytest.approx(-np.log(1 - u[:, 2]), rel=2e-15)


@pytest.mark.parametrize("dimension", [1, 2, 7])
@pytest.mark.parametrize("step", [0.5, 2.0])
def test_annealing_on_directions_recovers_the_prior(dimension, step, rng):
    """The risk is ½ everywhere, so Z is known and the posterior is N(0, 4I)."""
    X, y = np.ones((2, dimension)), [1, -1]
    problem = bp.problem("classification", X, y, lam=2.0, prior_variance=4.0)
    fit = Normal(np.full(dimension, 0.8), np.linspace(1.7, 2.4, dimension))
    path = CoordinatePath(problem, fit, sweeps=10)
    moved = path.start(20_000, rng)
    path.anneal(moved, 0.0, 1.0, np.full(dimension, step), rng)
    theta, weights = moved.theta, 20_000 * np.exp(moved.log_weights + moved.log_z + 1)[:, None]
    assert_mean(weights, 1)
    assert_mean(weights * theta, 0)
    assert_mean(weights * theta**2, 4)


def test_chains_mix_where_the_risk_is_rough():
    reference = references()["credit/classification/zero-one"]
    posterior = bp.fit(reference.build(), "coordinate", effort=0.5)
    deviation = posterior.problem.risk(posterior.sample(2000)).std()
    error = deviation / np.sqrt(posterior.diagnostics["ess"])
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=4 * error + 2e-4)
    assert posterior.alarms == ()
    assert 500 < posterior.smallest_ess() <= posterior.diagnostics["ess"]


def test_the_smallest_ess_finds_one_slow_coordinate(rng):
    problem = bp.problem("classification", np.eye(2, 3), [1, -1])
    draws = rng.normal(size=(4, 2000, 3))
    draws[..., 2] = np.repeat(rng.normal(size=(4, 100)), 20, axis=1)
    assert bp.Chains(problem, draws).smallest_ess() == pytest.approx(400, rel=0.3)


@given(
    seed=st.integers(0, 999),
    offset=st.sampled_from([0, 2**10, 2**30]),
    scale=st.sampled_from([2.0**-500, 1.0, 2.0**200]),
)
def test_errors_are_exact_where_float32_would_cancel(seed, offset, scale):
    """Whole numbers tie often, and a large offset leaves a margin in their last digits."""
    rng = np.random.default_rng(seed)
    X, y = offset + rng.integers(-2, 3, size=(30, 3)), np.resize([1, -1], 30)
    theta = rng.integers(-2, 3, size=(12, 3))
    theta[::2, 2] = -theta[::2, :2].sum(axis=1)
    exact = [Fraction(int(((X @ each >= 0) != (y > 0)).sum()), 30) for each in theta]
    assert bp.problem("classification", X * scale, y).risk(theta).tolist() == [*map(float, exact)]


def test_errors_add_up_over_tiles(rng):
    X, y, theta = rng.normal(size=(1300, 4)), rng.random(1300) < 0.5, rng.normal(size=(700, 4))
    expected = ((theta @ X.T >= 0) != y).mean(axis=1)
    assert bp.problem("classification", X, y).risk(theta) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_library_sampler_finds_log_z_from_the_vb_start(precision):
    reference = references()["breast/classification/zero-one"]
    posterior = bp.fit(reference.build(), "smc-blackjax", start="vb", precision=precision)
    error = posterior.diagnostics["ancestor_ess"] ** -0.5
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=4 * error)
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=0.001)
