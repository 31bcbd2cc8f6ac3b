"""What a default `asv run` measures, by asv's own rules of discovery and of `--bench`."""

import itertools
import json
import subprocess
import sys
from ast import literal_eval
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from asv.benchmarks import Benchmarks
from asv.config import Config

import bench_pacvb as bp
from bench_pacvb.benchmarks.cases import MODEL_CASES, training_problem
from bench_pacvb.benchmarks.fits import Models
from bench_pacvb.benchmarks.selection import default_patterns
from bench_pacvb.core.backend import BACKENDS, FAMILIES, configure
from bench_pacvb.models.base import MODELS

FOLDER = Path(bp.__file__).parent / "benchmarks"
# As asv 0.6.6 computed them for the first release, and stored them with each result.
RELEASED = {
    "accuracy.LogZ.track_log_z_error": "93308e6db1c8",
    "fits.Fit.peakmem_fit": "3b17b133bf66",
    "fits.Fit.time_fit": "7b0ef967681d",
    "fits.Fit.track_bound": "6e5fc665233b",
    "fits.Fit.track_test_risk": "f81308decf6b",
    "speed.Speed.peakmem_vb_diagonal_on_a_million_rows": "c2f1b17ffdf2",
    "speed.Speed.track_jax_modules_at_start_up": "0dd04a19ca44",
    "speed.Speed.track_product_rate_over_risk_rate_on_dna": "399ad3f878ae",
    "speed.Speed.track_seconds_per_effective_sample_on_credit": "c88d15f04064",
    "speed.Speed.track_smc_cost_on_credit": "fc919d05cc76",
    "speed.Speed.track_smc_cost_over_blackjax_on_breast": "6980144ce7eb",
    "speed.Speed.track_vb_full_time_over_lbfgs_on_dna": "48f6c7bcc43f",
}


@pytest.fixture(scope="module")
def discovered(tmp_path_factory):
    file = tmp_path_factory.mktemp("asv") / "benchmarks.json"
    subprocess.run([sys.executable, "-m", "asv.benchmark", "discover", FOLDER, file], check=True)
    return json.loads(file.read_text())


def timed_pairs(discovered):
    chosen = Benchmarks(Config(), discovered, regex=default_patterns())
    return {
        tuple(map(literal_eval, pair))
        for name in ("fits.Fit.time_fit", "fits.Models.time_fit")
        for place, pair in enumerate(itertools.product(*chosen[name]["params"]))
        if place in chosen.benchmark_selection[name]
    }


def test_a_default_run_has_each_problem_model_and_family_in_few_pairs_that_work(discovered):
    pairs = timed_pairs(discovered)
    assert len(pairs) < 16
    problems = entry_points(group="bench_pacvb.problems").names
    assert {case for case, _ in pairs} == {*problems, *MODEL_CASES}
    families = {BACKENDS.get(backend).family for _, backend in pairs}
    assert families == set(FAMILIES) - {"Baseline", "Probe"}
    models = {type(training_problem(case).model) for case in MODEL_CASES}
    assert models == {bp.Function, *map(MODELS.get, MODELS.names())}
    for case, backend in pairs:
        assert configure(backend, {}).refusal(training_problem(case)) is None


def test_a_default_run_has_an_installed_plug_in(discovered, tmp_path, monkeypatch):
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[bench_pacvb.backends]\nmy.one = a:B\n[bench_pacvb.problems]\nquantile = a:P\n"
    (package / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    params = [["'ranking'", "'quantile'"], ["'my.one'", "'smc'", "'nuts'"]]
    listed = [each | {"params": params} for each in discovered if ".Fit." in each["name"]]
    listed += [each for each in discovered if ".Models." in each["name"]]
    added = {pair for pair in timed_pairs(listed) if pair[0] not in MODEL_CASES}
    assert added == {("ranking", "my.one"), ("quantile", "my.one"), ("quantile", "smc")}


def test_the_results_that_the_release_stored_still_show(discovered):
    versions = {each["name"]: each["version"][:12] for each in discovered}
    assert RELEASED.items() <= versions.items()


def test_a_model_has_a_test_risk_below_its_bound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    benchmark, pair = Models(), ({}, "classification/kernel", "vb-diagonal")
    risk = benchmark.track_test_risk(*pair)
    assert 0 < risk < benchmark.track_bound(*pair) < 0.2
