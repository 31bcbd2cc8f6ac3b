"""The options by which a user settles how a file is read."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from .columns import Columns
from .formats import read_table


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
    header: bool | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    label_range: tuple[float, float] | None = None
    drop_unlabelled: bool = False

    def columns(self, path: Path) -> Columns:
        table = read_table(path, header=self.header, separator=self.separator, sheet=self.sheet)
        return Columns(table, self.decimal)
