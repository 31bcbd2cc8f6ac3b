"""Inputs by their names, and coefficients by theirs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from truth import assert_mean

import bench_pacvb as bp


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(200, 3)), columns=["age", "dose", "noise"])


@pytest.mark.parametrize("kind", ["classification", "ranking", "regression", "aggregation"])
def test_a_frames_columns_are_found_by_name_also_after_loading(frame, kind, tmp_path):
    frame, y = (frame > 0, frame["age"] > 0) if kind == "aggregation" else (frame, frame["age"] > 0)
    posterior = bp.fit(bp.problem(kind, frame, y), "exact" if kind == "aggregation" else "vb-full")
    bp.save(posterior, tmp_path / "m.npz")
    shuffled = frame.assign(note="text")[["noise", "note", "dose", "age"]]
    for model in (posterior, posterior.draw(), bp.load(tmp_path / "m.npz")):
        expected = model.decision_function(frame.to_numpy())
        np.testing.assert_array_equal(model.decision_function(shuffled), expected)
        with pytest.raises(ValueError, match=r"lacks the columns \['dose'\]"):
            model.predict(frame.drop(columns="dose"))


def test_test_rows_with_their_columns_in_another_order_are_refused(frame):
    y = frame["age"] > 0
    posterior = bp.fit(bp.problem("classification", frame[:100], y[:100]), "vb-full")
    test = bp.problem("classification", frame.iloc[100:, ::-1], y[100:])
    with pytest.raises(ValueError, match="in the same order"):
        bp.certify(posterior, "holdout", test=test)


def test_a_matrix_takes_text_ids_and_gives_a_new_one_the_average(rng, tmp_path):
    users, films = rng.integers(12, size=(2, 800))
    stars = (1 + films / 3 + rng.normal(0, 0.1, 800)).clip(1, 5)
    table = pd.DataFrame({"user": [f"u{each}" for each in users], "film": 100 + films})
    options = {"rank": 1, "offsets": True, "prior_mean": 3, "label_range": (1, 5)}
    problem = bp.problem("factorization", table[:600], stars[:600], lam=6000, **options)
    posterior = bp.fit(problem, "vb-cavi")
    bp.save(posterior, tmp_path / "m.npz")
    new = pd.DataFrame({"film": [100.0, 109.0], "user": ["stranger", "u3"]})
    for model in (posterior, bp.load(tmp_path / "m.npz")):
        np.testing.assert_allclose(model.predict(new), [1, 4], atol=0.3)
        np.testing.assert_array_equal(model.predict((new["user"], [100, 109])), model.predict(new))

    test = bp.problem("factorization", table[600:], stars[600:], ids=problem.ids, **options)
    error = np.mean((posterior.predict(table[600:]) - stars[600:]) ** 2) / 16
    assert bp.certify(posterior, "holdout", test=test).risk == pytest.approx(error)
    with pytest.raises(ValueError, match=r"ids=problem\.ids"):
        bp.certify(
            posterior,
            "holdout",
            test=bp.problem("factorization", table[-9:], stars[-9:], **options),
        )
    with pytest.raises(ValueError, match="no intervals"):
        posterior.summary()


def test_the_summary_has_the_conjugate_posteriors_intervals(frame, rng):
    y = 2 * frame["dose"] + rng.normal(size=200)
    problem = bp.problem("regression", frame, y, lam=100)
    covariance = np.linalg.inv(frame.T @ frame + np.eye(3))
    truth = stats.norm(covariance @ (frame.T @ y), np.sqrt(covariance.diagonal()))
    expected = np.column_stack([truth.mean(), truth.std(), *truth.interval(0.9)])
    exact = bp.fit(problem, "exact")
    assert exact.summary().index.tolist() == ["age", "dose", "noise"]
    np.testing.assert_allclose(exact.summary(0.9)[["mean", "sd", "low", "high"]], expected)

    # Importance weights for draws that are too wide. A 5% quantile errs by 2.1/√ESS deviations.
    theta = rng.multivariate_normal(truth.mean(), 2 * covariance, 20_000)
    log_weights = stats.multivariate_normal.logpdf(theta, truth.mean(), covariance) / 2
    particles = bp.Particles(problem, theta, log_weights)
    error = 4 * 2.1 * truth.std().max() / particles.diagnostics["weight_ess"] ** 0.5
    np.testing.assert_allclose(particles.summary(0.9), expected, atol=error)


def test_arviz_gets_named_draws_and_chains_as_they_ran(frame, rng):
    problem, draws = bp.problem("regression", frame, frame["age"]), rng.normal(size=(4, 50, 3))
    theta = bp.Chains(problem, draws).to_arviz()["posterior"]["theta"]
    np.testing.assert_array_equal(theta.sel(coefficient="dose"), draws[..., 1])
    theta = bp.Gaussian(problem, [1, 2, 3], 0.01).to_arviz()["posterior"]["theta"]
    assert_mean(theta.sel(chain=0, coefficient="noise"), 3)


def test_a_numbered_repeat_never_takes_the_name_of_another_column(frame):
    frame.columns = ["age", "age", "age (2)"]
    problem = bp.problem("regression", frame, np.zeros(len(frame)))
    posterior = bp.Gaussian(problem, [1.0, 2.0, 3.0], 1.0)
    assert posterior.summary().index.tolist() == ["age", "age (2)", "age (2) (2)"]
    np.testing.assert_allclose(posterior.predict(frame), frame.to_numpy() @ [1, 2, 3])
