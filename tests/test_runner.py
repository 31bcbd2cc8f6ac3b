import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import jax
import numba
import numpy as np
import pytest
import threadpoolctl
from rich.console import Console
from sklearn.metrics import roc_auc_score
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.core.errors import Diverged
from bench_pacvb.data.scaling import prepared
from bench_pacvb.data.splits import split_rows
from bench_pacvb.runner.environment import processor_in
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.record import FORMAT_VERSION
from bench_pacvb.runner.resources import Resources
from bench_pacvb.runner.run import run_suite
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.store import NewerFormat, Store
from bench_pacvb.runner.suite import Suite, load_suite
from bench_pacvb.runner.timing import timed

BREAST = {"problem": "classification", "data": "breast"}


def suite(backends=("vb-diagonal", "gibbs"), cases=(BREAST,), seeds=2):
    return Suite(backends=list(backends), cases=list(cases), seeds=seeds, baselines=False)


def run(directory, *arguments, refresh=False, **keywords):
    return run_suite(
        suite(*arguments, **keywords), directory, Console(), Resources(jobs=0), refresh=refresh
    )


def files(directory):
    return set((directory / "records").iterdir())


def test_a_second_run_computes_only_what_is_missing(tmp_path):
    first = run(tmp_path)
    stored = files(tmp_path)
    assert [record.status for record in first] == ["ok", "skipped"] * 2
    assert "conditionally Gaussian blocks" in first[1].reason
    assert run(tmp_path, refresh=True) == first
    run(tmp_path, ["gibbs", "vb-diagonal", "gibbs"], [{**BREAST, "eps": 0.05}], seeds=[1, 0])
    assert files(tmp_path) == stored
    run(tmp_path, seeds=3)
    assert len(files(tmp_path) - stored) == 2


def test_new_settings_and_new_data_make_new_cells(tmp_path, rng):
    X, y = rng.normal(size=(100, 2)), np.arange(100) % 2
    bp.register_dataset("mine")(lambda: (X, y))
    case = {"problem": "ranking", "data": "mine"}
    keys = {run(tmp_path, ["vb-full"], [case], 1)[0].cell.key}
    keys.add(run(tmp_path, [{"name": "vb-full", "effort": 2}], [case], 1)[0].cell.key)
    keys.add(run(tmp_path, ["vb-full"], [{**case, "lam": 7}], 1)[0].cell.key)
    X[0, 0] += 1
    keys.add(run(tmp_path, ["vb-full"], [case], 1)[0].cell.key)
    assert len(keys) == len(files(tmp_path)) == 4


def test_a_record_says_how_it_was_made(tmp_path):
    run(tmp_path, [{"name": "smc", "settings": {"particles": 16}}], seeds=[5])
    record = json.loads(files(tmp_path).pop().read_text())
    assert record["format_version"] == FORMAT_VERSION
    assert set(record["fingerprint"]) >= {
        "harness",
        "problem:classification",
        "data:breast",
        "backend:smc",
        "backend:vb-full",
        "bound:kl",
    }
    assert (
        sum(part.startswith(("problem", "data", "backend")) for part in record["fingerprint"]) == 4
    )
    assert record["settings"].items() >= {"particles": 16, "start": "auto"}.items()
    assert (record["cell"]["seed"], record["versions"]["jax"]) == (5, jax.__version__)
    assert record["versions"]["numba"] == numba.__version__
    kernels = [pool.get("architecture") for pool in threadpoolctl.threadpool_info()]
    assert all(kernel in record["versions"]["blas"] for kernel in kernels if kernel)
    assert record["hardware"]["cores"] >= 1


def holds_all_of(opened, stored):
    if not isinstance(stored, dict):
        return opened == stored
    return all(key in opened and holds_all_of(opened[key], stored[key]) for key in stored)


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("formats/*/records")))
def test_records_of_every_format_open_whole_and_keep_their_identity(folder):
    store = Store(fixture := folder.parent)
    records = store.latest(lambda path: pytest.fail(f"{path} is damaged"))
    assert records
    for path in store.directory.iterdir():
        record = records[path.name.partition("-")[0]].model_dump(mode="json")
        assert holds_all_of(record, json.loads(path.read_text(encoding="utf-8")))
    cells = load_suite(str(fixture / "suite.toml")).cells()
    assert {cell.key for cell, _ in cells} == set(records)


def test_a_damaged_record_is_named_and_recomputed(tmp_path, capsys):
    run(tmp_path, ["vb-full"], seeds=1)
    (path,) = files(tmp_path)
    path.write_bytes(path.read_bytes()[:100])
    assert run(tmp_path, ["vb-full"], seeds=1)[0].status == "ok"
    assert len(files(tmp_path)) == 2
    assert path.name in capsys.readouterr().out.replace("\n", "")


def test_another_runs_timeout_does_not_hide_a_finished_cell(tmp_path):
    (record,) = run(tmp_path, ["vb-full"], seeds=1)
    later = record.created.replace(year=record.created.year + 1)
    Store(tmp_path).add(record.model_copy(update={"status": "timeout", "created": later}))
    assert run(tmp_path, ["vb-full"], seeds=1) == [record]


def test_a_record_from_a_later_release_is_not_recomputed(tmp_path):
    (tmp_path / "records").mkdir()
    (tmp_path / "records" / "x.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(NewerFormat, match="Upgrade"):
        run(tmp_path)


def test_a_write_that_fails_leaves_no_half_record(tmp_path, monkeypatch):
    run(tmp_path, seeds=1)
    stored = files(tmp_path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        run(tmp_path, seeds=2)
    assert files(tmp_path) == stored


def test_failure_is_a_status_and_costs_one_cell(tmp_path):
    faults = {"raise": RuntimeError("out of tea"), "diverge": Diverged("too far")}

    @bp.register_backend("faulty")
    @dataclass(frozen=True)
    class Faulty(bp.Backend):
        fault: str = "nan"

        def fit(self, problem, *, seed, effort):
            if self.fault in faults:
                raise faults[self.fault]
            return bp.Chains(problem, np.full((10, problem.dimension), np.nan))

    methods = [{"name": "faulty", "settings": {"fault": fault}} for fault in [*faults, "nan"]]
    records = run(tmp_path, [*methods, "vb-full"], seeds=1)
    assert [record.status for record in records] == ["failed", "diverged", "diverged", "ok"]
    assert records[0].reason == "RuntimeError: out of tea"
    run(tmp_path, [*methods, "vb-full"], seeds=1, refresh=True)
    assert len(files(tmp_path)) == 4 + 3


@pytest.mark.parametrize("backend", ["vb-full", "smc"])
@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_scores_agree_with_a_direct_computation(kind, backend):
    case = {"problem": kind, "data": "indian", "options": {"loss": "hinge"}, "lam": 100}
    ((cell, dataset),) = suite([{"name": backend, "effort": 0.05}], [case], [3]).cells()
    metrics = run_cell(cell, dataset).metrics
    posterior = bp.fit(split_cell(cell, dataset).train, backend, seed=3, effort=0.05)
    rows = split_rows(583, 3)
    X, y = prepared(dataset, rows.prior)[rows.test], dataset.labels[rows.test] == 1
    if kind == "classification":
        X = np.column_stack([np.ones(len(X)), X])
    scores = posterior.sample(4000) @ X.T
    if kind == "classification":
        wrong = (scores >= 0) != y
        assert metrics["test_error_mean"] == np.mean(posterior.predict(X) != y)
    else:
        wrong = (scores[:, y, None] < scores[:, None, ~y]).reshape(4000, -1)
        assert metrics["test_auc"] == pytest.approx(roc_auc_score(y, X @ posterior.mean), abs=1e-3)
    assert_mean(wrong.mean(axis=1), metrics["test_risk"])
    shares = wrong.mean(axis=0)
    assert np.mean(shares > 0.53) <= metrics["test_error_vote"] <= np.mean(shares > 0.47)
    for bound in ("kl", "catoni", "mcallester", "hoeffding"):
        assert metrics[f"bound_{bound}"] == pytest.approx(bp.certify(posterior, bound).value)
    assert metrics["bound_minus_test_risk"] == metrics["bound_kl"] - metrics["test_risk"]


def test_matrix_scores_agree_with_a_direct_computation():
    case = {"problem": "factorization", "data": "synthetic-matrix", "options": {"rank": 3}}
    ((cell, dataset),) = suite(["vb-cavi"], [{**case, "lam_per_example": 5}], 1).cells()
    metrics = run_cell(cell, dataset).metrics
    posterior = bp.fit(split_cell(cell, dataset).train, "vb-cavi")
    test = split_rows(1500, 0).test
    errors = posterior.predict([index[test] for index in dataset.inputs]) - dataset.labels[test]
    assert metrics["test_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert metrics["test_rmse"] < 0.5  # the noise is 0.3, and the entries' deviation 1
    assert metrics["lam"] == 5 * metrics["examples"]


def test_compilation_is_kept_apart_from_the_fit(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "process_time", lambda: 2 * clock[0])

    @jax.jit
    def inner(x):
        clock[0] += 100  # runs while tracing, inside the outer trace
        return x + 1

    with timed() as timing:
        jax.jit(lambda x: 2 * inner(x))(np.float32(1))
        clock[0] += 3
    assert (timing.wall, timing.cpu, timing.compile, timing.compilations) == (3, 6, 100, 1)
    assert timing.trace == 100


def test_numba_compiles_off_the_clock_too(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def increment(x):
        return x + 1

    @numba.extending.overload(increment)
    def compile_slowly(x):
        clock[0] = 100
        return lambda x: x + 1

    with timed() as timing:
        assert numba.njit(lambda x: increment(x))(1) == 2
        clock[0] += 3
    assert (timing.wall, timing.compile, timing.trace, timing.compilations) == (3, 100, 0, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"smc"', '"smcc"', r"backends\[0\]: Unknown backend 'smcc'. Did you mean 'smc'"),
        ('"smc"', '{name="smc", settings={particles=-1}}', r"backends\[0\]: particles must"),
        ('"breast"', '"brest"', r"cases\[0\]: .* Did you mean 'breast'"),
        ("lam = 5", "lam = -5", r"cases\[0\].lam: .* greater than 0"),
        ("lam = 5", "lambda = 5", r"cases\[0\].lambda"),
        ("lam = 5", "lam = 5\nlam_per_example = 1", "not both"),
        ("lam = 5", "options = {los = 'hinge'}", "Did you mean 'loss'"),
        ("lam = 5", "lam =", "not valid TOML"),
        ("lam = 5", "lam = [5, -1]", r"cases\[0\].lam: .* greater than 0"),
        ("lam = 5", "seeds = 10000000", "10,000,000 cells .* may have 100,000"),
        ('["smc"]', '["smc"]\nseeds = 1000000000000', "may have 100,000"),
        ("lam = 5", "seeds = 50000", r"cases: at least 300,000 cells"),  # with its baselines
        pytest.param(
            "lam = 5",
            "\n".join(f"{key} = {list(range(1, 1001))}" for key in ("lam", "eps", "efforts")),
            "1,000,000,000 cells",
            id="grid",
        ),
        ('["smc"]', '["smc"]\nbudget_seeds = [0]', "0 is both a seed and one of the budget_seeds"),
        ("lam = 5", "lam = []", r"cases\[0\]: .* at least 1"),
        ("lam = 5", "first_rows = 9\ntest_fraction = 0.5", "first_rows sets the split"),
        ("lam = 5", "baselines = ['svm']", r"cases\[0\]: Unknown ranking baseline 'svm'"),
        ("lam = 5", "backends = ['smcc']", r"cases\[0\].backends\[0\]: Unknown backend"),
        ('backends = ["smc"]', "", r"cases\[0\]: neither the case nor the suite has backends"),
        ('"smc"', '{name="smc", tune="luck"}', r"backends\[0\].tune.by"),
        ('"smc"', '{name="smc", tune={by="cv", guide="vb"}}', "Unknown backend 'vb'"),
        ('"smc"', '{name="smc", options={los="hinge"}}', "Did you mean 'loss'"),
    ],
)
def test_a_faulty_suite_is_refused_by_key(old, new, message, tmp_path):
    text = 'backends = ["smc"]\n[[cases]]\nproblem = "ranking"\ndata = "breast"\nlam = 5\n'
    (tmp_path / "suite.toml").write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        load_suite(str(tmp_path / "suite.toml")).cells()


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("model name\t: Abacus\nflags\t\t: sse avx2 avx512f\n", "Abacus with AVX-512"),
        ("model name\t: Abacus\nflags\t\t: sse avx2\n", "Abacus with AVX2"),
        ("model name\t: Abacus: model 2\n", "Abacus: model 2"),
        ("Features\t: fp asimd\n", ""),
    ],
)
def test_processors_of_one_name_are_told_apart_by_their_vectors(cpuinfo, expected):
    assert processor_in(cpuinfo) == expected
