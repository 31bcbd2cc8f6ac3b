"""Three classes from a fit to its certificates, its file, its bracket and a suite."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from test_many_classes import BEST, INDICES, NAMES, X, Y, trees
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.bounds.formulas import binomial_tail, seeger
from bench_pacvb.conformance.three_classes import by_contrasts, three_classes
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.data.splits import Rows
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.tuning.folds import folds_of

FRAME = pd.DataFrame(X, columns=["height", "girth"])


@cache
def fitted():
    return bp.fit(bp.problem("classification", FRAME, Y), "smc", effort=0.05)


def test_log_z_of_the_zero_one_loss_matches_enumeration():
    """On one column the risk depends only on the order of the slopes, and all six are alike."""
    inputs, labels = three_classes().examples()
    ranks = np.array(list(permutations(range(3))))
    risks = ((ranks[:, None] * inputs).argmax(axis=2) != labels).mean(axis=1)
    posterior = bp.fit(bp.problem("classification", inputs, labels, lam=20), "smc", effort=0.1)
    assert -posterior.free_energy == pytest.approx(logsumexp(-20 * risks, b=1 / 6), abs=0.15)


def test_the_truth_of_the_cross_entropy_that_check_uses_matches_another_quadrature():
    case = three_classes()
    inputs, labels = case.examples()
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    grid = np.indices((24, 24, 24)).reshape(3, -1).T
    theta, masses = nodes[grid], (weights / weights.sum())[grid].prod(axis=1)
    own = softmax(theta[:, None] * inputs, axis=2)[:, np.arange(len(labels)), labels]
    risks = -np.log(0.01 + 0.99 * own).mean(axis=1)
    log_z, solution = logsumexp(-case.lam * risks, b=masses), by_contrasts(case)
    assert solution.log_z == pytest.approx(log_z, abs=1e-3)
    draws = solution.draw(4000, np.random.default_rng(0))
    assert_mean(case.risk(draws), masses * np.exp(-case.lam * risks - log_z) @ risks)
    assert_mean(draws.sum(axis=1) ** 2, 3)


def test_a_gaussian_predicts_by_its_mean_and_votes_by_its_draws():
    posterior, new = bp.Gaussian(trees(), BEST.ravel(), 1.0), X[:4]
    assert posterior.decision_function(new) == pytest.approx(new @ BEST.T)
    assert posterior.predict(new).tolist() == NAMES[(new @ BEST.T).argmax(axis=1)].tolist()
    # The scores are independent normals: integrate over the winner's, which ties with itself.
    t, step = np.linspace(-8, 8, 801, retstep=True)
    means = new @ BEST.T / np.linalg.norm(new, axis=1, keepdims=True)
    beats_all = stats.norm.cdf(np.add.outer(means[:, :, None] - means[:, None], t)).prod(axis=2)
    shares = beats_all @ (step * stats.norm.pdf(t) / stats.norm.cdf(t))
    assert posterior.predict_proba(new) == pytest.approx(shares, abs=2 / 2000**0.5)
    one = posterior.draw()
    assert (one.predict_proba(new) == (one.predict(new)[:, None] == NAMES)).all()


def test_certificates_count_the_right_errors():
    posterior, one = fitted(), fitted().draw()
    assert bp.certify(posterior).value < posterior.problem.constant_risk
    assert posterior.problem.constant_risk == pytest.approx(1 - np.bincount(INDICES).max() / 90)
    assert bp.certify(one).risk == pytest.approx(np.mean(one.predict(X) != Y))
    of_oak, is_oak = bp.certify(one, on_class="oak"), Y == "oak"
    errors = np.mean(one.predict(X[is_oak]) != "oak")
    assert of_oak.value == pytest.approx(seeger(errors, one.kl, is_oak.sum(), 0.025))
    with pytest.raises(ValueError, match="only in linear classification"):
        bp.certify(posterior, "hinge")


def test_holdout_rows_may_lack_a_class_but_not_bring_one():
    posterior = bp.Gaussian(trees(slice(45)), BEST.ravel(), 1.0)
    rows = 45 + np.flatnonzero(Y[45:] != "elm")
    held = bp.certify(posterior, "holdout", test=trees(rows, classes=NAMES))
    errors = int((posterior.predict(X[rows]) != Y[rows]).sum())
    assert held.value == pytest.approx(binomial_tail(errors, len(rows), 0.05))
    with pytest.raises(ValueError, match="same classes="):
        bp.certify(posterior, "holdout", test=trees(rows))
    with pytest.raises(ValueError, match="labels other than"):
        bp.problem("classification", X[:2], ["ash", "yew"], classes=NAMES)


def test_tuning_informs_the_prior_of_every_class():
    others = bp.problem("classification", 1.1 * X, Y)
    tuned = bp.tune(trees(), "smc", lams=[45], prior_variances=[0.1], informed=others, effort=0.05)
    assert bp.certify(tuned).value < bp.certify(fitted()).value
    assert tuned.problem.risk(tuned.problem.prior.mean) < 0.35


def test_weights_change_the_fitted_risk_and_groups_both():
    theta = BEST[[0, 2, 1]].ravel() + 0.1
    wrong = pd.Series((X @ theta.reshape(3, 2).T).argmax(axis=1) != INDICES)
    balanced, groups = trees(class_weight="balanced"), np.arange(90) ** 2 // 500
    assert balanced.risk(theta) == pytest.approx(wrong.groupby(Y).mean().mean())
    assert balanced.certified_risk(theta) == pytest.approx(wrong.mean())
    weighted = np.average(wrong, weights=np.where(Y == "oak", 5, 1))
    assert trees(class_weight={"oak": 5}).risk(theta) == pytest.approx(weighted)
    assert trees(groups=groups).certified_risk(theta) == pytest.approx(
        wrong.groupby(groups).mean().mean()
    )


def test_a_lone_row_of_a_class_needs_declared_classes_for_a_certificate():
    labels = ["yew", *Y[1:]]
    assert "'yew' has one row" in bp.problem("classification", X, labels).certificate_refusal
    declared = bp.problem("classification", X, labels, classes=["yew", *NAMES])
    assert declared.certificate_refusal is None
    assert len(folds_of(declared, 5, np.random.default_rng(0))) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.arange(90) // 2}, "45 classes .* 5 rows each"),
        ({"labels": INDICES / 2}, "fractions .* regression"),
        ({"labels": INDICES, "classes": np.arange(1001)}, "limit is 1000"),
        ({"classes": ["ash", "elm", "oak", "ash"]}, "all different"),
        ({"loss": "hinge"}, "Hinge is for two classes"),
        ({"loss": {"name": "cross-entropy", "floor": 1}}, "less than 1"),
        ({"model": bp.extend.Model()}, "one score, but 3 classes"),
        ({"name": "ranking"}, "3 classes .* two classes are needed"),
    ],
)
def test_refusals_name_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        bp.problem(**{"name": "classification", "inputs": X, "labels": Y, **change})


def test_a_saved_posterior_predicts_alike_and_names_its_coefficients(tmp_path):
    bp.save(fitted(), tmp_path / "trees.npz", bp.certify(fitted()))
    loaded, reordered = bp.load(tmp_path / "trees.npz"), FRAME[["girth", "height"]]
    assert loaded.predict(reordered).tolist() == fitted().predict(X).tolist()
    assert loaded.predict_proba(X) == pytest.approx(fitted().predict_proba(X))
    slopes = loaded.summary()["mean"]
    assert slopes["elm: girth"] == pytest.approx(loaded.decision_function([[0, 1]])[0, 1])
    assert list(loaded.to_arviz(10).posterior["coefficient"]) == list(slopes.index)


@pytest.mark.parametrize("loss", ["zero-one", "cross-entropy"])
@pytest.mark.parametrize("count", [2, 3])
def test_planted_labels_have_the_law_of_the_loss(loss, count):
    rows, loss = 4000, loss if loss == "zero-one" else {"name": loss, "floor": 0.2}
    problem = bp.problem("classification", np.ones((rows, 1)), np.arange(rows) % count, loss=loss)
    planted, theta = bp.plant(problem)
    scores = np.append(0, theta) if count == 2 else theta
    is_wrong = np.arange(count) != scores.argmax()
    odds = np.exp(-1.0 * is_wrong) if loss == "zero-one" else 0.2 + 0.8 * softmax(scores)
    assert_mean(planted.strata[:, None] == np.arange(count), odds / odds.sum())


@pytest.mark.parametrize("options", [{"lam": 91}, {"lam": 90, "groups": np.arange(90) % 4}])
def test_the_cross_entropy_is_planted_only_where_each_row_weighs_one(options):
    with pytest.raises(ValueError, match="unless λ is the number of rows"):
        bp.plant(trees(loss="cross-entropy", **options))


@pytest.mark.parametrize("lacking", [["elm"], []])
def test_baselines_score_every_class_though_training_lacks_one(lacking):
    dataset = bp.Dataset(X, Y, is_prepared=True)
    evaluation, is_trained = evaluation_of(trees()), (np.arange(90) < 50) & ~np.isin(Y, lacking)
    rows = Rows(np.arange(0), np.flatnonzero(is_trained), np.arange(50, 90))
    train, _ = evaluation.split(dataset, rows)
    known = ~np.isin(Y, lacking)
    scores = evaluation.baseline_for(train, "logistic")(*train.examples(), 0)(X)
    assert np.mean(train.predictions(scores)[known] == Y[known]) > 0.7
    constant = evaluation.baseline_for(train, "constant")(*train.examples(), 0)(X)
    assert set(train.predictions(constant)) == {pd.Series(Y[is_trained]).mode()[0]}


def test_the_digits_are_ten_classes_in_fixed_units():
    digits = load_dataset("digit-images")
    assert (digits.inputs.min(), digits.inputs.max()) == pytest.approx((-0.9, 2.1))
    assert len(set(digits.labels)) == 10
    assert digits.is_prepared
