"""Sampling against variational Bayes for PAC-Bayes Gibbs posteriors.

What ``__all__`` lists is public and permanent; all else is private. Names load on first use, so
importing the package imports no JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import figures
    from .backend import Backend
    from .bounds.certify import certify
    from .conformance.check import check
    from .data.dataset import Dataset
    from .estimators import GibbsClassifier, GibbsRanker, GibbsRegressor
    from .fitting import fit
    from .online.backend import OnlineBackend
    from .pacvb import gd_hinge, gd_hinge_auc
    from .posteriors.chains import Chains
    from .posteriors.gaussian import Gaussian
    from .posteriors.particles import Particles
    from .problems.base import Problem, problem
    from .problems.capabilities import Continuous
    from .problems.normal import GaussianPrior
    from .registry import backends, register_backend, register_dataset, register_problem
    from .report.sections import load_results
    from .saving import load, save
    from .tuning.tune import tune

__all__ = [
    "Backend",
    "Chains",
    "Continuous",
    "Dataset",
    "Gaussian",
    "GaussianPrior",
    "GibbsClassifier",
    "GibbsRanker",
    "GibbsRegressor",
    "OnlineBackend",
    "Particles",
    "Problem",
    "backends",
    "certify",
    "check",
    "figures",
    "fit",
    "gd_hinge",
    "gd_hinge_auc",
    "load",
    "load_results",
    "problem",
    "register_backend",
    "register_dataset",
    "register_problem",
    "save",
    "tune",
]

_HOMES = {
    "Backend": "backend",
    "Chains": "posteriors.chains",
    "Continuous": "problems.capabilities",
    "Dataset": "data.dataset",
    "Gaussian": "posteriors.gaussian",
    "GaussianPrior": "problems.normal",
    "GibbsClassifier": "estimators",
    "GibbsRanker": "estimators",
    "GibbsRegressor": "estimators",
    "OnlineBackend": "online.backend",
    "Particles": "posteriors.particles",
    "Problem": "problems.base",
    "backends": "registry",
    "certify": "bounds.certify",
    "check": "conformance.check",
    "fit": "fitting",
    "gd_hinge": "pacvb",
    "gd_hinge_auc": "pacvb",
    "load": "saving",
    "load_results": "report.sections",
    "problem": "problems.base",
    "register_backend": "registry",
    "register_dataset": "registry",
    "register_problem": "registry",
    "save": "saving",
    "tune": "tuning.tune",
}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module(".figures", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return list(__all__)
