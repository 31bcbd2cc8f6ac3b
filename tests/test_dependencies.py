"""What the source asks of other libraries."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("bench_pacvb", "samplers", "variational", "examples")


def names_from_libraries(source):
    """The dotted names that are imported, or reached from an import by attributes."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield prefix + alias.name
                imported[alias.asname or alias.name.partition(".")[0]] = prefix + alias.name
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in imported and "(" not in rest:
                yield f"{imported[first]}.{rest}"


def private_names(source):
    return {
        name
        for name in names_from_libraries(source)
        if not name.startswith("bench_pacvb") and name != "os._exit"  # which Python documents
        if any(part[:1] == "_" and part[-2:] != "__" for part in name.split("."))
    }


def test_no_private_name_of_a_library_is_used():
    assert private_names("import a._b, c as d\nfrom e import _f\nd._g") == {"a._b", "e._f", "c._g"}
    for file in (file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")):
        assert not private_names(file.read_text(encoding="utf-8")), file
