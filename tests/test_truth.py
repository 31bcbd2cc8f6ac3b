"""Exact answers, stored references, and the scores against them."""

import json

import numpy as np
import pytest
from scipy import integrate, stats
from truth import assert_mean, looped_risk
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.references import design, references
from bench_pacvb.references.keys import reference_key
from bench_pacvb.references.truth import is_solvable, truth_of
from bench_pacvb.runner import references as rebuild
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import Suite

EXACT = [name for name, case in references().items() if case.data in ("plane", "two-columns")]


@pytest.mark.parametrize("name", EXACT)
def test_exact_answers_match_the_independent_ones(name):
    reference = references()[name]
    posterior = bp.fit(reference.build(), "exact")
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=2e-4)
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=2e-5)
    theta = posterior.sample(20_000)
    assert_mean(posterior.problem.risk(theta), posterior.risk)
    assert_mean(theta, posterior.mean, sigmas=4.5)


@pytest.mark.parametrize(("lam", "centre"), [(0.5, 0.0), (300.0, 0.0), (3000.0, -40.0)])
def test_hinge_quadrature_in_one_dimension(lam, centre):
    X, y = design("plane")
    X = X[:, :1]
    problem = bp.problem("classification", X, y, loss="hinge", lam=lam, prior_mean=centre)
    grid = np.linspace(-10, 10, 20_001)
    risks = np.maximum(1 - grid[:, None] * (y * X[:, 0]), 0).mean(axis=1)
    assert risks[123] == pytest.approx(looped_risk("classification", "hinge", X, y, [grid[123]]))
    log_f = stats.norm.logpdf(grid, centre) - lam * risks
    log_z = log_f.max() + np.log(integrate.trapezoid(np.exp(log_f - log_f.max()), grid))
    assert -bp.fit(problem, "exact").free_energy == pytest.approx(log_z, abs=1e-3)


def test_exact_refuses_what_it_cannot_solve():
    X, y = design("plane")
    with pytest.raises(ValueError, match="centred prior"):
        bp.fit(bp.problem("classification", X, y, prior_mean=1.0), "exact")
    with pytest.raises(ValueError, match="one or two dimensions, not 10"):
        bp.fit(references()["breast/classification/hinge"].build(), "exact")


def test_every_bundled_case_has_a_precise_reference():
    for name, problem in rebuild.bundled_problems():
        truth = truth_of(problem)
        assert truth is not None, f"{name} has changed: run bench-pacvb references --missing"
        assert 0 < truth.log_z_error < 0.1


@pytest.mark.parametrize("name", references())
def test_stored_references_agree_with_the_independent_ones(name):
    reference = references()[name]
    truth = truth_of(reference.build())
    assert all(-truth.log_z < energy for energy in reference.vb_free_energy.values())
    if reference.log_z is not None:
        error = np.hypot(truth.log_z_error, reference.log_z_error)
        assert truth.log_z == pytest.approx(reference.log_z, abs=3 * error)
        assert truth.risk == pytest.approx(reference.gibbs_risk, abs=5 * truth.risk_error + 2e-4)


def test_a_reference_belongs_to_one_problem_only():
    X, y = design("breast")

    def hashed(kind="classification", X=X, y=y, lam=300, **options):
        return reference_key(bp.problem(kind, X, y, lam=lam, **options))

    assert hashed(X=X * (1 + 1e-15), y=np.where(y > 0, "b", "a")) == hashed()
    nudged, flipped = X.copy(), y.copy()
    nudged[5, 5] += 1e-3
    flipped[5] = 1 - y[5]
    changes = [{"X": nudged}, {"y": flipped}, {"lam": 301}, {"loss": "hinge"}, {"X": 2 * X}]
    changes += [{"kind": "ranking"}, {"prior_variance": 2}, {"prior_mean": 0.1}, {}]
    assert len({hashed(**change) for change in changes}) == len(changes)
    assert truth_of(bp.problem("classification", nudged, y, lam=300)) is None


def test_a_matrix_has_a_key_for_each_posterior():
    def hashed(cols=(0, 1, 1), values=(1.0, 2.0, 3.0), **options):
        positions = np.array([0, 0, 1]), np.array(cols)
        return reference_key(bp.problem("factorization", positions, values, **options))

    changes = [{}, {"cols": (1, 0, 1)}, {"values": (1.0, 2.0, 3.1)}, {"rank": 2}, {"lam": 4}]
    changes += [{"offsets": True}, {"offsets": True, "offset_variance": 2}, {"shape": (3, 2)}]
    changes += [{name: 2} for name in ("prior_mean", "prior_variance", "variance_shape")]
    changes += [{"variance_scale": 2}]
    assert len({hashed(**change) for change in changes * 2}) == len(changes)


def test_the_command_rebuilds_a_reference(tmp_path, monkeypatch):
    reference = references()["breast/classification/zero-one"]
    monkeypatch.setattr(rebuild, "bundled_problems", lambda: [("breast", reference.build())])
    file = tmp_path / "stored.json"
    arguments = ["references", "--out", str(file), "--effort", "0.5"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    (entry,) = json.loads(file.read_text())
    assert entry["hash"] == reference_key(reference.build())
    error = np.hypot(entry["log_z_error"], reference.log_z_error)
    assert entry["log_z"] == pytest.approx(reference.log_z, abs=4 * error)


def test_cells_are_scored_against_the_truth():
    case = {"problem": "classification", "data": "synthetic-linear"}
    case["data_options"] = {"rows": 100, "features": 2}
    starved = {"name": "smc", "settings": {"particles": 1, "stages": 1, "start": "prior"}}
    cells = Suite(
        backends=["exact", "vb-isotropic", starved], cases=[case], baselines=False
    ).cells()
    exact, vb, wrong = (run_cell(*cell) for cell in cells)
    problem = split_cell(*cells[0]).train
    assert is_solvable(problem)
    for name in ("log_z_error", "risk_error", "predictive_error"):
        assert exact.metrics[name] == pytest.approx(0, abs=1e-12)
    gap = vb.metrics["free_energy"] - exact.metrics["free_energy"]
    assert vb.metrics["log_z_error"] == pytest.approx(-gap)
    excess = vb.metrics["fitted_risk"] - exact.metrics["fitted_risk"]
    assert vb.metrics["risk_error"] == pytest.approx(excess)
    assert 0 < vb.metrics["predictive_error"] < wrong.metrics["predictive_error"]
    assert not vb.alarms
    assert any("nats below the truth" in alarm for alarm in wrong.alarms)
