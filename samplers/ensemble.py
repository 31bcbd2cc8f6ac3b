"""`emcee`: the ensemble sampler of Foreman-Mackey, Hogg, Lang and Goodman (2013), PASP 125."""

from dataclasses import dataclass
from typing import Any

import emcee
import jax
import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array, random_stream, serial_blas
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.settings import scaled
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.guards import refuse_nan

from .walkers import Walkers
from .warm_up import starting_points, warm_up_temperatures

_MOST_DEFAULT_WALKERS = 512
_WARM_UP_ROUNDS = 40
_MOST_KEPT = 250


@dataclass(frozen=True)
class Emcee(bp.Backend):
    """emcee, on a compiled density that takes half the walkers at once.

    By default there are 2d + 2 `walkers`, and at least 64.
    """

    requires = (bp.Continuous,)
    family = "MCMC"

    walkers: int | None = None
    warm_up: int = 600
    steps: int = 3000

    def __post_init__(self) -> None:
        if self.walkers is not None:
            checks.whole_number("walkers", self.walkers, least=4)
        checks.whole_number("warm_up", self.warm_up)
        checks.whole_number("steps", self.steps)

    def refusal(self, problem: Any) -> str | None:
        if 2 * problem.dimension > (allowed := self.walkers or _MOST_DEFAULT_WALKERS):
            return (
                f"needs {2 * problem.dimension} walkers in {problem.dimension} dimensions, "
                f"and its walkers setting allows {allowed}"
            )
        return super().refusal(problem)

    def memory(self, problem: Any, effort: float) -> float:
        walkers = self.walkers or max(64, 2 * problem.dimension + 2)
        return 8.0 * walkers * (3 * _MOST_KEPT * problem.dimension + problem.size)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng = random_stream(seed, "emcee")
        walkers = self.walkers or max(64, 2 * problem.dimension + 2)
        on_device, beta = jax.device_put(problem), 1.0

        def log_density(theta: np.ndarray) -> np.ndarray:
            values = np.asarray(_log_density(on_device, theta, beta))
            if np.isnan(values).any():
                refuse_nan(problem, theta)
            return values

        # Differential evolution mixes far better than the stretch move beyond a few dimensions.
        moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.StretchMove(), 0.1)]
        sampler = emcee.EnsembleSampler(
            walkers, problem.dimension, log_density, moves=moves, vectorize=True
        )
        # emcee silently ignores a RandomState here; it wants the state itself.
        sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
        if init is None:
            theta = starting_points(problem, walkers, None, rng)
        else:  # draws from particles repeat, and walkers must span the space
            theta = init.as_normal().sample(walkers, rng)
        with serial_blas():
            warm_up = scaled(self.warm_up, effort)
            betas = warm_up_temperatures(problem, min(warm_up, _WARM_UP_ROUNDS), init)
            for next_beta in tracked(betas, "warm-up"):
                beta = float(next_beta)
                theta = sampler.run_mcmc(
                    theta, warm_up // len(betas), store=False, skip_initial_state_check=True
                ).coords
            steps = scaled(self.steps, effort)
            thinning = -(-steps // _MOST_KEPT)
            kept = steps // thinning
            run = sampler.sample(
                theta, iterations=kept, thin_by=thinning, skip_initial_state_check=True
            )
            for _ in tracked(range(kept), "draws"):
                next(run)
        diagnostics = {"acceptance": sampler.acceptance_fraction.mean(), "walkers": walkers}
        return Walkers(problem, sampler.get_chain().swapaxes(0, 1), thinning, diagnostics)


@jax.jit
def _log_density(problem: Any, theta: Array, beta: float) -> Array:
    return problem.log_posterior(theta, beta)
