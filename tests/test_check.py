"""`check` passes every registered backend, and rejects planted faults."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app


@pytest.mark.parametrize("backend", bp.backends())
def test_every_registered_backend_passes(backend):
    findings = bp.check(backend)
    assert {finding.claim for finding in findings} > {"same seed"}


def importance(problem, seed, draws, lam_factor=1.0):
    theta = problem.prior.sample(draws, seed)
    log_w = -lam_factor * problem.lam * problem.risk(theta)
    return theta, log_w, logsumexp(log_w) - np.log(draws)


@dataclass(frozen=True)
class Importance(bp.Backend):
    requires = (bp.Continuous,)
    fault: str = "none"
    kl_status: str = "certified"

    def fit(self, problem, *, seed, effort):
        if self.fault == "fresh entropy":
            seed = np.random.default_rng()
        elif self.fault == "one seed":
            seed = 0
        lam_factor = {"prior": 0.0, "half λ": 0.5}.get(self.fault, 1.0)
        theta, log_w, log_z = importance(problem, seed, round(100_000 * effort), lam_factor)
        log_z += self.fault == "log Z + 1"
        return bp.Particles(problem, theta, log_w, log_z=log_z, kl_status=self.kl_status)


@dataclass(frozen=True)
class WrongGaussian(bp.Backend):
    lam_factor: float = 0.5

    def refusal(self, problem):
        return "is for linear problems" if problem.has_symmetries else None

    def fit(self, problem, *, seed, effort):
        fitted = bp.fit(problem.with_lam(self.lam_factor * problem.lam), "vb-full")
        return bp.Gaussian(problem, fitted.mean, fitted.covariance)


@dataclass(frozen=True)
class WarmChains(bp.Backend):
    def fit(self, problem, *, seed, effort):
        warm = bp.fit(problem.with_lam(problem.lam / 2), "smc", seed=seed, effort=0.2)
        return bp.Chains(problem, warm.sample(4000, seed).reshape(4, 1000, -1))


@dataclass(frozen=True)
class AdaptiveSMC(bp.Backend):
    """Correct in the limit, but its ladder and its proposals come from its own particles."""

    particles: int = 32

    def fit(self, problem, *, seed, effort):
        rng, count = np.random.default_rng(seed), self.particles
        theta = problem.prior.sample(count, rng)
        energy, beta, log_z = problem.lam * problem.risk(theta), 0.0, 0.0
        while beta < 1:

            def surplus(step, energy=energy):
                return 1 / (softmax(-step * energy) ** 2).sum() - count / 2

            step = 1 - beta if surplus(1 - beta) > 0 else brentq(surplus, 0, 1 - beta)
            log_z += logsumexp(-step * energy) - np.log(count)
            chosen = rng.choice(count, count, p=softmax(-step * energy))
            theta, energy, beta = theta[chosen], energy[chosen], min(1.0, beta + step + 1e-15)
            scale = 2.38 / np.sqrt(count * problem.dimension)
            for _ in range(3):
                proposed = theta + scale * rng.normal(size=(count, count)) @ (theta - theta.mean(0))
                new_energy = problem.lam * problem.risk(proposed)
                log_ratio = problem.log_prior(proposed) - problem.log_prior(theta)
                accept = np.log(rng.random(count)) < log_ratio - beta * (new_energy - energy)
                theta[accept], energy[accept] = proposed[accept], new_energy[accept]
        return bp.Particles(problem, theta, np.zeros(count), log_z=log_z, kl_status="certified")


@pytest.mark.parametrize(
    ("planted", "settings", "claim"),
    [
        (Importance, {"fault": "prior"}, "credible log Z"),
        (Importance, {"fault": "prior", "kl_status": "unknown"}, "distribution"),
        (WrongGaussian, {"lam_factor": 1e-9}, "optimum"),
        (Importance, {"fault": "half λ"}, "distribution"),
        (WarmChains, {}, "distribution"),
        (WrongGaussian, {}, "optimum"),
        (Importance, {"fault": "log Z + 1"}, "unbiased Ẑ"),
        (Importance, {"fault": "log Z + 1", "kl_status": "estimated"}, "log Z"),
        (Importance, {"fault": "fresh entropy", "kl_status": "estimated"}, "same seed"),
        (Importance, {"fault": "one seed"}, "other seed"),
        (AdaptiveSMC, {}, "unbiased Ẑ: (?!too noisy)"),
    ],
)
def test_planted_faults_are_rejected(planted, settings, claim):
    bp.register_backend("planted")(planted)
    with pytest.raises(AssertionError, match=f"FAIL .*, {claim}") as failure:
        bp.check("planted", **settings)
    assert ", runs:" not in str(failure.value)


def test_the_same_sampler_without_a_fault_passes():
    bp.register_backend("honest")(Importance)
    assert sum(finding.claim == "unbiased Ẑ" for finding in bp.check("honest")) == 6


def test_the_command_fails_on_a_backend_that_raises():
    @bp.register_backend("raises")
    @dataclass(frozen=True)
    class Raises(bp.Backend):
        def fit(self, problem, *, seed, effort):
            raise RuntimeError("not today")

    result = CliRunner().invoke(app, ["check", "raises"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "RuntimeError: not today" in result.output
