"""Regression: the prediction is `centre` plus the model's score."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ..._support import checks
from ..._support.sparse_tables import finite_table
from ...core.table_capabilities import SquareTable, SummedSquares
from ...losses.clipped import Clipped
from ...losses.squared import Squared
from ...models.single_index import SingleIndex
from ...outputs.numbers import Numbers
from ...posteriors.base import Posterior
from ...posteriors.gaussian import Gaussian
from ..assembly.least_squares import LeastSquares
from ..assembly.problem import Assembled, Choice


class Regression(Assembled):
    """Regression, by default linear with the squared loss and a Gaussian prior.

    The prediction is `centre` plus the model's score.

    Parameters
    ----------
    X
        A table with a row for each example: an array, a DataFrame or a SciPy sparse matrix.
    y
        The labels, which are numbers.
    model
        A name such as "kernel", an instance such as `bp.Network()`, or a dict of name and settings.
    loss
        The loss to fit: "squared", "clipped" (the certified loss itself), or your own.
    prior
        "gaussian", "sparse" (Student's t with 3 degrees of freedom), or your own.
    lam
        λ. The risk is a mean, so λ is on the scale of the number of examples, which is its default.
    prior_variance
        The v of the Gaussian prior N(mean, v·I). By default it is 1.
    prior_mean
        The mean of that prior, as a number or a vector. By default it is 0.
    tau
        The τ of the sparse prior Π (2τ³/π)(τ² + θⱼ²)⁻². By default it is 0.1.
    centre
        A constant that is added to every prediction. It must be fixed in advance.
    label_range
        The (low, high) of the labels, known in advance. A certificate needs it.
    groups
        An id for each row. Rows with one id belong together, and the group is then the example.
    """

    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "synthetic-regression",
        "data_options": {"rows": 250, "features": 10, "nonzero": 2, "clip": 6.0},
        "options": {"prior": "sparse"},
        "lam_per_example": 0.5,
    }

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        model: Choice = "linear",
        loss: Choice = "squared",
        prior: Choice = "gaussian",
        lam: float | None = None,
        prior_variance: float | None = None,
        prior_mean: Any = None,
        tau: float | None = None,
        centre: float = 0.0,
        label_range: tuple[float, float] | None = None,
        groups: Any = None,
    ) -> None:
        centre, inputs = checks.finite_number("centre", centre), finite_table("X", X)
        self.output = Numbers(label_range, centre)
        options = {"prior_mean": prior_mean, "prior_variance": prior_variance, "tau": tau}
        super().__init__(
            inputs, y, model, loss, prior, options, lam=lam, groups=groups, centre=centre
        )

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Self]:
        """The loss without its clipping."""
        if isinstance(self.loss, Clipped):
            twin = self.with_lam(self.lam / self.loss.width**2)
            yield twin._changed(fitted=self._in_loss(Squared()))

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        metrics = super().prediction_metrics(scores)
        if isinstance(self.model, SingleIndex):  # as its literature reports it
            metrics["test_mse"] = metrics["test_rmse"] ** 2
        return metrics

    def square_table(self) -> SquareTable:
        assert isinstance(self.fitted, LeastSquares)
        return SquareTable(self.fitted.few_inputs, self.fitted.few_targets)

    def withholds(self, capability: object) -> str | None:
        if capability is SummedSquares and not isinstance(self.fitted, LeastSquares):
            return "this is not the squared loss of a linear model"
        return super().withholds(capability)

    @property
    def has_gaussian_posterior(self) -> bool:
        return isinstance(self.fitted, LeastSquares) and self._has_normal_prior

    def _why_unsolvable(self) -> str | None:
        return None if self.has_gaussian_posterior else super()._why_unsolvable()

    def solve(self) -> Posterior:
        if not isinstance(self.fitted, LeastSquares):
            return super().solve()
        return Gaussian.from_normal(self, self.fitted.posterior(self.prior, self.lam))

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        inputs, labels, options = super().without_examples()
        return inputs, labels, options | {"centre": self.centre}
