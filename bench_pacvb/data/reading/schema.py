"""What each column of a file means. It is plain data, so that a later file can be read alike."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from .columns import Column
from .features import Feature
from .sparse_columns import feature_number
from .table import Table
from .values import each, key_of, listed

#: Classes, real numbers, or the values of a matrix's entries.
Task = Literal["classes", "numbers", "entries"]


class Schema(BaseModel):
    task: Task
    #: All of the first file's columns, in order.
    columns: list[str]
    has_header: bool
    decimal: str = "."
    features: list[Feature]
    label: str
    #: As they are shown. Of two, the second is positive.
    classes: tuple[str, ...] | None = None
    #: The index into `classes` of each label that was seen, by its key.
    class_of_key: dict[str, int] = {}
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

    def columns_in(self, table: Table) -> dict[str, Column]:
        """Those that a table has, found by name if they can be, or else by position."""
        if self.has_header and table.has_header:
            by_key = {key_of(name): column for name, column in reversed(table.columns.items())}
            found = ((n, table.columns.get(n) or by_key.get(key_of(n))) for n in self.columns)
            return {name: column for name, column in found if column}
        unlabelled = [name for name in self.columns if name != self.label]
        for names in (self.columns, unlabelled):
            if len(names) == len(table.columns):
                return dict(zip(names, table.columns.values(), strict=True))
        raise ValueError(
            f"{table.source} has {len(table.columns)} columns, where {len(self.columns)} were "
            "expected, or one fewer without the label."
        )

    @property
    def has_only_numbers(self) -> bool:
        """Whether every feature's cells are taken as they are."""
        return not self.missing and all(each.categories is None for each in self.features)

    @property
    def reads_sparse_files(self) -> bool:
        """Whether its features are a sparse file's numbered ones, and nothing else of it is."""
        others = [self.label, *self.identifying_names]
        if not self.has_only_numbers or any(feature_number(name) is not None for name in others):
            return False
        return all(feature_number(each.name) is not None for each in self.features)

    def inputs(self, table: Table) -> Any:
        """The `Feature.values` of each feature: a table of them, or a matrix's pair."""
        if table.sparse is not None:
            return table.sparse.named(table.source, [each.name for each in self.features])
        columns, is_matrix, parts = self.columns_in(table), self.task == "entries", []
        for feature in self.features:
            if column := columns.get(feature.name):
                parts.append(feature.values(column, is_id=is_matrix))
                column.refuse(np.isnan(parts[-1]) & is_matrix, "an entry needs both ids.")
            elif table.omits_zeros and feature_number(feature.name) is not None:
                parts.append(np.zeros(len(table.cells)))
            else:
                raise ValueError(f"{table.source} lacks the column {feature.name!r}.")
        return tuple(parts) if is_matrix else np.column_stack(parts)

    @property
    def identifying_names(self) -> list[str]:
        """The identifiers, the group and a matrix's ids."""
        ids = [feature.name for feature in self.features if self.task == "entries"]
        wanted = {*self.identifiers, self.group, *ids}
        return [name for name in self.columns if name in wanted]

    def identifying_cells(self, table: Table) -> pd.DataFrame:
        """Those of these columns that a file has, as written, by line."""
        columns = self.columns_in(table)
        cells = {name: columns[name].written for name in self.identifying_names if name in columns}
        return pd.DataFrame(cells, index=table.cells.index, dtype=object)

    @property
    def class_codes(self) -> np.ndarray:
        """The number that stands for each class: ±1 for two, and otherwise its index."""
        count = len(self.classes or ())
        return np.array([-1.0, 1.0]) if count == 2 else np.arange(count, dtype=float)

    def class_names(self, codes: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[np.searchsorted(self.class_codes, codes)]

    def labels(self, column: Column) -> np.ndarray:
        """Numbers or `class_codes`, and NaN where a label is missing."""
        if self.classes is None:
            return column.numbers("Mend it, or choose another --label or --problem.")
        keys = column.keys(exact=self.exact_labels)
        by_index = self.class_codes
        codes = {key: by_index[index] for key, index in self.class_of_key.items()}
        labels = each(keys, lambda key: codes.get(key, np.nan), float)
        column.refuse(np.isnan(labels) & (keys != ""), f"the classes are [{listed([*codes])}].")
        return labels
