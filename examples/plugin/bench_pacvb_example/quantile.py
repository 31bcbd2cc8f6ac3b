"""A problem: linear quantile regression."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

import bench_pacvb as bp


class Quantile(bp.Problem, bp.Continuous):
    """Linear quantile regression, with the pinball loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "synthetic-regression",
        "data_options": {"rows": 250, "features": 3, "nonzero": 3},
    }

    def __init__(self, X: Any, y: Any, *, level: float = 0.5, lam: float | None = None) -> None:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}.")
        self.inputs, self.labels = np.array(X, dtype=float), np.array(y, dtype=float)
        self.level = float(level)
        super().__init__(prior=bp.GaussianPrior(self.inputs.shape[1]), size=len(y), lam=lam)

    def _losses(self, theta: Any) -> Any:
        """Plain operators serve both NumPy arrays and JAX's traced ones."""
        residuals = self.labels - theta @ self.inputs.T
        return abs(residuals) / 2 + (self.level - 0.5) * residuals

    def risk(self, theta: Any) -> Any:
        return self._losses(theta).mean(axis=-1)

    def certified_risk(self, theta: Any) -> Any:
        return self._losses(theta).clip(max=1).mean(axis=-1)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return theta @ inputs.T

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        """For `bp.save`: the arguments of a problem that predicts alike."""
        return np.zeros((1, self.dimension)), [0.0], {"level": self.level}

    @classmethod
    def check_case(cls) -> "Quantile":
        rng = np.random.default_rng(0)
        X = rng.normal(size=(40, 2))
        return cls(X, X[:, 0] + rng.normal(size=40), level=0.8)
