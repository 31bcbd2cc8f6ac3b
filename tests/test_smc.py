import itertools

import jax
import numpy as np
import pytest
from bench_pacvb_samplers.general_paths.leapfrog import Kernel, LeapfrogPath
from bench_pacvb_samplers.tempering.population import Population
from scipy.special import logsumexp, softmax
from truth import arcs, assert_mean

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.problems.ranking import pair_margins as ranking
from bench_pacvb.references import design, references

TOLERANCES = {"plane": 0.05, "breast": 0.05, "credit": 0.3}
CASES = [n for n, case in references().items() if case.log_z and case.data in TOLERANCES]


@pytest.mark.parametrize("name", CASES)
def test_defaults_find_log_z(name):
    reference = references()[name]
    posterior = bp.fit(reference.build(), "smc")
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=TOLERANCES[reference.data])
    assert (posterior.kl_status, posterior.alarms) == ("certified", ())
    # λ·r varies by about √(d/2) under the posterior.
    error = np.sqrt(posterior.problem.dimension / posterior.diagnostics["weight_ess"])
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=4 * error / reference.lam)


def test_starved_runs_are_unbiased_for_z_and_for_the_risk_integral(plane):
    """E[Ẑ Σ W h(θ)] = ∫ h exp(−λr) dπ, with h = 1 and h = r."""
    risks, log_terms = arcs(*design("plane"), plane.lam)
    log_z = logsumexp(log_terms)
    assert log_z == pytest.approx(references()["plane/classification/zero-one"].log_z, abs=1e-4)
    # A start wider than the target keeps Ẑ's variance finite, so that its standard error is sound.
    start = bp.Gaussian(plane, bp.fit(plane, "vb-full").mean, 1.0)
    runs = [
        bp.fit(plane, "smc", seed=seed, init=start, particles=4, stages=6) for seed in range(1200)
    ]
    ratios = np.exp([-run.free_energy - log_z for run in runs])
    assert np.log(ratios).mean() < -0.15, "the runs should be starved enough to show a bias"
    assert_mean(ratios, 1, sigmas=3)
    assert_mean(ratios * [run.risk for run in runs], np.exp(log_terms - log_z) @ risks, sigmas=3)


def test_starved_runs_from_the_vb_fit_are_unbiased():
    reference = references()["plane/classification/hinge"]
    problem = reference.build()
    start = bp.fit(problem, "vb-full")
    runs = (bp.fit(problem, "smc", seed=s, init=start, particles=4, stages=2) for s in range(300))
    assert_mean([np.exp(-run.free_energy - reference.log_z) for run in runs], 1, sigmas=3)


def test_starved_runs_from_the_prior_are_unbiased_on_a_matrix():
    reference = references()["two-columns/factorization/squared"]
    problem = reference.build()
    runs = (bp.fit(problem, "smc", seed=seed, particles=8, stages=30) for seed in range(300))
    assert_mean([np.exp(-run.free_energy - reference.log_z) for run in runs], 1, sigmas=3)


@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize("from_prior", [False, True])
def test_kernels_keep_a_tempered_target(steps, from_prior, plane, rng):
    fit, beta = bp.fit(plane, "vb-diagonal").as_normal(), 0.2 if from_prior else 0.5
    with full_precision():
        path = LeapfrogPath(plane, 256, None if from_prior else fit)
        moved = path.start(100_000, rng)
        theta, potentials = moved.theta, moved.potentials
        assert 0.2 < path.move(moved, beta, Kernel(fit, 0.4, steps), rng) < 0.99
    weights = np.exp(-beta * potentials)[:, None]
    before, after = fit.to_white(theta), fit.to_white(moved.theta)
    assert_mean(weights * (np.tanh(after) - np.tanh(before)), 0)
    assert_mean(weights * (np.tanh(after**2) - np.tanh(before**2)), 0)


@pytest.mark.parametrize(("loss", "from_prior"), [("zero-one", False), ("hinge", True)])
def test_moves_on_the_host_are_the_compiled_ones(loss, from_prior, monkeypatch, rng):
    """So few rows that both ways steer by every pair, once."""
    options = {"loss": loss, "lam": 20, "prior_mean": 0.3, "prior_variance": 2.0}
    problem = bp.problem("ranking", rng.normal(size=(24, 3)), np.arange(24) % 2, **options)
    fit, moves = bp.fit(problem, "vb-full").as_normal(), {True: [], False: []}
    for on_host, steps in itertools.product(moves, (0, 3)):
        monkeypatch.setattr(jax, "default_backend", lambda cpu=on_host: "cpu" if cpu else "gpu")
        assert problem.offers(bp.extend.FastOnHost) == on_host
        noise = np.random.default_rng(0)
        with full_precision():
            path = LeapfrogPath(problem, 64, None if from_prior else fit)
            moved = path.start(64, noise)
            assert path.move(moved, 0.5, Kernel(fit, 0.4, steps), noise) > 0.1
        moves[on_host].append(np.column_stack([moved.theta, moved.potentials]))
    np.testing.assert_allclose(moves[True], moves[False], atol=1e-3)


def test_steering_by_some_pairs_keeps_a_tempered_target(rng):
    problem = bp.problem("ranking", *design("plane"), lam=40)
    fit = bp.fit(problem, "vb-diagonal").as_normal()
    path = LeapfrogPath(problem, 256, fit)
    moved = path.start(100_000, rng)
    theta, potentials = moved.theta, moved.potentials
    assert 0.2 < path.move(moved, 0.5, Kernel(fit, 0.4, 5), rng) < 0.99
    weights = np.exp(-0.5 * potentials)[:, None]
    before, after = fit.to_white(theta), fit.to_white(moved.theta)
    assert_mean(weights * (np.tanh(after) - np.tanh(before)), 0)
    assert_mean(weights * (np.tanh(after**2) - np.tanh(before**2)), 0)


def test_a_sampled_vb_risk_raises_no_false_alarm(monkeypatch):
    monkeypatch.setattr(ranking, "EXACTLY_AVERAGED_PAIRS", 0)
    monkeypatch.setattr(ranking, "SAMPLED_PAIRS", 20)
    for seed in range(6):
        data = load_dataset("synthetic-linear", {"rows": 300, "features": 2, "seed": seed})
        posterior = bp.fit(bp.problem("ranking", data.inputs, data.labels), "smc", effort=0.1)
        assert not any("too low" in alarm for alarm in posterior.alarms)


def test_one_run_gives_the_path_over_lam(plane):
    posterior = bp.fit(plane, "smc", path=[20, 1.5, 60])
    assert [point.problem.lam for point in posterior.path] == [1.5, 20, 60]
    assert posterior.path[-1].free_energy == posterior.free_energy
    for point in (*posterior.path, *bp.fit(plane, "smc", path=True).path):
        risks, log_terms = arcs(*design("plane"), point.problem.lam)
        error = point.diagnostics["ancestor_ess"] ** -0.5
        assert -point.free_energy == pytest.approx(logsumexp(log_terms), abs=4 * error)
        assert point.risk == pytest.approx(softmax(log_terms) @ risks, abs=error)
        assert bp.certify(point).status == "certified"
    with pytest.raises(ValueError, match="beyond λ"):
        bp.fit(plane, "smc", path=[61])


def test_the_prior_start_agrees_in_ten_dimensions():
    reference = references()["breast/classification/zero-one"]
    posterior = bp.fit(reference.build(), "smc", start="prior")
    error = posterior.diagnostics["ancestor_ess"] ** -0.5
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=4 * error)


@pytest.mark.parametrize("start", ["vb", "auto"])
def test_normal_starts_are_unbiased_with_free_column_variances(start, rng):
    """With little data the modes merge, and plain importance sampling gives log Z."""
    positions = rng.integers(3, size=8), rng.integers(2, size=8)
    options = {"rank": 2, "offsets": True, "variance_shape": 4, "variance_scale": 1}
    problem = bp.problem("factorization", positions, rng.normal(size=8), lam=2, **options)
    z = np.exp(-problem.lam * problem.risk(problem.prior.sample(1_000_000, 0))).mean()
    runs = [bp.fit(problem, "smc", seed=seed, start=start, particles=64) for seed in range(40)]
    assert_mean([np.exp(-run.free_energy) for run in runs], z)


def test_resampling_copies_particles_in_proportion_to_their_weights(rng):
    weights = np.array([0.05, 0.6, 0.0, 0.35])
    copies = []
    for _ in range(2000):
        population = Population(np.arange(4), np.zeros(4))
        with np.errstate(divide="ignore"):
            population.reweight(np.log(weights))
        population.resample(rng)
        copies.append(np.bincount(population.theta, minlength=4))
    assert_mean(copies, 4 * weights)


def test_the_certificate_is_tighter_than_that_of_vb():
    problem = references()["breast/classification/zero-one"].build()
    assert bp.certify(bp.fit(problem, "smc")).value < bp.certify(bp.fit(problem, "vb-full")).value
