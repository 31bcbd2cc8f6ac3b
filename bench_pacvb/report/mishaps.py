"""The cells that did not finish, with their reasons."""

import re

import pandas as pd

from .grid import Grid, Row
from .machines import once
from .naming import case_groups, row_labels


def pattern_of(message: str) -> str:
    """Messages that differ only in their measurements say the same."""
    return re.sub(r"\d+\.\d+", "", message)


def mishap_grid(table: pd.DataFrame) -> Grid:
    table = once(table)
    cases = case_groups(table[table["status"] != "ok"])
    labels, shared = row_labels(list(cases))
    rows = []
    for label, cells in zip(labels, cases.values(), strict=True):
        for _, own in cells.groupby(["status", cells["reason"].map(pattern_of)], sort=False):
            methods, first = ", ".join(own["method"].unique()), own.iloc[0]
            rows.append(Row(label, [methods, first["status"], first["reason"], str(len(own))]))
    headings = ["backends", "status", "reason", "cells"]
    return Grid(f"Cells that did not finish.{shared}", headings, rows, "case", text_columns=3)
