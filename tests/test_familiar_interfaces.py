"""The scikit-learn estimators, and the functions of the R package PACVB."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import bench_pacvb as bp
from bench_pacvb.references import design
from bench_pacvb.runner.timing import timed

ESTIMATORS = [bp.GibbsClassifier, bp.GibbsRanker, bp.GibbsRegressor]


class OnTwoClasses(bp.GibbsClassifier):
    """More classes would compile a fit for each shape of data that the checks try."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


# The ranker would search for λ by the classifier's code, in each of the checks' many fits.
@pytest.mark.parametrize(
    "estimator", [OnTwoClasses(), bp.GibbsRanker(lam=30), bp.GibbsRegressor()], ids=repr
)
def test_scikit_learn_accepts_them_and_vb_compiles_nothing(estimator):
    with timed() as timing:
        results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    assert timing.compilations == timing.cache_hits == 0


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_they_work_in_a_pipeline_under_a_grid_search(kind, rng):
    X = rng.normal(size=(300, 2))
    radii = np.minimum((X**2).sum(axis=1), 12)
    is_regressor = kind is bp.GibbsRegressor
    y = radii if is_regressor else np.where(radii > 1.4, "out", "in")
    model = kind(prior_fraction=0.1, **{"label_range": (0, 12)} if is_regressor else {})
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), model)
    grid = {f"{kind.__name__.lower()}__lam": [0.01, "cv"]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert list(search.best_params_.values()) == ["cv"]
    assert search.best_score_ > 0.9
    certificate = search.best_estimator_[-1].certificate_
    assert certificate.status == "certified"
    assert certificate.n <= 270


def test_an_estimator_with_no_prior_rows_fits_what_its_backend_does():
    X, y = design("plane")
    with_ones = np.column_stack([np.ones(len(X)), X])
    direct = bp.certify(bp.fit(bp.problem("classification", with_ones, y), "vb-full")).value
    plain = bp.GibbsClassifier(prior_fraction=0, lam=len(y))
    assert bp.certify(plain.fit(X, y).posterior_).value == pytest.approx(direct)
    sampled = plain.set_params(backend="smc", settings={"particles": 256}).fit(X, y)
    assert sampled.posterior_.diagnostics["particles"] == 256
    assert bp.certify(sampled.posterior_).value == pytest.approx(direct, abs=0.01)
    assert sampled.certificate_.about == "the true risk of this predictor"
    loaded = pickle.loads(pickle.dumps(sampled)).posterior_
    np.testing.assert_allclose(loaded.predict_proba(X), sampled.posterior_.predict_proba(X))


BREAST = [-0.4597, 2.0637, 2.2609, 2.0651, 1.2023, 0.5371, 2.7489, 0.8304, 0.7989, 0.8667]


@pytest.mark.parametrize(
    ("function", "data", "m", "s"),
    [(bp.gd_hinge, "breast", BREAST, 0.283), (bp.gd_hinge_auc, "plane", [1.3404, -1.5898], -1.62)],
)
def test_pacvb_is_matched(function, data, m, s):
    """The values are PACVB 1.1's after 20,000 iterations."""
    X, y = design(data)
    for start in (None, np.ones(len(m) + 1)):
        result = function(X, y, 45, start)
        np.testing.assert_allclose([*result.m, result.s], [*m, s], atol=0.01)
    kind = "classification" if function is bp.gd_hinge else "ranking"
    same = bp.Gaussian(bp.problem(kind, X, y, prior_variance=10), result.m, np.exp(2 * result.s))
    assert result.bound == pytest.approx(bp.certify(same).value)
    assert function(X, y, 45, eps=0.01).bound > result.bound


def test_pacvb_batches_families_and_iterations():
    X, y = design("plane")
    for family in ("F0", "F1"):
        whole, batched = (bp.gd_hinge(X, y, 45, B=size, family=family) for size in (0, 32))
        np.testing.assert_allclose([*batched.m, batched.s], [*whole.m, whole.s], rtol=0.05)
        assert (whole.s == pytest.approx(-np.log(len(y)))) == (family == "F0")
    assert np.abs(bp.gd_hinge(X, y, 45, [9, 9], K=1).m - whole.m).max() > 1
    with pytest.raises(ValueError, match="theta must have 2 values"):
        bp.gd_hinge(X, y, 45, [1])
