"""Diagonal plus low rank: the same numbers as the dense Gaussian, without its matrix."""

import tracemalloc

import numpy as np
import pytest
from bench_pacvb_variational.low_rank import _FreeEnergy
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.extend import LowRankGaussian, LowRankNormal
from bench_pacvb.problems.assembly import own_draws
from bench_pacvb.references import references

_rng = np.random.default_rng(7)
X = _rng.normal(size=(60, 4)) + _rng.normal(size=(60, 1))
X[-1] = X[0]
SCORES = X[:, 0] - X[:, 1] + 0.5 * _rng.normal(size=60)
GROUPS = np.minimum(np.arange(60) // 4, 3)
CLIPPED = {"loss": "clipped", "label_range": (-9, 9)}
PROBLEMS = {
    "errors": bp.problem("classification", X, SCORES > 0, class_weight="balanced", prior_mean=0.2),
    "hinge": bp.problem("classification", X, SCORES > 0, loss="hinge", prior="sparse"),
    "pairs": bp.problem("ranking", X, np.arange(60) < 25),
    "queries": bp.problem("ranking", X, SCORES > 0, loss="hinge", groups=GROUPS),
    "squared": bp.problem("regression", X, SCORES, label_range=(-9, 9), centre=1.0),
    "clipped": bp.problem("regression", X, SCORES, groups=GROUPS, **CLIPPED),
}


def random_parts(dimension, rng):
    deviations = rng.uniform(0.1, 0.5, dimension)
    return rng.normal(size=dimension), deviations, rng.normal(size=(dimension, 2))


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_closed_forms_and_their_gradients_are_those_of_the_dense_gaussian(problem, rng):
    mean, deviations, directions = random_parts(4, rng)

    def dense(mean, deviations, directions):
        return bp.Gaussian(problem, mean, np.diag(deviations**2) + directions @ directions.T)

    own, same = (
        LowRankGaussian(problem, mean, deviations, directions),
        dense(mean, deviations, directions),
    )
    assert (own.kl, own.risk, own.certified_risk.value) == pytest.approx(
        (same.kl, same.risk, same.certified_risk.value), rel=1e-9
    )
    assert (own.kl_status, own.certified_risk.draws) == ("exact", None)

    value, by_logs, by_columns = _FreeEnergy(problem, 0)(
        LowRankNormal(mean, deviations, directions)
    )
    logs, columns = 1e-6 * rng.normal(size=4), 1e-6 * rng.normal(size=(4, 3))
    up, down = (
        dense(
            mean + s * columns[:, 0], deviations * np.exp(s * logs), directions + s * columns[:, 1:]
        )
        for s in (1, -1)
    )
    assert value == pytest.approx(same.free_energy)
    slope = by_logs @ logs + np.vdot(by_columns, columns)
    assert slope == pytest.approx((up.free_energy - down.free_energy) / 2, rel=1e-5)


def test_its_law_is_the_stated_normal_and_is_saved_as_itself(rng, tmp_path):
    mean, deviations, directions = random_parts(4, rng)
    own = LowRankGaussian(PROBLEMS["errors"], mean, deviations, directions)
    covariance = np.diag(deviations**2) + directions @ directions.T
    theta, same = own.sample(20_000), bp.Gaussian(own.problem, mean, covariance)
    white = same.as_normal().to_white(theta)
    np.testing.assert_allclose(white.T @ white / len(theta), np.eye(4), atol=4.5 * 0.01)
    expected = stats.multivariate_normal(mean, covariance).logpdf(theta)
    np.testing.assert_allclose(own.log_density(theta), expected)
    np.testing.assert_allclose(own.as_normal().log_density(theta), expected)
    np.testing.assert_allclose(own.summary(), same.summary())
    bp.save(own, tmp_path / "own.npz")
    loaded = bp.load(tmp_path / "own.npz")
    np.testing.assert_array_equal(loaded.sample(5), own.sample(5))
    np.testing.assert_allclose(loaded.predict_proba(X), same.predict_proba(X))


def test_bad_parts_are_refused_and_a_blurred_gaussian_has_no_kl():
    problem, ones = PROBLEMS["errors"], np.ones(4)
    with pytest.raises(ValueError, match="4 positive numbers"):
        LowRankGaussian(problem, ones, -ones, ones[:, None])
    with pytest.raises(ValueError, match=r"shape \(4, rank\)"):
        LowRankGaussian(problem, ones, ones, ones)
    assert LowRankGaussian(problem, 0 * ones, 1e-14 * ones, ones[:, None]).kl is None


@pytest.mark.parametrize("name", ["breast/classification/hinge", "credit/classification/zero-one"])
def test_the_free_energy_falls_with_the_rank_from_diagonal_to_full(name):
    reference = references()[name]
    problem, best = reference.build(), reference.vb_free_energy
    fits = [bp.fit(problem, "vb-low-rank", rank=rank) for rank in (1, 4, 100)]
    one, four, every = (fit.free_energy for fit in fits)
    assert best["diagonal"] - 0.2 > one > four + 0.2 > every + 0.2
    assert every == pytest.approx(best["full"], abs=0.01)
    assert not any(fit.alarms for fit in fits)


def test_memory_and_the_saved_file_are_linear_in_the_dimension(rng, tmp_path):
    def sizes(dimension):
        problem = bp.problem("classification", rng.normal(size=(20, dimension)), np.arange(20) % 2)
        tracemalloc.start()
        posterior = bp.fit(problem, "vb-low-rank", rank=2, iterations=5)
        bp.certify(posterior), bp.certify(posterior.draw()), posterior.summary()
        posterior.as_normal(), posterior.predict_proba(np.ones((2, dimension)))
        bp.save(posterior, file := tmp_path / f"{dimension}.npz")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([peak, file.stat().st_size])

    sizes(400)  # imports and compiles
    small, large = sizes(1000), sizes(4000)
    assert (large < 4.5 * small).all()
    assert large[0] < 8 * 4000**2 / 10


@pytest.mark.parametrize("model", ["linear", bp.Network(hidden=(3, 2), gain=1.0)])
def test_a_draw_for_each_row_gives_the_risk_of_whole_draws(model, rng, monkeypatch):
    monkeypatch.setattr(own_draws, "_MOST_TERMS", 60_000)
    problem = bp.problem("classification", X, np.digitize(SCORES, [-1, 1]), model=model)
    candidates = rng.normal(size=(3000, problem.dimension))
    mean = candidates[problem.risk(candidates).argmin()]
    # One direction flips every sign at once, which independent coordinates would not.
    directions = np.column_stack([mean, 0.1 * rng.normal(size=len(mean))])
    posterior = LowRankGaussian(problem, mean, np.full(len(mean), 0.05), directions)
    risks, stated = problem.risk(posterior.sample(3000)), posterior.certified_risk
    error = np.sqrt(risks.var() / len(risks) + 0.25 / stated.draws)
    assert stated == (pytest.approx(risks.mean(), abs=4 * error), 60_000)


def test_adam_finds_the_correlations_that_the_closed_form_does():
    class Plain(bp.extend.Loss):
        task, is_differentiable = "numbers", True

        def value(self, scores, targets):
            return (scores - targets) ** 2

    inputs = X[:, :2] @ [[1, 1], [0.1, -0.1]]
    known = bp.problem("regression", inputs, X[:, 0], lam=20)
    fitted = bp.fit(
        bp.problem("regression", inputs, X[:, 0], lam=20, loss=Plain()), "vb-low-rank", effort=0.3
    )
    best = bp.fit(known, "exact").free_energy
    assert bp.fit(known, "vb-diagonal").free_energy > best + 1
    assert bp.Gaussian(known, fitted.mean, fitted.covariance).free_energy < best + 0.05
