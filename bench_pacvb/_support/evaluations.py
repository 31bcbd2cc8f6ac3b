"""Count fits' evaluations of the risk and its gradient. A count is complete, or there is none."""

import functools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import jax
import numpy as np

from .context import holding

Kind = TypeVar("Kind", bound=type)


@dataclass(eq=False)
class Total:
    """Of all the fits in a block, in terms of one example at one θ."""

    risk: float = 0.0
    gradient: float = 0.0
    is_complete: bool = True
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def add(self, risk: float, gradient: float) -> None:
        with self._lock:  # the threads of `spread` count at once
            self.risk, self.gradient = self.risk + risk, self.gradient + gradient


@dataclass
class _Fit:
    total: Total
    examples: int
    has_unseen_work: bool = False
    has_reported: bool = False


_TOTAL: ContextVar[Total | None] = ContextVar("total", default=None)
_FIT: ContextVar[_Fit | None] = ContextVar("fit")
_OPEN: set[Total] = set()
_WITHOUT_DATA: set[type] = set()


@contextmanager
def counting() -> Iterator[Total]:
    """Only what happens within `one_fit` counts, and so not the scoring of tuning's candidates."""
    total = Total()
    _OPEN.add(total)
    try:
        with holding(_TOTAL, total), uncounted():
            yield total
    finally:
        _OPEN.remove(total)


def one_fit(examples: int) -> AbstractContextManager[None]:
    """A fit within another, such as a warm start, answers for its own work alone."""
    total = _TOTAL.get()
    return nullcontext() if total is None else _running(_Fit(total, examples))


@contextmanager
def _running(fit: _Fit) -> Iterator[None]:
    try:
        with holding(_FIT, fit):
            yield
    finally:
        if fit.has_unseen_work and not fit.has_reported:
            fit.total.is_complete = False


def uncounted() -> AbstractContextManager[None]:
    return holding(_FIT, None) if _OPEN else nullcontext()


def _current() -> _Fit | None:
    if not _OPEN:
        return None
    try:
        return _FIT.get()
    except LookupError:  # a thread that a backend started, which cannot tell whose work it does
        for total in tuple(_OPEN):
            total.is_complete = False
        return None


def note_unseen_work() -> None:
    """The running backend has taken the data where no call of `risk` shows what it does."""
    if (fit := _current()) is not None:
        fit.has_unseen_work = True


def reads_no_data(capability: Kind) -> Kind:
    """Marks that capability alone, and none that inherits from it."""
    _WITHOUT_DATA.add(capability)
    return capability


def note_capability(capability: type) -> None:
    if capability not in _WITHOUT_DATA:
        note_unseen_work()


def count_evaluations(
    *, risk: float = 0, gradient: float = 0, examples: float | None = None
) -> None:
    """Report, from a backend's `fit`, evaluations that no call of `problem.risk` in Python shows.

    Those calls are counted for you. A backend that compiles the risk, takes its gradient or uses a
    capability must report all of that work, or its cells have no count. Call this outside compiled
    code, as often as you like. Outside a suite it does nothing.

    Parameters
    ----------
    risk
        At how many θ the risk alone was evaluated.
    gradient
        At how many θ its gradient was, with or without its value.
    examples
        How many examples each evaluation read, if not all: the size of a minibatch.

    Returns
    -------
    None

    Examples
    --------
    >>> chains, steps = 4, 1000
    >>> bp.extend.count_evaluations(gradient=chains * steps, examples=32)
    """
    if not (0 <= risk < math.inf and 0 <= gradient < math.inf and 0 <= (examples or 0) < math.inf):
        raise ValueError(f"Counts must be finite and not negative: {risk}, {gradient}, {examples}.")
    if (fit := _current()) is not None:
        each = fit.examples if examples is None else float(examples)
        fit.total.add(float(risk) * each, float(gradient) * each)
        fit.has_reported = True


def counted(method: Any) -> Callable[..., Any]:
    """For a problem's method that takes θ of shape (..., d), and evaluates a risk at each."""

    @functools.wraps(method)
    def counted_method(problem: Any, *arguments: Any, **keywords: Any) -> Any:
        # A plug-in's class may be pickled with this function, which a ContextVar would prevent.
        return _counted_call(method, problem, arguments, keywords)

    return counted_method


def _counted_call(method: Any, problem: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    if (fit := _current()) is None:
        return method(problem, *arguments, **keywords)
    token = _FIT.set(None)  # it may call another such method, or compile itself
    try:
        values = method(problem, *arguments, **keywords)
    finally:
        _FIT.reset(token)
    if isinstance(values, jax.core.Tracer):
        fit.has_unseen_work = True
    else:
        fit.total.add(np.size(values) * problem.size, 0)
    return values


def noted(method: Any) -> Callable[..., Any]:
    """For a problem's method that hands out its data."""

    @functools.wraps(method)
    def noted_method(*arguments: Any, **keywords: Any) -> Any:
        note_unseen_work()
        return method(*arguments, **keywords)

    return noted_method
