"""`smc` from a backend's fit, and from a user's law with a density."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from bench_pacvb_samplers.general_paths.density_path import DensityPath
from bench_pacvb_samplers.tempering.annealing import ladder
from bench_pacvb_samplers.tempering.both_ways import backward_log_z
from bench_pacvb_samplers.tempering.request import Request
from bench_pacvb_samplers.tempering.routes import route_for
from made_up import record
from scipy import stats
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.extend import FreshDraws, Posterior, backend_named, full_precision
from bench_pacvb.references import references
from bench_pacvb.report.results import results_table
from bench_pacvb.report.starts import start_grids

# Its moves run on the host, so they need no compilation.
RANKING = references()["plane/ranking/hinge"]


class Box(Posterior):
    def __init__(self, problem, low, high, short=0.0):
        super().__init__(problem)
        self.low, self.high, self.short = np.array(low), np.array(high), short

    def random_draws(self, count, rng):
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def log_density(self, theta):
        is_inside = ((theta >= self.low) & (theta <= self.high)).all(axis=1)
        return np.where(is_inside, -np.log(self.high - self.low).sum() - self.short, -np.inf)


@pytest.fixture(scope="module")
def case():
    """The box holds under half of the posterior."""
    problem = RANKING.build()
    exact = bp.fit(problem, "exact")
    low = exact.mean - [0.0, 0.6]
    return problem, exact, Box(problem, low, low + np.array([0.6, 1.2]))


def frozen(problem, start, kernel, rng):
    run = Request(problem, "auto", kernel, 64, None, init=start)
    plan = route_for(run).sized_plan(run, start, rng)
    assert isinstance(plan.path, DensityPath)
    return plan.path, ladder(plan.knots, 24, [])


def test_both_runs_are_unbiased_from_a_law_of_partial_support(case, rng):
    problem, exact, box = case
    with full_precision():
        path, stages = frozen(problem, box, "pcn", rng)
        forward = []
        for _ in range(20):
            population, last = path.start(256, rng), 0.0
            for beta, moves in stages:
                path.anneal(population, last, beta, moves, rng)
                last = beta
            is_outside = np.isinf(box.log_density(population.theta))
            share = np.exp(population.log_weights) @ is_outside
            forward.append(np.exp(population.log_z - RANKING.log_z) * np.array([1, share]))
        backward = [
            np.exp(RANKING.log_z - backward_log_z(path, stages, theta, 8, rng))
            for theta in exact.sample(24)
        ]
    outside = np.isinf(box.log_density(exact.sample(50_000))).mean()
    errors = stats.sem(forward)
    assert outside > 0.5
    assert errors.max() < 0.04
    assert (abs(np.mean(forward, axis=0) - [1, outside]) < 4 * errors).all()
    assert np.mean(backward) == pytest.approx(1, abs=4 * stats.sem(backward))


@pytest.mark.parametrize("kernel", ["pcn", "steered"])
def test_a_move_keeps_the_target_half_way(case, kernel, rng):
    """Importance sampling from the start tells what that target is."""
    problem, _, box = case
    with full_precision():
        path, stages = frozen(problem, box, kernel, rng)
        path._last_fresh_beta = 0.0  # fresh draws would hide a fault in the other move
        population = path.start(8000, rng)
        population.reweight(-0.5 * population.potentials)
        population.resample(rng)
        before = np.isinf(box.log_density(population.theta[:, :-1]))
        rates = [path.move(population, 0.5, stages[12][1], rng) for _ in range(3)]
    assert min(rates) > 0.2
    after = np.isinf(box.log_density(population.theta[:, :-1]))
    assert after.mean() == pytest.approx(before.mean(), abs=0.03)


def test_a_start_may_reach_beyond_the_priors_support():
    class Uniform:
        dimension = 1

        def sample(self, count, seed):
            return np.random.default_rng(seed).random((count, 1))

        def log_density(self, theta):
            return jnp.where((theta >= 0) & (theta <= 1), 0.0, -jnp.inf).sum(axis=-1)

    problem = bp.problem("regression", [[1.0]], [0.9], prior=Uniform(), lam=5)
    grid = (np.arange(10_000) + 0.5) / 10_000
    terms = -5 * (grid - 0.9) ** 2 - np.log(len(grid))
    box = Box(problem, [0.5], [2.0])
    run = bp.fit(problem, "smc", init=box, kernel="pcn", effort=0.25)
    assert -run.free_energy == pytest.approx(logsumexp(terms), abs=4 * run.diagnostics["log_z_se"])
    assert run.diagnostics["log_z_se"] < 0.06
    assert run.mean[0] == pytest.approx(softmax(terms) @ grid, abs=0.03)

    @bp.register_backend("box")
    @dataclass(frozen=True)
    class InBox(bp.Backend):
        def fit(self, problem, *, seed, effort):
            return FreshDraws(Box(problem, [0.5], [2.0]), 10, seed)

    with pytest.raises(ValueError, match="which a backward run cannot reach"):
        bp.bracket(problem, [0.8], assume_exact=True, start="box", kernel="pcn", effort=0.25)


@pytest.mark.parametrize(("short", "fault"), [(0.5, "not the normalised"), (np.nan, "a number")])
def test_a_wrong_density_is_refused(case, short, fault):
    problem, _, box = case
    with pytest.raises(ValueError, match=f"Box.log_density .*{fault}"):
        bp.fit(problem, "smc", init=Box(problem, box.low, box.high, short), effort=1e-6)


@pytest.mark.parametrize("start", ["ep", "vb-diagonal", "vb-low-rank", "vb-full"])
def test_start_names_a_backend(start, plane):
    run, truth = bp.fit(plane, "smc", start=start, effort=0.05), bp.fit(plane, "exact").free_energy
    assert run.free_energy == pytest.approx(truth, abs=4 * run.diagnostics["log_z_se"])
    if start != "vb-full":  # which it fits more roughly
        by_hand = bp.fit(plane, "smc", init=bp.fit(plane, start), effort=0.05)
        assert run.free_energy == by_hand.free_energy


def test_a_start_that_cannot_be_had_is_refused(plane):
    reason = type(backend_named("smc"))(start="laplace").refusal(plane)
    assert reason.startswith("has no fit to start from, as laplace needs")
    fit = bp.fit(plane, "vb-full")
    for settings, fault in [
        ({"start": "EP"}, "start must be"),
        ({"start": fit}, "goes in init"),
        ({"start": "ep", "init": fit}, "takes no init"),
        ({"start": "ep", "path": True}, "from the prior"),
    ]:
        with pytest.raises(ValueError, match=fault):
            bp.fit(plane, "smc", **settings)


def test_the_report_gives_each_starts_cost_over_the_defaults():
    def runs(start, error, seconds):
        method, extra = (
            {"name": "smc", "settings": {"start": start}},
            {"settings": {"start": start}},
        )
        scores = {"log_z_error": error, "cpu_time": seconds}
        return [record(method, seed, extra=extra, **scores) for seed in range(4)]

    usual = [*runs("auto", 0.1, 2.0), *runs("prior", 0.5, 8.0)]
    assert list(start_grids(results_table(usual))) == []
    (grid,) = start_grids(results_table([*usual, *runs("ep", -0.2, 1.5)]))
    costs = {row.values[-2]: row.values[-1].split()[0] for row in grid.rows}
    assert {cost: float(ratio) for cost, ratio in costs.items()} == {
        "2.0e-02": 1,
        "2.0e+00": 100,
        "6.0e-02": 3,
    }
