"""The comparison that the terminal and the page both show: for each case, a row a backend."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ..bounds.formulas import BOUNDS


class Column(NamedTuple):
    heading: str
    score: str
    style: str
    over_seeds: str | Callable[[pd.Series], float] = "mean"
    #: True if the score is only an estimate wherever the KL is.
    needs_kl: bool = False
    #: True if the terminal has no room for it.
    page_only: bool = False
    #: True if it is shown only where it differs within a case.
    if_varies: bool = False


def _root_mean_square(values: pd.Series) -> float:
    return (values**2).mean() ** 0.5


_COMPARISON = (
    Column("λ", "lam", ".4g", "median", page_only=True, if_varies=True),
    Column("prior variance", "prior_variance", ".3g", "median", page_only=True, if_varies=True),
    Column("train risk", "train_risk", ".4f", page_only=True),
    Column("test risk", "test_risk", ".4f"),
    Column("error of mean", "test_error_mean", ".4f"),
    Column("error of vote", "test_error_vote", ".4f", page_only=True),
    Column("AUC", "test_auc", ".4f", page_only=True),
    Column("RMSE", "test_rmse", ".4f", page_only=True),
    Column("KL", "kl", ".1f", needs_kl=True),
    Column("free energy", "free_energy", ".2f", needs_kl=True, page_only=True),
    Column("VB gap", "vb_gap", "z.2f"),
    Column("kl bound", "bound_kl", ".4f", needs_kl=True),
    Column("catoni", "bound_catoni", ".4f", needs_kl=True, page_only=True),
    Column("mcallester", "bound_mcallester", ".4f", needs_kl=True, page_only=True),
    Column("hoeffding", "bound_hoeffding", ".4f", needs_kl=True, page_only=True),
    Column("vote bound", "bound_vote", ".4f", needs_kl=True, page_only=True),
    Column("hinge bound", "bound_hinge", ".4f", needs_kl=True, page_only=True),
    Column("holdout of mean", "bound_holdout", ".4f", page_only=True),
    Column("excess risk", "excess_risk", ".4f", page_only=True),
    Column("oracle's limit", "oracle_excess_risk", ".4f", page_only=True),
    Column("bound − test", "bound_minus_test_risk", ".4f", needs_kl=True),
    Column("wall s", "wall_time", ".3f", "median"),
    Column("CPU s", "cpu_time", ".3f", "median", page_only=True),
    # Only the first cell of a shape compiles.
    Column("compile s", "compile_time", ".1f", "max"),
    Column("KL s", "kl_time", ".3f", "median", page_only=True),
)
_ACCURACY = (
    Column("error in log Z", "log_z_error", ".3f", _root_mean_square),
    Column("error in risk", "risk_error", ".4f", _root_mean_square),
    Column("error in predictions", "predictive_error", ".4f", _root_mean_square),
    Column("worst R̂", "rhat", ".2f", "max"),
    Column("ESS", "ess", ".0f", "median"),
    Column("ESS per s", "ess_per_second", ".0f", "median"),
    Column("accept", "acceptance", ".2f"),
    Column("weight ESS", "weight_ess", ".0f", "median", page_only=True),
    Column("ancestors", "ancestor_ess", ".0f", "median", page_only=True),
)
_COVERAGE = (
    Column("data sets", "false_kl", ".0f", "count"),
    Column("true risk", "true_risk", ".3f"),
    *(Column(bound, f"false_{bound}", ".1%") for bound in BOUNDS),
    Column("control, no KL", "false_without_kl", ".1%"),
)

_ON_A_DRAW = {f"bound_{bound}" for bound in BOUNDS}

LEGEND = (
    "Means over seeds; median time; root mean square errors. Risks and bounds are those of a "
    "predictor drawn from the posterior. ~ marks an estimate, which certifies nothing; ≥ a lower "
    "estimate; * a value that only some seeds have; † a bound that a constant predictor beats; "
    "! an alarm."
)


@dataclass(frozen=True)
class Row:
    method: str
    family: str
    has_alarm: bool
    values: list[str]


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class CaseSummary:
    title: str
    size: str
    grids: list[Grid]
    notes: list[str]


def summaries(table: pd.DataFrame, *, brief: bool) -> Iterator[CaseSummary]:
    further = [
        Column(name.replace("_", " "), name, ".4g", "median")
        for name in table.attrs["further_scores"]
    ]
    for title, case in table.groupby("case", sort=False):
        done, seeds = case[case["status"] == "ok"], case["seed"].nunique()
        methods = sorted((cells for _, cells in done.groupby("method", sort=False)), key=_is_stuck)
        by_speed = sorted(methods, key=lambda cells: (_is_stuck(cells), _slowness(cells)))
        wanted = [
            ("", _COMPARISON, methods),
            ("This problem's own scores: medians over seeds", further, methods),
            (
                "Errors against the truth, and diagnostics; chains by ESS per second",
                _ACCURACY,
                by_speed,
            ),
            ("How often each bound was false", _COVERAGE, methods),
        ]
        grids = [_grid(caption, columns, cells, seeds, brief) for caption, columns, cells in wanted]
        shown = [grid for grid in grids if grid.rows]
        yield CaseSummary(title, _size(done, seeds), shown, list(_notes(case)))


def _is_stuck(cells: pd.DataFrame) -> bool:
    return bool((cells["ess"] == 0).any())


def _slowness(cells: pd.DataFrame) -> float:
    """What is not a chain stays in front."""
    rates = cells["ess_per_second"].dropna()
    return -math.inf if rates.empty else -rates.median()


def _grid(
    caption: str, columns: Sequence[Column], methods: list[pd.DataFrame], seeds: int, brief: bool
) -> Grid:
    with_posterior = [cells for cells in methods if cells["lam"].notna().any()]

    def has(cells: pd.DataFrame, column: Column) -> bool:
        if column.if_varies and len({each[column.score].median() for each in with_posterior}) < 2:
            return False
        return not (brief and column.page_only) and bool(cells[column.score].notna().any())

    columns = [column for column in columns if any(has(cells, column) for cells in methods)]
    rows = [
        Row(
            cells["method"].iloc[0],
            cells["family"].iloc[0],
            bool(any(cells["alarms"])),
            [_value(cells, column, seeds) for column in columns],
        )
        for cells in methods
        if any(has(cells, column) for column in columns)
    ]
    return Grid(caption, [column.heading for column in columns], rows)


def _size(done: pd.DataFrame, seeds: int) -> str:
    if done.empty:
        return "no cell finished"
    first, lams = done.iloc[0], done["lam"].dropna()
    parts = [f"n = {first['examples']:.0f}", f"d = {first['dimension']:.0f}"]
    if not lams.empty:
        parts.append(f"λ = {lams.min():g}" + f" to {lams.max():g}" * (lams.nunique() > 1))
    parts += [f"ε = {first['eps']:g}", f"{seeds} seed{'s' * (seeds != 1)}"]
    if done["constant_risk"].notna().any():
        parts.append(f"a constant predictor's risk is {done['constant_risk'].mean():.4f}")
    return ", ".join(parts)


def _value(cells: pd.DataFrame, column: Column, seeds: int) -> str:
    known = cells[cells[column.score].notna()]
    if known.empty:
        is_unknown = column.score == "kl" and (cells["kl_status"] == "unknown").any()
        return "unknown" if is_unknown else "–"
    values, how = known[column.score], column.over_seeds
    value = how(values) if callable(how) else values.agg(how)
    is_vacuous = column.score.startswith("bound_") and value >= 1
    is_estimate = column.needs_kl and (known["kl_status"] == "estimated").any()
    text = "vacuous" if is_vacuous else format(value, column.style)
    if column.score in _ON_A_DRAW and not is_vacuous and value >= known["constant_risk"].mean():
        text += "†"
    if column.score == "vb_gap" and (known["vb_gap_source"] == "lower estimate").any():
        text = f"≥{text}"
    return "~" * int(is_estimate) + text + "*" * (len(known) < seeds)


def _notes(case: pd.DataFrame) -> Iterator[str]:
    """Every reason and alarm, each told once with the backends that it concerns."""
    concerned: dict[str, list[str]] = {}
    for method, cells in case.groupby("method", sort=False):
        by_pattern: dict[str, list[str]] = {}  # the first seed's figures stand for the others'
        for cell in cells.itertuples():
            for note in _remarks(cell):
                by_pattern.setdefault(re.sub(r"\d+\.\d+", "", note), []).append(note)
        for notes in by_pattern.values():
            share = "" if len(notes) == len(cells) else f" ({len(notes)} of {len(cells)} seeds)"
            concerned.setdefault(notes[0], []).append(method + share)
    for note, methods in concerned.items():
        yield f"{', '.join(methods)}: {note}"


def _remarks(cell: Any) -> Iterator[str]:
    if cell.status != "ok":
        yield f"{cell.status}, {cell.reason}"
    elif cell.reason:
        yield f"no bound, {cell.reason}"
    yield from cell.notes
    yield from (f"alarm, {alarm}" for alarm in cell.alarms)
    if cell.stale:
        yield "stale, the code has changed since this ran (--refresh runs it again)"
