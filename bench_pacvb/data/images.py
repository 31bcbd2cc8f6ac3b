"""MNIST and Fashion-MNIST, from IDX files on this machine, or else fetched once from OpenML."""

import gzip
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from .._support import checks
from .._support.atomic import write_atomically
from .._support.progress import stage
from .dataset import AbsentData, Dataset
from .idx import idx_bytes, read_idx

_SIDE, _CLASSES, _BRIGHTEST = 28, 10, 255
_TRAINING_ROWS, _TEST_ROWS = 60_000, 10_000
#: In the order of the fields of `_Images`.
_FILE_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
#: Debian's packages keep each data set in a folder here, under its name.
_SYSTEM_FOLDER = Path("/usr/share/datasets")


class _Images(NamedTuple):
    training: np.ndarray
    training_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray


@dataclass(frozen=True)
class _Source:
    name: str
    openml_id: int
    credit: str
    #: The test images of each class. Both sets name their files alike, and this tells them apart.
    test_counts: tuple[int, ...]


_MNIST = _Source(
    "mnist",
    554,
    "LeCun, Cortes, Burges; MNIST, made from NIST's handwritten digits",
    (980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009),
)
_FASHION_MNIST = _Source(
    "fashion-mnist",
    40996,
    "Xiao, Rasul, Vollgraf (2017); Fashion-MNIST, by Zalando; MIT licence",
    (1000,) * _CLASSES,
)


def mnist(
    folder: str | None = None,
    pool: int = 1,
    rows: int | None = None,
    test_rows: int | None = None,
    published_split: bool = True,
    download: bool = True,
) -> Dataset:
    """Handwritten digits in ten classes, of 28 × 28 pixels; from IDX files, or from OpenML."""
    return _dataset(_MNIST, folder, pool, rows, test_rows, published_split, download)


def fashion_mnist(
    folder: str | None = None,
    pool: int = 1,
    rows: int | None = None,
    test_rows: int | None = None,
    published_split: bool = True,
    download: bool = True,
) -> Dataset:
    """Clothes in ten classes, of 28 × 28 pixels; from IDX files, or from OpenML."""
    return _dataset(_FASHION_MNIST, folder, pool, rows, test_rows, published_split, download)


def _dataset(
    source: _Source,
    folder: str | None,
    pool: int,
    rows: int | None,
    test_rows: int | None,
    published_split: bool,
    download: bool,
) -> Dataset:
    if _SIDE % checks.whole_number("pool", pool):
        raise ValueError(f"pool must divide {_SIDE}, as 1, 2, 4 and 7 do, and {pool} does not.")
    for name, cap in {"rows": rows, "test_rows": test_rows}.items():
        if cap is not None:
            checks.whole_number(name, cap)
    checks.flag("published_split", published_split)
    checks.flag("download", download)
    try:
        images = _read(source, Path(folder).expanduser() if folder else _folder(source, download))
    except _Absent as error:
        return AbsentData(reason=f"{source.name} {error}")
    test_labels = images.test_labels[:test_rows]
    return Dataset(
        _pixels(np.concatenate([images.training[:rows], images.test[:test_rows]]), pool),
        np.concatenate([images.training_labels[:rows], test_labels]).astype(int),
        credit=source.credit,
        is_prepared=True,
        test_rows=len(test_labels) if published_split else 0,
    )


def _pixels(images: np.ndarray, pool: int) -> np.ndarray:
    """3(x/255 − 0.3), for the mean x of each square of pixels. A look-up table saves memory."""
    side = _SIDE // pool
    greatest = _BRIGHTEST * pool**2
    squares = images.reshape(-1, side, pool, side, pool)
    sums = squares.sum(axis=(2, 4), dtype=np.min_scalar_type(greatest))
    mapped = 3 * (np.arange(greatest + 1) / greatest - 0.3)
    return mapped.astype(np.float32)[sums.reshape(len(images), -1)]


class _Absent(Exception):
    """This machine has no copy, and can get none."""


def _folder(source: _Source, download: bool) -> Path:
    own = platformdirs.user_data_path("bench-pacvb", appauthor=False) / source.name
    for folder in (_SYSTEM_FOLDER / source.name, own):
        if all(_found(folder, name) for name in _FILE_NAMES):
            return folder
    advice = f"put its four IDX files in {own}, or name their folder in data_options"
    if not download:
        raise _Absent(f"is not on this machine: {advice}")
    try:
        _fetch(source, own)
    except (OSError, HTTPException) as error:
        raise _Absent(f"could not be fetched from OpenML ({error}): {advice}") from None
    return own


def _fetch(source: _Source, folder: Path) -> None:
    """scikit-learn keeps OpenML's text, which is slow to parse, so keep IDX files too."""
    from sklearn.datasets import fetch_openml

    folder.mkdir(parents=True, exist_ok=True)
    with stage(f"fetching {source.name} from OpenML"):
        table, classes = fetch_openml(data_id=source.openml_id, return_X_y=True, as_frame=False)
    pixels, labels = table.astype(np.uint8).reshape(-1, _SIDE, _SIDE), classes.astype(np.uint8)
    first, last = slice(_TRAINING_ROWS), slice(_TRAINING_ROWS, None)
    images = _Images(pixels[first], labels[first], pixels[last], labels[last])
    if _counts(images.test_labels) != source.test_counts:
        raise ValueError(f"OpenML's {source.name} does not end with the published test images.")
    for name, array in zip(_FILE_NAMES, images, strict=True):
        write_atomically(folder / f"{name}.gz", gzip.compress(idx_bytes(array), compresslevel=1))


def _found(folder: Path, name: str) -> Path | None:
    """Unpacking can restore the name stored in the archive, which has a dot before "idx"."""
    spellings = (
        folder / f"{stem}{suffix}"
        for stem in (name, name.replace("-idx", ".idx"))
        for suffix in ("", ".gz")
    )
    return next(filter(Path.is_file, spellings), None)


def _read(source: _Source, folder: Path) -> _Images:
    paths = []
    for name in _FILE_NAMES:
        if (path := _found(folder, name)) is None:
            raise ValueError(f"For {source.name}, {folder} needs the file {name} or {name}.gz.")
        paths.append(path)
    training, test = (
        _part(paths[0], paths[1], _TRAINING_ROWS),
        _part(paths[2], paths[3], _TEST_ROWS),
    )
    images = _Images(*training, *test)
    if len(images.test) == _TEST_ROWS and _counts(images.test_labels) != source.test_counts:
        raise ValueError(
            f"The files in {folder} are another data set than {source.name}, whose test images "
            f"number {source.test_counts} by class, not {_counts(images.test_labels)}."
        )
    return images


def _part(image_file: Path, label_file: Path, most_rows: int) -> tuple[np.ndarray, np.ndarray]:
    images = read_idx(image_file, (_SIDE, _SIDE), most_rows)
    labels = read_idx(label_file, (), most_rows)
    if len(images) != len(labels):
        raise ValueError(
            f"{image_file} has {len(images):,} images, and {label_file} {len(labels):,} labels."
        )
    if labels.max() >= _CLASSES:
        raise ValueError(f"{label_file} has the label {labels.max()}. The classes are 0 to 9.")
    return images, labels


def _counts(labels: np.ndarray) -> tuple[int, ...]:
    return tuple(np.bincount(labels, minlength=_CLASSES).tolist())
