"""The library versions and the hardware that a record was made with."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jax
from threadpoolctl import threadpool_info

from .._support.processors import allowed_cpus

_LIBRARIES = (
    "bench-pacvb",
    "numpy",
    "scipy",
    "jax",
    "jaxlib",
    "numba",
    "blackjax",
    "emcee",
    "arviz-stats",
    "scikit-learn",
)
_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries, "blas": _blas()}


def _blas() -> str:
    """With the kernel that it chose, since a narrower one can halve the speed of a product."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    names = {f"{pool['internal_api']} {pool.get('architecture') or ''}".strip() for pool in pools}
    return " and ".join(sorted(names)) or "unknown"


@cache
def hardware() -> dict[str, str | int]:
    """No host or user name: records get published."""
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": len(allowed_cpus()),
        "device": jax.devices()[0].device_kind,
    }


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    text = description.read_text(errors="replace") if description.exists() else ""
    return processor_in(text) or platform.processor() or "unknown"


def processor_in(cpuinfo: str) -> str:
    """Its name and widest vectors. A virtual machine may give several generations one name."""
    parts = (line.partition(":") for line in cpuinfo.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in parts}
    flags = fields.get("flags", "").split()
    vectors = [name for flag, name in _VECTORS.items() if flag in flags]
    return " with ".join([fields["model name"], *vectors[:1]]) if "model name" in fields else ""
