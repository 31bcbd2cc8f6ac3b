"""Users' bounds and metrics: in certificates, in their check, and in suites."""

import io
import math
import runpy
from pathlib import Path

import pytest
from made_up import record, store
from rich.console import Console
from sklearn.metrics import balanced_accuracy_score
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.bounds import formulas
from bench_pacvb.bounds.bundled import BUNDLED
from bench_pacvb.bounds.registry import BOUNDS
from bench_pacvb.cli import app
from bench_pacvb.core.metrics import METRICS
from bench_pacvb.runner.fingerprint import is_stale
from bench_pacvb.runner.registered import with_lacking_scores
from bench_pacvb.runner.resources import Resources
from bench_pacvb.runner.run import run_suite
from bench_pacvb.runner.suite import parsed_suite

EXAMPLES = Path(__file__).parents[1] / "examples/plugin/bench_pacvb_example"
bernstein = runpy.run_path(EXAMPLES / "bernstein.py")["bernstein"]
balanced_error = runpy.run_path(EXAMPLES / "balanced_error.py")["balanced_error"]

SUITE = """
backends = ["vb-full"]
baselines = ["constant"]
figures = ["users_score"]
[[cases]]
problem = "classification"
data = "breast"
"""


@pytest.fixture
def posterior(rng):
    X = rng.normal(size=(400, 2))
    return bp.Gaussian(bp.problem("classification", X, X[:, 0] > 0), [3, 0], 0.1)


def test_a_users_bound_gets_what_ours_get_and_is_labelled(posterior, tmp_path):
    bp.register_bound("mine")(lambda *inputs: formulas.seeger(*inputs))
    posterior.draw(0)
    for fitted, options in [(posterior, {"on_class": True}), (posterior.draw(1), {"eps": 0.1})]:
        mine, ours = bp.certify(fitted, "mine", **options), bp.certify(fitted, **options)
        assert (mine.value, mine.spent, mine.about) == (ours.value, ours.spent, ours.about)
        assert (mine.status, ours.status) == ("unverified", "certified")
    bp.save(fitted, tmp_path / "model.npz", mine)
    assert "the user's bound mine" in str(bp.load(tmp_path / "model.npz").certificate)
    assert "user" not in str(ours)


def test_tuning_by_a_users_bound_minimises_it(posterior):
    bp.register_bound("bernstein")(bernstein)
    tuned = bp.tune(posterior.problem, "vb-full", bound="bernstein", lams=[10, 100, 3000])
    certificate = bp.certify(tuned, "bernstein")
    assert certificate.value == min(trial.score for trial in tuned.trials)
    assert certificate.value == bernstein(tuned.risk, tuned.kl, 400, 0.05)
    assert "by the user's bound bernstein" in str(bp.certify(tuned))
    with pytest.raises(ValueError, match="needs test examples"):
        bp.tune(posterior.problem, "vb-full", bound="holdout")


def test_a_subclass_pays_for_its_temperatures_and_may_refuse(posterior):
    @bp.register_bound("linear")
    class Linear(bp.extend.Bound):
        def temperatures(self, n):
            return [n / 2, n]

        def refusal(self):
            return "it needs 300 examples" if self.problem.size < 300 else None

        def value(self, risk, kl, n, eps, t):
            return risk + t / (8 * n) + (kl - math.log(eps)) / t

    def expected(eps, t):
        return posterior.risk + t / 3200 + (posterior.kl - math.log(eps)) / t

    assert bp.certify(posterior, "linear").value == pytest.approx(expected(0.025, 200))
    assert bp.certify(posterior, "linear", t=90).value == pytest.approx(expected(0.05, 90))
    with pytest.raises(ValueError, match="No bound applies: it needs 300 examples"):
        bp.certify(posterior, "linear", on_class=True)
    assert {finding.case[11:] for finding in bp.check("linear")} == {"300", "1000", "100000"}


@pytest.mark.parametrize("value", [math.nan, -0.1, None, "0.3", True, 1j, [0.3], -math.inf])
def test_a_formula_must_give_a_number(value, posterior):
    bp.register_bound("mine")(lambda risk, kl, n, eps: value)
    with pytest.raises(ValueError, match=r"'mine' must return a number.*n = 400"):
        bp.certify(posterior, "mine")


def test_a_value_above_one_is_vacuous(posterior):
    bp.register_bound("mine")(lambda risk, kl, n, eps: math.inf)
    assert bp.certify(posterior, "mine").value == 1


def test_bad_registrations_are_refused():
    for name in ("kl", "holdout", "draw", "status"):
        with pytest.raises(ValueError, match="taken by bench_pacvb"):
            bp.register_bound(name)(formulas.mcallester)
    with pytest.raises(TypeError, match=r"function of \(risk, kl, n, eps\)"):
        bp.register_bound("mine")(lambda risk, kl: 1)
    with pytest.raises(TypeError, match="must define value"):
        bp.register_bound("mine")(type("Empty", (bp.extend.Bound,), {}))
    with pytest.raises(TypeError, match=r"function of \(model, X, y\)"):
        bp.register_metric("mine")(lambda y, predicted: 1)


@pytest.mark.parametrize("name", [*BUNDLED, "bernstein"])
def test_true_bounds_pass_their_check(name):
    bp.register_bound("bernstein")(bernstein)
    assert len(bp.check(name)) >= 3


FALSE_BOUNDS = {
    "no KL": lambda r, kl, n, eps: formulas.seeger(r, 0, n, eps),
    "half the KL": lambda r, kl, n, eps: formulas.mcallester(r, kl / 2, n, eps),
    "99% of the KL": lambda r, kl, n, eps: formulas.seeger(r, 0.99 * kl, n, eps),
    "no log term": lambda r, kl, n, eps: r + math.sqrt(kl / (2 * n)),
    "no ε": lambda r, kl, n, eps: formulas.mcallester(r, kl, n, 0.05),
    "twice the examples": lambda r, kl, n, eps: formulas.mcallester(r, kl, 2 * n, eps),
    "a fast rate": lambda r, kl, n, eps: r + 2 * (kl + math.log(2 * n / eps)) / n,
    "Occam's, which is for one predictor": lambda r, kl, n, eps: formulas.binomial_tail(
        math.ceil(r * n - 1e-9), n, max(eps * math.exp(-kl), 1e-320) if kl < 600 else 0
    ),
    "log 0": lambda r, kl, n, eps: 1 - math.log(r),
}


@pytest.mark.parametrize("name", FALSE_BOUNDS)
def test_false_bounds_fail_their_check(name):
    bp.register_bound("mine")(FALSE_BOUNDS[name])
    with pytest.raises(AssertionError, match="runs" if name == "log 0" else "false"):
        bp.check("mine")


@pytest.mark.parametrize(
    ("name", "formula", "false"),
    [
        ("hinge", "hinge", lambda r, kl, n, eps, t, spread: r + (t**2 / n - math.log(eps)) / t),
        ("holdout", "binomial_tail", lambda k, n, eps: formulas.chernoff(k / n, 2 * n, eps)),
        ("vote", "seeger", lambda r, kl, n, eps: formulas.mcallester(r, kl, n, eps) * 0.6),
    ],
)
def test_the_checks_of_other_subjects_can_fail(name, formula, false, monkeypatch):
    monkeypatch.setattr(formulas, formula, false)
    with pytest.raises(AssertionError, match="false"):
        bp.check(name)


def test_new_scores_join_stored_records_and_outlive_their_plug_in(tmp_path):
    def run():
        log = io.StringIO()
        suite = parsed_suite(SUITE, "mine.toml")
        return run_suite(suite, tmp_path, Console(file=log), Resources(jobs=0)), log.getvalue()

    before, _ = run()
    bp.register_bound("bernstein")(bernstein)
    bp.register_bound("broken")(lambda risk, kl, n, eps: 1 / 0)
    bp.register_metric("balanced")(balanced_error)
    bp.register_metric("sklearn")(lambda m, X, y: 1 - balanced_accuracy_score(y, m.predict(X)))
    bp.register_metric("kl")(lambda model, X, y: X.fill(0) or -model.kl)
    bp.register_metric("nan")(lambda model, X, y: math.nan)
    bp.register_metric("none")(lambda model, X, y: None)
    (fit, baseline), log = run()
    assert "2 to run, 2 of them for a new bound or metric" in log
    assert "0 to run." in run()[1]
    assert before[0].metrics.items() < fit.metrics.items()  # the times too
    scores, added = fit.metrics, fit.metrics.keys() - before[0].metrics.keys()
    assert added == {"bound_bernstein", "metric_balanced", "metric_sklearn", "metric_kl"}
    inputs = [scores[name] for name in ("train_risk", "kl", "examples")]
    assert scores["bound_bernstein"] == pytest.approx(bernstein(*inputs, 0.05))
    assert 0 < scores["metric_balanced"] == pytest.approx(scores["metric_sklearn"])
    assert scores["metric_sklearn"] < 0.2
    assert scores["metric_kl"] == -scores["kl"]
    assert baseline.metrics["metric_balanced"] == 0.5
    assert baseline.notes == fit.notes[1:]
    assert fit.notes == [
        "the user's bound broken failed, ZeroDivisionError: division by zero",
        "the user's metric nan failed, ValueError: Its value must be a finite number, not nan.",
    ]

    BOUNDS._loaded, METRICS._loaded = dict(BUNDLED), {}
    table = bp.load_results(tmp_path)
    assert not table["stale"].any()
    assert "bound_bernstein" in table["users_scores"][0]
    figure = bp.figures.users_score(table, "metric_balanced")
    assert figure.axes[0].get_xlabel() == "user's metric balanced"
    assert sorted(text.get_text() for text in figure.axes[0].texts)[-1] == "0.5"


def test_a_rerun_that_gives_another_fit_adds_no_score():
    bp.register_bound("mine")(bernstein)
    made = {"fingerprint": {"bound:mine": "abc"}}
    stored, rerun = record("smc", kl=3), record("smc", kl=4, bound_mine=0.3, extra=made)
    for other in (rerun, record("smc", status="timeout")):
        kept = with_lacking_scores(stored, other)
        assert (kept.metrics, kept.status) == (stored.metrics, "ok")
        assert is_stale(kept.fingerprint)


def test_the_report_labels_a_users_bound_and_marks_it_like_ours(tmp_path):
    cells = [("vb-full", 0.01), ("smc", 0.45), ("emcee", 0.30001), ("mala", 1.0)]
    store(tmp_path, [record(name, bound_mine=value, true_risk=0.1) for name, value in cells])
    printed = (
        CliRunner().invoke(app, ["report", "--no-run", "--verbose", "--out", str(tmp_path)]).output
    )
    ours, _, rest = printed.partition("which bench-pacvb does not vouch for")
    theirs, _, rest = rest.partition("How often each bound was false")
    shown = dict(zip(theirs.split()[-8::2], theirs.split()[-7::2], strict=True))
    assert shown == {"vb-full": "0.0100", "smc": "0.4500†", "emcee": "~0.3001", "mala": "~vacuous"}
    assert "0.0100" not in ours + rest
    assert list(bp.load_results(tmp_path).query("false_mine == 1")["backend"]) == ["vb-full"]
    assert "user&#39;s bound mine" in (tmp_path / "index.html").read_text()
    assert list((tmp_path / "figures").glob("*users_score*mine*.pdf"))
