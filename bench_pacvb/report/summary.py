"""The comparison that the terminal and the page both show: each case's scores, and any mishaps."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from .grid import Grid, Row
from .machines import by_machine, is_timing, once
from .naming import case_groups, row_labels
from .over_seeds import finished, has_alarm, marked
from .score_names import bound_heading, bounds_on_a_draw, heading_of, is_users


class Column(NamedTuple):
    heading: str
    score: str
    style: str
    #: True if the terminal has no room for it.
    page_only: bool = False
    #: True if it is shown only where it differs within a case.
    if_varies: bool = False
    #: True if it counts the seeds that have the score.
    is_count: bool = False


_COMPARISON = (
    Column("λ", "lam", ".4g", page_only=True, if_varies=True),
    Column("prior variance", "prior_variance", ".3g", page_only=True, if_varies=True),
    Column("train risk", "train_risk", ".4f", page_only=True),
    Column("test risk", "test_risk", ".4f"),
    Column("error of mean", "test_error_mean", ".4f"),
    Column("error of vote", "test_error_vote", ".4f", page_only=True),
    Column("AUC", "test_auc", ".4f", page_only=True),
    Column("RMSE", "test_rmse", ".4f", page_only=True),
    Column("KL", "kl", ".1f"),
    Column("free energy", "free_energy", ".2f", page_only=True),
    Column("VB gap", "vb_gap", "z.2f"),
    Column("kl bound", "bound_kl", ".4f"),
    Column("progressive", "bound_progressive", ".4f", page_only=True),
    Column("same-rows holdout", "same_rows_bound", ".4f", page_only=True),
    Column("catoni", "bound_catoni", ".4f", page_only=True),
    Column("mcallester", "bound_mcallester", ".4f", page_only=True),
    Column("hoeffding", "bound_hoeffding", ".4f", page_only=True),
    Column("vote bound", "bound_vote", ".4f", page_only=True),
    Column("hinge bound", "bound_hinge", ".4f", page_only=True),
    Column("holdout of mean", "bound_holdout", ".4f", page_only=True),
    Column("own holdout", "holdout_bound", ".4f", page_only=True),
    Column("excess risk", "excess_risk", ".4f", page_only=True),
    Column("oracle's limit", "oracle_excess_risk", ".4f", page_only=True),
    Column("bound − test", "bound_minus_test_risk", ".4f"),
    Column("wall s", "wall_time", ".3f"),
    Column("CPU s", "cpu_time", ".3f", page_only=True),
    Column("compile s", "compile_time", ".1f"),
    Column("trace s", "trace_time", ".1f", page_only=True),
    Column("peak GB", "peak_memory", ".2f", page_only=True),
    Column("KL s", "kl_time", ".3f", page_only=True),
)
_ACCURACY = (
    Column("error in log Z", "log_z_error", ".3f"),
    Column("beyond the bracket", "beyond_bracket", "z.2f"),
    Column("error in risk", "risk_error", ".4f"),
    Column("error in predictions", "predictive_error", ".4f"),
    Column("worst R̂", "rhat", ".2f"),
    Column("ESS", "ess", ".0f"),
    Column("smallest ESS", "smallest_ess", ".0f", page_only=True),
    Column("ESS per s", "ess_per_second", ".0f"),
    Column("accept", "acceptance", ".2f"),
    Column("weight ESS", "weight_ess", ".0f", page_only=True),
    Column("ancestors", "ancestor_ess", ".0f", page_only=True),
)
_FURTHER_COVERAGE = (
    Column("positive class", "false_class", ".1%"),
    Column("control, N of both classes", "false_counting_both_classes", ".1%"),
    Column("one draw", "false_draw", ".1%"),
    Column("control, posterior's bound", "false_kl_for_draw", ".1%"),
)


class CaseSummary(NamedTuple):
    title: str
    size: str
    grids: list[Grid]
    notes: list[str]


def summaries(table: pd.DataFrame, *, brief: bool) -> Iterator[CaseSummary]:
    own = [Column(name.replace("_", " "), name, ".4g") for name in table.attrs["further_scores"]]
    users = [Column(heading_of(score), score, ".4f") for score in table if is_users(score)]
    coverage = (
        Column("data sets", "false_without_kl", ".0f", is_count=True),
        Column("true risk", "true_risk", ".3f"),
        *(Column(bound_heading(name), f"false_{name}", ".1%") for name in bounds_on_a_draw(table)),
        Column("control, no KL", "false_without_kl", ".1%"),
        Column("control, seen rows", "false_on_seen_rows", ".1%"),
        Column("control, N rows", "false_counting_rows", ".1%"),
        Column("control, centres from labels", "false_centres_from_labels", ".1%"),
    )
    tables = {
        "": _COMPARISON,
        "Users' bounds and metrics, which bench-pacvb does not vouch for": users,
        "This problem's own scores: medians over seeds": own,
        "Errors against the truth, and diagnostics; chains by ESS per second": _ACCURACY,
        "How often each bound was false": coverage,
        "How often the kl bound on one class, or on one draw, was false": _FURTHER_COVERAGE,
    }
    for name, case in case_groups(table).items():
        done, seeds, grids = finished(case), case["seed"].nunique(), []
        methods = sorted((cells for _, cells in done.groupby("method", sort=False)), key=_is_stuck)
        for caption, columns in tables.items():
            ordered = sorted(methods, key=_slowness) if columns is _ACCURACY else methods
            if shown := [column for column in columns if _is_shown(column, done, brief)]:
                grids.append(_grid(caption, shown, ordered, seeds, table))
        size = _size(once(done), seeds)
        if name.display_name:
            size = f"{case['case'].iloc[0]}, {size}"
        yield CaseSummary(str(name), size, grids, list(_notes(once(case))))


def _is_stuck(cells: pd.DataFrame) -> bool:
    return bool((cells["ess"] == 0).any())


def _slowness(cells: pd.DataFrame) -> tuple[bool, tuple[str, bool, float]]:
    """What is not a chain stays in front. Chains are ranked among those of one machine, and those
    that raised an alarm come last.
    """
    machine = cells["machine"].min()
    rates = cells.loc[cells["machine"] == machine, "ess_per_second"].dropna()
    speed = ("", False, 0.0) if rates.empty else (machine, has_alarm(cells), -rates.median())
    return _is_stuck(cells), speed


def _is_shown(column: Column, cells: pd.DataFrame, brief: bool) -> bool:
    if brief and column.page_only:
        return False
    if column.if_varies:
        return cells.groupby("method")[column.score].median().nunique() > 1
    return cells[column.score].count() > 0


def _grid(
    title: str, columns: list[Column], methods: list[pd.DataFrame], seeds: int, among: pd.DataFrame
) -> Grid:
    """A timing has a column for each machine, if `among` has several."""
    timed = [dict(by_machine(cells, among)) for cells in methods]
    machines = sorted({machine for own in timed for machine in own})
    places = [
        (column, machine)
        for column in columns
        for machine in (machines if is_timing(column.score) else [None])
    ]
    rows = []
    for cells, own in zip(map(once, methods), timed, strict=True):
        values = [
            _value(cells if machine is None else own.get(machine, cells[:0]), column, seeds)
            for column, machine in places
        ]
        if set(values) - {"–", "unknown"}:
            first = cells.iloc[0]
            rows.append(Row(first["method"], values, first["family"], has_alarm(cells)))
    return Grid(title, [column.heading + (machine or "") for column, machine in places], rows)


def _size(done: pd.DataFrame, seeds: int) -> str:
    if done.empty:
        return "no cell finished"
    sizes = {"n": done["examples"].dropna(), "d": done["dimension"].dropna()}
    parts = [f"{name} = {known.iloc[0]:.0f}" for name, known in sizes.items() if not known.empty]
    if ends := done["lam"].agg(["min", "max"]).dropna().unique().tolist():
        parts.append("λ = " + " to ".join(f"{lam:g}" for lam in ends))
    parts += [f"ε = {done['eps'].iloc[0]:g}", "1 seed" if seeds == 1 else f"{seeds} seeds"]
    if done["constant_risk"].notna().any():
        parts.append(f"a constant predictor's risk is {done['constant_risk'].mean():.4f}")
    return ", ".join(parts)


def _value(cells: pd.DataFrame, column: Column, seeds: int) -> str:
    if not (count := cells[column.score].count()):
        is_unknown = column.score == "kl" and (cells["kl_status"] == "unknown").any()
        return "unknown" if is_unknown else "–"
    if column.is_count:
        return f"{count}*" if count < seeds else f"{count}"
    return marked(cells, column.score, column.style, seeds)


def _notes(case: pd.DataFrame) -> Iterator[str]:
    """Every reason and alarm, each told once with the backends that it concerns."""
    concerned: dict[str, list[str]] = {}
    for method, cells in case.groupby("method", sort=False):
        by_pattern: dict[str, list[str]] = {}  # the first seed's figures stand for the others'
        for _, cell in cells.iterrows():
            for note in _remarks(cell):
                by_pattern.setdefault(pattern_of(note), []).append(note)
        for notes in by_pattern.values():
            share = "" if len(notes) == len(cells) else f" ({len(notes)} of {len(cells)} seeds)"
            concerned.setdefault(notes[0], []).append(method + share)
    for note, methods in concerned.items():
        yield f"{', '.join(methods)}: {note}"


def _remarks(cell: pd.Series) -> Iterator[str]:
    if cell.status != "ok":
        yield f"{cell.status}, {cell.reason}"
    elif cell.reason:
        yield f"no bound, {cell.reason}"
    yield from cell.notes
    yield from (f"alarm, {alarm}" for alarm in cell.alarms)
    if cell.stale:
        yield "stale, the code has changed since this ran (--refresh runs it again)"


def pattern_of(message: str) -> str:
    """Messages that differ only in their measurements say the same."""
    return re.sub(r"\d+\.\d+", "", message)


def mishap_grid(table: pd.DataFrame) -> Grid:
    """The cells that did not finish, with their reasons."""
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
