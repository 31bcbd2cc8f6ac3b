"""Measurements that are not fits. One of speed runs its contestants in turn, in one process."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from ..._support.compilation_cache import FOLDER_VARIABLE
from ..._support.numerics import serial_blas
from ...core.backend import configure
from ...core.capabilities import StoredMargins
from ...core.errors import Unsupported
from ...core.problem import Problem
from ...fitting import fit
from ...references.bracketing import bracket
from ..timing import Timing, timed
from .footprints import many_shapes, sparse_array, sparse_file
from .lbfgs import lbfgs_to_within, margins_for_peer
from .networks import NETWORK_PROBES
from .plain_risks import one_theta
from .rounds import beside_products, median_seconds

COVARIANCES = ("isotropic", "diagonal", "full")
#: How near the best free energy a race ends, in nats.
FINISH = 0.01
_THETAS = 8192
_JAX_BACKENDS = ("smc-blackjax", "emcee", "mala", "nuts", "advi")
_STARTS = {
    "import": "import bench_pacvb",
    "help": "from bench_pacvb.cli import app; app(['--help'])",
}


def risk_rate(problem: Problem, seed: int) -> dict[str, float]:
    """The batched risk's GFLOP/s, beside the better of NumPy's and XLA's on square matrices."""
    if not problem.offers(StoredMargins):
        raise Unsupported("this problem's risk is not a product with stored rows")
    theta = problem.prior.sample(_THETAS, seed)
    rates = beside_products(lambda: problem.risk(theta), 2 * theta.size * problem.size, seed)
    return {"risk_gflops": rates[0], "product_gflops": rates[1]}


def lbfgs_race(problem: Problem, seed: int) -> dict[str, float]:
    """Our whole call with its own stopping rule, against SciPy's L-BFGS stopped by an oracle."""
    margins_for_peer(problem)  # it refuses any other problem
    metrics: dict[str, float] = {}
    with serial_blas():
        for covariance in COVARIANCES:
            ours = partial(fit, problem, f"vb-{covariance}", seed=seed)
            best: Any = ours(tolerance=1e-6).free_energy
            peer = partial(lbfgs_to_within, problem, covariance, best + FINISH)
            seconds = median_seconds([partial(ours, tolerance=FINISH), peer])
            metrics |= {
                f"{covariance}_seconds": seconds[0],
                f"{covariance}_peer_seconds": seconds[1],
                f"{covariance}_excess": ours(tolerance=FINISH).free_energy - best,
                f"{covariance}_peer_excess": peer()[0] - best,
            }
    return metrics


def _fit_and_score(problem: Problem, seed: int, cache: str) -> Timing:
    os.environ[FOLDER_VARIABLE] = cache
    with timed() as timing:
        fit(problem, "smc", seed=seed, effort=0.01, start="prior")
        for backend in _JAX_BACKENDS:
            if configure(backend, {}).refusal(problem) is None:
                fit(problem, backend, seed=seed, effort=0.01).mean_risk(problem, certified=True)
    return timing


def second_process(problem: Problem, seed: int) -> dict[str, float]:
    """Short fits by the JAX backends in two fresh processes, on a cache that starts empty."""
    metrics: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as cache:
        for offset, name in enumerate(("first", "second")):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                other = problem.with_lam(problem.lam + offset)
                timing = pool.submit(_fit_and_score, other, seed + offset, cache).result()
            metrics |= {
                f"{name}_compilations": timing.compilations,
                f"{name}_compile_seconds": timing.compile,
                f"{name}_trace_seconds": timing.trace,
            }
    return metrics


def start_up(problem: Problem | None, seed: int) -> dict[str, float]:
    """The seconds of a process that imports the package or prints its help, and its use of JAX."""
    metrics: dict[str, float] = {}
    for name, code in _STARTS.items():
        command, start = [sys.executable, "-P", "-X", "importtime", "-c", code], time.perf_counter()
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        metrics[f"{name}_seconds"] = time.perf_counter() - start
        modules = [line.rpartition("|")[2].strip() for line in log.splitlines()]
        metrics[f"{name}_jax_modules"] = sum(module.startswith("jax") for module in modules)
    return metrics


def log_z_limits(problem: Problem, seed: int) -> dict[str, float]:
    """Each planted case has this probe. The report sets the case's other cells against it."""
    if problem.exact_draw is None:
        raise Unsupported("this case is not planted")
    limits = bracket(problem, problem.exact_draw, seed=seed)._asdict()
    return {f"bracket_{name}": value for name, value in limits.items() if name != "eps"}


PROBES: dict[str, Callable[[Problem, int], dict[str, float]]] = {
    "bracket": log_z_limits,
    "risk-rate": risk_rate,
    "lbfgs-race": lbfgs_race,
    "second-process": second_process,
    "start-up": start_up,
    "one-theta": one_theta,
    "sparse-array": sparse_array,
    "sparse-file": sparse_file,
    "many-shapes": many_shapes,
    **NETWORK_PROBES,
}
