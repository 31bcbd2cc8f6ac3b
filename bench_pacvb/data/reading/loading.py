"""A file as a data set."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ..._support import checks
from ..._support.sparse_tables import Rows, compact, densified
from ..dataset import DataInTime, Dataset
from .dependence import copied_entries, group_codes, repeat_beyond_chance, row_keys, time_order
from .features import categorical_positions
from .identifiers import repeated_identifier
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

    def objection_to_order(self, way_out: str) -> str | None:
        """Why the rows' order allows no bound, if so. `way_out` is how a user overrules that."""
        if self.ordered_by is None:
            return None
        return (
            f"the rows are in the order of {self.ordered_by!r}, and rows in time are seldom "
            f"independent or drawn alike (if these are, {way_out})"
        )


def load_file(
    path: Path, reading: Reading, task: Task | None, *, many_classes: bool = True
) -> Loaded:
    table = reading.table(path)
    schema = infer_schema(table, reading, task, many_classes)
    return _labelled(table, schema, reading, is_first=True)


def load_alike(path: Path, reading: Reading, schema: Schema) -> Loaded:
    """It has the groups of the first file, if it has their column, or else any of its own."""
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
    if is_matrix and reading.group is None:
        kept = _without_copies(table, schema, labels, kept)
    inputs = tuple(part[kept] for part in inputs) if is_matrix else inputs[kept]
    if not is_first:
        inputs = compact(table.source, inputs)

    looks_for_groups = not is_matrix and schema.group is None and reading.group is None
    if looks_for_groups and is_first:
        schema.groups_equal_rows = repeat_beyond_chance(inputs, labels[kept])
    keys = row_keys(inputs) if schema.groups_equal_rows else None
    if schema.group in columns:
        keys = columns[schema.group].ids[kept]
    if keys is not None:
        table.notes.append(_about_groups(keys, schema.group))
    elif looks_for_groups and not is_first:
        keys = _own_group_keys(table, schema, inputs, labels, kept)

    dataset = Dataset(
        inputs,
        labels[kept],
        categorical=() if is_matrix else categorical_positions(schema.features),
        credit=" ".join(["Your own file.", *table.notes]),
        label_range=ends,
        groups=None if keys is None else group_codes(keys),
    )
    identifiers, (ordered_by, times) = schema.identifying_cells(table)[kept], time_order(table)
    times = None if times is None else times[kept]
    return Loaded(dataset, schema, table.notes, identifiers, keys, ordered_by, times)


def _without_copies(
    table: Table, schema: Schema, values: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """A matrix takes no groups. Its ids are read anew, as a later file's new ones share a code."""
    columns, rows = schema.columns_in(table), np.flatnonzero(kept)
    positions = tuple(group_codes(columns[each.name].ids[rows]) for each in schema.features)
    copies = rows[copied_entries(positions, values[rows])]
    if len(copies):
        table.notes.append(
            f"{len(copies)} entries are copies of others, far more than by chance, and are left "
            "out (--group none to keep them)."
        )
    return kept & ~np.isin(np.arange(len(kept)), copies)


def _own_group_keys(
    table: Table, schema: Schema, inputs: Rows, labels: np.ndarray, kept: np.ndarray
) -> np.ndarray | None:
    """Of a later file, which may repeat an identifier or its rows though the first does not."""
    columns = schema.columns_in(table)
    used = {columns.get(name) for name in (schema.label, *(each.name for each in schema.features))}
    name = repeated_identifier(table, (each for each in table.columns.values() if each not in used))
    if name is None and not repeat_beyond_chance(inputs, labels[kept]):
        return None
    keys = row_keys(inputs) if name is None else table.columns[name].ids[kept]
    table.notes.append(_about_groups(keys, name))
    return keys


def _about_groups(keys: np.ndarray, column: str | None) -> str:
    found = f"The {len(keys)} rows are in {len(np.unique(group_codes(keys)))} groups"
    if column is None:
        return f"{found} of equal rows, which repeat beyond chance (--group none to overrule)."
    return f"{found}, by {column!r} (--group for another column, or none)."


class _SuiteOptions(Reading):
    independent: bool = False


def file_dataset(
    path: Path, options: Mapping[str, Any], task: Task | None, *, many_classes: bool
) -> Dataset:
    """For a suite, whose `data_options` stand for the flags."""
    for key in options:
        checks.known_name("option for a file", key, _SuiteOptions.model_fields)
    try:
        given = _SuiteOptions(**options)
        loaded = load_file(path, given, task, many_classes=many_classes)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"data_options.{fault['loc'][0]}: {fault['msg']}") from None
    dataset = replace(loaded.dataset, inputs=densified(loaded.dataset.inputs, "A suite"))
    objection = loaded.objection_to_order("set independent = true in data_options")
    if objection is None or given.independent:
        return dataset
    return DataInTime(**vars(dataset), why_no_bound=objection)
