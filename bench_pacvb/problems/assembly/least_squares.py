"""The kernel of the linear model with the squared loss, whose cost does not grow with the rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from ..._support.numerics import Array, Seed
from ...core.capabilities import ExpectedRisk
from ...distributions.low_rank import AnyNormal, weighted_products, white_rows
from ...distributions.normal import Normal
from .mean_loss import LinearMeanLoss


class LeastSquares(LinearMeanLoss):
    _has_closed_form = True

    def _store(self, inputs: np.ndarray) -> None:
        super()._store(inputs)
        # At most d + 1 rows with the same mean squared residual, without a Gram's cancellation.
        table = np.column_stack([inputs, self.targets - self.centre])
        if self.shares is not None:
            table *= np.sqrt(len(table) * self.shares)[:, None]
        factor = np.linalg.qr(table, mode="r") / len(table) ** 0.5
        self.few_inputs, self.few_targets = factor[:, :-1].copy(), factor[:, -1].copy()

    def in_jax(self, theta: Array) -> Array:
        return ((theta @ self.few_inputs.T - self.few_targets) ** 2).sum(axis=1)

    def in_numpy(self, theta: np.ndarray) -> np.ndarray:
        residuals = theta.dot(self.few_inputs.T) - self.few_targets
        return np.vecdot(residuals, residuals)

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        return self._expected_square

    def _expected_square(self, normal: AnyNormal) -> ExpectedRisk:
        rows = self.few_inputs
        residuals = rows @ normal.mean - self.few_targets
        white = white_rows(normal, rows)
        value = residuals @ residuals + (white**2).sum()
        return ExpectedRisk(value, 2 * residuals @ rows, weighted_products(normal, white, white))

    def posterior(self, prior: Normal, lam: float) -> Normal:
        """Least squares with the prior as further rows, which never squares the condition."""
        weight, by_prior = np.sqrt(2 * lam), 1 / prior.covariance_factor
        rows = np.vstack([weight * self.few_inputs, np.diag(by_prior)])
        targets = np.concatenate([weight * self.few_targets, by_prior * prior.mean])
        # In reversed coordinates, the inverse of R is the lower factor that is wanted.
        upper = np.linalg.qr(np.column_stack([rows[:, ::-1], targets]), mode="r")[: self.columns]
        upper *= np.sign(np.diag(upper))[:, None]
        inverse = solve_triangular(upper[:, :-1], np.eye(self.columns))
        return Normal((inverse @ upper[:, -1])[::-1], inverse[::-1, ::-1])
