"""What a problem may offer beyond its risk and prior. Backends require these, never a problem.

The first line of each docstring completes the sentence "the backend needs ...".
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._support.numerics import Array, Seed
from ..distributions.normal import Normal
from ..distributions.triangles import Quadratic
from .problem import Problem


class Average(NamedTuple):
    """A mean risk. `draws` counts the fresh independent draws behind it; None if it is exact."""

    value: float
    draws: int | None = None


@runtime_checkable
class Continuous(Protocol):
    """A prior density on ℝᵈ.

    A problem whose prior has a normalised `log_density` in JAX gets this by inheriting from it.
    """

    prior: Any

    def log_prior(self, theta: Array) -> Array:
        """The normalised log density of each θ in an array of shape (..., d)."""
        return self.prior.log_density(theta)


@runtime_checkable
class Differentiable(Protocol):
    """A true gradient of the risk.

    By inheriting from this, a problem says that `jax.grad` of its risk gives it.
    """

    is_differentiable: ClassVar[bool] = True


@runtime_checkable
class Minibatched(Protocol):
    """An estimate of the risk from a minibatch."""

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        """Unbiased for the risk of one θ, from `size` random examples."""


@runtime_checkable
class HingeMargins(Protocol):
    """The hinge loss of a linear margin.

    The risk is the mean of (1 − ⟨θ,a⟩)₊ over rows a, and the prior is a `GaussianPrior`.
    """

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws of a, each with the chance of its share of the mean."""

    def margin_moments(self) -> np.ndarray:
        """The mean square of each coordinate of a."""


@runtime_checkable
class BoundedMargins(Protocol):
    """Linear margins ⟨θ,a⟩, and a limit on the length of a."""

    @property
    def margin_norm(self) -> float | None:
        """The limit on ‖a‖, if one was declared before the data were seen."""

    def in_hinge_loss(self) -> Problem:
        """The same examples in the hinge loss, with no class weights."""


class MarginTable(NamedTuple):
    loss: str
    rows: np.ndarray
    #: The zero-one loss of a zero margin: one number, or one for each row.
    ties: Array
    #: Each row's share of the mean, unless they are equal.
    shares: np.ndarray | None = None


@runtime_checkable
class StoredMargins(Protocol):
    """A risk of linear margins that are few enough to store.

    The risk is the mean zero-one or hinge loss of ⟨θ,a⟩ over rows a, and the prior is a
    `GaussianPrior`.
    """

    def margin_table(self) -> MarginTable: ...


class Steering(Protocol):
    def gradient(self, z: Array, width: Array) -> Array:
        """The gradient in z of the risk, blurred over a distance of about `width` in z."""


@runtime_checkable
class Steerable(Protocol):
    """A gradient of the risk or of a smoothed risk.

    It only steers proposals, which are accepted on the exact risk, so it may be approximate.
    """

    def steering(self, frame: Normal) -> Steering:
        """A pytree that gives gradients at θ = frame.from_white(z)."""


@runtime_checkable
class FastOnHost(Protocol):
    """A risk and a steering gradient that are faster in NumPy than compiled for a CPU.

    The prior is a `GaussianPrior`.
    """

    def host_steering(self, frame: Normal) -> Steering:
        """Like `steering`, for NumPy arrays."""


class ExpectedRisk(NamedTuple):
    """E r under a normal θ = mean + root·z, with its gradients in the mean and z's covariance.

    The latter is a vector for a diagonal normal. The gradient in θ's own covariance would square
    the condition number of the data, and lose collinear or offset columns in its rounding.
    """

    value: float
    by_mean: np.ndarray
    by_white_covariance: np.ndarray

    def plus(self, other: "ExpectedRisk") -> "ExpectedRisk":
        return ExpectedRisk(*map(operator.add, self, other))


@runtime_checkable
class GaussianClosedForm(Protocol):
    """A closed form for the mean risk under a Gaussian."""

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        """The mean risk as a function to optimise, on a fixed sample of terms if they are many."""

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        """The mean of `risk`, or of `certified_risk`."""


@runtime_checkable
class Plateaued(Protocol):
    """A risk that is flat where scores are large, with convex risks to guide a fit across that."""

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Problem]:
        """Problems with this prior and a convex risk, whose fits are good starts for this one.

        `worth(nats)` says whether a fit with that much KL could still be the best.
        """


@runtime_checkable
class ConjugateBlocks(Protocol):
    """Two conditionally Gaussian blocks of parameters.

    Each block is an array (k, ..., m) of m vectors that are independent given the other block.
    The prior is a `FactorPrior`, which also cuts θ into the blocks.
    """

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        """The risk as a function of block `side`, averaged over the other block."""


@runtime_checkable
class BoundedByBlocks(Protocol):
    """Two blocks of parameters, with a bound on the risk that is quadratic in each.

    The blocks and the prior are as for `ConjugateBlocks`, whose risk is its own bound.
    """

    def quadratic_bound(self, means: list[Array], covariances: list[Array]) -> ConjugateBlocks:
        """The bound whose mean is smallest under independent normal vectors."""

    def risk_of_vectors(
        self, draw: Callable[[int, np.ndarray], np.ndarray], *, certified: bool
    ) -> Average:
        """A Monte Carlo mean of the loss, in which each term has its own draw of θ.

        `draw(side, indices)` gives independent draws (k, count) of those vectors of a block.
        """
