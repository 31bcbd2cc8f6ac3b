"""Planted cases in a suite: one bracket for each seed, and the scores and alarms against it."""

import numpy as np
import pytest

from bench_pacvb.report.planted import planted_grids
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import Section
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.splitting import check_splits, split_cell
from bench_pacvb.runner.suite import Suite

CASE = {"problem": "classification", "data": "synthetic-linear", "planted": True}


def cells_of(backends, features=3, **keys):
    case = CASE | {"data_options": {"rows": 100, "features": features}} | keys
    return Suite(backends=backends, cases=[case], baselines=False).cells()


@pytest.fixture(scope="module")
def records():
    return [run_cell(*cell) for cell in cells_of(["vb-full", {"name": "smc", "effort": 0.1}])]


def changed(record, seed=0, alarms=(), **metrics):
    method = record.cell.method.model_copy(update={"effort": 1.0 + seed})
    cell = record.cell.model_copy(update={"method": method})
    update = {"cell": cell, "metrics": record.metrics | metrics, "alarms": list(alarms)}
    return record.model_copy(update=update)


def test_backends_are_scored_against_the_bracket(records):
    table = results_table(records).set_index("backend")
    smc, vb = table.loc["smc"], table.loc["vb-full"]
    assert smc.bracket_low < smc.log_z < smc.bracket_high
    assert smc.true_log_z == pytest.approx((smc.bracket_forward + smc.bracket_backward) / 2)
    assert (abs(smc.log_z_error) < 0.2, smc.beyond_bracket, smc.alarms) == (True, 0, ())
    assert vb.vb_gap == pytest.approx(-vb.log_z_error)
    assert vb.vb_gap > 0
    assert np.isnan(vb.true_risk), "the data set's own truth is about other labels"


def test_test_rows_are_planted_from_the_same_theta():
    split = split_cell(*cells_of(["smc"], lam_per_example=30.0)[0])
    theta = split.train.exact_draw
    assert split.train.risk(theta) == split.test.risk(theta) == 0


def test_missed_and_false_alarms_are_counted(records):
    _, smc, bracket = records
    ends = {"forward": -10.2, "backward": -9.8, "low": -14.0, "high": -6.0}
    bracket = changed(bracket, **{f"bracket_{name}": end for name, end in ends.items()})
    own = ["the weights have collapsed"]
    runs = [(-10, []), (-10, []), (-10.5, own), (-11, []), (-15, []), (-8, own)]
    made_up = [changed(smc, k, alarms, log_z=log_z) for k, (log_z, alarms) in enumerate(runs)]
    table = results_table([*made_up, bracket])
    assert table["beyond_bracket"].dropna().tolist() == [0, 0, 0, 0, -1, 0]
    assert table["alarms"][4] == ("log Z is 4.8 nats below the bracket",)
    brackets, alarms = planted_grids(table)
    assert brackets.rows[0].values == ["1", "0.40", "0.40", "8.00"]
    missed, false = "1 of 2: 50% (1 to 99)", "1 of 3: 33% (1 to 91)"
    assert alarms.rows[0].values == [missed, false, false, "1", "0"]


def test_repeats_count_as_runs_and_a_lucky_one_is_set_apart(records):
    _, smc, bracket = records
    lucky = changed(smc, alarms=["log Z is imprecise"])
    wrong = changed(smc, log_z=smc.metrics["log_z"] - 5)
    wrong = wrong.model_copy(update={"cell": wrong.cell.model_copy(update={"repeat": 1})})
    *_, alarms = Section("planted", None, [lucky, wrong, bracket], ["A"] * 3).opening
    assert alarms.rows[0].values == ["1 of 1: 100% (3 to 100)"] * 2 + ["–", "0", "0"]


def test_estimates_that_disagree_give_limits_but_no_error(records):
    _, smc, bracket = records
    far = bracket.metrics["bracket_forward"] + 10
    row = results_table([smc, changed(bracket, bracket_backward=far, bracket_high=far + 4)]).iloc[0]
    assert (np.isnan(row.log_z_error), row.beyond_bracket) == (True, 0)


def test_a_case_that_cannot_be_planted_is_refused_before_it_runs():
    with pytest.raises(ValueError, match="cannot be planted"):
        check_splits(cells_of(["smc"], options={"loss": "hinge"}))
    with pytest.raises(ValueError, match="planted case"):
        cells_of([{"name": "vb-full", "tune": "bound"}])


def test_a_run_that_calls_its_log_z_a_lower_estimate_counts_as_flagged(records):
    _, smc, bracket = records
    lower = changed(smc, 1, diagnostic_log_z_is_lower_estimate=1.0)
    table = results_table([changed(smc), lower, bracket])
    assert table.loc[table["backend"] == "smc", "has_own_alarm"].tolist() == [False, True]
