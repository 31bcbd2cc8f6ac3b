"""The functions, classes and constants that a piece of code can reach, found by reading it.

An import graph, such as grimp's, joins files: `import bench_pacvb` leads to the whole package.
Here each name that the code mentions is followed to its own definition.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CORE = Path(__file__).parents[1]
# The name of a file's statements that define nothing. They count with any of its definitions.
_LOOSE = ""


class Mention(NamedTuple):
    """A dotted name as it would be written in `file`. With no names, the whole file."""

    file: Path
    names: tuple[str, ...] = ()


class Definition(NamedTuple):
    file: Path
    name: str
    #: What the code does, with nothing of where it is or how it is documented.
    text: str


class Module:
    """A source file's statements and imports, by the names that they bind."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.source = file.read_bytes() if file.is_file() else b""  # a folder needs no __init__.py
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imports: dict[str, list[Mention]] = defaultdict(list)
        #: What is imported from libraries, whose code is not followed.
        self.borrowed: dict[str, list[str]] = defaultdict(list)
        tree = ast.parse(self.source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note(node)
            _drop_what_computes_nothing(node)
        for statement in tree.body:
            for name in self._names_defined(statement) or [_LOOSE]:
                self.statements[name].append(statement)

    def _note(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                self._bind(alias.asname or alias.name, node.level, node.module or "", alias.name)
            else:
                self._bind(alias.asname or alias.name, 0, alias.name)
                if not alias.asname and "." in alias.name:  # import a.b binds a
                    self._bind(top := alias.name.partition(".")[0], 0, top)

    def _bind(self, name: str, level: int, module: str, *attributes: str) -> None:
        top, *inner = module.split(".")
        place = self.file.parents[level - 1] / top if level else _followed(top, self.file.parent)
        if place is None:
            self.borrowed[name].append(".".join([module, *attributes]))
        else:
            names = tuple(each for each in attributes if each != "*")
            self.imports[name].append(Mention(_file_at(place.joinpath(*inner)), names))

    def _names_defined(self, statement: ast.stmt) -> list[str]:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            # A function under @f.defjvp or @f.register is also a part of f.
            decorators = (ast.unparse(each).partition(".") for each in statement.decorator_list)
            owners = [owner for owner, dot, _ in decorators if dot and owner in self.statements]
            return [statement.name, *owners]
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            return [name.id for name in names if isinstance(name.ctx, ast.Store)]
        return []


#: A file is read once, so that an edit during a long run is not credited to the running code.
module_in = cache(Module)


def reached(start: Mention, avoiding: Collection[Path] = ()) -> set[Definition]:
    seen, waiting, found = {start}, [start], set()
    while waiting:
        mention = waiting.pop()
        if mention.file not in avoiding:
            definition, further = _look_up(mention)
            found.add(definition)
            waiting.extend(further - seen)
            seen |= further
    return {definition for definition in found if definition is not None}


@cache
def _look_up(mention: Mention) -> tuple[Definition | None, set[Mention]]:
    """What this file defines under the first name, and where else the mention leads."""
    file, module = mention.file, module_in(mention.file)
    if not mention.names:
        offered = module.imports if file.stem == "__init__" else ()
        return None, {Mention(file, (name,)) for name in (*module.statements, *offered)}
    name, rest = mention.names[0], mention.names[1:]
    further = {Mention(file, (_LOOSE,))}
    further |= {Mention(each.file, each.names + rest) for each in module.imports.get(name, ())}
    further |= {Mention(each.file, mention.names) for each in module.imports.get("*", ())}
    if (inner := _submodule(file, name)) is not None:
        further.add(Mention(inner, rest))
    if not file.with_name("__init__.py").is_file():  # a user's script may reach its names any way
        further.add(Mention(file))
    if name not in module.statements:
        return None, further
    if rest:
        return None, further | {Mention(file, (name,))}
    statements = module.statements[name]
    mentioned = {names for statement in statements for names in _dotted_names(statement)}
    borrowed = {each for names in mentioned for each in module.borrowed.get(names[0], ())}
    # Python 3.12 adds a field, and a record must not be stale under another Python.
    code = [ast.dump(statement).replace(", type_params=[]", "") for statement in statements]
    definition = Definition(file, name, "\n".join([*code, *sorted(borrowed)]))
    return definition, further | {Mention(file, names) for names in mentioned}


def files_imported(file: Path) -> set[Path]:
    """Those that Python runs for this file's imports, and for the packages around it."""
    mentions = [each for bound in module_in(file).imports.values() for each in bound]
    files = {each.file for each in mentions} | {folder / "__init__.py" for folder in file.parents}
    inner = {_submodule(each.file, name) for each in mentions for name in each.names}
    return {each for each in files | inner if each is not None and each.is_file()}


def _submodule(file: Path, name: str) -> Path | None:
    is_there = file.stem == "__init__" and name in _stems_in(file.parent)
    return _file_at(file.parent / name) if is_there else None


@cache
def _stems_in(folder: Path) -> set[str]:
    return {path.stem for path in folder.glob("*")}


def _dotted_names(node: ast.AST, attributes: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    elif isinstance(node, ast.Attribute):
        yield from _dotted_names(node.value, (node.attr, *attributes))
    else:
        for child in ast.iter_child_nodes(node):
            yield from _dotted_names(child)


def _drop_what_computes_nothing(node: ast.AST) -> None:
    """Annotations, docstrings and imports."""
    for field in {"annotation", "returns"} & vars(node).keys():
        setattr(node, field, None)
    if isinstance(body := getattr(node, "body", None), list):
        body[:] = [statement for statement in body if not _is_inert(statement)]


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return isinstance(statement.test, ast.Name) and statement.test.id == "TYPE_CHECKING"
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass)


def _file_at(place: Path) -> Path:
    """The source of the module or package that has this path, less any suffix."""
    if place == CORE:
        return CORE / "__init__.pyi"
    if place == CORE / "extend":
        return CORE / "extend.pyi"
    plain = Path(f"{place}.py")
    is_plain = plain.is_file() and not (place / "__init__.py").is_file()
    return plain if is_plain else place / "__init__.py"


@cache
def _followed(top: str, folder: Path) -> Path | None:
    """Where a top-level module is, if it is this project's, or `folder`'s own or its neighbour."""
    spec = None if top in sys.stdlib_module_names or top == "__main__" else find_spec(top)
    if spec is None:
        return None
    place = Path(next(iter(spec.submodule_search_locations or ()), None) or f"{spec.origin}")
    place = place.with_suffix("")
    if top.startswith("bench_pacvb") or folder.is_relative_to(place):
        return place
    is_neighbour = folder.is_relative_to(place.parent) and not any(place.parent.glob("*.dist-info"))
    return place if is_neighbour else None
