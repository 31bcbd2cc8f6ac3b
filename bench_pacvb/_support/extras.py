"""Libraries that few users need, which pyproject.toml lists under extras."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    """Its message says what to install."""


def from_extra(module: str, extra: str, needed_by: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'{needed_by} needs the extra "{extra}". In the bench-pacvb clone, run '
            f'pip install ".[{extra}]" or uv sync --inexact --extra {extra}'
        ) from error
