"""What the kernels of ranking share, and the one over all pairs."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, Seed, blocks, random_stream
from ..._support.placement import host_is_the_device, in_host_blocks
from ..._support.tracing import random_indices
from ...core.capabilities import Average, ExpectedRisk, FastOnHost, MarginTable, Steering
from ...core.gaussian_capabilities import ListedMargins
from ...core.table_capabilities import RankTable
from ...distributions.low_rank import AnyNormal
from ...distributions.normal import Normal
from ...losses.margins import MarginLoss
from ..assembly.margin_sums import MarginSteering
from ..assembly.margins import Margins
from .bucketed_risks import summed_pair_losses
from .pair_steering import PairSteering
from .pairs import TIE, Pairs, expected_pair_risk, summed_over_pairs
from .sorted_risks import misordered_pairs, summed_pair_hinge

# How many pairs each use may visit before it takes a sample of them.
OPTIMISED_PAIRS = 2_000_000
EXACTLY_AVERAGED_PAIRS = 50_000_000
SAMPLED_PAIRS = 4_000_000
STEERING_PAIRS_PER_ROW = 6
# Pairs times columns.
_MOST_LISTED_CELLS = 10_000_000

#: x₊ and x₋.
Ends = tuple[np.ndarray, np.ndarray]


class PairMargins(Margins):
    """Each a is x₊ − x₋."""

    def _store(self, inputs: np.ndarray) -> None:
        super()._store(inputs)
        # A matrix product may round equal rows differently, so they share one score.
        _, first, group = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
        self._first_equal_row = first[group.ravel()]

    @abstractmethod
    def of_scores(self, loss: MarginLoss, scores: np.ndarray) -> np.ndarray:
        """The risk of each row of scores, on the host."""

    @abstractmethod
    def differences(self, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Rows x₊ − x₋ that stand for all pairs, with their shares unless those are equal."""

    @abstractmethod
    def _random_pairs(self, count: int, rng: np.random.Generator) -> Iterator[Ends]:
        """`count` independent pairs, each as likely as its share, in blocks."""

    @abstractmethod
    def _random_ends(self, key: Array, size: int) -> tuple[Array, Array]:
        """The indices of the positives and of the negatives of random pairs, in JAX."""

    @abstractmethod
    def _on_pairs(
        self, budget: int, rng: np.random.Generator
    ) -> Callable[[AnyNormal], ExpectedRisk]:
        """The mean risk under a normal. It is on all pairs, if they are no more than `budget`."""

    def on_host(self, theta: np.ndarray) -> np.ndarray:
        return in_host_blocks(
            lambda block: self.of_scores(self.loss, block @ self.inputs.T), theta, self.size
        )

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        inputs = jnp.asarray(self.inputs)
        upper, lower = self._random_ends(key, size)
        return self.loss.value((inputs[upper] - inputs[lower]) @ theta, 1).mean()

    def margin_rows(self, count: int) -> np.ndarray:
        return self.differences(count)[0]

    def listed_margins(self) -> MarginTable:
        rows, shares = self.differences(self.margin_count)
        return MarginTable(
            self.loss.is_hinge, rows if self.loss.is_hinge else near_unit_size(rows), TIE, shares
        )

    def withholds(self, capability: object) -> str | None:
        if capability is ListedMargins and self.margin_count * self.columns > _MOST_LISTED_CELLS:
            return (
                f"this problem's {self.margin_count:,} pairs in {self.columns} columns are more "
                f"than {_MOST_LISTED_CELLS:,} numbers"
            )
        return super().withholds(capability)

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([up - down for up, down in self._random_pairs(count, rng)])

    def steering(self, whitening: Normal) -> Steering:
        rows, shares = self.differences(STEERING_PAIRS_PER_ROW * self.size)
        return MarginSteering(self.loss, rows, whitening, shares)

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        return self._on_pairs(OPTIMISED_PAIRS, random_stream(seed, "optimised pairs"))

    def under_normal(self, normal: AnyNormal) -> Average:
        if self.margin_count <= EXACTLY_AVERAGED_PAIRS:
            expected = self._on_pairs(self.margin_count, random_stream(0, "optimised pairs"))
            return Average(float(expected(normal).value))
        sample = self._random_pairs(SAMPLED_PAIRS, random_stream(0, "fresh pairs"))
        total = sum(summed_over_pairs(self.loss, *pairs, normal).value for pairs in sample)
        return Average(float(total / SAMPLED_PAIRS), SAMPLED_PAIRS)


class AllPairs(PairMargins):
    def _store(self, inputs: np.ndarray) -> None:
        super()._store(inputs)
        positive = self.targets > 0
        self._pairs = Pairs(inputs[positive], inputs[~positive])
        self.first_equal_row = self._first_equal_row
        self.positives_first = np.argsort(~positive, kind="stable")
        self._score_columns = self.first_equal_row[self.positives_first].astype(np.uint32)
        # As floats these are traced, so that other class sizes compile nothing.
        self.positive_count, self.pair_count = float(positive.sum()), float(self._pairs.count)

    @property
    def margin_count(self) -> int:
        return self._pairs.count

    def _random_pairs(self, count: int, rng: np.random.Generator) -> Iterator[Ends]:
        for block in blocks(count, self.columns):
            size = block.stop - block.start
            yield rng.choice(self._pairs.positives, size), rng.choice(self._pairs.negatives, size)

    def margin_moments(self) -> np.ndarray:
        upper, lower = self._pairs.positives, self._pairs.negatives
        return upper.var(axis=0) + lower.var(axis=0) + (upper.mean(0) - lower.mean(0)) ** 2

    def rank_table(self) -> RankTable:
        counts = np.array([[len(self._pairs.positives)], [len(self._pairs.negatives)]])
        return RankTable(self.loss.is_hinge, self.inputs[self.positives_first], *counts)

    def of_scores(self, loss: MarginLoss, scores: np.ndarray) -> np.ndarray:
        total = summed_pair_losses(loss, scores, self._score_columns, int(self.positive_count))
        return total / self.pair_count

    def in_jax(self, theta: Array) -> Array:
        scores = (self.inputs @ theta.T)[self.first_equal_row].T
        total = summed_pair_hinge if self.loss.is_hinge else misordered_pairs
        return total(scores, self.targets > 0) / self.pair_count

    def differences(self, count: int) -> tuple[np.ndarray, None]:
        return self._pairs.balanced_differences(count, random_stream(0, "balanced pairs")), None

    def _random_ends(self, key: Array, size: int) -> tuple[Array, Array]:
        order = jnp.asarray(self.positives_first)
        upper_key, lower_key = jax.random.split(key)
        upper = order[random_indices(upper_key, size, self.positive_count)]
        lower = order[-1 - random_indices(lower_key, size, self.size - self.positive_count)]
        return upper, lower

    def _on_pairs(
        self, budget: int, rng: np.random.Generator
    ) -> Callable[[AnyNormal], ExpectedRisk]:
        return partial(expected_pair_risk, self._pairs.thinned(budget, rng), self.loss)

    def withholds(self, capability: object) -> str | None:
        if capability is FastOnHost and not host_is_the_device():
            return "an accelerator is faster than the host"
        return super().withholds(capability)

    def host_steering(self, whitening: Normal) -> Steering:
        rng = random_stream(0, "balanced pairs")
        return PairSteering(self.loss, self._pairs, STEERING_PAIRS_PER_ROW, whitening, rng)
