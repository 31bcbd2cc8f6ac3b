"""The UCI data sets that ship with the package. files/CREDITS.md says how each was prepared."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import pandas as pd

from .._support import checks
from .dataset import Dataset


def _read(name: str, numeric_labels: bool = True) -> tuple[np.ndarray, np.ndarray]:
    with (files("bench_pacvb.data") / "files" / f"{name}.csv.gz").open("rb") as stream:
        # Python's own parser, so that a data hash cannot move with pandas' rounding.
        table = pd.read_csv(stream, compression="gzip", dtype=object)
    labels = table.pop("label").to_numpy().astype(float if numeric_labels else str)
    return table.to_numpy().astype(np.float64), labels


def _uci(authors: str, number: int) -> str:
    return f"{authors}; UCI Machine Learning Repository, data set {number}; CC BY 4.0"


def bike(rows: int | None = None) -> Dataset:
    """Hourly bicycle rentals, in time order: all, or the first `rows`."""
    inputs, rentals = _read("bike")
    if rows is not None and checks.whole_number("rows", rows) > len(rentals):
        raise ValueError(f"rows must be at most {len(rentals)}, not {rows}.")
    return Dataset(inputs[:rows], rentals[:rows], credit=_uci("Fanaee-T", 275))


def breast() -> Dataset:
    """Wisconsin breast cancer; 1 is malignant."""
    return Dataset(*_read("breast"), credit=_uci("Wolberg", 15))


def communities() -> Dataset:
    """Violent crime rates of US communities."""
    return Dataset(*_read("communities"), credit=_uci("Redmond", 183), label_range=(0.0, 1.0))


def credit() -> Dataset:
    """German credit; 1 is a bad risk."""
    return Dataset(*_read("credit"), credit=_uci("Hofmann", 144))


def dna(positive: str | Sequence[str] = ("ei", "ie")) -> Dataset:
    """Splice junctions; 1 is any of the `positive` classes among ei, ie and n."""
    inputs, labels = _read("dna", numeric_labels=False)
    chosen = [positive] if isinstance(positive, str) else list(positive)
    for name in chosen:
        checks.known_name("dna class", name, set(labels.tolist()))
    return Dataset(
        inputs, np.isin(labels, chosen).astype(int), credit=_uci("Towell, Noordewier, Shavlik", 69)
    )


def glass(types: bool = False) -> Dataset:
    """Glass fragments; 1 is window glass. With `types`, the classes are the six types of glass."""
    inputs, kinds = _read("glass")
    labels = kinds if checks.flag("types", types) else kinds <= 3
    return Dataset(inputs, labels.astype(int), credit=_uci("German", 42))


def indian() -> Dataset:
    """Indian liver patient records; 1 is a liver patient."""
    return Dataset(*_read("indian"), credit=_uci("Ramana, Venkateswarlu", 225))


def letter() -> Dataset:
    """Letter recognition; 1 is A to M."""
    return Dataset(*_read("letter"), credit=_uci("Slate", 59))


def shuttle() -> Dataset:
    """Space shuttle states; 1 is any but Rad Flow."""
    return Dataset(*_read("shuttle"), credit=_uci("Catlett", 148))


def spam(log: bool = False) -> Dataset:
    """Spambase; 1 is spam. With `log`, each feature x is log(x + 0.1)."""
    inputs, labels = _read("spam")
    if checks.flag("log", log):
        inputs = np.log(inputs + 0.1).round(8)  # the last bits, and so a hash, vary by machine
    return Dataset(inputs, labels, credit=_uci("Hopkins, Reeber, Forman, Suermondt", 94))


def spect() -> Dataset:
    """SPECT heart images, as binary features."""
    return Dataset(*_read("spect"), credit=_uci("Cios, Kurgan, Goodenday", 95))
