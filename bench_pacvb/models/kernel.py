"""A Gaussian kernel, as a linear model of Nyström features."""

import copy
import numbers
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from .._support import checks
from .._support.hashes import input_hashes
from .._support.memory import memory_limit, shortage
from .._support.numerics import Array, blocks
from .base import Model, register_model
from .centres import centres_from
from .linear import Linear

#: Their matrix is factorised, in a time that grows as the cube.
MOST_CENTRES = 5000
_USUAL_GAMMA_TIMES_COLUMNS = 0.5
# A centre is left out if the others explain all but this share of its variance.
_LEAST_NOVELTY = 1e-8
# Features below this are 0, so that none is too small to be rescaled beside the others.
_LEAST_FEATURE = 1e-60
# If the typical row's features are shorter, every score is all but constant.
_LEAST_REACH, _REACH_ROWS = 1e-6, 200


@register_model("kernel")
class Kernel(Model):
    """A Gaussian process with the covariance k(x, x′) = exp(−gamma·‖x − x′‖²), through centres.

    The score is ⟨θ, K^(−½)·k(centres, x)⟩, where K is the centres' own kernel matrix. It is linear
    in θ, so every backend of the linear model fits it. The centres and `gamma` are part of the
    prior: a certificate holds only if neither was chosen by looking at the certified rows.

    The features of n rows and m centres take 8nm bytes, and are refused if they exceed the memory.
    No row of them is longer than 1, or √2 with the intercept, so the hinge bound needs no
    `input_norm`.

    Parameters
    ----------
    centres
        A table with a row a centre, or how many to take from the prior rows: see `learned_from`.
        With no prior rows they are fixed normal draws, which suit standardised columns. There may
        be 5,000. A centre is left out if the others explain all but 10⁻⁸ of its variance, so θ may
        be shorter than you asked.
    gamma
        By default 0.5/d, for d standardised columns. That default is refused if it leaves the prior
        rows out of the centres' reach.
    intercept
        Whether a constant comes before those features, which adds 1 to the covariance. By default
        it does with a count of centres, while a table of centres is used as it is.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1200, 2))
    >>> y = np.hypot(*X.T) < 1.2
    >>> model = bp.Kernel(20, gamma=0.5).learned_from(X[:200])
    >>> posterior = bp.fit(bp.problem("classification", X[200:], y[200:], model=model), "vb-full")
    >>> posterior.predict([[0.0, 0.0], [2.0, 0.0]]).tolist()
    [True, False]
    """

    wants_intercept = False  # a column of ones changes no distance
    has_many_outputs = True

    #: The count that was asked for, until prior rows have given the centres.
    _wanted: int | None = None
    _teaching_hashes: np.ndarray | None = None

    def __init__(
        self, centres: Any = 150, gamma: float | None = None, intercept: bool | None = None
    ) -> None:
        is_count = isinstance(centres, numbers.Number | str)
        self.intercept = is_count if intercept is None else checks.flag("intercept", intercept)
        self.gamma = None if gamma is None else checks.scale("gamma", gamma)
        self._has_usual_gamma = gamma is None
        self.centres: Any
        if is_count:
            self.centres = self._wanted = _few_enough(checks.whole_number("centres", centres))
        else:
            self._place(checks.finite_array("centres", centres, ndim=2))

    def _place(self, centres: np.ndarray) -> None:
        _few_enough(len(centres))
        self._all_centres = centres
        self.gamma = self.gamma or _USUAL_GAMMA_TIMES_COLUMNS / centres.shape[1]
        self.centres, matrix = _independent(centres, self.gamma)
        # The symmetric root is the only one that a saved model finds again on another machine.
        variances, axes = np.linalg.eigh(matrix)
        self.inverse_root = axes / np.sqrt(variances) @ axes.T

    def learned_from(self, inputs: Any) -> Self:
        """A copy with its centres, if this kernel has only their count.

        Parameters
        ----------
        inputs
            Rows that no certificate will count, prepared like the others. Each centre is the mean
            of a cluster of three or more, so that a saved model holds no row. If the clusters are
            too few, normal draws around the rows' mean make up the count.

        Returns
        -------
        Kernel

        Examples
        --------
        >>> rows = [[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]]
        >>> bp.Kernel(2).learned_from(rows).centres.tolist()
        [[1.0], [11.0]]
        """
        if self._wanted is None or not len(inputs):
            return self
        learned, rows = copy.copy(self), checks.finite_array("inputs", inputs, ndim=2)
        learned._place(centres_from(rows, self._wanted))
        learned._wanted, learned._teaching_hashes = None, input_hashes(rows)
        if self._has_usual_gamma and not learned._reaches(rows):
            raise ValueError(
                f"The default gamma = {learned.gamma:.3g} is for standardised columns, and leaves "
                "these rows out of every centre's reach. Scale them, or give a smaller gamma."
            )
        return learned

    @property
    def teaching_hashes(self) -> np.ndarray | None:
        """Of the rows that gave the centres, so that no certificate counts those."""
        return self._teaching_hashes

    def for_rows(self, inputs: np.ndarray) -> Self:
        """With centres. The rows may be certified, so they can only cause an error."""
        placed = self._for_columns(inputs.shape[1])
        if placed is not self and not placed._reaches(inputs):
            raise ValueError(
                "With no prior rows, a kernel's centres are standard normal draws, and X is out of "
                "their reach. Standardise it by other rows, or take the centres from such rows "
                "with bp.Kernel(count, gamma).learned_from(those)."
            )
        return placed

    def _reaches(self, inputs: np.ndarray) -> bool:
        features = self.features(inputs[:: -(-len(inputs) // _REACH_ROWS)])[:, self.intercept :]
        return bool(np.median(np.linalg.norm(features, axis=1)) >= _LEAST_REACH)

    def with_gamma(self, gamma: float) -> Self:
        """A copy at another gamma, of a kernel that has its centres."""
        changed = copy.copy(self)
        changed.gamma, changed._has_usual_gamma = checks.scale("gamma", gamma), False
        changed._place(self._all_centres)
        return changed

    def _for_columns(self, columns: int) -> Self:
        if np.ndim(self.centres) == 0:
            placed = copy.copy(self)
            placed._place(centres_from(np.empty((0, columns)), self.centres))
            return placed
        if (own := self.centres.shape[1]) != columns:
            raise ValueError(f"The kernel's centres have {own} columns, but X has {columns}.")
        return self

    @property
    def linear_part(self) -> Linear:
        """The model that scores the features."""
        return Linear() if self.outputs == 1 else Linear().with_outputs(self.outputs)

    def dimension(self, columns: int) -> int:
        return self.linear_part.dimension(self.intercept + len(self._for_columns(columns).centres))

    def scores(self, theta: Array, inputs: Array) -> Array:
        placed, linear = self._for_columns(inputs.shape[1]), self.linear_part
        if not all(isinstance(each, np.ndarray) for each in (theta, inputs, placed.centres)):
            return linear.scores(theta, placed._features(inputs, jnp))
        parts = blocks(len(inputs), sum(placed.centres.shape))
        return np.hstack([linear.scores(theta, placed._features(inputs[at], np)) for at in parts])

    @property
    def feature_norm(self) -> float:
        """The greatest length of a row's features."""
        return (1 + self.intercept) ** 0.5

    def features(self, inputs: np.ndarray) -> np.ndarray:
        """A new table, with any column of ones and then a column a centre."""
        shape = len(inputs), self.intercept + len(self.centres)
        if (needed := 8.0 * shape[0] * shape[1]) > memory_limit():
            raise ValueError(
                f"The kernel's {shape[0]:,} × {shape[1]:,} features {shortage(needed)}. "
                "Use fewer centres."
            )
        features = np.empty(shape)
        for block in blocks(len(inputs), sum(self.centres.shape)):
            features[block] = self._features(inputs[block], np)
        return features

    def _features(self, inputs: Array, xp: Any) -> Array:
        origin = self.centres.mean(axis=0)  # so that a large offset cancels before it is squared
        rows, centres = inputs - origin, self.centres - origin
        squares = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
        features = xp.exp(xp.minimum(-squares, 0) * self.gamma) @ self.inverse_root
        features *= abs(features) >= _LEAST_FEATURE
        # The hinge bound rests on their length, which only rounding can take past 1.
        features /= xp.sqrt(xp.maximum((features**2).sum(axis=1, keepdims=True), 1))
        return xp.hstack([xp.ones_like(features[:, :1]), features]) if self.intercept else features


def _few_enough(count: int) -> int:
    if count > MOST_CENTRES:
        raise ValueError(f"A kernel takes at most {MOST_CENTRES:,} centres, not {count:,}.")
    return count


def _independent(centres: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Those that span the rest, in their order, and their kernel matrix, which is not singular."""
    matrix = np.exp(-gamma * cdist(centres, centres, "sqeuclidean"))
    while True:  # until none is left out, as none must be when a saved kernel is built again
        _, pivots, rank, _ = lapack.dpstrf(matrix, tol=_LEAST_NOVELTY)
        if rank == len(centres):
            centres.flags.writeable = False
            return centres, matrix
        kept = np.sort(pivots[:rank] - 1)
        centres, matrix = centres[kept], matrix[np.ix_(kept, kept)]
