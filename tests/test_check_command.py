"""What `check` takes, and what it says of a partial or an interrupted run."""

import re
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app

CASE = "plane/classification/zero-one"
# Tests that were started in the background would pass on an ignored Ctrl-C.
HANGS = """
import signal, time
from dataclasses import dataclass
import bench_pacvb as bp
from bench_pacvb.cli import app

@bp.register_backend("hangs")
@dataclass(frozen=True)
class Hangs(bp.Backend):
    def fit(self, problem, *, seed, effort):
        time.sleep(60 * seed)
        theta = problem.prior.sample(100, seed)
        return bp.Particles(problem, theta, -problem.risk(theta))

signal.signal(signal.SIGINT, signal.default_int_handler)
app()
"""


def run(*arguments):
    return CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)


@dataclass(frozen=True)
class Tells(bp.Backend):
    """Its error shows the settings that it got."""

    draws: int = 1
    step: float = 1.0
    start: str = "prior"
    adapts: bool = True
    quick: int = 0
    cases: int = 0

    def fit(self, problem, *, seed, effort):
        raise RuntimeError(list(vars(self).values()))


def test_the_command_passes_on_settings_and_fails_on_a_backend_that_raises():
    bp.register_backend("tells")(Tells)
    settings = ["draws=1_000", "step=1e-3", "start=vb-full", "adapts=false", "quick = 3"]
    result = run("tells", "--quick", "--case", CASE, *(f"--set={each}" for each in settings))
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        f"FAIL {CASE}, runs: RuntimeError: [1000, 0.001, 'vb-full', False, 3, 0]",
        "tells fails its check.",
    ]


def test_a_setting_called_quick_or_cases_stays_the_backends():
    bp.register_backend("tells")(Tells)
    with pytest.raises(AssertionError, match=r"True, 3, 4\]"):
        bp.check("tells", quick=3, cases=4)


def test_a_partial_check_names_all_that_it_skipped_and_never_says_passes():
    result = run("sva", "--quick")
    *lines, last = result.stdout.splitlines()
    assert result.exit_code == 0
    assert last.startswith("sva is only partly checked")
    assert "pass" not in last
    assert [line.partition(":")[0] for line in lines if line.startswith("skip")] == [
        "skip online/linear, seeds"
    ]
    findings = bp.check("vb-full", quick=True, cases=["classification/zero-one", CASE])
    assert {each.case for each in findings if each.passed} == {CASE}
    assert sum(each.claim == "every test" and each.passed is None for each in findings) == 5


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["smc", "--case", "plan"], "Unknown case 'plan'.* Known: five-planes/"),
        (["nuts", "--case", "zero-one"], "nuts cannot be checked on zero-one: it needs"),
        (["kl", "--case", "plane"], "no choice of cases"),
        (["smc", "--set", "particles"], "NAME=VALUE"),
        (["smc", "--set", "particle=5"], "Did you mean 'particles'"),
        (["smc", "--set", "particles=many"], "whole number"),
        (["smc", "--set", "particles=5", "--set", "particles=6"], "twice"),
    ],
)
def test_a_slip_is_refused_before_any_fit(arguments, complaint):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(complaint, result.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_findings_reach_a_pipe_as_they_come_and_outlive_ctrl_c():
    command = [sys.executable, "-c", HANGS, "check", "hangs", "--quick", "--case", CASE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith(f"skip {CASE}, seeds")
        process.send_signal(signal.SIGINT)
        last = "The check of hangs was stopped before its end: 0 ok, 0 failed, 1 skipped so far.\n"
        assert (process.stdout.read(), process.wait()) == (last, 130)


def test_ctrl_c_in_python_keeps_the_findings(capsys):
    @bp.register_backend("stopped")
    @dataclass(frozen=True)
    class Stopped(bp.Backend):
        def fit(self, problem, *, seed, effort):
            if seed:
                raise KeyboardInterrupt
            return bp.Particles(problem, problem.prior.sample(9, seed), np.zeros(9))

    with pytest.raises(KeyboardInterrupt, match=f"skip {CASE}, seeds.*\n.*was stopped"):
        bp.check("stopped", quick=True, cases=CASE, progress=True)
    assert f"skip {CASE}, seeds" in capsys.readouterr().err
