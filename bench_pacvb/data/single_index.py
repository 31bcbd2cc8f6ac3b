"""The simulations of Alquier and Biau (2013), Sparse single-index model, JMLR 14."""

from collections.abc import Callable

import numpy as np

from .._support import checks
from .._support.numerics import random_stream
from .dataset import Dataset

# Each takes the first three columns. The last depends on no single index.
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "linear": lambda x1, x2, x3: x1 + x2,
    "quadratic": lambda x1, x2, x3: (x1 + x2) ** 2 / 2 + (x1 + x2) / 2,
    "misspecified": lambda x1, x2, x3: 2 * abs(x2) * np.sqrt(abs(x1)) - x3 * x3 * x3,
}
_POPULATION_POINTS = 256


def simulation(
    function: str = "quadratic",
    rows: int = 100,
    features: int = 10,
    noise: float = 0.2,
    test_rows: int = 500,
    seed: int = 0,
) -> Dataset:
    """Features uniform on [−1, 1], and a function of them plus normal noise of deviation `noise`.

    With t = (x₁ + x₂)/2, "linear" is 2t, "quadratic" is 2t² + t, and "misspecified" is
    2|x₂|√|x₁| − x₃³. The `test_rows` come after the `rows`, and every split keeps them.
    """
    checks.known_name("function", function, _FUNCTIONS)
    total = checks.whole_number("rows", rows) + checks.whole_number("test_rows", test_rows, least=0)
    shape = total, checks.whole_number("features", features, least=3)
    rng = random_stream(checks.whole_number("seed", seed, least=0), f"single-index {function}")
    inputs = rng.uniform(-1, 1, shape)
    errors = checks.not_negative("noise", noise) * rng.standard_normal(total)
    labels = _FUNCTIONS[function](*inputs.T[:3]) + errors
    credit = "simulated, after Alquier and Biau (2013)"
    return Dataset(inputs, labels, is_prepared=True, test_rows=test_rows, credit=credit)


def coin_flips(rows: int = 50, features: int = 10, seed: int = 0) -> Dataset:
    """Labels of ±1 from a fair coin, as numbers. No predictor's true risk is below 1/4.

    A squared loss depends on the predictions even where the labels are noise. So the features are
    drawn from 256 points of [−1, 1]ᵈ, over which any model's true risk is a finite sum.
    """
    shape = _POPULATION_POINTS, checks.whole_number("features", features)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "coin flips")
    inputs = np.repeat(rng.uniform(-1, 1, shape), 2, axis=0)
    labels = np.tile([-1.0, 1.0], _POPULATION_POINTS)
    drawn = rng.integers(len(labels), size=checks.whole_number("rows", rows))
    return Dataset(
        inputs[drawn],
        labels[drawn],
        is_prepared=True,
        label_range=(-1.0, 1.0),
        population=(inputs, labels),
    )
