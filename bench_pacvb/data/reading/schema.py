"""What each column of a file means. It is plain data, so that a later file can be read alike."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..dataset import Dataset
from .columns import Columns
from .features import Feature
from .frames import categorical_positions
from .table import Table
from .values import each, key_of

#: Two classes, real numbers, or the values of a matrix's entries.
Task = Literal["classes", "numbers", "entries"]


class Schema(BaseModel):
    task: Task
    #: All of the first file's columns, in order.
    columns: list[str]
    has_header: bool
    decimal: str = "."
    features: list[Feature]
    label: str
    #: The negative and the positive class, as they are shown.
    classes: tuple[str, str] | None = None
    #: Whether each label that was seen is positive, by its key.
    is_positive: dict[str, bool] = {}
    #: As `Feature.exact`.
    exact_labels: bool = False
    #: Further codes for a missing cell.
    missing: list[str] = []
    #: Columns that name the rows or date them, and are no features.
    identifiers: list[str] = []
    #: The column whose equal cells make a group of rows.
    group: str | None = None
    #: Whether equal rows make a group instead.
    groups_equal_rows: bool = False

    def own_names(self, table: Table) -> dict[str, str]:
        """The table's name for each column that it has, by name if it can be, or by position."""
        if self.has_header and table.has_header:
            by_key = {key_of(name): name for name in reversed(table.names)}
            found = {name: by_key.get(key_of(name)) for name in self.columns}
            found |= {name: name for name in self.columns if name in table.cells}
            return {name: own for name, own in found.items() if own is not None}
        unlabelled = [name for name in self.columns if name != self.label]
        for names in (self.columns, unlabelled):
            if len(names) == len(table.names):
                return dict(zip(names, table.names, strict=True))
        raise ValueError(
            f"{table.source} has {len(table.names)} columns, where {len(self.columns)} were "
            "expected, or one fewer without the label."
        )

    def inputs(self, columns: Columns) -> Any:
        """Categories become their numbers. One that is new gets the number after the last."""
        table, names = columns.table, self.own_names(columns.table)
        parts = []
        for feature in self.features:
            if feature.name not in names:
                if not (table.omits_zeros and re.fullmatch(r"feature \d+", feature.name)):
                    raise ValueError(f"{table.source} lacks the column {feature.name!r}.")
                parts.append(np.zeros(len(table.cells)))
                continue
            is_id = self.task == "entries"
            parts.append(feature.values(columns, names[feature.name], is_id=is_id))
            if is_id and (missing := np.isnan(parts[-1])).any():
                raise table.fault(names[feature.name], missing, "an entry needs both ids.")
        return tuple(parts) if self.task == "entries" else np.column_stack(parts)

    def unknown(self, inputs: Any) -> dict[str, np.ndarray]:
        """For each feature with categories or ids, the rows of `inputs` that have a new one."""
        parts = inputs if self.task == "entries" else inputs.T
        return {
            feature.name: part == len(feature.categories)
            for feature, part in zip(self.features, parts, strict=True)
            if feature.categories is not None
        }

    @property
    def identifying_names(self) -> list[str]:
        """The identifiers, the group and a matrix's ids."""
        ids = [feature.name for feature in self.features if self.task == "entries"]
        wanted = {*self.identifiers, self.group, *ids}
        return [name for name in self.columns if name in wanted]

    def identifying_cells(self, columns: Columns) -> pd.DataFrame:
        """Those of these columns that a file has, as written, by line."""
        table, names = columns.table, self.own_names(columns.table)
        present = [name for name in self.identifying_names if name in names]
        cells = {name: table.written(names[name]) for name in present}
        return pd.DataFrame(cells, index=table.cells.index, dtype=object)

    def labels(self, columns: Columns) -> np.ndarray:
        """±1 for classes, and NaN where a label is missing."""
        if (name := self.own_names(columns.table).get(self.label)) is None:
            raise ValueError(f"{columns.table.source} lacks the label column {self.label!r}.")
        if self.classes is None:
            return columns.numbers(name, "Mend it, or choose another --label or --problem.")
        keys = columns.keys(name, exact=self.exact_labels)
        signs = {key: 1.0 if positive else -1.0 for key, positive in self.is_positive.items()}
        labels = each(keys, lambda key: signs.get(key, np.nan), float)
        if (new := np.isnan(labels) & (keys != "")).any():
            raise columns.table.fault(name, new, f"the classes are {list(self.is_positive)}.")
        return labels

    def dataset(self, inputs: Any, labels: np.ndarray, **more: Any) -> Dataset:
        texts = () if self.task == "entries" else categorical_positions(self.features)
        return Dataset(inputs, labels, categorical=texts, **more)
