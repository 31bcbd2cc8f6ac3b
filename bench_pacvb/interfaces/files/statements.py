"""What `bench-pacvb fit` may claim of the model that it deploys."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...bounds.certificate import Certificate, NoBound
from ...bounds.certify import certify
from ...bounds.formulas import chernoff
from ...bounds.printing import rounded_up
from ...core.problem import Problem
from ...posteriors.base import Posterior

Deploy = Literal["mean", "draw"]

# The chance that test rows of the same source contradict a true bound.
_FALSE_CONTRADICTION = 0.01


class Statement(NamedTuple):
    """A certificate, or why there is none."""

    certificate: Certificate | None
    why_none: str | None = None
    #: What a backend that only estimates the KL would give.
    estimate: float | None = None

    @property
    def value(self) -> float | None:
        return None if self.certificate is None else self.certificate.value


@dataclass(frozen=True)
class Claims:
    """`model` is the posterior if its mean is deployed, and otherwise the draw."""

    model: Posterior
    deploy: Deploy
    test: Problem
    eps: float
    #: Why no bound on these rows can be trusted, if so.
    objection: str | None = None

    def about_the_model(self, on_class: Any = None) -> Statement:
        if self.deploy == "mean":
            return self._statement(bound="holdout", test=self.test, on_class=on_class)
        return self._statement(on_class=on_class)

    def pac_bayes(self) -> Statement:
        """About the deployed draw, or else about a fresh draw for each example."""
        return self._statement()

    def contradiction(self) -> str | None:
        """Test rows that err far more than the bound allows are not drawn like the others."""
        bound = self.pac_bayes()
        if (limit := bound.value or bound.estimate) is None:
            return None
        error = min(1.0, max(0.0, self.model.mean_risk(self.test, certified=True).value))
        lowest = 1 - chernoff(1 - error, self.test.independent_examples, _FALSE_CONTRADICTION)
        if lowest <= limit:
            return None
        return (
            f"a draw's test error of {error:.4f} contradicts its bound of {rounded_up(limit)}, so "
            "the test rows are not drawn like the training rows, or the rows depend on each other"
        )

    def _statement(self, **arguments: Any) -> Statement:
        if self.objection is not None:
            return Statement(None, self.objection)
        try:
            certificate = certify(self.model, eps=self.eps, allow_estimate=True, **arguments)
        except NoBound as error:
            reason = error.reason.replace("label_range=(low, high)", "--label-range LOW HIGH")
            return Statement(None, reason)
        if certificate.status == "estimated":
            return Statement(None, "this backend only estimates the KL", certificate.value)
        return Statement(certificate)
