"""`laplace`: the Gaussian at the posterior's mode, with the curvature there.

MacKay (1992), A practical Bayesian framework for backpropagation networks, Neural Computation 4.
Daxberger and others (2021), Laplace redux, NeurIPS, for the choices that a network needs.
"""

import math
from dataclasses import dataclass
from typing import Literal

import jax
import numpy as np
from scipy.optimize import minimize

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Array, Curved, Normal, Posterior, count_evaluations, scaled, setting

from .curvature import NormalWith, diagonal_curvature, full_curvature

# Without a closed form, a certificate draws a whole θ for each term, at d² apiece if it is full.
_LARGEST_FULL_LINEAR, _LARGEST_FULL_OTHERWISE = 2000, 100
_STEPS_PER_ROUND = 200
# Of a draw from the prior, as a start. A centred prior is a saddle between symmetric modes.
_FIRST_SPREAD = 0.3
_PROBES = 32
_ADDED_PRECISIONS = 2.0 ** np.arange(30) - 1


@dataclass(frozen=True)
class Laplace(bp.Backend):
    """Laplace's approximation. The diagnostic `log_z` is its estimate, which is no bound.

    Parameters
    ----------
    covariance
        "full" or "diagonal". By default it is full up to d = 2,000 for a model that is linear in θ,
        and up to d = 100 for another.
    iterations
        The most L-BFGS steps toward the mode. Effort multiplies them.
    tolerance
        In nats of log density.
    """

    requires = (Curved, extend.Differentiable, bp.Continuous)
    family = "VB"
    is_biased = True  # the mode is not the mean with the least free energy

    covariance: Literal["full", "diagonal"] | None = setting(None)
    iterations: int = setting(4000)
    tolerance: float = setting(0.01)

    def refusal(self, problem: bp.Problem) -> str | None:
        has_kl = isinstance(problem.prior, extend.KnowsKL)
        return super().refusal(problem) or (
            None if has_kl else "needs a prior with a closed-form KL"
        )

    def memory(self, problem: bp.Problem, effort: float) -> float:
        matrices = 10 * problem.dimension**2 if self._is_full(problem) else 0
        return 8.0 * (matrices + (60 + 4 * _PROBES) * problem.dimension)

    def _is_full(self, problem: bp.Problem) -> bool:
        if self.covariance is not None:
            return self.covariance == "full"
        largest = _LARGEST_FULL_LINEAR if problem.is_linear_in_theta else _LARGEST_FULL_OTHERWISE
        return problem.dimension <= largest

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        rng, budget = extend.random_stream(seed, "laplace"), scaled(self.iterations, effort)
        placed = jax.device_put(problem)
        curvature = full_curvature if self._is_full(problem) else diagonal_curvature
        with extend.serial_blas():
            theta = _first_point(problem, rng) if init is None else init.mean
            normal_with, energy, alarms = curvature(problem, theta), math.inf, []
            for taken in extend.tracked(range(0, budget, _STEPS_PER_ROUND), "to the mode"):
                steps, earlier = min(_STEPS_PER_ROUND, budget - taken), energy
                theta, energy = _toward_mode(placed, normal_with(0.0), steps)
                normal_with = curvature(problem, theta)
                if earlier - energy < self.tolerance:
                    break
            else:
                alarms.append(f"not converged in {budget} iterations")
            fitted = normal_with(0.0)
            diagnostics = {"log_z": -energy - fitted.log_density(theta)}
            noise = rng.standard_normal((_PROBES, problem.dimension))
            excess = _free_energy(problem, fitted, noise) + diagnostics["log_z"]
            if not problem.is_linear_in_theta:
                diagnostics["added_precision"] = added = _best_addition(problem, normal_with, noise)
                fitted = normal_with(added)
        # There is none if the log density is quadratic, and it then falls by d/2 at a typical draw.
        if not excess < max(1.0, problem.dimension / 2):
            alarms.append(
                "the log density is far from quadratic, so Laplace's log Z is not to be trusted: "
                f"at its draws it is {excess:.3g} nats lower than the curvature says"
            )
        return bp.Gaussian.from_normal(problem, fitted, alarms=alarms, diagnostics=diagnostics)


def _first_point(problem: bp.Problem, rng: np.random.Generator) -> np.ndarray:
    centre = problem.prior.as_normal().mean
    if problem.is_linear_in_theta or centre.any():
        return centre
    return _FIRST_SPREAD * problem.starting_points(1, rng)[0]


@jax.jit
def _energy(problem: bp.Problem, theta: Array) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda theta: -problem.log_posterior(theta))(theta)


def _toward_mode(problem: bp.Problem, whitening: Normal, steps: int) -> tuple[np.ndarray, float]:
    """L-BFGS from the mean of `whitening`, in its coordinates. Gives θ and its energy."""

    def with_gradient(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _energy(problem, whitening.from_white(z))
        return float(value), whitening.whitened_rows(np.asarray(gradient))

    options = {"maxiter": steps, "ftol": 1e-15, "gtol": 1e-8}
    first = np.zeros(whitening.dimension)
    best = minimize(with_gradient, first, jac=True, method="L-BFGS-B", options=options)
    count_evaluations(gradient=best.nfev)
    if not np.isfinite(best.fun):
        raise extend.Diverged("The search for the mode left the finite numbers. Rescale the data.")
    return whitening.from_white(best.x), best.fun


def _free_energy(problem: bp.Problem, normal: Normal, noise: np.ndarray) -> float:
    log_ratios = normal.log_density_at_white(noise) - problem.log_posterior(
        normal.from_white(noise)
    )
    return float(np.mean(log_ratios))


def _best_addition(problem: bp.Problem, normal_with: NormalWith, noise: np.ndarray) -> float:
    """The curvature at a point misses that of the model, so the Gaussian is too wide without it."""
    best, lowest = 0.0, math.inf
    for added in extend.tracked(_ADDED_PRECISIONS, "narrowing"):
        if (energy := _free_energy(problem, normal_with(added), noise)) > lowest:
            break
        best, lowest = added, energy if np.isfinite(energy) else math.inf
    return best
