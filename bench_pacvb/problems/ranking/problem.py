"""Bipartite ranking: the mean loss of ⟨θ, x₊ − x₋⟩ over the positive-negative pairs.

With groups, only the pairs within a group count, and each group that has some counts alike.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from ..._support.numerics import Array, Seed, blocks, random_stream
from ..._support.tracing import batched_on_host, random_indices, suits_the_host
from ...core.capabilities import Average, ExpectedRisk, FastOnHost
from ...data.groups import Groups
from ...data.shares import mean_over_rows
from ...distributions.normal import Normal
from ...losses.margins import MarginSteering
from ..linear import LinearProblem
from .bucketed_risks import summed_pair_losses
from .pair_steering import PairSteering
from .pairs import TIE, Pairs, expected_pair_risk, summed_over_pairs
from .queries import Queries
from .sorted_risks import misordered_pairs, summed_pair_hinge

if TYPE_CHECKING:
    from ...posteriors.base import Posterior

# How many pairs each use may visit before it takes a sample of them.
OPTIMISED_PAIRS = 2_000_000
EXACTLY_AVERAGED_PAIRS = 50_000_000
SAMPLED_PAIRS = 4_000_000
VOTED_PAIRS = 100_000
STEERING_PAIRS_PER_ROW = 6


class Ranking(LinearProblem):
    """Linear ranking, with the zero-one loss (1 − AUC) or the hinge loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "glass"}
    _baseline_scoring = "roc_auc"
    #: Where there are groups, it takes the place of all pairs.
    queries: Queries | None = None

    def _store(self, inputs: np.ndarray) -> None:
        if self._class_weight is not None:
            raise ValueError("Ranking takes no class_weight: each pair has one row of each class.")
        if self.positive.all() or not self.positive.any():
            raise ValueError("y has one class only, but ranking needs pairs from two classes.")
        self.inputs = inputs
        # A matrix product may round equal rows differently, so they share one score.
        _, first, group = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
        self.first_equal_row = first[group.ravel()]
        if (grouping := self._grouping) is not None:
            codes = np.where(self.telling_groups(grouping)[grouping.codes], grouping.codes, -1)
            self.queries = Queries(inputs, self.positive, codes, self.first_equal_row)
            return
        self._pairs = Pairs(inputs[self.positive], inputs[~self.positive])
        self.positives_first = np.argsort(~self.positive, kind="stable")
        self._score_columns = self.first_equal_row[self.positives_first].astype(np.uint32)
        self.positive_count = float(self.positive.sum())
        self.pair_count = float(self._pairs.count)

    def telling_groups(self, grouping: Groups) -> np.ndarray:
        has_pairs = grouping.having(self.positive) & grouping.having(~self.positive)
        if not has_pairs.any():
            raise ValueError("No group has both classes, but ranking needs pairs within a group.")
        return has_pairs

    @property
    def example_count(self) -> int:
        grouping = self._grouping
        return self.size if grouping is None else int(self.telling_groups(grouping).sum())

    @property
    def _counted_pairs(self) -> Pairs | Queries:
        return self.queries or self._pairs

    def withholds(self, capability: object) -> str | None:
        if capability is FastOnHost and self.queries is not None:
            return "its steering knows no groups"
        return super().withholds(capability)

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs, self._signs

    def risk(self, theta: Array) -> Array:
        if suits_the_host(theta):
            return batched_on_host(self, partial(self._host_risk_in, self.loss), theta)
        return super().risk(theta)

    def certified_risk(self, theta: Array) -> Array:
        if suits_the_host(theta):
            return batched_on_host(self, partial(self._host_risk_in, "zero-one"), theta)
        return super().certified_risk(theta)

    def _host_risk_in(self, loss: str, theta: np.ndarray) -> np.ndarray:
        scores = theta @ self.inputs.T
        if self.queries is not None:
            return self.queries.host_risk(loss, scores)
        total = summed_pair_losses(loss, scores, self._score_columns, int(self.positive_count))
        return total / self.pair_count

    def _mean_loss(self, theta: Array, *, certified: bool) -> Array:
        loss = self._loss_for(certified)
        if self.queries is not None:
            return self.queries.risk(loss, theta @ self.inputs.T)
        scores = (self.inputs @ theta.T)[self.first_equal_row].T
        total = summed_pair_hinge if loss == "hinge" else misordered_pairs
        return total(scores, self.positive) / self.pair_count

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        inputs = jnp.asarray(self.inputs)
        upper, lower = self._random_ends(key, size)
        return jnp.maximum(1 - (inputs[upper] - inputs[lower]) @ theta, 0).mean()

    def _random_ends(self, key: Array, size: int) -> tuple[Array, Array]:
        if self.queries is not None:
            return self.queries.random_columns(key, size)
        order = jnp.asarray(self.positives_first)
        upper_key, lower_key = jax.random.split(key)
        upper = order[random_indices(upper_key, size, self.positive_count)]
        lower = order[-1 - random_indices(lower_key, size, self.size - self.positive_count)]
        return upper, lower

    @property
    def _margin_count(self) -> int:
        return self._counted_pairs.count

    def _margin_rows(self, count: int) -> np.ndarray:
        return self._differences(count)[0]

    def _differences(self, count: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Rows x₊ − x₋ that stand for all pairs, with their shares unless those are equal."""
        rng = random_stream(0, "balanced pairs")
        if self.queries is not None:
            return self.queries.differences(count, rng)
        return self._pairs.balanced_differences(count, rng), None

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        pairs = self._counted_pairs.random_pairs(count, rng)
        return np.concatenate([up - down for up, down in pairs])

    def margin_moments(self) -> np.ndarray:
        if self.queries is not None:
            return self.queries.moments()
        upper, lower = self._pairs.positives, self._pairs.negatives
        return upper.var(axis=0) + lower.var(axis=0) + (upper.mean(0) - lower.mean(0)) ** 2

    @property
    def margin_norm(self) -> float | None:
        return None if self._input_norm is None else 2 * self._input_norm

    def steering(self, frame: Normal) -> MarginSteering:
        rows, shares = self._differences(STEERING_PAIRS_PER_ROW * self.size)
        return MarginSteering(self.loss, rows, frame, shares)

    def host_steering(self, frame: Normal) -> PairSteering:
        rng = random_stream(0, "balanced pairs")
        return PairSteering(self.loss, self._pairs, STEERING_PAIRS_PER_ROW, frame, rng)

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        return self._expected_risk(self.loss, OPTIMISED_PAIRS, seed)

    def _expected_risk(
        self, loss: str, budget: int, seed: Seed
    ) -> Callable[[Normal], ExpectedRisk]:
        """On all pairs, if there are no more than `budget`."""
        rng = random_stream(seed, "optimised pairs")
        if self.queries is not None:
            return self.queries.expected_risk(loss, budget, rng)
        return partial(expected_pair_risk, self._pairs.thinned(budget, rng), loss)

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        loss = self._loss_for(certified)
        if self._margin_count <= EXACTLY_AVERAGED_PAIRS:
            return Average(float(self._expected_risk(loss, self._margin_count, 0)(normal).value))
        sample = self._counted_pairs.random_pairs(SAMPLED_PAIRS, random_stream(0, "fresh pairs"))
        total = sum(summed_over_pairs(loss, *pairs, normal).value for pairs in sample)
        return Average(float(total / SAMPLED_PAIRS), SAMPLED_PAIRS)

    @property
    def independent_examples(self) -> int:
        if self.queries is not None:
            return self.example_count
        return min(len(self._pairs.positives), len(self._pairs.negatives))

    @property
    def constant_risk(self) -> float:
        return TIE

    @property
    def assumptions(self) -> tuple[str, ...]:
        if self.queries is not None:
            return (
                "The certified loss is a group's own 1 − AUC, with a tie counted as ½. Pairs from "
                "two groups are not covered.",
                f"The {self.example_count} groups that have both classes are independent and "
                "identically distributed, and N counts them. Their rows need not be.",
            )
        return (
            "The certified loss is 1 − AUC, with a tie counted as ½.",
            "Given the labels, the examples are independent, and identically distributed within "
            f"each class. N is the size of the smaller class, {self.independent_examples}.",
        )

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        if self.queries is not None:
            error = float(self.queries.host_risk("zero-one", np.array([scores], dtype=float))[0])
            return {"test_error_mean": error, "test_auc": 1 - error}
        ranks = pd.Series(scores[self.first_equal_row]).rank().to_numpy()
        lowest = self.positive_count * (self.positive_count + 1) / 2
        auc = float(ranks[self.positive].sum() - lowest) / self.pair_count
        return {"test_error_mean": 1 - auc, "test_auc": auc}

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        pairs, shares = self._differences(min(self._margin_count, VOTED_PAIRS))
        lost = np.empty(len(pairs))
        for block in blocks(len(pairs), self.dimension):
            share = np.where(pairs[block].any(axis=1), posterior.positive_share(pairs[block]), 0.5)
            lost[block] = (share < 0.5) + TIE * (share == 0.5)
        vote = {"test_error_vote": float(mean_over_rows(lost, shares))}
        return super().test_metrics(posterior) | vote
