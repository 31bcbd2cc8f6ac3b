"""The coordinates u in which a flow works. In each chart, the Gaussian fit is about N(0, I)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.special import gammaln

import bench_pacvb as bp
from bench_pacvb.extend import Array, Normal


class WholeSpace(NamedTuple):
    """The fit's own white coordinates."""

    fit: Normal

    @property
    def dimension(self) -> int:
        return self.fit.dimension

    def to_white(self, u: Array) -> Array:
        return u

    def rows_in_chart(self, white_rows: np.ndarray) -> np.ndarray:
        return white_rows

    def log_prior(self, problem: bp.Problem, u: Array) -> Array:
        """The log density of u under the prior, up to a constant, in JAX."""
        return problem.capability(bp.Continuous).log_prior(self.fit.from_white(u))

    def theta_at(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.fit.from_white(u)

    def located(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each u, and what to add to its log density for that of θ."""
        return self.fit.to_white(theta), np.full(len(theta), -self.fit.log_det_factor)


class Cone(NamedTuple):
    """For a risk that ignores the length of θ, whose posterior is a cone that no Gaussian fits.

    The length keeps the prior's law, which is exact. The direction is given by where its ray meets
    a plane: the one through the fit's mean that, in white coordinates, is square to the mean's ray.
    A margin is still linear there. The half of the directions that miss the plane get no mass.
    """

    fit: Normal
    prior: Normal
    #: The fit's mean, seen from θ = 0 in white coordinates.
    centre: np.ndarray
    #: The unit normal of the reflection that takes the first axis to the mean's ray.
    mirror: np.ndarray

    @property
    def dimension(self) -> int:
        return self.fit.dimension - 1

    def _reflected(self, z: Array) -> Array:
        return z - 2 * (z @ self.mirror)[:, None] * self.mirror

    def to_white(self, u: Array) -> Array:
        return self._reflected(u.__array_namespace__().pad(u, [(0, 0), (1, 0)]))

    def rows_in_chart(self, white_rows: np.ndarray) -> np.ndarray:
        return self._reflected(white_rows)[:, 1:]

    def _on_plane(self, u: Array) -> Array:
        """In units of the prior's deviation."""
        return self.prior.to_white(self.fit.from_white(self.to_white(u)))

    def log_prior(self, problem: bp.Problem, u: Array) -> Array:
        return -self.fit.dimension * jnp.log(jnp.linalg.norm(self._on_plane(u), axis=1))

    def theta_at(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        points = self._on_plane(u)
        lengths = np.sqrt(rng.chisquare(self.fit.dimension, size=len(u)))
        return self.prior.from_white(points * (lengths / np.linalg.norm(points, axis=1))[:, None])

    def located(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lengths cancel, so q(θ)/π(θ) is the ratio of the two densities of u."""
        rays = Normal(self.prior.mean, self.fit.covariance_factor).to_white(theta)
        distance = float(np.linalg.norm(self.centre))
        reach = rays @ self.centre / distance**2
        meets = reach > 0
        u = self.rows_in_chart(rays / np.where(meets, reach, 1.0)[:, None])
        # A patch du of the plane subtends distance·det/‖point‖ᵈ·du of the unit sphere's area.
        half = self.fit.dimension / 2
        log_area = np.log(2) + half * np.log(np.pi) - gammaln(half)
        log_patch = np.log(distance) + self.fit.log_det_factor - self.prior.log_det_factor
        log_prior_of_u = log_patch - half * np.log((self._on_plane(u) ** 2).sum(axis=1)) - log_area
        return u, np.where(meets, self.prior.log_density(theta) - log_prior_of_u, -np.inf)


Chart = WholeSpace | Cone


def chart_around(fit: Normal, problem: bp.Problem) -> Chart:
    centre = -fit.to_white(np.zeros((1, fit.dimension)))[0]
    if not problem.is_scale_free or fit.dimension == 1 or not centre @ centre > 0:
        return WholeSpace(fit)
    mirror = centre / np.linalg.norm(centre)
    mirror[0] += np.copysign(1.0, mirror[0])
    prior = Normal(problem.prior.mean, problem.prior.covariance_factor)
    return Cone(fit, prior, centre, mirror / np.linalg.norm(mirror))
