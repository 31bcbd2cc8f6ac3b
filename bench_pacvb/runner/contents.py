"""Which suites were run into a directory, so that it can be drawn without their files or data."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from ..atomic import write_atomically
from ..escaping import file_stem
from .cell import digest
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


def remember_run(directory: Path, run: SuiteRun) -> None:
    """A file for each suite, since several commands may share the directory."""
    path = directory / "suites" / f"{file_stem(run.name)}-{digest(run.name)[:6]}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, run.model_dump_json().encode())


def remembered_runs(directory: Path, on_damaged: Callable[[Path], None]) -> list[SuiteRun]:
    runs = []
    for path in sorted((directory / "suites").glob("*.json")):
        try:
            run = SuiteRun.model_validate_json(path.read_bytes())
            parsed_suite(run.text, run.source)
            runs.append(run)
        except (ValueError, OSError):
            on_damaged(path)
    return runs
