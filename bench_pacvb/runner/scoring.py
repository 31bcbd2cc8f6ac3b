"""The scores of a fitted posterior. None of this is on the fit's clock."""

import math

import numpy as np

from .._support.evaluations import counting, one_fit
from ..core.assessment import Assessment, Predictor
from ..core.capabilities import Testable
from ..core.errors import Diverged
from ..core.problem import Problem
from ..models.network import Network
from ..posteriors.alarms import apart_from_truth, limits_of
from ..posteriors.base import Posterior
from ..posteriors.staged import Staged
from ..priors.gaussian import GaussianPrior
from ..priors.informed_factor import InformedFactorPrior
from ..problems.evaluation import evaluation_of, metrics_of_mean
from ..references.pooling import errors_against
from ..references.truth import predictive_of, truth_of
from .coverage import coverage_scores, progressive_scores, true_risk_scores
from .plane import plane_series, rounded
from .record import Outcome
from .registered import BaselineModel, bounds_from_test, bounds_of, metrics_of
from .splitting import Split
from .targets import witness_of
from .timing import Timing, timed

# Other diagnostics get a prefix, so that a backend's own names cannot pose as scores.
_COMMON_DIAGNOSTICS = ("rhat", "ess", "acceptance", "weight_ess", "ancestor_ess")
_PREDICTIVE_DIGITS = 6


def scored(posterior: Posterior, timing: Timing, split: Split, eps: float) -> Outcome:
    problem = posterior.problem
    metrics = _size_and_time(problem, timing) | _setting(problem)
    metrics |= _risks(posterior, split.test) | _divergence(posterior)
    errors, for_later = _against_truth(posterior, metrics)
    metrics |= _diagnostics(posterior, timing) | errors
    metrics |= bounds_from_test(metrics, split, eps)
    metrics |= true_risk_scores(posterior, metrics["train_risk"], split, eps)
    refusal = problem.certificate_refusal or problem.tuning_history.refusal
    why_no_bound = split.why_no_bound or refusal or ""
    is_staged = isinstance(posterior, Staged)
    if posterior.kl is None and not (why_no_bound or is_staged):
        why_no_bound = f"the KL is unknown as {posterior.divergence.why_unknown}"
    further = Assessment()
    if not why_no_bound and is_staged:
        metrics |= progressive_scores(posterior, split, eps)
    elif not why_no_bound:
        further += bounds_of(posterior, eps)
        metrics |= coverage_scores(posterior, split, eps)
        if "test_risk" in metrics:
            metrics["bound_minus_test_risk"] = further.metrics["bound_kl"] - metrics["test_risk"]
    alarms = list(posterior.alarms)
    if "log_z" in metrics and "true_log_z" in metrics:
        alarms += apart_from_truth(metrics["log_z"], metrics["true_log_z"])
    evaluation = evaluation_of(problem)
    metrics |= evaluation.truth_metrics(problem, posterior.decision_function, split.dataset)
    further += posterior.assessment() + evaluation.assessment(posterior, split.dataset, eps)
    series = _path(posterior) | plane_series(posterior, metrics.get("log_z_error")) | for_later
    further += metrics_of(posterior, split.test)  # last, so that a user's code changes no score
    return Outcome(
        status="ok",
        reason=why_no_bound,
        alarms=alarms,
        notes=[*limits_of(posterior.diagnostics), *further.notes],
        kl_status=posterior.kl_status,
        metrics=_finite(metrics | further.metrics),
        series=series,
        charts={
            title: {name: np.asarray(line, dtype=float).tolist() for name, line in lines.items()}
            for title, lines in further.charts.items()
        },
    )


def scored_baseline(predictor: Predictor, timing: Timing, split: Split, eps: float) -> Outcome:
    metrics = _size_and_time(split.train, timing)
    metrics |= evaluation_of(split.train).truth_metrics(split.train, predictor, split.dataset)
    if (test := split.test) is not None:
        unseen = test.capability(Testable)
        metrics |= unseen.prediction_metrics(predictor(test.checked_inputs(unseen.examples()[0])))
    return _baseline_outcome(BaselineModel(split.train, predictor), metrics, split, eps)


def scored_holdout(
    posterior: Posterior, bound: float, timing: Timing, split: Split, eps: float
) -> Outcome:
    """Its mean is scored as a baseline is. Its size is that of the case, as the report shows it."""
    metrics = _size_and_time(split.train, timing) | {"holdout_bound": bound}
    if split.test is not None:
        metrics |= metrics_of_mean(split.test, posterior)
    return _baseline_outcome(posterior, metrics, split, eps)


def _baseline_outcome(
    model: Posterior | BaselineModel, metrics: dict[str, float], split: Split, eps: float
) -> Outcome:
    metrics = metrics | bounds_from_test(metrics, split, eps)
    users = metrics_of(model, split.test)
    return Outcome(status="ok", metrics=_finite(metrics | users.metrics), notes=list(users.notes))


def _finite(metrics: dict[str, float]) -> dict[str, float]:
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        raise Diverged(f"These scores are not finite: {', '.join(broken)}.")
    return metrics


def _size_and_time(problem: Problem, timing: Timing) -> dict[str, float]:
    return {
        "examples": problem.example_count,
        "dimension": problem.dimension,
        "wall_time": timing.wall,
        "cpu_time": timing.cpu,
        "compile_time": timing.compile,
        "trace_time": timing.trace,
    }


def _setting(problem: Problem) -> dict[str, float]:
    metrics = {"lam": problem.lam, "priors_tried": problem.tuning_history.priors}
    if isinstance(problem.prior, GaussianPrior | InformedFactorPrior):
        metrics["prior_variance"] = problem.prior.variance
    model = getattr(problem, "model", None)
    if isinstance(model, Network) and len(set(model.hidden)) == 1:
        metrics |= {"width": model.hidden[0], "depth": len(model.hidden)}
    if problem.constant_risk is not None:
        metrics["constant_risk"] = problem.constant_risk
    return metrics


def _risks(posterior: Posterior, test: Problem | None) -> dict[str, float]:
    """In the certified loss where there is one, so that they compare with the bounds."""
    certified = posterior.problem.certificate_refusal is None
    risks = {
        "fitted_risk": posterior.risk,
        "train_risk": posterior.certified_risk.value if certified else posterior.risk,
    }
    if test is not None:
        risks["test_risk"] = posterior.mean_risk(test, certified=certified).value
        risks |= evaluation_of(test).test_metrics(test, posterior)
    return risks


def _divergence(posterior: Posterior) -> dict[str, float]:
    size = posterior.problem.size
    with counting() as total, one_fit(size), timed() as timing:
        divergence = posterior.divergence
    values = {"kl": divergence.kl, "free_energy": posterior.free_energy, "log_z": divergence.log_z}
    known = {name: value for name, value in values.items() if value is not None}
    if total.is_complete:
        known["kl_evaluations"] = (total.risk + total.gradient) / size
    return {"kl_time": timing.wall, **known}


def _diagnostics(posterior: Posterior, timing: Timing) -> dict[str, float]:
    metrics = {
        name if name in _COMMON_DIAGNOSTICS else f"diagnostic_{name}": value
        for name, value in posterior.diagnostics.items()
    }
    if "ess" in metrics:
        metrics["ess_per_second"] = metrics["ess"] / timing.wall
    return metrics


def _against_truth(posterior: Posterior, metrics: dict[str, float]) -> tuple[dict, dict]:
    """The errors, where the truth is known; or else the series that a later reference needs."""
    truth, predictive = truth_of(posterior.problem), predictive_of(posterior)
    if truth is not None:
        return errors_against(truth, metrics, predictive.tolist()), {}
    series = {"witness": witness_of(posterior.problem)}
    if predictive.size and np.isfinite(predictive).all():
        series["predictive"] = rounded(predictive, _PREDICTIVE_DIGITS)
    return {}, {name: values for name, values in series.items() if values}


def _path(posterior: Posterior) -> dict[str, list[float]]:
    points = [
        (point.problem.lam, point.risk, point.kl, point.free_energy)
        for point in posterior.path
        if point.kl is not None
    ]
    names = "path_lam", "path_risk", "path_kl", "path_free_energy"
    return dict(zip(names, map(list, zip(*points, strict=True)), strict=False))
