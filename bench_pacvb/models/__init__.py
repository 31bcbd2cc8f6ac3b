"""From θ and inputs to scores. Importing a file registers its model."""

from . import function, kernel, linear, network, single_index

__all__ = ["function", "kernel", "linear", "network", "single_index"]
