"""The (positive, negative) pairs of a ranking problem, visited in blocks or sampled."""

from collections.abc import Iterator

import numpy as np

from ..numerics import blocks
from .capabilities import ExpectedRisk
from .margins import expected_loss, summed_over_rows, weighted_products
from .normal import Normal

TIE = 0.5
# Below this share of q₊ + q₋, a pair's variance q₊ + q₋ − 2·cross has lost too many digits.
_CANCELLATION = 1e-7
# The closed form keeps about this many temporaries a pair.
_TEMPORARIES = 16


class Pairs:
    def __init__(self, positives: np.ndarray, negatives: np.ndarray) -> None:
        self.positives = positives
        self.negatives = negatives
        self.count = len(positives) * len(negatives)

    def balanced_differences(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """x₊ − x₋ for `count` pairs that use the rows evenly, and repeat only if they must."""
        steps = np.arange(count)
        first, second = len(self.positives), len(self.negatives)
        # Both indices cycle; shifting one at each joint period leads to pairs not yet seen.
        shifted = steps + steps // np.lcm(first, second)
        return (
            self.positives[rng.permutation(first)[steps % first]]
            - self.negatives[rng.permutation(second)[shifted % second]]
        )

    def random_differences(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """x₊ − x₋ for `count` independent pairs, in blocks."""
        for block in blocks(count, self.positives.shape[1]):
            size = block.stop - block.start
            yield rng.choice(self.positives, size) - rng.choice(self.negatives, size)

    def thinned(self, budget: int, rng: np.random.Generator) -> list["Pairs"]:
        """About `budget` pairs: those within each of some random groups that cover all rows."""
        groups = min(-(-self.count // budget), len(self.positives), len(self.negatives))
        if groups == 1:
            return [self]
        positives = np.array_split(rng.permutation(self.positives), groups)
        negatives = np.array_split(rng.permutation(self.negatives), groups)
        return [Pairs(*group) for group in zip(positives, negatives, strict=True)]

    def expected_sums(self, loss: str, normal: Normal) -> Iterator[ExpectedRisk]:
        """Terms that add up to the sum of the pairs' expected losses, with its gradients."""
        # Differences ignore a shift, and centred rows cancel less.
        centre = self.negatives.mean(axis=0)
        upper, lower = self.positives - centre, self.negatives - centre
        white_upper, white_lower = normal.whitened_rows(upper), normal.whitened_rows(lower)
        q_upper, q_lower = (white_upper**2).sum(axis=1), (white_lower**2).sum(axis=1)
        m_upper, m_lower = upper @ normal.mean, lower @ normal.mean
        # Each row's share of the gradients, summed over its pairs.
        by_mean_upper, by_mean_lower = np.zeros(len(upper)), np.zeros(len(lower))
        by_variance_upper, by_variance_lower = np.zeros(len(upper)), np.zeros(len(lower))
        partners = np.zeros_like(upper)
        value = 0.0
        for block in blocks(len(upper), _TEMPORARIES * len(lower)):
            spread = q_upper[block, None] + q_lower
            variance = spread - 2 * white_upper[block] @ white_lower.T
            expected = expected_loss(loss, m_upper[block, None] - m_lower, variance, TIE)
            if (close := variance <= _CANCELLATION * spread).any():
                i, j = np.nonzero(close)
                differences = self.positives[block][i] - self.negatives[j]
                yield summed_over_rows(loss, differences, TIE, normal)
                for part in expected:
                    part[close] = 0
            value += expected.value.sum()
            by_mean_upper[block] = expected.by_mean.sum(axis=1)
            by_mean_lower += expected.by_mean.sum(axis=0)
            by_variance_upper[block] = expected.by_variance.sum(axis=1)
            by_variance_lower += expected.by_variance.sum(axis=0)
            partners[block] = expected.by_variance @ lower
        cross = weighted_products(normal, upper, partners)
        yield ExpectedRisk(
            value,
            by_mean_upper @ upper - by_mean_lower @ lower,
            weighted_products(normal, upper * by_variance_upper[:, None], upper)
            + weighted_products(normal, lower * by_variance_lower[:, None], lower)
            - (cross + cross.T),
        )


def expected_pair_risk(groups: list[Pairs], loss: str, normal: Normal) -> ExpectedRisk:
    value, by_mean, by_covariance = 0.0, np.zeros_like(normal.mean), np.zeros_like(normal.root)
    for group in groups:
        for term in group.expected_sums(loss, normal):
            value += term.value
            by_mean += term.by_mean
            by_covariance += term.by_covariance
    return ExpectedRisk(value, by_mean, by_covariance).per(sum(group.count for group in groups))
