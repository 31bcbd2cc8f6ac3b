"""An estimator's certificate is about what it deploys, and is withheld where it would be false."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from scipy import sparse
from scipy.stats import beta, multivariate_normal, norm
from sklearn import preprocessing as steps
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, cross_validate
from sklearn.pipeline import make_pipeline, make_union

import bench_pacvb as bp
from bench_pacvb.data.splits import split_rows

#: The split of an estimator whose random_state is 0.
SEED = int(np.random.RandomState(0).randint(2**31))


def quick(**arguments):
    return bp.GibbsClassifier(**{"lam": 50} | arguments)


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(200, 3))
    return X, np.where(X[:, 0] + 0.3 * rng.normal(size=200) > 0, "ill", "well")


def test_the_certificate_counts_the_errors_of_predict(rows):
    X, y = rows
    model = bp.GibbsClassifier().fit(X, y)
    certified = split_rows(200, SEED, 0, 0.5).train
    wrong = (model.predict(X) != y)[certified]
    bound, theta, prior = model.certificate_, model.predictor_.theta, model.posterior_.problem.prior
    fitted = multivariate_normal(model.posterior_.mean, model.posterior_.covariance)
    log_ratio = fitted.logpdf(theta) - norm(prior.mean, prior.variance**0.5).logpdf(theta).sum()
    # Two bounds, the first draw and four priors share ε. N = t = 100.
    exponent = wrong.mean() + (max(log_ratio, 0) + np.log(2 * 2 * 4 / 0.05)) / 100
    assert bound.value == pytest.approx(np.expm1(-exponent) / np.expm1(-1))
    assert (model.certificate_.n, model.certificate_.risk) == (100, pytest.approx(wrong.mean()))
    for label, bound in model.class_certificates_.items():
        assert bound.risk == pytest.approx(wrong[y[certified] == label].mean())
    assert list(model.class_certificates_) == ["ill", "well"]
    assert model.posterior_.draw(seed=0).number == 2


def test_the_mean_gets_the_binomial_bound_of_rows_that_it_never_saw(rows):
    X, y = rows
    assert quick(deploy="mean", prior_fraction=0).fit(X, y).certificate_.n == 60
    model, held = quick(deploy="mean").fit(X, y), split_rows(200, SEED, 0.3, 0).test
    errors = (model.predict(X) != y)[held].sum()
    assert model.certificate_.value == pytest.approx(beta.ppf(0.95, errors + 1, 60 - errors))
    X[held], y[held] = 7 * X[held][::-1], "ill"
    np.testing.assert_array_equal(quick(deploy="mean").fit(X, y).coef_, model.coef_)
    with pytest.raises(ValueError, match="prepared on the rows of the fit"):
        bp.certify(model.posterior_)


@pytest.mark.parametrize("kind", [bp.GibbsClassifier, bp.GibbsRanker, bp.GibbsRegressor])
def test_the_prior_does_not_depend_on_the_certified_rows(kind, rows, rng):
    X, y = rows[0], (rows[1] == "ill") * 1.0
    options = {"label_range": (0, 1)} if kind is bp.GibbsRegressor else {}
    certified, fits = split_rows(200, SEED, 0, 0.5).train, []
    for _ in range(2):
        posterior = kind(lam=50, transformer=PCA(2), **options).fit(X, y).posterior_
        variances = [trial.prior_variance for trial in posterior.trials]
        fits.append([*posterior.units.at(posterior.problem.prior.mean), *variances])
        X[certified], y[certified] = rng.normal(5, 3, (100, 3)), rng.integers(2, size=100)
    assert fits[0] == fits[1]


def test_certificates_cover_the_true_risk_of_the_deployed_predictor(rng):
    """With y = sign(x₁), that risk is an integral over x₁."""
    grid = norm.ppf((np.arange(2000) + 0.5) / 2000)
    misses = []
    for seed in range(40):
        X = rng.normal(size=(120, 4))
        model = quick(eps=0.2, random_state=seed).fit(X, X[:, 0] > 0)
        (first, *others), shift = model.coef_[0], model.intercept_[0]
        risk = norm.cdf(-np.sign(grid) * (first * grid + shift) / np.linalg.norm(others)).mean()
        misses.append(risk > model.certificate_.value)
        assert model.certificate_.value < risk + 0.25
    assert np.mean(misses) <= 0.2


def test_features_selected_on_noise_get_no_false_certificate(rng):
    X, y = rng.normal(size=(200, 2000)), rng.integers(2, size=200)
    behind = make_pipeline(SelectKBest(k=30), quick()).fit(X, y)[-1]
    assert behind.certificate_ is None
    assert behind.class_certificates_ == {}
    assert "'selectkbest' (SelectKBest)" in behind.why_no_certificate_
    for posterior in (behind.posterior_, behind.predictor_, behind.posterior_.draw(1)):
        with pytest.raises(ValueError, match="selectkbest"):
            bp.certify(posterior)
    assert quick(transformer=SelectKBest(k=30)).fit(X, y).certificate_.value > 0.5


class Doubled(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


def scaled_columns(other):
    return make_column_transformer((steps.RobustScaler(), [0]), remainder=other)


@pytest.mark.parametrize(
    ("before", "options", "learner"),
    [
        (
            [steps.PolynomialFeatures(), Doubled(), steps.Normalizer(), steps.MinMaxScaler()],
            {},
            None,
        ),
        ([FrozenEstimator(PCA(2).fit(np.eye(3))), "passthrough"], {}, None),
        ([scaled_columns("passthrough"), steps.StandardScaler()], {"deploy": "mean"}, None),
        ([steps.StandardScaler(), steps.PolynomialFeatures()], {}, "StandardScaler"),
        ([steps.StandardScaler()], {"prior_fraction": 0}, "StandardScaler"),
        ([steps.StandardScaler()], {"transformer": PCA(2)}, "StandardScaler"),
        ([steps.MinMaxScaler(clip=True)], {}, "MinMaxScaler"),
        ([scaled_columns(SimpleImputer())], {}, "SimpleImputer"),
        ([make_union(Doubled(), make_pipeline(PCA(1)))], {"deploy": "mean"}, "PCA"),
    ],
)
def test_a_pipeline_keeps_the_certificate_unless_a_step_learned(before, options, learner, rows):
    model = make_pipeline(*before, quick(**options)).fit(*rows)[-1]
    assert (model.certificate_ is None) == (learner is not None)
    assert learner is None or f"({learner})" in model.why_no_certificate_


def test_a_scaler_cancels_even_on_a_column_that_the_prior_rows_find_constant(rows):
    X, y = rows
    X[split_rows(200, SEED, 0, 0.5).prior, 1] = 3.0
    alone, behind = quick().fit(X, y), make_pipeline(steps.StandardScaler(), quick()).fit(X, y)
    np.testing.assert_allclose(behind.decision_function(X), alone.decision_function(X), atol=1e-6)
    assert behind[-1].certificate_.value == pytest.approx(alone.certificate_.value)


def test_a_step_is_seen_through_a_search_and_so_is_a_wrapper_that_selects(rows):
    search = make_pipeline(PCA(2), GridSearchCV(quick(), {"lam": [9]}, cv=2)).fit(*rows)[-1]
    assert "PCA" in search.best_estimator_.why_no_certificate_
    assert "RFE" in RFE(quick(), n_features_to_select=2).fit(*rows).estimator_.why_no_certificate_


@pytest.mark.parametrize(
    ("deploy", "grid", "shares"),
    [
        ("draw", {"m__lam": [20, 50, 90]}, 16),
        ("draw", {"m__lam": [20, 50], "m__loss": ["hinge", "zero-one"]}, 32),
        ("mean", {"m__lam": [20, 50, 90]}, 3),
    ],
)
def test_an_outside_search_is_paid_for(deploy, grid, shares, rows):
    pipeline = sklearn.pipeline.Pipeline([("m", quick(deploy=deploy))])
    bound = GridSearchCV(pipeline, grid, cv=2).fit(*rows).best_estimator_[-1].certificate_
    assert bound.spent["the bound itself"] == pytest.approx(0.05 / shares)
    assert sum(bound.spent.values()) == pytest.approx(0.05) == bound.eps


def test_a_random_search_is_paid_for(rows):
    search = RandomizedSearchCV(quick(), {"prior_variance": beta(2, 2)}, n_iter=3, cv=2)
    spent = search.fit(*rows).best_estimator_.certificate_.spent
    assert spent["the bound itself"] == pytest.approx(0.05 / 16 / 3)


def test_folds_and_the_last_fit_share_no_noise(rows):
    def noise(model):
        return model.posterior_.fitted.as_normal().to_white(model.predictor_.theta)

    models = [*cross_validate(quick(), *rows, cv=2, return_estimator=True)["estimator"]]
    first, second, last, again = map(noise, [*models, quick().fit(*rows), quick().fit(*rows)])
    assert min(np.abs(a - b).max() for a, b in [(first, second), (first, last)]) > 0.1
    np.testing.assert_array_equal(last, again)


def test_an_estimated_bound_is_no_certificate(rows):
    @bp.register_backend("unvouched")
    @dataclass(frozen=True)
    class Unvouched(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return bp.Particles(problem, problem.prior.sample(9, seed), np.zeros(9), log_z=-50.0)

    model = quick(backend="unvouched").fit(*rows)
    assert model.certificate_ is None
    assert "only estimates" in model.why_no_certificate_
    assert quick(backend="unvouched", deploy="mean").fit(*rows).certificate_.bound == "holdout"


@pytest.fixture
def patients(rng):
    """Each has a coin for a label, so no predictor errs less than half the time on a new one."""
    ids = np.repeat(np.arange(30), 20)
    return rng.normal(size=(30, 20))[ids], rng.integers(2, size=30)[ids], ids


@pytest.mark.parametrize("told_by", ["groups", "identifier", "copies", "sparse copies"])
def test_rows_of_one_patient_count_once(told_by, patients, rng):
    X, y, ids = patients
    if "copies" not in told_by:
        X = X + 0.01 * rng.normal(size=X.shape)
    if told_by == "identifier":
        X = pd.DataFrame(X).rename(columns=str).assign(patient_id=ids)
    X = sparse.csr_array(X) if "sparse" in told_by else X
    model = quick().fit(X, y, groups=ids if told_by == "groups" else None)
    assert model.certificate_.n == 15
    assert model.certificate_.value > 0.5
    assert model.coef_.shape == (1, 20)


def test_a_ranker_ranks_within_given_groups_and_counts_copies_once(patients, rows):
    assert bp.GibbsRanker(lam=9).fit(*patients[:2]).certificate_.n <= 7
    assert bp.GibbsRanker(lam=9).fit(*rows, groups=np.arange(200) // 20).certificate_.n == 5


def test_a_holdout_bound_refuses_the_patients_of_the_fit(patients):
    X, y, ids = patients
    model = quick().fit(X[200:], y[200:], groups=ids[200:])
    assert model.holdout_certificate(X[:200], y[:200], ids[:200]).n == 10
    with pytest.raises(ValueError, match="shares 1 of its 11 groups"):
        model.holdout_certificate(X[:220], y[:220], ids[:220])


def test_groups_are_routed(patients):
    X, y, ids = patients
    X = X + np.arange(600)[:, None] * 1e-6
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(steps.StandardScaler(), quick().set_fit_request(groups=True))
        search = GridSearchCV(pipeline, {"gibbsclassifier__lam": [9]}, cv=GroupKFold(2))
        assert search.fit(X, y, groups=ids).best_estimator_[-1].certificate_.n == 15


def test_rows_in_the_order_of_a_date_get_no_certificate_unless_declared_independent(rows):
    frame = pd.DataFrame({"x": rows[0][:, 0], "seen": pd.date_range("2020-01-01", periods=200)})
    assert "'seen'" in quick().fit(frame, rows[1]).why_no_certificate_
    assert quick().fit(frame, rows[1], groups=range(200)).certificate_.n == 100


def test_class_weights_find_a_rare_class(rng):
    y = rng.random(4000) < 0.04
    X = rng.normal(size=(4000, 2)) + y[:, None] * [1.5, 0]
    plain, weighted = (bp.GibbsClassifier(class_weight=w).fit(X, y) for w in (None, "balanced"))
    assert plain.class_certificates_[True].value > 0.7
    # The best balanced rule errs Φ(−0.75) = 0.23 on each class.
    assert all(0.23 < bound.value < 0.5 for bound in weighted.class_certificates_.values())


def test_holdout_bounds_see_rows_as_the_fit_did(rng):
    X = rng.normal(size=(900, 2)) * [0.01, 50] + 100
    y = X[:, 0] + 0.003 * rng.normal(size=900) > 100
    model, inputs = quick().fit(X[:400], y[:400]), np.column_stack([np.ones(900), X])
    test = bp.problem("classification", inputs[400:], y[400:])
    direct = model.holdout_certificate(X[400:], y[400:])
    assert direct.risk == pytest.approx(1 - model.score(X[400:], y[400:]))
    assert direct == bp.certify(model.predictor_, "holdout", test=test)
    assert bp.certify(model.posterior_, "holdout", test=test).value < 0.17
    with pytest.raises(ValueError, match="other examples"):
        bp.certify(model.posterior_, "holdout", test=bp.problem("classification", inputs, y))
    with pytest.raises(ValueError, match="other examples"):
        model.holdout_certificate(X, y)


def test_a_scaler_does_not_hide_the_patients(rng):
    patient = np.repeat(np.arange(40), 10)
    X = pd.DataFrame(rng.normal(size=(40, 30))[patient] + rng.normal(0, 0.1, (400, 30)))
    X = X.add_prefix("test ").assign(patient_id=patient)
    model = make_pipeline(steps.StandardScaler(), bp.GibbsClassifier(lam=20))
    certificate = model.fit(X, (rng.random(40) < 0.5)[patient])[-1].certificate_
    assert certificate.n == 20
    assert certificate.value > 0.5


def test_a_wrappers_parallel_worker_cannot_see_the_pipeline_and_certifies_nothing(rng):
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    voting = VotingClassifier([("gibbs", bp.GibbsClassifier(lam=30))], n_jobs=2)
    with parallel_config("threading"):
        make_pipeline(SelectKBest(k=5), voting).fit(X, y)
        folds = cross_validate(
            bp.GibbsClassifier(lam=30), X[:, :3], y, cv=2, n_jobs=2, return_estimator=True
        )
    assert "parallel worker" in voting.estimators_[0].why_no_certificate_
    assert all(each.certificate_ is not None for each in folds["estimator"])


def test_date_order_counts_in_an_index_and_beside_groups(rng):
    days, X = pd.date_range("2024-01-01", periods=100), pd.DataFrame({"x": rng.normal(size=100)})
    for frame, groups in [(X.set_axis(days), None), (X.assign(day=days), np.arange(100) % 40)]:
        model = bp.GibbsClassifier(lam=20).fit(frame, X["x"] > 0, groups=groups)
        assert "in the order of" in model.why_no_certificate_
