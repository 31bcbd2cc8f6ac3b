"""The tests of a sampler, whose draws aim at the Gibbs posterior itself."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from .._support.progress import tracked
from ..posteriors.base import Posterior
from .cases import STATISTICS, ExactCase
from .verdict import LOG_Z_TOLERANCE, SIGMAS, Fit, Verdict, mean_and_error

# In posterior standard deviations. Halving λ moves the mean risk by about one.
_LARGEST_ERROR = 0.12
_PARTICLE_BIAS = 0.03
_DESIGNED_BIAS = 0.25
_PARTICLE_RUNS, _QUICK_RUNS = 12, 4
_DRAWS_OF_A_LAW = 2000
_STARVED_DEVIATION = 0.6
_EFFORTS = (0.001, 0.005, 0.025, 0.125)
_STARVED_RUNS = (30, 100, 400, 1600)
# A heavy-tailed Ẑ is usually a little low on average. Only one that is too high is dangerous.
_HEAVY_TAIL_SLACK = 0.03


def sample_verdicts(
    case: ExactCase, fit: Fit, first: Posterior, is_biased: bool, *, quick: bool
) -> Iterator[Verdict]:
    if first.kl_status == "certified":
        if not quick:
            yield _unbiased(case, fit)
            return
        yield Verdict("unbiased Ẑ", None, "it takes hundreds of runs, and certificates rest on it")
    if (sizes := first.effective_sizes(case.statistics)) is not None:
        runs, allowance = [first], 0.0
        means, errors = first.mean_of(case.statistics), 1 / np.sqrt(sizes)
    else:
        seeds = range(1, _QUICK_RUNS if quick else _PARTICLE_RUNS)
        runs = [first, *(fit(seed, 1.0) for seed in tracked(seeds, "more runs"))]
        allowance = _PARTICLE_BIAS
        means, errors = _over_runs([_means(case, *each) for each in enumerate(runs)])
    errors, allowance = np.hypot(errors, case.error), _DESIGNED_BIAS if is_biased else allowance
    yield _distribution(means, errors, allowance, is_final=not quick or len(runs) == 1)
    if known := [run.divergence.log_z for run in runs if run.divergence.log_z is not None]:
        miss = float(np.mean(known)) - case.log_z
        noise = SIGMAS * float(_over_runs(known)[1]) if quick and len(known) > 1 else 0.0
        passed = abs(miss) <= LOG_Z_TOLERANCE
        if not passed and abs(miss) <= LOG_Z_TOLERANCE + noise:
            yield Verdict("log Z", None, f"too few runs to tell: off by {miss:+.3f} nats")
        else:
            yield Verdict("log Z", passed, f"off by {miss:+.3f} nats")


def _over_runs(values: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Fewer runs get a wider error, so that chance fails them no more often, by Student's law."""
    mean, error = mean_and_error(np.array(values))
    chance = stats.t.sf(SIGMAS, _PARTICLE_RUNS - 1)
    return mean, error * stats.t.isf(chance, len(values) - 1) / SIGMAS


def _means(case: ExactCase, seed: int, run: Posterior) -> np.ndarray:
    """The draws that stand for a law would have the same noise in every run."""
    if run.is_sample:
        return run.mean_of(case.statistics)
    return case.statistics(run.sample(_DRAWS_OF_A_LAW, seed)).mean(axis=0)


def _distribution(
    means: np.ndarray, errors: np.ndarray, allowance: float, *, is_final: bool
) -> Verdict:
    """Unless it `is_final`, more runs could still bring the errors down."""
    excess = np.abs(means) - SIGMAS * errors - allowance
    worst = int(np.argmax(np.abs(means) / errors if excess.max() <= 0 else excess))
    detail = f"{STATISTICS[worst]} is off by {means[worst]:+.3f} ± {errors[worst]:.3f} deviations"
    if not errors.max() <= _LARGEST_ERROR:
        if is_final:
            return Verdict("distribution", False, f"too noisy to confirm: {detail}")
        if excess.max() <= 0:
            return Verdict("distribution", None, f"too few runs to tell: {detail}")
    return Verdict("distribution", bool(excess.max() <= 0), detail)


def _starving_effort(fit: Fit) -> float:
    """The least effort at which Ẑ still has a usable standard error. A bias shows best there."""
    for effort in tracked(_EFFORTS, "efforts"):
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
        means, errors = mean_and_error(np.array(rows))
        errors = np.hypot(errors, case.error)
        slack = np.where((np.arange(len(means)) == 0) & (means > 0), 0.0, _HEAVY_TAIL_SLACK)
        sigmas = (np.abs(means) - slack) / errors
        is_precise = bool(errors.max() <= _LARGEST_ERROR / 2)
        # By Jensen, an unbiased Ẑ has a log that is too low on average, however heavy its tail.
        log_mean, log_error = mean_and_error(np.log1p(np.array(rows)[:, 0].clip(-1 + 1e-12)))
        if log_mean > SIGMAS * np.hypot(log_error, case.error):
            return Verdict("unbiased Ẑ", False, f"log Ẑ is {log_mean:.3f} too high on average")
        is_settled = sigmas.max() > 1.3 * SIGMAS or (sigmas.max() < 1.5 and is_precise)
        if is_settled and runs > _STARVED_RUNS[0]:
            break
    detail = (
        f"Ẑ/Z has mean {1 + means[0]:.3f} ± {errors[0]:.3f} in {runs} runs at effort {effort:g}"
    )
    if (worst := int(sigmas.argmax())) and sigmas[worst] > SIGMAS:
        detail += f"; {STATISTICS[worst - 1]} is off by {means[worst]:+.3f} ± {errors[worst]:.3f}"
    if sigmas.max() <= SIGMAS and not is_precise:
        return Verdict("unbiased Ẑ", False, f"too noisy to confirm: {detail}")
    return Verdict("unbiased Ẑ", bool(sigmas.max() <= SIGMAS), detail)
