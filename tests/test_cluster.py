"""Losses, interruptions and rivals on a real Dask scheduler with real Dask workers.

The guarded processes run a small program here, which starts at once. test_long_grids.py has fits.
"""

import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import distributed
import psutil
import pytest

from bench_pacvb._support.progress import steps_shown
from bench_pacvb.runner import cluster, cluster_node, pools, worker
from bench_pacvb.runner.cluster_node import Setup
from bench_pacvb.runner.worker import Limits, Lost, Worker

# A cell named "held..." leaves its process id in a file, and waits for the file `gate`.
# A talkative one first sends a pickled `Doing`.
PROGRAM = """
import os, pickle, sys, time
from pathlib import Path
folder = Path(sys.argv[1])

def reply(message):
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.flush()

cores, plugins, _ = pickle.load(sys.stdin.buffer)
if cores == [-1] or any(str(folder / "broken") in path for path in plugins):
    sys.exit(3)
reply({})
while True:
    cell, sent, _ = pickle.load(sys.stdin.buffer)
    data = sent or data
    if "talkative" in cell:
        sys.stdout.buffer.write(b"cbench_pacvb.runner.worker\\nDoing\\n(Vcompiling\\ntR.")
        sys.stdout.flush()
    if cell.startswith("held"):
        (folder / f"{os.getpid()}.pid").touch()
        while not (folder / "gate").exists():
            time.sleep(0.01)
    reply(f"{cell} {data.decode()} {os.getpid()}")
"""
SETUP = Setup(cores=1, seconds=100, memory=1e9, plugins=({"mine.py": b""},))


@pytest.fixture(scope="module")
def scheduler():
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0", **options) as local:
        yield local


@pytest.fixture(autouse=True)
def quick_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_PROGRAM", [sys.executable, "-S", "-c", PROGRAM, str(tmp_path)])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(cluster, "_REST_SECONDS", 0.05)


@pytest.fixture
def nodes(scheduler, tmp_path):
    class Nodes:
        def open(self, name="sound", threads=1):
            async def opened():
                options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
                options |= {"nthreads": threads, "memory_limit": 0}
                address, folder = scheduler.scheduler_address, str(tmp_path / name)
                return await distributed.Worker(address, local_directory=folder, **options)

            started.append(scheduler.sync(opened))
            return started[-1]

        def close(self, node):
            scheduler.sync(node.close)

    started = []
    yield Nodes()
    for node in started:
        Nodes().close(node)


@pytest.fixture
def start(scheduler, nodes):
    """Runs cells from another thread, on six data sets in turn."""
    threads = ThreadPoolExecutor()
    yield lambda cells, cores=1: threads.submit(lambda: dict(results_of(scheduler, cells, cores)))
    threads.shutdown(wait=False)


def results_of(scheduler, cells, cores=1):
    messages = [(cell, str(i % 6), f"data{i % 6}".encode()) for i, cell in enumerate(cells)]
    return cluster.on_cluster(scheduler.scheduler_address, SETUP._replace(cores=cores), messages)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def held_process(folder):
    (file,) = wait_for(lambda: list(folder.glob("*.pid")))
    file.unlink()
    return psutil.Process(int(file.stem))


def test_six_lost_workers_fail_none_of_forty_cells(nodes, start, tmp_path):
    run = start([f"held{index}" for index in range(40)])
    for _ in range(6):
        node = nodes.open()
        process = held_process(tmp_path)
        nodes.close(node)
        wait_for(lambda: not process.is_running())  # noqa: B023
    (tmp_path / "gate").touch()
    nodes.open(threads=3)  # perhaps more than there are cores
    results = run.result(60)
    assert [results[index].split()[:2] for index in range(40)] == [
        [f"held{index}", f"data{index % 6}"] for index in range(40)
    ]


def test_only_the_cell_that_ran_on_every_lost_worker_fails(nodes, start, tmp_path, monkeypatch):
    """The other is given to each of those workers too, and waits there for a core."""
    guilty, innocent = start(["held"]), start(["quick"], cores=2)
    claim = cluster_node.claim_cores

    def claim_one_core_or_wait(count, until, give_up):
        if count == 2 and not guilty.done():
            give_up.wait()
            return None
        return claim(1, until, give_up)

    monkeypatch.setattr(cluster_node, "claim_cores", claim_one_core_or_wait)
    for _ in range(4):
        node = nodes.open(threads=2)
        held_process(tmp_path)
        wait_for(lambda: len(cluster_node._crews) == 2)
        nodes.close(node)
    assert guilty.result(60) == {0: Lost("failed", "4 Dask workers were lost while it ran", {})}
    nodes.open()
    assert innocent.result(60)[0].startswith("quick data0")


def test_ctrl_c_stops_the_remote_work(nodes, scheduler, tmp_path):
    def interrupt():
        process = held_process(tmp_path)
        signal.raise_signal(signal.SIGINT)
        return process

    node = nodes.open()
    with ThreadPoolExecutor() as threads, ExitStack() as stack:
        # Tests that were started in the background ignore Ctrl-C.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, before)
        interrupted = threads.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            list(results_of(scheduler, ["held"] * 5))
    wait_for(lambda: not interrupted.result().is_running() and not node.state.tasks)
    assert not list(tmp_path.glob("*.pid"))


def test_the_client_shows_what_a_remote_cell_is_doing(nodes, scheduler, tmp_path):
    def task(name):
        cell = SimpleNamespace(title=name)
        return SimpleNamespace(cell=cell, message=(name, "0", b"data"), record=str)

    def open_the_gate():
        try:
            wait_for(lambda: str(activity) == "held, talkative (compiling) and 1 more")
        finally:
            (tmp_path / "gate").touch()

    nodes.open(threads=2)
    with steps_shown() as activity, ThreadPoolExecutor() as threads:
        watch = threads.submit(open_the_gate)
        tasks = [task("held, talkative")] * 2  # either may get a core first
        assert len(list(pools._on_dask(tasks, scheduler.scheduler_address, SETUP))) == 2
    watch.result()


def test_two_clients_keep_their_processes(nodes, start):
    runs = [start([name] * 8) for name in ("one", "other")]
    nodes.open()
    for run in runs:
        assert len({result.split()[2] for result in run.result(60).values()}) == 1


def test_a_dask_worker_that_cannot_start_cells_is_left_out(nodes, start, tmp_path, capsys):
    nodes.open("broken")
    with pytest.raises(OSError, match=r"No Dask worker can run cells.*exited with status 3"):
        start(["quick"]).result(60)
    assert "cannot run cells" in capsys.readouterr().err
    nodes.open()
    results = start(["quick"] * 12).result(60)
    assert [results[index].split()[0] for index in range(12)] == ["quick"] * 12
    assert "cannot run cells" in capsys.readouterr().err


def test_a_local_worker_that_cannot_start_is_left_out(monkeypatch):
    monkeypatch.setattr(pools.Task, "record", lambda task, result: result.split()[0])
    cell = SimpleNamespace(title="a cell")
    tasks = [pools.Task(cell, None, (str(index), "key", b"data")) for index in range(5)]

    def results(*core_sets):
        workers = [Worker(cores, [], Limits(100, 1e9)) for cores in core_sets]
        return sorted(pools._in_workers(tasks, workers))

    assert results([-1], [0]) == list("01234")
    with pytest.raises(OSError, match="could not start: its process exited with status 3"):
        results([-1], [-1])
