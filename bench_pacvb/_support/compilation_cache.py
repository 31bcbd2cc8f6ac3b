"""Turn on JAX's cache of compiled programs for the package's own calls, and for nothing else."""

import glob
import hashlib
import os
import platform
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from .held_programs import holding_programs, releases

FOLDER_VARIABLE = "BENCH_PACVB_CACHE"
_MOST_BYTES = 10**9
_JAX_DEFAULT_THRESHOLD_SECONDS = 1.0
_JAX_WARNING = "Error (reading|writing) persistent compilation cache entry for '(.*?)': "
_PROCESSOR_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")

_config: Any = jax.config
_lock, _settings, _open_blocks = threading.Lock(), ExitStack(), 0


@contextmanager
def persistent_compilation() -> Iterator[None]:
    """JAX's settings are the whole process's: the first block sets them, the last restores them."""
    global _open_blocks
    with _lock:
        if _open_blocks == 0:
            _settings.enter_context(holding_programs())
            if (folder := _wanted_folder()) is not None:
                _settings.enter_context(_caching_in(folder))
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if _open_blocks == 0:
                _settings.close()


def _wanted_folder() -> str | None:
    """None if the user has set up JAX's cache, or turned it off."""
    is_off = not _config.jax_enable_compilation_cache or _config.jax_compilation_cache_max_size == 0
    if is_off or _config.jax_compilation_cache_dir is not None:
        return None
    return _folder(os.environ.get(FOLDER_VARIABLE, ""), releases())


@contextmanager
def _caching_in(folder: str) -> Iterator[None]:
    wanted: dict[str, object] = {"jax_compilation_cache_dir": folder}
    if _config.jax_persistent_cache_min_compile_time_secs == _JAX_DEFAULT_THRESHOLD_SECONDS:
        wanted["jax_persistent_cache_min_compile_time_secs"] = 0
    before, show = {name: getattr(_config, name) for name in wanted}, warnings.showwarning
    for name, value in wanted.items():
        _config.update(name, value)
    with warnings.catch_warnings():
        warnings.filterwarnings("always", _JAX_WARNING)
        warnings.showwarning = partial(_drop_if_damaged, folder, show)
        yield
    for name, value in wanted.items():
        if getattr(_config, name) == value:  # a plug-in may have chosen its own as it was imported
            _config.update(name, before[name])
    reset_cache()  # or JAX would keep to the first folder that it opened


def _drop_if_damaged(folder: str, show: Any, message: Any, *where: Any, **more: Any) -> None:
    """JAX warns of a file that it cannot read, and compiles. It never writes over that file."""
    if (trouble := re.match(_JAX_WARNING, str(message))) is None:
        show(message, *where, **more)
    elif trouble[1] == "reading":
        with suppress(OSError):
            for file in Path(folder).glob(f"{glob.escape(trouble[2])}-*"):
                file.unlink(missing_ok=True)


@lru_cache(maxsize=8)
def _folder(setting: str, releases: int) -> str | None:
    """It is trimmed at its first use, and again whenever so many programs have been added."""
    if setting.lower() == "off":
        return None
    try:
        root = Path(setting or platformdirs.user_cache_dir("bench-pacvb", appauthor=False))
        folder = root.expanduser().absolute() / _machine_name()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # there is no home, or it cannot be written
        return None
    with suppress(OSError):  # another process is trimming it too
        trim(folder, _MOST_BYTES)
    return str(folder)


def trim(folder: Path, most_bytes: int) -> None:
    """Keep the files last used. JAX's own limit would read the whole folder at every write."""
    files = {file: file.stat() for file in folder.glob("*-cache")}
    for file in sorted(files, key=lambda file: files[file].st_atime, reverse=True):
        most_bytes -= files[file].st_size
        if most_bytes < 0:
            file.unlink()


def _machine_name() -> str:
    """XLA compiles for one instruction set, and splits its loops for one number of cores."""
    description = {platform.system(), platform.machine()}
    try:
        lines = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
        description |= {line for line in lines if line.startswith(_PROCESSOR_FIELDS)}
    except OSError:  # the processor's features are unknown, so share with no other host
        description |= {platform.processor(), platform.node()}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{hashlib.sha256(repr(sorted(description)).encode()).hexdigest()[:16]}-{cores}"
