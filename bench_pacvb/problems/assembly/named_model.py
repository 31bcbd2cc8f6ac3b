"""The model among a split's options, which has a say in the design and may see the prior rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...models.base import MODELS


def wants_intercept(options: Mapping[str, Any]) -> bool:
    return "model" not in options or MODELS.build(options["model"]).wants_intercept


def with_learned_model(
    options: dict[str, Any], table: np.ndarray, prior_rows: np.ndarray
) -> dict[str, Any]:
    """The training and the test problem then share one model, so that θ means the same in both."""
    if "model" not in options or not len(prior_rows):
        return options
    return options | {"model": MODELS.build(options["model"]).learned_from(table[prior_rows])}
