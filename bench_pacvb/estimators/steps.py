"""Tell which of a Pipeline's steps have learned from the rows that they were fitted on."""

from collections.abc import Iterable
from typing import Any

from sklearn import kernel_approximation, preprocessing, random_projection
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

Steps = Iterable[tuple[str, Any]]

# Each is an increasing affine map of every column. Subclasses need not be.
_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
# These read no more than the table's shape.
_FIXED_MAPS = (
    FrozenEstimator,
    preprocessing.PolynomialFeatures,
    kernel_approximation.PolynomialCountSketch,
    kernel_approximation.SkewedChi2Sampler,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
)
_BOOKKEEPING = {"n_features_in_", "feature_names_in_", "_sklearn_output_config"}


def first_learner(steps: Steps, *, is_rescaled: bool) -> str | None:
    """The first step whose lessons reach the end of the chain, by name and class.

    If the output `is_rescaled` on the prior rows, the scalers at its end cancel.
    """
    learner = None
    for name, step in reversed(list(steps)):
        learner = _learner_in(name, step, is_rescaled) or learner
        is_rescaled = is_rescaled and _only_rescales(step)
    return learner


def _learner_in(name: str, step: Any, is_rescaled: bool) -> str | None:
    if isinstance(step, Pipeline):
        return first_learner(step.steps, is_rescaled=is_rescaled)
    if (branches := _branches(step)) is not None:
        return next(filter(None, (_learner_in(*each, is_rescaled) for each in branches)), None)
    if _is_fixed(step) or (is_rescaled and _only_rescales(step)):
        return None
    return f"{name!r} ({type(step).__name__})"


def _branches(step: Any) -> Steps | None:
    if isinstance(step, ColumnTransformer):
        return [(name, part) for name, part, _ in step.transformers_]
    return step.transformer_list if isinstance(step, FeatureUnion) else None


def _only_rescales(step: Any) -> bool:
    if step is None or isinstance(step, str):
        return True
    if (parts := step.steps if isinstance(step, Pipeline) else _branches(step)) is not None:
        return all(_only_rescales(part) for _, part in parts)
    if type(step) is preprocessing.FunctionTransformer:  # a fitted "passthrough"
        return step.func is None
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def _is_fixed(step: Any) -> bool:
    if step is None or isinstance(step, str) or type(step) in _FIXED_MAPS:
        return True
    if not isinstance(step, BaseEstimator) or hasattr(step, "fit_resample"):
        return False
    settings = step.get_params(deep=False)
    if type(step) is kernel_approximation.RBFSampler:
        return settings["gamma"] != "scale"
    if type(step) in (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder):
        counts_rows = settings["min_frequency"] or settings["max_categories"]
        return not (isinstance(settings["categories"], str) or counts_rows)
    if any(hasattr(value, "fit") for value in settings.values()):
        return False
    # A step that holds nothing but its settings has learned nothing.
    return not get_tags(step).requires_fit or vars(step).keys() <= settings.keys() | _BOOKKEEPING
