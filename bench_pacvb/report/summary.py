"""The comparison that the terminal and the page both show: for each case, a row a backend."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd


class Column(NamedTuple):
    heading: str
    score: str
    style: str
    over_seeds: str = "mean"
    #: True if the score is only an estimate wherever the KL is.
    needs_kl: bool = False
    #: True if the terminal has no room for it.
    page_only: bool = False


COLUMNS = (
    Column("train risk", "train_risk", ".4f", page_only=True),
    Column("test risk", "test_risk", ".4f"),
    Column("error of mean", "test_error_mean", ".4f"),
    Column("error of vote", "test_error_vote", ".4f", page_only=True),
    Column("AUC", "test_auc", ".4f", page_only=True),
    Column("RMSE", "test_rmse", ".4f", page_only=True),
    Column("KL", "kl", ".1f", needs_kl=True),
    Column("free energy", "free_energy", ".2f", needs_kl=True, page_only=True),
    Column("VB gap", "vb_gap", ".2f"),
    Column("kl bound", "bound_kl", ".4f", needs_kl=True),
    Column("catoni", "bound_catoni", ".4f", needs_kl=True, page_only=True),
    Column("mcallester", "bound_mcallester", ".4f", needs_kl=True, page_only=True),
    Column("hoeffding", "bound_hoeffding", ".4f", needs_kl=True, page_only=True),
    Column("bound − test", "bound_minus_test_risk", ".4f", needs_kl=True),
    Column("wall s", "wall_time", ".3f", "median"),
    Column("CPU s", "cpu_time", ".3f", "median", page_only=True),
    # Only the first cell of a shape compiles.
    Column("compile s", "compile_time", ".1f", "max"),
    Column("KL s", "kl_time", ".3f", "median", page_only=True),
)

LEGEND = (
    "Means over seeds; median time. Risks and bounds are those of a predictor drawn from the "
    "posterior. ~ marks an estimate, which certifies nothing. * marks a value that only some "
    "seeds have. ! marks an alarm."
)


@dataclass(frozen=True)
class Row:
    method: str
    family: str
    has_alarm: bool
    values: list[str]


@dataclass(frozen=True)
class CaseSummary:
    title: str
    size: str
    headings: list[str]
    rows: list[Row]
    notes: list[str]


def summaries(table: pd.DataFrame, *, brief: bool) -> Iterator[CaseSummary]:
    for title, case in table.groupby("case", sort=False):
        done = case[case["status"] == "ok"]
        columns = [
            column
            for column in COLUMNS
            if done[column.score].notna().any() and not (brief and column.page_only)
        ]
        seeds = case["seed"].nunique()
        rows = [
            Row(
                method,
                cells["family"].iloc[0],
                bool((cells["alarms"] != "").any()),
                [_value(cells, column, seeds) for column in columns],
            )
            for method, cells in done.groupby("method", sort=False)
        ]
        headings = [column.heading for column in columns]
        yield CaseSummary(title, _size(done, seeds), headings, rows, list(_notes(case)))


def _size(done: pd.DataFrame, seeds: int) -> str:
    if done.empty:
        return "no cell finished"
    first = done.iloc[0]
    return (
        f"n = {first['examples']:.0f}, d = {first['dimension']:.0f}, λ = {first['lam']:g}, "
        f"ε = {first['eps']:g}, {seeds} seed{'s' * (seeds != 1)}"
    )


def _value(cells: pd.DataFrame, column: Column, seeds: int) -> str:
    known = cells[cells[column.score].notna()]
    if known.empty:
        return "unknown" if column.score == "kl" else "–"
    value = known[column.score].agg(column.over_seeds)
    is_vacuous = column.score.startswith("bound_") and value >= 1
    is_estimate = column.needs_kl and (known["kl_status"] == "estimated").any()
    text = "vacuous" if is_vacuous else format(value, column.style)
    return "~" * int(is_estimate) + text + "*" * (len(known) < seeds)


def _notes(case: pd.DataFrame) -> Iterator[str]:
    """Every reason and alarm, each told once with the backends that it concerns."""
    concerned: dict[str, list[str]] = {}
    for method, cells in case.groupby("method", sort=False):
        by_pattern: dict[str, list[str]] = {}  # the first seed's figures stand for the others'
        for cell in cells.itertuples():
            for note in _remarks(cell.status, cell.reason, cell.alarms, cell.stale):
                by_pattern.setdefault(re.sub(r"\d+\.\d+", "", note), []).append(note)
        for notes in by_pattern.values():
            share = "" if len(notes) == len(cells) else f" ({len(notes)} of {len(cells)} seeds)"
            concerned.setdefault(notes[0], []).append(method + share)
    for note, methods in concerned.items():
        yield f"{', '.join(methods)}: {note}"


def _remarks(status: str, reason: str, alarms: str, stale: bool) -> Iterator[str]:
    if status != "ok":
        yield f"{status}, {reason}"
    elif reason and not (alarms and reason.endswith(alarms)):
        yield f"no bound, {reason}"
    if alarms:
        yield f"alarm, {alarms}"
    if stale:
        yield "stale, the code has changed since this ran (--refresh runs it again)"
