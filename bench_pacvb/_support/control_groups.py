"""The limits that Linux control groups, v1 or v2, put on this process: a container's or a job's.

A limit on any enclosing group binds too. joblib and Dask read one group only, and so miss those.
"""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def memory_bytes() -> float:
    """Infinite, or absurdly large, where there is no limit."""
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [_text(group / name) for group in _groups("memory") for name in names]
    return min((float(limit) for limit in limits if limit.isdigit()), default=math.inf)


def cpu_quota() -> float:
    """In CPUs' worth of time. Infinite where there is no quota."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        version_1 = f"{_text(group / 'cpu.cfs_quota_us')} {_text(group / 'cpu.cfs_period_us')}"
        quota, _, period = (_text(group / "cpu.max") or version_1).partition(" ")
        if quota.isdigit():  # "max" and "-1" mean none
            quotas.append(int(quota) / int(period))
    return min(quotas)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those around it. See cgroups(7) and proc(5)."""
    memberships = {}
    for line in _text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            memberships["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            memberships["cgroup"] = PurePosixPath(path)
    for line in _text(_PROCESS / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        root, mount_point = mount.split(" ")[3:5]
        kind, *_, options = file_system.split(" ")
        if kind not in memberships or (kind == "cgroup" and controller not in options.split(",")):
            continue
        if memberships[kind].is_relative_to(root):  # a container mounts only its own branch
            inner = memberships[kind].relative_to(root)
            yield from (Path(mount_point) / group for group in (inner, *inner.parents))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:  # not Linux, or this group lacks the controller
        return ""
