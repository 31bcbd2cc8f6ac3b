"""What a distribution over θ gives without any example: draws, summaries and predictions."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._support import checks
from .._support.numerics import blocks, random_stream
from .._support.sparse_tables import row_count
from ..core.problem import Problem
from ..data.coefficients import Coefficients
from ..distributions.normal import Normal
from ..models.function import Function
from .guards import checked_scores, checked_shape, fitted_array, refuse_not_finite

# It is traced afresh for each block, and bounds its own temporaries.
_LONGER_BLOCKS_OF_A_FUNCTION = 16


class RandomPredictor:
    """All of it follows from `random_draws`. A subclass overrides what it knows in closed form."""

    problem: Problem
    #: From θ to the user's own coefficients, if the features were prepared.
    units: Coefficients | None = None
    _stand_in_draws = 2000
    _is_mean_of_points = False

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws of θ, made with `rng` alone. Every subclass defines this.

        Parameters
        ----------
        count
            How many.
        rng
            The only source of randomness.

        Returns
        -------
        numpy.ndarray
            Of shape (count, d).
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define random_draws(count, rng). Its risk, its "
            "predictions and `sample` all need draws."
        )

    def _draws(self, count: int, seed: int, purpose: str) -> np.ndarray:
        name, shape = f"{type(self).__name__}.random_draws", (count, self.problem.dimension)
        draws = checked_shape(name, self.random_draws(count, random_stream(seed, purpose)), shape)
        refuse_not_finite("draws", draws)
        return draws

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent draws of θ.

        Parameters
        ----------
        count, seed
            How many, and which: the same seed gives the same draws.

        Returns
        -------
        numpy.ndarray
            Of shape (count, d).

        Examples
        --------
        >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
        >>> bp.fit(problem, "exact").sample(5, seed=1).shape
        (5, 2)
        """
        seed = checks.whole_number("seed", seed, least=0)
        return self._draws(checks.whole_number("count", count), seed, "posterior")

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        """Weighted points that stand for the distribution."""
        count = self._stand_in_draws
        return self.sample(count), np.full(count, 1 / count)

    def with_stand_in_draws(self, count: int) -> Self:
        """A copy that takes at least so many draws for whatever it has no closed form of."""
        finer = copy.copy(self)
        finer._stand_in_draws = max(count, self._stand_in_draws)
        if self._is_mean_of_points:
            vars(finer).pop("mean", None)
        return finer

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Weighted points that need only get mean scores and votes right."""
        return self._support()

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of θ. A subclass that knows it sets `self.mean`."""
        theta, weights = self.weighted_points()
        self._is_mean_of_points = True
        return fitted_array("mean", weights @ theta)

    def mean_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The mean of a batched function of θ; from draws, unless the posterior is on points."""
        theta, weights = self._support()
        return _weighted_mean(weights, function(theta))

    def as_normal(self) -> Normal:
        """A normal with the same moments, for another fit to start from."""
        return Normal.from_draws(*self._support())

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A table of the coefficients, by name and in the user's units.

        The intervals are the posterior's, and have no frequentist guarantee. Under the zero-one
        loss, the common scale of the coefficients is arbitrary.

        Parameters
        ----------
        level
            The posterior probability of each central interval.

        Returns
        -------
        pandas.DataFrame
            A row a coefficient, with the columns `mean`, `sd`, `low` and `high`.

        Examples
        --------
        >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
        >>> list(bp.fit(problem, "exact").summary(level=0.9))
        ['mean', 'sd', 'low', 'high']
        """
        if self.problem.has_symmetries:
            raise ValueError(
                "The coordinates of this problem's θ can be swapped or flipped with no change to a "
                "prediction, so they have no intervals. Summarise predictions instead."
            )
        return self._summary(checks.fraction("level", level))

    def _summary(self, level: float) -> pd.DataFrame:
        return self._coefficients.of_points(*self._support(), level)

    def to_arviz(self, draws: int = 4000, seed: int = 0) -> Any:
        """Draws of the coefficients of `summary`, for ArviZ. It needs the extra `arviz`.

        Parameters
        ----------
        draws, seed
            For `sample`. Markov chains are given as they ran instead.

        Returns
        -------
        xarray.DataTree
            Its `posterior` has `theta`, along `chain`, `draw` and `coefficient`.

        Examples
        --------
        >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
        >>> bp.fit(problem, "exact").to_arviz(draws=100).posterior["theta"].shape
        (1, 100, 2)
        """
        return self._coefficients.for_arviz(self.sample(draws, seed)[None])

    @property
    def _coefficients(self) -> Coefficients:
        if self.units is not None:
            return self.units
        problem = self.problem
        names, dimension = list(problem.labelling.columns), problem.dimension
        if problem.has_linear_scores and self._has_many_classes:
            classes = np.asarray(problem.classes).tolist()
            names = names or [f"x[{j}]" for j in range(dimension // len(classes))]
            return Coefficients.plain(names).for_each_class(classes)
        is_named = problem.has_linear_scores and len(names) == dimension
        return Coefficients.plain(names if is_named else [f"theta[{j}]" for j in range(dimension)])

    def decision_function(self, X: Any) -> np.ndarray:
        """The posterior mean of the score.

        Parameters
        ----------
        X
            New inputs, in the form of the problem's own.

        Returns
        -------
        numpy.ndarray
            A score for each, or a row of scores if the problem has several outputs.

        Examples
        --------
        >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
        >>> bp.Gaussian(problem, [2.0], 1.0).decision_function([[0.5]])
        array([1.])
        """
        inputs = self._inputs(X)
        if self._scores_at_mean:
            return checked_scores(self.problem, self.mean[None], inputs)[0]
        return self._averaged(inputs, lambda scores: scores)

    def predict(self, X: Any) -> np.ndarray:
        """The class that the mean scores predict; or the mean score, within any label range.

        Parameters
        ----------
        X
            New inputs, in the form of the problem's own.

        Returns
        -------
        numpy.ndarray
            A prediction for each.

        Examples
        --------
        >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
        >>> bp.Gaussian(problem, [2.0], 1.0).predict([[0.5], [-3.0]]).tolist()
        ['yes', 'no']
        """
        return self.problem.predictions(self.decision_function(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The shares of the posterior that vote for each class.

        Parameters
        ----------
        X
            New inputs, in the form of the problem's own.

        Returns
        -------
        numpy.ndarray
            A row for each, with a column for each of `problem.classes`.

        Examples
        --------
        >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
        >>> bp.Gaussian(problem, [2.0], 1.0).predict_proba([[0.5]]).round(3)
        array([[0.023, 0.977]])
        """
        if self.problem.classes is None:
            raise ValueError("This problem does not predict classes: use decision_function.")
        if self._has_many_classes:
            return self._averaged(self._inputs(X), _votes).clip(0, 1)
        share = self.positive_share(X)
        if share.ndim > 1:
            raise ValueError(
                f"predict_proba needs one score an example, and {type(self.problem).__name__} "
                f"gives scores of shape {share.shape[1:]}: use decision_function."
            )
        return np.column_stack([1 - share, share])

    def positive_share(self, X: Any) -> np.ndarray:
        """The posterior probability of a score that is not negative."""
        if self._has_many_classes:
            raise ValueError("Of more than two classes, none is positive: use predict_proba.")
        return self._averaged(self._inputs(X), lambda scores: scores >= 0).clip(0, 1)

    def mean_clipped_score(self, X: Any, low: float, high: float) -> np.ndarray:
        """The posterior mean of the score, which is clipped before it is averaged."""
        return self._averaged(self._inputs(X), lambda scores: scores.clip(low, high))

    def _inputs(self, X: Any) -> np.ndarray:
        return self.problem.checked_inputs(self.problem.labelling.arranged(X))

    @property
    def _has_many_classes(self) -> bool:
        return self._scores_per_row > 1

    @property
    def _scores_per_row(self) -> int:
        classes = self.problem.classes
        return 1 if classes is None or len(classes) == 2 else len(classes)

    @property
    def _scores_at_mean(self) -> bool:
        return self.problem.is_linear_in_theta

    def _averaged(self, inputs: np.ndarray, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        theta, weights = self.weighted_points()
        cells = len(theta) * self._scores_per_row
        if isinstance(getattr(self.problem, "model", None), Function):
            cells = -(-cells // _LONGER_BLOCKS_OF_A_FUNCTION)
        parts = blocks(row_count(inputs), cells)
        scores = (checked_scores(self.problem, theta, inputs[part]) for part in parts)
        return np.concatenate([_weighted_mean(weights, of(part)) for part in scores])


def _votes(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])


def _weighted_mean(weights: np.ndarray, values: Any) -> np.ndarray:
    """Over the first axis. With three axes, `@` would sum over the second."""
    return np.tensordot(weights, values, axes=1)[()]
