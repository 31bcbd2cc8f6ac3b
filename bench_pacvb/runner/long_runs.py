"""The long runs that directories hold, and the references that they amount to."""

from collections.abc import Iterable
from pathlib import Path

from ..posteriors.alarms import apart_from_truth
from ..references.pooling import disagreement, errors_against, pooled
from ..references.truth import Truth
from .record import Record
from .store import OnDamaged, Store
from .targets import Target, aims_at_its_case, is_long_run

#: With fewer, runs could agree by luck.
FEWEST_RUNS = 4
OUTDATED = "the stored one is for other code or data than this fit's"
_NO_PREDICTIONS = "no error in predictions, as the record is from a release that kept none"


def long_run_store(directory: Path) -> Store:
    return Store(directory, "records/references")


def lacks_truth(record: Record) -> bool:
    is_fit = record.status == "ok" and aims_at_its_case(record.cell)
    return is_fit and "true_log_z" not in record.metrics


class LongRuns:
    def __init__(self, directories: Iterable[Path], on_damaged: OnDamaged) -> None:
        self._by_instance: dict[str, list[Record]] = {}
        for directory in directories:
            for run in long_run_store(directory).latest(on_damaged).values():
                if is_long_run(run.cell):
                    self.add(run)

    def add(self, run: Record) -> None:
        self._by_instance.setdefault(run.cell.instance, []).append(run)

    def has_any(self, instance: str) -> bool:
        return instance in self._by_instance

    def by_effort(self, instance: str, target: Target) -> dict[float, dict[int, Record]]:
        """The runs on this posterior, by their number. One that ran twice counts once."""
        found: dict[float, dict[int, Record]] = {}
        for run in sorted(self._by_instance.get(instance, []), key=lambda run: run.status == "ok"):
            if Target.of_long_run(run).is_met_by(target):
                method = run.cell.method
                found.setdefault(method.effort, {})[method.settings["number"]] = run
        return found

    def reference(self, instance: str, target: Target) -> Truth | str:
        """Or else why there is none, which is empty if runs are only missing.

        The greatest effort that has an answer decides, so a longer run overrules a shorter one.
        """
        by_effort, mishap = self.by_effort(instance, target), ""
        for effort in sorted(by_effort, reverse=True):
            runs = by_effort[effort].values()
            if alarms := [alarm for run in runs for alarm in run.alarms]:
                return f"a long run raised an alarm: {alarms[0]}"
            finished = [run for run in runs if run.status == "ok"]
            lost = [run for run in runs if run.status != "ok"]
            # The runs that survive a fault of the problem may be unlike those that met it.
            if len(finished) >= FEWEST_RUNS and all(run.status == "timeout" for run in lost):
                log_z = [run.metrics["log_z"] for run in finished]
                risks = [run.metrics["fitted_risk"] for run in finished]
                predictive = [run.series["predictive"] for run in finished]
                return disagreement(log_z) or pooled(log_z, risks, predictive)
            if lost:
                mishap = mishap or f"a long run of smc ended as {lost[0].status}: {lost[0].reason}"
        return mishap

    def scored(self, record: Record) -> Record:
        """With its errors against a reference, or a note of why the long runs give none."""
        if not (self._by_instance and lacks_truth(record) and self.has_any(record.cell.instance)):
            return record
        instance, target = record.cell.instance, Target.of_fit(record)
        truth = self.reference(instance, target) if self.by_effort(instance, target) else OUTDATED
        if isinstance(truth, str):
            note = f"no reference, {truth or 'its long runs are not complete'}"
            return record.model_copy(update={"notes": [*record.notes, note]})
        scored = record.model_copy(deep=True)
        scored.metrics |= errors_against(truth, record.metrics, record.series.get("predictive"))
        if "log_z" in record.metrics:
            scored.alarms += apart_from_truth(record.metrics["log_z"], truth.log_z)
        if truth.predictive and "predictive" not in record.series:
            scored.notes.append(_NO_PREDICTIONS)
        return scored
