"""What the Pipelines and searches around an estimator have done with its rows.

scikit-learn tells a step nothing of what encloses it, so they are read off the call stack.
"""

import math
import numbers
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .steps import first_learner

# Of scikit-learn's other wrappers, these pass on rows that no fit has shaped.
_TRANSPARENT = (
    "CalibratedClassifierCV",
    "FixedThresholdClassifier",
    "MultiOutputClassifier",
    "MultiOutputRegressor",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "TunedThresholdClassifierCV",
    "VotingClassifier",
    "VotingRegressor",
)


class Surroundings(NamedTuple):
    #: Why no bound holds on these rows. It completes "there is no certificate, as ...".
    refusal: str | None = None
    #: How many settings an outside search compared on them.
    candidates: int = 1
    #: How many different priors those settings can have.
    priors: int = 1


def surroundings_of(estimator: BaseEstimator, *, cancels_scalers: bool) -> Surroundings:
    """Call it from within the estimator's `fit`."""
    if _is_in_a_wrappers_worker():
        return Surroundings(
            "a wrapper fits it in a parallel worker, which cannot see what was done to these rows. "
            "Give that wrapper n_jobs=None"
        )
    steps: list[tuple[str, Any]] = []
    candidates = priors = 1
    for outer, _ in _being_fitted():
        name = type(outer).__name__
        if isinstance(outer, Pipeline):
            steps = [*outer.steps[:-1], *steps]
        elif hasattr(outer, "best_params_"):
            if (counts := _search_size(outer, estimator)) is None:
                return Surroundings(f"{name} chose among an unknown number of settings")
            candidates, priors = candidates * counts[0], priors * counts[1]
        elif _shapes_rows(outer):
            return Surroundings(f"{name} chose or changed these rows or columns after seeing them")
    if (learner := first_learner(steps, is_rescaled=cancels_scalers)) is not None:
        return Surroundings(
            f"the Pipeline's step {learner} learned from the same rows. Pass it as transformer= "
            "instead, which fits it on the prior rows"
        )
    return Surroundings(None, candidates, priors)


def frame_before_the_pipeline(rows: int) -> pd.DataFrame | None:
    """The outermost Pipeline's own DataFrame, whose identifiers and dates its steps may hide."""
    given = [X for outer, X in _being_fitted() if isinstance(outer, Pipeline)]
    return next(
        (X for X in reversed(given) if isinstance(X, pd.DataFrame) and len(X) == rows), None
    )


def _is_in_a_wrappers_worker() -> bool:
    """The stack then begins with the task. A fold of a search or a score has nothing around it."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)]
    outermost_first = [name for name in reversed(modules) if name.startswith("sklearn.")]
    if outermost_first[:1] != ["sklearn.utils.parallel"]:
        return False
    task = next((name for name in outermost_first if not name.startswith("sklearn.utils.")), "")
    return bool(task) and not task.startswith("sklearn.model_selection.")


def _being_fitted() -> Iterator[tuple[BaseEstimator, Any]]:
    """The estimators whose fit is under way, innermost first, each with its X."""
    seen = set()
    for frame, _ in traceback.walk_stack(None):
        if "fit" in frame.f_code.co_name and frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            if isinstance(owner, BaseEstimator) and id(owner) not in seen:
                seen.add(id(owner))
                yield owner, frame.f_locals.get("X")


def _shapes_rows(outer: BaseEstimator) -> bool:
    """As RFE, bagging and stacking do. A search that is still in its folds has chosen nothing."""
    is_built_in = type(outer).__module__.startswith("sklearn.")
    return is_built_in and not (type(outer).__name__ in _TRANSPARENT or hasattr(outer, "refit"))


def _search_size(search: Any, estimator: BaseEstimator) -> tuple[int, int] | None:
    """Its candidates and their priors. Only a numeric λ is sure to leave the prior as it is."""
    if not hasattr(search, "param_grid"):
        count = getattr(search, "n_iter", None)
        return None if count is None else (count, count)
    grids = [search.param_grid] if hasattr(search.param_grid, "items") else search.param_grid
    own_lam = _key_of_lam(getattr(search, "best_estimator_", None), estimator)
    candidates = sum(math.prod(map(len, grid.values())) for grid in grids)
    priors = sum(
        math.prod(_kinds(values) if key == own_lam else len(values) for key, values in grid.items())
        for grid in grids
    )
    return candidates, priors


def _key_of_lam(outer: Any, estimator: BaseEstimator) -> str | None:
    if outer is estimator:
        return "lam"
    parts = {} if outer is None else outer.get_params()
    return next((f"{key}__lam" for key, part in parts.items() if part is estimator), None)


def _kinds(lams: Any) -> int:
    return len({"number" if isinstance(lam, numbers.Real) else lam for lam in lams})
