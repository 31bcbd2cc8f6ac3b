"""Which posterior a cell aims at, and the long runs that give that posterior a reference.

A long run is a cell like any other, so it has the same workers, limits and records.
"""

from typing import NamedTuple, Self

import numpy as np

from .._support.constants import is_bundled
from .._support.numerics import full_precision, serial_blas
from ..core.problem import Problem
from ..core.registry import REGISTRIES, parts_used
from ..data.dataset import Dataset
from ..fitting import fit
from ..posteriors.alarms import limits_of
from ..posteriors.guards import Witness
from ..references.pooling import FIRST_SEED
from ..references.truth import predictive_of
from .cell import Cell, Method
from .fingerprint import fingerprint
from .record import Outcome, Record
from .splitting import split_cell
from .timing import timed

_LONG_RUN = "long run"
_DEFINING_PARTS = ("problem", "model", "loss", "prior")
# The last bits of a risk vary between machines.
_TOLERANCE = 1e-6


class Target(NamedTuple):
    """What fixes a posterior beyond the case, the seed and the data. Bundled parts add nothing."""

    #: The fingerprints of the user's problem, model, loss and prior.
    code: dict[str, str]
    #: The problem's values at fixed θ, which also move with a global or a file that it reads.
    witness: list[float]

    @classmethod
    def of_long_run(cls, run: Record) -> Self:
        return cls(*(run.cell.method.settings[name] for name in cls._fields))

    @classmethod
    def of_fit(cls, record: Record) -> Self:
        return cls(record.fingerprint, record.series.get("witness", []))

    def is_met_by(self, other: "Target") -> bool:
        """`other` may have the fingerprints of further parts, as a fit's has."""
        return (
            self.code.items() <= other.code.items()
            and len(self.witness) == len(other.witness)
            and np.allclose(self.witness, other.witness, rtol=_TOLERANCE, atol=_TOLERANCE**2)
        )


def aims_at_its_case(cell: Cell) -> bool:
    """Tuning moves λ and the prior, so a tuned fit has a posterior of its own."""
    return cell.method.is_backend and cell.method.tune is None


def witness_of(problem: Problem) -> list[float]:
    return np.nan_to_num(Witness(problem).values()).tolist() if problem.has_users_code else []


def target_of(cell: Cell, dataset: Dataset) -> tuple[Problem, Target]:
    with parts_used() as used, serial_blas():
        problem = split_cell(cell, dataset).train
    code = {part: hashed for part, hashed in fingerprint(cell, used).items() if _is_users(part)}
    return problem, Target(code, witness_of(problem))


def _is_users(part: str) -> bool:
    kind, _, name = part.partition(":")
    return kind in _DEFINING_PARTS and not is_bundled(REGISTRIES[kind].get(name))


def long_run(fitted: Cell, target: Target, number: int, effort: float) -> Cell:
    """The cell of one long run on the posterior that `fitted` aims at."""
    method = Method(
        name=_LONG_RUN,
        settings={"number": number, **target._asdict()},
        effort=effort,
        options=fitted.method.options,
        is_probe=True,
    )
    return Cell(case=fitted.case, method=method, seed=fitted.seed, data_hash=fitted.data_hash)


def is_long_run(cell: Cell) -> bool:
    return cell.method.is_probe and cell.method.name == _LONG_RUN


def measure_long_run(cell: Cell, dataset: Dataset) -> Outcome:
    settings = cell.method.settings
    problem, target = target_of(cell, dataset)
    if not Target(settings["code"], settings["witness"]).is_met_by(target):
        raise ValueError("The problem was not the same when it was built again.")
    with timed() as timing:
        seed = FIRST_SEED + settings["number"]
        posterior = fit(problem, "smc", seed=seed, effort=cell.method.effort)
    with serial_blas(), full_precision():
        log_z = posterior.divergence.log_z
        assert log_z is not None
        return Outcome(
            status="ok",
            # A run that met one of its limits bars a reference, as an alarm does.
            alarms=[*posterior.alarms, *limits_of(posterior.diagnostics)],
            metrics={"log_z": log_z, "fitted_risk": posterior.risk, "wall_time": timing.wall},
            series={"predictive": predictive_of(posterior).tolist()},
        )
