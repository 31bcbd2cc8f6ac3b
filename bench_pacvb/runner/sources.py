"""The source files that a piece of code uses, found by reading its imports.

grimp's graph does not serve: it has no plug-in scripts, and there `import bench_pacvb` hides which
of the lazy public names a file uses.
"""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

CORE = Path(__file__).parents[1]
# A "place" is a dotted name as a path, such as CORE / "bounds" / "certify". The stubs list the
# public names in these two places.
_STUBS = {CORE: CORE / "__init__.pyi", CORE / "extend": CORE / "extend.pyi"}
# Python 3.12 adds type_params, and a record must not be stale under another Python.
_INERT_FIELDS = {"annotation", "returns", "type_params", "type_comment", "ctx"}
_REFERENCES = (ast.Name, ast.Attribute)


class Source(NamedTuple):
    content: bytes
    #: What the code does, with nothing of where it is or how it is documented.
    code: str
    imports: set[Path]


@cache
def source_of(file: Path) -> Source:
    """Read once, so that an edit during a long run is not credited to the running code."""
    parts, statements = _working_parts(ast.parse(content := file.read_bytes()))
    references = (part for part in parts if isinstance(part, _REFERENCES))
    mentioned = set(filter(None, map(_dotted_name, references)))
    places, origins = set(), set()
    for name, level, dotted in _imports(statements):
        place = _place(file, level, dotted)
        uses = [names[1:] for names in mentioned if names[0] == name]
        if uses:
            origins.add((name, *(dotted if place is None else dotted[-1:])))
        if place is not None:
            places |= {place, *(place.joinpath(*attributes) for attributes in uses)}
    places |= {home for place in places for home in _public_homes().get(place, ())}
    code = " ".join(map(_spelling, parts)) + repr(sorted(origins))
    files = (each for place in places for each in (Path(f"{place}.py"), place / "__init__.py"))
    return Source(content, code, set(filter(Path.is_file, files)))


def files_used(start: Path, avoiding: Collection[Path] = ()) -> list[Path]:
    files, seen = [start], {start, *avoiding}
    for file in files:
        files += (new := source_of(file).imports - seen)
        seen |= new
    return files


def _imports(statements: Iterable[ast.AST]) -> Iterator[tuple[str, int, list[str]]]:
    """For all that is imported: the name that it gets, if any, its leading dots and its names."""
    for node in statements:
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
def _public_homes() -> dict[Path, set[Path]]:
    """From the place of a public name as it is imported, by name or by *, to that of its module."""
    homes: dict[Path, set[Path]] = {}
    for facade, stub in _STUBS.items():
        for name, _, dotted in _imports(ast.parse(stub.read_bytes()).body):
            for imported_as in (name, "*") if name else ():
                homes.setdefault(facade / imported_as, set()).add(CORE.joinpath(*dotted[:-1]))
    return homes


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    """Empty unless the node is a name, or an attribute of one."""
    if isinstance(node, ast.Attribute) and (owner := _dotted_name(node.value)):
        return *owner, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _working_parts(tree: ast.Module) -> tuple[list[Any], list[ast.stmt]]:
    """The tree's nodes, lists and values, breadth first; and the statements that were left out.

    Every worker reads hundreds of files as it starts, and `ast.walk` with `ast.dump` takes several
    times as long as this one pass.
    """
    parts: list[Any] = [tree]
    left_out: list[ast.stmt] = []
    for part in parts:
        if isinstance(part, ast.AST):
            if isinstance(part, ast.JoinedStr):  # Python 3.12.1 puts empty texts in an f-string
                part.values = [each for each in part.values if getattr(each, "value", None) != ""]
            for field in part._fields:
                if field not in _INERT_FIELDS:
                    parts.append(getattr(part, field))
        elif isinstance(part, list) and part:
            if isinstance(part[0], ast.stmt):
                left_out += filter(_is_inert, part)
                part[:] = filterfalse(_is_inert, part)
            parts += part
    return parts, left_out


def _spelling(part: object) -> str:
    """Types fix the numbers of fields, so with the lengths of lists no two trees read alike."""
    if isinstance(part, ast.AST):
        return type(part).__name__
    return f"[{len(part)}]" if isinstance(part, list) else repr(part)


def _is_inert(statement: ast.stmt) -> bool:
    """Docstrings, imports and `pass` compute nothing."""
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
