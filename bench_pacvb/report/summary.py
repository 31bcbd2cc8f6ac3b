"""The comparison that the terminal and the page both show: each case's scores, and any mishaps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from .best import Entry, best_of, bold_means
from .grid import Grid, Row
from .machines import by_machine, is_timing, once
from .naming import case_groups, row_labels
from .over_seeds import OF_A_DRAW, SUMMARIES, finished, has_alarm, marked
from .score_names import bounds_on_a_draw, heading_of, is_users


class Column(NamedTuple):
    score: str
    style: str
    #: In place of the score's usual heading.
    heading: str = ""
    #: True if the terminal has no room for it.
    page_only: bool = False
    #: True if it is shown only where it differs within a case.
    if_varies: bool = False
    #: True if it counts the seeds that have the score.
    is_count: bool = False


class Kind(NamedTuple):
    """One of the tables that a case may have."""

    name: str
    caption: str
    columns: Sequence[Column]
    note: str = ""


_COMPARISON = (
    Column("lam", ".4g", page_only=True, if_varies=True),
    Column("prior_variance", ".3g", page_only=True, if_varies=True),
    Column("train_risk", ".4f", page_only=True),
    Column("test_risk", ".4f"),
    Column("test_error_mean", ".4f"),
    Column("test_error_vote", ".4f", page_only=True),
    Column("test_auc", ".4f", page_only=True),
    Column("test_rmse", ".4f", page_only=True),
    Column("kl", ".1f"),
    Column("free_energy", ".2f", page_only=True),
    Column("vb_gap", "z.2f"),
    Column("bound_kl", ".4f"),
    Column("bound_progressive", ".4f", page_only=True),
    Column("same_rows_bound", ".4f", page_only=True),
    Column("bound_catoni", ".4f", page_only=True),
    Column("bound_mcallester", ".4f", page_only=True),
    Column("bound_hoeffding", ".4f", page_only=True),
    Column("bound_vote", ".4f", page_only=True),
    Column("bound_hinge", ".4f", page_only=True),
    Column("bound_holdout", ".4f", page_only=True),
    Column("holdout_bound", ".4f", page_only=True),
    Column("excess_risk", ".4f", page_only=True),
    Column("oracle_excess_risk", ".4f", page_only=True),
    Column("bound_minus_test_risk", ".4f"),
    Column("wall_time", ".3f"),
    Column("cpu_time", ".3f", page_only=True),
    Column("compile_time", ".1f"),
    Column("trace_time", ".1f", page_only=True),
    Column("peak_memory", ".2f", page_only=True),
    Column("kl_time", ".3f", page_only=True),
)
_ACCURACY = (
    Column("log_z_error", ".3f"),
    Column("beyond_bracket", "z.2f"),
    Column("risk_error", ".4f"),
    Column("predictive_error", ".4f"),
    Column("rhat", ".2f"),
    Column("ess", ".0f"),
    Column("smallest_ess", ".0f", page_only=True),
    Column("ess_per_second", ".0f"),
    Column("acceptance", ".2f"),
    Column("weight_ess", ".0f", page_only=True),
    Column("ancestor_ess", ".0f", page_only=True),
)
_CONTROLS = (
    Column("false_without_kl", ".1%", "control, no KL"),
    Column("false_on_seen_rows", ".1%", "control, seen rows"),
    Column("false_counting_rows", ".1%", "control, N rows"),
    Column("false_centres_from_labels", ".1%", "control, centres from labels"),
)
_FURTHER_COVERAGE = (
    Column("false_class", ".1%", "positive class"),
    Column("false_counting_both_classes", ".1%", "control, N of both classes"),
    Column("false_draw", ".1%", "one draw"),
    Column("false_kl_for_draw", ".1%", "control, posterior's bound"),
)
_ON_ACCURACY = (
    "An error is the root mean square over seeds, and an effective sample size (ESS) is the median."
)
_ON_CONTROLS = "A control is a bound that is wrong on purpose, to show that a fault would be seen."


class CaseSummary(NamedTuple):
    title: str
    size: str
    grids: list[Grid]
    notes: list[str]

    @property
    def titled_grids(self) -> list[Grid]:
        """For a file, in which each table must name its case."""
        return [
            replace(grid, caption=f"Results for {self.title}. {grid.caption}.")
            if grid.caption
            else replace(grid, caption=f"Results for {self.title}: {self.size}.")
            for grid in self.grids
        ]


def _kinds(table: pd.DataFrame) -> list[Kind]:
    own = [Column(score, ".4g") for score in table.attrs["further_scores"]]
    users = [Column(score, ".4f") for score in table if is_users(score)]
    coverage = [
        Column("false_without_kl", ".0f", "data sets", is_count=True),
        Column("true_risk", ".3f"),
        *(
            Column(f"false_{name}", ".1%", heading_of(f"bound_{name}"))
            for name in bounds_on_a_draw(table)
        ),
        *_CONTROLS,
    ]
    accuracy = "Errors against the truth, and diagnostics; chains by ESS per second"
    further = "How often the kl bound on one class, or on one draw, was false"
    return [
        Kind("", "", _COMPARISON, f"{SUMMARIES} {OF_A_DRAW}"),
        Kind("users", "Users' bounds and metrics, which bench-pacvb does not vouch for", users),
        Kind("own", "This problem's own scores: medians over seeds", own),
        Kind("errors", accuracy, _ACCURACY, _ON_ACCURACY),
        Kind("coverage", "How often each bound was false", coverage, _ON_CONTROLS),
        Kind("further coverage", further, _FURTHER_COVERAGE, _ON_CONTROLS),
    ]


def summaries(table: pd.DataFrame, *, brief: bool) -> Iterator[CaseSummary]:
    kinds = _kinds(table)
    for name, case in case_groups(table).items():
        done, seeds, grids = finished(case), case["seed"].nunique(), []
        methods = sorted((cells for _, cells in done.groupby("method", sort=False)), key=_is_stuck)
        for kind in kinds:
            ordered = sorted(methods, key=_slowness) if kind.columns is _ACCURACY else methods
            if shown := [column for column in kind.columns if _is_shown(column, done, brief)]:
                on_case = kind._replace(name=f"{kind.name} {name}", columns=shown)
                grids.append(_grid(on_case, ordered, seeds, table))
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


def _grid(kind: Kind, methods: list[pd.DataFrame], seeds: int, among: pd.DataFrame) -> Grid:
    """A timing has a column for each machine, if `among` has several."""
    pooled = list(map(once, methods))
    timed = [dict(by_machine(cells, among)) for cells in methods]
    on_machine = {
        machine: [own.get(machine, cells[:0]) for cells, own in zip(pooled, timed, strict=True)]
        for machine in sorted({machine for own in timed for machine in own})
    }
    headings, texts, judged = [], [], []
    for column in kind.columns:
        for machine, own in on_machine.items() if is_timing(column.score) else [("", pooled)]:
            headings.append((column.heading or heading_of(column.score)) + machine)
            texts.append([_value(cells, column, seeds) for cells in own])
            entries = [Entry(cells, column.style, seeds) for cells in own]
            judged.append((column.score, best_of(column.score, entries)))
    rows = []
    for line, cells in enumerate(pooled):
        values, first = [own[line] for own in texts], cells.iloc[0]
        bold = frozenset(place for place, (_, best) in enumerate(judged) if line in best.places)
        if set(values) - {"–", "unknown"}:
            rows.append(Row(first["method"], values, first["family"], has_alarm(cells), bold))
    meaning = bold_means(judged, "column")
    return Grid(kind.caption, headings, rows, name=kind.name, note=kind.note, bold_means=meaning)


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
    caption = f"Cells that did not finish.{shared}"
    return Grid(caption, headings, rows, "case", "unfinished", text_columns=3)
