"""The speed of a network's gradient, and a race to a certificate against blackjax's HMC."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from ..._support.numerics import Array, full_precision, random_stream
from ...bounds.certify import certify
from ...core.capabilities import FastOnHost
from ...core.errors import Unsupported
from ...core.network_capabilities import Layered, Turnable
from ...core.problem import Problem
from ...distributions.normal import Normal
from ...fitting import fit
from ...posteriors.particles import Particles
from ...problems.assembly.mean_loss import MeanLoss
from ...problems.assembly.problem import Assembled
from ..timing import timed
from .rounds import beside_products

_OPERATIONS_OF_A_ROUND = 1e10


class Ladder(NamedTuple):
    """Stage k of n has β = 1 − (1 − k/n)^power, and a step size that is linear in β."""

    stages: int
    leapfrog_steps: int
    first_step_size: float
    last_step_size: float
    power: float


class Race(NamedTuple):
    """Both sides were tuned for Fashion-MNIST, on seeds that the suite does not use."""

    certificate: float
    is_turned: bool
    start_effort: float
    effort: float
    ladder: Ladder


RACES = {
    "certificate-race": Race(0.24, False, 0.05, 0.12, Ladder(9, 45, 0.06, 0.033, 1.2)),
    "turned-certificate-race": Race(0.22, True, 0.1, 0.16, Ladder(34, 18, 0.18, 0.08, 2.0)),
}


def gradient_rate(problem: Problem, seed: int) -> dict[str, float]:
    """Only the products count: two for the first layer, and three for each other."""
    if not (problem.offers(Layered) and problem.offers(FastOnHost)):
        raise Unsupported("this problem is not a dense network with a kernel on the host")
    network, theta = problem.capability(Layered), problem.prior.sample(1, seed)
    first, *others = (part.stop - part.start for part in network.layer_slices()[::2])
    operations, risk = 2 * problem.size * (2 * first + 3 * sum(others)), network.rough_risk(1)
    calls = round(np.clip(_OPERATIONS_OF_A_ROUND / operations, 1, 1000))
    rates = beside_products(lambda: [risk(theta) for _ in range(calls)], calls * operations, seed)
    return {"gradient_gflops": rates[0], "product_gflops": rates[1]}


def certificate_race(race: Race, problem: Problem, seed: int) -> dict[str, float]:
    """Both anneal one particle from one fit, whose time counts for both."""
    if not (problem.offers(Layered) and problem.offers(Turnable)):
        raise Unsupported("this problem is not a dense network with a differentiable loss")
    with timed() as starting:
        if race.is_turned:
            network = problem.capability(Turnable)
            problem = network.turned(network.principal_axes())
        start = fit(problem, "vb-diagonal", seed=seed, effort=race.start_effort)
    with timed() as ours:
        run = fit(problem, "smc", seed=seed, effort=race.effort, init=start)
    with timed() as peers:
        peer = annealed_by_hmc(problem, start.as_normal(), race.ladder, seed)
    return {
        "race_seconds": starting.wall + ours.wall,
        "race_peer_seconds": starting.wall + peers.wall,
        "race_start_seconds": starting.wall,
        "race_certificate": certify(run).value,
        "race_peer_certificate": certify(peer).value,
    }


def annealed_by_hmc(problem: Problem, start: Normal, ladder: Ladder, seed: int) -> Particles:
    """Annealed importance sampling with blackjax's kernel, in float32 and whitened by the start."""
    assert isinstance(problem, Assembled)
    rng, mean_loss = random_stream(seed, "annealed by HMC"), copy.copy(problem.fitted)
    mean_loss.inputs = mean_loss.inputs.astype(np.float32)
    betas = 1 - np.linspace(1, 0, ladder.stages + 2) ** ladder.power
    sizes = np.interp(betas, [0, 1], [ladder.first_step_size, ladder.last_step_size])
    z, log_weight = rng.standard_normal(problem.dimension), 0.0
    with full_precision():
        target = jax.device_put(_Target(mean_loss, problem.lam, problem.prior, start))
        for last, beta, size in zip(betas, betas[1:-1], sizes[1:], strict=False):
            key = rng.integers(2**32, size=2, dtype=np.uint32)
            z, potential = _hmc_stage(target, z, key, beta, size, ladder.leapfrog_steps)
            log_weight -= (beta - last) * float(potential)
    theta = start.from_white(np.asarray(z))
    log_weight -= (1 - betas[-2]) * (start.log_density(theta) - problem.log_posterior(theta))
    return Particles(problem, theta[None], [0.0], log_z=log_weight, kl_status="certified")


class _Target(NamedTuple):
    mean_loss: MeanLoss
    lam: float
    prior: Normal
    start: Normal

    def log_density(self, beta: Array, z: Array) -> Array:
        theta = self.start.from_white(z)
        risk = self.mean_loss.in_jax(theta[None].astype(np.float32))[0]
        at_end = self.prior.log_density(theta) - self.lam * risk
        return (1 - beta) * self.start.log_density_at_white(z) + beta * at_end


@jax.jit
def _hmc_stage(
    target: _Target, z: Array, key: Array, beta: Array, size: Array, steps: Array
) -> tuple[Array, Array]:
    """The next z, and the potential of this one."""
    import blackjax  # it takes a second, and every worker imports this module

    log_density = partial(target.log_density, beta)
    kernel: Any = blackjax.hmc(log_density, size, np.ones(len(z)), steps)
    state = kernel.init(z)
    potential = (target.start.log_density_at_white(z) - state.logdensity) / beta
    return kernel.step(key, state)[0].position, potential


NETWORK_PROBES: dict[str, Callable[[Problem, int], dict[str, float]]] = {
    "gradient-rate": gradient_rate,
    **{name: partial(certificate_race, race) for name, race in RACES.items()},
}
