"""The pairs of a ranking problem with groups: those within each query that has both classes.

Each such query has an equal share of the risk, which its pairs share equally.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.native import native
from ..._support.numerics import Array, blocks, random_stream
from ..._support.tracing import random_indices
from ...core.capabilities import ExpectedRisk
from ...core.table_capabilities import RankTable
from ...distributions.low_rank import AnyNormal
from ...losses.base import Loss
from ...losses.margins import MarginLoss
from ...models.base import Model
from .bucketed_risks import summed_pair_losses
from .pair_margins import Ends, PairMargins
from .pairs import Pairs, summed_over_pairs

# A query with no more pairs than this to a row has them listed. The others are never listed.
_LISTED_PAIRS_PER_ROW = 10


class Queries(PairMargins):
    """Rows have places: query after query, and in each the positives first."""

    def __init__(
        self, model: Model, loss: Loss, inputs: np.ndarray, targets: np.ndarray, codes: np.ndarray
    ) -> None:
        """`codes` has each row's query, or −1."""
        super().__init__(model, loss, inputs, targets, None, 0.0)
        positive = targets > 0
        self._rows = rows = np.lexsort([~positive, codes])[(codes < 0).sum() :]
        # For each place.
        self.query = np.unique(codes[rows], return_inverse=True)[1]
        self.positive = positive[rows]
        self.score_columns = self._first_equal_row[rows].astype(np.uint32)
        # For each query.
        sizes = np.bincount(self.query)
        self.starts, self.ups = sizes.cumsum() - sizes, np.bincount(self.query[self.positive])
        self.downs = sizes - self.ups
        self._sizes = self.ups * self.downs
        self.pair_shares = 1 / (len(sizes) * self._sizes)

        is_listed = self._sizes <= _LISTED_PAIRS_PER_ROW * sizes
        self._listed = self._every_pair(np.flatnonzero(is_listed))
        self._large = np.flatnonzero(~is_listed).tolist()

    @property
    def margin_count(self) -> int:
        return int(self._sizes.sum())

    def rank_table(self) -> RankTable:
        return RankTable(self.loss.is_hinge, self._at(slice(None)), self.ups, self.downs)

    def _every_pair(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The places of each pair's positive and negative, and its share."""
        sizes = self._sizes[queries]
        query = np.repeat(queries, sizes)
        within = np.arange(len(query)) - np.repeat(sizes.cumsum() - sizes, sizes)
        up, down = np.divmod(within, self.downs[query])
        starts = self.starts[query]
        return starts + up, starts + self.ups[query] + down, self.pair_shares[query]

    def _at(self, places: Array) -> np.ndarray:
        return self.inputs[self._rows[places]]

    def _places(self, query: int) -> slice:
        return slice(self.starts[query], self.starts[query] + self.ups[query] + self.downs[query])

    def _random_pairs(self, count: int, rng: np.random.Generator) -> Iterator[Ends]:
        for block in blocks(count, self.columns):
            query = rng.integers(len(self.starts), size=block.stop - block.start)
            starts, ups = self.starts[query], self.ups[query]
            up, down = starts + rng.integers(ups), starts + ups + rng.integers(self.downs[query])
            yield self._at(up), self._at(down)

    def _random_ends(self, key: Array, count: int) -> tuple[Array, Array]:
        keys, columns = jax.random.split(key, 3), jnp.asarray(self.score_columns)
        query = random_indices(keys[0], count, len(self.starts))
        starts, ups, downs = (jnp.asarray(a)[query] for a in (self.starts, self.ups, self.downs))
        up, down = random_indices(keys[1], count, ups), random_indices(keys[2], count, downs)
        return columns[starts + up], columns[starts + ups + down]

    def differences(self, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        """x₊ − x₋ for all pairs with their shares, or for a sample of `count` if that is fewer."""
        if count < self.margin_count:
            return self.random_margin_rows(count, random_stream(0, "balanced pairs")), None
        up, down, shares = self._every_pair(np.arange(len(self.starts)))
        return self._at(up) - self._at(down), shares

    def margin_moments(self) -> np.ndarray:
        """The mean square of each coordinate of x₊ − x₋."""
        rows = self._at(slice(None))
        sizes = np.column_stack([self.ups, self.downs]).ravel()
        firsts = sizes.cumsum() - sizes
        means = np.add.reduceat(rows, firsts) / sizes[:, None]
        variances = np.add.reduceat((rows - means.repeat(sizes, 0)) ** 2, firsts) / sizes[:, None]
        return (variances[::2] + variances[1::2] + (means[::2] - means[1::2]) ** 2).mean(axis=0)

    def of_scores(self, loss: MarginLoss, scores: np.ndarray) -> np.ndarray:
        up, down, shares = self._listed
        risks = _listed_risks(
            loss.is_hinge, scores, self.score_columns[up], self.score_columns[down], shares
        )
        for query in self._large:
            columns, positives = self.score_columns[self._places(query)], int(self.ups[query])
            risks += self.pair_shares[query] * summed_pair_losses(loss, scores, columns, positives)
        return risks

    def in_jax(self, theta: Array) -> Array:
        """By sorting each query's scores."""
        scores = (theta @ self.inputs.T)[:, self.score_columns]
        shares = jnp.asarray(self.pair_shares)[self.query]
        if self.loss.is_hinge:
            lowered = scores - self.positive
            order, slopes = self._crossings(jax.lax.stop_gradient(lowered), self.positive)
            return (slopes * jnp.take_along_axis(lowered, order, axis=1)) @ shares
        # A tie is lost in one of these two orders.
        ends = (self._crossings(scores, last)[1] for last in (self.positive, ~self.positive))
        return sum(jnp.maximum(crossings, 0) for crossings in ends) @ shares / 2

    def _crossings(self, scores: Array, last_in_ties: Array) -> tuple[Array, Array]:
        """The order of the scores within their queries, and a count for each in that order.

        A negative counts the positives below it. A positive counts minus the negatives above it.
        """
        keys = [jnp.broadcast_to(key, scores.shape) for key in (last_in_ties, scores, self.query)]
        order = jnp.lexsort(keys)
        positive = jnp.asarray(self.positive)[order]
        below = jnp.cumsum(positive, axis=1) - (jnp.cumsum(self.ups) - self.ups)[self.query]
        above = jnp.cumsum(self.downs)[self.query] - jnp.cumsum(~positive, axis=1)
        return order, jnp.where(positive, -above, below).astype(scores.dtype)

    def _on_pairs(
        self, budget: int, rng: np.random.Generator
    ) -> Callable[[AnyNormal], ExpectedRisk]:
        """Large queries are thinned to about `budget` pairs between them."""
        parts, total = [], int(self._sizes[self._large].sum())
        for query in self._large:
            pairs = Pairs(*np.split(self._at(self._places(query)), [self.ups[query]]))
            kept = pairs.thinned(max(1, pairs.count * budget // total), rng)
            weight = 1 / (len(self.starts) * sum(part.count for part in kept))
            parts += [(part, weight) for part in kept]

        def terms(normal: AnyNormal) -> Iterator[ExpectedRisk]:
            up, down, shares = self._listed
            for block in blocks(len(shares), normal.dimension):
                ends = self._at(up[block]), self._at(down[block])
                yield summed_over_pairs(self.loss, *ends, normal, shares[block])
            for part, weight in parts:
                yield from part.expected_sums(self.loss, normal, weight)

        return lambda normal: reduce(ExpectedRisk.plus, terms(normal))


@native
def _listed_risks(
    is_hinge: bool, scores: np.ndarray, up: np.ndarray, down: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    risks = np.empty(len(scores))
    for row in range(len(scores)):
        total = 0.0
        for pair in range(len(shares)):
            margin = scores[row, up[pair]] - scores[row, down[pair]]
            lost = max(1 - margin, 0.0) if is_hinge else (margin < 0) + 0.5 * (margin == 0)
            total += shares[pair] * lost
        risks[row] = total
    return risks
