"""A matrix's informed prior: each row's and column's normal, from a fit to other entries.

All that is done here may look at those entries as often as it likes, and at no certified one.
"""

import numpy as np

from ..core.block_capabilities import ConjugateBlocks
from ..core.labelling import ColumnNames, Ids
from ..core.problem import Problem
from ..core.tuning_history import TuningHistory
from ..fitting import fit
from ..outputs.labels import refuse_other_classes
from ..posteriors.base import Posterior
from ..posteriors.factorised import Factorised
from ..priors.informed_factor import InformedFactorPrior
from ..problems.factorization import Factorization
from ..problems.overlap import row_hashes

#: Factors on the fit's covariances. The bound prefers the first, and cross-validation the second.
MATRIX_VARIANCES = (1 / 64, 1.0)

# Of the usual λ. A factor that a low λ has shrunk never grows back, so λ starts high.
_FIRST_LAM = 4.0
_MOST_FITS = 6
_LONGEST_STEP = 3.0
_SETTLED_LAM = 0.05
# In nats, for each entry.
_TOLERANCE = 5e-5


def informed_matrix(
    teacher: Problem, problem: Factorization, rng: np.random.Generator
) -> Factorization:
    """Of `teacher`, only the entries count. Its own prior might have seen the certified ones."""
    if problem.is_informed:
        raise ValueError("This matrix's prior is informed already. Tune the original problem.")
    if not isinstance(teacher, Factorization) or type(teacher.loss) is not type(problem.loss):
        raise ValueError(f"informed is {teacher!r}, which is no matrix with this problem's loss.")
    refuse_other_classes("informed", teacher.classes, problem.classes)
    teacher, problem = _on_one_matrix(teacher, problem)
    problem.refuse_shared_examples("informed", teacher)
    note = (
        f"Each row's and column's prior is from a fit to {teacher.size} other entries, which are "
        "independent of the certified ones."
    )
    tried = TuningHistory(notes=(note,), informants=(row_hashes(*teacher.examples()),))
    return problem.with_informed_prior(fitted_prior(teacher, rng)).with_tuning_history(tried)


def fitted_prior(teacher: Factorization, rng: np.random.Generator) -> InformedFactorPrior:
    """A row or column with no entry gets the centred normal that the others' spread suggests."""
    # Which empty lines the matrix has may depend on the certified entries, so the fit sees none.
    seen, places = zip(
        *(np.unique(side, return_inverse=True) for side in teacher.entries.indices.T), strict=True
    )
    shape = len(seen[0]), len(seen[1])
    compact = teacher.on_entries(np.column_stack(places), teacher.targets, shape)
    fitted = _fit_with_own_noise(compact.with_learnt_offsets(), int(rng.integers(2**62)))
    prior = fitted.problem.prior
    squares = prior.expected_squares(fitted.means, fitted.triangles)
    unseen = np.diag(1 / prior.precisions(squares, prior.posterior_shape))
    means, covariances = [], []
    for side, count in enumerate(teacher.entries.shape):
        means.append(np.zeros((prior.width, count)))
        covariances.append(np.repeat(unseen[..., None], count, axis=-1))
        means[side][:, seen[side]] = fitted.means[side]
        covariances[side][..., seen[side]] = fitted.covariances[side]
    return InformedFactorPrior(prior.rank, means, covariances)


def _fit_with_own_noise(problem: Factorization, seed: int) -> Factorised:
    """By `vb-cavi` whatever the backend, as a sampler's means blur the symmetric modes together.

    For numbers, λ becomes that of a likelihood whose noise is the fit's own mean squared error.
    """
    has_noise, fitted = problem.offers(ConjugateBlocks), None
    lam = problem.usual_lam * (_FIRST_LAM if has_noise else 1)
    tolerance = _TOLERANCE * problem.size
    for _ in range(_MOST_FITS):
        fitted = fit(problem.with_lam(lam), "vb-cavi", seed=seed, init=fitted, tolerance=tolerance)
        if not has_noise:
            break
        last, lam = lam, _lam_of_noise(fitted)
        if abs(np.log(lam / last)) < _SETTLED_LAM:
            break
    assert isinstance(fitted, Factorised)
    return fitted


def _lam_of_noise(fitted: Posterior) -> float:
    """A step towards 2λ·risk = n. It takes the noise from the residuals, over the degrees of
    freedom that the fit has left, and so needs far fewer steps than λ = n/(2·risk) would.
    """
    problem = fitted.problem
    residual = float(problem.risk(fitted.mean))
    freedom = problem.size - 2 * problem.lam * (fitted.risk - residual)
    factor = freedom / (2 * problem.lam * residual) if residual > 0 else 1.0
    return problem.lam * min(max(factor, 1 / _LONGEST_STEP), _LONGEST_STEP)


def _on_one_matrix(
    teacher: Factorization, problem: Factorization
) -> tuple[Factorization, Factorization]:
    """Both with the problem's options, on one matrix, where just the teacher's ids have lines.

    A certified entry with another id then meets the line that a new entry would. With a line of its
    own, it would say nothing of how one draw predicts new ids.
    """
    both = teacher, problem
    if teacher.ids is None or problem.ids is None:
        problem.labelling.refuse_other("informed", teacher.labelling)
        rows, cols = np.max([each.entries.shape for each in both], axis=0).tolist()
        shape, positions = (rows, cols), [each.entries.indices for each in both]
    else:
        ids = _taught_ids(teacher, problem, teacher.ids, problem.ids)
        shape, positions = ids.shape, [_renumbered(each, ids) for each in both]
        problem = problem.labelled(ids)
    return (
        problem.on_entries(positions[0], teacher.targets, shape),
        problem.on_entries(positions[1], problem.targets, shape),
    )


def _taught_ids(teacher: Factorization, problem: Factorization, theirs: Ids, own: Ids) -> Ids:
    are_same = (theirs.rows, theirs.cols) == (own.rows, own.cols)
    if _has_lost_ids(teacher) or (_has_lost_ids(problem) and not are_same):
        raise ValueError(
            "Some entries have ids that their problem's ids= lacks, so they cannot be matched. "
            "Build both the problem and informed without ids=."
        )
    ColumnNames(own.columns).refuse_other("informed", ColumnNames(theirs.columns))
    sides = zip((theirs.rows, theirs.cols), teacher.entries.indices.T, strict=True)
    rows, cols = (tuple(names[line] for line in np.unique(lines)) for names, lines in sides)
    return Ids(rows, cols, own.columns)


def _has_lost_ids(problem: Factorization) -> bool:
    """The last line stands for any id that is not known."""
    return bool((problem.entries.indices + 1 == problem.entries.shape).any())


def _renumbered(problem: Factorization, ids: Ids) -> np.ndarray:
    own = problem.ids
    assert own is not None
    sides = zip((own.rows, own.cols), (ids.rows, ids.cols), problem.entries.indices.T, strict=True)
    return np.column_stack([_lines_among(known, names)[lines] for names, known, lines in sides])


def _lines_among(known: tuple[str, ...], names: tuple[str, ...]) -> np.ndarray:
    """For each of `names`, and then for any new id."""
    line_of = {name: line for line, name in enumerate(known)}
    return np.array([*(line_of.get(name, len(known)) for name in names), len(known)])
