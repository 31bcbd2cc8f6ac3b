"""A user's own function in JAX, such as a Flax or an Equinox network."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from .._support import checks
from .._support.constants import TracedAfresh, is_bundled
from .._support.numerics import Array, blocks, full_precision, padded
from .._support.tracing import Traceable
from .base import Model, register_model

# Nothing is known of a function's temporaries. Those of a small convolutional network are so many.
_MOST_CELLS_PER_ROW = 4096
_MOST_CELLS_AT_ONCE = 2**22


@register_model("function")
class Function(Model):
    """The scores `apply(params, X)`, with θ as the numbers in `params`.

    θ is the parameters as they are, so the prior is on their own scale. Divide each layer by the
    square root of its number of inputs in `apply`, or give the problem a `prior_variance`.

    Parameters
    ----------
    apply
        In JAX, from parameters and rows of inputs to a score for each row, or to one for each row
        and class. It must score each row by itself, with nothing random.
    params
        Any pytree. Its floats and arrays of floats give θ its shape, and their values are not used.
        Other leaves reach `apply` unchanged.

    Examples
    --------
    >>> model = bp.Function(lambda p, X: X @ p["w"] + p["b"], {"w": np.zeros(2), "b": 0.0})
    >>> problem = bp.problem("regression", np.eye(2), [3.0, 4.0], model=model)
    >>> float(problem.risk(model.theta_of({"w": np.array([2.0, 3.0]), "b": 1.0})))
    0.0
    """

    has_symmetries = has_many_outputs = has_idle_weights = True
    wants_intercept = False

    def __init__(self, apply: Callable[[Any, Array], Array], params: Any) -> None:
        if not callable(apply):
            raise ValueError(f"apply must be a function of (params, X), not {apply!r}.")
        leaves, self.structure = jax.tree.flatten(params)
        self.code = TracedAfresh(apply)
        self.shapes = tuple(np.shape(leaf) for leaf in leaves if _is_fitted(leaf))
        #: None where a leaf comes from θ.
        self.fixed_leaves = tuple(None if _is_fitted(leaf) else leaf for leaf in leaves)
        if self.dimension(0) == 0:
            raise ValueError("params has no float or array of floats, so there is nothing to fit.")

    @property
    def apply(self) -> Callable[[Any, Array], Array]:
        return self.code.function

    @property
    def params(self) -> Any:
        """The pytree, with zeros for θ."""
        return self.params_at(np.zeros(self.dimension(0)))

    @property
    def cells_per_row(self) -> int:  # type: ignore[override]
        return min(self.dimension(0), _MOST_CELLS_PER_ROW)

    def dimension(self, columns: int) -> int:
        return sum(int(np.prod(shape)) for shape in self.shapes)

    def params_at(self, theta: Array) -> Any:
        """The parameters that one θ stands for, to use in your own code.

        Parameters
        ----------
        theta
            Of shape (d,), such as the `theta` of `posterior.draw()`.

        Returns
        -------
        pytree
            Like `params`.
        """
        checks.same_length(theta=len(theta), params=self.dimension(0))
        with full_precision():
            _, unravel = ravel_pytree([np.zeros(shape, theta.dtype) for shape in self.shapes])
            arrays = unravel(theta)
        # Outside `full_precision`, JAX could not go on with an array of its own in float64.
        fitted = iter(map(np.asarray, arrays) if isinstance(theta, np.ndarray) else arrays)
        leaves = [next(fitted) if leaf is None else leaf for leaf in self.fixed_leaves]
        return jax.tree.unflatten(self.structure, leaves)

    def theta_of(self, params: Any) -> np.ndarray:
        """The θ of some parameters, such as those trained on other rows, for `prior_mean`.

        Parameters
        ----------
        params
            A pytree like the one that this model was given.

        Returns
        -------
        numpy.ndarray
            Of shape (d,).
        """
        fitted = [leaf for leaf in jax.tree.leaves(params) if _is_fitted(leaf)]
        if (shapes := tuple(map(np.shape, fitted))) != self.shapes:
            raise ValueError(f"params must have the shapes {self.shapes}, not {shapes}.")
        return np.concatenate([np.ravel(leaf) for leaf in fitted], dtype=np.float64)

    def scores(self, theta: Array, inputs: Array) -> Array:
        if isinstance(theta, jax.core.Tracer):
            # A loop, since a convolution with a batch of kernels is far slower than each by itself.
            rows = jax.numpy.asarray(inputs, theta.dtype)
            return jax.lax.map(lambda one: self._in_blocks(one, rows), theta)
        parts = blocks(len(inputs), self.cells_per_row)
        with full_precision():
            owner = jax.device_put(_OnColumns(self, inputs.shape[1]))
            scores = [
                _compiled_scores(owner, theta, padded(inputs[at], parts[0].stop)) for at in parts
            ]
            return np.concatenate(scores, axis=1)[:, : len(inputs)]

    def _in_blocks(self, theta: Array, inputs: Array) -> Array:
        """A gradient computes each block again, since all the rows' temporaries take gigabytes."""
        length = _MOST_CELLS_AT_ONCE // self.cells_per_row
        if len(inputs) <= length:
            return self._of_one(theta, inputs)
        of_row = jax.checkpoint(lambda row: self._of_one(theta, row[None])[0])
        return jax.lax.map(of_row, inputs, batch_size=length)

    def _of_one(self, theta: Array, inputs: Array) -> Array:
        scores, rows = self.apply(self.params_at(theta), inputs), len(inputs)
        allowed = [(rows, self.outputs)] if self.outputs > 1 else [(rows,), (rows, 1), (rows, 2)]
        if np.shape(scores) not in allowed:
            raise ValueError(
                f"For {rows} rows, apply must give the shape {allowed[0]}, not {np.shape(scores)}."
            )
        if self.outputs > 1:
            return scores
        return scores[:, 1] - scores[:, 0] if scores.shape == (rows, 2) else scores.reshape(rows)


class _OnColumns(Traceable):
    """A model whose compiled code is keyed by a fresh trace, since `apply` may read a global."""

    def __init__(self, model: Function, columns: int) -> None:
        self.model, self.columns = model, columns

    def on_blank_rows(self, theta: Array) -> Array:
        return self.model.scores(theta, theta[0, 0] * np.ones((3, self.columns)))

    def _programs(self) -> list[tuple[str, tuple[int, ...]]]:
        return [("on_blank_rows", (1, self.model.dimension(self.columns)))]


def is_users(model: Model) -> bool:
    """Nothing is known of what such a model's code reads."""
    return isinstance(model, Function) or not is_bundled(type(model))


def _is_fitted(leaf: object) -> bool:
    is_array = isinstance(leaf, np.ndarray | np.generic | jax.Array)
    return isinstance(leaf, float) or (is_array and jax.numpy.issubdtype(leaf.dtype, np.floating))  # type: ignore[attr-defined]


@jax.jit
def _compiled_scores(owner: _OnColumns, theta: Array, inputs: Array) -> Array:
    return owner.model.scores(theta, inputs)
