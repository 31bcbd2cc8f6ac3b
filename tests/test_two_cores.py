"""The targets of two cores and of smc's times. No test here asserts on a measured time."""

import pytest
from made_up import record

from bench_pacvb.report.results import results_table
from bench_pacvb.report.speed.smc_times import many_rows_target, match_targets
from bench_pacvb.report.speed.targets import targets
from bench_pacvb.runner import resources
from bench_pacvb.runner.cell import Cell
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.probes import two_cores
from bench_pacvb.runner.resources import Resources
from bench_pacvb.runner.suite import Suite
from bench_pacvb.runner.worker import SPARE_CORES_VARIABLE

CASE = {"problem": "classification", "data": "reference", "data_options": {"name": "plane"}}


def race(method):
    suite = Suite(cases=[CASE | {"backends": [], "two_cores": [method]}], baselines=False)
    (cell,) = suite.cells()
    result = run_cell(*cell)
    (target,) = [each for each in targets(results_table([result])) if "one core" in each.what]
    return result, target


@pytest.fixture
def laps(monkeypatch):
    """Laps run in this process, and are said to take a second over their number of cores."""
    laps = []

    class InProcess:
        def __init__(self, cores, plugins, limits):
            self.cores = cores

        def run(self, text, key, data):
            cell = Cell.model_validate_json(text)
            record = run_cell(cell, two_cores.cloudpickle.loads(data))
            laps.append((self.cores, two_cores.raced_cell(cell)))
            record.metrics["wall_time"] = 1 / len(self.cores) if cell.repeat else 99.0
            return record.model_dump_json()

        def close(self): ...

    monkeypatch.setattr(two_cores, "Worker", InProcess)
    monkeypatch.setattr(two_cores, "usable_cores", lambda: [4])
    monkeypatch.setattr(two_cores, "_MOST_ROUNDS", 3)
    monkeypatch.setenv(SPARE_CORES_VARIABLE, "6 7")
    return laps


def test_the_sides_take_turns_on_the_same_fits_after_a_warm_up(laps):
    record, target = race({"name": "vb-diagonal", "effort": 0.5, "options": {"loss": "hinge"}})
    assert (record.status, target.measured, target.is_met) == ("ok", "2", True)
    assert [cores for cores, _ in laps] == [[4], [4, 6], [4, 6], [4]] * 2
    fits = [cell for _, cell in laps]
    assert fits[::2] == fits[1::2]
    assert len({cell.fit_seed for cell in fits}) == 4
    assert fits[0].method.label == "vb-diagonal (loss=hinge, effort=0.5)"


def test_a_race_that_cannot_be_run_says_why_and_meets_no_target(laps, monkeypatch):
    record, target = race("vb-cavi")
    assert (record.status, target.is_met) == ("skipped", None)
    monkeypatch.setenv(SPARE_CORES_VARIABLE, "")
    assert "second core" in race("vb-full")[0].reason
    with pytest.raises(ValueError, match=r"two_cores\[0\]"):
        race("vb-ful")


@pytest.mark.parametrize(
    ("jobs", "cores", "spare"), [(1, 1, [[1, 2, 3, 4]]), (2, 1, [[2, 4], [3]]), (1, None, [[]])]
)
def test_no_spare_core_is_a_workers_or_is_lent_twice(jobs, cores, spare, monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: [0, 1, 2, 3, 4])
    assert Resources(jobs=jobs, cores=cores).spare_sets() == spare


def test_smc_is_timed_at_the_least_effort_that_matches_and_on_finished_sizes():
    def cells(seed):
        case = {"data": "breast"}
        yield record("vb-full", seed, case, bound_kl=0.2, wall_time=1.0)
        for effort, bound, seconds in [(0.001, 0.21, 1.5), (0.01, 0.19, 3.0)]:
            method = {"name": "smc", "effort": effort}
            yield record(method, seed, case, bound_kl=bound, wall_time=seconds)
        for rows, seconds in [(10**5, 2.0), (10**6, 9.0)]:
            case = {"data": "synthetic-linear", "data_options": {"rows": rows}}
            yield record("smc", seed, case, examples=rows, dimension=10, wall_time=seconds)

    def verdicts(records):
        table = results_table(records)
        found = [*match_targets(table), many_rows_target(table)]
        return [(each.measured.split()[0], each.is_met) for each in found]

    records = [each for seed in range(4) for each in cells(seed)]
    assert verdicts(records) == [("3", False), ("–", None), ("–", None), ("4.5", True)]
    late = record("smc", 4, records[-1].cell.case.chosen(), status="timeout")
    assert verdicts([*records, late])[-1] == ("–", None)
