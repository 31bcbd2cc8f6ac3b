"""The model and the move that the library `particles` asks of its users.

Its own two proposals are rewritten here, since they need a NumPy from before 1.24.
"""

from typing import Any

import numpy as np
from particles import resampling, smc_samplers

import bench_pacvb as bp
from bench_pacvb.extend import Normal

from .peers import WALK_LENGTH, adapted, log_ratio_on_host

# The least rise of β that the library's solver tries.
_LEAST_RISE = 1e-12


class Bridge:
    """A static model that is its own prior. With a normal `start`, θ is in white coordinates."""

    def __init__(self, problem: bp.Problem, start: Normal | None, rng: np.random.Generator) -> None:
        self._problem, self._start, self._rng = problem, start, rng

    @property
    def prior(self) -> "Bridge":
        return self

    def rvs(self, size: int) -> np.ndarray:
        if self._start is None:
            return np.array(self._problem.prior.sample(size, self._rng), np.float64)
        return self._rng.standard_normal((size, self._problem.dimension))

    def logpdf(self, points: np.ndarray) -> np.ndarray:
        if self._start is None:
            return np.array(self._problem.capability(bp.Continuous).log_prior(points), np.float64)
        return -np.einsum("ij,ij->i", points, points) / 2

    def loglik(self, points: np.ndarray) -> np.ndarray:
        return log_ratio_on_host(self._problem, self._start, points)


class Move(smc_samplers.ArrayMetropolis):
    def __init__(
        self, kernel: str, covariance: str, aim: float | None, rng: np.random.Generator
    ) -> None:
        self._is_walk, self._covariance = kernel == "random-walk", covariance
        self._aim, self._rng, self._length = aim, rng, WALK_LENGTH

    def calibrate(self, weights: np.ndarray, current: Any) -> None:
        if self._covariance == "start":
            dimension = current.theta.shape[1]
            self._normal = Normal(np.zeros(dimension), np.ones(dimension))
        else:
            is_diagonal = self._covariance == "diagonal"
            self._normal = Normal.from_draws(current.theta, weights, diagonal=is_diagonal)
        if acceptances := current.shared.get("acc_rates"):
            self._length = adapted(self._length, np.mean(acceptances[-1]), self._aim)
        step = self._length / self._normal.dimension**0.5
        self._step = Normal(np.zeros(1), step * self._normal.covariance_factor)

    def proposal(self, current: Any, proposed: Any) -> Any:
        """Fills in `proposed`, and returns the log ratio of the two proposal densities."""
        noise = self._rng.standard_normal(current.theta.shape)
        if self._is_walk:
            proposed.theta = current.theta + self._step.from_white(noise)
            return 0.0
        proposed.theta, white = self._normal.from_white(noise), self._normal.to_white(current.theta)
        return (np.einsum("ij,ij->i", noise, noise) - np.einsum("ij,ij->i", white, white)) / 2


class Tempering(smc_samplers.AdaptiveTempering):
    def __init__(self, model: Bridge, move: Move, length: int, target_ess: float) -> None:
        chain = smc_samplers.MCMCSequenceWF(move, length)
        super().__init__(model, len_chain=length, move=chain, ESSrmin=target_ess)

    def logG(self, t: int, previous: Any, current: Any) -> np.ndarray:
        """Raises FloatingPointError where the library's solver would find no root."""
        is_hopeless = np.isneginf(current.llik).all()
        if is_hopeless or resampling.essl(_LEAST_RISE * current.llik) <= self.ESSrmin * current.N:
            raise FloatingPointError
        return super().logG(t, previous, current)

    def update_path_sampling_est(self, current: Any, delta: float) -> None:
        """Nothing reads that second estimate, so the library is not charged for it."""
