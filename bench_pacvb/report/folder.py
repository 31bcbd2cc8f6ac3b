"""Which files in a report's folder are the report's own, to replace or to remove."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from .._support.atomic import write_atomically
from .._support.destinations import check_destination, check_folder, is_among, is_read_only
from .._support.escaping import file_stem
from ..runner.suite import FigureName

PAGE, RESULTS = "index.html", "results.csv"
# A line for each file that was drawn: its name, then the digests of what it may hold.
_INVENTORY = ".drawn"
_LINE = re.compile(
    r"((?:tables|figures)/[a-z0-9_-]+\.[a-z]+|index\.html|results\.csv)((?: [0-9a-f]+)*)"
)
# The first release listed no digests, and neither of these two files.
_SIGNATURES = {
    PAGE: re.compile(rb"<!doctype html>.*<dt>Versions</dt><dd>[^<]*bench-pacvb ", re.DOTALL),
    RESULTS: re.compile(rb"suite,case,problem,data,backend,method,family,seed,effort,"),
}
_AFTER_THE_SUITE = {
    "tables": r"[a-z0-9_-]+\.(csv|md|tex)",
    "figures": rf"({'|'.join(get_args(FigureName))})[a-z0-9_-]*\.(pdf|png)",
}

Inventory = dict[str, list[str]]


@dataclass(frozen=True)
class ReportFolder:
    directory: Path
    force: bool = False
    #: What the command reads.
    inputs: Sequence[Path] = ()

    def check(self, suites: Iterable[str]) -> None:
        """Raise, before anything is run or drawn, if a report of these suites may not go here."""
        listed = self._inventory()
        at_stake = [name for suite in suites for name in self._names_of(suite, listed)]
        self._check([PAGE, RESULTS, *at_stake], listed)

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write all of the files or none, and remove what is left of the last report."""
        listed = self._inventory()
        self._check(files, listed)
        self.directory.mkdir(parents=True, exist_ok=True)
        present = {
            name: [_digest(path.read_bytes())]
            for name in {*listed, PAGE, RESULTS}
            if (path := self.directory / name).is_file() and _is_as_drawn(path, name, listed)
        }
        drawn = {name: [_digest(content)] for name, content in files.items()}
        # If this process dies on the way, each file has one of two contents, and both are ours.
        self._list(present | {name: drawn[name] + present.get(name, []) for name in drawn})
        for name, content in files.items():
            (self.directory / name).parent.mkdir(exist_ok=True)
            write_atomically(self.directory / name, content)
        for path in (self.directory / name for name in present.keys() - drawn.keys()):
            if not (path.is_symlink() or is_read_only(path) or is_among(path, self.inputs)):
                path.unlink(missing_ok=True)
        self._list(drawn)

    def _names_of(self, suite: str, listed: Inventory) -> Iterator[str]:
        """Its results decide the names. They are those of last time, or else any of their form."""
        for folder, rest in _AFTER_THE_SUITE.items():
            form = re.compile(f"{folder}/{file_stem(suite)}-{rest}")
            found = (f"{folder}/{path.name}" for path in (self.directory / folder).glob("*"))
            yield from list(filter(form.fullmatch, listed)) or sorted(filter(form.fullmatch, found))

    def _check(self, names: Iterable[str], listed: Inventory) -> None:
        for folder in ("", *_AFTER_THE_SUITE):
            check_folder(self.directory / folder)

        def is_ours(path: Path) -> bool:
            name = path.relative_to(self.directory).as_posix()
            if name == _INVENTORY:
                return all(map(_LINE.fullmatch, _lines(path)))
            return _is_as_drawn(path, name, listed)

        for name in (_INVENTORY, *names):
            if (path := self.directory / name).parent.is_dir():
                check_destination(path, is_ours, force=self.force, inputs=self.inputs)

    def _inventory(self) -> Inventory:
        path = self.directory / _INVENTORY
        matches = map(_LINE.fullmatch, _lines(path) if path.is_file() else [])
        return {match[1]: match[2].split() for match in matches if match}

    def _list(self, inventory: Inventory) -> None:
        text = "".join(f"{name} {' '.join(digests)}\n" for name, digests in inventory.items())
        write_atomically(self.directory / _INVENTORY, text.encode())


def _lines(inventory: Path) -> list[str]:
    return inventory.read_text("ascii", "replace").splitlines()


def _is_as_drawn(path: Path, name: str, listed: Inventory) -> bool:
    if digests := listed.get(name):
        return _digest(path.read_bytes()) in digests
    if name in _SIGNATURES:
        return bool(_SIGNATURES[name].match(path.read_bytes()))
    return name in listed


def _digest(content: bytes) -> str:
    """Git may change the line ends of a report that it checks out."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
