"""Signs that a sampler's run is not to be trusted. No one of them catches every bad run.

An alarm does not void a certified KL: a poor run gives a loose certificate, not a false one.
"""

from collections.abc import Mapping

import numpy as np

LOWEST_ACCEPTANCE = 0.02
FEWEST_EFFECTIVE_PARTICLES = 10
FEWEST_EFFECTIVE_ANCESTORS = 8
# In nats, well beyond the error of any run that works.
LOG_Z_MARGIN = 1.0
# Beyond, an error of that margin is plausible.
LARGEST_LOG_Z_SE = 0.65 * LOG_Z_MARGIN
# Draws are correlated in ways that their ESS misses, so no run is credited with more.
_MOST_CREDITED_DRAWS = 100
_SIGMAS = 5.0
# In nats. An accept step that errs by more no longer keeps the posterior.
_COARSEST_ROUNDING = 0.1
TOO_LOW = "log Z is too low"
_THE_TRUTH = "the truth"
#: The diagnostic, 1 or absent, by which a run says that its log Z is by design a lower estimate.
#: That is no alarm, since nothing failed. But no error may be measured against such a log Z.
LOWER_ESTIMATE = "log_z_is_lower_estimate"
ONLY_LOWER = "log Z is only a lower estimate, so the KL and the bounds may be looser than need be"


def from_diagnostics(diagnostics: Mapping[str, float]) -> list[str]:
    alarms = []
    if (rate := diagnostics.get("acceptance", 1.0)) < LOWEST_ACCEPTANCE:
        alarms.append(f"hardly a move was accepted ({rate:.1%})")
    return alarms + _from_weights(diagnostics)


def _from_weights(diagnostics: Mapping[str, float]) -> list[str]:
    """A few particles may well be enough, so their count only stands in for a standard error."""
    if diagnostics.get(LOWER_ESTIMATE):  # it claims no precision, so it cannot fall short of any
        return []
    if (error := diagnostics.get("log_z_se")) is not None:
        if error <= LARGEST_LOG_Z_SE:
            return []
        return [f"log Z is imprecise (standard error about {error:.2f} nats): raise the effort"]
    if (size := diagnostics.get("weight_ess", np.inf)) < FEWEST_EFFECTIVE_PARTICLES:
        return [f"the weights have collapsed (ESS {size:.1f})"]
    if (size := diagnostics.get("ancestor_ess", np.inf)) < FEWEST_EFFECTIVE_ANCESTORS:
        return [f"few ancestors survive ({size:.1f} in effect), so log Z is imprecise"]
    return []


def limits_of(diagnostics: Mapping[str, float]) -> list[str]:
    """What a run says in advance that it cannot give, in words."""
    return [ONLY_LOWER] if diagnostics.get(LOWER_ESTIMATE) else []


def from_radius(theta: np.ndarray, weights: np.ndarray, variance: float, ess: float) -> list[str]:
    """Where the risk ignores the length of θ, ‖θ‖²/v keeps the prior's χ² law."""
    dimension = theta.shape[1]
    ratios = (theta**2).sum(axis=1) / (dimension * variance)
    mean, deviation = weights @ ratios, np.sqrt(2 / dimension)
    if abs(mean - 1) > _SIGMAS * deviation / np.sqrt(np.clip(ess, 1, _MOST_CREDITED_DRAWS)):
        return [f"the mean of ‖θ‖² is {mean:.2f} times its exact value"]
    spread = np.sqrt(weights @ (ratios - mean) ** 2) / deviation
    if ess >= _MOST_CREDITED_DRAWS and spread < 0.5:
        return [f"the spread of ‖θ‖² is {spread:.2f} times its exact value"]
    return []


def from_rounding(energy: float) -> list[str]:
    """`energy` is λ·risk. A chain moves by its differences, which float64 may be too short for."""
    if (spacing := np.spacing(abs(energy))) <= _COARSEST_ROUNDING:
        return []
    return [
        f"λ·risk is {energy:.1e}, which rounds to steps of {spacing:.2g} nats, too coarse to "
        "sample by: scale the data or lower λ"
    ]


def below_variational_bound(log_z: float, free_energy: float | None) -> list[str]:
    """Any exact free energy is at least −log Z."""
    if free_energy is not None and (excess := -log_z - free_energy) > LOG_Z_MARGIN:
        return [f"{TOO_LOW}: {excess:.1f} nats below the bound that VB gives"]
    return []


def apart_from(log_z: float, trusted: float, source: str) -> list[str]:
    if not abs(log_z - trusted) > LOG_Z_MARGIN:
        return []
    side = "above" if log_z > trusted else "below"
    return [f"log Z is {abs(log_z - trusted):.1f} nats {side} {source}"]


def apart_from_truth(log_z: float, truth: float) -> list[str]:
    return apart_from(log_z, truth, _THE_TRUTH)


def is_from_truth(alarm: str) -> bool:
    """Whether it took a known answer to raise it, which a user's run would not have."""
    return alarm.endswith((f" above {_THE_TRUTH}", f" below {_THE_TRUTH}"))
