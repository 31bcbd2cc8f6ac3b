"""Split a user's file, fit, certify and score: what `bench-pacvb fit` does."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..data.dataset import Dataset
from ..data.scaling import Scaling
from ..data.splits import Rows, split_rows
from ..fitting import fit
from ..posteriors.base import Posterior
from ..problems.base import Problem
from ..problems.capabilities import GaussianClosedForm
from ..problems.outcomes import usable_variance
from ..registry import BACKENDS, PROBLEMS
from ..saving import Preparation
from ..tuning.tune import tune
from .loading import Loaded, load_alike, load_file
from .reading import Reading

_PROBLEM_FOR = {"classes": "classification", "numbers": "regression", "entries": "factorization"}
_LARGEST_DEFAULT_FULL = 300


@dataclass(frozen=True)
class Plan:
    """None leaves a choice to the defaults."""

    problem: str | None = None
    backend: str | None = None
    loss: str | None = None
    rank: int | None = None
    lam: float | None = None
    informed: bool = False
    test: Path | None = None
    test_fraction: float = 0.2
    prior_fraction: float = 0.1
    eps: float = 0.05
    seed: int = 0


class Fitted(NamedTuple):
    posterior: Posterior
    certificate: Certificate | None
    preparation: Preparation
    #: What --json prints.
    answer: dict[str, Any]


def fit_file(path: Path, reading: Reading, plan: Plan) -> Fitted:
    for name in ("test_fraction", "prior_fraction", "eps"):
        checks.fraction(name, getattr(plan, name))
    checks.whole_number("seed", plan.seed, least=0)
    if plan.problem and plan.problem not in (*_PROBLEM_FOR.values(), "ranking"):
        PROBLEMS.get(plan.problem)
        raise ValueError(
            f"fit does not take the problem {plan.problem!r}. Name the file in a suite."
        )
    loaded = load_file(
        path, reading, PROBLEMS.get(plan.problem).file_task if plan.problem else None
    )
    name = plan.problem or _PROBLEM_FOR[loaded.schema.task]
    dataset, rows = _with_test_rows(loaded, reading, plan)
    kind, options = PROBLEMS.get(name), _options(loaded, rows, plan)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    train, test = kind.split(dataset, rows, **options)
    assert test is not None
    teacher = None
    if plan.informed:
        teacher, _ = kind.split(dataset, rows.training_on_prior(), **options)
    backend = plan.backend or _default_backend(train)
    posterior = _fitted(train, teacher, backend, plan)
    certificate, verdict = _certified(posterior, plan.eps)
    is_certified = train.certificate_refusal is None
    answer = _contents(loaded) | {
        "problem": name,
        "backend": backend,
        "lam": posterior.problem.lam,
        **{f"{part}_rows": len(indices) for part, indices in rows._asdict().items()},
        "test_risk": posterior.mean_risk(test, certified=is_certified).value,
        **test.test_metrics(posterior),
        "constant_risk": train.constant_risk,
        **verdict,
        "alarms": list(posterior.alarms),
    }
    is_matrix = loaded.schema.task == "entries"
    scaling = None if is_matrix else Scaling.of(dataset, rows.prior)
    has_ones = not is_matrix and train.dimension > len(scaling.mean if scaling else ())
    preparation = Preparation(layout=loaded.schema, scaling=scaling, has_intercept=has_ones)
    return Fitted(posterior, certificate, preparation, answer)


def _with_test_rows(loaded: Loaded, reading: Reading, plan: Plan) -> tuple[Dataset, Rows]:
    own, count = loaded.dataset, len(loaded.dataset.labels)
    if plan.test is None:
        return own, split_rows(count, plan.seed, plan.test_fraction, plan.prior_fraction)
    later = load_alike(plan.test, reading, loaded.schema)
    test, notes = later.dataset, later.notes
    loaded.notes.extend(f"In the test file: {note}" for note in notes)
    inputs = np.concatenate([own.inputs, test.inputs], axis=int(isinstance(own.inputs, tuple)))
    both = dataclasses.replace(
        own,
        inputs=tuple(inputs) if isinstance(own.inputs, tuple) else inputs,
        labels=np.concatenate([own.labels, test.labels]),
    )
    rows = split_rows(count, plan.seed, 0.0, plan.prior_fraction)
    return both, rows._replace(test=np.arange(count, len(both.labels)))


def _options(loaded: Loaded, rows: Rows, plan: Plan) -> dict[str, Any]:
    schema, options = loaded.schema, dict[str, Any]()
    if schema.task == "entries":
        # The last row and column stand for any id that is new.
        shape = tuple(len(feature.categories or ()) + 1 for feature in schema.features)
        options = {
            "shape": shape,
            "offsets": True,
            "loss": "hinge" if schema.classes else "squared",
        }
        if not schema.classes:
            variance = usable_variance(loaded.dataset.labels[rows.prior])
            options |= {"offset_variance": variance, "variance_scale": 0.1 * variance**0.5}
    given = {"loss": plan.loss, "rank": plan.rank}
    return options | {name: value for name, value in given.items() if value is not None}


def _default_backend(problem: Problem) -> str:
    if not problem.offers(GaussianClosedForm):
        return "vb-cavi"
    return "vb-full" if problem.dimension <= _LARGEST_DEFAULT_FULL else "vb-diagonal"


def _fitted(train: Problem, teacher: Problem | None, backend: str, plan: Plan) -> Posterior:
    """On a matrix, the λ with the best bound is too low to learn the factors."""
    if teacher is None and (plan.lam is not None or not train.offers(GaussianClosedForm)):
        lam = train.usual_lam if plan.lam is None else plan.lam
        return fit(train.with_lam(lam), backend, seed=plan.seed, progress=True)
    is_quick = BACKENDS.get(backend).family == "VB" and backend != "advi"
    return tune(
        train,
        backend,
        by="bound" if train.certificate_refusal is None else "cv",
        lams=None if plan.lam is None else [plan.lam],
        informed=teacher,
        guide=backend if is_quick else _default_backend(train),
        eps=plan.eps,
        seed=plan.seed,
        progress=True,
    )


def _certified(posterior: Posterior, eps: float) -> tuple[Certificate | None, dict[str, Any]]:
    try:
        bound = certify(posterior, eps=eps, allow_estimate=True)
    except NoBound as error:
        reason = error.reason.replace("label_range=(low, high)", "--label-range LOW HIGH")
        return None, {"certificate": None, "why_no_certificate": reason}
    if bound.status == "estimated":
        reason = "this backend only estimates the KL"
        return None, {"certificate": None, "why_no_certificate": reason, "estimate": bound.value}
    details = {"eps": eps, "kl": bound.kl, "assumptions": bound.assumptions, "spent": bound.spent}
    return bound, {"certificate": bound.value, **details}


def _contents(loaded: Loaded) -> dict[str, Any]:
    dataset, schema = loaded.dataset, loaded.schema
    counts = [int((dataset.labels == sign).sum()) for sign in (-1, 1)]
    return {
        "rows": len(dataset.labels),
        "features": len(schema.features),
        "missing_cells": int(np.isnan(dataset.inputs).sum()),
        "label": schema.label,
        "class_counts": schema.classes and dict(zip(schema.classes, counts, strict=True)),
        "positive_class": schema.classes and schema.classes[1],
        "assumed": loaded.notes,
    }
