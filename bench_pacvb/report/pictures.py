"""Every figure of a report, with its file name and caption."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from .._support.escaping import file_stem
from .plots import bounds, curves, frontier, gap, plane, scaling, scores, status
from .plots.canvas import Panel, house_style
from .score_names import heading_of, is_users

_DOTS_PER_INCH = 170
# A figure has few colours, and a palette makes its PNG a third of the size.
_COLOURS = 200
_PAGE_PIXELS_PER_INCH = 125


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes
    #: On the page, so that the type is of one size in all of them.
    width: int


class _Plan(NamedTuple):
    #: As the key `figures` of a suite names it.
    kind: str
    caption: str
    panels: Callable[[], list[Panel]]
    draw: Callable[[Sequence[Panel]], Figure]
    subject: str = ""
    most_panels: int = 8


def _plans(table: pd.DataFrame) -> Iterator[_Plan]:
    against_time = (
        "against time: root mean square and median over seeds. A line joins the efforts of one "
        "backend. Compilation is left out."
    )
    yield _Plan(
        "error_against_time",
        f"Error in predictions {against_time}",
        lambda: frontier.panels(table, "predictive_error"),
        frontier.draw,
    )
    yield _Plan(
        "error_against_time",
        f"Error in log Z {against_time} A chain's time includes its estimate of log Z.",
        lambda: frontier.panels(table, "log_z_error"),
        frontier.draw,
        "log Z",
    )
    yield _Plan(
        "bound_parts",
        "The kl bound as empirical risk plus complexity, beside the test risk and the holdout "
        "bound. Means over seeds.",
        lambda: bounds.parts_panels(table),
        bounds.draw_parts,
    )
    yield _Plan(
        "along_lambda",
        "The kl bound and the test risk along λ. Means over seeds.",
        lambda: bounds.lam_panels(table),
        bounds.draw_along_lam,
    )
    yield _Plan(
        "vb_gap",
        "The VB gap against the dimension. Means, with bars that span the seeds.",
        lambda: gap.panels(table),
        gap.draw,
    )
    yield _Plan(
        "posterior_2d",
        "Draws from each backend, over the exact density in grey. "
        "The lines are at 1% and 30% of its peak.",
        lambda: plane.panels(table),
        plane.draw,
        most_panels=1,
    )
    yield _Plan(
        "scaling",
        "Median wall time against the size of the problem, without compilation. A marker in a "
        "strip above did not finish.",
        lambda: scaling.panels(table),
        scaling.draw,
    )
    yield _Plan(
        "rates",
        "Excess risk against n: geometric means over seeds, which are what the slopes fit.",
        lambda: curves.rate_panels(table),
        curves.draw_rates,
    )
    for title in curves.chart_titles(table):
        panels = partial(curves.chart_panels, table, title)
        yield _Plan("chart", f"{title}. Means over seeds.", panels, curves.draw_chart, title)
    for score in filter(is_users, table):
        caption = f"The {heading_of(score)}. Means, with bars that span the seeds."
        panels = partial(scores.users_score_panels, table, score)
        yield _Plan("users_score", caption, panels, scores.draw_users_score, score)
    yield _Plan(
        "risk",
        "Risks. Means, with bars that span the seeds.",
        lambda: scores.risk_panels(table),
        scores.draw_risks,
    )
    yield _Plan(
        "wall_time",
        "Wall time of a whole fit, with its warm start, pilot and tuning. Medians, with bars that "
        "span the seeds. Baselines that take under a millisecond are left out.",
        lambda: scores.time_panels(table),
        scores.draw_times,
    )
    yield _Plan(
        "status_grid",
        "What became of each case and backend: the worst over seeds and settings.",
        lambda: status.panels(table),
        status.draw,
        most_panels=24,
    )


def pictures(table: pd.DataFrame, kinds: Sequence[str] | None) -> list[Picture]:
    """Those of `kinds`, or of all, for which the table has cells."""
    drawn = []
    if kinds:  # no suite can know of the scores that its users will add
        kinds = [*kinds, "users_score"]
    for plan in _plans(table):
        panels = plan.panels() if kinds is None or plan.kind in kinds else []
        name = f"{plan.kind}_{file_stem(plan.subject)}" if plan.subject else plan.kind
        for start in range(0, len(panels), plan.most_panels):
            with house_style():
                figure = plan.draw(panels[start : start + plan.most_panels])
            width = round(figure.get_figwidth() * _PAGE_PIXELS_PER_INCH)
            drawn.append(Picture(name, plan.caption, _png(figure), _pdf(figure), width))
    return drawn


def _png(figure: Figure) -> bytes:
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 0})
    figure.set_layout_engine(None)  # the PDF keeps this layout
    Image.open(full).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).save(
        small, "png"
    )
    return small.getvalue()


def _pdf(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="pdf", metadata={"CreationDate": None})  # a redraw is the same
    return stream.getvalue()
