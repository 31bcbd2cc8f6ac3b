"""Progressive validation (Blum, Kalai and Langford 1999), in the form of Catoni's bound.

docs/mathematics/certificates.md has the proof.
"""

from .._support import checks
from ..core.problem import Problem
from ..posteriors.base import Draw, Posterior
from ..posteriors.staged import Staged
from .budget import Budget
from .certificate import NoBound
from .subjects import Subject


class _RiskOfAStage(Subject):
    def about(self, posterior: Posterior, budget: Budget) -> str:
        if isinstance(posterior, Draw):
            raise NoBound("the progressive bound covers a random choice of stage, and no one stage")
        if not isinstance(posterior, Staged):
            raise NoBound("the progressive bound needs the result of bp.fit_in_stages")
        budget.assume(
            f"The bound is on a predictor that picks one of the {len(posterior.theta)} stages at "
            "random for each new example. It is not on any one stage, nor on their mean or vote.",
            "This is the only fit in stages: its seed, first rows, stages, backend and settings "
            "were not chosen by looking at these examples.",
        )
        return "the mean true risk of a draw"

    def empirical_risk(self, posterior: Posterior, rows: Problem, budget: Budget) -> float:
        assert isinstance(posterior, Staged)
        if rows is not posterior.problem:
            raise NoBound("the progressive bound weighs stages by all their rows, not one class's")
        budget.assume(*rows.assumptions)
        risk = checks.finite_number("The progressive risk", posterior.progressive_risk)
        return min(1.0, max(0.0, risk))


RISK_OF_A_STAGE = _RiskOfAStage()
