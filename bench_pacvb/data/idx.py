"""The IDX files that MNIST comes in: a header of big-endian sizes, and then unsigned bytes."""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

_UNSIGNED_BYTES = 0x08
_GZIP_START = b"\x1f\x8b"


def read_idx(path: Path, row_shape: tuple[int, ...], most_rows: int) -> np.ndarray:
    """An array of shape (rows, *row_shape). A browser may unpack a file and still call it .gz."""
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(_GZIP_START)
            return _array(gzip.GzipFile(fileobj=file) if is_packed else file, row_shape, most_rows)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"Cannot read {path}: it is cut short or damaged ({error}).") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None


def _array(stream: BufferedIOBase, row_shape: tuple[int, ...], most_rows: int) -> np.ndarray:
    axes = 1 + len(row_shape)
    header = stream.read(4 + 4 * axes)
    if len(header) < 4 + 4 * axes or header[:4] != _start(axes):
        raise ValueError(f"it is not an IDX file of {'images' if row_shape else 'labels'}")
    shape = struct.unpack(f">{axes}I", header[4:])
    if shape[1:] != row_shape:
        raise ValueError(f"its images have the shape {shape[1:]}, not {row_shape}")
    if not 0 < shape[0] <= most_rows:
        raise ValueError(f"it has {shape[0]:,} rows, and should have from 1 to {most_rows:,}")
    size = math.prod(shape)
    content = stream.read(size + 1)  # reaching the end makes gzip check its sum
    if len(content) < size:
        raise ValueError(f"it is cut short, at {len(content):,} of {size:,} bytes")
    if len(content) > size:
        raise ValueError(f"it goes on after the {shape[0]:,} rows that its header announces")
    return np.frombuffer(content, np.uint8).reshape(shape)


def idx_bytes(array: np.ndarray) -> bytes:
    sizes = struct.pack(f">{array.ndim}I", *array.shape)
    return _start(array.ndim) + sizes + array.astype(np.uint8).tobytes()


def _start(axes: int) -> bytes:
    return bytes([0, 0, _UNSIGNED_BYTES, axes])
