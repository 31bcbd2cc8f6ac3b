"""Open an estimator that the first release pickled. Its objects are read as plain records."""

import sys
from types import ModuleType
from typing import Any, Self

import numpy as np

from ..core.problem import Problem, problem
from ..core.tuning_history import TuningHistory
from ..data.reading.preparation import Preparation
from ..data.reading.schema import Feature, Task
from ..data.scaling import Scaling
from ..distributions.normal import Normal
from ..posteriors.base import Posterior
from ..posteriors.chains import Chains
from ..posteriors.gaussian import Gaussian
from ..posteriors.particles import Particles
from .posterior import EstimatorPosterior
from .tables import TableReader, layout_of


class _Record:
    """The attributes of a stored object, or the `fields` of a stored named tuple."""

    fields: tuple[Any, ...]

    def __new__(cls, *fields: Any) -> Self:
        record = super().__new__(cls)
        record.fields = fields
        return record


# Such a pickle names an estimator first, so these exist by the time that it asks for them.
for _module, _classes in {
    "base": ("Average", "Choices"),
    "error_counts": ("ErrorCounter",),
    "normal": ("GaussianPrior", "Normal"),
    "outcomes": ("Numbers",),
    "pairs": ("Pairs",),
    "sparse_prior": ("SparsePrior",),
}.items():
    _name = f"bench_pacvb.problems.{_module}"
    sys.modules[_name] = ModuleType(_name)
    vars(sys.modules[_name]).update(dict.fromkeys(_classes, _Record))


def migrated(estimator: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Today's attributes for it. It deploys the mean, and its certificate stays about a draw."""
    state = type(estimator)(deploy="mean").get_params(deep=False) | state
    if "posterior_" not in state:
        return state
    fitted, width = _posterior(vars(state["posterior_"])), state["n_features_in_"]
    fitted.trials = vars(state["posterior_"]).get("trials", ())
    names = state.get("feature_names_in_", [f"x{index}" for index in range(width)])
    task: Task = "classes" if "classes_" in state else "numbers"
    preparation = Preparation(
        layout=layout_of(task, [Feature(name=name) for name in names], None),
        scaling=state.pop("scaling_") or Scaling.unscaled(width, {}),
        has_intercept=fitted.problem.dimension > width,
    )
    reader = TableReader(preparation, width, imputes=state["prior_fraction"] != 0)
    posterior = EstimatorPosterior(fitted, reader)
    if state["certificate_"] is not None and state["certificate_"].status == "estimated":
        state |= {"certificate_": None, "why_no_certificate_": "its backend only estimates the KL"}
    state |= {"same_rows_holdout_": None, "why_no_same_rows_holdout_": "an older release fitted it"}
    return state | {"posterior_": posterior, "predictor_": posterior}


def _posterior(stored: dict[str, Any]) -> Posterior:
    rebuilt = _problem(type(stored["problem"]).__name__.lower(), vars(stored["problem"]))
    extras = {"alarms": stored["_alarms"], "diagnostics": stored["_diagnostics"]}
    if (normal := stored.get("_normal")) is not None:
        return Gaussian.from_normal(rebuilt, Normal(normal.mean, normal.root), **extras)
    if "_chains" in stored:
        return Chains(rebuilt, stored["_chains"], **extras)
    extras |= {"log_z": stored["_log_z"], "kl_status": stored["_status"]}
    return Particles(rebuilt, stored["_theta"], np.log(stored["_weights"]), **extras)


def _problem(name: str, stored: dict[str, Any]) -> Problem:
    options, prior = {"loss": stored["loss"], "lam": stored["lam"]}, stored["prior"]
    if hasattr(prior, "tau"):
        options |= {"prior": "sparse", "tau": prior.tau}
    else:
        options |= {"prior_mean": prior.mean, "prior_variance": prior.variance}
    if name == "regression":
        centre, ends = stored["outcome"].centre, stored["outcome"].range
        inputs, labels = stored["inputs"], stored["targets"] + centre
        labels = labels if ends is None else labels.clip(*ends)  # the sum may round past an end
        options |= {"centre": centre, "label_range": ends}
    else:
        signs = np.where(stored["positive"], 1.0, -1.0)
        inputs = stored["inputs"] if name == "ranking" else stored["signed_rows"] * signs[:, None]
        labels = stored["_classes"][stored["positive"].astype(int)]
        options |= {"classes": stored["_classes"], "input_norm": stored["_input_norm"]}
    tried = stored["_choices"].fields if "_choices" in stored else ()
    return problem(name, inputs, labels, **options).with_tuning_history(TuningHistory(*tried))
