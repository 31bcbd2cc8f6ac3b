"""Planted labels, and the limits on log Z, against exact answers."""

import pickle

import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths.coordinates import CoordinatePath
from bench_pacvb_samplers.starts import widened
from scipy import stats
from scipy.special import expit, logsumexp
from truth import arcs, assert_mean, matrix_scores, two_column_log_z

import bench_pacvb as bp
from bench_pacvb.losses.squared import Squared
from bench_pacvb.references import design, references

X, Y = design("plane")


def test_a_planted_class_flips_with_the_odds_of_its_rows_weight(rng):
    inputs = rng.normal(size=(6000, 3))
    groups = np.r_[np.arange(2000), 2000 + np.arange(4000) // 4]
    problem = bp.problem("classification", inputs, inputs[:, 0] > 0, lam=6000, groups=groups)
    planted, theta = bp.plant(problem, seed=1)
    kept, labels = planted.examples()
    np.testing.assert_array_equal(kept, inputs)
    np.testing.assert_array_equal(problem.examples()[1] > 0, inputs[:, 0] > 0)
    is_wrong = (inputs @ theta >= 0) != (labels > 0)
    assert_mean(is_wrong[:2000], expit(-2))
    assert_mean(is_wrong[2000:], expit(-2 / 4))
    assert planted.risk(theta) == pytest.approx(
        (is_wrong[:2000].sum() + is_wrong[2000:].sum() / 4) / 3000
    )


@pytest.mark.parametrize("kind", ["regression", "factorization"])
def test_planted_numbers_have_normal_noise_and_no_range(kind, rng):
    options = {"lam": 4000, "label_range": (0, 1)}
    if kind == "regression":
        inputs, options = rng.normal(size=(2000, 3)), options | {"centre": 5.0}
    else:
        inputs = tuple(np.indices((50, 40)).reshape(2, -1))
        options |= {"prior_mean": 5.0, "rank": 2, "offsets": True}
    planted, theta = bp.plant(bp.problem(kind, inputs, np.zeros(2000), **options))
    scores = inputs @ theta if kind == "regression" else matrix_scores(theta, (50, 40), 2, True)
    noise = planted.examples()[1] - 5 - scores.ravel()
    assert stats.kstest(noise, stats.norm(0, 0.5).cdf).pvalue > 0.001
    assert bp.Particles(planted, theta[None], [0.0]).risk == pytest.approx(np.mean(noise**2))
    assert "label_range" in planted.certificate_refusal


class Quartic(Squared):
    def value(self, scores, targets):
        return (scores - targets) ** 4


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        ("classification", {"loss": "hinge"}, "hinge loss"),
        ("classification", {"class_weight": "balanced"}, "class weights"),
        ("ranking", {}, "each pair"),
        ("regression", {"loss": "clipped", "label_range": (-1, 1)}, "clipped loss"),
        ("regression", {"loss": Quartic()}, "Quartic defines no random_targets"),
        ("regression", {"prior_variance": 1e30}, "rounding"),
    ],
)
def test_labels_whose_law_is_not_the_models_are_refused(kind, options, reason):
    with pytest.raises(ValueError, match=f"cannot be planted.*{reason}"):
        bp.plant(bp.problem(kind, X, Y, **options))


def test_bracket_takes_only_the_planted_pair(plane):
    planted, theta = bp.plant(plane)
    for other in (plane, planted.with_lam(1.0), planted.with_prior(2.0), planted.subset([0, 1])):
        with pytest.raises(ValueError, match="not planted"):
            bp.bracket(other, theta)
    with pytest.raises(ValueError, match="not the one that was planted"):
        bp.bracket(planted, -theta)
    with pytest.raises(ValueError, match="vb-full cannot run backward"):
        bp.bracket(planted, theta, backend="vb-full")
    limits = bp.bracket(planted, theta, effort=0.01, eps=0.1)
    assert limits == bp.bracket(*pickle.loads(pickle.dumps((planted, theta))), effort=0.01, eps=0.1)
    copy = planted.with_lam(plane.lam)
    assert limits == bp.bracket(copy, theta, effort=0.01, eps=0.1, assume_exact=True)
    assert limits.forward - limits.low == pytest.approx(np.log(20))
    assert limits.high - limits.backward == pytest.approx(np.log(20))


def in_the_plane(planted):
    return logsumexp(arcs(*planted.examples(), planted.lam)[1])


def of_two_columns(planted):
    (rows, cols), values = planted.examples()
    return two_column_log_z(rows, cols, values, planted.lam, planted.prior.fixed_variance[0], 81)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("plane/classification/zero-one", in_the_plane),
        ("two-columns/factorization/squared", of_two_columns),
    ],
)
def test_limits_cover_the_truth_after_a_run_that_hardly_mixes(name, exact):
    problem, eps, count, misses = references()[name].build().with_lam(10.0), 0.4, 20, []
    for seed in range(count):
        planted, theta = bp.plant(problem, seed=seed)
        limits = bp.bracket(planted, theta, seed=seed, eps=eps, particles=1, stages=2)
        log_z = exact(planted)
        misses.append([limits.low > log_z, limits.high < log_z])
    assert np.sum(misses, axis=0).max() <= stats.binom.ppf(0.99, count, eps / 2)


def with_free_variance(planted):
    """Rank 1: the mean of the fixed-γ answer over quantiles of γ's prior."""
    (rows, cols), values = planted.examples()
    variances = stats.invgamma(3, scale=2).ppf((np.arange(12) + 0.5) / 12)
    terms = [two_column_log_z(rows, cols, values, planted.lam, each, 41) for each in variances]
    return logsumexp(terms) - np.log(12)


def free_matrix():
    options = {"rank": 1, "variance_shape": 3, "variance_scale": 2, "lam": 5}
    return bp.problem("factorization", *design("two-columns"), **options)


def shifted_plane():
    return bp.problem("classification", X, Y, prior_mean=[0.5, 0.0], lam=10)


def by_importance(planted):
    risks = planted.risk(planted.prior.sample(20_000, 0))
    return logsumexp(-planted.lam * risks) - np.log(len(risks))


@pytest.mark.parametrize(
    ("build", "exact", "settings"),
    [
        (lambda: bp.problem("classification", X, Y, lam=30), in_the_plane, {}),
        (lambda: bp.problem("classification", X, Y, lam=10), in_the_plane, {"start": "prior"}),
        (shifted_plane, by_importance, {}),
        (free_matrix, with_free_variance, {}),
    ],
    ids=["directions", "leapfrog", "points", "matrix"],
)
def test_both_estimates_reach_the_truth_on_each_path(build, exact, settings):
    planted, theta = bp.plant(build())
    limits = bp.bracket(planted, theta, particles=128, stages=60, **settings)
    assert limits[:2] == pytest.approx([exact(planted)] * 2, abs=0.2)


def test_the_backward_weight_is_unbiased_with_no_time_to_mix(plane):
    """It is not if θ keeps its length, which the path over directions has its own law for."""
    exact, rng = bp.fit(plane, "exact"), np.random.default_rng(0)
    path = CoordinatePath(plane, widened(bp.fit(plane, "vb-full")))
    population = path.finish(exact.sample(20_000), rng)
    assert_mean(np.exp(population.potentials - exact.free_energy), 1.0)
