"""Keep XLA's compiled programs on disk, so that a later process only traces.

JAX looks programs up and loads them. The store is ours, because JAX's own is chosen once for the
whole process, writes in place and never replaces a damaged entry.
"""

import hashlib
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

import platformdirs

from .atomic import write_atomically

FOLDER_VARIABLE = "BENCH_PACVB_CACHE"
_MOST_BYTES = 10**9
_DIGEST_BYTES = hashlib.sha256().digest_size
_SUFFIX = ".xla"
_JAX_DEFAULT_THRESHOLD_SECONDS = 1.0
_PROCESSOR_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")


class ProgramStore:
    """A file for each program. Whatever goes wrong with the disk is a miss."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_BYTES) -> None:
        self._path = folder  # JAX reads this name
        self._most_bytes = most_bytes
        self._is_trimmed = False

    def get(self, key: str) -> bytes | None:
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        program = content[_DIGEST_BYTES:]
        if content[:_DIGEST_BYTES] != _digest(key, program):
            return None
        with suppress(OSError):
            os.utime(file)
        return program

    def put(self, key: str, value: bytes) -> None:
        with suppress(OSError):
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._is_trimmed:
                self._is_trimmed = True
                self._drop_least_recently_used()
            write_atomically(self._file(key), _digest(key, value) + value)

    def _file(self, key: str) -> Path:
        # A key starts with a function's name, which need not suit a file.
        return self._path / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)

    def _drop_least_recently_used(self) -> None:
        entries = []
        for file in self._path.glob("[0-9a-f]" * 2 * _DIGEST_BYTES + _SUFFIX):
            with suppress(OSError):  # another process has just dropped it
                status = file.stat()
                entries.append((status.st_mtime, status.st_size, file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self._most_bytes:
                file.unlink(missing_ok=True)


def _digest(key: str, program: bytes) -> bytes:
    return hashlib.sha256(key.encode() + program).digest()


@cache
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


@cache
def _store(setting: str) -> ProgramStore | None:
    if setting.lower() == "off":
        return None
    try:
        root = Path(setting or platformdirs.user_cache_dir("bench-pacvb", appauthor=False))
        return ProgramStore(root.expanduser().absolute() / _machine_name())
    except (OSError, RuntimeError):  # there is no home or no working directory
        return None


_lending = threading.Lock()
_borrowers = 0


@contextmanager
def persistent_compilation() -> Iterator[None]:
    """Lend JAX our store for this block, unless the user has set up or turned off its own."""
    global _borrowers
    # JAX has no public way to use a cache for one block only.
    from jax._src import compilation_cache, config

    store = _store(os.environ.get(FOLDER_VARIABLE, ""))
    if (
        store is None
        or config.compilation_cache_dir.value is not None
        or not config.enable_compilation_cache.value
        or config.compilation_cache_max_size.value == 0
    ):
        yield
        return
    threshold = config.persistent_cache_min_compile_time_secs
    is_default = threshold.value == _JAX_DEFAULT_THRESHOLD_SECONDS
    state = vars(compilation_cache)
    with _lending:
        _borrowers += 1
        if state.get("_cache") is None:
            state["_cache"] = store
    try:
        with threshold(0.0) if is_default else nullcontext():
            yield
    finally:
        with _lending:
            _borrowers -= 1
            if _borrowers == 0 and isinstance(state["_cache"], ProgramStore):
                state["_cache"] = None
