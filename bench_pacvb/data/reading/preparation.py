"""How the rows of a file or a DataFrame become a problem's inputs. It is saved with the model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.sparse import issparse

from ..._support import checks
from ..._support.sparse_tables import tidy
from ...core.labelling import Ids, MatrixPositions
from ...core.problem import Problem
from ..coefficients import Coefficients
from ..scaling import Scaling, with_ones
from ..splits import Rows
from .categories import assumptions_on_categories, with_shared_categories, with_trained_ids
from .frames import frame_inputs
from .predictions import unknown_values
from .schema import Schema


class Preparation(BaseModel):
    """Of the file's text it holds the categories that several examples share, or a matrix's ids."""

    layout: Schema
    #: None for a matrix.
    scaling: Scaling | None
    has_intercept: bool

    @classmethod
    def fitted(
        cls, schema: Schema, inputs: Any, rows: Rows, groups: Any, *, has_intercept: bool
    ) -> tuple[Self, Any, tuple[str, ...]]:
        """Also gives the prepared `inputs`, and the assumptions that a certificate must add.

        They are scaled on the prior rows, or not at all if there are none.
        """
        scaling, assumptions = None, tuple[str, ...]()
        if schema.task == "entries":
            features, inputs = with_trained_ids(schema.features, inputs, rows.train)
            has_intercept = False
        else:
            features, inputs = with_shared_categories(schema.features, inputs, rows.fitted, groups)
            assumptions = assumptions_on_categories(features, inputs, rows.prior, groups)
            levels = {
                index: [float(code) for code in range(len(feature.categories))]
                for index, feature in enumerate(features)
                if feature.categories is not None
            }
            scaling = Scaling.unit_free(inputs[rows.prior], levels)
        layout = schema.model_copy(update={"features": features, "class_of_key": {}})
        preparation = cls(layout=layout, scaling=scaling, has_intercept=has_intercept)
        return preparation, preparation(inputs), assumptions

    def __call__(self, inputs: Any) -> Any:
        """From what `Schema.inputs` gives."""
        if self.scaling is None:
            return MatrixPositions(inputs)
        return with_ones(self.scaling(inputs)) if self.has_intercept else self.scaling(inputs)

    def of_users_inputs(self, inputs: Any) -> Any:
        """From a DataFrame or an array in the file's own units, or from a matrix's ids."""
        features = self.layout.features
        names = [feature.name for feature in features]
        if self.scaling is None:
            rows, cols = (tuple(feature.categories or ()) for feature in features)
            return Ids(rows, cols, tuple(names)).arranged(inputs)
        if issparse(inputs) and self.layout.has_only_numbers:
            checks.column_count("X", table := tidy("X", inputs), len(features))
            return self(table)
        if not isinstance(inputs, pd.DataFrame) or isinstance(inputs.columns, pd.RangeIndex):
            inputs = pd.DataFrame(checks.dense("X", inputs)).infer_objects()
            if inputs.shape[1] != len(features):
                raise ValueError(f"X has {inputs.shape[1]} columns, but the model reads {names}.")
            inputs = inputs.set_axis(names, axis="columns")
        table = frame_inputs(inputs, features, self.layout.missing)
        unknown_values(self.layout, table, "X")  # stops where it knows no value of a column
        return self(table)

    def units_for(self, problem: Problem) -> Coefficients | None:
        """Only linear scores have coefficients. Those of many classes come class by class."""
        if self.scaling is None or not problem.has_linear_scores:
            return None
        one = self.units(getattr(problem, "centre", 0.0))
        if problem.classes is None or len(problem.classes) == 2:
            return one
        return one.for_each_class(self.layout.classes or problem.classes.tolist())

    def units(self, centre: float) -> Coefficients:
        """Of one linear score of a table. `centre` is what the problem adds to it."""
        assert self.scaling is not None
        names = ["intercept"] if self.has_intercept else []
        for index, feature in enumerate(self.layout.features):
            if feature.categories is None:
                names.append(feature.name)
            else:
                codes = map(int, self.scaling.levels[index])
                names += [f"{feature.name}={feature.categories[code]}" for code in codes]
        matrix = self.scaling.to_original_units(self.has_intercept)
        return Coefficients(names, matrix, centre * (np.arange(len(names)) == 0))
