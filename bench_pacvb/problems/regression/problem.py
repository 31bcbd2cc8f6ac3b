"""Linear regression: the prediction is centre + ⟨θ,x⟩."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from scipy.linalg import solve_triangular

from ..._support import checks
from ..._support.numerics import Array, Seed
from ..._support.tracing import batched, random_indices
from ...core.assessment import Assessment, Baseline, Predictor
from ...core.capabilities import Average, Continuous, Differentiable, ExpectedRisk
from ...core.problem import Problem
from ...core.true_gradient import TrueGradient
from ...data.dataset import Dataset
from ...data.scaling import prepared, with_ones
from ...data.shares import mean_over_batch, mean_over_rows
from ...data.splits import Rows
from ...distributions.normal import Normal, times_factor
from ...losses.clipped import expected_clipped_loss
from ...losses.margins import summed_losses, weighted_products
from ...outputs.outcomes import Numbers, usable_variance
from ...posteriors.base import Posterior
from ...posteriors.exact import Solvable
from ...posteriors.gaussian import Gaussian
from ...priors.gaussian import GaussianPrior
from ...priors.sparse import SparsePrior
from .sparsity import in_sample_assessment

_TAU = 0.1


class Regression(Problem, Continuous, Differentiable):
    """Linear regression with the squared loss, under a Gaussian or a sparse prior."""

    has_linear_scores = True
    file_task = "numbers"
    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "synthetic-regression",
        "data_options": {"rows": 250, "features": 10, "nonzero": 2, "clip": 6.0},
        "options": {"prior": "sparse"},
        "lam_per_example": 0.5,
    }

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        loss: str = "squared",
        lam: float | None = None,
        prior: str = "gaussian",
        prior_variance: float | None = None,
        prior_mean: Any = None,
        tau: float | None = None,
        centre: float = 0.0,
        label_range: tuple[float, float] | None = None,
        groups: Any = None,
    ) -> None:
        self.loss = checks.known_name("loss", loss, ["squared", "clipped"])
        if loss == "clipped" and label_range is None:
            raise ValueError("The clipped loss needs label_range=(low, high).")
        self.outcome = Numbers(checks.finite_number("centre", centre), label_range)
        inputs, targets = checks.finite_array("X", X, ndim=2), self.outcome.targets("y", y)
        checks.same_length(X=len(inputs), y=len(targets))
        chosen = _prior(prior, inputs.shape[1], prior_mean, prior_variance, tau)
        super().__init__(prior=chosen, size=len(inputs), lam=lam, groups=groups)
        self._store(inputs, targets)

    def _store(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        self.inputs, self.targets = inputs, targets
        if self.loss == "squared":
            # At most d + 1 rows with the same mean squared residual, without a Gram's cancellation.
            table = np.column_stack([inputs, targets])
            if self.row_shares is not None:
                table *= np.sqrt(len(table) * self.row_shares)[:, None]
            factor = np.linalg.qr(table, mode="r") / len(table) ** 0.5
            self.few_inputs, self.few_targets = factor[:, :-1].copy(), factor[:, -1].copy()

    def _keep(self, whole: Self, indices: np.ndarray) -> None:
        self._store(whole.inputs[indices], whole.targets[indices])

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs, self.outcome.labels(self.targets)

    def with_prior(self, variance: float, mean: Any = None) -> Self:
        if not isinstance(self.prior, SparsePrior):
            return super().with_prior(variance, mean)
        if mean is not None:
            raise ValueError("The sparse prior is centred.")
        changed = copy.copy(self)
        changed.prior = SparsePrior(self.dimension, variance**0.5)
        return changed

    @property
    def usual_lam(self) -> float:
        unit = 1.0 if self.loss == "squared" else self.outcome.width**2
        return unit * self.outcome.usual_lam(self.targets) * (self.example_count / self.size)

    @batched
    def risk(self, theta: Array) -> Array:
        if self.loss == "clipped":
            return self.certified_risk(theta)
        return ((theta @ self.few_inputs.T - self.few_targets) ** 2).sum(axis=1)

    @batched
    def certified_risk(self, theta: Array) -> Array:
        losses = self.outcome.certified_loss(theta @ self.inputs.T, self.targets)
        return mean_over_rows(losses, self.row_shares)

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        loss = self.outcome.loss if self.loss == "squared" else self.outcome.certified_loss
        losses = loss(jnp.asarray(self.inputs)[chosen] @ theta, jnp.asarray(self.targets)[chosen])
        return mean_over_batch(losses, self.row_shares, chosen)

    def steering(self, frame: Normal) -> TrueGradient:
        return TrueGradient(self, frame)

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        if self.loss == "clipped":
            return self._expected_clipped
        return self._expected_squared

    def _expected_squared(self, normal: Normal) -> ExpectedRisk:
        rows = self.few_inputs
        residuals, white = (
            rows @ normal.mean - self.few_targets,
            times_factor(rows, normal.covariance_factor),
        )
        value = residuals @ residuals + (white**2).sum()
        return ExpectedRisk(value, 2 * residuals @ rows, weighted_products(normal, white, white))

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Self]:
        """The loss without its clipping."""
        if self.loss == "clipped":
            twin = self.with_lam(self.lam / self.outcome.width**2)
            twin.loss = "squared"
            twin._store(self.inputs, self.targets)
            yield twin

    def _expected_clipped(self, normal: Normal) -> ExpectedRisk:
        loss = partial(expected_clipped_loss, *self.outcome.centred_range)
        weight = 1 / self.size if self.row_shares is None else self.row_shares
        return summed_losses(loss, self.inputs, self.targets, normal, weight)

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        expected = self._expected_clipped if certified else self.gaussian_objective(0)
        return Average(float(expected(normal).value))

    @property
    def has_gaussian_posterior(self) -> bool:
        return self.loss == "squared" and isinstance(self.prior, GaussianPrior)

    def withholds(self, capability: object) -> str | None:
        if capability is Solvable and not self.has_gaussian_posterior:
            return "regression has one only for the squared loss under a Gaussian prior"
        return None

    def solve(self) -> Gaussian:
        """Least squares with the prior as further rows, which never squares the condition."""
        weight, by_prior = np.sqrt(2 * self.lam), 1 / self.prior.covariance_factor
        rows = np.vstack([weight * self.few_inputs, np.diag(by_prior)])
        targets = np.concatenate([weight * self.few_targets, by_prior * self.prior.mean])
        # In reversed coordinates the inverse of the factor is the lower root that is wanted.
        factor = np.linalg.qr(np.column_stack([rows[:, ::-1], targets]), mode="r")[: self.dimension]
        factor *= np.sign(np.diag(factor))[:, None]
        root = solve_triangular(factor[:, :-1], np.eye(self.dimension))
        normal = Normal((root @ factor[:, -1])[::-1], root[::-1, ::-1])
        return Gaussian.from_normal(self, normal)

    def probe_inputs(self, count: int) -> np.ndarray:
        return self.inputs[self._evenly_spread(count)]

    @property
    def certificate_refusal(self) -> str | None:
        return self.outcome.certificate_refusal

    @property
    def constant_risk(self) -> float | None:
        return self.outcome.constant_risk(self.targets, self.row_shares)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (self.outcome.assumption, *super().assumptions)

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checks.with_columns("X", inputs, self.dimension)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.outcome.centre + theta @ inputs.T

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.outcome.predictions(scores)

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self | None]:
        table = prepared(dataset, rows.prior)
        defaults: dict[str, Any] = {"label_range": dataset.label_range}
        if not dataset.is_prepared:
            table = with_ones(table)
            known = checks.finite_array("y", dataset.labels, 1)[rows.prior]
            variance, is_sparse = usable_variance(known), options.get("prior") == "sparse"
            defaults["centre"] = known.mean()
            defaults |= {"tau": _TAU * variance**0.5} if is_sparse else {"prior_variance": variance}
        return cls._on_rows(table, dataset, rows, defaults | options)

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        labels, options = self.outcome.blank()
        return np.zeros((2, self.dimension)), labels, options | {"centre": self.outcome.centre}

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        return self.outcome.metrics(scores, self.targets, self.row_shares)

    def truth_metrics(self, predictor: Predictor, dataset: Dataset) -> dict[str, float]:
        if dataset.true_theta is None:
            return {}
        slopes = predictor(np.eye(self.dimension)) - predictor(np.zeros((1, self.dimension)))
        misses = predictor(self.inputs) - self.inputs @ dataset.true_theta
        return {
            "estimation_error": float(((slopes - dataset.true_theta) ** 2).sum()),
            "in_sample_error": float(mean_over_rows(misses**2, self.row_shares)),
        }

    def assessment(self, posterior: Posterior, dataset: Dataset, eps: float) -> Assessment:
        if dataset.true_theta is None or dataset.noise_variance is None or self.loss != "squared":
            return Assessment()
        if self.grouping is not None:
            return Assessment(notes=("no in-sample bound, the rows have groups",))
        noiseless = copy.copy(self)
        noiseless._store(self.inputs, self.inputs @ dataset.true_theta - self.outcome.centre)
        return in_sample_assessment(
            posterior, noiseless, dataset.true_theta, dataset.noise_variance
        )

    @classmethod
    def baselines(cls) -> Mapping[str, Baseline]:
        from ...baselines.regressors import REGRESSORS  # scikit-learn is slow to import

        return REGRESSORS


def _prior(
    kind: str, dimension: int, mean: Any, variance: float | None, tau: float | None
) -> GaussianPrior | SparsePrior:
    if checks.known_name("prior", kind, ["gaussian", "sparse"]) == "sparse":
        if mean is not None or variance is not None:
            raise ValueError("The sparse prior is centred, and takes tau in place of a variance.")
        return SparsePrior(dimension, _TAU if tau is None else tau)
    if tau is not None:
        raise ValueError('tau belongs to prior="sparse".')
    return GaussianPrior(
        dimension, 0.0 if mean is None else mean, 1.0 if variance is None else variance
    )
