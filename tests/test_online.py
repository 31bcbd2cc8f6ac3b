from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import Suite

ONLINE = ["ewa", "vb-online", "sva", "svb"]
rates = st.none() | st.floats(1e-3, 50)


def over_experts(advice, labels, rate):
    options = {"label_range": (0, 1), "experts": True, "learning_rate": rate, "checkpoints": 3}
    return bp.problem("online", advice, labels, **options)


def assert_within_the_bound(problem, advice, labels):
    run, (steps, experts) = bp.fit(problem, "ewa"), advice.shape
    rate, losses = problem.lam / steps, (advice.clip(0, 1) - labels[:, None]) ** 2
    weights = softmax(-rate * (np.cumsum(losses, axis=0) - losses), axis=1)
    np.testing.assert_allclose(run.forecasts, (weights * advice.clip(0, 1)).sum(axis=1), atol=1e-9)
    regret = ((run.forecasts - labels) ** 2).sum() - losses.sum(axis=0).min()
    assert run.regret == pytest.approx(regret, abs=1e-9)
    assert regret <= run.regret_bound <= np.log(experts) / rate + rate * steps / 2 + 1e-6


@given(table=arrays(float, (25, 4), elements=st.floats(-0.5, 1.5)), rate=rates)
def test_exact_weights_keep_their_bound_on_any_sequence(table, rate):
    advice, labels = table[:, 1:], table[:, 0].clip(0, 1)
    assert_within_the_bound(over_experts(advice, labels, rate), advice, labels)


@given(seed=st.integers(0, 999), experts=st.integers(1, 8), rate=rates)
def test_exact_weights_keep_their_bound_against_an_adversary(seed, experts, rate):
    """It knows the forecast, and picks the label that adds most to the regret."""
    advice = np.random.default_rng(seed).integers(2, size=(150, experts)).astype(float)
    labels, past = np.zeros(150), np.zeros(experts)
    used = over_experts(advice, labels, rate).lam / 150
    for step, row in enumerate(advice):
        forecast = softmax(-used * past) @ row
        labels[step] = max(
            (0, 1), key=lambda y: (forecast - y) ** 2 - (past + (row - y) ** 2).min()
        )
        past += (row - labels[step]) ** 2
    assert_within_the_bound(over_experts(advice, labels, rate), advice, labels)


def line(rng, steps=40, **options):
    x = rng.normal(size=steps)
    y = (0.7 * x + 0.3 * rng.normal(size=steps)).clip(-1, 1)
    options = {"label_range": (-1, 1), "learning_rate": 2.0, **options}
    return bp.problem("online", x[:, None], y, **options), x, y


GRID, SPACING = np.linspace(-9, 9, 6001, retstep=True)


def on_the_grid(x, y):
    """Predictions, and log of prior × exp(−2 × losses so far), a row a step."""
    predictions = np.outer(x, GRID).clip(-1, 1)
    losses = np.cumsum((predictions - y[:, None]) ** 2 / 4, axis=0)
    return predictions, stats.norm.logpdf(GRID) - 2 * np.vstack([0 * GRID, losses]), losses


def test_particles_follow_the_exact_weights_over_a_line(rng):
    problem, x, y = line(rng)
    predictions, log_terms, losses = on_the_grid(x, y)
    run = bp.fit(problem, "ewa", particles=20_000)
    exact = (softmax(log_terms[:-1], axis=1) * predictions).sum(axis=1)
    np.testing.assert_allclose(run.forecasts, exact, atol=4 / np.sqrt(14_000))
    assert run.losses.sum() - run.regret == pytest.approx(losses[-1].min(), abs=1e-4)


def test_refitted_vb_its_deltas_and_its_bound_against_quadrature(rng):
    problem, x, y = line(rng, steps=12)
    predictions, log_terms, losses = on_the_grid(x, y)
    forecasts, energies, point = [], [], np.zeros(2)
    for step in range(12):
        forecasts.append(
            stats.norm.pdf(GRID, point[0], np.exp(point[1])) @ predictions[step] * SPACING
        )

        def free_energy(point, target=log_terms[step + 1]):
            log_q = stats.norm.logpdf(GRID, point[0], np.exp(point[1]))
            return np.exp(log_q) @ (log_q - target) * SPACING

        best = optimize.minimize(free_energy, point)
        point = best.x
        energies.append(best.fun)
    deltas = (energies + logsumexp(log_terms[1:], axis=1) + np.log(SPACING)) / 2
    run = bp.fit(problem, "vb-online", tolerance=1e-8)
    np.testing.assert_allclose(run.forecasts, forecasts, atol=1e-3)
    np.testing.assert_allclose(run._bound.deltas, deltas, atol=0.01)
    bound = energies[-1] / 2 + 12 + deltas[:-1].sum() - losses[-1].min()
    assert run.regret < run.regret_bound == pytest.approx(bound, abs=0.03)


@pytest.mark.parametrize("backend", ["sva", "svb"])
def test_one_pass_updates_solve_their_linearised_problems(backend, rng):
    problem, x, y = line(rng, steps=6, prior_variance=0.5)
    mean, deviation, slopes = 0.0, 0.5**0.5, np.zeros(2)
    for feature, label in zip(x, y, strict=True):
        gradient = np.array([(mean * feature - label) * feature, deviation * feature**2]) / 2
        slopes = slopes + gradient if backend == "sva" else gradient
        anchor = (0.0, 0.5**0.5) if backend == "sva" else (mean, deviation)

        def criterion(point, slopes=slopes, anchor=anchor):
            spread = (point[1] ** 2 + (point[0] - anchor[0]) ** 2) / anchor[1] ** 2
            return 2 * slopes @ point + spread / 2 - np.log(point[1])

        mean, deviation = optimize.minimize(
            criterion, anchor, tol=1e-12, bounds=[(None, None), (1e-6, None)]
        ).x
    run = bp.fit(problem, backend)
    assert run.mean[0] == pytest.approx(mean, abs=1e-5)
    assert run.sample(40_000).std() == pytest.approx(deviation, rel=4 / np.sqrt(80_000))


@pytest.mark.parametrize("backend", ["sva", "svb"])
def test_one_pass_state_does_not_grow_and_a_wild_step_diverges(backend, rng):
    runs = [bp.fit(line(rng, steps, checkpoints=0)[0], backend) for steps in (300, 3000)]
    assert len({run.assessment().metrics["state_bytes"] for run in runs}) == 1
    with pytest.raises(ValueError, match="Lower the step"):
        bp.fit(line(rng, 300)[0], "sva", step=1e3)


@pytest.mark.parametrize("backend", ONLINE)
def test_no_forecast_depends_on_its_own_or_a_later_example_even_through_scaling(backend, rng):
    X, y = rng.normal(size=(100, 2)), rng.random(100)
    bp.register_dataset("mine")(lambda: bp.Dataset(X, y, label_range=(0, 1)))
    suite = Suite(backends=[backend], cases=[{"problem": "online", "data": "mine"}])
    before = bp.fit(split_cell(*suite.cells()[0]).train, backend).forecasts
    y[50:], X[51:] = rng.random(50), 3 * X[51:]
    after = bp.fit(split_cell(*suite.cells()[0]).train, backend).forecasts
    assert len(after) == 92  # the first eight rows set the scale
    assert (before == after).tolist() == [True] * 43 + [False] * 49


@pytest.mark.parametrize("backend", ONLINE)
def test_predict_gives_the_next_forecast(backend, rng):
    X, y = rng.normal(size=(6, 2)), rng.uniform(-2, 2, 6)
    options = {"label_range": (-2, 2), "learning_rate": 0.1, "prior_variance": 25}
    whole, early = (bp.fit(bp.problem("online", X[:t], y[:t], **options), backend) for t in (6, 5))
    assert early.predict(X[5:]) == pytest.approx(whole.forecasts[5])


def test_a_forecaster_of_the_user_is_run_scored_and_checked():
    @bp.register_backend("last-label")
    @dataclass(frozen=True)
    class LastLabel(bp.OnlineBackend):
        def init(self, game, *, seed, effort):
            return game.centre

        def predict(self, state, x):
            return state

        def update(self, state, x, y):
            return y

    case = {"problem": "online", "data": "bike", "options": {"label_range": [0, 1000]}}
    case["data_options"] = {"rows": 200}
    ((cell, data), other) = Suite(backends=["last-label", "smc"], cases=[case]).cells()
    record, labels = run_cell(cell, data), data.labels
    misses = np.diff(labels[16:], prepend=labels[:16].mean()) / 1000
    assert record.metrics["cumulative_loss"] == pytest.approx((misses**2).sum())
    assert record.notes == ["no regret bound, the backend takes no snapshots"]
    assert run_cell(*other).status == "skipped"
    with pytest.raises(AssertionError, match="FAIL online/linear, learns"):
        bp.check("last-label")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_range": None}, "give label_range"),
        ({"label_range": (0, 0.5)}, "outside label_range"),
        ({"lam": 1, "learning_rate": 1}, "not both"),
        ({"centre": 7}, "centre must lie"),
        ({"experts": True, "prior_variance": 1}, "Experts take"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        bp.problem("online", [[1.0], [2.0]], [0.0, 1.0], **{"label_range": (0, 1), **options})
