"""The settings of an estimator's `model`, as parameters that a search can vary: model__gamma."""

from collections.abc import Mapping
from typing import Any

from .._support import checks
from ..models.base import Model

PREFIX = "model__"


def settings_of(model: Any) -> dict[str, Any]:
    """Of an instance, or those that a mapping gives."""
    settings = model.settings() if isinstance(model, Model) else {}
    if isinstance(model, Mapping):
        settings = {name: value for name, value in model.items() if name != "name"}
    return {PREFIX + name: value for name, value in settings.items()}


def with_settings(model: Any, parameters: Mapping[str, Any]) -> Any:
    """A new model, since the candidates of a search may share the old one."""
    changes = {key.removeprefix(PREFIX): value for key, value in parameters.items()}
    if isinstance(model, Model):
        checks.known_keywords("model setting", changes, type(model))
        return type(model)(**model.settings() | changes)
    return {**(model if isinstance(model, Mapping) else {"name": model}), **changes}
