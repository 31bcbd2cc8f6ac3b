"""A bound on the error on one class. Given the labels, its rows are a sample of their own."""

from typing import Any

from .._support.constants import is_bundled
from ..core.capabilities import Testable
from ..core.problem import Problem
from ..outputs.labels import is_positive_class
from .certificate import NoBound


def rows_of_class(problem: Problem, on_class: Any) -> tuple[Problem, str]:
    """The problem on the rows of that class, and its label as text."""
    if problem.classes is None:
        raise NoBound("on_class needs a problem that predicts one of two classes")
    if not is_bundled(type(problem)):
        raise NoBound(f"on_class cannot tell which rows the risk of {type(problem).__name__} reads")
    is_positive = is_positive_class("on_class", on_class, problem.classes)
    has_label = (problem.capability(Testable).examples()[1] > 0) == is_positive
    label = repr(problem.classes.tolist()[is_positive])
    if not has_label.any():
        raise NoBound(f"none of the {problem.size} rows has the class {label}")
    return problem.capability(Testable).of_one_class(label, has_label), label
