"""The project as others get it: a built wheel, and asv on a checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from test_own_data import call
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.benchmarks.accuracy import LogZ

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "bench_pacvb": "bench_pacvb",
    "samplers": "bench_pacvb_samplers",
    "variational": "bench_pacvb_variational",
}
OFFLINE_REPORT = """
import runpy, sys

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("the report used the network")

sys.addaudithook(refuse_network)
site = sys.argv.pop()
sys.path.insert(1, site)
import bench_pacvb, bench_pacvb_samplers, bench_pacvb_variational
for package in (bench_pacvb, bench_pacvb_samplers, bench_pacvb_variational):
    assert package.__file__.startswith(site), package.__file__
sys.argv[1:] = ["--suite", "suite.toml"]
runpy.run_module("bench_pacvb.report", run_name="__main__")
"""
COMMANDS = """
import json, sys
from typer.testing import CliRunner
from bench_pacvb.cli import app

results = [CliRunner().invoke(app, line, catch_exceptions=False) for line in sys.argv[1:]]
assert all(each.exit_code == 0 for each in results), [each.output for each in results]
print(json.dumps([each.output for each in results]))
"""
COLD_START = """
from pathlib import Path
from bench_pacvb.benchmarks.fits import Fit
from bench_pacvb.benchmarks.speed import Speed

assert Fit.peakmem_fit.setup is Speed.peakmem_vb_diagonal_on_a_million_rows.setup
Fit.peakmem_fit.setup()

import jax
from bench_pacvb._support.compilation_cache import persistent_compilation
from bench_pacvb._support.memory import shortage
from bench_pacvb._support.native import native

with persistent_compilation():
    jax.jit(abs)(1.0)
assert Path.cwd() in Path(native(shortage).stats.cache_path).parents
"""


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "checkout"
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "asv.conf.json"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.mark.usefixtures("usual_compiler")
def test_the_wheel_is_complete_and_runs_offline_beside_a_samplers_py(checkout, tmp_path):
    expected = {
        (Path(package) / path.relative_to(checkout / folder)).as_posix()
        for folder, package in PACKAGES.items()
        for path in (checkout / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=checkout, check=True)
    with zipfile.ZipFile(next((checkout / "dist").glob("*.whl"))) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")

    work = tmp_path / "work"
    work.mkdir()
    for name in ("samplers.py", "variational.py"):
        (work / name).write_text("raise SystemExit('the user\\'s own file was imported')")
    (work / "suite.toml").write_text(
        'figures = ["risk"]\nbackends = ["smc", "vb-full"]\n'
        '[[cases]]\nproblem = "classification"\ndata = "glass"\n'
    )
    command = [sys.executable, "-c", OFFLINE_REPORT, str(tmp_path / "site")]
    subprocess.run(command, cwd=work, check=True)
    assert pd.read_csv(work / "reports/latest/results.csv")["status"].tolist() == ["ok"] * 7


def asv_results(checkout, home, chosen, environment=os.environ):
    """The one value that each chosen benchmark measured, after a real run and publish."""
    environment = {**environment, "HOME": str(home), "USERPROFILE": str(home)}

    def call(*command):
        return subprocess.run(
            command,
            cwd=checkout,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout

    call("git", "init", "-q")
    call("git", "add", ".")
    call("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "All")
    asv, commit = (sys.executable, "-m", "asv"), call("git", "rev-parse", "HEAD").strip()
    call(*asv, "run", "--python=same", "--bench", chosen)
    call(*asv, "publish")
    stored = json.loads(next((checkout / ".asv/results").glob(f"*/{commit[:8]}*")).read_text())
    values = {}
    for name, result in stored["results"].items():
        assert None not in result[0], f"{name} failed"
        (values[name.rpartition(".")[2]],) = pd.Series(result[0]).dropna()
    return values


def test_asv_runs_and_publishes_without_a_terminal(checkout, tmp_path):
    values = asv_results(checkout, tmp_path, r"Fit.*'ranking', '(vb-full|gibbs)'")
    assert (checkout / ".asv/html/index.html").exists()
    listed = json.loads((checkout / ".asv/results/benchmarks.json").read_text())
    assert listed["fits.Fit.time_fit"]["params"][1] == [repr(name) for name in bp.backends()]
    assert 0 < values["track_test_risk"] < values["track_bound"] < 1
    assert values["time_fit"] > 0
    assert values["peakmem_fit"] > 0


def test_the_memory_benchmarks_use_no_compiled_code_from_disk(tmp_path):
    environment = {**os.environ, "BENCH_PACVB_CACHE": str(tmp_path / "compiled")}
    subprocess.run([sys.executable, "-c", COLD_START], cwd=tmp_path, env=environment, check=True)
    assert not (tmp_path / "compiled").exists()


def test_asv_tracks_the_log_z_error_and_raises_on_a_failure():
    @bp.register_backend("broken")
    @dataclass(frozen=True)
    class Broken(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return bp.Particles(problem, [[0.0, 0.0]], [0.0], log_z=float("nan"))

    benchmark, name = LogZ(), "plane/ranking/hinge"
    gap = benchmark.track_log_z_error({}, name, "vb-full")
    assert gap == pytest.approx(16.9911 - 16.95, abs=1e-3)
    with pytest.raises(ValueError, match="NaN"):
        benchmark.track_log_z_error({}, name, "broken")
    with pytest.raises(NotImplementedError, match="needs"):  # asv's way to skip
        benchmark.track_log_z_error({}, name, "gibbs")


def test_the_example_plugin_is_found_everywhere_beside_a_broken_one(checkout, tmp_path):
    source, site = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source"), tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True
    )
    (broken := site / "broken-1.dist-info").mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1\n")
    points = "[bench_pacvb.backends]\nwreck = absent:Wreck\n[bench_pacvb.bounds]\nruin = absent:f\n"
    (broken / "entry_points.txt").write_text(points + "kl = absent:kl\n")
    environment = {**os.environ, "PYTHONPATH": str(site), "ASV_PYTHONPATH": str(site)}

    suite = (source / "suite.toml").read_text().replace("backends = [", 'backends = ["wreck", ')
    (source / "suite.toml").write_text(f"figures = []\n{suite}")
    lines = "list", "check adaptive-importance --case quantile", "report --suite suite.toml"
    command = [sys.executable, "-c", COMMANDS, *lines]
    listed, checked, printed = json.loads(
        subprocess.check_output(command, cwd=source, env=environment)
    )
    for said in (
        "squared-hinge",
        "lasso",
        "Linear quantile regression",
        "fitted Student t",
        "'wreck' (absent:Wreck) failed",
    ):
        assert said in listed
    for said in ("A user's. Falls as 1/n", "two classes' error rates", "Ignoring absent:kl"):
        assert said in listed
    assert "ok   quantile, unbiased Ẑ" in checked
    for said in ("Warning: The backend 'wreck'", "Warning: The bound 'ruin'"):
        assert said in printed
    table = pd.read_csv(source / "reports/latest/results.csv", index_col="backend")
    table, parts = (table[table["problem"] == name] for name in ("quantile", "classification"))
    assert parts.loc["smc", "test_risk"] < parts.loc["smc", "bound_kl"] < 0.5
    assert set(table.index) == {"adaptive-importance", "vb-laplace", "smc"}
    assert table.loc["vb-laplace", "test_risk"] < table.loc["vb-laplace", "bound_kl"] < 1
    assert (table["bound_bernstein"] > table["bound_kl"]).all()
    assert abs(table.loc["adaptive-importance", "log_z"] - table.loc["smc", "log_z"]) < 0.5

    chosen = r"track_bound.*'quantile', 'adaptive-importance'"
    assert 0 < asv_results(checkout, tmp_path, chosen, environment)["track_bound"] < 1


def test_the_commands_and_the_asv_modules_import_nothing_slow():
    """asv starts a process for each value, and must set Numba's cache before Numba loads."""
    modules = "cli", "benchmarks.accuracy", "benchmarks.fits", "benchmarks.speed"
    code = "".join(f"import bench_pacvb.{name}; " for name in modules)
    log = subprocess.check_output([sys.executable, "-c", f"{code}import sys; print(*sys.modules)"])
    assert not {b"jax", b"numba", b"pandas", b"scipy"} & set(log.split())


def test_the_how_to_takes_a_numpy_sampler_from_check_to_asv(checkout, tmp_path, monkeypatch, rng):
    page = (ROOT / "docs/tutorials/your-method.md").read_text("utf-8")
    sampler, check, suite, report, project, asv = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    for name, text in {"annealer.py": sampler, "suite.toml": suite}.items():
        Path(name).write_text(text, "utf-8")
    trial = pd.DataFrame({"dose": rng.normal(size=100), "noise": rng.normal(size=100)})
    trial.assign(cured=trial["dose"] > rng.normal(size=100)).to_csv("trial.csv", index=False)

    assert "ok " in call(*shlex.split(check)[2:])
    assert "Our annealer" in call(*shlex.split(report)[2:], "--jobs", "0")
    for file in re.findall(r"`(standing/\S+)`", page):
        assert Path(file).is_file()
    assert "Our annealer" in Path("standing/tables/suite-leaderboard.tex").read_text("utf-8")
    own = pd.read_csv("standing/results.csv").query("backend == 'annealer' and effort == 0.2")
    assert own["evaluations"].tolist() == [400 * 301] * 6
    assert_mean(own["log_z_error"], 0)

    Path("pyproject.toml").write_text(project, "utf-8")
    site, offline = tmp_path / "site", ["--no-deps", "--no-index", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", *offline]
    subprocess.run([*pip, "--target", site, "."], check=True)
    environment = {**os.environ, "PYTHONPATH": str(site), "ASV_PYTHONPATH": str(site)}
    tracked = asv_results(checkout, tmp_path, shlex.split(asv)[-1], environment)
    assert 0 < tracked["track_test_risk"] < 0.5
