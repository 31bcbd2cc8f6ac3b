"""A posterior's θ as named coefficients: a table with intervals, and draws for ArviZ."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from .._support.extras import from_extra
from ..distributions.low_rank import AnyNormal, LowRankNormal


class Coefficients(NamedTuple):
    """The coefficients in the user's units are matrix @ θ + offset. The matrix may be sparse."""

    names: Sequence[str]
    matrix: Any
    offset: np.ndarray | float

    @classmethod
    def plain(cls, names: Sequence[str]) -> "Coefficients":
        return cls(names, sparse.eye_array(len(names), format="csr"), 0.0)

    def for_each_class(self, classes: Sequence[Any]) -> "Coefficients":
        """Where θ holds these coefficients for one class after another."""
        names = [f"{label}: {name}" for label in classes for name in self.names]
        matrix = sparse.kron(sparse.eye_array(len(classes)), self.matrix, format="csr")
        offset = np.tile(np.broadcast_to(self.offset, len(self.names)), len(classes))
        return Coefficients(names, matrix, offset)

    def at(self, theta: np.ndarray) -> np.ndarray:
        """For one θ, or for each row."""
        return (self.matrix @ theta.T).T + self.offset

    def of_normal(self, normal: AnyNormal, level: float) -> pd.DataFrame:
        if isinstance(normal, LowRankNormal):
            shared = ((self.matrix @ normal.directions) ** 2).sum(axis=1)
            variances = self.matrix**2 @ normal.deviations**2 + shared
        elif normal.is_diagonal:
            variances = self.matrix**2 @ normal.variances
        else:
            variances = ((self.matrix @ normal.covariance_factor) ** 2).sum(axis=1)
        mean, deviation = self.at(normal.mean), np.sqrt(variances)
        reach = ndtri((1 + level) / 2) * deviation
        return self.table(mean, deviation, mean - reach, mean + reach)

    def of_points(self, theta: np.ndarray, weights: np.ndarray, level: float) -> pd.DataFrame:
        values, tails = self.at(theta), [(1 - level) / 2, (1 + level) / 2]
        mean = weights @ values
        ends = np.quantile(values, tails, axis=0, weights=weights, method="inverted_cdf")
        return self.table(mean, np.sqrt(weights @ (values - mean) ** 2), *ends)

    def table(self, *columns: np.ndarray) -> pd.DataFrame:
        cells = dict(zip(("mean", "sd", "low", "high"), columns, strict=True))
        return pd.DataFrame(cells, index=pd.Index(self.names, name="coefficient"))

    def for_arviz(self, chains: np.ndarray) -> Any:
        """From θ of shape (chains, draws, d)."""
        from_dict = from_extra("arviz_base", "arviz", "to_arviz").from_dict
        values = self.at(chains.reshape(-1, chains.shape[-1])).reshape(*chains.shape[:2], -1)
        return from_dict(
            {"posterior": {"theta": values}},
            coords={"coefficient": list(self.names)},
            dims={"theta": ["coefficient"]},
        )
