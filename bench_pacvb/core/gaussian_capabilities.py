"""The capabilities behind Gaussian fits, beyond the closed form of diagonal and full VB."""

from collections.abc import Callable, Iterator
from typing import Protocol, runtime_checkable

import numpy as np

from .._support.numerics import Array, Seed
from ..distributions.low_rank import LowRankNormal
from .capabilities import ExpectedRisk, MarginTable


@runtime_checkable
class LowRankClosedForm(Protocol):
    """A closed form for the mean risk under a Gaussian of diagonal plus low rank.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0]], [3.0])
    >>> objective = problem.capability(bp.extend.LowRankClosedForm).low_rank_objective(0)
    >>> normal = bp.extend.LowRankNormal(np.zeros(1), np.ones(1), np.full((1, 1), 2.0))
    >>> round(float(objective(normal).value))
    14
    """

    def low_rank_objective(self, seed: Seed) -> Callable[[LowRankNormal], ExpectedRisk]:
        """As `gaussian_objective`, at a cost that is linear in d.

        Parameters
        ----------
        seed
            For the sample of terms, if they are many.

        Returns
        -------
        callable
            From a `LowRankNormal` to its `ExpectedRisk`. The first column of `by_white_covariance`
            is half the gradient in the log deviations. The others are half the gradient in
            directions/deviations, with the deviations held.
        """


@runtime_checkable
class ListedMargins(Protocol):
    """A zero-one or hinge loss of linear margins that can be listed.

    Unlike `StoredMargins`, it includes the pairs of a ranking problem, where they are few enough.
    It says nothing of the prior.

    Examples
    --------
    >>> problem = bp.problem("ranking", [[1.0], [-2.0]], [1, 0])
    >>> problem.capability(bp.extend.ListedMargins).listed_margins().rows
    array([[3.]])
    """

    def listed_margins(self) -> MarginTable:
        """All the rows a of the margins ⟨θ,a⟩.

        Returns
        -------
        named tuple
            As for `StoredMargins`.
        """


@runtime_checkable
class Curved(Protocol):
    """The curvature of a smooth loss.

    The problem is also `Differentiable`.

    Examples
    --------
    >>> problem = bp.problem("regression", [[3.0]], [1.0])
    >>> terms = problem.capability(bp.extend.Curved).gauss_newton_terms(np.zeros(1))
    >>> sum(rows.T * weights @ rows for rows, weights in terms)
    array([[18.]])
    """

    def gauss_newton_terms(self, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The risk's Hessian if the scores were linear in θ, as a sum of weight·row·rowᵀ.

        Parameters
        ----------
        theta
            Of shape (d,).

        Returns
        -------
        iterator
            Blocks of rows, of shape (count, d), each with their weights. A weight is negative where
            the loss is concave.
        """


@runtime_checkable
class Reparameterised(Protocol):
    """A noisy gradient of the mean risk under a diagonal Gaussian.

    Examples
    --------
    >>> import jax
    >>> problem = bp.problem("regression", [[1.0]], [2.0], model=bp.Network(hidden=(1,)))
    >>> estimate = problem.capability(bp.extend.Reparameterised).risk_under_diagonal
    >>> zeros = np.zeros(4, np.float32)
    >>> float(estimate(zeros, zeros, jax.random.key(0), 8))
    4.0
    """

    def risk_under_diagonal(self, mean: Array, deviation: Array, key: Array, size: int) -> Array:
        """An estimate to fit by, and never to certify by, from `size` random examples.

        Parameters
        ----------
        mean, deviation
            Of each coordinate of θ. The model is computed in their precision.
        key
            A JAX random key.
        size
            A Python integer, known at compile time.

        Returns
        -------
        array
            A scalar, which `jax.grad` can differentiate. Its owner is a pytree.
        """
