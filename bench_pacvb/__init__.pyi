# The public names. lazy-loader reads this file as the package loads, and so do type checkers.

from . import extend as extend, figures as figures
from .bounds.certify import certify as certify
from .bounds.registry import register_bound as register_bound
from .conformance.check import check as check
from .core.backend import (
    Backend as Backend,
    backends as backends,
    register_backend as register_backend,
)
from .core.capabilities import Continuous as Continuous
from .core.metrics import register_metric as register_metric
from .core.problem import (
    Problem as Problem,
    problem as problem,
    register_problem as register_problem,
)
from .data.dataset import Dataset as Dataset, register_dataset as register_dataset
from .estimators import (
    GibbsClassifier as GibbsClassifier,
    GibbsRanker as GibbsRanker,
    GibbsRegressor as GibbsRegressor,
)
from .fitting import fit as fit
from .interfaces.fitted_index import fitted_index as fitted_index
from .interfaces.pacvb import gd_hinge as gd_hinge, gd_hinge_auc as gd_hinge_auc
from .losses.base import register_loss as register_loss
from .models.base import register_model as register_model
from .models.function import Function as Function
from .models.kernel import Kernel as Kernel
from .models.network import Network as Network
from .models.single_index import SingleIndex as SingleIndex
from .online.backend import OnlineBackend as OnlineBackend
from .posteriors.chains import Chains as Chains
from .posteriors.gaussian import Gaussian as Gaussian
from .posteriors.particles import Particles as Particles
from .priors.base import register_prior as register_prior
from .priors.gaussian import GaussianPrior as GaussianPrior
from .references.bracketing import bracket as bracket
from .references.planting import plant as plant
from .report.sections import load_results as load_results
from .saving.archive import load as load, save as save
from .saving.kinds import register_posterior as register_posterior
from .tuning.stages import fit_in_stages as fit_in_stages
from .tuning.tune import tune as tune
