"""Losses of a score. Importing a file registers its losses."""

from . import clipped, margins, squared

__all__ = ["clipped", "margins", "squared"]
