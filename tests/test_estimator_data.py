"""What the estimators make of a user's data, and what their pickles keep of it."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

import bench_pacvb as bp

RELEASED = Path(__file__).parent / "formats/1/estimators"


@pytest.fixture
def clinic(rng):
    frame = pd.DataFrame(
        {
            "dose": rng.normal(50, 9, 300),
            "ward": pd.Categorical(rng.choice(["east", "west", "north"], 300)),
            "smokes": pd.array(rng.random(300) < 0.5, dtype="boolean"),
            "note": [f"private note {row}" if row < 30 else "seen" for row in range(300)],
        }
    )
    labels = np.where(frame["dose"] + 20 * (frame["ward"] == "west") > 55, "ill", "well")
    frame.loc[::25, ["dose", "ward", "smokes"]] = None
    return frame, labels


def test_text_categories_and_gaps_are_prepared(clinic):
    frame, labels = clinic
    model = bp.GibbsClassifier().fit(frame, labels)
    names = ["dose", "ward=east", "ward=north", "ward=west", "smokes", "note=seen"]
    assert list(model.coef_names_) == names
    assert list(model.posterior_.summary().index) == ["intercept", *names]
    assert model.score(frame, labels) > 0.88
    np.testing.assert_array_equal(
        model.predictor_.predict(frame.iloc[:, ::-1]), model.predict(frame)
    )
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict(frame.to_numpy()), model.predict(frame))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


def test_a_transformer_gets_the_users_own_columns(rng):
    texts = [f"{rng.choice(['good', 'poor'])} item {row}" for row in range(120)]
    frame, labels = pd.DataFrame({"text": texts}), ["good" in text for text in texts]
    words = make_column_transformer((CountVectorizer(min_df=5), "text"))
    model = bp.GibbsClassifier(transformer=words, lam=60).fit(frame, labels)
    assert model.score(frame, labels) == 1
    assert "countvectorizer__good" in model.coef_names_
    assert not hasattr(words, "transformers_")


def test_masked_cells_are_missing_and_sparse_ones_are_zero(rng):
    X, mask = rng.normal(size=(100, 2)).clip(0), rng.random((100, 2)) < 0.1
    y, model = X[:, 0] > 0.3, bp.GibbsClassifier(lam=50)
    masked, gaps = np.ma.array(np.where(mask, -999, X), mask=mask), np.where(mask, np.nan, X)
    for given, meant in [(masked, gaps), (sparse.csr_array(X), X)]:
        scores = [model.fit(each, y).decision_function(each) for each in (given, meant)]
        np.testing.assert_array_equal(*scores)
    with pytest.raises(ValueError, match="masked"):
        model.fit(X, np.ma.array(y, mask=mask[:, 0]))
    with pytest.raises(ValueError, match="nothing is imputed"):
        model.set_params(prior_fraction=0).fit(X, y).predict(masked)


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_regression_finds_least_squares_in_any_units(unit, rng):
    X = rng.normal(3, 1, size=(400, 3))
    y = X @ [1, -2, 0.5] + 40 + 0.3 * rng.normal(size=400)
    model, truth = bp.GibbsRegressor().fit(unit * X, y), LinearRegression().fit(unit * X, y)
    np.testing.assert_allclose(model.coef_, truth.coef_, rtol=0.005)
    assert model.intercept_ == pytest.approx(truth.intercept_, rel=1e-3)
    np.testing.assert_allclose(model.posterior_.summary()["mean"][1:], model.coef_)
    assert "label_range" in model.why_no_certificate_
    bounded = bp.GibbsRegressor(label_range=(25, 50)).fit(unit * X, y)
    assert bounded.score(unit * X, y) > 0.975
    assert bounded.certificate_.value < 0.05
    np.testing.assert_allclose(
        unit * X @ bounded.coef_ + bounded.intercept_, bounded.predict(unit * X)
    )


@pytest.mark.parametrize("deploy", ["draw", "mean"])
@pytest.mark.parametrize("kind", [bp.GibbsClassifier, bp.GibbsRanker])
def test_coefficients_give_the_deployed_score(kind, deploy, rng):
    X = rng.lognormal(size=(150, 4), sigma=2) * [1, 1e3, 1e-3, 1]
    model = kind(deploy=deploy, lam=50, transformer=SelectKBest(k=3)).fit(X, X[:, 1] > 900)
    chosen = X[:, [int(name[1:]) for name in model.coef_names_]]
    scores = (chosen @ model.coef_.T + model.intercept_)[:, 0]
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-9)


def test_probabilities_are_near_the_true_ones(rng):
    X = rng.normal(size=(4000, 3))
    truth = expit(X @ [1.5, -1, 0] - 0.5)
    y = rng.random(4000) < truth
    model = bp.GibbsClassifier().fit(X[:1000], y[:1000])
    shares = model.predict_proba(X[1000:])
    assert log_loss(y[1000:], shares) < log_loss(y[1000:], truth[1000:]) + 0.02
    np.testing.assert_array_equal(shares[:, 1] >= 0.5, model.predict(X[1000:]))


@pytest.mark.parametrize(
    "model",
    [
        bp.GibbsClassifier(lam=50),
        bp.GibbsRanker(lam=50, deploy="mean"),
        bp.GibbsRegressor(label_range=(0, 1), prior="sparse", lam=50),
    ],
    ids=["classifier", "ranker", "regressor"],
)
def test_a_pickle_holds_no_row_and_still_predicts_and_samples(model, clinic):
    frame, y = clinic[0], (clinic[1] == "ill") * 1
    groups = [f"patient {row // 2}" for row in range(300)] if model.deploy == "draw" else None
    small = len(pickle.dumps(model.fit(frame[:100], y[:100], groups and groups[:100])))
    pickled = pickle.dumps(model.fit(frame, y, groups))
    assert len(pickled) < small + 200
    assert b"private note" not in pickled
    assert b"patient" not in pickled
    assert b"bench_pacvb." not in pickled  # so no move of a private module can break it
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert loaded.certificate_ == model.certificate_
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    before, after = model.posterior_, loaded.posterior_
    np.testing.assert_array_equal(after.predict(frame), before.predict(frame))
    np.testing.assert_allclose(after.sample(3, seed=1), before.sample(3, seed=1))
    assert (after.kl, after.risk, after.alarms) == (before.kl, before.risk, before.alarms)
    assert (after.trials, loaded.predictor_.risk) == (before.trials, model.predictor_.risk)
    assert vars(loaded).get("class_certificates_") == vars(model).get("class_certificates_")
    np.testing.assert_array_equal(after.problem.prior.sample(2), before.problem.prior.sample(2))
    assert b"patient" not in pickle.dumps(model.predictor_)
    for posterior in (
        after,
        pickle.loads(pickle.dumps(model.predictor_)),
        loaded.predictor_,
        after.draw(5),
    ):
        with pytest.raises(ValueError, match="No bound applies"):
            bp.certify(posterior)


def test_a_posterior_is_saved_with_its_preparation(clinic, tmp_path):
    frame, y = clinic
    numbers = frame.select_dtypes("number").to_numpy(dtype=float)
    for X in (frame, numbers):
        model = bp.GibbsClassifier(lam=50).fit(X, y)
        for posterior in (model.posterior_, model.predictor_):
            bp.save(posterior, tmp_path / "model.npz")
            loaded = bp.load(tmp_path / "model.npz")
            np.testing.assert_allclose(loaded.decision_function(X), posterior.decision_function(X))
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    model = bp.GibbsClassifier(lam=50, transformer=SimpleImputer()).fit(numbers, y)
    with pytest.raises(ValueError, match="joblib"):
        bp.save(model.posterior_, tmp_path / "model.npz")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_estimators_that_the_first_release_pickled_predict_as_they_did():
    expected = json.loads((RELEASED / "expected.json").read_text())
    for name, model in joblib.load(RELEASED / "models.joblib").items():
        for each in (model, pickle.loads(pickle.dumps(model))):
            assert each.predict(expected["inputs"]).tolist() == pytest.approx(
                expected[name]["predict"]
            )
            assert each.certificate_.value == expected[name]["certificate"]
            assert each.coef_.size == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"deploy": "vote"}, "deploy 'vote'"),
        ({"prior_fraction": 1}, "prior_fraction"),
        ({"holdout_fraction": 0}, "holdout_fraction"),
        ({"prior_fraction": 0, "transformer": SelectKBest(k=1)}, "raise prior_fraction"),
        ({"class_weight": {"absent": 2}}, "class_weight"),
        ({"lam": -1}, "lam"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bp.GibbsClassifier(**arguments).fit(np.arange(20.0)[:, None], np.arange(20) % 2)
