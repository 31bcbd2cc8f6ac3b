import numpy as np
import pytest
from bench_pacvb_samplers.gibbs import Sweeps
from bench_pacvb_samplers.matrix_paths.conjugate import ConjugatePath
from bench_pacvb_variational.cavi import Ascent
from scipy import integrate, stats
from truth import assert_mean, matrix_scores, traced, two_column_log_z

import bench_pacvb as bp
from bench_pacvb._support import spreading
from bench_pacvb.data.synthetic import matrix
from bench_pacvb.problems.factorization import entries
from bench_pacvb.references import design, references

SHAPE, RANK, CENTRE = (5, 4), 2, 0.3


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(entries, "DENSE_CELLS", 0)


def small_matrix(rng, **options):
    """Some entries repeat, and the last row has none."""
    rows, cols, values = rng.integers(4, size=25), rng.integers(4, size=25), rng.uniform(-1, 2, 25)
    options = {"lam": 30, "label_range": (-1, 2), "prior_mean": CENTRE, **options}
    problem = bp.problem("factorization", (rows, cols), values, rank=RANK, shape=SHAPE, **options)
    return problem, rows, cols, values


@pytest.mark.parametrize("offsets", [False, True])
def test_batched_risks_equal_looped_risks(layout, offsets, rng):
    problem, rows, cols, values = small_matrix(rng, offsets=offsets)
    theta = rng.normal(size=(6, problem.dimension))
    scores = np.array([matrix_scores(one, SHAPE, RANK, offsets)[rows, cols] for one in theta])
    scores += CENTRE
    clipped = ((scores.clip(-1, 2) - values) ** 2).mean(axis=1) / 9
    for run in (lambda risk: risk(theta), lambda risk: traced(risk, theta)):
        np.testing.assert_allclose(run(problem.risk), ((scores - values) ** 2).mean(axis=1))
        np.testing.assert_allclose(run(problem.certified_risk), clipped)


@pytest.mark.parametrize("prior_variance", [None, 0.7])
def test_prior_integrates_to_one(prior_variance):
    options = {"variance_shape": 1.5, "variance_scale": 0.4, "prior_variance": prior_variance}
    prior = bp.problem("factorization", ([0], [0]), [1.0], rank=1, **options).prior

    def ring(radius):
        return 2 * np.pi * radius * np.exp(prior.log_density(np.array([radius, 0.0])))

    assert integrate.quad(ring, 0, np.inf)[0] == pytest.approx(1, abs=1e-7)


def test_prior_is_a_student_t_for_each_column_and_normal_for_offsets(rng):
    a, b = 2.0, 0.5
    options = {"variance_shape": a, "variance_scale": b, "offset_variance": 0.3}
    prior = small_matrix(rng, offsets=True, **options)[0].prior
    theta = prior.sample(3000, 0)
    vectors = theta.reshape(3000, 9, 3)
    column = stats.multivariate_t(np.zeros(9), b / a * np.eye(9), df=2 * a)
    expected = column.logpdf(vectors[..., 0]) + column.logpdf(vectors[..., 1])
    expected += stats.norm.logpdf(vectors[..., 2], scale=0.3**0.5).sum(axis=1)
    np.testing.assert_allclose(prior.log_density(theta), expected)
    radii = (vectors[..., 0] ** 2).mean(axis=1) * a / b
    assert stats.kstest(radii, stats.f(9, 2 * a).cdf).pvalue > 1e-3
    assert_mean((vectors[..., 2] ** 2).mean(axis=1), 0.3)


@pytest.mark.parametrize("offsets", [False, True])
def test_mean_field_closed_forms_agree_with_monte_carlo(layout, offsets, rng):
    problem, rows, cols, _ = small_matrix(rng, offsets=offsets)
    posterior = bp.fit(problem, "vb-cavi")
    theta = posterior.sample(40_000)
    assert_mean(problem.risk(theta), posterior.risk)
    assert_mean(problem.certified_risk(theta[:4000]), posterior.certified_risk.value)
    scores = [matrix_scores(one, SHAPE, RANK, offsets)[rows, cols] for one in theta[:4000]]
    assert_mean(scores, posterior.decision_function((rows, cols)) - CENTRE)


@pytest.mark.parametrize("prior_variance", [None, 0.7])
def test_mean_field_kl_agrees_with_scipy_densities(prior_variance, rng):
    problem = small_matrix(rng, offsets=True, offset_variance=2, prior_variance=prior_variance)[0]
    posterior = bp.fit(problem, "vb-cavi")
    means = np.concatenate(posterior.means, axis=-1).T
    covariances = np.moveaxis(np.concatenate(posterior.covariances, axis=-1), -1, 0)
    laws = [stats.multivariate_normal(*pair) for pair in zip(means, covariances, strict=True)]
    vectors = np.stack([law.rvs(50_000, random_state=rng) for law in laws], axis=1)
    log_ratio = sum(law.logpdf(vectors[:, i]) for i, law in enumerate(laws))
    log_ratio -= stats.norm.logpdf(vectors[..., -1], scale=2**0.5).sum(axis=1)
    for k in range(RANK):
        gamma = np.full(50_000, prior_variance)
        if prior_variance is None:
            squares = (means[:, k] ** 2 + covariances[:, k, k]).sum()
            law = stats.invgamma(1 + 9 / 2, scale=0.1 + squares / 2)
            gamma = law.rvs(50_000, random_state=rng)
            log_ratio += law.logpdf(gamma) - stats.invgamma(1, scale=0.1).logpdf(gamma)
        log_ratio -= stats.norm.logpdf(vectors[..., k], scale=gamma[:, None] ** 0.5).sum(axis=1)
    assert_mean(log_ratio, posterior.kl)


def test_free_energy_falls_at_every_sweep(rng):
    problem = small_matrix(rng, offsets=True)[0]
    state = bp.fit(problem, "vb-cavi", sweeps=1)
    ascent, trace = Ascent(problem, 0, state), [state.free_energy]
    trace += [ascent.sweep(problem.lam, ascent.best_precisions()) for _ in range(30)]
    assert (np.diff(trace) < 1e-10).all()
    assert trace[1] == pytest.approx(bp.fit(problem, "vb-cavi", sweeps=2).free_energy)


def test_gibbs_sweep_keeps_the_gibbs_posterior(layout, rng):
    """Prior draws with importance weights have the posterior's law, before and after a sweep."""
    problem = small_matrix(rng, offsets=True, lam=1.5, variance_shape=3, variance_scale=1)[0]
    theta = problem.prior.sample(20_000, 0)
    weights = np.exp(-problem.lam * problem.risk(theta))
    moved, potentials = ConjugatePath(problem).sweep(theta, 1.0, rng)
    np.testing.assert_allclose(potentials, problem.lam * problem.risk(moved))
    chains = Sweeps(problem, theta)
    chains.sweep(rng)
    for after in (moved, problem.prior.joined(chains.vectors)):
        for statistic in (problem.risk, problem.prior.log_density):
            assert_mean(weights * (statistic(after) - statistic(theta)), 0)


def test_stored_two_column_answer_is_the_quadrature():
    reference = references()["two-columns/factorization/squared"]
    (rows, cols), values = design("two-columns")
    below, above = (
        two_column_log_z(rows, cols, values, reference.lam + step, 1.0, points=301)
        for step in (-0.01, 0.01)
    )
    assert (below + above) / 2 == pytest.approx(reference.log_z, abs=1e-4)
    assert (below - above) / 0.02 == pytest.approx(reference.gibbs_risk, abs=1e-5)


def test_no_certificate_without_a_declared_label_range(rng):
    posterior = bp.fit(small_matrix(rng, label_range=None)[0], "vb-cavi")
    with pytest.raises(ValueError, match="label_range"):
        bp.certify(posterior)


@pytest.mark.parametrize(
    ("backend", "loss"), [("vb-cavi", "squared"), ("vb-cavi", "hinge"), ("gibbs", "squared")]
)
def test_slices_and_cores_leave_a_fit_as_it_is(backend, loss, layout, on_cores, monkeypatch):
    data = matrix(300, 5, 1, 600, signs=loss == "hinge")

    def fitted():
        options = {"rank": 2, "offsets": True, "loss": loss}
        problem = bp.problem("factorization", data.inputs, data.labels, **options)
        return bp.fit(problem, backend, effort=0.002).mean

    whole = fitted()
    monkeypatch.setattr(spreading, "_LEAST_SHARED", 1000)
    with on_cores(1):
        sliced = fitted()
    with on_cores(2):
        np.testing.assert_array_equal(fitted(), sliced)
    np.testing.assert_allclose(sliced, whole, atol=1e-8)
