"""Sampling against variational Bayes for PAC-Bayes Gibbs posteriors.

What ``__all__`` lists is public and permanent; all else is private. The names are written once, in
``__init__.pyi``, and load on first use, so importing the package imports no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
