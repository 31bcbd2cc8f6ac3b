"""The options by which a user settles how a file is read."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, NonNegativeInt

from ..._support.sparse_tables import is_worth_keeping_sparse
from .formats import read_table
from .layout import Hints
from .libsvm_files import with_zeros
from .schema import Schema
from .table import Table
from .values import decimal_mark

# Cells that vote on the decimal mark, over all columns.
_WITNESSES = 50_000


def _texts(value: Any) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list | tuple) else [value])]


Texts = Annotated[list[str], BeforeValidator(_texts)]


class Reading(BaseModel):
    """Each is a flag of `bench-pacvb fit`, and a key of `data_options` in a suite."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: str | int | None = None
    positive: Texts = []
    drop: Texts = []
    keep: Texts = []
    text: Texts = []
    group: str | int | None = None
    missing: Texts = []
    header: bool | None = None
    skip: NonNegativeInt = 0
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    label_range: tuple[float, float] | None = None
    drop_unlabelled: bool = False

    def table(self, path: Path, like: Schema | None = None) -> Table:
        """A later file is read `like` the first, where it leaves a doubt."""
        hints = Hints(self.header, self.skip, tuple(like.columns) if like else ())
        table = self._in_its_form(read_table(path, hints, self.separator, self.sheet), like)
        usual, missing = (like.decimal, like.missing) if like else (None, [])
        witnesses = (
            text
            for column in table.columns.values()
            if column.kind == "unknown" or (like and column.kind != "number")
            for text in pd.unique(column.written)[: 1 + _WITNESSES // len(table.columns)]
        )
        decimal = self.decimal or decimal_mark(witnesses, table.separator, usual)
        return dataclasses.replace(table, decimal=decimal, missing=[*missing, *self.missing])

    def _in_its_form(self, table: Table, like: Schema | None) -> Table:
        """Sparse features can only be taken all together, as plain numbers."""
        if table.sparse is None:
            return table
        if like is not None:
            return table if like.reads_sparse_files else with_zeros(table)
        as_label, as_group = {self.label, *self.keep, *self.text}, {self.group, *self.drop}
        if self.missing or not (as_label <= {None, "label"} and as_group <= {None, "none", "qid"}):
            return with_zeros(table, ", which --missing or an option that names a feature needs")
        return table if is_worth_keeping_sparse(table.sparse.values) else with_zeros(table)
