"""Records with chosen numbers, for testing the report without fitting anything."""

from datetime import UTC, datetime

import numpy as np

from bench_pacvb.runner.cell import Case, Cell, Method
from bench_pacvb.runner.record import FORMAT_VERSION, Record

HARDWARE = {"system": "Linux", "processor": "Abacus 3000", "cores": 2, "device": "cpu"}
_FAMILIES = {"vb": "VB", "smc": "SMC", "probe": "Probe", "constant": "Baseline", "exact": "Truth"}
_KL_STATUS = {"VB": "exact", "SMC": "certified", "MCMC": "estimated", "Truth": "exact"}
_METRICS = {
    "examples": 400,
    "dimension": 5,
    "lam": 400,
    "prior_variance": 1,
    "constant_risk": 0.4,
    "train_risk": 0.1,
    "test_risk": 0.12,
    "test_error_mean": 0.11,
    "bound_kl": 0.2,
    "bound_holdout": 0.16,
    "wall_time": 1,
    "compile_time": 0.5,
    "kl_time": 0,
}


def record(method, seed=0, case=None, status="ok", reason="", alarms=(), extra=None, **metrics):
    """`extra` replaces fields of the record."""
    method = Method.model_validate(method)
    case = Case(**{"problem": "classification", "data": "coins"} | (case or {}))
    family = _FAMILIES.get(method.name.partition("-")[0], "MCMC")
    kind = {"is_baseline": family == "Baseline", "is_probe": family == "Probe"}
    method = method.model_copy(update={name: True for name in kind if kind[name]})
    is_fit = status == "ok" and family in _KL_STATUS
    fields = {
        "status": status,
        "reason": reason,
        "alarms": list(alarms),
        "kl_status": _KL_STATUS[family] if is_fit else None,
        "metrics": (_METRICS if is_fit else {}) | (metrics if status == "ok" else {}),
        "format_version": FORMAT_VERSION,
        "created": datetime(2026, 1, 1, tzinfo=UTC),
        "cell": Cell(case=case, method=method, seed=seed, data_hash=f"{seed * case.fresh_data}"),
        "family": family,
        "settings": {},
        "data_credit": "made up",
        "fingerprint": {},
        "versions": {"jax": "9.9.9"},
        "hardware": HARDWARE,
    }
    return Record(**fields | (extra or {}))


def store(directory, records):
    """Without waiting for the disk, as the real store does."""
    (directory / "records").mkdir(parents=True, exist_ok=True)
    for each in records:
        (directory / "records" / f"{each.cell.key}-0.json").write_text(each.model_dump_json())
    return directory


def sizes():
    """The sampler costs n·d, and gives out at the largest of each. A probe comes along."""
    shapes = [(500, 5), (5000, 5), (50000, 5), (500, 50), (500, 500)]
    for rows, features in shapes:
        case = {"data": "sized", "data_options": {"rows": rows, "features": features}}
        size = {"examples": 0.8 * rows, "dimension": features, "excess_risk": 10 / rows}
        yield record("vb-full", 0, case, wall_time=rows / 1e5, free_energy=features, **size)
        yield record("probe", 0, case, peak_memory=0.3)
        if rows == 50000:
            yield record("smc", 0, case, "timeout", "took more than 60.0 s")
        elif features == 500:
            yield record("smc", 0, case, "skipped", "needs more particles")
        else:
            yield record("smc", 0, case, wall_time=rows * features / 1e3, log_z=-1, **size)


def lams():
    """A certified, an estimated and a vacuous bound, along λ."""
    for lam, bound in [(10, 0.5), (100, 0.25), (1000, 1.0)]:
        for name, factor in [("smc", 1), ("emcee", 0.9)]:
            yield record(name, 0, {"data": "dice", "lam": lam}, lam=lam, bound_kl=bound * factor)


def efforts():
    points = [("vb-full", 1, 0.1, 0.05), ("smc", 0.1, 1, 0.08), ("smc", 1, 10, 0.01)]
    points += [("emcee", 0.1, 0.5, 0.02), ("emcee", 1, 20, 0.015)]
    for name, effort, time, error in points:
        yield record({"name": name, "effort": effort}, wall_time=time, predictive_error=error)


def plane():
    axis, rng = np.linspace(-3, 3, 12), np.random.default_rng(0)
    density = {"density_x": list(axis), "density_y": list(axis)}
    density["density"] = list(np.exp(-np.add.outer(axis**2, axis**2) / 2).ravel())
    for name in ("exact", "vb-full"):
        series = {"draws_x": list(rng.normal(size=20)), "draws_y": list(rng.normal(size=20))}
        extra = {"series": series | (density if name == "exact" else {})}
        yield record(name, 0, {"data": "flat"}, extra=extra, dimension=2)
