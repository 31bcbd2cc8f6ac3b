"""Compute the bundled references: several long frozen SMC runs on each bundled case."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._support.atomic import is_stream, write_atomically
from .._support.destinations import check_destination
from .._support.progress import progress_display, tracked
from ..core.problem import Problem
from ..fitting import fit
from ..references import references
from ..references.keys import reference_key
from ..references.pooling import FIRST_SEED, disagreement, pooled
from ..references.truth import is_solvable, predictive_of
from .probes.log_z_cases import raced_problems
from .splitting import split_cell
from .suite import load_suite

# Their cases on these data have stored references. The suite tradeoffs has others, which need none.
_SUITES, _DATA = ("quick", "samplers", "tradeoffs"), ("breast", "credit", "glass")


def bundled_problems() -> Iterator[tuple[str, Problem]]:
    """The reference cases and the suites' splits, but for those solved exactly or out of reach."""
    found = {name: reference.build() for name, reference in references().items()}
    for suite in _SUITES:
        for cell, dataset in load_suite(suite).cells():
            name = f"{cell.case.title}, seed {cell.seed}"
            if cell.case.data in _DATA and name not in found:
                found[name] = split_cell(cell, dataset).train
    for name, problem in found.items():
        if not (is_solvable(problem) or problem.has_symmetries):
            yield name, problem
    known = set(map(reference_key, found.values()))
    for name, problem in raced_problems().items():  # its matrix is small enough to be in reach
        if reference_key(problem) not in known:
            yield f"speed on {name}", problem


def long_runs(problem: Problem, runs: int, effort: float) -> dict[str, Any]:
    posteriors = [
        fit(problem, "smc", seed=FIRST_SEED + run, effort=effort)
        for run in tracked(range(runs), "runs")
    ]
    if alarms := [alarm for posterior in posteriors for alarm in posterior.alarms]:
        raise ValueError(f"A reference run raised an alarm: {alarms[0]}. Raise the effort.")
    log_z = np.array([posterior.divergence.log_z for posterior in posteriors], dtype=float).tolist()
    if reason := disagreement(log_z):
        raise ValueError(f"The {reason}. Raise the effort.")
    risks = [posterior.risk for posterior in posteriors]
    truth = pooled(log_z, risks, [predictive_of(posterior) for posterior in posteriors])
    return {
        "log_z": round(truth.log_z, 4),
        "log_z_error": float(f"{truth.log_z_error:.2g}"),
        "risk": round(truth.risk, 6),
        "risk_error": float(f"{truth.risk_error:.2g}"),
        "predictive_error": float(f"{truth.predictive_error:.2g}"),
        "predictive": np.round(truth.predictive, 4).tolist(),
    }


def _stored(file: Path) -> list[dict[str, Any]] | None:
    """None if `rebuild` did not write the file."""
    try:
        entries = json.loads(file.read_bytes())
        is_ours = entries and all(
            {"hash", "log_z", "predictive"} <= each.keys() for each in entries
        )
    except (ValueError, TypeError, AttributeError):
        return None
    return entries if is_ours else None


def rebuild(
    file: Path, runs: int, effort: float, *, only_missing: bool, force: bool
) -> Iterator[str]:
    """Write `file` after each case, so that an interrupted run loses one. Yields a line a case."""
    check_destination(file, lambda path: _stored(path) is not None, force=force)
    problems = {reference_key(problem): (name, problem) for name, problem in bundled_problems()}
    is_file = not is_stream(file)
    stored = (is_file and file.exists() and _stored(file)) or []
    entries = {entry["hash"]: entry for entry in stored if entry["hash"] in problems}
    with progress_display():
        for key, (name, problem) in tracked(problems.items(), "cases"):
            if not (only_missing and key in entries):
                described = {"name": name, "hash": key, "runs": runs, "effort": effort}
                entries[key] = described | long_runs(problem, runs, effort)
            if is_file or len(entries) == len(problems):  # a pipe cannot be written over
                lines = ",\n".join(f" {json.dumps(entry)}" for entry in entries.values())
                write_atomically(file, f"[\n{lines}\n]\n".encode())
            yield f"{name}: log Z = {entries[key]['log_z']} ± {entries[key]['log_z_error']}"
