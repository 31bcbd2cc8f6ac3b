"""How good the answers are. Every value is an error, since asv reads a larger one as worse."""

import itertools
from typing import Any

import bench_pacvb as bp
from bench_pacvb.registry import BACKENDS, PROBLEMS

from .common import Results, benchmark_case, tracked_value, with_unit


def _without_value(status: str, reason: object) -> dict[str, Any]:
    return {"status": status, "reason": str(reason), "metrics": {}}


class Scores:
    """Each backend on each problem's benchmark case, scored as in the report."""

    params = (PROBLEMS.names(), BACKENDS.names())
    param_names = ("problem", "backend")

    def setup_cache(self) -> Results:
        return {pair: self._scored(*pair) for pair in itertools.product(*self.params)}

    def _scored(self, problem: str, backend: str) -> dict[str, Any]:
        from bench_pacvb.data.dataset import content_hash
        from bench_pacvb.runner.cell import Cell, Method
        from bench_pacvb.runner.execute import run_cell

        try:
            case, dataset = benchmark_case(problem)
            method = Method(name=backend)
            cell = Cell(case=case, method=method, seed=0, data_hash=content_hash(dataset))
            return run_cell(cell, dataset).model_dump(include={"status", "reason", "metrics"})
        except NotImplementedError as error:
            return _without_value("skipped", error)
        except Exception as error:  # one broken plug-in must not cost the others' values
            return _without_value("failed", error)

    @with_unit("risk")
    def track_test_risk(self, results: Results, problem: str, backend: str) -> float:
        return tracked_value(results[problem, backend], "test_risk")

    @with_unit("risk")
    def track_bound(self, results: Results, problem: str, backend: str) -> float:
        return tracked_value(results[problem, backend], "bound_kl")


class LogZ:
    """|free energy + log Z| where log Z is known: a sampler's error, or the VB gap."""

    params = (
        [
            "breast/classification/zero-one",
            "credit/classification/zero-one",
            "plane/ranking/zero-one",
            "two-columns/factorization/squared",
        ],
        BACKENDS.names(),
    )
    param_names = ("reference", "backend")

    def setup_cache(self) -> Results:
        return {pair: self._error(*pair) for pair in itertools.product(*self.params)}

    def _error(self, name: str, backend: str) -> dict[str, Any]:
        from bench_pacvb.backend import Unsupported
        from bench_pacvb.references import references

        reference = references()[name]
        assert reference.log_z is not None
        try:
            free_energy = bp.fit(reference.build(), backend).free_energy
        except Unsupported as error:
            return _without_value("skipped", error)
        except Exception as error:
            return _without_value("failed", error)
        if free_energy is None:
            return _without_value("skipped", "no reliable estimate of log Z")
        metrics = {"error": abs(free_energy + reference.log_z)}
        return {"status": "ok", "reason": "", "metrics": metrics}

    @with_unit("nats")
    def track_log_z_error(self, results: Results, name: str, backend: str) -> float:
        return tracked_value(results[name, backend], "error")
