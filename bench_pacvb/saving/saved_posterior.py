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
    """It predicts and samples. With no examples, it cannot be certified anew.

    One from `bench-pacvb fit` takes inputs as they stood in its file, and gives that file's labels.
    """

    def __init__(
        self, posterior: Posterior, certificate: Certificate | None, preparation: Preparation | None
    ) -> None:
        self._posterior, self._preparation = posterior, preparation
        #: The certificate that it was saved with, if any.
        self.certificate = certificate
        #: Of the file that it was fitted to.
        self.schema = None if preparation is None else preparation.layout
        self.mean, self.sample = posterior.mean, posterior.sample
        self.summary, self.to_arviz = posterior.summary, posterior.to_arviz

    def decision_function(self, X: Any) -> np.ndarray:
        return self._posterior.decision_function(self._prepared(X))

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(self._prepared(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._posterior.predict_proba(self._prepared(X))

    def predict_file(self, path: str | os.PathLike[str], **reading: Any) -> pd.DataFrame:
        """A row for each of the file's, indexed by its line. Any label column is ignored."""
        if (preparation := self._preparation) is None:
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
            results = {
                "prediction": self._predictions(inputs),
                "score": posterior.decision_function(inputs),
                "positive_share": posterior.predict_proba(inputs)[:, 1],
            }
        table = prediction_table(results, unknown, schema.identifying_cells(read))
        table.attrs["assumed"] = [*read.notes, *notes]
        return table

    def _prepared(self, X: Any) -> Any:
        return X if self._preparation is None else self._preparation.of_users_inputs(X)

    def _predictions(self, inputs: Any) -> np.ndarray:
        predictions = self._posterior.predict(inputs)
        classes = None if self.schema is None else self.schema.classes
        if classes is None or self._posterior.problem.classes is None:
            return predictions
        return np.array(classes)[(predictions > 0).astype(int)]
