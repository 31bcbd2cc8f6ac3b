"""Each count of evaluations, against one that a spy takes where the data are really read."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bench_pacvb_samplers.margin_paths import coordinates, margin_sweeps

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb._support.evaluations import counting, one_fit
from bench_pacvb.online.game import Game
from bench_pacvb.problems.assembly import margins
from bench_pacvb.problems.assembly.mean_loss import LinearMeanLoss
from bench_pacvb.problems.factorization import problem as factorization
from bench_pacvb.problems.factorization.bilinear import SquaredErrors
from bench_pacvb.problems.ranking.pair_margins import PairMargins
from bench_pacvb.problems.ranking.pair_steering import PairSteering
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import Suite

ROWS = 20
X = np.random.default_rng(0).normal(size=(ROWS, 2))
SEEN = Counter()


@pytest.fixture(autouse=True)
def nothing_seen_yet():
    SEEN.clear()


def passes(problem, backend, run=bp.fit, **settings):
    with counting() as total:
        run(problem, backend, **settings)
    jax.effects_barrier()
    assert total.is_complete
    return pytest.approx((total.risk / problem.size, total.gradient / problem.size))


def watched(theta, share):
    """The identity. It notes each θ that goes through, and each gradient that comes back."""

    def note(kind, rows):
        jax.debug.callback(lambda rows: SEEN.update({kind: share * rows.size}), rows)

    @jax.custom_vjp
    def identity(theta):
        return theta

    identity.defvjp(lambda theta: (theta, None), lambda _, back: (note("back", back) or back,))
    note("forth", theta)
    return identity(theta)


class Watched(bp.Problem, bp.Continuous, extend.Differentiable):
    has_users_code = False  # or the spy would also see the harness's guards

    def __init__(self):
        super().__init__(prior=bp.GaussianPrior(1), size=ROWS)

    def risk(self, theta):
        if isinstance(theta, np.ndarray):
            SEEN["forth"] += theta.size
            return (theta**2).sum(axis=-1)
        return (watched(theta, 1) ** 2).sum(axis=-1)

    def minibatch_risk(self, theta, key, size):
        return (watched(theta, size / ROWS) ** 2).sum()


SHORT = {"chains": 2, "warm_up": 2, "draws": 3, "thinning": 2}
COMPILED = {
    "rwm": SHORT,
    "mala": SHORT,
    "ula": SHORT,
    "sgld": SHORT | {"batch": 5},
    "elliptical-slice": SHORT | {"chains": 1},  # in a batch, a chain that is done idles on
    "nuts": {"chains": 1, "warm_up": 20, "draws": 4},
    "emcee": {"walkers": 6, "warm_up": 2, "steps": 3},
    "smc": {"particles": 8, "stages": 2},
    "smc-blackjax": {"particles": 6, "moves": 2},
    "advi": {"iterations": 5, "samples": 2},
}


@pytest.mark.parametrize("backend", COMPILED)
def test_compiled_backends_report_what_they_ran(backend):
    counted = passes(Watched().with_lam(2), backend, **COMPILED[backend])
    assert counted == (SEEN["forth"] - SEEN["back"], SEEN["back"])
    assert SEEN["forth"] > 0


@pytest.fixture
def spy(monkeypatch):
    def spy(owner, name, kind, amount):
        real = getattr(owner, name)

        def spying(*arguments, **keywords):
            SEEN[kind] += amount(*arguments)
            return real(*arguments, **keywords)

        monkeypatch.setattr(owner, name, spying)

    return spy


def assert_seen(problem, backend, **settings):
    assert passes(problem, backend, **settings) == (SEEN["risk"], SEEN["gradient"])
    assert SEEN.total() > 0


@pytest.mark.parametrize(
    "backend", ["vb-fixed", "vb-isotropic", "vb-diagonal", "vb-full", "vb-low-rank"]
)
def test_a_closed_form_is_one_pass(backend, spy):
    spy(margins, "summed_over_rows", "gradient", lambda *_: 1)
    assert_seen(bp.problem("classification", X, X[:, 0] > 0, lam=100), backend)


def test_tuning_counts_each_fold_by_its_rows_and_not_the_scoring(spy):
    spy(margins, "summed_over_rows", "gradient", lambda loss, rows, *_: len(rows) / ROWS)
    problem = bp.problem("classification", X, X[:, 0] > 0)
    assert_seen(problem, "vb-diagonal", run=bp.tune, by="cv", folds=2, lams=[5, 10])


@pytest.mark.parametrize(
    ("backend", "settings"), [("coordinate", SHORT), ("smc", {"particles": 4, "stages": 2})]
)
def test_a_coordinate_move_is_one_column_and_the_warm_start_counts(
    backend, settings, spy, monkeypatch
):
    monkeypatch.setattr(coordinates, "sweep", margin_sweeps.sweep.py_func)
    spy(margin_sweeps, "_losses", "risk", lambda *given: given[1] / (2 if given[5].any() else 1))
    spy(margins, "summed_over_rows", "gradient", lambda *_: 1)
    assert_seen(bp.problem("classification", X, X[:, 0] > 0), backend, **settings)


def test_smc_on_the_host_is_not_counted_twice(spy):
    spy(PairMargins, "on_host", "risk", lambda self, theta: len(theta))
    spy(PairSteering, "gradient", "gradient", lambda self, z, width: len(z))
    problem = bp.problem("ranking", X, X[:, 0] > 0, lam=2)
    assert_seen(problem, "smc", start="prior", particles=8, stages=2)


def test_a_minibatch_is_its_share_of_the_rows(spy):
    spy(margins.Margins, "loss_of_normal_margins", "all", lambda self, means, _: len(means) / ROWS)
    problem = bp.problem("classification", X, X[:, 0] > 0, loss="hinge")
    counted = passes(problem, "vb-sgd", iterations=8, batch=5)
    assert counted == (SEEN["all"] - 2, 2)


@pytest.mark.parametrize(
    ("backend", "loss", "settings"),
    [
        ("gibbs", "squared", {"warm_up": 1, "sweeps": 4}),
        ("smc", "squared", {"particles": 8, "stages": 2, "start": "prior"}),
        ("vb-cavi", "squared", {"sweeps": 3}),
        ("vb-cavi", "hinge", {"sweeps": 3}),
    ],
)
def test_each_block_of_a_sweep_is_one_pass(backend, loss, settings, spy):
    spy(SquaredErrors, "risk_in_block", "gradient", lambda _, side, other, *__: other[0].size / 4)
    spy(factorization, "score_moments", "gradient", lambda *_: 1)
    spy(factorization.Factorization, "_host_risk", "risk", lambda self, theta: len(theta))
    positions = np.divmod(np.arange(16), 4)
    problem = bp.problem("factorization", positions, np.sign(X[:16, 0]), rank=1, loss=loss, lam=2)
    assert_seen(problem, backend, **settings)


def test_a_pass_of_a_forecaster_is_the_whole_stream(spy):
    spy(Game, "loss", "risk", lambda self, predictions, labels: np.size(predictions) / ROWS)
    spy(LinearMeanLoss, "_expected_risk", "gradient", lambda self, *_: self.size / ROWS)
    stream = bp.problem("online", X, np.tanh(X[:, 0]), label_range=(-1, 1), learning_rate=2.0)
    for backend, settings in [("ewa", {"particles": 16}), ("vb-online", {"iterations": 2})]:
        SEEN.clear()
        assert_seen(stream, backend, **settings)
    assert [passes(stream, "sva"), passes(stream, "svb")] == [(0, 1), (0, 1)]
    experts = bp.problem("online", X, np.tanh(X[:, 0]), label_range=(-9, 9), experts=True)
    assert passes(experts, "ewa") == (1, 0)


class Median(bp.Problem, bp.Continuous):
    def __init__(self, inputs, labels):
        super().__init__(prior=bp.GaussianPrior(1), size=len(labels))
        self.values = np.array(labels, dtype=float)

    def risk(self, theta):
        return abs(theta - self.values).mean(axis=-1)


compiled_risk = jax.jit(lambda problem, theta: problem.risk(theta))


def metrics_of(work, problem="classification"):
    """Of a backend that evaluates 30 + 1 risks from Python, and then does `work`."""

    @dataclass(frozen=True)
    class Prototype(bp.Backend):
        def fit(self, problem, *, seed, effort):
            theta = problem.prior.sample(30, seed)
            log_weights = -problem.risk(theta.reshape(5, 6, -1)).ravel()
            problem.log_posterior(theta=theta[0])
            work(problem, theta)
            return bp.Particles(problem, theta, log_weights)

    bp.register_backend("prototype")(Prototype)
    bp.register_problem("median")(Median)
    case = {"problem": problem, "data": "synthetic-linear", "data_options": {"rows": 30}}
    [cell] = Suite(backends=["prototype"], baselines=False, cases=[case]).cells()
    record = run_cell(*cell)
    assert record.status == "ok", record.reason
    return record.metrics


@pytest.mark.parametrize("problem", ["classification", "median"])
def test_the_harness_counts_calls_from_python_and_not_its_own(problem):
    metrics = metrics_of(lambda problem, theta: problem.capability(bp.Continuous), problem)
    assert (metrics["evaluations"], metrics["gradient_evaluations"]) == (31, 0)


def test_reports_add_to_the_calls():
    def work(problem, theta):
        compiled_risk(problem, theta)
        extend.count_evaluations(risk=len(theta), gradient=2)
        extend.count_evaluations(gradient=4, examples=problem.size / 4)

    metrics = metrics_of(work, "median")
    assert [metrics[f"{kind}evaluations"] for kind in ("", "risk_", "gradient_")] == [64, 61, 3]
    with pytest.raises(ValueError, match="not negative"):
        extend.count_evaluations(risk=-1)


def test_a_chain_on_a_regression_has_a_count_for_its_log_z():
    problem = bp.problem("regression", X, X[:, 0])
    chains = bp.Chains(problem, bp.fit(problem, "exact").sample(2000).reshape(4, 500, 2))
    assert chains.risk > 0
    with counting() as total, one_fit(ROWS):
        assert chains.kl_status == "estimated"
    # The bridge evaluates one proposal for each draw of the later half, and 32 θ gauge rounding.
    assert (total.is_complete, total.risk / ROWS) == (True, 1000 + 32)


def in_a_thread(problem, theta):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(problem.risk, theta).result()


@runtime_checkable
class WithExamples(bp.Continuous, Protocol):
    def examples(self): ...


def after_a_warm_start(problem, theta):
    bp.fit(problem, "vb-diagonal")
    problem.examples()


@pytest.mark.parametrize(
    ("problem", "work"),
    [
        ("median", lambda problem, theta: jax.eval_shape(problem.risk, jnp.asarray(theta))),
        ("median", compiled_risk),
        ("median", lambda *again: compiled_risk(*again)),  # this time, nothing is traced
        ("median", in_a_thread),
        ("median", lambda problem, theta: pickle.dumps(problem)),
        ("classification", lambda problem, theta: problem.capability(extend.StoredMargins)),
        ("classification", lambda problem, theta: problem.capability(WithExamples)),
        ("classification", after_a_warm_start),
    ],
)
def test_work_that_cannot_be_seen_leaves_no_count(problem, work):
    assert "evaluations" not in metrics_of(work, problem)


def test_a_problem_from_a_notebook_can_still_be_sent_to_a_worker():
    class Local(Median):
        def risk(self, theta):
            return 2 * super().risk(theta)

    assert pickle.loads(cloudpickle.dumps(Local(None, [1.0]))).risk(np.zeros(1)) == 2
