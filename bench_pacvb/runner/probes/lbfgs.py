"""The peer of Gaussian VB: SciPy's L-BFGS on the analytic gradient, as one would write it by hand.

It shares no numerical code with the backends.
"""

from contextlib import suppress

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from ..._support import checks
from ...core.capabilities import Testable
from ...core.errors import Unsupported
from ...core.problem import Problem
from ...priors.gaussian import GaussianPrior
from ...problems.assembly.margins import Margins, RowMargins

# Of the prior's. On the reference cases this beats starting at the prior, with or without a ladder
# of λ.
_FIRST_DEVIATION = 0.3


class _Reached(Exception):
    pass


def lbfgs_to_within(problem: Problem, covariance: str, goal: float) -> tuple[float, int]:
    """The lowest free energy found, and the number of evaluations, on classification or ranking.

    It stops at the first evaluation that is at most `goal`, so it never pays to detect convergence.
    """
    checks.known_name("covariance", covariance, ["isotropic", "diagonal", "full"])
    free_energy = _FreeEnergy(problem, covariance)
    values: list[float] = []

    def watched(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = free_energy(parameters)
        values.append(value)
        if value <= goal:
            raise _Reached
        return value, gradient

    with suppress(_Reached), np.errstate(all="ignore"):  # a line search may overflow
        minimize(watched, free_energy.start, jac=True, method="L-BFGS-B", options={"ftol": 1e-12})
    return float(min(values)), len(values)


class _FreeEnergy:
    """Of the mean, the log deviations and, if it is full, the Cholesky factor's lower cells."""

    def __init__(self, problem: Problem, covariance: str) -> None:
        margins = margins_for_peer(problem)
        self.covariance, self.is_hinge, self.lam = covariance, margins.loss.is_hinge, problem.lam
        self.prior_mean, self.prior_variance = problem.prior.mean, problem.prior.variance
        rows = margins.signed_rows if isinstance(margins, RowMargins) else _pair_rows(problem)
        self.rows, d = rows, rows.shape[1]
        if covariance == "full":
            self.below = np.tri(d, k=-1, dtype=bool)
        elif covariance == "diagonal":
            self.squares = rows**2
        else:
            self.squares = np.einsum("ij,ij->i", rows, rows)[:, None]
        self.deviations = 1 if covariance == "isotropic" else d
        log_deviation = np.log(_FIRST_DEVIATION * np.sqrt(self.prior_variance))
        diagonal = np.full(self.deviations, log_deviation)
        lower = np.zeros(d * (d - 1) // 2 if covariance == "full" else 0)
        self.start = np.concatenate([self.prior_mean, diagonal, lower])

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient. `by_x` is the derivative in x, and v the prior's variance."""
        (n, d), v, lam = self.rows.shape, self.prior_variance, self.lam
        mean, log_deviation = parameters[:d], parameters[d : d + self.deviations]
        deviation, repeats = np.exp(log_deviation), d // self.deviations
        if self.covariance == "full":
            factor = np.diag(deviation)
            factor[self.below] = parameters[2 * d :]
            projected = self.rows @ factor
            variances, trace = np.einsum("ij,ij->i", projected, projected), np.vdot(factor, factor)
        else:
            variances, trace = self.squares @ deviation**2, repeats * deviation @ deviation
        spreads = np.sqrt(variances) + 1e-100  # of the margins, of which one may be zero
        loss, by_centre, by_spread = self._expected_loss(self.rows @ mean, spreads)
        shift = mean - self.prior_mean
        kl = ((trace + shift @ shift) / v - d + d * np.log(v)) / 2 - repeats * log_deviation.sum()
        by_mean = lam / n * (by_centre @ self.rows) + shift / v
        weights = lam / n * by_spread / spreads
        if self.covariance == "full":
            by_factor = self.rows.T @ (weights[:, None] * projected) + factor / v
            by_the_rest = [np.diag(by_factor) * deviation - 1, by_factor[self.below]]
        else:
            by_the_rest = [(weights @ self.squares + repeats / v) * deviation**2 - repeats]
        return lam / n * loss.sum() + kl, np.concatenate([by_mean, *by_the_rest])

    def _expected_loss(self, centre: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of margins N(centre, spread²), with the derivatives in each of the two."""
        shortfall = 1 - centre if self.is_hinge else -centre
        z = shortfall / spread
        chance, density = ndtr(z), np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
        if self.is_hinge:
            return shortfall * chance + spread * density, -chance, density
        slope = -density / spread
        return chance, slope, slope * z


def margins_for_peer(problem: Problem) -> Margins:
    margins = getattr(problem, "fitted", None)
    if not (isinstance(margins, Margins) and isinstance(problem.prior, GaussianPrior)):
        raise Unsupported("the peer knows only linear margins under a Gaussian prior")
    if problem.has_groups or margins.shares is not None:
        raise Unsupported("the peer knows no groups or class weights")
    return margins


def _pair_rows(problem: Problem) -> np.ndarray:
    inputs, signs = problem.capability(Testable).examples()
    return (inputs[signs > 0, None] - inputs[signs < 0]).reshape(-1, inputs.shape[1])
