"""References for a user's own cases: how they are made, kept, and matched with fits."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import record, store
from scipy import integrate, stats
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.runner import targets
from bench_pacvb.runner.long_runs import long_run_store
from bench_pacvb.runner.store import Store
from bench_pacvb.runner.suite import load_suite
from bench_pacvb.runner.targets import Target, long_run, target_of

PLUGIN = """
import numpy as np
import bench_pacvb as bp

@bp.register_dataset("values")
def values():
    return np.ones((20, 1)), np.linspace(0, 2, 20)

@bp.register_problem("centre")
class Centre(bp.Problem, bp.Continuous):
    def __init__(self, X, y):
        super().__init__(prior=bp.GaussianPrior(1), size=len(y))
        self.values = np.asarray(y) + float(np.loadtxt("shift.txt"))

    def risk(self, theta):
        return abs(theta - self.values).mean(axis=-1)

    def scores(self, theta, inputs):
        return theta + 0 * inputs[:, 0]

    def probe_inputs(self, count):
        return np.ones((1, 1))
"""
SUITE = """
figures = ["error_against_time"]
backends = ["guess"]
cases = [{ problem = "centre", data = "values" }]
"""
HERE = "--jobs", 0, "--out", "out", "--plugin", "mine.py"
TARGET = Target({}, [])


def call(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def study(tmp_path, monkeypatch):
    @bp.register_backend("guess")
    @dataclass(frozen=True)
    class Guess(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return bp.Particles(problem, [[0.4], [0.6]], [0.0, 0.0], log_z=-20.0)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in {"mine.py": PLUGIN, "study.toml": SUITE, "shift.txt": "0"}.items():
        Path(name).write_text(text)


@pytest.fixture
def quick_runs(monkeypatch):
    """The seeds of the long runs, which importance sampling makes in place of smc."""
    seeds = []

    def fit(problem, backend, *, seed, effort):
        seeds.append(seed)
        theta = problem.prior.sample(20_000, seed)
        log_weights = -problem.lam * problem.risk(theta)
        return bp.Particles(problem, theta, log_weights, log_z=np.log(np.exp(log_weights).mean()))

    monkeypatch.setattr(targets, "fit", fit)
    monkeypatch.setattr("bench_pacvb.report.write.pictures", lambda *_: [])
    return seeds


def by_quadrature():
    problem, _ = target_of(*load_suite("study.toml").cells()[0])
    grid = np.linspace(-6, 6, 6001)
    risks = abs(grid[:, None] - problem.values).mean(axis=1)
    density = stats.norm.pdf(grid) * np.exp(-problem.lam * risks)
    z, risk, mean = (integrate.trapezoid(density * each, grid) for each in (1, risks, grid))
    return np.log(z), risk / z, mean / z


def test_a_stored_fit_of_a_plug_in_gains_its_errors_without_a_second_fit(study):
    call("run", "study.toml", *HERE)
    (fitted,) = Path("out/records").glob("*.json")
    lacking = "No reference for centre on values, seed 0: not computed yet."
    assert lacking in call("run", "study.toml", "--dry-run", *HERE)
    assert lacking in call("references", "--suite", "study.toml", "--dry-run", *HERE)

    printed = call("references", "--suite", "study.toml", "--runs", 4, "--effort", 0.1, *HERE)
    assert "centre on values, seed 0: log Z = " in printed
    assert "No reference" not in call("run", "study.toml", "--dry-run", *HERE)
    assert list(Path("out/records").glob("*.json")) == [fitted]

    (row,), (log_z, risk, mean) = bp.load_results("out").itertuples(), by_quadrature()
    assert 0 < row.true_log_z_se < 0.05
    assert row.log_z_error == pytest.approx(-20 - log_z, abs=6 * row.true_log_z_se)
    assert row.risk_error == pytest.approx(row.fitted_risk - risk, abs=6 * row.true_fitted_risk_se)
    assert row.predictive_error == pytest.approx(mean - 0.5, abs=6 * row.true_predictive_se)
    assert any("below the truth" in alarm for alarm in row.alarms)


def test_the_report_computes_references_within_its_budget_and_resumes(study, quick_runs):
    report = "report", "--suite", "study.toml", *HERE
    call(*report, "--reference-budget", 0)
    assert quick_runs == []
    with pytest.MonkeyPatch.context() as patch:  # each run takes 100 seconds
        patch.setattr("bench_pacvb.runner.own_references.monotonic", lambda: 100 * len(quick_runs))
        assert "budget for references is spent" in call(*report, "--reference-budget", 150)
    assert len(quick_runs) == 2
    assert bp.load_results("out")["true_log_z"].isna().all()

    call(*report, "--pack")
    assert pd.read_csv("out/results.csv")["log_z_error"].notna().all()
    assert len(quick_runs) == 4
    assert not list(Path("out/records").rglob("*.json"))
    call("references", "--suite", "study.toml", "--runs", 5, *HERE)
    call(*report)
    assert len(quick_runs) == len(set(quick_runs)) == 5


@pytest.mark.parametrize("change", ["code", "a file that the code reads", "lam", "data"])
def test_a_reference_does_not_outlive_its_posterior(study, quick_runs, change):
    call("report", "--suite", "study.toml", *HERE)
    (before,) = bp.load_results("out")["true_log_z"]
    plugin = {
        # No draw from the prior comes near 9, so only the source shows this change.
        "code": PLUGIN.replace("abs(theta -", "abs(theta.clip(max=9) -"),
        "data": PLUGIN.replace("(0, 2, 20)", "(0, 3, 20)"),
    }.get(change, PLUGIN)
    Path("edited").mkdir()  # a process reads each file once
    Path("edited/mine.py").write_text(plugin)
    Path("shift.txt").write_text("1" if change.startswith("a file") else "0")
    if change == "lam":
        Path("study.toml").write_text(SUITE.replace('"values"', '"values", lam = 3'))
    there = "--jobs", 0, "--out", "later", "--plugin", "edited/mine.py"
    shutil.copytree(long_run_store(Path("out")).directory, long_run_store(Path("later")).directory)

    assert "No reference for centre" in call("run", "study.toml", "--dry-run", *there)
    call("run", "study.toml", *there)
    assert bp.load_results("later")["true_log_z"].isna().all()
    call("report", "--suite", "study.toml", *there)
    (after,) = bp.load_results("later")["true_log_z"]
    assert after == pytest.approx(by_quadrature()[0], abs=0.05)
    assert bp.load_results("out", "later")["true_log_z"].tolist() == [before, after]


def add_runs(directory, log_z, effort=4.0, first=0, **outcome):
    for number, value in enumerate(log_z, start=first):
        cell = long_run(record("smc").cell, TARGET, number, effort)
        extra = {"cell": cell, "series": {"predictive": [0.5]}}
        run = record("probe", log_z=value, fitted_risk=0.1, extra=extra, **outcome)
        long_run_store(directory).add(run)


def scored_row(*directories):
    store(directories[0], [record("vb-full", free_energy=12, fitted_risk=0.15)])
    return bp.load_results(*directories).iloc[0]


@pytest.mark.parametrize(
    ("log_z", "last", "reason"),
    [
        ([-10, -10, -10, -10.6], None, "long runs disagree, by 0.60 nats"),
        ([-10] * 15 + [-8.8], None, "long runs disagree, by 1.20 nats"),
        ([-10] * 4, {"alarms": ["stuck"]}, "a long run raised an alarm: stuck"),
        ([-10] * 4, {"status": "diverged", "reason": "NaN"}, "ended as diverged: NaN"),
        ([-10] * 3, {"status": "timeout", "reason": "slow"}, "ended as timeout: slow"),
        ([-10] * 3, None, "its long runs are not complete"),
    ],
)
def test_doubtful_runs_give_a_reason_and_longer_ones_overrule_them(tmp_path, log_z, last, reason):
    add_runs(tmp_path, log_z)
    if last:
        add_runs(tmp_path, [-10], first=len(log_z), **last)
    row = scored_row(tmp_path)
    assert np.isnan(row.true_log_z)
    assert reason in row.notes[0]
    add_runs(tmp_path, [-9] * 4, effort=16)
    assert scored_row(tmp_path).true_log_z == pytest.approx(-9)


def test_runs_pool_across_directories_once_each_and_score_a_record_without_predictions(tmp_path):
    log_z = np.array([-10.0, -10.1, -10.05, -9.95])
    add_runs(tmp_path / "here", log_z[:3])
    add_runs(tmp_path / "there", log_z[1:], first=1)
    row = scored_row(tmp_path / "here", tmp_path / "there")
    assert row.vb_gap == pytest.approx(12 + np.log(np.exp(log_z).mean()))
    assert row.true_log_z_se == pytest.approx(stats.sem(log_z))
    assert row.risk_error == pytest.approx(0.05)
    assert np.isnan(row.predictive_error)
    assert "no error in predictions" in row.notes[0]


def test_a_fit_that_aims_elsewhere_is_not_scored(tmp_path):
    add_runs(tmp_path, [-10] * 4)
    methods = {"name": "smc", "tune": "bound"}, {"name": "smc", "options": {"loss": "hinge"}}
    store(tmp_path, [record(each, log_z=-3, fitted_risk=0.1) for each in methods])
    assert bp.load_results(tmp_path)["true_log_z"].isna().all()


def test_a_dry_run_of_the_report_names_the_case_and_writes_nothing(study):
    said = call("report", "--suite", "study.toml", "--dry-run", *HERE)
    assert "1 to run" in said
    assert "No reference for centre on values, seed 0" in said
    assert not Path("out").exists()


def test_a_suite_of_tuned_fits_is_not_said_to_have_a_truth(study):
    Path("study.toml").write_text(SUITE.replace('"guess"', '{ name = "smc", tune = "cv" }'))
    for command in (["references", "--suite"], ["run"]):
        said = call(*command, "study.toml", "--dry-run", *HERE)
        assert ("No reference for the tuned fits" in said, "has a truth" in said) == (True, False)


def test_a_bundled_suite_computes_no_reference_unasked(tmp_path, monkeypatch):
    cells = [record("smc", log_z=-3)]
    monkeypatch.setattr("bench_pacvb.cli.batch.run_suite", lambda *_, **__: cells)
    monkeypatch.setattr("bench_pacvb.cli.batch.OwnReferences", pytest.fail)
    monkeypatch.setattr("bench_pacvb.report.write.pictures", lambda *_: [])
    call("report", "--out", store(tmp_path, cells))
    assert not long_run_store(tmp_path).latest()
    assert len(Store(tmp_path).latest()) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--dry-run"], "need --suite"),
        (["--suite", "quick", "--runs", 3], "at least 4"),
        (["--suite", "quick", "--effort", 0], "--effort"),
    ],
)
def test_slips_are_named(arguments, said):
    assert said in call("references", *arguments, code=2)
