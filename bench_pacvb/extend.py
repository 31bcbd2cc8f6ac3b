"""What a new backend, problem, part, bound or metric is written with.

The names are listed by purpose in ``extend.pyi``. Like those of ``bench_pacvb`` they are permanent,
and load on first use, so a backend pays only for those that it imports.
"""

import sys
from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)


def __getattr__(name: str) -> Any:
    globals()[name] = item = _load(name)
    vars(sys.modules["bench_pacvb"]).pop(name, None)  # lazy-loader keeps it in the package instead
    return item
