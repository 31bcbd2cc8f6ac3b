"""What tuning may choose of a kernel: its centres from the informing rows, and its gamma."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ..core.problem import Problem
from ..models.kernel import Kernel
from ..problems.assembly.problem import Assembled

P = TypeVar("P", bound=Problem)


def at_gammas(problem: Problem, gammas: Sequence[float]) -> Iterator[Problem]:
    """One at a time, since each holds a table of features."""
    if not (isinstance(problem, Assembled) and isinstance(kernel := problem.model, Kernel)):
        raise ValueError("gammas are for a problem whose model is a bp.Kernel.")
    return (problem.with_kernel(kernel.with_gamma(gamma)) for gamma in gammas)


def with_shared_kernel(problem: P, teacher: P) -> tuple[P, P]:
    """θ must mean the same in both. Centres that no rows have given yet come from the teacher's."""
    if not (isinstance(problem, Assembled) and isinstance(teacher, Assembled)):
        return problem, teacher
    if not isinstance(problem.model, Kernel):
        return problem, teacher
    kernel = problem.model.learned_from(teacher.examples()[0])
    return (
        problem if kernel is problem.model else problem.with_kernel(kernel),
        teacher if kernel is teacher.model else teacher.with_kernel(kernel),
    )
