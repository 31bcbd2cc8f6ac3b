"""What tuning tried."""

from typing import NamedTuple

import numpy as np


class Trial(NamedTuple):
    """`prior_variance` is None where the problem's prior was kept. A lower score is better."""

    lam: float
    prior_variance: float | None
    score: float


class Forecast(NamedTuple):
    """What rows that are not certified lead one to expect. It fixes a bound's temperature."""

    risk: float
    #: The KL plus log 1/ε.
    nats: float


class TuningHistory(NamedTuple):
    """What tuning tried on a problem's examples. Every later certificate on it pays for that."""

    priors: int = 1
    #: Pairs of a prior and λ, which count only where a Monte Carlo mean helped to choose.
    candidates: int = 1
    notes: tuple[str, ...] = ()
    #: The hashes of the other rows that informed the prior.
    informants: tuple[np.ndarray, ...] = ()
    #: The keys of their groups.
    informing_groups: tuple[np.ndarray, ...] = ()
    #: How the prior depends on the examples, if no share of ε can pay for that.
    refusal: str | None = None
    forecast: Forecast | None = None

    def followed_by(self, later: "TuningHistory") -> "TuningHistory":
        return TuningHistory(
            self.priors * later.priors,
            self.candidates * later.candidates,
            self.notes + later.notes,
            self.informants + later.informants,
            self.informing_groups + later.informing_groups,
            self.refusal or later.refusal,
            later.forecast or self.forecast,
        )
