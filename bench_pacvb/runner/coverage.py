"""On synthetic data: the true risks that bounds are checked against, and their controls.

A control is no bound, but a tempting mistake. An experiment that cannot catch it shows nothing.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from .._support.numerics import random_stream
from ..bounds.bound import lowest_value
from ..bounds.budget import Budget
from ..bounds.bundled import Progressive
from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..bounds.formulas import seeger
from ..bounds.oracle import oracle_risk
from ..core.capabilities import GaussianClosedForm
from ..core.problem import Problem
from ..fitting import fit
from ..models.kernel import Kernel
from ..posteriors.base import Posterior
from ..priors.informed_factor import InformedFactorPrior
from ..problems.assembly.problem import Assembled
from ..problems.factorization import Factorization
from ..tuning.informed_matrix import fitted_prior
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
    problem, scores = posterior.problem, {}
    certified = partial(certify, eps=eps, allow_estimate=True)
    if split.true_risk is not None and problem.has_groups:
        scores["control_counting_rows"] = _with_n(certified(posterior), problem.size)
    if split.true_risk is not None and (spoilt := _with_centres_from_labels(problem)) is not None:
        scores["control_centres_from_labels"] = certify(fit(spoilt, "vb-full"), eps=eps).value
    has_forecast = problem.tuning_history.forecast is not None
    if split.true_risk is not None and has_forecast and problem.offers(GaussianClosedForm):
        scores["control_on_seen_rows"] = _with_prior_on_its_own_rows(problem, eps)
    if split.true_risk is not None and isinstance(problem.prior, InformedFactorPrior):
        scores["control_on_seen_rows"] = _with_prior_on_its_own_entries(problem, split, eps)
    if split.true_class_risk is not None and problem.classes is not None:
        with suppress(NoBound):
            of_class = certified(posterior, on_class=problem.classes[1])
            scores["true_class_risk"] = float(posterior.mean_of(split.true_class_risk))
            scores["bound_class"] = of_class.value
            scores["control_counting_both_classes"] = _with_n(of_class, problem.example_count)
    if split.true_risk is not None:
        with suppress(NoBound):
            # Its control is the posterior's own bound, which is about the mean over draws.
            one = posterior.draw(split.seed)
            true_risk = float(one.mean_of(split.true_risk))
            scores |= {"true_draw_risk": true_risk, "bound_draw": certified(one).value}
    return scores


def progressive_scores(posterior: Posterior, split: Split, eps: float) -> dict[str, float]:
    """The control scores every stage on all the certified rows, some of which it has fitted."""
    scores = {"bound_progressive": certify(posterior, "progressive", eps).value}
    if split.true_risk is not None:
        risk, bound = posterior.certified_risk.value, Progressive(posterior.problem)
        scores["control_on_seen_rows"] = lowest_value(bound, "progressive", risk, 0.0, Budget(eps))
    return scores


def _with_prior_on_its_own_rows(problem: Problem, eps: float) -> float:
    """Catoni's bound, under a prior that is centred on a fit to the certified rows."""
    centre = fit(problem.with_prior(1.0, 0.0).with_lam(problem.usual_lam), "vb-diagonal").mean
    spoilt = fit(problem.with_prior(problem.prior.variance, centre), "vb-diagonal")
    return certify(spoilt, "catoni", eps).value


def _with_prior_on_its_own_entries(problem: Problem, split: Split, eps: float) -> float:
    """The kl bound, under a matrix's informed prior from a fit to the certified entries."""
    assert isinstance(problem, Factorization)
    assert isinstance(split.train, Factorization)
    prior = fitted_prior(split.train, random_stream(split.seed, "spoilt prior"))
    spoilt = problem.with_informed_prior(prior.with_variance(problem.prior.variance))
    return certify(fit(spoilt, "vb-cavi"), eps=eps).value


def _with_centres_from_labels(problem: Problem) -> Problem | None:
    """A kernel centred on the means of two classes. On noise, its true risk is any other's."""
    if not (isinstance(problem, Assembled) and isinstance(problem.model, Kernel)):
        return None
    inputs, targets = problem.examples()
    if set(targets) != {-1, 1} or not problem.offers(GaussianClosedForm):
        return None
    means = [inputs[targets == side].mean(axis=0) for side in (-1, 1)]
    return problem.with_kernel(Kernel(means, problem.model.gamma))


def _with_n(certificate: Certificate, n: int) -> float:
    assert certificate.kl is not None
    return seeger(certificate.risk, certificate.kl, n, certificate.spent["the bound itself"])
