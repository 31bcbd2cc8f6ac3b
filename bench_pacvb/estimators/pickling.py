"""A fitted estimator's attributes as plain data, so that no move of our code can break a pickle."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from .._support.constants import is_bundled
from ..models.base import MODELS
from ..models.function import Function
from ..saving.archive import certificate_from
from .posterior import EstimatorDraw, Unpickled

_DESCRIBED = "described_model"


def to_plain(state: dict[str, Any]) -> dict[str, Any]:
    kind = type(state["model"])
    if is_bundled(kind) and kind is not Function:
        state = state | {"model": None, _DESCRIBED: MODELS.described(state["model"])}
    if "posterior_" not in state:
        return state
    one, drawn = state["predictor_"], None
    if one.is_one_predictor:
        drawn = {"theta": one.theta, "number": one.number, "risk": one.risk}
    plain = {"posterior_": state["posterior_"].to_plain(), "predictor_": drawn}
    return _with_certificates(state | plain, asdict)


def from_plain(state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    if _DESCRIBED in state:
        state["model"] = MODELS.build(state.pop(_DESCRIBED))
    if "posterior_" not in state:
        return state
    posterior, drawn = Unpickled(state["posterior_"]), state["predictor_"]
    state = state | {"posterior_": posterior, "predictor_": posterior}
    if drawn is not None:
        state["predictor_"] = EstimatorDraw(posterior, drawn["theta"], drawn["number"])
        state["predictor_"].risk = drawn["risk"]
    return _with_certificates(state, certificate_from)


def _with_certificates(state: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    names = "certificate_", "same_rows_holdout_"
    state = state | {name: state.get(name) and convert(state[name]) for name in names}
    if by_class := state.get("class_certificates_"):
        state["class_certificates_"] = {label: convert(each) for label, each in by_class.items()}
    return state
