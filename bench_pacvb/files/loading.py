"""A file as a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from .. import checks
from ..data.dataset import Dataset
from .columns import Columns
from .inference import infer_schema
from .reading import Reading
from .schema import Schema, Task


class Loaded(NamedTuple):
    dataset: Dataset
    schema: Schema
    notes: list[str]


def load_file(path: Path, reading: Reading, task: Task | None) -> Loaded:
    columns = reading.columns(path)
    return _labelled(columns, infer_schema(columns, reading, task), reading)


def load_alike(path: Path, reading: Reading, schema: Schema) -> Loaded:
    return _labelled(reading.columns(path, schema), schema, reading)


def _labelled(columns: Columns, schema: Schema, reading: Reading) -> Loaded:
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
    credit = " ".join(["Your own file.", *table.notes])
    dataset = schema.dataset(inputs, labels[~missing], credit=credit, label_range=ends)
    return Loaded(dataset, schema, table.notes)


def file_dataset(path: Path, options: Mapping[str, Any], task: Task | None) -> Dataset:
    """For a suite, whose `data_options` stand for the flags."""
    for key in options:
        checks.known_name("option for a file", key, Reading.model_fields)
    try:
        return load_file(path, Reading(**options), task).dataset
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"data_options.{fault['loc'][0]}: {fault['msg']}") from None
