"""The tests of a posterior that is a law of its own, as in variational Bayes.

Its certificates rest on what it says of itself, so each statement is compared with its draws.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import f_oneway

from .._support.numerics import full_precision
from ..core.capabilities import Continuous, GaussianClosedForm
from ..distributions.normal import Normal
from ..posteriors.base import Posterior
from ..posteriors.fresh_draws import FreshDraws
from ..posteriors.gaussian import Gaussian
from ..posteriors.guards import risks_of
from ..saving.container import packed, unpacked
from ..saving.kinds import restored, saved_form
from .cases import ExactCase
from .verdict import LOG_Z_TOLERANCE, SIGMAS, Verdict, mean_and_error

_BATCHES, _BATCH_SIZE = 40, 500
_LEAST_P_VALUE = 1e-6
# Draws may never see an event of this chance.
_UNSEEN = 1e-3
# In nats.
_GAP_PER_DIMENSION = 1.0
_MEAN_SHIFT_GAIN = 0.02
_GAIN_BY_DESIGN = 0.25


def law_verdicts(case: ExactCase, posterior: Posterior, is_biased: bool) -> Iterator[Verdict]:
    batches = np.array([posterior.sample(_BATCH_SIZE, seed) for seed in range(_BATCHES)])
    yield _independent(posterior, batches)
    theta = np.concatenate(batches)
    yield from _risks(posterior, theta)
    if case.problem.offers(Continuous):
        nearby = Normal.from_draws(posterior.sample(len(theta), _BATCHES))
        if posterior.has_density:
            yield _density(posterior, theta, nearby)
        yield _kl(posterior, theta, nearby)
    yield from _near_the_optimum(case, posterior, theta, is_biased)
    if posterior.to_saved() is not None:
        yield _saved(posterior)


def fresh_draw_verdicts(case: ExactCase, draws: FreshDraws, is_biased: bool) -> Iterator[Verdict]:
    """Their certificate holds if their law's density is right, and if they are its fresh draws."""
    law, problem = draws.law, draws.problem
    yield from law_verdicts(case, law, is_biased)
    theta = law.sample(_BATCHES * _BATCH_SIZE, _BATCHES + 1)
    with full_precision():
        energies = _log_density(law, theta) - np.asarray(
            problem.capability(Continuous).log_prior(theta)
        )
    energies += problem.lam * risks_of(problem, theta)
    mean, error = mean_and_error(energies)
    error *= np.sqrt(1 + len(theta) / len(draws.points))
    assert draws.free_energy is not None
    detail = (
        f"their free energy is {draws.free_energy:.3f}, and their law's {mean:.3f} ± {error:.3f}"
    )
    yield Verdict("fresh draws", bool(draws.free_energy >= mean - SIGMAS * error - _UNSEEN), detail)


def _independent(posterior: Posterior, batches: np.ndarray) -> Verdict:
    """Means of separate calls vary more if draws are correlated, and less if they ignore `rng`."""
    if not np.array_equal(batches[0], posterior.sample(_BATCH_SIZE, 0)):
        return Verdict(
            "draws", False, "one seed gave different draws, so they do not use rng alone"
        )
    sums = batches.sum(axis=2)
    ratio, p_value = f_oneway(*sums.argsort(axis=None).argsort().reshape(sums.shape))
    if np.array_equal(batches[0], batches[1]):
        return Verdict("draws", False, "two seeds gave the same draws, so they do not use rng")
    detail = f"their means have {ratio:.2f} times the variance of independent ones"
    return Verdict("draws", bool(_LEAST_P_VALUE < p_value < 1 - _LEAST_P_VALUE), detail)


def _risks(posterior: Posterior, theta: np.ndarray) -> Iterator[Verdict]:
    """A certified risk may be an upper limit."""
    problem = posterior.problem
    for certified in (False, True) if problem.certificate_refusal is None else (False,):
        stated, draws = posterior.mean_risk(problem, certified=certified)
        mean, error = mean_and_error(risks_of(problem, theta, certified=certified))
        if draws is not None:
            error *= np.sqrt(1 + len(theta) / draws)
        miss = mean - stated if certified else abs(mean - stated)
        detail = f"it gives {stated:.4f}, and its draws {mean:.4f} ± {error:.4f}"
        passed = bool(miss <= SIGMAS * error + _UNSEEN)
        yield Verdict("certified risk" if certified else "risk", passed, detail)


def _density(posterior: Posterior, theta: np.ndarray, nearby: Normal) -> Verdict:
    """E_q[h·g/(q+g)] = E_g[h·q/(q+g)] if q is normalised and is the law of the draws.

    The normal g overlaps q, and the terms are bounded, so their standard errors can be trusted.
    """

    def terms(draws: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
        share = expit(sign * (nearby.log_density(draws) - _log_density(posterior, draws)))
        squashed = np.tanh(nearby.to_white(draws))
        return mean_and_error(
            np.column_stack([np.ones(len(draws)), squashed, squashed**2]) * share[:, None]
        )

    (own, own_error), (other, other_error) = terms(theta, 1), terms(nearby.sample(len(theta)), -1)
    agrees = np.abs(own - other) <= SIGMAS * np.hypot(own_error, other_error) + _UNSEEN
    detail = f"it integrates to {other[0] / max(own[0], 1e-300):.3g}"
    if not agrees[1:].all():
        detail += ", and does not match the draws"
    return Verdict("density", bool(agrees.all()), detail)


def _kl(posterior: Posterior, theta: np.ndarray, nearby: Normal) -> Verdict:
    """Another density in place of its own gives a lower limit. A stated KL may be an upper one."""
    own = _log_density(posterior, theta) if posterior.has_density else nearby.log_density(theta)
    with full_precision():
        log_prior = np.asarray(posterior.problem.capability(Continuous).log_prior(theta))
    if not np.isfinite(own - log_prior).all():
        return Verdict("KL", False, "at some draws, its density or the prior's is not finite")
    least, error = mean_and_error(own - log_prior)
    slack = _UNSEEN if posterior.kl_status == "exact" else LOG_Z_TOLERANCE
    detail = f"it gives {posterior.kl:.3f}, and its draws at least {least:.3f} ± {error:.3f}"
    return Verdict("KL", bool(posterior.kl >= least - SIGMAS * error - slack), detail)


def _log_density(posterior: Posterior, theta: np.ndarray) -> np.ndarray:
    with full_precision():
        return np.asarray(posterior.log_density(theta))


def _near_the_optimum(
    case: ExactCase, posterior: Posterior, theta: np.ndarray, is_biased: bool
) -> Iterator[Verdict]:
    problem, free_energy = case.problem, posterior.free_energy
    assert free_energy is not None
    lowest = -1e-3 if posterior.kl_status == "exact" else -LOG_Z_TOLERANCE
    if (draws := posterior.mean_risk(problem, certified=False).draws) is not None:
        lowest -= SIGMAS * problem.lam * risks_of(problem, theta).std() / np.sqrt(draws)
    has_optimum = isinstance(posterior, Gaussian) and problem.offers(GaussianClosedForm)
    # A family may be poor by design, as with a fixed variance. Its optimum is still tested.
    limit = np.inf if is_biased and has_optimum else _GAP_PER_DIMENSION * problem.dimension
    gap = free_energy + case.log_z
    detail = f"the VB gap is {gap:.3f} nats, where 0 to {limit:g} is expected"
    yield Verdict("free energy", bool(lowest <= gap <= limit), detail)
    if has_optimum:
        gain = _gain_from_shifting(posterior)
        allowed = _GAIN_BY_DESIGN if is_biased else _MEAN_SHIFT_GAIN
        yield Verdict("optimum", gain <= allowed, f"moving the mean would gain {gain:.3f} nats")


def _gain_from_shifting(posterior: Posterior) -> float:
    """Whatever the family of covariances, an optimum has the best mean for its covariance."""
    problem, fitted = posterior.problem, posterior.as_normal()
    expected_risk = problem.capability(GaussianClosedForm).gaussian_objective(0)

    def free_energy(shift: np.ndarray) -> float:
        moved = Normal(fitted.from_white(shift), fitted.covariance_factor)
        return problem.lam * expected_risk(moved).value + problem.prior.kl_of(moved)

    start = np.zeros(problem.dimension)
    return free_energy(start) - float(minimize(free_energy, start, method="L-BFGS-B").fun)


def _saved(posterior: Posterior) -> Verdict:
    form, _ = unpacked(packed(saved_form(posterior)))
    if form["type"] == "draws":
        return Verdict("saved", True, "its type is not registered, so it is saved as draws")
    same = np.allclose(restored(posterior.problem, form).sample(50), posterior.sample(50))
    return Verdict("saved", same, f"once loaded, it gives {'the same' if same else 'other'} draws")
