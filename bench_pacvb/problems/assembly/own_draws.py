"""The mean loss under a normal with no closed form, from rows that each have a θ of their own.

A pass over n rows then gives n independent terms, where one θ for all the rows would give one.
"""

from collections.abc import Callable
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, block_length, full_precision, random_stream
from ..._support.progress import tracked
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

# At a risk of 0.1, so many terms add 0.001 to a certificate.
_MOST_TERMS = 1_000_000
_FEWEST_TERMS = 10_000
# With so many for each row, they add a thirtieth of what the rows' own number does.
_MOST_PASSES = 1000
# In normal numbers, of which a term takes d if its θ is drawn whole.
_MOST_NOISE = 100_000_000
_DRAWS_PER_BATCH = 8


class Rows(Protocol):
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


def can_reparameterise(kernel: Rows) -> bool:
    is_zero_one = type(kernel.loss) in (ZeroOne, ManyClassZeroOne)
    return kernel.loss.is_differentiable or (is_zero_one and has_score_moments(kernel.model))


def average_of_terms(kernel: Rows, normal: AnyNormal, purpose: str) -> Average:
    """Of independent terms whose expectations average to the mean risk, in float64."""
    rng, model = random_stream(0, purpose), kernel.model
    rank = normal.rank if isinstance(normal, LowRankNormal) else 0
    is_local = (normal.is_diagonal or rank > 0) and has_score_moments(model)
    wanted = _MOST_TERMS if is_local else _MOST_NOISE // normal.dimension
    wanted = max(min(wanted, _MOST_PASSES * len(kernel.targets), _MOST_TERMS), _FEWEST_TERMS)
    if kernel.shares is None and wanted >= len(kernel.targets):
        rows = np.tile(np.arange(len(kernel.targets)), wanted // len(kernel.targets))
    else:
        rows = rng.choice(len(kernel.targets), wanted, p=kernel.shares)
    cells = kernel.inputs.shape[1] + (
        (4 + rank) * model.cells_per_row if is_local else normal.dimension
    )
    length, total = min(block_length(max(cells, model.outputs)), len(rows)), 0.0
    # A row's size changes no such prediction, and a variance that underflowed would hide errors.
    is_scale_free = type(model) is Linear and type(kernel.loss) is ManyClassZeroOne
    inputs = near_unit_size(kernel.inputs) if is_scale_free else kernel.inputs
    with full_precision():
        placed = jax.device_put(kernel)
        for start in tracked(range(0, len(rows), length), "mean risk"):
            chosen = rows.take(start + np.arange(length), mode="clip")
            if is_local:
                scores = _own_scores(model, normal, inputs[chosen], rng)
                losses = _losses(placed, scores, chosen)
            else:
                losses = _paired_losses(placed, normal.sample(length, rng), chosen)
            total += np.asarray(losses)[: len(rows) - start].sum()
    return Average(float(total / len(rows)), len(rows))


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
def _losses(kernel: Rows, scores: Array, rows: Array) -> Array:
    return kernel.loss.value(kernel.centre + scores[None], kernel.targets[rows])[0]


@jax.jit
def _paired_losses(kernel: Rows, theta: Array, rows: Array) -> Array:
    def score(pair: tuple[Array, Array]) -> Array:
        return kernel.model.scores(pair[0][None], pair[1][None])[0, 0]

    return _losses(kernel, jax.lax.map(score, (theta, kernel.inputs[rows])), rows)


def noisy_risk(kernel: Rows, mean: Array, deviation: Array, key: Array, size: int) -> Array:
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
