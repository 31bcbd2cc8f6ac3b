"""What the outputs whose labels are classes share."""

from typing import Any

import numpy as np

from .base import Output


class Classes(Output):
    task = "classes"
    _classes: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """One for each class, whether or not the predictions are classes."""
        return self._classes

    @property
    def classes(self) -> np.ndarray | None:
        return self._classes

    def without_examples(self) -> tuple[np.ndarray, dict[str, Any]]:
        return self._classes[:2], {"classes": self._classes}
