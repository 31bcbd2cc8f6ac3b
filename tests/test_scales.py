"""Data in any units give a right answer or a refusal that names the cause, never a false one."""

import re

import numpy as np
import pytest
from truth import assert_mean, rational_arcs_log_z, rational_regression_log_z

import bench_pacvb as bp
from bench_pacvb.data.scaling import Scaling

GAUSSIAN = ["vb-fixed", "vb-isotropic", "vb-diagonal", "vb-full"]
CERTIFYING = {
    ("classification", "zero-one"): [*GAUSSIAN, "smc", "exact"],
    ("classification", "hinge"): [*GAUSSIAN, "vb-sgd", "advi", "smc", "exact"],
    ("ranking", "zero-one"): [*GAUSSIAN, "smc", "exact"],
    ("ranking", "hinge"): [*GAUSSIAN, "vb-sgd", "smc"],
    ("regression", "squared"): [*GAUSSIAN, "smc", "exact"],
    ("regression", "clipped"): [*GAUSSIAN, "smc"],
    ("regression", "sparse"): ["vb-diagonal", "vb-full", "smc"],
    ("factorization", "squared"): ["vb-cavi", "smc"],
    ("aggregation", "numbers"): ["exact"],
}
CAUSES = "beyond ±1e|must lie between 1e|[Rr]escale|nearly parallel|rounding"
EFFORT = {"smc": 0.002, "vb-sgd": 0.01, "advi": 0.05}
CASES = 8
DRAWS = 1000


def powers_of_ten(rng, count):
    """One factor for all, for some, or another for each; most within the range that is accepted."""
    exponents = rng.uniform(-1, 1, count) * rng.choice([0, 10, 30, 99, 99, 300])
    if (pattern := rng.integers(3)) < 2:
        exponents = exponents[0] * ((rng.random(count) < 0.7) | (pattern == 0))
    return 10.0 ** (-np.abs(exponents) if rng.random() < 0.4 else exponents)


def scaled_case(kind, loss, rng):
    """The inputs, the labels and the options of a problem."""
    X = rng.normal(size=(30, 2))
    signal, unit = np.tanh(X @ [1, 0.5] + 0.3 * rng.normal(size=30)), powers_of_ten(rng, 1)[0]
    with np.errstate(over="ignore"):
        X *= powers_of_ten(rng, 30)[:, None] if rng.random() < 0.5 else 1
        X *= powers_of_ten(rng, 2) if rng.random() < 0.5 else 1
    X = X.clip(-1e300, 1e300)
    if kind in ("classification", "ranking"):
        return X, signal > 0, {"loss": loss}
    options = {"label_range": (-unit, unit)}
    if kind == "factorization":
        X, options = (np.arange(30) % 5, np.arange(30) % 6), options | {"rank": 1}
    if kind == "regression":
        options |= {"prior": "sparse"} if loss == "sparse" else {"loss": loss}
    return X, unit * signal, options


def certified_losses(kind, X, y, options, theta):
    """The certified risk of each θ, with none of the package's arithmetic."""
    if kind == "factorization":
        scores = theta[:, X[0]] * theta[:, 5 + X[1]]
    elif kind == "classification":
        sizes = np.abs(X).max(axis=1, keepdims=True)
        return ((theta @ (X / np.where(sizes > 0, sizes, 1)).T >= 0) != y).mean(axis=1)
    else:
        scores = theta @ X.T
    if kind == "ranking":
        return (1 - np.sign(scores[:, y, None] - scores[:, None, ~y])).mean(axis=(1, 2)) / 2
    low, high = options["label_range"]
    return (((scores.clip(low, high) - y) / (high - low)) ** 2).mean(axis=1)


@pytest.mark.parametrize(
    ("kind", "loss", "backend"),
    [(*problem, backend) for problem, backends in CERTIFYING.items() for backend in backends],
)
def test_at_any_scale_a_certificate_is_right_or_refused_with_the_cause(kind, loss, backend):
    answered = 0
    cases = CASES // 2 if (loss, backend) == ("hinge", "exact") else CASES  # quadrature is slow
    for seed in range(cases):
        rng = np.random.default_rng([seed, *f"{kind}{loss}{backend}".encode()])
        X, y, options = scaled_case(kind, loss, rng)
        try:
            problem = bp.problem(kind, X, y, **options)
            posterior = bp.fit(problem, backend, effort=EFFORT.get(backend, 1))
            certificate = bp.certify(posterior)
        except ValueError as refusal:
            assert re.search(CAUSES, str(refusal)), f"seed {seed}: {refusal}"  # noqa: PT017
            continue
        answered += 1
        losses = certified_losses(kind, X, y, options, posterior.sample(DRAWS))
        error = 5 * (losses.std() / DRAWS**0.5 + 1 / DRAWS)
        assert posterior.certified_risk.value == pytest.approx(losses.mean(), abs=error), seed
        assert certificate.value > losses.mean() - error or certificate.value == 1
        if (log_z := true_log_z(kind, loss, X, y, problem.lam)) is not None:
            # A sampler's K̂ is too low by x nats with a chance of exp(−x) at most.
            lowest = -log_z * (1 - 1e-9) - (7 if backend == "smc" else 1e-6)
            assert problem.lam * posterior.risk + certificate.kl > lowest, seed
    assert answered >= cases / 4


def true_log_z(kind, loss, X, y, lam):
    if (kind, loss) == ("classification", "zero-one"):
        return rational_arcs_log_z(X, y, lam)
    return (
        rational_regression_log_z(X, y, lam) if (kind, loss) == ("regression", "squared") else None
    )


@pytest.mark.parametrize("backend", ["vb-full", "vb-diagonal", "smc"])
def test_rows_whose_squares_underflow_count_like_any_other(rng, backend):
    X = rng.normal(size=(400, 3))
    y, tiny = X[:, 0] > 0, X * np.where(np.arange(400) < 40, 1, 1e-170)[:, None]
    plain, shrunk = (
        bp.fit(
            bp.problem("classification", each, y, lam=20), backend, effort=EFFORT.get(backend, 1)
        )
        for each in (X, tiny)
    )
    errors = ((shrunk.sample(4000) @ X.T >= 0) != y).mean(axis=1)
    assert_mean(errors, shrunk.certified_risk.value)
    assert shrunk.free_energy == pytest.approx(plain.free_energy, abs=0.3)
    np.testing.assert_allclose(shrunk.predict_proba(tiny), shrunk.predict_proba(X), atol=1e-12)


def test_a_score_that_underflows_keeps_its_sign():
    problem = bp.problem("classification", [[-1e-300], [1e-300]], ["down", "up"])
    posterior = bp.Gaussian(problem, [1e-40], 1e-90)
    assert posterior.predict([[-1e-300], [1e-300]]).tolist() == ["down", "up"]


def test_pairs_whose_scores_round_alike_are_tied(rng):
    t = rng.normal(size=40)
    problem = bp.problem("ranking", np.column_stack([np.ones(40), 1e-30 * t]), t > 0)
    posterior = bp.Gaussian(problem, [1, 1], 0.01)
    assert posterior.risk == pytest.approx(0.5) == problem.risk(posterior.sample(100)).mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_kl_lost_in_the_rounding_of_huge_risks_gives_no_certificate(seed):
    rng = np.random.default_rng(seed)
    X, y = 1e9 * rng.normal(size=(40, 30)), 1e9 * rng.uniform(-1, 1, 40)
    problem = bp.problem("regression", X, y, lam=40, label_range=(-1e9, 1e9))
    with pytest.raises(ValueError, match="rounding may have moved it by"):
        bp.certify(bp.fit(problem, "smc", seed=seed, effort=0.02))


def test_the_allowance_for_rounding_is_added_to_the_kl():
    problem = bp.problem("regression", np.zeros((2, 1)), [1e5, 1e5], lam=1)  # K = 0, log Z = −10¹⁰
    run = bp.Particles(problem, [[0.0]], [0.0], log_z=-1e10, kl_status="certified")
    assert 1e10 * np.finfo(float).eps < run.kl < 0.1


@pytest.mark.parametrize(("mean", "variance"), [(0.0, 1e-320), (1.0, 1e-30)])
def test_a_gaussian_too_narrow_for_float64_gives_no_certificate(plane, mean, variance):
    with pytest.raises(ValueError, match=r"underflows|rounding blurs"):
        bp.certify(bp.Gaussian(plane, [mean, mean], variance))


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_scaling_gives_the_same_table_in_any_units(rng, size):
    X = rng.normal(size=(20, 2))
    np.testing.assert_allclose(Scaling.fitted(size * X)(size * X), Scaling.fitted(X)(X))


def with_an_income(rng, size, offset=0.0):
    """Two informative columns, the first with that offset; ones; an idle column of that size."""
    X = rng.normal(size=(300, 2))
    signal = X.sum(axis=1) + 0.3 * rng.normal(size=300)
    return np.column_stack(
        [X + np.array([offset, 0]), np.ones(300), size * rng.lognormal(0, 0.5, 300)]
    ), signal


LOSSES = [("classification", "zero-one"), ("ranking", "zero-one"), ("regression", "clipped")]


@pytest.mark.parametrize("backend", ["vb-full", "vb-diagonal"])
@pytest.mark.parametrize(("kind", "loss"), [*LOSSES, ("classification", "hinge")])
@pytest.mark.parametrize("size", [300, 5e4, 1e12])
def test_an_idle_column_in_large_units_costs_the_log_of_their_size(backend, kind, loss, size):
    def free_energy(size):
        X, signal = with_an_income(np.random.default_rng(0), size)
        options = {"label_range": (-8, 8), "lam": 300 * 16**2} if kind == "regression" else {}
        problem = bp.problem(kind, X, signal if options else signal > 0, loss=loss, **options)
        return bp.fit(problem, backend).free_energy

    assert free_energy(size) == pytest.approx(free_energy(10) + np.log(size / 10), abs=0.3)


@pytest.mark.parametrize("backend", ["vb-full", "vb-diagonal"])
@pytest.mark.parametrize("offset", [2000, 1e7])
def test_an_offset_does_not_hide_a_column(rng, backend, offset):
    X, signal = with_an_income(rng, 1, offset)
    assert bp.fit(bp.problem("classification", X, signal > 0, lam=1500), backend).risk < 0.1


@pytest.mark.parametrize("ratio", [1e6, 1e-6, 1e30])
def test_smc_finds_log_z_whatever_the_columns_units(rng, ratio):
    X = rng.normal(size=(300, 2))
    y = X.sum(axis=1) + 0.3 * rng.normal(size=300) > 0
    problem = bp.problem("classification", X * [1, ratio], y, lam=600)
    runs = [bp.fit(problem, "smc", seed=seed, effort=0.05) for seed in range(8)]
    log_z = rational_arcs_log_z(X * [1, ratio], y, 600)
    assert_mean([np.exp(-run.free_energy - log_z) for run in runs], 1)
    assert max(abs(run.free_energy + log_z) for run in runs) < 1
