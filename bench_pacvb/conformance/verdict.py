"""The outcome of one test, and the error that chance may explain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..posteriors.base import Posterior

#: Fit the case with a seed and an effort.
Fit = Callable[[int, float], Posterior]

#: In standard errors.
SIGMAS = 4.5
#: In nats.
LOG_Z_TOLERANCE = 0.3


class Verdict(NamedTuple):
    claim: str
    #: None if the test was skipped.
    passed: bool | None
    detail: str


def mean_and_error(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
