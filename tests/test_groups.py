"""Ids of groups, and the splits, folds and test rows that must keep each group whole."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import bench_pacvb as bp
from bench_pacvb.bounds import formulas
from bench_pacvb.data.dataset import content_hash
from bench_pacvb.data.groups import Groups
from bench_pacvb.data.splits import leading_rows, split_rows
from bench_pacvb.problems.classification import Classification
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.runner.cell import Case, Cell, Method
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.tuning.folds import folds_of


def visits(rng, first=0, groups=40):
    ids = rng.permutation(np.repeat(first + np.arange(groups), rng.integers(1, 9, size=groups)))
    X = rng.normal(size=(len(ids), 2))
    return X, X[:, 0] + rng.normal(size=len(ids)) > 0, ids


def grouped(rng, first=0, kind="classification"):
    X, y, ids = visits(rng, first)
    return bp.problem(kind, X, y, groups=ids)


@pytest.mark.parametrize(
    "ids",
    [
        ["b", "a", "b", "c"],
        np.array([b"b", b"a", b"b", b"c"]),
        pd.Series(["b", "a", "b", "c"], index=[9, 8, 7, 6], dtype="string"),
        pd.Categorical(["b", "a", "b", "c"], categories=["a", "b", "c", "unused"]),
        pd.DataFrame({"id": [5, 2, 5, 3]}),
        pd.to_datetime(["2020-01-02", "2020-01-01", "2020-01-02", "2021-01-01"]),
        [("ward", 1), ("ward", 2), ("ward", 1), ("home", 1)],
        pd.MultiIndex.from_arrays([["a", "a", "a", "b"], [1, 2, 1, 1]]),
        [2**60, 2**60 + 1, 2**60, 0.5],
        [7, "seven", "7", np.inf],
    ],
)
def test_any_ids_give_the_same_groups(ids):
    assert Groups.of(ids, 4).codes.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a", None, "b"], r"missing ids: 1 in all, the first at index \[1\]"),
        (["a", np.nan, "b"], "missing ids"),
        (pd.array([1, None, 2], dtype="Int64"), "missing ids"),
        ([("a", 1), ("a", np.nan), ("b", 1)], "missing ids"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "masked"),
        ([1, 2], "2 ids, but there are 3 rows"),
        ("abc", "an id for each row"),
        (np.zeros((3, 2)), "1-dimensional"),
        ([[1], [2], [3]], "unhashable"),
    ],
)
def test_bad_ids_are_refused(ids, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("classification", np.eye(3), [0, 1, 1], groups=ids)


def test_what_cannot_have_groups_says_why():
    with pytest.raises(ValueError, match="says nothing of a new user"):
        bp.problem("factorization", ([0, 1], [0, 1]), [1.0, 2.0], groups=[0, 1])
    with pytest.raises(ValueError, match="No group has both classes"):
        bp.problem("ranking", np.eye(2), [0, 1], groups=[0, 1])


def test_ids_are_not_kept(rng):
    X, y, ids = visits(rng)
    problem = bp.problem("classification", X, y, groups=[f"patient-{each}" for each in ids])
    assert b"patient" not in pickle.dumps(bp.tune(problem, "vb-full", lams=[10], informed=0.3))


@given(seed=st.integers(0, 999), groups=st.integers(10, 60))
def test_a_split_keeps_groups_whole_and_counts_them(seed, groups):
    ids = visits(np.random.default_rng(seed), groups=groups)[2]
    rows = split_rows(len(ids), seed, groups=ids)
    assert sorted(np.concatenate(rows)) == list(range(len(ids)))
    assert [len(set(ids[part])) for part in rows] == list(map(len, split_rows(groups, seed)))


@given(
    seed=st.integers(0, 999),
    folds=st.integers(2, 30),
    kind=st.sampled_from(["classification", "ranking", "regression"]),
)
def test_folds_keep_groups_whole_and_each_can_be_scored(seed, folds, kind):
    rng = np.random.default_rng(seed)
    X, y, ids = visits(rng)
    problem = bp.problem(kind, X, y, groups=ids, lam=80)
    parts = folds_of(problem, folds, rng)
    assert sorted(np.concatenate(parts)) == list(range(len(ids)))
    assert sum(len(set(ids[part])) for part in parts) == 40
    assert sum(problem.subset(part).lam for part in parts) == pytest.approx(80)


def test_nothing_may_cut_a_group(rng):
    X, y, ids = visits(rng)
    with pytest.raises(ValueError, match="all the rows of a group"):
        bp.problem("classification", X, y, groups=ids).subset(np.arange(50))
    with pytest.raises(ValueError, match="cuts through a group"):
        evaluation_of(Classification).split(bp.Dataset(X, y, groups=ids), split_rows(len(y), 0))
    with pytest.raises(ValueError, match="some rows of a group on each side"):
        leading_rows(len(y), 50, ids)
    with pytest.raises(ValueError, match="3 groups are too few"):
        split_rows(len(y), 0, groups=ids % 3)


@pytest.mark.parametrize("by", ["bound", "cv"])
def test_copies_within_groups_change_no_choice_and_no_certificate(by, rng):
    X, y, _ = visits(rng)
    ids = np.repeat(np.arange(len(y)), rng.integers(1, 6, size=len(y)))
    problems = [
        bp.problem("classification", X[rows], y[rows], groups=rows)
        for rows in (np.unique(ids), ids)
    ]
    tuned = [bp.tune(each, "vb-full", by=by, lams=[30, 100], informed=0.25) for each in problems]
    once, copied = map(bp.certify, tuned)
    assert copied.n == len(y) - round(len(y) / 4)
    assert copied.value == pytest.approx(once.value, abs=1e-3)
    assert np.array(tuned[1].trials) == pytest.approx(np.array(tuned[0].trials), rel=0.02)
    assert f"The {copied.n} groups are independent" in str(copied)


def test_the_holdout_bound_counts_groups(rng):
    posterior, (X, y, ids) = bp.fit(grouped(rng), "vb-full"), visits(rng, first=100)
    test = bp.problem("classification", X, y, groups=ids)
    error = pd.Series(posterior.predict(X) != y).groupby(ids).mean().mean()
    certificate = bp.certify(posterior, "holdout", test=test)
    assert (certificate.risk, certificate.n) == (pytest.approx(error), 40)
    assert formulas.binary_kl(error, certificate.value) == pytest.approx(np.log(20) / 40)
    assert evaluation_of(test).test_metrics(test, posterior)["test_error_vote"] == pytest.approx(
        error
    )


def test_other_rows_may_share_no_group(rng):
    problem = grouped(rng)
    with pytest.raises(ValueError, match="informed shares 1 of its 40 groups"):
        bp.tune(problem, "vb-full", informed=grouped(rng, first=39))
    posterior = bp.tune(problem, "vb-full", lams=[20], informed=grouped(rng, first=100))
    for first in (-39.0, 139):
        with pytest.raises(ValueError, match="test shares 1 of its 40 groups"):
            bp.certify(posterior, "holdout", test=grouped(rng, first))
    with pytest.raises(ValueError, match="test needs groups= too"):
        bp.certify(posterior, "holdout", test=bp.problem("classification", *visits(rng)[:2]))


def test_the_hash_of_data_depends_on_which_rows_belong_together(rng):
    X, y, ids = visits(rng)
    none, given, renamed, merged = (
        content_hash(bp.Dataset(X, y, groups=each)) for each in (None, ids, 7 - ids, ids // 2)
    )
    assert given == renamed
    assert len({none, given, merged}) == 3


def run(kind, backend, dataset):
    case = Case(problem=kind, data="synthetic-linear", lam_per_example=2.0)
    return run_cell(Cell(case=case, method=Method(name=backend), seed=0, data_hash=""), dataset)


@pytest.mark.parametrize("kind", ["classification", "regression", "aggregation"])
def test_a_suite_counts_groups(kind, rng):
    X, y, ids = visits(rng, groups=100)
    dataset = bp.Dataset(X, y, groups=ids, label_range=(0, 1))
    metrics = run(kind, "exact" if kind == "aggregation" else "vb-full", dataset).metrics
    assert (metrics["examples"], metrics["lam"]) == (72, 144)
    assert metrics["bound_kl"] == formulas.seeger(metrics["train_risk"], metrics["kl"], 72, 0.05)
    assert metrics["bound_holdout"] == formulas.chernoff(metrics["test_error_mean"], 20, 0.05)


def test_a_plug_in_that_knows_no_groups_gets_no_bound(rng):
    class Blind(Classification):
        def __init__(self, X, y, groups=None, **options):
            super().__init__(X, y, **options)

    bp.register_problem("blind")(Blind)
    X, y, ids = visits(rng)
    record = run("blind", "vb-full", bp.Dataset(X, y, groups=ids))
    assert (record.status, record.reason) == (
        "ok",
        "the data set has groups, and this problem counts its rows",
    )
    assert not [name for name in record.metrics if name.startswith("bound_")]
