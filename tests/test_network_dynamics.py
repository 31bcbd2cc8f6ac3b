import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from bench_pacvb_samplers.network_paths import langevin, network_start
from bench_pacvb_samplers.tempering.both_ways import backward_log_z, forward_log_z
from bench_pacvb_samplers.tempering.request import Request
from hypothesis import given, settings, strategies as st
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.extend import Normal, Turnable
from bench_pacvb.problems.assembly import networks
from bench_pacvb.problems.assembly.dense_network import HostRisk
from bench_pacvb.report.speed.networks import network_targets


def correlated_rows(count, columns, classes):
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(count, classes))
    X = sources @ rng.normal(size=(classes, columns)) + 0.3 * rng.normal(size=(count, columns))
    return X, sources.argmax(axis=1)


@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.sampled_from(["relu", "tanh"]),
    st.sampled_from([1, 2, 3, 5]),
    st.sampled_from([0.0, 0.01]),
    st.sampled_from([60, 192, 500]),
    st.booleans(),
)
def test_the_host_kernel_has_the_risk_and_its_slopes(
    hidden, activation, classes, floor, size, is_grouped
):
    (X, y), rng = correlated_rows(size, 4, classes), np.random.default_rng(1)
    options = {"model": bp.Network(hidden, activation, gain=20.0)}
    options["groups"] = np.minimum(np.arange(size), 20) if is_grouped else None
    if classes == 1:
        problem = bp.problem("regression", X, 1e7 + X[:, 0] ** 2, centre=1e7, **options)
    else:
        loss = {"name": "cross-entropy", "floor": floor}
        problem = bp.problem("classification", X, y, loss=loss, **options)
    theta, ways = rng.normal(size=(2, 2, problem.dimension))
    risks, gradients = HostRisk(problem.fitted)(theta)
    exact = problem.fitted.in_numpy
    assert risks == pytest.approx(exact(theta), rel=1e-4, abs=1e-5)
    slopes = (exact(theta + 1e-6 * ways) - exact(theta - 1e-6 * ways)) / 2e-6
    tolerance = 1e-3 * np.linalg.norm(gradients) + 1e-5
    assert (gradients * ways).sum(axis=1) == pytest.approx(slopes, abs=tolerance)


def test_a_turned_fit_has_the_same_free_energy_when_turned_back(rng):
    options = {"model": bp.Network((3,)), "prior_mean": rng.normal(size=27), "prior_variance": 2.0}
    problem = bp.problem("classification", *correlated_rows(30, 4, 3), **options)
    network = problem.capability(Turnable)
    turned = network.turned(network.principal_axes())
    products = turned.examples()[0].T @ turned.examples()[0]
    assert products == pytest.approx(np.diag(products.diagonal()))
    fit, z = Normal(rng.normal(size=27), rng.uniform(0.1, 1, 27)), rng.normal(size=(1, 27))
    back = network_start.turned_back(Request(problem, "auto", "auto", None, None), fit)
    theta, turned_theta = back.from_white(z), fit.from_white(z)
    assert back.log_density(theta) == pytest.approx(fit.log_density(turned_theta))
    assert problem.log_posterior(theta) == pytest.approx(turned.log_posterior(turned_theta))
    assert back.whitened_rows(z) @ z.T == pytest.approx((theta - back.mean) @ z.T)


def test_unadjusted_steps_are_unbiased_both_ways_on_a_wrong_risk(monkeypatch, rng):
    X, y = correlated_rows(8, 2, 2)
    model = bp.Network((1,), gain=1.5)
    problem = bp.problem("classification", X, y, model=model, loss="cross-entropy", lam=1.5)
    draws = problem.prior.sample(200_000, 0)
    energies = problem.lam * problem.fitted.in_numpy(draws)
    log_z = logsumexp(-energies) - np.log(len(draws))

    def wrong_risk(theta):
        return 0.8 * problem.fitted.in_numpy(theta) + 0.5, 0.2 * np.sin(theta[:, ::-1])

    monkeypatch.setattr(networks, "_LEAST_WORK_ON_HOST", 0)
    monkeypatch.setattr(networks, "HostRisk", lambda _: wrong_risk)
    monkeypatch.setattr(langevin, "_LARGEST_ERROR", 0.5)
    monkeypatch.setattr(langevin, "RESAMPLE_BELOW", 0.9)
    start = Normal(np.full(5, 0.2), np.linspace(0.9, 1.05, 5))
    path = langevin.LangevinPath(problem, 1, start, network_start.mass_for(problem, start))
    stages = [(beta, langevin.Steps(3, 0.6, 0.8)) for beta in (0.3, 0.7, 1.0)]
    population = path.start(1000, rng)
    assert 0.5 < path.anneal(population, 0.0, *stages[-1], rng) < 0.95
    assert forward_log_z(path, stages, 10_000, rng) == pytest.approx(log_z, abs=0.04)
    exact = rng.choice(draws, 10_000, p=softmax(-energies))
    assert backward_log_z(path, stages, exact, 1, rng) == pytest.approx(log_z, abs=0.04)


def test_a_run_is_the_same_on_any_cores_and_gains_on_its_start(on_cores):
    X, y = correlated_rows(2000, 200, 3)
    problem = bp.problem("classification", X, y, model=bp.Network((32,)), loss="cross-entropy")
    start = bp.Gaussian(problem, np.zeros(problem.dimension), 0.5)
    steps = langevin.Steps(16, 0.05, 0.9)
    mass, runs = network_start.mass_for(problem, start.as_normal()), []
    for cores in (1, 2):
        with on_cores(cores):
            rng = np.random.default_rng(0)
            path = langevin.LangevinPath(problem, 1, start.as_normal(), mass)
            runs.append(population := path.start(1, rng))
            first = population.potentials[0]
            path.advance(population, 0.0, 1.0, steps, rng)
    assert (runs[0].theta == runs[1].theta).all()
    assert -runs[0].log_z == -runs[1].log_z < first - 100


ON_FOUR_DEVICES = """
import jax, numpy as np, bench_pacvb as bp
from bench_pacvb.extend import Layered, Normal, full_precision
from bench_pacvb_samplers.network_paths.langevin import LangevinPath, Steps
from bench_pacvb_samplers.network_paths.network_start import mass_for

rng = np.random.default_rng(0)
X, normal = rng.normal(size=(37, 2)), Normal(np.zeros(9), np.ones(9))
problem = bp.problem("regression", X, X[:, 0], model=bp.Network((2,), "tanh", gain=1.0), lam=3)
ways = 1e-6 * np.eye(9)
for count, rows, particles in ((1, 10, 1), (8, 37, 2)):
    with full_precision():
        risk = problem.capability(Layered).rough_risk(count)
        path = LangevinPath(problem, count, normal, mass := mass_for(problem, normal))
        population = path.start(count, rng)
        # The CPU's arrays are read with no transfer to guard, so watch the explicit ones.
        fetched, fetch = [], jax.device_get
        jax.device_get = lambda tree: fetched.extend(jax.tree.leaves(tree)) or fetch(tree)
        assert path.anneal(population, 0.0, 0.5, Steps(4, 0.1, 0.9), rng) == 1
        jax.device_get = fetch
    assert max(each.size for each in fetched) == count
    assert {each.data.shape for each in risk.inputs.addressable_shards} == {(1, rows, 2)}
    shards = population.theta.addressable_shards
    assert [each.data.shape for each in shards] == 4 * [(particles, 9)]
    theta = np.asarray(population.theta)
    exact = problem.fitted.in_numpy
    np.testing.assert_allclose(population.potentials, 3 * exact(theta), rtol=1e-5)
    slopes = (exact(theta[-1] + ways) - exact(theta[-1] - ways)) / 2e-6
    found = np.asarray(population.state[0].potential_slope)[-1]
    np.testing.assert_allclose(found, mass.inverse.whitened_rows(3 * slopes), atol=1e-4)
"""


def test_the_devices_share_the_rows_or_the_particles_and_keep_them():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", ON_FOUR_DEVICES]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("ours", "peers", "seconds", "is_met"),
    [(0.23, 0.25, 4, True), (0.23, 0.25, 2, False), (0.25, 0.26, 4, False), (0.23, 0.23, 4, None)],
)
def test_a_race_is_won_only_by_arriving_before_a_peer_that_has_not(ours, peers, seconds, is_met):
    cell = {"backend": "certificate-race", "method": "", "case": "", "data": "", "status": "ok"}
    scores = {"race_certificate": ours, "race_peer_certificate": peers, "race_seconds": [1, 1.1]}
    table = pd.DataFrame(cell | scores | {"race_peer_seconds": seconds})
    assert [target.is_met for target in network_targets(table)] == [None, None, is_met, None]


def test_a_network_scores_many_rows_in_blocks(monkeypatch, rng):
    model, X = bp.Network((3,)).with_outputs(3), rng.normal(size=(11, 2))
    theta = rng.normal(size=(2, model.dimension(2)))
    whole = model.scores(theta, X)
    monkeypatch.setattr("bench_pacvb.models.network._MOST_CELLS_AT_ONCE", 24)
    monkeypatch.setattr("bench_pacvb._support.numerics._BLOCK_CELLS", 24)
    assert model.scores(theta, X) == pytest.approx(whole)
    with bp.extend.full_precision():
        assert np.asarray(jax.jit(model.scores)(theta, X)) == pytest.approx(whole)
