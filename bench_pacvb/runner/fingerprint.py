"""Hashes of the source behind a record, to tell when the code has changed since.

A part's hash covers its own file and, by following imports, its helpers in the same package and
in the core. So an edit to one backend leaves the others' cells fresh.
"""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..bounds.registry import BOUNDS
from ..core.backend import BACKENDS
from ..core.metrics import METRICS
from ..core.problem import PROBLEMS
from ..core.registry import BrokenPlugin, Registry
from ..data.dataset import DATASETS
from .cell import Case

_CORE = Path(__file__).parents[1]
# The package's namespace leads to the code that draws records, which cannot change one.
_DRAWING = (_CORE / "report", _CORE / "figures.py")
_REGISTRIES: dict[str, Registry[Any]] = {
    "problem": PROBLEMS,
    "data": DATASETS,
    "backend": BACKENDS,
    "bound": BOUNDS,
    "metric": METRICS,
}


def fingerprint(case: Case, backends: Iterable[str], scores: Iterable[str] = ()) -> dict[str, str]:
    parts = ["harness", f"problem:{case.problem}", f"data:{case.data}", *scores]
    parts += [f"backend:{name}" for name in sorted(backends)]
    return {part: current for part in parts if (current := _current(part)) is not None}


def pin_fingerprints() -> None:
    """Load and hash every part now, so that a later edit is not credited to the running code."""
    _harness_hash()
    for registry in _REGISTRIES.values():
        for item in registry.working().values():
            _item_hash(item)


def plugin_sources(path: Path) -> dict[str, bytes]:
    """A plug-in file, then the helpers beside it that it imports, by relative path."""
    found = _closure(path, None, path.parent) - {path}
    helpers = [file for file in found if not file.is_relative_to(_CORE)]
    return {file.relative_to(path.parent).as_posix(): _source(file) for file in [path, *helpers]}


def is_stale(recorded: Mapping[str, str]) -> bool:
    """A part that is no longer installed cannot be judged, and counts as unchanged."""
    return any(_current(part) not in (value, None) for part, value in recorded.items())


def _current(part: str) -> str | None:
    if part == "harness":
        return _harness_hash()
    kind, _, name = part.partition(":")
    try:
        return _item_hash(_REGISTRIES[kind].get(name))
    except (ValueError, BrokenPlugin):
        return None


@cache
def _harness_hash() -> str:
    code = _source_hash(_CORE / "runner" / "execute.py", "bench_pacvb", _CORE)
    return _hash([code.encode(), _source(_CORE / "references" / "stored.json")])


@cache
def _item_hash(item: Any) -> str:
    file = getattr(sys.modules.get(item.__module__), "__file__", None)
    if file is None or not Path(file).is_file():  # typed into a notebook or a prompt
        return _hash(_typed_source(item))
    top = item.__module__.partition(".")[0]
    folders = getattr(sys.modules.get(top), "__path__", None)
    if folders:
        return _source_hash(Path(file), top, Path(next(iter(folders))))
    return _source_hash(Path(file), None, Path(file).parent)


def _typed_source(item: Any) -> Iterator[bytes]:
    for name, value in vars(item).items() if isinstance(item, type) else [("", item)]:
        if inspect.isfunction(value):
            code = value.__code__
            constants = [item for item in code.co_consts if not inspect.iscode(item)]
            yield code.co_code + repr((name, constants, code.co_names)).encode()
        elif isinstance(value, int | float | str):
            yield repr((name, value)).encode()


@cache
def _source_hash(start: Path, package: str | None, folder: Path) -> str:
    """`folder` is that of `package`; or, for a lone file, where its neighbours would be."""
    return _hash(sorted(_source(file) for file in _closure(start, package, folder)))


def _closure(start: Path, package: str | None, folder: Path) -> set[Path]:
    seen, waiting = set(), [start]
    while waiting:
        file = waiting.pop()
        if file not in seen and not any(map(file.is_relative_to, _DRAWING)):
            seen.add(file)
            waiting.extend(_imported_files(file, package, folder))
    return seen


def _imported_files(file: Path, package: str | None, folder: Path) -> Iterator[Path]:
    installed = folder == Path(sysconfig.get_path("purelib"))
    for level, parts in _imports(file):
        if level:
            base = file.parents[level - 1]
        elif parts[0] in ("bench_pacvb", package):
            base, parts = (_CORE if parts[0] == "bench_pacvb" else folder), parts[1:]
        elif package is None and not installed:
            base = folder
        else:
            continue
        module = base.joinpath(*parts)
        candidates = [module / "__init__.py", *([module.with_suffix(".py")] if parts else [])]
        yield from filter(Path.is_file, candidates)


@cache
def _imports(file: Path) -> list[tuple[int, list[str]]]:
    """The relative level and dotted path of everything that an import may name as a module."""
    found = []
    for node in ast.walk(ast.parse(_source(file))):
        if isinstance(node, ast.Import):
            found += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            found.append((node.level, module))
            found += [(node.level, [*module, alias.name]) for alias in node.names]
    return found


@cache
def _source(file: Path) -> bytes:
    """Read once, so that an edit during a long run is not credited to the code still running."""
    return file.read_bytes().replace(b"\r\n", b"\n")


def _hash(pieces: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(pieces)).hexdigest()[:16]
