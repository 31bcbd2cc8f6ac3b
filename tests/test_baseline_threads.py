"""A baseline is timed on the threads that a backend gets."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from threadpoolctl import threadpool_info, threadpool_limits

from bench_pacvb.baselines import regressors
from bench_pacvb.baselines.selection import cross_validated
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import Suite


def test_a_baseline_keeps_the_threads_of_its_cell(monkeypatch):
    seen = set()

    def ridge(*arguments):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return regressors.ridge(*arguments)

    monkeypatch.setitem(regressors.REGRESSORS, "ridge", ridge)
    case = {"problem": "regression", "data": "synthetic-regression"}
    cells = Suite(cases=[case], backends=["exact"], baselines=["ridge"]).cells()
    [cell] = [cell for cell in cells if cell[0].method.is_baseline]
    with threadpool_limits(2, "blas"):
        assert run_cell(*cell).status == "ok"
    assert seen == {2}


def test_folds_that_are_spread_choose_as_scikit_learn_does(rng):
    inputs = rng.normal(size=(400, 60))
    labels = 0.1 * inputs.sum(axis=1) + rng.normal(size=400)
    grid, scoring = {"alpha": np.logspace(0, 4, 9).tolist()}, "neg_mean_squared_error"
    folds = KFold(5, shuffle=True, random_state=3)
    search = GridSearchCV(Ridge(), grid, scoring=scoring, cv=folds).fit(inputs, labels)
    assert 0 < search.best_index_ < 8
    chosen = cross_validated(Ridge(), grid, inputs, labels, 3, scoring)
    assert chosen.alpha == search.best_params_["alpha"]
