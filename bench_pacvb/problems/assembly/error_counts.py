"""Zero-one errors of many θ at the speed of a float32 product, with the answers of float64."""

from functools import cached_property

import numpy as np

from ..._support.native import native

# A tile of margins, 1 MB, is counted while it is still in the cache.
_TILE_THETAS, _TILE_ROWS = 512, 512


class ErrorCounter:
    """Counts the rows a with ⟨θ,a⟩ < 0, and those with ⟨θ,a⟩ = 0 that `loses_ties`."""

    def __init__(self, rows: np.ndarray, loses_ties: np.ndarray) -> None:
        self._rows, self._loses_ties = np.ascontiguousarray(rows), loses_ties
        # No float32 product of two rounded unit vectors errs by more, in any order of summation.
        self._doubt = np.float32((rows.shape[1] + 4) * 2.0**-24 * 1.01)

    @cached_property
    def _unit_rows(self) -> np.ndarray:
        return _unit(self._rows)

    def count(self, theta: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Each error counts as 1, or as the weight of its row."""
        theta = np.ascontiguousarray(theta)
        unit, errors = _unit(theta), np.zeros(len(theta))
        for first in range(0, len(theta), _TILE_THETAS):
            some = slice(first, first + _TILE_THETAS)
            height = _TILE_ROWS * (_TILE_THETAS // len(unit[some]))
            for top in range(0, len(self._rows), height):
                tile = slice(top, top + height)
                rounded = unit[some] @ self._unit_rows[tile].T
                exact = theta[some], self._rows[tile], self._loses_ties[tile]
                counted = None if weights is None else weights[tile]
                _add_errors(errors[some], rounded, self._doubt, *exact, counted)
        return errors


def _unit(vectors: np.ndarray) -> np.ndarray:
    unit = np.zeros(vectors.shape, np.float32)
    _fill_unit(unit, vectors)
    return unit


@native
def _fill_unit(unit: np.ndarray, vectors: np.ndarray) -> None:
    """A vector too short or too long to square stays zero, so all its margins are in doubt."""
    for i in range(len(vectors)):
        square = 0.0
        for j in range(vectors.shape[1]):
            square += vectors[i, j] ** 2
        if 1e-280 < square < 1e280:
            scale = 1 / np.sqrt(square)
            for j in range(vectors.shape[1]):
                unit[i, j] = vectors[i, j] * scale


@native
def _add_errors(
    errors: np.ndarray,
    rounded: np.ndarray,
    doubt: float,
    theta: np.ndarray,
    rows: np.ndarray,
    loses_ties: np.ndarray,
    weights: np.ndarray | None,
) -> None:
    """Numba compiles it apart for weights of None, with no trace of the other branches."""
    for p in range(len(theta)):
        wrong = not_right = np.int32(0)
        for i in range(len(rows)):
            wrong = np.int32(wrong + np.int32(rounded[p, i] < -doubt))
            not_right = np.int32(not_right + np.int32(rounded[p, i] <= doubt))
        if weights is None:
            errors[p] += wrong
        else:
            total = 0.0
            for i in range(len(rows)):
                total += weights[i] * (rounded[p, i] < -doubt)
            errors[p] += total
        for i in range(len(rows) if not_right > wrong else 0):
            if abs(rounded[p, i]) <= doubt:
                margin = 0.0
                for j in range(rows.shape[1]):
                    margin += theta[p, j] * rows[i, j]
                if margin < 0 or (margin == 0 and loses_ties[i]):
                    errors[p] += 1.0 if weights is None else weights[i]
