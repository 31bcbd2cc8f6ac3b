"""Every form of a risk with groups or class weights, against loops over the groups."""

import jax
import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths.coordinates import CoordinatePath
from hypothesis import given, strategies as st
from scipy import stats
from scipy.special import logsumexp
from truth import assert_mean, looped_risk, traced

import bench_pacvb as bp
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.extend import GaussianClosedForm, Minibatched, Steerable
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.problems.ranking import pair_margins as ranking
from bench_pacvb.tuning.theory import as_in_theory

LOSSES = ["zero-one", "hinge"]


def grouped_rows(rng, rows=40, dimension=2):
    """Groups of very different sizes, and a rare class."""
    X = rng.normal(size=(rows, dimension))
    y = np.where(X[:, 0] + rng.normal(size=rows) > 0.8, 1, -1)
    ids = rng.geometric(0.3, size=rows)
    y[:2], ids[:2] = (1, -1), 1
    return X, y, ids


def over_groups(kind, loss, X, y, ids, theta):
    parts = [ids == each for each in set(ids)]
    if kind == "ranking":
        parts = [part for part in parts if len(set(y[part])) == 2]
    return np.mean([looped_risk(kind, loss, X[part], y[part], theta) for part in parts])


def row_weights(y, ids, class_weight):
    weights = np.array([1 / np.sum(ids == each) for each in ids])
    if class_weight == "balanced":
        class_weight = {label: 1 / weights[y == label].sum() for label in (-1, 1)}
    weights *= [class_weight.get(label, 1) for label in y]
    return weights / weights.sum()


def row_losses(loss, X, y, theta):
    scores = theta @ X.T
    return np.maximum(0, 1 - y * scores) if loss == "hinge" else (scores >= 0) != (y > 0)


def some_normal(rng, dimension, is_diagonal=False):
    root = np.tril(rng.normal(size=(dimension, dimension)), -1) / 3 + np.eye(dimension)
    return Normal(
        rng.normal(size=dimension), np.linspace(0.4, 1, dimension) if is_diagonal else root
    )


def assert_gradients(objective, normal, rng):
    found, step = objective(normal), 1e-6
    shift = rng.normal(size=normal.dimension)
    up, down = (
        objective(Normal(normal.mean + s * shift, normal.covariance_factor)) for s in (step, -step)
    )
    assert found.by_mean @ shift == pytest.approx((up.value - down.value) / 2 / step, abs=1e-6)
    if normal.is_diagonal:
        change, roots = (
            shift,
            [normal.covariance_factor * np.sqrt(1 + s * shift) for s in (step, -step)],
        )
    else:
        change = np.outer(shift, shift)
        white = (np.eye(len(shift)) + s * change for s in (step, -step))
        roots = [normal.covariance_factor @ np.linalg.cholesky(each) for each in white]
    up, down = (objective(Normal(normal.mean, root)) for root in roots)
    slope = np.sum(found.by_white_covariance * change)
    assert slope == pytest.approx((up.value - down.value) / 2 / step, abs=1e-6)


@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([2, 40, 700]),
    class_weight=st.sampled_from([None, "balanced", {1: 7}]),
)
def test_counted_errors_are_weighted_and_the_certified_ones_by_group_alone(
    seed, rows, class_weight
):
    """Whole numbers give ties, which float32 leaves in doubt."""
    rng = np.random.default_rng(seed)
    X, y, ids = grouped_rows(rng, rows)
    X, theta = X.round(), rng.integers(-2, 3, size=(600, 2))
    problem = bp.problem("classification", X, y, groups=ids, class_weight=class_weight)
    expected = row_losses("zero-one", X, y, theta) @ row_weights(y, ids, class_weight or {})
    assert problem.risk(theta) == pytest.approx(expected)
    expected = over_groups("classification", "zero-one", X, y, ids, theta[0])
    assert problem.certified_risk(theta[0]) == pytest.approx(expected)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_diagonal", [False, True])
def test_compiled_risks_and_closed_forms_are_weighted(loss, is_diagonal, rng):
    X, y, ids = grouped_rows(rng, 151, 3)
    problem = bp.problem("classification", X, y, loss=loss, groups=ids, class_weight={1: 5})
    normal = some_normal(rng, 3, is_diagonal)
    theta = normal.sample(4000, rng)
    fitted = row_losses(loss, X, y, theta) @ row_weights(y, ids, {1: 5})
    certified = row_losses("zero-one", X, y, theta) @ row_weights(y, ids, {})
    assert traced(problem.risk, theta) == pytest.approx(fitted)
    assert traced(problem.certified_risk, theta) == pytest.approx(certified)
    assert_mean(fitted, problem.gaussian_risk(normal, certified=False).value)
    assert_mean(certified, problem.gaussian_risk(normal, certified=True).value)
    assert_mean(fitted, problem.capability(GaussianClosedForm).gaussian_objective(0)(normal).value)
    assert_gradients(problem.capability(GaussianClosedForm).gaussian_objective(0), normal, rng)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_class_weight_steers_and_samples_like_repeated_rows(loss, rng):
    X, y, _ = grouped_rows(rng)
    repeats = np.where(y > 0, 4, 1)
    weighted = bp.problem("classification", X, y, loss=loss, class_weight={1: 4})
    repeated = bp.problem("classification", X.repeat(repeats, 0), y.repeat(repeats), loss=loss)
    frame, z, width = some_normal(rng, 2), rng.normal(size=(5, 2)), np.full((5, 1), 0.5)
    with jax.enable_x64(True):
        found, expected = (
            each.capability(Steerable).steering(frame).gradient(z, width)
            for each in (weighted, repeated)
        )
    assert np.asarray(found) == pytest.approx(np.asarray(expected), abs=1e-5)
    assert weighted.fitted.margin_moments() == pytest.approx(repeated.fitted.margin_moments())
    assert_mean(
        weighted.fitted.random_margin_rows(5000, rng),
        repeated.fitted.signed_rows.mean(axis=0),
    )


@given(
    seed=st.integers(0, 999),
    loss=st.sampled_from(LOSSES),
    rows=st.sampled_from([2, 64, 300]),
    width=st.sampled_from([0.02, 2.0]),
)
def test_sweeps_keep_the_weighted_potential(seed, loss, rows, width):
    """A narrow start leaves most rows out of reach, and some rows are zero."""
    rng = np.random.default_rng(seed)
    X, y, ids = grouped_rows(rng, rows)
    X[rng.random(rows) < 0.1] = 0
    options = {"loss": loss, "lam": 7.0, "prior_mean": 0.5, "class_weight": "balanced"}
    fit = Normal(rng.normal(size=2), np.full(2, width))
    path = CoordinatePath(bp.problem("classification", X, y, groups=ids, **options), fit, sweeps=20)
    moved = path.start(5, rng)
    path.anneal(moved, 0.0, 0.1, np.ones(2), rng)
    theta = path.parameters(moved.theta, rng)
    expected = 7 * row_losses(loss, X, y, theta) @ row_weights(y, ids, "balanced")
    expected += (stats.norm.logpdf(theta, fit.mean, width) - stats.norm.logpdf(theta, 0.5)).sum(1)
    assert moved.potentials == pytest.approx(expected, rel=1e-9, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_backends_find_the_weighted_posterior_of_a_grid(loss, rng):
    X, y, ids = grouped_rows(rng)
    problem = bp.problem("classification", X, y, loss=loss, groups=ids, class_weight="balanced")
    assert problem.lam == problem.usual_lam == len(set(ids))
    line = np.linspace(-6, 6, 400)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    risks = row_losses(loss, X, y, grid) @ row_weights(y, ids, "balanced")
    logs = stats.norm.logpdf(grid).sum(axis=1) - problem.lam * risks + 2 * np.log(line[1] - line[0])
    log_z, masses = logsumexp(logs), np.exp(logs - logsumexp(logs))
    certified = masses @ row_losses("zero-one", X, y, grid) @ row_weights(y, ids, {})
    for backend, tolerance in {"exact": 0.003, "smc": 0.02}.items():
        posterior = bp.fit(problem, backend)
        assert posterior.free_energy == pytest.approx(-log_z, abs=tolerance)
        assert posterior.certified_risk.value == pytest.approx(certified, abs=tolerance / 2)
    assert -log_z < bp.fit(problem, "vb-full").free_energy < 0.5 - log_z
    if loss == "hinge":
        best = bp.fit(problem, "vb-diagonal").free_energy
        assert bp.fit(
            problem, "vb-sgd", covariance="diagonal", effort=0.3
        ).free_energy == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("loss", ["squared", "clipped"])
def test_regression_weighs_groups_alike(loss, rng):
    X, _, ids = grouped_rows(rng)
    y = (X[:, 0] + np.cos(ids)).clip(-2, 2)
    problem = bp.problem("regression", X, y, loss=loss, label_range=(-2, 2), groups=ids)
    weights, normal = row_weights(y, ids, {}), some_normal(rng, 2)
    theta = normal.sample(4000, rng)
    clipped = ((theta @ X.T).clip(-2, 2) - y) ** 2 @ weights / 16
    fitted = clipped if loss == "clipped" else (theta @ X.T - y) ** 2 @ weights
    assert problem.risk(theta) == pytest.approx(fitted)
    assert_mean(fitted, problem.gaussian_risk(normal, certified=False).value)
    assert_mean(clipped, problem.gaussian_risk(normal, certified=True).value)
    assert_gradients(problem.capability(GaussianClosedForm).gaussian_objective(0), normal, rng)
    assert problem.constant_risk == pytest.approx(np.cov(y, aweights=weights, ddof=0) / 16)
    assert problem.prediction_metrics(X @ theta[0])["test_error_mean"] == pytest.approx(clipped[0])
    if loss == "squared":
        assert problem.usual_lam == pytest.approx(len(set(ids)) / y.var())
        pull = 2 * len(set(ids)) * X.T * weights
        assert bp.fit(problem, "exact").mean == pytest.approx(
            np.linalg.solve(pull @ X + np.eye(2), pull @ y)
        )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("classification", {"loss": "hinge", "class_weight": "balanced"}),
        ("regression", {}),
        ("ranking", {"loss": "hinge"}),
    ],
)
def test_minibatches_are_unbiased(kind, options, rng):
    X, y, ids = grouped_rows(rng)
    problem, theta = bp.problem(kind, X, y, groups=ids, **options), np.array([-1.0, 2.0])
    with jax.enable_x64(True):
        batch = jax.jit(
            jax.vmap(lambda key: problem.capability(Minibatched).minibatch_risk(theta, key, 50))
        )
        assert_mean(batch(jax.random.split(jax.random.key(0), 2000)), problem.risk(theta))


@given(seed=st.integers(0, 999), rows=st.sampled_from([2, 30, 250]), loss=st.sampled_from(LOSSES))
def test_ranking_averages_each_query_with_pairs(seed, rows, loss):
    rng = np.random.default_rng(seed)
    X, y, ids = grouped_rows(rng, rows)
    X, theta = (2 * X).round(), rng.integers(-2, 3, size=2) / 2
    problem = bp.problem("ranking", X, y, loss=loss, groups=ids)
    count = sum(len(set(y[ids == each])) == 2 for each in set(ids))
    assert problem.lam == problem.independent_examples == count
    assert problem.risk(theta) == pytest.approx(over_groups("ranking", loss, X, y, ids, theta))
    error = over_groups("ranking", "zero-one", X, y, ids, theta)
    assert problem.prediction_metrics(X @ theta)["test_auc"] == pytest.approx(1 - error)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_form_of_the_risk_of_queries_agrees(loss, rng, monkeypatch):
    """The largest queries have too many pairs to list, and rounding gives ties."""
    X, y, ids = grouped_rows(rng, 300)
    problem = bp.problem("ranking", X.round(), y, loss=loss, groups=ids)
    assert 0 < len(problem.fitted._large) < problem.example_count < len(set(ids))
    normal = some_normal(rng, 2)
    theta = np.vstack([np.zeros(2), np.eye(2), normal.sample(4000, rng)])
    risks, exact = problem.risk(theta), problem.gaussian_risk(normal, certified=False).value
    assert traced(problem.risk, theta[:50]) == pytest.approx(risks[:50])
    assert_mean(risks[3:], exact)
    assert_gradients(problem.capability(GaussianClosedForm).gaussian_objective(0), normal, rng)
    rows = problem.fitted.random_margin_rows(20_000, rng)
    assert_mean(rows**2, problem.fitted.margin_moments())
    point = bp.Gaussian(problem, theta[3], 1e-12)
    metrics = evaluation_of(problem).test_metrics(problem, point)
    assert metrics["test_error_vote"] == pytest.approx(metrics["test_error_mean"])
    if loss == "hinge":
        with jax.enable_x64(True):
            slope = jax.jit(jax.grad(problem.risk))(theta[3])
        assert np.asarray(slope) == pytest.approx(
            problem.capability(GaussianClosedForm).gaussian_objective(0)(point.as_normal()).by_mean
        )
    for limit in ("OPTIMISED_PAIRS", "EXACTLY_AVERAGED_PAIRS"):
        monkeypatch.setattr(ranking, limit, 500)
    monkeypatch.setattr(ranking, "SAMPLED_PAIRS", 100_000)
    assert problem.gaussian_risk(normal, certified=False) == pytest.approx(
        (exact, 100_000), rel=0.02
    )
    thinned = [
        problem.capability(GaussianClosedForm).gaussian_objective(seed)(normal).value
        for seed in range(30)
    ]
    assert np.std(thinned) > 0
    assert_mean(thinned, exact)


def test_backends_find_the_posterior_of_queries(rng):
    X, y, ids = grouped_rows(rng)
    problem = bp.problem("ranking", X, y, groups=ids)
    angles = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    risks = problem.risk(np.column_stack([np.cos(angles), np.sin(angles)]))
    energy = np.log(len(angles)) - logsumexp(-problem.lam * risks)
    assert bp.fit(problem, "exact").free_energy == pytest.approx(energy, abs=0.001)
    assert bp.fit(problem, "smc", effort=0.3).free_energy == pytest.approx(energy, abs=0.03)
    certificate = bp.certify(bp.fit(problem, "vb-full"))
    assert certificate.n == problem.lam
    assert "Pairs from two groups are not covered" in str(certificate)


def test_aggregation_weighs_groups_alike(rng):
    losses, ids = 2 * rng.random((30, 3)), rng.geometric(0.3, size=30)
    problem = bp.problem("aggregation", losses, None, loss_bound=2, groups=ids)
    means = np.array([losses[ids == each].mean(axis=0) for each in set(ids)])
    plain = bp.problem("aggregation", means, None, loss_bound=2)
    found, expected = (bp.fit(each, "exact") for each in (problem, plain))
    assert found.mean == pytest.approx(expected.mean)
    assert bp.certify(found).value == pytest.approx(bp.certify(expected).value)
    assert problem.oracle_bound() == plain.oracle_bound()
    assert as_in_theory(problem).lam == as_in_theory(plain).lam


def test_the_hinge_bound_leaves_out_the_class_weights(rng):
    X, y, _ = grouped_rows(rng)
    options = {"loss": "hinge", "input_norm": 5, "prior_variance": 0.01}
    found, expected = (
        bp.certify(
            bp.Gaussian(bp.problem("classification", X, y, **options, **more), [0.3, 0], 0.01),
            "hinge",
        )
        for more in ({"class_weight": "balanced"}, {})
    )
    assert (found.risk, found.value) == (expected.risk, expected.value)


@pytest.mark.parametrize(
    ("kind", "class_weight", "message"),
    [
        ("classification", "even", "must be .balanced. or a dict"),
        ("classification", [1, 2], "must be .balanced. or a dict"),
        ("classification", {"yes": 2}, r"names 'yes', but the classes are \[-1, 1\]"),
        ("classification", {1: 0}, "class_weight of 1 must be positive"),
        ("ranking", "balanced", "each pair has one row of each class"),
    ],
)
def test_bad_class_weights_are_refused(kind, class_weight, message):
    with pytest.raises(ValueError, match=message):
        bp.problem(kind, np.eye(2), [1, -1], class_weight=class_weight)
