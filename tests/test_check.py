"""`check` passes every registered backend, and rejects planted faults."""

from dataclasses import dataclass
from unittest.mock import Mock

import numpy as np
import pytest
from bench_pacvb_example import laplace
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.conformance import check as checking
from bench_pacvb.conformance.choice import chosen_cases
from bench_pacvb.conformance.second_process import result_elsewhere
from bench_pacvb.core.backend import configure
from bench_pacvb.extend import Differentiable, Divergence, Posterior

PLANE = "plane/classification/zero-one"
# Each further case compiles a sampler again, so most take one. These have their tests in many
# dimensions elsewhere, and between them reach every way to a ranking's and a matrix's data.
OTHER_THAN_THE_FIRST = {
    "mala": ["ranking/zero-one"],
    "sgld": ["ranking/hinge", "two-columns"],
    "rwm": ["two-columns", "single-index"],
    "advi": ["two-columns"],
    "smc-waste-free": [PLANE],
    "nested": [PLANE],
    "emcee": [PLANE],
    "smc-particles": [PLANE],
    "dynesty": [PLANE],
    "mclmc": ["plane/classification/hinge"],
    "vb-flow": [PLANE],
    "vb-low-rank": ["five-planes", "plane"],
}
# These take each step in Python.
SMALLER = {"dynesty": {"live_points": 60, "moves": 4}, "emcee": {"warm_up": 200, "steps": 1000}}
OTHER_MODELS = ("kernel/", "network/", "single-index/")


@pytest.mark.parametrize("backend", bp.backends())
def test_every_registered_backend_passes(backend):
    method = configure(backend, {})
    (first, *others), _ = chosen_cases(backend, method, None, quick=False)
    # Each of these would compile again, and has tests of its own.
    linear = [case.name for case in others if not case.name.startswith(OTHER_MODELS)]
    is_cheap = method.family in ("VB", "Truth", "Online") and Differentiable not in method.requires
    takes_all = is_cheap or backend == "smc"  # certificates rest on its Ẑ
    cases = OTHER_THAN_THE_FIRST.get(backend, [first.name, *linear] if takes_all else first.name)
    findings = bp.check(backend, cases=cases, **SMALLER.get(backend, {}))
    assert {finding.claim for finding in findings if finding.passed} > {"same seed"}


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


@pytest.mark.parametrize(("fault", "claim"), [("half λ", "distribution"), ("log Z + 1", "log Z")])
def test_a_quick_check_finds_gross_faults_in_four_fits(fault, claim, monkeypatch):
    bp.register_backend("planted")(Importance)
    monkeypatch.setattr(checking, "fit", counted := Mock(wraps=bp.fit))
    with pytest.raises(AssertionError, match=f"FAIL .*, {claim}"):
        bp.check("planted", quick=True, fault=fault)
    assert counted.call_count == 4


def test_the_same_sampler_without_a_fault_passes(monkeypatch):
    monkeypatch.setattr(checking, "result_elsewhere", result_elsewhere)
    bp.register_backend("honest")(Importance)
    for quick, outcome in [(False, True), (True, None)]:
        findings = bp.check("honest", cases=PLANE, quick=quick)
        assert [each.passed for each in findings if each.claim == "unbiased Ẑ"] == [outcome]


def test_the_examples_own_type_passes():
    bp.register_backend("vb-laplace")(laplace.LaplaceVB)
    bp.register_posterior("laplace-product")(laplace.LaplaceProduct)
    cases = ["five-planes", PLANE]
    claims = {finding.claim for finding in bp.check("vb-laplace", cases=cases)}
    assert claims >= {"draws", "risk", "density", "KL", "free energy", "saved"}


def lower_kl(nats):
    return lambda self: Divergence(laplace.LaplaceProduct.kl_from_prior(self).kl - nats, "exact")


def laplace_draws(noise):
    return lambda self, count, rng: self.mean + self.scale * noise(count, rng)


def laplace_density(shift=0.0, widening=1.0):
    def log_density(self, theta):
        scale = widening * self.scale
        return (-abs(theta - self.mean) / scale - np.log(2 * scale)).sum(axis=1) + shift

    return log_density


FAULTY_MEMBERS = {
    "low KL": ("KL", {"kl_from_prior": lower_kl(0.15)}),
    "low KL, no density": (
        "KL",
        {"kl_from_prior": lower_kl(0.3), "log_density": Posterior.log_density},
    ),
    "not normalised": ("density", {"log_density": laplace_density(shift=-0.1)}),
    "another density": ("density", {"log_density": laplace_density(widening=1.2)}),
    "repeats": (
        "draws",
        {
            "random_draws": laplace_draws(
                lambda count, rng: np.repeat(rng.laplace(size=(count, 2)), 5, axis=0)[:count]
            )
        },
    ),
    "own seed": (
        "draws",
        {
            "random_draws": laplace_draws(
                lambda count, rng: np.random.default_rng(0).laplace(size=(count, 2))
            )
        },
    ),
    "risk at the mean": (
        "risk",
        {
            "mean_risk": lambda self, problem, certified: bp.Particles(
                problem, [self.mean], [0.0]
            ).mean_risk(problem, certified=certified)
        },
    ),
    "loses its scale": (
        "saved",
        {"to_saved": lambda self: {"mean": self.mean, "scale": np.ones(2)}},
    ),
    "no KL, and no Gibbs law": (
        "distribution",
        {"kl_from_prior": lambda self: Divergence(None, "unknown")},
    ),
}


@pytest.mark.parametrize("fault", FAULTY_MEMBERS)
def test_faults_in_a_type_of_posterior_are_rejected(fault):
    claim, members = FAULTY_MEMBERS[fault]
    kind = bp.register_posterior("faulty")(type("Faulty", (laplace.LaplaceProduct,), members))

    @bp.register_backend("planted")
    @dataclass(frozen=True)
    class Planted(bp.Backend):
        def fit(self, problem, *, seed, effort):
            fitted = bp.fit(problem, "vb-diagonal")
            return kind(problem, fitted.mean, np.sqrt(fitted.covariance.diagonal() / 2))

    with pytest.raises(AssertionError, match=f"FAIL .*, {claim}:") as failure:
        bp.check("planted", cases=PLANE)
    assert not any(f", {other}:" in str(failure.value) for other in ("runs", "same seed"))


def test_exact_draws_without_a_kl_pass():
    class OnlyDraws(Posterior):
        def random_draws(self, count, rng):
            return bp.fit(self.problem, "exact").random_draws(count, rng)

    @bp.register_backend("only-draws")
    @dataclass(frozen=True)
    class Wrapping(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return OnlyDraws(problem)

    assert "distribution" in {finding.claim for finding in bp.check("only-draws", cases=PLANE)}
