"""The capabilities of a network."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._support.numerics import Array
from .problem import Problem

#: From θ of shape (count, d) to its risks and their gradients.
RoughRisk = Callable[[Array], tuple[Array, Array]]


@runtime_checkable
class Layered(Protocol):
    """A network with a differentiable loss and a Gaussian prior.

    Examples
    --------
    >>> options = {"model": bp.Network((3,)), "loss": "cross-entropy"}
    >>> network = bp.problem("classification", np.eye(2), [0, 1], **options)
    >>> network.capability(bp.extend.Layered).layer_slices()[:2]
    [slice(0, 6, None), slice(6, 9, None)]
    """

    def layer_slices(self) -> list[slice]:
        """The parts of θ whose coordinates play one role, such as a layer's weights or its biases.

        Returns
        -------
        list of slice
            They cover θ, in order.
        """

    def rough_risk(self, count: int) -> RoughRisk:
        """The risk with its gradient, to about five digits. No weight may rest on it alone.

        Parameters
        ----------
        count
            How many θ each call will have.

        Returns
        -------
        callable
            From θ of shape (count, d) to the risks and the gradients. It is in NumPy if the problem
            is `FastOnHost`. Otherwise it is a pytree for compiled code, with its rows on JAX's
            devices. Those share out the θ if they can do so evenly, and else the rows.
        """


class Axes(NamedTuple):
    """The principal axes of a network's inputs.

    Parameters
    ----------
    directions
        Orthogonal, with a column for each axis.
    moments
        The mean square of the inputs along each.
    units
        θ begins with so many rows of weights on the inputs.

    Examples
    --------
    >>> network = bp.problem("regression", np.eye(2), [0.5, 1.0], model=bp.Network((3,)))
    >>> network.capability(bp.extend.Turnable).principal_axes().units
    3
    """

    directions: np.ndarray
    moments: np.ndarray
    units: int


@runtime_checkable
class Turnable(Protocol):
    """A dense first layer and a Gaussian prior.

    To turn the inputs and that layer's weights alike changes neither the risk nor the prior.

    Examples
    --------
    >>> network = bp.problem("regression", [[1.0, 1.0]], [0.5], model=bp.Network((3,)))
    >>> network.capability(bp.extend.Turnable).principal_axes().moments.round(6)
    array([0., 2.])
    """

    def principal_axes(self) -> Axes:
        """The axes along which the inputs are about uncorrelated.

        Returns
        -------
        Axes
        """

    def turned(self, axes: Axes) -> Problem:
        """The same posterior, with the inputs and the first weights multiplied by the directions.

        Parameters
        ----------
        axes
            As `principal_axes` gives them.

        Returns
        -------
        Problem
        """
