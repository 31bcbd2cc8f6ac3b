"""The figures of the README, and the time that each suite of the reference run took."""

import json

from bench_pacvb.report.intervals import cost_ratio
from bench_pacvb.report.speed.log_z import contests
from bench_pacvb.report.speed.smc_times import match_targets

from .page import Page
from .records import FOLDER, Run, in_text
from .results import largest_difference_in_error


def readme(page: Page, run: Run) -> None:
    breast, digits = run.case("quick", "breast"), run.case("quick", "digit-images")
    speed = run.sections["speed"].table
    page.quote("certifies an error of", *(breast.score(m, "bound_kl") for m in ("vb-full", "smc")))
    page.quote("differ by at most", largest_difference_in_error(run))
    times = [in_text(target.measured)[0] for target in match_targets(speed)]
    page.quote("matches VB's certificate in", min(times), max(times))
    methods = "vb-diagonal (effort=0.25)", "smc (effort=0.05)"
    page.quote("VB certifies", *(digits.score(method, "bound_kl") for method in methods))
    gains = [cost_ratio(each.best_peer, each.ours).value for each in contests(speed)]
    page.quote("CPU time, it is", min(gains), max(gains))


def durations(page: Page, run: Run) -> None:
    for suite, seconds in json.loads((FOLDER / "seconds.json").read_bytes()).items():
        page.row(f"`{suite}`", seconds / 60)
