"""How a model's prior follows the units of real labels."""

from ...models.base import Model
from ...models.function import Function
from ...models.network import Network


def at_label_scale(model: Model, variance: float) -> tuple[Model, float]:
    """The model, and the factor on the prior's variance, for labels of that `variance`.

    A network's scores grow as a power of θ, so its gain follows the labels instead. The
    parameters of a user's function are on their own scale.
    """
    if type(model) is Network:
        return Network(model.hidden, model.activation, model.gain * variance**0.5), 1.0
    return model, 1.0 if isinstance(model, Function) else variance
