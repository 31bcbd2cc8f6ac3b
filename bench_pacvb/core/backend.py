"""The contract between the harness and a backend."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from .._support import checks
from .._support.compilation_cache import persistent_compilation
from .registry import Registry, T

if TYPE_CHECKING:
    pass

FAMILIES = ("Truth", "SMC", "MCMC", "Langevin", "VB", "Online", "Baseline", "Probe")


class Fitted(Protocol):
    """What a backend returns: an instance of a subclass of `Posterior`."""

    @property
    def mean(self) -> np.ndarray: ...

    def sample(self, count: int, seed: int = 0) -> np.ndarray: ...


class Backend(ABC):
    """A method that approximates a Gibbs posterior: a frozen dataclass of its settings."""

    #: Capabilities that a problem must have. `A | B` accepts either.
    requires: ClassVar[tuple[Any, ...]] = ()
    #: The heading that the report lists the backend under.
    family: ClassVar[str] = "other"
    #: True if the method misses its target by design, as an unadjusted chain does. `check` then
    #: allows it a small error.
    is_biased: ClassVar[bool] = False

    @abstractmethod
    def fit(self, problem: Any, *, seed: int, effort: float) -> Fitted:
        """Fit the training problem. `effort` multiplies the work, and never means seconds.

        A backend that can start from an earlier posterior also takes a keyword `init`.
        """

    def memory(self, problem: Any, effort: float) -> float | None:
        """Roughly the most bytes that a fit needs beyond the problem's own, if that is known."""
        return None

    def guide(self, problem: Any) -> str | None:
        """A faster backend that `tune` may try the candidates with, if there is one."""
        return None

    def refusal(self, problem: Any) -> str | None:
        """Why the backend cannot work on `problem`, or None if it can."""
        for capability in self.requires:
            if not problem.declares(capability):
                choices = typing.get_args(capability) or (capability,)
                wanted = " or ".join(_described(choice) for choice in choices)
                return f"needs {wanted}, which this problem lacks"
            if (reason := problem.withholds(capability)) is not None:
                return f"needs {_described(capability)}, but {reason}"
        return None


def _described(capability: type) -> str:
    summary = (capability.__doc__ or capability.__name__).splitlines()[0].rstrip(".")
    return summary[0].lower() + summary[1:]


def configure(name: str, settings: Mapping[str, Any]) -> Backend:
    with persistent_compilation():  # importing blackjax compiles
        kind = BACKENDS.get(name)
    checks.known_keywords(f"{name} setting", settings, kind)
    return kind(**settings)


def scaled(amount: float, effort: float, least: int = 1) -> int:
    return max(least, round(amount * effort))


def _check_backend(item: Any) -> None:
    if not (isinstance(item, type) and issubclass(item, Backend) and is_dataclass(item)):
        raise TypeError(f"{item!r} must be a dataclass that subclasses bench_pacvb.Backend.")


BACKENDS: "Registry[type[Backend]]" = Registry("backend", "bench_pacvb.backends", _check_backend)


def backends() -> list[str]:
    """The names of the registered backends."""
    return BACKENDS.names()


def register_backend(name: str) -> Callable[[T], T]:
    """Decorate a frozen dataclass that subclasses `Backend`, to make it available as `name`."""
    return BACKENDS.decorator(name)
