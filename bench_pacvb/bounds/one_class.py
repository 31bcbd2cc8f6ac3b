"""A bound on the error on one class. Given the labels, its rows are a sample of their own."""

from typing import Any

from .._support.constants import is_bundled
from ..core.capabilities import Testable
from ..core.problem import Problem
from ..outputs.labels import class_index
from .certificate import NoBound


def rows_of_class(problem: Problem, on_class: Any) -> tuple[Problem, str]:
    """The problem on the rows of that class, and its label as text."""
    if problem.classes is None:
        raise NoBound("on_class needs a problem that predicts classes")
    if not is_bundled(type(problem)):
        raise NoBound(f"on_class cannot tell which rows the risk of {type(problem).__name__} reads")
    index = class_index("on_class", on_class, problem.classes)
    label = repr(problem.classes.tolist()[index])
    return problem.capability(Testable).of_one_class(index, label), label
