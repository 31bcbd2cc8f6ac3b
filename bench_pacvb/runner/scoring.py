"""The scores of a fitted posterior. None of this is on the fit's clock."""

import math
from collections.abc import Callable

import numpy as np

from ..backend import Diverged
from ..bounds.certificate import certify
from ..bounds.formulas import BOUNDS, seeger
from ..posteriors.alarms import apart_from
from ..posteriors.base import Posterior
from ..problems.base import Problem
from ..references.truth import predictive_of, truth_of
from .record import Outcome
from .timing import Timing, timed

# Other diagnostics get a prefix, so that a backend's own names cannot pose as scores.
_COMMON_DIAGNOSTICS = ("rhat", "ess", "acceptance", "weight_ess", "ancestor_ess")


def scored(
    posterior: Posterior,
    timing: Timing,
    test: Problem,
    eps: float,
    true_risk: Callable[[np.ndarray], np.ndarray] | None,
) -> Outcome:
    problem = posterior.problem
    metrics = {"examples": problem.size, "dimension": problem.dimension, "lam": problem.lam}
    metrics |= {"wall_time": timing.wall, "cpu_time": timing.cpu, "compile_time": timing.compile}
    metrics |= _risks(posterior, test) | _divergence(posterior) | _diagnostics(posterior, timing)
    metrics |= _errors(posterior)
    why_no_bound = problem.certificate_refusal or ""
    if posterior.kl is None:
        why_no_bound = f"the KL is unknown as {posterior.divergence.why_unknown}"
    if not why_no_bound:
        metrics |= _bounds(posterior, eps)
        metrics["bound_minus_test_risk"] = metrics["bound_kl"] - metrics["test_risk"]
    if true_risk is not None:
        metrics["true_risk"] = float(posterior.mean_of(true_risk))
        # No bound, but a control: an experiment that cannot catch this one out shows nothing.
        risk = min(1.0, max(0.0, metrics["train_risk"]))
        metrics["control_without_kl"] = seeger(risk, 0.0, problem.independent_examples, eps)
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        raise Diverged(f"These scores are not finite: {', '.join(broken)}.")
    alarms = list(posterior.alarms)
    if "log_z" in metrics and "true_log_z" in metrics:
        alarms += apart_from(metrics["log_z"], metrics["true_log_z"], "the truth")
    return Outcome(
        status="ok",
        reason=why_no_bound,
        alarms=alarms,
        kl_status=posterior.kl_status,
        metrics=metrics,
        series=_path(posterior),
    )


def _risks(posterior: Posterior, test: Problem) -> dict[str, float]:
    """In the certified loss where there is one, so that they compare with the bounds."""
    certified = posterior.problem.certificate_refusal is None
    return {
        "fitted_risk": posterior.risk,
        "train_risk": posterior.certified_risk.value if certified else posterior.risk,
        "test_risk": posterior.mean_risk(test, certified=certified).value,
        **test.test_metrics(posterior),
    }


def _divergence(posterior: Posterior) -> dict[str, float]:
    with timed() as timing:
        divergence = posterior.divergence
    values = {"kl": divergence.kl, "free_energy": posterior.free_energy, "log_z": divergence.log_z}
    known = {name: value for name, value in values.items() if value is not None}
    return {"kl_time": timing.wall, **known}


def _diagnostics(posterior: Posterior, timing: Timing) -> dict[str, float]:
    metrics = {
        name if name in _COMMON_DIAGNOSTICS else f"diagnostic_{name}": value
        for name, value in posterior.diagnostics.items()
    }
    if "ess" in metrics:
        metrics["ess_per_second"] = metrics["ess"] / timing.wall
    return metrics


def _bounds(posterior: Posterior, eps: float) -> dict[str, float]:
    return {
        f"bound_{bound}": certify(posterior, bound, eps, allow_estimate=True).value
        for bound in BOUNDS
    }


def _errors(posterior: Posterior) -> dict[str, float]:
    """Against the true Gibbs posterior, where it is known."""
    if (truth := truth_of(posterior.problem)) is None:
        return {}
    errors = {
        "true_log_z": truth.log_z,
        "true_log_z_se": truth.log_z_error,
        "risk_error": posterior.risk - truth.risk,
    }
    if truth.predictive:
        misses = predictive_of(posterior) - truth.predictive
        errors["predictive_error"] = float(np.sqrt(np.mean(misses**2)))
    if posterior.divergence.log_z is not None:
        errors["log_z_error"] = posterior.divergence.log_z - truth.log_z
    elif posterior.free_energy is not None:  # VB's lower bound on log Z
        errors["log_z_error"] = -posterior.free_energy - truth.log_z
    return errors


def _path(posterior: Posterior) -> dict[str, list[float]]:
    points = [
        (point.problem.lam, point.risk, point.kl, point.free_energy)
        for point in posterior.path
        if point.kl is not None
    ]
    names = "path_lam", "path_risk", "path_kl", "path_free_energy"
    return dict(zip(names, map(list, zip(*points, strict=True)), strict=False))
