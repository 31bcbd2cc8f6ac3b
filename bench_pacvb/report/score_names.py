"""What a column's name says of its score. Results open alike without the plug-in that made them."""

from collections.abc import Iterable

from ..bounds.bundled import BUNDLED
from ..bounds.progressive import RISK_OF_A_STAGE
from ..bounds.registry import RESERVED, bound_named
from ..bounds.subjects import RISK_OF_DRAW

_OUR_SUBJECTS = {f"bound_{name}": bound_named(name).subject for name in BUNDLED}


def is_users(score: str) -> bool:
    kind, _, name = score.partition("_")
    return kind == "metric" or (kind == "bound" and name not in (*BUNDLED, *RESERVED))


def heading_of(score: str) -> str:
    """As in "user's bound mine". Any other score keeps its name."""
    return f"user's {score.replace('_', ' ', 1)}" if is_users(score) else score


def bound_heading(name: str) -> str:
    return name if name in BUNDLED else f"user's {name}"


def bounds_on_a_draw(scores: Iterable[str]) -> list[str]:
    """The names of those that bound the true risk of a draw, as all users' bounds do."""
    return [
        score.removeprefix("bound_")
        for score in scores
        if _OUR_SUBJECTS.get(score) in (RISK_OF_DRAW, RISK_OF_A_STAGE)
        or (score.startswith("bound_") and is_users(score))
    ]


def is_from_kl(score: str) -> bool:
    if score in _OUR_SUBJECTS:
        return bound_named(score.removeprefix("bound_")).uses_kl
    return score.startswith("bound_") or score in ("kl", "free_energy", "log_z")
