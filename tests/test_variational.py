import numpy as np
import pytest

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.references import design, references

GAUSSIAN_CASES = [name for name, case in references().items() if case.vb_free_energy]


@pytest.mark.parametrize("name", GAUSSIAN_CASES)
def test_each_family_reaches_the_reference_free_energy(name):
    reference = references()[name]
    problem = reference.build()
    for family, free_energy in reference.vb_free_energy.items():
        posterior = bp.fit(problem, f"vb-{family}")
        assert posterior.free_energy == pytest.approx(free_energy, abs=0.01)
        assert not posterior.alarms


def test_zero_one_optimum_ignores_the_prior_variance():
    X, y = design("breast")
    narrow, wide = (
        bp.fit(bp.problem("classification", X, y, lam=300, prior_variance=v), "vb-full")
        for v in (1e-4, 1e4)
    )
    assert narrow.free_energy == pytest.approx(wide.free_energy, abs=1e-3)
    assert wide.mean @ wide.mean + np.trace(wide.covariance) == pytest.approx(10 * 1e4, rel=0.01)


@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
def test_families_stay_nested_on_badly_scaled_features(loss):
    X, y = design("breast")
    problem = bp.problem("classification", X * np.logspace(-3, 4, 10), y, loss=loss)
    fits = [bp.fit(problem, f"vb-{family}") for family in ("isotropic", "diagonal", "full")]
    assert fits[0].free_energy > fits[1].free_energy > fits[2].free_energy
    assert not fits[2].alarms


def test_a_warm_start_saves_work():
    problem = references()["credit/classification/hinge"].build()
    cold = bp.fit(problem, "vb-full")
    warm = bp.fit(problem.with_lam(520), "vb-full", init=cold)
    assert warm.diagnostics["evaluations"] < cold.diagnostics["evaluations"] / 2
    again = bp.fit(problem.with_lam(520), "vb-full")
    assert warm.free_energy == pytest.approx(again.free_energy, abs=1e-3)


def test_an_unfinished_fit_raises_an_alarm():
    problem = references()["credit/classification/hinge"].build()
    assert "not converged" in bp.fit(problem, "vb-full", iterations=2).alarms[0]


def test_cavi_gap_is_the_lost_sign_symmetry_and_a_little_more():
    reference = references()["two-columns/factorization/squared"]
    gap = bp.fit(reference.build(), "vb-cavi").free_energy + reference.log_z
    assert np.log(2) < gap < 3


def test_cavi_finds_the_same_optimum_from_any_seed():
    dataset = load_dataset("synthetic-matrix")
    problem = bp.problem("factorization", dataset.inputs, dataset.labels, rank=3, lam=7500)
    free_energies = [bp.fit(problem, "vb-cavi", seed=seed).free_energy for seed in range(30)]
    assert np.ptp(free_energies) < 2  # the poor optima are hundreds of nats higher
