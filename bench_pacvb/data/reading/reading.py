"""The options by which a user settles how a file is read."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, NonNegativeInt

from .columns import Columns
from .formats import read_table
from .layout import Hints
from .schema import Schema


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

    def columns(self, path: Path, like: Schema | None = None) -> Columns:
        hints = Hints(self.header, self.skip, tuple(like.columns) if like else ())
        table = read_table(path, hints, self.separator, self.sheet)
        if like is None:
            return Columns(table, self.decimal, missing=self.missing)
        return Columns(table, self.decimal, like.decimal, [*like.missing, *self.missing])
