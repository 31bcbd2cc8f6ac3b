"""The contract between the harness and a backend."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from .._support import checks
from .registry import Registry, T
from .settings import check_settings

if TYPE_CHECKING:  # listing the backends must not import JAX
    from .problem import Problem

FAMILIES = ("Truth", "SMC", "MCMC", "Langevin", "VB", "Online", "Baseline", "Probe")


class Fitted(Protocol):
    """What a backend returns: an instance of a subclass of `Posterior`."""

    @property
    def mean(self) -> np.ndarray: ...

    def sample(self, count: int, seed: int = 0) -> np.ndarray: ...


class Backend(ABC):
    """A method that approximates a Gibbs posterior: a frozen dataclass of its settings.

    Write `fit`, and name in `requires` all that it assumes of a problem. A backend sees the
    training problem only, and neither times nor scores itself. Override `refusal` for any other
    limit, and `memory` if a large problem could exhaust the machine.

    Attributes
    ----------
    requires
        The capabilities that a problem must offer, from `bench_pacvb.extend`. `A | B` accepts
        either.
    family
        The heading that the report lists the backend under, such as "SMC", "MCMC" or "VB".
    is_biased
        True if the method misses its target by design, as an unadjusted chain does. `bp.check`
        then allows it a small error.
    takes_sparse
        True if it needs only the risk outside JAX and the closed forms under a Gaussian. Otherwise
        `bp.fit` makes a sparse problem dense for it, or refuses if that would be large.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class FromThePrior(bp.Backend):
    ...     draws: int = 1000
    ...     def fit(self, problem, *, seed, effort):
    ...         theta = problem.prior.sample(round(self.draws * effort), seed)
    ...         return bp.Particles(problem, theta, -problem.lam * problem.risk(theta))
    >>> problem = bp.problem("regression", [[1.0], [2.0]], [0.5, 1.0])
    >>> FromThePrior().fit(problem, seed=0, effort=1).mean.shape
    (1,)
    """

    requires: ClassVar[tuple[Any, ...]] = ()
    family: ClassVar[str] = "other"
    is_biased: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_settings(self)

    @abstractmethod
    def fit(self, problem: "Problem", *, seed: int, effort: float) -> Fitted:
        """Approximate the Gibbs posterior. To accept an earlier posterior, add a keyword `init`.

        Parameters
        ----------
        problem
            One that `refusal` accepts.
        seed
            The source of all randomness: one seed gives one result.
        effort
            A factor on the work. It never means seconds.

        Returns
        -------
        Posterior
            Of this very problem, such as `bp.Particles`, `bp.Chains` or `bp.Gaussian`.
        """

    def memory(self, problem: "Problem", effort: float) -> float | None:
        """Estimate a fit's memory, so that too large a one is refused at once.

        Parameters
        ----------
        problem, effort
            As for `fit`.

        Returns
        -------
        float or None
            Roughly the most bytes beyond the problem's own, or None if that is unknown.
        """
        return None

    def guide(self, problem: "Problem") -> str | None:
        """Name a faster backend that `bp.tune` may try the candidates with.

        Parameters
        ----------
        problem
            The problem to be tuned.

        Returns
        -------
        str or None
            A backend that accepts the problem, or None to try them with this one.
        """
        return None

    def refusal(self, problem: "Problem") -> str | None:
        """Say why the backend cannot work on a problem. An override also asks `super()`.

        Parameters
        ----------
        problem
            Any problem.

        Returns
        -------
        str or None
            Words that follow the backend's name, such as "needs one mode"; None if it can work.
        """
        if problem.is_sparse and not self.takes_sparse:
            return "needs a dense table, which problem.densified() gives"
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
    if BACKENDS.is_loaded(name):  # turning on the cache would only slow a small fit
        kind = BACKENDS.get(name)
    else:
        from .._support.compilation_cache import persistent_compilation

        with persistent_compilation():  # importing blackjax compiles
            kind = BACKENDS.get(name)
    checks.known_keywords(f"{name} setting", settings, kind)
    return kind(**settings)


def backend_named(name: str) -> Backend:
    """A backend with its default settings, so that one which builds on it can ask for its limits.

    Parameters
    ----------
    name
        One of `bp.backends()`.

    Returns
    -------
    Backend
        For its `refusal` and its `memory`. Run it with `bp.fit`.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0], [2.0]], [0.5, 1.0])
    >>> bp.extend.backend_named("vb-full").refusal(problem) is None
    True
    """
    return configure(name, {})


def _check_backend(item: Any) -> None:
    if not (isinstance(item, type) and issubclass(item, Backend) and is_dataclass(item)):
        raise TypeError(f"{item!r} must be a dataclass that subclasses bench_pacvb.Backend.")


BACKENDS: "Registry[type[Backend]]" = Registry("backend", "bench_pacvb.backends", _check_backend)


def backends() -> list[str]:
    """List the registered backends: the bundled ones, and those of plug-ins.

    Returns
    -------
    list of str
        The names that `bp.fit` takes.

    Examples
    --------
    >>> {"smc", "vb-full"} <= set(bp.backends())
    True
    """
    return BACKENDS.names()


def register_backend(name: str) -> Callable[[T], T]:
    """Make a backend available by name, in `bp.fit`, `bp.tune`, `bp.check` and suites.

    A package uses an entry point in the group `bench_pacvb.backends` instead.

    Parameters
    ----------
    name
        One that no other backend has.

    Returns
    -------
    callable
        A decorator for a frozen dataclass that subclasses `bp.Backend`.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @bp.register_backend("the-prior")
    ... @dataclass(frozen=True)
    ... class ThePrior(bp.Backend):
    ...     def fit(self, problem, *, seed, effort):
    ...         return bp.Gaussian(problem, np.zeros(problem.dimension), 1.0)
    >>> bp.fit(bp.problem("regression", [[1.0], [2.0]], [0.5, 1.0]), "the-prior").kl
    0.0
    """
    return BACKENDS.decorator(name)
