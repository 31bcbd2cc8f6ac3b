"""The speed targets, judged from the cells of the speed suite on one machine."""

import pandas as pd

from .chains import chain_target
from .footprints import footprint_targets
from .gaussian_fits import advi_targets, lbfgs_targets
from .judging import Target
from .log_z import log_z_targets
from .networks import network_targets
from .overheads import process_targets, risk_target
from .sizes import size_targets
from .smc_times import many_rows_target, match_targets
from .two_cores import two_core_targets


def targets(table: pd.DataFrame) -> list[Target]:
    return [
        *log_z_targets(table),
        chain_target(table),
        risk_target(table),
        *lbfgs_targets(table),
        *advi_targets(table),
        *process_targets(table),
        *size_targets(table),
        *footprint_targets(table),
        *network_targets(table),
        *two_core_targets(table),
        *match_targets(table),
        many_rows_target(table),
    ]
