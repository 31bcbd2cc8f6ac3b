"""The capabilities of a problem whose θ is two blocks of vectors, as a matrix's factors are."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from .._support.numerics import Array
from ..distributions.triangles import Quadratic
from .capabilities import Average


@runtime_checkable
class ConjugateBlocks(Protocol):
    """Two conditionally Gaussian blocks of parameters.

    Each block is an array (k, ..., m) of m vectors that are independent given the other block.
    The prior is a `FactorPrior` or an `InformedFactorPrior`, which also cuts θ into the blocks.

    Examples
    --------
    >>> problem = bp.problem("factorization", ([0, 1], [0, 0]), [1.0, 2.0], rank=1)
    >>> rows, columns = problem.prior.blocks(np.array([1.0, 0.0, 1.0]))
    >>> risk = problem.capability(bp.extend.ConjugateBlocks).risk_in_block(0, columns)
    >>> float(risk.at(rows))
    2.0
    """

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        """The risk as a function of block `side`, averaged over the other block.

        Parameters
        ----------
        side
            0 or 1.
        other_mean, other_covariance
            The other block's vectors and, if they are random, their covariances as triangles.

        Returns
        -------
        Quadratic
        """


@runtime_checkable
class BoundedByBlocks(Protocol):
    """Two blocks of parameters, with a bound on the risk that is quadratic in each.

    The blocks and the prior are as for `ConjugateBlocks`, whose risk is its own bound.

    Examples
    --------
    >>> problem = bp.problem("factorization", ([0, 1], [0, 0]), [1.0, 2.0], rank=1)
    >>> means = [np.ones((1, 2)), np.ones((1, 1))]
    >>> covariances = [np.zeros((1, 2)), np.zeros((1, 1))]
    >>> bound = problem.capability(bp.extend.BoundedByBlocks).quadratic_bound(means, covariances)
    >>> float(bound.risk_in_block(0, means[1]).at(means[0]))
    0.5
    """

    def quadratic_bound(self, means: list[Array], covariances: list[Array]) -> ConjugateBlocks:
        """The bound whose mean is smallest under independent normal vectors.

        Parameters
        ----------
        means, covariances
            Of each block's vectors. Covariances are triangles, as in a `Quadratic`.

        Returns
        -------
        ConjugateBlocks
        """

    def risk_of_vectors(
        self, draw: Callable[[int, np.ndarray], np.ndarray], *, certified: bool
    ) -> Average:
        """A Monte Carlo mean of the loss, in which each term has its own draw of θ.

        Parameters
        ----------
        draw
            `draw(side, indices)` gives independent draws (k, count) of those vectors of a block.
        certified
            True for the loss of `certified_risk`.

        Returns
        -------
        named tuple
            Its `value`, and the number of `draws` behind that.
        """
