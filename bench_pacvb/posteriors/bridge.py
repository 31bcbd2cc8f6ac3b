"""log Z from a chain, by the optimal bridge of Meng and Wong (1996) to a fitted Gaussian."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from .._support.numerics import full_precision
from ..core.capabilities import Continuous
from ..core.problem import Problem
from ..distributions.normal import Normal
from .guards import risks_of


def bridge_log_z(
    problem: Problem,
    chains: np.ndarray,
    risks: np.ndarray,
    rng: np.random.Generator,
    effective_size: Callable[[np.ndarray, str], float],
) -> tuple[float, float]:
    """The estimate and its standard error, from draws (chains, draws, d) and their risks.

    The Gaussian is fitted on the early draws and bridged to the late ones. Draws that it has
    seen, or that are correlated with those, would look too likely under it and lower the estimate.
    """
    length, dimension = chains.shape[1:]
    proposal = Normal.from_draws(chains[:, : 2 * length // 5].reshape(-1, dimension))
    late, late_risks = chains[:, length // 2 :], risks[:, length // 2 :]

    def log_ratio(theta: np.ndarray, risk: np.ndarray) -> np.ndarray:
        with full_precision():
            log_prior = np.asarray(problem.capability(Continuous).log_prior(theta))
        return log_prior - problem.lam * risk - proposal.log_density(theta)

    at_chain = log_ratio(late.reshape(-1, dimension), late_risks.ravel())
    proposed = proposal.sample(len(at_chain), rng)
    at_proposal = log_ratio(proposed, risks_of(problem, proposed))
    if not np.isfinite(at_chain).all():
        return 0.0, np.inf

    def terms(log_z: float) -> tuple[np.ndarray, np.ndarray]:
        return expit(at_proposal - log_z), expit(log_z - at_chain)

    def imbalance(log_z: float) -> float:
        forward, backward = terms(log_z)
        return float(forward.mean() - backward.mean())

    low, high = at_chain.min() - 50, max(at_chain.max(), at_proposal.max()) + 50
    if not imbalance(low) > 0 > imbalance(high):
        return 0.0, np.inf
    log_z = float(brentq(imbalance, low, high, maxiter=1000))
    forward, backward = terms(log_z)
    if forward.sum() < 10:  # hardly a draw lies where the two overlap
        return log_z, np.inf
    chain_size = effective_size(backward.reshape(late_risks.shape), "mean")
    variance = (forward.var() / len(forward) + backward.var() / chain_size) / forward.mean() ** 2
    return log_z, float(np.sqrt(variance))
