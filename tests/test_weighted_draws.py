"""`smc` with no ladder: directions from a fitted proposal, and the fit's own draws."""

import numpy as np
import pytest
from bench_pacvb_samplers import weighted_draws
from bench_pacvb_samplers.direction_batches import Integrand, batches
from bench_pacvb_samplers.directions import drawn_directions, fitted_ellipse
from hypothesis import given, strategies as st
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.extend import item_streams
from bench_pacvb.references import references


def small_problem(rng, lam, kind="classification", **options):
    """Two rows are zero, and one of them is lost."""
    X = rng.normal(size=(40, 3)) * [1, 3, 0.5]
    y = X[:, 0] + rng.normal(size=40) > 0
    X[:2], y[:2] = 0, [True, False]
    return bp.problem(kind, X, y, lam=lam, prior_variance=2.0, **options)


def integrands(problem, theta):
    return np.column_stack([np.ones(len(theta)), problem.risk(theta), theta, theta**2])


def assert_unbiased(problem, estimates):
    """Against plain draws from the prior, for the integrals of 1, the risk, θ and θ²."""
    theta = problem.prior.sample(200_000, 1)
    terms = np.exp(-problem.lam * problem.risk(theta))[:, None] * integrands(problem, theta)
    plain = terms.reshape(len(estimates), -1, terms.shape[1]).mean(axis=1)
    assert_mean((np.array(estimates) - plain) / plain[:, 0].mean(), 0)


@given(seed=st.integers(0, 999), size=st.integers(2, 6), count=st.sampled_from([1, 70, 150]))
def test_a_batch_of_one_pair_has_the_obvious_value(seed, size, count):
    rng = np.random.default_rng(seed)
    rows, offsets = rng.normal(size=(count, size)), np.sort(3 * rng.random(count))
    rows /= np.linalg.norm(rows, axis=1)[:, None]
    radius, signed = np.array([2.0]), offsets * rng.choice([-1, 1], count)
    beyond = np.array([(signed[row:] < 0).sum() for row in range(count + 1)], np.int32)
    by_errors, (centre, scales) = rng.random(count + 1), rng.random((2, size))
    table = rows.astype(np.float32), signed.astype(np.float32), beyond, by_errors, centre, scales
    vector, reach = np.eye(size, 1, dtype=np.float32), np.searchsorted(offsets, radius)
    (mean,), (point,), (errors,) = batches(
        Integrand(*table), vector, radius, reach, item_streams(rng, 1)
    )

    def value(w):
        ratio = (1 + centre @ centre) / (1 + ((centre + scales * w) ** 2).sum())
        return by_errors[(signed + rows @ w < 0).sum()] * ratio ** ((size + 1) / 2)

    assert np.linalg.norm(point) == pytest.approx(2)
    assert errors == (signed + rows @ point < 0).sum()
    assert mean == pytest.approx((value(point) + value(-point)) / 2)


@pytest.mark.parametrize("lam", [1, 25])
def test_starved_directions_are_unbiased_from_a_poor_proposal(lam, rng):
    """At the small λ, much of the posterior lies opposite to the proposal."""
    problem = small_problem(rng, lam)
    ellipse = fitted_ellipse(rng.normal([1, 0.3, 0.3], 0.4, size=(30, 3)), np.zeros(30))
    runs = (drawn_directions(problem, ellipse, 40, 3, rng) for _ in range(500))
    estimates = [np.exp(run.log_weights) @ integrands(problem, run.theta) / 40 for run in runs]
    assert_unbiased(problem, estimates)


@pytest.mark.parametrize(
    "options", [{}, {"prior_mean": 0.3}, {"loss": "hinge"}, {"kind": "ranking"}], ids=str
)
def test_a_tiny_effort_is_unbiased_with_no_pilot(options, rng):
    problem = small_problem(rng, 6, **options)
    start = bp.Gaussian(problem, bp.fit(problem, "vb-full").mean, 2.0)
    runs = [bp.fit(problem, "smc", seed=seed, init=start, effort=0.001) for seed in range(80)]
    estimates = [
        np.exp(-run.free_energy) * run._weights @ integrands(problem, run._theta) for run in runs
    ]
    assert_unbiased(problem, estimates)
    assert all("acceptance" not in run.diagnostics for run in runs)


@pytest.mark.parametrize(("name", "is_wrong"), [("breast", False), ("credit", True)])
def test_a_tiny_effort_beats_the_certificate_of_vb_and_knows_its_error(name, is_wrong):
    problem = references()[f"{name}/classification/zero-one"].build()
    run, fit = bp.fit(problem, "smc", effort=0.001), bp.fit(problem, "vb-full")
    assert bp.certify(run).value < bp.certify(fit).value
    assert any("imprecise" in alarm for alarm in run.alarms) == is_wrong


def test_the_standard_error_of_directions_is_their_spread(rng):
    problem = references()["breast/classification/zero-one"].build()
    runs = [bp.fit(problem, "smc", seed=seed, effort=0.01) for seed in range(40)]
    assert {run.diagnostics["stages"] for run in runs} == {1}
    errors = [run.diagnostics["log_z_se"] for run in runs]
    deviation = np.std([run.free_energy for run in runs], ddof=1)
    assert np.mean(errors) == pytest.approx(deviation, rel=0.35)


def test_directions_give_the_same_run_on_one_core_and_on_two(on_cores):
    problem, runs = references()["breast/classification/zero-one"].build(), []
    for count in (1, 2):
        with on_cores(count):
            runs.append(bp.fit(problem, "smc", effort=0.1))
    assert runs[0].free_energy == runs[1].free_energy
    np.testing.assert_array_equal(*(run.sample(200) for run in runs))


def test_a_rough_posterior_or_a_chosen_setting_is_annealed(monkeypatch):
    problem = references()["breast/classification/zero-one"].build()
    for settings in ({"kernel": "coordinate"}, {"particles": 64}, {"stages": 4}):
        assert "acceptance" in bp.fit(problem, "smc", effort=0.001, **settings).diagnostics
    assert "acceptance" in bp.fit(problem.with_lam(3000), "smc", effort=0.01).diagnostics
    monkeypatch.setattr(weighted_draws, "_MOST_SCREENED_VARIANCE", np.inf)
    assert "acceptance" in bp.fit(problem.with_lam(3e5), "smc", effort=0.01).diagnostics
