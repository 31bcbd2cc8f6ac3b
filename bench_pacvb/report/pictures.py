"""Every figure of a report: as files for a paper, and as parts of the page."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from .._support.escaping import file_stem
from .._support.progress import tracked
from .plots import bounds, charts, frontier, networks, plane, scores, sizes, status
from .plots.base import Plot
from .plots.canvas import PaperFigure, house_style
from .plots.looks import Looks
from .plots.svg import Shapes
from .plots.web import WebPart, web_part
from .results import reported
from .score_names import is_users

_DOTS_PER_INCH = 200


class Picture(NamedTuple):
    """One figure on the page. With many panels it takes several files, and has a part for each."""

    name: str
    plot: Plot
    parts: list[WebPart]
    #: For each part, its contents by suffix.
    files: list[dict[str, bytes]]
    shapes: Shapes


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


def pictures(table: pd.DataFrame, kinds: Sequence[str] | None, backends: Looks) -> list[Picture]:
    """Those of `kinds`, or of all, for which the table has cells."""
    if kinds is not None and not kinds:
        return []
    every_fit, first_fits = reported(table, with_repeats=True), reported(table)
    drawn = []
    for kind, plots in tracked(_plots(first_fits).items(), "figures"):
        # No suite can know of the scores that its users will add.
        if kinds is None or kind in (*kinds, "users_score"):
            for plot in plots:
                cells = every_fit if plot.shows_repeats else first_fits
                drawn.append(_picture(kind, plot, cells, backends))
    return [picture for picture in drawn if picture.parts]


def _picture(kind: str, plot: Plot, table: pd.DataFrame, backends: Looks) -> Picture:
    name = f"{kind}_{file_stem(plot.subject)}" if plot.subject else kind
    picture, panels = Picture(name, plot, parts=[], files=[], shapes={}), plot.panels(table)
    looks = plot.looks(panels, backends) if panels else {}
    for start in range(0, len(panels), plot.most_panels):
        with house_style():
            figure = plot.draw(panels[start : start + plot.most_panels], looks)
            picture.parts.append(web_part(figure, picture.shapes))
        picture.files.append(_files(figure))
    return picture


def _files(figure: PaperFigure) -> dict[str, bytes]:
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})  # a redraw is the same
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}
