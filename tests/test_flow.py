"""`vb-flow`. Each size of problem takes seconds to compile, so all fits here have one size."""

import jax
import numpy as np
import pytest
from bench_pacvb_variational import flow_layers
from bench_pacvb_variational.flow import FlowVB
from bench_pacvb_variational.flow_charts import Cone, chart_around
from bench_pacvb_variational.flow_training import nearest_edges
from scipy import stats
from test_backend_contract import unusual_jax_settings

import bench_pacvb as bp
from bench_pacvb.core.errors import Unsupported
from bench_pacvb.extend import FreshDraws, Normal, full_precision
from bench_pacvb.references import design, references
from bench_pacvb.runner.timing import timed

PLANE = references()["plane/classification/zero-one"]


def test_it_closes_most_of_the_gaussians_gap(plane):
    flow = bp.fit(plane, "vb-flow")
    error, gap = flow.diagnostics["free_energy_se"], flow.free_energy + PLANE.log_z
    assert isinstance(flow, FreshDraws)
    assert -4 * error < gap < (PLANE.vb_free_energy["full"] + PLANE.log_z) / 4
    assert bp.certify(flow).value < bp.certify(bp.fit(plane, "vb-full")).value
    assert stats.kstest((flow.points**2).sum(axis=1), stats.chi2(2).cdf).pvalue > 1e-3
    run = bp.fit(plane, "smc", init=flow, kernel="pcn", effort=0.05)
    assert -run.free_energy == pytest.approx(PLANE.log_z, abs=4 * run.diagnostics["log_z_se"])


def test_it_is_never_worse_than_the_gaussian_and_compiles_once(plane, rng):
    first = bp.fit(plane, "vb-flow", effort=0.1)
    draws, free_energy = first.sample(5), first.free_energy
    X, y = design("plane")
    kinds = set()
    with timed() as timing, unusual_jax_settings():
        for seed, lam in enumerate([0.01, 3, 20, 600, 1e5]):
            labels = np.where(rng.random(len(y)) < 0.1, -y, y)
            problem = bp.problem("classification", X, labels, lam=lam, prior_variance=1.0 + seed)
            flow = bp.fit(problem, "vb-flow", seed=seed, effort=0.1)
            assert flow.free_energy < bp.fit(problem, "vb-full", seed=seed).free_energy + 0.1
            kinds.add((type(flow), flow.diagnostics["is_flow"], flow.kl_status))
        again = bp.fit(plane, "vb-flow", effort=0.1)
        assert again.free_energy == free_energy
    assert kinds == {(bp.Gaussian, 0, "exact"), (FreshDraws, 1, "certified")}
    assert timing.compilations == timing.cache_hits == 0
    np.testing.assert_array_equal(again.sample(5), draws)
    assert not jax.config.jax_enable_x64


def test_a_flow_that_diverges_leaves_the_gaussian_and_an_alarm(plane):
    fallen = bp.fit(plane, "vb-flow", learning_rate=1e4, effort=0.1)
    assert fallen.free_energy == bp.fit(plane, "vb-full").free_energy
    assert "diverged" in fallen.alarms[0]


def test_a_gain_within_the_luck_of_the_draws_is_not_taken(rng):
    energies = 3 * rng.standard_normal(2048)  # with 4,096 final draws, an error of 0.08 nats
    assert [FlowVB()._is_clear(gain, energies, 4096) for gain in (0.18, 0.3)] == [False, True]


def test_the_density_is_that_of_the_map_with_any_parameters(rng):
    """Against the Jacobian by differences, with every kind of layer."""
    directions = stats.uniform_direction(3).rvs(4, random_state=rng)
    edges = flow_layers.Edges(directions, rng.normal(size=4), np.full(4, 1.5))
    smooth, ridged = (flow_layers.untrained(3, n, e, rng) for n, e in [(1, None), (0, edges)])
    smooth, ridged = (
        flow._replace(parameters=jax.tree.map(lambda a: rng.normal(size=a.shape), flow.parameters))
        for flow in (smooth, ridged)
    )

    @jax.jit
    def there_and_back(noise):
        both = flow_layers.Chain([flow_layers.bijection(smooth), flow_layers.bijection(ridged)])
        u, log_det = jax.vmap(both.transform_and_log_det)(noise)
        return u, log_det, *jax.vmap(both.inverse_and_log_det)(u)

    noise = rng.normal(size=3) + 1e-6 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    with full_precision():
        u, log_det, undone, back_log_det = map(np.asarray, there_and_back(noise))
    assert abs(log_det[0]) > 0.1
    assert log_det[0] == pytest.approx(np.linalg.slogdet((u[1:4] - u[4:]) / 2e-6)[1], abs=1e-6)
    np.testing.assert_allclose(undone, noise, atol=1e-10)
    np.testing.assert_allclose(back_log_det, -log_det, atol=1e-10)


@pytest.mark.parametrize("is_diagonal", [False, True])
def test_the_cone_is_normalised_and_keeps_margins_linear(is_diagonal, rng):
    X = np.vstack([rng.normal(size=(29, 4)), np.zeros(4)])
    problem = bp.problem("classification", X, X[:, 0] > 0, prior_variance=9.0)
    root = np.diag([1.0, 2, 1.5, 1]) + np.tril(rng.normal(size=(4, 4)), -1) / 2
    cone = chart_around(
        Normal(np.array([3.0, -1, 2, 0]), root.diagonal() if is_diagonal else root), problem
    )
    assert isinstance(cone, Cone)

    theta = problem.prior.sample(40_000, 0)
    u, log_factors = cone.located(theta)
    ratios = np.exp(stats.norm.logpdf(u).sum(axis=1) + log_factors - problem.log_prior(theta))
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / 200)
    assert ratios.std() / 200 < 0.02

    u = rng.normal(size=(200, 3))
    theta, edges = cone.theta_at(u, rng), nearest_edges(problem, cone, 30)
    np.testing.assert_allclose(cone.located(theta)[0], u, atol=1e-10)
    rises = (u @ edges.directions.T + edges.offsets > 0) @ edges.jumps
    assert np.ptp(rises) > 0
    assert np.ptp(rises + problem.lam * problem.risk(theta)) < 1e-9


def test_it_names_what_a_problem_lacks():
    X = np.arange(12.0).reshape(6, 2)
    with pytest.raises(Unsupported, match=r"no Gaussian fit to start from.*closed form.*flat"):
        bp.fit(
            bp.problem(
                "classification", X, [0, 1] * 3, model=bp.Function(lambda w, X: X @ w, np.ones(2))
            ),
            "vb-flow",
        )
    with pytest.raises(Unsupported, match="a prior density"):
        bp.fit(bp.problem("aggregation", X / 12, None), "vb-flow")
