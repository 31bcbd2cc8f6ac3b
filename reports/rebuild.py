"""Run suites of the reference run anew: `python reports/rebuild.py SUITE...`.

Each runs from nothing, so that none of its records is older than its code. It then replaces that
suite's archive in reports/reference, and the scores that the package carries.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from bench_pacvb.report.machines import is_timing
from bench_pacvb.report.reference_run import SCORES
from bench_pacvb.runner.record import Record
from bench_pacvb.runner.store import Store, archive_of
from bench_pacvb.runner.suite import suite_names

RUN = Path(__file__).parent / "reference"
SECONDS = RUN / "seconds.json"


def rebuild(suite: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from bench_pacvb.cli import app; app()"]
        start = time.perf_counter()
        subprocess.run([*command, "run", suite, "--cores", "1", "--out", folder], check=True)
        seconds = json.loads(SECONDS.read_bytes()) | {suite: round(time.perf_counter() - start)}
        keep(suite, Store(Path(folder)).latest().values())
        shutil.copytree(Path(folder, "suites"), RUN / "suites", dirs_exist_ok=True)
    SECONDS.write_text(json.dumps(seconds, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def keep(suite: str, records: Iterable[Record]) -> None:
    if suite != "speed":
        # A report takes the latest record of a shared cell, and a speed ratio must be of one run.
        held = Store(RUN).latest_with_files(lambda path: None)
        raced = {key for key, (_, file) in held.items() if file.name.startswith("speed.")}
        records = [each for each in records if each.cell.key not in raced]
    if suite == "coverage":
        # Its series, which no reference or figure reads, would be a third of its archive.
        records = [each.model_copy(update={"series": {}}) for each in records]
    # Like records compress best side by side.
    ordered = sorted(records, key=lambda each: (each.cell.case.title, each.cell.method.label))
    whole = packed(ordered)
    # The coverage suite has most of the cells, and compares no methods.
    scores = packed(untimed(each) for each in ordered if suite != "coverage" and is_score(each))
    # The two have one name, by which a report knows a user's copy of the whole archive.
    name = f"{suite}.{hashlib.sha256(whole).hexdigest()[:8]}.jsonl.xz"
    for store, content in ((Store(RUN), whole), (SCORES, scores)):
        for old in store.directory.glob(f"{suite}.*"):
            old.unlink()
        (store.directory / name).write_bytes(content)


def is_score(record: Record) -> bool:
    """A timeout, a lack of memory and a probe all say something of the machine."""
    return record.status in ("ok", "diverged") and not record.cell.method.is_probe


def untimed(record: Record) -> Record:
    """Nothing of the machine is left, nor of the code, which its user cannot refresh."""
    metrics = {name: value for name, value in record.metrics.items() if not is_timing(name)}
    # Some charts are of time.
    return record.model_copy(
        update={"metrics": metrics, "charts": {}, "hardware": {}, "fingerprint": {}}
    )


def packed(records: Iterable[Record]) -> bytes:
    return archive_of(record.model_dump_json() for record in records)


if __name__ == "__main__":
    chosen = sys.argv[1:]
    if not chosen or not set(chosen) <= set(suite_names()):
        raise SystemExit(f"Name one or more of the suites {', '.join(suite_names())}.")
    for each in chosen:
        rebuild(each)
