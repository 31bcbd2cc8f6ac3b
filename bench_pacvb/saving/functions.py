"""A file holds no code. Of a `Function` it keeps some scores, by which to know it again."""

from typing import Any

import numpy as np

from .._support.numerics import random_stream
from ..core.problem import Problem
from ..models.function import Function

_DRAWS, _ROWS = 1, 8


class OtherModel(Exception):
    """The file is sound, but the `model` that came with it is missing or wrong."""


def function_of(problem: Problem) -> Function | None:
    """A registered subclass is saved by its name, as other models are."""
    model = getattr(problem, "model", None)
    return model if type(model) is Function else None


def stored_function(model: Function, columns: int) -> dict[str, Any]:
    rng = random_stream(0, "saved function")
    theta = rng.standard_normal((_DRAWS, model.dimension(columns)))
    inputs = rng.standard_normal((_ROWS, columns))
    probe = {"theta": theta, "inputs": inputs, "scores": model.scores(theta, inputs)}
    return {"name": "function", "outputs": model.outputs, **probe}


def recognised(stored: dict[str, Any] | None, given: object) -> Any:
    """The model to build the problem with, from the `stored` one and any that the user gave."""
    if stored is None or stored["name"] != "function":
        if given is not None:
            raise OtherModel("This file holds its own model, so leave out model=.")
        return stored
    if not isinstance(given, Function):
        raise OtherModel(
            "This posterior is of a bp.Function, and a file holds no code. Give that function "
            "again: bp.load(path, model=bp.Function(apply, params))."
        )
    model, theta, inputs = given.with_outputs(stored["outputs"]), stored["theta"], stored["inputs"]
    if model.dimension(inputs.shape[1]) != theta.shape[1]:
        raise OtherModel(f"The saved function has another count of parameters, {theta.shape[1]}.")
    try:
        scores = model.scores(theta, inputs)
    except (TypeError, ValueError) as error:
        raise OtherModel(f"This function does not take the saved one's inputs: {error}") from error
    rounding = 1e-5 * np.abs(np.nan_to_num(stored["scores"])).max()
    if not np.allclose(scores, stored["scores"], rtol=0, atol=rounding, equal_nan=True):
        raise OtherModel("This function gives other scores than the one that was saved.")
    return model
