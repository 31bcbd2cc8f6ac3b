"""What classification and ranking share: a score ⟨θ,x⟩, two classes and a Gaussian prior."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from .. import checks
from ..data.dataset import Dataset
from ..data.splits import Rows, standardised
from ..numerics import Array
from .base import Problem
from .capabilities import Continuous
from .labels import two_classes
from .margins import LOSSES
from .normal import GaussianPrior
from .tracing import batched


class LinearProblem(Problem, Continuous):
    has_linear_scores = True

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        loss: str = "zero-one",
        lam: float | None = None,
        prior_variance: float = 1.0,
        prior_mean: Any = 0.0,
        classes: Any = None,
    ) -> None:
        self.loss = checks.known_name("loss", loss, LOSSES)
        inputs = checks.finite_array("X", X, ndim=2)
        self._classes, self.positive = two_classes(y, classes)
        checks.same_length(X=len(inputs), y=len(self.positive))
        prior = GaussianPrior(inputs.shape[1], prior_mean, prior_variance)
        super().__init__(prior=prior, size=len(inputs), lam=lam)
        self._store(inputs)

    @abstractmethod
    def _store(self, inputs: np.ndarray) -> None:
        """Keep the inputs in the form that the risk needs."""

    @abstractmethod
    def _risk_in(self, loss: str, theta: Array) -> Array: ...

    @batched
    def risk(self, theta: Array) -> Array:
        return self._risk_in(self.loss, theta)

    @batched
    def certified_risk(self, theta: Array) -> Array:
        return self._risk_in("zero-one", theta)

    def _loss_for(self, certified: bool) -> str:
        return "zero-one" if certified else self.loss

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        table = super().checked_inputs(inputs)
        if table.shape[1] != self.dimension:
            raise ValueError(
                f"X has {table.shape[1]} columns, but the problem has {self.dimension}."
            )
        return table

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return theta @ inputs.T

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self]:
        if isinstance(dataset.inputs, tuple):
            raise ValueError(
                f"{cls.__name__} needs a table, but the data set is a matrix's entries."
            )
        classes, _ = two_classes(dataset.labels, options.get("classes"))
        table = cls._design(standardised(dataset.inputs, rows.prior))
        return cls._on_rows(table, dataset, rows, {**options, "classes": classes})

    @staticmethod
    def _design(table: np.ndarray) -> np.ndarray:
        return table
