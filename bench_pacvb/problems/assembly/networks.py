"""The mean loss of a `Network` or a `Function`."""

from itertools import accumulate, pairwise

import numpy as np

from ..._support.placement import host_is_the_device
from ...core.capabilities import Differentiable, FastOnHost, Steering
from ...core.network_capabilities import Layered, RoughRisk
from ...distributions.normal import Normal
from ...models.function import Function
from ...models.network import Network
from .dense_network import HostRisk, HostSteering, has_host_kernel
from .mean_loss import MeanLoss
from .sharded_risk import ShardedRisk

# Rows times coordinates. Below it, XLA does better, with many particles at once.
_LEAST_WORK_ON_HOST = 20_000


class NetworkLoss(MeanLoss):
    model: Network | Function
    steers_in_float32 = True

    def withholds(self, capability: object) -> str | None:
        if capability is not FastOnHost:
            return super().withholds(Differentiable if capability is Layered else capability)
        if not has_host_kernel(self):
            return "the host's kernel is for a dense network's cross-entropy or squared loss"
        if self.size * self.dimension < _LEAST_WORK_ON_HOST or not host_is_the_device():
            return "compiled code is faster here"
        return None

    def host_steering(self, whitening: Normal) -> Steering:
        return HostSteering(HostRisk(self), whitening)

    def rough_risk(self, count: int) -> RoughRisk:
        return ShardedRisk(self, count) if self.withholds(FastOnHost) else HostRisk(self)

    def layer_slices(self) -> list[slice]:
        if isinstance(self.model, Function):
            sizes = [int(np.prod(shape)) for shape in self.model.shapes]
        else:
            shapes = self.model._shapes(self.columns)
            sizes = [size for inputs, units in shapes for size in (units * inputs, units)]
        return [
            slice(start, end) for start, end in pairwise([0, *accumulate(sizes)]) if start < end
        ]
