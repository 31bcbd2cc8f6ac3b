"""Records on disk: a JSON file each, written atomically, and never changed or removed."""

import errno
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..atomic import write_atomically
from .record import FORMAT_VERSION, Record

_SPARE_BYTES = 2**20


class NewerFormat(ValueError):
    """Treating such a record as damaged would recompute it, and change a paper's numbers."""


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory / "records"
        #: The files that the last `latest` could not read.
        self.damaged: list[Path] = []
        self._spare: IO[bytes] | None = None

    @contextmanager
    def with_spare_room(self) -> Iterator[None]:
        """Hold some of the disk, so that the cell which finds it full can still be stored."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.directory) as self._spare:
            self._spare.write(os.urandom(_SPARE_BYTES))  # zeros might be compressed away
            self._spare.flush()
            yield

    def add(self, record: Record) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        name = f"{record.cell.key}-{secrets.token_hex(4)}.json"
        content = record.model_dump_json(indent=1).encode()
        try:
            write_atomically(self.directory / name, content)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self._spare is None:
                raise
            self._spare.close()
            write_atomically(self.directory / name, content)
            raise OSError(
                f"The disk of {self.directory} is full. Finished cells are stored: make room, and "
                "the same command resumes."
            ) from None

    def latest(self) -> dict[str, Record]:
        """The newest record of each cell, by key, in the order in which cells were first run."""
        self.damaged, records = [], []
        for path in sorted(self.directory.glob("*.json")):
            try:
                records.append(_read(path))
            except NewerFormat:
                raise
            except (ValueError, TypeError, KeyError, OSError):
                self.damaged.append(path)
        records.sort(key=lambda record: record.created)
        latest: dict[str, Record] = {}
        for record in records:
            if not _is_mishap_after(latest.get(record.cell.key), record):
                latest[record.cell.key] = record
        return latest


def _is_mishap_after(earlier: Record | None, later: Record) -> bool:
    """Another run of the same code may time out on a cell that this one has finished."""
    if earlier is None or earlier.status != "ok" or later.status == "ok":
        return False
    return later.fingerprint.items() <= earlier.fingerprint.items()


def _read(path: Path) -> Record:
    content = json.loads(path.read_bytes())
    if content["format_version"] > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {content['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bench-pacvb."
        )
    return Record.model_validate(content)
