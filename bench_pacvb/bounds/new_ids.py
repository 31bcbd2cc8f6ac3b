"""A matrix has one line for all new ids, where each rare id of its entries has a line to itself.

One θ then meets a single vector on new ids, but was certified on an average over many. If that
vector is unlucky, its true risk passes the bound. A few particles fare little better, but a
whole distribution averages over both.
"""

from collections.abc import Iterable

import numpy as np

from ..core.capabilities import Testable
from ..core.labelling import Ids
from ..core.problem import Problem


def why_new_ids_void_few_predictors(problem: Problem) -> str | None:
    """Under an informed prior, the prior entries alone have given the ids their lines."""
    ids = problem.labelling
    if not isinstance(ids, Ids) or problem.tuning_history.informants:
        return None
    return why_lone_ids_void(problem.capability(Testable).examples()[0], ids.shape)


def why_lone_ids_void(positions: Iterable[np.ndarray], shape: tuple[int, ...]) -> str | None:
    """New ids are about as frequent as those with one entry (Good and Turing's estimate)."""
    lone = 0
    for side, lines in zip(positions, shape, strict=True):
        counts = np.bincount(side, minlength=lines)
        if counts[-1]:  # so the ids were listed from other entries
            return None
        lone += int((counts == 1).sum())
    if not lone:
        return None
    return (
        f"some ids have a single entry ({lone} of them), so new ids will come, and no entry has "
        "tested the vectors that a draw or a few particles give those. Inform the prior, or use "
        "the holdout bound"
    )
