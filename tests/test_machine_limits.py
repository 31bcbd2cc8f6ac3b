"""Physical cores and control groups, read from folders laid out as Linux lays them out."""

import math
import os
import tempfile
import threading
from contextlib import ExitStack

import pytest

from bench_pacvb._support import control_groups, processors
from bench_pacvb._support.memory import machine_memory
from bench_pacvb.runner import cores
from bench_pacvb.runner.resources import Resources

UNLIMITED_V1 = "9223372036854771712"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(control_groups, "_PROCESS", tmp_path)
    monkeypatch.setattr(processors, "_CPUS", tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def lay_out(files, cpus=range(8)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(cpus), raising=False)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace("HERE", str(tmp_path)) + "\n")

    return lay_out


def topology(*siblings):
    return {f"cpu{cpu}/topology/thread_siblings_list": text for cpu, text in enumerate(siblings)}


ADJACENT = topology("0-1", "0-1", "2-3", "2-3", "4-5", "4-5", "6-7", "6-7")
APART = topology(*["0,4", "1,5", "2,6", "3,7"] * 2)
V2 = {
    "cgroup": "0::/job/step/task",
    "mountinfo": "30 24 0:26 / HERE/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
    "v2/job/memory.max": "3000000",
    "v2/job/cpu.max": "125000 50000",
    "v2/job/step/memory.max": "5000000",
    "v2/job/step/task/memory.max": "max",
    "v2/job/step/task/cpu.max": "max 100000",
    "v2/other/memory.max": "1",
}
V1 = {
    "cgroup": "4:memory:/job/task\n3:cpuset:/other\n2:cpu,cpuacct:/job/task\n0::/",
    "mountinfo": "37 36 0:33 / HERE/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "40 36 0:36 / HERE/memory rw - cgroup cgroup rw,memory\n"
    "46 36 0:42 / HERE/unified rw - cgroup2 cgroup2 rw",
    "memory/job/memory.limit_in_bytes": "3000000",
    "memory/job/task/memory.limit_in_bytes": UNLIMITED_V1,
    "cpu,cpuacct/job/cpu.cfs_quota_us": "250000",
    "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
    "cpu,cpuacct/job/task/cpu.cfs_quota_us": "-1",
    "cpu,cpuacct/job/task/cpu.cfs_period_us": "100000",
}
CONTAINER = {
    "cgroup": "4:memory:/docker/abc\n2:cpu:/docker/abc",
    "mountinfo": "37 36 0:33 /docker/abc HERE/cpu ro master:9 - cgroup cgroup rw,cpu\n"
    "40 36 0:36 /docker/abc HERE/memory ro - cgroup cgroup rw,memory",
    "memory/memory.limit_in_bytes": "3000000",
    "cpu/cpu.cfs_quota_us": "250000",
    "cpu/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize(
    ("files", "cpus", "expected"),
    [
        (ADJACENT, range(8), [[0, 2], [4, 6]]),
        (APART, range(8), [[0, 1], [2, 3]]),
        (APART, [1, 5, 6], [[1], [6]]),
        (topology("0-1", "0-1", "2-3", "2-3", "4", "5"), range(6), [[0, 2], [4, 5]]),
        ({}, [1, 2, 3, 5, 8], [[1, 2], [3, 5]]),
    ],
)
def test_workers_get_physical_cores_of_their_own(machine, files, cpus, expected):
    machine(files, cpus)
    assert Resources(jobs=2).core_sets() == expected
    with pytest.raises(ValueError, match=r"need 6, and there are \d physical cores"):
        Resources(jobs=6)


@pytest.mark.parametrize("files", [V2, V1, CONTAINER], ids=["v2", "v1", "container"])
def test_the_tightest_enclosing_group_sets_the_limits(machine, files):
    machine(files | APART)
    assert machine_memory.__wrapped__() == 3e6
    assert control_groups.cpu_quota() == 2.5
    assert [len(each) for each in Resources().core_sets()] == [2]
    with pytest.raises(ValueError, match="need 3, and there are 2"):
        Resources(jobs=3)


def test_without_control_groups_there_is_no_limit(machine):
    assert control_groups.cpu_quota() == control_groups.memory_bytes() == math.inf


def test_claims_on_two_threads_of_one_core_conflict(machine):
    impatient = threading.Event()
    impatient.set()
    with ExitStack() as second:
        with ExitStack() as first:
            machine(ADJACENT, [0])
            assert cores.claim_cores(1, first, impatient) == [0]
            machine(ADJACENT, [1, 3])
            assert cores.claim_cores(2, second, impatient) is None
        assert cores.claim_cores(2, second, impatient) == [1, 3]
        with pytest.raises(OSError, match="needs 3 physical cores, and its machine allows 2"):
            cores.claim_cores(3, second, impatient)
