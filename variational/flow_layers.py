"""The flow, as a chain of flowjax's bijections. At first it leaves N(0, I) as it is.

Affine couplings (Dinh, Sohl-Dickstein and Bengio 2017) and `Tails` give it a smooth shape. Under
the zero-one loss the posterior's density jumps where a margin changes sign, and those jumps are
most of a Gaussian's gap. So there the flow has a `Ridge` for each row whose margin may.

The chain is built under the trace, from plain arrays. Two fits of one size then share their code.
"""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from flowjax.bijections import AbstractBijection, Affine, Chain, Coupling, Flip, Scan
from jax.scipy.stats import norm

from bench_pacvb.extend import Array

Parameters = dict[str, Any]

_HIDDEN_UNITS = 16
# In deviations of the fit: the jump is spread over the first, and paid back within the second.
_SHARP_WIDTH, _BROAD_WIDTH = 0.12, 1.3
# In nats. A higher jump leaves little more mass to move.
_LARGEST_JUMP = 2.0
# Adam moves all parameters alike, and the fit's mean and variance are nearly right already.
_AFFINE_PACE = 0.2
# Under N(0, 1), how a skew moves the mean and a power the deviation. Both are taken out again.
_MEAN_SKEW, _SPREAD_BY_POWER = 1.35, 1.5
_NODES = np.linspace(-4, 4, 33)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Edges(NamedTuple):
    """Planes ⟨direction, u⟩ + offset = 0, across which the log posterior rises by `jump`."""

    directions: np.ndarray
    offsets: np.ndarray
    jumps: np.ndarray


class Flow(NamedTuple):
    parameters: Parameters
    edges: Edges | None

    @property
    def dimension(self) -> int:
        return self.parameters["affine"].shape[1]


def _skewed(x: Array, skew: Array, width: Array) -> tuple[Array, Array]:
    """width·sinh(asinh(x/width) − skew), and its slope. `skew` is given as its sinh.

    The opposite skew undoes it (Jones and Pewsey 2009).
    """
    root, cosh = jnp.sqrt(x**2 + width**2), jnp.sqrt(1 + skew**2)
    return cosh * x - skew * root, cosh - skew * x / root


def _bent(x: Array, skew: Array, sharp: Array, broad: Array) -> tuple[Array, Array]:
    """Its slope falls sharply at 0, and comes back to 1 on either side."""
    middle, first_slope = _skewed(x, -skew, broad)
    y, second_slope = _skewed(middle - skew * broad, skew, sharp)
    return y, first_slope * second_slope


class Ridge(AbstractBijection):
    """Moves u along one unit direction, by a bend of its own coordinate there."""

    shape: tuple[int, ...]
    cond_shape: ClassVar[None] = None
    direction: Array
    #: Where the bend is; its skew and two widths; and the affine map after it.
    numbers: Array

    def transform_and_log_det(self, x: Array, condition: None = None) -> tuple[Array, Array]:
        centre, skew, sharp, broad, scale, shift = self.numbers
        before = x @ self.direction
        bent, slope = _bent(before - centre, skew, sharp, broad)
        return x + (scale * bent + shift - before) * self.direction, jnp.log(scale * slope)

    def inverse_and_log_det(self, y: Array, condition: None = None) -> tuple[Array, Array]:
        centre, skew, sharp, broad, scale, shift = self.numbers
        after = y @ self.direction
        middle, second_slope = _skewed((after - shift) / scale, -skew, sharp)
        unbent, first_slope = _skewed(middle + skew * broad, skew, broad)
        log_det = jnp.log(first_slope * second_slope / scale)
        return y + (unbent + centre - after) * self.direction, log_det


def _ridge(direction: Array, offset: Array, jump: Array, free: Array) -> Ridge:
    """Its bend is standardised, so that only the last two of `free` move the variance and mean."""
    steepness, place, log_sharp, log_broad, log_scale, mean = free
    jump = _LARGEST_JUMP * jnp.tanh(jump / _LARGEST_JUMP)
    skew = jnp.sinh(steepness * jump / 2)
    # The bend is carried toward the likelier side, so it starts short of the edge.
    centre = -offset - skew / 2 + place * jump / 4
    sharp, broad = _SHARP_WIDTH * jnp.exp(log_sharp), _BROAD_WIDTH * jnp.exp(log_broad)
    values = _bent(_NODES - centre, skew, sharp, broad)[0]
    average = _NODE_WEIGHTS @ values
    variance = _NODE_WEIGHTS @ (values - average) ** 2 / (_NODE_WEIGHTS @ _NODES**2)
    pace = _AFFINE_PACE / 4 * jump * jnp.exp(-(offset**2) / 4)
    scale = jnp.exp(pace * log_scale) / jnp.sqrt(variance)
    numbers = jnp.stack([centre, skew, sharp, broad, scale, pace * mean - scale * average])
    return Ridge(direction.shape, direction, numbers)


def _ridges(edges: Edges, coefficients: Array) -> Scan:
    """All share one rule, of their turn and their offset. Each alone would learn mostly noise."""
    turns = jnp.linspace(-1, 1, len(edges.offsets))
    features = jnp.column_stack([jnp.ones_like(turns), turns, jnp.tanh(edges.offsets)])
    return Scan(eqx.filter_vmap(_ridge)(*edges, features @ coefficients))


class Tails(AbstractBijection):
    """Gives each coordinate its own skew and weight of tails, by the sinh-arcsinh map."""

    shape: tuple[int, ...]
    cond_shape: ClassVar[None] = None
    skew: Array
    log_power: Array

    def transform_and_log_det(self, x: Array, condition: None = None) -> tuple[Array, Array]:
        power = jnp.exp(self.log_power)
        stretched = jnp.sinh(power * jnp.arcsinh(x) + self.skew)
        y = (stretched - _MEAN_SKEW * jnp.sinh(self.skew)) / power**_SPREAD_BY_POWER
        return y, self._log_det(x, stretched)

    def inverse_and_log_det(self, y: Array, condition: None = None) -> tuple[Array, Array]:
        power = jnp.exp(self.log_power)
        stretched = y * power**_SPREAD_BY_POWER + _MEAN_SKEW * jnp.sinh(self.skew)
        x = jnp.sinh((jnp.arcsinh(stretched) - self.skew) / power)
        return x, -self._log_det(x, stretched)

    def _log_det(self, x: Array, stretched: Array) -> Array:
        log_slopes = (jnp.log1p(stretched**2) - jnp.log1p(x**2)) / 2
        return (log_slopes + (1 - _SPREAD_BY_POWER) * self.log_power).sum()


def _coupling(dimension: int, weights: list[Array]) -> Coupling:
    layer = Coupling(
        jax.random.key(0),  # its random weights are replaced
        transformer=Affine(),
        untransformed_dim=dimension // 2,
        dim=dimension,
        nn_width=_HIDDEN_UNITS,
        nn_depth=1,
        nn_activation=jnp.tanh,
    )
    inner, inner_bias, outer = weights
    pace = _AFFINE_PACE / np.sqrt(dimension)
    values = inner / np.sqrt(dimension // 2), inner_bias, pace * outer, jnp.zeros(len(outer))
    return eqx.tree_at(_weights_of, layer, values)


def _weights_of(layer: Coupling) -> tuple[Array, ...]:
    first, second = layer.conditioner.layers
    return first.weight, first.bias, second.weight, second.bias


def bijection(flow: Flow) -> Chain:
    """From standard normal noise to u."""
    parameters, dimension = flow.parameters, flow.dimension
    layers: list[AbstractBijection] = []
    for weights in parameters["couplings"]:
        layers += [_coupling(dimension, weights), Flip((dimension,))]
    if flow.edges is None:
        layers.append(Tails((dimension,), *_AFFINE_PACE * parameters["tails"]))
    shift, log_scale = _AFFINE_PACE * parameters["affine"]
    layers.append(Affine(shift, jnp.exp(log_scale)))
    if flow.edges is not None:
        layers.append(_ridges(flow.edges, parameters["ridges"]))
    return Chain(layers)


def untrained(
    dimension: int, couplings: int, edges: Edges | None, rng: np.random.Generator
) -> Flow:
    given = dimension // 2
    parameters: Parameters = {
        "affine": np.zeros((2, dimension)),
        "couplings": [
            [
                rng.standard_normal((_HIDDEN_UNITS, given)),
                rng.standard_normal(_HIDDEN_UNITS),
                np.zeros((2 * (dimension - given), _HIDDEN_UNITS)),
            ]
            for _ in range(couplings if given else 0)
        ],
    }
    shape = {"tails": np.zeros((2, dimension))} if edges is None else {"ridges": np.zeros((3, 6))}
    return Flow(parameters | shape, edges)


@jax.jit
def forward(flow: Flow, noise: Array) -> tuple[Array, Array]:
    """Each u, with its log density."""
    u, log_det = jax.vmap(bijection(flow).transform_and_log_det)(noise)
    return u, norm.logpdf(noise).sum(axis=1) - log_det


@jax.jit
def log_density(flow: Flow, u: Array) -> Array:
    noise, log_det = jax.vmap(bijection(flow).inverse_and_log_det)(u)
    return norm.logpdf(noise).sum(axis=1) + log_det
