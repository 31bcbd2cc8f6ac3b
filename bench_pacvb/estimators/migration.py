"""Open an estimator that the first release pickled."""

from typing import Any

from ..data.reading.design import Design
from ..data.reading.schema import Feature
from ..data.scaling import Scaling
from .posterior import EstimatorPosterior
from .preparation import Preparation


def migrated(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Today's attributes for it. It deploys the mean, and its certificate stays about a draw."""
    state = type(estimator)(deploy="mean").get_params(deep=False) | state
    if "posterior_" not in state:
        return state
    width = state["n_features_in_"]
    names = state.get("feature_names_in_", [f"x{index}" for index in range(width)])
    design = Design(
        features=[Feature(name=name) for name in names],
        scaling=state.pop("scaling_") or Scaling.unscaled(width, {}),
        has_intercept=state["posterior_"].problem.dimension > width,
    )
    preparation = Preparation(design, width, imputes=state["prior_fraction"] != 0)
    posterior = EstimatorPosterior(state["posterior_"], preparation)
    if state["certificate_"] is not None and state["certificate_"].status == "estimated":
        state |= {"certificate_": None, "why_no_certificate_": "its backend only estimates the KL"}
    return state | {"posterior_": posterior, "predictor_": posterior}
