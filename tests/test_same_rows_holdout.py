"""The holdout that has only the rows of the certificate, in suites and beside users' models."""

import pickle

import numpy as np
import pytest
from made_up import record
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.data.groups import Groups
from bench_pacvb.data.splits import split_rows
from bench_pacvb.report.holdout import holdout_grids
from bench_pacvb.report.results import results_table
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import Suite
from bench_pacvb.tuning.holdout import same_rows_holdout


def cells_of(case, backends=("vb-full",), baselines=("holdout",)):
    return Suite(backends=list(backends), cases=[case], baselines=list(baselines)).cells()


def test_the_baseline_fits_most_of_the_backends_rows_and_bounds_on_the_rest():
    case = {"problem": "classification", "data": "breast", "lam": 5, "holdout_shares": [0.2]}
    cells = cells_of(case, ["vb-full", {"name": "vb-full", "tune": {"by": "stages", "stages": 2}}])
    table = results_table([run_cell(*cell) for cell in cells]).set_index("method")
    data = cells[0][1]
    for label, share in ("holdout", 0.7), ("holdout (share=0.2)", 0.2):
        fitted, held, test = split_rows(683, 0, 0.2, share)
        assert set(test) == set(split_rows(683, 0).test)
        X = (data.inputs - data.inputs[fitted].mean(0)) / data.inputs[fitted].std(0)
        X = np.column_stack([np.ones(683), X.clip(-10, 10)])
        model = bp.fit(bp.problem("classification", X[fitted], data.labels[fitted]), "vb-full")
        wrong = model.predict(X) != data.labels
        chance = stats.binom.cdf(wrong[held].sum(), len(held), table.loc[label, "holdout_bound"])
        assert chance == pytest.approx(0.05)
        assert table.loc[label, "test_error_mean"] == pytest.approx(wrong[test].mean())
    beside = table["same_rows_bound"].dropna()
    assert list(beside.index) == ["vb-full", "vb-full (by stages, stages=2)"]
    assert set(beside) == {table.loc["holdout", "holdout_bound"]}
    assert table["bound_progressive"].count() == 1


def test_stages_start_from_the_rows_that_scaled_the_features():
    method = {"name": "vb-full", "tune": "stages"}
    split = split_cell(*cells_of({"problem": "classification", "data": "glass"}, [method])[0])
    inputs, count = split.whole.examples()[0], split.whole.size - split.train.size
    np.testing.assert_allclose(inputs[:count, 1:].mean(axis=0), 0, atol=1e-9)
    assert (inputs[count:] == split.train.examples()[0]).all()


@pytest.mark.parametrize(
    "case",
    [
        {"problem": "ranking", "data": "glass"},
        {"problem": "aggregation", "data": "glass"},
        {"problem": "regression", "data": "communities"},
        {"problem": "factorization", "data": "digits", "data_options": {"images": 20}},
    ],
    ids=lambda case: case["problem"],
)
def test_every_problem_with_examples_has_it(case):
    outcome = run_cell(*cells_of(case, ["smc"])[1])
    assert outcome.status == "ok", outcome.reason
    assert outcome.metrics["test_error_mean"] < outcome.metrics["holdout_bound"] < 0.5


def test_cases_without_a_certificate_have_no_holdout():
    assert len(cells_of({"problem": "classification", "data": "glass", "first_rows": 150})) == 1
    case = {"problem": "regression", "data": "bike", "data_options": {"rows": 50}}
    assert len(cells_of(case)) == 1
    with pytest.raises(ValueError, match='by = "stages" takes no informed'):
        cells_of(case, [{"name": "exact", "tune": {"by": "stages", "informed": True}}])


@pytest.mark.parametrize(("rival", "lower"), [(0.1, "holdout"), (0.19, "certificate")])
def test_the_report_says_which_is_lower(rival, lower):
    scores = {"metrics": {"holdout_bound": rival, "test_error_mean": 0.05}, "family": "Baseline"}
    records = [
        *(record({"name": "holdout", "is_baseline": True}, s, extra=scores) for s in (0, 1)),
        *(record("vb-full", seed, bound_kl=0.3, bound_catoni=0.25) for seed in (0, 1)),
        *(record("smc", seed, bound_kl=0.2, bound_catoni=0.15) for seed in (0, 1)),
    ]
    (grid,) = holdout_grids(results_table(records))
    (row,) = grid.rows
    assert row.values[:3] == ["PAC-Bayes", "0.1500", f"{rival:.4f}"]
    assert row.values[3].startswith(f"{0.15 - rival:+.4f}")
    assert row.values[-1] == "smc, catoni"
    assert [grid.headings[place] for place in row.best] == [lower]
    assert "halve ε" in grid.caption
    assert not holdout_grids(results_table(records[2:]))

    (beaten,) = holdout_grids(results_table(records).assign(constant_risk=0.12))
    assert [value.endswith("†") for value in beaten.rows[0].values[1:3]] == [True, rival > 0.12]


@pytest.mark.parametrize(("prior_share", "held"), [(0.0, 30), (0.5, 30), (0.9, 10)])
def test_it_holds_out_whole_groups_and_never_a_prior_row(rng, prior_share, held):
    X, groups, parts = rng.normal(size=(250, 2)), rng.permutation(250) // 2, []
    rows = split_rows(250, 0, 0.2, prior_share, groups)

    def problem_on(part):
        parts.append(part)
        return bp.problem("classification", X[part], X[part, 0] > 0, groups=groups[part])

    assert same_rows_holdout(problem_on, rows, Groups.of(groups, 250), eps=0.05, seed=0).n == held
    unseen, fitted = parts
    assert sorted([*unseen, *fitted]) == list(rows.fitted)
    assert set(rows.prior) <= set(fitted)
    assert not set(groups[unseen]) & set(groups[fitted])


def test_an_estimator_keeps_it_beside_the_certificate_of_a_draw(rng):
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200) > 0
    model = pickle.loads(pickle.dumps(bp.GibbsClassifier(lam=50, eps=0.1).fit(X, y)))
    rival = model.same_rows_holdout_
    assert stats.binom.cdf(round(60 * rival.risk), rival.n, rival.value) == pytest.approx(0.1)
    assert "ε/2" in str(rival)
    assert model.set_params(deploy="mean").fit(X, y).same_rows_holdout_ is None


def test_an_estimator_says_why_it_has_none(rng):
    X = rng.normal(size=(100, 2))
    model = bp.GibbsClassifier(lam=50, holdout_fraction=0.001).fit(X, X[:, 0] > 0)
    assert model.certificate_ is not None
    assert model.same_rows_holdout_ is None
    assert model.why_no_same_rows_holdout_.startswith("these rows cannot be split again")
