import json
import os
import subprocess
import sys
import threading
import warnings

import jax
import numpy as np
import pytest

from bench_pacvb._support.compilation_cache import FOLDER_VARIABLE, trim
from bench_pacvb._support.native import native
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.runner.timing import timed

FIT_AND_SCORE = """
import json, jax
before = dict(jax.config.values)
import bench_pacvb as bp
from bench_pacvb.core.backend import configure
from bench_pacvb.references import references
from bench_pacvb.runner.timing import timed

problem = references()["plane/classification/zero-one"].build()
with timed() as timing:
    posterior = bp.fit(problem, "smc", effort=0.1, kernel="steered")
    answer = [posterior.free_energy, bp.certify(posterior).value]
    answer.append(bp.fit(references()["breast/classification/hinge"].build(), "vb-diagonal").risk)
    configure("smc-blackjax", {})  # the library compiles as it is imported
assert jax.config.values == before
print(json.dumps(vars(timing) | {"answer": answer}))
"""

OWN_CACHE_SET_LATER = """
import sys, jax
from bench_pacvb._support.numerics import full_precision

with full_precision():
    jax.jit(lambda x: x + 1)(1.0)
jax.config.update("jax_compilation_cache_dir", sys.argv[1])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
with full_precision():
    jax.jit(lambda x: x + 2)(1.0)
"""

MANY_SHAPES = """
import json, jax, jax.extend.backend, numpy as np
from bench_pacvb._support import compilation_cache, held_programs
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.runner.timing import timed

held_programs.MOST_PROGRAMS, compilation_cache._MOST_BYTES = 3, 0
double, held = jax.jit(lambda x: 2 * x), []

def run(length):
    with full_precision():
        double(np.ones(length))
    held.append(len(jax.extend.backend.get_backend().live_executables()))

for length in (1, 2, 1, 2, 3, 4, 5):
    run(length)
with timed():
    for length in (6, 7, 8):
        run(length)
run(9)
print(json.dumps(held))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def python(*arguments):
    done = subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def compilations_of_a_new_function():
    with timed() as timing, full_precision():
        assert float(jax.jit(lambda x: 3 * x + 1)(np.float64(2))) == 7
    return timing.compilations


@pytest.mark.usefixtures("usual_compiler")
def test_a_second_process_compiles_nothing_and_agrees(folder, monkeypatch):
    """Numba's loops too are compiled by the first and loaded by the second."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "numba"))
    first, second = (json.loads(python(FIT_AND_SCORE)) for _ in range(2))
    assert first["compilations"] > 0
    assert second["compilations"] == 0
    assert second["cache_hits"] == first["compilations"] + first["cache_hits"]
    assert second["answer"] == first["answer"]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_replaced(folder, damage):
    assert [compilations_of_a_new_function() for _ in range(2)] == [1, 0]
    (entry,) = folder.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations_of_a_new_function() for _ in range(2)] == [1, 0]


def test_an_unwritable_cache_only_costs_compilations(folder):
    folder.write_text("a file is in the way")
    assert [compilations_of_a_new_function() for _ in range(2)] == [1, 1]


def test_it_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(FOLDER_VARIABLE, "off")
    assert [compilations_of_a_new_function() for _ in range(2)] == [1, 1]
    assert not list(tmp_path.iterdir())


def test_other_jax_code_does_not_see_it(folder):
    assert compilations_of_a_new_function() == 1
    with timed() as timing, jax.enable_x64(True), jax.default_matmul_precision("highest"):
        jax.jit(lambda x: 3 * x + 1)(np.float64(2))
    assert timing.compilations == 1


def test_a_cache_of_the_users_own_comes_first(folder, tmp_path):
    python(OWN_CACHE_SET_LATER, str(tmp_path / "own"))
    assert len(list(folder.glob("*/*"))) == len(list((tmp_path / "own").glob("jit*"))) == 1


def test_the_last_thread_to_finish_restores_the_settings(folder):
    before, has_entered, may_leave = dict(jax.config.values), threading.Event(), threading.Event()

    def other():
        with full_precision():
            has_entered.set()
            may_leave.wait()

    thread = threading.Thread(target=other)
    with full_precision():
        thread.start()
        has_entered.wait()
    meanwhile = jax.config.jax_compilation_cache_dir
    may_leave.set()
    thread.join()
    assert meanwhile.startswith(str(folder))
    assert jax.config.values == before


def test_other_warnings_get_through(folder):
    with pytest.warns(UserWarning, match="mine"), full_precision():
        warnings.warn("mine", stacklevel=1)


def test_the_least_recently_used_programs_go_first(folder):
    compilations_of_a_new_function()
    (program,) = folder.glob("*/*")
    for name in ("old-cache", "notes.txt"):
        program.with_name(name).write_bytes(b"?")
        os.utime(program.with_name(name), (1, 1))
    trim(program.parent, program.stat().st_size)
    assert set(folder.glob("*/*")) == {program, program.with_name("notes.txt")}
    trim(program.parent, 0)
    assert not program.exists()


def test_programs_are_dropped_from_memory_and_disk_but_never_on_the_clock(folder):
    assert json.loads(python(MANY_SHAPES)) == [1, 2, 2, 2, 3, 1, 2, 3, 4, 5, 1]
    assert len(list(folder.glob("*/*"))) == 1


def test_a_native_loop_runs_where_numba_has_nowhere_to_keep_it():
    assert native(eval("lambda x: 2 * x"))(3) == 6
