"""The default suite's shape, how much the command prints, and compiling ahead."""

import threading

import pytest
from made_up import record, store
from typer.testing import CliRunner

from bench_pacvb._support.progress import bearable_silence
from bench_pacvb.cli import app
from bench_pacvb.core.backend import configure
from bench_pacvb.runner.rehearsal import fits_by_case, rehearse
from bench_pacvb.runner.splitting import split_cell
from bench_pacvb.runner.suite import load_suite


@pytest.fixture(scope="module")
def quick():
    return load_suite("quick").cells()


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setattr("bench_pacvb.report.write.write_report", lambda *_: None)
    monkeypatch.chdir(tmp_path)

    def report(*flags):
        result = CliRunner().invoke(app, ["report", "--out", ".", *flags], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return report


def test_every_family_runs_and_no_cell_is_planned_only_to_be_skipped(quick):
    families, kinds = set(), set()
    for cell, dataset in quick:
        if cell.seed == 0 and not cell.method.is_baseline:
            backend = configure(cell.method.name, cell.method.settings)
            problem = split_cell(cell, dataset).train
            assert backend.refusal(problem) is None, cell.title
            assert problem.certificate_refusal is None, cell.title
            families.add(backend.family)
            kinds.add((cell.case.problem, cell.options.get("model", {}).get("name")))
    assert families == {"SMC", "MCMC", "Langevin", "VB"}
    assert kinds == {
        ("classification", None),
        ("classification", "network"),
        ("ranking", None),
        ("factorization", None),
    }


def made_up_for(cell):
    """With every figure that a verdict can show, and a sampler that wins."""
    name, noise = cell.method.name, cell.seed**2 / 3001
    scores = {"bound_kl": 0.2 + noise, "log_z": -9, "wall_time": 23 + cell.seed}
    if name.startswith("vb"):
        scores = {"bound_kl": 0.3, "free_energy": 11, "test_risk": 0.2 - noise}
    if cell.case.data in ("breast", "glass"):
        scores |= {"true_log_z": -9, "log_z_error": 0.01}
    return record("constant" if cell.method.is_baseline else name, extra={"cell": cell}, **scores)


def test_the_first_run_prints_at_most_60_lines_even_if_it_takes_three_minutes(
    quick, printed, tmp_path
):
    store(tmp_path, [made_up_for(cell) for cell, _ in quick])
    output = printed()
    assert output.count("Sampling matches VB's certificate") == 4
    assert output.splitlines()[-1].startswith("Wrote index.html")
    seconds, progress_lines = 0.0, 0
    while (seconds := seconds + bearable_silence(seconds)) < 180:
        progress_lines += 1
    assert len(output.splitlines()) + progress_lines <= 60


def test_a_cell_gets_a_line_and_a_case_its_tables_only_if_verbose(printed, tmp_path):
    for flags, seeds in [((), [0]), (["--verbose"], [1])]:
        (tmp_path / "own.toml").write_text(
            f'seeds = {seeds}\nbaselines = ["constant"]\nfigures = []\n'
            'headline = ["test_error_mean"]\n'
            'backends = ["gibbs"]\ncases = [{problem = "classification", data = "spect"}]'
        )
        output = printed("--suite", "own.toml", "--jobs", "0", *flags)
        assert (": ok" in output) == ("gibbs: skipped, needs" in output) == bool(flags)
        assert ("Skipped: 1 of the cells" in output) != bool(flags)


def test_failures_alarms_and_a_users_own_standing_show_by_default(printed, tmp_path):
    records = [record(name, seed) for seed in range(3) for name in ("vb-full", "smc")]
    records += [record("mine", seed, test_risk=0.1) for seed in range(3)]
    records += [record("mala", 0, alarms=["stuck"]), record("nuts", 0, None, "failed", "it broke")]
    records.append(record("mine", 0, {"data": "dice"}, "skipped", "needs gradients"))
    store(tmp_path, records)
    output = printed("--no-run")
    for said in (
        "vb-full against mine",
        "Leaderboard",
        "nuts on coins: failed (1 of the cells), it broke",
        "mine on dice: skipped (1 of the cells), needs gradients",
        "Alarms were raised by mala.",
    ):
        assert said in output


class Understudy:
    def __init__(self, together):
        self.fits, self.is_closed, self._together = [], False, together

    def rehearse(self, *message):
        if not self.fits:
            self._together.wait(60)
        self.fits.append(message)

    def close(self):
        self.is_closed = True


def test_each_kind_of_fit_is_rehearsed_once_and_the_helpers_end_before_any_is_timed(quick):
    cases = fits_by_case((cell, (cell.key,)) for cell, _ in quick)
    together = threading.Barrier(2)
    worker, helper = Understudy(together), Understudy(together)
    rehearse(cases, worker, lambda: helper, cores=2)
    firsts = [(cell.key,) for cell, _ in quick if cell.seed == 0 and not cell.method.is_baseline]
    assert sorted(worker.fits + helper.fits) == sorted(firsts)
    assert (worker.is_closed, helper.is_closed) == (False, True)

    rehearse(cases, alone := Understudy(None), pytest.fail, cores=1)
    assert alone.fits == []
