"""Effective samples a second, against emcee."""

import numpy as np
import pandas as pd

from ..intervals import ratio_of
from ..over_seeds import has_alarm
from .judging import Target, at_least, finished_methods, on_design

_OUR_CHAINS = ("coordinate", "mala")


def chain_target(table: pd.DataFrame) -> Target:
    """The ESS of chains that have not converged measures nothing, so no ratio rests on it."""
    what, goal = "MCMC on credit (two-class linear): smallest ESS a second, ours over emcee's", 20
    best = []
    for side, backends in {"our chains have": _OUR_CHAINS, "emcee has": ("emcee",)}.items():
        methods = finished_methods(on_design(table, "credit"), *backends)
        rates = [own["smallest_ess"] / own["wall_time"] for own in methods if not has_alarm(own)]
        if methods and not rates:
            return at_least(what, goal, None)._replace(measured=f"{side} not converged")
        if not (known := [rate for rate in rates if (rate > 0).all()]):
            return at_least(what, goal, None)
        best.append(max(known, key=lambda rate: np.log(rate).mean()))
    return at_least(what, goal, ratio_of(*best))
