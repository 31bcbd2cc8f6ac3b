"""The bounds that this package vouches for. docs/mathematics/certificates.md states them."""

from collections.abc import Callable
from typing import Any

from ..core.capabilities import BoundedMargins, HingeMargins
from ..priors.gaussian import GaussianPrior
from . import formulas
from .bound import Bound
from .certificate import NoBound
from .progressive import RISK_OF_A_STAGE
from .subjects import ERROR_OF_VOTE, HINGE_RISK, RISK_OF_MEAN


class Catoni(Bound):
    """Catoni's bound, at a temperature t."""

    def temperatures(self, n: int) -> list[float]:
        if (forecast := self.problem.tuning_history.forecast) is None:
            return formulas.temperature_grid(n)
        return [formulas.best_temperature(forecast.risk, forecast.nats, n)]

    def value(self, risk: float, kl: float, n: int, eps: float, t: float) -> float:
        return formulas.catoni(risk, kl, n, eps, t)


class Progressive(Catoni):
    """On a random stage of `fit_in_stages`, from its errors on rows that it had not yet seen."""

    subject = RISK_OF_A_STAGE
    uses_kl = False


class Hoeffding(Bound):
    """The bound that is linear in the KL, at a temperature t."""

    def temperatures(self, n: int) -> list[float]:
        return formulas.temperature_grid(n)

    def value(self, risk: float, kl: float, n: int, eps: float, t: float) -> float:
        return formulas.hoeffding(risk, kl, n, eps, t)


class Vote(Bound):
    """Twice the kl bound, on the error of the majority vote."""

    subject = ERROR_OF_VOTE

    def refusal(self) -> str | None:
        if self.problem.classes is None:
            return "a majority vote needs a problem that predicts classes"
        return None

    def is_tried_in_suites(self) -> bool:
        return self.refusal() is None

    def value(self, risk: float, kl: float, n: int, eps: float, t: None) -> float:
        return 2 * formulas.seeger(risk, kl, n, eps)


class Hinge(Bound):
    """On the hinge risk of a draw, for inputs of a declared length."""

    subject = HINGE_RISK

    def refusal(self) -> str | None:
        if not self.problem.offers(BoundedMargins):
            return "the hinge risk has a bound only in linear classification and ranking"
        if self.problem.capability(BoundedMargins).margin_norm is None:
            return "the hinge is unbounded unless input_norm, a limit on ‖x‖, is declared"
        if not isinstance(self.problem.prior, GaussianPrior) or self.problem.prior.mean.any():
            return "the hinge bound needs a Gaussian prior centred on zero"
        return None

    def is_tried_in_suites(self) -> bool:
        return self.problem.offers(HingeMargins)

    @property
    def _spread(self) -> float:
        """v·c², the most that a margin's variance can be under the prior."""
        norm = self.problem.capability(BoundedMargins).margin_norm
        assert norm is not None
        return self.problem.prior.variance * norm**2

    def temperatures(self, n: int) -> list[float]:
        return formulas.hinge_temperature_grid(n, self._spread)

    def value(self, risk: float, kl: float, n: int, eps: float, t: float) -> float:
        if t >= (limit := formulas.hottest_hinge(n, self._spread)):
            raise NoBound(f"the hinge bound needs 2vt²c² < N, which here is t < {limit:.4g}")
        return formulas.hinge(risk, kl, n, eps, t, self._spread)


class Holdout(Bound):
    """On the risk of the posterior mean, from unseen examples."""

    subject = RISK_OF_MEAN
    uses_kl = False

    def value(self, risk: float, kl: float, n: int, eps: float, t: None) -> float:
        counts_errors = self.problem.classes is not None and not self.problem.has_groups
        if counts_errors:
            return formulas.binomial_tail(round(risk * n), n, eps)
        return formulas.chernoff(min(1.0, max(0.0, risk)), n, eps)


BUNDLED: dict[str, Callable[..., Any]] = {
    "kl": formulas.seeger,
    "catoni": Catoni,
    "mcallester": formulas.mcallester,
    "hoeffding": Hoeffding,
    "vote": Vote,
    "hinge": Hinge,
    "holdout": Holdout,
    "progressive": Progressive,
}
