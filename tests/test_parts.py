"""A user's loss, prior or model combines with the others, with no edit to the core."""

import copy
import runpy
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax
from truth import traced

import bench_pacvb as bp
from bench_pacvb.core.backend import BACKENDS
from bench_pacvb.core.errors import Unsupported
from bench_pacvb.data.splits import split_rows
from bench_pacvb.extend import GaussianClosedForm, Loss, Model, Normal, Prior, Steerable
from bench_pacvb.losses.margins import Hinge, ZeroOne
from bench_pacvb.losses.squared import Squared
from bench_pacvb.problems.evaluation import evaluation_of
from bench_pacvb.problems.regression import Regression
from bench_pacvb.references.keys import reference_key

EXAMPLES = Path(__file__).parents[1] / "examples/plugin/bench_pacvb_example"
SquaredHinge = runpy.run_path(EXAMPLES / "squared_hinge.py")["SquaredHinge"]
Lasso = runpy.run_path(EXAMPLES / "lasso.py")["Lasso"]

_rng = np.random.default_rng(3)
X = _rng.normal(size=(40, 2))
Y = np.where(X[:, 0] + 0.7 * _rng.normal(size=40) > 0, 1, -1)
AXIS = np.linspace(-5, 5, 401) + 1e-3
GRID = np.stack(np.meshgrid(AXIS, AXIS + 1e-4), axis=-1).reshape(-1, 2)
NORMAL = stats.norm.logpdf(GRID).sum(axis=1)


def on_grid(log_prior, losses, lam):
    """log Z, and the posterior's mean and deviation, by a plain sum."""
    terms = log_prior - lam * losses.mean(axis=1) + 2 * np.log(AXIS[1] - AXIS[0])
    mean = softmax(terms) @ GRID
    return logsumexp(terms), mean, np.sqrt(softmax(terms) @ (GRID - mean) ** 2)


def accepting(problem):
    backends = BACKENDS.working()
    return {name for name, kind in backends.items() if kind().refusal(problem) is None}


@dataclass
class Bent(Model):
    bend: float = 1.0

    def dimension(self, columns):
        return columns

    def scores(self, theta, inputs):
        return theta[:, :1] * inputs[:, 0] + jnp.tanh(self.bend * theta[:, 1:] * inputs[:, 1]) - 0.2


CHAINS = ["rwm", "elliptical-slice", "emcee", "mala", "nuts", "ula", "sgld"]
SMC = ["smc", "smc-blackjax"]
GAUSSIAN = ["vb-full", "vb-diagonal", "vb-isotropic", "vb-fixed", "vb-low-rank"]
TAKE_A_LOSS = [*CHAINS, *SMC, *GAUSSIAN, "advi", "exact"]
# These read a loss by its risk, as rwm does, or by its gradient, as mala does.
LIKE_ANOTHER = ["elliptical-slice", "emcee", "smc-blackjax", "nuts"]
# These read a loss as the others do, and are too slow to compile for each part.
ALSO_GENERAL = ["smc-waste-free", "nested", "smc-particles"]


@pytest.fixture(scope="module")
def squared_hinge():
    problem = bp.problem("classification", X, Y, loss=SquaredHinge(), lam=20)
    return problem, on_grid(NORMAL, np.maximum(1 - GRID @ X.T * Y, 0) ** 2, 20)


@pytest.mark.parametrize("backend", [name for name in TAKE_A_LOSS if name not in LIKE_ANOTHER])
def test_a_users_loss_is_fitted_in_every_way_that_backends_read_one(backend, squared_hinge):
    problem, (log_z, mean, deviation) = squared_hinge
    posterior = bp.fit(problem, backend, effort=0.25)
    # The least effective size among these runs is about 200, and VB's mean is a little off.
    assert np.abs((posterior.mean - mean) / deviation).max() < 4 / np.sqrt(200)
    if backend in ("exact", "smc"):
        assert -posterior.free_energy == pytest.approx(log_z, abs=0.1 if backend == "smc" else 1e-4)
    if backend in GAUSSIAN:
        assert 0 < posterior.free_energy + log_z < (0.05 if backend == "vb-full" else 0.5)


def test_the_backends_that_cannot_take_a_loss_say_what_it_lacks(squared_hinge):
    class Bare(Loss):
        task = "classes"
        value = SquaredHinge.value

    bare = bp.problem("classification", X, Y, loss=Bare())
    assert accepting(squared_hinge[0]) == {
        *TAKE_A_LOSS,
        *ALSO_GENERAL,
        "mclmc",
        "dynesty",
        "vb-flow",
    }
    assert accepting(bare) == {"dynesty", "rwm", "elliptical-slice", "emcee", *SMC, *ALSO_GENERAL}
    lacks = {"vb-full": "mean_under_normal", "nuts": "is_differentiable", "mala": "smoothed"}
    for backend, name in lacks.items():
        with pytest.raises(Unsupported, match=f"Bare .*{name}"):
            bp.fit(bare, backend)


def test_the_certificate_is_about_errors_whatever_loss_was_fitted(squared_hinge):
    posterior = bp.fit(squared_hinge[0], "vb-full")
    alike = bp.Gaussian(bp.problem("classification", X, Y), posterior.mean, posterior.covariance)
    assert bp.certify(posterior).value == pytest.approx(bp.certify(alike).value, rel=1e-12)


def test_a_named_loss_serves_tuning_the_estimators_and_saving(tmp_path):
    bp.register_loss("squared-hinge")(SquaredHinge)
    model = bp.GibbsClassifier(loss="squared-hinge", lam=20).fit(X, Y)
    assert isinstance(model.posterior_.problem.loss, SquaredHinge)
    bp.save(model.predictor_, tmp_path / "model.npz", model.certificate_)
    assert bp.load(tmp_path / "model.npz").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("loss", [ZeroOne, Hinge, Squared])
@given(seed=st.integers(0, 999), has_groups=st.booleans())
def test_the_generic_path_agrees_with_each_fast_kernel(loss, seed, has_groups):
    rng = np.random.default_rng(seed)
    inputs, theta = rng.integers(-2, 3, (12, 2)), rng.integers(-2, 3, (4, 2)).astype(float)
    options = {"groups": rng.integers(4, size=12) if has_groups else None}
    kind, own = ("regression", {"centre": 0.3}) if loss is Squared else ("classification", {})
    fast, generic = (
        bp.problem(kind, inputs, np.arange(12) % 2, loss=each(), **options, **own)
        for each in (loss, SAME_BUT_USERS[loss])
    )
    assert type(fast.fitted) is not type(generic.fitted)
    assert generic.fitted.in_jax(theta) == pytest.approx(fast.risk(theta))


SAME_BUT_USERS = {loss: type("Users", (loss,), {}) for loss in (ZeroOne, Hinge, Squared)}


def test_a_closed_form_gives_the_slopes_of_the_risk_even_on_a_zero_row():
    class Square(Loss):
        task = "numbers"
        value = Squared.value

        def mean_under_normal(self, mean, variance, targets):
            return (mean - targets) ** 2 + jnp.sqrt(variance) ** 2

    inputs, normal = np.vstack([X, [0, 0]]), Normal(np.ones(2), np.array([[1, 0], [0.5, 0.3]]))
    options = {"centre": 7.0, "groups": np.arange(41) // 3}
    found, expected = (
        bp.problem("regression", inputs, np.append(Y, 0), loss=loss, **options)
        .capability(GaussianClosedForm)
        .gaussian_objective(0)(normal)
        for loss in (Square(), "squared")
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs)


def test_a_users_prior_is_sampled_rightly_or_refused():
    bp.register_prior("lasso")(Lasso)
    prior = {"name": "lasso", "scale": 0.4}
    problem = bp.problem("classification", X, Y, loss="hinge", prior=prior, lam=20)
    log_prior = stats.laplace.logpdf(GRID, scale=0.4).sum(axis=1)
    log_z, mean, deviation = on_grid(log_prior, np.maximum(1 - GRID @ X.T * Y, 0), 20)
    posterior = bp.fit(problem, "smc", effort=0.5)
    assert -posterior.free_energy == pytest.approx(log_z, abs=0.15)
    assert np.abs((posterior.mean - mean) / deviation).max() < 4 / np.sqrt(200)
    assert bp.certify(posterior).status == "certified"
    assert accepting(problem) == {*CHAINS, *SMC, *ALSO_GENERAL, "mclmc", "advi", "vb-flow"}
    assert not bp.problem("ranking", X, Y, prior=prior).is_scale_free


def test_a_gaussian_prior_cannot_be_given_another_density():
    with pytest.raises(TypeError, match="Prior instead"):

        class Heavier(bp.GaussianPrior):
            log_density = Lasso.log_density


def test_a_bundled_prior_serves_another_problem():
    problem = bp.problem("classification", X, Y, prior={"name": "sparse", "tau": 1.0}, lam=20)
    log_prior = stats.t.logpdf(GRID, 3, scale=3**-0.5).sum(axis=1)
    log_z, _, _ = on_grid(log_prior, GRID @ X.T * Y < 0, 20)
    assert -bp.fit(problem, "smc", effort=0.5).free_energy == pytest.approx(log_z, abs=0.15)
    assert 0 < bp.fit(problem, "vb-full").free_energy + log_z < 1


def test_a_users_model_is_fitted_certified_and_saved(tmp_path):
    bp.register_model("bent")(Bent)
    problem = bp.problem("classification", X, Y, model={"name": "bent", "bend": 2.0}, lam=20)
    scores = GRID[:, :1] * X[:, 0] + np.tanh(2 * GRID[:, 1:] * X[:, 1]) - 0.2
    log_z, _, _ = on_grid(NORMAL, scores * Y < 0, 20)
    posterior = bp.fit(problem, "smc", effort=0.5)
    assert -posterior.free_energy == pytest.approx(log_z, abs=0.15)
    one = posterior.draw()
    assert bp.certify(one).risk == np.mean(one.predict(X) != Y)
    assert traced(problem.certified_risk, one.theta[None])[0] == bp.certify(one).risk
    bp.save(posterior, tmp_path / "model.npz")
    loaded = bp.load(tmp_path / "model.npz")
    assert loaded.decision_function(X) == pytest.approx(posterior.decision_function(X))
    assert accepting(problem) == {
        "dynesty",
        "rwm",
        "elliptical-slice",
        "emcee",
        "mala",
        *SMC,
        *ALSO_GENERAL,
    }


def test_a_model_that_would_load_as_another_is_not_saved(tmp_path):
    @bp.register_model("converting")
    class Converting(Bent):
        def __init__(self, bend=180.0):
            self.bend = float(np.radians(bend))

    problem = bp.problem("classification", X, Y, model="converting")
    with pytest.raises(ValueError, match="would predict otherwise"):
        bp.save(bp.Gaussian(problem, [1, 1], 1), tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_the_holdout_bound_of_a_bent_model_is_not_about_the_mean_theta():
    train, test = (bp.problem("classification", X[i::2], Y[i::2], model=Bent()) for i in (0, 1))
    posterior = bp.Gaussian(train, [1, 1], 1)
    certificate = bp.certify(posterior, "holdout", test=test)
    assert certificate.about == "the true risk of the mean score"
    assert certificate.risk == np.mean(posterior.predict(X[1::2]) != Y[1::2])
    assert (
        posterior.risk != posterior.certified_risk.value
    )  # a backend may have minimised the first


@pytest.mark.parametrize("loss", [SquaredHinge(), "hinge"])
def test_a_copied_problem_keeps_its_rows_when_it_is_certified(loss):
    problem = copy.deepcopy(bp.problem("classification", X, Y, loss=loss))
    assert problem.certified_risk([1, 0]) == np.mean(X[:, 0] * Y < 0)
    assert problem.examples()[0].tolist() == X.tolist()


def test_a_draw_is_not_certified_once_the_loss_has_changed():
    @dataclass
    class Scaled(Loss):
        task = "classes"
        factor: float = 1.0

        def value(self, scores, targets):
            return self.factor * jnp.logaddexp(0, -scores * targets)

    problem = bp.problem("classification", X, Y, loss=(loss := Scaled()))
    posterior = bp.Gaussian(problem, [1, 0], 0.1)
    bp.certify(posterior)
    loss.factor = 1.07
    for subject, options in [(posterior.draw(), {}), (posterior, {"on_class": 1})]:
        with pytest.raises(ValueError, match="has changed since the fit"):
            bp.certify(subject, **options)


def test_a_suite_keeps_the_scale_that_a_prior_is_given():
    options = {"prior": {"name": "gaussian", "variance": 4.0}}
    rows = split_rows(len(Y), 0)
    train, _ = evaluation_of(Regression).split(bp.Dataset(X, X[:, 0]), rows, **options)
    assert train.prior.variance == 4


def test_a_regression_on_the_device_is_still_certified():
    problem = bp.problem("regression", X, Y, label_range=(-1, 1))
    with jax.enable_x64(True):
        placed, plain = (bp.Gaussian(p, [1, 0], 0.1) for p in (jax.device_put(problem), problem))
        assert bp.certify(placed).value == pytest.approx(bp.certify(plain).value)


def test_a_bound_with_its_arguments_in_another_order_is_refused():
    with pytest.raises(TypeError, match="risk, kl, n, eps"):
        bp.register_bound("swapped")(lambda kl, risk, n, eps: risk + kl / n)


def test_a_smoothed_twin_steers_downhill():
    problem = bp.problem("classification", X, Y, model=Bent())
    whitening = Normal(np.array([-0.3, 0.0]), np.ones(2))
    steering = problem.capability(Steerable).steering(whitening)
    slope = np.asarray(steering.gradient(jnp.zeros((1, 2)), jnp.ones((1, 1))))[0]
    step = slope / np.linalg.norm(slope)
    assert problem.risk(whitening.from_white(-step)) < problem.risk(whitening.mean) - 0.2


def test_a_model_that_mixes_rows_is_refused():
    class Normalising(Bent):
        def scores(self, theta, inputs):
            return theta @ (inputs - inputs.mean(axis=0)).T

    with pytest.raises(ValueError, match="depends on other rows"):
        bp.problem("classification", X, Y, model=Normalising())


def test_a_loss_that_reads_a_changed_value_is_compiled_again():
    weight = [1.0]

    class Weighted(Loss):
        task = "numbers"

        def value(self, scores, targets):
            return weight[0] * abs(scores - targets)

    problem = bp.problem("regression", X, Y, loss=Weighted())
    assert problem.risk(np.zeros(2)) == 1
    weight[0] = 3.0
    assert problem.risk(np.zeros(2)) == 3


class Unfinished(Loss):
    task = "classes"


class Averaged(Unfinished):
    def value(self, scores, targets):
        return (scores * targets).mean(axis=-1)


class InNumpy(Unfinished):
    def value(self, scores, targets):
        return np.exp(-scores * targets)


class NoVariance(SquaredHinge):
    def mean_under_normal(self, mean, variance, targets):
        return self.value(mean, targets)


class Unsummed(Lasso):
    def log_density(self, theta):
        return -abs(theta)


@dataclass
class OnlyDraws(Prior):
    dimension: int = 2
    sample = bp.GaussianPrior(2).sample


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("classification", {"loss": Unfinished()}, "Unfinished defines no value.*the risk needs"),
        ("classification", {"loss": Averaged()}, r"Averaged.value must give \(3, 8\)"),
        ("classification", {"loss": Loss()}, "task of Loss must be"),
        ("classification", {"loss": SquaredHinge}, "or an instance"),
        ("classification", {"loss": "squared"}, "is for numbers"),
        ("classification", {"loss": {"name": "hinge", "margin": 2}}, "setting 'margin'"),
        ("classification", {"loss": InNumpy()}, "cannot compile InNumpy.value"),
        ("classification", {"loss": NoVariance()}, "is not the mean of its value"),
        ("classification", {"prior": Unsummed(2)}, r"Unsummed.log_density must give \(3,\)"),
        ("classification", {"model": Model()}, "Model defines no dimension"),
        ("classification", {"prior": OnlyDraws()}, "OnlyDraws defines no log_density"),
        ("classification", {"prior": Lasso(3)}, "dimension is 2"),
        ("classification", {"prior": Lasso(2), "prior_variance": 2}, "takes no prior_variance"),
        ("ranking", {"model": Bent()}, "only the linear model"),
        ("regression", {"loss": "hinge"}, "is for classes"),
        ("ranking", {"loss": SquaredHinge()}, "zero-one or the hinge"),
        ("ranking", {"loss": SAME_BUT_USERS[Hinge]()}, "zero-one or the hinge"),
    ],
)
def test_a_part_that_is_unfinished_or_misplaced_is_named(kind, options, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        bp.fit(bp.problem(kind, X, Y, **options), "rwm")


def test_a_plug_in_problem_gets_the_gradient_samplers_from_public_names():
    class Mean(bp.Problem, bp.Continuous, bp.extend.Differentiable):
        def __init__(self, inputs, labels):
            super().__init__(prior=bp.GaussianPrior(1), size=len(labels), lam=4)
            self.values = labels

        def risk(self, theta):
            return ((theta - self.values) ** 2).mean(axis=-1) / 2

    posterior = bp.fit(Mean(None, np.array([1.0, 4.0])), "mala", effort=0.25)
    error = np.sqrt(1 / 5 / posterior.diagnostics["ess"])
    assert posterior.mean[0] == pytest.approx(4 * 2.5 / 5, abs=4 * error)


def test_a_reference_key_ignores_the_names_of_classes_and_attributes():
    problem = bp.problem("classification", X, Y, loss="hinge")
    key = reference_key(problem)
    problem.fitted.__class__ = type("Renamed", (type(problem.fitted),), {})
    problem.fitted.anything_new = np.ones(3)
    assert reference_key(problem) == key
    assert reference_key(bp.problem("classification", X, Y, loss="hinge", prior="sparse")) != key
