"""The compiled closed forms, against SciPy's normal distribution on explicit rows."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import norm

import bench_pacvb as bp
from bench_pacvb.distributions.normal import LEAST_TRIANGLE, Normal
from bench_pacvb.extend import GaussianClosedForm
from bench_pacvb.losses.margins import Hinge, ZeroOne
from bench_pacvb.problems.ranking import pairs

LOSSES = {"zero-one": ZeroOne(), "hinge": Hinge()}


def by_scipy(loss, mean, deviation):
    """The mean loss, and its slopes in the mean and the variance."""
    z = ((loss == "hinge") - mean) / deviation
    chance, slope = norm.cdf(z), norm.pdf(z) / deviation
    if loss == "hinge":
        return deviation * (z * chance + norm.pdf(z)), -chance, slope / 2
    return chance, -slope, -slope * z / (2 * deviation)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("deviation", [1e-3, 1.0, 1e100])
def test_losses_keep_their_digits_far_into_the_tails(loss, deviation):
    mean = (loss == "hinge") + deviation * np.linspace(-29.9, 29.9, 5002)
    ours = LOSSES[loss].of_normal_margins(mean, np.full(len(mean), deviation**2), 0.0)
    value, *slopes = by_scipy(loss, mean, deviation)
    # The hinge's two terms cancel in the tail, in SciPy's version too.
    np.testing.assert_allclose(ours.value, value, rtol=1e-9 if loss == "hinge" else 1e-12)
    np.testing.assert_allclose(ours[1:], slopes, rtol=1e-12, atol=1e-300)


def test_certain_and_nearly_certain_margins_have_the_loss_of_their_mean():
    mean = np.array([-1e100, -2.0, 0.0, 0.0, 0.5, 1e100] * 4)
    ties = np.array([0.0, 0.0, 0.25, 1.0, 1.0, 1.0] * 4)
    variance = np.where(mean == 0, 0.0, np.repeat([0.0, 1e-300], 12))
    hinge, zero_one = (
        LOSSES[loss].of_normal_margins(mean, variance, ties) for loss in ("hinge", "zero-one")
    )
    assert hinge.value.tolist() == [1e100, 3, 1, 1, 0.5, 0] * 4
    assert hinge.by_mean.tolist() == [-1, -1, -1, -1, -1, 0] * 4
    assert zero_one.value.tolist() == [1, 1, 0.25, 1, 0, 0] * 4
    assert not np.any([hinge.by_variance, zero_one.by_mean, zero_one.by_variance])


@given(
    kind=st.sampled_from(["classification", "ranking"]),
    loss=st.sampled_from(list(LOSSES)),
    count=st.integers(2, 140),
    dimension=st.sampled_from([1, 3, 37, LEAST_TRIANGLE]),
    is_full=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_risks_and_gradients_equal_those_of_explicit_rows(
    kind, loss, count, dimension, is_full, seed
):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(count, dimension)), np.where(np.arange(count) % 3, -1, 1)
    X[-2] = X[0] + 1e-5 * rng.normal(size=dimension) * (count > 2)
    root = rng.uniform(0.3, 1, dimension)
    if is_full:
        root = np.diag(root) + 0.1 * np.tril(rng.normal(size=(dimension, dimension)), -1)
    normal = Normal(rng.normal(size=dimension), root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "_BLOCK_PAIRS", 1)
        ours = (
            bp.problem(kind, X, y, loss=loss)
            .capability(GaussianClosedForm)
            .gaussian_objective(0)(normal)
        )

    differences = (X[y > 0, None] - X[y < 0]).reshape(-1, dimension)
    rows = differences if kind == "ranking" else X * y[:, None]
    deviation = np.sqrt((rows @ normal.covariance * rows).sum(axis=1))
    value, by_mean, by_variance = by_scipy(loss, rows @ normal.mean, deviation)
    white = normal.whitened_rows(rows)
    by_covariance = white.T * by_variance @ white / len(rows)
    assert ours.value == pytest.approx(value.mean(), rel=1e-9, abs=1e-12)
    np.testing.assert_allclose(ours.by_mean, by_mean @ rows / len(rows), atol=1e-8)
    expected = by_covariance if is_full else np.diag(by_covariance)
    np.testing.assert_allclose(ours.by_white_covariance, expected, atol=1e-8, rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_sliced_rows_give_a_full_normal_its_closed_form_on_any_cores(loss, on_cores, rng):
    X, y = rng.normal(size=(4003, 100)), rng.random(4003) < 0.3
    problem = bp.problem("classification", X, y, loss=loss, class_weight="balanced")
    factor = np.eye(100) + 0.1 * np.tril(rng.normal(size=(100, 100)), -1)
    normal = Normal(rng.normal(size=100), factor)
    objective = problem.capability(GaussianClosedForm).gaussian_objective(0)
    with on_cores(1):
        alone = objective(normal)
    with on_cores(2):
        np.testing.assert_equal(tuple(objective(normal)), tuple(alone))

    rows, shares = X * np.where(y, 1, -1)[:, None], np.where(y, 0.5 / y.sum(), 0.5 / (~y).sum())
    white = rows @ factor
    value, slope, bend = by_scipy(loss, rows @ normal.mean, np.linalg.norm(white, axis=1))
    assert alone.value == pytest.approx(shares @ value)
    np.testing.assert_allclose(alone.by_mean, shares * slope @ rows, atol=1e-8)
    np.testing.assert_allclose(
        alone.by_white_covariance, white.T * shares * bend @ white, atol=1e-8
    )
