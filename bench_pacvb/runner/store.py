"""Records on disk: a JSON file each, or many to an archive. None is ever changed or lost."""

import errno
import json
import lzma
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from .._support.atomic import write_atomically
from .record import FORMAT_VERSION, Record

_SPARE_BYTES = 2**20
_ARCHIVE = ".jsonl.xz"
_OWN_NAME = re.compile(r"[0-9a-f]+-[0-9a-f]+\.json")
#: Told of each file that cannot be read.
OnDamaged = Callable[[Path], None]


class NewerFormat(ValueError):
    """Treating such a record as damaged would recompute it, and change a paper's numbers."""


class Store:
    def __init__(self, directory: Path, folder: str = "records") -> None:
        self.directory = directory / folder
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

    def latest(self, on_damaged: OnDamaged = lambda path: None) -> dict[str, Record]:
        """The newest record of each cell, by key, in the order in which cells were first run."""
        return {key: record for key, (record, _) in self.latest_with_files(on_damaged).items()}

    def latest_with_files(self, on_damaged: OnDamaged) -> dict[str, tuple[Record, Path]]:
        held = self._read(".json", on_damaged) | self._read(_ARCHIVE, on_damaged)
        records = [(record, path) for path, pairs in held.items() for record, _ in pairs]
        latest: dict[str, tuple[Record, Path]] = {}
        for record, path in sorted(records, key=lambda each: each[0].created):
            key = record.cell.key
            if key not in latest or not _is_mishap_after(latest[key][0], record):
                latest[key] = record, path
        return latest

    def pack(self) -> None:
        """Move the loose records into a new archive.

        Older archives stay. So do damaged files, and records that a user has named or linked.
        """
        loose = {
            path: held
            for path, held in self._read(".json", lambda path: None).items()
            if _OWN_NAME.fullmatch(path.name) and not path.is_symlink()
        }
        if not loose:
            return
        # Like records compress best side by side.
        ordered = sorted(
            (each for held in loose.values() for each in held),
            key=lambda each: (each[0].cell.case.title, each[0].cell.seed, each[0].created),
        )
        packed = archive_of(json.dumps(content, separators=(",", ":")) for _, content in ordered)
        write_atomically(self.directory / f"packed-{secrets.token_hex(4)}{_ARCHIVE}", packed)
        for path in loose:
            path.unlink(missing_ok=True)

    def _read(self, suffix: str, on_damaged: OnDamaged) -> dict[Path, list[tuple[Record, Any]]]:
        """Each record comes with its JSON, which may have fields that this release lacks."""
        held = {}
        for path in sorted(self.directory.glob(f"*{suffix}")):
            try:
                held[path] = [(_checked(each, path), each) for each in _contents(path)]
            except NewerFormat:
                raise
            except (ValueError, TypeError, KeyError, OSError, lzma.LZMAError):
                on_damaged(path)
        return held


def _is_mishap_after(earlier: Record, later: Record) -> bool:
    """Another run of the same code may time out on a cell that this one has finished."""
    if earlier.status != "ok" or later.status == "ok":
        return False
    return later.fingerprint.items() <= earlier.fingerprint.items()


def archive_of(json_records: Iterable[str]) -> bytes:
    lines = "".join(f"{record}\n" for record in json_records)
    return lzma.compress(lines.encode(), preset=6 | lzma.PRESET_EXTREME)


def _contents(path: Path) -> list[Any]:
    if path.name.endswith(_ARCHIVE):
        return [json.loads(line) for line in lzma.decompress(path.read_bytes()).splitlines()]
    return [json.loads(path.read_bytes())]


def _checked(content: Any, path: Path) -> Record:
    if content["format_version"] > FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format version {content['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bench-pacvb."
        )
    return Record.model_validate(content)
