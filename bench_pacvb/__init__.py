"""Sampling against variational Bayes for PAC-Bayes Gibbs posteriors.

What ``__all__`` lists is public and permanent; all else is private. Names load on first use, so
importing the package imports no JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import figures
    from .bounds.certify import certify
    from .conformance.check import check
    from .core.backend import Backend, backends, register_backend
    from .core.capabilities import Continuous
    from .core.problem import Problem, problem, register_problem
    from .data.dataset import Dataset, register_dataset
    from .estimators import GibbsClassifier, GibbsRanker, GibbsRegressor
    from .fitting import fit
    from .interfaces.pacvb import gd_hinge, gd_hinge_auc
    from .online.backend import OnlineBackend
    from .posteriors.chains import Chains
    from .posteriors.gaussian import Gaussian
    from .posteriors.particles import Particles
    from .priors.gaussian import GaussianPrior
    from .report.sections import load_results
    from .saving.archive import load, save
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
    "Backend": "core.backend",
    "Chains": "posteriors.chains",
    "Continuous": "core.capabilities",
    "Dataset": "data.dataset",
    "Gaussian": "posteriors.gaussian",
    "GaussianPrior": "priors.gaussian",
    "GibbsClassifier": "estimators",
    "GibbsRanker": "estimators",
    "GibbsRegressor": "estimators",
    "OnlineBackend": "online.backend",
    "Particles": "posteriors.particles",
    "Problem": "core.problem",
    "backends": "core.backend",
    "certify": "bounds.certify",
    "check": "conformance.check",
    "fit": "fitting",
    "gd_hinge": "interfaces.pacvb",
    "gd_hinge_auc": "interfaces.pacvb",
    "load": "saving.archive",
    "load_results": "report.sections",
    "problem": "core.problem",
    "register_backend": "core.backend",
    "register_dataset": "data.dataset",
    "register_problem": "core.problem",
    "save": "saving.archive",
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
