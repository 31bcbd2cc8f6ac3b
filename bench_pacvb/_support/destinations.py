"""Whether a file may be written. Commands ask before their work starts, and again as they write."""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .atomic import is_stream

_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def check_destination(
    path: Path,
    is_ours: Callable[[Path], bool],
    *,
    force: bool,
    inputs: Iterable[Path | None] = (),
    switch: str = "--force",
) -> None:
    """Raise unless the path is free, or holds what `is_ours` knows as this program's output.

    `force`, which the user gives as `switch`, replaces other files too: but never one of the
    command's `inputs`, nor a read-only one.
    """
    if is_among(path, inputs):
        raise ValueError(f"Writing {path} would replace an input. Choose another place.")
    check_writable(path)
    has_content = path.is_file() and not is_stream(path) and path.stat().st_size > 0
    if has_content and not (force or is_ours(path)):
        raise FileExistsError(
            f"{path} is in the way: it is not an earlier output of this kind, or it was changed "
            f"since. Choose another place, or pass {switch} to replace it."
        )


def check_writable(path: Path) -> None:
    with suppress(FileNotFoundError):
        path.stat()  # raises at a loop of links, or a name that is too long
    folder = Path(os.path.realpath(path)).parent
    if not is_stream(path):
        if not folder.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{path} must be a file in a folder that exists.")
        check_folder(folder)
    if path.exists() and is_read_only(path):
        raise PermissionError(f"{path} is read-only. Choose another place, or make it writable.")


def check_folder(folder: Path) -> None:
    """It is a folder that takes new files, or it can be made."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is in the way: it is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"The folder {nearest} is read-only.")


def is_read_only(path: Path) -> bool:
    """The system lets root write anywhere, so the mode is asked too."""
    return not (path.stat().st_mode & _ANYONE_WRITES and os.access(path, os.W_OK))


def is_among(path: Path, files: Iterable[Path | None]) -> bool:
    """By any of its names: through links, or in another case of letters."""
    return path.is_file() and any(
        file is not None and file.exists() and path.samefile(file) for file in files
    )
