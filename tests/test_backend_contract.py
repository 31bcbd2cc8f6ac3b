"""What holds for every registered backend, and for a user's own."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import bench_pacvb as bp
from bench_pacvb.core.backend import BACKENDS, configure
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.references import references
from bench_pacvb.runner.timing import timed


def small_problem(kind, seed, lam):
    """Class counts and the observed pattern change with the seed; the shapes do not."""
    rng = np.random.default_rng(seed)
    if kind == "factorization":
        positions = rng.integers(4, size=40), rng.integers(3, size=40)
        options = {
            "rank": 2,
            "shape": (4, 3),
            "prior_mean": seed / 10,
            "label_range": (0, 1 + seed),
        }
        return bp.problem(kind, positions, rng.random(40), lam=lam, offsets=True, **options)
    if kind in ("regression", "online"):
        own = {"prior": "sparse", "tau": 1.0 + seed} if kind == "regression" else {}
        X, y, ends = rng.normal(size=(40, 3)), rng.random(40), (-seed, 1)
        return bp.problem(kind, X, y, lam=lam, label_range=ends, centre=seed / 10, **own)
    if kind == "aggregation":
        return bp.problem(kind, rng.random((40, 3)), None, lam=lam)
    labels = np.where(np.arange(40) < 12 + 5 * seed, f"yes{seed}", "no")
    X = rng.normal(size=(40, 3)) + (labels != "no")[:, None]
    return bp.problem(kind, X, labels, loss="hinge", lam=lam, prior_variance=1.0 + seed)


@contextmanager
def unusual_jax_settings():
    with (
        jax.default_prng_impl("rbg"),
        jax.threefry_partitionable(False),
        jax.legacy_prng_key("error"),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.transfer_guard("disallow"),
    ):
        yield


# Their own tests count their compilations, on a problem that they compile anyway.
SLOW_TO_COMPILE = ("smc-waste-free", "nested", "mclmc", "vb-flow")
PAIRS = [
    (kind, backend)
    for kind in PROBLEMS.names()
    for backend in bp.backends()
    if backend not in (*SLOW_TO_COMPILE, "dynesty")  # which is slow to run, and all NumPy
    and configure(backend, {}).refusal(small_problem(kind, 0, 20)) is None
]


# Ranking has all that the other linear problems have, and class counts besides.
@pytest.mark.parametrize(
    ("kind", "backend"),
    [pair for pair in PAIRS if pair[0] not in ("classification", "regression") or pair[1] == "smc"],
)
def test_seeds_repeat_and_new_data_compile_nothing(kind, backend):
    first = bp.fit(small_problem(kind, 0, 20), backend, seed=1, effort=0.1)
    with timed() as timing:
        bp.fit(small_problem(kind, 1, 35.5), backend, seed=2, effort=0.1)
        with unusual_jax_settings():
            again = bp.fit(small_problem(kind, 0, 20), backend, seed=1, effort=0.1)
    assert timing.compilations == timing.cache_hits == 0
    draws = first.sample(7, seed=3)
    assert (type(draws), draws.dtype, len(draws)) == (np.ndarray, np.float64, 7)
    np.testing.assert_array_equal(draws, again.sample(7, seed=3))
    assert not jax.config.jax_enable_x64


def test_every_continuous_problem_runs_under_every_family():
    for kind in ("classification", "ranking", "factorization", "regression"):
        assert {BACKENDS.get(b).family for k, b in PAIRS if k == kind} >= {
            "SMC",
            "MCMC",
            "Langevin",
            "VB",
        }


def test_the_documented_importance_sampler(plane):
    @bp.register_backend("importance")
    @dataclass(frozen=True)
    class Importance(bp.Backend):
        requires = (bp.Continuous,)
        draws: int = 100_000

        def fit(self, problem, *, seed, effort):
            theta = problem.prior.sample(round(self.draws * effort), seed)
            log_w = -problem.lam * problem.risk(theta)
            log_z = logsumexp(log_w) - np.log(len(theta))
            return bp.Particles(problem, theta, log_w, log_z=log_z, kl_status="certified")

    assert "importance" in bp.backends()
    for name in ("plane/classification/zero-one", "plane/ranking/hinge"):
        reference = references()[name]
        posterior = bp.fit(reference.build(), "importance", seed=0)
        error = posterior.diagnostics["weight_ess"] ** -0.5
        assert -posterior.free_energy == pytest.approx(reference.log_z, abs=4 * error)
        assert bp.certify(posterior).status == "certified"
    matrix = references()["two-columns/factorization/squared"].build()
    assert bp.fit(matrix, "importance", draws=50).sample(3).shape == (3, 8)
    with pytest.raises(ValueError, match="cannot start from"):
        bp.fit(plane, "importance", init=posterior)


def test_a_problem_of_the_user_runs_under_general_backends(rng):
    @bp.register_problem("location")
    class Location(bp.Problem, bp.Continuous):
        def __init__(self, inputs, labels, *, lam=None):
            super().__init__(prior=bp.GaussianPrior(1), size=len(labels), lam=lam)
            self.values = np.asarray(labels, dtype=float)
            self.notes = ["an attribute", "that cannot be hashed"]

        def risk(self, theta):
            return jnp.mean((theta - self.values) ** 2, axis=-1)

    values = rng.normal(1.0, size=30)
    problem = bp.problem("location", None, values, lam=10)
    posterior = bp.fit(problem, "emcee", effort=0.5)
    log_z = -np.log(21) / 2 - 10 * values.var() - 10 / 21 * values.mean() ** 2
    assert -posterior.free_energy == pytest.approx(log_z, abs=0.03)
    assert -bp.fit(problem, "smc").free_energy == pytest.approx(log_z, abs=0.1)
    assert bp.Gaussian(problem, [20 / 21 * values.mean()], 1 / 21).free_energy == pytest.approx(
        -log_z, abs=0.03
    )
    with pytest.raises(ValueError, match="vb-full needs a closed form"):
        bp.fit(problem, "vb-full")
    with pytest.raises(ValueError, match="no certified_risk"):
        bp.certify(posterior, allow_estimate=True)


def test_a_name_cannot_be_taken_from_its_owner():
    @dataclass(frozen=True)
    class Impostor(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return None

    with pytest.raises(ValueError, match="taken by bench_pacvb_samplers"):
        bp.register_backend("smc")(Impostor)
    with pytest.raises(TypeError, match="dataclass"):
        bp.register_backend("plain")(object)
    bp.register_backend("mine")(Impostor)
    bp.register_backend("mine")(Impostor)  # as when a notebook cell is run again
    with pytest.raises(TypeError, match="returned NoneType"):
        bp.fit(small_problem("ranking", 0, 1), "mine")


def test_predictions_follow_the_draws(plane, rng):
    X = np.vstack([rng.normal(size=(20, 2)), np.zeros(2)])
    for backend in ("vb-full", "smc"):
        posterior = bp.fit(plane, backend, progress=True)
        scores = posterior.sample(40_000) @ X.T
        np.testing.assert_allclose(posterior.decision_function(X), scores.mean(axis=0), atol=0.04)
        share = (scores >= 0).mean(axis=0)
        expected = np.column_stack([1 - share, share])
        np.testing.assert_allclose(posterior.predict_proba(X), expected, atol=4 * 0.5 / 200)
        assert (posterior.predict(X) == np.where(X @ posterior.mean >= 0, 1, -1)).all()


def test_the_public_names_load_and_importing_them_stays_light():
    assert all(getattr(bp, name) for name in bp.__all__)
    program = (
        "import sys, bench_pacvb, bench_pacvb.cli; bench_pacvb.backends(); "
        "assert 'jax' not in sys.modules; "
        "import bench_pacvb.runner.run, bench_pacvb.report.write; "
        "assert not [name for name in sys.modules if name.startswith('bench_pacvb_')]; "
        "import bench_pacvb_variational.flow; assert 'flowjax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
