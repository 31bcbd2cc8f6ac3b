"""What groups change in a problem: how it is split, and what its certificate assumes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..data.groups import Groups
from ..data.splits import Rows


def group_option(
    kind: type, dataset: Dataset, rows: Rows, options: Mapping[str, Any]
) -> Callable[[np.ndarray], dict[str, Any]]:
    """From some of the data set's rows to the option that groups them, if it has groups."""
    if "groups" in options:
        raise ValueError("groups belongs to the data set, so that the split can follow it.")
    if dataset.groups is None:
        return lambda indices: {}
    if "groups" not in inspect.signature(kind).parameters:
        raise ValueError(f"The data set has groups, and {kind.__name__} takes none.")
    grouping = Groups.of(dataset.groups, len(dataset.labels))
    if any(map(grouping.are_cut_by, rows)):
        raise ValueError("The split cuts through a group. Keep the rows of each on one side.")
    return lambda indices: {"groups": grouping.at(indices)}


def independence(rows: int, grouping: Groups | None, label: str | None) -> tuple[str, ...]:
    """The assumptions about so many rows, which may all be of the class `label`."""
    alike = "are independent and identically distributed"
    if grouping is None and label is None:
        return (f"The {rows} examples {alike}.",)
    if grouping is None:
        return (f"Given the labels, the {rows} examples of the class {label} {alike}.",)
    which, own = ("", "") if label is None else (f" that have the class {label}", " of that class")
    return (
        f"The {grouping.count} groups{which} {alike}, and N counts them. Their {rows} rows{own} "
        "need not be.",
        f"A group's loss is the mean over its rows{own}. The bound is on that of a new group, "
        "which is not the mean over all rows where groups differ in size.",
    )
