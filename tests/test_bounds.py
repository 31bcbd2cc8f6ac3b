import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import bench_pacvb as bp
from bench_pacvb.bounds import formulas

risks, kls = st.floats(0, 1), st.floats(0, 500)
sizes, epsilons = st.integers(1, 10**7), st.floats(1e-9, 0.5)


def test_formulas_on_a_worked_example():
    given_values = 0.1, 5.0, 400, 0.05
    budget = (5 + math.log(800)) / 400
    assert formulas.mcallester(*given_values) == pytest.approx(0.1 + math.sqrt(budget / 2))
    assert formulas.hoeffding(*given_values, t=80) == pytest.approx(0.2 + (5 + math.log(20)) / 80)
    catoni = (1 - math.exp(-(20 + 5 + math.log(20)) / 400)) / (1 - math.exp(-0.5))
    assert formulas.catoni(*given_values, t=200) == pytest.approx(catoni)
    q = formulas.seeger(*given_values)
    assert stats.entropy([0.1, 0.9], [q, 1 - q]) == pytest.approx(budget)
    assert q > 0.1


@given(budget=st.floats(1e-12, 20))
def test_kl_inverse_at_zero_risk_is_rounded_upward(budget):
    assert 0 <= formulas.kl_inverse(0.0, budget) + math.expm1(-budget) < 1e-12


@given(risk=risks, kl=kls, n=sizes, eps=epsilons)
def test_kl_bound_is_ordered(risk, kl, n, eps):
    bound = formulas.seeger(risk, kl, n, eps)
    assert risk <= bound <= min(1, formulas.mcallester(risk, kl, n, eps) + 1e-9)
    assert formulas.seeger(risk, kl + 1, n, eps) >= bound
    assert formulas.seeger(risk, kl, n, eps / 2) >= bound


@pytest.mark.parametrize("true_risk", [0.02, 0.3, 0.5])
def test_bounds_on_one_predictor_fail_no_more_than_eps(true_risk):
    n, eps = 60, 0.1
    chances = stats.binom.pmf(np.arange(n + 1), n, true_risk)
    for bound, extra in [
        (formulas.seeger, ()),
        (formulas.mcallester, ()),
        (formulas.catoni, (40,)),
        (formulas.hoeffding, (20,)),
    ]:
        fails = [bound(errors / n, 0, n, eps, *extra) < true_risk for errors in range(n + 1)]
        assert chances @ fails <= eps


@pytest.mark.parametrize("bound", ["catoni", "hoeffding"])
def test_a_temperature_chosen_on_the_data_is_paid_for(bound, plane):
    posterior = bp.fit(plane, "vb-full")
    grid = formulas.temperature_grid(120)
    paid = [bp.certify(posterior, bound, 0.05 / len(grid), t=t).value for t in grid]
    free = [bp.certify(posterior, bound, 0.05, t=t).value for t in grid]
    assert bp.certify(posterior, bound).value == min(paid) > min(free)


def test_a_hinge_fit_is_certified_in_the_zero_one_loss(rng):
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200) > 0.8
    for kind, n in [("classification", 200), ("ranking", y.sum())]:
        hinge = bp.fit(bp.problem(kind, X, y, loss="hinge"), "vb-full")
        same = bp.Gaussian(bp.problem(kind, X, y), hinge.mean, hinge.covariance)
        certificate = bp.certify(hinge)
        assert certificate.value == pytest.approx(formulas.seeger(same.risk, same.kl, n, 0.05))
        assert (certificate.status, certificate.n) == ("certified", n)


def test_an_estimated_kl_gives_no_certificate_unless_asked(plane):
    posterior = bp.Particles(plane, [[1.0, -1.0]], [0.0], log_z=-12.0)
    with pytest.raises(ValueError, match="allow_estimate"):
        bp.certify(posterior)
    assert bp.certify(posterior, allow_estimate=True).status == "estimated"


def test_a_negative_kl_is_zero_when_slight_and_withheld_when_not(plane):
    theta = np.array([[1.0, -1.0]])
    energy = plane.lam * plane.risk(theta)[0]
    slight, broken = (
        bp.Particles(plane, theta, [0.0], log_z=excess - energy, kl_status="certified")
        for excess in (1, 8)
    )
    assert (slight.kl, slight.kl_status) == (0, "certified")
    assert (broken.kl, broken.kl_status) == (None, "unknown")
    assert broken.alarms
    with pytest.raises(ValueError, match="KL is unknown"):
        bp.certify(broken, allow_estimate=True)


def test_later_edits_of_the_data_do_not_reach_a_certificate(rng):
    X, y = rng.normal(size=(50, 2)), np.arange(50) % 2
    untouched = bp.Gaussian(bp.problem("ranking", X.copy(), y.copy()), [1, 0], 0.1)
    posterior = bp.Gaussian(bp.problem("ranking", X, y), [1, 0], 0.1)
    X[:, 0] = y
    assert bp.certify(posterior) == bp.certify(untouched)
