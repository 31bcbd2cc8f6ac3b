"""What the risk and a new process cost."""

from collections.abc import Iterator

import pandas as pd

from .judging import Target, at_least, at_most, largest, on_design, share_of_product_rate


def risk_target(table: pd.DataFrame) -> Target:
    what = "Zero-one risk on dna (two-class linear): share of the float32 product rate"
    share = share_of_product_rate(on_design(table, "dna"), "risk-rate", "risk_gflops")
    return at_least(what, 0.6, share)


def process_targets(table: pd.DataFrame) -> Iterator[Target]:
    what = "XLA compilations in a second process"
    if traced := largest(table, "second_trace_seconds"):
        what += f" ({table['first_compilations'].max():g} in the first; tracing {traced} s)"
    yield at_most(what, 0, largest(table, "second_compilations"))
    loaded = largest(table, "import_jax_modules", "help_jax_modules")
    yield at_most("Modules of JAX loaded by the import or by --help", 0, loaded)
