"""Ranking on sparse rows. The difference of two of them is sparse too."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Seed, blocks, random_stream
from ..._support.sparse_tables import cells_per_row, for_each_entry
from ...core.capabilities import Average, ExpectedRisk
from ...distributions.low_rank import AnyNormal
from ...distributions.sparse_scores import score_variances
from ...losses.margins import MarginLoss
from ..assembly.sparse_loss import SparseLoss, summed_over_sparse_rows
from .pair_margins import PairMargins
from .pairs import TIE, are_tied, score_rounding

# The pairs that a fit stores hold about so many entries, unless that leaves too few for each row.
_STORED_ENTRIES, _FEWEST_PAIRS_PER_ROW = 10_000_000, 2
#: A mean risk is on all pairs up to so many, and beyond on a sample of that size.
AVERAGED_PAIRS = 400_000


def numbered_rows(targets: np.ndarray) -> np.ndarray:
    """A table of two columns, in which x₊ − x₋ is the numbers of those two rows."""
    numbers = np.arange(len(targets), dtype=float)
    return np.column_stack([np.where(targets > 0, numbers, 0), np.where(targets > 0, 0, -numbers)])


class SparsePairs(SparseLoss):
    loss: MarginLoss

    def __init__(self, inputs: sparse.csr_array, pairs: PairMargins) -> None:
        """`pairs` is the kernel of `numbered_rows`, which knows what pairs there are."""
        super().__init__(pairs.model, pairs.loss, inputs, pairs.targets, None, 0.0)
        self._pairs, self.margin_count, self.of_scores = pairs, pairs.margin_count, pairs.of_scores

    def in_loss(self, loss: MarginLoss) -> "SparsePairs":
        return SparsePairs(self.inputs, self._pairs.in_loss(loss, None))

    def in_numpy(self, theta: np.ndarray) -> np.ndarray:
        return self.of_scores(self.loss, np.ascontiguousarray(theta @ self.inputs.T))

    def differences(self, count: int) -> tuple[sparse.csr_array, np.ndarray | None]:
        """As for dense rows, but never more than can be stored."""
        room = _STORED_ENTRIES // (2 * cells_per_row(self.inputs))
        count = min(count, max(room, _FEWEST_PAIRS_PER_ROW * self.size))
        ends, shares = self._pairs.differences(count)
        parts = [self._between(ends[block]) for block in self._blocks(len(ends))]
        return sparse.vstack(parts, format="csr"), shares

    def _blocks(self, count: int) -> list[slice]:
        return blocks(count, 2 * cells_per_row(self.inputs))

    def _between(self, ends: np.ndarray) -> sparse.csr_array:
        upper, lower = ends.T.astype(int)
        return self.inputs[upper] - self.inputs[lower]

    def _rescaled(self, differences: sparse.csr_array) -> sparse.csr_array:
        return differences if self.loss.is_hinge else near_unit_size(differences)

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        rows, shares = self.differences(self.margin_count)
        weights = 1 / rows.shape[0] if shares is None else shares
        losses = partial(self.loss.of_normal_margins, tie=TIE)
        return partial(summed_over_sparse_rows, self._rescaled(rows), losses, weights)

    def under_normal(self, normal: AnyNormal) -> Average:
        if is_exact := self.margin_count <= AVERAGED_PAIRS:
            ends, shares = self._pairs.differences(self.margin_count)
        else:
            rng = random_stream(0, "fresh pairs")
            ends, shares = self._pairs.random_margin_rows(AVERAGED_PAIRS, rng), None
        rounding, losses = score_rounding(normal), np.empty(len(ends))
        blurs = abs(self.inputs) @ rounding
        for block in self._blocks(len(ends)):
            rows = self._between(ends[block])
            if not self.loss.is_hinge:
                blur = blurs[ends[block].astype(int)].max(axis=1)
                rows.data[for_each_entry(rows, are_tied(rows, blur, rounding))] = 0
            rows = self._rescaled(rows)
            moments = rows @ normal.mean, score_variances(normal, rows)
            losses[block] = self.loss.of_normal_margins(*moments, TIE).value
        return Average(float(np.average(losses, weights=shares)), None if is_exact else len(ends))
