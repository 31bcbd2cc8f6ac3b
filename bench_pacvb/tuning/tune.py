"""`tune`: choose λ and the prior, fit there, and leave the bill on the problem."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import full_precision, random_stream, serial_blas
from .._support.progress import progress_display, stage
from ..bounds.certificate import NoBound
from ..bounds.registry import bound_named, title_of
from ..core.backend import configure
from ..core.errors import Unsupported
from ..core.gaussian_capabilities import Reparameterised
from ..core.problem import Problem
from ..core.tuning_history import TuningHistory
from ..fitting import fit, in_form_for
from ..posteriors.base import Posterior
from ..priors.gaussian import GaussianPrior
from .informed import informed_problem, with_forecast
from .kernels import at_gammas
from .search import Found, Search, with_variance
from .theory import as_in_theory

RULES = ("bound", "cv", "theory", "forecast")

# Of the λ that suits the loss, and of the problem's prior variance.
_LAM_FACTORS = {"bound": 2.0 ** np.arange(-6, 4.5, 0.5), "cv": 2.0 ** np.arange(-4, 3)}
_VARIANCE_FACTORS = (1 / 64, 1 / 16, 1 / 4, 1.0, 4.0)
# With no closed form, a fit takes seconds.
_FEW_LAM_FACTORS, _FEW_VARIANCE_FACTORS = 4.0 ** np.arange(-2, 2), (1 / 4, 1.0, 4.0)


def tune(
    problem: Problem,
    backend: str,
    *,
    by: str = "bound",
    lams: Sequence[float] | None = None,
    prior_variances: Sequence[float] | None = None,
    gammas: Sequence[float] | None = None,
    informed: Problem | float | None = None,
    folds: int = 5,
    bound: str = "kl",
    eps: float = 0.05,
    guide: str | None = None,
    seed: int = 0,
    effort: float = 1.0,
    progress: bool = False,
    **settings: Any,
) -> Posterior:
    """Choose λ and the prior's variance, and fit there.

    The posterior's problem holds the choice, and every certificate on it pays for that in ε.

    Parameters
    ----------
    problem, backend, seed, effort, progress, **settings
        As for `fit`.
    by
        "bound" takes the lowest certificate, "cv" the lowest error in cross-validation, and
        "theory" the values that the oracle inequality suggests. "forecast" lets the `informed` rows
        fix the variance and the t of the "catoni" bound, and takes the λ at which that is lowest.
    lams
        The candidates for λ. The default ones are multiples of a unit, which is n, or for the
        squared loss n over the labels' variance. For "cv" they run from 1/16 to 4 units by factors
        of 2. Otherwise they run from 1/64 to 16 units by factors of √2, until the bound has turned.
        Where VB has no closed form, as on a network, they are 1/16, 1/4, 1 and 4 units. Each fit
        starts from the one at the λ below, unless the problem has symmetric modes.
    prior_variances
        The candidates for the prior's variance. By default they are 1/64, 1/16, 1/4, 1 and 4 times
        the problem's, or 1/4, 1 and 4 times where VB has no closed form. The variance is not varied
        for a prior that is not Gaussian, nor where it changes nothing, as with the zero-one loss
        and a centred prior. With `informed` the defaults are 1/64, 1/16, 1/4 and 1 times the
        variance of the informing fit. A network is informed by a fit at 8 units, and tries 1/256,
        1/32 and 1/4 of that fit's variance. For an informed matrix they are factors, 1/64 and 1 by
        default, on the informing fit's covariances.
    gammas
        Candidates for the gamma of a `Kernel`. Each is one more prior to pay for.
    informed
        First centre the prior on a fit to other rows: a problem built on them, or the share of
        this problem's rows to set aside. They also give the centres of a kernel that has only
        their count.
    folds
        For "cv".
    bound, eps
        The certificate that "bound" minimises.
    guide
        The backend that tries the candidates. By default that is `backend` itself, but `smc` leaves
        it to `vb-full`, or to `vb-diagonal` on a large network or a single index. On a matrix,
        `smc` and `gibbs` leave it to `vb-cavi`. `coordinate` and `vb-flow` also leave it to
        Gaussian VB.

    Returns
    -------
    Posterior
        Its `problem` has the chosen values. Its `trials` lists each candidate's `lam`,
        `prior_variance` and `score`, at the chosen gamma.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> posterior = bp.tune(bp.problem("classification", X, X[:, 0] > 0), "vb-diagonal")
    >>> bp.certify(posterior).value < 0.15
    True
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"tune needs the result of bp.problem(...), not {type(problem).__name__}.")
    check_tuning(by, lams, prior_variances, informed, folds, bound, guide, gammas)
    eps, seed = checks.fraction("eps (ε)", eps), checks.whole_number("seed", seed, least=0)
    is_forecast = by == "forecast"
    if is_forecast:
        by, bound = "bound", "catoni"
    problem, method = in_form_for(problem, backend, settings), configure(backend, settings)
    if (reason := method.refusal(problem)) is not None:
        raise Unsupported(reason, backend)
    if by == "bound" and problem.certificate_refusal is not None:
        raise NoBound(problem.certificate_refusal)
    guide = guide or method.guide(problem) or backend
    own = (effort, settings) if guide == backend else (1.0, {})
    kernels = [] if gammas is None else _grid(gammas)

    def final_fit(chosen: Problem) -> Posterior:
        return fit(chosen, backend, seed=seed, effort=effort, **settings)

    def searched(problem: Problem) -> tuple[Problem, Found]:
        """Every gamma meets the same prior rows and the same folds."""
        search = Search(guide, *own, random_stream(seed, "tuning"))
        variances = _default_variances(problem)
        if informed is not None:
            rng = random_stream(seed, "prior rows")
            centred = informed_problem(problem, informed, search, rng)
            if is_forecast:
                centred = with_forecast(centred, search, eps, rng)
            problem, variances = centred.problem, centred.variances
        variances = variances if prior_variances is None else _grid(prior_variances)
        grid = _grid(_default_lams(problem, by) if lams is None else lams)
        how = "cross-validation" if by == "cv" else f"the {title_of(bound)}"
        tried = _history(len(grid), len(variances), len(kernels) or 1, how, guide)
        problem = problem.with_tuning_history(tried)
        if by == "cv":
            return problem, search.by_cross_validation(problem, grid, variances, folds)
        stops_early = lams is None
        return problem, search.by_bound(
            problem, grid, variances, bound, eps, stops_early=stops_early
        )

    with progress_display() if progress else nullcontext(), stage(f"tuning {backend}"):
        if by == "theory":
            return final_fit(as_in_theory(problem))
        with full_precision(), serial_blas():
            problems = at_gammas(problem, kernels) if kernels else [problem]
            problem, found = min(map(searched, problems), key=lambda each: each[1].best.score)
        posterior, best = found.posterior, found.best
        # A bound with an exact KL holds for all posteriors at once. A sampler's holds for one
        # run that was not picked for its luck, so it runs again.
        if posterior is None or guide != backend or posterior.kl_status != "exact":
            posterior = final_fit(with_variance(problem, best.prior_variance).with_lam(best.lam))
        posterior.trials = tuple(found.trials)
        return posterior


def check_tuning(
    by: str = "bound",
    lams: Any = None,
    prior_variances: Any = None,
    informed: Any = None,
    folds: int = 5,
    bound: str = "kl",
    guide: str | None = None,
    gammas: Any = None,
) -> None:
    checks.known_name("rule for by", by, RULES)
    checks.whole_number("folds", folds, least=2)
    if bound_named(bound).subject.uses_test:
        raise ValueError(f'The {bound} bound needs test examples. Tune by="cv" instead.')
    if guide is not None:
        configure(guide, {})
    grids = {"lams": lams, "prior_variances": prior_variances, "gammas": gammas}
    for name, values in grids.items():
        if values is not None:
            array = checks.finite_array(name, values, ndim=1)
            checks.refuse_where(array <= 0, f"{name} has values that are not positive")
    if by == "forecast" and (informed is None or bound not in ("kl", "catoni")):
        raise ValueError('by="forecast" needs informed, and is for the catoni bound.')
    if by == "theory" and any(each is not None for each in (*grids.values(), informed)):
        raise ValueError('by="theory" fixes λ and the prior, so it takes no grid and no informed.')


def _default_lams(problem: Problem, by: str) -> np.ndarray:
    is_costly = problem.offers(Reparameterised)
    return problem.usual_lam * (_FEW_LAM_FACTORS if is_costly else _LAM_FACTORS[by])


def _default_variances(problem: Problem) -> Sequence[float | None]:
    """Where the variance changes nothing, trying others would only cost ε."""
    if problem.is_scale_free or not isinstance(problem.prior, GaussianPrior):
        return [None]
    factors = _FEW_VARIANCE_FACTORS if problem.offers(Reparameterised) else _VARIANCE_FACTORS
    return [factor * problem.prior.variance for factor in factors]


def _grid(values: Any) -> list[float]:
    return np.unique(np.asarray(values, dtype=float)).tolist()


def _history(lams: int, variances: int, gammas: int, how: str, guide: str) -> TuningHistory:
    counts, priors = {"the prior variance": variances, "gamma": gammas}, variances * gammas
    chosen = " and ".join(["λ", *(name for name, count in counts.items() if count > 1)])
    what = f"{chosen} was" if priors == 1 else f"{chosen} were"
    note = (
        f"{what} chosen on these examples, by {how} of fits with {guide}. The choice of λ is free: "
        "an exact KL covers every λ at once, and a sampler runs afresh after the choice."
    )
    return TuningHistory(priors, lams * priors, (note,))
