"""Many classes and the further models, through `bench-pacvb fit` and the estimators."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV
from test_own_data import call

import bench_pacvb as bp
from bench_pacvb.data.splits import split_rows
from bench_pacvb.interfaces.files.answer import plain_answer

CLASSES = np.array(["=sum", "[bold]b", "猫"])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
THREE = CLASSES[(X @ [[1, -1, 0], [-1, -1, 1]] + 0.3 * RNG.normal(size=(300, 3))).argmax(axis=1)]
RING = np.hypot(*X.T) < 1.2


@pytest.fixture(autouse=True)
def short_monte_carlo_risks(monkeypatch):
    """The certificates pay for the fewer terms."""
    monkeypatch.setattr("bench_pacvb.problems.assembly.own_draws._MOST_TERMS", 10_000)


def written(folder, labels):
    table = pd.DataFrame({"u": 50 * X[:, 0] + 7, "v": X[:, 1], "label": labels})
    table[:200].to_csv(folder / "train.csv", index=False)
    table[200:].to_csv(folder / "test.csv", index=False)
    return folder / "train.csv", "--test", folder / "test.csv", "--save", folder / "m.npz", "--json"


def test_a_file_of_three_classes_is_fitted_and_its_confusion_is_that_of_the_saved_model(tmp_path):
    answer = json.loads(call("fit", *written(tmp_path, THREE), "--on-class", "猫", "--no-informed"))
    saved, out = bp.load(tmp_path / "m.npz"), tmp_path / "predictions.csv"
    for _ in range(2):  # it knows its own file again
        call("predict", tmp_path / "m.npz", tmp_path / "test.csv", "--out", out)
    table = pd.read_csv(out)
    counts = confusion_matrix(THREE[200:], table["prediction"].str.lstrip("'"), labels=CLASSES)
    assert answer["confusion"] == counts.tolist()
    assert 1 - counts.trace() / 100 < answer["certificate"] < 0.3
    assert 1 - counts[2, 2] / counts[2].sum() < answer["on_class"]["certificate"] < 0.4
    assert table["vote_share"].between(0.3, 1).all()
    assert plain_answer(answer).splitlines()[-2].split() == ["'[bold]b'", *map(str, counts[1])]
    assert saved.summary().index[-1] == "猫: v"


def test_fit_takes_a_model_with_settings_and_predict_repeats_its_test_error(tmp_path):
    files = written(tmp_path, RING)
    answer = json.loads(call("fit", *files, "--model", "kernel", "--set", "centres=12"))
    table = pd.read_csv(io.StringIO(call("predict", tmp_path / "m.npz", tmp_path / "test.csv")))
    assert np.mean(table["prediction"] != RING[200:]) == answer["test_error_mean"] < 0.1
    assert answer["pac_bayes"] < 0.3 < answer["constant_risk"]
    assert bp.load(tmp_path / "m.npz").mean.size == bp.Kernel(12).dimension(2)
    for flags, message in [
        ("--set hidden=4", "Name one with --model"),
        ("--model netwrok", "Unknown model 'netwrok'"),
        ("--model network --set width=4", "Unknown network model setting 'width'"),
        ("--model network --set hidden=4,x", "width in hidden"),
        ("--model network --problem ranking", "Ranking takes only"),
    ]:
        assert message in call("fit", files[0], *flags.split(), status=2)


def test_a_classifier_of_three_classes_agrees_with_its_coefficients_and_its_pickle():
    model = bp.GibbsClassifier(effort=0.2, prior_fraction=0).fit(X, THREE)
    scores = model.decision_function(X)
    np.testing.assert_allclose(scores, X @ model.coef_.T + model.intercept_)
    assert (CLASSES[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    assert model.certificate_.risk == pytest.approx(1 - model.score(X, THREE))
    counts = {label: each.n for label, each in model.class_certificates_.items()}
    assert counts == {label: (label == THREE).sum() for label in CLASSES}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    lone = model.fit(X, np.where(np.arange(300) == 0, "once", np.where(RING, "in", "out")))
    assert lone.certificate_ is None
    assert "'once' has one row only" in lone.why_no_certificate_


@pytest.mark.parametrize("model", ["kernel", {"name": "kernel", "centres": 9}, bp.Kernel(9)])
def test_a_search_varies_a_models_settings_and_pays_for_them(model):
    estimator = bp.GibbsClassifier(model=model, lam=100)
    grid = {"model__gamma": [1e-9, 0.5], "model__centres": [8]}
    best = GridSearchCV(estimator, grid, cv=[(np.arange(200), np.arange(200, 300))]).fit(X, RING)
    assert (
        best.best_params_["model__gamma"]
        == best.best_estimator_.posterior_.problem.model.gamma
        == 0.5
    )
    assert "8 priors" in " ".join(best.best_estimator_.certificate_.spent)
    assert estimator.model is model
    pickled = pickle.dumps(best.best_estimator_)
    assert b"bench_pacvb." not in pickled
    loaded = pickle.loads(pickled)
    assert type(loaded.model) is type(best.best_estimator_.model)
    np.testing.assert_array_equal(loaded.decision_function(X), best.decision_function(X))
    assert clone(estimator).get_params().get("model__gamma") is None


def test_only_the_prior_rows_place_a_kernels_centres_and_calibrate():
    first = bp.GibbsClassifier(model=bp.Kernel(8), lam=100).fit(X, RING)
    rows = split_rows(300, np.random.RandomState(0).randint(2**31), 0.0, 0.5)
    moved = X.copy()
    moved[rows.train] += 3
    second = clone(first).fit(moved, RING)
    np.testing.assert_array_equal(
        *(each.posterior_.problem.model.centres for each in (first, second))
    )

    # At the best temperature, the slope of the log loss on Platt's softened targets is 0.
    own, is_in = X[rows.prior], RING[rows.prior]
    targets = np.where(is_in, 1 - 1 / (is_in.sum() + 2), 1 / ((~is_in).sum() + 2))
    logits = first.decision_function(own) / first.temperature_
    assert np.mean((first.predict_proba(own)[:, 1] - targets) * logits) == pytest.approx(
        0, abs=1e-4
    )


def test_a_refit_with_another_model_leaves_no_coefficients_behind():
    model = bp.GibbsRanker(lam=100).fit(X, RING)
    assert model.coef_.shape == (1, 2)
    assert model.set_params(model=bp.Kernel(8)).fit(X, RING).score(X, RING) > 0.95
    assert not hasattr(model, "coef_")


def test_a_networks_mean_is_that_of_its_scores_in_the_labels_own_units():
    y = 5e4 + 1e4 * np.abs(X[:, 0]).clip(0, 3)
    network = {"name": "network", "hidden": [8]}
    model = bp.GibbsRegressor(model=network, deploy="mean", label_range=(5e4, 8e4), effort=0.5)
    predictions = model.fit(X[:200], y[:200]).predict(X[200:])
    assert model.score(X[200:], y[200:]) > 0.8
    error = np.mean((predictions - y[200:]) ** 2) / 3e4**2
    assert model.holdout_certificate(X[200:], y[200:]).risk == pytest.approx(error)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[200:]), predictions)


class Squares(bp.extend.Model):
    def dimension(self, columns):
        return columns

    def scores(self, theta, inputs):
        return theta @ (inputs**2).T


def test_a_users_own_model_is_cloned_and_pickled_without_being_registered():
    fitted = clone(bp.GibbsClassifier(model=Squares(), prior_fraction=0, effort=0.1)).fit(X, RING)
    assert 1 - fitted.score(X, RING) < fitted.certificate_.value < 0.3
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fitted))))
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
