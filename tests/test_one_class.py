"""Bounds on the error on one class."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.bounds import formulas
from bench_pacvb.problems.classification import Classification


def patients(rng, rows=200):
    X = rng.normal(size=(rows, 2))
    return X, np.where(X[:, 0] + rng.normal(size=rows) > 1, "malignant", "benign")


def errors(posterior, X, y):
    """Of a Gaussian, on each row."""
    deviations = np.sqrt(np.einsum("ij,jk,ik->i", X, posterior.covariance, X))
    return stats.norm.cdf(np.where(y == "malignant", -1, 1) * (X @ posterior.mean) / deviations)


@pytest.mark.parametrize("label", ["benign", "malignant"])
def test_each_bound_takes_the_error_and_the_count_of_the_class_and_the_whole_kl(label, rng):
    X, y = patients(rng)
    options = {"class_weight": "balanced", "input_norm": 5, "prior_variance": 0.01}
    posterior = bp.fit(bp.problem("classification", X, y, **options), "vb-full")
    risk, n = errors(posterior, X, y)[y == label].mean(), (y == label).sum()
    for bound in ("kl", "catoni", "mcallester", "hoeffding", "vote"):
        certificate = bp.certify(posterior, bound, on_class=label)
        assert (certificate.risk, certificate.n) == (pytest.approx(risk), n)
        assert (certificate.kl, certificate.constant_risk) == (posterior.kl, None)
        assert certificate.about.endswith(f"on the class {label!r}")
    certificate = bp.certify(posterior, on_class=label)
    assert certificate.value == pytest.approx(formulas.seeger(risk, posterior.kl, n, 0.05))
    assert f"Given the labels, the {n} examples of the class {label!r}" in str(certificate)
    alone = bp.problem(
        "classification", X[y == label], y[y == label], classes=("benign", "malignant"), **options
    )
    expected = bp.certify(bp.Gaussian(alone, posterior.mean, posterior.covariance), "hinge")
    assert bp.certify(posterior, "hinge", on_class=label).value == pytest.approx(expected.value)
    assert bp.certify(posterior).risk == pytest.approx(errors(posterior, X, y).mean())


def test_one_draw_is_certified_on_its_own_errors(rng):
    X, y = patients(rng)
    problem = bp.problem("classification", X, y, class_weight="balanced")
    one, ill = bp.fit(problem, "vb-full").draw(0), X[y == "malignant"]
    missed = np.mean(one.predict(ill) == "benign")
    certificate = bp.certify(one, on_class="malignant")
    assert certificate.value == pytest.approx(formulas.seeger(missed, one.kl, len(ill), 0.025))
    assert certificate.about == "the true risk of this predictor on the class 'malignant'"


def test_with_groups_n_counts_those_that_have_the_class(rng):
    (X, y), ids = patients(rng), rng.integers(60, size=200)
    posterior = bp.fit(bp.problem("classification", X, y, groups=ids), "vb-full")
    is_ill, each = y == "malignant", errors(posterior, X, y)
    means = [each[is_ill & (ids == patient)].mean() for patient in set(ids[is_ill])]
    certificate = bp.certify(posterior, on_class="malignant")
    assert (certificate.risk, certificate.n) == (pytest.approx(np.mean(means)), len(means))
    assert f"The {len(means)} groups that have the class 'malignant'" in str(certificate)


def test_the_holdout_bound_on_a_class_is_its_binomial_tail(rng):
    posterior = bp.fit(bp.problem("classification", *patients(rng)), "vb-full")
    X, y = patients(rng)
    missed = posterior.predict(X[y == "malignant"]) == "benign"
    test = bp.problem("classification", X, y)
    certificate = bp.certify(posterior, "holdout", test=test, on_class="malignant")
    limit = stats.binomtest(missed.sum(), len(missed), alternative="less").proportion_ci(0.95)
    assert (certificate.value, certificate.n) == (pytest.approx(limit.high), len(missed))
    with pytest.raises(ValueError, match="other examples"):
        bp.certify(posterior, "holdout", test=posterior.problem, on_class="malignant")


@pytest.mark.parametrize("backend", ["exact", "smc"])
def test_the_classes_add_up_to_the_whole_error(backend, rng):
    """A label of 0 or False is a class too."""
    X, y = patients(rng, 40)
    posterior = bp.fit(bp.problem("classification", X, y == "malignant"), backend, effort=0.2)
    parts = [bp.certify(posterior, on_class=label) for label in (False, True)]
    assert sum(part.n for part in parts) == 40
    total = sum(part.risk * part.n for part in parts) / 40
    assert total == pytest.approx(
        bp.certify(posterior).risk, abs=0.01 * (backend == "exact") + 1e-12
    )


def test_aggregated_labels(rng):
    y = rng.integers(2, size=100)
    votes = y[:, None] ^ (rng.random((100, 3)) < [0.1, 0.2, 0.4])
    posterior = bp.fit(bp.problem("aggregation", votes, y, lam=10), "exact")
    certificate = bp.certify(posterior, on_class=0)
    assert certificate.risk == pytest.approx(votes[y == 0].mean(axis=0) @ posterior.mean)
    assert certificate.n == (y == 0).sum()


def test_one_bit_matrices(rng):
    rows, cols = rng.integers(4, size=(2, 60))
    liked = np.where(rng.random(60) < 0.3, "yes", "no")
    problem = bp.problem("factorization", (rows, cols), liked, loss="hinge", rank=1)
    posterior, chosen = bp.fit(problem, "vb-cavi"), liked == "yes"
    theta = posterior.sample(20_000)
    missed = (theta[:, rows[chosen]] * theta[:, 4 + cols[chosen]] < 0).mean()
    certificate = bp.certify(posterior, on_class="yes")
    assert certificate.n == chosen.sum()
    assert missed - 0.01 < certificate.risk < missed + 0.015
    assert "the Monte Carlo mean of the risk" in certificate.spent


class Own(Classification):
    pass


def test_what_has_no_such_class_is_refused(rng):
    X, y = patients(rng, 30)
    healthy = bp.problem("classification", X, ["benign"] * 30, classes=("benign", "malignant"))
    refusals = {
        "predicts classes": (bp.problem("ranking", X, y), "benign"),
        "that predicts classes": (bp.problem("regression", X, X[:, 0], label_range=(-9, 9)), 1),
        "names 'ill', but the classes are": (healthy, "ill"),
        "none of the 30 rows has the class 'malignant'": (healthy, "malignant"),
        "which rows the risk of Own reads": (Own(X, y), "benign"),
    }
    for message, (problem, label) in refusals.items():
        with pytest.raises(ValueError, match=message):
            bp.certify(bp.Gaussian(problem, [1, 0], 1.0), on_class=label)


def test_only_the_rows_of_the_class_are_copied(rng):
    X = rng.normal(size=(20_000, 50))
    posterior = bp.fit(bp.problem("classification", X, X[:, 0] > 1.3), "vb-diagonal")
    bp.certify(posterior, on_class=True)  # compiles
    tracemalloc.start()
    try:
        bp.certify(posterior, on_class=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2
