"""The tables across cases that a suite's part of the report opens with."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from ..runner.suite import Suite
from ..speed.tables import speed_grids
from .comparisons import gap_mark
from .grid import Grid, Row
from .machines import by_machine, is_timing, once
from .naming import case_groups, row_labels
from .rates import rates
from .verdicts import Verdict
from .wording import verdict_grid


def opening_grids(
    table: pd.DataFrame, suite: Suite | None, verdicts: Sequence[Verdict]
) -> Iterator[Grid]:
    if verdicts:
        yield verdict_grid(verdicts)
    if suite is not None and suite.speed_targets:
        for machine, cells in by_machine(table, table):
            yield from speed_grids(cells, machine)
    if suite is not None:
        yield from _score_grids(table, suite)
    if suite is None or suite.figures is None or "rates" in suite.figures:
        yield from _slope_grids(table)


def _score_grids(table: pd.DataFrame, suite: Suite) -> Iterator[Grid]:
    seeds = table.groupby("case")["seed"].transform("nunique")
    done = table.assign(seeds=seeds)[table["status"] == "ok"]
    for score in suite.headline:
        if score not in done or done[score].isna().all():
            yield Grid(f"{score}: no cell has this score.", [], [], name=score)
            continue
        sources = [each.source for each in suite.published if each.score == score]
        brackets = f" In brackets: {'; '.join(sources)}." * bool(sources)
        known = done[done[score].notna()]
        for machine, cells in by_machine(known, table) if is_timing(score) else [("", once(known))]:
            caption = f"{score}{machine}: mean ± standard deviation over seeds.{brackets}"
            yield _by_case(cells, score, caption, score + machine)


def _by_case(cells: pd.DataFrame, score: str, caption: str, name: str) -> Grid:
    """The longer side runs down the page."""
    cases = dict(case_groups(cells))
    labels, shared = row_labels(list(cases))
    methods = cells.drop_duplicates("method").set_index("method")["family"]
    entries = [
        [_entry(case[case["method"] == method], score) for method in methods.index]
        for case in cases.values()
    ]
    if len(cases) >= len(methods):
        rows = [Row(label, "", False, own) for label, own in zip(labels, entries, strict=True)]
        return Grid(caption + shared, list(methods.index), rows, "case", name)
    columns = zip(methods.items(), zip(*entries, strict=True), strict=True)
    rows = [Row(method, family, False, list(own)) for (method, family), own in columns]
    return Grid(caption + shared, labels, rows, name=name)


def _entry(cells: pd.DataFrame, score: str) -> str:
    if cells.empty:
        return "–"
    values = cells[score]
    is_bound = score.startswith("bound_") and score != "bound_minus_test_risk"
    if is_bound and values.mean() >= 1:
        return "vacuous"
    needs_kl = score in ("kl", "free_energy") or score.startswith("bound_")
    is_estimate = needs_kl and score != "bound_holdout" and "estimated" in set(cells["kl_status"])
    digits = 3 if abs(values.mean()) < 10 else 1
    mark = gap_mark(cells["vb_gap_source"]) if score == "vb_gap" else "~" * is_estimate
    text = f"{mark}{values.mean():.{digits}f}"
    if len(values) > 1:
        text += f" ± {values.std():.{digits}f}"
    text += "*" * int(len(values) < cells["seeds"].iloc[0])
    if not math.isnan(published := cells.iloc[0].get(f"published_{score}", math.nan)):
        text += f" [{published:.3f}]"
    return text + " !" * any(cells["alarms"])


def _slope_grids(table: pd.DataFrame) -> Iterator[Grid]:
    if not (fitted := list(rates(table))):
        return
    cases = list(dict.fromkeys(rate.case for rate in fitted))
    labels, shared = row_labels(cases)
    rows: dict[str, Row] = {}
    for rate in fitted:
        empty = Row(rate.method, rate.family, False, ["–"] * len(cases))
        values = rows.setdefault(rate.method, empty).values
        values[cases.index(rate.case)] = f"{rate.slope:.2f} ± {rate.slope_error:.2f}"
    caption = f"Slope of log excess risk on log n, ± its standard error.{shared}"
    yield Grid(caption, labels, list(rows.values()), name="slopes")
