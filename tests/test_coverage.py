"""The first seeds of the coverage suite. The whole suite is an experiment, not a test."""

import numpy as np
import pytest
from scipy import stats
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.report.results import results_table
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import load_suite


@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_true_risks_agree_with_fresh_samples(kind, rng):
    dataset = load_dataset("synthetic-linear", {"rows": 200_000, "features": 3, "flip": 0.15})
    theta = rng.normal(size=(4, 3))
    parts = zip(np.split(dataset.inputs, 100), np.split(dataset.labels, 100), strict=True)
    risks = [bp.problem(kind, X, y).risk(theta) for X, y in parts]
    assert_mean(risks, dataset.true_risks[kind](theta))


def test_certificates_hold_where_the_control_fails():
    suite = load_suite("coverage")
    assert len(suite.seeds) >= 1000
    seeds = list(range(20))
    cells = suite.model_copy(update={"seeds": seeds}).cells()
    assert len({cell.data_hash for cell, _ in cells}) == len(seeds) * len(suite.cases)
    table = results_table([run_cell(*cell) for cell in cells])
    assert (table["bound_status"] == "certified").all()
    for _, cells in table.groupby(["case", "method"]):
        for bound in ("kl", "catoni", "mcallester", "hoeffding"):
            assert cells[f"false_{bound}"].sum() <= stats.binom.ppf(0.999, len(seeds), 0.05)
    noise = table[table["true_risk"] > 0.4999]
    assert noise["false_without_kl"].mean() > 0.9
