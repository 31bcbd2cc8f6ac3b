"""The suites that were run in a directory, so that it can be drawn without their files or data."""

from pathlib import Path

from pydantic import BaseModel

from .._support.atomic import write_atomically
from .._support.destinations import check_folder, check_writable
from .._support.escaping import file_stem
from .cell import digest
from .store import OnDamaged
from .suite import Suite, parsed_suite


class SuiteRun(BaseModel):
    #: What `--suite` takes, and the text of that file.
    source: str
    text: str
    #: The other arguments that bear on the numbers.
    arguments: list[str] = []
    #: The keys of its cells.
    cells: list[str]

    @property
    def name(self) -> str:
        return Path(self.source).stem

    @property
    def suite(self) -> Suite:
        return parsed_suite(self.text, self.source)


def _file(directory: Path, source: str) -> Path:
    """One for each suite, since several commands may share the directory."""
    name = Path(source).stem
    return directory / "suites" / f"{file_stem(name)}-{digest(name)[:6]}.json"


def check_rememberable(directory: Path, source: str) -> None:
    path = _file(directory, source)
    check_folder(path.parent)
    if path.exists():
        check_writable(path)


def remember_run(directory: Path, run: SuiteRun) -> None:
    path = _file(directory, run.source)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, run.model_dump_json().encode())


def remembered_runs(directory: Path, on_damaged: OnDamaged) -> list[SuiteRun]:
    runs = []
    for path in sorted((directory / "suites").glob("*.json")):
        try:
            run = SuiteRun.model_validate_json(path.read_bytes())
            parsed_suite(run.text, run.source)
            runs.append(run)
        except (ValueError, OSError):
            on_damaged(path)
    return runs
