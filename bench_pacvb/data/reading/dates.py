"""Dates as people write them, and whether rows stand in their order."""

import math
import re

import numpy as np
import pandas as pd
from scipy.special import gammaln

_ISO = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d.*)?)?")
_OTHER = re.compile(
    r"(?P<day>(\d{1,4}|[A-Za-z]{3,9})[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{1,4})"
    r"(,?[ T]\d{1,2}:\d\d.*)?"
)
_DAY_FORMATS = [
    "%Y %m %d",
    *(
        f"{day_and_month} {year}"
        for year in ("%Y", "%y")
        for day_and_month in ("%m %d", "%d %m", "%d %b", "%b %d", "%d %B", "%B %d")
    ),
]
_DATE_SHARE = 0.9
# Rows are in order if chance would put them so less often than this, or if only a few stray.
_CHANCE = 1e-3
_RANK_CORRELATION = 0.99


def readings_as_days(cells: np.ndarray) -> list[np.ndarray]:
    """Days since 1970, in each way that best fits: 01/02/2024 has two. None, if not dates."""
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=object)
    sample = texts[texts != ""][:20]
    if 2 * sum(bool(_ISO.fullmatch(text)) for text in sample) > len(sample):
        readings = [_days(texts, "ISO8601")]
    elif 2 * sum(bool(_OTHER.fullmatch(text)) for text in sample) > len(sample):
        # The time of day is left out: it orders nothing that the day does not.
        days = texts.str.extract(_OTHER)["day"].str.replace(r"[-/., ]+", " ", regex=True)
        readings = [_days(days, form) for form in _DAY_FORMATS]
    else:
        return []
    counts = [np.isfinite(reading[codes]).sum() for reading in readings]
    enough = max(*counts, _DATE_SHARE * (cells != "").sum())
    return [each[codes] for each, count in zip(readings, counts, strict=True) if count >= enough]


def _days(texts: pd.Series, form: str) -> np.ndarray:
    return in_days(pd.to_datetime(texts, format=form, errors="coerce", utc=True))


def in_days(times: pd.Series) -> np.ndarray:
    """Durations, or dates since 1970."""
    if times.dtype.kind != "m":
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (times / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)


def are_in_order(times: np.ndarray) -> bool:
    """Rising or falling, beyond chance."""
    times = times[~np.isnan(times)]
    ties = np.unique(times, return_counts=True)[1]
    if gammaln(len(times) + 1) - gammaln(ties + 1).sum() < math.log(2 / _CHANCE):
        return False
    ranks = pd.Series(times).rank().to_numpy()
    rising, falling = (np.corrcoef(each, np.sort(ranks))[0, 1] for each in (ranks, ranks[::-1]))
    return bool(max(abs(rising), falling) > _RANK_CORRELATION)
