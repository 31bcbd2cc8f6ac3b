"""A network's risk and gradient in float32, shared out among the devices that JAX sees."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._support.numerics import Array, padded
from ..._support.tracing import Traceable
from .mean_loss import MeanLoss

_MOST_CELLS_AT_ONCE = 2**22
_AXIS = "devices"
_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(_AXIS)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), (_AXIS,))


class ShardedRisk(Traceable):
    """For `count` θ at a time. Each device has some of those if it can, and else some of the rows.

    It takes its rows in blocks, so that the temporaries of a gradient stay small.
    """

    def __init__(self, mean_loss: MeanLoss, count: int) -> None:
        mesh, size = _mesh(), mean_loss.size
        self.splits_rows = count % mesh.size != 0
        owners = mesh.size if self.splits_rows else 1
        longest = max(1, _MOST_CELLS_AT_ONCE // mean_loss.model.cells_per_row)
        blocks = owners * -(-size // (owners * longest))
        rows = blocks * -(-size // blocks)

        def placed(table: np.ndarray) -> Array:
            in_blocks = table.reshape(blocks, -1, *table.shape[1:])
            layout = _SPLIT if self.splits_rows else _WHOLE
            return jax.device_put(in_blocks, NamedSharding(mesh, layout))

        shares = np.full(size, 1 / size) if mean_loss.shares is None else mean_loss.shares
        self.inputs = placed(padded(mean_loss.inputs.astype(np.float32), rows))
        self.targets = placed(padded(mean_loss.targets, rows))
        self.shares = placed(np.pad(shares, (0, rows - size)))
        self.parts = jax.device_put(_with_one_row(mean_loss), NamedSharding(mesh, _WHOLE))

    def __call__(self, theta: Array) -> tuple[Array, Array]:
        def on_device(parts: MeanLoss, theta: Array, tables: tuple[Array, ...]) -> Array:
            sums = jax.lax.map(lambda one: _over_blocks(parts, one, tables), theta)
            return jax.lax.psum(sums, _AXIS) if self.splits_rows else sums

        of_theta, of_rows = (_WHOLE, _SPLIT) if self.splits_rows else (_SPLIT, _WHOLE)
        layouts = {"in_specs": (_WHOLE, of_theta, of_rows), "out_specs": of_theta}
        shared = jax.shard_map(on_device, mesh=_mesh(), check_vma=False, **layouts)  # type: ignore[call-overload]
        return shared(self.parts, theta, (self.inputs, self.targets, self.shares))


def _with_one_row(mean_loss: MeanLoss) -> MeanLoss:
    """It brings the model and the loss, and keys compiled code by a fresh trace of a user's."""
    parts = copy.copy(mean_loss)
    parts.inputs, parts.targets, parts.shares = parts.inputs[:1], parts.targets[:1], None
    if parts.loss.task == "numbers":
        parts.centre = np.float64(parts.centre)  # unlike a float, it promotes the scores
    return parts


def _over_blocks(parts: MeanLoss, theta: Array, tables: tuple[Array, ...]) -> tuple[Array, Array]:
    def risk(theta: Array, inputs: Array, targets: Array, shares: Array) -> Array:
        scores = parts.centre + parts.model.scores(theta[None].astype(np.float32), inputs)
        return parts.loss.value(scores, targets)[0] @ shares

    def add(sums: tuple[Array, Array], block: tuple[Array, ...]) -> tuple[Array, None]:
        return jax.tree.map(jnp.add, sums, jax.value_and_grad(risk)(theta, *block)), None

    return jax.lax.scan(add, (jnp.zeros(()), jnp.zeros_like(theta)), tables)[0]
