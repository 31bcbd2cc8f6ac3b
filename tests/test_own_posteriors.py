"""A user's type of posterior: its defaults, its certificates, and how it is saved."""

import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from bench_pacvb_example import laplace, quantile
from scipy import integrate, stats

import bench_pacvb as bp
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.extend import Divergence, Posterior
from bench_pacvb.models.base import MODELS
from bench_pacvb.saving.kinds import POSTERIORS

MEAN, SCALE = np.array([1.5, -0.2]), np.array([0.3, 0.4])
X = np.random.default_rng(0).normal(size=(200, 2))
PROBLEM = bp.problem("classification", X, X[:, 0] > 0)


class OnlyDraws(Posterior):
    def random_draws(self, count, rng):
        return rng.normal(MEAN, SCALE, (count, 2))


class WithDensity(OnlyDraws):
    def log_density(self, theta):
        return stats.norm.logpdf(theta, MEAN, SCALE).sum(axis=1)


def changed(parent, **members):
    return type("Mine", (parent,), members)(PROBLEM)


def test_the_defaults_agree_with_a_gaussians_closed_forms_and_certify_no_estimate():
    own, exact = WithDensity(PROBLEM), bp.Gaussian(PROBLEM, MEAN, SCALE**2)
    assert (own.risk, own.kl) == pytest.approx((exact.risk, exact.kl), rel=0.03)
    np.testing.assert_allclose(own.predict_proba(X), exact.predict_proba(X), atol=0.04)
    np.testing.assert_allclose(own.summary(), exact.summary(), atol=0.08)
    with pytest.raises(ValueError, match="only estimated"):
        bp.certify(own)
    assert bp.certify(own.draw(3)).value == pytest.approx(bp.certify(exact.draw(3)).value)


def test_a_certificate_pays_for_its_draws_which_are_not_those_of_the_fitted_risk():
    exact = bp.Gaussian(PROBLEM, MEAN, SCALE**2)
    own = changed(OnlyDraws, kl_from_prior=lambda self: exact.divergence)
    certificate = bp.certify(own)
    assert certificate.status == "certified"
    assert exact.risk < certificate.risk < exact.risk + 0.02
    assert any("Monte Carlo" in use for use in certificate.spent)
    assert own.certified_risk.value != own.risk


def test_a_log_z_does_not_stand_for_the_density_of_one_draw():
    own = changed(OnlyDraws, kl_from_prior=lambda self: Divergence(3.0, "exact", log_z=-20.0))
    with pytest.raises(ValueError, match=r"Mine defines no log_density\(theta\), which one draw"):
        bp.certify(own.draw())


@pytest.mark.parametrize(
    ("parent", "members", "message"),
    [
        (Posterior, {"log_density": None}, r"Mine must define random_draws\(count, rng\)"),
        (OnlyDraws, {}, r"Mine defines no kl_from_prior\(\) or log_density"),
        (WithDensity, {"random_draws": lambda self, count, rng: MEAN}, r"draws gave the shape \(2"),
        (WithDensity, {"log_density": lambda self, theta: theta}, "log_density gave the shape"),
        (WithDensity, {"log_density": lambda self, theta: theta[:, 0] - 99}, "to be normalised"),
        (WithDensity, {"log_density": lambda self, theta: theta[:, 0] * np.nan}, "not finite"),
        (OnlyDraws, {"kl_from_prior": lambda self: 1.0}, "must return a Divergence"),
        (OnlyDraws, {"kl_from_prior": lambda self: Divergence(-1, "exact")}, "no KL is negative"),
        (OnlyDraws, {"kl_from_prior": lambda self: Divergence(np.nan, "exact")}, "KL of Mine"),
        (OnlyDraws, {"kl_from_prior": lambda self: Divergence(1, "Estimated")}, "KL status"),
    ],
)
def test_a_missing_or_faulty_method_is_named_and_gives_no_certificate(parent, members, message):
    own = changed(parent, **members)
    for subject in (lambda: own, own.draw):
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            bp.certify(subject(), allow_estimate=True)


def test_the_examples_kl_is_that_of_quadrature():
    own = laplace.LaplaceProduct(PROBLEM.with_prior(2.0, 0.5), MEAN, SCALE)

    def part(law):
        def term(x):
            return law.pdf(x) * (law.logpdf(x) - stats.norm.logpdf(x, 0.5, 2**0.5))

        return integrate.quad(term, -15, 15, points=[law.mean()])[0]

    assert own.kl == pytest.approx(sum(map(part, map(stats.laplace, MEAN, SCALE))))


def test_a_registered_type_is_saved_as_itself_and_any_other_as_draws(tmp_path):
    own, path = laplace.LaplaceProduct(PROBLEM, MEAN, SCALE), tmp_path / "m.npz"

    def keeps_the_law(posterior):
        bp.save(posterior, path, certificate := bp.certify(own) if posterior is own else None)
        loaded = bp.load(path)
        np.testing.assert_array_equal(loaded.decision_function(X), posterior.decision_function(X))
        np.testing.assert_allclose(loaded.predict_proba(X), posterior.predict_proba(X))
        assert loaded.certificate == certificate
        return np.array_equal(loaded.sample(5), posterior.sample(5))

    class Shifted(laplace.LaplaceProduct):
        def random_draws(self, count, rng):
            return super().random_draws(count, rng) + 1

    assert not keeps_the_law(own)
    bp.register_posterior("laplace-product")(laplace.LaplaceProduct)
    bp.register_posterior("no-way")(OnlyDraws)
    assert keeps_the_law(own)
    assert not keeps_the_law(Shifted(PROBLEM, MEAN, SCALE))
    assert not keeps_the_law(OnlyDraws(PROBLEM))


def test_loading_names_the_missing_plug_in_and_imports_nothing(tmp_path):
    bp.register_posterior("laplace-product")(laplace.LaplaceProduct)
    bp.register_problem("quantile")(quantile.Quantile)
    own = laplace.LaplaceProduct(bp.problem("quantile", X, X[:, 0], level=0.9), MEAN, SCALE)
    bp.save(own, tmp_path / "m.npz")
    np.testing.assert_allclose(bp.load(tmp_path / "m.npz").predict(X), own.predict(X))
    for registry, name, message in [
        (POSTERIORS, "laplace-product", "type 'laplace-product', from the module .*laplace"),
        (PROBLEMS, "quantile", "problem 'quantile', from the module .*quantile"),
    ]:
        del registry._loaded[name]
        with pytest.raises(ImportError, match=message):
            bp.load(tmp_path / "m.npz")


def test_loading_names_a_missing_model(tmp_path):
    @bp.register_model("squares")
    class Squares(bp.extend.Model):
        def dimension(self, columns):
            return columns

        def scores(self, theta, inputs):
            return theta @ (inputs**2).T

    own = OnlyDraws(bp.problem("regression", X, X[:, 0], model="squares"))
    bp.save(own, tmp_path / "m.npz")
    np.testing.assert_allclose(bp.load(tmp_path / "m.npz").predict(X), own.predict(X))
    del MODELS._loaded["squares"]
    with pytest.raises(ImportError, match="model 'squares', from a plug-in"):
        bp.load(tmp_path / "m.npz")


def test_options_may_hold_nested_arrays_and_what_would_not_load_is_not_written(tmp_path):
    @bp.register_problem("mapped")
    class Mapped(bp.Problem):
        def __init__(self, inputs, labels, *, model):
            super().__init__(prior=bp.GaussianPrior(2), size=1)
            self._model = model

        def risk(self, theta):
            return theta[..., 0] ** 2

        def scores(self, theta, inputs):
            return theta @ self._model["layers"][0]["map"].T @ inputs.T

    model = {"layers": [{"map": np.float32([[1, 2], [3, 4]])}], "name": "one layer"}
    own, path = OnlyDraws(bp.problem("mapped", None, None, model=model)), tmp_path / "m.npz"
    with pytest.raises((ValueError, NotImplementedError), match="without_examples"):
        bp.save(own, path)
    for options, message in [
        ({"modle": model}, "could not be loaded"),
        ({"model": len}, "only arr"),
    ]:
        Mapped.without_examples = lambda self, options=options: (None, None, options)
        with pytest.raises(ValueError, match=message):
            bp.save(own, path)
    assert not path.exists()
    Mapped.without_examples = lambda self: (None, None, {"model": self._model})
    bp.save(own, path)
    np.testing.assert_array_equal(bp.load(path).predict(X), own.predict(X))


@pytest.mark.parametrize(
    ("backend", "options"),
    [("ewa", {"experts": True}), ("ewa", {}), ("vb-online", {"centre": 0.3}), ("sva", {})],
)
def test_a_saved_online_run_forecasts_as_it_did_and_holds_no_example(backend, options, tmp_path):
    frame, y = pd.DataFrame(X[:12], columns=["a", "b"]), X[:12, 0].clip(-1, 2)
    run = bp.fit(bp.problem("online", frame, y, label_range=(-1, 2), **options), backend)
    bp.save(run, tmp_path / "run.npz")
    loaded, new = bp.load(tmp_path / "run.npz"), pd.DataFrame(2 * X[12:], columns=["b", "a"])
    np.testing.assert_allclose(loaded.predict(new), run.predict(new), atol=1e-12)
    np.testing.assert_allclose(loaded.sample(3), run.sample(3))
    with zipfile.ZipFile(tmp_path / "run.npz") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(x.tobytes() in content or str(x).encode() in content for x in X[:12].flat)


def test_a_run_is_saved_only_if_its_snapshot_gives_its_forecasts(tmp_path):
    @bp.register_backend("fixed")
    @dataclass(frozen=True)
    class Fixed(bp.OnlineBackend):
        shown: float | None = None

        def init(self, game, *, seed, effort):
            return MEAN

        def predict(self, state, x):
            return state @ x

        def update(self, state, x, y):
            return state

        def snapshot(self, state):
            return self.shown and (lambda past: bp.Particles(past, [self.shown * state], [0.0]))

    stream, path = bp.problem("online", X, np.zeros(200), label_range=(-1, 1)), tmp_path / "m.npz"
    for shown, message in [(None, "defines no snapshot"), (2.0, "not the mean clipped")]:
        with pytest.raises(ValueError, match=message):
            bp.save(bp.fit(stream, "fixed", shown=shown), path)
    bp.save(bp.fit(stream, "fixed", shown=1.0), path)
    np.testing.assert_allclose(bp.load(path).predict(X), (X @ MEAN).clip(-1, 1))


@pytest.mark.parametrize(("factor", "message"), [(-1.0, "no KL is negative"), (np.nan, "finite")])
def test_a_priors_faulty_kl_is_not_taken_for_zero(factor, message):
    class Faulty(bp.GaussianPrior):
        def kl_of(self, other):
            return factor * super().kl_of(other)

    problem = bp.problem("classification", [[1.0], [-1.0]], [1, 0], prior=Faulty(1))
    low_rank = bp.extend.LowRankGaussian(problem, [3.0], [1.0], [[1.0]])
    for posterior in (bp.Gaussian(problem, [3.0], 1.0), low_rank):
        with pytest.raises(ValueError, match=message):
            bp.certify(posterior)


def test_a_root_of_a_covariance_must_be_made_triangular():
    problem, root = bp.problem("regression", np.eye(2), [0.0, 1.0]), np.array([[5, 4], [4, 5.0]])
    with pytest.raises(ValueError, match="lower triangular"):
        bp.Gaussian.from_normal(problem, bp.extend.Normal(np.zeros(2), root))
    posterior = bp.Gaussian.from_normal(problem, bp.extend.Normal.from_root(np.zeros(2), root))
    assert posterior.kl == pytest.approx((82 - 2) / 2 - np.log(9))
