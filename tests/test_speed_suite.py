"""How the speed suite turns cells into verdicts. No test here asserts on a measured time."""

import numpy as np
import pandas as pd
import pytest
from made_up import record
from scipy import stats
from truth import assert_mean

from bench_pacvb.references import references
from bench_pacvb.references.keys import reference_key
from bench_pacvb.report.exports import exported
from bench_pacvb.report.intervals import cost_ratio, paired_ratio, ratio_of
from bench_pacvb.report.results import results_table
from bench_pacvb.report.speed.log_z import log_z_targets
from bench_pacvb.report.speed.tables import speed_grids
from bench_pacvb.report.speed.targets import targets
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.probes.log_z_cases import KINDS, raced_suite
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import Suite, load_suite

BREAST = {"problem": "classification", "data": "reference", "first_rows": 342, "lam": 300}


def test_intervals_cover_the_true_ratio(rng):
    def runs(deviation, seconds):
        return pd.DataFrame({"log_z_error": deviation * rng.normal(size=10), "cpu_time": seconds})

    ratios = [cost_ratio(runs(3.0, 2.0), runs(1.0, 1.0)) for _ in range(400)]
    assert_mean([ratio.low < 18 < ratio.high for ratio in ratios], 0.95)


def test_time_ratios_have_the_intervals_of_t_tests(rng):
    slow, fast = (pd.Series(rng.lognormal(mean, 0.3, size=6)) for mean in (2, 0))
    for ours, test in [
        (ratio_of(slow, fast), stats.ttest_ind(np.log(slow), np.log(fast), equal_var=False)),
        (paired_ratio(slow, fast), stats.ttest_rel(np.log(slow), np.log(fast))),
    ]:
        assert (ours.low, ours.high) == pytest.approx(np.exp(test.confidence_interval()))


def test_the_suite_races_on_the_reference_cases_themselves():
    suite = load_suite("speed")
    tables = [table for table in suite.cases if "lbfgs-race" in table.probes]
    cells = suite.model_copy(update={"cases": tables}).cells()
    raced = {reference_key(split_cell(*cell).train) for cell in cells if cell[0].seed == 0}
    known = [case.build() for case in references().values() if case.vb_free_energy]
    assert raced == set(map(reference_key, known))


@pytest.fixture(scope="module")
def table():
    case = BREAST | {"data_options": {"name": "breast"}, "probes": ["lbfgs-race", "risk-rate"]}
    suite = Suite(cases=[case], backends=["smc"], baselines=False, seeds=2)
    return results_table([run_cell(*cell) for cell in suite.cells()])


def test_both_racers_finish_and_what_was_not_run_is_not_met(table):
    assert set(table["status"]) == {"ok"}
    assert table.filter(regex="(diagonal|full)(_peer)?_excess").max(axis=None) <= 0.01
    verdicts = {row.label: row.values[-1] for row in next(speed_grids(table)).rows}
    judged = [label for label, verdict in verdicts.items() if verdict != "not measured"]
    assert [label[:11] for label in judged] == ["Gaussian VB"]


def test_the_speed_tables_do_not_claim_the_statistics_of_other_tables(table):
    for grid in (grid for grid in speed_grids(table) if grid.rows):
        assert not any(
            "a time is the median" in text for text in exported([grid], "speed-x").values()
        )


def test_the_peer_is_the_cheapest_of_any_library_that_finished_every_seed(table):
    ours = table[table["backend"] == "smc"].assign(log_z_error=[0.01, -0.01], cpu_time=1.0)

    def peer(backend, error, status="ok"):
        return ours.assign(
            backend=backend, method=backend, log_z_error=error, status=["ok", status]
        )

    ours_tuned = ours.assign(method="smc (effort=4)", log_z_error=0.001)
    peers = [
        peer("smc-blackjax", 0.3),
        peer("dynesty", 0.05),
        peer("smc-particles", 0.01, "failed"),
    ]
    missed = targets(pd.concat([ours_tuned, ours, *peers], ignore_index=True))[0]
    assert (missed.measured.split()[0], missed.is_met) == ("25", False)
    met = targets(pd.concat([ours, peers[0]], ignore_index=True))[0]
    assert (met.measured.split()[0], met.is_met) == ("900", True)


def test_every_race_to_log_z_in_the_suite_is_judged():
    cells = [cell for cell, _ in raced_suite(seeds=[0]).cells() if not cell.method.is_probe]
    records = [
        record(cell.method.chosen(), 0, cell.case.chosen(), log_z_error=0.1, cpu_time=1.0)
        for cell in cells
    ]
    found = list(log_z_targets(results_table(records)))
    assert len(found) == len(KINDS) + 2
    assert [each.what for each in found if each.is_met is None] == []


def test_no_target_rests_on_chains_that_have_not_converged():
    case = {"data": "reference", "data_options": {"name": "credit"}}

    def target(alarms):
        records = [record("coordinate", 0, case, smallest_ess=900)]
        records += [record("emcee", 0, case, alarms=alarms, smallest_ess=10)]
        (found,) = [each for each in targets(results_table(records)) if "emcee" in each.what]
        return found.measured, found.is_met

    assert target([]) == ("90", True)
    assert target(["the chains have not mixed"]) == ("emcee has not converged", None)


def test_an_unknown_probe_is_named():
    with pytest.raises(ValueError, match=r"probe.*risk-rate"):
        Suite(cases=[BREAST | {"backends": [], "probes": ["risk"]}]).cells()
