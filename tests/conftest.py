import gc
import os
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import settings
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


def pytest_configure(config):
    """Give each worker a core of its own, or XLA's threads spin against the other worker's."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


def pytest_runtest_setup(item):
    gc.freeze()  # the runner collects before each fit, and need not walk what earlier tests left


@pytest.fixture(scope="session", autouse=True)
def compiled_code_stays_out_of_the_home_folder(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(shared / "compiled"))
        # Or a test that counts traces would depend on the tests before it.
        patch.setattr(held_programs, "MOST_PROGRAMS", float("inf"))
        yield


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
