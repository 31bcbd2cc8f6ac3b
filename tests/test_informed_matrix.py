"""A matrix whose prior has each row's and column's own normal, from a fit to other entries."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from truth import traced

import bench_pacvb as bp
from bench_pacvb.bounds.certificate import NoBound
from bench_pacvb.data.reading.reading import Reading
from bench_pacvb.data.synthetic import matrix
from bench_pacvb.extend import Factorised, InformedFactorPrior
from bench_pacvb.interfaces.files.fit_file import Plan, fit_file

QUICK = {"lams": [20.0], "prior_variances": [1 / 16]}


def normals(rng, width, shape, size=1.0):
    roots = [rng.normal(size=(count, width, width + 3)) / 4 for count in shape]
    means = [size + rng.normal(size=(width, count)) / 4 for count in shape]
    return means, [np.einsum("mik,mjk->ijm", root, root) for root in roots]


def each_normal(means, covariances, factor=1.0):
    sides = zip(means, covariances, strict=True)
    return [
        multivariate_normal(mean[:, line], factor * covariance[..., line])
        for mean, covariance in sides
        for line in range(mean.shape[1])
    ]


@pytest.fixture
def small(rng):
    """Rank 1 with offsets, on a 3 × 2 matrix."""
    positions, values = ([0, 0, 1, 2, 2, 1], [0, 1, 0, 0, 1, 0]), [3.4, 2.5, 3.1, 2.2, 3.6, 2.9]
    problem = bp.problem("factorization", positions, values, rank=1, offsets=True, lam=6.0)
    given = normals(rng, 2, (3, 2))
    prior = InformedFactorPrior(1, *given).with_variance(0.3)
    return problem.with_informed_prior(prior), each_normal(*given, 0.3)


def test_the_density_and_the_kl_are_those_of_independent_normals(small, rng):
    problem, laws = small
    theta = problem.prior.sample(3, 0)
    expected = sum(law.logpdf(theta[:, 2 * at : 2 * at + 2]) for at, law in enumerate(laws))
    assert problem.log_prior(theta) == pytest.approx(expected)
    assert traced(problem.log_prior, theta) == pytest.approx(expected)
    other, kl = normals(rng, 2, (3, 2)), 0.0
    for q, p in zip(each_normal(*other), laws, strict=True):
        kl -= q.entropy() + p.logpdf(q.mean) - np.trace(np.linalg.solve(p.cov, q.cov)) / 2
    assert Factorised(problem, *other).kl == pytest.approx(kl)


def test_the_backends_agree_with_importance_sampling(small, rng):
    problem, laws = small
    theta = np.hstack([law.rvs(200_000, random_state=rng) for law in laws])
    risks = problem.risk(theta)
    log_z = logsumexp(-problem.lam * risks) - np.log(len(theta))  # within 0.01
    mean_risk = np.average(risks, weights=np.exp(-problem.lam * risks))
    for start in ("prior", "vb"):
        run = bp.fit(problem, "smc", start=start, particles=2000, stages=20)
        assert -run.free_energy == pytest.approx(log_z, abs=4 * run.diagnostics["log_z_se"] + 0.02)
        assert run.risk == pytest.approx(mean_risk, rel=0.05)
    assert bp.fit(problem, "gibbs", warm_up=20, sweeps=500).risk == pytest.approx(
        mean_risk, rel=0.06
    )
    assert 0 < bp.fit(problem, "vb-cavi").free_energy + log_z < 0.5


def test_only_a_factor_near_zero_leaves_a_symmetry(small, rng):
    problem, _ = small
    assert not problem.has_symmetries
    centred = InformedFactorPrior(1, *normals(rng, 2, (3, 2), size=0.0))
    assert problem.with_informed_prior(centred).has_symmetries


@pytest.mark.parametrize("kind", ["stars", "signs"])
def test_the_certificate_beats_a_constant_and_holds(kind, tmp_path):
    data = matrix(40, 30, 2, 6000, **{kind: True})
    options = {"label_range": (1, 5), "prior_mean": 3.0} if kind == "stars" else {"loss": "hinge"}
    problem, test = (
        bp.problem(
            "factorization", tuple(np.array(data.inputs)[:, part]), data.labels[part], **options
        )
        for part in (slice(3000), slice(3000, None))
    )
    posterior = bp.tune(problem, "vb-cavi", informed=0.5, **QUICK)
    for model in (posterior, posterior.draw()):
        certificate = bp.certify(model)
        assert (certificate.n, certificate.status) == (1500, "certified")
        true_risk = model.mean_risk(test, certified=True).value
        assert true_risk < certificate.value < 0.6 * certificate.constant_risk
        bp.save(model, tmp_path / "saved.npz", certificate)
        scores = bp.load(tmp_path / "saved.npz").decision_function(data.inputs)
        assert scores == pytest.approx(model.decision_function(data.inputs))


def with_ids(rows, cols, values, **options):
    frame = pd.DataFrame({"user": [f"u{row}" for row in rows], "film": [f"f{col}" for col in cols]})
    return bp.problem("factorization", frame, values, rank=2, offsets=True, **options)


@pytest.fixture
def teacher():
    data = matrix(12, 10, 1, 200)
    return with_ids(*data.inputs, data.labels, prior_mean=9.0, prior_variance=5.0)


def test_the_prior_owes_nothing_to_the_certified_entries(teacher):
    problems = with_ids([0, 1], [0, 1], [1, 2]), with_ids([3, 50, 51], [2, 2, 70], [-9, 0, 30])
    first, second = (
        bp.tune(each, "vb-cavi", by="cv", informed=teacher, folds=2, **QUICK).problem
        for each in problems
    )
    assert (first.prior.shape, second.prior.shape) == ((13, 11), (13, 11))
    for user, film in [("u7", "f5"), ("u50", "f5"), ("u7", "f70")]:
        lines = []
        for problem in (first, second):
            (row, _), (col, _) = problem.ids.arranged(([user, "u0"], [film, "f0"]))
            places = [row, problem.prior.shape[0] + col]
            lines.append((problem.prior.mean.reshape(-1, 3)[places], problem.prior.roots[places]))
        for ours, theirs in zip(*lines, strict=True):
            np.testing.assert_array_equal(ours, theirs)
        assert lines[0][0].any(axis=1).tolist() == [user == "u7", film == "f5"]


def test_entries_that_cannot_inform_are_refused(teacher):
    data = matrix(12, 10, 1, 200, seed=1)
    problem = with_ids(*data.inputs, data.labels, label_range=(-5, 5))
    refused = {
        "other examples": problem.subset(np.arange(100)),
        "cannot be matched": with_ids([0, 99], [0, 1], [1, 2], ids=problem.ids),
        "this problem's loss": with_ids([0, 1], [0, 1], [1, -1], loss="hinge"),
        "numbers its ids otherwise": bp.problem("factorization", ([0], [0]), [1.0]),
    }
    for message, informed in refused.items():
        with pytest.raises(ValueError, match=message):
            bp.tune(problem, "vb-cavi", informed=informed)
    posterior = bp.tune(problem, "vb-cavi", informed=teacher, **QUICK)
    with pytest.raises(ValueError, match="informed already"):
        bp.tune(posterior.problem, "vb-cavi", informed=0.5)
    with pytest.raises(ValueError, match="other examples"):
        bp.certify(
            posterior,
            "holdout",
            test=with_ids(*matrix(12, 10, 1, 200).inputs, teacher.targets, label_range=(-5, 5)),
        )


def test_a_file_of_ratings_gets_a_certificate_below_a_constant(tmp_path):
    data = matrix(40, 30, 1, 10_000, stars=True)
    table = pd.DataFrame({"user": data.inputs[0], "item": data.inputs[1], "rating": data.labels})
    table.loc[:19, "user"] = 100 + np.arange(20)  # each has one entry
    table.to_csv(tmp_path / "ratings.csv", index=False)
    fitted = fit_file(tmp_path / "ratings.csv", Reading(label_range=(1, 5)), Plan(rank=2))
    assert fitted.answer["informed"]
    assert fitted.answer["pac_bayes"] < fitted.answer["constant_risk"]
    assert len(fitted.preparation.layout.features[0].categories) > 50


def with_passing_users(seed, entries, **options):
    """Half of the entries are by users who never return."""
    rng = np.random.default_rng(seed)
    users = np.where(rng.random(entries) < 0.5, *rng.integers([[50], [2**60]], size=(2, entries)))
    values = 1.0 + 4 * (users % 2)
    options |= {"prior_mean": 3.0, "label_range": (1, 5)}
    return with_ids(users, rng.integers(5, size=entries), values, **options)


def test_one_draw_is_certified_on_the_line_that_new_ids_get():
    problem = with_passing_users(0, 4000)
    posterior = bp.tune(problem, "vb-cavi", informed=0.5, lams=[1.0], prior_variances=[1.0])
    test = with_passing_users(1, 4000, ids=posterior.problem.ids)
    risks = np.array(
        [
            [bp.certify(draw).risk, draw.mean_risk(test, certified=True).value]
            for draw in map(posterior.draw, range(12))
        ]
    )
    assert np.ptp(risks[:, 1]) > 0.06  # that one line matters
    # Four deviations of the difference, for losses whose own is below 0.3.
    assert risks[:, 0] == pytest.approx(risks[:, 1], abs=0.03)


def test_neither_a_vote_of_particles_nor_fresh_draws_is_certified_on_untested_new_ids():
    lone = np.arange(20)
    problem = with_ids(lone, lone, lone % 2, loss="hinge", prior_variance=1.0, lam=1.0)
    theta = problem.prior.sample(1, 0)
    log_weights = -problem.lam * problem.risk(theta)
    particle = bp.Particles(
        problem, theta, log_weights, log_z=log_weights[0], kl_status="certified"
    )
    with pytest.raises(NoBound, match="single entry"):
        bp.certify(particle, "vote")
    law = bp.Gaussian(problem, np.zeros(problem.dimension), 1.0)
    with pytest.raises(NoBound, match="single entry"):
        bp.certify(bp.extend.FreshDraws(law, 1, seed=0))


def test_one_draw_has_no_bound_if_no_entry_tests_the_line_for_new_ids(tmp_path):
    problem = with_passing_users(0, 200, lam=1.0)
    posterior = bp.fit(problem, "vb-cavi")
    other = with_passing_users(1, 200, lam=1.0, ids=problem.ids)
    with pytest.raises(NoBound, match="single entry"):
        bp.certify(posterior.draw())
    with pytest.raises(NoBound, match="single entry"):
        bp.fit_in_stages(problem, "vb-cavi")
    with pytest.raises(NoBound, match="single entry"):
        bp.certify(bp.fit(problem, "smc", particles=2, stages=2))
    assert bp.certify(posterior).value <= 1
    assert bp.certify(posterior.draw(), "holdout", test=other).value < 1
    assert bp.certify(bp.fit(other, "vb-cavi").draw()).value < 1

    users, items = problem.examples()[0]
    table = pd.DataFrame({"user": users, "item": items, "rating": 1 + np.arange(200) % 5})
    table.to_csv(tmp_path / "ratings.csv", index=False)
    for informed in (False, True):
        plan = Plan(rank=1, lam=1.0, deploy="draw", informed=informed)
        answer = fit_file(tmp_path / "ratings.csv", Reading(label_range=(1, 5)), plan).answer
        assert (answer["certificate"] is not None) == informed
