"""Memory on large problems, and how the time of an iteration grows."""

from collections.abc import Iterator

import pandas as pd

from ..intervals import ratio_of
from .judging import Target, at_most, finished_methods, largest, with_settings

_LARGE_EXAMPLES = {"classification": 1_000_000, "ranking": 100_000, "factorization": 1_000_000}
_SIZE_TARGETS: tuple[tuple[str, str, dict[str, str], str], ...] = (
    ("classification", "vb-diagonal", {}, "evaluations"),
    ("ranking", "vb-sgd", {}, "steps"),
    ("ranking", "smc", {"kernel": "steered"}, "stages"),
    ("ranking", "smc", {"kernel": "pcn"}, "stages"),
    ("factorization", "vb-cavi", {}, "sweeps"),
    ("factorization", "gibbs", {}, "sweeps"),
)


def _seconds_per_iteration(methods: list[pd.DataFrame], count: str) -> pd.Series | None:
    """From two lengths of run, their difference, which leaves out the start and the pilot."""
    runs = [own.set_index("seed")[["wall_time", f"diagnostic_{count}"]] for own in methods]
    if not runs:
        return None
    seconds, iterations = (runs[-1] - runs[0] if len(runs) > 1 else runs[0]).T.to_numpy()
    return pd.Series(seconds / iterations) if (seconds / iterations > 0).all() else None


def size_targets(table: pd.DataFrame) -> Iterator[Target]:
    for problem, backend, settings, count in _SIZE_TARGETS:
        examples = _LARGE_EXAMPLES[problem]
        cells = table[(table["problem"] == problem) & (table["backend"] == backend)]
        cells = with_settings(cells, **settings)
        cells = cells[cells["dimension"] == 50] if problem == "classification" else cells
        small = finished_methods(cells[cells["examples"] == examples // 10], backend)
        fast = _seconds_per_iteration(small, count)
        cases = [own for _, own in cells[cells["examples"] == examples].groupby("dimension")]
        if problem == "factorization":
            cases = cases[:1]  # of the same density; with tenfold sides it outgrows the cache
        what = ", ".join([backend, *settings.values(), problem, f"n = {examples:,}"])
        if not cases:
            yield at_most(f"{what}: peak GB", 2, None)
        for large in cases:
            where = f"{what}, d = {large['dimension'].iloc[0]:,.0f}"
            yield at_most(f"{where}: peak GB", 2, largest(large, "peak_memory"), large)
            slow = _seconds_per_iteration(finished_methods(large, backend), count)
            growth = None if slow is None or fast is None else ratio_of(slow, fast)
            where += ": time an iteration, over that for a tenth of the rows"
            yield at_most(where, 15 if problem == "ranking" else 12, growth, large, *small)
