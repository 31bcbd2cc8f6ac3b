"""Priors on θ. Importing a file registers its prior."""

from . import gaussian, sparse

__all__ = ["gaussian", "sparse"]
