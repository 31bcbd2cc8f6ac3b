"""The fit that users get by default, from `bench-pacvb fit` and from the estimators."""

from typing import Any

from ..core.backend import configure
from ..core.capabilities import GaussianClosedForm
from ..core.problem import Problem
from ..fitting import fit, in_form_for
from ..models.base import Model
from ..models.linear import Linear
from ..posteriors.base import Posterior
from ..priors.gaussian import GaussianPrior
from ..problems.factorization import Factorization
from .tune import tune

#: The share of the examples that prepare the features and inform the prior.
PRIOR_FRACTION = 0.5
#: A matrix's posterior hardly leaves its informed prior, so the prior's entries do the learning.
MATRIX_PRIOR_FRACTION = 0.9

_LARGEST_DEFAULT_FULL = 300
# A search makes some sixty fits, which only these make in a moment.
_OWN_GUIDES = ("vb-full", "vb-diagonal", "vb-isotropic", "vb-fixed", "vb-cavi")


def usual_loss(model: Model, classes: int) -> str:
    """Only one score that is linear in θ has a mean error rate that VB can minimise exactly."""
    is_linear_in_theta = type(getattr(model, "linear_part", model)) is Linear
    return "zero-one" if is_linear_in_theta and classes == 2 else "cross-entropy"


def usual_backend(problem: Problem) -> str:
    """The quickest that accepts the problem and can certify it."""
    gaussian = "vb-full" if problem.dimension <= _LARGEST_DEFAULT_FULL else "vb-diagonal"
    quickest = gaussian, "vb-cavi", "vb-diagonal", "smc", "exact"
    return next((name for name in quickest if configure(name, {}).refusal(problem) is None), "smc")


def usual_fit(
    problem: Problem,
    backend: str,
    *,
    teacher: Problem | None = None,
    lam: float | str | None = None,
    eps: float = 0.05,
    seed: int = 0,
    effort: float = 1.0,
    progress: bool = False,
    **settings: Any,
) -> Posterior:
    """Centre the prior on a fit to `teacher`, and choose its variance and λ by the bound.

    `teacher` is the same problem on the prior rows. It is not used where the prior, the backend or
    the theory needs a centred prior. `lam` is a number or one of `tune`'s rules. None means the
    bound, or cross-validation where there is no bound, or the usual λ where VB has no closed form.
    Every later certificate pays for the choice.
    """
    problem = in_form_for(problem, backend, settings)
    arguments = {"seed": seed, "effort": effort, "progress": progress, **settings}
    if lam == "theory" or not _can_be_informed(problem, backend, settings):
        teacher = None
    # Under a matrix's centred prior, the λ with the best bound is too low to learn the factors. For
    # other models with no closed form a search takes minutes, and λ matters far less than the
    # prior's variance.
    is_informed_matrix = teacher is not None and isinstance(problem, Factorization)
    if lam is None and not (problem.offers(GaussianClosedForm) or is_informed_matrix):
        lam = problem.usual_lam
    if teacher is None and not (lam is None or isinstance(lam, str)):
        return fit(problem.with_lam(lam), backend, **arguments)
    rule = "bound" if problem.certificate_refusal is None else "cv"
    return tune(
        problem,
        backend,
        by=lam if isinstance(lam, str) else rule,
        lams=None if lam is None or isinstance(lam, str) else [problem.with_lam(lam).lam],
        informed=teacher,
        guide=backend if backend in _OWN_GUIDES else usual_backend(problem),
        eps=eps,
        **arguments,
    )


def _can_be_informed(problem: Problem, backend: str, settings: dict[str, Any]) -> bool:
    if isinstance(problem, Factorization):
        return True
    if not isinstance(problem.prior, GaussianPrior):
        return False
    off_centre = problem.with_prior(problem.prior.variance, 1.0)
    return configure(backend, settings).refusal(off_centre) is None
