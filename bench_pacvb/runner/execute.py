"""Run one cell: split, fit on the clock, score off it."""

import gc
import json
import math
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime

import jax
import numpy as np

from .._support.compilation_cache import persistent_compilation
from .._support.evaluations import Total, counting
from .._support.memory import GB, peak_watch
from .._support.numerics import full_precision, serial_blas
from .._support.progress import stage
from ..core.backend import configure
from ..core.capabilities import Testable
from ..core.errors import Diverged, TooLarge, Unsupported
from ..core.registry import parts_used
from ..data.dataset import AbsentData, Dataset
from ..fitting import fit
from ..posteriors.base import Posterior
from ..problems.evaluation import evaluation_of
from ..tuning.stages import fit_in_stages
from ..tuning.tune import tune
from .cell import Cell
from .environment import hardware, versions
from .fingerprint import fingerprint, pin_fingerprints
from .holdout import measure_holdout
from .probes import PROBES
from .probes.two_cores import is_lap, is_race, raced, raced_cell
from .record import FORMAT_VERSION, Outcome, Record
from .registered import users_scores
from .scoring import scored, scored_baseline
from .splitting import Split, split_cell
from .targets import is_long_run, measure_long_run
from .timing import timed


def prepare_process() -> None:
    """Import every part and start JAX, or the first fit to need them would pay for it."""
    with persistent_compilation():
        pin_fingerprints()
    with serial_blas(), full_precision():
        jax.jit(abs)(1.0).block_until_ready()
    gc.freeze()  # later collections need not walk the libraries again


def run_cell(cell: Cell, dataset: Dataset) -> Record:
    with parts_used() as used:
        try:
            peak = peak_watch()
            outcome = _measure(cell, dataset)
            if peak is not None:
                outcome.metrics["peak_memory"] = peak() / GB
        except TooLarge as error:
            needed = {"needed_memory": error.needed / GB} if math.isfinite(error.needed) else {}
            outcome = Outcome(status="skipped", reason=error.reason, metrics=needed)
        except Unsupported as error:
            outcome = Outcome(status="skipped", reason=error.reason)
        except Diverged as error:
            outcome = Outcome(status="diverged", reason=str(error))
        except Exception as error:
            outcome = Outcome(status="failed", reason=f"{type(error).__name__}: {error}")
    return record_of(cell, dataset, outcome, used, hardware())


def rehearse_cell(cell: Cell, dataset: Dataset) -> None:
    """Fit it off the clock, so that its code is compiled."""
    with suppress(Exception):  # its real run will record the fault
        with serial_blas():
            split = split_cell(cell, dataset)
        _fit(cell, split)
        del split
    gc.collect()
    gc.freeze()  # the compilers keep much, which the collection before each fit need not walk


def record_of(
    cell: Cell, dataset: Dataset, outcome: Outcome, used: set[str], machine: dict[str, str | int]
) -> Record:
    method, family, settings = cell.method, "Baseline", dict[str, object]()
    if method.is_probe:
        family = "Probe"
    elif not method.is_baseline:
        backend = configure(method.name, method.settings)
        assert is_dataclass(backend)  # or it could not have been registered
        family = backend.family
        settings = {field.name: getattr(backend, field.name) for field in fields(backend)}
    scores = users_scores(method) if outcome.status == "ok" else []
    return Record(
        **outcome.model_dump(),
        format_version=FORMAT_VERSION,
        created=datetime.now(UTC),
        cell=cell,
        family=family,
        settings=json.loads(json.dumps(settings, default=repr)),
        data_credit=dataset.credit,
        has_published_split=dataset.test_rows > 0,
        fingerprint=fingerprint(
            cell, used.union(scores, ["coverage"] if dataset.true_risks else [])
        ),
        versions=versions(),
        hardware=machine,
    )


def _measure(cell: Cell, dataset: Dataset) -> Outcome:
    if isinstance(dataset, AbsentData):
        raise Unsupported(dataset.reason)
    if is_long_run(cell):
        return measure_long_run(cell, dataset)
    if is_race(cell):
        return raced(cell, dataset)
    # Untimed work keeps to one BLAS thread: idle ones spin, into the next fit's CPU time.
    with serial_blas():
        split = split_cell(cell, dataset)
    gc.collect()  # or this fit may be the one to clear up after the last
    if cell.method.is_holdout:
        return measure_holdout(cell, split)
    if cell.method.is_baseline:
        return _measure_baseline(cell, split)
    if is_lap(cell):
        with timed() as timing:
            _fit(raced_cell(cell), split)
        return Outcome(status="ok", metrics={"wall_time": timing.wall})
    if cell.method.is_probe:
        return Outcome(status="ok", metrics=PROBES[cell.method.name](split.train, cell.seed))
    with counting() as total, timed() as timing:
        posterior = _fit(cell, split)
    with serial_blas(), full_precision(), stage("scoring"):
        outcome = scored(posterior, timing, split, cell.case.eps)
    outcome.metrics |= _evaluations(total, split.train.size)
    return outcome


def _evaluations(total: Total, examples: int) -> dict[str, float]:
    """In passes over the training rows. A fit that shows none has read the data in its own way."""
    risk, gradient = total.risk / examples, total.gradient / examples
    if not (total.is_complete and risk + gradient):
        return {}
    return {
        "evaluations": risk + gradient,
        "risk_evaluations": risk,
        "gradient_evaluations": gradient,
    }


def _fit(cell: Cell, split: Split) -> Posterior:
    method = cell.method
    arguments = {"seed": cell.fit_seed, "effort": method.effort, **method.settings}
    if method.tune is None:
        return fit(split.train, method.name, **arguments)
    if split.whole is not None:
        arguments |= {"stages": method.tune.stages} if method.tune.stages else {}
        first = np.arange(split.whole.size - split.train.size)
        return fit_in_stages(split.whole, method.name, first=first, eps=cell.case.eps, **arguments)
    arguments |= method.tune.chosen() | {"informed": split.prior, "eps": cell.case.eps}
    return tune(split.train, method.name, **arguments)


def _measure_baseline(cell: Cell, split: Split) -> Outcome:
    problem = split.train
    if not problem.offers(Testable):
        raise Unsupported("this problem has no predictions to compare")
    baseline = evaluation_of(problem).baseline_for(problem, cell.method.name)
    inputs, labels = problem.capability(Testable).examples()
    inputs = problem.checked_inputs(inputs)
    with timed() as timing:  # on all the cell's threads, as a backend is
        predictor = baseline(inputs, labels, cell.seed)
    with serial_blas():
        return scored_baseline(predictor, timing, split, cell.case.eps)
