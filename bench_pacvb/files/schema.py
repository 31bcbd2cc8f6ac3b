"""What each column of a file means. It is plain data, so that a later file can be read alike."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..data.dataset import Dataset
from .columns import Columns
from .table import Table, key_of

#: Two classes, real numbers, or the values of a matrix's entries.
Task = Literal["classes", "numbers", "entries"]


class Feature(BaseModel):
    name: str
    #: The keys of a text column. In a matrix, the identifiers of the rows or of the columns.
    categories: list[str] | None = None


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

    def own_names(self, table: Table) -> dict[str, str]:
        """The table's name for each column that it has, by name if it can be, or by position."""
        if self.has_header and table.has_header:
            by_key = {key_of(name): name for name in reversed(table.names)}
            found = {name: by_key.get(key_of(name)) for name in self.columns}
            found |= {name: name for name in self.columns if name in table.names}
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
            elif feature.categories is None:
                parts.append(columns.numbers(names[feature.name]))
            else:
                keys = columns.keys(names[feature.name], exact=self.task == "entries")
                codes = pd.Index(feature.categories, dtype=object).get_indexer(keys)
                codes = np.where(codes < 0, len(feature.categories), codes)
                if self.task == "entries" and (keys == "").any():
                    raise table.fault(names[feature.name], keys == "", "an entry needs both ids.")
                parts.append(np.where(keys == "", np.nan, codes))
        return tuple(parts) if self.task == "entries" else np.column_stack(parts)

    def labels(self, columns: Columns) -> np.ndarray:
        """±1 for classes, and NaN where a label is missing."""
        if (name := self.own_names(columns.table).get(self.label)) is None:
            raise ValueError(f"{columns.table.source} lacks the label column {self.label!r}.")
        if self.classes is None:
            return columns.numbers(name, "Mend it, or choose another --label or --problem.")
        keys = columns.keys(name)
        if (new := ~np.isin(keys, ["", *self.is_positive])).any():
            raise columns.table.fault(name, new, f"the classes are {list(self.is_positive)}.")
        signs = {key: 1.0 if positive else -1.0 for key, positive in self.is_positive.items()}
        return np.array([signs.get(key, np.nan) for key in keys])

    def dataset(self, inputs: Any, labels: np.ndarray, **more: Any) -> Dataset:
        texts = [index for index, each in enumerate(self.features) if each.categories is not None]
        return Dataset(
            inputs, labels, categorical=() if self.task == "entries" else tuple(texts), **more
        )
