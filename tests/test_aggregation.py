import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.bounds import formulas
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.data.stumps import stump_votes


@given(losses=arrays(float, (7, 4), elements=st.floats(0, 3)), lam=st.floats(0.01, 100))
def test_weights_on_given_losses_are_the_enumeration(losses, lam):
    prior, risks = np.array([0.1, 0.2, 0.3, 0.4]), losses.mean(axis=0)
    problem = bp.problem(
        "aggregation", losses, None, lam=lam, loss_bound=3, prior_weights=5 * prior
    )
    posterior, terms = bp.fit(problem, "exact"), prior * np.exp(-lam * risks)
    np.testing.assert_allclose(posterior.mean, terms / terms.sum())
    assert posterior.free_energy == pytest.approx(-np.log(terms.sum()), abs=1e-10)
    expected = formulas.seeger(
        terms @ risks / terms.sum() / 3, stats.entropy(terms, prior), 7, 0.05
    )
    assert bp.certify(posterior).value == pytest.approx(expected)


def test_labels_of_any_type_vote(rng):
    y = rng.choice(["cat", "dog"], 200)
    wrong = rng.random((200, 5)) < [0.2, 0.2, 0.25, 0.5, 0.9]
    predictions = np.where((y == "dog")[:, None] != wrong, "dog", "cat")
    posterior = bp.fit(bp.problem("aggregation", predictions, y, lam=10), "exact")
    assert posterior.risk == pytest.approx(wrong.mean(axis=0) @ posterior.mean)
    share = (predictions == "dog") @ posterior.mean
    np.testing.assert_allclose(posterior.predict_proba(predictions)[:, 1], share)
    assert (posterior.predict(predictions) == np.where(share >= 0.5, "dog", "cat")).all()
    assert_mean(posterior.sample(20_000)[:, :4], posterior.mean[:4])
    assert bp.tune(posterior.problem, "exact", by="cv").mean[4] < 1e-3


def test_numbers_are_clipped_to_their_range(rng):
    y, predictions = rng.uniform(0, 2, 50), rng.normal(1, 2, (50, 3))
    posterior = bp.fit(bp.problem("aggregation", predictions, y, label_range=(0, 2)), "exact")
    clipped = predictions.clip(0, 2)
    risks = ((clipped - y[:, None]) ** 2).mean(axis=0) / 4
    assert posterior.risk == pytest.approx(risks @ posterior.mean)
    np.testing.assert_allclose(posterior.predict(predictions), clipped @ posterior.mean)


def test_the_oracle_bound_and_the_certificate_hold_over_data_sets():
    for seed in range(100):
        data = load_dataset("synthetic-experts", {"rows": 400, "experts": 30, "seed": seed})
        problem = bp.problem("aggregation", data.inputs, data.labels)
        posterior = bp.tune(problem, "exact", by="theory")
        true_risk = np.linspace(0.2, 0.5, 30) @ posterior.mean
        assert true_risk - 0.2 <= posterior.problem.oracle_bound()
        assert true_risk <= bp.certify(posterior).value
    lam = np.sqrt(800 * np.log(30))
    assert posterior.problem.oracle_bound() == pytest.approx(lam / 400 + 2 * np.log(1200) / lam)


def test_stumps_depend_on_the_prior_rows_alone(rng):
    X = np.column_stack([rng.normal(size=100), rng.integers(2, size=100), np.ones(100)])
    other = np.vstack([X[:60], 5 * rng.normal(size=(40, 3))])
    votes = stump_votes(X, np.arange(30))
    np.testing.assert_array_equal(votes[:60], stump_votes(other, np.arange(30))[:60])
    assert (votes == (X[:, 1:2] == 1)).all(axis=0).sum() == 1


@pytest.mark.parametrize(
    ("matrix", "y", "options", "message"),
    [
        ([[0.5, 1.5]], None, {}, "outside 0 to 1"),
        ([[0.5, 0.5]], None, {"prior_weights": [1, 0]}, "not positive"),
        ([[0.5, 0.5]], None, {"prior_weights": [1]}, "Mismatched lengths"),
        ([[0.3], [0.9]], [0, 1], {}, "declare label_range"),
        ([[0], [1]], [0, 1, 1], {}, "Mismatched lengths"),
        ([0, 1], [0, 1], {}, "must be a matrix"),
        ([[0], [1]], [0, 1], {"loss_bound": 2}, "takes None for its labels"),
    ],
)
def test_bad_input_names_its_cause(matrix, y, options, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("aggregation", matrix, y, **options)
