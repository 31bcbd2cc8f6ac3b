"""The cheaper of the speed suite's measurements. For each, as asv expects, less is better."""

from typing import Any

import bench_pacvb as bp

from .cases import reference
from .common import ignore_compiled_code_on_disk, with_unit
from .history import keeping_history

_SEEDS = 10


def _reference(design: str) -> Any:
    return reference(f"{design}/classification/zero-one")


def _log_z_cost(design: str, backend: str, **settings: Any) -> float:
    from bench_pacvb.runner.timing import timed

    truth = _reference(design)
    problem, squares = truth.build(), 0.0
    with timed() as timing:
        for seed in range(_SEEDS):
            free_energy = bp.fit(problem, backend, seed=seed, **settings).free_energy
            squares += (free_energy + truth.log_z) ** 2
    return squares * timing.cpu / _SEEDS**2


@keeping_history
class Speed:
    @with_unit("share")
    def track_smc_cost_over_blackjax_on_breast(self) -> float:
        peer = _log_z_cost("breast", "smc-blackjax", precision="float32", start="vb")
        return _log_z_cost("breast", "smc") / peer

    @with_unit("nats² × seconds")
    def track_smc_cost_on_credit(self) -> float:
        return _log_z_cost("credit", "smc")

    @with_unit("seconds")
    def track_seconds_per_effective_sample_on_credit(self) -> float:
        from bench_pacvb.runner.timing import timed

        problem = _reference("credit").build()
        with timed() as timing:
            chains: Any = bp.fit(problem, "coordinate")
        return timing.wall / chains.smallest_ess()

    @with_unit("ratio")
    def track_product_rate_over_risk_rate_on_dna(self) -> float:
        from bench_pacvb.runner.probes import risk_rate

        rates = risk_rate(_reference("dna").build(), 0)
        return rates["product_gflops"] / rates["risk_gflops"]

    @with_unit("share")
    def track_vb_full_time_over_lbfgs_on_dna(self) -> float:
        from bench_pacvb.runner.probes import lbfgs_race

        race = lbfgs_race(_reference("dna").build(), 0)
        return race["full_seconds"] / race["full_peer_seconds"]

    @with_unit("modules")
    def track_jax_modules_at_start_up(self) -> float:
        from bench_pacvb.runner.probes import start_up

        counts = start_up(None, 0)
        return counts["import_jax_modules"] + counts["help_jax_modules"]

    def peakmem_vb_diagonal_on_a_million_rows(self) -> None:
        from bench_pacvb.data.synthetic import linear

        data = linear(rows=1_000_000, features=50, blur=1.0)
        problem = bp.problem("classification", data.inputs, data.labels, lam=10_000)
        bp.fit(problem, "vb-diagonal", tolerance=0.01)

    peakmem_vb_diagonal_on_a_million_rows.setup = ignore_compiled_code_on_disk  # type: ignore[attr-defined]
