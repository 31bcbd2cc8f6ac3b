"""`dynesty`: that library's static nested sampler, from a Gaussian prior or from a normal start.

It scores one θ at a time, and adapts on its own points, so its log Z is only an estimate.

Speagle (2020), Monthly Notices of the Royal Astronomical Society 493.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, random_stream, scaled, setting, tracked

from .libraries.peers import Peer, log_ratio_on_host

with suppress(ModuleNotFoundError):  # `refusal` says so. Imported in `fit`, it would be timed.
    import dynesty

# In nats. The library treats tied points as Fowlie, Handley and Su (2021) do, so equal risks must
# tie exactly.
_RESOLUTION = 2.0**-20
# It stops once the live points could add this little to log Z. They still count.
_LAST_NATS = 0.5
# The prior's volume falls by a nat for each live point's worth of iterations.
_MOST_NATS = 1000


@dataclass(frozen=True)
class Dynesty(Peer):
    """dynesty's nested sampling.

    Parameters
    ----------
    live_points
        The number of live points. Effort multiplies them, and leaves more than two a dimension.
    sample, bound
        The library's own: how it draws a new point, and what it shapes that draw by.
    moves
        The steps of "rwalk", or the slices of "rslice". By default the library's.
    """

    library = "dynesty"

    live_points: int = setting(500, least=2)
    sample: Literal["rwalk", "rslice", "unif"] = setting("rwalk")
    bound: Literal["single", "multi"] = setting("single")
    moves: int | None = setting(None, least=2)

    def refusal(self, problem: bp.Problem) -> str | None:
        if reason := super().refusal(problem):
            return reason
        if self.start == "prior" and not isinstance(problem.prior, bp.GaussianPrior):
            return 'needs a Gaussian prior to map its unit cube to, or another start than "prior"'
        return None

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """Two copies of the points that a long run leaves."""
        return 16.0 * self._live(problem, effort) * _MOST_NATS * problem.dimension

    def _live(self, problem: bp.Problem, effort: float) -> int:
        return scaled(self.live_points, effort, least=2 * problem.dimension + 1)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        start, live = self.starting_normal(problem, seed), self._live(problem, effort)
        normal = start or problem.prior.as_normal()

        def from_cube(cube: np.ndarray) -> np.ndarray:
            return ndtri(cube) if start else normal.from_white(ndtri(cube))

        def log_ratio(point: np.ndarray) -> float:
            [value] = log_ratio_on_host(problem, start, point[None])
            return round(value / _RESOLUTION, 0) * _RESOLUTION

        lengths = {"rwalk": {"walks": self.moves}, "rslice": {"slices": self.moves}}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="dynesty")  # such as of each plateau
            sampler = dynesty.NestedSampler(
                log_ratio,
                from_cube,
                problem.dimension,
                nlive=live,
                bound=self.bound,
                sample=self.sample,
                rstate=random_stream(seed, "dynesty"),
                **lengths.get(self.sample, {}),
            )
            for _ in tracked(sampler.sample(dlogz=_LAST_NATS, save_bounds=False), "dead points"):
                if sampler.it > _MOST_NATS * live:
                    raise Diverged("dynesty has not reached the posterior. Lower λ.")
            sampler.add_final_live(print_progress=False)
        results = sampler.results
        theta = start.from_white(results.samples) if start else results.samples
        diagnostics = {"log_z_se": float(results.logzerr[-1])}
        return bp.Particles(
            problem, theta, results.logwt, log_z=results.logz[-1], diagnostics=diagnostics
        )
