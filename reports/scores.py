"""Copy the reference run's scores into the package. Run it after each new reference run."""

import lzma
from pathlib import Path

from bench_pacvb.report.machines import is_timing
from bench_pacvb.report.reference_run import SCORES
from bench_pacvb.runner.contents import remembered_runs
from bench_pacvb.runner.record import Record
from bench_pacvb.runner.store import Store

RUN = Path(__file__).parent / "reference"


def untimed(record: Record) -> Record:
    """Nothing of the machine is left, nor of the code, which its user cannot refresh."""
    metrics = {name: value for name, value in record.metrics.items() if not is_timing(name)}
    # Some charts are of time.
    return record.model_copy(
        update={"metrics": metrics, "charts": {}, "hardware": {}, "fingerprint": {}}
    )


def refuse(path: Path) -> None:
    raise SystemExit(f"{path} is damaged.")


if __name__ == "__main__":
    (archive,) = Store(RUN).directory.glob("*.jsonl.xz")
    # The coverage suite has most of the cells, and compares no methods.
    runs = [run for run in remembered_runs(RUN, refuse) if run.name != "coverage"]
    keys = {key for run in runs for key in run.cells}
    lines = [
        untimed(record).model_dump_json() + "\n"
        for key, record in Store(RUN).latest(refuse).items()
        # A timeout, or a lack of memory, says something of the machine.
        if key in keys and record.status in ("ok", "diverged") and not record.cell.method.is_probe
    ]
    SCORES.directory.mkdir(exist_ok=True)
    for old in SCORES.directory.iterdir():
        old.unlink()
    packed = lzma.compress("".join(lines).encode(), preset=6 | lzma.PRESET_EXTREME)
    (SCORES.directory / archive.name).write_bytes(packed)
    print(f"{len(lines)} cells in {len(packed):,} bytes")
