"""`fitted_index`: the direction and the link of a single-index posterior, with intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._support import checks
from ..data.coefficients import Coefficients
from ..data.reading.preparation import Preparation
from ..models.single_index import SingleIndex
from ..posteriors.base import Posterior
from ..problems.assembly.problem import Assembled
from ..saving.saved_posterior import SavedPosterior

_DRAWS = 4000
_USUAL_INDICES = np.linspace(-1, 1, 41)


def fitted_index(
    posterior: Posterior | SavedPosterior, at: Any = None, level: float = 0.95
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The direction w and the link f of a `SingleIndex` model, whose score is f(⟨w,x⟩).

    −w with the mirrored link predicts the same, so the draws are first turned to one side: that on
    which the leading column counts positively. Where `bench-pacvb fit` or an estimator standardised
    the columns, x is a standardised row.

    Parameters
    ----------
    posterior
        A fitted or a loaded one, or one draw.
    at
        The values of ⟨w,x⟩ at which to give the link. By default 41 from −1 to 1.
    level
        The posterior probability of each central interval.

    Returns
    -------
    direction, link : pandas.DataFrame
        A row for each column of x, and for each value in `at`. Both have the columns `mean`, `sd`,
        `low` and `high`, from 4,000 draws.

    Examples
    --------
    >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0], model=bp.SingleIndex(terms=1))
    >>> posterior = bp.Gaussian(problem, [0.0, -3.0, 0.0, 1.0, 0.0, 0.0], 1e-12)
    >>> direction, link = bp.fitted_index(posterior, at=[0.5])
    >>> direction["mean"].abs().round(3).tolist(), link["mean"].round(3).tolist()
    ([0.0, 1.0], [-1.0])
    """
    if not isinstance(posterior, Posterior | SavedPosterior):
        raise TypeError(f"fitted_index needs a posterior, not {type(posterior).__name__}.")
    problem, level = posterior.problem, checks.fraction("level", level)
    if not (isinstance(problem, Assembled) and isinstance(model := problem.model, SingleIndex)):
        raise ValueError("fitted_index needs a posterior of a problem with model=bp.SingleIndex().")
    indices = _USUAL_INDICES if at is None else checks.finite_array("at", at, ndim=1)
    theta = model.in_one_mode(posterior.sample(_DRAWS))
    directions = model.direction(theta)
    rows = pd.Index(_column_names(posterior) or range(directions.shape[1]), name="column")
    links = problem.centre + model.link(theta, indices)
    return _table(directions, rows, level), _table(links, pd.Index(indices, name="index"), level)


def _column_names(posterior: Posterior | SavedPosterior) -> Sequence[str]:
    if isinstance(posterior, SavedPosterior):
        preparation = posterior.preparation
    else:
        try:
            _, preparation = posterior.for_saving()
        except ValueError:  # an estimator's transformer made the columns
            return ()
    if isinstance(preparation, Preparation):
        return preparation.units(0.0).names
    return posterior.problem.labelling.columns


def _table(draws: np.ndarray, rows: pd.Index, level: float) -> pd.DataFrame:
    weights = np.full(len(draws), 1 / len(draws))
    return Coefficients.plain(list(rows)).of_points(draws, weights, level).set_axis(rows)
