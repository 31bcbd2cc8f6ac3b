"""Each certificate beside the holdout bound from the same rows."""

from collections.abc import Iterator

import pandas as pd

from ..runner.cell import HOLDOUT
from .grid import Grid, Row
from .intervals import mean_interval
from .machines import once
from .naming import case_groups, row_labels
from .over_seeds import OF_A_DRAW, finished, marked, with_alarm

_KINDS = {
    "PAC-Bayes": ("bound_kl", "bound_catoni"),
    "progressive": ("bound_progressive",),
}
# The two bounds come first, so that a table which is split to fit a column keeps them together.
_HEADINGS = [
    *("kind", "certificate", "holdout", "difference"),
    *("test risk", "holdout's test risk", "difference in test risk", "lowest certificate by"),
]
_CAPTION = (
    "Certificates against the holdout from the same rows, which fits 70% of them and bounds its "
    "mean on the others. Above zero the holdout does better. A difference has a 95% interval over "
    "splits, which says nothing of other data. Each bound holds by itself: to keep the lower of "
    "two, halve ε."
)
_BOLD = "Bold marks the lower of the two bounds in a row, with no test of significance."
_OTHER_SHARES = "lowest holdout at another share / its test risk"


def holdout_grids(table: pd.DataFrame) -> list[Grid]:
    """One table, or none if no certificate has a holdout beside it."""
    cases = case_groups(once(finished(table)))
    labels, shared = row_labels(list(cases))
    rows = [
        Row(label, [*values, _at_another_share(cells)], best=_lower_bounds(values))
        for label, cells in zip(labels, cases.values(), strict=True)
        for values in _comparisons(cells)
    ]
    headings = [*_HEADINGS, _OTHER_SHARES]
    if all(row.values[-1] == "–" for row in rows):
        headings, rows = _HEADINGS, [row._replace(values=row.values[:-1]) for row in rows]
    grid = Grid(_CAPTION + shared, headings, rows, "case", "holdout", 1, OF_A_DRAW, _BOLD)
    return [grid] if rows else []


def _lower_bounds(values: list[str]) -> frozenset[int]:
    """The two are of the same splits, so neither gains from a seed that is missing."""
    places = map(_HEADINGS.index, ("certificate", "holdout"))
    bounds = {
        place: float(values[place].rstrip("†*"))
        for place in places
        if not values[place].startswith(("vacuous", "~"))
    }
    return frozenset(place for place in bounds if bounds[place] == min(bounds.values()))


def _comparisons(case: pd.DataFrame) -> Iterator[list[str]]:
    seeds = case["seed"].nunique()
    beside = case[case["same_rows_bound"].notna() & (case["bound_status"] == "certified")]
    for kind, scores in _KINDS.items():
        means = beside.groupby("method", sort=False)[list(scores)].mean().stack().dropna()
        if means.empty:
            continue
        method, score = means.idxmin()
        cells = beside[beside["method"] == method].dropna(subset=score)
        excess = cells[score] - cells["same_rows_bound"]
        name = method if len(scores) == 1 else f"{method}, {score.removeprefix('bound_')}"
        yield [
            kind,
            marked(cells, score, ".4f", seeds),
            marked(cells, "same_rows_bound", ".4f", seeds),
            _difference(excess),
            *(_risk(cells, risk, seeds) for risk in ("test_risk", "same_rows_test_risk")),
            _difference(cells["test_risk"] - cells["same_rows_test_risk"]),
            with_alarm(name, cells),
        ]


def _risk(cells: pd.DataFrame, score: str, seeds: int) -> str:
    return marked(cells, score, ".4f", seeds) if cells[score].count() else "–"


def _difference(values: pd.Series) -> str:
    if not values.count():
        return "–"
    mean, margin = mean_interval(values.dropna().tolist(), overlap=0.0)
    return f"{mean:+z.4f}" + ("" if margin is None else f" ± {margin:.4f}")


def _at_another_share(case: pd.DataFrame) -> str:
    others = case[case["holdout_bound"].notna() & (case["method"] != HOLDOUT)]
    if others.empty:
        return "–"
    method = others.groupby("method")["holdout_bound"].mean().idxmin()
    cells, seeds = others[others["method"] == method], case["seed"].nunique()
    bound, risk = (_risk(cells, score, seeds) for score in ("holdout_bound", "test_error_mean"))
    return f"{bound} / {risk} {str(method).removeprefix(HOLDOUT).strip()}"
