"""A bound, with what it is about, what it rests on and what it spent."""

from dataclasses import dataclass, field
from typing import Literal

from .printing import confidence, rounded_up


class NoBound(ValueError):
    """The bound does not apply. `reason` completes the sentence "No bound applies: ..."."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"No bound applies: {self.reason}."


@dataclass(frozen=True)
class Certificate:
    """With probability 1 − eps, what `about` names is at most `value`. `certify` makes one.

    Attributes
    ----------
    value, about
        The bound, and what it bounds, in words.
    status
        "certified"; "estimated" if the KL is only an estimate; or else "unverified" if the
        formula is a user's. Only the first is a guarantee from this package.
    assumptions
        All that the statement rests on, as sentences.
    bound, is_users
        The bound's name, and whether a user registered it.
    eps, spent
        The chance that the statement is false, and where it went. The amounts add up to `eps`.
    risk, kl, n
        What went into the bound: the empirical risk, the KL (None if it has none) and N.
    constant_risk
        The risk of the best constant prediction on the same examples, if known.
    posterior_digest
        Identifies the posterior or draw that was certified, so that `save` can refuse another.
        It is None in a certificate that release 0.1.0 stored.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> posterior = bp.Gaussian(bp.problem("classification", X, X[:, 0] > 0), [3, 0], 0.1)
    >>> certificate = bp.certify(posterior, eps=0.01)
    >>> certificate.n, certificate.spent, certificate.is_vacuous
    (500, {'the bound itself': 0.01}, False)
    >>> str(certificate).partition(" is at most")[0]
    'With probability 0.99, the mean true risk of a draw'
    """

    value: float
    status: Literal["certified", "estimated", "unverified"]
    about: str
    assumptions: tuple[str, ...]
    bound: str
    eps: float
    spent: dict[str, float] = field(hash=False)
    risk: float
    kl: float | None
    n: int
    constant_risk: float | None
    is_users: bool = False
    posterior_digest: str | None = field(default=None, compare=False, repr=False)

    @property
    def is_vacuous(self) -> bool:
        """True from 1 up: no loss in [0, 1] exceeds it, and θ = 0 has a hinge risk of 1."""
        return self.value >= 1

    def __str__(self) -> str:
        verb = "has an estimated bound of" if self.status == "estimated" else "is at most"
        source = f"{self.bound} bound"
        if self.is_users:
            source = f"the user's bound {self.bound}, which bench-pacvb does not vouch for"
        claim = f"With probability {confidence(self.eps)}, {self.about} {verb}"
        lines = [f"{claim} {rounded_up(self.value)} ({source})."]
        if self.is_vacuous:
            lines[0] += " That is vacuous."
        if self.constant_risk is not None:
            lines.append(f"A constant predictor achieves {self.constant_risk:.4f}.")
        lines += ["Assumed:", *(f"- {assumption}" for assumption in self.assumptions)]
        costs = [f"- {_share(cost)} on {use}" for use, cost in self.spent.items()]
        return "\n".join([*lines, "Spent of ε:", *costs])


def _share(cost: float) -> str:
    """Fifteen digits drop the noise of splitting ε, as in 0.05 − 0.005 = 0.045000000000000005."""
    return rounded_up(float(f"{cost:.15g}"), ".3g")
