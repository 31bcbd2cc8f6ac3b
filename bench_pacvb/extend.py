"""What a new backend, problem, part, bound or metric is written with.

The names are listed by purpose in ``extend.pyi``. Like those of ``bench_pacvb`` they are permanent,
and load on first use, so a backend pays only for those that it imports.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)
