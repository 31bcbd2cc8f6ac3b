"""Minimise a closed-form free energy over a Gaussian family, by natural-gradient L-BFGS.

Each step is taken in the coordinates of the fit that it starts from. Earlier steps are reused as
they are, which is right to first order, and forgotten once a step changes the coordinates much.

A step is limited in two ways. Its distance is how far it moves the mean, in deviations, and is held
within a trust radius. Its stretch is the largest change of a log precision.
"""

import math

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import GaussianClosedForm, KnowsKL, Normal, count_evaluations, tracked

from .families import Family
from .quasi_newton import Secants

# A step may go this far, or twice as far as the last one. Longer ones land where the fit is narrow
# and wrong, and the criterion rough.
_LEAST_LIMIT = 3.0
# The stretch beyond which secants no longer hold.
_LOCAL_STRETCH = 1.0
# At convergence, the next step promises less than this share of the tolerance.
_PROMISE = 0.1
# Without a secant the curvature is a guess, so the promise counts this many times.
_DISTRUST = 1e4
# Where the criterion is straight or concave, each step is this much longer than the last.
_STRIDE_GROWTH = 4.0
_LONGEST_STRIDE = 1e12
_ROUNDING = 1e-14
_MOST_TRIES = 100
_UNLIMITED = 1e300


class Descent:
    """Minimises the free energy λ·E r + KL over a family, from the member nearest to `start`."""

    def __init__(
        self, gaussians: type[Family], problem: bp.Problem, start: Normal, seed: int
    ) -> None:
        self._family = family = gaussians(start.dimension)
        self._expected_risk = problem.capability(GaussianClosedForm).gaussian_objective(seed)
        self._prior: KnowsKL = problem.prior
        # Where the risk ignores the length of θ, the best E‖θ‖² is the prior's.
        is_scale_free = problem.is_scale_free and family.can_rescale
        self._mean_square = start.dimension * problem.prior.variance if is_scale_free else 0.0
        # On a Gaussian target a whole step is safe.
        self._least_limit = _UNLIMITED if problem.has_gaussian_posterior else _LEAST_LIMIT
        self._radius = self._stretch = self._least_limit
        self.fitted = normal = Normal(start.mean.copy(), family.factor_near(start))
        self.risk, self._kl = self._expected_risk(normal), self._prior.kl_gradient(normal)
        self.evaluations, self._examples = 1, problem.size
        count_evaluations(gradient=1, examples=self._examples)
        #: Both are those of the last run.
        self.free_energy, self.has_converged = math.inf, False

    def run(self, lam: float, steps: int, tolerance: float) -> None:
        """Go on from the current fit, for at most `steps`."""
        self.free_energy = lam * float(self.risk.value) + self._kl.value
        energies, gradient = [self.free_energy], self._gradient(lam)
        secants, stride, self.has_converged = Secants(len(gradient)), 1.0, False
        for _ in tracked(range(steps), "L-BFGS"):
            step, slope = secants.step(gradient, stride)
            promise = -slope / 2 * (1 if secants.count else _DISTRUST)
            if promise < _PROMISE * tolerance and self._has_settled(energies, tolerance):
                self.has_converged = True
                return
            stretch = self._line_search(lam, step, slope, is_last_resort=secants.count == 0)
            energies.append(self.free_energy)
            if stretch is None and secants.count == 0:  # only rounding is left
                self.has_converged = math.isfinite(self.free_energy)
                return
            earlier, gradient = gradient, self._gradient(lam)
            if stretch is None or stretch > _LOCAL_STRETCH:
                secants.forget()
                stride = 1.0
            elif secants.add(step, earlier, gradient):
                stride = 1.0
            else:
                stride = min(_STRIDE_GROWTH * stride, _LONGEST_STRIDE)

    def _has_settled(self, energies: list[float], tolerance: float) -> bool:
        """A small promise misses long, flat valleys, so the recent gain must be small too.

        The slower the descent has been, the more it has left for the same gain.
        """
        if (taken := len(energies) - 1) == 0:
            return True
        recent_gain = energies[-2 - self._family.patience(taken)] - energies[-1]
        return recent_gain < tolerance * max(0.3, 30 / (taken + 5))

    def _gradient(self, lam: float) -> np.ndarray:
        return self._family.gradient(self.fitted.covariance_factor, lam, self.risk, self._kl)

    def _line_search(
        self, lam: float, step: np.ndarray, slope: float, *, is_last_resort: bool
    ) -> float | None:
        """Shorten `step` in place until the free energy falls, and take it. Gives its stretch."""
        energy, radius = self.free_energy, self._radius
        for _ in range(_MOST_TRIES):
            mean, factor, distance, stretch = self._family.moved(
                self.fitted, step, radius, self._mean_square
            )
            share = 0.5
            if stretch > self._stretch:
                if stretch < math.inf:
                    share = min(share, math.exp(self._stretch - stretch))
            else:
                is_local = distance <= radius and stretch <= _LOCAL_STRETCH
                normal = Normal(mean, factor)
                risk, kl = self._expected_risk(normal), self._prior.kl_gradient(normal)
                self.evaluations += 1
                count_evaluations(gradient=1, examples=self._examples)
                reached = lam * float(risk.value) + kl.value
                if (rise := reached - energy) < 0:
                    if distance > radius:
                        step[: len(mean)] *= radius / distance
                    self._radius = max(self._least_limit, 2 * min(distance, radius))
                    self._stretch = max(self._least_limit, 2 * stretch)
                    self.fitted, self.risk, self._kl, self.free_energy = normal, risk, kl, reached
                    return stretch
                if -slope < _ROUNDING * abs(energy) or not (is_local or is_last_resort):
                    return None
                share = min(share, max(0.1, -slope / (2 * (rise - slope))))  # a parabola's minimum
                if not is_local:
                    radius = min(radius, distance) / 2
            step *= share
            slope *= share
        return None
