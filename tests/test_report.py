import subprocess
import sys
from dataclasses import dataclass
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.core.backend import BACKENDS
from bench_pacvb.core.problem import PROBLEMS
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.runner.store import Store
from bench_pacvb.runner.suite import load_suite, suite_names

CASE = '[[cases]]\nproblem = "classification"\ndata = "breast"\nlam = 400\nbaselines = false\n'
PLUGIN = """
from dataclasses import dataclass
import bench_pacvb as bp
from my_helper import VARIANCE

@bp.register_backend("fixed")
@dataclass(frozen=True)
class Fixed(bp.Backend):
    def fit(self, problem, *, seed, effort):
        return bp.Gaussian(problem, problem.prior.mean, VARIANCE)
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def report(directory, suite, *flags, figures=()):
    """Figures are slow to draw, so a test names those that it looks at."""
    (directory / "suite.toml").write_text(f"figures = {list(figures)}\n{suite}", encoding="utf-8")
    arguments = ["report", "--suite", str(directory / "suite.toml"), "--out", str(directory)]
    result = CliRunner().invoke(
        app, [*arguments, "--jobs", "0", "--verbose", *flags], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.output, pd.read_csv(directory / "results.csv")


def on_one_seed(suite):
    cases = [each.model_copy(update={"seeds": [0]}) for each in suite.cases]
    return suite.model_copy(update={"cases": cases})


def test_the_bundled_suites_are_valid_and_cover_every_problem_and_backend(monkeypatch):
    def with_few_rows(name, options):
        """A million of them take seconds to make and to hash."""
        sizes = {key: min(options[key], 20_000) for key in options.keys() & {"rows", "entries"}}
        return load_dataset(name, {**options, **sizes})

    monkeypatch.setattr("bench_pacvb.runner.suite.load_dataset", with_few_rows)
    suites = {name: on_one_seed(load_suite(name)) for name in suite_names()}
    cells = {name: [cell for cell, _ in suite.cells()] for name, suite in suites.items()}
    every = [cell for own in cells.values() for cell in own]
    assert {cell.case.problem for cell in every} == set(PROBLEMS.names())
    assert {cell.method.name for cell in every} >= set(bp.backends())
    quick = {cell.method.name for cell in cells["quick"] if not cell.method.is_baseline}
    assert {BACKENDS.get(name).family for name in quick} >= {"SMC", "MCMC", "Langevin", "VB"}
    for name, suite in suites.items():
        labels = {cell.method.label for cell in cells[name]}
        assert all(set(figures.values) <= labels for figures in suite.published)


def test_a_report_from_end_to_end(tmp_path):
    backends = '["vb-full", "smc", "gibbs", "smc-blackjax"]'
    output, table = report(
        tmp_path, f"seeds = 2\nbackends = {backends}\n{CASE}", figures=["bound_parts"]
    )
    assert len(table) == 8
    by_seed = table.pivot(index="seed", columns="method")
    best = by_seed["log_z"]["smc"]
    gaps = by_seed["vb_gap"]["vb-full"]
    assert gaps.tolist() == pytest.approx((by_seed["free_energy"]["vb-full"] + best).tolist())
    assert table["vb_gap"].notna().sum() == 2

    page = Page(tmp_path / "index.html")
    bounds = np.ceil(1e4 * by_seed["bound_kl"].mean()) / 1e4
    for text in (output, page.text):
        assert f"{bounds['smc']:.4f}" in text
        assert f"~{bounds['smc-blackjax']:.4f}" in text
        assert f"~{bounds['vb-full']:.4f}" not in text
        assert "gibbs: skipped, needs two conditionally Gaussian blocks" in text
    assert "Wolberg" in page.text
    assert page.tags.count("figure") == 1
    assert imread(tmp_path / "figures/suite-bound_parts.png").std() > 0
    cost = (by_seed["bound_kl"]["vb-full"] - by_seed["bound_kl"]["smc"]).mean()
    assert f"{cost:+.4f} ± " in output

    before = (tmp_path / "results.csv").read_bytes()
    assert CliRunner().invoke(app, ["report", "--no-run", "--out", str(tmp_path)]).exit_code == 0
    assert (tmp_path / "results.csv").read_bytes() == before


def test_poor_runs_are_shown_as_such(tmp_path):
    @bp.register_backend("poor")
    @dataclass(frozen=True)
    class Poor(bp.Backend):
        kind: str = "stuck"

        def fit(self, problem, *, seed, effort):
            good = bp.fit(problem, "smc", seed=seed)
            draws = good.sample(800, seed)
            if self.kind == "stuck":
                return bp.Chains(problem, np.repeat(draws[:4, None], 200, axis=1))
            if self.kind == "mixed":
                return bp.Chains(problem, draws.reshape(4, 200, -1))
            if self.kind == "diverged":
                return bp.Chains(problem, draws * np.nan)
            shift = {"high": 3, "low": -9}[self.kind]
            return bp.Particles(problem, draws, np.zeros(800), log_z=shift - good.free_energy)

    kinds = ["stuck", "mixed", "diverged", "high", "low"]
    poor = ", ".join(f'{{name = "poor", settings = {{kind = "{kind}"}}}}' for kind in kinds)
    output, table = report(tmp_path, f'backends = [{poor}, "smc", "vb-full"]\n{CASE}')
    cells = table.set_index("method").rename(index=lambda name: name[11:-1] or name)
    assert cells["ess_rank"].dropna().to_dict() == {"mixed": 1, "stuck": 2}
    ranking = output.partition("chains by ESS per second")[2]
    assert ranking.index("mixed") < ranking.index("stuck")
    assert cells.loc["diverged", "status"] == "diverged"
    assert "3.0 nats above that of a frozen run" in cells.loc["high", "alarms"]
    assert "below the bound that VB gives" in cells.loc["low", "alarms"]
    assert cells.loc[["smc", "vb-full", "mixed"], "alarms"].isna().all()
    assert cells.loc["vb-full", "vb_gap_source"] == "estimate"


def test_a_gap_from_a_run_with_an_alarm_is_a_lower_estimate(tmp_path):
    starved = '{name = "smc", settings = {particles = 1, path = true}}'
    output, table = report(tmp_path, f'backends = [{starved}, "vb-full"]\n{CASE}')
    assert table["vb_gap_source"].dropna().tolist() == ["lower estimate"]
    assert f"≥{table['vb_gap'].max():.2f}" in output
    (series,) = [r.series for r in Store(tmp_path).latest().values() if "path_lam" in r.series]
    assert series["path_lam"][-1] == 400
    assert series["path_free_energy"][-1] == pytest.approx(table["free_energy"][0])


def test_names_stay_text_and_a_report_of_failures_still_draws(tmp_path):
    name = "=1+1 <script>$\\bad{$ [/x] ../y"

    @dataclass(frozen=True)
    class Hostile(bp.Backend):
        fails: bool = False

        def fit(self, problem, *, seed, effort):
            if self.fails:
                raise RuntimeError(name)
            return bp.Gaussian(problem, problem.prior.mean + 100, 1.0, alarms=[name])

    bp.register_backend(name)(Hostile)
    for fails, status in [("false", "ok"), ("true", "failed")]:
        method = f"{{name = '{name}', settings = {{fails = {fails}}}}}"
        output, table = report(
            tmp_path, f"title = '{name}'\nbackends = [{method}]\n{CASE}", figures=["status_grid"]
        )
        page = Page(tmp_path / "index.html")
        assert page.tags.count("script") == 1
        assert name in page.text
        assert name in output
        assert ("vacuous" in output) == (status == "ok")
        assert table[["backend", "status"]].to_numpy().tolist() == [[f"'{name}", status]]


def test_an_edited_helper_makes_cells_stale_and_only_refresh_recomputes(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "suite.toml").write_text(f'figures = []\nbackends = ["fixed", "vb-full"]\n{CASE}')

    def run(variance, *flags):
        (tmp_path / "my_helper.py").write_text(f"VARIANCE = {variance}\n")
        command = [sys.executable, "-B", "-m", "bench_pacvb.report", "--suite", "suite.toml"]
        subprocess.run([*command, "--plugin", "mine.py", *flags], cwd=tmp_path, check=True)
        return pd.read_csv(tmp_path / "reports/latest/results.csv", index_col="backend")

    assert run(1.0).loc["fixed", "kl"] == 0
    edited = run(0.5)
    assert edited["stale"].to_dict() == {"fixed": True, "vb-full": False}
    assert edited.loc["fixed", "kl"] == 0
    refreshed = run(0.5, "--refresh", "--jobs", "0")
    assert refreshed.loc["fixed", "kl"] > 0
    assert not refreshed["stale"].any()
    assert len(list((tmp_path / "reports/latest/records").iterdir())) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--suite", "quik"], "Did you mean 'quick'"),
        (["report", "--no-run"], "holds no records"),
        (["report", "--merge", "absent"], "absent holds no records"),
        (["report", "--suite", "quick", "--suite", "quick.toml"], "Two of the suites are called"),
        (["run", "absent.toml"], "Cannot read the suite"),
        (["list", "--plugin", "absent.py"], "not a Python file"),
    ],
)
def test_mistakes_get_one_line(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 2
    assert message in result.output


def test_list_names_everything():
    output = CliRunner().invoke(app, ["list"]).output
    assert all(f"  {name} " in output for name in [*bp.backends(), "ranking", "spam", "quick"])
