"""What the source asks of other libraries."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bench_pacvb.cli import app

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


def test_a_plain_install_imports_no_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    required = {re.split("[<>=]", each)[0] for each in project["dependencies"]}
    providers = packages_distributions()
    for file in (file for folder in FOLDERS[:3] for file in (ROOT / folder).rglob("*.py")):
        statements = ast.parse(file.read_bytes()).body
        imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
        names = names_from_libraries("\n".join(map(ast.unparse, imports)))
        for top in {name.partition(".")[0] for name in names} - sys.stdlib_module_names:
            is_asvs = top == "asv_runner" and file.parent.name == "benchmarks"
            # smc_particles.py imports that file only once it has found the library.
            is_guarded = (top, file.stem) == ("particles", "particles_parts")
            if not (top.startswith("bench_pacvb") or is_asvs or is_guarded):
                assert required & {each.lower().replace("_", "-") for each in providers[top]}, file


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("pyarrow.parquet", "parquet", ["fit", "table.parquet"]),
        ("distributed", "dask", ["run", "suite.toml", "--scheduler", "unused", "--out", "out"]),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(module, extra, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    Path("table.parquet").write_bytes(b"PAR1")
    Path("suite.toml").write_text(
        'backends = ["vb-full"]\n[[cases]]\nproblem = "classification"\ndata = "glass"\n'
    )
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2
    assert f'pip install ".[{extra}]"' in result.output
