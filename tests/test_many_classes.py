"""Three classes or more, and the cross-entropy."""

import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import bench_pacvb as bp
from bench_pacvb.losses.cross_entropy import CrossEntropy
from bench_pacvb.losses.margins import ZeroOne

RNG = np.random.default_rng(0)
NAMES = np.array(["ash", "elm", "oak"])
X = RNG.normal(size=(90, 2))
BEST = np.array([[1.0, 0.0], [-0.5, 0.9], [-0.5, -0.9]])
INDICES = (X @ BEST.T + 0.3 * RNG.normal(size=(90, 3))).argmax(axis=1)
Y = NAMES[INDICES]


def trees(rows=slice(None), **options):
    return bp.problem("classification", X[rows], Y[rows], **options)


def test_both_risks_match_their_formulas():
    theta = np.random.default_rng(1).normal(size=(4, 6))
    scores = [X @ each.reshape(3, 2).T for each in theta]
    errors = [np.mean(each.argmax(axis=1) != INDICES) for each in scores]
    own = np.array([softmax(each, axis=1)[np.arange(90), INDICES] for each in scores])
    problem = trees(loss="cross-entropy")
    assert problem.risk(theta) == pytest.approx(-np.log(0.01 + 0.99 * own).mean(axis=1))
    assert problem.certified_risk(theta) == pytest.approx(errors)
    assert trees().risk(theta) == pytest.approx(errors)
    plain = trees(loss={"name": "cross-entropy", "floor": 0})
    assert plain.risk(theta[0]) == pytest.approx(log_loss(Y, softmax(scores[0], axis=1)))


def test_the_cross_entropy_of_two_classes_is_that_of_two_scores():
    theta, is_ash = np.array([0.7, -1.2]), INDICES == 0
    problem = bp.problem("classification", X, is_ash, loss="cross-entropy")
    own = softmax(np.column_stack([0 * X[:, 0], X @ theta]), axis=1)[np.arange(90), 1 * is_ash]
    assert problem.risk(theta) == pytest.approx(-np.log(0.01 + 0.99 * own).mean())
    assert problem.certified_risk(theta) == pytest.approx(np.mean((X @ theta >= 0) != is_ash))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_cross_entropy_keeps_its_type_and_survives_huge_scores(dtype):
    cases = [
        (CrossEntropy(), [-1e30, 1e30], np.ones(2)),
        (CrossEntropy().with_outputs(3), [[-1e30, 0, 1e30], [1e30, 0, -1e30]], np.zeros(2, int)),
    ]
    for loss, scores, targets in cases:
        with jax.enable_x64():
            values, slopes = jax.jit(_with_slopes)(loss, np.array(scores, dtype), targets)
        assert values.dtype == dtype
        assert np.asarray(values) == pytest.approx([np.log(100), 0], abs=1e-6)
        assert np.isfinite(slopes).all()


def _with_slopes(loss, scores, targets):
    return loss.value(scores, targets), jax.grad(lambda s: loss.value(s, targets).sum())(scores)


@jax.enable_x64()
def test_the_first_of_equal_scores_wins_and_nan_is_never_right():
    loss = ZeroOne().with_outputs(3)
    assert loss.value(np.zeros((3, 3)), np.arange(3)).tolist() == [0, 1, 1]
    spoiled = np.where(np.eye(3), np.nan, [1.0, 0.0, 0.0])
    assert loss.value(spoiled, np.zeros(3, int)).tolist() == [1, 1, 1]
    assert ZeroOne().value(np.full(2, np.nan), np.array([-1.0, 1.0])).tolist() == [1, 1]


def test_the_fitting_mean_of_the_zero_one_loss_matches_draws():
    rng, loss, draws = np.random.default_rng(2), ZeroOne().with_outputs(4), 40_000
    mean, variance, targets = rng.normal(size=(4, 4)), rng.uniform(0.5, 2, (4, 4)), np.arange(4)
    scores = mean + np.sqrt(variance) * rng.normal(size=(draws, 4, 4))
    fitted = np.asarray(jax.jit(loss.fitting_mean_under_normal)(mean, variance, targets))
    assert fitted == pytest.approx((scores.argmax(-1) != targets).mean(axis=0), abs=2 / draws**0.5)


@pytest.mark.parametrize("size", [1e-170, 1e90])
def test_a_gaussians_error_rate_ignores_the_size_of_the_rows(size):
    def mean_error(inputs):
        problem = bp.problem("classification", inputs, Y)
        return bp.Gaussian(problem, 1e-3 * BEST.ravel(), 1.0).certified_risk.value

    assert mean_error(size * X) == pytest.approx(mean_error(X), abs=1e-4)
    assert mean_error(X) == pytest.approx(2 / 3, abs=0.01)
