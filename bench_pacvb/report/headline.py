"""The tables across cases that a suite's part of the report opens with."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from ..runner.suite import Suite
from .grid import Grid, Row
from .machines import by_machine, is_timing, once
from .naming import case_groups, row_labels
from .over_seeds import MEAN, has_alarm, marked, statistic_of, summarised
from .rates import rates
from .score_names import heading_of, is_users
from .speed.tables import speed_grids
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
            caption = f"{heading_of(score)}{machine}: {_described(score)}.{brackets}"
            name = f"users_{score}" if is_users(score) else score  # a CSV has no caption
            yield _by_case(cells, score, caption, name + machine)


def _described(score: str) -> str:
    statistic = statistic_of(score)
    if statistic is MEAN:
        return "mean ± standard deviation over seeds"
    return f"{statistic.name} over seeds, and their range"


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
    style = "z.3f" if abs(summarised(cells, score)) < 10 else "z.1f"
    spread = f" ± {values.std():{style}}"
    if statistic_of(score) is not MEAN:
        spread = f" ({values.min():{style}} to {values.max():{style}})"
    text = marked(cells, score, style, cells["seeds"].iloc[0], spread * (len(values) > 1))
    if not math.isnan(published := cells.iloc[0].get(f"published_{score}", math.nan)):
        text += f" [{published:.3f}]"
    return text + " !" * has_alarm(cells)


def _slope_grids(table: pd.DataFrame) -> Iterator[Grid]:
    if not (fitted := list(rates(table))):
        return
    cases = list(dict.fromkeys(rate.case for rate in fitted))
    labels, shared = row_labels(cases)
    rows: dict[str, Row] = {}
    for rate in fitted:
        empty = Row(rate.method, rate.family, False, ["–"] * len(cases))
        values = rows.setdefault(rate.method, empty).values
        slope = f"{rate.slope:.2f} ± {rate.slope_error:.2f}"
        values[cases.index(rate.case)] = slope + " !" * bool(rate.has_alarm.any())
    caption = f"Slope of log excess risk on log n, ± its standard error.{shared}"
    yield Grid(caption, labels, list(rows.values()), name="slopes")
