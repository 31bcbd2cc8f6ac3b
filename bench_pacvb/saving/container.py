"""A description with arrays in it, as an .npz file of JSON and plain arrays. Nothing is pickled."""

import io
import json
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np

from .._support.memory import memory_limit

# A changed byte in an archive can also ask for a password, another compression or a wild offset.
UNREADABLE = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError, OSError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError),
)
_REFERENCE = "$array"


def packed(description: dict[str, Any]) -> bytes:
    """Each array of numbers becomes a member, which the JSON names. Tuples become lists."""
    members: dict[str, Any] = {}

    def stored(value: Any) -> Any:
        if not hasattr(value, "__array__"):
            raise ValueError(f"{value!r} cannot be saved: only arrays, numbers and text can.")
        if (array := np.asarray(value)).ndim == 0 or array.dtype.kind not in "biuf":
            return array.tolist()
        members[name := f"array_{len(members)}"] = array
        return {_REFERENCE: name}

    text, stream = json.dumps(description, default=stored), io.BytesIO()
    np.savez_compressed(stream, description=np.bytes_(text), **members)
    return stream.getvalue()


def unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The description with its arrays in place, and all members by name."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > memory_limit():
            raise ValueError("It would not fit in memory.")
        members = dict(archive)

    def fetched(fields: dict[str, Any]) -> Any:
        return members[fields[_REFERENCE]] if fields.keys() == {_REFERENCE} else fields

    return json.loads(members["description"].item(), object_hook=fetched), members
