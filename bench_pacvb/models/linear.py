"""The score ⟨θ,x⟩."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse

from .._support.magnitudes import over_powers_of_two, row_exponents
from .._support.numerics import Array
from .base import Model, register_model

_LEAST_SCORE = np.finfo(np.float64).tiny


@register_model("linear")
class Linear(Model):
    """The score ⟨θ,x⟩. With many classes, θ holds the coefficients of one class after another."""

    has_many_outputs = True

    def dimension(self, columns: int) -> int:
        return columns * self.outputs

    def scores(self, theta: Array, inputs: Array) -> Array:
        """In a prediction, a score that underflows keeps its sign."""
        if self.outputs > 1:
            by_class = theta.reshape(-1, inputs.shape[1]) @ inputs.T
            return by_class.reshape(len(theta), self.outputs, inputs.shape[0]).swapaxes(1, 2)
        is_on_host = isinstance(inputs, np.ndarray) or issparse(inputs)
        if not (isinstance(theta, np.ndarray) and is_on_host):
            return theta @ inputs.T
        exponents = np.minimum(row_exponents(inputs), 0)
        if not exponents.any():
            return theta @ inputs.T
        scores = theta @ over_powers_of_two(inputs, exponents).T
        return np.sign(scores) * np.maximum(np.ldexp(np.abs(scores), exponents), _LEAST_SCORE)

    def score_moments(
        self,
        mean: Array,
        variance: Array,
        inputs: Array,
        noise: Callable[[tuple[int, ...]], Array],
        mix: Array | None = None,
    ) -> tuple[Array, Array]:
        """Of each row's scores, which are independent normals if the coordinates of θ are.

        With `mix`, of shape (count, rows), each row's mean is its own combination of `count` means.
        """
        variances = self.scores(variance[None], inputs * inputs)[0]
        if mix is None:
            return self.scores(mean[None], inputs)[0], variances
        return np.einsum("kr,kr...->r...", mix, self.scores(mean, inputs)), variances
