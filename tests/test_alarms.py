import numpy as np
import pytest
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.posteriors.alarms import limits_of
from bench_pacvb.references import references


def test_library_smc_with_few_particles_a_dimension_is_wrong_and_raises_an_alarm():
    reference = references()["credit/classification/zero-one"]
    problem = reference.build()
    library = bp.fit(problem, "smc-blackjax", particles=5 * problem.dimension, moves=30)
    assert abs(-library.free_energy - reference.log_z) > 1
    assert any("‖θ‖²" in alarm for alarm in library.alarms)


def test_our_smc_is_right_on_dna_and_raises_no_alarm():
    reference = references()["dna/classification/zero-one"]
    ours = bp.fit(reference.build(), "smc")
    assert -ours.free_energy == pytest.approx(reference.log_z, abs=0.5)
    assert not ours.alarms


def test_each_alarm_of_a_particle_run(plane):
    theta = bp.fit(plane, "exact").sample(1000)

    def alarms(theta=theta, log_weights=0.0, **diagnostics):
        log_weights = np.broadcast_to(log_weights, len(theta))
        return " ".join(bp.Particles(plane, theta, log_weights, diagnostics=diagnostics).alarms)

    assert alarms(acceptance=0.3, ancestor_ess=100) == ""
    assert "hardly a move" in alarms(acceptance=0.001)
    assert "weights have collapsed" in alarms(log_weights=-np.arange(1000))
    assert "few ancestors" in alarms(ancestor_ess=2)
    assert alarms(ancestor_ess=2, log_z_se=0.4) == ""
    assert "log Z is imprecise" in alarms(ancestor_ess=100, log_z_se=0.7)
    assert "mean of ‖θ‖²" in alarms(theta=theta / 2)
    on_circle = np.sqrt(2) * theta / np.linalg.norm(theta, axis=1, keepdims=True)
    assert "spread of ‖θ‖²" in alarms(theta=on_circle)


def test_a_log_z_below_the_variational_bound():
    problem = references()["breast/classification/hinge"].build()
    runs = [bp.fit(problem, "smc", seed=seed, particles=1, stages=1) for seed in range(60)]
    bound = -bp.fit(problem, "vb-full").free_energy
    low = [run for run in runs if -run.free_energy < bound - 1.1]
    assert low
    assert all(any("log Z is too low" in alarm for alarm in run.alarms) for run in low)


def test_the_default_start_finds_the_weak_columns_of_a_matrix():
    data = load_dataset("synthetic-matrix", {"rows": 30, "cols": 20, "entries": 600, "rank": 2})
    options = {"rank": 2, "variance_scale": 0.001, "lam": 3300}
    problem = bp.problem("factorization", data.inputs, data.labels, **options)
    bound, run = bp.fit(problem, "vb-cavi").free_energy, bp.fit(problem, "smc", effort=0.5)
    assert run.free_energy < bound
    assert not run.alarms
    from_prior = bp.fit(problem, "smc", effort=0.5, start="prior")
    assert from_prior.free_energy > run.free_energy + 5
    assert from_prior.alarms


def test_a_vb_start_on_a_matrix_raises_an_alarm_and_misses_the_other_mode():
    reference = references()["two-columns/factorization/squared"]
    posterior = bp.fit(reference.build(), "smc", start="vb")
    assert -posterior.free_energy == pytest.approx(reference.log_z - np.log(2), abs=0.1)
    assert "one copy" in posterior.alarms[0]


def test_on_a_network_log_z_is_a_lower_estimate_and_only_a_failure_is_an_alarm(plane, rng):
    X = rng.normal(size=(500, 10))
    model = bp.Network(hidden=(4,))
    problem = bp.problem("classification", X, X[:, 0] > 0, model=model, loss="cross-entropy")
    run = bp.fit(problem, "smc", effort=0.005)
    assert (run.alarms, run.diagnostics["log_z_is_lower_estimate"]) == ((), 1)
    assert run.diagnostics["log_z_se"] > 1
    assert limits_of(run.diagnostics)

    stuck = run.diagnostics | {"acceptance": 0.001}
    extras = {"log_z": -30.0, "free_energy_ceiling": 20.0, "diagnostics": stuck}
    alarms = " ".join(bp.Particles(plane, plane.prior.sample(1, 0), [0.0], **extras).alarms)
    assert "hardly a move" in alarms
    assert "log Z is too low" in alarms


class Well(bp.Problem, bp.Continuous):
    """A risk of 0 where θ is above `edge`, and of 1 elsewhere."""

    def __init__(self, edge, lam):
        super().__init__(prior=bp.GaussianPrior(1), size=1, lam=lam)
        self.edge = edge

    def risk(self, theta):
        return (theta[..., 0] < self.edge).astype(theta.dtype)


def test_smc_does_not_miss_a_small_well_in_silence():
    wrong = 0
    for mass, lam in [(1e-6, 30.0), (1e-3, 30.0), (0.3, 30.0), (1e-6, 2.0)]:
        log_z = np.log(mass + (1 - mass) * np.exp(-lam))
        for seed in range(2):
            run = bp.fit(Well(float(stats.norm.isf(mass)), lam), "smc", seed=seed, particles=64)
            if abs(-run.free_energy - log_z) > 1:
                wrong += 1
                assert run.alarms
            elif mass > 0.1 or lam < 5:
                assert not run.alarms
    assert wrong >= 2


@pytest.mark.parametrize("particles", [1, 4])
def test_a_few_particles_do_not_miss_a_small_well_in_silence(particles):
    run = bp.fit(Well(float(stats.norm.isf(1e-6)), 30.0), "smc", particles=particles)
    assert "small well" in run.alarms[0]


def test_the_standard_error_of_log_z_is_that_of_repeated_runs():
    """Eight particles are enough on a long ladder, and not on a short one."""
    reference = references()["two-columns/factorization/squared"]
    problem = reference.build()
    for stages, alarms in [(10, range(38, 41)), (200, range(3))]:
        settings = {"particles": 8, "stages": stages, "start": "prior"}
        runs = [bp.fit(problem, "smc", seed=seed, **settings) for seed in range(40)]
        actual = np.sqrt(np.mean([(run.free_energy + reference.log_z) ** 2 for run in runs]))
        claimed = np.median([run.diagnostics["log_z_se"] for run in runs])
        assert 1 / 2 < claimed / actual < 2
        assert sum(bool(run.alarms) for run in runs) in alarms
