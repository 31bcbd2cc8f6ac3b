"""A file as a data set."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ..._support import checks
from ..._support.sparse_tables import compact, densified
from ..dataset import Dataset
from .dependence import group_codes, repeat_beyond_chance, row_keys, time_order
from .features import categorical_positions
from .inference import infer_schema
from .reading import Reading
from .schema import Schema, Task
from .table import Table


@dataclass
class Loaded:
    """Each array has an element a row. The data set's groups mean nothing in another file."""

    dataset: Dataset
    schema: Schema
    #: What was assumed, in words. It says why there are groups, if there are.
    notes: list[str]
    #: `Schema.identifying_cells`. Its index is each row's line.
    identifiers: pd.DataFrame
    #: Text that is the same for one group in any file, and empty where a row's group is missing.
    group_keys: np.ndarray | None
    #: A date column in whose order the rows stand, rising or falling.
    ordered_by: str | None
    #: That column as numbers that grow with time, and NaN where it is missing.
    times: np.ndarray | None


def load_file(
    path: Path, reading: Reading, task: Task | None, *, many_classes: bool = True
) -> Loaded:
    table = reading.table(path)
    schema = infer_schema(table, reading, task, many_classes)
    return _labelled(table, schema, reading, is_first=True)


def load_alike(path: Path, reading: Reading, schema: Schema) -> Loaded:
    """It has groups if the first file has, unless it lacks their column."""
    return _labelled(reading.table(path, schema), schema, reading, is_first=False)


def _labelled(table: Table, schema: Schema, reading: Reading, *, is_first: bool) -> Loaded:
    columns, is_matrix = schema.columns_in(table), schema.task == "entries"
    if (label := columns.get(schema.label)) is None:
        raise ValueError(f"{table.source} lacks the label column {schema.label!r}.")
    labels = schema.labels(label)
    inputs: Any = schema.inputs(table)
    kept = ~np.isnan(labels)
    if not reading.drop_unlabelled:
        label.refuse(~kept, "the label is missing. Give each row one, or pass --drop-unlabelled.")
    elif not kept.all():
        table.notes.append(f"{sum(~kept)} rows of {table.source} have no label and are left out.")
    if ends := None if schema.classes else reading.label_range:
        if not ends[0] < ends[1]:
            raise ValueError(f"The label range must be LOW HIGH with LOW < HIGH, not {ends}.")
        outside = (labels < ends[0]) | (labels > ends[1])
        label.refuse(outside, f"that is outside the label range {ends}.")
    inputs = tuple(part[kept] for part in inputs) if is_matrix else inputs[kept]
    if not is_first:
        inputs = compact(table.source, inputs)

    if is_first and not is_matrix and schema.group is None and reading.group is None:
        schema.groups_equal_rows = repeat_beyond_chance(inputs, labels[kept])
    keys = row_keys(inputs) if schema.groups_equal_rows else None
    if schema.group in columns:
        keys = columns[schema.group].ids[kept]
    if (groups := None if keys is None else group_codes(keys)) is not None:
        table.notes.append(_about_groups(schema, groups))

    dataset = Dataset(
        inputs,
        labels[kept],
        categorical=() if is_matrix else categorical_positions(schema.features),
        credit=" ".join(["Your own file.", *table.notes]),
        label_range=ends,
        groups=groups,
    )
    identifiers, (ordered_by, times) = schema.identifying_cells(table)[kept], time_order(table)
    times = None if times is None else times[kept]
    return Loaded(dataset, schema, table.notes, identifiers, keys, ordered_by, times)


def _about_groups(schema: Schema, groups: np.ndarray) -> str:
    found = f"The {len(groups)} rows are in {len(np.unique(groups))} groups"
    if schema.groups_equal_rows:
        return f"{found} of equal rows, which repeat beyond chance (--group none to overrule)."
    return f"{found}, by {schema.group!r} (--group for another column, or none)."


def file_dataset(
    path: Path, options: Mapping[str, Any], task: Task | None, *, many_classes: bool
) -> Dataset:
    """For a suite, whose `data_options` stand for the flags."""
    for key in options:
        checks.known_name("option for a file", key, Reading.model_fields)
    try:
        dataset = load_file(path, Reading(**options), task, many_classes=many_classes).dataset
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"data_options.{fault['loc'][0]}: {fault['msg']}") from None
    return replace(dataset, inputs=densified(dataset.inputs, "A suite"))
