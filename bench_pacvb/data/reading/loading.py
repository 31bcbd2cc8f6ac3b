"""A file as a data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ..._support import checks
from ..dataset import Dataset
from .columns import Columns
from .dependence import group_codes, repeat_beyond_chance, row_keys, time_order
from .inference import infer_schema
from .reading import Reading
from .schema import Schema, Task


@dataclass(frozen=True)
class Loaded:
    """Each array has an element for each row of the data set."""

    dataset: Dataset
    schema: Schema
    #: What was assumed, in words. It says why there are groups, if there are.
    notes: list[str]
    #: `Schema.identifying_cells`. Its index is each row's line.
    identifiers: pd.DataFrame
    #: Codes from 0, which mean nothing in another file. None if each row stands alone.
    groups: np.ndarray | None
    #: Text that is the same for one group in any file, and empty where a row's group is missing.
    group_keys: np.ndarray | None
    #: A date column in whose order the rows stand, rising or falling.
    ordered_by: str | None
    #: That column as numbers that grow with time, and NaN where it is missing.
    times: np.ndarray | None


def load_file(path: Path, reading: Reading, task: Task | None) -> Loaded:
    columns = reading.columns(path)
    return _labelled(columns, infer_schema(columns, reading, task), reading, is_first=True)


def load_alike(path: Path, reading: Reading, schema: Schema) -> Loaded:
    """It has groups if the first file has, unless it lacks their column."""
    return _labelled(reading.columns(path, schema), schema, reading, is_first=False)


def _labelled(columns: Columns, schema: Schema, reading: Reading, *, is_first: bool) -> Loaded:
    table, labels, inputs = columns.table, schema.labels(columns), schema.inputs(columns)
    name = schema.own_names(table)[schema.label]
    if (missing := np.isnan(labels)).any():
        if not reading.drop_unlabelled:
            fix = "Give each row one, or pass --drop-unlabelled."
            raise table.fault(name, missing, f"the label is missing. {fix}")
        table.notes.append(
            f"{missing.sum()} rows of {table.source} have no label and are left out."
        )
    if (ends := reading.label_range) is not None and schema.classes is None:
        if not ends[0] < ends[1]:
            raise ValueError(f"The label range must be LOW HIGH with LOW < HIGH, not {ends}.")
        if (outside := (labels < ends[0]) | (labels > ends[1])).any():
            raise table.fault(name, outside, f"that is outside the label range {ends}.")
    else:
        ends = None
    is_matrix = isinstance(inputs, tuple)
    inputs = tuple(part[~missing] for part in inputs) if is_matrix else inputs[~missing]
    labels = labels[~missing]
    if is_first and not is_matrix and schema.group is None and reading.group is None:
        schema.groups_equal_rows = repeat_beyond_chance(np.asarray(inputs), labels)
    keys = _group_keys(columns, schema, inputs, ~missing)
    groups = None if keys is None else group_codes(keys)
    if groups is not None:
        table.notes.append(_about_groups(schema, groups))
    ordered_by, times = time_order(columns)
    credit = " ".join(["Your own file.", *table.notes])
    return Loaded(
        schema.dataset(inputs, labels, credit=credit, label_range=ends, groups=groups),
        schema,
        table.notes,
        schema.identifying_cells(columns)[~missing],
        groups,
        keys,
        ordered_by,
        None if times is None else times[~missing],
    )


def _group_keys(
    columns: Columns, schema: Schema, inputs: Any, kept: np.ndarray
) -> np.ndarray | None:
    if schema.groups_equal_rows:
        return row_keys(inputs)
    name = schema.own_names(columns.table).get(schema.group or "")
    return None if name is None else columns.ids(name)[kept]


def _about_groups(schema: Schema, groups: np.ndarray) -> str:
    found = f"The {len(groups)} rows are in {len(np.unique(groups))} groups"
    if schema.groups_equal_rows:
        return f"{found} of equal rows, which repeat beyond chance (--group none to overrule)."
    return f"{found}, by {schema.group!r} (--group for another column, or none)."


def file_dataset(path: Path, options: Mapping[str, Any], task: Task | None) -> Dataset:
    """For a suite, whose `data_options` stand for the flags."""
    for key in options:
        checks.known_name("option for a file", key, Reading.model_fields)
    try:
        return load_file(path, Reading(**options), task).dataset
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"data_options.{fault['loc'][0]}: {fault['msg']}") from None
