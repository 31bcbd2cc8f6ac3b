"""`vb-sgd`: projected stochastic gradient on the hinge criterion, with its guarantee.

Alquier, Ridgway and Chopin (2016), JMLR 17. If the optimum is within M of the start and the
gradients have a root mean square of at most L, then k steps of length M/(L√(1+k)) leave the mean
of the iterates at most LM/√(1+k) above the optimum, on average.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    Assessment,
    HingeMargins,
    Normal,
    Posterior,
    count_evaluations,
    scaled,
    setting,
    tracked,
)

_PEAK_DENSITY = (2 * np.pi) ** -0.5
_CHARTED_LENGTHS = 8
_COMPARED_ROWS = 10_000
_SETTLED_NATS = 1.0


@dataclass(frozen=True)
class ProjectedSGD(bp.Backend):
    """Gaussian VB of the hinge loss by projected stochastic gradient, on rows or pairs.

    Parameters
    ----------
    iterations
        The steps. Effort multiplies them.
    batch
        The rows or pairs behind each step.
    covariance
        The Gaussian family.
    sigma
        A fixed deviation for every coordinate.
    chart
        Whether the report draws the real error beside its guarantee, from runs off the clock.
    """

    requires = (HingeMargins,)
    family = "VB"
    is_biased = True

    iterations: int = setting(5000)
    batch: int = setting(128)
    covariance: Literal["isotropic", "diagonal", "full"] = setting("isotropic")
    sigma: float | None = setting(None)
    chart: bool = setting(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma is not None and self.covariance != "isotropic":
            raise ValueError("sigma fixes an isotropic covariance, so it goes with no other.")

    def memory(self, problem: bp.Problem, effort: float) -> float:
        cells = problem.dimension**2 if self.covariance == "full" else 0
        return 8.0 * (3 * _COMPARED_ROWS * problem.dimension + 12 * cells)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        start = None if init is None else init.as_normal()
        descent = _Descent(problem, self.covariance, start, self.sigma)
        steps = scaled(self.iterations, effort)

        def run(length: int) -> tuple[Normal, bool]:
            with extend.serial_blas():
                return descent.run(length, self.batch, extend.random_stream(seed, "vb-sgd"))

        def charted() -> Assessment:
            fixed: dict[str, Any] = {} if self.sigma is None else {"sigma": self.sigma}
            peer = "vb-fixed" if fixed else f"vb-{self.covariance}"
            best = bp.fit(problem, peer, tolerance=1e-6, **fixed).free_energy
            lengths = np.unique(np.geomspace(1, steps, _CHARTED_LENGTHS).round().astype(int))
            fits = [bp.Gaussian.from_normal(problem, run(length)[0]) for length in lengths]
            lines = {
                "steps": lengths,
                "real error": np.array([each.free_energy for each in fits]) - best,
                "guarantee": descent.guarantee(lengths),
            }
            return Assessment(charts={"Optimisation error of stochastic gradient, in nats": lines})

        diagnostics = {"steps": steps, "guarantee": descent.guarantee(steps)}
        fitted, is_improving = run(steps)
        alarms = [f"still improving after {steps} steps"] if is_improving else []
        posterior = _Charted.from_normal(problem, fitted, alarms=alarms, diagnostics=diagnostics)
        posterior.assess = charted if self.chart else Assessment
        return posterior


class _Charted(bp.Gaussian):
    assess: Callable[[], Assessment]

    def assessment(self) -> Assessment:
        return self.assess()


class _Descent:
    """Minimises E r + KL/λ over the mean and the covariance factor, where it is convex.

    The iterates stay in a set that provably holds the optimum, and on which the gradient is
    bounded: a ball for the mean, and a box for the factor.
    """

    def __init__(
        self, problem: bp.Problem, covariance: str, start: Normal | None, sigma: float | None = None
    ) -> None:
        self._margins = problem.capability(HingeMargins)
        prior: bp.GaussianPrior = problem.prior
        self._lam, self._prior, lam = problem.lam, prior, problem.lam
        self._is_isotropic, self._is_full = covariance == "isotropic", covariance == "full"
        moments, dimension = self._margins.margin_moments(), problem.dimension
        row_length, ceiling = np.sqrt(moments.sum()), np.sqrt(prior.variance)

        # At the optimum, 1/v ≤ 1/σ_j² ≤ 1/v + pull_j/σ_j.
        spreads = np.full(dimension, row_length / dimension) if self._is_isotropic else moments**0.5
        pull = lam * _PEAK_DENSITY * spreads
        floor = 2 / (pull + np.sqrt(pull**2 + 4 / prior.variance))
        self._low, self._high = floor, np.full(dimension, ceiling)
        if sigma is not None:
            self._low = self._high = floor = np.full(dimension, float(sigma))
        if self._is_full:
            self._high = ceiling * np.tri(dimension)
            self._low = np.diag(floor) - np.tril(self._high, -1)

        # The optimum's KL, hence its distance from the prior's mean, is at most any free energy.
        narrowest = Normal(prior.mean, floor)
        risk = 1 + np.abs(prior.mean) @ moments**0.5 + _PEAK_DENSITY * np.sqrt(floor**2 @ moments)
        self._radius = np.sqrt(2 * prior.variance * (lam * risk + prior.kl_of(narrowest)))

        start = start or narrowest
        self._start = self._projected(start.mean, self._factor_of(start))
        # The optimum's factor has a squared norm of at most dv.
        self._distance = np.hypot(
            self._radius + np.linalg.norm(self._start[0] - prior.mean),
            ceiling * np.sqrt(dimension) + np.linalg.norm(self._start[1]),
        )
        by_prior = np.linalg.norm(self._high) / prior.variance + np.linalg.norm(1 / floor)
        by_factor = 0.0 if sigma else _PEAK_DENSITY * row_length + by_prior / lam
        self._lipschitz = np.hypot(row_length + self._radius / (lam * prior.variance), by_factor)

    def _factor_of(self, normal: Normal) -> np.ndarray:
        if self._is_full:
            factor = normal.covariance_factor
            return np.diag(factor) if normal.is_diagonal else factor
        deviations = np.sqrt(normal.variances)
        return np.full_like(deviations, deviations.mean()) if self._is_isotropic else deviations

    def guarantee(self, steps: Any) -> Any:
        """In nats of free energy."""
        return self._lam * self._lipschitz * self._distance / np.sqrt(1 + steps)

    def _projected(self, mean: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift = mean - self._prior.mean
        if (length := np.sqrt(shift @ shift)) > self._radius:
            mean = mean - shift * (1 - self._radius / length)
        return mean, np.minimum(np.maximum(factor, self._low), self._high)

    def _gradient(
        self, rows: np.ndarray, mean: np.ndarray, factor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        lam, prior = self._lam, self._prior
        white = rows * factor if factor.ndim == 1 else rows @ factor
        variances = np.einsum("ij,ij->i", white, white)
        _, by_margin, by_variance = self._margins.loss_of_normal_margins(rows @ mean, variances)
        by_mean = by_margin @ rows / len(rows) + (mean - prior.mean) / (lam * prior.variance)
        weights = by_variance * (2 / len(rows))
        if factor.ndim == 1:
            by_factor = weights @ (rows * white) + (factor / prior.variance - 1 / factor) / lam
            return by_mean, by_factor.mean() if self._is_isotropic else by_factor
        by_prior = factor / prior.variance - np.diag(1 / np.diag(factor))
        return by_mean, (rows.T * weights) @ white + by_prior / lam

    def run(self, steps: int, batch: int, rng: np.random.Generator) -> tuple[Normal, bool]:
        """The mean of the iterates, and whether the last one is clearly better."""
        rate = self._distance / (self._lipschitz * np.sqrt(1 + steps))
        mean, factor = self._start
        mean_sum, factor_sum = mean.copy(), factor.copy()
        for block in tracked(extend.blocks(steps, batch * len(mean)), "steps"):
            count = block.stop - block.start
            drawn = self._margins.random_margin_rows(count * batch, rng)
            for rows in drawn.reshape(count, batch, -1):
                by_mean, by_factor = self._gradient(rows, mean, factor)
                mean, factor = self._projected(mean - rate * by_mean, factor - rate * by_factor)
                mean_sum += mean
                factor_sum += factor
        average = Normal(mean_sum / (1 + steps), factor_sum / (1 + steps))
        rows = self._margins.random_margin_rows(_COMPARED_ROWS, rng)
        count_evaluations(gradient=steps, examples=batch)
        count_evaluations(risk=2, examples=_COMPARED_ROWS)
        gains = self._terms(rows, average) - self._terms(rows, Normal(mean, factor))
        return average, bool(gains.mean() - 3 * gains.std() / len(gains) ** 0.5 > _SETTLED_NATS)

    def _terms(self, rows: np.ndarray, normal: Normal) -> np.ndarray:
        """Each row's estimate of the free energy."""
        variances = (normal.whitened_rows(rows) ** 2).sum(axis=1)
        losses, _, _ = self._margins.loss_of_normal_margins(rows @ normal.mean, variances)
        return self._lam * losses + self._prior.kl_of(normal)
