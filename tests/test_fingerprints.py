"""Which edits make a record stale."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench_pacvb.core.plugins import import_plugin
from bench_pacvb.runner import fingerprint, sources
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import Suite

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "bench_pacvb": "bench_pacvb",
    "samplers": "bench_pacvb_samplers",
    "variational": "bench_pacvb_variational",
}
UNUSED = [
    *("problems/ranking/*", "estimators/*", "data/reading/*", "saving/*", "report/**/*", "cli/*"),
    *("online/*", "conformance/*", "tuning/*", "runner/probes/*", "runner/store", "figures"),
    *("../*_samplers/nuts", "../*_samplers/random_walk", "../*_variational/cavi"),
    *("priors/finite", "problems/factorization/*"),
]
USED = [
    *(
        "losses/margins",
        "priors/gaussian",
        "../*_samplers/margin_paths/margin_sweeps",
        "../*_samplers/smc",
    ),
    *("../*_variational/families", "runner/scoring", "bounds/formulas"),
]
# It runs in a copy of the packages, and prints the stale parts after each edit.
EDITOR = """
import ast, functools, json, sys
from pathlib import Path
from bench_pacvb.runner import fingerprint, sources

assert sources.CORE.parent == Path.cwd()
recorded, unused, used = json.loads(sys.argv[1])

# Only a file that has changed is parsed again.
parsed = functools.cache(lambda file, content, parse=sources.source_of.__wrapped__: parse(file))
sources.source_of = fingerprint.source_of = lambda file: current(file)
current = functools.cache(lambda file: parsed(file, file.read_bytes()))

def edit(pattern, first_line):
    files = {file: file.read_bytes() for file in sources.CORE.glob(pattern + ".py")}
    assert files, pattern
    for file, source in files.items():
        for node in ast.walk(tree := ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                node.body[:0] = ast.parse(first_line).body
        file.write_text(ast.unparse(tree), encoding="utf-8")  # without its comments
    return files

def stale_parts():
    for function in [current, *vars(sources).values(), *vars(fingerprint).values()]:
        getattr(function, "cache_clear", int)()
    return [part for part, value in recorded.items() if fingerprint.is_stale({part: value})]

stale = {"nothing": stale_parts()}
for pattern in used:
    originals = edit(pattern, "edited = True")
    stale[pattern] = stale_parts()
    for file, source in originals.items():
        file.write_bytes(source)
for pattern in unused:
    edit(pattern, "edited = True")
edit("bounds/*", "'Another docstring.'")
(sources.CORE / "_support/numerics.py").rename(sources.CORE / "_support/moved.py")
for file in Path.cwd().rglob("*.py*"):
    file.write_bytes(file.read_bytes().replace(b".numerics import", b".moved import"))
parsed.cache_clear()  # the move also changes where the public names lead
print(json.dumps(stale | {"the rest": stale_parts()}))
"""
PLUGIN = """
import numpy as np
import bench_pacvb as bp
from my_tools import sizes

@bp.register_dataset("mine")
def mine():
    from my_labels import LABELS
    return np.ones((sizes.ROWS, 2)), LABELS
"""


def record_of(backend):
    case = {"problem": "classification", "data": "breast"}
    return run_cell(*Suite(backends=[backend], cases=[case], baselines=False).cells()[0])


def test_only_edits_to_code_that_a_cell_uses_make_it_stale(tmp_path):
    for folder, package in PACKAGES.items():
        ignored = shutil.ignore_patterns("__pycache__", "*.gz")
        shutil.copytree(ROOT / folder, tmp_path / package, ignore=ignored)
    record = record_of({"name": "smc", "settings": {"particles": 16}})
    arguments = [sys.executable, "-B", "-c", EDITOR, json.dumps([record.fingerprint, UNUSED, USED])]
    stale = json.loads(subprocess.check_output(arguments, cwd=tmp_path))
    assert stale["nothing"] == stale["the rest"] == []
    assert [pattern for pattern in USED if not stale[pattern]] == []
    assert stale["../*_samplers/smc"] == ["backend:smc"]
    assert stale["runner/scoring"] == ["harness"]
    assert "loss:zero-one" in stale["losses/margins"]


def test_tuning_counts_for_the_cells_that_are_tuned():
    record = record_of({"name": "vb-diagonal", "tune": {"by": "bound", "lams": [50]}})
    assert "tuning" in record.fingerprint
    assert not fingerprint.is_stale(record.fingerprint)
    assert fingerprint.is_stale(record.fingerprint | {"tuning": "0" * 16})


def reached_from(folder, source, helper):
    (folder / "own").mkdir(parents=True)
    for name, text in {"__init__": "", "main": source, "helper": helper}.items():
        (folder / "own" / f"{name}.py").write_text(text)
    return sorted(
        sources.source_of(file).code for file in sources.files_used(folder / "own/main.py")
    )


@pytest.mark.parametrize(
    "source",
    [
        "from .helper import g\ndef f(): return g()",
        "from .helper import *\ndef f(): return g()",
        "from . import helper as h\ndef f(): return h.g()",
        "from . import helper\ndef f(): return getattr(helper, 'g')()",
        "def f():\n from .helper import g as h\n return h()",
        "try:\n from .helper import g\nexcept ImportError:\n g = None\nf = lambda: g()",
    ],
)
@pytest.mark.parametrize(
    ("helper", "old", "new"),
    [
        ("SIZE = 1\ndef g(): return SIZE", "1", "2"),
        ("import numpy as np\ndef g(): return np.e", "numpy", "jax.numpy"),
        ("TABLE = {}\nTABLE[0] = 1\ndef g(): return TABLE", "1", "2"),
        ("def g(): ...\n@g.defjvp\ndef slope(): return 1", "1", "2"),
        ("class Base: size = 1\nclass g(Base): ...", "1", "2"),
    ],
)
def test_a_change_is_seen_however_it_is_reached(tmp_path, source, helper, old, new):
    before = reached_from(tmp_path / "before", source, helper)
    assert reached_from(tmp_path / "moved", source, f"'Text.'\n# More.\n{helper}") == before
    assert reached_from(tmp_path / "edited", source, helper.replace(old, new)) != before


def test_a_plug_in_counts_and_travels_with_all_its_helpers(tmp_path, monkeypatch):
    files = {
        "mine.py": PLUGIN,
        "my_tools/__init__.py": "",
        "my_tools/sizes.py": "ROWS = 9",
        "my_labels.py": "LABELS = range(9)",
    }
    (tmp_path / "my_tools").mkdir()
    for name, text in {**files, "unrelated.py": ""}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    import_plugin(tmp_path / "mine.py")
    assert fingerprint.plugin_sources(tmp_path / "mine.py").keys() == files.keys()
    used = sources.files_used(tmp_path / "mine.py")
    assert {tmp_path / name for name in files} == {
        file for file in used if tmp_path in file.parents
    }


@pytest.mark.parametrize(
    "source",
    [
        "from bench_pacvb.extend import scaled",
        "from bench_pacvb import extend as e\ne.scaled(1, 1)",
        "import bench_pacvb as bp\nbp.extend.scaled(1, 1)",
        "import bench_pacvb.extend\nbench_pacvb.extend.scaled(1, 1)",
    ],
)
def test_only_the_public_names_that_a_file_uses_are_followed(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    used = sources.files_used(tmp_path / "mine.py")
    assert sources.CORE / "core/settings.py" in used
    assert sources.CORE / "_support/progress.py" not in used
