"""An asv plug-in that chooses what a run measures when `--bench` is not given.

Each pair of a case and a backend costs a process and a compilation, and one that is not chosen
costs nothing. The benchmarks keep all their parameters, so `--bench` can choose any of them.
"""

import re
from importlib.metadata import entry_points
from typing import Any

#: Each problem and each family of backends. Their time, test risk and bound are measured.
FITS = [
    ("classification", "smc"),
    ("classification", "coordinate"),
    ("classification", "mala"),
    ("classification", "vb-full"),
    ("ranking", "vb-diagonal"),
    ("regression", "smc"),
    ("factorization", "vb-cavi"),
    ("aggregation", "exact"),
    ("online", "svb"),
]
#: Each model but the linear one, which those above have.
MODELS = [
    ("classification/many-classes", "vb-diagonal"),
    ("classification/kernel", "smc"),
    ("classification/network", "smc"),
    ("classification/function", "vb-diagonal"),
    ("regression/single-index", "vb-diagonal"),
]
_OTHERS = [
    "fits.Fit.peakmem_fit('classification', 'vb-full')",
    "accuracy.LogZ.track_log_z_error('credit/classification/zero-one', 'smc')",
    "accuracy.LogZ.track_log_z_error('credit/classification/zero-one', 'vb-full')",
    "speed.Speed.track_jax_modules_at_start_up",
]


def default_patterns() -> list[str]:
    """Regular expressions, as `--bench` takes them. Installed plug-ins are added to the pairs."""
    pairs = [("Fit", *pair) for pair in FITS] + [("Models", *pair) for pair in MODELS]
    names = [
        f"fits.{kind}.{measure}({case!r}, {backend!r})"
        for kind, case, backend in pairs
        for measure in ("time_fit", "track_test_risk", "track_bound")
    ]
    patterns = [f"^{re.escape(name)}$" for name in [*names, *_OTHERS]]
    patterns += [rf", {re.escape(repr(backend))}\)$" for backend in _plug_ins("backends")]
    backends = "|".join(re.escape(repr(backend)) for _, backend in FITS)
    patterns += [rf"\({re.escape(repr(name))}, ({backends})\)$" for name in _plug_ins("problems")]
    return patterns


def _plug_ins(kind: str) -> list[str]:
    points = entry_points(group=f"bench_pacvb.{kind}")
    return [point.name for point in points if point.dist and point.dist.name != "bench-pacvb"]


def setup() -> None:
    from asv import runner
    from asv.commands.run import Run

    run, formatted = Run.run, runner.format_benchmark_result

    def without_absent_pairs(results: Any, benchmark: Any) -> tuple[str | None, str | None]:
        """asv would print a row of n/a for each of the hundreds that were not chosen."""
        summary, table = formatted(results, benchmark)
        return summary, table and re.sub(r"(?m)^ *\S+ +[a-z][\w-]* +n/a *\n", "", table)

    def run_default(*arguments: Any, bench: list[str] | None = None, **options: Any) -> Any:
        if not bench:
            runner.format_benchmark_result = without_absent_pairs
        return run(*arguments, bench=bench or default_patterns(), **options)

    Run.run = staticmethod(run_default)  # asv offers no hook. `asv continuous` calls this too
