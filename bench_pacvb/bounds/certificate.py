"""A bound, with what it is about, what it rests on and what it spent."""

from dataclasses import dataclass, field
from typing import Literal

from .printing import confidence, rounded_up


class NoBound(ValueError):
    """The bound does not apply. `reason` completes the sentence "there is no bound, as ..."."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"No bound applies: {self.reason}."


@dataclass(frozen=True)
class Certificate:
    """With probability 1 − eps, what `about` names is at most `value`."""

    value: float
    status: Literal["certified", "estimated"]
    about: str
    assumptions: tuple[str, ...]
    bound: str
    eps: float
    #: Where ε went. The amounts add up to `eps`.
    spent: dict[str, float] = field(hash=False)
    #: What went into the bound: the loss's empirical mean, the KL and N.
    risk: float
    kl: float | None
    n: int
    #: The same loss for the best constant prediction, on the same examples.
    constant_risk: float | None

    @property
    def is_vacuous(self) -> bool:
        """No loss in [0, 1] exceeds 1, and θ = 0 has a hinge risk of 1."""
        return self.value >= 1

    def __str__(self) -> str:
        verb = "is at most" if self.status == "certified" else "has an estimated bound of"
        claim = f"With probability {confidence(self.eps)}, {self.about} {verb}"
        lines = [f"{claim} {rounded_up(self.value)} ({self.bound} bound)."]
        lines[0] += " That is vacuous." * self.is_vacuous
        if self.constant_risk is not None:
            lines.append(f"A constant predictor achieves {self.constant_risk:.4f}.")
        lines += ["Assumed:", *(f"- {assumption}" for assumption in self.assumptions)]
        lines += [
            "Spent of ε:",
            *(f"- {_share(cost)} on {use}" for use, cost in self.spent.items()),
        ]
        return "\n".join(lines)


def _share(cost: float) -> str:
    """Fifteen digits drop the noise of splitting ε, as in 0.05 − 0.005 = 0.045000000000000005."""
    return rounded_up(float(f"{cost:.15g}"), ".3g")
