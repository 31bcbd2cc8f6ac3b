"""The predictors of a fit in stages, each with the examples that tested it."""

from collections.abc import Iterable

import numpy as np

from ..core.capabilities import Average
from ..core.problem import Problem
from .base import Posterior
from .divergence import Divergence, unknown
from .guards import fitted_array, risks_of


class Staged(Posterior):
    """A random choice among `theta`, each row in proportion to the examples that tested it.

    `progressive_risk` is the mean certified loss of the problem's examples, each under the last
    predictor that was fitted without it.
    """

    is_good_start = False

    def __init__(
        self,
        problem: Problem,
        theta: np.ndarray,
        tested: np.ndarray,
        unseen_risks: np.ndarray,
        alarms: Iterable[str] = (),
    ) -> None:
        super().__init__(problem, alarms)
        self.theta, self.weights = fitted_array("stages", theta), tested / tested.sum()
        self.progressive_risk = float(self.weights @ unseen_risks)

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.theta, size=count, p=self.weights)

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self.theta, self.weights

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        return Average(float(self.weights @ risks_of(problem, self.theta, certified=certified)))

    def kl_from_prior(self) -> Divergence:
        return unknown("a fit in stages has none, and takes the progressive bound")
