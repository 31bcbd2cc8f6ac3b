"""Bipartite ranking: the mean loss of ⟨θ, x₊ − x₋⟩ over the positive-negative pairs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from ..numerics import Array, Seed, blocks, random_stream
from .base import Average
from .bucketed_risks import summed_pair_losses
from .capabilities import ExpectedRisk
from .linear import LinearProblem
from .margins import MarginSteering
from .normal import Normal
from .pair_steering import PairSteering
from .pairs import TIE, Pairs, expected_pair_risk, summed_over_pairs
from .sorted_risks import misordered_pairs, summed_pair_hinge
from .tracing import batched_on_host, random_indices, suits_the_host

if TYPE_CHECKING:
    from ..posteriors.base import Posterior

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

    def _store(self, inputs: np.ndarray) -> None:
        if self._class_weight is not None:
            raise ValueError("Ranking takes no class_weight: each pair has one row of each class.")
        if self._grouping is not None:
            raise ValueError("Ranking takes no groups.")
        if self.positive.all() or not self.positive.any():
            raise ValueError("y has one class only, but ranking needs pairs from two classes.")
        self.inputs = inputs
        # A matrix product may round equal rows differently, so they share one score.
        _, first, group = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
        self.first_equal_row = first[group.ravel()]
        self._pairs = Pairs(inputs[self.positive], inputs[~self.positive])
        self.positives_first = np.argsort(~self.positive, kind="stable")
        self._score_columns = self.first_equal_row[self.positives_first].astype(np.uint32)
        self.positive_count = float(self.positive.sum())
        self.pair_count = float(self._pairs.count)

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
        scores, positives = theta @ self.inputs.T, int(self.positive_count)
        total = summed_pair_losses(loss, scores, self._score_columns, positives)
        return total / self.pair_count

    def _mean_loss(self, theta: Array, *, certified: bool) -> Array:
        loss = self._loss_for(certified)
        scores = (self.inputs @ theta.T)[self.first_equal_row].T
        total = summed_pair_hinge if loss == "hinge" else misordered_pairs
        return total(scores, self.positive) / self.pair_count

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        order, inputs = jnp.asarray(self.positives_first), jnp.asarray(self.inputs)
        upper_key, lower_key = jax.random.split(key)
        upper = order[random_indices(upper_key, size, self.positive_count)]
        lower = order[-1 - random_indices(lower_key, size, self.size - self.positive_count)]
        return jnp.maximum(1 - (inputs[upper] - inputs[lower]) @ theta, 0).mean()

    @property
    def _margin_count(self) -> int:
        return self._pairs.count

    def _margin_rows(self, count: int) -> np.ndarray:
        return self._pairs.balanced_differences(count, random_stream(0, "balanced pairs"))

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([up - down for up, down in self._pairs.random_pairs(count, rng)])

    def margin_moments(self) -> np.ndarray:
        upper, lower = self._pairs.positives, self._pairs.negatives
        return upper.var(axis=0) + lower.var(axis=0) + (upper.mean(0) - lower.mean(0)) ** 2

    @property
    def margin_norm(self) -> float | None:
        return None if self._input_norm is None else 2 * self._input_norm

    def steering(self, frame: Normal) -> MarginSteering:
        rows = self._margin_rows(STEERING_PAIRS_PER_ROW * self.size)
        return MarginSteering(self.loss, rows, frame)

    def host_steering(self, frame: Normal) -> PairSteering:
        rng = random_stream(0, "balanced pairs")
        return PairSteering(self.loss, self._pairs, STEERING_PAIRS_PER_ROW, frame, rng)

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        groups = self._pairs.thinned(OPTIMISED_PAIRS, random_stream(seed, "optimised pairs"))
        return partial(expected_pair_risk, groups, self.loss)

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        loss = self._loss_for(certified)
        if self._pairs.count <= EXACTLY_AVERAGED_PAIRS:
            return Average(float(expected_pair_risk([self._pairs], loss, normal).value))
        sample = self._pairs.random_pairs(SAMPLED_PAIRS, random_stream(0, "fresh pairs"))
        total = sum(summed_over_pairs(loss, *pairs, normal).value for pairs in sample)
        return Average(float(total / SAMPLED_PAIRS), SAMPLED_PAIRS)

    @property
    def independent_examples(self) -> int:
        return min(len(self._pairs.positives), len(self._pairs.negatives))

    @property
    def constant_risk(self) -> float:
        return TIE

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (
            "The certified loss is 1 − AUC, with a tie counted as ½.",
            "Given the labels, the examples are independent, and identically distributed within "
            f"each class. N is the size of the smaller class, {self.independent_examples}.",
        )

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        ranks = pd.Series(scores[self.first_equal_row]).rank().to_numpy()
        lowest = self.positive_count * (self.positive_count + 1) / 2
        auc = float(ranks[self.positive].sum() - lowest) / self.pair_count
        return {"test_error_mean": 1 - auc, "test_auc": auc}

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        count = min(self._pairs.count, VOTED_PAIRS)
        pairs = self._margin_rows(count)
        lost = 0.0
        for block in blocks(count, self.dimension):
            share = np.where(pairs[block].any(axis=1), posterior.positive_share(pairs[block]), 0.5)
            lost += np.sum((share < 0.5) + TIE * (share == 0.5))
        return super().test_metrics(posterior) | {"test_error_vote": lost / count}
