"""The cases and the tests for online backends."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._support.numerics import random_stream
from ..core.problem import Problem, problem
from .verdict import Verdict

_STEPS = 200
# Of the regret of a forecaster that never learns.
_LARGEST_REGRET_SHARE = 0.5


class StreamCase(NamedTuple):
    name: str
    inputs: np.ndarray
    labels: np.ndarray
    options: dict[str, Any]
    #: The forecasts of the prior, if there is anything to learn.
    unlearned: np.ndarray | None

    @property
    def problem(self) -> Problem:
        return problem("online", self.inputs, self.labels, **self.options)


@cache
def stream_cases() -> list[StreamCase]:
    rng = random_stream(0, "stream cases")
    inputs = rng.standard_normal((_STEPS, 2))
    labels = (inputs @ [0.6, -0.4] + 0.2 * rng.standard_normal(_STEPS)).clip(-2, 2)
    linear = {"label_range": (-2, 2), "learning_rate": 1.0, "checkpoints": 0}
    # Whichever of two experts leads is wrong next, so following the leader always loses.
    rivals = np.tile([0.0, 1.0], (_STEPS, 1))
    turns = np.concatenate([[0.4], np.arange(1, _STEPS) % 2])
    return [
        StreamCase("online/linear", inputs, labels, linear, np.zeros(_STEPS)),
        StreamCase("online/rivals", rivals, turns, {"label_range": (0, 1), "experts": True}, None),
    ]


def stream_verdicts(case: StreamCase, run: Any, fit: Callable[[Problem], Any]) -> Iterator[Verdict]:
    half = _STEPS // 2
    mirrored = sum(case.options["label_range"]) - case.labels[half:]
    other = fit(case._replace(labels=np.concatenate([case.labels[:half], mirrored])).problem)
    same = np.array_equal(run.forecasts[: half + 1], other.forecasts[: half + 1])
    yield Verdict("no peeking", same, f"later labels changed {'no' if same else 'a'} forecast")
    if case.unlearned is not None:
        excess = run.problem.game().loss(case.unlearned, case.labels).sum() - run.losses.sum()
        detail = f"the regret is {run.regret:.2f}, and {run.regret + excess:.2f} without learning"
        yield Verdict("learns", run.regret <= _LARGEST_REGRET_SHARE * (run.regret + excess), detail)
    if (bound := run.regret_bound) is not None:
        yield Verdict("regret", run.regret <= bound, f"{run.regret:.2f}, bounded by {bound:.2f}")
