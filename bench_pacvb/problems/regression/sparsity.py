"""The bound of Dalalyan and Tsybakov (2008) on the in-sample error of the Gibbs mean.

Under Gaussian noise of variance σ², and for λ ≤ n/4σ², the mean squared distance from the true
function is on average at most E_ρ(that distance) + KL(ρ‖π)/λ, for every ρ.
"""

import numpy as np
from scipy.optimize import minimize

from ...core.assessment import Assessment
from ...core.capabilities import GaussianClosedForm
from ...core.problem import Problem
from ...distributions.normal import Normal
from ...posteriors.base import Posterior


def in_sample_limit(noiseless: Problem, true_theta: np.ndarray) -> float:
    """The least that is found over diagonal normals. The risk of `noiseless` is the distance."""
    lam, prior = noiseless.lam, noiseless.prior
    objective = noiseless.capability(GaussianClosedForm).gaussian_objective(0)

    def free_energy(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        mean, log_deviation = np.split(coordinates, 2)
        normal = Normal(mean, np.exp(log_deviation.clip(-30, 30)))
        risk, kl = objective(normal), prior.kl_gradient(normal)
        by_log_deviation = (
            2 * (lam * risk.by_white_covariance + normal.variances * kl.by_variances) - 1
        )
        gradient = np.concatenate([lam * risk.by_mean + kl.by_mean, by_log_deviation])
        return lam * risk.value + kl.value, gradient

    start = np.concatenate([true_theta, np.log(prior.as_normal().covariance_factor / 2)])
    return float(minimize(free_energy, start, jac=True, method="L-BFGS-B").fun) / lam


def in_sample_assessment(
    posterior: Posterior, noiseless: Problem, true_theta: np.ndarray, noise_variance: float
) -> Assessment:
    lam, n = noiseless.lam, noiseless.size
    if noiseless.tuning_history.notes:
        return Assessment(notes=("no in-sample bound, λ was chosen on the data",))
    if 4 * noise_variance * lam > n * (1 + 1e-12):
        limit = n / (4 * noise_variance)
        return Assessment(notes=(f"no in-sample bound, it needs λ ≤ n/4σ² = {limit:g}",))
    bound = in_sample_limit(noiseless, true_theta)
    point = {
        "λ": [lam],
        "in-sample error of the mean": [float(noiseless.risk(posterior.mean))],
        "bound on that of the Gibbs mean": [bound],
    }
    return Assessment({"in_sample_bound": bound}, {"The bound of Dalalyan and Tsybakov": point})
