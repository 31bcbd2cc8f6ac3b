"""Writes that cannot leave half a file, and that change nothing of a file but its content."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

_MOST_LINKS = 40


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the whole new one, whenever this process dies.

    A link is followed, and a pipe or a device is written to, not replaced.
    """
    if is_stream(path):
        # Opening /dev/stdout anew would empty the file that the shell appends it to.
        number = descriptor(path)
        with path.open("wb") if number is None else os.fdopen(os.dup(number), "wb") as stream:
            stream.write(content)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            with suppress(FileNotFoundError):
                _copy_permissions(target, partial)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or descriptor(path) is not None


def descriptor(path: Path) -> int | None:
    """The open file of this process that the path names, such as 1 for /dev/stdout."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _copy_permissions(source: Path, copy: Path) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # anyone may choose among their groups; only root gives files away
            os.chown(copy, -1, status.st_gid)
            os.chown(copy, status.st_uid, -1)
    shutil.copystat(source, copy)  # with its access lists; writing then sets the time
