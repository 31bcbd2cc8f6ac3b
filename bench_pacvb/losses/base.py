"""The contract of a loss."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

import jax
import numpy as np

from .._support.constants import is_bundled
from .._support.numerics import Array, full_precision
from ..core.parts import Part, Parts
from ..core.registry import T

Task = Literal["classes", "numbers"]
# A closed form may take the root of a variance, whose slope at zero is infinite.
_LEAST_VARIANCE = 1e-200


class ExpectedLoss(NamedTuple):
    """For each row, the mean loss of a normal score, and its slopes in that normal's moments."""

    value: np.ndarray
    by_mean: np.ndarray
    by_variance: np.ndarray


#: From the scores' means, their variances and the targets.
UnderNormal = Callable[[np.ndarray, np.ndarray, np.ndarray], ExpectedLoss]


class Loss(Part):
    """The loss of one row, for classification or regression to fit.

    A subclass defines `value`, which is enough for the backends that need no gradient. All else is
    absent until it is declared. The certificate stays about the error rate, or the clipped squared
    error, whatever loss was fitted.

    Attributes
    ----------
    task
        "classes", where targets are −1 and +1, or "numbers", where they are the labels.
    is_differentiable
        Set it to True if `jax.grad` of `value` is its true slope, kinks aside.
    is_smooth
        Set it to True as well if that slope has no jumps. `laplace` then uses its curvature.
    is_convex
        Set it to True if `value` is convex in the score. `exact` then solves small linear cases.

    Examples
    --------
    >>> class Absolute(bp.extend.Loss):
    ...     task, is_differentiable = "numbers", True
    ...
    ...     def value(self, scores, targets):
    ...         return abs(scores - targets)
    >>> problem = bp.problem("regression", [[1.0], [1.0]], [0.0, 3.0], loss=Absolute())
    >>> float(problem.risk([1.0]))
    1.5
    """

    task: ClassVar[Task]
    is_differentiable: ClassVar[bool] = False
    is_smooth: ClassVar[bool] = False
    is_convex: ClassVar[bool] = False

    def with_outputs(self, count: int) -> "Loss":
        """The loss that stands for this one where there are `count` classes, three or more.

        Its scores have a last axis of classes, which its values lack. Targets are indices on it.
        """
        raise ValueError(
            f"The loss {type(self).__name__} is for two classes, and y has {count}. Choose "
            '"zero-one" or "cross-entropy".'
        )

    def value(self, scores: Array, targets: Array) -> Array:
        """In JAX, the loss of each score. `targets` broadcasts against `scores`."""
        raise self._missing("value(scores, targets)", "the risk needs")

    def smoothed(self, scores: Array, targets: Array, width: Array) -> Array:
        """For a loss with jumps: `value`, blurred over about `width` on either side of a score.

        Its gradient steers `mala` and `smc`, which still accept by the exact loss.
        """
        raise self._missing("smoothed(scores, targets, width)", "a steered proposal needs")

    def mean_under_normal(self, mean: Array, variance: Array, targets: Array) -> Array:
        """In JAX, the exact mean of `value` for scores N(mean, variance). Gaussian VB needs it."""
        raise self._missing("mean_under_normal(mean, variance, targets)", "Gaussian VB needs")

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        """In NumPy, a target for each row's score, with a probability ∝ exp(−weight·value).

        `bp.plant` needs it. Define it only if the normaliser is the same for every score. A row's
        weight is λ times its share of the risk: one number, or one for each row.
        """
        raise self._missing("random_targets(scores, weights, rng)", "bp.plant needs")

    def usual_lam_per_example(self, targets: np.ndarray) -> float:
        """The scale of λ/n that suits this loss on these targets. `tune` searches around it."""
        return 1.0

    def _in_numpy(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """`value` with no call of JAX, for a bundled loss. Scores have a first axis of θ."""
        return self.value(scores, targets)

    def _why_no_law_at(self, weights: Array) -> str | None:
        """Why `random_targets` does not hold at these weights of the rows, if so."""
        return None

    def _defines(self, *methods: str) -> bool:
        return any(getattr(type(self), name) is not getattr(Loss, name) for name in methods)

    def _under_normal(self) -> UnderNormal:
        """Traced afresh for each fit, so that it sees any change to what a user's loss reads."""

        @jax.jit
        def with_slopes(mean: Array, variance: Array, targets: Array) -> list[Array]:
            value, pull_back = jax.vjp(self.mean_under_normal, mean, variance, targets)
            return [value, *pull_back(jax.numpy.ones_like(value))[:2]]

        def on_host(mean: np.ndarray, variance: np.ndarray, targets: np.ndarray) -> ExpectedLoss:
            with full_precision():
                terms = with_slopes(mean, np.maximum(variance, _LEAST_VARIANCE), targets)
            return ExpectedLoss(*map(np.asarray, terms))

        return on_host


def has_smoothed_twin(loss: Loss) -> bool:
    return loss._defines("smoothed")


def has_closed_form(loss: Loss) -> bool:
    return loss._defines("mean_under_normal", "_under_normal")


def why_unplantable(loss: Loss, weights: Array = 1.0) -> str | None:
    """A subclass with a `value` of its own does not inherit the law of the targets."""
    methods = (vars(kind).keys() & {"value", "random_targets"} for kind in type(loss).__mro__)
    if "random_targets" in next(filter(None, methods)) and loss._defines("random_targets"):
        return loss._why_no_law_at(weights)
    name = type(loss).__name__
    if is_bundled(type(loss)):
        return f"under the {name.lower()} loss, the normaliser of the labels' law depends on θ"
    return f"the loss {name} defines no random_targets"


def closed_form(loss: Loss) -> UnderNormal:
    return loss._under_normal()


LOSSES = Parts("loss", "bench_pacvb.losses", Loss)


def register_loss(name: str) -> Callable[[T], T]:
    """Name a subclass of `Loss`, for `loss=`, the estimators, suite files and `bench-pacvb fit`.

    Parameters
    ----------
    name
        What users will call it. A package gives it in the entry points `bench_pacvb.losses`.

    Returns
    -------
    callable
        A decorator of the class.

    Examples
    --------
    >>> @bp.register_loss("perceptron")
    ... class Perceptron(bp.extend.Loss):
    ...     task = "classes"
    ...
    ...     def value(self, scores, targets):
    ...         return (-targets * scores).clip(min=0)
    >>> problem = bp.problem("classification", [[1.0], [2.0]], ["no", "yes"], loss="perceptron")
    >>> float(problem.risk([1.0]))
    0.5
    """
    return LOSSES.decorator(name)
