"""`emcee`: the ensemble sampler of Foreman-Mackey, Hogg, Lang and Goodman (2013), PASP 125."""

from dataclasses import dataclass

import emcee
import jax
import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Posterior, scaled, setting, tracked

from .starts import warm_up_temperatures
from .walkers import Walkers

_MOST_DEFAULT_WALKERS = 512
_WARM_UP_ROUNDS = 40
_MOST_KEPT = 250


@dataclass(frozen=True)
class Emcee(bp.Backend):
    """emcee, on a compiled density that takes half the walkers at once.

    Parameters
    ----------
    walkers
        By default 2d + 2, and at least 64.
    warm_up, steps
        Each walker's steps, before and while draws are kept. Effort multiplies both.
    """

    requires = (bp.Continuous,)
    family = "MCMC"

    walkers: int | None = setting(None, least=4)
    warm_up: int = setting(600)
    steps: int = setting(3000)

    def refusal(self, problem: bp.Problem) -> str | None:
        if 2 * problem.dimension > (allowed := self.walkers or _MOST_DEFAULT_WALKERS):
            return (
                f"needs {2 * problem.dimension} walkers in {problem.dimension} dimensions, "
                f"and its walkers setting allows {allowed}"
            )
        return super().refusal(problem)

    def _count(self, problem: bp.Problem) -> int:
        return self.walkers or max(64, 2 * problem.dimension + 2)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        return 8.0 * self._count(problem) * (3 * _MOST_KEPT * problem.dimension + problem.size)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng, walkers = extend.random_stream(seed, "emcee"), self._count(problem)
        on_device, beta = jax.device_put(problem), 1.0

        def log_density(theta: np.ndarray) -> np.ndarray:
            values = np.asarray(_log_density(on_device, theta, beta))
            if np.isnan(values).any():
                raise extend.Diverged("The log density is NaN at a walker.", theta)
            return values

        # Differential evolution mixes far better than the stretch move beyond a few dimensions.
        moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.StretchMove(), 0.1)]
        sampler = emcee.EnsembleSampler(
            walkers, problem.dimension, log_density, moves=moves, vectorize=True
        )
        # emcee silently ignores a RandomState here; it wants the state itself.
        sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
        if init is None:
            theta = problem.starting_points(walkers, rng)
        else:  # draws from particles repeat, and walkers must span the space
            theta = init.as_normal().sample(walkers, rng)
        with extend.serial_blas():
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


_log_density = jax.jit(lambda problem, theta, beta: problem.log_posterior(theta, beta))
