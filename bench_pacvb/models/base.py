"""The contract of a model."""

import copy
from collections.abc import Callable
from typing import Self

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
    has_idle_weights
        Set it to True if a fit leaves most of θ at the prior, as a network's does. A prior is then
        informed by a colder fit, and is narrower.
    cells_per_row
        About how many numbers the score of one row takes to compute. It sets the size of blocks.
    wants_intercept
        Set it to False if suites, files and estimators should add no column of ones.
    has_many_outputs
        Set it to True if `dimension` and `scores` follow `outputs`. The model then serves three
        classes or more.
    outputs
        The scores of a row: 1, unless the problem has set it to its number of classes.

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
    has_idle_weights: bool = False
    cells_per_row: int = 1
    wants_intercept: bool = True
    has_many_outputs: bool = False
    outputs: int = 1

    def with_outputs(self, count: int) -> Self:
        """A copy that gives a row so many scores."""
        if count > 1 and not self.has_many_outputs:
            raise ValueError(
                f"The model {type(self).__name__} gives a row one score, but {count} classes need "
                "one each. Choose a model that has_many_outputs, such as the linear one."
            )
        changed = copy.copy(self)
        vars(changed)["outputs"] = count  # it may be a frozen dataclass
        return changed

    def learned_from(self, inputs: np.ndarray) -> Self:
        """This model, or a copy that has taken something from the prepared prior rows.

        No certificate counts those rows, and there may be none. Keep what is learned as a setting,
        so that it is saved.
        """
        return self

    def dimension(self, columns: int) -> int:
        """The length of θ, for inputs with so many columns."""
        raise self._missing("dimension(columns)", "the prior needs")

    def scores(self, theta: Array, inputs: Array) -> Array:
        """In JAX, from θ of shape (draws, d) and inputs (rows, columns) to (draws, rows).

        With several `outputs`, it gives (draws, rows, outputs).
        """
        raise self._missing("scores(theta, inputs)", "every risk and prediction needs")

    def starting_points(self, draws: np.ndarray, seed: Seed) -> np.ndarray:
        """Values of θ for chains to start from, given as many `draws` from the prior."""
        return draws

    def in_one_mode(self, theta: np.ndarray) -> np.ndarray:
        """Draws with the same scores, all on one side of a symmetry, so that their mean is one."""
        return theta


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
