import compileall
import gc
import os
from contextlib import closing, contextmanager
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import settings
from second_process import SecondProcess
from threadpoolctl import threadpool_limits

from bench_pacvb._support import held_programs, spreading
from bench_pacvb._support.compilation_cache import FOLDER_VARIABLE
from bench_pacvb.bounds.registry import BOUNDS
from bench_pacvb.core.backend import BACKENDS
from bench_pacvb.core.metrics import METRICS
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.data.dataset import DATASETS
from bench_pacvb.losses.base import LOSSES
from bench_pacvb.models.base import MODELS
from bench_pacvb.priors.base import PRIORS
from bench_pacvb.references import references
from bench_pacvb.saving.kinds import POSTERIORS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Most fits here are so small that XLA would take far longer to optimise them than to run them.
# Level 0 is quicker still, but in jax 0.10 it miscounts the errors among three classes.
QUICK_COMPILER = "--xla_backend_optimization_level=1 --xla_cpu_parallel_codegen_split_count=1"
if jax.__version__.startswith("0.10."):  # 0.12 refuses this flag
    QUICK_COMPILER += " --xla_cpu_use_fusion_emitters=false"


def pytest_configure(config):
    gc.set_threshold(50_000)  # imports and compilers make many objects, and little garbage
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        keep_to_one_core(int(worker.removeprefix("gw")))
        return
    # Every process that the tests start inherits these. `XLA_FLAGS= pytest` optimises as usual.
    os.environ.setdefault("XLA_FLAGS", QUICK_COMPILER)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Under PYTHONDONTWRITEBYTECODE, each of those processes would compile the sources again.
    for package in ("bench_pacvb", "samplers", "variational"):
        compileall.compile_dir(config.rootpath / package, quiet=2)


def keep_to_one_core(worker):
    """Or XLA's threads spin against the other worker's."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[worker % len(cores)]})


def pytest_runtest_setup(item):
    gc.freeze()  # the runner collects before each fit, and need not walk what earlier tests left


@pytest.fixture(scope="session", autouse=True)
def the_runner_walks_no_object_twice():
    """After a compilation, that would take longer than a small fit."""
    forgetful = SimpleNamespace(collect=lambda: (gc.collect(), gc.freeze()), freeze=gc.freeze)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bench_pacvb.runner.execute.gc", forgetful)
        yield


@pytest.fixture(scope="session", autouse=True)
def compiled_code_stays_out_of_the_home_folder(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(shared / "compiled"))
        # Or a test that counts traces would depend on the tests before it.
        patch.setattr(held_programs, "MOST_PROGRAMS", float("inf"))
        yield


@pytest.fixture(scope="session", autouse=True)
def checks_share_one_second_process():
    with closing(SecondProcess()) as process, pytest.MonkeyPatch.context() as patch:
        patch.setattr("bench_pacvb.conformance.check.result_elsewhere", process.result)
        yield


@pytest.fixture
def usual_compiler(monkeypatch):
    """The processes that this test starts compile as a user's do."""
    monkeypatch.delenv("XLA_FLAGS")


@pytest.fixture
def rng():
    return np.random.default_rng(20260101)


@pytest.fixture
def on_cores(monkeypatch):
    """In `with on_cores(2):`, `spread` takes two threads, whatever cores this test really has."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    @contextmanager
    def pretending(count):
        with monkeypatch.context() as patch, threadpool_limits(count + 1):
            patch.setattr(spreading, "usable_cores", lambda: range(count))
            spreading._helpers.cache_clear()
            try:
                yield
            finally:
                spreading._helpers.cache_clear()

    return pretending


@pytest.fixture(scope="session")
def plane():
    return references()["plane/classification/zero-one"].build()


@pytest.fixture(autouse=True)
def no_copy_of_pima(monkeypatch):
    monkeypatch.delenv("BENCH_PACVB_PIMA", raising=False)


@pytest.fixture(autouse=True)
def registrations_end_with_the_test():
    registries = BACKENDS, PROBLEMS, DATASETS, BOUNDS, METRICS, POSTERIORS, LOSSES, MODELS, PRIORS
    before = [(registry, dict(registry._loaded)) for registry in registries]
    yield
    for registry, loaded in before:
        registry._loaded = loaded
