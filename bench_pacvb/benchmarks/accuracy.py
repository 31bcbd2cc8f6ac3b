"""Each backend's error in log Z, on cases where log Z is known."""

import itertools
from typing import Any

import bench_pacvb as bp
from bench_pacvb.core.errors import Unsupported

from .common import installed, tracked_value, with_unit

Outcomes = dict[tuple[str, str], dict[str, Any]]
_REFERENCES = [
    "credit/classification/zero-one",
    "plane/ranking/hinge",
    "two-columns/factorization/squared",
]


def _outcome(name: str, backend: str) -> dict[str, Any]:
    from bench_pacvb.references import references

    reference = references()[name]
    assert reference.log_z is not None
    try:
        free_energy = bp.fit(reference.build(), backend).free_energy
    except Exception as error:  # one broken plug-in must not cost the others' values
        status = "skipped" if isinstance(error, Unsupported) else "failed"
        return {"status": status, "reason": str(error), "metrics": {}}
    metrics = {} if free_energy is None else {"error": abs(free_energy + reference.log_z)}
    return {"status": "ok", "reason": "no reliable estimate of log Z", "metrics": metrics}


class LogZ:
    """|free energy + log Z|: a sampler's error, or the VB gap."""

    params = (_REFERENCES, installed("backends"))
    param_names = ("reference", "backend")

    def setup_cache(self) -> Outcomes:
        return {pair: _outcome(*pair) for pair in itertools.product(*self.params)}

    @with_unit("nats")
    def track_log_z_error(self, outcomes: Outcomes, name: str, backend: str) -> float:
        return tracked_value(outcomes[name, backend], "error")
