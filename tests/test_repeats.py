"""Several fits on one split, and the error bars that they give."""

import numpy as np
import pytest
from made_up import record, store

import bench_pacvb as bp
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import load_sections
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import Suite

CASE = {"problem": "factorization", "data": "synthetic-matrix", "options": {"rank": 1}}
CASE["data_options"] = {"rows": 5, "cols": 4, "entries": 20}


def cells(**keys):
    gibbs = {"name": "gibbs", "effort": 0.02}
    return Suite(backends=[gibbs], baselines=["mean"], cases=[CASE], **keys).cells()


def test_repeats_keep_the_split_and_the_first_cell_and_change_the_fit():
    once, thrice = cells(), cells(repeats=3)
    assert len({cell.key for cell, _ in thrice}) == 3 + 1
    assert {cell.key for cell, _ in once} < {cell.key for cell, _ in thrice}
    table = results_table([run_cell(*cell) for cell in thrice]).query("backend == 'gibbs'")
    assert table["repeat"].tolist() == [0, 1, 2]
    assert table[["instance", "constant_risk", "fitted_risk"]].nunique().tolist() == [1, 1, 3]


@pytest.mark.parametrize(("repeats", "message"), [(0, "repeats"), (10**9, "cells are asked for")])
def test_too_few_or_too_many_are_refused(repeats, message):
    with pytest.raises(ValueError, match=message):
        cells(repeats=repeats)


def repeated(method, seed, repeat, **metrics):
    first = record(method, seed, **metrics)
    return first.model_copy(update={"cell": first.cell.model_copy(update={"repeat": repeat})})


@pytest.mark.parametrize(
    ("runs", "standard_error"),
    [
        ([(0, 0), (0, 1), (0, 2), (0, 3)], np.std([1, 4, 9, 16], ddof=1) / 2),
        ([(0, 0), (0, 1), (1, 0), (1, 1)], (12.5 - 2.5) / 2),
    ],
)
@pytest.mark.parametrize("cost", ["time", "evaluations"])
def test_bars_are_a_standard_error_and_the_quartiles(cost, runs, standard_error):
    records = [
        repeated("smc", *run, predictive_error=size, wall_time=10 * size, evaluations=10 * size)
        for size, run in enumerate(runs, start=1)
    ]
    [axes] = getattr(bp.figures, f"error_against_{cost}")(results_table(records)).axes
    [upright], [level] = (bars.get_segments() for bars in axes.collections[:2])
    low, high = np.sqrt([7.5 - standard_error, 7.5 + standard_error])
    np.testing.assert_allclose(upright, [[25, low], [25, high]])
    np.testing.assert_allclose(level, [[17.5, 7.5**0.5], [32.5, 7.5**0.5]])


def test_a_chain_pays_for_its_log_z_and_a_fit_with_no_count_is_left_out():
    chain = record("rwm", log_z_error=0.5, evaluations=100, kl_evaluations=20)
    uncounted = record("smc", log_z_error=0.1, kl_evaluations=0)
    figure = bp.figures.error_against_evaluations(results_table([chain, uncounted]), "log_z_error")
    assert {tuple(xy) for line in figure.axes[0].lines for xy in line.get_xydata()} == {(120, 0.5)}
    assert "smc" not in [text.get_text() for text in figure.legends[0].get_texts()]
    with pytest.raises(ValueError, match="evaluations were counted"):
        bp.figures.error_against_evaluations(results_table([uncounted]), "log_z_error")


def test_tables_and_verdicts_do_not_take_repeats_for_splits(tmp_path):
    methods = "smc", "vb-full"
    records = [repeated(name, *run) for name in methods for run in np.ndindex(2, 3)]
    [section] = load_sections([store(tmp_path, records)], print)
    assert (len(section.every_cell), len(section.table), section.verdicts[0].pairs) == (12, 4, 2)
    assert "over 2 splits" in section.leaderboard.by_case[0].caption


def test_a_chain_has_one_rank_by_ess_however_often_it_is_repeated():
    rates = {"mala": [90, 100, 5], "rwm": [50, 60], "nuts": [10]}
    records = [
        repeated(name, 0, repeat, ess_per_second=rate)
        for name in rates
        for repeat, rate in enumerate(rates[name])
    ]
    ranks = results_table(records).groupby("backend")["ess_rank"].agg(set)
    assert ranks.to_dict() == {"mala": {1}, "rwm": {2}, "nuts": {3}}
    records.append(record("emcee", alarms=["the ensemble has not mixed"], ess_per_second=1e6))
    assert results_table(records).set_index("backend")["ess_rank"]["emcee"] == 4
