"""What the risk and a new process cost."""

from collections.abc import Iterator

import pandas as pd

from ..intervals import paired_ratio
from .judging import (
    Target,
    at_least,
    at_most,
    finished_methods,
    largest,
    on_design,
)


def risk_target(table: pd.DataFrame) -> Target:
    rates = finished_methods(on_design(table, "dna"), "risk-rate")
    share = paired_ratio(rates[0]["risk_gflops"], rates[0]["product_gflops"]) if rates else None
    return at_least(
        "Zero-one risk on dna (two-class linear): share of the float32 product rate", 0.6, share
    )


def process_targets(table: pd.DataFrame) -> Iterator[Target]:
    what = "XLA compilations in a second process"
    if traced := largest(table, "second_trace_seconds"):
        what += f" ({table['first_compilations'].max():g} in the first; tracing {traced} s)"
    yield at_most(what, 0, largest(table, "second_compilations"))
    loaded = largest(table, "import_jax_modules", "help_jax_modules")
    yield at_most("Modules of JAX loaded by the import or by --help", 0, loaded)
