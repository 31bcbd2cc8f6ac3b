"""Fresh draws from a law with a density, as a posterior that can be certified."""

from dataclasses import dataclass

import numpy as np
import pytest
from made_up import record
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.extend import FreshDraws, Posterior
from bench_pacvb.report.results import results_table


class Law(Posterior):
    """N(mean, 0.3²), whose `log_density` is `short` nats too low."""

    def __init__(self, problem, mean=(1.0, -1.0), short=0.0):
        super().__init__(problem)
        self.mean, self.short = np.array(mean), short

    def random_draws(self, count, rng):
        return self.mean + 0.3 * rng.standard_normal((count, 2))

    def log_density(self, theta):
        return stats.norm.logpdf(theta, self.mean, 0.3).sum(axis=1) - self.short


def log_ratios(law, theta):
    return law.log_density(theta) - stats.norm.logpdf(theta).sum(axis=1)


def test_everything_is_about_the_very_points(plane, tmp_path):
    posterior = FreshDraws(law := Law(plane), 7, seed=3)
    points, certificate = posterior.points, bp.certify(posterior)
    assert 0 < certificate.kl - log_ratios(law, points).mean() < 1e-9
    assert certificate.risk == pytest.approx(plane.risk(points).mean(), abs=1e-15)
    assert (certificate.status, list(certificate.spent)) == ("certified", ["the bound itself"])
    assert any("only run" in each for each in certificate.assumptions)
    assert posterior.mean == pytest.approx(points.mean(axis=0))
    assert set(map(tuple, posterior.sample(200))) == set(map(tuple, points))

    one = posterior.draw(seed=1)
    assert tuple(one.theta) in set(map(tuple, points))
    assert bp.certify(one).kl == pytest.approx(log_ratios(law, one.theta[None])[0])

    bp.save(posterior, tmp_path / "draws.npz", certificate)
    np.testing.assert_array_equal(bp.load(tmp_path / "draws.npz").sample(50), posterior.sample(50))


def test_the_points_share_no_noise_with_what_a_fit_could_have_seen(plane):
    first, again = (FreshDraws(Law(plane), 500, seed=0) for _ in range(2))
    np.testing.assert_array_equal(first.points, again.points)
    refitted = FreshDraws(Law(plane, first.mean), 500, seed=0)
    for seen in (first.points, refitted.law.sample(500, seed=0)):
        assert abs(np.corrcoef(seen.ravel("F")[:500], refitted.points[:, 0])[0, 1]) < 4 / 500**0.5


def test_the_points_are_a_random_prior(plane):
    """With one point, exp(−K)·h(θ) has the prior's mean of h, wherever K is not cut off at 0."""
    fits = [FreshDraws(Law(plane), 1, seed) for seed in range(400)]
    inside = np.array([(abs(fit.points[0] - [1, -1]) < 0.3).all() for fit in fits])
    terms = inside * np.exp([-fit.kl for fit in fits])
    truth = (stats.norm.cdf(1.3) - stats.norm.cdf(0.7)) ** 2
    assert terms.mean() == pytest.approx(truth, abs=4 * terms.std() / 20)


def test_no_certificate_rests_on_a_density_that_is_plainly_wrong_or_blurred(plane):
    assert "too low" in FreshDraws(Law(plane, short=30.0), 50, 0).alarms[0]
    assert "not finite" in FreshDraws(Law(plane, short=np.inf), 50, 0).alarms[0]
    blurred = FreshDraws(bp.Gaussian(plane, [1.0, -1.0], 1e-28), 50, 0)
    assert "rounding" in blurred.alarms[0]
    for posterior in (blurred, blurred.draw()):
        with pytest.raises(ValueError, match="the KL is unknown"):
            bp.certify(posterior)


def test_what_cannot_give_such_draws_is_refused(plane):
    with pytest.raises(ValueError, match="Particles defines no log_density"):
        FreshDraws(bp.Particles(plane, np.eye(2), np.zeros(2)), 5, 0)
    with pytest.raises(TypeError, match="needs a Posterior first"):
        FreshDraws(plane, 5, 0)
    with pytest.raises(ValueError, match="count"):
        FreshDraws(Law(plane), 0, 0)


def test_check_tests_the_law_behind_a_users_draws():
    @bp.register_backend("mine")
    @dataclass(frozen=True)
    class Mine(bp.Backend):
        short: float = 0.0

        def fit(self, problem, *, seed, effort):
            law = Law(problem, bp.fit(problem, "vb-full").mean, self.short)
            return FreshDraws(law, 1000, seed)

    how = {"cases": "plane/classification/zero-one", "quick": True}
    assert {"density", "fresh draws"} < {
        each.claim for each in bp.check("mine", **how) if each.passed
    }
    with pytest.raises(AssertionError, match=r"integrates to 0\.[67]"):
        bp.check("mine", short=0.4, **how)


def test_the_report_gives_their_gap():
    flow = record("vb-flow", extra={"kl_status": "certified"}, free_energy=12.5)
    table = results_table([flow, record("smc", free_energy=12.0, log_z=-12.0)])
    assert table.set_index("backend")["vb_gap"].dropna().to_dict() == {"vb-flow": 0.5}
