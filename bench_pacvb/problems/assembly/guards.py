"""Try a user's model, loss and prior on a few rows, to name a slip before it costs a result."""

from typing import Any

import jax
import numpy as np
from scipy.special import ndtri

from ..._support import checks
from ..._support.constants import is_bundled
from ..._support.numerics import full_precision
from ..._support.tracing import Traceable
from ...losses.base import Loss, has_closed_form
from ...models.base import Model
from ...models.function import Function, is_users

_DRAWS, _ROWS = 3, 8
# Quantiles that stand for a normal score, and how far their mean loss may then be off.
_QUANTILES, _TOLERANCE = 20_000, 0.02


def check_users_parts(
    model: Model, loss: Loss, prior: Any, inputs: np.ndarray, targets: np.ndarray
) -> None:
    if not is_users(model) and is_bundled(type(loss)) and is_bundled(type(prior)):
        return
    inputs, targets = checks.dense("X", inputs[:_ROWS]), targets[:_ROWS]
    with full_precision(), np.errstate(all="ignore"):
        theta = np.asarray(prior.sample(_DRAWS, 0))
        _traced(prior, "log_density", (_DRAWS,), theta)
        shape = (_DRAWS, len(inputs), *([model.outputs] if model.outputs > 1 else []))
        scores = _traced(model, "scores", shape, theta, inputs)
        if isinstance(model, Function) and loss.task == "numbers":
            _refuse_two_outputs(model, theta[0], inputs)
        _traced(loss, "value", shape[:2], scores, targets)
        alone = np.hstack([model.scores(theta, row[None]) for row in inputs])
        rounding = 1e-5 * np.abs(np.nan_to_num(scores)).max()
        if not np.allclose(scores, alone, rtol=0, atol=rounding, equal_nan=True):
            raise ValueError(
                f"The score that {type(model).__name__} gives a row depends on other rows, or on "
                "chance, so no certificate would hold. Score each row by itself."
            )
        if model.outputs == 1 and has_closed_form(loss) and not is_bundled(type(loss)):
            _check_closed_form(loss, targets)


def _refuse_two_outputs(model: Function, theta: np.ndarray, inputs: np.ndarray) -> None:
    """Their difference is the score of two classes, and means nothing for a number."""
    outputs = jax.eval_shape(
        lambda own, rows: model.apply(model.params_at(own), rows), theta, inputs
    )
    if outputs.size > len(inputs):
        raise ValueError("For regression, apply must give one number a row, not two.")


def _traced(part: Any, method: str, shape: tuple[int, ...], *arguments: np.ndarray) -> np.ndarray:
    """As compiled code will call it."""
    name = f"{type(part).__name__}.{method}"
    # A prior may be any object. One that is no pytree enters compiled code as a constant.
    is_tree = isinstance(part, Traceable)
    call = jax.jit(lambda own, *given: getattr(own if is_tree else part, method)(*given))
    try:
        result = np.asarray(call(part if is_tree else None, *arguments))
    except (TypeError, ValueError, AttributeError) as error:
        raise ValueError(
            f"JAX cannot compile {name}: {str(error).splitlines()[0]} Write it with jax.numpy, "
            "with no `if` on a number and no attribute that starts with an underscore."
        ) from error
    if result.shape != shape:
        given = " and ".join(str(each.shape) for each in arguments)
        raise ValueError(f"From shapes {given}, {name} must give {shape}, not {result.shape}.")
    return result


def _check_closed_form(loss: Loss, targets: np.ndarray) -> None:
    deviation = min(1.0, float(targets.std())) or 1.0
    means = targets + np.linspace(-1, 1, len(targets)) * deviation
    variances = np.full(len(targets), deviation**2 / 2)
    claimed = _traced(loss, "mean_under_normal", targets.shape, means, variances, targets)
    noise = ndtri((np.arange(_QUANTILES)[:, None] + 0.5) / _QUANTILES)
    losses = np.asarray(loss.value(means + noise * np.sqrt(variances), targets), dtype=float)
    misses = np.abs(claimed - losses.mean(axis=0))
    if (misses > _TOLERANCE * np.abs(losses).mean(axis=0).max()).any():
        raise ValueError(
            f"{type(loss).__name__}.mean_under_normal is not the mean of its value: it gives "
            f"{claimed[misses.argmax()]:.4g} where that is {losses[:, misses.argmax()].mean():.4g}."
        )
