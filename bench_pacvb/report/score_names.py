"""What a column's name says of its score. Results open alike without the plug-in that made them."""

from collections.abc import Iterable

from ..bounds.bundled import BUNDLED
from ..bounds.progressive import RISK_OF_A_STAGE
from ..bounds.registry import RESERVED, bound_named
from ..bounds.subjects import RISK_OF_DRAW

_OUR_SUBJECTS = {f"bound_{name}": bound_named(name).subject for name in BUNDLED}
# Any other score reads well enough with spaces for its underscores.
_HEADINGS = {
    "lam": "λ",
    "train_risk": "training risk",
    "fitted_risk": "training risk in the fitted loss",
    "constant_risk": "risk of a constant",
    "test_error_mean": "test error of the mean",
    "test_error_vote": "test error of the vote",
    "test_error_weighted": "weighted test error of the mean",
    "test_auc": "test AUC",
    "test_rmse": "test RMSE",
    "test_mse": "test MSE of the mean",
    "test_mse_draw": "test MSE of a draw",
    "kl": "KL",
    "log_z": "log Z",
    "true_log_z": "true log Z",
    "vb_gap": "VB gap",
    "bound_kl": "kl bound",
    "bound_progressive": "progressive bound",
    "bound_catoni": "Catoni bound",
    "bound_mcallester": "McAllester bound",
    "bound_hoeffding": "Hoeffding bound",
    "bound_vote": "vote bound",
    "bound_hinge": "hinge bound",
    "bound_class": "bound on one class",
    "bound_draw": "bound on one draw",
    "bound_holdout": "holdout bound of the mean",
    "holdout_bound": "own holdout bound",
    "same_rows_bound": "same-rows holdout bound",
    "same_rows_test_risk": "test risk of the same-rows holdout",
    "bound_minus_test_risk": "bound − test risk",
    "oracle_excess_risk": "oracle's limit",
    "in_sample_error": "in-sample error",
    "in_sample_bound": "in-sample bound",
    "wall_time": "time (s)",
    "cpu_time": "CPU time (s)",
    "compile_time": "compiling (s)",
    "trace_time": "tracing (s)",
    "kl_time": "time for KL (s)",
    "peak_memory": "peak memory (GB)",
    "ms_per_step": "time per step (ms)",
    "state_bytes": "state (bytes)",
    "summed_delta": "summed Δ",
    "log_z_error": "error in log Z",
    "beyond_bracket": "beyond the bracket",
    "risk_error": "error in risk",
    "predictive_error": "error in predictions",
    "rhat": "worst R̂",
    "ess": "ESS",
    "smallest_ess": "smallest ESS",
    "ess_per_second": "ESS per second",
    "acceptance": "acceptance rate",
    "weight_ess": "weight ESS",
    "ancestor_ess": "ancestors",
}


def is_users(score: str) -> bool:
    kind, _, name = score.partition("_")
    return kind == "metric" or (kind == "bound" and name not in (*BUNDLED, *RESERVED))


def heading_of(score: str) -> str:
    """In words. A user's score keeps the name that they gave it, as in "user's bound mine"."""
    if is_users(score):
        return f"user's {score.replace('_', ' ', 1)}"
    return _HEADINGS.get(score, score.replace("_", " "))


def bounds_on_a_draw(scores: Iterable[str]) -> list[str]:
    """The names of those that bound the true risk of a draw, as all users' bounds do."""
    return [
        score.removeprefix("bound_")
        for score in scores
        if _OUR_SUBJECTS.get(score) in (RISK_OF_DRAW, RISK_OF_A_STAGE)
        or (score.startswith("bound_") and is_users(score))
    ]


def is_from_kl(score: str) -> bool:
    if score in _OUR_SUBJECTS:
        return bound_named(score.removeprefix("bound_")).uses_kl
    return score.startswith("bound_") or score in ("kl", "free_energy", "log_z")
