"""`plant`: draw θ from the prior and labels from the model, so that θ is an exact posterior draw.

The joint density of θ and the labels is π(θ)·exp(−λ·risk)/C, where C normalises the labels. If C
does not depend on θ, then given the labels θ has the law of the Gibbs posterior.
"""

import numpy as np

from .._support import checks
from .._support.numerics import full_precision, random_stream
from ..core.capabilities import Plantable
from ..core.errors import Unsupported
from ..core.problem import Problem


def plant(problem: Problem, *, seed: int = 0) -> tuple[Problem, np.ndarray]:
    """Replace a problem's labels by ones that are drawn from its own model.

    Fix λ and the prior first. The hinge loss, ranking and class weights cannot be planted.

    Parameters
    ----------
    problem
        The result of `bp.problem`. Its labels play no part, and it is left as it is.
    seed
        The same seed gives the same θ and labels.

    Returns
    -------
    planted : Problem
        With the same inputs, prior and λ. Numbers get normal noise, so it has no `label_range`.
    theta : numpy.ndarray
        The θ behind those labels: one exact draw of their Gibbs posterior, for `bp.bracket`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> planted, theta = bp.plant(bp.problem("classification", X, X[:, 0] > 0, lam=1000))
    >>> round(float(planted.risk(theta)), 1)  # a label flips with the odds exp(−λ/n)
    0.1
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"plant needs the result of bp.problem(...), not {type(problem).__name__}.")
    rng = random_stream(checks.whole_number("seed", seed, least=0), "planting")
    if not problem.offers(Plantable):
        reason = problem.withholds(Plantable) or f"{type(problem).__name__} draws no labels"
        raise Unsupported(f"This problem cannot be planted: {reason}.")
    with full_precision():
        theta = np.array(problem.prior.sample(1, rng)[0], dtype=np.float64)
        planted = problem.capability(Plantable).with_random_labels(theta, rng)
    return planted.with_exact_draw(theta), theta
