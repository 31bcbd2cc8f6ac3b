"""Fits in stages, and the progressive bound."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import optimize

import bench_pacvb as bp
from bench_pacvb.bounds import formulas


@pytest.fixture
def fits():
    """What the backend "least squares" was given, and its answers."""
    calls = []

    @bp.register_backend("least squares")
    @dataclass(frozen=True)
    class LeastSquares(bp.Backend):
        def fit(self, problem, *, seed, effort):
            inputs, targets = problem.examples()
            calls.append((problem, np.linalg.lstsq(inputs, targets)[0]))
            return bp.Gaussian(problem, calls[-1][1], 1.0)

    return calls


def numbered(rng, rows=90):
    """The first column tells the rows apart."""
    X = np.column_stack([np.arange(rows) / 128, rng.normal(size=(rows, 2))])
    return X, X[:, 1] + rng.normal(size=rows) > 0


def rows_in(problem):
    return set(np.rint(problem.examples()[0][:, 0] * 128).astype(int))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_each_example_tests_the_last_fit_that_has_not_seen_it(fits, rng, is_grouped):
    X, y = numbered(rng)
    ids = np.sqrt(np.arange(90) * 9).astype(int) if is_grouped else np.arange(90)
    problem = bp.problem("classification", X, y, groups=ids if is_grouped else None, lam=1)
    staged = bp.fit_in_stages(problem, "least squares", stages=4)
    forecasts, stages = fits[:2], fits[2:]
    seen = [*(rows_in(each) for each, _ in stages), set(range(90))]
    assert all(rows_in(each) < seen[0] for each, _ in forecasts)
    assert all(each.lam == each.example_count for each, _ in stages)
    assert rows_in(staged.problem) == seen[-1] - seen[0]
    losses, sizes = [], []
    for before, after, (_, theta) in zip(seen, seen[1:], stages, strict=False):
        assert before < after
        block, wrong = np.unique(ids[list(after - before)]), (X @ theta >= 0) != y
        assert not set(block) & set(ids[list(before)])
        losses += [wrong[ids == each].mean() for each in block]
        sizes.append(len(block))
    certificate = bp.certify(staged, "progressive")
    assert (certificate.n, certificate.risk) == (len(losses), pytest.approx(np.mean(losses)))
    assert certificate.spent == {"the bound itself": 0.05}
    assert certificate.value >= formulas.chernoff(certificate.risk, certificate.n, 0.05) - 1e-9
    np.testing.assert_allclose(staged.mean, np.average([t for _, t in stages], 0, sizes))


def test_later_labels_change_neither_the_first_stage_nor_the_temperature(fits, rng):
    X, y = numbered(rng)
    first, other = np.arange(40), np.r_[y[:40], ~y[40:]]
    one, two = (
        bp.fit_in_stages(bp.problem("classification", X, each), "least squares", first=first)
        for each in (y, other)
    )
    assert (one.theta[0] == two.theta[0]).all()
    assert (one.theta[1] != two.theta[1]).any()
    assert one.problem.tuning_history.forecast == two.problem.tuning_history.forecast


@pytest.mark.parametrize(("n", "t"), [(12, 6), (12, 20), (20, 12)])
def test_no_way_of_choosing_each_risk_after_the_earlier_errors_beats_the_bound(n, t):
    """Exactly, by backward induction over the errors so far and the sum of the risks."""
    steps, eps = 20, 0.2
    means = np.arange(steps * n + 1) / (steps * n)
    limits = np.array([formulas.catoni(k / n, 0.0, n, eps, t) for k in range(n + 1)])
    tails = np.array([formulas.binomial_tail(k, n, eps) for k in range(n + 1)])

    def worst_chance(limits):
        false = (means > limits[:, None]).astype(float)
        for _ in range(n):
            width = false.shape[1] - steps
            after = [(j / steps, false[:, j : j + width]) for j in range(steps + 1)]
            false = np.max([(1 - p) * each[:-1] + p * each[1:] for p, each in after], axis=0)
        return false.item()

    assert worst_chance(limits) <= eps
    assert worst_chance(tails) > 1.5 * eps  # the holdout's exact tail does not hold here


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.001, 0.7), st.floats(1, 20), st.integers(50, 10**6))
def test_the_best_temperature_minimises_catonis_bound(risk, nats, n):
    def bound(log_t):
        return formulas.catoni(risk, nats, n, 1.0, math.exp(log_t))

    lowest = optimize.minimize_scalar(bound, bounds=(0, math.log(8 * n))).fun
    assert bound(math.log(formulas.best_temperature(risk, nats, n))) <= lowest + 1e-9


def test_it_is_saved_as_its_stages_and_pays_for_earlier_priors(fits, rng, tmp_path):
    X, y = numbered(rng)
    problem = bp.problem("regression", X, y.astype(float), label_range=(0, 1))
    tuned = bp.tune(problem, "exact", lams=[9], prior_variances=[1, 2]).problem
    staged = bp.fit_in_stages(tuned, "least squares", stages=3)
    assert bp.certify(staged, "progressive").spent["the bound itself"] == 0.025
    bp.save(staged, tmp_path / "staged.npz")
    assert (bp.load(tmp_path / "staged.npz").sample(20) == staged.sample(20)).all()


def test_what_it_cannot_bound_is_refused(fits, rng):
    X, y = numbered(rng)
    problem = bp.problem("classification", X, y)
    staged = bp.fit_in_stages(problem, "least squares", stages=2)
    refusals = {
        "takes the progressive bound": lambda: bp.certify(staged),
        "no one stage": lambda: bp.certify(staged.draw(), "progressive"),
        "not one class's": lambda: bp.certify(staged, "progressive", on_class=True),
        "needs the result of": lambda: bp.certify(bp.Gaussian(problem, X[0], 1), "progressive"),
        "other examples": lambda: bp.certify(staged, "holdout", test=problem.subset(np.arange(90))),
        "not over pairs": lambda: bp.fit_in_stages(bp.problem("ranking", X, y), "vb-full"),
        "label_range": lambda: bp.fit_in_stages(bp.problem("regression", X, X[:, 1]), "exact"),
        "some but not all": lambda: bp.fit_in_stages(problem, "vb-full", first=[0, 90]),
        "leaves one part empty": lambda: bp.fit_in_stages(problem, "vb-full", first=0.001),
        "stages must": lambda: bp.fit_in_stages(problem, "vb-full", stages=0),
    }
    for message, call in refusals.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_forecast_fixes_the_prior_and_the_temperature_on_the_prior_rows_alone(rng):
    X, y = numbered(rng, 200)
    teacher = bp.problem("classification", X[:100], y[:100])
    one, other = (
        bp.tune(
            bp.problem("classification", X[100:], each),
            "vb-full",
            by="forecast",
            informed=teacher,
            lams=[50],
        )
        for each in (y[100:], ~y[100:])
    )
    forecast = one.problem.tuning_history.forecast
    assert forecast == other.problem.tuning_history.forecast
    assert one.problem.prior.variance == other.problem.prior.variance
    certificate, t = bp.certify(one, "catoni"), formulas.best_temperature(*forecast, 100)
    assert certificate.spent == {"the bound itself": 0.05}
    assert certificate.value == bp.certify(one, "catoni", t=t).value < bp.certify(one).value
    with pytest.raises(ValueError, match="needs informed"):
        bp.tune(teacher, "vb-full", by="forecast")


def test_stages_and_informed_priors_use_every_query_that_has_pairs(fits, rng):
    X, groups, y = rng.normal(size=(120, 2)), np.arange(120) // 2, np.zeros(120)
    y[::6] = 1  # so 20 of the 60 queries have a pair
    problem = bp.problem("ranking", X, y, groups=groups)
    staged = bp.fit_in_stages(problem, "least squares", first=np.arange(30), stages=1)
    certificate = bp.certify(staged, "progressive")
    misordered = (X[30::6] - X[31::6]) @ staged.theta[0] < 0
    assert (certificate.n, certificate.risk) == (15, pytest.approx(misordered.mean()))
    assert len(bp.fit_in_stages(problem, "least squares").theta) == 10
    assert bp.certify(bp.tune(problem, "least squares", informed=0.25, lams=[1])).n == 15
