"""The risk of one θ, or of a few, is computed without compiled code and has the same value."""

import jax
import numpy as np
import pytest

import bench_pacvb as bp
from bench_pacvb._support import placement
from bench_pacvb._support.numerics import full_precision
from bench_pacvb.losses.margins import Hinge
from bench_pacvb.runner.probes.plain_risks import races

X = np.random.default_rng(0).normal(size=(30, 3))
SIGNS, CLASSES, GROUPS = X[:, 0] > 0, X.argmax(axis=1), np.arange(30) ** 2 // 100


def test_every_built_in_risk_is_that_of_plain_numpy_and_calls_no_compiled_code(rng, monkeypatch):
    monkeypatch.delattr(placement, "_compiled_in_blocks")
    for race in races(0):
        theta = rng.normal(size=race.problem.dimension)
        value = race.problem.risk(theta)
        assert type(value) is np.float64, race.name
        assert value == pytest.approx(race.plain(theta), rel=1e-11), race.name


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("classification", SIGNS, {"loss": "hinge", "groups": GROUPS}),
        ("classification", SIGNS, {"loss": "cross-entropy", "class_weight": "balanced"}),
        ("classification", SIGNS, {"loss": {"name": "cross-entropy", "floor": 0}}),
        ("classification", CLASSES, {"loss": {"name": "cross-entropy", "floor": 1e-300}}),
        ("classification", CLASSES, {"groups": GROUPS}),
        ("regression", X[:, 0], {"centre": 2.0, "loss": "clipped", "label_range": (-5, 5)}),
        ("regression", X[:, 0], {"centre": 2.0, "model": bp.Network((2,))}),
    ],
)
def test_numpy_agrees_with_jax_on_weights_ties_and_extreme_values(name, y, options, rng):
    problem = bp.problem(name, X, y, **options)
    scales = np.array([0, 1, 1e3, 1e200, np.nan])
    theta = scales[:, None] * rng.normal(size=problem.dimension)
    with full_precision():
        expected = jax.jit(type(problem).risk)(problem, theta)
    np.testing.assert_allclose([problem.risk(one) for one in theta], expected, rtol=1e-11)
    np.testing.assert_allclose(problem.risk(theta), expected, rtol=1e-11)


def test_a_subclass_of_a_loss_keeps_its_own_formula():
    class Doubled(Hinge):
        def value(self, scores, targets):
            return 2 * super().value(scores, targets)

    assert bp.problem("classification", X, SIGNS, loss=Doubled()).risk(np.zeros(3)) == 2
