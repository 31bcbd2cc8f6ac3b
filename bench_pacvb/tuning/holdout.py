"""The rival of a PAC-Bayes certificate: of the same rows, some fit and the others bound."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._support.numerics import random_stream
from .._support.progress import stage
from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..core.problem import Problem
from ..data.groups import Groups
from ..data.splits import Rows
from ..fitting import fit
from .other_rows import for_prediction
from .usual import usual_backend

#: The share of the examples that it fits.
FITTED_SHARE = 0.7

_ANOTHER_MODEL = (
    "This is another predictor than the deployed one, for comparison. To keep whichever has the "
    "lower bound, certify both at ε/2."
)


def same_rows_holdout(
    problem_on: Callable[[np.ndarray], Problem],
    rows: Rows,
    groups: Groups | None,
    *,
    share: float = FITTED_SHARE,
    eps: float,
    seed: int,
) -> Certificate:
    """The holdout bound of the usual fit's mean. `NoBound` says why it has none, if so.

    The prior rows have prepared the features, so they all fit, even if they exceed `share`.
    """
    codes = np.arange(rows.fitted.max() + 1) if groups is None else groups.codes
    first, others = np.unique(codes[rows.prior]), np.unique(codes[rows.train])
    added = max(0, round(share * (len(first) + len(others))) - len(first))
    held_out = random_stream(seed, "same-rows holdout").permutation(others)[added:]
    held = rows.train[np.isin(codes[rows.train], held_out)]
    try:
        unseen, fitted = problem_on(held), problem_on(np.setdiff1d(rows.fitted, held))
    except ValueError as error:
        raise _because("these rows cannot be split again", error) from error
    try:
        with stage("fitting the holdout"):
            posterior = fit(for_prediction(fitted), usual_backend(fitted), seed=seed)
        bound = certify(posterior, "holdout", eps, test=unseen)
    except NoBound:
        raise
    except ValueError as error:  # a comparison must not cost the user the fit that it stands beside
        raise _because("the other model could not be fitted and tested", error) from error
    return replace(bound, assumptions=(*bound.assumptions, _ANOTHER_MODEL))


def _because(reason: str, error: ValueError) -> NoBound:
    return NoBound(f"{reason} ({str(error).removesuffix('.')})")
