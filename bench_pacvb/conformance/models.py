"""Small cases of the models beyond the linear one, and their Gibbs posteriors."""

import numpy as np

from .._support.numerics import random_stream
from ..core.problem import Problem, problem
from ..models.kernel import Kernel
from ..models.network import Network
from ..models.single_index import SingleIndex
from ..posteriors.exact import Solution

_ROWS = 12
_BLOCKS, _BLOCK_SIZE = 8, 2**17


def _rows(name: str, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Inputs, and noise for their labels."""
    rng = random_stream(0, name)
    return rng.uniform(-1, 1, (_ROWS, columns)), rng.standard_normal(_ROWS)


def kernel_case() -> Problem:
    """Two centres, so that quadrature solves it."""
    inputs, noise = _rows("kernel", 2)
    model = Kernel([[0.0, 0.0], [1.0, 0.5]], gamma=1.0)
    labels = np.hypot(*inputs.T) + 0.2 * noise < 0.8
    return problem("classification", inputs, labels, model=model, loss="hinge", lam=8.0)


def network_case() -> Problem:
    """Two hidden units on one column, in seven dimensions."""
    inputs, noise = _rows("network", 1)
    model = Network(hidden=(2,), activation="tanh", gain=2.0)
    labels = inputs[:, 0] + 0.4 * noise > 0
    return problem("classification", inputs, labels, model=model, loss="cross-entropy", lam=4.0)


def single_index_case() -> Problem:
    """Two columns and one wave, in six dimensions."""
    inputs, noise = _rows("single index", 2)
    model, labels = SingleIndex(terms=1, sparsity=2), inputs[:, 0] + 0.3 * noise
    return problem("regression", inputs, labels, model=model, prior_variance=0.1, lam=2.0)


def by_prior_draws(case: Problem) -> Solution:
    """Weigh a million independent draws of the prior, which no symmetry or mode can escape.

    The weights exp(−λ·risk) are at most 1, and the cases' λ is low enough to keep a third of the
    draws effective. So the standard error of log Z is under 0.0015.
    """
    blocks = [np.asarray(case.prior.sample(_BLOCK_SIZE, seed)) for seed in range(_BLOCKS)]
    theta, risks = np.concatenate(blocks), np.concatenate([case.risk(each) for each in blocks])
    weights = np.exp(-case.lam * risks)
    shares = weights / weights.sum()

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        return theta[rng.choice(len(theta), size=count, p=shares)]

    return Solution(float(np.log(weights.mean())), float(shares @ risks), draw)
