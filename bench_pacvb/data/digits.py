"""scikit-learn's 8 × 8 digits, as a matrix to complete, and as ten classes or a pair of them."""

import numpy as np

from .._support import checks
from .dataset import Dataset

_CREDIT = "Alpaydin, Kaynak; UCI Machine Learning Repository, by way of scikit-learn"
_DARKEST = 16


def _digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits  # it is slow, and every worker imports this module

    return load_digits(return_X_y=True)


def pixels(images: int = 1797, signs: bool = False) -> Dataset:
    """The first `images` digits as a matrix of images × 64 pixels in [0, 1].

    With `signs`, a pixel is +1 if it is at least half dark, and −1 if not.
    """
    matrix = _digits()[0] / _DARKEST
    if checks.whole_number("images", images) > len(matrix):
        raise ValueError(f"images must be at most {len(matrix)}, not {images}.")
    matrix = matrix[:images]
    rows, cols = np.indices(matrix.shape).reshape(2, -1)
    if checks.flag("signs", signs):
        values = np.where(matrix.ravel() >= 0.5, 1, -1)
        return Dataset((rows, cols), values, credit=_CREDIT, label_range=(-1.0, 1.0))
    return Dataset((rows, cols), matrix.ravel(), credit=_CREDIT, label_range=(0.0, 1.0))


def ten_classes() -> Dataset:
    """Images of the ten digits. A pixel x of 0 to 16 becomes 3(x/16 − 0.3), which needs no rows."""
    inputs, digit = _digits()
    return Dataset(3 * (inputs / _DARKEST - 0.3), digit, credit=_CREDIT, is_prepared=True)


def pair(negative: int = 3, positive: int = 8) -> Dataset:
    """Images of two digits; 1 is the `positive` digit."""
    if negative == positive or not {negative, positive} <= set(range(10)):
        raise ValueError(f"Choose two different digits, not {negative!r} and {positive!r}.")
    inputs, digit = _digits()
    kept = np.isin(digit, [negative, positive])
    return Dataset(inputs[kept], (digit[kept] == positive).astype(int), credit=_CREDIT)
