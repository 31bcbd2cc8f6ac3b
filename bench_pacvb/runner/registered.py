"""A cell's registered bounds and metrics. A fault in a user's costs only that score."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support import checks
from ..bounds.bundled import BUNDLED
from ..bounds.certificate import NoBound
from ..bounds.certify import certify
from ..bounds.registry import BOUNDS, bound_named, title_of
from ..core.assessment import Assessment, Predictor
from ..core.capabilities import Testable
from ..core.metrics import METRICS
from ..core.problem import Problem
from ..outputs.labels import class_indices
from ..posteriors.base import Posterior
from .cell import Method
from .record import Record
from .splitting import Split

# Two fits that agree on these are taken for one.
_MARKS_OF_A_FIT = ("fitted_risk", "kl", "test_error_mean")


def users_scores(method: Method) -> list[str]:
    """Those that a cell of this method is given, as a fingerprint names them."""
    bounds = [f"bound:{name}" for name in BOUNDS.working() if name not in BUNDLED]
    metrics = [f"metric:{name}" for name in METRICS.working()]
    return [] if method.is_probe else metrics if method.is_baseline else bounds + metrics


def scores_lacked_by(record: Record) -> list[str]:
    """Those that were registered after it was made."""
    wanted = users_scores(record.cell.method) if record.status == "ok" else []
    return [score for score in wanted if score not in record.fingerprint]


def with_lacking_scores(stored: Record, rerun: Record) -> Record:
    """The stored record, with no number changed, and the new scores if the fit was the same."""
    added = stored.model_copy(update={"created": rerun.created}, deep=True)
    is_same_fit = all(
        math.isclose(stored.metrics.get(name, 0), rerun.metrics.get(name, 0), rel_tol=1e-6)
        for name in _MARKS_OF_A_FIT
    )
    for score in scores_lacked_by(stored):
        kind, _, name = score.partition(":")
        if is_same_fit and score in rerun.fingerprint:
            added.fingerprint[score] = rerun.fingerprint[score]
            notes = (note for note in rerun.notes if f"user's {kind} {name}" in note)
            added.notes = list(dict.fromkeys([*added.notes, *notes]))
            if (column := f"{kind}_{name}") in rerun.metrics:
                added.metrics[column] = rerun.metrics[column]
        else:
            added.fingerprint[score] = ""  # stale, so that --refresh replaces the record
            added.notes.append(f"no user's {kind} {name}, as a rerun did not give it for this fit")
    return added


def bounds_of(posterior: Posterior, eps: float) -> Assessment:
    values, notes = {}, []
    for name in BOUNDS.working():
        kind = bound_named(name)
        try:
            if kind.uses_kl and kind(posterior.problem).is_tried_in_suites():
                values[f"bound_{name}"] = certify(posterior, name, eps, allow_estimate=True).value
        except NoBound as error:
            notes.append(f"no {title_of(name)}, {error.reason}")
        except Exception as error:
            if name in BUNDLED:
                raise
            notes.append(f"the {title_of(name)} failed, {type(error).__name__}: {error}")
    return Assessment(values, notes=tuple(notes))


def bounds_from_test(metrics: dict[str, float], split: Split, eps: float) -> dict[str, float]:
    """These need only the test error, so a baseline has them too."""
    if split.why_no_bound or split.test is None or "test_error_mean" not in metrics:
        return {}
    error, n = metrics["test_error_mean"], split.test.independent_examples
    return {
        f"bound_{name}": kind(split.test).value(error, 0.0, n, eps, None)
        for name in BUNDLED
        if (kind := bound_named(name)).subject.uses_test
    }


@dataclass(frozen=True)
class BaselineModel:
    """A baseline, as a metric sees it."""

    _problem: Problem
    _predictor: Predictor

    def decision_function(self, inputs: Any) -> np.ndarray:
        return self._predictor(self._problem.checked_inputs(inputs))

    def predict(self, inputs: Any) -> np.ndarray:
        return self._problem.predictions(self.decision_function(inputs))


def metrics_of(model: Posterior | BaselineModel, test: Problem | None) -> Assessment:
    values, notes = {}, []
    for name, metric in METRICS.working().items():
        try:
            if test is not None and (value := metric(model, *_rows(test))) is not None:
                values[f"metric_{name}"] = checks.finite_number("Its value", value)
        except Exception as error:
            needs_posterior = isinstance(getattr(error, "obj", None), BaselineModel)
            if not needs_posterior:
                notes.append(f"the user's metric {name} failed, {type(error).__name__}: {error}")
    return Assessment(values, notes=tuple(notes))


def _rows(test: Problem) -> tuple[Any, np.ndarray]:
    """Copies, which a metric may edit, with the labels as `predict` gives them."""
    inputs, labels = test.capability(Testable).examples()
    labels = labels if test.classes is None else test.classes[class_indices(labels, test.classes)]
    return copy.deepcopy(inputs), np.array(labels)
