"""The contract of a model."""

from collections.abc import Callable

import numpy as np

from .._support.numerics import Array, Seed
from ..core.parts import Part, Parts
from ..core.registry import T


class Model(Part):
    """How θ turns a row of inputs into a score, in classification and regression.

    A subclass defines `dimension` and `scores`. Its settings are the keywords of its constructor,
    kept as attributes of the same names, as in a dataclass. A saved posterior stores them.

    Attributes
    ----------
    has_symmetries
        Set it to True if coordinates of θ can be swapped or flipped with no change to a score.
        Chains are then judged by their predictions, and no coordinate gets an interval.
    cells_per_row
        About how many numbers the score of one row takes to compute. It sets the size of blocks.

    Examples
    --------
    >>> class Saturating(bp.extend.Model):
    ...     def dimension(self, columns):
    ...         return columns
    ...
    ...     def scores(self, theta, inputs):
    ...         linear = theta @ inputs.T
    ...         return linear / (1 + abs(linear))
    >>> problem = bp.problem("regression", [[1.0], [3.0]], [0.5, 0.75], model=Saturating())
    >>> float(problem.risk([1.0]))
    0.0
    """

    has_symmetries: bool = False
    cells_per_row: int = 1

    def dimension(self, columns: int) -> int:
        """The length of θ, for inputs with so many columns."""
        raise self._missing("dimension(columns)", "the prior needs")

    def scores(self, theta: Array, inputs: Array) -> Array:
        """In JAX, from θ of shape (draws, d) and inputs (rows, columns) to (draws, rows)."""
        raise self._missing("scores(theta, inputs)", "every risk and prediction needs")

    def starting_points(self, draws: np.ndarray, seed: Seed) -> np.ndarray:
        """Values of θ for chains to start from, given as many `draws` from the prior."""
        return draws


MODELS = Parts("model", "bench_pacvb.models", Model)


def register_model(name: str) -> Callable[[T], T]:
    """Name a subclass of `Model`, for `model=`, suite files and saving.

    Parameters
    ----------
    name
        What users will call it. A package gives it in the entry points `bench_pacvb.models`.

    Returns
    -------
    callable
        A decorator of the class.

    Examples
    --------
    >>> @bp.register_model("level")
    ... class Level(bp.extend.Model):
    ...     def dimension(self, columns):
    ...         return 1
    ...
    ...     def scores(self, theta, inputs):
    ...         return theta + 0 * inputs[:, 0]
    >>> bp.problem("regression", np.ones((5, 3)), np.arange(5), model="level").dimension
    1
    """
    return MODELS.decorator(name)
