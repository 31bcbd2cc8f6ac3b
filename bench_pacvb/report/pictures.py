"""Every figure of a report, with its file name and caption."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from .curves import chart_figure, chart_titles, rates_figures
from .figures import risk_figure, tightness_figure, wall_time_figure
from .style import STYLE

_LONGEST_NAME = 60


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes


def _figures(table: pd.DataFrame) -> Iterator[tuple[str, str, Figure]]:
    for figure in rates_figures(table):
        yield "rates", "Excess risk against n, with slopes fitted to the logarithms.", figure
    for number, title in enumerate(chart_titles(table), start=1):
        words = "_".join(re.findall(r"[a-z0-9]+", title.lower()))[:_LONGEST_NAME]
        yield f"chart_{number}_{words}", f"{title}. Means over seeds.", chart_figure(table, title)
    yield "risk", "Risk. Points are means over seeds, and bars span the seeds.", risk_figure(table)
    yield (
        "bound_tightness",
        "Bound tightness. The shorter the dotted line from test risk to bound, the better.",
        tightness_figure(table),
    )
    yield (
        "wall_time",
        "Wall time of a whole fit, with its warm start, pilot and tuning. Compilation is apart.",
        wall_time_figure(table),
    )


def pictures(table: pd.DataFrame) -> list[Picture]:
    drawn = []
    with mpl.rc_context(STYLE):
        for name, caption, figure in _figures(table):
            stream = io.BytesIO()
            figure.savefig(stream, format="png", dpi=150)
            drawn.append(Picture(name, caption, stream.getvalue()))
    return drawn
