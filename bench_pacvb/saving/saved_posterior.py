"""What `load` returns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..bounds.certificate import Certificate
from ..data.reading.predictions import prediction_table, unknown_values
from ..data.reading.preparation import Preparation
from ..data.reading.reading import Reading
from ..posteriors.base import Posterior


class SavedPosterior:
    """What `bp.load` returns. It predicts and samples, but has no examples to be certified anew.

    It has a posterior's `mean`, `sample`, `summary`, `to_arviz`, `decision_function`, `predict` and
    `predict_proba`. One from `bench-pacvb fit` takes a DataFrame or an array in its file's own
    units, or a matrix's ids, and gives that file's labels. It stops at a column of which it knows
    no value.
    """

    def __init__(
        self, posterior: Posterior, certificate: Certificate | None, preparation: Preparation | None
    ) -> None:
        self._posterior, self.preparation = posterior, preparation
        #: The certificate that it was saved with, if any.
        self.certificate = certificate
        # Of the file that it was fitted to.
        self.schema = None if preparation is None else preparation.layout
        #: The problem that was fitted, without its examples.
        self.problem = posterior.problem
        self.mean, self.sample = posterior.mean, posterior.sample
        self.summary, self.to_arviz = posterior.summary, posterior.to_arviz

    def decision_function(self, X: Any) -> np.ndarray:
        return self._posterior.decision_function(self._prepared(X))

    def predict(self, X: Any) -> np.ndarray:
        return self._as_written(self._posterior.predict(self._prepared(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._posterior.predict_proba(self._prepared(X))

    def predict_file(self, path: str | os.PathLike[str], **reading: Any) -> pd.DataFrame:
        """The table of `bench-pacvb predict`, indexed by line. Any label column is ignored."""
        if (preparation := self.preparation) is None:
            raise ValueError("This posterior was fitted on arrays, not by `bench-pacvb fit`.")
        schema, posterior = preparation.layout, self._posterior
        read = Reading(**reading).table(Path(path), schema)
        inputs = schema.inputs(read)
        unknown, notes = unknown_values(schema, inputs, read.source)
        inputs = preparation(inputs)
        if posterior.problem.classes is None:
            name = "score" if schema.task == "classes" else "prediction"
            results = {name: posterior.predict(inputs)}
        else:
            results = self._classified(inputs)
        table = prediction_table(results, unknown, schema.identifying_cells(read))
        table.attrs["assumed"] = [*read.notes, *notes]
        return table

    def _classified(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Of many classes, the score and the share of the votes are the predicted one's."""
        posterior = self._posterior
        scores, shares = posterior.decision_function(inputs), posterior.predict_proba(inputs)
        prediction = self._as_written(posterior.problem.predictions(scores))
        if scores.ndim == 1:
            return {"prediction": prediction, "score": scores, "positive_share": shares[:, 1]}
        winners = np.arange(len(scores)), scores.argmax(axis=1)
        return {"prediction": prediction, "score": scores[winners], "vote_share": shares[winners]}

    def _prepared(self, X: Any) -> Any:
        return X if self.preparation is None else self.preparation.of_users_inputs(X)

    def _as_written(self, predictions: np.ndarray) -> np.ndarray:
        schema = self.schema
        if schema is None or schema.classes is None or self._posterior.problem.classes is None:
            return predictions
        return schema.class_names(predictions)
