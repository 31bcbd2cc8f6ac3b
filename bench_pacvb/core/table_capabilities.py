"""Capabilities that hand over all that a risk depends on, for moves that are compiled for it."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np


class RankTable(NamedTuple):
    #: False for the zero-one loss, under which a tie costs ½.
    is_hinge: bool
    #: Query after query, and in each the positives first.
    rows: np.ndarray
    #: How many each query has.
    positives: np.ndarray
    negatives: np.ndarray


@runtime_checkable
class RankedRows(Protocol):
    """A risk of the pairs of a positive and a negative row within each query.

    It is the mean over the queries of their pairs' mean zero-one or hinge loss of ⟨θ, x₊ − x₋⟩. The
    prior is a `GaussianPrior`.

    Examples
    --------
    >>> problem = bp.problem("ranking", [[1.0], [2.0], [3.0]], [0, 1, 1])
    >>> problem.capability(bp.extend.RankedRows).rank_table().rows.ravel()
    array([2., 3., 1.])
    """

    def rank_table(self) -> RankTable:
        """The rows that are in some pair. Without groups they are one query.

        Returns
        -------
        named tuple
            `is_hinge`; the `rows`, query after query and in each the positives first; and the
            numbers of `positives` and of `negatives` in each query.
        """


class ClassTable(NamedTuple):
    rows: np.ndarray
    #: The index of each row's class.
    targets: np.ndarray
    #: Each row's share of the mean, unless they are equal.
    shares: np.ndarray | None


@runtime_checkable
class ClassErrors(Protocol):
    """The zero-one loss of a linear model of three classes or more.

    θ holds the coefficients of one class after another, and of equal scores the first wins. The
    prior is a `GaussianPrior`.

    Examples
    --------
    >>> problem = bp.problem("classification", np.eye(3), ["c", "a", "b"])
    >>> problem.capability(bp.extend.ClassErrors).class_table().targets.tolist()
    [2, 0, 1]
    """

    def class_table(self) -> ClassTable:
        """All that the risk depends on.

        Returns
        -------
        named tuple
            The `rows`; the index of each one's class, as `targets`; and their `shares` of the mean,
            or None if those are equal.
        """


class SquareTable(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray


@runtime_checkable
class SummedSquares(Protocol):
    """A risk that is the sum of the squares of rows·θ − targets, for at most d + 1 rows.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0], [1.0], [1.0]], [1.0, 2.0, 3.0])
    >>> rows, targets = problem.capability(bp.extend.SummedSquares).square_table()
    >>> print(((rows @ [2.0] - targets) ** 2).sum().round(3))
    0.667
    """

    def square_table(self) -> SquareTable:
        """All that the risk depends on.

        Returns
        -------
        named tuple
            The `rows` and the `targets`.
        """


class EntryTable(NamedTuple):
    #: The row and the column of each entry. An entry may be listed more than once.
    indices: np.ndarray
    #: Less the constant that each score starts from.
    values: np.ndarray


@runtime_checkable
class SquaredEntries(Protocol):
    """The mean squared error of ⟨U_i, V_j⟩ + a_i + b_j over some entries of a matrix.

    The prior lays out θ, as for `ConjugateBlocks`, and says whether there are offsets a and b.

    Examples
    --------
    >>> problem = bp.problem("factorization", ([0, 1], [0, 0]), [1.0, 2.0], prior_mean=1.0)
    >>> problem.capability(bp.extend.SquaredEntries).entry_table().values
    array([0., 1.])
    """

    def entry_table(self) -> EntryTable:
        """All that the risk depends on.

        Returns
        -------
        named tuple
            The `indices` (entries, 2) of the observed entries, and their `values` less any centre.
        """
