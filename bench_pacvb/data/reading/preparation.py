"""How the rows of a file become a problem's inputs. It is saved with the model."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..._support import checks
from ...core.labelling import Ids, MatrixPositions
from ..coefficients import Coefficients
from ..dataset import Dataset
from ..scaling import Scaling
from ..splits import Rows
from .design import Design, with_shared_categories
from .frames import frame_inputs
from .predictions import unknown_values
from .schema import Feature, Schema


class Preparation(BaseModel):
    """Of the file's text it holds the categories that several examples share, or a matrix's ids."""

    layout: Schema
    #: None for a matrix.
    scaling: Scaling | None
    has_intercept: bool

    @classmethod
    def fitted(
        cls, schema: Schema, dataset: Dataset, rows: Rows, *, has_intercept: bool
    ) -> tuple[Self, Dataset]:
        """Also gives the data set, renumbered for the categories or ids that are kept."""
        inputs: Any
        if schema.task == "entries":
            features, inputs = _with_trained_ids(schema.features, dataset.inputs, rows.train)
            scaling, has_intercept = None, False
        else:
            used = np.concatenate([rows.prior, rows.train])
            features, inputs = with_shared_categories(
                schema.features, dataset.inputs, used, dataset.groups
            )
            design = Design.fitted(features, inputs[rows.prior], has_intercept=has_intercept)
            scaling = design.scaling
        layout = schema.model_copy(update={"features": features, "is_positive": {}})
        preparation = cls(layout=layout, scaling=scaling, has_intercept=has_intercept)
        return preparation, dataclasses.replace(dataset, inputs=inputs)

    def __call__(self, inputs: Any) -> Any:
        """From what `Schema.inputs` gives."""
        return MatrixPositions(inputs) if self.scaling is None else self._design(inputs)

    def of_users_inputs(self, inputs: Any) -> Any:
        """From a DataFrame or an array in the file's own units, or from a matrix's ids."""
        features = self.layout.features
        if self.scaling is None:
            rows, cols = (tuple(feature.categories or ()) for feature in features)
            return Ids(rows, cols, tuple(feature.name for feature in features)).arranged(inputs)
        if not isinstance(inputs, pd.DataFrame) or isinstance(inputs.columns, pd.RangeIndex):
            inputs = pd.DataFrame(checks.dense("X", inputs)).infer_objects()
            if inputs.shape[1] != len(features):
                names = [feature.name for feature in features]
                raise ValueError(f"X has {inputs.shape[1]} columns, but the model reads {names}.")
            inputs = inputs.set_axis([feature.name for feature in features], axis="columns")
        table = frame_inputs(inputs, features, self.layout.missing)
        unknown_values(self.layout, table, "X")  # stops where it knows no value of a column
        return self(table)

    def units(self, centre: float) -> Coefficients | None:
        return None if self.scaling is None else self._design.units(centre)

    @property
    def _design(self) -> Design:
        assert self.scaling is not None
        features = self.layout.features
        return Design(features=features, scaling=self.scaling, has_intercept=self.has_intercept)


def _with_trained_ids(
    features: list[Feature], positions: tuple[np.ndarray, ...], train: np.ndarray
) -> tuple[list[Feature], tuple[np.ndarray, ...]]:
    """An id without a training entry is as good as new, and gets the number after the last."""
    kept, renumbered = [], []
    for feature, side in zip(features, positions, strict=True):
        assert feature.categories is not None
        trained = np.unique(side[train]).astype(int)
        ids = [feature.categories[number] for number in trained]
        kept.append(feature.model_copy(update={"categories": ids}))
        renumbered.append(pd.Index(trained).get_indexer(side.astype(int)) % (len(ids) + 1))
    return kept, tuple(renumbered)
