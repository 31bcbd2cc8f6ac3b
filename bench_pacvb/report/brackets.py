"""Cells of a planted case against its bracket, which is a cell of its own."""

import numpy as np
import pandas as pd

from ..posteriors.alarms import LOWER_ESTIMATE, apart_from, is_from_truth

BRACKET = ("bracket_forward", "bracket_backward", "bracket_low", "bracket_high")
#: In nats. Estimates that are further apart give limits, but no value to measure errors from.
WIDEST_AGREEMENT = 2.0


def is_lower_estimate(table: pd.DataFrame) -> pd.Series:
    """For each cell, whether its run said that its log Z is by design too low."""
    column = f"diagnostic_{LOWER_ESTIMATE}"
    return table.reindex(columns=[column])[column] > 0


def with_brackets(table: pd.DataFrame) -> pd.DataFrame:
    """Where there is no other truth, it is the midpoint of the two estimates."""
    bracket = table[list(BRACKET)].groupby(table["instance"]).transform("first")
    forward, backward, low, high = (bracket[name] for name in BRACKET)
    estimate = table["log_z"].fillna(-table["free_energy"])  # VB's lower bound on log Z
    gap = (backward - forward).abs()
    is_used = (gap <= WIDEST_AGREEMENT) & table["true_log_z"].isna() & estimate.notna()
    # Two noisy estimates may meet by luck, so the case's other seeds have a say in the error.
    squares = gap.where(is_used).groupby([table["case"], table["instance"]]).first() ** 2
    usual_gap = table["case"].map(squares.groupby("case").mean()) ** 0.5
    middle = ((forward + backward) / 2).where(is_used)
    # The nearest value that the bracket makes likely or, if its estimates disagree, possible.
    nearest = estimate.clip(np.minimum(forward, backward), np.maximum(forward, backward))
    beyond = estimate - estimate.clip(np.minimum(low, high), np.maximum(low, high))
    alarms = [
        (*own, *apart_from(log_z, trusted, "the bracket"))
        for own, log_z, trusted in zip(
            table["alarms"], table["log_z"], nearest.where(is_used), strict=True
        )
    ]
    is_flagged = table["alarms"].map(lambda own: not all(map(is_from_truth, own))).astype(bool)
    return table.assign(
        **bracket,
        beyond_bracket=beyond.where(low.notna()),
        true_log_z=table["true_log_z"].fillna(middle),
        true_log_z_se=table["true_log_z_se"].fillna(np.maximum(gap, usual_gap).where(is_used) / 2),
        log_z_error=table["log_z_error"].fillna(estimate - middle),
        has_own_alarm=is_flagged | is_lower_estimate(table),  # either warns of a wrong log Z
        alarms=alarms,
    )
