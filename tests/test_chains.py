import numpy as np
import pytest
from scipy.special import softmax
from truth import arcs

import bench_pacvb as bp
from bench_pacvb.references import design, references

MATRIX = "two-columns/factorization/squared"


@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("mala", "plane/classification/zero-one"),
        ("mala", "plane/ranking/hinge"),
        ("mala", "breast/classification/zero-one"),
        ("mala", MATRIX),
        ("emcee", "plane/ranking/zero-one"),
        ("emcee", "breast/classification/zero-one"),
        ("gibbs", MATRIX),
    ],
)
def test_chains_reproduce_the_gibbs_risk_and_log_z(backend, name):
    reference = references()[name]
    posterior = bp.fit(reference.build(), backend)
    deviation = posterior.problem.risk(posterior.sample(2000)).std()
    error = deviation / np.sqrt(posterior.diagnostics["ess"])
    assert posterior.risk == pytest.approx(reference.gibbs_risk, abs=4 * error + 5e-5)
    assert not posterior.alarms
    if name == MATRIX:
        assert (posterior.kl, posterior.kl_status, posterior.free_energy) == (None, "unknown", None)
    else:
        assert posterior.kl_status == "estimated"
        assert -posterior.free_energy == pytest.approx(reference.log_z, abs=0.1)


@pytest.mark.parametrize("name", ["plane/ranking/zero-one", "breast/classification/zero-one"])
def test_blackjax_smc_estimates_log_z_and_claims_no_more(name):
    reference = references()[name]
    posterior = bp.fit(reference.build(), "smc-blackjax")
    assert -posterior.free_energy == pytest.approx(reference.log_z, abs=4 * 0.066)
    assert posterior.kl_status == "estimated"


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
