"""The source files that a piece of code uses, found by reading its imports.

grimp's graph does not serve: it has no plug-in scripts, and there `import bench_pacvb` hides which
of the lazy public names a file uses.
"""

import ast
import sys
from collections.abc import Collection, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CORE = Path(__file__).parents[1]
# A "place" is a dotted name as a path, such as CORE / "bounds" / "certify". The stubs list the
# public names in these two places.
_STUBS = {CORE: CORE / "__init__.pyi", CORE / "extend": CORE / "extend.pyi"}


class Source(NamedTuple):
    content: bytes
    #: What the code does, with nothing of where it is or how it is documented.
    code: str
    imports: set[Path]


@cache
def source_of(file: Path) -> Source:
    """Read once, so that an edit during a long run is not credited to the running code."""
    tree = ast.parse(content := file.read_bytes())
    imports = list(_imports(tree))
    for node in ast.walk(tree):
        _drop_what_computes_nothing(node)
    mentioned = set(filter(None, map(_dotted_name, ast.walk(tree))))
    places, origins = set(), set()
    for name, level, dotted in imports:
        place = _place(file, level, dotted)
        uses = [names[1:] for names in mentioned if names[0] == name]
        if uses:
            origins.add((name, *(dotted if place is None else dotted[-1:])))
        if place is not None:
            places |= {place, *(place.joinpath(*attributes) for attributes in uses)}
    places |= {home for public, home in _public_names() if public in places}
    # Python 3.12 adds a field, and a record must not be stale under another Python.
    code = ast.dump(tree).replace(", type_params=[]", "") + repr(sorted(origins))
    files = (each for place in places for each in (Path(f"{place}.py"), place / "__init__.py"))
    return Source(content, code, set(filter(Path.is_file, files)))


def files_used(start: Path, avoiding: Collection[Path] = ()) -> list[Path]:
    files = [start]
    for file in files:
        files += source_of(file).imports.difference(files, avoiding)
    return files


def _imports(tree: ast.AST) -> Iterator[tuple[str, int, list[str]]]:
    """For all that is imported: the name that it gets, if any, its leading dots and its names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                dotted = alias.name.split(".")
                yield alias.asname or "", 0, dotted
                if alias.asname is None:  # import a.b binds a
                    yield dotted[0], 0, dotted[:1]
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield "", node.level, module
            for alias in node.names:
                yield alias.asname or alias.name, node.level, [*module, alias.name]


@cache
def _public_names() -> list[tuple[Path, Path]]:
    """The place of each as it is imported, by name or by *, and the place of its module."""
    return [
        (facade / imported_as, CORE.joinpath(*dotted[:-1]))
        for facade, stub in _STUBS.items()
        for name, _, dotted in _imports(ast.parse(stub.read_bytes()))
        for imported_as in (name, "*")
        if name
    ]


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    """Empty unless the node is a name, or an attribute of one."""
    if isinstance(node, ast.Attribute) and (owner := _dotted_name(node.value)):
        return *owner, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _drop_what_computes_nothing(node: ast.AST) -> None:
    """Annotations, docstrings and imports."""
    for field in {"annotation", "returns"} & vars(node).keys():
        setattr(node, field, None)
    if isinstance(body := getattr(node, "body", None), list):
        body[:] = [statement for statement in body if not _is_inert(statement)]


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass)


def _place(file: Path, level: int, dotted: list[str]) -> Path | None:
    """None for a library's: one that is not this project's, nor the file's own or its neighbour."""
    if level:
        return file.parents[level - 1].joinpath(*dotted)
    if (top := _top_level(dotted[0])) is None:
        return None
    is_own = dotted[0].startswith("bench_pacvb") or file.is_relative_to(top)
    is_neighbour = file.is_relative_to(top.parent) and not any(top.parent.glob("*.dist-info"))
    return top.joinpath(*dotted[1:]) if is_own or is_neighbour else None


def _top_level(name: str) -> Path | None:
    if name in sys.stdlib_module_names or name == "__main__" or (spec := find_spec(name)) is None:
        return None
    return Path(next(iter(spec.submodule_search_locations or [f"{spec.origin}"]))).with_suffix("")
