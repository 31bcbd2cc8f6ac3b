"""The reference run's scores beside a user's."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import record, store
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.report.machines import is_timing
from bench_pacvb.report.reference_run import SCORES
from bench_pacvb.report.results import results_table
from bench_pacvb.report.verdicts import AT_ONE_BUDGET, verdicts
from bench_pacvb.runner.store import Store
from bench_pacvb.runner.suite import Suite

RUN = Path(__file__).parents[1] / "reports/reference"


def own_fit():
    suite = Suite(backends=["vb-full"], cases=[{"problem": "classification", "data": "breast"}])
    return record("vb-full", extra={"cell": suite.cells()[0][0]}, wall_time=7)


def test_the_package_has_the_scores_of_the_present_reference_run():
    names = [{file.name for file in each.directory.iterdir()} for each in (SCORES, Store(RUN))]
    assert names[0] == names[1], "only reports/rebuild.py should write either"


def test_its_scores_join_a_users_on_the_same_split_and_its_timings_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr("bench_pacvb.report.write.pictures", lambda *_: [])
    store(tmp_path, [own_fit()])
    arguments = ["report", "--no-run", "--with-reference-run", "--out", str(tmp_path), "--verbose"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "from the reference run, so without timings" in printed
    assert "machine" not in printed
    assert "--with-reference-run" in (tmp_path / "index.html").read_text(encoding="utf-8")

    table = pd.read_csv(tmp_path / "results.csv", index_col="method")
    assert len(table.drop_duplicates(["case", "data_hash", "seed"])) == 1
    assert table.loc["vb-full", ["wall_time", "bound_kl"]].tolist() == [7, 0.2]
    theirs = table.drop("vb-full")
    assert set(theirs["machine"]) == {"reference run"}
    assert theirs[[*filter(is_timing, table), "ess_rank"]].isna().all(axis=None)
    assert not theirs["stale"].any()
    assert abs(theirs.loc["smc", "log_z_error"]) < 0.1
    assert 0 < theirs.loc["smc", "bound_kl"] < 0.2


def test_its_efforts_do_not_enter_a_ratio_of_times():
    own = [record("vb-full"), record("smc", wall_time=8)]
    theirs = record({"name": "smc", "effort": 0.1}, extra={"metrics": {"bound_kl": 0.1}})
    (both,) = verdicts(results_table([*own, theirs], machines=["A", "A", "reference run"]))
    assert both.times[AT_ONE_BUDGET].logs["A"].mean == pytest.approx(np.log(8))
    (half,) = verdicts(results_table([own[0], theirs], machines=["A", "reference run"]))
    assert half.times[AT_ONE_BUDGET].why_none == "the reference run has no timings"


def test_a_case_that_it_lacks_is_said_so(tmp_path):
    store(tmp_path, [record("smc", 0, {"data": "breast"})])  # the name, with other data
    with pytest.raises(ValueError, match="reference run has no other method on these"):
        bp.load_results(tmp_path, with_reference_run=True)


def test_a_copy_of_its_records_is_another_machine_however_alike(tmp_path):
    Store(tmp_path / "theirs").add(record("smc"))
    Store(tmp_path / "theirs").pack()
    (packed,), published = (tmp_path / "theirs/records").iterdir(), next(SCORES.directory.iterdir())
    store(tmp_path, [record("vb-full")])
    shutil.copyfile(packed, tmp_path / "records" / published.name)
    table = bp.load_results(tmp_path)
    assert (table["hardware"].nunique(), table["machine"].nunique()) == (1, 2)
