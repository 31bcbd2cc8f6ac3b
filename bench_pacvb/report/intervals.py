"""Confidence intervals over seeds: for a mean whose splits overlap, and for a ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2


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
    return Interval(mean, float(stats.t.isf(_TAIL, count - 1) * math.sqrt(variance)))


class Ratio(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan

    def __str__(self) -> str:
        interval = "" if math.isnan(self.low) else f" [{plain(self.low)}, {plain(self.high)}]"
        return plain(self.value) + interval


def plain(value: float, digits: int = 3) -> str:
    """Rounded, with no exponent for a large number."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def ratio_of(upper: pd.Series, lower: pd.Series) -> Ratio:
    """Of geometric means, with Welch's interval on the logarithms."""
    above, below = np.log(upper.to_numpy()), np.log(lower.to_numpy())
    value = math.exp(above.mean() - below.mean())
    if min(len(above), len(below)) < 2 or not (np.ptp(above) or np.ptp(below)):
        return Ratio(value)
    shares = np.array([logs.var(ddof=1) / len(logs) for logs in (above, below)])
    freedom = shares.sum() ** 2 / (shares**2 / [len(above) - 1, len(below) - 1]).sum()
    spread = math.exp(stats.t.isf(_TAIL, freedom) * math.sqrt(shares.sum()))
    return Ratio(value, value / spread, value * spread)


def paired_ratio(upper: pd.Series, lower: pd.Series) -> Ratio:
    """For two measurements from each seed. Against a constant, Welch's interval is Student's."""
    return ratio_of(upper / lower, pd.Series([1.0, 1.0]))


def cost(cells: pd.DataFrame) -> float:
    return (cells["log_z_error"] ** 2).mean() * cells["cpu_time"].mean()


def cost_ratio(upper: pd.DataFrame, lower: pd.DataFrame) -> Ratio:
    """The interval is that of a ratio of mean squares of normal errors. Times vary far less."""
    value = cost(upper) / cost(lower)
    low, high = value / stats.f.isf([_TAIL, 1 - _TAIL], len(upper), len(lower))
    return Ratio(value, low, high)
