"""Every figure of a report, with its file name and caption."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from .._support.escaping import file_stem
from .._support.progress import tracked
from .plots import bounds, charts, frontier, networks, plane, scores, sizes, status
from .plots.base import Plot
from .plots.canvas import house_style
from .results import reported
from .score_names import is_users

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


def _plots(table: pd.DataFrame) -> dict[str, Sequence[Plot]]:
    """In the order of the page, by the names that the key `figures` of a suite takes."""
    errors = "predictive_error", "log_z_error"
    return {
        "error_against_time": [frontier.ErrorAgainstCost(each, frontier.TIME) for each in errors],
        "error_against_evaluations": [
            frontier.ErrorAgainstCost(each, frontier.EVALUATIONS) for each in errors
        ],
        "network_size": [networks.NetworkSize()],
        "bound_parts": [bounds.BoundParts()],
        "along_lambda": [bounds.AlongLambda()],
        "vb_gap": [sizes.VbGap()],
        "posterior_2d": [plane.Posterior2d()],
        "scaling": [sizes.Scaling()],
        "rates": [sizes.Rates()],
        "chart": [charts.Chart(title) for title in charts.chart_titles(table)],
        "users_score": [scores.UsersScore(score) for score in table if is_users(score)],
        "risk": [scores.Risks()],
        "wall_time": [scores.WallTimes()],
        "status_grid": [status.StatusGrid()],
    }


def pictures(table: pd.DataFrame, kinds: Sequence[str] | None) -> list[Picture]:
    """Those of `kinds`, or of all, for which the table has cells."""
    drawn = []
    if kinds:  # no suite can know of the scores that its users will add
        kinds = [*kinds, "users_score"]
    for kind, plots in tracked(_plots(reported(table)).items(), "figures"):
        if kinds is not None and kind not in kinds:
            continue
        for plot in plots:
            name = f"{kind}_{file_stem(plot.subject)}" if plot.subject else kind
            panels = plot.panels(reported(table, with_repeats=plot.shows_repeats))
            for start in range(0, len(panels), plot.most_panels):
                with house_style():
                    figure = plot.draw(panels[start : start + plot.most_panels])
                width = round(figure.get_figwidth() * _PAGE_PIXELS_PER_INCH)
                drawn.append(Picture(name, plot.caption, _png(figure), _pdf(figure), width))
    return drawn


def _png(figure: Figure) -> bytes:
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 0})
    figure.set_layout_engine(None)  # the PDF keeps this layout
    paletted = Image.open(full).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    paletted.save(small, "png")
    return small.getvalue()


def _pdf(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="pdf", metadata={"CreationDate": None})  # a redraw is the same
    return stream.getvalue()
