"""A reference from several long runs of `smc`, and a fit's errors against a truth."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logsumexp

from ..posteriors.alarms import LOG_Z_MARGIN
from .truth import Truth

#: Apart from the seeds of any cell that will be scored against these runs.
FIRST_SEED = 1_000_000
#: In nats. A reference must be able to judge a run that has converged to this.
LARGEST_ERROR = 0.1


def pooled(log_z: Sequence[float], risks: Sequence[float], predictive: Sequence) -> Truth:
    """Each argument has an item a run. Ẑ is what is unbiased, so it is Ẑ that is averaged."""

    def standard_error(values: Sequence) -> float:
        variances = np.var(values, axis=0, ddof=1)
        return float(np.sqrt(variances.mean() / len(values))) if variances.size else 0.0

    return Truth(
        float(logsumexp(log_z) - np.log(len(log_z))),
        float(np.mean(risks)),
        np.mean(predictive, axis=0).tolist(),
        *map(standard_error, (log_z, risks, predictive)),
    )


def disagreement(log_z: Sequence[float]) -> str:
    """Why these runs give no reference; empty if they do."""
    spread, error = np.ptp(log_z), np.std(log_z, ddof=1) / np.sqrt(len(log_z))
    if spread <= LOG_Z_MARGIN and error <= LARGEST_ERROR:
        return ""
    return f"long runs disagree, by {spread:.2f} nats in log Z"


def errors_against(
    truth: Truth, metrics: Mapping[str, float], predictive: Sequence[float] | None
) -> dict[str, float]:
    """From what a record holds, so that a fit need not be repeated when its truth comes later."""
    errors = {
        "true_log_z": truth.log_z,
        "true_log_z_se": truth.log_z_error,
        "risk_error": metrics["fitted_risk"] - truth.risk,
        "true_fitted_risk_se": truth.risk_error,
    }
    if truth.predictive and predictive:
        misses = np.subtract(predictive, truth.predictive)
        errors["predictive_error"] = float(np.sqrt(np.mean(misses**2)))
        errors["true_predictive_se"] = truth.predictive_error
    if "log_z" in metrics:
        errors["log_z_error"] = metrics["log_z"] - truth.log_z
    elif "free_energy" in metrics:  # VB's lower bound on log Z
        errors["log_z_error"] = -metrics["free_energy"] - truth.log_z
    return errors
