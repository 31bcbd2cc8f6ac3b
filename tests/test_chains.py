import numpy as np
import pytest
from scipy.special import softmax
from truth import arcs

import bench_pacvb as bp
from bench_pacvb.backend import Diverged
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


def test_a_step_that_is_far_too_long_diverges():
    with pytest.raises(Diverged, match="diverged"):
        bp.fit(references()[MATRIX].build(), "ula", step=1e4)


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
