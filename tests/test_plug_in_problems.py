"""A user's problem, whose data may change in place and whose scores may have any shape."""

import sys
import threading
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.core.backend import configure
from bench_pacvb.core.capabilities import Differentiable
from bench_pacvb.core.errors import Diverged
from bench_pacvb.runner.timing import timed

GLOBAL = np.zeros(4)


class Location(bp.Problem, bp.Continuous):
    """The squared distance from `read(store)`."""

    def __init__(self, store, read=np.asarray, lam=10.0, prior=None):
        super().__init__(prior=prior or bp.GaussianPrior(1), size=4, lam=lam)
        self.store, self.read = store, read

    def risk(self, theta):
        return ((theta - self.read(self.store)) ** 2).mean(axis=-1)

    def certified_risk(self, theta):
        return jnp.minimum(self.risk(theta), 1)


class ShiftedPrior:
    dimension = 1

    def __init__(self):
        self.centre = 0.0

    def sample(self, count, seed):
        return self.centre + np.random.default_rng(seed).normal(size=(count, 1))

    def log_density(self, theta):
        return jax.scipy.stats.norm.logpdf(theta, self.centre).sum(axis=-1)


def read_global(_):
    return GLOBAL


def holder(kind, monkeypatch):
    """What a problem keeps, how it reads that, and the four zeros to change in place."""
    zeros = np.zeros(4)
    if kind == "Series":
        return (series := pd.Series(zeros)), pd.Series.to_numpy, series.iloc
    if kind == "DataFrame":
        return (frame := pd.DataFrame({"y": zeros})), lambda kept: kept.y.to_numpy(), frame.iloc
    if kind == "list":
        return (values := [0.0] * 4), np.asarray, values
    if kind == "global":
        monkeypatch.setattr(sys.modules[__name__], "GLOBAL", zeros)
    stores = {
        "array": (zeros, jnp.asarray),
        "dict": ({"y": [zeros]}, lambda kept: kept["y"][0]),
        "object": (SimpleNamespace(y=zeros), lambda kept: kept.y),
        "unpicklable": (SimpleNamespace(y=zeros, lock=threading.Lock()), lambda kept: kept.y),
        "closure": (None, lambda _: zeros),
        "global": (None, read_global),
    }
    return *stores[kind], zeros


COPIED = ["array", "Series", "DataFrame", "list", "dict"]
SHARED = ["object", "unpicklable", "closure", "global"]


@jax.jit
def compiled_log_posterior(problem):
    return problem.log_posterior(jnp.zeros((1, 1)))[0] + np.log(2 * np.pi) / 2


@pytest.mark.parametrize("kind", COPIED + SHARED)
def test_compiled_code_follows_a_change_in_place_but_not_a_new_lam(kind, monkeypatch):
    store, read, cells = holder(kind, monkeypatch)
    with full_precision():  # which also keeps compiled code on disk
        for value in (0.0, 2.0, 0.0):
            cells[0] = value
            expected = -(value**2) / 4
            assert compiled_log_posterior(Location(store, read)) == pytest.approx(10 * expected)
            with timed() as timing:
                again = float(compiled_log_posterior(Location(store, read, lam=3.0)))
            assert again == pytest.approx(3 * expected)
            assert timing.compilations == timing.cache_hits == 0


@pytest.mark.parametrize("kind", COPIED + SHARED)
def test_a_posterior_is_scored_on_the_data_of_its_fit_or_not_at_all(kind, monkeypatch):
    store, read, cells = holder(kind, monkeypatch)
    problem = Location(store, read)
    posterior = bp.Particles(problem, [[0.5]], [0.0], log_z=-4.0, kl_status="certified")
    cells[0] = 0.5
    if kind in COPIED:
        certificate = bp.certify(posterior)
        assert (certificate.risk, certificate.kl) == (0.25, pytest.approx(1.5, abs=1e-9))
    else:
        with pytest.raises(ValueError, match=r"Location\.risk has changed since the fit"):
            bp.certify(posterior)


def test_smc_certifies_the_new_values_of_a_series_and_of_a_prior():
    series, prior = pd.Series(np.zeros(4)), ShiftedPrior()
    for value, centre in [(0.0, 0.0), (2.0, 0.0), (2.0, 1.5)]:
        series[:], prior.centre = value, centre
        problem = Location(series, prior=prior)
        posterior = bp.fit(problem, "smc")
        log_z = -np.log(21) / 2 - 10 / 21 * (value - centre) ** 2
        assert -posterior.free_energy == pytest.approx(log_z, abs=0.2)
    with timed() as timing:
        unscored = bp.fit(problem.with_lam(9.0), "smc", seed=1)
    assert timing.compilations == timing.cache_hits == 0
    prior.centre = 0.0
    with pytest.raises(ValueError, match="log_prior has changed since the fit"):
        bp.certify(unscored)


def test_a_risk_that_calls_back_to_the_host_reads_its_own_problem():
    class OnHost(Location):
        def risk(self, theta):
            result = jax.ShapeDtypeStruct(theta.shape[:-1], theta.dtype)
            return jax.pure_callback(lambda at: Location.risk(self, np.asarray(at)), result, theta)

    series = pd.Series(np.zeros(4))
    for value in (1.0, 2.0):
        series[:] = value
        assert compiled_log_posterior(OnHost(series)) == pytest.approx(-10 * value**2)


def test_a_risk_may_hand_its_own_problem_to_compiled_code():
    problem = Location(np.ones(4))
    problem.read = lambda _: jax.jit(lambda own: own.store)(problem)
    assert compiled_log_posterior(problem) == pytest.approx(-10)


class Outputs(Location):
    classes = np.array([0, 1])

    def scores(self, theta, inputs):
        scores = theta[:, :, None] * inputs
        return scores.transpose(self.store)


@pytest.mark.parametrize(("rows", "outputs"), [(20, 3), (7, 3), (20, 20), (1, 1)])
def test_scores_with_a_third_axis(rows, outputs, rng):
    X, theta = rng.normal(size=(rows, outputs)), rng.normal(size=(20, 1))
    weights = rng.dirichlet(np.ones(20))
    posterior = bp.Particles(Outputs((0, 1, 2), len), theta, np.log(weights))
    np.testing.assert_allclose(posterior.predict(X), weights @ theta * X)
    with pytest.raises(ValueError, match="needs one score an example"):
        posterior.predict_proba(X)
    for axes in [(1, 0, 2), (0, 2, 1), (2, 0, 1)]:
        with pytest.raises(ValueError, match=r"Outputs\.scores must have shape \(draws, examples"):
            bp.Particles(Outputs(axes, len), theta, np.log(weights)).predict(X)


def test_a_saved_posterior_keeps_the_third_axis(rng, tmp_path):
    @bp.register_problem("outputs")
    class Saved(Outputs):
        def __init__(self, inputs, labels):
            super().__init__((0, 1, 2), len)

        def without_examples(self):
            return None, None, {}

    X, theta = rng.normal(size=(20, 3)), rng.normal(size=(20, 1))
    bp.save(bp.Particles(Saved(None, None), theta, np.zeros(20)), tmp_path / "saved.npz")
    np.testing.assert_allclose(bp.load(tmp_path / "saved.npz").predict(X), theta.mean() * X)


class Faulty(Location, Differentiable):
    def risk(self, theta):
        theta = theta[..., 0]
        if self.store == "value":
            return jnp.sqrt(theta + 1)
        return jnp.where(theta > 0, jnp.sqrt(theta), 0.0)


@pytest.mark.parametrize(
    "backend", [name for name in bp.backends() if not configure(name, {}).refusal(Faulty("value"))]
)
def test_every_backend_names_a_nan_risk(backend):
    with pytest.raises(Diverged, match=r"Faulty\.risk is NaN at θ = \[-[1-9]|risk is not finite"):
        bp.fit(Faulty("value"), backend)


@pytest.mark.parametrize("backend", ["ula", "nuts", "advi"])
def test_gradient_methods_name_a_nan_gradient(backend):
    with pytest.raises(Diverged, match=r"gradient of Faulty\.risk is NaN at θ = \[-"):
        bp.fit(Faulty("gradient"), backend)
