from functools import partial

import jax
import numpy as np
import pytest
from bench_pacvb_samplers.elliptical_slice import _State, slice_step
from bench_pacvb_samplers.ensemble import Walkers
from scipy import signal, stats
from scipy.special import softmax
from truth import arcs

import bench_pacvb as bp
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.core.errors import Diverged
from bench_pacvb.posteriors.mixing import effective_size, rank_rhat
from bench_pacvb.references import design, references

MATRIX = "two-columns/factorization/squared"


@pytest.mark.parametrize("backend", ["mala", "emcee", "rwm", "elliptical-slice"])
def test_chains_reproduce_a_rough_posterior_in_ten_dimensions(backend):
    reference = references()["breast/classification/zero-one"]
    posterior = bp.fit(reference.build(), backend)
    deviation = posterior.problem.risk(posterior.sample(2000)).std()
    error = deviation / np.sqrt(posterior.diagnostics["ess"])
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=4 * error + 5e-5)
    assert (posterior.kl_status, posterior.alarms) == ("estimated", ())
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=0.1)


def test_a_chain_on_a_matrix_has_no_kl():
    posterior = bp.fit(references()[MATRIX].build(), "gibbs")
    assert (posterior.kl, posterior.kl_status, posterior.free_energy) == (None, "unknown", None)
    assert not posterior.alarms


@pytest.mark.parametrize("backend", ["nuts", "ula", "sgld"])
def test_gradient_methods_refuse_the_zero_one_loss(backend, plane):
    with pytest.raises(ValueError, match=r"true gradient.*flat almost everywhere"):
        bp.fit(plane, backend)


@pytest.mark.parametrize("backend", ["ula", "sgld"])
def test_the_unadjusted_bias_shrinks_with_the_step(backend):
    reference = references()["plane/classification/hinge"]
    problem, biases, errors = reference.build(), [], []
    for step in (0.8, 0.4, 0.1):
        posterior = bp.fit(problem, backend, step=step, draws=1500)
        biases.append(posterior.risk - reference.gibbs_risk)
        deviation = problem.risk(posterior.sample(4000)).std()
        errors.append(deviation / np.sqrt(posterior.diagnostics["ess"]))
    assert (-np.diff(biases) > 3 * np.hypot(errors[1:], errors[:-1])).all()
    assert abs(biases[-1]) < biases[0] / 4


def regression(scale=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    return bp.problem("regression", X, scale * (X[:, 0] + rng.normal(size=40)))


# The milder ones end on finite numbers, far from the posterior.
@pytest.mark.parametrize(
    ("backend", "setting", "value"),
    [
        ("ula", "step", 10),
        ("ula", "step", 100),
        ("ula", "step", 10000),
        ("advi", "learning_rate", 30),
        ("advi", "learning_rate", 10000),
    ],
)
def test_a_divergence_names_the_setting_that_caused_it(backend, setting, value):
    with pytest.raises(Diverged, match=f"diverged: {setting}={value} is too"):
        bp.fit(regression(), backend, effort=0.1, **{setting: value})


def test_elliptical_slice_ends_on_huge_labels_and_says_why_it_failed():
    posterior = bp.fit(regression(1e9), "elliptical-slice", effort=0.1)
    assert any("too coarse to sample by" in alarm for alarm in posterior.alarms)
    assert posterior.kl is None


def test_elliptical_slice_reports_chains_that_find_no_slice():
    class Needle(bp.Problem, bp.Continuous):
        """The chains start in its eye, which no proposal hits."""

        def starting_points(self, count, seed):
            return np.zeros((count, 1))

        def risk(self, theta):
            return 1000.0 * (theta[..., 0] != 0)

    posterior = bp.fit(Needle(prior=bp.GaussianPrior(1), size=1), "elliptical-slice", effort=0.003)
    assert posterior.diagnostics["evaluations_per_step"] == 100
    assert "a chain is stuck" in posterior.alarms[0]


def test_a_slice_step_that_gives_up_still_keeps_its_target(rng):
    target = stats.norm(0.96, 0.4)  # the prior N(0, 2²) times the likelihood below

    def state_at(z):
        return _State(z, -3 * ((z - 1) ** 2).sum())

    @jax.jit
    @partial(jax.vmap, in_axes=(0, 0, None))
    def run(key, z, most_tries):
        step = partial(slice_step, state_at, 2.0, most_tries=most_tries)
        keys = jax.random.split(key, 5)
        return jax.lax.scan(lambda state, key: step(key, state), state_at(z), keys)[0].position

    start = target.rvs((20_000, 1), random_state=rng)
    for most_tries in (1, 3, 100):
        with full_precision():
            keys = rng.integers(2**32, size=(len(start), 2), dtype=np.uint32)
            end = np.asarray(run(keys, start, most_tries))
        assert (end != start).mean() > 0.4
        assert stats.kstest(end[:, 0], target.cdf).pvalue > 0.001


def published_rhat(trace):
    """Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), sections 3.1, 4.1 and 4.2."""
    halves = trace.reshape(2 * len(trace), -1)
    rhats = []
    for values in (halves, abs(halves - np.median(halves))):
        ranks = stats.rankdata(values).reshape(values.shape)
        z = stats.norm.ppf((ranks - 3 / 8) / (ranks.size + 1 / 4))
        rhats.append(1 - 1 / z.shape[1] + z.mean(axis=1).var(ddof=1) / z.var(axis=1, ddof=1).mean())
    return np.sqrt(max(rhats))


def test_rhat_sees_chains_that_differ_in_spread_or_in_place(rng):
    noise = rng.normal(size=(4, 1000))
    uneven = noise * [[1], [1], [0.1], [0.1]]
    for trace in (noise, uneven, noise + np.arange(4)[:, None]):
        assert rank_rhat(trace) == pytest.approx(published_rhat(trace))
    assert rank_rhat(uneven) == pytest.approx(1.447, abs=0.03)
    assert rank_rhat(np.tile([0.0, 1.0], (4, 50))) < 1  # folded, two values become one


def autoregression(rng, chains, length, time):
    """Of variance 1 and this integrated autocorrelation time."""
    lag = (time - 1) / (time + 1)
    noise = np.sqrt(1 - lag**2) * rng.normal(size=(chains, length + 200, 2))
    return signal.lfilter([1], [1, -lag], noise, axis=1)[:, 200:]


def test_the_ess_of_an_autoregression(rng):
    assert effective_size(autoregression(rng, 8, 4500, 9)[..., 0]) == pytest.approx(4000, rel=0.15)


def test_walkers_are_judged_by_their_autocorrelation_time(rng):
    draws = autoregression(rng, 64, 1000, 9)
    problem = regression().with_prior(1.0).with_lam(1e-9)  # whose posterior is N(0, I)
    long = Walkers(problem, draws, 10, {})
    assert long.diagnostics["autocorrelation_time"] == pytest.approx(90, rel=0.15)
    assert long.diagnostics["ess"] == pytest.approx(64_000 / 9, rel=0.15)
    assert not long.alarms
    # As independent chains, so many walkers would pass.
    assert not bp.Chains(problem, draws[:, :200]).alarms
    short = Walkers(problem, draws[:, :200], 10, {})
    assert "autocorrelation times" in short.alarms[0]
    assert short.kl is None


def test_walkers_in_separate_modes_raise_an_alarm(rng):
    apart = rng.normal(size=(16, 200, 2)) + 9 * (np.arange(16) < 8)[:, None, None]
    assert "have not mixed (R̂" in Walkers(regression(), apart, 1, {}).alarms[0]


def exact_draws(plane, rng, count):
    """The radius keeps its prior law, so resampled prior draws are nearly exact and independent."""
    theta = rng.normal(size=(400_000, 2))
    return rng.choice(theta, size=count, p=softmax(-plane.lam * plane.risk(theta)))


def test_bridge_sampling_on_one_exact_chain(plane, rng):
    risks, log_terms = arcs(*design("plane"), plane.lam)
    kl = -plane.lam * softmax(log_terms) @ risks - np.log(np.exp(log_terms).sum())
    assert bp.Chains(plane, exact_draws(plane, rng, 8001)).kl == pytest.approx(kl, abs=0.06)


@pytest.mark.parametrize("fault", ["never moved", "have not mixed", "too short"])
def test_faulty_chains_get_an_alarm_and_no_kl(fault, plane, rng):
    draws = exact_draws(plane, rng, 2000).reshape(4, 500, 2)
    if fault == "never moved":
        draws[2] = draws[2, 0]
    elif fault == "have not mixed":
        draws[0] *= 0.1
    else:
        draws = draws[:, :2]
    posterior = bp.Chains(plane, draws)
    assert fault in posterior.alarms[0]
    assert (posterior.kl, posterior.kl_status) == (None, "unknown")
