"""The figures of docs/findings/holdout.md."""

from bench_pacvb.runner.cell import HOLDOUT

from .page import Page
from .records import Run

_SETS = "breast", "credit", "dna", "glass", "indian", "letter", "shuttle", "spam", "spect"
_OURS = {
    "vb-full (by stages)": "bound_progressive",
    "vb-full (by forecast, informed)": "bound_catoni",
}
_AIM = 0.01


def quote(page: Page, run: Run) -> None:
    excesses: dict[str, list[float]] = {method: [] for method in _OURS}
    for name in _SETS:
        case = run.case("holdout", f"on {name} ")
        usual = [case.score(HOLDOUT, score) for score in ("holdout_bound", "test_error_mean")]
        ours = []
        for method, bound in _OURS.items():
            ours += [case.score(method, bound), case.score(method, "test_risk")]
            excesses[method].append(ours[-2].value - usual[0].value)
        # A case names one further share, unless the usual one was its best.
        best = max(case.cells.loc[case.cells["backend"] == HOLDOUT, "method"], key=len)
        at_best = [case.score(best, score) for score in ("holdout_bound", "test_error_mean")]
        page.row(f"`{name}`", *usual, *ours, *at_best)
    near, below = (
        [sum(excess <= limit for excess in each) for each in excesses.values()]
        for limit in (_AIM, 0)
    )
    page.quote("The fit in stages comes that near on", *near)
    page.quote("They are below the holdout on", *below)
