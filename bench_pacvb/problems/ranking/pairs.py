"""The (positive, negative) pairs of a ranking problem, visited in blocks or sampled."""

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import chain

import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, blocks
from ..._support.spreading import spread
from ...core.capabilities import ExpectedRisk
from ...distributions.low_rank import AnyNormal, weighted_products, white_rows
from ...distributions.normal import Normal
from ...losses.margins import MarginLoss
from ...losses.normal_margins import pair_sums
from ..assembly.margin_sums import summed_over_rows

TIE = 0.5
# A block of pairs stays in the cache, unless its products would then be too thin to be fast.
_BLOCK_PAIRS = 2**16
_LEAST_BLOCK_ROWS = 8
_ROUNDING = 4 * np.finfo(np.float64).eps
_LEAST_SCORE = 4 * np.finfo(np.float64).smallest_subnormal
# Below, a variance has lost digits to underflow.
_LEAST_VARIANCE = 1e-280


class Pairs:
    def __init__(self, positives: np.ndarray, negatives: np.ndarray) -> None:
        self.positives = positives
        self.negatives = negatives
        self.count = len(positives) * len(negatives)

    def balanced_differences(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """x₊ − x₋ for `count` pairs that use the rows evenly, and repeat only if they must."""
        first, second = len(self.positives), len(self.negatives)
        i, j = balanced_indices(count, first, second)
        return (
            self.positives[rng.permutation(first)[i]] - self.negatives[rng.permutation(second)[j]]
        )

    def thinned(self, budget: int, rng: np.random.Generator) -> list["Pairs"]:
        """About `budget` pairs: those within each of some random groups that cover all rows."""
        groups = min(-(-self.count // budget), len(self.positives), len(self.negatives))
        if groups == 1:
            return [self]
        positives = np.array_split(rng.permutation(self.positives), groups)
        negatives = np.array_split(rng.permutation(self.negatives), groups)
        return [Pairs(*group) for group in zip(positives, negatives, strict=True)]

    @cached_property
    def _centred(self) -> np.ndarray:
        """The positives, then the negatives. Differences ignore a shift, and these cancel less."""
        return np.concatenate([self.positives, self.negatives]) - self.negatives.mean(axis=0)

    @cached_property
    def _column_sizes(self) -> np.ndarray:
        return np.maximum(np.abs(self.positives).max(axis=0), np.abs(self.negatives).max(axis=0))

    def expected_sums(
        self, loss: MarginLoss, normal: AnyNormal, weight: float
    ) -> Iterator[ExpectedRisk]:
        """Terms that add up to `weight` times the pairs' expected losses, with the gradients."""
        rows, count = self._centred, len(self.positives)
        white = white_rows(normal, rows)
        # Each row's mean and variance.
        scores = np.empty((2, len(rows)))
        rows.dot(normal.mean, out=scores[0])
        np.vecdot(white, white, out=scores[1])
        least = float(self._column_sizes.dot(score_rounding(normal))) ** 2 + _LEAST_VARIANCE
        partners = np.empty((count, white.shape[1]))
        length = max(_LEAST_BLOCK_ROWS, _BLOCK_PAIRS // len(self.negatives))

        def of_positives(share: slice) -> tuple[float, np.ndarray, list[ExpectedRisk]]:
            """Their total loss, their part of the slopes, and a term for any pairs left out."""
            value, slopes = 0.0, np.zeros(scores.shape)
            apart: list[ExpectedRisk] = []
            for start in range(share.start, share.stop, length):
                block = slice(start, min(start + length, share.stop))
                cells = white[block].dot(white[count:].T)
                total, left_out = pair_sums(loss.is_hinge, start, cells, scores, slopes, least)
                if left_out:
                    i, j = np.nonzero(np.isnan(cells))
                    cells[i, j] = 0
                    for part in blocks(len(i), normal.dimension):
                        upper, lower = self.positives[start + i[part]], self.negatives[j[part]]
                        term = summed_over_pairs(loss, upper, lower, normal, weight)
                        apart = [reduce(ExpectedRisk.plus, apart, term)]
                value += total
                cells.dot(white[count:], out=partners[block])
            return value, slopes, apart

        nanoseconds = len(self.negatives) * (4 + 0.1 * white.shape[1])
        values, shares, apart = zip(*spread(of_positives, count, nanoseconds), strict=True)
        yield from chain.from_iterable(apart)
        value, slopes = sum(values), reduce(np.add, shares)
        slopes *= weight
        weighted = white * slopes[1, :, None]
        weighted[:count] -= 2 * weight * partners
        by_covariance = weighted_products(normal, white, weighted)
        if isinstance(normal, Normal) and not normal.is_diagonal:
            by_covariance = (by_covariance + by_covariance.T) / 2
        yield ExpectedRisk(weight * value, slopes[0].dot(rows), by_covariance)


def balanced_indices(count: int, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` pairs from range(first) × range(second), none repeated until all have come."""
    steps = np.arange(count)
    # Both indices cycle; shifting one at each joint period leads to pairs not yet seen.
    return steps % first, (steps + steps // np.lcm(first, second)) % second


def score_rounding(normal: AnyNormal) -> np.ndarray:
    """How much a unit of each column may add to the rounding of a draw's score."""
    if isinstance(normal, Normal) and normal.is_diagonal:
        return _ROUNDING * (np.abs(normal.mean) + normal.covariance_factor)
    return _ROUNDING * (np.abs(normal.mean) + np.sqrt(normal.variances))


def are_tied(differences: Array, blur: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """Whether each pair's scores differ by less than their `blur`, from `score_rounding`."""
    return abs(differences) @ (rounding / _ROUNDING) < blur + _LEAST_SCORE


def summed_over_pairs(
    loss: MarginLoss, upper: np.ndarray, lower: np.ndarray, normal: AnyNormal, weight: Array = 1.0
) -> ExpectedRisk:
    """Of the pairs (upper[i], lower[i]). Rows whose scores differ by rounding at most are tied."""
    differences, rounding = upper - lower, score_rounding(normal)
    if not loss.is_hinge:
        blur = np.maximum(np.abs(upper), np.abs(lower)) @ rounding
        differences[are_tied(differences, blur, rounding)] = 0
        differences = near_unit_size(differences)
    return summed_over_rows(loss, differences, TIE, normal, weight)


def expected_pair_risk(groups: list[Pairs], loss: MarginLoss, normal: AnyNormal) -> ExpectedRisk:
    weight = 1 / sum(group.count for group in groups)
    terms = (term for group in groups for term in group.expected_sums(loss, normal, weight))
    return reduce(ExpectedRisk.plus, terms)
