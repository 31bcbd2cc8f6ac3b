"""A bound on the error on one class. Given the labels, its rows are a sample of their own."""

from dataclasses import replace
from typing import Any

from .._support.constants import is_bundled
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
    has_label = (problem.examples()[1] > 0) == is_positive
    label = repr(problem.classes.tolist()[is_positive])
    if not has_label.any():
        raise NoBound(f"none of the {problem.size} rows has the class {label}")
    return problem.of_one_class(label, has_label)


def worded_for(part: Problem, certificate: Certificate) -> Certificate:
    """A constant predictor makes no error on one class, so it is no yardstick there."""
    if part.only_class is None:
        return certificate
    alone = "Nothing is claimed of the other class. Bounds on both hold together at ε/2 each."
    return replace(
        certificate,
        about=f"{certificate.about} on the class {part.only_class}",
        assumptions=(*certificate.assumptions, alone),
        constant_risk=None,
    )
