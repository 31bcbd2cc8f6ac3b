"""How the probes of single calls and of memory become verdicts. Nothing here is timed."""

import numpy as np
from made_up import record

from bench_pacvb.report.results import results_table
from bench_pacvb.report.speed.footprints import footprint_targets
from bench_pacvb.runner.probes.footprints import documents


def test_the_slowest_risk_is_judged_and_what_did_not_run_is_not():
    records = [
        record("one-theta", seed, over_numpy_ranking=1.0, over_numpy_many_classes=ratio)
        for seed, ratio in enumerate([2.0, 4.5])
    ]
    records += [record("sparse-file", 0, sparse_peak_memory=0.7)]
    records += [record("many-shapes", 0, megabytes_per_shape=4.0)]
    slowest, *others = footprint_targets(results_table(records))
    assert slowest.what.endswith("the most of 2 (many classes)")
    assert (slowest.measured.split()[0], slowest.is_met) == ("3", False)
    assert [each.is_met for each in others] == [None, True, False]


def test_each_document_has_a_hundred_distinct_entries():
    X, y = documents(50, 50_000, seed=0)
    X.sum_duplicates()
    assert set(np.diff(X.indptr)) == {100}
    assert X.indices.max() > 45_000
    assert y.sum() == 0
