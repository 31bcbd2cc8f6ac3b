"""`smc-waste-free`, `mclmc` and `nested`. They compile slowly, so all fits here share one shape."""

import numpy as np
import pytest
from bench_pacvb_samplers.libraries.prior_volumes import evidence
from scipy.special import logsumexp

import bench_pacvb as bp
from bench_pacvb.references import references
from bench_pacvb.runner.timing import timed


def test_nested_is_right_on_the_plane_within_its_stated_error(plane):
    truth = references()["plane/classification/zero-one"]
    runs = [bp.fit(plane, "nested", seed=seed) for seed in range(16)]
    misses = np.array([run.divergence.log_z - truth.log_z for run in runs])
    sigmas = misses / [run.diagnostics["log_z_se"] for run in runs]
    assert abs(sigmas.mean()) < 3 / np.sqrt(len(runs))
    assert 0.5 < sigmas.std(ddof=1) < 1.55  # three standard errors of a deviation
    assert not any(run.alarms for run in runs)


def test_nested_stops_at_once_on_a_risk_that_is_one_plateau(plane):
    problem = bp.problem("classification", np.zeros((plane.size, 2)), np.arange(plane.size) % 2)
    run = bp.fit(problem, "nested")
    assert run.divergence.log_z == pytest.approx(-problem.lam * run.risk, abs=1e-5)
    assert run.diagnostics["log_z_se"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("backend", "loss"),
    [("smc-waste-free", "zero-one"), ("nested", "zero-one"), ("mclmc", "hinge")],
)
def test_new_data_compile_nothing_and_no_kl_is_certified(backend, loss, plane, rng):
    first = bp.fit(references()[f"plane/classification/{loss}"].build(), backend)
    X = rng.normal(size=(plane.size, 2))
    with timed() as timing:
        bp.fit(bp.problem("classification", X, X[:, 0] > 0.5, loss=loss, lam=17.5), backend, seed=1)
    assert timing.compilations == timing.cache_hits == 0
    assert first.kl_status == "estimated"


def test_a_plateau_takes_its_share_of_the_live_points():
    # Of ten points, eight tie at 0. Five of those are replaced, by points that must lie above.
    levels = np.array([0.0] * 8 + [3.0] * 7)
    found = evidence(levels, thresholds=np.zeros(5))
    assert found.log_z == pytest.approx(np.log(0.8 + 0.2 * np.exp(3)))
    assert np.exp(logsumexp(found.log_weights[:8])) == pytest.approx(0.8 / np.exp(found.log_z))


def test_the_stated_error_is_the_spread_of_runs_with_perfect_draws(rng):
    """The prior is uniform on (0, 1), and the likelihood falls from 0 in eight wide plateaus."""
    edges, live = 3.0 ** np.arange(-7, 1), 200
    truth = logsumexp(-2.0 * np.arange(8), b=np.diff(edges, prepend=0))
    sigmas = []
    for _ in range(300):
        steps, dead, thresholds = np.sort(np.searchsorted(edges, rng.random(live))), [], []
        while (last := steps[live // 2]) > steps[0]:
            dead.extend(steps[live // 2 :])
            thresholds.extend([last] * (live // 2))
            steps[live // 2 :] = np.searchsorted(edges, edges[last - 1] * rng.random(live // 2))
            steps.sort()
        found = evidence(-2.0 * np.array([*dead, *steps]), -2.0 * np.array(thresholds))
        sigmas.append((found.log_z - truth) / found.log_z_se)
    # An unbiased Ẑ has a logarithm that is low by half its variance: here 0.1 of its deviation.
    assert np.mean(sigmas) == pytest.approx(-0.1, abs=3 / np.sqrt(300))
    assert np.std(sigmas) == pytest.approx(1, abs=3 / np.sqrt(600))


@pytest.mark.parametrize(
    ("backend", "columns", "reason"),
    [("mclmc", 1, "two dimensions"), ("nested", 101, "505 live"), ("smc-waste-free", 200, "201")],
)
def test_a_dimension_out_of_reach_is_refused(backend, columns, reason, rng):
    problem = bp.problem("classification", rng.normal(size=(4, columns)), [0, 1] * 2, loss="hinge")
    with pytest.raises(ValueError, match=reason):
        bp.fit(problem, backend)
