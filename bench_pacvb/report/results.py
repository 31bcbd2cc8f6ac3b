"""Records as one table with a row a cell."""

import json
from collections.abc import Sequence

import pandas as pd

from ..backend import FAMILIES
from ..escaping import inert_csv
from ..runner.cell import Case
from ..runner.fingerprint import is_stale
from ..runner.record import Record
from ..runner.suite import Published
from .comparisons import with_comparisons

#: These columns are always there, in this order. Any other metric follows them.
SCORES = (
    "examples",
    "dimension",
    "lam",
    "prior_variance",
    "priors_tried",
    "constant_risk",
    "fitted_risk",
    "train_risk",
    "test_risk",
    "test_error_mean",
    "test_error_vote",
    "test_auc",
    "test_rmse",
    "kl",
    "free_energy",
    "log_z",
    "vb_gap",
    "bound_kl",
    "bound_catoni",
    "bound_mcallester",
    "bound_hoeffding",
    "bound_vote",
    "bound_hinge",
    "bound_holdout",
    "bound_minus_test_risk",
    "wall_time",
    "cpu_time",
    "compile_time",
    "kl_time",
    "true_log_z",
    "true_log_z_se",
    "log_z_error",
    "risk_error",
    "predictive_error",
    "rhat",
    "ess",
    "ess_per_second",
    "acceptance",
    "weight_ess",
    "ancestor_ess",
    "true_risk",
    "excess_risk",
    "oracle_excess_risk",
    "control_without_kl",
)
_NO_LAM = {"lam": None, "lam_per_example": None}
_BOUND_STATUS = {"exact": "certified", "certified": "certified", "estimated": "estimated"}


def results_table(records: Sequence[Record], published: Sequence[Published] = ()) -> pd.DataFrame:
    """Cases keep their order; within each, backends are grouped by family."""
    cases = list(dict.fromkeys(record.cell.case.title for record in records))
    methods = list(dict.fromkeys(record.cell.method.label for record in records))

    def position(record: Record) -> tuple[int, ...]:
        cell = record.cell
        family = FAMILIES.index(record.family) if record.family in FAMILIES else len(FAMILIES)
        return cases.index(cell.case.title), family, methods.index(cell.method.label), cell.seed

    records = sorted(records, key=position)
    described = pd.DataFrame([_description(record) for record in records])
    metrics = pd.DataFrame([record.metrics for record in records], dtype=float)
    others = sorted(set(metrics.columns) - set(SCORES) - set(described.columns))
    table = described.join(metrics.reindex(columns=[*SCORES, *others]))
    table.attrs["further_scores"] = [name for name in others if not name.startswith("diagnostic_")]
    for figures in published:
        column = f"published_{figures.score}"
        values = [
            figures.values.get(method, {}).get(data)
            for method, data in zip(table["method"], table["data"], strict=True)
        ]
        table[column] = pd.Series(values, dtype=float).fillna(table.get(column, float("nan")))
    return with_comparisons(table)


def _description(record: Record) -> dict[str, object]:
    cell = record.cell
    has_bound = "bound_kl" in record.metrics
    return {
        "case": cell.case.title,
        "problem": cell.case.problem,
        "data": cell.case.data,
        "backend": cell.method.name,
        "method": cell.method.label,
        "family": record.family,
        "seed": cell.seed,
        "effort": cell.method.effort,
        "eps": cell.case.eps,
        "status": record.status,
        "reason": record.reason,
        "alarms": tuple(record.alarms),
        "notes": tuple(record.notes),
        "stale": is_stale(record.fingerprint),
        "kl_status": record.kl_status or "",
        "bound_status": _BOUND_STATUS[record.kl_status] if has_bound and record.kl_status else "",
        "settings": json.dumps(record.settings, ensure_ascii=False),
        "cores": record.hardware.get("cores"),
        "instance": cell.instance,
        "data_hash": cell.data_hash,
        "case_at_any_size": _at_any_size(cell.case).title,
        "case_at_any_lam": cell.case.model_copy(update=_NO_LAM).title,
        "charts": record.charts,
    }


def _at_any_size(case: Case) -> Case:
    options = {name: value for name, value in case.data_options.items() if name != "rows"}
    return case.model_copy(update={"data_options": options})


def as_csv(table: pd.DataFrame) -> str:
    flat = table.drop(columns=["charts", "case_at_any_size", "case_at_any_lam"])
    return inert_csv(
        flat.assign(**{name: flat[name].map("; ".join) for name in ("alarms", "notes")})
    )
