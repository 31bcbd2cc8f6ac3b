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
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

FOLDER_VARIABLE = "BENCH_PACVB_CACHE"
_MOST_BYTES = 10**9
_JAX_DEFAULT_THRESHOLD_SECONDS = 1.0
_JAX_WARNING = "Error (reading|writing) persistent compilation cache entry for '(.*?)': "
_PROCESSOR_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")

_lock, _settings, _open_blocks = threading.Lock(), ExitStack(), 0


@contextmanager
def persistent_compilation() -> Iterator[None]:
    """JAX's settings are the whole process's: the first block sets them, the last restores them."""
    global _open_blocks
    with _lock:
        if _open_blocks == 0:
            _turn_on(until=_settings)
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if _open_blocks == 0:
                _settings.close()


def _turn_on(until: ExitStack) -> None:
    """Unless the user has set up JAX's cache, or turned it off."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    config: Any = jax.config
    if (
        config.jax_compilation_cache_dir is not None
        or not config.jax_enable_compilation_cache
        or config.jax_compilation_cache_max_size == 0
        or (folder := _folder(os.environ.get(FOLDER_VARIABLE, ""))) is None
    ):
        return
    until.callback(reset_cache)  # or JAX would keep to the first folder that it opened
    until.enter_context(_jax_setting(config, "jax_compilation_cache_dir", str(folder)))
    if config.jax_persistent_cache_min_compile_time_secs == _JAX_DEFAULT_THRESHOLD_SECONDS:
        until.enter_context(_jax_setting(config, "jax_persistent_cache_min_compile_time_secs", 0))
    until.enter_context(_dropping_damaged_programs(folder))


@contextmanager
def _jax_setting(config: Any, name: str, value: object) -> Iterator[None]:
    before = getattr(config, name)
    config.update(name, value)
    yield
    if getattr(config, name) == value:  # a plug-in may have chosen its own as it was imported
        config.update(name, before)


@contextmanager
def _dropping_damaged_programs(folder: Path) -> Iterator[None]:
    """JAX warns of a file that it cannot read, and compiles. It never writes over that file."""
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *details: Any, **keywords: Any) -> None:
        if (trouble := re.match(_JAX_WARNING, str(message))) is None:
            show(message, *details, **keywords)
        elif trouble[1] == "reading":
            with suppress(OSError):
                for file in folder.glob(f"{glob.escape(trouble[2])}-*"):
                    file.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _JAX_WARNING)
        warnings.showwarning = drop_or_show
        yield


@cache
def _folder(setting: str) -> Path | None:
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
    return folder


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
