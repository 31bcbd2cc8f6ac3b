"""Confidence intervals for a mean over seeds whose splits overlap."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.95


class Interval(NamedTuple):
    mean: float
    #: None where the seeds cannot tell: there is one, or they share their split.
    margin: float | None

    @property
    def sign(self) -> int | None:
        """1 or −1 if all of it lies above or below zero, and 0 if it holds zero."""
        if self.margin is None:
            return None
        return 0 if abs(self.mean) <= self.margin else int(np.sign(self.mean))


def mean_interval(values: Sequence[float], overlap: float) -> Interval:
    """`overlap` is the correlation between two seeds' values: 0 for fresh data, 1 for one split.

    Two random parts that each hold a share ρ of the rows give means with correlation ρ. The
    variance of the mean over J seeds is then s²(1/J + ρ/(1 − ρ)), as in Nadeau and Bengio (2003).
    """
    count, mean = len(values), float(np.mean(values))
    if count < 2 or overlap >= 1:
        return Interval(mean, None)
    variance = np.var(values, ddof=1) * (1 / count + overlap / (1 - overlap))
    return Interval(mean, float(stats.t.ppf((1 + LEVEL) / 2, count - 1) * math.sqrt(variance)))
