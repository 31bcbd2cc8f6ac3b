"""The Gauss-Newton curvature of a mean loss: the loss's Hessian, carried back to θ by the model."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.numerics import Array, block_length, full_precision, padded
from .own_draws import LossOnRows


def gauss_newton_terms(
    kernel: LossOnRows, theta: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """See `Curved`. An example gives a term for each of its scores."""
    size, outputs = len(kernel.targets), kernel.model.outputs
    shares = np.full(size, 1 / size) if kernel.shares is None else kernel.shares
    length = min(size, block_length(outputs * (len(theta) + kernel.model.cells_per_row)))
    with full_precision():
        placed = jax.device_put(kernel)
    for start in range(0, size, length):
        chosen = np.arange(start, min(start + length, size))
        with full_precision():
            derivatives = _derivatives(placed, theta, padded(chosen, length))
        slopes, hessians = (np.asarray(each)[: len(chosen)] for each in derivatives)
        bends, axes = np.linalg.eigh(hessians)
        yield (axes.mT @ slopes).reshape(-1, len(theta)), (shares[chosen, None] * bends).ravel()


@jax.jit
def _derivatives(kernel: LossOnRows, theta: Array, rows: Array) -> tuple[Array, Array]:
    """For each row, the Jacobian of its scores in θ, and the Hessian of its loss in its scores."""

    def scores(theta: Array, inputs: Array) -> Array:
        return kernel.centre + kernel.model.scores(theta[None], inputs[None]).ravel()

    def loss(scores: Array, target: Array) -> Array:
        shaped = scores[None] if kernel.model.outputs == 1 else scores[None, None]
        return kernel.loss.value(shaped, target[None]).sum()

    def of_row(inputs: Array, target: Array) -> tuple[Array, Array]:
        return jax.jacrev(scores)(theta, inputs), jax.hessian(loss)(scores(theta, inputs), target)

    return jax.vmap(of_row)(jnp.asarray(kernel.inputs)[rows], jnp.asarray(kernel.targets)[rows])
