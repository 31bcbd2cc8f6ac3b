"""What a finished cell leaves behind. docs/reference/records.md describes the format."""

from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, FiniteFloat

from .cell import Cell

FORMAT_VERSION = 1

Status = Literal["ok", "skipped", "failed", "diverged", "timeout"]


class Outcome(BaseModel):
    """Failure is a status with a reason. A score that does not exist is left out, never NaN."""

    status: Status
    #: Why the cell is not ok; for one that is, why it has no bound.
    reason: str = ""
    alarms: list[str] = []
    #: Why a further bound does not apply, or a user's score failed.
    notes: list[str] = []
    kl_status: Literal["exact", "certified", "estimated", "unknown"] | None = None
    metrics: dict[str, FiniteFloat] = {}
    series: dict[str, list[FiniteFloat]] = {}
    #: For each figure, its series by name. The first is the horizontal axis.
    charts: dict[str, dict[str, list[FiniteFloat]]] = {}


class Record(Outcome):
    format_version: int
    created: AwareDatetime
    cell: Cell
    family: str
    #: The backend's settings, defaults included.
    settings: dict[str, Any]
    data_credit: str
    #: Every seed tests on the same rows, which the data set has chosen.
    has_published_split: bool = False
    #: A hash of the source of each part that ran: harness, problem, data loader and backends.
    fingerprint: dict[str, str]
    versions: dict[str, str]
    hardware: dict[str, str | int]
