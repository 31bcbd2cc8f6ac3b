"""A bound on the error on one class. Given the labels, its rows are a sample of their own."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._support.constants import is_bundled
from ..core.capabilities import Testable
from ..core.problem import Problem
from ..outputs.labels import is_positive_class
from .certificate import Certificate, NoBound


def certified_part(problem: Problem, on_class: Any) -> Problem:
    """The problem on the rows of that class, or the whole one for None."""
    if on_class is None:
        return problem
    if problem.classes is None:
        raise NoBound("on_class needs a problem that predicts one of two classes")
    if not is_bundled(type(problem)):
        raise NoBound(f"on_class cannot tell which rows the risk of {type(problem).__name__} reads")
    is_positive = is_positive_class("on_class", on_class, problem.classes)
    has_label = (problem.capability(Testable).examples()[1] > 0) == is_positive
    label = _named(on_class, problem.classes)
    if not has_label.any():
        raise NoBound(f"none of the {problem.size} rows has the class {label}")
    return problem.capability(Testable).of_one_class(label, has_label)


def _named(on_class: Any, classes: np.ndarray) -> str:
    return repr(classes.tolist()[is_positive_class("on_class", on_class, classes)])


def worded_for(on_class: Any, problem: Problem, certificate: Certificate) -> Certificate:
    """A constant predictor makes no error on one class, so it is no yardstick there."""
    if on_class is None or problem.classes is None:
        return certificate
    alone = "Nothing is claimed of the other class. Bounds on both hold together at ε/2 each."
    return replace(
        certificate,
        about=f"{certificate.about} on the class {_named(on_class, problem.classes)}",
        assumptions=(*certificate.assumptions, alone),
        constant_risk=None,
    )
