"""The kernel model, against scikit-learn and a Gaussian process's closed forms."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

import bench_pacvb as bp
from bench_pacvb.bounds.certificate import NoBound
from bench_pacvb.core.backend import configure
from bench_pacvb.models.centres import FEWEST_ROWS, _clusters
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import Suite

RNG = np.random.default_rng(0)
X, NEW, OTHER = (RNG.normal(size=(rows, 2)) for rows in (300, 100, 60))
CENTRES = RNG.normal(size=(12, 2))


def ring(inputs):
    return np.hypot(*inputs.T) < 1.2


def on_ring(name="classification", inputs=X, **options):
    options = {"model": bp.Kernel(CENTRES, gamma=0.5)} | options
    return bp.problem(name, inputs, ring(inputs), **options)


def nystroem(inputs):
    """scikit-learn shuffles its centres."""
    theirs = Nystroem(gamma=0.5, n_components=len(CENTRES), random_state=0).fit(CENTRES)
    return theirs.transform(inputs)[:, theirs.component_indices_.argsort()]


@pytest.mark.parametrize("name", ["classification", "ranking"])
@pytest.mark.parametrize("loss", ["zero-one", "hinge"])
def test_it_is_the_linear_problem_on_nystroem_features(name, loss):
    problem = on_ring(name, loss=loss, prior_variance=0.1)
    plain = bp.problem(name, nystroem(X), ring(X), loss=loss, prior_variance=0.1, input_norm=1)
    ours, theirs = bp.fit(problem, "vb-full"), bp.fit(plain, "vb-full")
    for bound in ("kl", "hinge"):
        assert bp.certify(ours, bound).value == pytest.approx(bp.certify(theirs, bound).value, 1e-3)
    same = bp.Gaussian(plain, ours.mean, ours.covariance)
    np.testing.assert_allclose(ours.decision_function(NEW), nystroem(NEW) @ ours.mean, atol=1e-8)
    tests = on_ring(name, NEW), bp.problem(name, nystroem(NEW), ring(NEW))
    scores = map(evaluation_of(problem).test_metrics, tests, (ours, same))
    assert next(scores) == pytest.approx(next(scores))
    np.testing.assert_allclose(
        ours.positive_share(NEW), same.positive_share(nystroem(NEW)), 0, 1e-8
    )
    refusals = [[configure(b, {}).refusal(p) for b in bp.backends()] for p in (problem, plain)]
    assert refusals[0] == refusals[1]


@pytest.mark.parametrize("intercept", [False, True])
def test_with_every_row_a_centre_it_is_the_gaussian_process(intercept):
    inputs, labels, noise = X[:40], np.sin(X[:40, 0]) + 1, 0.1
    model = bp.Kernel(np.vstack([inputs, inputs]), gamma=0.5, intercept=intercept)  # singular
    problem = bp.problem("regression", inputs, labels, model=model, lam=40 / (2 * noise))
    covariance = RBF(1.0) + 1.0 if intercept else RBF(1.0)
    process = GaussianProcessRegressor(covariance, alpha=noise, optimizer=None).fit(inputs, labels)
    posterior = bp.fit(problem, "exact")
    log_z = process.log_marginal_likelihood_value_ + 20 * np.log(2 * np.pi * noise)
    assert -posterior.free_energy == pytest.approx(log_z, abs=1e-5)
    np.testing.assert_allclose(posterior.predict(NEW), process.predict(NEW), atol=1e-3)


@pytest.mark.parametrize(
    ("columns", "gamma"), list(itertools.product([1, 3], [1e-9, 0.05, 3, 1e6]))
)
def test_features_give_the_kernel_however_singular_it_is(columns, gamma):
    centres = np.random.default_rng(columns).normal(size=(80, columns))
    kernel, shifted = bp.Kernel(centres, gamma), bp.Kernel(centres + 1e6, gamma)
    features = kernel.features(centres)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(centres, gamma=gamma), atol=1e-6)
    far = shifted.features(centres + 1e6)
    np.testing.assert_allclose(far @ far.T, features @ features.T, atol=1e-6)
    assert (
        np.linalg.norm(kernel.features(np.vstack([centres, 1e99 * centres])), axis=1).max()
        <= 1 + 1e-15
    )
    np.testing.assert_array_equal(bp.Kernel(**kernel.settings()).features(centres), features)


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 60, 400])
def test_no_learned_centre_is_a_row_however_few_or_repeated_they_are(rows):
    inputs = np.random.default_rng(rows).standard_t(3, size=(rows, 4))
    centres = bp.Kernel(30, gamma=1).learned_from(np.repeat(inputs, 5, axis=0)).centres
    assert centres.shape == (30, 4)
    assert np.abs(centres[:, None] - inputs).max(axis=2).min() > 1e-3
    clusters = _clusters(inputs, 30)
    assert min(map(len, clusters)) >= min(rows, FEWEST_ROWS)
    np.testing.assert_array_equal(np.sort(np.vstack(clusters), axis=0), np.sort(inputs, axis=0))


def test_with_no_prior_rows_the_centres_owe_nothing_to_the_examples():
    first, second = (on_ring(inputs=each, model=bp.Kernel(20)) for each in (X, NEW))
    np.testing.assert_array_equal(first.model.centres, second.model.centres)
    assert (first.model.gamma, first.dimension) == (0.25, 21)
    assert bp.certify(bp.fit(first, "vb-full")).value < 0.3


@pytest.mark.parametrize("model", [bp.Kernel(X[:5]), bp.Kernel(9).learned_from(X[100:200])])
def test_centres_from_the_certified_rows_leave_only_the_holdout_bound(model):
    posterior = bp.fit(on_ring(model=model), "vb-full")
    for subject in (posterior, posterior.draw(0)):
        with pytest.raises(NoBound, match="these very examples"):
            bp.certify(subject)
    with pytest.raises(NoBound, match="these very examples"):
        bp.tune(posterior.problem, "vb-full", informed=0.3)
    assert bp.certify(posterior, "holdout", test=on_ring(inputs=NEW, model=model)).value < 0.5


@pytest.mark.parametrize("model", [bp.Kernel(NEW[:12]), bp.Kernel(12).learned_from(NEW)])
def test_centres_from_the_test_rows_void_the_holdout_bound(model):
    posterior = bp.fit(on_ring(model=model), "vb-full")
    assert bp.certify(posterior).status == "certified"
    with pytest.raises(NoBound, match="these very examples"):
        bp.certify(posterior, "holdout", test=on_ring(inputs=NEW, model=model))


@pytest.mark.parametrize("deploy", ["draw", "mean"])
def test_an_estimator_finds_centres_that_came_from_its_unprepared_rows(deploy):
    def fitted(source):
        model = bp.Kernel(8).learned_from(source)
        return bp.GibbsClassifier(model=model, lam=100, deploy=deploy).fit(X, X[:, 0] > 0)

    assert fitted(OTHER).certificate_.status == "certified"
    refused = fitted(X)
    assert refused.certificate_ is None
    assert "these very examples" in refused.why_no_certificate_


def test_centres_that_discrete_rows_repeat_by_chance_are_certified():
    inputs, others = X.round(), OTHER.round()
    for model in (bp.Kernel(others[:10]), bp.Kernel(9).learned_from(others)):
        assert bp.certify(bp.fit(on_ring(inputs=inputs, model=model), "vb-diagonal")).value < 1


@pytest.mark.parametrize("is_share", [True, False])
def test_the_informing_rows_give_the_centres_and_gammas_are_paid_for(is_share):
    problem, teacher = (on_ring(inputs=each, model=bp.Kernel(8)) for each in (X, OTHER))
    grids = {"gammas": [1e-6, 0.5, 1e4], "lams": [100], "prior_variances": [0.1, 1]}
    posterior = bp.tune(problem, "vb-full", informed=0.2 if is_share else teacher, **grids)
    chosen = posterior.problem
    informing = X[~np.isin(X[:, 0], chosen.examples()[0][:, 0])] if is_share else OTHER
    assert len(informing) == 60
    expected = bp.Kernel(8, gamma=0.5).learned_from(informing)
    np.testing.assert_array_equal(chosen.model.features(NEW), expected.features(NEW))
    certificate = bp.certify(posterior, eps=0.06)
    assert certificate.spent["the bound itself"] == pytest.approx(0.01)
    assert certificate.value < 0.3
    with pytest.raises(ValueError, match="other examples"):
        bp.certify(posterior, "holdout", test=on_ring(inputs=informing, model=chosen.model))


def test_a_saved_draw_predicts_alike_and_holds_no_row(tmp_path):
    problem = on_ring(model=bp.Kernel(12).learned_from(OTHER))
    one = bp.fit(problem, "smc", effort=0.1).draw(seed=0)
    certificate = bp.certify(one)
    assert np.mean(one.predict(NEW) != ring(NEW)) < certificate.value < 0.35
    bp.save(one, tmp_path / "one.npz", certificate=certificate)
    loaded = bp.load(tmp_path / "one.npz")
    np.testing.assert_array_equal(loaded.decision_function(NEW), one.decision_function(NEW))
    with np.load(tmp_path / "one.npz") as archive:
        numbers = [each for each in archive.values() if each.dtype == float]
    assert not any(np.isin(each, np.vstack([X, OTHER])).any() for each in numbers)


def test_planted_labels_follow_the_kernel_scores():
    planted, theta = bp.plant(on_ring(lam=600), seed=1)
    inputs, signs = planted.examples()
    np.testing.assert_array_equal(inputs, X)
    flips = int((np.sign(nystroem(X) @ theta) != signs).sum())
    assert flips == round(300 * float(planted.risk(theta)))
    assert stats.binomtest(flips, 300, 1 / (1 + np.exp(2))).pvalue > 1e-3


def test_equal_rows_tie_in_a_ranking():
    inputs, theta = X.round(), np.arange(12.0) - 6
    problem = bp.problem("ranking", inputs, ring(X), model=bp.Kernel(CENTRES, gamma=0.5))
    auc = roc_auc_score(ring(X), (nystroem(inputs) @ theta).round(8))
    assert problem.risk(theta) == pytest.approx(1 - auc)


@pytest.mark.parametrize("kind", [bp.Kernel, type("Own", (bp.Kernel,), {})])
def test_many_classes_get_a_function_each(kind):
    labels, theta = np.digitize(np.hypot(*X.T), [0.8, 1.5]), RNG.normal(size=36)
    problem = bp.problem("classification", X, labels, model=kind(CENTRES, gamma=0.5))
    predicted = (nystroem(X) @ theta.reshape(3, 12).T).argmax(axis=1)
    assert problem.risk(theta) == pytest.approx(np.mean(predicted != labels))
    np.testing.assert_array_equal(bp.Gaussian(problem, theta, 1e-12).predict(X), predicted)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bp.Kernel(0), "centres must be a whole number"),
        (lambda: bp.Kernel(10**6), "at most 5,000 centres"),
        (lambda: bp.Kernel([1.0, 2.0]), "centres must be 2-dimensional"),
        (lambda: bp.Kernel(5, gamma=0), "gamma must be positive"),
        (lambda: on_ring(model=bp.Kernel(np.eye(3))), "centres have 3 columns, but X has 2"),
        (lambda: on_ring(inputs=X + 100, model="kernel", classes=[False, True]), "their reach"),
        (lambda: bp.Kernel(5).learned_from(1000 * X), "for standardised columns"),
        (lambda: bp.tune(on_ring(model="linear"), "vb-full", gammas=[1]), "is a bp.Kernel"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_features_too_large_for_the_memory_are_refused(monkeypatch):
    monkeypatch.setattr("bench_pacvb.models.kernel.memory_limit", lambda: 1000)
    with pytest.raises(ValueError, match="300 × 12 features would need"):
        on_ring()


def test_a_suite_varies_the_count_and_drops_a_truth_that_is_linear():
    model = {"name": "kernel", "centres": [3, 4]}
    cases = [
        {"problem": "classification", "data": "synthetic-linear", "data_options": {"features": 4}},
        {"problem": "regression", "data": "synthetic-regression", "data_options": {"features": 5}},
        {"problem": "ranking", "data": "glass"},
    ]
    suite = Suite(
        backends=["vb-full"], cases=[c | {"model": model} for c in cases], baselines=False
    )
    records = [run_cell(*cell) for cell in suite.cells()]
    assert [record.metrics["dimension"] for record in records] == [4, 5] * 3
    assert not any({"true_risk", "estimation_error"} & set(each.metrics) for each in records)
