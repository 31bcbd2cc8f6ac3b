"""The single-index model with the squared loss, whose link a sampler can draw exactly."""

import numpy as np

from ...core.index_capability import IndexTable
from ...models.single_index import SingleIndex
from .mean_loss import MeanLoss


class IndexSquares(MeanLoss):
    model: SingleIndex

    def index_table(self) -> IndexTable:
        shares = np.full(self.size, 1 / self.size) if self.shares is None else self.shares.copy()
        columns, targets = self.inputs.T.copy(order="C"), self.targets - self.centre
        return IndexTable(columns, targets, shares, self.model.sparsity, self.model.gains)
