"""Losses of a score. Importing a file registers its losses."""

from . import clipped, cross_entropy, margins, squared

__all__ = ["clipped", "cross_entropy", "margins", "squared"]
