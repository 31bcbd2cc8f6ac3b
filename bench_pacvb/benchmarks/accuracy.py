"""Each backend's error in log Z, on cases where log Z is known."""

import bench_pacvb as bp

from .cases import REFERENCES, OnPairs, Refusals, reference, training_problem
from .common import checked, installed, skipping_refusals, with_unit
from .history import keeping_history


@keeping_history
class LogZ(OnPairs):
    """|free energy + log Z|: a sampler's error, or the VB gap."""

    params = (REFERENCES, installed("backends"))
    param_names = ("reference", "backend")

    @with_unit("nats")
    def track_log_z_error(self, refusals: Refusals, name: str, backend: str) -> float:
        with skipping_refusals():
            free_energy = bp.fit(training_problem(name), backend).free_energy
        log_z = reference(name).log_z
        assert log_z is not None
        return abs(checked(free_energy) + log_z)
