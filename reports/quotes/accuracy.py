"""The figures of docs/findings/accuracy.md that come from suites."""

import numpy as np

from bench_pacvb.report.intervals import cost
from bench_pacvb.report.planted import planted_grids

from .page import Page
from .records import Run, in_text

# For each row of the table: its case, and the name of its control.
_COVERAGE = {
    "classification, pure noise": ("features=30, flip=0.5, rows=25, .*lam=200.0.$", "without_kl"),
    "classification, 10% flipped": ("features=30, flip=0.1", "without_kl"),
    "ranking, pure noise": ("^ranking", "without_kl"),
    "20 groups of near copies": ("groups=20", "counting_rows"),
    "a class of 4%, with balanced weights": ("positive_share", "counting_both_classes"),
    "a wide posterior, at λ = 2": (r"lam=2\.0", "kl_for_draw"),
    "a kernel on pure noise": ("kernel", "centres_from_labels"),
    "three classes of pure noise": ("classes=3, features=12", "without_kl"),
    "a single index on coin flips": ("single-index", "without_kl"),
    "a network on three classes of noise": ("network", "without_kl"),
    "pure noise, by `vb-flow`": ("features=20, flip=0.5, rows=25,", "without_kl"),
    "one-bit noise, under a matrix's informed prior": ("^factorization", "on_seen_rows"),
    "ten stages on pure noise": ("features=100,", "on_seen_rows"),
    "five stages in five dimensions, 10% flipped": ("features=5,", None),
    "a forecast on pure noise": ("features=40, flip", "on_seen_rows"),
}
_CERTIFICATES = "kl", "catoni", "mcallester", "hoeffding", "progressive", "class", "draw"


def quote(page: Page, run: Run) -> None:
    for section in (_flow, _starts, _brackets, _alarms, _coverage):
        section(page, run)


def _flow(page: Page, run: Run) -> None:
    page.quote("### Flows")
    for name in ("breast", "credit", "dna"):
        cells = run.case("starts", name).cells.query("seed == 0").set_index("backend")
        gaussian, flow = cells.loc[["vb-full", "vb-flow"], "vb_gap"]
        page.row(f"`{name}`", gaussian, flow, 100 * (1 - flow / gaussian))


def _starts(page: Page, run: Run) -> None:
    page.quote("### Starts")
    for name in ("breast", "credit"):
        cells = run.case("starts", name).cells.query("backend == 'smc'")
        by_start = cells.groupby(cells["method"].str.extract(r"start=([\w-]+)")[0].fillna("auto"))
        costs = {start: cost(own) for start, own in by_start}
        starts = "ep", "vb-diagonal", "vb-low-rank", "vb-flow", "prior"
        page.row(f"`{name}`", *(costs[start] / costs["auto"] for start in starts))


def _brackets(page: Page, run: Run) -> None:
    page.quote("## Brackets")
    for label, suite, pattern in [
        ("`dna`, at λ = n", "truth", "on dna"),
        ("a 60 × 64 matrix at rank 3, with offsets, a free γ and λ = 8n", "truth", "images=60"),
        ("the digits network 64-32-10, at λ = n", "networks", "planted"),
    ]:
        cells = run.case(suite, pattern).of("bracket")
        gaps = cells["bracket_backward"] - cells["bracket_forward"]
        page.row(label, ..., *gaps)


def _alarms(page: Page, run: Run) -> None:
    _, alarms = planted_grids(run.sections["truth"].every_cell)
    (smc,) = (row.values for row in alarms.rows if row.label == "smc")
    missed, false, surely_false = map(in_text, smc[:3])
    page.row("over a nat wrong, with no alarm", *missed, ..., missed[0] / missed[1] < 0.05)
    page.row("right, with an alarm", *false, ..., false[0] / false[1] < 0.1)
    page.row("the same, at a case and effort where no run was wrong", *surely_false)


def _coverage(page: Page, run: Run) -> None:
    page.quote("The suite `coverage` makes", len(run.table("coverage")))
    for label, (pattern, control) in _COVERAGE.items():
        cells = run.case("coverage", pattern).cells
        false = cells.groupby("method")[[f"false_{name}" for name in _CERTIFICATES]].sum()
        figures = [cells["seed"].nunique(), np.max(false)]
        if control:
            figures.append(cells.groupby("method")[f"false_{control}"].sum().min())
        page.row(label, *figures)
