"""`fit_in_stages`: each block of examples tests the fit before it, and then joins the next fit."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import full_precision, random_stream, serial_blas
from .._support.progress import progress_display, stage, tracked
from ..bounds.certificate import NoBound
from ..bounds.new_ids import why_new_ids_void_few_predictors
from ..core.backend import configure
from ..core.capabilities import Continuous
from ..core.errors import Unsupported
from ..core.problem import Problem
from ..fitting import in_form_for
from ..posteriors.staged import Staged
from ..problems.examples import OnExamples, with_examples
from .kernels import with_shared_kernel
from .other_rows import (
    certified_risk_of,
    counted,
    dealt,
    for_prediction,
    forecast_from,
    informed_by,
    predictor_of,
    rows_set_aside,
)
from .search import Search


def fit_in_stages(
    problem: Problem,
    backend: str,
    *,
    first: Any = 0.5,
    stages: int = 20,
    eps: float = 0.05,
    seed: int = 0,
    effort: float = 1.0,
    progress: bool = False,
    **settings: Any,
) -> Staged:
    """Fit more and more of the examples, so that most of them both test and train.

    `certify(result, "progressive")` bounds the mean true risk of a stage that is picked at random.
    That is progressive validation: a holdout in sequence, with no KL.

    Parameters
    ----------
    problem, backend, seed, effort, progress, **settings
        As for `fit`. Each stage has the usual λ, whatever the problem's own is.
    first
        The examples that only train: their share, or the indices of their rows. Give the indices
        if those rows have scaled or selected the features.
    stages
        The number of blocks into which the other examples are dealt, and so of fits.
    eps
        The ε for which the bound's temperature is set. The bound holds at any other too.

    Returns
    -------
    Posterior
        Its `theta` has a row for each stage, and `sample` draws among them. Its `problem` holds
        the examples that tested.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> staged = bp.fit_in_stages(bp.problem("classification", X, X[:, 0] > 0), "vb-full", stages=5)
    >>> certificate = bp.certify(staged, "progressive")
    >>> staged.theta.shape, certificate.n, certificate.value < 0.1
    ((5, 2), 200, True)
    """
    if not isinstance(problem, Problem):
        raise TypeError(
            f"fit_in_stages needs the result of bp.problem(...), not {type(problem).__name__}."
        )
    stages, eps = checks.whole_number("stages", stages), checks.fraction("eps (ε)", eps)
    seed = checks.whole_number("seed", seed, least=0)
    problem = in_form_for(problem, backend, settings)
    if reason := configure(backend, settings).refusal(problem) or _why_no_stages(problem):
        raise Unsupported(reason, backend)
    if reason := problem.certificate_refusal or why_new_ids_void_few_predictors(problem):
        raise NoBound(reason)
    problem, rng = with_examples(problem), random_stream(seed, "stages")
    search = Search(backend, effort, settings, random_stream(seed, "fits of stages"))
    seen, later = _first_and_later(problem, first, rng)
    display = progress_display() if progress else nullcontext()
    with display, stage(f"fitting {backend} in stages"), full_precision(), serial_blas():
        problem, teacher = with_shared_kernel(problem, problem.subset(seen))
        note = f"The first stage was fitted to {counted(teacher, 'other ')}, which also set t."
        history = informed_by(teacher, note)._replace(
            forecast=forecast_from(teacher, search, eps, rng)
        )
        certified = problem.subset(later).with_tuning_history(history)
        blocks = dealt(certified, min(stages, certified.example_count), rng)
        theta, tested, risks, fitted = [], [], [], None
        alarms: dict[str, None] = {}
        for block in tracked(blocks, "stages"):
            so_far = for_prediction(problem.subset(seen))
            fitted = search.fit(so_far, search.start_from(fitted))
            alarms |= dict.fromkeys(fitted.alarms)
            unseen = problem.subset(later[block])
            theta.append(predictor_of(fitted))
            tested.append(unseen.example_count)
            risks.append(certified_risk_of(theta[-1], unseen))
            seen = np.union1d(seen, later[block])
    return Staged(
        for_prediction(certified), np.array(theta), np.array(tested), np.array(risks), alarms
    )


def _why_no_stages(problem: Problem) -> str | None:
    if not (isinstance(problem, OnExamples) and problem.offers(Continuous)):
        return "has stages only on a problem that holds its examples and has a continuous θ"
    if problem.independent_examples != problem.example_count:
        return "has stages only where the risk is a mean over rows or groups, and not over pairs"
    return None


def _first_and_later(problem: OnExamples, first: Any, rng: np.random.Generator) -> list[np.ndarray]:
    if np.ndim(first) == 0:
        return rows_set_aside(problem, "first", checks.fraction("first", first), rng)
    rows, every_row = np.asarray(first), np.arange(problem.size)
    are_indices = rows.ndim == 1 and rows.dtype.kind in "iu" and np.isin(rows, every_row).all()
    if not (are_indices and 0 < len(np.unique(rows)) < problem.size):
        raise ValueError(
            f"first must be a share, or the indices of some but not all of the {problem.size} rows."
        )
    return [np.unique(rows), np.setdiff1d(every_row, rows)]
