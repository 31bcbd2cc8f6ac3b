"""Split a user's file, fit, certify and score: what `bench-pacvb fit` does."""

import dataclasses
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._support import checks
from ...bounds.certificate import Certificate
from ...core.problem import PROBLEMS, Problem
from ...core.tuning_history import TuningHistory
from ...data.dataset import Dataset
from ...data.reading.design import assumptions_on_categories
from ...data.reading.loading import Loaded, load_alike, load_file
from ...data.reading.predictions import unknown_values
from ...data.reading.preparation import Preparation
from ...data.reading.reading import Reading
from ...data.reading.schema import Schema
from ...data.reading.values import key_of
from ...data.splits import Rows
from ...losses.squared import usable_variance
from ...posteriors.base import Posterior
from ...problems.evaluation import evaluation_of, metrics_of_mean
from ...tuning.usual import PRIOR_FRACTION, usual_backend, usual_fit
from .held_out import one_row_a_group, random_split, split_in_time, with_test_file
from .overlaps import refuse_overlap
from .statements import Claims, Deploy, Statement

_PROBLEM_FOR = {"classes": "classification", "numbers": "regression", "entries": "factorization"}
# Where the prior rows only set the scale, the fit learns nothing else from them.
_SCALING_FRACTION = 0.1


@dataclass(frozen=True, kw_only=True)
class Plan:
    """None leaves a choice to the defaults."""

    problem: str | None = None
    backend: str | None = None
    loss: str | None = None
    rank: int | None = None
    lam: float | None = None
    class_weight: str | None = None
    informed: bool | None = None
    deploy: Deploy = "mean"
    on_class: str | None = None
    independent: bool = False
    test: Path | None = None
    test_fraction: float = 0.2
    prior_fraction: float | None = None
    eps: float = 0.05
    seed: int = 0


class Fitted(NamedTuple):
    #: The posterior, whose mean predicts, or one draw.
    model: Posterior
    certificate: Certificate | None
    preparation: Preparation
    #: What --json prints.
    answer: dict[str, Any]


def fit_file(path: Path, reading: Reading, plan: Plan) -> Fitted:
    _check(plan)
    task = evaluation_of(PROBLEMS.get(plan.problem)).file_task if plan.problem else None
    loaded = load_file(path, reading, task)
    name = plan.problem or _PROBLEM_FOR[loaded.schema.task]
    on_class = _sign_of(plan.on_class, loaded.schema, name)
    is_informed = _is_informed(loaded, plan)
    prior_fraction = plan.prior_fraction or (PRIOR_FRACTION if is_informed else _SCALING_FRACTION)
    dataset, rows = _split(loaded, reading, plan, prior_fraction)
    if name == "ranking" and loaded.groups is not None and not _has_queries(loaded, reading):
        dataset, rows = one_row_a_group(dataset, rows, plan.seed)
        loaded = dataclasses.replace(loaded, groups=None)
        loaded.notes.append("One random row of each group is ranked (--group to rank within them).")
    preparation, dataset = Preparation.fitted(
        loaded.schema, dataset, rows, has_intercept=name != "ranking"
    )
    train, test, teacher = _problems(name, preparation, dataset, rows, plan, is_informed)

    backend = plan.backend or usual_backend(train)
    posterior = usual_fit(
        train, backend, teacher=teacher, lam=plan.lam, eps=plan.eps, seed=plan.seed, progress=True
    )
    model = posterior.draw(plan.seed) if plan.deploy == "draw" else posterior
    claims = Claims(model, plan.deploy, test, plan.eps, _objection_to_order(loaded, plan))
    claims = dataclasses.replace(claims, objection=claims.objection or claims.contradiction())
    main = claims.about_the_model()
    is_certified = train.certificate_refusal is None
    answer = _contents(loaded) | {
        "problem": name,
        "backend": backend,
        "lam": posterior.problem.lam,
        "deploy": plan.deploy,
        "informed": bool(posterior.problem.tuning_history.informants),
        **{f"{part}_rows": len(indices) for part, indices in rows._asdict().items()},
        "test_risk": posterior.mean_risk(test, certified=is_certified).value,
        **evaluation_of(test).test_metrics(test, posterior),
        "deployed": metrics_of_mean(test, model),
        "constant_risk": train.constant_risk,
        **_verdict(claims, main, plan.on_class, on_class),
        "alarms": list(model.alarms),
    }
    return Fitted(model, main.certificate, preparation, answer)


def _check(plan: Plan) -> None:
    for name in ("test_fraction", "prior_fraction", "eps"):
        if (value := getattr(plan, name)) is not None:
            checks.fraction(name, value)
    checks.whole_number("seed", plan.seed, least=0)
    checks.known_name("--deploy", plan.deploy, ["mean", "draw"])
    if plan.problem and plan.problem not in (*_PROBLEM_FOR.values(), "ranking"):
        PROBLEMS.get(plan.problem)
        raise ValueError(
            f"fit does not take the problem {plan.problem!r}. Name the file in a suite."
        )


def _sign_of(label: str | None, schema: Schema, problem: str) -> float | None:
    if label is None:
        return None
    if schema.classes is None or problem == "ranking":
        raise ValueError("--on-class needs a model that predicts one of two classes.")
    alike = [each for each in schema.classes if key_of(each) == key_of(label)]
    label = checks.known_name("class", alike[0] if len(alike) == 1 else label, schema.classes)
    return 1.0 if label == schema.classes[1] else -1.0


def _is_informed(loaded: Loaded, plan: Plan) -> bool:
    """An informed prior serves the certificate, so it needs one to be possible."""
    if loaded.schema.task == "entries":
        if plan.informed:
            raise ValueError("A matrix's prior is centred, so it cannot be --informed.")
        return False
    has_bound = loaded.schema.classes is not None or loaded.dataset.label_range is not None
    return has_bound if plan.informed is None else plan.informed


def _split(
    loaded: Loaded, reading: Reading, plan: Plan, prior_fraction: float
) -> tuple[Dataset, Rows]:
    if plan.test is not None:
        test = load_alike(plan.test, reading, loaded.schema)
        refuse_overlap(loaded, test)
        _, unknown = unknown_values(loaded.schema, test.dataset.inputs, str(plan.test))
        loaded.notes.extend(f"In the test file: {note}" for note in [*test.notes, *unknown])
        return with_test_file(loaded, test, plan.seed, prior_fraction)
    split = random_split
    if loaded.ordered_by is not None and not plan.independent:
        loaded.notes.append(f"The latest rows by {loaded.ordered_by!r} are the test rows.")
        split = split_in_time
    return loaded.dataset, split(loaded, plan.seed, plan.test_fraction, prior_fraction)


def _has_queries(loaded: Loaded, reading: Reading) -> bool:
    """Whether the groups are meant to be ranked within."""
    return reading.group is not None or key_of(loaded.schema.group or "").startswith(
        ("qid", "query")
    )


def _objection_to_order(loaded: Loaded, plan: Plan) -> str | None:
    if loaded.ordered_by is None or plan.independent:
        return None
    return (
        f"the rows are in the order of {loaded.ordered_by!r}, and rows in time are seldom "
        "independent or drawn alike (if these are, pass --independent)"
    )


def _problems(
    name: str, preparation: Preparation, dataset: Dataset, rows: Rows, plan: Plan, is_informed: bool
) -> tuple[Problem, Problem, Problem | None]:
    """On the training rows, on the test rows, and on the prior rows if they inform the prior."""
    kind, schema = PROBLEMS.get(name), preparation.layout
    options = _options(schema, dataset.labels[rows.prior], plan)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    notes: tuple[str, ...] = ()
    if schema.task != "entries":
        notes = assumptions_on_categories(
            schema.features, dataset.inputs, rows.prior, dataset.groups
        )
        inputs = preparation(dataset.inputs)
        dataset = dataclasses.replace(dataset, inputs=inputs, categorical=(), is_prepared=True)
    train, test = evaluation_of(kind).split(dataset, rows, **options)
    assert test is not None
    teacher = None
    if is_informed:
        with suppress(ValueError):  # a few prior rows may lack a class, which ranking needs
            only_prior = Rows(rows.prior, rows.prior, rows.test[:0])
            teacher, _ = evaluation_of(kind).split(dataset, only_prior, **options)
    return train.with_tuning_history(TuningHistory(notes=notes)), test, teacher


def _options(schema: Schema, prior_labels: np.ndarray, plan: Plan) -> dict[str, Any]:
    options: dict[str, Any] = {}
    variance = usable_variance(prior_labels)
    if schema.task == "entries":
        # The last row and column stand for any id that is new.
        shape = tuple(len(feature.categories or ()) + 1 for feature in schema.features)
        loss = "hinge" if schema.classes else "squared"
        options = {"shape": shape, "offsets": True, "loss": loss}
        if not schema.classes:
            options |= {"offset_variance": variance, "variance_scale": 0.1 * variance**0.5}
    elif schema.task == "numbers":
        options = {"centre": prior_labels.mean(), "prior_variance": variance}
    given = {"loss": plan.loss, "rank": plan.rank, "class_weight": plan.class_weight}
    return options | {name: value for name, value in given.items() if value is not None}


def _verdict(
    claims: Claims, main: Statement, label: str | None, sign: float | None
) -> dict[str, Any]:
    pac_bayes = claims.pac_bayes()
    verdict: dict[str, Any] = {"certificate": main.value, "eps": claims.eps}
    if (certificate := main.certificate) is None:
        verdict["why_no_certificate"] = main.why_none
    else:
        shown = ("about", "bound", "n", "assumptions", "spent")
        verdict |= {name: getattr(certificate, name) for name in shown}
    verdict["pac_bayes"] = pac_bayes.value
    if pac_bayes.certificate is None:
        verdict["why_no_pac_bayes"] = pac_bayes.why_none
    else:
        verdict["kl"] = pac_bayes.certificate.kl
        verdict["pac_bayes_assumptions"] = pac_bayes.certificate.assumptions
    if pac_bayes.estimate is not None:
        verdict["estimate"] = pac_bayes.estimate
    if sign is not None:
        on_class = claims.about_the_model(sign)
        verdict["on_class"] = {
            "class": label,
            "certificate": on_class.value,
            "why_no_certificate": on_class.why_none,
        }
    return verdict


def _contents(loaded: Loaded) -> dict[str, Any]:
    dataset, schema = loaded.dataset, loaded.schema
    counts = [int((dataset.labels == sign).sum()) for sign in (-1, 1)]
    return {
        "rows": len(dataset.labels),
        "groups": None if loaded.groups is None else len(np.unique(loaded.groups)),
        "features": len(schema.features),
        "missing_cells": int(np.isnan(dataset.inputs).sum()),
        "label": schema.label,
        "class_counts": schema.classes and dict(zip(schema.classes, counts, strict=True)),
        "positive_class": schema.classes and schema.classes[1],
        "assumed": loaded.notes,
    }
