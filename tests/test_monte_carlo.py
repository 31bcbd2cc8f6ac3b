"""The upper limit on a mean risk that has no closed form."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom

import bench_pacvb as bp
from bench_pacvb.data.synthetic import linear, matrix
from bench_pacvb.posteriors.monte_carlo import Strata, average_of_rounds


@pytest.mark.parametrize(
    ("chances", "size"),
    [([0.5], 1.0), ([0.003], 1.0), ([0.0, 0.02, 0.5, 1.0], 1.0), ([0.1], 0.01)],
    ids=["coins", "rare", "unlike", "small"],
)
def test_the_limit_holds_and_the_mean_alone_does_not(chances, size, rng):
    def next_round():
        return size * (rng.random((200, len(chances))) < chances)

    averages = [average_of_rounds(next_round, 1000, certified=True) for _ in range(300)]
    true = size * np.mean(chances)
    assert np.mean([each.value + each.margin(0.05) < true for each in averages]) <= 0.05
    assert np.mean([each.value < true for each in averages]) > 0.3


def test_the_limit_holds_for_a_coin_whatever_the_guess():
    for chance, guess in [(0.01, 0.0), (0.5, 0.0), (0.3, 0.9), (0.99, 1.0)]:
        misses = []
        for heads in range(41):
            rounds = iter([np.full((1, 1), guess), (np.arange(40) < heads)[:, None] * 1.0])
            average = average_of_rounds(rounds.__next__, 40, certified=True)
            misses.append(average.value + average.margin(0.3) < chance)
        assert binom.pmf(np.arange(41), 40, chance) @ misses <= 0.3


@pytest.mark.parametrize(("shares", "together"), [(None, 3), (np.array([1, 5, 1, 1, 2]) / 10, 1)])
def test_each_row_has_its_share_of_the_terms(shares, together, rng):
    rows = Strata(5, shares, 10**6, together).rows(rng)
    expected = np.full(5, 0.2) if shares is None else shares
    assert np.bincount(rows.ravel()) / rows.size == pytest.approx(expected, abs=0.01)


class Halfspace(bp.Problem, bp.Continuous):
    def __init__(self, margins):
        super().__init__(prior=bp.GaussianPrior(margins.shape[1]), size=len(margins))
        self.margins = margins

    def risk(self, theta):
        return (theta @ self.margins.T < 0).mean(axis=-1)

    certified_risk = risk


def test_whole_draws_and_shared_draws_cost_next_to_nothing():
    data = linear(200, 70, flip=0.0)
    margins, mean = data.inputs * (2 * data.labels[:, None] - 1), 3 * data.true_theta
    exact = ndtr(-(margins @ mean) / np.linalg.norm(margins, axis=1) / 0.3).mean()
    own = bp.Function(lambda theta, X: X @ theta, np.zeros(70))
    for problem in (
        Halfspace(margins),
        bp.problem("classification", data.inputs, data.labels, model=own),
    ):
        assert exact < bp.certify(bp.Gaussian(problem, mean, 0.09)).risk < exact + 0.002


@pytest.mark.parametrize("signs", [False, True])
def test_a_matrix_costs_next_to_nothing(signs):
    data = matrix(8, 6, 1, 300, signs=signs)
    options = {"loss": "hinge"} if signs else {"label_range": (-5, 5)}
    problem = bp.problem("factorization", data.inputs, data.labels, rank=1, **options)
    fit = bp.fit(problem, "vb-cavi")
    variances = np.concatenate([part.ravel() for part in fit.covariances])
    whole = problem.certified_risk(fit.sample(5000))
    for posterior in (fit, bp.Gaussian(problem, fit.mean, variances)):
        value = posterior.certified_risk.value
        assert value == pytest.approx(whole.mean(), abs=4 * whole.std() / 5000**0.5 + 5e-4)
        assert value < bp.certify(posterior, allow_estimate=True).risk <= value + 0.001
