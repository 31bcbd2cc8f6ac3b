"""From θ and inputs to scores. Importing a file registers its model."""

from . import linear

__all__ = ["linear"]
