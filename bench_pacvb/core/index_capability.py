"""The capability of a single-index model with the squared loss."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np


class IndexTable(NamedTuple):
    #: The inputs, with a row for each of their columns.
    columns: np.ndarray
    #: The labels, less the constant that each score starts from.
    targets: np.ndarray
    #: Each row's share of the mean.
    shares: np.ndarray
    sparsity: int
    #: What each of the link's coordinates in θ is multiplied by, to give its coefficient.
    gains: tuple[float, ...]


@runtime_checkable
class SquaredIndex(Protocol):
    """The squared loss of a single-index model.

    The scores are those of `bp.SingleIndex`, and the prior is a `GaussianPrior`. Given the
    direction, the link's posterior is then normal.

    Examples
    --------
    >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0], model=bp.SingleIndex(terms=2))
    >>> problem.capability(bp.extend.SquaredIndex).index_table().gains
    (2.0, 2.0, 2.0, 2.0, 0.5, 0.5)
    """

    def index_table(self) -> IndexTable:
        """All that the risk depends on.

        Returns
        -------
        named tuple
            The inputs' `columns`, as rows; the `targets`, less any centre; each row's `shares` of
            the mean; the model's `sparsity`; and the `gains` that turn the last coordinates of θ
            into the link's level, its slope, and a cosine and a sine for each frequency.
        """
