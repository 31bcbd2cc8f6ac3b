"""The first seeds of the coverage suite. The whole suite is an experiment, not a test."""

import numpy as np
import pandas as pd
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


def test_true_risks_hold_with_groups_and_a_rare_class(rng):
    options = {"rows": 100_000, "features": 3, "groups": 20_000, "positive_share": 0.2, "blur": 0.3}
    dataset, theta = load_dataset("synthetic-linear", options), rng.normal(size=(4, 3))
    wrong = pd.DataFrame((dataset.inputs @ theta.T >= 0) != dataset.labels[:, None])
    assert_mean(dataset.labels, 0.2)
    assert_mean(wrong.groupby(dataset.groups).mean(), dataset.true_risks["classification"](theta))
    positive = dataset.labels == 1
    by_group = wrong[positive].groupby(dataset.groups[positive]).mean()
    assert_mean(by_group, dataset.true_class_risks["classification"](theta))


def has_slow_fits(cases):
    case, backends = cases.members[0], [method.name for method in cases.backends or []]
    has_many_classes = case.data_options.get("classes", 2) > 2
    return has_many_classes or case.problem == "factorization" or "vb-flow" in backends


def test_certificates_hold_where_the_controls_fail():
    suite = load_suite("coverage")
    for cases in suite.cases:
        assert len(cases.seeds or suite.seeds) >= (100 if has_slow_fits(cases) else 500)
    # A flow takes seconds to compile. test_fresh_draws.py tests what its certificate rests on.
    quick = [
        each for each in suite.cases if not each.backends or each.backends[0].name != "vb-flow"
    ]
    cases = [
        each.model_copy(update={"seeds": list(range(6 if has_slow_fits(each) else 12))})
        for each in quick
    ]
    cells = suite.model_copy(update={"cases": cases}).cells()
    assert len({cell.data_hash for cell, _ in cells}) == sum(len(each.seeds) for each in cases)
    table = results_table([run_cell(*cell) for cell in cells])
    assert (table["bound_status"] == "certified").all()
    staged = table[table["false_progressive"].notna()]
    assert table.drop(staged.index)[["false_kl", "false_draw"]].notna().all(axis=None)
    on_seen_rows = table[table["true_risk"] > 0.4999].groupby("case")["false_on_seen_rows"].mean()
    assert list(on_seen_rows.dropna() > 0.7) == [True, True, True]
    runs = table.filter(like="false_").groupby([table["case"], table["method"]])
    counts, allowed = runs.sum(), stats.binom.ppf(0.999, runs.size(), 0.05)
    for bound in ("kl", "catoni", "mcallester", "hoeffding", "class", "draw", "progressive"):
        assert (counts[f"false_{bound}"] <= allowed).all()
    noise = table[(table["true_risk"] > 0.4999) & (table["lam"] >= 200)]
    assert noise["false_without_kl"].mean() > 0.9
    assert table["false_counting_rows"].mean() > 0.9
    assert table["false_centres_from_labels"].mean() > 0.7
    rare = table[table["case"].str.contains("positive_share")]
    assert rare["false_class"].notna().all()
    assert rare["false_counting_both_classes"].mean() > 0.9
    wide = table.loc[table["lam"] == 2, "false_kl_for_draw"]
    assert wide.sum() > stats.binom.ppf(0.99, len(wide), 0.05)
