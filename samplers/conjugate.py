"""The blocked Gibbs sweep, and the SMC path that moves by it."""

from typing import Any, NamedTuple

import numpy as np

from bench_pacvb._support.numerics import blocks
from bench_pacvb.distributions.triangles import Quadratic, packed
from bench_pacvb.posteriors.factorised import Factorised

from .annealing import Moved, Population

_HOPELESS = 1e200
# A sweep keeps about this many numbers for each entry of each vector's precision.
_TEMPORARIES = 4


class ConjugatePath:
    """From the prior, or from a mean-field fit. The sweep has no settings and always accepts."""

    def __init__(self, problem: Any, fit: Factorised | None = None) -> None:
        self._problem = problem
        self._fit = fit
        self._start = None if fit is None else _Start.of(fit)

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if self._fit is None:
            theta = self._problem.prior.sample(count, rng)
        else:
            theta = self._fit.sample(count, seed=int(rng.integers(2**63)))
        return theta, self._potentials(theta, self._problem.risk(theta))

    def _potentials(self, theta: np.ndarray, risks: np.ndarray) -> np.ndarray:
        problem, start = self._problem, self._start
        log_ratio = 0.0 if start is None else start.log_ratio_to_prior(problem.prior, theta)
        return problem.lam * risks + log_ratio

    def sweep(
        self, theta: np.ndarray, beta: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The new θ and its potential."""
        prior = self._problem.prior
        # The prior to the power β is again a mixture of normals, over a gamma of β times the shape.
        shape = prior.posterior_shape * (1.0 if self._fit is None else beta)
        normal = rng.standard_normal(theta.shape)
        gamma = rng.gamma(shape, size=(len(theta), prior.width))
        moved, potentials = np.empty(theta.shape), np.empty(len(theta))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # `move` judges these
            for part in blocks(len(theta), _TEMPORARIES * prior.dimension * prior.width):
                moved[part], risks = self._swept(theta[part], beta, normal[part], gamma[part])
                potentials[part] = self._potentials(moved[part], risks)
        return moved, potentials

    def _swept(
        self, theta: np.ndarray, beta: float, normal: np.ndarray, gamma: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw γ given θ, then each block given the other. γ is forgotten again."""
        problem, prior, start = self._problem, self._problem.prior, self._start
        precisions = prior.precisions(prior.squares(theta), gamma)
        if start is not None:
            precisions *= np.where(prior.is_fixed, beta, 1.0)
        vectors, noise = prior.blocks(theta), prior.blocks(normal)
        for side in (0, 1):
            risk = problem.risk_in_block(side, vectors[1 - side])
            curvature, slope, weight = risk.curvature, risk.slope, 2 * beta * problem.lam
            if start is not None:
                curvature = weight * curvature + 2 * (1 - beta) * start.blocks[side].curvature
                slope, weight = weight * slope + 2 * (1 - beta) * start.blocks[side].slope, 1.0
            vectors[side] = Quadratic(curvature, slope, 0.0).draws(
                weight, precisions.T[..., None], noise[side]
            )
        return prior.joined(vectors), risk.at(vectors[1])

    def move(
        self,
        theta: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        kernel: None,
        rng: np.random.Generator,
    ) -> Moved:
        moved, potentials = self.sweep(theta, beta, rng)
        if self._fit is not None:
            return Moved(moved, potentials, 1.0)
        # A vague prior has draws so large that rounding wrecks their sweep. Giving those no weight
        # can only lower Ẑ, which is safe; a negative λ·r would raise it.
        sound = (potentials > -1e-6) & (potentials < _HOPELESS)
        moved = np.where(sound[:, None], moved, theta)
        return Moved(moved, np.where(sound, potentials, _HOPELESS), float(sound.mean()))

    def tune(self, population: Population, beta: float, rng: np.random.Generator) -> None:
        population.move(self, beta, None, rng)


class _Start(NamedTuple):
    """Minus the log density of a mean-field fit, block by block, with an axis for the particles."""

    blocks: list[Quadratic]

    @classmethod
    def of(cls, fit: Factorised) -> "_Start":
        quadratics = []
        for mean, covariance in zip(fit.means, fit.covariances, strict=True):
            stacked = np.moveaxis(covariance, -1, 0)
            half_precision = np.moveaxis(np.linalg.inv(stacked), 0, -1) / 2
            slope = (half_precision * mean).sum(axis=1)
            constant = (slope * mean).sum() + np.linalg.slogdet(2 * np.pi * stacked)[1].sum() / 2
            quadratics.append(Quadratic(packed(half_precision)[:, None], slope[:, None], constant))
        return cls(quadratics)

    def log_ratio_to_prior(self, prior: Any, theta: np.ndarray) -> np.ndarray:
        parts = zip(self.blocks, prior.blocks(theta), strict=True)
        return -sum(block.at(vectors) for block, vectors in parts) - prior.log_density(theta)
