import itertools
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bench_pacvb_samplers.general_paths import long_ladder
from hypothesis import given, strategies as st
from scipy.special import logsumexp, ndtr
from sklearn.neural_network import MLPRegressor

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.core.errors import Unsupported
from bench_pacvb.problems.assembly import own_draws


def rows(count, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 2))
    turns = (np.arctan2(*(X + 0.2 * rng.normal(size=X.shape)).T) / (2 * np.pi)) % 1
    return X, (turns * classes).astype(int)


def linear_function(columns):
    return bp.Function(lambda params, X: X @ params["w"], {"w": np.zeros(columns)})


@pytest.fixture
def fewer_terms(monkeypatch):
    monkeypatch.setattr(own_draws, "_MOST_TERMS", 100_000)


@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=3),
    st.sampled_from([1, 3]),
    st.sampled_from(["relu", "tanh"]),
)
def test_scores_are_those_of_scikit_learns_network(hidden, outputs, activation):
    rng, sizes = np.random.default_rng(0), [2, *hidden, outputs]
    peer, theta = MLPRegressor(hidden_layer_sizes=hidden, activation=activation), []
    peer.coefs_, peer.intercepts_, peer.out_activation_ = [], [], "identity"
    peer.n_layers_, peer.n_outputs_ = len(sizes), outputs
    for depth, (inputs, units) in enumerate(itertools.pairwise(sizes)):
        weights, biases = rng.normal(size=(units, inputs)), rng.normal(size=units)
        scale = (3.0 if depth == len(hidden) else 1.0) / inputs**0.5
        theta += [*weights.ravel(), *biases]
        peer.coefs_.append(scale * weights.T)
        peer.intercepts_.append(scale * biases)
    model, X = bp.Network(hidden, activation, gain=3.0).with_outputs(outputs), rows(5)[0]
    assert model.dimension(2) == len(theta)
    assert model.scores(np.array([theta]), X)[0] == pytest.approx(peer.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"hidden": ()}, "linear"), ({"hidden": (4, 0)}, "width"), ({"activation": "elu"}, "relu")],
)
def test_a_bad_network_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        bp.Network(**settings)


@pytest.mark.parametrize(("classes", "grouped"), [(2, True), (3, False)])
def test_rows_with_their_own_draws_give_the_mean_risk(classes, grouped, rng, fewer_terms):
    X, y = rows(18, classes)
    groups = np.minimum(np.arange(18), 3) if grouped else None
    problem = bp.problem("classification", X, y, model=bp.Network((3, 2)), groups=groups)
    size = problem.dimension
    posterior = bp.Gaussian(problem, rng.normal(size=size), rng.uniform(0.05, 1, size))
    risk, terms = posterior.certified_risk
    whole = problem.certified_risk(posterior.sample(50_000))
    assert 18_000 <= terms < 21_000
    assert abs(risk - whole.mean()) < 4 * np.sqrt(0.25 / terms + whole.var() / len(whole))
    assert risk < bp.certify(posterior).risk < risk + 0.02


def test_a_function_draws_a_whole_theta_for_each_row(fewer_terms):
    X, y = rows(12)
    mean, covariance = np.array([0.5, 0.2]), np.array([[1.0, -0.9], [-0.9, 1.0]])
    problem = bp.problem("classification", X, y, model=linear_function(2))
    risk, terms = bp.Gaussian(problem, mean, covariance).certified_risk
    deviations = np.sqrt(np.einsum("ij,jk,ik->i", X, covariance, X))
    exact = ndtr(-(2 * y - 1) * (X @ mean) / deviations).mean()
    assert abs(risk - exact) < 4 * 0.5 / np.sqrt(terms)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_noisy_error_rate_is_unbiased(classes, rng):
    X, y = rows(12, classes)
    options = {"model": bp.Network((3,)), "class_weight": {0: 3.0}}
    problem = bp.problem("classification", X, y, **options)
    mean, deviation = rng.normal(size=problem.dimension), np.full(problem.dimension, 0.7)
    estimate = problem.capability(bp.extend.Reparameterised).risk_under_diagonal
    with full_precision():
        noisy = jax.jit(estimate, static_argnums=3)(mean, deviation, jax.random.key(0), 100_000)
    whole = problem.risk(bp.Gaussian(problem, mean, deviation**2).sample(50_000))
    assert float(noisy) == pytest.approx(whole.mean(), abs=0.012)


def test_adam_finds_the_optimum_of_the_closed_form():
    X, noise = rows(40)
    y, options = 1e7 + X @ [1.0, -2.0] + noise, {"prior_variance": 9.0, "centre": 1e7}
    linear = bp.problem("regression", X, y, **options)
    found = bp.fit(
        bp.problem("regression", X, y, model=linear_function(2), **options), "vb-diagonal"
    )
    best = bp.fit(linear, "vb-diagonal")
    excess = bp.Gaussian(linear, found.mean, found.covariance).free_energy - best.free_energy
    assert -1e-3 < excess < 0.05


def test_vb_needs_a_gradient_of_a_function():
    problem = bp.problem("classification", *rows(12), model=linear_function(2))
    with pytest.raises(Unsupported, match="cross-entropy"):
        bp.fit(problem, "vb-diagonal")


def test_one_annealed_network_is_unbiased(monkeypatch):
    for name, value in {"_LEAST_WORK": 0, "_USUAL_WORK": 0, "_PILOT_STAGES": 4}.items():
        monkeypatch.setattr(long_ladder, name, value)
    model = bp.Network((2,), gain=2.0)
    problem = bp.problem("classification", *rows(8), model=model, loss="cross-entropy", lam=4)
    energies = problem.lam * problem.risk(problem.prior.sample(400_000, 0))
    log_z = logsumexp(-energies) - np.log(len(energies))
    start = bp.Gaussian(problem, np.full(problem.dimension, 0.2), 1.2)
    settings = {"kernel": "steered", "init": start, "effort": 0.01}
    runs = [bp.fit(problem, "smc", seed=seed, **settings) for seed in range(100)]
    assert {run.diagnostics["particles"] for run in runs} == {1}
    ratios = np.exp([-run.free_energy - log_z for run in runs])
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 10 < 0.5


def test_the_sampler_certifies_a_network_better_than_vb(tmp_path, fewer_terms):
    X, y = rows(1500, 3)
    model = bp.Network((16,))
    problem = bp.problem("classification", X[:500], y[:500], model=model, loss="cross-entropy")
    vb = bp.fit(problem, "vb-diagonal", effort=0.2)
    smc = bp.fit(problem, "smc", effort=0.02)
    assert smc.diagnostics["particles"] == 1
    assert smc.free_energy < vb.free_energy - 10
    one = smc.draw()
    error = (one.predict(X[500:]) != y[500:]).mean()
    assert error < bp.certify(one).value < bp.certify(vb).value < problem.constant_risk
    bp.save(one, tmp_path / "network.npz", bp.certify(one))
    assert (bp.load(tmp_path / "network.npz").predict(X) == one.predict(X)).all()


def test_a_function_takes_any_pytree_and_ignores_its_values():
    def apply(params, X):
        (weights, squash, power), offset = params
        return squash(X**power @ weights) + offset

    def scores(params):
        model = bp.Function(apply, params)
        theta = model.theta_of(((np.array([[1.0, 0.0], [2.0, 3.0]]), jnp.tanh, 2), 0.5))
        assert model.params_at(theta)[1] == 0.5
        return model.scores(theta[None], X)[0]

    X = rows(5)[0]
    by_class = np.tanh(X**2 @ [[1.0, 0.0], [2.0, 3.0]])
    for first in (np.zeros((2, 2)), jnp.ones((2, 2))):
        assert scores(((first, jnp.tanh, 2), 7.0)) == pytest.approx(by_class @ [-1, 1])


@pytest.mark.parametrize(
    ("apply", "message"),
    [
        (lambda w, X: (X - X.mean(axis=0)) @ w, "depends on other rows"),
        (lambda w, X: (X @ w)[:, :2], r"must give the shape \(8, 3\)"),
    ],
)
def test_a_function_that_cannot_be_certified_is_refused(apply, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("classification", *rows(20, 3), model=bp.Function(apply, np.zeros((2, 3))))


def test_a_function_whose_closure_changes_is_not_scored_by_stale_code():
    factor = [1.0]
    model = bp.Function(lambda w, X: factor[0] * X @ w, np.zeros(2))
    X, y = rows(6)
    posterior = bp.Gaussian(bp.problem("classification", X, y, model=model), [1.0, 1.0], 1.0)
    before = model.scores(np.ones((1, 2)), X)
    factor[0] = -1.0
    assert model.scores(np.ones((1, 2)), X) == pytest.approx(-before)
    with pytest.raises(ValueError, match="has changed since the fit"):
        bp.certify(posterior)


def test_a_saved_function_opens_only_with_that_function(tmp_path):
    (X, y), path = rows(12), tmp_path / "function.npz"
    one = bp.Gaussian(
        bp.problem("classification", X, y, model=linear_function(2)), [1, 2], 1
    ).draw()
    bp.save(one, path)
    assert (bp.load(path, model=linear_function(2)).predict(X) == one.predict(X)).all()
    others = {
        "holds no code": None,
        "another count": linear_function(3),
        "other scores": bp.Function(lambda w, X: -X @ w, np.zeros(2)),
    }
    for message, other in others.items():
        with pytest.raises(ValueError, match=message):
            bp.load(path, model=other)


def product(weights, X):
    return X @ weights


def test_an_estimator_of_a_function_is_pickled(fewer_terms):
    X, y = rows(60)
    model = bp.Function(product, np.zeros(2))
    fitted = bp.GibbsClassifier(model=model, lam=30.0, effort=0.02, prior_fraction=0).fit(X, y)
    assert (pickle.loads(pickle.dumps(fitted)).predict(X) == fitted.predict(X)).all()


def test_a_function_with_two_outputs_is_refused_for_regression():
    model = bp.Function(lambda weights, rows: rows @ weights, np.zeros((3, 2)))
    with pytest.raises(ValueError, match="one number a row"):
        bp.problem("regression", np.eye(3), [1.0, 2.0, 3.0], model=model)


def test_a_function_of_many_rows_keeps_its_gradient_in_bounded_memory():
    def apply(weights, inputs):
        return jnp.tanh(inputs @ weights[:2]) @ weights[2]

    model, rng = bp.Function(apply, np.zeros((3, 2000))), np.random.default_rng(0)
    theta, inputs = rng.normal(size=(1, 6000)), rng.normal(size=(2100, 2))
    slope = jax.jit(jax.grad(lambda theta, inputs: (model.scores(theta, inputs) ** 2).sum()))
    with full_precision():
        plain = jax.jit(jax.grad(lambda weights: (apply(weights, inputs) ** 2).sum()))
        expected = np.ravel(plain(theta.reshape(3, -1)))
        np.testing.assert_allclose(slope(theta, inputs)[0], expected, rtol=1e-8, atol=1e-6)
        many = slope.lower(theta, np.zeros((60_000, 2))).compile()
    assert many.memory_analysis().temp_size_in_bytes < 8 * 60_000 * 2000 / 4
