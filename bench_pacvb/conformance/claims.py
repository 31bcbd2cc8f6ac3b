"""The tests. What a posterior claims follows from its type and from the status of its KL."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .._support.progress import tracked
from ..core.capabilities import GaussianClosedForm
from ..distributions.normal import Normal
from ..posteriors.base import Posterior
from ..posteriors.chains import Chains
from ..posteriors.gaussian import Gaussian
from ..posteriors.points import Points
from .cases import STATISTICS, ExactCase

#: Fit the case with a seed and an effort.
Fit = Callable[[int, float], Posterior]

_SIGMAS = 4.5
# In posterior standard deviations. Halving λ moves the mean risk by about one.
_LARGEST_ERROR = 0.12
_PARTICLE_BIAS = 0.03
_DESIGNED_BIAS = 0.25
_PARTICLE_RUNS = 12
# In nats.
_LOG_Z_TOLERANCE = 0.3
_GAP_PER_DIMENSION = 1.0
_MEAN_SHIFT_GAIN = 0.02
_STARVED_DEVIATION = 0.6
_EFFORTS = (0.001, 0.005, 0.025, 0.125)
_STARVED_RUNS = (30, 100, 400, 1600)
# A heavy-tailed Ẑ is usually a little low on average. Only one that is too high is dangerous.
_HEAVY_TAIL_SLACK = 0.03


class Verdict(NamedTuple):
    claim: str
    passed: bool
    detail: str


def verdicts(case: ExactCase, fit: Fit, first: Posterior, is_biased: bool) -> Iterator[Verdict]:
    if not isinstance(first, Points):
        yield from _variational(case, first, is_biased)
    elif first.kl_status == "certified":
        yield _unbiased(case, fit)
    elif isinstance(first, Chains):
        yield from _sampler(case, [first], *_chain_statistics(case, first), is_biased, 0.0)
    else:
        runs = [first, *(fit(seed, 1.0) for seed in range(1, _PARTICLE_RUNS))]
        means = np.array([run.mean_of(case.statistics) for run in runs])
        yield from _sampler(case, runs, *_mean_and_error(means), is_biased, _PARTICLE_BIAS)
    if first.divergence.alarms:
        yield Verdict("credible log Z", False, first.divergence.alarms[0])


def _mean_and_error(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def _chain_statistics(case: ExactCase, chains: Chains) -> tuple[np.ndarray, np.ndarray]:
    traces = np.moveaxis(chains.traces(case.statistics), 2, 0)
    sizes = [chains.effective_size(trace, "mean") if np.ptp(trace) else 1.0 for trace in traces]
    return traces.mean(axis=(1, 2)), 1 / np.sqrt(sizes)


def _sampler(
    case: ExactCase,
    runs: list[Posterior],
    means: np.ndarray,
    errors: np.ndarray,
    is_biased: bool,
    allowance: float,
) -> Iterator[Verdict]:
    errors = np.hypot(errors, case.error)
    excess = np.abs(means) - _SIGMAS * errors - (_DESIGNED_BIAS if is_biased else allowance)
    worst = int(np.argmax(np.abs(means) / errors if excess.max() <= 0 else excess))
    detail = f"{STATISTICS[worst]} is off by {means[worst]:+.3f} ± {errors[worst]:.3f} deviations"
    if not errors.max() <= _LARGEST_ERROR:
        yield Verdict("distribution", False, f"too noisy to confirm: {detail}")
    else:
        yield Verdict("distribution", bool(excess.max() <= 0), detail)
    if known := [run.divergence.log_z for run in runs if run.divergence.log_z is not None]:
        miss = float(np.mean(known)) - case.log_z
        yield Verdict("log Z", abs(miss) <= _LOG_Z_TOLERANCE, f"off by {miss:+.3f} nats")


def _variational(case: ExactCase, posterior: Posterior, is_biased: bool) -> Iterator[Verdict]:
    if posterior.free_energy is None:
        yield Verdict("free energy", False, posterior.divergence.why_unknown)
        return
    gap = posterior.free_energy + case.log_z
    lowest = -1e-3 if posterior.kl_status == "exact" else -_LOG_Z_TOLERANCE
    has_optimum = isinstance(posterior, Gaussian) and case.problem.offers(GaussianClosedForm)
    # A family may be poor by design, as with a fixed variance. Its optimum is still tested.
    limit = np.inf if is_biased and has_optimum else _GAP_PER_DIMENSION * case.problem.dimension
    detail = f"the VB gap is {gap:.3f} nats, where 0 to {limit:g} is expected"
    yield Verdict("free energy", lowest <= gap <= limit, detail)
    if has_optimum:
        gain = _gain_from_shifting(posterior)
        allowed = _DESIGNED_BIAS if is_biased else _MEAN_SHIFT_GAIN
        yield Verdict("optimum", gain <= allowed, f"moving the mean would gain {gain:.3f} nats")


def _gain_from_shifting(posterior: Posterior) -> float:
    """Whatever the family of covariances, an optimum has the best mean for its covariance."""
    problem, fitted = posterior.problem, posterior.as_normal()
    expected_risk = problem.capability(GaussianClosedForm).gaussian_objective(0)

    def free_energy(shift: np.ndarray) -> float:
        moved = Normal(fitted.from_white(shift), fitted.covariance_factor)
        risk = expected_risk(moved).value
        return problem.lam * risk + problem.prior.kl_of(moved)

    start = np.zeros(problem.dimension)
    return free_energy(start) - float(minimize(free_energy, start, method="L-BFGS-B").fun)


def _starving_effort(fit: Fit) -> float:
    """The least effort at which Ẑ still has a usable standard error. A bias shows best there."""
    for effort in _EFFORTS:
        with suppress(ValueError, IndexError, ZeroDivisionError):  # no particle is left, perhaps
            log_z = np.array([fit(seed, effort).divergence.log_z for seed in range(1, 13)], float)
            if log_z.std() <= _STARVED_DEVIATION:
                return effort
    return 1.0


def _unbiased(case: ExactCase, fit: Fit) -> Verdict:
    """E[Ẑ Σ W h(θ)] = Z E_ρ h, for h = 1 and for each statistic. More runs settle a close call."""
    effort = _starving_effort(fit)
    rows: list[list[float]] = []
    for runs in _STARVED_RUNS:
        for seed in tracked(range(len(rows), runs), "starved runs"):
            run = fit(100 + seed, effort)
            if (log_z := run.divergence.log_z) is None:
                return Verdict("unbiased Ẑ", False, run.divergence.why_unknown)
            ratio = np.exp(min(log_z - case.log_z, 100.0))
            rows.append([ratio - 1, *(ratio * run.mean_of(case.bounded_statistics))])
        means, errors = _mean_and_error(np.array(rows))
        errors = np.hypot(errors, case.error)
        slack = np.where((np.arange(len(means)) == 0) & (means > 0), 0.0, _HEAVY_TAIL_SLACK)
        sigmas = (np.abs(means) - slack) / errors
        is_precise = bool(errors.max() <= _LARGEST_ERROR / 2)
        # By Jensen, an unbiased Ẑ has a log that is too low on average, however heavy its tail.
        log_mean, log_error = _mean_and_error(np.log1p(np.array(rows)[:, 0].clip(-1 + 1e-12)))
        if log_mean > _SIGMAS * np.hypot(log_error, case.error):
            return Verdict("unbiased Ẑ", False, f"log Ẑ is {log_mean:.3f} too high on average")
        is_settled = sigmas.max() > 1.3 * _SIGMAS or (sigmas.max() < 1.5 and is_precise)
        if is_settled and runs > _STARVED_RUNS[0]:
            break
    detail = (
        f"Ẑ/Z has mean {1 + means[0]:.3f} ± {errors[0]:.3f} in {runs} runs at effort {effort:g}"
    )
    if (worst := int(sigmas.argmax())) and sigmas[worst] > _SIGMAS:
        detail += f"; {STATISTICS[worst - 1]} is off by {means[worst]:+.3f} ± {errors[worst]:.3f}"
    if sigmas.max() <= _SIGMAS and not is_precise:
        return Verdict("unbiased Ẑ", False, f"too noisy to confirm: {detail}")
    return Verdict("unbiased Ẑ", bool(sigmas.max() <= _SIGMAS), detail)
