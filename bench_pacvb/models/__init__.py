"""From θ and inputs to scores. Importing a file registers its model."""

from . import kernel, linear

__all__ = ["kernel", "linear"]
