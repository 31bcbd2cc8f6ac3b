"""Tell when two sets of examples that should be independent share rows."""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from .._support.hashes import cell_hashes, summed_cell_hashes
from ..data.groups import Groups

# If two independent sets hold a row twice between them, it is split at most about half the time.
_CHANCE_OF_A_SPLIT = 0.55
_IMPLAUSIBLE = 1e-7


def row_hashes(inputs: Any, labels: np.ndarray) -> np.ndarray:
    """Labels are rounded, since a problem that centres them gives them back slightly changed."""
    table = np.column_stack(inputs) if isinstance(inputs, tuple) else inputs
    rounded = np.asarray(labels, dtype=np.float32).round(6)
    return summed_cell_hashes(table) + cell_hashes(rounded, table.shape[1])


def refuse_shared_groups(name: str, theirs: Groups | None, used_keys: np.ndarray) -> None:
    if theirs is None:
        raise ValueError(f"The fit or its prior has groups, so {name} needs groups= too.")
    if shared := np.isin(theirs.keys, used_keys).sum():
        raise ValueError(
            f"{name} shares {shared} of its {theirs.count} groups with the fit or its prior. Keep "
            "the rows of a group on one side, and give different groups different ids."
        )


def overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Discrete data repeat by chance, so a few shared hashes prove nothing, and go unnoticed."""
    if np.array_equal(first, second):
        return True
    values, counts = np.unique(np.concatenate([first, second]), return_counts=True)
    twice = values[counts == 2]
    split = int((np.isin(twice, first) & np.isin(twice, second)).sum())
    return split > 0 and bdtrc(split - 1, len(twice), _CHANCE_OF_A_SPLIT) < _IMPLAUSIBLE


def are_among(few: np.ndarray, many: np.ndarray) -> bool:
    """Whether `few` were picked from `many`. If all of them are there, a handful show that."""
    few, counts = np.unique(few), np.unique(many, return_counts=True)[1]
    # A new row repeats one of many about as often as one of those repeats another.
    chance = (counts[counts > 1].sum() + 1) / (len(many) + 1)
    return (np.isin(few, many).all() and chance ** len(few) < _IMPLAUSIBLE) or overlap(few, many)
