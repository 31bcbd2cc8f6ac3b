"""The cases that backends are tracked on, and which backends can work on each."""

from functools import cache
from typing import TYPE_CHECKING, Any

import bench_pacvb as bp

from .common import installed

if TYPE_CHECKING:
    from bench_pacvb.references import Reference
    from bench_pacvb.runner.splitting import Split

#: By case and backend: why the pair cannot work, or None.
Refusals = dict[tuple[str, str], str | None]
_DIGITS = {"data": "digit-images", "test_fraction": 0.8, "options": {"loss": "cross-entropy"}}
_FUNCTION = "classification/function"
#: Under each problem's name, those of its models that its own benchmark case does not reach.
MODEL_CASES: dict[str, dict[str, Any]] = {
    "classification/many-classes": _DIGITS,
    "classification/kernel": {
        "data": "ringnorm",
        "data_options": {"rows": 1000},
        "model": {"name": "kernel", "centres": 20},
    },
    "classification/network": _DIGITS | {"model": {"name": "network", "hidden": [8]}},
    _FUNCTION: {"data": "breast", "options": {"loss": "cross-entropy"}},
    "regression/single-index": {
        "data": "synthetic-single-index",
        "model": "single-index",
        "lam_per_example": 4.0,
    },
}
#: Cases whose log Z is known.
REFERENCES = [
    "credit/classification/zero-one",
    "plane/ranking/hinge",
    "two-columns/factorization/squared",
]


def problem_class(case: str) -> "type[bp.Problem]":
    from bench_pacvb.core.problem import PROBLEMS

    return PROBLEMS.get(_problem_name(case))


def _problem_name(case: str) -> str:
    return case.partition("/")[0] if case in MODEL_CASES else case


@cache
def split_of(case: str) -> "Split":
    """Of a model's case, or of the benchmark case of the problem with this name."""
    from bench_pacvb.runner.splitting import split_cell
    from bench_pacvb.runner.suite import Suite

    keys = MODEL_CASES.get(case) or problem_class(case).benchmark or {}
    # A suite must name a backend, but the split is the same for all.
    suite = {"backends": ["exact"], "cases": [{"problem": _problem_name(case), **keys}]}
    cell, dataset = Suite.model_validate(suite | {"baselines": False}).cells()[0]
    if case == _FUNCTION:  # a suite holds no code
        options = {"model": _small_network(columns=dataset.inputs.shape[1])}
        cell = cell.model_copy(
            update={"method": cell.method.model_copy(update={"options": options})}
        )
    return split_cell(cell, dataset)


def _small_network(columns: int, width: int = 4) -> "bp.Function":
    import jax.numpy as jnp
    import numpy as np

    def scores(params: Any, inputs: Any) -> Any:
        return jnp.tanh(inputs @ params["inner"] / columns**0.5) @ params["outer"]

    return bp.Function(scores, {"inner": np.zeros((columns, width)), "outer": np.zeros(width)})


def reference(name: str) -> "Reference":
    from bench_pacvb.references import references

    return references()[name]


@cache
def training_problem(case: str) -> "bp.Problem":
    return reference(case).build() if case in REFERENCES else split_of(case).train


def _refusal(case: str, backend: str) -> str | None:
    from bench_pacvb.core.backend import configure

    try:
        if case not in REFERENCES and problem_class(case).benchmark is None:
            return f"{case} names no benchmark case"
        return configure(backend, {}).refusal(training_problem(case))
    except Exception:  # a broken plug-in fails again in its own benchmarks, and only there
        return None


class OnPairs:
    """Benchmarks of a case and a backend. A pair that cannot work is skipped before JAX loads."""

    def setup_cache(self) -> Refusals:
        """asv runs this once for all the subclasses, and gives them one working directory."""
        cases = [*installed("problems"), *MODEL_CASES, *REFERENCES]
        backends = installed("backends")
        return {(case, backend): _refusal(case, backend) for case in cases for backend in backends}

    def setup(self, refusals: Refusals, case: str, backend: str) -> None:
        if (reason := refusals[case, backend]) is not None:
            raise NotImplementedError(reason)  # asv's way to skip
