"""`emcee`: the ensemble sampler of Foreman-Mackey, Hogg, Lang and Goodman (2013), PASP 125."""

from dataclasses import dataclass

import emcee
import jax
import numpy as np
from emcee.autocorr import integrated_time

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Posterior, count_evaluations, scaled, setting, tracked

from .starts import warm_up_temperatures

_MOST_DEFAULT_WALKERS = 512
_WARM_UP_ROUNDS = 40
# For each walker. An effort above 1 multiplies it, as far as the memory allows.
_USUALLY_KEPT = 250
_MOST_KEPT_NUMBERS = 20_000_000
# emcee's own rule: a shorter run underestimates its autocorrelation time.
_FEWEST_TIMES = 50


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

    def _most_kept(self, problem: bp.Problem, effort: float) -> int:
        room = _MOST_KEPT_NUMBERS // (self._count(problem) * problem.dimension)
        return max(_USUALLY_KEPT, min(scaled(_USUALLY_KEPT, effort), room))

    def memory(self, problem: bp.Problem, effort: float) -> float:
        numbers = 3 * self._most_kept(problem, effort) * problem.dimension + problem.size
        return 8.0 * self._count(problem) * numbers

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng, walkers = extend.random_stream(seed, "emcee"), self._count(problem)
        on_device, beta = jax.device_put(problem), 1.0

        def log_density(theta: np.ndarray) -> np.ndarray:
            values = np.asarray(_log_density(on_device, theta, beta))
            count_evaluations(risk=len(theta))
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
            thinning = -(-steps // self._most_kept(problem, effort))
            kept = steps // thinning
            run = sampler.sample(
                theta, iterations=kept, thin_by=thinning, skip_initial_state_check=True
            )
            for _ in tracked(range(kept), "draws"):
                next(run)
        diagnostics = {"acceptance": sampler.acceptance_fraction.mean(), "walkers": walkers}
        return Walkers(problem, sampler.get_chain().swapaxes(0, 1), thinning, diagnostics)


_log_density = jax.jit(lambda problem, theta, beta: problem.log_posterior(theta, beta))


class Walkers(bp.Chains):
    """Draws of shape (walkers, draws, d), kept every `thinning` steps.

    Walkers move by each other, so they are not independent chains.
    """

    def __init__(
        self, problem: bp.Problem, draws: np.ndarray, thinning: int, diagnostics: dict[str, float]
    ) -> None:
        super().__init__(problem, draws, diagnostics=diagnostics)
        self._thinning = thinning

    def effective_size(self, trace: np.ndarray, method: str = "bulk") -> float:
        """By emcee's autocorrelation time; or by ArviZ if less, as it sees walkers stay apart."""
        return min(trace.size / _time(trace), super().effective_size(trace, method))

    def judge(self, groups: list[list[np.ndarray]]) -> tuple[dict[str, float], str | None]:
        # Walkers agree more readily than chains, so R̂ can show a fault but is not reported.
        as_chains, fault = super().judge(groups)
        time = max(float(np.median([_time(trace) for trace in group])) for group in groups)
        if (times := groups[0][0].shape[1] / time) < _FEWEST_TIMES:
            fault = (
                f"the ensemble has not mixed: it ran for {int(times)} autocorrelation times, "
                f"and needs {_FEWEST_TIMES}"
            )
        return {"autocorrelation_time": time * self._thinning, "ess": as_chains["ess"]}, fault


def _time(trace: np.ndarray) -> float:
    """The integrated autocorrelation time of a trace (walkers, draws), in draws and at least 1."""
    moving = trace[np.ptp(trace, axis=1) > 0]  # a walker may stay on one level of a zero-one risk
    if len(moving) == 0:
        return float(trace.shape[1])
    return max(1.0, float(integrated_time(moving.T, tol=0)[0]))
