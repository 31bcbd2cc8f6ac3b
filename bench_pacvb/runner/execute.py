"""Run one cell: split, fit on the clock, score off it."""

import dataclasses
import gc
import json
from contextlib import suppress
from datetime import UTC, datetime

import jax

from ..backend import Backend, Diverged, Unsupported, configure
from ..data.dataset import Dataset
from ..data.splits import split_rows
from ..fitting import backends_called, fit
from ..numerics import full_precision, serial_blas
from ..problems.base import Problem
from ..registry import BACKENDS, PROBLEMS, BrokenPlugin
from .cell import Case, Cell
from .environment import hardware, versions
from .fingerprint import fingerprint
from .record import FORMAT_VERSION, Outcome, Record
from .scoring import scored
from .timing import timed


def prepare_process() -> None:
    """Import every backend and start JAX, or the first fit to need them would pay for it."""
    for name in BACKENDS.names():
        with suppress(BrokenPlugin):  # reported where the backend is used
            BACKENDS.get(name)
    with serial_blas():
        jax.jit(abs)(1.0).block_until_ready()
    gc.freeze()  # later collections need not walk the libraries again


def split_case(case: Case, dataset: Dataset, seed: int) -> tuple[Problem, Problem]:
    """The problem on the training rows, and the same on the test rows."""
    prior_fraction = 0.0 if dataset.is_prepared else case.prior_fraction
    rows = split_rows(len(dataset.labels), seed, case.test_fraction, prior_fraction)
    train, test = PROBLEMS.get(case.problem).split(dataset, rows, **case.options)
    if case.lam_per_example is not None:
        return train.with_lam(case.lam_per_example * train.size), test
    return train.with_lam(case.lam or train.lam), test


def run_cell(cell: Cell, dataset: Dataset) -> Record:
    backend = configure(cell.method.name, cell.method.settings)
    with backends_called() as called:
        try:
            outcome = _measure(cell, dataset, backend)
        except Unsupported as error:
            outcome = Outcome(status="skipped", reason=str(error))
        except Diverged as error:
            outcome = Outcome(status="diverged", reason=str(error))
        except Exception as error:
            outcome = Outcome(status="failed", reason=f"{type(error).__name__}: {error}")
    settings = {field.name: getattr(backend, field.name) for field in dataclasses.fields(backend)}  # type: ignore[arg-type]
    return Record(
        **outcome.model_dump(),
        format_version=FORMAT_VERSION,
        created=datetime.now(UTC),
        cell=cell,
        family=backend.family,
        settings=json.loads(json.dumps(settings, default=repr)),
        data_credit=dataset.credit,
        fingerprint=fingerprint(cell.case, called | {cell.method.name}),
        versions=versions(),
        hardware=hardware(),
    )


def _measure(cell: Cell, dataset: Dataset, backend: Backend) -> Outcome:
    method = cell.method
    # Untimed work keeps to one BLAS thread: idle ones spin, into the next fit's CPU time.
    with serial_blas():
        train, test = split_case(cell.case, dataset, cell.seed)
    if (reason := backend.refusal(train)) is not None:
        return Outcome(status="skipped", reason=reason)
    gc.collect()  # or this fit may be the one to clear up after the last
    with timed() as timing:
        posterior = fit(train, method.name, seed=cell.seed, effort=method.effort, **method.settings)
    with serial_blas(), full_precision():
        true_risk = dataset.true_risks.get(cell.case.problem)
        return scored(posterior, timing, test, cell.case.eps, true_risk)
