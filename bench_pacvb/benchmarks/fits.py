"""Backends on a small case of each problem and each model: time, memory, test risk and bound."""

import itertools
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import bench_pacvb as bp

from .common import ignore_compiled_code_on_disk, installed, tracked_value, with_unit

if TYPE_CHECKING:
    from bench_pacvb.runner.cell import Cell

Refusals = dict[tuple[str, str], str | None]
# Enough to show a regression, and it keeps a run over the whole registry near ten minutes.
EFFORT = 0.25
_DIGITS = {"data": "digit-images", "test_fraction": 0.8, "options": {"loss": "cross-entropy"}}
#: Under each problem's name, those of its models that its own benchmark case does not reach.
MODEL_CASES: dict[str, dict[str, Any]] = {
    "classification/many-classes": _DIGITS,
    "classification/kernel": {
        "data": "ringnorm",
        "data_options": {"rows": 1000},
        "model": {"name": "kernel", "centres": 20},
    },
    "classification/network": _DIGITS | {"model": {"name": "network", "hidden": [8]}},
    "regression/single-index": {
        "data": "synthetic-single-index",
        "model": "single-index",
        "lam_per_example": 4.0,
    },
}


def _problem_class(problem: str) -> "type[bp.Problem]":
    from bench_pacvb.core.problem import PROBLEMS

    return PROBLEMS.get(problem.partition("/")[0] if problem in MODEL_CASES else problem)


def _cell(problem: str, backend: str) -> "tuple[Cell, bp.Dataset]":
    from bench_pacvb.runner.suite import Suite

    if problem in MODEL_CASES:
        case = {"problem": problem.partition("/")[0], **MODEL_CASES[problem]}
    else:
        case = {"problem": problem, **(_problem_class(problem).benchmark or {})}
    suite = {"backends": [{"name": backend, "effort": EFFORT}], "baselines": False, "cases": [case]}
    return Suite.model_validate(suite).cells()[0]


@cache
def _training_problem(problem: str, backend: str) -> "bp.Problem":
    from bench_pacvb.runner.splitting import split_cell

    return split_cell(*_cell(problem, backend)).train


def _refusal(problem: str, backend: str) -> str | None:
    from bench_pacvb.core.backend import configure

    try:
        if _problem_class(problem).benchmark is None:
            return f"{problem} names no benchmark case"
        return configure(backend, {}).refusal(_training_problem(problem, backend))
    except Exception:  # a broken plug-in fails again in its own benchmarks, and only there
        return None


def _scores_file(problem: str, backend: str) -> Path:
    """In the directory that asv keeps for the benchmarks that share a `setup_cache`."""
    return Path(quote(f"{problem} {backend}.json", safe=""))


@cache
def _run_and_score(problem: str, backend: str) -> None:
    from bench_pacvb.problems.evaluation import evaluation_of
    from bench_pacvb.runner.execute import run_cell

    record = run_cell(*_cell(problem, backend))
    tracked = evaluation_of(_problem_class(problem)).tracked_scores
    outcome = record.model_dump(mode="json") | {"tracked": tracked}
    _scores_file(problem, backend).write_text(json.dumps(outcome), encoding="utf-8")


def _score(problem: str, backend: str, which: int) -> float:
    if not (file := _scores_file(problem, backend)).exists():
        _run_and_score(problem, backend)
    outcome = json.loads(file.read_text(encoding="utf-8"))
    return tracked_value(outcome, outcome["tracked"][which])


def _prepare_compiled_code(refusals: Refusals, problem: str, backend: str) -> None:
    """The fit that compiles is also the one that is scored, which saves a fit."""
    if refusals[problem, backend] is None:
        _training_problem(problem, backend)
        _run_and_score(problem, backend)


class Fit:
    params = (installed("problems"), installed("backends"))
    param_names = ("problem", "backend")
    number, rounds, warmup_time = 1, 1, 0
    repeat = (1, 9, 0.5)  # at least one timed fit, and up to nine within half a second

    def setup_cache(self) -> Refusals:
        return {pair: _refusal(*pair) for pair in itertools.product(*self.params)}

    def setup(self, refusals: Refusals, problem: str, backend: str) -> None:
        if (reason := refusals[problem, backend]) is not None:
            raise NotImplementedError(reason)  # asv's way to skip

    def time_fit(self, refusals: Refusals, problem: str, backend: str) -> None:
        """A whole fit, after one that has paid for the imports and the compilation."""
        bp.fit(_training_problem(problem, backend), backend, effort=EFFORT)

    time_fit.setup = _prepare_compiled_code  # type: ignore[attr-defined]

    def peakmem_fit(self, refusals: Refusals, problem: str, backend: str) -> None:
        """The peak of a fresh process, with its libraries and its compilation."""
        bp.fit(_training_problem(problem, backend), backend, effort=EFFORT)

    peakmem_fit.setup = ignore_compiled_code_on_disk  # type: ignore[attr-defined]

    @with_unit("risk")
    def track_test_risk(self, refusals: Refusals, problem: str, backend: str) -> float:
        """For a stream, the regret."""
        return _score(problem, backend, 0)

    @with_unit("risk")
    def track_bound(self, refusals: Refusals, problem: str, backend: str) -> float:
        return _score(problem, backend, 1)


class Models(Fit):
    """The two backends that every model has. More would each cost a compilation for each model."""

    params = (list(MODEL_CASES), ["smc", "vb-diagonal"])
    param_names = ("case", "backend")
    peakmem_fit = None  # type: ignore[assignment]  # it would compile each fit again

    def setup_cache(self) -> Refusals:
        """asv shares a cache between the classes that share this method's source line."""
        return super().setup_cache()
