"""The `holdout` baseline: it fits a share of the rows that backends get, and bounds on the rest."""

from .._support.numerics import full_precision, serial_blas
from ..bounds.certificate import NoBound
from ..bounds.certify import certify
from ..core.errors import Unsupported
from ..core.problem import PROBLEMS, Problem
from ..data.dataset import Dataset
from ..data.splits import Rows
from ..fitting import fit
from ..problems.evaluation import evaluation_of
from ..tuning.holdout import FITTED_SHARE
from ..tuning.other_rows import for_prediction
from ..tuning.usual import usual_backend
from .cell import Cell
from .record import Outcome
from .scoring import scored_holdout
from .splitting import Split, rows_of
from .timing import timed


def measure_holdout(cell: Cell, split: Split) -> Outcome:
    """`split` is the backends' own, whose test rows it shares."""
    if reason := split.why_no_bound or split.train.certificate_refusal:
        raise Unsupported(f"no bound, {reason}")
    with serial_blas():
        try:
            fitted, held, test = _problems(cell, split.dataset)
        except ValueError as error:
            raise Unsupported(f"these rows cannot be split again. {error}") from error
        # A case's λ may be one that predicts better, but a low one serves only a PAC-Bayes bound.
        of_case = split.train.lam * fitted.example_count / split.train.example_count
        fitted = fitted.with_lam(max(for_prediction(fitted).lam, of_case))
        with timed() as timing:
            posterior = fit(fitted, usual_backend(fitted), seed=cell.seed)
        with full_precision():
            try:
                bound = certify(posterior, "holdout", cell.case.eps, test=held)
            except NoBound as error:
                raise Unsupported(f"no bound, {error.reason}") from error
            own = split._replace(test=test)
            return scored_holdout(posterior, bound.value, timing, own, cell.case.eps)


def _problems(cell: Cell, dataset: Dataset) -> tuple[Problem, Problem, Problem | None]:
    """On the rows that it fits, which also prepare the features, those that bound, and the test."""
    share = cell.method.settings.get("share", FITTED_SHARE)
    fitting, held, test = rows_of(cell.case, cell.seed, dataset, share)
    evaluation = evaluation_of(PROBLEMS.get(cell.case.problem))
    fitted, _ = evaluation.split(dataset, Rows(fitting, fitting, test[:0]), **cell.options)
    return fitted, *evaluation.split(dataset, Rows(fitting, held, test), **cell.options)
