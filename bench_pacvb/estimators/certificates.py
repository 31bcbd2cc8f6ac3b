"""The bound on what an estimator deploys."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..core.problem import Problem
from ..posteriors.base import Posterior

#: One of these functions, with all but `on_class` given.
Bound = Callable[..., Certificate]

# Catoni's bound saves the kl bound's log 2√N near its best t. With a KL of a few nats, this many
# times √N is near that for risks from 0.03 to 0.5. The kl bound covers the other cases.
_TEMPERATURE = 10.0


def of_draw(draw: Posterior, eps: float, on_class: Any = None) -> Certificate:
    """The lower of two bounds, which share ε."""
    if draw.kl_status == "estimated":
        raise NoBound("this backend only estimates the KL. Use 'smc', VB or deploy='mean'")
    kl = certify(draw, "kl", eps / 2, on_class=on_class)
    catoni = certify(draw, "catoni", eps / 2, on_class=on_class, t=_TEMPERATURE * kl.n**0.5)
    lower = min(kl, catoni, key=attrgetter("value"))
    return _chosen(lower, eps, "2 bounds", "It is the lower of the kl and the catoni bound.")


def of_mean(
    fitted: Posterior,
    test: Problem,
    eps: float,
    count: int,
    notes: tuple[str, ...],
    on_class: Any = None,
) -> Certificate:
    """The holdout bound."""
    bound = certify(fitted, "holdout", eps / count, test=test, on_class=on_class)
    bound = replace(bound, assumptions=(*bound.assumptions, *notes))
    return after_search(bound, eps, count)


def after_search(bound: Certificate, eps: float, count: int) -> Certificate:
    """An outside search has seen the rows that are held out, so its `count` candidates share ε."""
    note = f"An outside search chose among {count} settings on these rows, which share ε."
    return bound if count == 1 else _chosen(bound, eps, f"{count} settings", note)


def _chosen(bound: Certificate, eps: float, among: str, note: str) -> Certificate:
    """A bound at its share of ε, as a statement at all of it."""
    spent = {f"the choice among {among}": eps - bound.eps, **bound.spent}
    return replace(bound, eps=eps, spent=spent, assumptions=(*bound.assumptions, note))
