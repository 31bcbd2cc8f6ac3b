"""Types of posterior by name, so that a file can say what it holds without holding any code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.problem import Problem
from ..core.registry import BrokenPlugin, Registry, T, subclass_of
from ..posteriors.base import Posterior
from ..posteriors.guards import checked_shape, fitted_array
from ..posteriors.points import Points

POSTERIORS: Registry[type[Posterior]] = Registry(
    "posterior type", "bench_pacvb.posteriors", subclass_of(Posterior, "extend.Posterior")
)


def register_posterior(name: str) -> Callable[[T], T]:
    """Let `bp.save` and `bp.load` keep a type of posterior as itself, through its `to_saved`.

    A package can use an entry point in the group `bench_pacvb.posteriors` instead.

    Parameters
    ----------
    name
        What saved files call it.

    Returns
    -------
    callable
        A decorator for a subclass of `Posterior`.

    Examples
    --------
    >>> @bp.register_posterior("cube")
    ... class Cube(bp.extend.Posterior):
    ...     def __init__(self, problem, side):
    ...         super().__init__(problem)
    ...         self.side = side
    ...
    ...     def random_draws(self, count, rng):
    ...         return self.side * rng.random((count, self.problem.dimension))
    ...
    ...     def to_saved(self):
    ...         return {"side": self.side}
    >>> cube = Cube(bp.problem("regression", np.eye(2), [1.0, 2.0]), side=3.0)
    >>> bp.save(cube, "cube.npz")
    >>> np.array_equal(bp.load("cube.npz").sample(5), cube.sample(5))
    True
    """
    return POSTERIORS.decorator(name)


class SavedDraws(Points):
    """Weighted points in place of a posterior. Its own mean is kept, since that predicts."""

    def __init__(self, problem: Problem, theta: Any, weights: Any, mean: Any) -> None:
        theta, weights = fitted_array("draws", theta), fitted_array("weights", weights)
        super().__init__(problem, theta, checked_shape("The weights", weights, theta.shape[:1]))
        self.mean = checked_shape("The mean", mean, theta.shape[1:])


def saved_form(posterior: Posterior) -> dict[str, Any]:
    """By its own way, if it has one and is registered, and otherwise as weighted draws."""
    kind, fields = _registered_type(type(posterior)), posterior.to_saved()
    if kind is None or fields is None:
        theta, weights = posterior.weighted_points()
        kind, fields = SavedDraws, {"theta": theta, "weights": weights, "mean": posterior.mean}
    return {"type": POSTERIORS.name_of(kind), "module": kind.__module__, "fields": fields}


def _registered_type(own: type[Posterior]) -> type[Posterior] | None:
    """A parent may stand for it, unless it draws or saves itself otherwise."""
    registered = POSTERIORS.working().values()
    for kind in own.__mro__:
        if kind in registered:
            return kind
        if vars(kind).keys() & {"random_draws", "to_saved"}:
            break
    return None


def restored(problem: Problem, form: dict[str, Any]) -> Posterior:
    refuse_if_missing(POSTERIORS, form["type"], form.get("module"))
    return POSTERIORS.get(form["type"]).from_saved(problem, **form["fields"])


def refuse_if_missing(registry: Registry[Any], name: str, module: str | None) -> None:
    """The module is only named: to import what a file asks for would be to run its code."""
    if name not in registry.names():
        source = f"the module {module}" if module else "a plug-in"
        raise BrokenPlugin(
            f"This saved posterior needs the {registry.kind} {name!r}, from {source}. "
            "Install that plug-in, or register it before loading."
        )


def first_format(members: dict[str, np.ndarray]) -> dict[str, Any]:
    """The saved form of a posterior in format 1, which only the names of its arrays tell."""
    if "root" in members:
        return {"type": "gaussian", "fields": {name: members[name] for name in ("mean", "root")}}
    if "log_weights" in members:
        return {"type": "weights", "fields": {"log_weights": members["log_weights"]}}
    if "row_means" in members:
        parts = "means", "covariances"
        sides = {part: [members[f"row_{part}"], members[f"col_{part}"]] for part in parts}
        return {"type": "factorised", "fields": sides}
    theta, weights = members["theta"], members["weights"]
    return {
        "type": "draws",
        "fields": {"theta": theta, "weights": weights, "mean": weights @ theta},
    }
