"""Coordinates z along the principal axes of a Gaussian fit: θ = mean + axes·(deviations·z).

There the fit and a Gaussian prior both have independent coordinates.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dgejsv
from scipy.special import gammaln, xlogy

import bench_pacvb as bp
from bench_pacvb.extend import Normal

from .margin_sweeps import Smooth

# As a share of the longest axis.
_SHORTEST_RESOLVED = 1e-4


class FitAxes:
    """`smooth`, `centre` and `variances` give log(fit/prior), as `Smooth` describes."""

    def __init__(self, problem: bp.Problem, fit: Normal) -> None:
        prior: bp.GaussianPrior = problem.prior
        self._prior_variance, self._is_scale_free = prior.variance, problem.is_scale_free
        factor = np.diag(fit.covariance_factor) if fit.is_diagonal else fit.covariance_factor
        axes, deviations = _principal_axes(factor)
        self.mean, self.factor, self._to_z = fit.mean, axes * deviations, axes / deviations
        self.centre = (fit.mean - prior.mean) @ axes / deviations
        self.white_mean = fit.mean @ self._to_z
        self.variances = deviations**2 / prior.variance
        if self._is_scale_free:
            self.smooth = _on_directions(self.centre, self.variances)
        else:
            self.smooth = _on_points(self.variances)

    def log_ratio(self, z: np.ndarray) -> np.ndarray:
        """log(fit/prior) at each row of z."""
        squares, smooth = (z + self.centre) ** 2, self.smooth
        a, b = squares.sum(axis=1), squares @ self.variances
        logs = xlogy(smooth.by_log_a, a) + xlogy(smooth.by_log_b, b)
        return smooth.constant - (z**2).sum(axis=1) / 2 + smooth.by_a * a + smooth.by_b * b + logs

    def coordinates(self, theta: np.ndarray, rng: Generator) -> np.ndarray:
        """z. Where only directions are sampled, the length is drawn anew from their own law."""
        if not self._is_scale_free:
            return (theta - self.mean) @ self._to_z
        x = theta @ self._to_z
        squares = rng.gamma(-self.smooth.by_log_a, 1 / self.smooth.by_a, size=len(x))
        return x * (np.sqrt(squares) / np.linalg.norm(x, axis=1))[:, None] - self.centre

    def parameters(self, z: np.ndarray, rng: Generator) -> np.ndarray:
        """θ. Where only its direction was sampled, its length is drawn from the prior."""
        theta = self.mean + z @ self.factor.T
        if not self._is_scale_free:
            return theta
        squares = self._prior_variance * rng.chisquare(z.shape[1], size=len(z))
        return theta * (np.sqrt(squares) / np.linalg.norm(theta, axis=1))[:, None]


def _principal_axes(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    axes, deviations, _ = np.linalg.svd(factor)
    if deviations[-1] > _SHORTEST_RESOLVED * deviations[0]:
        return axes, deviations
    # Jacobi's method is slower, but keeps the short axes whatever the units of the coordinates.
    deviations, _, axes, work, _, _ = dgejsv(factor.T, joba=0, jobu=0, jobv=0)
    return axes, deviations * (work[0] / work[1])


def _on_points(variances: np.ndarray) -> Smooth:
    """log(fit/prior). `variances` are the fit's, as shares of the prior's."""
    return Smooth(-float(np.log(variances).sum()) / 2, 0.0, 0.0, 0.5, 0.0)


def _on_directions(centre: np.ndarray, variances: np.ndarray) -> Smooth:
    """log(fit/prior), for a prior with the same uniform direction but lengths like the fit's.

    A risk that ignores the length of θ has the same Z under both. Its posterior is a cone, which
    no Gaussian fits, and this cuts a slice from it. Here ‖x‖² has a gamma law.
    """
    half = len(centre) / 2
    mean = float(centre @ centre) + len(centre)
    shape = mean / 4 + half / 2
    rate = shape / mean
    normalisers = gammaln(shape) - shape * np.log(rate) - gammaln(half) - half * np.log(2)
    constant = float(normalisers - np.log(variances).sum() / 2)
    return Smooth(constant, rate, -shape, 0.0, half)
