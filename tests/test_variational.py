import numpy as np
import pytest
from bench_pacvb_variational.families import FAMILIES, Full
from bench_pacvb_variational.quasi_newton import MEMORY, Secants
from hypothesis import given, strategies as st

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.extend import GaussianClosedForm
from bench_pacvb.references import design, references
from bench_pacvb.runner.probes.lbfgs import lbfgs_to_within

GAUSSIAN_CASES = [name for name, case in references().items() if case.vb_free_energy]


@pytest.mark.parametrize("name", GAUSSIAN_CASES)
def test_each_family_reaches_the_reference_free_energy(name):
    reference = references()[name]
    problem = reference.build()
    for family, free_energy in reference.vb_free_energy.items():
        posterior = bp.fit(problem, f"vb-{family}")
        assert posterior.free_energy == pytest.approx(free_energy, abs=0.01)
        assert not posterior.alarms
        assert bp.fit(problem, f"vb-{family}", tolerance=0.01).free_energy < free_energy + 0.01


@pytest.mark.parametrize("name", [name for name in GAUSSIAN_CASES if "dna" not in name])
def test_the_scipy_peer_converges_to_the_reference_and_stops_at_its_goal(name):
    reference = references()[name]
    problem = reference.build()
    for family, free_energy in reference.vb_free_energy.items():
        least, converging = lbfgs_to_within(problem, family, -np.inf)
        near, stopping = lbfgs_to_within(problem, family, free_energy + 0.01)
        assert least == pytest.approx(free_energy, abs=1e-3)
        assert least <= near <= free_energy + 0.01
        assert stopping < converging


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("lam", "variance"), [(0.01, 1.0), (100, 1e4), (1e4, 0.1)])
def test_convex_fits_agree_with_scipy_at_extreme_scales(family, lam, variance):
    X, y = design("breast")
    X[::7] = 0
    options = {"lam": lam, "prior_variance": variance, "prior_mean": -0.5}
    problem = bp.problem("classification", X, y, loss="hinge", **options)
    least, _ = lbfgs_to_within(problem, family, -np.inf)
    assert bp.fit(problem, f"vb-{family}").free_energy == pytest.approx(least, abs=1e-3)


def test_a_narrow_fixed_family_is_not_mistaken_for_converged():
    X, y = design("breast")
    problem = bp.problem("regression", X, y, lam=0.5)
    fitted = bp.fit(problem, "vb-fixed", sigma=1e-3, tolerance=1e-3)
    gram = X.T @ X / len(y)
    best = np.linalg.solve(gram + np.eye(10), X.T @ y / len(y))
    assert fitted.free_energy < bp.Gaussian(problem, best, 1e-6).free_energy + 1e-3


@given(family=st.sampled_from(list(FAMILIES.values())), dimension=st.integers(1, 9))
def test_gradients_are_the_slopes_along_the_steps(family, dimension):
    rng, gaussians = np.random.default_rng(dimension), family(dimension)
    problem = bp.problem("classification", rng.normal(size=(20, dimension)), np.arange(20) % 2)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(rng.normal(size=(dimension, 30)))))
    mean = rng.normal(size=dimension)
    normal = Normal(mean, gaussians.factor_near(Normal(mean, root)))
    risk, kl = (
        problem.capability(GaussianClosedForm).gaussian_objective(0)(normal),
        problem.prior.kl_gradient(normal),
    )
    gradient = gaussians.gradient(normal.covariance_factor, problem.lam, risk, kl)
    step = 1e-7 * rng.normal(size=len(gradient))

    def free_energy(step):
        moved = Normal(*gaussians.moved(normal, step, 1.0, 0.0)[:2])
        return bp.Gaussian.from_normal(problem, moved).free_energy

    slope = (free_energy(step) - free_energy(-step)) / 2
    assert slope == pytest.approx(gradient @ step, abs=1e-11)


@given(dimension=st.integers(1, 40))
def test_a_full_step_adds_to_the_whitened_precision(dimension):
    rng = np.random.default_rng(dimension)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(rng.normal(size=(dimension, 90)))))
    spread = rng.normal(size=(dimension, dimension))
    shift, change = rng.normal(size=dimension), spread @ spread.T
    cells = (change / np.where(np.eye(dimension), np.sqrt(2), 1))[np.tril_indices(dimension)]
    start = Normal(rng.normal(size=dimension), root)
    moved = Normal(*Full(dimension).moved(start, np.concatenate([shift, cells]), 1e9, 0.0)[:2])
    white = np.linalg.inv(np.eye(dimension) + change)
    np.testing.assert_allclose(
        moved.covariance_factor, np.linalg.cholesky(root @ white @ root.T), atol=1e-10
    )
    np.testing.assert_allclose(moved.mean, start.mean + root @ white @ shift, atol=1e-10)


@given(count=st.integers(2, 2 * MEMORY + 3))
def test_secants_give_the_step_of_dense_bfgs(count):
    rng, size = np.random.default_rng(count), 6
    steps = rng.normal(size=(count, size))
    changes = steps * rng.uniform(1, 3, (count, size))
    secants = Secants(size)
    for step, change in zip(steps, changes, strict=True):
        assert secants.add(step, np.zeros(size), change)
        assert not secants.add(step, change, np.zeros(size))
    inverse = np.eye(size) * (steps[-1] @ changes[-1]) / (changes[-1] @ changes[-1])
    for step, change in zip(steps[-MEMORY:], changes[-MEMORY:], strict=True):
        across = np.eye(size) - np.outer(step, change) / (step @ change)
        inverse = across @ inverse @ across.T + np.outer(step, step) / (step @ change)
    gradient = rng.normal(size=size)
    np.testing.assert_allclose(secants.step(gradient, 2.0)[0], -2 * inverse @ gradient)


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


@pytest.mark.parametrize("family", FAMILIES)
def test_huge_features_cost_only_the_kl_of_shrinking(family):
    X, y = design("breast")
    large, huge = (
        bp.fit(bp.problem("classification", scale * X, y, loss="hinge"), f"vb-{family}")
        for scale in (1e4, 1e10)
    )
    assert huge.free_energy - large.free_energy == pytest.approx(10 * np.log(1e6), abs=0.01)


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
