"""One predictor drawn from a posterior, which can be certified by itself.

Blanchard and Fleuret (2007), Occam's hammer; Catoni (2007), PAC-Bayesian supervised classification.
"""

import numpy as np

from .base import Divergence, Posterior, fitted_array
from .points import Points


class Draw(Points):
    """An ordinary predictor, from `posterior.draw`. `bp.certify` of it is about this very one.

    Its `kl` is the log density ratio of the posterior to the prior at `theta`.
    """

    def __init__(self, source: Posterior, theta: np.ndarray, number: int) -> None:
        super().__init__(source.problem, fitted_array("draw", theta)[None], np.ones(1), (), None)
        self._source = source
        self.units = source.units
        #: Its place among the distinct draws of that posterior, from 1.
        self.number = number

    def __repr__(self) -> str:
        return f"<Draw {self.number} from {self._source!r}>"

    @property
    def theta(self) -> np.ndarray:
        return self._theta[0]

    @property
    def alarms(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._source.alarms, *self.divergence.alarms]))

    def draw(self, seed: int = 0) -> "Draw":
        return self

    def _divergence(self) -> Divergence:
        return self._source.divergence_at(self.theta)
