"""The mean loss under a normal with no closed form, from rows that each have a θ of their own.

A pass over n rows then gives n independent terms, where one θ for all the rows would give one.
"""

import math
from collections.abc import Callable
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, block_length, full_precision, padded, random_stream
from ..._support.tracing import random_indices
from ...core.capabilities import Average
from ...data.shares import mean_over_batch
from ...distributions.low_rank import AnyNormal, LowRankNormal
from ...losses.base import Loss
from ...losses.many_classes import ManyClassZeroOne
from ...losses.margins import ZeroOne
from ...models.base import Model
from ...models.linear import Linear
from ...models.network import Network
from ...posteriors.monte_carlo import Strata, average_of_rounds

# In rows. At a risk of 0.1, so many add about 0.001 to a certificate at worst.
_MOST_TERMS = 1_500_000
_FEWEST_TERMS = 16_000
# With so many for each row, they add a thirtieth of what the rows' own number does.
_MOST_PASSES = 1000
# Where θ is drawn whole, one more row shares it for so many of its numbers, up to a limit.
_NUMBERS_PER_ROW, _MOST_ROWS_TOGETHER = 64, 64
# In normal numbers, for a risk that no certificate rests on: in all, and as counted for a term.
_MOST_NOISE, _LEAST_NOISE = 100_000_000, 100
_DRAWS_PER_BATCH = 8


class LossOnRows(Protocol):
    """What is read here of a `MeanLoss`."""

    model: Model
    loss: Loss
    inputs: np.ndarray
    targets: np.ndarray
    shares: np.ndarray | None
    centre: float


def has_score_moments(model: Model) -> bool:
    """By exact type, since a subclass may score otherwise."""
    return type(model) in (Linear, Network)


def can_reparameterise(kernel: LossOnRows) -> bool:
    is_zero_one = type(kernel.loss) in (ZeroOne, ManyClassZeroOne)
    return kernel.loss.is_differentiable or (is_zero_one and has_score_moments(kernel.model))


def average_of_terms(kernel: LossOnRows, normal: AnyNormal, *, certified: bool) -> Average:
    """Of independent terms whose expectations average to the mean risk, in float64."""
    rng, model = random_stream(0, "certified terms" if certified else "fresh terms"), kernel.model
    rank = normal.rank if isinstance(normal, LowRankNormal) else 0
    is_local = (normal.is_diagonal or rank > 0) and has_score_moments(model)
    size = len(kernel.targets)
    most, together = _terms_and_their_rows(size, 0 if is_local else normal.dimension, certified)
    strata = Strata(size, kernel.shares, most, together)
    cells = together * kernel.inputs.shape[1] + (
        (4 + rank) * model.cells_per_row if is_local else normal.dimension
    )
    # Blocks of one length compile once.
    count = strata.passes * strata.count
    length = math.ceil(count / math.ceil(count / block_length(max(cells, model.outputs))))
    # A row's size changes no such prediction, and a variance that underflowed would hide errors.
    is_scale_free = type(model) is Linear and type(kernel.loss) is ManyClassZeroOne
    inputs = near_unit_size(kernel.inputs) if is_scale_free else kernel.inputs

    def of_block(rows: np.ndarray) -> Array:
        if not is_local:
            return _paired_losses(placed, normal.sample(length, rng), rows)
        return _losses(placed, _own_scores(model, normal, inputs[rows[:, 0]], rng), rows[:, 0])

    def next_round() -> np.ndarray:
        rows = strata.rows(rng)
        parts = (padded(rows[start : start + length], length) for start in range(0, count, length))
        terms = np.concatenate([np.asarray(of_block(part)) for part in parts])
        return terms[:count].reshape(strata.passes, -1)

    with full_precision():
        placed = jax.device_put(kernel)
        return average_of_rounds(next_round, most, certified=certified)


def _terms_and_their_rows(size: int, drawn: int, certified: bool) -> tuple[int, int]:
    """The most terms, and the rows in each. A term draws `drawn` numbers of θ for them."""
    rows = max(min(_MOST_PASSES * size, _MOST_TERMS), _FEWEST_TERMS)
    if not certified:
        return max(min(rows, _MOST_NOISE // max(drawn, _LEAST_NOISE)), _FEWEST_TERMS), 1
    together = min(1 + drawn // _NUMBERS_PER_ROW, _MOST_ROWS_TOGETHER, rows // _FEWEST_TERMS)
    return rows // together, together


def _own_scores(model: Model, normal: AnyNormal, inputs: Array, rng: np.random.Generator) -> Array:
    if not isinstance(normal, LowRankNormal):
        return _local_scores(model, normal.mean, normal.variances, inputs, rng.normal)
    # Given a row's own draw along the directions, its θ has independent coordinates.
    means = np.vstack([normal.mean, normal.directions.T])
    mix = np.vstack([np.ones(len(inputs)), rng.standard_normal((normal.rank, len(inputs)))])
    return _local_scores(model, means, normal.deviations**2, inputs, rng.normal, mix)


def _local_scores(
    model: Model,
    mean: Array,
    variance: Array,
    inputs: Array,
    normals: Callable[..., Array],
    mix: Array | None = None,
) -> Array:
    assert isinstance(model, Linear | Network)
    means, variances = model.score_moments(
        mean, variance, inputs, lambda size: normals(size=size), mix
    )
    return means + variances**0.5 * normals(size=means.shape)


@jax.jit
def _losses(kernel: LossOnRows, scores: Array, rows: Array) -> Array:
    return kernel.loss.value(kernel.centre + scores[None], kernel.targets[rows])[0]


@jax.jit
def _paired_losses(kernel: LossOnRows, theta: Array, rows: Array) -> Array:
    """The mean loss of each θ on its own line of `rows`."""

    def scores(pair: tuple[Array, Array]) -> Array:
        return kernel.model.scores(pair[0][None], pair[1])[0]

    scored = jax.lax.map(scores, (theta, kernel.inputs[rows]))
    losses = _losses(kernel, scored.reshape(rows.size, *scored.shape[2:]), rows.ravel())
    return losses.reshape(rows.shape).mean(axis=1)


def noisy_risk(kernel: LossOnRows, mean: Array, deviation: Array, key: Array, size: int) -> Array:
    """See `Reparameterised`."""
    model, loss = kernel.model, kernel.loss
    row_key, noise_key = jax.random.split(key)
    rows = random_indices(row_key, size, len(kernel.targets))
    inputs = jnp.asarray(kernel.inputs)[rows].astype(mean.dtype)
    targets = jnp.asarray(kernel.targets)[rows]

    def normals(size: tuple[int, ...]) -> Array:
        nonlocal noise_key
        noise_key, used = jax.random.split(noise_key)
        return jax.random.normal(used, size, mean.dtype)

    if not has_score_moments(model):
        # Rows share a θ, which costs far less to draw. That adds noise, but no bias.
        draws = int(np.gcd(size, _DRAWS_PER_BATCH))
        theta = mean + deviation * normals((draws, len(mean)))
        groups = theta[:, None], inputs.reshape(draws, size // draws, -1)
        scores = jnp.concatenate(jax.lax.map(lambda group: model.scores(*group)[0], groups))
    elif loss.is_differentiable:
        scores = _local_scores(model, mean, deviation**2, inputs, normals)
    else:
        assert isinstance(model, Linear | Network)
        assert isinstance(loss, ZeroOne | ManyClassZeroOne)
        moments = model.score_moments(mean, deviation**2, inputs, normals)
        return mean_over_batch(
            loss.fitting_mean_under_normal(*moments, targets), kernel.shares, rows
        )
    losses = loss.value(kernel.centre + scores[None], targets)[0]
    return mean_over_batch(losses, kernel.shares, rows)
