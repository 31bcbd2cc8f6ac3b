from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import optimize

import bench_pacvb as bp
from bench_pacvb.bounds import formulas
from bench_pacvb.problems.overlap import overlap, row_hashes
from bench_pacvb.tuning.folds import stratified_folds


def labelled(rng, n=300, d=4, noise=0.5):
    X = rng.normal(size=(n, d))
    return X, np.where(X.sum(axis=1) + noise * rng.normal(size=n) > 0, "yes", "no")


@pytest.fixture
def spy():
    """A backend that notes each fit, and otherwise is vb-diagonal."""
    calls = []

    @bp.register_backend("spy")
    @dataclass(frozen=True)
    class Spy(bp.Backend):
        def fit(self, problem, *, seed, effort, init=None):
            calls.append((problem, init))
            return bp.fit(problem, "vb-diagonal", init=init)

    return calls


def test_tuning_by_the_bound_finds_its_minimum_and_lambda_is_free(rng):
    problem = bp.problem("classification", *labelled(rng))
    best = optimize.minimize_scalar(
        lambda log: bp.certify(bp.fit(problem.with_lam(np.exp(log)), "vb-full")).value,
        bounds=(2, 9),
    )
    posterior = bp.tune(problem, "vb-full", by="bound")
    certificate = bp.certify(posterior)
    assert best.fun - 1e-5 <= certificate.value <= best.fun + 5e-4
    assert certificate.spent == {"the bound itself": 0.05}
    assert certificate.value == formulas.seeger(posterior.risk, posterior.kl, 300, 0.05)
    assert certificate.value == min(trial.score for trial in posterior.trials)


@pytest.mark.parametrize("by", ["bound", "cv"])
def test_a_choice_of_prior_is_paid_for_by_every_later_certificate(by, rng):
    problem = bp.problem("classification", *labelled(rng), loss="hinge")
    tuned = bp.tune(problem, "vb-diagonal", by=by, prior_variances=[0.1, 1, 10], lams=[30, 300])
    refitted = bp.fit(tuned.problem.with_lam(77), "vb-full")
    again = bp.tune(tuned.problem, "vb-diagonal", prior_variances=[2, 3], lams=[100])
    for posterior, priors in [(tuned, 3), (refitted, 3), (again, 6)]:
        certificate = bp.certify(posterior, eps=0.06)
        risk = posterior.certified_risk.value
        expected = formulas.seeger(risk, posterior.kl, 300, 0.06 / priors)
        assert certificate.value == pytest.approx(expected)
        assert sum(certificate.spent.values()) == pytest.approx(0.06)
        assert f"one of {priors} such priors" in str(certificate)
    assert bp.certify(bp.fit(problem, "vb-full")).spent == {"the bound itself": 0.05}


def test_the_theory_sets_both_and_costs_nothing(rng):
    X, y = labelled(rng)
    for kind, n in [
        ("classification", 300),
        ("ranking", min((y == "no").sum(), (y != "no").sum())),
    ]:
        posterior = bp.tune(bp.problem(kind, X, y), "vb-isotropic", by="theory")
        assert posterior.problem.lam == pytest.approx(np.sqrt(4 * n))
        assert posterior.problem.prior.variance == 0.5
        assert bp.certify(posterior).spent == {"the bound itself": 0.05}


def test_cross_validation_scores_unseen_rows_along_warm_paths(spy, rng):
    X, y = rng.normal(size=(40, 30)), np.arange(40) % 2
    posterior = bp.tune(bp.problem("classification", X, y), "spy", by="cv", lams=[400, 40], folds=4)
    assert [(problem.size, problem.lam) for problem, _ in spy[:-1]] == [(30, 30), (30, 300)] * 4
    assert [init is not None for _, init in spy[:-1]] == [False, True] * 4
    assert spy[-1][0].size == 40
    errors = []
    for problem, _ in spy[:-1:2]:
        unseen = ~np.isin(X[:, 0], problem.examples()[0][:, 0])
        errors += list(bp.fit(problem, "vb-diagonal").predict(X[unseen]) != y[unseen])
    assert posterior.trials[0].score == pytest.approx(np.mean(errors))
    assert len(errors) == 40


def test_a_sampler_runs_afresh_after_the_choice(plane):
    """Keeping the best of the tried runs would favour a Ẑ that is too high."""
    runs = []

    @bp.register_backend("noisy")
    @dataclass(frozen=True)
    class Noisy(bp.Backend):
        def fit(self, problem, *, seed, effort):
            theta = problem.prior.sample(20, seed)
            log_w = -problem.lam * problem.risk(theta)
            log_z = np.log(np.exp(log_w).mean())
            runs.append(
                (seed, bp.Particles(problem, theta, log_w, log_z=log_z, kl_status="certified"))
            )
            return runs[-1][1]

    posterior = bp.tune(plane, "noisy", lams=[20, 40, 80], seed=5)
    seeds = [seed for seed, _ in runs]
    assert (len(set(seeds)), seeds[-1]) == (4, 5)
    assert posterior is runs[-1][1]


def test_smc_is_guided_by_vb_and_is_tighter(plane):
    sampled, approximate = (bp.tune(plane, backend) for backend in ("smc", "vb-full"))
    assert sampled.problem.lam == approximate.problem.lam
    assert sampled.kl_status == "certified"
    assert bp.certify(sampled).value < bp.certify(approximate).value


def test_an_informed_prior_ignores_the_certified_rows_and_their_lambda(rng):
    X, y = labelled(rng, n=600, d=20)
    teacher = bp.problem("classification", X[:300], y[:300])
    one, other = (
        bp.tune(bp.problem("classification", X[300:], labels, lam=lam), "vb-full", informed=teacher)
        for labels, lam in [(y[300:], 300), (rng.permutation(y[300:]), 5)]
    )
    np.testing.assert_array_equal(one.problem.prior.mean, other.problem.prior.mean)
    variances = [{trial.prior_variance for trial in each.trials} for each in (one, other)]
    assert variances[0] == variances[1]
    plain = bp.tune(bp.problem("classification", X[300:], y[300:]), "vb-full")
    assert bp.certify(one).value < bp.certify(plain).value - 0.02
    assert bp.certify(one).spent["the bound itself"] == 0.05 / len(variances[0])


def test_rows_set_aside_for_the_prior_are_not_certified(spy, rng):
    X, y = labelled(rng)
    posterior = bp.tune(bp.problem("classification", X, y), "spy", informed=0.3, lams=[200])
    taught, certified = (set(p.examples()[0][:, 0]) for p in (spy[0][0], posterior.problem))
    assert (len(taught), bp.certify(posterior).n) == (90, 210)
    assert taught | certified == set(X[:, 0])


def test_tuned_certificates_hold_on_pure_noise():
    """Every predictor errs half the time, so any bound below ½ is false."""
    values = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        problem = bp.problem("classification", rng.normal(size=(60, 40)), rng.random(60) < 0.5)
        posterior = bp.tune(problem, "vb-isotropic", informed=0.5, lams=[10, 100], seed=seed)
        values.append(bp.certify(posterior).value)
    assert min(values) > 0.5


def test_monte_carlo_draws_that_helped_to_choose_are_paid_for(rng):
    positions = rng.integers(4, size=(2, 60))
    problem = bp.problem(
        "factorization", tuple(positions), rng.random(60), rank=1, label_range=(0, 1)
    )
    posterior = bp.tune(problem, "vb-cavi", lams=[30, 60, 120])
    average = posterior.certified_risk
    assert bp.certify(posterior).risk == pytest.approx(average.value + average.margin(0.001 / 3))


@given(sizes=st.lists(st.integers(2, 30), min_size=1, max_size=2), folds=st.integers(2, 7))
def test_folds_cover_the_rows_once_and_each_has_every_class(sizes, folds):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    parts = stratified_folds(strata, folds, np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(len(strata)))
    assert all(len(set(strata[part])) == len(sizes) for part in parts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "luck"}, "Unknown rule"),
        ({"lams": [1, -1]}, "lams has values that are not positive"),
        ({"prior_variances": []}, "prior_variances is empty"),
        ({"by": "cv", "folds": 1}, "folds must be"),
        ({"by": "theory", "lams": [1]}, "takes no grid"),
        ({"informed": 1.5}, "informed must lie"),
        ({"informed": 0.001}, "leaves one part empty"),
        ({"bound": "hinge"}, "input_norm"),
        ({"guide": "gibbs"}, "gibbs needs"),
        ({"particles": 3}, "Unknown vb-full setting"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message, plane):
    with pytest.raises(ValueError, match=message):
        bp.tune(plane, "vb-full", **arguments)


def test_rows_that_were_used_cannot_pass_as_other_rows(rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200)

    def on(rows, **options):
        return bp.problem("regression", X[rows], y[rows], label_range=(0, 1), **options)

    first, second = on(slice(100)), on(slice(100, None))
    for teacher in (first.with_lam(3), on(slice(99, None, -1)), on(slice(60, 140), centre=0.1)):
        with pytest.raises(ValueError, match="other examples"):
            bp.tune(first, "exact", informed=teacher)
    for informed, test in [(second, second), (0.2, first), (0.9, first)]:
        with pytest.raises(ValueError, match="other examples"):
            bp.certify(bp.tune(first, "exact", informed=informed, lams=[9]), "holdout", test=test)


@given(
    seed=st.integers(0, 999),
    columns=st.integers(1, 12),
    sizes=st.tuples(*[st.integers(20, 400)] * 2),
)
def test_discrete_rows_that_repeat_by_chance_are_no_overlap(seed, columns, sizes):
    rng = np.random.default_rng(seed)
    first, second = (row_hashes(rng.integers(2, size=(n, columns)), np.zeros(n)) for n in sizes)
    assert not overlap(first, second)


def test_a_teacher_cannot_pass_on_what_its_prior_saw(rng):
    first, second = (bp.problem("classification", *labelled(rng, 100, 150, 1e9)) for _ in range(2))
    taught_by_second = bp.tune(first, "vb-isotropic", informed=second, lams=[100]).problem
    posterior = bp.tune(second, "vb-isotropic", informed=taught_by_second, lams=[10, 100])
    assert bp.certify(posterior).value > 0.5  # the labels are noise


def test_constant_labels_get_an_ordinary_lambda(rng):
    problem = bp.problem(
        "regression", rng.normal(size=(200, 2)), np.full(200, 0.3), label_range=(0, 1)
    )
    assert bp.tune(problem, "exact").problem.lam < 1e4
