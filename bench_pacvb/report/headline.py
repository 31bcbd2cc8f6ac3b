"""The tables across cases that a suite's part of the report opens with."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from ..runner.suite import Suite
from .best import Entry, best_of, bold_means
from .grid import Grid, Row
from .holdout import holdout_grids
from .machines import by_machine, is_timing, once
from .naming import case_groups, row_labels
from .over_seeds import MEAN, OF_A_DRAW, finished, marked, statistic_of, summarised, with_alarm
from .planted import planted_grids
from .rates import slope_grids
from .score_names import bounds_on_a_draw, heading_of, is_users
from .speed.tables import speed_grids
from .starts import start_grids
from .verdicts import Verdict
from .wording import verdict_grid


def opening_grids(
    table: pd.DataFrame, every_fit: pd.DataFrame, suite: Suite, verdicts: Sequence[Verdict]
) -> Iterator[Grid]:
    """`every_fit` is the table with its repeats."""
    if verdicts:
        yield verdict_grid(verdicts)
    if suite.speed_targets:
        for machine, cells in by_machine(table, table):
            yield from speed_grids(cells, machine)
    yield from start_grids(table)
    yield from planted_grids(every_fit)
    yield from _score_grids(table, suite)
    yield from holdout_grids(table)
    if suite.figures is None or "rates" in suite.figures:
        yield from slope_grids(table)


def _score_grids(table: pd.DataFrame, suite: Suite) -> Iterator[Grid]:
    done = finished(table.assign(seeds=table.groupby("case")["seed"].transform("nunique")))
    for score in suite.headline:
        if score not in done or done[score].isna().all():
            yield Grid(f"{score}: no cell has this score.", [], [], name=score)
            continue
        entries = f"{statistic_of(score).name} over seeds, and their range."
        if statistic_of(score) is MEAN:
            entries = "mean ± standard deviation over seeds."
        if sources := [each.source for each in suite.published if each.score == score]:
            entries += f" In brackets: {'; '.join(sources)}."
        known = done.dropna(subset=score)
        for machine, cells in by_machine(known, table) if is_timing(score) else [("", once(known))]:
            caption = f"The {heading_of(score)}{machine}: {entries}"
            name = f"users_{score}" if is_users(score) else score  # a CSV has no caption
            yield _by_case(cells, score, caption, name + machine)


def _by_case(cells: pd.DataFrame, score: str, caption: str, name: str) -> Grid:
    """The longer side runs down the page. Methods are compared within a case."""
    cases = case_groups(cells)
    labels, shared = row_labels(list(cases))
    families = cells.groupby("method", sort=False)["family"].first()
    by_case, judged = [], []
    for label, case in zip(labels, cases.values(), strict=True):
        methods = [case[case["method"] == method] for method in families.index]
        entries = [Entry(own, _style(own, score), case["seeds"].iloc[0]) for own in methods]
        best = best_of(score, entries)
        by_case.append(Row(label, [_text(own, score) for own in methods], best=best.places))
        judged.append((score, best))
    note = OF_A_DRAW if score == "test_risk" or bounds_on_a_draw([score]) else ""
    grid = partial(Grid, caption + shared, name=name, note=note)
    if len(cases) >= len(families):
        return grid(list(families.index), by_case, "case", bold_means=bold_means(judged, "row"))
    by_method = [
        Row(
            str(method),
            [case.values[line] for case in by_case],
            family,
            best=frozenset(place for place, case in enumerate(by_case) if line in case.best),
        )
        for line, (method, family) in enumerate(families.items())
    ]
    return grid(labels, by_method, bold_means=bold_means(judged, "column"))


def _style(cells: pd.DataFrame, score: str) -> str:
    return "z.3f" if abs(summarised(cells, score)) < 10 else "z.1f"


def _text(cells: pd.DataFrame, score: str) -> str:
    if cells.empty:
        return "–"
    values, style = cells[score], _style(cells, score)
    spread = f" ± {values.std():{style}}"
    if statistic_of(score) is not MEAN:
        spread = f" ({values.min():{style}} to {values.max():{style}})"
    text = marked(cells, score, style, cells["seeds"].iloc[0], spread if len(values) > 1 else "")
    if pd.notna(published := cells.iloc[0].get(f"published_{score}")):
        text += f" [{published:.3f}]"
    return with_alarm(text, cells)
