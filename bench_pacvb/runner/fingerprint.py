"""Hashes of the code behind a record, to tell when it has changed since.

There is one for the harness, and one for each registered part that the cell asked for by name.
Each covers the files that it uses, so an edit to any other leaves its cells fresh.
"""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..core.backend import BACKENDS
from ..core.problem import PROBLEMS
from ..core.registry import REGISTRIES, BrokenPlugin
from ..data.dataset import DATASETS
from ..problems.evaluation import evaluation_of
from .cell import Cell
from .sources import CORE, files_used, source_of

# The harness calls on these for some cells only.
_BRANCHES = {
    "tuning": CORE / "tuning" / "tune.py",
    "stages": CORE / "tuning" / "stages.py",
    "holdout": CORE / "runner" / "holdout.py",
    "coverage": CORE / "runner" / "coverage.py",
    "probes": CORE / "runner" / "probes" / "__init__.py",
    "two-cores": CORE / "runner" / "probes" / "two_cores.py",
}


def fingerprint(cell: Cell, used: Iterable[str]) -> dict[str, str]:
    """`used` is what `parts_used` collected as the cell ran, if it left a record of its own."""
    case, method = cell.case, cell.method
    parts = ["harness", PROBLEMS.label(case.problem), DATASETS.label(case.data), *sorted(used)]
    if method.tune is not None:
        parts.append("stages" if method.tune.is_in_stages else "tuning")
    if method.is_holdout:
        parts.append("holdout")
    if method.is_probe:
        parts.append(method.name if method.name in _BRANCHES else "probes")
    elif not method.is_baseline:
        parts.append(BACKENDS.label(method.name))
    return {part: current for part in parts if (current := _current(part)) is not None}


def pin_fingerprints() -> None:
    """Load and hash every part now, so that a later edit is not credited to the running code."""
    for part in ("harness", *_BRANCHES):
        _harness_hash(part)
    PROBLEMS.working()  # they import the registries of their own parts
    for registry in list(REGISTRIES.values()):
        for item in registry.working().values():
            _item_hash(item)


def is_stale(recorded: Mapping[str, str]) -> bool:
    """A part that is no longer installed cannot be judged, and counts as unchanged."""
    importlib.import_module(".execute", __package__)  # and so every registry that a cell can ask
    return any(_current(part) not in (value, None) for part, value in recorded.items())


def plugin_sources(path: Path) -> dict[str, bytes]:
    """A plug-in file, then the helpers beside it that it imports, by relative path."""
    files, folder = [path.resolve()], path.resolve().parent
    for file in files:
        packages = filter(Path.is_file, (each / "__init__.py" for each in file.parents))
        run = source_of(file).imports.union(packages).difference(files)
        files += [each for each in run if each.is_relative_to(folder) and CORE not in each.parents]
    return {file.relative_to(folder).as_posix(): source_of(file).content for file in files}


def _current(part: str) -> str | None:
    kind, _, name = part.partition(":")
    if kind == "harness" or kind in _BRANCHES:
        return _harness_hash(kind)
    try:
        item = REGISTRIES[kind].get(name)
    except (KeyError, ValueError, BrokenPlugin):
        return None
    items: list[Any] = [item, type(evaluation_of(item))] if REGISTRIES[kind] is PROBLEMS else [item]
    return _hash(map(_item_hash, items))


@cache
def _harness_hash(part: str) -> str:
    if part in _BRANCHES:
        return _code_hash(_BRANCHES[part])
    code = _code_hash(CORE / "runner" / "execute.py", {Path(__file__), *_BRANCHES.values()})
    return _hash([code, (CORE / "references" / "stored.json").read_text(encoding="utf-8")])


@cache
def _item_hash(item: Any) -> str:
    file = Path(getattr(sys.modules.get(item.__module__), "__file__", None) or "")
    is_typed_in = not (file.is_file() and file.suffix == ".py")  # at a prompt, or in a notebook
    return _hash(_typed_source(item)) if is_typed_in else _code_hash(file)


def _code_hash(start: Path, avoiding: Collection[Path] = ()) -> str:
    return _hash(source_of(file).code for file in files_used(start, avoiding))


def _typed_source(item: Any) -> Iterator[str]:
    for name, value in vars(item).items() if isinstance(item, type) else [("", item)]:
        if inspect.isfunction(value):
            code = value.__code__
            constants = [each for each in code.co_consts if not inspect.iscode(each)]
            yield repr((name, code.co_code, constants, code.co_names))
        elif isinstance(value, int | float | str):
            yield repr((name, value))


def _hash(pieces: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(sorted(pieces)).encode()).hexdigest()[:16]
