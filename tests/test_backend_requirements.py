"""With a user's prior, loss or model, a backend is either right or says why it cannot work."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.core.backend import configure
from bench_pacvb.extend import Diverged, Loss, Model

X = np.linspace(-1, 2, 20)[:, None]
LABELS = np.where(np.sin(7 * X[:, 0]) + X[:, 0] > 0, 1, -1)
GRID = np.linspace(-30, 30, 60_001)[:, None]
GENERAL = {"smc", "smc-blackjax", "smc-waste-free", "nested", "emcee", "rwm", "elliptical-slice"}
GENERAL |= {"smc-particles"}
BY_GRADIENT = {"mala", "nuts", "ula", "sgld", "advi", "vb-flow"}
BY_ADAM = {"vb-diagonal", "vb-low-rank"}


class Logistic:
    dimension = 1

    def sample(self, count, seed):
        return np.random.default_rng(seed).logistic(size=(count, 1))

    def log_density(self, theta):
        return -2 * jnp.logaddexp(theta / 2, -theta / 2).sum(axis=-1)


class Uniform:
    dimension = 1

    def sample(self, count, seed):
        return np.random.default_rng(seed).random((count, 1))

    def log_density(self, theta):
        return jnp.where((theta >= 0) & (theta <= 1), 0.0, -jnp.inf).sum(axis=-1)


class Exponential(Loss):
    task = "classes"

    def value(self, scores, targets):
        return jnp.exp(-scores * targets)


class Saturating(Model):
    def dimension(self, columns):
        return columns

    def scores(self, theta, inputs):
        return jnp.tanh(theta @ inputs.T)


def hinge(prior):
    return bp.problem("classification", X, LABELS, loss="hinge", prior=prior)


def accepting(problem):
    bundled = (name for name in bp.backends() if "bench_pacvb_" in configure(name, {}).__module__)
    return {name for name in bundled if configure(name, {}).refusal(problem) is None}


def test_a_prior_with_only_draws_and_a_density_is_refused_where_more_is_needed():
    problem = hinge(Logistic())
    assert accepting(problem) == GENERAL | BY_GRADIENT
    assert configure("smc", {}).guide(problem) is None
    with pytest.raises(ValueError, match="closed-form KL"):
        bp.fit(problem, "vb-full")
    for backend in ("smc", "smc-blackjax"):
        with pytest.raises(ValueError, match="no VB fit"):
            bp.fit(problem, backend, start="vb")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"loss": Exponential()}, GENERAL | {"dynesty"}),
        ({"loss": "hinge", "model": Saturating()}, GENERAL | BY_GRADIENT | BY_ADAM | {"dynesty"}),
        ({"loss": "zero-one", "model": Saturating()}, GENERAL | {"mala", "dynesty"}),
        ({"loss": "zero-one", "prior": Logistic()}, GENERAL | {"mala"}),
    ],
)
def test_no_backend_takes_a_users_part_for_one_that_it_knows(options, expected):
    assert accepting(bp.problem("classification", X, LABELS, **options)) == expected


@pytest.mark.parametrize("backend", ["smc", "advi"])
def test_a_prior_with_only_draws_and_a_density_is_fitted_as_quadrature_has_it(backend):
    problem = hinge(Logistic())
    risks = np.maximum(0, 1 - GRID @ (X[:, 0] * LABELS)[None]).mean(axis=1)
    log_terms = -20 * risks - 2 * np.logaddexp(GRID / 2, -GRID / 2)[:, 0] + np.log(1e-3)
    posterior = bp.fit(problem, backend, effort=0.5)
    assert posterior.free_energy == pytest.approx(-logsumexp(log_terms), abs=0.2)
    assert posterior.mean == pytest.approx(softmax(log_terms) @ GRID, abs=0.1)


@pytest.mark.parametrize("backend", ["ula", "advi"])
def test_leaving_the_priors_support_is_an_error(backend):
    with pytest.raises(Diverged, match=r"support|density is zero"):
        bp.fit(hinge(Uniform()), backend, effort=0.1)
