"""The bounds on the hinge risk, on the vote and from held-out rows."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import bench_pacvb as bp
from bench_pacvb.bounds import formulas


def on_the_circle(rng, n, flip=0.05):
    angles = rng.uniform(0, 2 * np.pi, n)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    return X, np.where((X[:, 0] > 0) != (rng.random(n) < flip), 1, -1)


@pytest.mark.parametrize("t", [1.0, 2.0, 3.0])
def test_the_moment_term_of_the_hinge_bound_holds(t):
    """E exp(t(R − r)) by quadrature, for x = 1 and fair labels, where r is binomial."""
    n, variance = 40, 2.0
    theta, step = np.linspace(-80, 80, 16_001, retstep=True)
    up, down = np.maximum(1 - theta, 0), np.maximum(1 + theta, 0)
    log_moment = n * np.logaddexp(*(s * t * (up - down) / (2 * n) for s in (1, -1))) - n * np.log(2)
    moment = np.exp(log_moment + stats.norm.logpdf(theta, scale=variance**0.5)).sum() * step
    allowed = t * formulas.hinge(0.0, 0.0, n, 1.0, t, spread=variance)
    assert 0 < math.log(moment) <= allowed
    assert allowed == pytest.approx(t**2 / n - math.log(1 - 2 * variance * t**2 / n) / 2)


@given(n=st.integers(1, 10**7), spread=st.floats(1e-9, 1e9))
def test_the_hinge_temperatures_stay_in_range(n, spread):
    assert all(0 < 2 * spread * t**2 < n for t in formulas.hinge_temperature_grid(n, spread))


@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_the_hinge_bound_is_above_the_true_hinge_risk_and_not_vacuous(kind, rng):
    problem = bp.problem(kind, *on_the_circle(rng, 2000), loss="hinge", lam=30, input_norm=1)
    posterior = bp.fit(problem, "vb-full")
    certificate = bp.certify(posterior, "hinge")
    unseen = bp.problem(kind, *on_the_circle(rng, 3000), loss="hinge")
    true_risk = bp.Gaussian(unseen, posterior.mean, posterior.covariance).risk
    assert true_risk < certificate.value < 1
    n, spread = certificate.n, 1 if kind == "classification" else 4
    expected = formulas.hinge(posterior.risk, posterior.kl, n, 0.05, 5.0, spread)
    assert bp.certify(posterior, "hinge", t=5).value == pytest.approx(expected)
    assert sum(certificate.spent.values()) == pytest.approx(0.05)
    zero_one = bp.Gaussian(
        bp.problem(kind, *problem.examples(), input_norm=1), posterior.mean, posterior.covariance
    )
    assert bp.certify(zero_one, "hinge").value == certificate.value


def test_a_bound_that_does_not_apply_says_why(rng):
    X, y = on_the_circle(rng, 50)

    def fitted(kind="classification", **options):
        return bp.Gaussian(bp.problem(kind, X, y, **options), [1, 0], 0.1)

    for posterior, bound, more, message in [
        (fitted(), "hinge", {}, "unless input_norm"),
        (fitted(input_norm=1, prior_mean=0.1), "hinge", {}, "centred on zero"),
        (fitted(input_norm=1), "hinge", {"t": 5}, "2vt²c² < N, which here is t < 5"),
        (fitted("regression", label_range=(-1, 1)), "hinge", {}, "only in linear class"),
        (fitted("ranking"), "vote", {}, "predicts classes"),
        (fitted(), "holdout", {}, "needs test="),
        (fitted(), "holdout", {"test": fitted().problem}, "other examples"),
        (fitted(), "holdout", {"test": fitted("ranking").problem}, "does not match"),
        (fitted(), "kl", {"test": fitted().problem}, "only holdout"),
    ]:
        with pytest.raises(ValueError, match=message):
            bp.certify(posterior, bound, **more)
    with pytest.raises(ValueError, match="rows longer than input_norm"):
        fitted(input_norm=0.9)


def test_the_vote_bound_is_twice_that_of_a_draw(rng):
    posterior = bp.fit(bp.problem("classification", *on_the_circle(rng, 500)), "vb-full")
    vote = bp.certify(posterior, "vote")
    assert vote.value == 2 * bp.certify(posterior).value
    assert "vote" in vote.about


def test_a_vacuous_bound_is_called_so_beside_the_constant_predictor(rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) < 5
    certificate = bp.certify(
        bp.Gaussian(bp.problem("classification", X, y), [50, 0], 1), "hoeffding"
    )
    assert (certificate.value, certificate.is_vacuous) == (1, True)
    assert "That is vacuous.\nA constant predictor achieves 0.2500." in str(certificate)


@given(n=st.integers(1, 5000), share=st.floats(0, 1), eps=st.floats(1e-6, 0.4))
def test_the_binomial_tail_is_scipys_and_beats_chernoff(n, share, eps):
    errors = round(share * n)
    interval = stats.binomtest(errors, n, alternative="less").proportion_ci(1 - eps)
    assert formulas.binomial_tail(errors, n, eps) == pytest.approx(interval.high, abs=1e-8)
    assert interval.high <= formulas.chernoff(errors / n, n, eps) + 1e-8


def test_the_holdout_bound_is_about_the_mean_and_needs_no_kl(rng):
    X, y = on_the_circle(rng, 200, flip=0.2)
    for kind in ("classification", "ranking"):
        chain = bp.Chains(bp.problem(kind, *on_the_circle(rng, 30)), [[1.0, 0.3], [1.0, -0.1]])
        certificate = bp.certify(chain, "holdout", test=bp.problem(kind, X, y))
        scores = X @ [1.0, 0.1]
        if kind == "classification":
            wrong = ((scores >= 0) != (y > 0)).sum()
            assert stats.binom.cdf(wrong, 200, certificate.value) == pytest.approx(0.05)
        else:
            auc, q = roc_auc_score(y, scores), certificate.value
            smaller = min((y > 0).sum(), (y < 0).sum())
            assert smaller * stats.entropy([1 - auc, auc], [q, 1 - q]) == pytest.approx(np.log(20))


def test_a_prediction_that_is_nan_on_a_test_row_has_no_holdout_bound(rng):
    X, y = rng.random((16, 1)), rng.random(16)
    X[-1] = -1.0
    options = {"model": bp.Function(lambda w, X: w * X[:, 0] ** 0.5, 0.0), "label_range": (0, 1)}
    train, test = (
        bp.problem("regression", X[rows], y[rows], **options) for rows in (slice(8), slice(8, 16))
    )
    with pytest.raises(ValueError, match="NaN on some of the test examples"):
        bp.certify(bp.Gaussian(train, [0.0], 1.0).draw(), "holdout", test=test)
