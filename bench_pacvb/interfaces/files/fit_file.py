"""Split a user's file, fit, certify and score: what `bench-pacvb fit` does."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..._support import checks
from ..._support.progress import stage
from ..._support.sparse_tables import densified
from ...bounds.certificate import Certificate, NoBound
from ...bounds.new_ids import why_lone_ids_void
from ...core.problem import PROBLEMS, Problem
from ...core.tuning_history import TuningHistory
from ...data.dataset import Dataset
from ...data.groups import Groups
from ...data.reading.loading import Loaded, load_alike, load_file
from ...data.reading.predictions import unknown_values
from ...data.reading.preparation import Preparation
from ...data.reading.reading import Reading
from ...data.reading.schema import Schema
from ...data.reading.values import key_of
from ...data.splits import Rows, split_rows
from ...losses.squared import usable_variance
from ...models.base import MODELS, Model
from ...models.linear import Linear
from ...posteriors.base import Posterior
from ...problems.evaluation import evaluation_of, metrics_of_mean
from ...problems.regression.label_scale import at_label_scale
from ...tuning.holdout import same_rows_holdout
from ...tuning.usual import (
    MATRIX_PRIOR_FRACTION,
    PRIOR_FRACTION,
    usual_backend,
    usual_fit,
    usual_loss,
)
from .confusion import confusion_counts
from .fields import certificate_fields, file_fields
from .held_out import one_row_a_group, split_in_time, with_test_file
from .overlaps import refuse_overlap
from .statements import Claims, Deploy

_PROBLEM_FOR = {"classes": "classification", "numbers": "regression", "entries": "factorization"}
# Where the prior rows only set the scale, the fit learns nothing else from them.
_SCALING_FRACTION = 0.1


@dataclass(frozen=True, kw_only=True)
class Plan:
    """None leaves a choice to the defaults."""

    problem: str | None = None
    model: str | None = None
    #: Of the model.
    settings: Mapping[str, Any] = field(default_factory=dict)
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
    family = _model(plan)
    with stage(f"reading {path}"):
        loaded = _loaded(path, reading, plan.problem)
    _settle_form(loaded, family)
    name = plan.problem or _PROBLEM_FOR[loaded.schema.task]
    on_class = _code_of(plan.on_class, loaded.schema, name)
    is_informed = _is_informed(loaded, plan)
    is_table = loaded.schema.task != "entries"
    informing = PRIOR_FRACTION if is_table else MATRIX_PRIOR_FRACTION
    prior_fraction = plan.prior_fraction or (informing if is_informed else _SCALING_FRACTION)
    dataset, rows = _split(loaded, reading, plan, prior_fraction)
    if name == "ranking" and dataset.groups is not None and not _has_queries(loaded, reading):
        dataset, rows = one_row_a_group(dataset, rows, plan.seed)
        loaded.dataset = dataclasses.replace(loaded.dataset, groups=None)
        loaded.notes.append("One random row of each group is ranked (--group to rank within them).")
    has_intercept = name != "ranking" and family.wants_intercept
    # The prior entries alone give ids their lines, so that certified entries fare as new ones do.
    listed = rows._replace(train=rows.prior) if is_informed and not is_table else rows
    preparation, inputs, assumptions = Preparation.fitted(
        loaded.schema, dataset.inputs, listed, dataset.groups, has_intercept=has_intercept
    )
    # A matrix's positions need nothing more, but its prior is still centred on the prior rows.
    dataset = dataclasses.replace(dataset, inputs=inputs, categorical=(), is_prepared=is_table)
    options = _options(preparation.layout, dataset.labels[rows.prior], family, plan)
    train, test, teacher = _problems(name, options, dataset, rows, is_informed)
    train = train.with_tuning_history(TuningHistory(notes=assumptions))

    backend = plan.backend or usual_backend(train)
    posterior = usual_fit(
        train, backend, teacher=teacher, lam=plan.lam, eps=plan.eps, seed=plan.seed, progress=True
    )
    model = posterior.draw(plan.seed) if plan.deploy == "draw" else posterior
    objection = _objection_to_order(loaded, plan)
    if plan.deploy == "draw" and not (is_table or is_informed or train.certificate_refusal):
        trained = (side[rows.train] for side in inputs)
        objection = objection or why_lone_ids_void(trained, options["shape"])
    claims = Claims(model, plan.deploy, test, plan.eps, objection)
    with stage("certifying"):
        claims = dataclasses.replace(claims, objection=claims.objection or claims.contradiction())
        main = claims.about_the_model()
    is_certified = train.certificate_refusal is None
    answer = file_fields(loaded) | {
        "problem": name,
        "model": plan.model or ("linear" if is_table else None),
        "backend": backend,
        "lam": posterior.problem.lam,
        "deploy": plan.deploy,
        "informed": bool(posterior.problem.tuning_history.informants),
        **{f"{part}_rows": len(indices) for part, indices in rows._asdict().items()},
        "test_risk": posterior.mean_risk(test, certified=is_certified).value,
        **evaluation_of(test).test_metrics(test, posterior),
        "deployed": metrics_of_mean(test, model),
        "confusion": confusion_counts(model, test),
        "constant_risk": train.constant_risk,
        **certificate_fields(claims, main),
        "alarms": list(model.alarms),
    }
    if answer["pac_bayes"] is not None:
        answer |= _same_rows_holdout(name, options, dataset, rows, plan)
    if on_class is not None:
        part = claims.about_the_model(on_class)
        told = {"certificate": part.value, "why_no_certificate": part.why_none}
        answer["on_class"] = {"class": plan.on_class, **told}
    return Fitted(model, main.certificate, preparation, answer)


def _check(plan: Plan) -> None:
    for name in ("test_fraction", "prior_fraction", "eps"):
        if (value := getattr(plan, name)) is not None:
            checks.fraction(name, value)
    checks.whole_number("seed", plan.seed, least=0)
    if plan.problem and plan.problem not in (*_PROBLEM_FOR.values(), "ranking"):
        PROBLEMS.get(plan.problem)
        raise ValueError(
            f"fit does not take the problem {plan.problem!r}. Name the file in a suite."
        )


def _model(plan: Plan) -> Model:
    if plan.settings and plan.model is None:
        raise ValueError("--set gives a setting of the model. Name one with --model.")
    try:
        return MODELS.build({**plan.settings, "name": plan.model or "linear"})
    except TypeError as error:  # a setting is missing, or of a type that the model cannot use
        raise ValueError(f"The model {plan.model!r} cannot be built: {error}. See --set.") from None


def _loaded(path: Path, reading: Reading, problem: str | None) -> Loaded:
    if problem is None:
        return load_file(path, reading, None)
    wanted = evaluation_of(PROBLEMS.get(problem))
    return load_file(path, reading, wanted.file_task, many_classes=wanted.takes_many_classes)


def _settle_form(loaded: Loaded, model: Model) -> None:
    """Models other than the linear one want centred columns."""
    if type(model) is not Linear:
        inputs = densified(loaded.dataset.inputs, f"The model {type(model).__name__}")
        loaded.dataset = dataclasses.replace(loaded.dataset, inputs=inputs)
    elif issparse(loaded.dataset.inputs):
        loaded.notes.append("The features are mostly zeros, so they are scaled but not centred.")


def _code_of(label: str | None, schema: Schema, problem: str) -> float | None:
    if label is None:
        return None
    if schema.classes is None or problem == "ranking":
        raise ValueError("--on-class needs a model that predicts a class.")
    alike = [each for each in schema.classes if key_of(each) == key_of(label)]
    label = checks.known_name("class", alike[0] if len(alike) == 1 else label, schema.classes)
    return float(schema.class_codes[schema.classes.index(label)])


def _is_informed(loaded: Loaded, plan: Plan) -> bool:
    """An informed prior serves the certificate, so it needs one to be possible."""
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
    dataset, fractions = loaded.dataset, (plan.test_fraction, prior_fraction)
    if loaded.ordered_by is None or plan.independent:
        return dataset, split_rows(len(dataset.labels), plan.seed, *fractions, dataset.groups)
    loaded.notes.append(f"The latest rows by {loaded.ordered_by!r} are the test rows.")
    return dataset, split_in_time(loaded, plan.seed, *fractions)


def _has_queries(loaded: Loaded, reading: Reading) -> bool:
    """Whether the groups are meant to be ranked within."""
    is_named_so = key_of(loaded.schema.group or "").startswith(("qid", "query"))
    return is_named_so or reading.group is not None


def _objection_to_order(loaded: Loaded, plan: Plan) -> str | None:
    return None if plan.independent else loaded.objection_to_order("pass --independent")


def _problems(
    name: str, options: dict[str, Any], dataset: Dataset, rows: Rows, is_informed: bool
) -> tuple[Problem, Problem, Problem | None]:
    """On the training rows, on the test rows, and on the prior rows if they inform the prior."""
    kind = PROBLEMS.get(name)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    train, test = evaluation_of(kind).split(dataset, rows, **options)
    assert test is not None
    teacher = None
    if is_informed:
        with suppress(ValueError):  # a few prior rows may lack a class, which ranking needs
            only_prior = Rows(rows.prior, rows.prior, rows.test[:0])
            teacher, _ = evaluation_of(kind).split(dataset, only_prior, **options)
    return train, test, teacher


def _same_rows_holdout(
    name: str, options: dict[str, Any], dataset: Dataset, rows: Rows, plan: Plan
) -> dict[str, Any]:
    def problem_on(part: np.ndarray) -> Problem:
        only = Rows(rows.prior, part, rows.test[:0])
        return evaluation_of(PROBLEMS.get(name)).split(dataset, only, **options)[0]

    groups = None if dataset.groups is None else Groups.of(dataset.groups, len(dataset.labels))
    try:
        rival = same_rows_holdout(problem_on, rows, groups, eps=plan.eps, seed=plan.seed)
    except NoBound as error:
        return {"same_rows_holdout": None, "why_no_same_rows_holdout": error.reason}
    return {"same_rows_holdout": rival.value}


def _options(schema: Schema, prior_labels: np.ndarray, model: Model, plan: Plan) -> dict[str, Any]:
    options: dict[str, Any] = {}
    variance = usable_variance(prior_labels)
    if schema.task == "entries":
        if plan.model is not None:
            raise ValueError("A matrix is factorised, so it takes no --model. See --problem.")
        # The last row and column stand for any id that is new.
        shape = tuple(len(feature.categories or ()) + 1 for feature in schema.features)
        loss = "hinge" if schema.classes else "squared"
        options = {"shape": shape, "offsets": True, "loss": loss}
        if not schema.classes:
            options |= {"offset_variance": variance, "variance_scale": 0.1 * variance**0.5}
    elif schema.task == "numbers":
        model, variance = at_label_scale(model, variance)
        options = {"model": model, "centre": prior_labels.mean(), "prior_variance": variance}
    else:
        options = {"model": model, "loss": usual_loss(model, len(schema.class_codes))}
    given = {"loss": plan.loss, "rank": plan.rank, "class_weight": plan.class_weight}
    return options | {name: value for name, value in given.items() if value is not None}
