"""On synthetic data: the true risks that bounds are checked against, and their controls.

A control is no bound, but a tempting mistake. An experiment that cannot catch it shows nothing.
"""

from contextlib import suppress

import numpy as np

from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..bounds.formulas import seeger
from ..bounds.oracle import oracle_risk
from ..posteriors.base import Posterior
from .splitting import Split


def true_risk_scores(
    posterior: Posterior, train_risk: float, split: Split, eps: float
) -> dict[str, float]:
    if split.true_risk is None:
        return {}
    problem, true_risk = posterior.problem, float(posterior.mean_of(split.true_risk))
    control = seeger(min(1.0, max(0.0, train_risk)), 0.0, problem.independent_examples, eps)
    scores = {"true_risk": true_risk, "control_without_kl": control}
    if split.dataset.true_theta is not None:
        best = np.asarray(split.dataset.true_theta, dtype=float)
        least = float(split.true_risk(best[None])[0])
        scores["excess_risk"] = true_risk - least
        if (oracle := oracle_risk(problem, split.true_risk, best, eps)) is not None:
            scores["oracle_excess_risk"] = oracle - least
    return scores


def coverage_scores(posterior: Posterior, split: Split, eps: float) -> dict[str, float]:
    """For a posterior that has a `kl` bound. The report sets each value against its true risk."""
    scores: dict[str, float] = {}
    for part in (_of_groups, _of_positive_class, _of_one_draw):
        with suppress(NoBound):
            scores |= part(posterior, split, eps)
    return scores


def _of_groups(posterior: Posterior, split: Split, eps: float) -> dict[str, float]:
    if split.true_risk is None or not posterior.problem.has_groups:
        return {}
    certificate = certify(posterior, eps=eps, allow_estimate=True)
    return {"control_counting_rows": _with_n(certificate, posterior.problem.size)}


def _of_positive_class(posterior: Posterior, split: Split, eps: float) -> dict[str, float]:
    problem = posterior.problem
    if split.true_class_risk is None or problem.classes is None:
        return {}
    certificate = certify(posterior, eps=eps, allow_estimate=True, on_class=problem.classes[1])
    return {
        "true_class_risk": float(posterior.mean_of(split.true_class_risk)),
        "bound_class": certificate.value,
        "control_counting_both_classes": _with_n(certificate, problem.example_count),
    }


def _of_one_draw(posterior: Posterior, split: Split, eps: float) -> dict[str, float]:
    """Its control is the posterior's own bound, which is about the mean over draws."""
    if split.true_risk is None:
        return {}
    one = posterior.draw(split.seed)
    return {
        "true_draw_risk": float(one.mean_of(split.true_risk)),
        "bound_draw": certify(one, eps=eps, allow_estimate=True).value,
    }


def _with_n(certificate: Certificate, n: int) -> float:
    assert certificate.kl is not None
    return seeger(certificate.risk, certificate.kl, n, certificate.spent["the bound itself"])
