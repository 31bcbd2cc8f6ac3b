"""Records as one table with a row a cell."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._support.escaping import inert_csv
from ..core.backend import FAMILIES
from ..references.truth import stored_truth_with
from ..runner.cell import PRIOR_SAW_DATA, with_details
from ..runner.fingerprint import is_stale
from ..runner.names import NO_NAMES, DisplayNames
from ..runner.record import Record
from ..runner.suite import Published
from .brackets import BRACKET, with_brackets
from .comparisons import with_comparisons
from .machines import described, machine_names
from .naming import displayed
from .pairs import is_users_backend
from .score_names import is_users

# Only the tables of coverage read these.
_OF_COVERAGE = (
    *("control_counting_rows", "true_class_risk", "bound_class", "control_counting_both_classes"),
    *("true_draw_risk", "bound_draw", "control_centres_from_labels", "control_on_seen_rows"),
)
_OF_HOLDOUTS = "bound_progressive", "holdout_bound", "same_rows_bound", "same_rows_test_risk"
_OF_NETWORKS = "width", "depth"
#: These columns are always there, in this order. Any other metric follows them.
SCORES = (
    *("examples", "dimension", *_OF_NETWORKS, "lam", "prior_variance", "priors_tried"),
    *("constant_risk", "fitted_risk", "train_risk", "test_risk"),
    *("test_error_mean", "test_error_vote", "test_auc", "test_rmse"),
    *("kl", "free_energy", "log_z", "vb_gap"),
    *("bound_kl", "bound_catoni", "bound_mcallester", "bound_hoeffding"),
    *("bound_vote", "bound_hinge", "bound_holdout", "bound_minus_test_risk", *_OF_HOLDOUTS),
    *("wall_time", "cpu_time", "compile_time", "trace_time", "kl_time", "peak_memory"),
    *("evaluations", "risk_evaluations", "gradient_evaluations", "kl_evaluations"),
    *("true_log_z", "true_log_z_se", "log_z_error", "risk_error", "predictive_error"),
    *("true_fitted_risk_se", "true_predictive_se"),
    *("rhat", "ess", "smallest_ess", "ess_per_second", "acceptance", "weight_ess", "ancestor_ess"),
    *("true_risk", "excess_risk", "oracle_excess_risk", "control_without_kl", *_OF_COVERAGE),
    *BRACKET,
)
#: What the figures need of a table that a user hands back.
COLUMNS = (
    *("case", "problem", "data", "details", "backend", "method", "variant", "aim", "is_tuned"),
    *("family", "seed", "effort", "status", "reason", "alarms", "bound_status", "machine", "cell"),
    *("instance", "series", "charts", "vb_gap_source", "kl_status", "is_budget_seed"),
    *("method_name", "case_naming", "repeat"),
    *(
        score
        for score in SCORES
        if score not in (*_OF_COVERAGE, *_OF_NETWORKS, *_OF_HOLDOUTS, *BRACKET)
    ),
)
_BOUND_STATUS = {"exact": "certified", "certified": "certified", "estimated": "estimated"}
# Cases of the bundled suites whose records, if older than `prior_saw_data`, hold bounds.
_PRIORS_THAT_SAW_DATA = (
    "factorization on movielens (offset_variance=0.18, offsets=True, prior_mean=3.5, "
    "variance_scale=30.0, lam_per_example=0.7, prior_fraction=0.0001)",
    "factorization on synthetic-matrix (cols=80, entries=6000, rows=100, prior_mean=0.0, "
    "variance_scale=0.001, lam_per_example=5.5, prior_fraction=0.01)",
    "regression on communities (prior_variance=0.001, lam_per_example=25.0)",
    "regression on communities (prior=sparse, tau=0.02, lam_per_example=25.0)",
)


def results_table(
    records: Sequence[Record],
    published: Sequence[Published] = (),
    machines: Sequence[str] = (),
    budget_seeds: Sequence[int] = (),
    names: DisplayNames = NO_NAMES,
) -> pd.DataFrame:
    """Cases keep their order, and within each the backends are grouped by family.

    `machines` names that of each record.
    """
    records = [_with_floors(_without_void_bounds(record)) for record in records]
    machines = machines or machine_names([records])[0]
    description = pd.DataFrame(map(_description, records, machines))
    description["is_budget_seed"] = description["seed"].isin(budget_seeds)
    description = description.join(_names(records, names))
    metrics = pd.DataFrame([record.metrics for record in records], dtype=float)
    others = sorted(set(metrics.columns) - set(SCORES) - set(description.columns) - {"suite"})
    table = description.join(metrics.reindex(columns=[*SCORES, *others]))
    families = [FAMILIES.index(f) if f in FAMILIES else len(FAMILIES) for f in table["family"]]
    cases, methods = (pd.factorize(table[column])[0] for column in ("case", "method"))
    order = np.lexsort([table["repeat"], table["seed"], methods, families, cases])
    table = table.iloc[order].reset_index(drop=True)
    table.attrs["further_scores"] = [
        name for name in others if not (name.startswith("diagnostic_") or is_users(name))
    ]
    for figures in published:
        column = f"published_{figures.score}"
        values = [
            figures.value(row.method, [*row.case_naming[:1], row.data])
            for row in table.itertuples()
        ]
        table[column] = pd.Series(values, dtype=float).fillna(table.get(column, float("nan")))
    return with_comparisons(with_brackets(table))


def reported(table: pd.DataFrame, *, with_repeats: bool = False) -> pd.DataFrame:
    """Without the seeds that only choose budgets, on which most backends did not run."""
    table = _in_few_blocks(table) if with_repeats else first_fits(table)
    return displayed(table[~table["is_budget_seed"]].reset_index(drop=True))


def first_fits(table: pd.DataFrame) -> pd.DataFrame:
    """Without the repeats, which an interval over seeds would take for further splits."""
    return _in_few_blocks(table[table["repeat"] == 0])


def _in_few_blocks(table: pd.DataFrame) -> pd.DataFrame:
    """Tables and figures select rows thousands of times, and pandas does so block by block."""
    texts = {name: object for name, kind in table.dtypes.items() if kind == "str"}
    return table.astype(texts).copy()  # a copy joins the columns of one type into one block


def _without_void_bounds(record: Record) -> Record:
    if record.status != "ok" or record.cell.case.title not in _PRIORS_THAT_SAW_DATA:
        return record
    kept = {name: value for name, value in record.metrics.items() if not name.startswith("bound_")}
    reason = "" if record.cell.method.is_baseline else PRIOR_SAW_DATA
    return record.model_copy(update={"metrics": kept, "reason": reason})


def _with_floors(record: Record) -> Record:
    """An early record kept only one of its reference's standard errors."""
    truth = stored_truth_with(record.metrics.get("true_log_z"), record.metrics.get("true_log_z_se"))
    if truth is None:
        return record
    floors = {"true_fitted_risk_se": truth.risk_error, "true_predictive_se": truth.predictive_error}
    return record.model_copy(update={"metrics": floors | record.metrics})


def _description(record: Record, machine: str) -> dict[str, object]:
    cell = record.cell
    status = _BOUND_STATUS.get(record.kl_status or "", "") if "bound_kl" in record.metrics else ""
    has_one_test_set = cell.case.first_rows or record.has_published_split
    return {
        "case": cell.case.title,
        "problem": cell.case.problem,
        "data": cell.case.data,
        "backend": cell.method.name,
        "method": cell.method.label,
        "family": record.family,
        "seed": cell.seed,
        "repeat": cell.repeat,
        "effort": cell.method.effort,
        "variant": cell.method.variant,
        "aim": cell.method.aim,
        "is_tuned": cell.method.tune is not None,
        "eps": cell.case.eps,
        "test_fraction": np.nan if has_one_test_set else cell.case.test_fraction,
        "status": record.status,
        "reason": record.reason,
        "alarms": tuple(record.alarms),
        "notes": tuple(record.notes),
        "stale": is_stale(record.fingerprint),
        "kl_status": record.kl_status or "",
        "bound_status": "certified" if "bound_progressive" in record.metrics else status,
        "users_scores": "; ".join(filter(is_users, record.metrics)),
        "vacuous": record.metrics.get("bound_kl", 0) >= 1,
        "settings": json.dumps(record.settings, ensure_ascii=False),
        "machine": machine,
        "hardware": described(record.hardware),
        "cores": record.hardware.get("cores"),
        "cell": cell.key,
        "instance": cell.instance,
        "data_hash": cell.data_hash,
        "details": cell.case.details,
        "series": record.series,
        "charts": record.charts,
    }


def _names(records: Sequence[Record], names: DisplayNames) -> pd.DataFrame:
    cells = [record.cell for record in records]
    of_cases = names.of_cases(cell.case for cell in cells)
    namings = [of_cases.get(cell.case.title, ()) if of_cases else () for cell in cells]
    columns = {
        "is_users_backend": [is_users_backend(cell.method) for cell in cells],
        "method_name": [names.of_method(cell.method) for cell in cells],
        "case_name": [with_details(each[0], each[1:]) if each else "" for each in namings],
        "case_naming": namings,
    }
    return pd.DataFrame(columns)


def as_csv(table: pd.DataFrame) -> str:
    joined = {name: table[name].map("; ".join) for name in ("alarms", "notes")}
    for_figures = ["details", "case_naming", "series", "charts"]
    return inert_csv(table.drop(columns=for_figures).assign(**joined))
