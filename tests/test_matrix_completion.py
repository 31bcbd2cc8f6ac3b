"""One-bit matrices, and what coordinate ascent makes of spare or sleeping columns."""

import numpy as np
import pytest
from bench_pacvb_variational.cavi import Ascent
from scipy.special import logsumexp
from truth import assert_mean, matrix_scores, traced

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.problems.factorization import entries
from bench_pacvb.problems.factorization.bilinear import score_moments

SHAPE, CENTRE = (5, 4), 0.2


@pytest.fixture
def bits(rng):
    rows, cols = rng.integers(5, size=30), rng.integers(4, size=30)
    labels = np.where((rows % 2 == cols % 2) != (rng.random(30) < 0.1), "like", "dislike")

    def build(**options):
        options = {"rank": 2, "offsets": True, "prior_mean": CENTRE, "lam": 60, **options}
        return bp.problem(
            "factorization", (rows, cols), labels, loss="hinge", shape=SHAPE, **options
        )

    return build, rows, cols, np.where(labels == "like", 1, -1)


@pytest.mark.parametrize("dense_cells", [0, 100])
def test_one_bit_risks_equal_looped_risks(bits, rng, dense_cells, monkeypatch):
    monkeypatch.setattr(entries, "DENSE_CELLS", dense_cells)
    build, rows, cols, signs = bits
    problem = build()
    theta = rng.normal(size=(6, problem.dimension))
    scores = CENTRE + np.array([matrix_scores(one, SHAPE, 2, True)[rows, cols] for one in theta])
    hinge = np.maximum(1 - signs * scores, 0).mean(axis=1)
    np.testing.assert_allclose([problem.risk(theta), traced(problem.risk, theta)], [hinge, hinge])
    np.testing.assert_allclose(problem.certified_risk(theta), (signs * scores < 0).mean(axis=1))


def test_one_bit_sweeps_lower_a_true_bound_on_the_free_energy(bits):
    build, rows, cols, signs = bits
    posterior = bp.fit(problem := build(), "vb-cavi", sweeps=1)
    theta = posterior.sample(4000)
    scores = np.array([matrix_scores(one, SHAPE, 2, True)[rows, cols] for one in theta])
    means, covariances = posterior.means, posterior.triangles
    mean, variance = score_moments(2, problem.entries.indices, means, covariances)
    quadratic = problem.quadratic_bound(means, covariances).risk_in_block(
        0, means[1], covariances[1]
    )
    bound = quadratic.at(means[0], covariances[0])
    ascent = Ascent(problem, 0, posterior)
    trace = [ascent.sweep(problem.lam, ascent.best_precisions()) for _ in range(20)]
    assert_mean(scores, mean)
    assert_mean((scores - mean) ** 2, variance)
    assert_mean(problem.risk(theta), posterior.risk)
    assert (np.diff(trace) < 1e-10).all()
    shortfall = 1 - signs * (mean + CENTRE)
    assert bound == pytest.approx(np.mean(np.sqrt(shortfall**2 + variance) + shortfall) / 2)
    assert posterior.risk < bound


def test_one_bit_smc_agrees_with_plain_monte_carlo_and_vb_is_above_it(bits):
    problem = bits[0](rank=1, offsets=False, lam=6, prior_variance=1.0)
    log_w = -6 * problem.risk(problem.prior.sample(200_000))
    log_z = logsumexp(log_w) - np.log(len(log_w))
    sampled, approximate = bp.fit(problem, "smc"), bp.fit(problem, "vb-cavi")
    assert -sampled.free_energy == pytest.approx(log_z, abs=0.1)
    assert approximate.free_energy > -log_z
    assert set(sampled.predict(bits[1:3])) <= {"like", "dislike"}
    assert bp.certify(approximate, "vote").status == "certified"
    with pytest.raises(ValueError, match="only under the squared loss"):
        bp.fit(problem, "gibbs")


def test_one_bit_completion_recovers_the_signs():
    data = load_dataset("synthetic-matrix", {"entries": 4000, "rank": 2, "noise": 0, "signs": True})
    (rows, cols), signs = data.inputs, data.labels
    problem = bp.problem("factorization", (rows[:1500], cols[:1500]), signs[:1500], loss="hinge")
    new = ~np.isin(rows * 40 + cols, rows[:1500] * 40 + cols[:1500])
    assert np.mean(bp.fit(problem, "vb-cavi").predict((rows[new], cols[new])) != signs[new]) < 0.15


def test_spare_columns_shrink_away():
    data = load_dataset("synthetic-matrix", {"entries": 2000})
    posterior = bp.fit(bp.problem("factorization", data.inputs, data.labels, lam=11_000), "vb-cavi")
    sizes = np.sort(np.prod([np.sqrt((mean**2).mean(axis=1)) for mean in posterior.means], axis=0))
    assert sizes[-3] > 0.3
    assert sizes[-4] < 1e-3


def test_columns_that_a_low_lambda_put_to_sleep_wake_up():
    """A weak signal: early in the annealing the best means are zero, which is a fixed point."""
    data = load_dataset("synthetic-matrix", {"entries": 2000, "rank": 1, "noise": 1.5})
    options = {"rank": 1, "lam": 2000 / 4.5, "prior_variance": 0.3}
    posterior = bp.fit(bp.problem("factorization", data.inputs, data.labels, **options), "vb-cavi")
    assert posterior.decision_function(data.inputs).std() > 0.4
