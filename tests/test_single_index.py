"""The single-index model, against its formula and against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.decomposition import PCA
from truth import assert_mean

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import Suite, load_suite

TERMS, SPARSITY = 6, 7  # the defaults


def basis(index, terms=TERMS, smoothness=2):
    angle = 2 * np.arctan(index / 2)
    waves = [
        wave(j * angle) / j**smoothness for j in range(1, terms + 1) for wave in (np.cos, np.sin)
    ]
    return 2 * np.stack([np.ones_like(index), index, *waves], axis=-1)


def direction_of(u, sparsity=SPARSITY):
    powers = np.sign(u) * np.abs(u) ** sparsity
    return powers / np.abs(powers).sum()


def tiny(rows=8, **options):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.5, 1.5, (rows, 2))
    y = (X @ [0.7, -0.3]) ** 2 + 0.2 * rng.standard_normal(rows)
    return bp.problem("regression", X, y, model=bp.SingleIndex(), lam=2.0 * rows, **options)


def log_z_by_quadrature(problem):
    """The link integrates out, and u's length too, which leaves its angle."""
    (X, y), prior = problem.examples(), problem.prior
    shares = np.full(len(y), 1 / len(y)) if problem.row_shares is None else problem.row_shares
    noise, centre = 1 / (2 * problem.lam * shares), prior.mean[:2] / prior.variance**0.5
    terms = []
    for angle in (np.arange(720) + 0.5) * 2 * np.pi / 720:
        unit = np.array([np.cos(angle), np.sin(angle)])
        along = unit @ centre  # the density of the angle is that of a projected normal
        density = np.exp(-centre @ centre / 2) * (1 + along * norm.cdf(along) / norm.pdf(along))
        design = basis(X @ direction_of(unit))
        covariance = prior.variance * design @ design.T + np.diag(noise)
        fit = multivariate_normal.logpdf(y, problem.centre + design @ prior.mean[2:], covariance)
        terms.append(fit + np.log(density / 720))
    return logsumexp(terms) + np.log(2 * np.pi * noise).sum() / 2


@pytest.mark.parametrize("seed", range(5))
def test_scores_follow_the_formula_at_any_scale_and_in_either_mode(seed):
    rng = np.random.default_rng(seed)
    terms, sparsity, columns = rng.integers(1, 9, size=3).tolist()
    model = bp.SingleIndex(terms, sparsity, smoothness=1.5)
    theta = rng.standard_normal((6, model.dimension(columns)))
    X = rng.standard_normal((7, columns)) * 10.0 ** rng.integers(-1, 3)
    expected = [
        basis(X @ direction_of(each[:columns], sparsity), terms, 1.5) @ each[columns:]
        for each in theta
    ]
    assert model.scores(theta, X) == pytest.approx(np.array(expected))
    assert model.scores(1e100 * theta, X) == pytest.approx(1e100 * np.array(expected))
    both = model.in_one_mode(np.stack([theta[0], theta[0] * model.mirror(columns)]))
    assert both[0] == pytest.approx(both[1])
    assert model.scores(both, X)[1] == pytest.approx(expected[0])
    assert not model.scores(0 * theta, X).any()


OFF_CENTRE = {
    "prior_mean": np.cos(2 * np.arange(16)),
    "prior_variance": 0.3,
    "centre": 0.5,
    "groups": [0, 0, 0, 0, 1, 2, 2, 3],
}


@pytest.mark.parametrize("options", [{}, OFF_CENTRE], ids=["centred", "off centre, in groups"])
def test_log_z_is_that_of_quadrature(options):
    problem = tiny(**options)
    posterior = bp.fit(problem, "smc", particles=1000, stages=50)
    # Over seeds, its deviation is 0.04.
    assert -posterior.free_energy == pytest.approx(log_z_by_quadrature(problem), abs=0.16)


def test_a_sweep_keeps_exact_draws_exact():
    """With more columns than leaders. Planted θ are posterior draws, so must stay prior draws."""
    from bench_pacvb_samplers.regression_paths.index_sweeps import Target, sweep

    rng, model, count = np.random.default_rng(0), bp.SingleIndex(), 3000
    X, mean = rng.uniform(-1, 1, (6, 7)), np.linspace(-0.6, 0.6, 21)
    problem = bp.problem("regression", X, np.zeros(6), model=model)
    table = problem.capability(bp.extend.SquaredIndex).index_table()
    theta = mean + 0.7 * rng.standard_normal((count, 21))
    labels = model.scores(theta, X) + 0.5 * rng.standard_normal((count, 6))
    before, risks = theta.copy(), np.empty(count)
    for number in np.repeat(np.arange(count), 4):
        target = Target(*table._replace(targets=labels[number]), mean, 0.7, 12.0)
        [risks[number]], _, _ = sweep(target, theta[number : number + 1], rng)
    assert risks == pytest.approx(((model.scores(theta, X) - labels) ** 2).mean(axis=1), rel=1e-8)
    white = (theta - mean) / 0.7
    assert abs(white.mean(axis=0)).max() < 4 / count**0.5
    assert abs((white**2).mean(axis=0) - 1).max() < 4 * (2 / count) ** 0.5
    assert risks.mean() == pytest.approx(0.25, abs=4 * 0.25 / (3 * count) ** 0.5)
    assert np.corrcoef(before[:, 0], theta[:, 0])[0, 1] < 0.5


def test_the_bracket_holds_the_truth():
    planted, theta = bp.plant(tiny(), seed=1)
    limits = bp.bracket(planted, theta, seed=0, effort=0.3)
    truth = log_z_by_quadrature(planted)
    assert (limits.forward, limits.backward) == pytest.approx((truth, truth), abs=0.5)


def test_it_finds_a_sparse_direction_and_its_link_beyond_the_unit_cube(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((80, 20))).add_prefix("x")
    index = 0.7 * X["x3"] - 0.3 * X["x8"]
    y = 5 + index + index**2 + 0.1 * rng.standard_normal(80)
    problem = bp.problem("regression", X, y, model=bp.SingleIndex(), lam=2000, centre=5.0)
    posterior = bp.fit(problem, "smc", effort=0.1)
    direction, link = bp.fitted_index(posterior, at=[-1.0, 0.0, 1.0])
    assert direction.loc[["x3", "x8"], "mean"].tolist() == pytest.approx([0.7, -0.3], abs=0.05)
    assert link["mean"].tolist() == pytest.approx([5, 5, 7], abs=0.25)
    bp.save(posterior, tmp_path / "index.npz")
    loaded = bp.load(tmp_path / "index.npz")
    assert loaded.predict(X) == pytest.approx(posterior.predict(X))
    assert bp.fitted_index(loaded)[0]["mean"].tolist() == pytest.approx(direction["mean"], abs=0.01)


def test_an_estimator_names_the_columns_of_its_direction(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(50, 10, (40, 2)), columns=["age", "dose"])
    settings = {"backend": "smc", "lam": 400.0, "effort": 0.01, "prior_fraction": 0.0}
    fitted = bp.GibbsRegressor(model="single-index", **settings).fit(X / 50, X["dose"] / 10)
    bp.save(fitted.posterior_, tmp_path / "index.npz")
    for posterior in (fitted.posterior_, bp.load(tmp_path / "index.npz")):
        assert bp.fitted_index(posterior)[0]["mean"].idxmax() == "dose"
    reduced = bp.GibbsRegressor(model="single-index", backend="smc", lam=40.0, effort=0.01)
    reduced.set_params(transformer=PCA(1), prior_fraction=0.2).fit(X, X["dose"])
    assert bp.fitted_index(reduced.posterior_)[0].index.tolist() == [0]


def test_an_informed_prior_sits_on_one_mode_and_tightens_the_bound():
    data = load_dataset("synthetic-single-index", {"rows": 200, "features": 5, "test_rows": 0})
    y = data.labels.clip(-1, 3)
    model = bp.SingleIndex()
    problem = bp.problem("regression", data.inputs, y, model=model, label_range=(-1, 3))
    grid = {"lams": [200], "prior_variances": [0.1], "guide": "smc", "effort": 0.0625}
    informed = bp.tune(problem, "smc", informed=0.5, **grid)
    centre = model.direction(informed.problem.prior.mean[None])[0]
    assert centre == pytest.approx([0.5, 0.5, 0, 0, 0], abs=0.15)
    centred = bp.fit(informed.problem.with_prior(1.0, 0.0), "smc", effort=0.0625)
    assert informed.kl < centred.kl - 5
    assert bp.certify(informed).value < bp.certify(centred).value
    assert bp.certify(informed.draw(0)).status == "certified"


def test_only_its_own_loss_and_prior_get_the_sweep():
    assert tiny().offers(bp.extend.SquaredIndex)
    assert not tiny(prior="sparse").offers(bp.extend.SquaredIndex)
    assert not tiny(loss="clipped", label_range=(-5, 5)).offers(bp.extend.SquaredIndex)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.SingleIndex(terms=0), "terms"),
        (lambda: bp.SingleIndex(terms=65), "at most 64"),
        (lambda: bp.SingleIndex(sparsity=2.5), "sparsity"),
        (lambda: bp.SingleIndex(smoothness=-1), "smoothness"),
        (lambda: load_dataset("synthetic-single-index", {"function": "cubic"}), "quadratic"),
        (lambda: bp.fitted_index(bp.fit(bp.problem("regression", [[1]], [1]), "exact")), "model="),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("function", "mean", "variance"),
    [("linear", 0, 2 / 3), ("quadratic", 1 / 3, 29 / 90), ("misspecified", 2 / 3, 2 / 9 + 1 / 7)],
)
def test_the_simulations_have_the_moments_of_their_formulas(function, mean, variance):
    options = {"function": function, "rows": 100_000, "features": 3}
    labels = load_dataset("synthetic-single-index", options).labels
    assert (labels.mean(), labels.var()) == pytest.approx((mean, variance + 0.04), abs=0.01)


def test_a_suite_scores_the_mean_and_knows_the_true_risk_on_coin_flips():
    [case] = [each for each in load_suite("coverage").cases if "coin" in each.members[0].data]
    suite = Suite(cases=[case.model_copy(update={"seeds": [3]})], baselines=False)
    [(cell, data)] = suite.cells()
    split = split_cell(cell, data)
    model, theta = split.train.model, split.train.prior.sample(3, 0)
    fresh = load_dataset(cell.case.data, {**cell.case.data_options, "rows": 50_000, "seed": 3})
    losses = (model.scores(theta, fresh.inputs).clip(-1, 1) - fresh.labels) ** 2 / 4
    assert_mean(losses.T, split.true_risk(theta))
    point = bp.Particles(split.train, theta[:1], [0.0])
    of_point = evaluation_of(split.test).test_metrics(split.test, point)
    X, y = split.test.examples()
    error = np.mean((model.scores(theta[:1], X).clip(-1, 1) - y) ** 2)
    assert (of_point["test_mse"], of_point["test_mse_draw"]) == pytest.approx((error, error))
