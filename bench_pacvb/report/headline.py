"""The tables across cases that a report opens with."""

import math
from collections.abc import Iterator

import pandas as pd

from ..runner.suite import Suite
from .rates import rates
from .summary import Grid, Row

# Keeps a table within a terminal's width.
_MOST_COLUMNS = 3


def headline_grids(table: pd.DataFrame, suite: Suite | None) -> Iterator[Grid]:
    done = table[table["status"] == "ok"]
    for score in suite.headline if suite else ():
        assert suite is not None
        caption = f"{score}: mean ± standard deviation over seeds"
        if sources := [each.source for each in suite.published if each.score == score]:
            caption += f". In brackets: {'; '.join(sources)}"
        if score in done and done[score].notna().any():
            yield from _by_case(done[done[score].notna()], score, caption)
        else:
            yield Grid(f"{score}: no cell has this score", [], [])
    if fitted := list(rates(done)):
        cases = list(dict.fromkeys(rate.case for rate in fitted))
        rows: dict[str, Row] = {}
        for rate in fitted:
            empty = Row(rate.method, rate.family, False, ["–"] * len(cases))
            values = rows.setdefault(rate.method, empty).values
            values[cases.index(rate.case)] = f"{rate.slope:.2f} ± {rate.slope_error:.2f}"
        caption = "Slope of log excess risk on log n, ± its standard error"
        yield Grid(caption, cases, list(rows.values()))


def _by_case(cells: pd.DataFrame, score: str, caption: str) -> Iterator[Grid]:
    cases = list(cells["case"].unique())
    for start in range(0, len(cases), _MOST_COLUMNS):
        shown = cases[start : start + _MOST_COLUMNS]
        rows = [
            Row(
                method,
                own["family"].iloc[0],
                any(own["alarms"]),
                [_entry(own[own["case"] == case], score) for case in shown],
            )
            for method, own in cells[cells["case"].isin(shown)].groupby("method", sort=False)
        ]
        headings = [case.partition(" on ")[2] for case in shown]
        yield Grid(f"{score}, continued" if start else caption, headings, rows)


def _entry(cells: pd.DataFrame, score: str) -> str:
    if cells.empty:
        return "–"
    values = cells[score]
    is_bound = score.startswith("bound_") and score != "bound_minus_test_risk"
    if is_bound and values.mean() >= 1:
        return "vacuous"
    is_estimate = is_bound and score != "bound_holdout" and "estimated" in set(cells["kl_status"])
    digits = 3 if abs(values.mean()) < 10 else 1
    text = "~" * is_estimate + f"{values.mean():.{digits}f}"
    if len(values) > 1:
        text += f" ± {values.std():.{digits}f}"
    published = cells.iloc[0].get(f"published_{score}", math.nan)
    return text if math.isnan(published) else f"{text} [{published:.3f}]"
