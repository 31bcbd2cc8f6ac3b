"""The values in a tooltip, rounded and marked as they are in the tables."""

from collections.abc import Mapping

import pandas as pd

from ..over_seeds import marked

#: What each mark means, for legends and tooltips.
MARKS = {
    "!": "an alarm on some seed",
    "~": "an estimate",
    "≥": "a lower estimate",
    "*": "some seeds only",
    "†": "a constant predictor beats it",
}


def number(value: float) -> str:
    """Three digits, or all those of a large count."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def span(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}"


def scores_of(
    cells: pd.DataFrame, scores: Mapping[str, str], seeds: int, style: str = ".3f"
) -> dict[str, str]:
    """`scores` has a column for each name. `seeds` is how many cells should have a value."""
    return {
        name: marked(cells, score, style, seeds)
        for name, score in scores.items()
        if score in cells and cells[score].count()
    }


def spread_of(values: pd.Series, name: str = "over the seeds") -> dict[str, str]:
    """The lowest and the highest, unless there is only one."""
    return {name: span(values.min(), values.max())} if values.count() > 1 else {}


def alarm_of(cells: pd.DataFrame) -> dict[str, str]:
    """The first alarm, if there is any."""
    return next(({"! alarm": alarms[0]} for alarms in cells["alarms"] if alarms), {})
