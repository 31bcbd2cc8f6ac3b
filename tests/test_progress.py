"""Long work says what it is doing: in a log, in a terminal, and from a worker."""

import io
import sys
import time

import jax
import numba
import pytest
from rich.console import Console

from bench_pacvb._support import progress
from bench_pacvb.cli.common import command, console
from bench_pacvb.extend import tracked
from bench_pacvb.runner.resources import Resources
from bench_pacvb.runner.run import run_suite
from bench_pacvb.runner.suite import Suite

PLUGIN = """
import time
from dataclasses import dataclass
from pathlib import Path
import jax
import bench_pacvb as bp

@bp.register_backend("slow")
@dataclass(frozen=True)
class Slow(bp.Backend):
    def fit(self, problem, *, seed, effort):
        def trace_until_it_is_seen(x):
            while not Path(__file__).with_name("seen").exists():
                time.sleep(0.01)
            return x

        for _ in bp.extend.tracked(range(1), "sweeps"):
            jax.jit(trace_until_it_is_seen)(1.0)
        raise RuntimeError("seen")
"""


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "_LEAST_SILENCE", 0.01)


def wait_for(text, log):
    deadline = time.monotonic() + 60
    while text not in log.getvalue():
        assert time.monotonic() < deadline, log.getvalue()
        time.sleep(0.01)


def test_a_log_names_the_stage_the_loop_and_each_compiler(impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())

    def identity(x):
        return x

    @numba.extending.overload(identity)
    def compile_slowly(x):
        wait_for("] fitting; draws 1/3; compiling\n", log)
        return lambda x: x

    with progress.progress_display(), progress.stage("fitting"):
        loop = tracked(range(3), "draws")
        next(loop)
        jax.jit(lambda x: wait_for("] fitting; draws 0/3; compiling\n", log))(1.0)
        next(loop)
        numba.njit(lambda x: identity(x))(1)
        next(loop)
        wait_for("] fitting; draws 2/3\n", log)


def test_a_day_of_silence_takes_few_lines_and_short_work_none(capsys):
    with progress.progress_display():
        assert sum(tracked(range(4), "draws")) == 6
    assert capsys.readouterr() == ("", "")
    times = [0.0]
    while times[-1] < 24 * 3600:
        times.append(times[-1] + progress.bearable_silence(times[-1]))
    assert sum(0 < time <= 120 for time in times) >= 10
    assert len(times) < 400


def test_bars_in_a_terminal_leave_piped_output_in_its_pipe(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with command(None):
        for _ in tracked(range(1), "draws [bold]"):
            print("a backend's line")
            console().print("a command's line")
    assert "draws [bold] 0/1" in terminal.getvalue()
    assert capsys.readouterr().out == "a backend's line\na command's line\n"


def test_a_worker_says_what_its_cell_is_doing(impatient, monkeypatch, tmp_path):
    class Log(io.StringIO):
        def write(self, text):
            if "cells 0/1" in text and "(sweeps 0/1; compiling)" in text:
                (tmp_path / "seen").touch()
            return super().write(text)

    (plugin := tmp_path / "slow.py").write_text(PLUGIN)
    monkeypatch.setattr(sys, "stderr", log := Log())
    with command([plugin]):
        case = {"problem": "classification", "data": "glass"}
        suite = Suite(backends=["slow"], cases=[case], baselines=False, time_limit=60)
        (record,) = run_suite(suite, tmp_path / "out", Console(), Resources(plugins=(plugin,)))
    assert record.reason == "RuntimeError: seen"
    assert "starting a worker" in log.getvalue()
    assert record.cell.title in log.getvalue()
