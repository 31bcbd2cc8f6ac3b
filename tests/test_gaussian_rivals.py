"""`ep` and `laplace`, against quadrature, closed forms and independent values of log Z."""

import jax
import numpy as np
import pytest
from bench_pacvb_variational.tilted import of_hinge, of_zero_one
from hypothesis import given, strategies as st
from scipy import integrate, stats

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.core.errors import Unsupported
from bench_pacvb.extend import Curved
from bench_pacvb.references import references

_rng = np.random.default_rng(5)
X = np.column_stack([np.ones(120), _rng.normal(size=(120, 2))])
SCORES = X[:, 1] + X[:, 2] + 0.7 * _rng.normal(size=120)


@pytest.mark.parametrize(("name", "nats"), [("breast", 0.25), ("credit", 0.25), ("dna", 1.5)])
def test_ep_is_near_log_z_and_its_gaussian_is_certified(name, nats):
    reference = references()[f"{name}/classification/zero-one"]
    posterior = bp.fit(reference.build(), "ep")
    assert posterior.diagnostics["log_z"] == pytest.approx(reference.log_z, abs=nats)
    assert (posterior.alarms, posterior.certified_risk.draws) == ((), None)
    assert bp.certify(posterior).status == "certified"
    assert posterior.free_energy > reference.vb_free_energy["full"]


@given(st.booleans(), st.floats(-4, 4), st.floats(0.05, 4), st.floats(0.01, 20))
def test_the_tilted_moments_are_those_of_quadrature(is_hinge, mean, deviation, weight):
    s = np.linspace(-40, 40, 80_001)
    s = (s[1:] + s[:-1]) / 2
    losses = np.maximum(1 - s, 0) if is_hinge else s < 0
    masses = stats.norm.pdf(s, mean, deviation) * np.exp(-weight * losses) * 1e-3
    law, v = masses / masses.sum(), deviation**2
    tilted = (of_hinge if is_hinge else of_zero_one)(*np.array([[mean], [v], [weight]]))
    found = np.ravel([tilted.log_z, mean + v * tilted.slope, v - v**2 * tilted.bend])
    expected = [np.log(masses.sum()), law @ s, law @ (s - law @ s) ** 2]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
def test_ep_is_exact_where_each_row_has_a_coordinate_of_its_own(loss):
    """With class weights, a shifted prior, and rows of zeros that win and lose their ties."""
    inputs, labels = np.vstack([np.diag([1.0, -3.0, 0.5]), np.zeros((2, 3))]), [1, 1, -1, 1, -1]
    options = {"class_weight": {1: 1, -1: 3}, "prior_mean": 0.4, "prior_variance": 2.0}
    problem = bp.problem("classification", inputs, labels, loss=loss, lam=7, **options)
    base = np.full(3, 0.4)
    log_z, means = -7 * problem.risk(base), []
    for axis in np.eye(3):
        t = np.linspace(-12, 12, 24_000)
        risks = problem.risk(base + np.outer(t - 0.4, axis)) - problem.risk(base)
        density = stats.norm.pdf(t, 0.4, 2**0.5) * np.exp(-7 * risks)
        log_z += np.log(integrate.trapezoid(density, t))
        means.append(density @ t / density.sum())
    for init in (None, bp.Gaussian(problem, [1, 0, -1], 0.1 + 0.2 * np.eye(3))):
        posterior = bp.fit(problem, "ep", tolerance=1e-12, init=init)
        assert posterior.diagnostics["log_z"] == pytest.approx(log_z, abs=1e-4)
        np.testing.assert_allclose(posterior.mean, means, atol=1e-4)


@pytest.mark.parametrize("groups", [None, np.arange(120) % 7])
@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_ep_takes_pairs_and_groups(kind, groups):
    problem = bp.problem(kind, X[:, 1:], SCORES > 0, loss="hinge", groups=groups, lam=10)
    # Many light sites, as pairs are, make EP little better than VB.
    truth, by_vb = (-bp.fit(problem, backend).free_energy for backend in ("exact", "vb-full"))
    assert truth - 0.1 < by_vb - 1e-3 < bp.fit(problem, "ep").diagnostics["log_z"] < truth + 1e-3


def test_ep_leaves_the_plateau_of_offset_columns():
    problem = bp.problem("classification", X + np.array([0, 1e4, 1e4]), SCORES > 0)
    best = bp.fit(problem, "vb-full").free_energy
    assert bp.fit(problem, "ep").free_energy < best + 2 < 55


def test_ep_says_when_it_has_no_fixed_point(plane):
    cold = plane.with_lam(4 * plane.size)
    posterior = bp.fit(cold, "ep")
    assert "power EP at 0.25" in posterior.alarms[0]
    truth = -bp.fit(cold, "exact").free_energy
    assert posterior.diagnostics["log_z"] == pytest.approx(truth, abs=3)
    cut_short = bp.fit(plane, "ep", iterations=2)
    assert "not converged" in cut_short.alarms[0]
    assert "log_z" not in cut_short.diagnostics


@pytest.mark.parametrize(
    ("backend", "kind", "rows", "options", "reason"),
    [
        ("ep", "regression", 9, {}, "linear margins"),
        ("ep", "classification", 9, {"prior": "sparse"}, "Gaussian prior"),
        ("ep", "ranking", 6000, {}, "9,000,000 pairs"),
        ("laplace", "classification", 9, {}, "a step or a kink"),
        ("laplace", "classification", 9, {"loss": "hinge"}, "a step or a kink"),
    ],
)
def test_a_refusal_gives_its_reason(backend, kind, rows, options, reason):
    problem = bp.problem(kind, np.ones((rows, 2)), np.arange(rows) % 2, **options)
    with pytest.raises(Unsupported, match=reason):
        bp.fit(problem, backend)


@pytest.mark.parametrize("inputs", [X, X * [1, 1e6, 1e-5], X + np.array([0, 1e5, 1e5])])
def test_laplace_is_exact_on_conjugate_regression(inputs):
    options = {"prior_mean": 0.3, "prior_variance": 2.0, "centre": 1.0}
    problem = bp.problem("regression", inputs, SCORES, groups=np.arange(120) // 7, **options)
    posterior, exact = bp.fit(problem, "laplace"), bp.fit(problem, "exact")
    np.testing.assert_allclose(exact.as_normal().to_white(posterior.mean), 0, atol=1e-5)
    np.testing.assert_allclose(posterior.covariance, exact.covariance, rtol=1e-7)
    assert -posterior.diagnostics["log_z"] == pytest.approx(exact.free_energy, abs=1e-6)
    assert posterior.alarms == ()
    diagonal = bp.fit(problem, "laplace", covariance="diagonal").as_normal()
    precisions = 2 * problem.lam * problem.row_shares @ inputs**2 + 1 / 2
    np.testing.assert_allclose(diagonal.variances, 1 / precisions)


def test_laplace_has_the_hessian_of_a_linear_model_though_loss_and_prior_are_not_convex():
    labels = np.where(np.arange(120) == SCORES.argmax(), False, SCORES > 0)
    problem = bp.problem("classification", 4 * X, labels, loss="cross-entropy", prior="sparse")
    posterior = bp.fit(problem, "laplace")
    with full_precision():
        slope = jax.jit(jax.grad(problem.log_posterior))
        steps = 1e-5 * np.eye(3)
        hessian = [(slope(posterior.mean - s) - slope(posterior.mean + s)) / 2e-5 for s in steps]
        np.testing.assert_allclose(slope(posterior.mean), 0, atol=1e-4)
    ((_, weights),) = problem.capability(Curved).gauss_newton_terms(posterior.mean)
    assert weights.min() < 0
    np.testing.assert_allclose(np.linalg.inv(posterior.covariance), hessian, rtol=1e-5)


def test_laplace_narrows_its_fit_of_a_network_and_says_that_it_is_not_quadratic():
    labels = np.digitize(SCORES, [-0.7, 0.7])
    model = bp.Network(hidden=(6,), activation="tanh")
    problem = bp.problem("classification", X[:, 1:], labels, loss="cross-entropy", model=model)
    posterior = bp.fit(problem, "laplace")
    assert "far from quadratic" in posterior.alarms[0]
    assert posterior.diagnostics["added_precision"] > 0
    assert problem.certified_risk(posterior.sample(200)).mean() < 0.45  # a guess errs 2 in 3
