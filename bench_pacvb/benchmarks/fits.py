"""Backends on a small case of each problem and each model: time, memory, test risk and bound."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import bench_pacvb as bp

from .cases import MODEL_CASES, OnPairs, Refusals, problem_class, split_of, training_problem
from .common import checked, ignore_compiled_code_on_disk, installed, skipping_refusals, with_unit
from .history import keeping_history

if TYPE_CHECKING:
    from bench_pacvb.posteriors.base import Posterior

# Enough to show a regression.
EFFORT = 0.25
_EPS = 0.05


def _fit(case: str, backend: str) -> "Posterior":
    return bp.fit(training_problem(case), backend, effort=EFFORT)


def _scores_file(case: str, backend: str) -> Path:
    """In the directory that asv keeps for the benchmarks that share a `setup_cache`."""
    return Path(quote(f"{case} {backend}.json", safe=""))


@cache
def _fit_and_score(case: str, backend: str) -> None:
    from bench_pacvb._support.numerics import full_precision, serial_blas
    from bench_pacvb.problems.evaluation import evaluation_of
    from bench_pacvb.runner.scoring import scored
    from bench_pacvb.runner.timing import timed

    with skipping_refusals(), timed() as timing:
        posterior = _fit(case, backend)
    with serial_blas(), full_precision():
        metrics = scored(posterior, timing, split_of(case), _EPS).metrics
    scores = [metrics.get(name) for name in evaluation_of(problem_class(case)).tracked_scores]
    _scores_file(case, backend).write_text(json.dumps(scores), encoding="utf-8")


def _score(case: str, backend: str, which: int) -> float:
    if not (file := _scores_file(case, backend)).exists():
        _fit_and_score(case, backend)
    return checked(json.loads(file.read_text(encoding="utf-8"))[which])


def _warm_up(refusals: Refusals, case: str, backend: str) -> None:
    """The fit that compiles is also the one that is scored, which saves a fit."""
    _fit_and_score(case, backend)


@keeping_history
class Fit(OnPairs):
    params = (installed("problems"), installed("backends"))
    param_names = ("problem", "backend")
    number, rounds, warmup_time = 1, 1, 0
    repeat = (1, 9, 0.5)  # at least two timed fits, and up to nine within half a second

    def time_fit(self, refusals: Refusals, case: str, backend: str) -> None:
        """A whole fit, after one that has paid for the imports and the compilation."""
        _fit(case, backend)

    time_fit.setup = _warm_up  # type: ignore[attr-defined]

    def peakmem_fit(self, refusals: Refusals, case: str, backend: str) -> None:
        """The peak of a fresh process, with its libraries and its compilation."""
        with skipping_refusals():
            _fit(case, backend)

    peakmem_fit.setup = ignore_compiled_code_on_disk  # type: ignore[attr-defined]

    @with_unit("risk")
    def track_test_risk(self, refusals: Refusals, case: str, backend: str) -> float:
        """For a stream, the regret."""
        return _score(case, backend, 0)

    @with_unit("risk")
    def track_bound(self, refusals: Refusals, case: str, backend: str) -> float:
        return _score(case, backend, 1)


class Models(Fit):
    """The two backends that every model has. More would each cost a compilation for each model."""

    params = (list(MODEL_CASES), ["smc", "vb-diagonal"])
    param_names = ("case", "backend")
    peakmem_fit = None  # type: ignore[assignment]  # it would compile each fit again
