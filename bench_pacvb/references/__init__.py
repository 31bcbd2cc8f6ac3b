"""Problems whose answers were computed independently of this package.

Their designs are scaled on their own rows, so they check algorithms and give no certificates.
docs/findings/accuracy.md says how each answer was obtained.
"""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np

from .._support import checks
from ..core.problem import Problem, problem
from ..data.dataset import Dataset, load_dataset


@dataclass(frozen=True)
class Reference:
    data: str
    problem: str
    loss: str
    lam: float
    options: dict[str, Any] = field(default_factory=dict)
    log_z: float | None = None
    log_z_error: float | None = None
    gibbs_risk: float | None = None
    #: The smallest free energy known for each Gaussian family.
    vb_free_energy: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.data}/{self.problem}/{self.loss}"

    def build(self) -> Problem:
        inputs, labels = design(self.data)
        return problem(self.problem, inputs, labels, loss=self.loss, lam=self.lam, **self.options)


def references() -> dict[str, Reference]:
    cases = json.loads((files(__name__) / "values.json").read_text(encoding="utf-8"))
    return {reference.name: reference for reference in (Reference(**case) for case in cases)}


def design(data: str) -> tuple[Any, np.ndarray]:
    if data == "two-columns":
        rows, cols, values = _table(data).T
        return (rows, cols), values
    if data == "plane":
        table = _table(data)
        return table[:, :-1], table[:, -1]
    dataset = load_dataset(data)
    inputs, labels = dataset.inputs[::2], dataset.labels[::2]
    spread = inputs.std(axis=0)
    scaled = (inputs - inputs.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return np.column_stack([np.ones(len(scaled)), scaled]), labels


def reference_data(name: str = "breast") -> Dataset:
    """The design of a reference case, for a suite to train on whole."""
    checks.known_name("reference design", name, ["plane", "breast", "credit", "dna"])
    credit = "" if name == "plane" else load_dataset(name).credit
    return Dataset(*design(name), credit=credit, is_prepared=True)


def _table(name: str) -> np.ndarray:
    with (files(__name__) / f"{name}.csv").open(encoding="utf-8") as stream:
        return np.loadtxt(stream, delimiter=",", skiprows=1)
