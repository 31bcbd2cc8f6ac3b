"""What a problem or a posterior may add to a record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

#: From checked inputs to their scores.
Predictor = Callable[[np.ndarray], np.ndarray]


#: Fits (checked inputs, labels, seed) without a posterior.
Baseline = Callable[[np.ndarray, np.ndarray, int], Predictor]


@dataclass(frozen=True)
class Assessment:
    """What a problem or a posterior adds to the report.

    Parameters
    ----------
    metrics
        Further columns, by name.
    charts
        For each figure's title, its series by name. The first is the horizontal axis.
    notes
        Sentences to show with the record.

    Examples
    --------
    >>> lines = {"step": [1, 2, 3], "free energy": [9.0, 7.5, 7.4]}
    >>> bp.extend.Assessment({"restarts": 2}, {"Convergence": lines}).metrics
    {'restarts': 2}
    """

    metrics: dict[str, float] = field(default_factory=dict)
    charts: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Assessment") -> "Assessment":
        metrics, charts = self.metrics | other.metrics, self.charts | other.charts
        return Assessment(metrics, charts, self.notes + other.notes)
