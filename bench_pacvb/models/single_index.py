"""The score f(⟨w,x⟩), with a sparse direction w and a smooth link f.

Alquier and Biau (2013), Sparse single-index model, JMLR 14. Their prior draws a support and a
number of terms. Here fixed maps of normal coordinates do that work, so that the prior stays normal.
"""

import numpy as np

from .._support import checks
from .._support.numerics import Array
from .base import Model, register_model

# The prior deviation of the link's level, slope and first wave, in units of the prior's own.
_GAIN = 2.0
_MOST_TERMS = 64


@register_model("single-index")
class SingleIndex(Model):
    """The score f(⟨w,x⟩), where ‖w‖₁ = 1 and few entries of w are far from 0.

    θ has a coordinate u for each column, and w is proportional to `sign(u)·|u|^sparsity`. The rest
    are (a, b, c₁, s₁, c₂, s₂, …), and f(t) = 2a + 2bt + 2 Σ j^(−smoothness) (cⱼ cos jφ + sⱼ sin jφ)
    with φ = 2·arctan(t/2). That angle is close to t on [−1, 1] and never wraps round, so inputs may
    lie beyond it, and far out f is the line. The prior's variance sets the scale of f, and leaves w
    alone unless the prior has a mean. The model has its own level, and needs no column of ones.

    Parameters
    ----------
    terms
        The frequencies 1, 2, … of the sum, each with a cosine and a sine. At most 64.
    sparsity
        A whole number. At 1 the prior favours no column, and higher values favour fewer.
    smoothness
        The prior deviation of frequency j falls as j^(−smoothness). For a link with many turns,
        lower it and raise `terms`.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(50, 10))
    >>> problem = bp.problem("regression", X, X[:, 0] ** 2, model=bp.SingleIndex(terms=3))
    >>> problem.dimension
    18
    """

    has_symmetries = True  # w can change its sign, if f is mirrored
    wants_intercept = False
    cells_per_row = 4

    def __init__(self, terms: int = 6, sparsity: int = 7, smoothness: float = 2.0) -> None:
        self.terms = checks.whole_number("terms", terms)
        if self.terms > _MOST_TERMS:  # each is unrolled in compiled code
            raise ValueError(f"terms must be at most {_MOST_TERMS}, not {terms}.")
        self.sparsity = checks.whole_number("sparsity", sparsity)
        self.smoothness = checks.not_negative("smoothness", smoothness)

    @property
    def _link_size(self) -> int:
        """The level and the slope, then a cosine and a sine for each frequency."""
        return 2 + 2 * self.terms

    @property
    def gains(self) -> tuple[float, ...]:
        """What each of the link's coordinates is multiplied by, to give its coefficient."""
        frequencies = [1, 1, *(j for j in range(1, self.terms + 1) for _ in ("cos", "sin"))]
        return tuple(_GAIN * frequency**-self.smoothness for frequency in frequencies)

    def dimension(self, columns: int) -> int:
        return columns + self._link_size

    def scores(self, theta: Array, inputs: Array) -> Array:
        return self.link(theta, self.direction(theta) @ inputs.T)

    def direction(self, theta: Array) -> Array:
        """w for each θ, of shape (draws, columns). It is 0 where all of u is."""
        u = theta[:, : -self._link_size]
        u = _divided(u, abs(u).max(axis=1, keepdims=True))  # so that no power overflows
        powers = u * abs(u) ** (self.sparsity - 1)
        return _divided(powers, abs(powers).sum(axis=1, keepdims=True))

    def link(self, theta: Array, index: Array) -> Array:
        """f for each θ, at indices of shape (points,) or (draws, points)."""
        own = theta[:, -self._link_size :, None]
        coefficients = [gain * own[:, term] for term, gain in enumerate(self.gains)]
        # The angle's cosine and sine are rational in t, and Horner's rule sums the powers of
        # cos + i·sin. Trigonometric functions would take several times as long.
        inverse = 4 / (4 + index * index)
        cos, sin = 2 * inverse - 1, index * inverse
        real = imaginary = 0.0
        for term in range(2 * self.terms, 0, -2):
            real, imaginary = real + coefficients[term], imaginary - coefficients[term + 1]
            real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
        return coefficients[0] + coefficients[1] * index + real

    def in_one_mode(self, theta: np.ndarray) -> np.ndarray:
        """Each w is turned to the side of the draws' main axis, whose largest entry is positive."""
        directions = self.direction(theta)
        axis = np.linalg.svd(directions, full_matrices=False).Vh[0]
        is_turned = directions @ axis * axis[abs(axis).argmax()] < 0
        return np.where(is_turned[:, None], self.mirror(len(axis)) * theta, theta)

    def mirror(self, columns: int) -> np.ndarray:
        """The signs that turn θ into the other one with its scores."""
        return np.concatenate([-np.ones(columns), np.tile([1, -1], self.terms + 1)])


def _divided(values: Array, sizes: Array) -> Array:
    return values / (sizes + (sizes == 0))
