"""The standard error of a frozen run's log Ẑ. It is read off the run, and changes nothing in it."""

import math
from collections.abc import Sequence

import numpy as np

from .annealing import Knot, difficulty
from .population import Population

# The largest on the cases that the estimate was calibrated on.
_SLOWEST_CREDITED_TIME = 3.0


def log_z_se(population: Population, knots: Sequence[Knot], stages: int, done: float) -> float:
    """After the share `done` of a ladder of `stages`. It averages two estimates of the variance.

    The run's own is too low just when the run has missed its rare large weights. The pilot's
    forecast owes nothing to that luck, but cannot see where the run itself went wrong.
    """
    # The pilot sees correlations across one move only. The slower the moves, the more it misses.
    time = float(np.mean([math.sqrt(knot.time) for knot in knots])) ** 2
    of_log_weights = min(max(time, 1.0), _SLOWEST_CREDITED_TIME) * done * difficulty(knots) / stages
    forecast = of_log_weights / len(population.theta)
    return math.sqrt((population.relative_variance + forecast) / 2)
