"""The memory of L-BFGS. On a small problem SciPy's driver costs more than the evaluations.

Nocedal (1980), Updating quasi-Newton matrices with limited storage, Mathematics of Computation 35.
"""

import numpy as np

from bench_pacvb.extend import native

MEMORY = 16


class Secants:
    """The latest steps, each with the change of the gradient along it."""

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((MEMORY, size)), np.empty((MEMORY, size))
        self._curvatures = np.empty(MEMORY)
        self.count = 0

    def forget(self) -> None:
        self.count = 0

    def add(self, step: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
        """With the gradients at its ends. A step without positive curvature is left out."""
        slot = self.count % MEMORY
        is_kept = _store(step, before, after, self._steps, self._changes, self._curvatures, slot)
        self.count += is_kept
        return is_kept

    def step(self, gradient: np.ndarray, stride: float) -> tuple[np.ndarray, float]:
        """The quasi-Newton step times `stride`, and the slope along it."""
        return _two_loops(
            gradient, stride, self._steps, self._changes, self._curvatures, self.count
        )


@native
def _store(
    step: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    slot: int,
) -> bool:
    curvature = squared_change = 0.0
    for j in range(len(step)):
        curvature += step[j] * (after[j] - before[j])
        squared_change += (after[j] - before[j]) ** 2
    if not curvature > 1e-10 * squared_change:
        return False
    for j in range(len(step)):
        steps[slot, j], changes[slot, j] = step[j], after[j] - before[j]
    curvatures[slot] = curvature
    return True


@native
def _two_loops(
    gradient: np.ndarray,
    stride: float,
    steps: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    count: int,
) -> tuple[np.ndarray, float]:
    size, oldest = len(gradient), max(0, count - MEMORY)
    step, weights = np.empty(size), np.empty(MEMORY)
    for j in range(size):
        step[j] = -stride * gradient[j]
    for index in range(count - 1, oldest - 1, -1):
        slot = index % MEMORY
        weight = weights[slot] = _dot(steps[slot], step) / curvatures[slot]
        for j in range(size):
            step[j] -= weight * changes[slot, j]
    # The coordinates are whitened, so a single secant is no reason to leave the unit scale.
    if count > 1:
        slot = (count - 1) % MEMORY
        scale = curvatures[slot] / _dot(changes[slot], changes[slot])
        for j in range(size):
            step[j] *= scale
    for index in range(oldest, count):
        slot = index % MEMORY
        weight = weights[slot] - _dot(changes[slot], step) / curvatures[slot]
        for j in range(size):
            step[j] += weight * steps[slot, j]
    return step, _dot(gradient, step)


@native
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total
