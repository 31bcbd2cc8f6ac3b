"""From a cell and its data set to the problems that are fitted and scored."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._support.constants import is_bundled
from .._support.numerics import full_precision, random_stream
from ..core.capabilities import Plantable
from ..core.errors import Unsupported
from ..core.problem import PROBLEMS, Problem
from ..data.dataset import AbsentData, DataInTime, Dataset
from ..data.splits import Rows, leading_rows, published_split, split_rows
from ..models.linear import Linear
from ..problems.assembly.problem import Assembled
from ..problems.evaluation import evaluation_of
from ..references.planting import plant
from .cell import PRIOR_SAW_DATA, Case, Cell, digest

_TRIED_SEEDS = 3


class Split(NamedTuple):
    train: Problem
    test: Problem | None
    #: The problem on the prior rows, if the method wants an informed prior.
    prior: Problem | None
    #: Why these rows give no certificate, whatever is fitted on them.
    why_no_bound: str
    true_risk: Callable[[np.ndarray], np.ndarray] | None
    true_class_risk: Callable[[np.ndarray], np.ndarray] | None
    dataset: Dataset
    seed: int
    #: For a fit in stages: the problem on the prior rows and, after them, the training rows.
    whole: Problem | None = None


def split_cell(cell: Cell, dataset: Dataset) -> Split:
    case, tuning = cell.case, cell.method.tune
    evaluation = evaluation_of(PROBLEMS.get(case.problem))
    rows, prior = _rows(cell, dataset), None
    train, test = evaluation.split(dataset, rows, **cell.options)
    whole = None
    if tuning is not None and tuning.fits_prior_rows:
        if case.first_rows is not None or len(rows.prior) == 0:
            raise Unsupported("needs prior rows to inform its prior, and this split has none")
        if tuning.informed:
            prior, _ = evaluation.split(dataset, rows.training_on_prior(), **cell.options)
        else:
            both = Rows(rows.prior, np.concatenate([rows.prior, rows.train]), rows.test[:0])
            whole, _ = evaluation.split(dataset, both, **cell.options)
    if _is_beyond_linear_truth(train, dataset):
        dataset = replace(dataset, true_risks={}, true_class_risks={})
    if dataset.population is not None and train.certificate_refusal is None:
        true_risk = _on_population(cell, dataset, rows).certified_risk
        dataset = replace(dataset, true_risks={case.problem: true_risk})
    per_example = case.lam_per_example and case.lam_per_example * train.example_count
    split = Split(
        train.with_lam(per_example or case.lam or train.lam),
        test,
        prior,
        _why_no_bound(case, train, dataset),
        dataset.true_risks.get(case.problem),
        dataset.true_class_risks.get(case.problem),
        dataset,
        cell.seed,
        whole,
    )
    return _planted(split) if case.planted else split


def _is_beyond_linear_truth(train: Problem, dataset: Dataset) -> bool:
    """A generator's true risks are of a linear θ. Only a user's model may have its own."""
    if dataset.true_theta is None or not isinstance(train, Assembled):
        return False
    is_known = type(train.model) is Linear or not is_bundled(type(train.model))
    return not (is_known and train.dimension == np.size(dataset.true_theta))


def _on_population(cell: Cell, dataset: Dataset, rows: Rows) -> Problem:
    """The population stands in for the test rows, so that it is prepared as they would be."""
    assert dataset.population is not None
    inputs, labels = dataset.population
    joined = replace(
        dataset,
        inputs=np.concatenate([dataset.inputs, inputs]),
        labels=np.concatenate([dataset.labels, labels]),
    )
    rows = rows._replace(test=len(dataset.labels) + np.arange(len(labels)))
    _, whole = evaluation_of(PROBLEMS.get(cell.case.problem)).split(joined, rows, **cell.options)
    assert whole is not None
    return whole


def _planted(split: Split) -> Split:
    """One θ labels the training and the test rows. The data set's truths are of other labels."""
    (train, theta), test = plant(split.train, seed=split.seed), split.test
    if test is not None:
        test = test.with_lam(train.lam * test.example_count / train.example_count)
        rng = random_stream(split.seed, "planted test rows")
        with full_precision():
            test = test.capability(Plantable).with_random_labels(theta, rng)
    dataset = replace(
        split.dataset, true_risks={}, true_class_risks={}, true_theta=None, noise_variance=None
    )
    return split._replace(
        train=train, test=test, true_risk=None, true_class_risk=None, dataset=dataset
    )


def _why_no_bound(case: Case, train: Problem, dataset: Dataset) -> str:
    if case.first_rows:
        return "the split is not random, and scaling saw the training rows"
    if case.prior_saw_data:
        return PRIOR_SAW_DATA
    if isinstance(dataset, DataInTime):
        return dataset.why_no_bound
    # A plug-in with a split of its own may know nothing of groups.
    has_lost_groups = dataset.groups is not None and not train.has_groups
    return "the data set has groups, and this problem counts its rows" if has_lost_groups else ""


def has_unbounded_loss(cell: Cell, dataset: Dataset) -> bool:
    """As with real labels of no declared range. Faults of the case are told elsewhere."""
    if evaluation_of(PROBLEMS.get(cell.case.problem)).file_task == "classes":
        return False
    try:
        return split_cell(cell, dataset).train.certificate_refusal is not None
    except Exception:  # a plug-in may fail in any way
        return False


def check_splits(cells: Iterable[tuple[Cell, Dataset]]) -> None:
    """Refuse a case that cannot be built, as with a bad option. One unlucky seed is no reason."""
    alike: dict[str, dict[int, tuple[Cell, Dataset]]] = {}
    for cell, dataset in cells:
        if not isinstance(dataset, AbsentData):
            key = digest(cell.case.chosen(), cell.method.options)
            alike.setdefault(key, {}).setdefault(cell.seed, (cell, dataset))
    for by_seed in alike.values():
        for cell, dataset in list(by_seed.values())[:_TRIED_SEEDS]:
            try:
                rows = _rows(cell, dataset)
                evaluation_of(PROBLEMS.get(cell.case.problem)).split(dataset, rows, **cell.options)
                if cell.case.planted:
                    split_cell(cell, dataset)
                break
            except (ValueError, TypeError) as error:
                fault = error
        else:
            raise ValueError(f"In the suite, {cell.case.title}: {fault}")


def _rows(cell: Cell, dataset: Dataset) -> Rows:
    prior_fraction = cell.case.prior_fraction if _needs_prior_rows(cell, dataset) else 0.0
    return rows_of(cell.case, cell.seed, dataset, prior_fraction)


def rows_of(case: Case, seed: int, dataset: Dataset, prior_fraction: float) -> Rows:
    """The test rows are the same whatever `prior_fraction` is."""
    count = len(dataset.labels)
    if case.first_rows is not None:
        return leading_rows(count, case.first_rows, dataset.groups)
    if not dataset.test_rows:
        return split_rows(count, seed, case.test_fraction, prior_fraction, dataset.groups)
    if "test_fraction" in case.chosen():
        raise ValueError("the data set has a published test set, so test_fraction must not be set")
    return published_split(count, dataset.test_rows, seed, prior_fraction, dataset.groups)


def _needs_prior_rows(cell: Cell, dataset: Dataset) -> bool:
    tuning = cell.method.tune
    return not dataset.is_prepared or (tuning is not None and tuning.fits_prior_rows)
