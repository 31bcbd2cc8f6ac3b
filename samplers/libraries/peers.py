"""What the wrappers of other libraries' samplers share: the starts and the care that `smc` gets."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar, Literal

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Normal, setting

from ..starts import NO_VB_FIT, USUAL_WIDENING, gaussian_fit, has_gaussian_fit, widened

MOST_STAGES = 2000
# Of a random walk, in deviations of the target, times the root of the dimension.
WALK_LENGTH = 2.38


@dataclass(frozen=True, kw_only=True)
class Peer(bp.Backend):
    """Another library's way to log Z.

    Parameters
    ----------
    start
        "vb" is the Gaussian fit that `smc` starts from. "centred" is a normal at zero with one
        variance on the data's scale, where `smc` starts on a matrix.
    widening
        The nats that the VB fit gives up for heavier tails.
    """

    requires = (bp.Continuous,)
    family = "SMC"
    #: The package that it needs from the extra `peers`, if any.
    library: ClassVar[str | None] = None

    start: Literal["prior", "vb", "centred"] = setting("prior")
    widening: float = setting(USUAL_WIDENING)

    def refusal(self, problem: bp.Problem) -> str | None:
        if self.library is not None and find_spec(self.library) is None:
            return f'needs the package {self.library}: run pip install ".[peers]" in the clone'
        if self.start == "vb" and not has_gaussian_fit(problem):
            return NO_VB_FIT
        return super().refusal(problem)

    def starting_normal(self, problem: bp.Problem, seed: int) -> Normal | None:
        """None for a start from the prior."""
        if self.start == "centred":
            deviation = math.sqrt(np.mean(problem.starting_points(8, 0) ** 2))
            return Normal(np.zeros(problem.dimension), np.full(problem.dimension, deviation))
        return widened(gaussian_fit(problem, seed), self.widening) if self.start == "vb" else None


@dataclass(frozen=True, kw_only=True)
class TemperingPeer(Peer):
    """Adaptive tempering, with moves that are shaped by the particles.

    Parameters
    ----------
    target_ess
        The share of effective particles that each rise of the temperature leaves.
    covariance
        What the moves take from the particles. From a normal start, it is that of its white
        coordinates, so "diagonal" keeps the correlations of the VB fit. "start" takes nothing,
        and shapes the moves by that normal, as `smc` does.
    target_acceptance
        The length of a step is adapted toward it between stages. None leaves a random walk's alone.
    """

    #: The setting that counts the independent points at each stage.
    population: ClassVar[str] = "chains"

    target_ess: float = setting(0.5, is_fraction=True)
    covariance: Literal["full", "diagonal", "start"] = setting("full")
    target_acceptance: float | None = setting(None, is_fraction=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance == "start" and self.start == "prior":
            raise ValueError('covariance="start" needs a normal start: "vb" or "centred".')

    def fewest(self, dimension: int) -> int:
        """The least `population` that gives a full covariance."""
        return dimension + 1

    def refusal(self, problem: bp.Problem) -> str | None:
        if reason := super().refusal(problem):
            return reason
        given, needed = getattr(self, self.population), self.fewest(problem.dimension)
        if self.covariance == "full" and given < needed:
            return (
                f"needs {needed} {self.population} to estimate a covariance in {problem.dimension} "
                f"dimensions, and its {self.population} setting is {given}"
            )
        return None


def adapted(step: float, acceptance: float, target: float | None) -> float:
    return step if target is None else step * math.exp(acceptance - target)


def stalled(library: str, beta: float, points: np.ndarray, start: Normal | None) -> Diverged:
    """`points` are in the white coordinates of `start`, if there is one."""
    points = np.asarray(points, np.float64)
    return Diverged(
        f"{library}'s tempering stalled at β = {beta:g}: λ·risk is infinite at most "
        "particles, or varies too widely among them. Scale the data or lower λ.",
        points if start is None else start.from_white(points),
    )


def log_ratio_on_host(problem: bp.Problem, start: Normal | None, points: np.ndarray) -> np.ndarray:
    """The log of the posterior's density over the start's, by the fastest risk that there is."""
    theta = points if start is None else start.from_white(points)
    with np.errstate(over="ignore", invalid="ignore"):
        values = -problem.lam * np.asarray(problem.risk(theta))
        if start is not None or np.isnan(values).any():
            log_prior = np.asarray(problem.capability(bp.Continuous).log_prior(theta))
            if start is not None:
                values = values + log_prior - start.log_density_at_white(points)
            values = np.where(log_prior == -np.inf, -np.inf, values)
    if np.isnan(values).any():
        raise Diverged("λ·risk is not finite at some points. Scale the data or lower λ.", theta)
    return values
