"""The scores of a fitted posterior. None of this is on the fit's clock."""

from ..bounds.certificate import certify
from ..bounds.formulas import BOUNDS
from ..posteriors.base import Posterior
from ..problems.base import Problem
from .timing import timed


def score(posterior: Posterior, test: Problem, eps: float) -> tuple[dict[str, float], str]:
    """The metrics, and why there is no bound among them, if there is none.

    Risks are in the certified loss where there is one, so that they compare with the bounds.
    """
    problem = posterior.problem
    refusal = problem.certificate_refusal
    metrics = {
        "examples": problem.size,
        "dimension": problem.dimension,
        "lam": problem.lam,
        "fitted_risk": posterior.risk,
        "train_risk": posterior.risk if refusal else posterior.certified_risk.value,
        "test_risk": posterior.mean_risk(test, certified=not refusal).value,
        **test.test_metrics(posterior),
    }
    with timed() as timing:
        divergence = posterior.divergence
    metrics["kl_time"] = timing.wall
    metrics |= {f"diagnostic_{name}": value for name, value in posterior.diagnostics.items()}
    if divergence.kl is None or posterior.free_energy is None:
        return metrics, f"the KL is unknown as {divergence.why_unknown}"
    metrics |= {"kl": divergence.kl, "free_energy": posterior.free_energy}
    if divergence.log_z is not None:
        metrics["log_z"] = divergence.log_z
    if refusal:
        return metrics, refusal
    for bound in BOUNDS:
        metrics[f"bound_{bound}"] = certify(posterior, bound, eps, allow_estimate=True).value
    metrics["bound_minus_test_risk"] = metrics["bound_kl"] - metrics["test_risk"]
    return metrics, ""
