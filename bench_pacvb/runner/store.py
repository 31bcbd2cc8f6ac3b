"""Records on disk: a JSON file each, written atomically, and never changed or removed."""

import json
import os
import secrets
from pathlib import Path

from .record import FORMAT_VERSION, Record


class NewerFormat(RuntimeError):
    """Treating such a record as damaged would recompute it, and change a paper's numbers."""


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory / "records"
        #: The files that the last `latest` could not read.
        self.damaged: list[Path] = []

    def add(self, record: Record) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        name = f"{record.cell.key}-{secrets.token_hex(4)}.json"
        write_atomically(self.directory / name, record.model_dump_json(indent=1).encode())

    def latest(self) -> dict[str, Record]:
        """The newest record of each cell, by key, in the order in which cells were first run."""
        self.damaged, records = [], []
        for path in sorted(self.directory.glob("*.json")):
            try:
                records.append(_read(path))
            except (ValueError, TypeError, KeyError, OSError):
                self.damaged.append(path)
        records.sort(key=lambda record: record.created)
        return {record.cell.key: record for record in records}


def _read(path: Path) -> Record:
    content = json.loads(path.read_bytes())
    if content["format_version"] > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {content['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bench-pacvb."
        )
    return Record.model_validate(content)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the whole new one, whenever this process dies."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
