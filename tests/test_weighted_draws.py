"""`smc` with no ladder: directions from a fitted proposal, and the fit's own draws."""

import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths import line_risks
from bench_pacvb_samplers.margin_paths.directions import Directions, Spheres
from bench_pacvb_samplers.margin_paths.ellipse import Ellipse, fitted_ellipse
from bench_pacvb_samplers.tempering import weighted_draws
from hypothesis import given, settings, strategies as st
from truth import assert_mean, looped_risk

import bench_pacvb as bp
from bench_pacvb.references import references


def small_problem(rng, lam, kind="classification", **options):
    """Two rows are zero, and one of them is lost."""
    X = rng.normal(size=(40, 3)) * [1, 3, 0.5]
    y = X[:, 0] + rng.normal(size=40) > 0
    X[:2], y[:2] = 0, [True, False]
    return bp.problem(kind, X, y, lam=lam, prior_variance=2.0, **options)


def integrands(problem, theta):
    return np.column_stack([np.ones(len(theta)), problem.risk(theta), theta, theta**2])


def assert_unbiased(problem, estimates):
    """Against plain draws from the prior, for the integrals of 1, the risk, θ and θ²."""
    theta = problem.prior.sample(200_000, 1)
    terms = np.exp(-problem.lam * problem.risk(theta))[:, None] * integrands(problem, theta)
    plain = terms.reshape(len(estimates), -1, terms.shape[1]).mean(axis=1)
    assert_mean((np.array(estimates) - plain) / plain[:, 0].mean(), 0)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    size=st.integers(2, 7),
    count=st.sampled_from([4, 21]),
    kind=st.sampled_from(["classification", "ranking"]),
)
def test_a_batch_has_the_obvious_weights(seed, size, count, kind):
    """One row is zero and two are equal. Some rows are out of the smaller radius's reach."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(count, size + 1)), np.resize([1, -1], count)
    X[seed % 2], X[3] = 0, X[2]
    axes = np.linalg.qr(rng.normal(size=(size + 1, size + 1)))[0]
    ellipse = Ellipse(axes[:, 0], axes[:, 1:], *rng.random((2, size)), 0.0, 0.5)
    directions = Directions(bp.problem(kind, X, y, lam=3.0), ellipse)
    radii = np.array([5.0, 0.7])
    points = Spheres(size, 2, 3, rng).points(np.arange(2), radii)
    uniforms = rng.random(2)
    picked, means, _ = directions._picked(points, radii, uniforms)

    def weight(w):
        theta = ellipse.at(w)
        risks = [looped_risk(kind, "zero-one", X, y, sign * theta) for sign in (1, -1)]
        lengths = np.linalg.norm(ellipse.mean) / np.linalg.norm(theta)
        return np.exp(-3 * np.array(risks)).mean() * lengths ** (size + 1)

    for batch in range(2):
        both = np.vstack([points[batch].T, -points[batch].T])
        weights = np.array(list(map(weight, both)))
        place = np.searchsorted(weights.cumsum(), uniforms[batch] * weights.sum())
        assert np.linalg.norm(both, axis=1) == pytest.approx(radii[batch])
        assert means[batch] * np.exp(directions._risk.log_unit) == pytest.approx(weights.mean())
        assert picked[batch] == pytest.approx(both[place])
    risks = [looped_risk(kind, "zero-one", X, y, theta) for theta in ellipse.at(picked)]
    assert directions._risk.energies(picked) == pytest.approx(3 * np.array(risks))


def test_batches_are_uniform_and_any_two_are_independent(rng):
    """Each of four batches shares a rotation with two others."""
    runs = [Spheres(3, 4, 2, rng).points(np.arange(4), np.ones(4)) for _ in range(1000)]
    first = np.array(runs)[..., 0]
    assert_mean(first.reshape(1000, -1), 0)
    assert_mean(first.reshape(1000, -1) ** 2, 1 / 3)
    cosines = np.einsum("rai,rbi->rab", first, first)[:, *np.triu_indices(4, 1)]
    assert_mean(cosines, 0)
    assert_mean(cosines**2, 1 / 3)


def starved_estimates(problem, rng):
    ellipse = fitted_ellipse(rng.normal([1, 0.3, 0.3], 0.4, size=(30, 3)), np.zeros(30))
    directions = Directions(problem, ellipse)
    runs = (directions.draws(40, 3, rng) for _ in range(400))
    return [np.exp(run.log_weights) @ integrands(problem, run.theta) / 40 for run in runs]


@pytest.mark.parametrize("kind", ["classification", "ranking"])
@pytest.mark.parametrize("lam", [1, 25])
def test_starved_directions_are_unbiased_from_a_poor_proposal(lam, kind, rng):
    """At the small λ, much of the posterior lies opposite to the proposal."""
    problem = small_problem(rng, lam, kind)
    assert_unbiased(problem, starved_estimates(problem, rng))


def test_directions_are_unbiased_however_wrong_the_rounded_scores(rng, monkeypatch):
    rounded = line_risks.LineMargins.rounded_likelihoods
    monkeypatch.setattr(
        line_risks.LineMargins, "rounded_likelihoods", lambda *batch: rounded(*batch) ** 0.5
    )
    problem = small_problem(rng, 25)
    assert_unbiased(problem, starved_estimates(problem, rng))


def test_ranking_has_no_ladder_and_agrees_with_annealing(rng):
    X = rng.integers(2, size=(80, 6))
    y, groups = X[:, :3].sum(axis=1) + rng.normal(size=80) > 1.5, np.arange(80) % 3
    problem = bp.problem("ranking", X, y, lam=60.0, groups=groups)
    drawn, annealed = (bp.fit(problem, "smc", effort=0.1, stages=each) for each in (None, 32))
    errors = [run.diagnostics["log_z_se"] for run in (drawn, annealed)]
    assert "acceptance" not in drawn.diagnostics
    assert drawn.free_energy == pytest.approx(annealed.free_energy, abs=4 * np.hypot(*errors))


@pytest.mark.parametrize(
    "options", [{}, {"prior_mean": 0.3}, {"loss": "hinge"}, {"kind": "ranking"}], ids=str
)
def test_a_tiny_effort_is_unbiased_with_no_pilot(options, rng):
    problem = small_problem(rng, 6, **options)
    start = bp.Gaussian(problem, bp.fit(problem, "vb-full").mean, 2.0)
    runs = [bp.fit(problem, "smc", seed=seed, init=start, effort=0.001) for seed in range(80)]
    estimates = [
        np.exp(-run.free_energy) * run._weights @ integrands(problem, run._theta) for run in runs
    ]
    assert_unbiased(problem, estimates)
    assert all("acceptance" not in run.diagnostics for run in runs)


@pytest.mark.parametrize(("name", "is_wrong"), [("breast", False), ("credit", True)])
def test_a_tiny_effort_beats_the_certificate_of_vb_and_knows_its_error(name, is_wrong):
    problem = references()[f"{name}/classification/zero-one"].build()
    run, fit = bp.fit(problem, "smc", effort=0.001), bp.fit(problem, "vb-full")
    assert bp.certify(run).value < bp.certify(fit).value
    assert any("imprecise" in alarm for alarm in run.alarms) == is_wrong


def test_the_standard_error_of_directions_is_their_spread(rng):
    problem = references()["breast/classification/zero-one"].build()
    runs = [bp.fit(problem, "smc", seed=seed, effort=0.01) for seed in range(40)]
    assert {run.diagnostics["stages"] for run in runs} == {1}
    errors = [run.diagnostics["log_z_se"] for run in runs]
    deviation = np.std([run.free_energy for run in runs], ddof=1)
    assert np.mean(errors) == pytest.approx(deviation, rel=0.35)


@pytest.mark.parametrize("kind", ["classification", "ranking"])
def test_directions_give_the_same_run_on_one_core_and_on_two(kind, on_cores, rng):
    problem, runs = small_problem(rng, 25, kind), []
    for count in (1, 2):
        with on_cores(count):
            runs.append(bp.fit(problem, "smc", effort=0.1))
    assert "acceptance" not in runs[0].diagnostics
    assert runs[0].free_energy == runs[1].free_energy
    np.testing.assert_array_equal(*(run.sample(200) for run in runs))


def test_a_rough_posterior_or_a_chosen_setting_is_annealed(monkeypatch):
    problem = references()["breast/classification/zero-one"].build()
    for chosen in ({"kernel": "coordinate"}, {"particles": 64}, {"stages": 4}):
        assert "acceptance" in bp.fit(problem, "smc", effort=0.001, **chosen).diagnostics
    assert "acceptance" in bp.fit(problem.with_lam(3000), "smc", effort=0.01).diagnostics
    monkeypatch.setattr(weighted_draws, "_MOST_SCREENED_VARIANCE", np.inf)
    assert "acceptance" in bp.fit(problem.with_lam(3e5), "smc", effort=0.01).diagnostics
