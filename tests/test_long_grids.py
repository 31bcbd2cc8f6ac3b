"""Workers, limits, interruptions and Dask, all as real processes."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
from rich.console import Console
from scipy import sparse
from test_own_data import call

import bench_pacvb as bp
from bench_pacvb._support.memory import limited_to
from bench_pacvb._support.processors import usable_cores
from bench_pacvb.report.machines import is_timing
from bench_pacvb.runner.resources import Resources
from bench_pacvb.runner.run import planned, run_suite
from bench_pacvb.runner.store import Store
from bench_pacvb.runner.suite import Suite

PLUGIN = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
import bench_pacvb as bp
from my_helper import PEER

@bp.register_backend("mine")
@dataclass(frozen=True)
class Mine(bp.Backend):
    fault: str = ""
    gate: str = ""

    def fit(self, problem, *, seed, effort):
        print("a backend may print")
        if self.gate and seed == 1:
            Path(self.gate).with_suffix(".pid").write_text(str(os.getpid()))
            while not Path(self.gate).exists():
                time.sleep(0.02)
        hoard = []
        while self.fault in ("hang", "hoard"):
            time.sleep(0.02)
            hoard.append(np.ones(4_000_000 * (self.fault == "hoard" and len(hoard) < 80)))
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "raise":
            raise RuntimeError("out of tea")
        return bp.fit(problem, PEER)

bp.register_bound("mine")(lambda risk, kl, n, eps: 1.0)
bp.register_metric("mine")(lambda model, X, y: np.mean(model.predict(X) == y))
"""
CASE = 'baselines = false\n[[cases]]\nproblem = "classification"\ndata = "glass"\n'
# Tests that were started in the background would pass on an ignored Ctrl-C.
PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from bench_pacvb.cli import app
app()
"""
COMMAND = [sys.executable, "-c", PROGRAM]
RUN = "run", "suite.toml", "--plugin", "mine.py"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "my_helper.py").write_text('PEER = "vb-full"\n')
    return tmp_path


@pytest.fixture
def run_here(folder, monkeypatch):
    """The command runs in this process, which has its imports already. Its workers are real."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda *flags, out="out": call(*RUN, "--out", out, *flags, whole=True)
    for name in ("bench_pacvb_plugin_mine", "bench_pacvb_plugin_bad", "my_helper"):
        sys.modules.pop(name, None)


@contextmanager
def started(command, folder, cores=None, **more):
    """Test workers are pinned to one core each, and their children would inherit that."""
    cores = cores or os.sched_getaffinity(0)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **more}
    with subprocess.Popen(command, cwd=folder, **options) as process:
        try:
            os.sched_setaffinity(process.pid, cores)
            yield process
        finally:
            process.kill()


def running(folder, *flags, out="out", cores=None):
    command = [*COMMAND, *RUN, "--out", out, *flags]
    return started(command, folder, cores)


def finished(folder, *flags, **more):
    with running(folder, *flags, **more) as process:
        output = process.communicate(timeout=300)[0]
        assert process.returncode == 0, output
    return output


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def waiting_worker(folder):
    file = folder / "gate.pid"
    worker = psutil.Process(int(wait_for(lambda: file.exists() and file.read_text())))
    file.unlink()
    return worker


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def numbers(directory):
    return {
        key: {name: value for name, value in record.metrics.items() if not is_timing(name)}
        for key, record in Store(directory).latest().items()
    }


def test_a_backend_that_hangs_hoards_dies_or_raises_costs_one_cell(folder, run_here):
    faults = ["hang", "hoard", "kill", "raise", ""]
    backends = ", ".join(f'{{name = "mine", settings = {{fault = "{each}"}}}}' for each in faults)
    (folder / "suite.toml").write_text(f"memory_limit = 1.0\nbackends = [{backends}]\n{CASE}")
    (folder / "bad.py").write_text("import absent_module")
    output = run_here("--time-limit", "4", "--plugin", "bad.py")
    assert "Warning: The plug-in bad.py failed: ModuleNotFoundError" in output
    records = Store(folder / "out").latest().values()
    assert [(record.status, record.reason) for record in records] == [
        ("timeout", "it passed the time limit of 4 s"),
        ("failed", "it passed the memory limit of 1 GB"),
        ("failed", "its process was killed by signal 9 (Killed)"),
        ("failed", "RuntimeError: out of tea"),
        ("ok", ""),
    ]


def test_interruptions_lose_no_finished_cell_and_leave_no_worker(folder, run_here):
    method = f'{{name = "mine", settings = {{gate = "{folder / "gate"}"}}}}'
    (folder / "suite.toml").write_text(f"seeds = 3\nbackends = [{method}]\n{CASE}")
    for how, status in [(signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        with running(folder) as process:
            worker = waiting_worker(folder)
            wait_for(lambda: Store(folder / "out").latest())
            process.send_signal(how)
            assert process.wait(60) == status
        wait_for(lambda: is_gone(worker))  # noqa: B023
    first = set((folder / "out/records").iterdir())
    assert "3 cells: 1 stored, 2 to run." in run_here("--dry-run")
    assert set((folder / "out/records").iterdir()) == first

    # Two runs at once, both held at the gate until both have reached it.
    with running(folder) as one:
        waiting_worker(folder)
        with running(folder) as other:
            waiting_worker(folder)
            (folder / "gate").touch()
            assert ["3 ok" in each.communicate(timeout=120)[0] for each in (one, other)] == [
                True
            ] * 2
    store = Store(folder / "out")
    assert len(store.latest(lambda path: pytest.fail(f"{path} is damaged"))) == 3
    assert len(set(store.directory.iterdir()) - first) == 4


@pytest.fixture
def cores():
    """Two physical cores, from those that the test worker had before it was pinned."""
    with pytest.MonkeyPatch.context() as patch:
        allowed = os.sched_getaffinity(os.getppid())
        patch.setattr(os, "sched_getaffinity", lambda pid: allowed)
        usable = usable_cores()
    if len(usable) < 2:
        pytest.skip("needs two cores")
    return set(usable[:2])


def test_serial_parallel_and_dask_agree_though_a_dask_worker_is_killed(
    folder, run_here, cores, tmp_path_factory
):
    method = f'{{name = "mine", settings = {{gate = "{folder / "gate"}"}}}}'
    sampler = '{name = "smc", effort = 0.01, settings = {kernel = "pcn"}}'
    (folder / "suite.toml").write_text(f"seeds = 3\nbackends = [{method}, {sampler}]\n{CASE}")
    elsewhere = tmp_path_factory.mktemp("node")
    quiet = {"stdout": subprocess.DEVNULL, "env": {**os.environ, "TMPDIR": str(elsewhere)}}
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    with ExitStack() as stack:
        scheduler = [*dask, "scheduler", *local, "--port", "0"]
        stack.enter_context(started(scheduler, elsewhere, cores, **quiet))
        for _ in range(2):
            worker = [*dask, "worker", *local, "--nthreads", "1", "--no-nanny"]
            stack.enter_context(started(worker, elsewhere, cores, **quiet))
        file = elsewhere / "scheduler.json"
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        with running(folder, "--scheduler", address, out="dask", cores=cores) as client:
            doomed = waiting_worker(folder)
            assert doomed.cwd() == str(elsewhere)
            doomed.parent().kill()
            wait_for(lambda: is_gone(doomed))
            (folder / "gate").touch()
            assert "6 ok" in client.communicate(timeout=240)[0]
    run_here("--cores", "1", out="serial")
    finished(folder, "--jobs", "2", out="parallel", cores=cores)
    assert numbers(folder / "serial") == numbers(folder / "parallel") == numbers(folder / "dask")
    stores = [Store(folder / out).latest() for out in ("serial", "parallel", "dask")]
    for key in stores[0]:
        assert [store[key].hardware["cores"] for store in stores] == [1, 1, 1]
        assert stores[0][key].fingerprint == stores[2][key].fingerprint
        assert all({"bound_mine", "metric_mine"} < store[key].metrics.keys() for store in stores)


def test_the_cell_that_finds_the_disk_full_is_stored_in_the_spare_room(tmp_path, monkeypatch):
    suite = Suite(backends=["vb-full"], cases=[{"problem": "ranking", "data": "glass"}], seeds=2)
    monkeypatch.setenv("BENCH_PACVB_CACHE", "off")  # it writes too
    writes = iter([True, False, True])

    def sync(descriptor):
        if not next(writes):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match=r"is full\. Finished cells are stored"):
        run_suite(suite, tmp_path, Console(), Resources(jobs=0))
    assert len(list((tmp_path / "records").iterdir())) == len(Store(tmp_path).latest()) == 2


def test_a_bad_option_stops_the_suite_before_anything_runs(tmp_path):
    good = {"problem": "ranking", "data": "glass"}
    suite = Suite(backends=["vb-full"], cases=[good, good | {"options": {"loss": "hing"}}])
    with pytest.raises(ValueError, match=r"ranking on glass \(loss=hing\).*Did you mean 'hinge'"):
        run_suite(suite, tmp_path, Console(), Resources(jobs=0))
    assert not list(tmp_path.iterdir())


def test_a_problem_too_large_for_memory_is_refused_at_once(rng):
    problem = bp.problem("classification", rng.normal(size=(4, 20_000)), [0, 1, 0, 1])
    with limited_to(2e9):
        for backend in ("vb-full", "smc"):
            with pytest.raises(ValueError, match=r"about 9\d.\d GB .* 2.0 GB .* vb-diagonal would"):
                bp.fit(problem, backend)
        assert np.isfinite(bp.fit(problem, "vb-diagonal").free_energy)
        with pytest.raises(ValueError, match="As a dense table"):
            bp.problem("aggregation", sparse.eye(100_000), None)


def test_a_cell_refused_for_memory_runs_once_there_is_enough(tmp_path):
    case = {"problem": "classification", "data": "glass"}
    suite = Suite.model_validate(
        {"seeds": 1, "backends": ["vb-sgd"], "baselines": False}
        | {"cases": [case | {"options": {"loss": "hinge"}}]}
    )
    console, here = Console(quiet=True), Resources(jobs=0)
    with limited_to(1e6):
        (refused,) = run_suite(suite, tmp_path, console, here)
    assert refused.status == "skipped"
    needed = refused.metrics["needed_memory"]
    assert not planned(suite, tmp_path, console, Resources(memory_limit=0.9 * needed)).due
    assert planned(suite, tmp_path, console, Resources(memory_limit=1.1 * needed)).due
    assert [record.status for record in run_suite(suite, tmp_path, console, here)] == ["ok"]
