"""The library versions and the hardware that a record was made with."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jax

from .resources import usable_cores

_LIBRARIES = (
    "bench-pacvb",
    "numpy",
    "scipy",
    "jax",
    "jaxlib",
    "blackjax",
    "emcee",
    "arviz-stats",
    "scikit-learn",
)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


@cache
def hardware() -> dict[str, str | int]:
    """No host or user name: records get published."""
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": len(usable_cores()),
        "device": jax.devices()[0].device_kind,
    }


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    if description.exists():
        for line in description.read_text(errors="replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "unknown"
