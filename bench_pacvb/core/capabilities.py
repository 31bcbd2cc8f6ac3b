"""What a problem may offer beyond its risk and prior. Backends require these, never a problem.

A backend reaches the methods of one by `problem.capability(X)`.

The first line of each docstring completes the sentence "the backend needs ...".
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._support.evaluations import reads_no_data
from .._support.numerics import Array, Seed
from ..distributions.low_rank import AnyNormal
from ..distributions.normal import Normal
from .problem import Problem
from .true_gradient import TrueGradient


class Average(NamedTuple):
    """A mean risk. `draws` counts the fresh independent draws behind it; None if it is exact."""

    value: float
    draws: int | None = None


@reads_no_data
@runtime_checkable
class Continuous(Protocol):
    """A prior density on ℝᵈ.

    A problem whose prior has a normalised `log_density` in JAX gets this by inheriting from it.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0])
    >>> round(float(problem.capability(bp.Continuous).log_prior(np.zeros(1))), 3)
    -0.919
    """

    prior: Any

    def log_prior(self, theta: Array) -> Array:
        """The normalised log density of each θ in an array of shape (..., d).

        Parameters
        ----------
        theta
            NumPy, or JAX under a trace.

        Returns
        -------
        array
            Of shape (...).
        """
        return self.prior.log_density(theta)


@runtime_checkable
class Differentiable(Protocol):
    """A true gradient of the risk.

    By inheriting from this, a problem says that `jax.grad` of its risk gives it.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0], loss="hinge")
    >>> problem.offers(bp.extend.Differentiable)
    True
    """

    is_differentiable: ClassVar[bool] = True

    def steering(self, whitening: Normal) -> "Steering":
        """Such a problem is also `Steerable`."""
        return TrueGradient(self, whitening)


@runtime_checkable
class Minibatched(Protocol):
    """An estimate of the risk from a minibatch.

    Examples
    --------
    >>> import jax
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0], loss="hinge")
    >>> estimate = problem.capability(bp.extend.Minibatched).minibatch_risk
    >>> float(estimate(np.zeros(1), jax.random.key(0), 8))
    1.0
    """

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        """Unbiased for the risk of one θ, from `size` random examples.

        Parameters
        ----------
        theta
            Of shape (d,).
        key
            A JAX random key.
        size
            A Python integer, known at compile time.

        Returns
        -------
        array
            A scalar, which `jax.grad` can differentiate.
        """


@runtime_checkable
class HingeMargins(Protocol):
    """The hinge loss of a linear margin.

    The risk is the mean of (1 − ⟨θ,a⟩)₊ over rows a, and the prior is a `GaussianPrior`.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0], loss="hinge")
    >>> problem.capability(bp.extend.HingeMargins).margin_moments()
    array([2.5])
    """

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws of a, each with the chance of its share of the mean.

        Parameters
        ----------
        count
            How many.
        rng
            The source of randomness.

        Returns
        -------
        numpy.ndarray
            Of shape (count, d).
        """

    def margin_moments(self) -> np.ndarray:
        """The mean square of each coordinate of a.

        Returns
        -------
        numpy.ndarray
            Of shape (d,).
        """

    def loss_of_normal_margins(
        self, means: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean hinge of each margin N(mean, variance), and its slopes in those two.

        Parameters
        ----------
        means, variances
            Of shape (count,).

        Returns
        -------
        tuple of numpy.ndarray
            The mean losses, their slopes in the means, and their slopes in the variances.
        """


@runtime_checkable
class BoundedMargins(Protocol):
    """Linear margins ⟨θ,a⟩, and a limit on the length of a."""

    @property
    def margin_norm(self) -> float | None:
        """The limit on ‖a‖, if one was declared before the data were seen."""

    def in_hinge_loss(self) -> Problem:
        """The same examples in the hinge loss, with no class weights."""


class MarginTable(NamedTuple):
    #: False for the zero-one loss.
    is_hinge: bool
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

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0])
    >>> problem.capability(bp.extend.StoredMargins).margin_table().rows.ravel()
    array([1., 2.])
    """

    def margin_table(self) -> MarginTable:
        """All the rows a.

        Returns
        -------
        named tuple
            `is_hinge`; the `rows`; `ties`, the zero-one loss of a zero margin; and each row's
            `shares` of the mean, or None if they are equal.
        """


class Steering(Protocol):
    """A smoothed gradient of the risk, in whitened coordinates z.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0])
    >>> whitening = bp.extend.Normal(np.zeros(1), np.ones(1))
    >>> steering = problem.capability(bp.extend.Steerable).steering(whitening)
    >>> z, width = np.zeros((1, 1), np.float32), np.ones((1, 1), np.float32)
    >>> steering.gradient(z, width).item() < 0
    True
    """

    def gradient(self, z: Array, width: Array) -> Array:
        """The gradient in z of the risk, blurred over a distance of about `width` in z.

        Parameters
        ----------
        z
            Of shape (count, d).
        width
            A scalar array, or one of shape (count, 1).

        Returns
        -------
        array
            Of the shape of z.
        """


@runtime_checkable
class Steerable(Protocol):
    """A gradient of the risk or of a smoothed risk.

    It only steers proposals, which are accepted on the exact risk, so it may be approximate.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0])
    >>> problem.offers(bp.extend.Steerable), problem.offers(bp.extend.Differentiable)
    (True, False)
    """

    def steering(self, whitening: Normal) -> Steering:
        """A pytree that gives gradients at θ = whitening.from_white(z).

        Parameters
        ----------
        whitening
            A normal near the target.

        Returns
        -------
        Steering
        """


@runtime_checkable
class FastOnHost(Protocol):
    """A risk and a steering gradient that are faster in NumPy than compiled for a CPU.

    The prior is a `GaussianPrior`. A problem withholds it where JAX runs on an accelerator.

    Examples
    --------
    >>> bp.problem("ranking", [[1.0], [-2.0]], [1, 0]).declares(bp.extend.FastOnHost)
    True
    """

    def host_steering(self, whitening: Normal) -> Steering:
        """Like `steering`, for NumPy arrays.

        Parameters
        ----------
        whitening
            A normal near the target.

        Returns
        -------
        Steering
        """


class ExpectedRisk(NamedTuple):
    """E r under a normal θ = mean + L·z, with its gradients in the mean and z's covariance.

    The latter is a vector for a diagonal normal. The gradient in θ's own covariance would square
    the condition number of the data, and lose collinear or offset columns in its rounding.

    Parameters
    ----------
    value
        The mean risk.
    by_mean
        Of shape (d,).
    by_white_covariance
        Of the shape of the normal's covariance factor L.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0]], [3.0])
    >>> objective = problem.capability(bp.extend.GaussianClosedForm).gaussian_objective(0)
    >>> objective(bp.extend.Normal(np.zeros(1), np.ones(1))).by_mean
    array([-6.])
    """

    value: float
    by_mean: np.ndarray
    by_white_covariance: np.ndarray

    def plus(self, other: "ExpectedRisk") -> "ExpectedRisk":
        return ExpectedRisk(*map(operator.add, self, other))


@runtime_checkable
class GaussianClosedForm(Protocol):
    """A closed form for the mean risk under a Gaussian.

    It says nothing of the prior, whose KL has a closed form only if it is `KnowsKL`.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-2.0]], [1, 0])
    >>> closed_form = problem.capability(bp.extend.GaussianClosedForm)
    >>> normal = bp.extend.Normal(np.ones(1), np.ones(1))
    >>> round(float(closed_form.gaussian_objective(0)(normal).value), 3)
    0.159
    """

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        """The mean risk as a function to optimise, on a fixed sample of terms if they are many.

        Parameters
        ----------
        seed
            For that sample.

        Returns
        -------
        callable
            From a `Normal` to its `ExpectedRisk`.
        """


@runtime_checkable
class AveragesNormals(Protocol):
    """A better way than draws of θ to score a Gaussian."""

    def gaussian_risk(self, normal: AnyNormal, *, certified: bool) -> Average | None:
        """The mean of `risk`, or of `certified_risk`. None if that loss has no such way."""


@runtime_checkable
class Testable(Protocol):
    """Examples on which to test a single predictor."""

    def examples(self) -> tuple[Any, np.ndarray]:
        """The inputs, and the labels as numbers: ±1 for two classes."""

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        """How well one predictor's scores fit these examples, which it has not seen.

        `test_error_mean` is in the certified loss. The first metric is what tuning minimises.
        """

    def refuse_as_other_rows(self, name: str, other: Any) -> None:
        """Raise ValueError if the problem `other` shares examples with this one or its prior."""

    def of_one_class(self, index: int, label: str) -> Problem:
        """The problem on the rows of `classes[index]`, which may be part of a group."""


@runtime_checkable
class Plantable(Protocol):
    """Labels that can be drawn from the model.

    `bp.plant` needs it. The sum of exp(−λ·risk) over all labels must be the same for every θ.

    Examples
    --------
    >>> bp.problem("classification", [[1.0], [-2.0]], [1, 0]).offers(bp.extend.Plantable)
    True
    """

    def with_random_labels(self, theta: np.ndarray, rng: np.random.Generator) -> Problem:
        """A copy whose labels are drawn with a probability ∝ exp(−λ·risk(θ)).

        Parameters
        ----------
        theta
            Of shape (d,).
        rng
            The source of randomness.

        Returns
        -------
        Problem
            With the same inputs, prior and λ.
        """


@runtime_checkable
class Plateaued(Protocol):
    """A risk that is flat where scores are large, with convex risks to guide a fit across that.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0]], [0.5], loss="clipped", label_range=(0, 1))
    >>> twins = problem.capability(bp.extend.Plateaued).convex_twins(lambda nats: True)
    >>> [twin.has_gaussian_posterior for twin in twins]
    [True]
    """

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Problem]:
        """Problems with this prior and a convex risk, whose fits are good starts for this one.

        Parameters
        ----------
        worth
            Says whether a fit with so many nats of KL could still be the best.

        Returns
        -------
        iterator of Problem
            It may be empty.
        """
